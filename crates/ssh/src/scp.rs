//! Uploads, by speaking to `scp -t` on the server. Small systems often have that and no SFTP.
//!
//! Each step is a line, or a file's bytes and a zero. The server answers with a zero, or with another byte and a line.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use russh::Channel;
use russh::client::Msg;
use terrane_os::RunPath;
use terrane_provider::remote::{Failure, Platform};

use crate::command::{Command, End, Output, path_word};

const CHUNK_BYTES: u64 = 128 * 1024;
const MAX_MESSAGE_BYTES: usize = 4096;
/// The shell's status for a command that it cannot find.
const NOT_FOUND: u32 = 127;

#[derive(Clone, Copy)]
pub enum Upload {
    File,
    /// A script may hold secrets, so only its owner gets to read it, even if the file was there before.
    Script,
    Tree,
    /// Unless told that the destination is a folder, scp would write one file over the other under that name.
    Contents,
}

pub struct Scp {
    command: Command,
    file_mode: &'static str,
    answers: VecDeque<u8>,
    complaints: Vec<u8>,
}

impl Scp {
    pub async fn start(channel: Channel<Msg>, kind: Upload, to: &str, platform: Platform) -> Result<Scp, Failure> {
        let (options, file_mode) = match kind {
            Upload::File => ("-t", "0644"),
            Upload::Script => ("-p -t", "0700"),
            Upload::Tree => ("-r -t", "0644"),
            Upload::Contents => ("-d -r -t", "0644"),
        };
        let command = Command::start(channel, &format!("scp {options} {}", path_word(to, platform))).await?;
        let mut scp = Scp { command, file_mode, answers: VecDeque::new(), complaints: Vec::new() };
        scp.answer().await?;
        Ok(scp)
    }

    pub async fn finish(mut self) -> Result<(), Failure> {
        self.command.close_input().await;
        while self.next_byte().await.is_some() {}
        self.outcome()
    }

    pub async fn bytes(&mut self, name: &str, content: &[u8]) -> Result<(), Failure> {
        self.send(name.as_ref(), content.len() as u64, content, Path::new(name)).await
    }

    pub async fn file(&mut self, path: &RunPath) -> Result<(), Failure> {
        let shown = path.written();
        // Opening a pipe would wait for ever.
        if !fs::metadata(path).map_err(unreadable(shown))?.is_file() {
            return Err(unreadable(shown)(io::Error::other("it is neither a file nor a folder")));
        }
        let file = File::open(path).map_err(unreadable(shown))?;
        let size = file.metadata().map_err(unreadable(shown))?.len();
        self.send(shown.file_name().unwrap_or_default(), size, file, shown).await
    }

    /// `above` holds the real paths of the folders around this one.
    pub async fn folder(&mut self, path: &RunPath, above: &mut Vec<PathBuf>) -> Result<(), Failure> {
        self.announce("D0755 0", path.written().file_name().unwrap_or_default()).await?;
        self.contents(path, above).await?;
        self.command.write("E\n").await?;
        self.answer().await
    }

    /// Links are followed. The system's limit on the length of a path bounds the depth.
    pub async fn contents(&mut self, folder: &RunPath, above: &mut Vec<PathBuf>) -> Result<(), Failure> {
        let real = folder.canonicalize().map_err(unreadable(folder.written()))?;
        if above.contains(&real) {
            return Err(unreadable(folder.written())(io::Error::other("it is a link to a folder that holds it")));
        }
        let names = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<OsString> = names.map_err(unreadable(folder.written()))?;
        names.sort();
        above.push(real);
        for path in names.iter().map(|name| folder.join(name)) {
            if path.is_dir() { Box::pin(self.folder(&path, above)).await? } else { self.file(&path).await? }
        }
        above.pop();
        Ok(())
    }

    async fn send(&mut self, name: &OsStr, size: u64, mut content: impl Read, shown: &Path) -> Result<(), Failure> {
        self.announce(&format!("C{} {size}", self.file_mode), name).await?;
        let mut left = size;
        while left > 0 {
            let mut chunk = vec![0; left.min(CHUNK_BYTES) as usize];
            content.read_exact(&mut chunk).map_err(unreadable(shown))?;
            left -= chunk.len() as u64;
            self.command.write(chunk).await?;
        }
        self.command.write([0]).await?;
        self.answer().await
    }

    async fn announce(&mut self, head: &str, name: &OsStr) -> Result<(), Failure> {
        if name.as_encoded_bytes().contains(&b'\n') {
            return Err(Failure::new("SCP cannot carry a file whose name has a line break.").with(format!("{name:?}")));
        }
        self.command.write([head.as_bytes(), b" ", name.as_encoded_bytes(), b"\n"].concat()).await?;
        self.answer().await
    }

    async fn answer(&mut self) -> Result<(), Failure> {
        let (reason, mut message) = match self.next_byte().await {
            Some(0) => return Ok(()),
            Some(1 | 2) => ("The server refused the upload.", Vec::new()),
            Some(byte) => ("The server printed text in place of SCP's answer. Check its login scripts.", vec![byte]),
            None => return self.outcome().and(Err(Failure::new("The server's scp ended before the upload did."))),
        };
        while message.len() < MAX_MESSAGE_BYTES
            && let Some(byte) = self.next_byte().await.filter(|&byte| byte != b'\n' && byte != 0)
        {
            message.push(byte);
        }
        Err(Failure::new(reason).with(String::from_utf8_lossy(&message)))
    }

    async fn next_byte(&mut self) -> Option<u8> {
        while self.answers.is_empty() {
            match self.command.read().await? {
                Output::Standard(bytes) => self.answers.extend(bytes),
                Output::Error(bytes) if self.complaints.len() < MAX_MESSAGE_BYTES => self.complaints.extend(bytes),
                Output::Error(_) => {}
            }
        }
        self.answers.pop_front()
    }

    fn outcome(&mut self) -> Result<(), Failure> {
        let result = match std::mem::replace(&mut self.command.end, End::Lost) {
            End::Status(NOT_FOUND) => Err(Failure::new("The server has no scp program, which uploads need.")),
            end => end.into_result("The server's scp"),
        };
        result.map_err(|failure| failure.with(String::from_utf8_lossy(&self.complaints).trim_end()))
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| Failure::new(format!("A source cannot be read: {error}.")).with(format!("Source: {}", path.display()))
}
