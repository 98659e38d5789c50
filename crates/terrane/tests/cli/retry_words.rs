//! The words by which Terragrunt and Terratest know a failure that may pass.

use std::net::TcpListener;

use terrane_loopback::{Reply, Server};

use crate::harness::Stack;
use crate::registries::{online, registry, stack, zip_path};

#[test]
fn a_registry_that_is_silent_or_busy() {
    let silent = Server::https(|_| Reply::silence());
    let impatient = "TF_REGISTRY_CLIENT_TIMEOUT=1 TF_REGISTRY_DISCOVERY_RETRY=0 init";
    stack(&silent).fails(&online(&silent, impatient)).says("Client.Timeout exceeded while awaiting headers");
    let busy = Server::https(|_| Reply::status(503));
    stack(&busy).fails(&online(&busy, impatient)).says("Failed to query available provider packages");
    let broken =
        registry().serve_with(|request, reply| if request.path == zip_path() { Reply::hang_up() } else { reply });
    stack(&broken).fails(&online(&broken, "init")).says("Error installing provider");
}

#[test]
fn a_connection_that_is_reset() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // To close with something unread is a reset.
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(stream.peek(&mut [0]))));
    for scheme in ["http", "https"] {
        let stack = Stack::new(&format!("module \"m\" {{ source = \"{scheme}://{address}/m.zip\" }}"));
        stack.fails("get").says("Could not download module").says("tcp read: connection reset by peer");
    }
}
