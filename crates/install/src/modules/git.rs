//! Clones a repository with the `git` program, so that the user's keys, credential helpers and settings all apply.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use tempfile::NamedTempFile;
use terrane_formats::base64;
use terrane_os::{Context, terminal};

use super::address::{Address, decode, without_secrets};

/// For any other scheme git would start a program that the address chooses.
const SCHEMES: [&str; 7] = ["https", "http", "ssh", "git", "file", "git+ssh", "ssh+git"];

/// In a hook these name the user's own repository, which a checkout would then change.
const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
];

/// Of what git says when it fails, from the end.
const MAX_MESSAGE_LINES: usize = 12;

/// Held by the one clone that may ask for a password or a passphrase.
static TERMINAL: Mutex<()> = Mutex::new(());

struct Job<'a> {
    context: &'a Context,
    url: String,
    revision: Option<String>,
    depth: Option<u32>,
    key: Option<NamedTempFile>,
    secrets: Vec<String>,
}

pub(super) fn clone(context: &Context, mut address: Address, into: &Path) -> Result<(), String> {
    let mut secrets = address.secrets();
    let revision = address.take("ref");
    if revision.as_ref().is_some_and(|revision| revision.starts_with('-')) {
        return Err("a ref cannot start with \"-\"".into());
    }
    let depth = address.take("depth").map(|depth| depth.parse().map_err(|_| format!("{depth:?} is not a depth")));
    let depth = depth.transpose()?.filter(|&depth| depth > 0);
    let key = address.take("sshkey").map(|key| write_key(&key, into)).transpose()?;
    check_url(&address)?;
    // git does not escape a space in a path, as Azure DevOps has them, or the `@` of an email address.
    let url = if address.base.starts_with("http") { address.url()?.into() } else { address.text() };
    secrets.extend(Address::new(&url).secrets());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let job = Job { context, url, revision, depth, key, secrets };

    if !terminal::is_present() {
        return job.run(into, true);
    }
    // Questions of several clones would mix. So all try without asking, and those that fail take turns.
    job.run(into, false).or_else(|_| {
        let _turn = TERMINAL.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = std::fs::remove_dir_all(into);
        job.run(into, true)
    })
}

fn check_url(address: &Address) -> Result<(), String> {
    let (scheme, rest) = address.base.split_once("://").unwrap_or_default();
    if !SCHEMES.contains(&scheme) {
        return Err("a git address must start with https://, http://, ssh://, git:// or file://".into());
    }
    let authority = decode(rest.split('/').next().unwrap_or_default());
    let host = authority.rsplit('@').next().unwrap_or_default();
    let is_option = |word: &str| word.trim_start_matches('[').starts_with('-');
    if is_option(host) || (scheme.contains("ssh") && is_option(&authority)) {
        return Err("the name of a host or a user cannot start with \"-\"".into());
    }
    if decode(&address.text()).contains(char::is_control) {
        return Err("the address has a control character in it".into());
    }
    address.url().map(drop).map_err(|error| match scheme {
        "ssh" => format!("{error}. After ssh://HOST, a colon starts the number of a port"),
        _ => error,
    })
}

/// Only its owner can read the file. It is beside the clone, where the next `init` removes what a crash leaves.
fn write_key(encoded: &str, clone: &Path) -> Result<NamedTempFile, String> {
    // A plus sign that was not escaped has been read as a space.
    let key = base64::decode(encoded.replace(' ', "+")).map_err(|_| "sshkey is not in base64")?;
    let write = || -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::new_in(clone.parent().unwrap_or(clone))?;
        file.write_all(&key)?;
        Ok(file)
    };
    write().map_err(|error| format!("sshkey cannot be written to a file: {error}"))
}

impl Job<'_> {
    fn run(&self, into: &Path, may_ask: bool) -> Result<(), String> {
        let depth = self.depth.map(|depth| format!("--depth={depth}"));
        let in_clone = || {
            let mut git = self.git(may_ask);
            git.current_dir(into);
            git
        };
        let mut clone = self.git(may_ask);
        clone.args(["clone", "--quiet"]).args(&depth);
        match (&self.revision, &depth) {
            (None, _) => self.finish(clone.arg("--").arg(&self.url).arg(into))?,
            (Some(revision), Some(_)) => {
                let cloned = self.finish(clone.arg(format!("--branch={revision}")).arg("--").arg(&self.url).arg(into));
                let is_commit = revision.len() >= 7 && revision.chars().all(|c| c.is_ascii_hexdigit());
                let hint = if is_commit { "\n\nWith depth, ref must be a branch or a tag, not a commit" } else { "" };
                cloned.map_err(|error| error + hint)?;
            }
            (Some(revision), None) => {
                self.finish(clone.args(["--no-checkout", "--"]).arg(&self.url).arg(into))?;
                self.finish(in_clone().args(["checkout", "--quiet", revision, "--"]))?;
            }
        }
        if into.join(".gitmodules").exists() {
            self.finish(in_clone().args(["submodule", "--quiet", "update", "--init", "--recursive"]).args(&depth))?;
        }
        Ok(())
    }

    fn git(&self, may_ask: bool) -> Command {
        let mut git = self.context.command("git");
        let defaults = [("GIT_HTTP_LOW_SPEED_LIMIT", "1"), ("GIT_HTTP_LOW_SPEED_TIME", "120")];
        git.envs(defaults.into_iter().filter(|(name, _)| self.context.variable(name).is_none())).stdin(Stdio::null());
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        if !may_ask {
            git.envs([("GIT_TERMINAL_PROMPT", "0"), ("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force")]);
        }
        if let Some(key) = &self.key {
            let mut ssh = self.context.variable("GIT_SSH_COMMAND").map_or(OsString::from("ssh"), Into::into);
            // A shell reads this command, and the path may have any character in it.
            ssh.push(" -i \"$TERRANE_SSH_KEY\"");
            git.env("GIT_SSH_COMMAND", ssh).env("TERRANE_SSH_KEY", key.path());
        }
        git.args(["-c", "protocol.ext.allow=never", "-c", "advice.detachedHead=false"]);
        git
    }

    fn finish(&self, git: &mut Command) -> Result<(), String> {
        let failed = |error: io::Error| format!("the program git must be installed, and it cannot be run: {error}");
        // Not a pipe: an ssh that stays behind to share its connection would keep that open.
        let log = tempfile::tempfile_in(self.context.temp_dir());
        let mut log = log.map_err(|error| format!("no temporary file can be made: {error}"))?;
        let status = git.stdout(Stdio::null()).stderr(log.try_clone().map_err(failed)?).status().map_err(failed)?;
        if status.success() {
            return Ok(());
        }
        let mut said = Vec::new();
        let _ = io::Seek::rewind(&mut log).and_then(|()| io::Read::read_to_end(&mut log, &mut said));
        let said = without_secrets(&String::from_utf8_lossy(&said), &self.secrets);
        let lines: Vec<&str> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(MAX_MESSAGE_LINES)..];
        let quoted: String = last.iter().map(|line| format!("\n  {}", line.replace(char::is_control, " "))).collect();
        Err(format!("git failed ({status}):{quoted}"))
    }
}
