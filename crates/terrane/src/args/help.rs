//! Help, made from the same tables that the parser reads.

use super::Flag;
use crate::commands::Command;

pub fn overview<'a>(commands: impl Iterator<Item = &'a &'static Command>) -> String {
    let commands = table(commands.map(|command| (command.name.to_owned(), command.summary)));
    let options = table([
        ("-chdir=DIR".to_owned(), "Change to this folder first."),
        ("-help".to_owned(), "Show this text, or a command's."),
        ("-install-autocomplete".to_owned(), "Set up completion in bash, zsh and fish."),
        ("-uninstall-autocomplete".to_owned(), "Remove that again."),
        ("-version".to_owned(), "The same as \"terrane version\"."),
    ]);
    format!(
        "Usage: terrane [GLOBAL OPTIONS] COMMAND [OPTIONS]\n\nRuns Terraform and OpenTofu configurations.\n\n\
         Commands:\n{commands}\nGlobal options:\n{options}"
    )
}

pub fn of(command: &Command) -> String {
    let usage = format!("Usage: terrane [GLOBAL OPTIONS] {} [OPTIONS] {}", command.name, command.operands);
    let options = table(command.flags().map(|flag| (spelling(flag), flag.help)));
    format!("{}\n\n{}\n\n{}\n\nOptions:\n{options}", usage.trim_end(), command.summary, command.description)
}

fn spelling(flag: &Flag) -> String {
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
