//! The one background thread that starts plugins and waits for what they send.

use std::io;
use std::sync::{OnceLock, mpsc};

use tokio::runtime::{Builder, Handle};

/// A handle on the thread. It starts at the first use and never ends, which the parent-death signal relies on:
/// Linux sends that when the *thread* that started the child ends.
#[derive(Clone, Copy)]
pub struct Runtime(&'static Handle);

impl Runtime {
    pub fn get() -> Result<Runtime, &'static io::Error> {
        static HANDLE: OnceLock<io::Result<Handle>> = OnceLock::new();
        let handle = HANDLE.get_or_init(|| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let handle = runtime.handle().clone();
            std::thread::Builder::new()
                .name("plugins".into())
                .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
            Ok(handle)
        });
        handle.as_ref().map(Runtime)
    }

    pub fn spawn(self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(work);
    }

    /// Runs `work` on the thread, and waits for it.
    pub fn run<T: Send + 'static>(self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.spawn(async move { drop(sender.send(work.await)) });
        receiver.recv().expect("the runtime never ends, so every task finishes")
    }
}
