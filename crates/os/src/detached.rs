//! A program that serves a run, such as a plugin. It has no terminal, and does not outlive this process.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::net::unix::pipe;

/// Killed, with whatever it has started, if it is still running when dropped.
pub struct Detached(Mutex<std::process::Child>);

pub struct Pipes {
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
}

impl Detached {
    /// Must be a task of the [`runtime`](crate::runtime): Linux kills the child when the *thread* that started it ends.
    pub async fn spawn(mut command: Command) -> io::Result<(Detached, Pipes)> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let parent = std::process::id();
        // SAFETY: `detach` makes only async-signal-safe calls and does not allocate.
        unsafe { command.pre_exec(move || detach(parent)) };

        // A file that was just installed is busy while a child forked by another thread still holds it open.
        let mut retries = 0..50;
        let mut child = loop {
            match command.spawn() {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy && retries.next().is_some() => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                result => break result?,
            }
        };
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both were set to pipes");
        let child = Detached(Mutex::new(child));
        let stdout = pipe::Receiver::from_owned_fd(stdout.into())?;
        let stderr = pipe::Receiver::from_owned_fd(stderr.into())?;
        Ok((child, Pipes { stdout, stderr }))
    }

    /// Blocks until the process has ended, or for `patience`.
    pub fn wait(&self, patience: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            let status = self.0.lock().unwrap_or_else(PoisonError::into_inner).try_wait().ok()?;
            if status.is_some() || start.elapsed() >= patience {
                return status;
            }
            // Nearly every wait is over in a millisecond or two.
            std::thread::sleep((start.elapsed() / 8).max(Duration::from_micros(100)));
        }
    }

    pub fn kill(&self) {
        let mut child = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(None) = child.try_wait() {
            // The child is not yet reaped, so its id still names its own group.
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
        }
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs in the child, between fork and exec.
fn detach(parent: u32) -> io::Result<()> {
    // SAFETY: system calls on plain integers and on a set that `sigemptyset` initialises.
    unsafe {
        // A group of its own keeps Ctrl-C from the child and from the programs that it runs. It is a session too,
        // so that a prompt on the terminal fails: in a background group it would freeze the child for good.
        if libc::setsid() == -1 {
            return Err(io::Error::last_os_error());
        }
        // The signals that we block, in order to wait for them, would stay blocked.
        let mut none = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());

        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        if libc::getppid() as u32 != parent {
            libc::_exit(1);
        }
    }
    Ok(())
}
