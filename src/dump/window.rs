//! A sliding view of a text file, as UTF-8, that knows its line number.

use std::io::{self, Read};

use encoding_rs::{Decoder, UTF_8, UTF_16BE, UTF_16LE};

const READ_AHEAD: u64 = 1 << 20;

pub(super) struct Window<'a> {
    source: &'a mut dyn Read,
    decoder: Decoder,
    buffer: String,
    /// May fall inside a character, since the readers count bytes.
    start: usize,
    line: usize,
    is_complete: bool,
}

impl<'a> Window<'a> {
    /// `head` is a copy of the first bytes of `source`.
    pub fn new(head: &[u8], source: &'a mut dyn Read) -> Self {
        // Without a byte order mark, the first ASCII characters give UTF-16 away.
        let encoding = match head {
            [1..=0x7f, 0, 1..=0x7f, 0, ..] => UTF_16LE,
            [0, 1..=0x7f, 0, 1..=0x7f, ..] => UTF_16BE,
            _ => UTF_8,
        };
        let decoder = encoding.new_decoder();
        Window { source, decoder, buffer: String::new(), start: 0, line: 1, is_complete: false }
    }

    pub fn line_number(&self) -> usize {
        self.line
    }

    /// What has been read and not consumed.
    pub fn rest(&self) -> &[u8] {
        &self.buffer.as_bytes()[self.start..]
    }

    /// Whether [`Window::rest`] reaches the end of the file.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The next bytes: at least `wanted`, unless the file ends first.
    pub fn fill(&mut self, wanted: usize) -> io::Result<&[u8]> {
        while self.rest().len() < wanted && !self.is_complete {
            self.start -= self.buffer.drain(..self.buffer.floor_char_boundary(self.start)).as_str().len();
            let mut bytes = Vec::new();
            self.is_complete = self.source.take(READ_AHEAD).read_to_end(&mut bytes)? < READ_AHEAD as usize;
            self.buffer.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _ = self.decoder.decode_to_string(&bytes, &mut self.buffer, self.is_complete);
        }
        Ok(self.rest())
    }

    /// The next `length` bytes as text, or as many as the file has.
    pub fn peek(&mut self, length: usize) -> io::Result<&str> {
        self.fill(length)?;
        let [start, end] = [self.start, self.start + length].map(|at| self.buffer.ceil_char_boundary(at));
        Ok(&self.buffer[start..end])
    }

    pub fn consume(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.rest()[..length]).count();
        self.start += length;
    }

    /// The next line with its line break, or its first `longest` bytes. Empty at the end of the file.
    pub fn peek_line(&mut self, longest: usize) -> io::Result<&str> {
        let mut searched = 0;
        loop {
            let rest = self.fill(searched + 1)?;
            let rest = &rest[..rest.len().min(longest)];
            let length = match memchr::memchr(b'\n', &rest[searched..]) {
                Some(at) => searched + at + 1,
                None if rest.len() == searched || rest.len() == longest => rest.len(),
                None => {
                    searched = rest.len();
                    continue;
                }
            };
            return self.peek(length);
        }
    }

    pub fn skip_line(&mut self) -> io::Result<()> {
        self.skip_past(b"\n").map(drop)
    }

    /// Consumes up to and including `marker`, and tells whether it was there.
    pub fn skip_past(&mut self, marker: &[u8]) -> io::Result<bool> {
        loop {
            let rest = self.fill(2 * marker.len())?;
            let (found, length) = (memchr::memmem::find(rest, marker), rest.len());
            match found {
                Some(at) => self.consume(at + marker.len()),
                None if self.is_complete => self.consume(length),
                None => {
                    self.consume(length - marker.len());
                    continue;
                }
            }
            return Ok(found.is_some());
        }
    }

    /// Consumes white space, and returns the byte after it with its distance from the last line break.
    pub fn skip_space(&mut self) -> io::Result<Option<(u8, usize)>> {
        let mut indent = 0;
        loop {
            let rest = self.fill(1)?;
            let space = &rest[..rest.len() - rest.trim_ascii_start().len()];
            let (length, next) = (space.len(), rest.get(space.len()).copied());
            indent = memchr::memrchr(b'\n', space).map_or(indent + length, |at| length - at - 1);
            self.consume(length);
            if next.is_some() || length == 0 {
                return Ok(next.map(|next| (next, indent)));
            }
        }
    }
}
