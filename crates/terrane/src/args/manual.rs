//! The man page, made from the same tables as the help.

use super::help::{GLOBAL_OPTIONS, spelling, usage};
use crate::commands::Command;

const DESCRIPTION: &str = "terrane runs Terraform and OpenTofu configurations unchanged, with the real provider \
    plugins, on the same state. Its commands and options are OpenTofu's. It is independent of OpenTofu and HashiCorp.";

const EXIT_CODES: [(&str, &str); 6] = [
    ("0", "Success."),
    ("1", "An error, a failed test, a refused approval or an interrupted run."),
    ("2", "plan -detailed-exitcode found changes, a saved plan left deferred work, or fmt failed on a file."),
    ("3", "fmt -check found a file that would change."),
    ("11", "A bug in terrane. Every change that was reported complete is saved."),
    ("127", "No command was given."),
];

const SEE_ALSO: &str = "The manual in share/doc/terrane, beside this page. Its file docs/cli.md lists the environment \
    variables, and docs/crashes.md says what to do after a crash.";

pub fn page(commands: &[&Command]) -> String {
    let mut page = format!(".TH TERRANE 1 \"\" \"terrane {}\"\n", env!("CARGO_PKG_VERSION"));
    page += ".SH NAME\nterrane \\- runs Terraform and OpenTofu configurations\n";
    page += ".SH SYNOPSIS\n.B terrane\n[GLOBAL OPTIONS] COMMAND [OPTIONS]\n";
    page += &format!(".SH DESCRIPTION\n{}.SH GLOBAL OPTIONS\n", text(DESCRIPTION));
    page.extend(GLOBAL_OPTIONS.map(|(name, help)| item(name, help)));
    page += ".SH COMMANDS\n";
    for command in commands {
        page += &format!(".SS\n{}{}.PP\n{}", text(&usage(command)), text(command.summary), text(command.description));
        page.extend(command.flags().map(|flag| item(&spelling(flag), flag.help)));
    }
    page += ".SH EXIT STATUS\n";
    page.extend(EXIT_CODES.map(|(code, meaning)| item(code, meaning)));
    page + ".SH SEE ALSO\n" + &text(SEE_ALSO)
}

fn item(name: &str, help: &str) -> String {
    format!(".TP\n.B\n{}{}", text(name), text(help))
}

/// In roff a dot or an apostrophe at the start of a line is a request, and a plain dash may be set as a hyphen.
fn text(plain: &str) -> String {
    let line = |line: &str| match line.trim() {
        "" => ".PP\n".to_owned(),
        line => format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-")),
    };
    plain.lines().map(line).collect()
}
