//! One command on the server: its input, its output and its end.

use std::collections::VecDeque;
use std::pin::pin;

use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Pty};
use terrane_provider::remote::{Failure, Observer, Platform};

/// How many of the last lines an error repeats.
const TAIL_LINES: usize = 20;
/// Output without line breaks is passed on in pieces of this size.
const MAX_LINE_BYTES: usize = 64 * 1024;

pub enum Output {
    Standard(Vec<u8>),
    Error(Vec<u8>),
}

pub enum End {
    Status(u32),
    Signal(String),
    Refused,
    /// The connection went down before the server said how the command ended.
    Lost,
}

impl End {
    pub fn into_result(self, what: &str) -> Result<(), Failure> {
        Err(Failure::new(match self {
            End::Status(0) => return Ok(()),
            End::Status(status) => format!("{what} ended with exit status {status}."),
            End::Signal(signal) => format!("{what} was ended by the signal {signal}."),
            End::Refused => format!("{what} could not start, since the server refuses to run commands."),
            End::Lost => format!("{what} gave no exit status: the connection was lost, as it is at a reboot."),
        }))
    }
}

pub struct Command {
    input: ChannelWriteHalf<Msg>,
    messages: ChannelReadHalf,
    /// What came in while we were writing.
    unread: VecDeque<ChannelMsg>,
    pub end: End,
}

impl Command {
    pub async fn start(channel: Channel<Msg>, line: &str) -> Result<Command, Failure> {
        channel.exec(true, line).await.map_err(lost)?;
        let (messages, input) = channel.split();
        Ok(Command { input, messages, unread: VecDeque::new(), end: End::Lost })
    }

    /// A write waits for the command to make room, which one that has ended never does. So this listens meanwhile.
    pub async fn write(&mut self, bytes: impl Into<Vec<u8>>) -> Result<(), Failure> {
        let mut writing = pin!(self.input.data_bytes(bytes.into()));
        loop {
            tokio::select! {
                written = &mut writing => return written.map_err(lost),
                message = self.messages.wait() => match message {
                    None | Some(ChannelMsg::Close) => return Err(Failure::new("The server broke off the upload.")),
                    Some(ChannelMsg::WindowAdjusted { .. }) => {}
                    Some(message) => self.unread.push_back(message),
                },
            }
        }
    }

    pub async fn close_input(&self) {
        // If the command is gone already, its end tells more than this error would.
        let _ = self.input.eof().await;
    }

    /// `None` once the command has ended.
    pub async fn read(&mut self) -> Option<Output> {
        loop {
            let message = match self.unread.pop_front() {
                Some(message) => message,
                None => self.messages.wait().await?,
            };
            match message {
                ChannelMsg::Data { data } => return Some(Output::Standard(data.into())),
                ChannelMsg::ExtendedData { data, .. } => return Some(Output::Error(data.into())),
                ChannelMsg::ExitStatus { exit_status } => self.end = End::Status(exit_status),
                ChannelMsg::ExitSignal { signal_name, .. } => self.end = End::Signal(format!("{signal_name:?}")),
                ChannelMsg::Failure => {
                    self.end = End::Refused;
                    return None;
                }
                ChannelMsg::Close => return None,
                _ => {}
            }
        }
    }
}

fn lost(error: russh::Error) -> Failure {
    Failure::new(format!("The connection was lost: {error}."))
}

pub async fn run_script(
    channel: Channel<Msg>,
    path: &str,
    platform: Platform,
    forward_agent: bool,
    observer: &dyn Observer,
) -> Result<(), Failure> {
    if forward_agent {
        channel.agent_forward(false).await.map_err(lost)?;
    }
    // With a terminal, sudo works under `requiretty`, and the script is hung up on when the connection closes.
    if platform == Platform::Unix {
        channel.request_pty(false, "xterm", 80, 40, 0, 0, &[(Pty::ECHO, 0)]).await.map_err(lost)?;
    }
    let mut command = Command::start(channel, &path_word(path, platform)).await?;
    command.close_input().await;

    let mut tail = VecDeque::new();
    let mut report = |line: &str| {
        observer.line(line);
        tail.push_back(line.to_owned());
        tail.drain(..tail.len().saturating_sub(TAIL_LINES));
    };
    let (mut standard, mut error) = (Lines::default(), Lines::default());
    while let Some(output) = command.read().await {
        match output {
            Output::Standard(bytes) => standard.push(&bytes, &mut report),
            Output::Error(bytes) => error.push(&bytes, &mut report),
        }
    }
    standard.finish(&mut report);
    error.finish(&mut report);
    tail.push_front(format!("Script: {path}"));
    command.end.into_result("The script").map_err(|failure| failure.with(Vec::from(tail).join("\n")))
}

/// A remote path as one word of a command line, which names neither an option nor a program on the PATH.
pub fn path_word(path: &str, platform: Platform) -> String {
    match platform {
        Platform::Unix => {
            // Commands start in the home folder.
            let path =
                if path == "~" { "" } else { path.strip_prefix("~/").map_or(path, |it| it.trim_start_matches('/')) };
            let start = if path.starts_with('/') { "" } else { "./" };
            format!("'{start}{}'", path.replace('\'', r"'\''"))
        }
        // PowerShell would print a quoted path and not run it, so quotes are used only where they are needed. No
        // Windows path has a quote, and a final backslash would escape ours.
        Platform::Windows if path.contains(|c| " \t&()^,;=".contains(c)) => {
            format!("\"{path}{}\"", if path.ends_with('\\') { "\\" } else { "" })
        }
        Platform::Windows => path.to_owned(),
    }
}

/// The line that has begun and not ended.
#[derive(Default)]
struct Lines(Vec<u8>);

impl Lines {
    fn push(&mut self, bytes: &[u8], report: &mut impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.0.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.0.len() >= MAX_LINE_BYTES {
                self.finish(report);
            }
        }
    }

    fn finish(&mut self, report: &mut impl FnMut(&str)) {
        if !self.0.is_empty() {
            report(String::from_utf8_lossy(&self.0).trim_end_matches(['\r', '\n']));
            self.0.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_one_word() {
        for (path, platform, word) in [
            ("/tmp/a b", Platform::Unix, "'/tmp/a b'"),
            ("it's $HOME", Platform::Unix, r"'./it'\''s $HOME'"),
            ("-r", Platform::Unix, "'./-r'"),
            ("~/a", Platform::Unix, "'./a'"),
            ("~", Platform::Unix, "'./'"),
            ("C:/temp/a.ps1", Platform::Windows, "C:/temp/a.ps1"),
            (r"C:\Program Files\", Platform::Windows, r#""C:\Program Files\\""#),
        ] {
            assert_eq!(path_word(path, platform), word);
        }
    }

    #[test]
    fn lines_are_joined_across_packets() {
        let (mut lines, mut seen) = (Lines::default(), Vec::new());
        let mut report = |line: &str| seen.push(line.to_owned());
        for packet in [&b"one\r"[..], b"\n\r\ncaf\xc3", b"\xa9\nend"] {
            lines.push(packet, &mut report);
        }
        lines.finish(&mut report);
        assert_eq!(seen, ["one", "", "café", "end"]);
    }
}
