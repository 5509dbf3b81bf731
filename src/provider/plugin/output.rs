//! The last of what a provider printed, kept for when it fails.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::Regex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const LINES: usize = 24;
const LINE_WIDTH: usize = 300;
const READ_LIMIT: u64 = 1 << 20;

/// The start of an entry in either of the log formats that providers use.
static LOG_ENTRY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^(\{"@|.{0,40}\[(TRACE|DEBUG|INFO|WARN)\])"#).expect("the pattern is valid"));

/// How the Go runtime begins its report of a crash.
const CRASH_OPENINGS: [&str; 5] = ["panic: ", "fatal error: ", "SIGABRT: ", "SIGILL: ", "SIGSEGV: "];

#[derive(Clone, Default)]
pub struct Output(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    /// A Go crash gives its cause first, and then more stack than anyone reads.
    crashed: bool,
}

impl Output {
    /// Reads to the end, since a provider blocks once a pipe is full.
    pub async fn drain(self, pipe: impl AsyncRead + Unpin) {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while let Ok(1..) = (&mut pipe).take(READ_LIMIT).read_until(b'\n', &mut line).await {
            self.keep(&line);
            line.clear();
        }
    }

    /// Leaves out log entries, which may hold whole requests with their credentials.
    pub fn keep(&self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        let mut tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for line in text.lines().filter(|line| !line.trim().is_empty() && !LOG_ENTRY.is_match(line)) {
            if CRASH_OPENINGS.iter().any(|opening| line.starts_with(opening)) {
                *tail = Tail { lines: VecDeque::new(), crashed: true };
            }
            if tail.lines.len() == LINES {
                if tail.crashed {
                    continue;
                }
                tail.lines.pop_front();
            }
            tail.lines.push_back(line.chars().take(LINE_WIDTH).collect());
        }
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).lines.make_contiguous().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_of_a_crash_outlasts_its_stack_and_logs_are_left_out() {
        let output = Output::default();
        output.keep(b"{\"@level\":\"debug\",\"token\":\"x\"}\n2026/01/02 03:04:05 [DEBUG] token x\nplain\n");
        assert_eq!(output.text(), "plain");
        output.keep(format!("{}panic: boom\n{}", "noise\n".repeat(99), "frame\n".repeat(99)).as_bytes());
        assert_eq!(output.text(), format!("panic: boom{}", "\nframe".repeat(LINES - 1)));
    }
}
