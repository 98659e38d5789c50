//! Small formats. Each input is read as a `.netrc`, a PostgreSQL connection string and password file, the proxy
//! variables, a checksum and a list of them, a module's web page, an OCI name and challenge, a line being completed, and
//! a command line.

#![no_main]
#![allow(dead_code, reason = "of the files below, only reading is under test")]

// These files are taken one by one, since their crates would bring in an HTTP client and the SDKs of three clouds.
#[path = "../../../crates/terrane/src/args/mod.rs"]
mod args;
#[path = "../../../crates/install/src/digest.rs"]
mod digest;
#[path = "../../../crates/install/src/environment.rs"]
mod environment;
#[path = "../../../crates/terrane/src/completion/line.rs"]
mod line;
#[path = "../../../crates/install/src/modules/meta.rs"]
mod meta;
#[path = "../../../crates/install/src/modules/netrc.rs"]
mod netrc;
#[path = "../../../crates/install/src/oci/syntax.rs"]
mod oci;
#[path = "../../../crates/backends/src/pg/parameters.rs"]
mod parameters;
#[path = "../../../crates/net/src/proxy.rs"]
mod proxy;

// All that they want of that crate is `Url`.
extern crate url as terrane_net;

/// What `args` reads of a command.
mod commands {
    use crate::args::Flag;

    pub struct Command {
        pub name: &'static str,
        pub summary: &'static str,
        pub description: &'static str,
        pub operands: &'static str,
        pub flags: &'static [&'static [Flag]],
        pub lacks: &'static [&'static str],
    }

    impl Command {
        pub fn flags(&self) -> impl Iterator<Item = &'static Flag> {
            self.flags.iter().copied().flatten()
        }
    }
}

use args::{Args, flags};
use commands::Command;
use environment::Environment;
use line::Line;
use terrane_fuzz::scratch;
use url::Url;

const COMMAND: Command = Command {
    name: "import",
    summary: "",
    description: "",
    operands: "ADDRESS ID",
    flags: &[flags::VARIABLES, flags::LOCKING, flags::RUNNING, flags::MODES],
    lacks: &["config"],
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let url = Url::parse("https://example.com:8443/a").unwrap();
    logins(bytes, &url);
    let Ok(text) = str::from_utf8(bytes) else { return };
    _ = parameters::read(text, |_| None);
    _ = parameters::password_in(text, ["localhost", "5432", "db", "user"]);
    proxies(text, &url);
    for checksum in [digest::Checksum::parse(text), digest::Checksum::in_list(text, "a.zip")].iter().flatten() {
        checksum.matches(bytes);
    }
    _ = (meta::in_page(text), oci::read_parameters(text));
    _ = (oci::Repository::parse(text), oci::Reference::tag(text), oci::Reference::digest(text));
    completion(text);
    command_line(text);
});

fn logins(bytes: &[u8], url: &Url) {
    std::fs::write(scratch().join("netrc"), bytes).unwrap();
    let context = terrane_os::Context::new(scratch(), [("NETRC", "netrc")]);
    let environment = Environment { context, launch_dir: scratch().into() };
    netrc::login(&environment, url).expect("any text is a .netrc");
}

/// The first line is the proxy, and the rest the exceptions.
fn proxies(text: &str, url: &Url) {
    let (proxy, except) = text.split_once('\n').unwrap_or(("proxy:1", text));
    let proxies = proxy::Proxies { http: proxy.into(), https: proxy.into(), except: except.into() };
    for url in [url, &Url::parse("http://192.0.2.1").unwrap()] {
        assert!(proxies.choose(url).ok().flatten().is_none_or(|chosen| chosen.has_host()));
    }
}

fn completion(text: &str) {
    _ = Line::split(text).escape(text);
    if !text.contains(char::is_control) {
        let read = Line::split(&Line::split("").escape(text).expect("outside quotes, anything can be escaped"));
        assert!(read.done.is_empty() && read.typed == text, "a candidate does not come back as one word");
    }
}

/// Each flag, written out in full, must give the same again.
fn command_line(text: &str) {
    let (read, fault) = Args::parse(&COMMAND, text.split(' ').map(Into::into).collect());
    _ = (read.duration(&flags::LOCK_TIMEOUT), read.number(&flags::PARALLELISM));
    if fault.is_none() {
        let given = read.flags.iter().map(|(flag, value)| format!("-{}={value}", flag.name));
        let (again, fault) = Args::parse(&COMMAND, given.chain(["--".into()]).chain(read.operands.clone()).collect());
        assert!(fault.is_none() && again.flags == read.flags && again.operands == read.operands);
    }
}
