//! The threads behind all connections. Tokio's own pools panic when the system grants no more threads.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::OnceLock;
use std::thread;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// A runtime on one thread, which starts at the first use and never ends.
pub fn runtime() -> io::Result<&'static Handle> {
    static HANDLE: OnceLock<io::Result<Handle>> = OnceLock::new();
    let handle = HANDLE.get_or_init(|| {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new().name("network".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    });
    handle.as_ref().map_err(no_thread)
}

/// Runs work that blocks on a thread of its own, which is left behind if nobody waits for it any more.
pub async fn unblocked<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(|error| no_thread(&error))?;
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

fn no_thread(error: &io::Error) -> io::Error {
    io::Error::other(format!("cannot start a thread for the network: {error}"))
}
