//! The user's terminal, which belongs to the process and to no run.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use rustix::termios::{self, LocalModes, OptionalActions};

/// Whether a program that we start could ask the user something, wherever our own input and output lead.
pub fn is_present() -> bool {
    File::open("/dev/tty").is_ok()
}

/// Whether the output is a terminal that a shell has, while this process runs in the background.
pub fn is_in_background() -> bool {
    termios::tcgetpgrp(io::stdout()).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// Columns and rows, which are zero if the terminal has no size. `None` if the stream is no terminal.
pub fn size(stream: impl AsFd) -> Option<(usize, usize)> {
    termios::tcgetwinsize(stream).ok().map(|size| (size.ws_col.into(), size.ws_row.into()))
}

/// What the user types is not shown while `read` runs.
pub fn without_echo<T>(read: impl FnOnce() -> T) -> T {
    let Ok(before) = termios::tcgetattr(io::stdin()) else { return read() };
    let mut silent = before.clone();
    silent.local_modes.remove(LocalModes::ECHO);
    let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &silent);
    let answer = read();
    let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &before);
    answer
}
