//! The table of commands, and the way from a command line to one of them.

mod apply;
mod destroy;
mod init;
mod output;
mod plan;
mod refresh;
mod show;
mod state_list;
mod state_pull;
mod validate;
mod version;

use std::ffi::OsString;

use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_engine::Interrupt;
use terrane_install::Environment;

use crate::args::{self, Args, Flag, flags, help};
use crate::ui::{Output, Ui};
use crate::until_exit;

const COMMANDS: &[&Command] = &[
    &init::COMMAND,
    &validate::COMMAND,
    &plan::COMMAND,
    &apply::COMMAND,
    &destroy::COMMAND,
    &refresh::COMMAND,
    &output::COMMAND,
    &show::COMMAND,
    &state_list::COMMAND,
    &state_pull::COMMAND,
    &version::COMMAND,
];

/// OpenTofu's other commands, so that they are refused by name.
const LACKED: &str = "console, env, fmt, force-unlock, get, graph, import, login, logout, metadata, providers, \
                      state ls, state move, state mv, state push, state remove, state replace-provider, state rm, \
                      state show, taint, test, untaint, workspace";

pub struct Command {
    /// One word, or two for a command in a group.
    pub name: &'static str,
    pub summary: &'static str,
    pub description: &'static str,
    /// As help shows them.
    pub operands: &'static str,
    pub max_operands: usize,
    pub flags: &'static [&'static [Flag]],
    /// The flags that OpenTofu's command has and ours does not.
    pub lacks: &'static [&'static str],
    pub output: Output,
    pub run: fn(&'static Context) -> Outcome,
}

impl Command {
    pub fn flags(&self) -> impl Iterator<Item = &'static Flag> {
        self.flags.iter().copied().flatten().chain([&flags::NO_COLOR])
    }
}

/// What every command is given.
pub struct Context {
    pub args: Args,
    pub ui: Ui,
    pub environment: Environment,
    pub interrupt: Interrupt,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// Only under `-detailed-exitcode`.
    Changes = 2,
    NoCommand = 127,
}

pub type Outcome = Result<Exit, Diagnostics>;

enum Request {
    Run(&'static Command, Vec<String>),
    /// The commands whose names begin with this.
    Help(String, Exit),
}

pub fn main(words: Vec<OsString>) -> Exit {
    let launch_dir = std::env::current_dir().map_err(|error| {
        Diagnostic::error("No working directory", format!("The working directory cannot be found: {error}."))
    });
    let (launch_dir, command, words) = match launch_dir.and_then(|dir| Ok((dir, request(words)?))) {
        Ok((launch_dir, Request::Run(command, words))) => (launch_dir, command, words),
        Ok((_, Request::Help(group, exit))) => {
            let ui = Ui::new(&Args::default(), Output::Data);
            ui.print(&help::overview(COMMANDS.iter().filter(|command| command.name.starts_with(&group))));
            return conclude(&ui, Ok(exit));
        }
        Err(error) => return conclude(&Ui::new(&Args::default(), Output::Data), Err(error.into())),
    };
    let (args, fault) = Args::parse(command, words);
    let ui = Ui::new(&args, if args.wants_help { Output::Data } else { command.output });
    if args.wants_help {
        ui.print(&help::of(command));
        return conclude(&ui, Ok(Exit::Success));
    }
    let environment = Environment::of_process(&launch_dir);
    let context = until_exit(Context { args, ui, environment, interrupt: Interrupt::default() });
    conclude(&context.ui, fault.map_or_else(|| (command.run)(context), |fault| Err(fault.into())))
}

fn conclude(ui: &Ui, outcome: Outcome) -> Exit {
    let exit = outcome.unwrap_or_else(|diagnostics| {
        ui.report(diagnostics);
        Exit::Failure
    });
    ui.show_diagnostics();
    ui.printer.flush();
    if let Some(cause) = ui.printer.failure() {
        ui.eprint(&format!("\nError: Some of the output could not be written: {cause}.\n"));
        return Exit::Failure;
    }
    exit
}

/// Carries out `-chdir` and finds the command.
fn request(words: Vec<OsString>) -> Result<Request, Diagnostic> {
    let not_text = |_| Diagnostic::error("Invalid argument", "An argument on the command line is not UTF-8.");
    let mut words =
        words.into_iter().map(|word| word.into_string().map_err(not_text)).collect::<Result<Vec<_>, _>>()?;
    let globals: Vec<String> = words.drain(..words.iter().take_while(|word| word.starts_with('-')).count()).collect();
    let mut passed_on = Vec::new();
    for global in globals {
        match global.trim_start_matches('-') {
            "v" | "version" if words.is_empty() => words.push("version".into()),
            "h" | "help" | "no-color" => passed_on.push(global),
            "json" if words == ["version"] => passed_on.push(global),
            other => change_dir(other)?,
        }
    }
    if words.first().is_some_and(|word| word == "help") {
        words.remove(0);
        passed_on.push("-help".into());
    }

    let is_named = |name: &str| name.split(' ').eq(words.iter().take(name.split(' ').count()));
    if let Some(command) = COMMANDS.iter().find(|command| is_named(command.name)) {
        let own = words.split_off(command.name.split(' ').count());
        return Ok(Request::Run(command, [passed_on, args::from_environment(command)?, own].concat()));
    }
    if let Some(name) = LACKED.split(", ").find(|name| is_named(name)) {
        let detail =
            format!("terrane does not have OpenTofu's command \"{name}\". OpenTofu can run it on the same state.");
        return Err(Diagnostic::error("Unsupported command", detail));
    }

    let wants_help = passed_on.iter().chain(&words).any(|word| matches!(word.trim_start_matches('-'), "h" | "help"));
    let given: Vec<&str> = words.iter().map(String::as_str).take_while(|word| !word.starts_with('-')).take(2).collect();
    let is_group = |word: &str| {
        COMMANDS.iter().any(|command| command.name.split_once(' ').is_some_and(|(group, _)| group == word))
    };
    let name = match given[..] {
        [] => return Ok(Request::Help(String::new(), if wants_help { Exit::Success } else { Exit::NoCommand })),
        [group] if is_group(group) => {
            return Ok(Request::Help(group.into(), if wants_help { Exit::Success } else { Exit::Failure }));
        }
        [group, name] if is_group(group) => format!("{group} {name}"),
        [name, ..] => name.into(),
    };
    let hint = did_you_mean(&name, COMMANDS.iter().map(|command| command.name));
    Err(Diagnostic::error("Unknown command", format!("terrane has no command {name:?}.{hint} See \"terrane -help\".")))
}

fn change_dir(option: &str) -> Result<(), Diagnostic> {
    let (name, dir) = option.split_once('=').unwrap_or((option, ""));
    let detail = match name {
        "chdir" if dir.is_empty() => "The option -chdir is written as -chdir=DIR.".into(),
        "chdir" => match std::env::set_current_dir(dir) {
            Ok(()) => return Ok(()),
            Err(error) => format!("-chdir cannot change to {dir}: {error}."),
        },
        _ => format!("-{name} is not a global option. The options of a command go after its name."),
    };
    Err(Diagnostic::error("Invalid global option", detail))
}
