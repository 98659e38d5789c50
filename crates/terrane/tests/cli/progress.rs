//! How a download shows on a terminal, and where there is none.

use std::fs::File;
use std::io::Read;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use terrane_loopback::modules::package;
use terrane_loopback::{Reply, Server};

use crate::harness::Stack;

/// All that a successful command writes to a terminal.
fn on_terminal(stack: &Stack, line: &str) -> String {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap();
    let terminal = rustix::fs::open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    let mut running = stack.start_writing_to(line, move || terminal.try_clone().unwrap().into());
    let (mut screen, mut written) = (File::from(screen), Vec::new());
    // Once nobody has the terminal open, Linux gives an error in place of the end of the file.
    let _ = screen.read_to_end(&mut written);
    let written = String::from_utf8(written).unwrap();
    assert_eq!(running.wait(), Some(0), "{written:?}");
    written
}

#[test]
fn on_a_terminal_a_download_is_a_bar_that_goes_away() {
    let server = Server::http(|_| Reply::ok(package("x")));
    let stack = Stack::new(&format!("module \"a\" {{ source = \"{}/a.zip?key=secret\" }}", server.url()));

    let written = on_terminal(&stack, "TERM=xterm get");
    let (before, after) = written.rsplit_once(&format!(" of {} B", package("x").len())).expect(&written);
    assert!(before.contains(&format!("{}/a.zip ", server.url())) && before.contains(" ["), "{written:?}");
    let erase_line = "\x1b[2K";
    assert!(after.split_once(erase_line).is_some_and(|(_, rest)| rest.contains("Module a:")), "{written:?}");
    assert!(!written.contains("secret") && !written.contains("Downloading"), "{written:?}");

    let written = on_terminal(&stack, "TERM=dumb get -update");
    assert!(written.contains("Downloading ") && !written.contains(erase_line), "{written:?}");
}

#[test]
fn a_download_is_one_line_or_one_event() {
    let server = Server::http(|_| Reply::ok([0; 2048]));
    let stack = Stack::new(&format!("module \"a\" {{ source = \"{}/a.zip?key=secret\" }}", server.url()));
    let is_report = |line: &&str| line.starts_with("Downloading ") && line.ends_with(" (2.00 KiB)");

    let plain = stack.run("TERM=xterm init").never_says("\x1b").never_says("\r").stdout;
    assert_eq!(plain.lines().filter(is_report).count(), 1, "{plain}");
    assert!(!plain.contains("secret"), "{plain}");

    let json = stack.run("TERM=xterm init -json");
    assert_eq!(json.events().iter().filter_map(|event| event["@message"].as_str()).filter(is_report).count(), 1);
    assert_eq!(json.stderr, "");
}
