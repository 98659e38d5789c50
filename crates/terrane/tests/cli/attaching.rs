//! `TF_REATTACH_PROVIDERS`: a plugin that someone else has started.

use std::io::{self, BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::thread;

use serde_json::json;
use terrane_plugin::wire::MAGIC_COOKIE;
use terrane_testprovider::{Launcher, Protocol, Quirk, SETTINGS};

use crate::harness::Stack;
use crate::plugins;

const OBJECT: &str = r#"resource "test_object" "a" { name = "a" }"#;

struct Debugged {
    child: Child,
    launcher: Launcher,
    socket: String,
}

impl Debugged {
    fn start(stack: &Stack, protocol: Protocol) -> Debugged {
        let (program, trace) = (stack.path("debugged"), stack.path("debugged.trace"));
        let launcher =
            terrane_testprovider::install("cli-testprovider", &program, &trace, protocol, &[Quirk::Debugged]);
        let mut command = Command::new("sh");
        command.arg(program).current_dir(stack.path(".")).env(MAGIC_COOKIE.0, MAGIC_COOKIE.1);
        let mut child = command.env("PLUGIN_UNIX_SOCKET_DIR", stack.path(".")).stdout(Stdio::piped()).spawn().unwrap();
        let handshake = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        Debugged { child, launcher, socket: handshake.split('|').nth(3).unwrap().into() }
    }

    /// An address on the loopback interface that leads to the socket.
    fn over_tcp(&self) -> String {
        let (listener, socket) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.socket.clone());
        let address = listener.local_addr().unwrap().to_string();
        thread::spawn(move || {
            for mut outer in listener.incoming().flatten() {
                let mut inner = UnixStream::connect(&socket).unwrap();
                let (mut from, mut to) = (outer.try_clone().unwrap(), inner.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
                thread::spawn(move || io::copy(&mut inner, &mut outer));
            }
        });
        address
    }
}

impl Drop for Debugged {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn setting(version: u8, network: &str, address: &str) -> String {
    let entry = json!({"Protocol": "grpc", "ProtocolVersion": version, "Pid": 1, "Test": true,
                       "Addr": {"Network": network, "String": address}});
    format!("TF_REATTACH_PROVIDERS='{}'", json!({"example.com/terrane/test": entry}))
}

#[test]
fn a_running_plugin_needs_no_installation_and_outlives_the_run() {
    for (protocol, version, network) in [(Protocol::V5, 0, "unix"), (Protocol::V6, 6, "tcp")] {
        let stack = Stack::new(&format!("{SETTINGS}{OBJECT}"));
        let mut plugin = Debugged::start(&stack, protocol);
        let address = if network == "tcp" { plugin.over_tcp() } else { plugin.socket.clone() };
        let setting = setting(version, network, &address);
        for line in ["init", "plan -out=saved", "apply saved", "plan -detailed-exitcode"] {
            stack.ok(&format!("{setting} {line}"));
        }
        assert!(stack.exists("a.json") && !stack.exists(".terraform.lock.hcl"));
        assert_eq!((plugins::count(&plugin.launcher, "Shutdown"), plugin.child.try_wait().unwrap()), (0, None));
    }
}

#[test]
fn it_takes_the_place_of_the_installed_plugin_and_leaves_its_lock() {
    let (stack, installed) = plugins::stack(OBJECT);
    let (plugin, lock) = (Debugged::start(&stack, Protocol::V6), stack.read(".terraform.lock.hcl"));
    stack.ok(&format!("{} apply -init -auto-approve", setting(6, "unix", &plugin.socket)));
    assert_eq!((installed.calls().len(), stack.read(".terraform.lock.hcl")), (0, lock));
    assert!(stack.exists("a.json"));
}

#[test]
fn a_bad_setting_is_named() {
    let stack = Stack::new(&format!("{SETTINGS}{OBJECT}"));
    for (setting, expected) in [
        ("TF_REATTACH_PROVIDERS=[]".into(), "not a JSON object"),
        (r#"TF_REATTACH_PROVIDERS='{"a/b": {"Protocol": "netrpc"}}'"#.into(), "must be \"grpc\""),
        (setting(4, "unix", "gone"), "must be 5 or 6"),
        (setting(6, "udp", "gone"), "Addr.Network"),
        (setting(6, "unix", "gone"), "listens at gone"),
    ] {
        stack.fails(&format!("{setting} plan")).says("TF_REATTACH_PROVIDERS").says(expected);
    }
}
