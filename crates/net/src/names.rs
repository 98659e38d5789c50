//! Looking up a name without tokio's own pool of threads, which panics when the system grants no more.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use terrane_os::unblocked;

/// The addresses of a host, which may be an address itself.
pub async fn look_up(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let host = host.trim_start_matches('[').trim_end_matches(']').to_owned();
    match host.parse() {
        Ok(address) => Ok(vec![SocketAddr::new(address, port)]),
        Err(_) => Ok(unblocked(move || (host, port).to_socket_addrs()).await.map_err(no_thread)??.collect()),
    }
}

pub fn no_thread(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot start a thread for the network: {error}"))
}
