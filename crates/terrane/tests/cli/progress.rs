//! How a download shows where there is no terminal.

use terrane_loopback::{Reply, Server};

use crate::harness::Stack;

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
