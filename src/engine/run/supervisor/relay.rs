//! Shows the output that a supervisor sends.

use std::time::Duration;

use super::protocol::Chunk;
use crate::engine::run::Board;

/// How often output looks for room.
const BACKED_UP: Duration = Duration::from_millis(20);
const LONGEST_LINE: usize = 16 * 1024;

pub(super) struct Relay<'a> {
    board: &'a dyn Board,
    /// With a prefix, only whole lines go out, so that the nodes' lines do not mix.
    prefix: Option<String>,
    unsent_stdout: Vec<u8>,
    unsent_stderr: Vec<u8>,
}

impl<'a> Relay<'a> {
    pub fn new(board: &'a dyn Board, prefix: Option<String>) -> Self {
        Relay { board, prefix, unsent_stdout: Vec::new(), unsent_stderr: Vec::new() }
    }

    /// The script waits for a slow reader, and the run does not.
    pub async fn room(&self) {
        while self.board.is_backed_up() {
            tokio::time::sleep(BACKED_UP).await;
        }
    }

    pub fn pass_on(&mut self, Chunk { is_stdout, bytes }: Chunk) {
        if self.prefix.is_none() {
            self.board.output(bytes, is_stdout);
            return;
        }
        let unsent = if is_stdout { &mut self.unsent_stdout } else { &mut self.unsent_stderr };
        unsent.extend(bytes);
        let whole_lines = memchr::memrchr(b'\n', unsent).map_or(0, |at| at + 1);
        let end = if unsent.len() - whole_lines > LONGEST_LINE { unsent.len() } else { whole_lines };
        let lines: Vec<u8> = unsent.drain(..end).collect();
        self.show_lines(&lines, is_stdout);
    }

    /// Shows the lines that never got their end.
    pub fn finish(self) {
        self.show_lines(&self.unsent_stdout, true);
        self.show_lines(&self.unsent_stderr, false);
    }

    fn show_lines(&self, lines: &[u8], is_stdout: bool) {
        let mut text = Vec::new();
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            text.extend(self.prefix.as_deref().unwrap_or_default().as_bytes());
            text.extend(line.strip_suffix(b"\n").unwrap_or(line));
            text.push(b'\n');
        }
        if !text.is_empty() {
            self.board.output(text, is_stdout);
        }
    }
}
