//! Runs a program to its end, and gives what it printed.

use std::io::{self, ErrorKind};
use std::pin::pin;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::time::sleep;

const INTERRUPT_POLL: Duration = Duration::from_millis(20);

pub struct Capture<'a> {
    /// Without it, the program's input is what the command says.
    pub input: Option<&'a [u8]>,
    pub errors: Errors,
    /// Of each output. The pipe is closed there.
    pub max_bytes: u64,
    /// After this long the program is killed, and the error is [`ErrorKind::TimedOut`].
    pub patience: Duration,
    /// Once this is true the program is killed, and the error is [`ErrorKind::Interrupted`].
    pub is_interrupted: &'a dyn Fn() -> bool,
}

/// What becomes of the program's error output.
#[derive(Clone, Copy, PartialEq)]
pub enum Errors {
    /// It shares ours, where it may ask the user something.
    Shown,
    Kept,
    /// After a success its end is not waited for, since an agent that the program has started may hold it open.
    KeptOnFailure,
}

impl Default for Capture<'_> {
    fn default() -> Self {
        Capture {
            input: None,
            errors: Errors::Kept,
            max_bytes: u64::MAX,
            patience: Duration::MAX,
            is_interrupted: &|| false,
        }
    }
}

impl Capture<'_> {
    /// Blocks, so it is not for async code.
    pub fn run(&self, mut command: Command) -> io::Result<Output> {
        if self.input.is_some() {
            command.stdin(Stdio::piped());
        }
        let errors = if self.errors == Errors::Shown { Stdio::inherit() } else { Stdio::piped() };
        command.stdout(Stdio::piped()).stderr(errors);
        crate::runtime()?.block_on(async {
            let mut child = tokio::process::Command::from(command).spawn()?;
            let (input, mut stdout, mut stderr) = (child.stdin.take(), Vec::new(), Vec::new());
            let feed = async {
                if let Some((mut pipe, bytes)) = input.zip(self.input) {
                    // A program is free to leave its input unread.
                    let _ = pipe.write_all(bytes).await;
                }
                std::future::pending().await
            };
            let ended = tokio::select! {
                ended = self.drain(&mut child, &mut stdout, &mut stderr) => ended,
                never = feed => never,
                () = sleep(self.patience) => Err(ErrorKind::TimedOut.into()),
                () = self.interruption() => Err(ErrorKind::Interrupted.into()),
            };
            if ended.is_err() {
                let _ = child.kill().await;
            }
            Ok(Output { status: ended?, stdout, stderr })
        })
    }

    async fn drain(&self, child: &mut Child, stdout: &mut Vec<u8>, stderr: &mut Vec<u8>) -> io::Result<ExitStatus> {
        let mut errors = pin!(self.read(child.stderr.take(), stderr));
        let mut end = pin!(async { self.read(child.stdout.take(), stdout).await.and(child.wait().await) });
        tokio::select! {
            read = &mut errors => read.and(end.await),
            ended = &mut end => match ended? {
                status if status.success() && self.errors == Errors::KeptOnFailure => Ok(status),
                status => errors.await.and(Ok(status)),
            },
        }
    }

    async fn read(&self, pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let Some(pipe) = pipe else { return Ok(0) };
        pipe.take(self.max_bytes).read_to_end(bytes).await
    }

    async fn interruption(&self) {
        while !(self.is_interrupted)() {
            sleep(INTERRUPT_POLL).await;
        }
    }
}
