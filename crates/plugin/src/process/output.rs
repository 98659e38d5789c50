//! What a plugin prints: passed on if `TF_LOG` asks for it, and kept in part to explain a failure.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_os::{Context, write_options};

use crate::Level;

const KEPT_LINES: usize = 40;
const KEPT_LINE_BYTES: usize = 400;
/// A longer line is taken in pieces, which bounds our memory.
const MAX_LINE_BYTES: usize = 1 << 20;

impl Level {
    /// Plugins log as JSON with an `@level`, or as text with `[LEVEL]` at the start or after the time.
    fn of_line(line: &str) -> Option<Level> {
        let (open, close) = if line.starts_with('{') { ("\"@level\":\"", '"') } else { ("[", ']') };
        Level::named(line.split_once(open)?.1.split_once(close)?.0)
    }
}

/// Where the user wants the logs of plugins.
pub struct Log {
    threshold: Level,
    prefix: String,
    sink: Box<dyn Write + Send>,
}

impl Log {
    pub fn of(context: &Context, provider: &str) -> Result<Option<Log>, String> {
        let Some(level) = context.text("TF_LOG_PROVIDER").or_else(|| context.text("TF_LOG")) else { return Ok(None) };
        if level.eq_ignore_ascii_case("off") {
            return Ok(None);
        }
        let sink: Box<dyn Write + Send> = match context.text("TF_LOG_PATH") {
            Some(path) => {
                Box::new(write_options(0o600).create(true).append(true).open(context.path(path)).map_err(|error| {
                    format!("Its log cannot be written to {path}, which TF_LOG_PATH names: {error}.")
                })?)
            }
            None => Box::new(std::io::stderr()),
        };
        let threshold = Level::named(level).unwrap_or(Level::Trace);
        Ok(Some(Log { threshold, prefix: format!("provider.{provider}"), sink }))
    }
}

/// The ways by which text arrives. Each has its own unfinished line.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Stdout,
    Stderr,
    StreamedStdout,
    StreamedStderr,
}

#[derive(Default)]
pub struct Output {
    log: Option<Log>,
    unfinished: [Vec<u8>; 4],
    kept: VecDeque<String>,
    panicked: bool,
}

/// [`Output::push`] for a task. A log may be a pipe that nobody reads, which must hold up this plugin alone, and not the
/// connections by which the state is saved.
pub async fn feed(output: &Arc<Mutex<Output>>, source: Source, bytes: &[u8]) {
    if let Some(mut output) = output.try_lock().filter(|output| !output.is_logged()) {
        return output.push(source, bytes);
    }
    let (output, bytes) = (output.clone(), bytes.to_vec());
    let _ = terrane_os::unblocked(move || output.lock().push(source, &bytes)).await;
}

impl Output {
    pub fn new(log: Option<Log>) -> Output {
        Output { log, ..Output::default() }
    }

    pub fn is_logged(&self) -> bool {
        self.log.is_some()
    }

    fn push(&mut self, source: Source, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = &mut self.unfinished[source as usize];
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || line.len() > MAX_LINE_BYTES {
                self.finish_line(source);
            }
        }
    }

    fn finish_line(&mut self, source: Source) {
        let bytes = std::mem::take(&mut self.unfinished[source as usize]);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_end();
        if line.is_empty() {
            return;
        }
        // A Go panic names its cause first, and may go on for thousands of lines.
        if source == Source::Stderr
            && !self.panicked
            && ["panic: ", "fatal error: "].iter().any(|s| line.starts_with(s))
        {
            self.panicked = true;
            self.kept.clear();
        }
        let level = Level::of_line(line).filter(|_| !self.panicked);
        if let Some(log) = &mut self.log
            && level.unwrap_or(Level::Debug) >= log.threshold
        {
            // The log may be the terminal.
            let line = line.replace(|c: char| c.is_control() && c != '\t', " ");
            // A full disk must not stop the draining, or the plugin would block.
            let _ = log.sink.write_all(format!("{}: {line}\n", log.prefix).as_bytes());
        }
        // Routine logs explain no failure, and may quote secrets.
        if matches!(source, Source::Stderr | Source::StreamedStderr) && level.is_none_or(|level| level == Level::Error)
        {
            self.keep(line);
        }
    }

    fn keep(&mut self, line: &str) {
        if self.kept.len() == KEPT_LINES {
            if self.panicked {
                return;
            }
            self.kept.pop_front();
        }
        let shown = &line[..line.floor_char_boundary(KEPT_LINE_BYTES)];
        self.kept.push_back(shown.replace('\t', "    ").replace(char::is_control, " "));
    }

    /// A paragraph to end an error's detail with, or nothing.
    pub fn excerpt(&self) -> String {
        if self.kept.is_empty() {
            return String::new();
        }
        self.kept.iter().fold("\n\nIts error output:".to_owned(), |text, line| text + "\n  " + line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(pieces: &[&str]) -> String {
        let mut output = Output::default();
        pieces.iter().for_each(|piece| output.push(Source::Stderr, piece.as_bytes()));
        output.finish_line(Source::Stderr);
        output.excerpt()
    }

    #[test]
    fn joins_pieces_and_leaves_out_routine_logs() {
        let pieces =
            ["{\"@level\":\"debug\",\"@message\":\"secret\"}\n2026/01/01 [INFO] secret\nno li", "cence\n[ERROR] x"];
        assert_eq!(excerpt(&pieces), "\n\nIts error output:\n  no licence\n  [ERROR] x");
        assert_eq!(excerpt(&["[TRACE] a\n"]), "");
    }

    #[test]
    fn keeps_the_end_of_chatter_but_the_start_of_a_panic() {
        let chatter: String = (0..100).map(|n| format!("line {n}.\n")).collect();
        let tail = excerpt(&[&chatter]);
        assert!(tail.ends_with("line 99.") && !tail.contains("line 59."), "{tail}");
        let head = excerpt(&[&chatter, "panic: nil map\n", &chatter]);
        assert!(head.contains("output:\n  panic: nil map\n  line 0.") && head.ends_with("line 38."), "{head}");
    }

    #[test]
    fn no_control_sequence_reaches_the_log() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let log = Log { threshold: Level::Trace, prefix: "p".into(), sink: Box::new(file.reopen().unwrap()) };
        Output::new(Some(log)).push(Source::Stderr, "a\x1b[2J\u{9b}b\tc\n".as_bytes());
        assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "p: a [2J b\tc\n");
    }

    /// A runtime that waited for the log would hang this test.
    #[test]
    fn a_log_that_nobody_reads_holds_up_no_other_task() {
        let (mut reader, sink) = std::io::pipe().unwrap();
        let log = Log { threshold: Level::Trace, prefix: "p".into(), sink: Box::new(sink) };
        let (output, runtime) = (Arc::new(Mutex::new(Output::new(Some(log)))), terrane_os::runtime().unwrap());
        runtime.spawn(async move { feed(&output, Source::Stderr, &b"line\n".repeat(100_000)).await });
        runtime.block_on(runtime.spawn(async {})).unwrap();
        assert_eq!(std::io::copy(&mut reader, &mut std::io::sink()).unwrap(), 800_000);
    }

    #[test]
    fn cuts_long_lines_between_characters() {
        assert!(excerpt(&["a", &"é".repeat(1000)]).ends_with(&format!(" a{}", "é".repeat(199))));
    }
}
