//! SIGINT and SIGTERM during a run. The first asks it to stop, and the second ends the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;

/// Runs `stop` on a thread of its own at the first signal.
pub fn on_first(stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // A write past `ulimit -f` must fail like any other, and not end the process with calls in progress.
    flag::register(SIGXFSZ, Arc::default())?;
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // In the handler itself, so that nothing can hold it up. The journal already has every finished change.
        flag::register_conditional_shutdown(signal, 1, signalled.clone())?;
        flag::register(signal, signalled.clone())?;
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let wait = move || {
        if signals.forever().next().is_some() {
            stop();
        }
    };
    std::thread::Builder::new().name("signals".into()).stack_size(crate::STACK_SIZE).spawn(wait).map(drop)
}

/// Runs `react` on a thread of its own at every signal, for a command that has something to save before it ends.
pub fn on_each(react: impl Fn() + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let wait = move || signals.forever().for_each(|_| react());
    std::thread::Builder::new().name("signals".into()).stack_size(crate::STACK_SIZE).spawn(wait).map(drop)
}
