//! Finds the other engine, and has it make a plan.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use terrane_addr::{DEFAULT_REGISTRY, Name};
use terrane_config::{Input, InputValues, Module};
use terrane_diag::Diagnostic;
use terrane_os::{Context, Status, terminate};
use terrane_review::compare::{Facts, Reading};
use terrane_run::Root;
use terrane_state::TERRAFORM_REGISTRY;
use terrane_value::json::encode_plain;

use super::stage::Stage;
use crate::args::flags;
use crate::cli::Cli;

const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Brand {
    OpenTofu,
    Terraform,
}

pub struct Peer<'a> {
    cli: &'a Cli,
    root: &'a Root,
    program: PathBuf,
    pub brand: Brand,
    /// Such as `OpenTofu v1.11.5 (/usr/bin/tofu)`.
    pub title: String,
    /// Whether `show` takes variables, which the key of an encrypted plan may need.
    evaluates_early: bool,
}

/// Every program of this name, in the order in which a shell tries them.
fn on_path(context: &Context, name: &str) -> Vec<PathBuf> {
    let is_program = |path: &PathBuf| {
        context.path(path).metadata().is_ok_and(|it| it.is_file() && Status::of(&it).mode & 0o111 != 0)
    };
    let dirs = context.variable("PATH").unwrap_or_default();
    std::env::split_paths(dirs).map(|dir| dir.join(name)).filter(is_program).collect()
}

/// terrane has read `TF_CLI_ARGS` already, and passes on the options that bear on the plan.
fn command(context: &Context, program: &Path) -> Command {
    let mut command = context.command(program);
    for name in context.variables().keys().filter(|name| name.as_encoded_bytes().starts_with(b"TF_CLI_ARGS")) {
        command.env_remove(name);
    }
    command.env("CHECKPOINT_DISABLE", "1").env("TF_IN_AUTOMATION", "1").stdin(Stdio::null());
    command
}

