//! `-install-autocomplete` and `-uninstall-autocomplete`: the lines that make a shell ask terrane for completions.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;

use crate::files;

/// Starts zsh's completion system, unless it runs. Other programs may need that too, so this line is never removed.
const ZSH_SETUP: &str = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }";

const ZSH_FUNCTION: &str = "_terrane_complete";

#[derive(Clone, Copy, PartialEq)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    pub fn asking() -> Shell {
        match std::env::var("COMP_SHELL").as_deref() {
            Ok("zsh") => Shell::Zsh,
            Ok("fish") => Shell::Fish,
            _ => Shell::Bash,
        }
    }
}

/// Gives the files that it changed.
pub fn install() -> Result<Vec<PathBuf>, Diagnostic> {
    let (program, name) = program()?;
    let files = start_files(&name);
    if files.is_empty() {
        let detail = "terrane looks for ~/.bashrc or another start file of bash, ~/.zshrc and ~/.config/fish.";
        return Err(Diagnostic::error("No shell found", detail));
    }
    let mut changed = Vec::new();
    for (shell, path) in files {
        let old = read(&path)?;
        let mut lines = old.split(|&byte| byte == b'\n');
        if lines.clone().any(|line| is_hook(line, &name)) {
            continue;
        }
        let mut text = String::from(if old.last().is_none_or(|&byte| byte == b'\n') { "" } else { "\n" });
        if shell == Shell::Zsh && !lines.any(|line| line == ZSH_SETUP.as_bytes()) {
            text.extend([ZSH_SETUP, "\n"]);
        }
        text.extend([&hook(shell, &program, &name), "\n"]);
        append(&path, &text).map_err(|error| cannot_change(&path, error))?;
        changed.push(path);
    }
    if changed.is_empty() {
        return Err(Diagnostic::error("Completion is already installed", "To remove it, use -uninstall-autocomplete."));
    }
    Ok(changed)
}

pub fn uninstall() -> Result<Vec<PathBuf>, Diagnostic> {
    let (_, name) = program()?;
    let mut changed = Vec::new();
    for (shell, path) in start_files(&name) {
        let old = read(&path)?;
        let kept = old.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_hook(line, &name));
        let new = kept.collect::<Vec<_>>().concat();
        if new != old {
            let is_ours = shell == Shell::Fish && new.is_empty();
            let result = if is_ours { fs::remove_file(&path) } else { files::replace(&path, &new) };
            result.map_err(|error| cannot_change(&path, error))?;
            changed.push(path);
        }
    }
    if changed.is_empty() {
        return Err(Diagnostic::error("Completion is not installed", "No start file of a shell mentions it."));
    }
    Ok(changed)
}

/// The file for a shell's own folder of completions. It finds terrane on the `PATH`.
pub fn packaged(shell: &str) -> Result<String, Diagnostic> {
    match shell {
        "bash" => Ok(hook(Shell::Bash, "terrane", "terrane") + "\n"),
        "fish" => Ok(hook(Shell::Fish, "terrane", "terrane") + "\n"),
        "zsh" => Ok(format!("#compdef terrane\n{}\n", zsh_code("terrane"))),
        _ => Err(Diagnostic::error("Unknown shell", format!("Completion is for bash, zsh or fish, not {shell:?}."))),
    }
}

/// The path of this program, and the name that it was called by.
fn program() -> Result<(String, String), Diagnostic> {
    let path = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
    let name = std::env::args_os().next().and_then(|word| Some(Path::new(&word).file_name()?.to_str()?.to_owned()));
    // Shells differ in how they read these between single quotes.
    let is_plain = |text: &String| !text.contains(['\'', '\\']) && !text.contains(char::is_control);
    path.filter(is_plain).zip(name.filter(is_plain)).ok_or_else(|| {
        let detail = "The path of this program is unknown, or holds a character that a start file cannot quote.";
        Diagnostic::error("Cannot set up completion", detail)
    })
}

/// One for each shell that the user has set up.
fn start_files(name: &str) -> Vec<(Shell, PathBuf)> {
    let folder = |variable| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let Some(home) = folder("HOME") else { return Vec::new() };
    let bash = [".bashrc", ".bash_profile", ".bash_login", ".profile"].map(|file| home.join(file));
    let zsh = folder("ZDOTDIR").unwrap_or(home.clone()).join(".zshrc");
    let fish = folder("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("fish");
    let found = [
        bash.into_iter().find(|path| path.is_file()).map(|path| (Shell::Bash, path)),
        zsh.is_file().then_some((Shell::Zsh, zsh)),
        fish.is_dir().then(|| (Shell::Fish, fish.join(format!("completions/{name}.fish")))),
    ];
    found.into_iter().flatten().collect()
}

fn hook(shell: Shell, program: &str, name: &str) -> String {
    let (name, command) = (shell_words::quote(name), shell_words::quote(program));
    // The shell splits the command into words once more when it runs it.
    let quoted = shell_words::quote(&command);
    match shell {
        Shell::Bash => format!("complete -C {quoted} {name}"),
        Shell::Zsh => format!("{ZSH_FUNCTION}() {{ {}; }}; compdef {ZSH_FUNCTION} {name}", zsh_code(&command)),
        Shell::Fish => {
            let call = format!("(env COMP_SHELL=fish COMP_LINE=(commandline -cp | string collect) {command})");
            format!("complete -f -a {} -c {name}", shell_words::quote(&call))
        }
    }
}

fn zsh_code(command: &str) -> String {
    let ask = format!(r#"COMP_SHELL=zsh COMP_LINE="${{words[1,CURRENT-1]}} $QIPREFIX$PREFIX" {command}"#);
    // A folder, or an option that waits for its value, gets no space after it.
    let add = r#"compadd -Q -S "" -- ${(M)found:#*[/=]}; compadd -Q -- ${found:#*[/=]}"#;
    format!(r#"local -a found; found=(${{(f)"$({ask})"}}); {add}"#)
}

/// Whatever the path in it, since the program may have moved.
fn is_hook(line: &[u8], name: &str) -> bool {
    let zsh_ending = format!("; compdef {ZSH_FUNCTION} {}", shell_words::quote(name));
    if line.starts_with(ZSH_FUNCTION.as_bytes()) && line.trim_ascii_end().ends_with(zsh_ending.as_bytes()) {
        return true;
    }
    let words = str::from_utf8(line).ok().and_then(|line| shell_words::split(line).ok()).unwrap_or_default();
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["complete", "-C", _, last] | ["complete", "-o", "nospace", "-C", _, last] => *last == name,
        ["complete", "-f", "-a", call, "-c", last] => *last == name && call.contains("COMP_LINE"),
        _ => false,
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        result => result.map_err(|error| cannot_change(path, error)),
    }
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
}

fn cannot_change(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot change a start file", format!("{} cannot be changed: {error}.", path.display()))
}
