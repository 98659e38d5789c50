//! The thread that writes a snapshot now and then while a session lasts.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Snapshots of a large state are spaced out, to take about one part in this many of the time.
const SNAPSHOT_SHARE: u32 = 20;

pub(crate) struct Timer {
    interval: Duration,
    /// Dropping the sender ends the thread.
    running: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl Timer {
    pub fn new(interval: Duration) -> Timer {
        Timer { interval, running: Mutex::new(None) }
    }

    /// Does nothing if it runs already.
    pub fn start(&self, snapshot: impl Fn() + Send + 'static) {
        let mut running = self.running.lock();
        if running.is_some() {
            return;
        }
        let (interval, (stop, stopped)) = (self.interval, mpsc::channel());
        let tick = move || {
            let mut pause = interval;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let started = Instant::now();
                snapshot();
                pause = interval.max(started.elapsed() * SNAPSHOT_SHARE);
            }
        };
        // Encoding an output recurses as deep as its value goes.
        let thread = terrane_os::deep_thread().name("snapshots".into()).spawn(tick);
        *running = thread.ok().map(|thread| (stop, thread));
    }

    /// Waits for a snapshot that is under way.
    pub fn stop(&self) {
        let running = self.running.lock().take();
        if let Some((stop, thread)) = running {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.stop();
    }
}
