//! Reads one of a script's two outputs, and remembers its last line.

use std::cell::RefCell;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};

use tokio::net::unix::pipe::Receiver;
use tokio::sync::watch;

use super::delivery::Delivery;
use super::protocol::Chunk;

const CHUNK_BYTES: usize = 16 * 1024;
const LONGEST_LAST_LINE: usize = 200;
/// A character has at most four bytes.
const KEPT_BYTES: usize = 4 * (LONGEST_LAST_LINE + 1);

pub(super) struct Capture {
    pipe: Receiver,
    is_stdout: bool,
    last_line: RefCell<LastLine>,
    is_closed: watch::Sender<bool>,
}

impl Capture {
    /// The writing end is for the script.
    pub fn new(is_stdout: bool) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let pipe = Receiver::from_owned_fd(reader.into())?;
        Ok((
            Capture { pipe, is_stdout, last_line: RefCell::default(), is_closed: watch::Sender::default() },
            writer,
        ))
    }

    pub fn reading_end(&self) -> BorrowedFd<'_> {
        self.pipe.as_fd()
    }

    /// Ends once nothing can write to the pipe any more.
    pub async fn copy_to(&self, delivery: &Delivery) {
        let mut buffer = vec![0; CHUNK_BYTES];
        while self.pipe.readable().await.is_ok() {
            match self.pipe.try_read(&mut buffer) {
                Ok(length @ 1..) => {
                    let bytes = buffer[..length].to_vec();
                    self.last_line.borrow_mut().extend(&bytes);
                    delivery.send(Chunk { is_stdout: self.is_stdout, bytes }).await;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => break,
            }
        }
        self.is_closed.send_replace(true);
    }

    pub async fn closed(&self) {
        let _ = self.is_closed.subscribe().wait_for(|is_closed| *is_closed).await;
    }

    pub fn last_line(&self) -> Option<String> {
        self.last_line.borrow().text()
    }
}

/// The start of the last line that is not blank.
#[derive(Default)]
struct LastLine {
    start: Vec<u8>,
    has_ended: bool,
}

impl LastLine {
    fn extend(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            // A progress bar ends its lines with a carriage return.
            if byte == b'\n' || byte == b'\r' {
                self.has_ended = true;
            } else if self.has_ended {
                if !byte.is_ascii_whitespace() {
                    *self = LastLine { start: vec![byte], has_ended: false };
                }
            } else if self.start.len() < KEPT_BYTES {
                self.start.push(byte);
            }
        }
    }

    fn text(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.start);
        let text = text.trim();
        match text.char_indices().nth(LONGEST_LAST_LINE) {
            Some((end, _)) => Some(format!("{}...", &text[..end])),
            None if text.is_empty() => None,
            None => Some(text.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_line(chunks: &[&str]) -> Option<String> {
        let mut line = LastLine::default();
        for chunk in chunks {
            line.extend(chunk.as_bytes());
        }
        line.text()
    }

    #[test]
    fn the_last_line_is_the_last_with_text_however_it_arrives() {
        assert_eq!(last_line(&[" \n", "\n"]), None);
        assert_eq!(last_line(&["one\n  no su", "ch BMC\r\n \n\n"]).unwrap(), "no such BMC");
        assert_eq!(last_line(&["10%\r20%"]).unwrap(), "20%");
        assert_eq!(last_line(&[&"é".repeat(5000)]).unwrap(), format!("{}...", "é".repeat(200)));
    }
}
