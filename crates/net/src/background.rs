//! Blocking work for async code, such as looking up a name. Tokio's own pool panics when the system grants no thread.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::thread;

use tokio::sync::oneshot;

/// Runs work that blocks on a thread of its own, which is left behind if nobody waits for it any more.
pub async fn unblocked<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(no_thread)?;
    receiver.await.map_err(io::Error::other)
}

/// The addresses of a host, which may be an address itself.
pub async fn look_up(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let host = host.trim_start_matches('[').trim_end_matches(']').to_owned();
    match host.parse() {
        Ok(address) => Ok(vec![SocketAddr::new(address, port)]),
        Err(_) => Ok(unblocked(move || (host, port).to_socket_addrs()).await??.collect()),
    }
}

pub fn no_thread(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot start a thread for the network: {error}"))
}
