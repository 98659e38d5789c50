//! How a test chooses the provider's behaviour: a launcher script that sets environment variables.

use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use terrane_plugin::wire::Protocol;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// Like the plugins of 2020: no capabilities, no stdio stream, no functions and no identities; its socket is in
    /// `TMPDIR`, and it fails unless it was asked for its schemas.
    Old,
    /// Lets every user connect to its socket, as a lax umask would.
    OpenSocket,
    /// Answers with JSON where it can, in place of MessagePack.
    Json,
    /// Prints something else than a handshake.
    Garbage,
    /// Exits before the handshake.
    Exit,
    /// Ignores the request to shut down.
    Stubborn,
    /// Serves one run after another, as under a debugger. It keeps its first configuration.
    Debugged,
}

/// A script that runs the provider.
pub struct Launcher {
    pub executable: PathBuf,
    trace: PathBuf,
}

/// Writes a launcher at `executable` for the example of that name. The provider lists its calls in `trace`.
pub fn install(example: &str, executable: &Path, trace: &Path, protocol: Protocol, quirks: &[Quirk]) -> Launcher {
    // Tests run from `deps`, beside `examples`.
    let test = std::env::current_exe().expect("the test has a path");
    let program = test.ancestors().nth(2).expect("the test is in cargo's target folder").join("examples").join(example);
    assert!(program.exists(), "{} is not built: run `cargo test -- FILTER`, without --test", program.display());

    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let script = format!(
        "#!/bin/sh\nexport TESTPROVIDER_PROTOCOL={} TESTPROVIDER_QUIRKS='{quirks:?}' TESTPROVIDER_TRACE={}\nexec {}\n",
        protocol as u8,
        quoted(trace),
        quoted(&program),
    );
    fs::create_dir_all(executable.parent().expect("the launcher is in a folder")).expect("the folder can be made");
    fs::write(executable, script).expect("the launcher can be written");
    fs::set_permissions(executable, Permissions::from_mode(0o755)).expect("the launcher is ours");
    Launcher { executable: executable.into(), trace: trace.into() }
}

impl Launcher {
    /// The calls so far, by their names in protocol 6, and `Shutdown`.
    pub fn calls(&self) -> Vec<String> {
        self.events().into_iter().map(|(_, event)| event).filter(|event| !event.starts_with('/')).collect()
    }

    /// The id and the socket of each process that has served.
    pub fn processes(&self) -> Vec<(u32, PathBuf)> {
        self.events().into_iter().filter(|(_, event)| event.starts_with('/')).map(|(id, at)| (id, at.into())).collect()
    }

    fn events(&self) -> Vec<(u32, String)> {
        let text = fs::read_to_string(&self.trace).unwrap_or_default();
        let event = |line: &str| line.split_once(' ').and_then(|(id, event)| Some((id.parse().ok()?, event.into())));
        text.lines().filter_map(event).collect()
    }
}

/// The launcher's choices, as the provider's process sees them.
pub struct Settings {
    pub protocol: Protocol,
    quirks: String,
    trace: Option<PathBuf>,
}

impl Settings {
    pub fn from_environment() -> Settings {
        let five = std::env::var("TESTPROVIDER_PROTOCOL").is_ok_and(|number| number == "5");
        Settings {
            protocol: if five { Protocol::V5 } else { Protocol::V6 },
            quirks: std::env::var("TESTPROVIDER_QUIRKS").unwrap_or_default(),
            trace: std::env::var_os("TESTPROVIDER_TRACE").map(PathBuf::from),
        }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.split(|c: char| !c.is_alphabetic()).any(|name| name == format!("{quirk:?}"))
    }

    /// An event is the name of a call, or the socket's path at the start.
    pub fn trace(&self, event: &str) {
        let Some(path) = &self.trace else { return };
        let mut file = OpenOptions::new().create(true).append(true).open(path).expect("the trace can be opened");
        file.write_all(format!("{} {event}\n", std::process::id()).as_bytes()).expect("the trace can be written");
    }
}
