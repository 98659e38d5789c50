//! Help, made from the same tables that the parser reads.

use super::Flag;
use crate::commands::Command;

pub const GLOBAL_OPTIONS: [(&str, &str); 7] = [
    ("-chdir=DIR", "Change to this folder first."),
    ("-help", "Show this text, or a command's."),
    ("-install-autocomplete", "Set up completion in bash, zsh and fish."),
    ("-uninstall-autocomplete", "Remove that again."),
    ("-print-completion=SHELL", "Print the completion file for bash, zsh or fish, for a package."),
    ("-print-manual", "Print the man page."),
    ("-version", "The same as \"terrane version\"."),
];

pub fn overview<'a>(commands: impl Iterator<Item = &'a &'static Command>) -> String {
    let commands = table(commands.map(|command| (command.name.to_owned(), command.summary)));
    let options = table(GLOBAL_OPTIONS.map(|(name, help)| (name.to_owned(), help)));
    format!(
        "Usage: terrane [GLOBAL OPTIONS] COMMAND [OPTIONS]\n\nRuns Terraform and OpenTofu configurations.\n\n\
         Commands:\n{commands}\nGlobal options:\n{options}"
    )
}

pub fn of(command: &Command) -> String {
    let usage = format!("Usage: terrane [GLOBAL OPTIONS] {}", usage(command));
    let options = table(command.flags().map(|flag| (spelling(flag), flag.help)));
    format!("{usage}\n\n{}\n\n{}\n\nOptions:\n{options}", command.summary, command.description)
}

pub(super) fn usage(command: &Command) -> String {
    format!("{} [OPTIONS] {}", command.name, command.operands).trim_end().to_owned()
}

pub(super) fn spelling(flag: &Flag) -> String {
    match flag.value {
        Some(value) if value.contains('=') => format!("-{} {value}", flag.name),
        Some(value) => format!("-{}={value}", flag.name),
        None if flag.default => format!("-{}=false", flag.name),
        None => format!("-{}", flag.name),
    }
}

fn table(rows: impl IntoIterator<Item = (String, &'static str)>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.iter().map(|(name, help)| format!("  {name:width$}  {help}\n")).collect()
}