impl<'a> Peer<'a> {
    pub fn find(cli: &'a Cli, root: &'a Root, given: Option<&str>) -> Result<Peer<'a>, Diagnostic> {
        let programs = match given {
            Some(path) if path.contains('/') => vec![path.into()],
            Some(name) => on_path(root.context(), name),
            None => [on_path(root.context(), "tofu"), on_path(root.context(), "terraform")].concat(),
        };
        for program in &programs {
            if let Some(peer) = Peer::identify(cli, root, program)? {
                return Ok(peer);
            }
        }
        let cause = match (programs.first(), given) {
            (Some(program), _) => format!("{} is terrane itself.", program.display()),
            (None, Some(name)) => format!("There is no program {name:?} in PATH."),
            (None, None) => "Neither tofu nor terraform is in PATH.".into(),
        };
        Err(Diagnostic::error("No engine to compare with", cause + " Name OpenTofu or Terraform with -with=PATH."))
    }

    /// `None` for terrane under another name. Asking also sees through a script that starts it.
    fn identify(cli: &'a Cli, root: &'a Root, path: &Path) -> Result<Option<Peer<'a>>, Diagnostic> {
        let fault =
            |cause: String| Diagnostic::error("No engine to compare with", format!("{} {cause}", path.display()));
        let unable = |error: io::Error| fault(format!("cannot be run: {error}."));
        let program = root.context().dir().join(path).components().collect::<PathBuf>();
        let output = command(root.context(), &program).arg("version").output().map_err(unable)?;
        let text = String::from_utf8_lossy(&output.stdout);
        let brands = [("OpenTofu v", Brand::OpenTofu), ("Terraform v", Brand::Terraform)];
        let named =
            |line| brands.iter().find_map(|&(start, brand)| Some((line, brand, str::strip_prefix(line, start)?)));
        let Some((line, brand, version)) = text.lines().find_map(named) else {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(fault(format!("does not answer \"version\" as OpenTofu or Terraform does.{}", quoted(&said))));
        };
        let release: Vec<u32> = version.split('.').take(2).map_while(|number| number.parse().ok()).collect();
        let evaluates_early = brand == Brand::OpenTofu && release[..] >= [1, 8][..];
        let title = format!("{line} ({})", program.display());
        Ok((!line.contains("terrane")).then_some(Peer { cli, root, program, brand, title, evaluates_early }))
    }

    pub fn name(&self) -> &'static str {
        if self.brand == Brand::OpenTofu { "tofu" } else { "terraform" }
    }

    /// The host that it gives an address without one, and the host that the other brand does.
    pub fn registries(&self) -> (&'static str, &'static str) {
        match self.brand {
            Brand::OpenTofu => (DEFAULT_REGISTRY, TERRAFORM_REGISTRY),
            Brand::Terraform => (TERRAFORM_REGISTRY, DEFAULT_REGISTRY),
        }
    }

    /// Also gives how long `plan` took, without `init` and `show`.
    pub fn plan(
        &self,
        stage: &Stage,
        root: &Module,
        inputs: &InputValues,
        reading: Reading<'_>,
    ) -> Result<(Facts, Duration), Diagnostic> {
        let answers = answers(root, inputs);
        let given = self.options(|name| flags::VARIABLES.iter().any(|it| it.name == name));
        let run = |dir: &Path, verb: &str, words: Vec<OsString>| {
            // A `-var` may be a secret, and other users can see a command line.
            let takes_variables = verb == "plan" || (verb == "show" && self.evaluates_early);
            let options = takes_variables.then(|| (format!("TF_CLI_ARGS_{verb}"), shell_words::join(&given)));
            self.run(stage, dir, verb, words, &answers.iter().cloned().chain(options).collect::<Vec<_>>())
        };
        if let Some(dir) = stage.dir_for_init() {
            run(&dir, "init", vec!["-input=false".into()]).map_err(|mut error| {
                error.detail += "\n\nIt had to fetch providers that this folder lacks, such as those built into \
                                 terrane. After its own \"init\" here, it needs none.";
                error
            })?;
        }
        stage.complete_data_dir()?;

        let (saved, mut out) = (stage.path("plan"), OsString::from("-out="));
        out.push(&saved);
        let mut words = vec!["-input=false".into(), "-lock=false".into(), out];
        let own = [flags::PARALLELISM, flags::STATE];
        let passed = [flags::MODES, flags::TARGETING, &own];
        words.extend(
            self.options(|name| passed.into_iter().flatten().any(|it| it.name == name)).into_iter().map(Into::into),
        );
        let started = Instant::now();
        run(&stage.dir_for_plan, "plan", words)?;
        let took = started.elapsed();

        run(&stage.dir_for_plan, "show", vec!["-json".into(), saved.into()])?;
        let json = fs::read_to_string(stage.path("stdout")).map_err(|error| error.to_string());
        let facts = json.and_then(|json| Facts::read(&json, reading));
        let unusable = |cause| self.failure(format!("What its \"show -json\" printed cannot be used: {cause}."));
        Ok((facts.map_err(unusable)?, took))
    }

    /// In the order given, which decides precedence.
    fn options(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let given = self.cli.args.flags.iter().filter(|(flag, value)| is_wanted(flag.name) && !value.is_empty());
        given.map(|(flag, value)| format!("-{}={value}", flag.name)).collect()
    }

    /// It starts where terrane did, for the sake of `path.cwd` and of programs that pick a version by the folder.
    fn run(
        &self,
        stage: &Stage,
        dir: &Path,
        verb: &str,
        words: Vec<OsString>,
        variables: &[(String, String)],
    ) -> Result<(), Diagnostic> {
        let launch_dir = &self.root.environment.launch_dir;
        let mut command = command(self.root.context(), &self.program);
        command.current_dir(launch_dir).env("TF_DATA_DIR", stage.data_dir()).envs(variables.iter().cloned());
        if dir != launch_dir {
            let mut option = OsString::from("-chdir=");
            option.push(dir);
            command.arg(option);
        }
        command.args([verb, "-no-color"]).args(words);
        match self.wait_for(command, stage) {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => {
                let said = quoted(&String::from_utf8_lossy(&fs::read(stage.path("stderr")).unwrap_or_default()));
                Err(self.failure(format!("Its \"{verb}\" ended with {status}.{said}")))
            }
            Err(error) => Err(self.failure(format!("Its \"{verb}\" could not be run: {error}."))),
        }
    }

    fn wait_for(&self, mut command: Command, stage: &Stage) -> io::Result<ExitStatus> {
        let (interrupt, mut is_told) = (&self.cli.ui.stop, false);
        if interrupt.is_raised() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        command.stdout(File::create(stage.path("stdout"))?).stderr(File::create(stage.path("stderr"))?);
        let mut child = command.spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            if interrupt.is_raised() && !std::mem::replace(&mut is_told, true) {
                terminate(&child);
            }
            std::thread::sleep(POLL);
        }
    }

    fn failure(&self, detail: String) -> Diagnostic {
        Diagnostic::error(format!("{} cannot plan", self.name()), detail)
    }
}

/// Another program's words, to follow a sentence.
fn quoted(text: &str) -> String {
    let lines: String =
        text.trim().lines().map(|line| format!("\n  {line}").trim_end_matches(' ').to_owned()).collect();
    if lines.is_empty() { lines } else { format!(" It said:\n{lines}") }
}

/// What the user typed at terrane's prompts, as `TF_VAR_` settings. Other users cannot see those, unlike arguments.
fn answers(root: &Module, inputs: &InputValues) -> Vec<(String, String)> {
    let setting = |(name, input): (&Name, &Input)| {
        let variable = root.variables.get(name).filter(|_| input.origin == "the prompt")?;
        let text = match input.value.as_str() {
            Some(text) if !variable.has_type || variable.ty.ty.is_primitive() => text.to_owned(),
            // The text is read as an expression, which JSON is once its templates are escaped.
            _ => {
                let mut json = String::new();
                encode_plain(&input.value, &mut json).ok()?;
                json.replace("${", "$${").replace("%{", "%%{")
            }
        };
        Some((format!("TF_VAR_{name}"), text))
    };
    inputs.iter().filter_map(setting).collect()
}
