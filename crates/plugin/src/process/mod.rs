//! A running plugin: its calls, the reason when one fails, and its end.

mod attach;
mod grpc;
mod handshake;
mod output;
mod start;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use prost::Message;
use terrane_os::{Context, Detached, Scratch};
use terrane_provider::Problem;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::wire::{Method, Protocol, SHUTDOWN_PATH};
pub use attach::Attachment;
use grpc::{CallError, Channel, Framed};
use output::Output;

/// How long a plugin gets to end by itself, once it was asked to or has dropped the connection.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// How long the error output of a dead plugin may stay open, as it does if a child of the plugin lives on.
const OUTPUT_PATIENCE: Duration = Duration::from_millis(500);

/// One attempt to get a [`Process`], by [`Launch::start`] or [`Launch::attach`].
pub struct Launch<'a> {
    pub context: &'a Context,
    pub patience: Duration,
    pub interrupt: &'a Notify,
}

enum GaveUp {
    Interrupted,
    Late,
}

impl Launch<'_> {
    fn wait_for<T>(&self, runtime: &Handle, connecting: impl Future<Output = T>) -> Result<T, GaveUp> {
        runtime.block_on(async {
            tokio::select! {
                result = connecting => Ok(result),
                () = self.interrupt.notified() => Err(GaveUp::Interrupted),
                () = tokio::time::sleep(self.patience) => Err(GaveUp::Late),
            }
        })
    }
}

pub struct Process {
    address: terrane_addr::Provider,
    pub protocol: Protocol,
    runtime: &'static Handle,
    channel: Channel,
    owner: Owner,
    closed: AtomicBool,
}

/// Who started the process, and so is the one to end it.
enum Owner {
    Us {
        watched: Watched,
        /// That of the socket. It lasts as long as the plugin, since the programs that a provider runs inherit its
        /// name and put their own sockets there.
        folder: Mutex<Option<Scratch>>,
    },
    Other {
        output: Arc<Mutex<Output>>,
        /// The task that reads what it prints, and would keep the connection open.
        reader: AbortHandle,
    },
}

/// A child and what it prints.
struct Watched {
    child: Detached,
    output: Arc<Mutex<Output>>,
    /// Disconnects when all error output has been read.
    stderr_open: Mutex<mpsc::Receiver<()>>,
}

impl Watched {
    /// What a child that has ended wrote last.
    fn last_words(&self) -> String {
        let _ = self.stderr_open.lock().recv_timeout(OUTPUT_PATIENCE);
        self.output.lock().excerpt()
    }
}

impl Process {
    pub fn call<A: Message + Default>(&self, method: Method, request: impl Message) -> Result<A, Problem> {
        self.call_if_implemented(method, request)?.ok_or_else(|| {
            let detail = format!("The plugin of {} does not implement the call {}.", self.address, method.name());
            Problem::error("Not supported by the provider", detail)
        })
    }

    pub fn call_if_implemented<A: Message + Default>(
        &self,
        method: Method,
        request: impl Message,
    ) -> Result<Option<A>, Problem> {
        let exchange = |request| self.channel.call(method.path(self.protocol), request);
        match Framed::new(&request).and_then(exchange).and_then(grpc::decode) {
            Ok(response) => Ok(Some(response)),
            Err(CallError::Unimplemented) => Ok(None),
            Err(CallError::Unusable(cause)) => Err(self.explain(method, &cause, Duration::ZERO)),
            Err(CallError::Lost(cause)) => Err(self.explain(method, &cause, EXIT_PATIENCE)),
        }
    }

    /// `patience` is how long to wait for the plugin to turn out to have crashed.
    fn explain(&self, method: Method, cause: &str, patience: Duration) -> Problem {
        let (address, call) = (&self.address, method.name());
        if self.closed.load(Ordering::Acquire) {
            return Problem::error("Provider closed", format!("The plugin of {address} was shut down during {call}."));
        }
        if let Owner::Us { watched, .. } = &self.owner
            && let Some(exit) = watched.child.wait(patience)
        {
            let (end, words) = (terrane_os::ending(exit), watched.last_words());
            let detail = format!("The plugin of {address} {end} before it answered {call}.{words}");
            return Problem::error("The provider plugin crashed", detail);
        }
        let detail = format!("The plugin of {address} gave no usable answer to {call}: {cause}{}", self.error_output());
        Problem::error("A call to the provider failed", detail)
    }

    /// A paragraph with the last lines that the plugin has written so far, or nothing.
    pub fn error_output(&self) -> String {
        let (Owner::Us { watched: Watched { output, .. }, .. } | Owner::Other { output, .. }) = &self.owner;
        output.lock().excerpt()
    }

    /// Sends a request that has no content, and does not wait for the answer.
    fn notify(&self, path: &'static str) {
        let call = grpc::unary(self.channel.clone(), path, Framed::EMPTY);
        self.runtime.spawn(async move { drop(call.await) });
    }

    pub fn stop(&self) {
        self.notify(Method::Stop.path(self.protocol));
    }

    /// Returns when the process is gone, if it is ours.
    pub fn close(&self) {
        let was_closed = self.closed.swap(true, Ordering::AcqRel);
        match &self.owner {
            Owner::Us { watched, folder } => {
                if !was_closed {
                    self.notify(SHUTDOWN_PATH);
                }
                watched.child.wait(EXIT_PATIENCE);
                watched.child.kill();
                folder.lock().take();
            }
            Owner::Other { reader, .. } => reader.abort(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.close();
    }
}

/// Runs `work` on the runtime's thread, and waits for it.
fn complete<T: Send + 'static>(runtime: &Handle, work: impl Future<Output = T> + Send + 'static) -> T {
    runtime.block_on(runtime.spawn(work)).unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}
