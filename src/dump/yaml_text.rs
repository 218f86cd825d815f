//! Feeds the YAML parser the lines of one document, and stops where other text begins.

use std::cell::{Cell, RefCell};

use super::error::{FileError, Problem};
use super::limits::{self, Limit};
use super::lines;
use super::window::Window;
use crate::fields::REDACTED;

/// Stands in for [`REDACTED`] during parsing, which without quotes would read as an alias.
pub(super) const REDACTED_STAND_IN: &str = "\u{e000}";

/// The parser owns the [`YamlText`], so the YAML reader reaches its state through this.
#[derive(Default)]
pub(super) struct FeedState {
    /// Bytes fed since the current object began.
    pub object_bytes: Cell<usize>,
    /// Why the text ended early.
    pub error: RefCell<Option<FileError>>,
}

pub(super) struct YamlText<'a, 'w> {
    window: &'a mut Window<'w>,
    feed: &'a FeedState,
    /// The indent of a pasted document. The caller has already consumed that of the first line.
    indent: usize,
    is_at_start: bool,
    has_ended: bool,
    line: String,
    position: usize,
}

impl<'a, 'w> YamlText<'a, 'w> {
    pub fn new(window: &'a mut Window<'w>, indent: usize, feed: &'a FeedState) -> Self {
        YamlText {
            window,
            feed,
            indent,
            is_at_start: true,
            has_ended: false,
            line: String::new(),
            position: 0,
        }
    }

    /// Loads the next line, and tells whether the document has one.
    fn advance(&mut self) -> Result<bool, FileError> {
        let number = self.window.line_number();
        let whole = self.window.peek_line(limits::OBJECT_BYTES)?;
        let length = whole.len();
        let margin = whole.bytes().take(self.indent).take_while(u8::is_ascii_whitespace).count();
        let is_aligned = margin == self.indent || whole.trim_ascii().is_empty();
        let line = match &whole[margin..] {
            _ if whole.is_empty() => return Ok(false),
            _ if self.is_at_start => whole,
            line if line.is_empty() || lines::is_diagnostic(whole.as_bytes()) => "\n",
            line if is_aligned && continues_document(line.as_bytes()) => line,
            _ => return Ok(false),
        };
        self.feed.object_bytes.set(self.feed.object_bytes.get() + length);
        if self.feed.object_bytes.get() >= limits::OBJECT_BYTES {
            return Err(Problem::Limit(Limit::ObjectSize).at(number));
        }
        if line.contains('\0') {
            // The parser would take it for the end of the input.
            return Err(Problem::Syntax { format: "YAML", message: "a NUL byte".to_owned() }.at(number));
        }
        self.line = line.replace(REDACTED, REDACTED_STAND_IN);
        (self.position, self.is_at_start) = (0, false);
        self.window.consume(length);
        Ok(true)
    }
}

fn continues_document(line: &[u8]) -> bool {
    line.first().is_some_and(|first| first.is_ascii_whitespace() || b"#}]".contains(first))
        || lines::is_list_item(line)
        || lines::field_name(line).is_some()
}

impl Iterator for YamlText<'_, '_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        if self.position == self.line.len() && !self.has_ended {
            self.has_ended = !self.advance().unwrap_or_else(|error| {
                self.feed.error.replace(Some(error));
                false
            });
        }
        let next = self.line.get(self.position..).filter(|_| !self.has_ended)?.chars().next()?;
        self.position += next.len_utf8();
        Some(next)
    }
}
