//! Lists of nodes and pods in protobuf, which the server sends about four times as fast as JSON.

mod scheduling;
#[cfg(test)]
mod tests;
mod views;
mod wire;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;

use super::{DecodeError, Page};
use crate::snapshot::Kind;

const MAGIC: &[u8] = b"k8s\0";
/// The key of a field: its number, and the wire type of everything with a length.
const FIRST_FIELD: u8 = 1 << 3 | 2;
const SECOND_FIELD: u8 = 2 << 3 | 2;
const LONGEST_VARINT: usize = 10;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProtobufError {
    #[error("invalid protobuf: {0}")]
    Wire(#[from] prost::DecodeError),
    #[error("invalid protobuf: {0}")]
    Framing(&'static str),
    #[error(transparent)]
    Content(#[from] DecodeError),
}

/// Whether [`ListReader`] can read this kind.
pub(crate) fn reads(kind: Kind) -> bool {
    matches!(kind, Kind::Node | Kind::Pod)
}

/// The message of a Status, which is how the server refuses a request for protobuf.
pub(crate) fn status_message(body: &[u8]) -> Option<String> {
    let envelope = wire::Envelope::decode(body.strip_prefix(MAGIC)?).ok()?;
    Some(wire::Status::decode(envelope.raw).ok()?.message)
}

/// Decodes one page piece by piece, holding no more of it than the object that is arriving.
///
/// The body is the magic and an envelope of (1) the type and (2) the list; the list is (1) its metadata
/// and (2) each item.
pub(crate) struct ListReader {
    kind: Kind,
    buffer: BytesMut,
    place: StreamPosition,
    page: Page,
}

#[derive(Clone, Copy, PartialEq)]
enum StreamPosition {
    Magic,
    Type,
    BeforeList,
    InList { bytes_left: usize },
    AfterList,
}

/// What precedes a field's content.
struct FieldHeader {
    key: u8,
    size: usize,
    content: usize,
}

impl ListReader {
    pub fn new(kind: Kind) -> Self {
        ListReader { kind, buffer: BytesMut::new(), place: StreamPosition::Magic, page: Page::default() }
    }

    /// The token of the next page, once it has arrived.
    pub fn continue_token(&self) -> Option<&str> {
        Some(self.page.continue_token.as_str()).filter(|token| !token.is_empty())
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), ProtobufError> {
        self.buffer.extend_from_slice(chunk);
        while let Some(place) = self.advance()? {
            self.place = place;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Page, ProtobufError> {
        match self.place {
            StreamPosition::AfterList => Ok(self.page),
            _ => Err(ProtobufError::Framing("the list is cut short")),
        }
    }

    /// Takes one step; `None` if that needs more bytes.
    fn advance(&mut self) -> Result<Option<StreamPosition>, ProtobufError> {
        match self.place {
            StreamPosition::Magic if self.buffer.len() < MAGIC.len() => Ok(None),
            StreamPosition::Magic if self.buffer.split_to(MAGIC.len()) == MAGIC => {
                Ok(Some(StreamPosition::Type))
            }
            StreamPosition::Magic => Err(ProtobufError::Framing("it is not from Kubernetes")),
            StreamPosition::Type => {
                let Some((_, content)) = self.take_field()? else { return Ok(None) };
                let expected = format!("{}List", self.kind.resource().kind);
                match wire::TypeMeta::decode(content)?.kind {
                    found if found == expected && reads(self.kind) => Ok(Some(StreamPosition::BeforeList)),
                    found => Err(DecodeError::Unexpected { expected, found }.into()),
                }
            }
            StreamPosition::BeforeList => match self.header()? {
                Some(FieldHeader { key: SECOND_FIELD, size, content }) => {
                    self.buffer.advance(size);
                    Ok(Some(StreamPosition::InList { bytes_left: content }))
                }
                Some(_) => Err(ProtobufError::Framing("the envelope holds no list")),
                None => Ok(None),
            },
            StreamPosition::InList { bytes_left: 0 } => Ok(Some(StreamPosition::AfterList)),
            StreamPosition::InList { bytes_left } => {
                let Some((header, content)) = self.take_field()? else { return Ok(None) };
                let overrun = ProtobufError::Framing("an item is longer than its list");
                let bytes_left = bytes_left.checked_sub(header.size + header.content).ok_or(overrun)?;
                self.take_in(header.key, content)?;
                Ok(Some(StreamPosition::InList { bytes_left }))
            }
            StreamPosition::AfterList => {
                self.buffer.clear();
                Ok(None)
            }
        }
    }

    fn take_in(&mut self, key: u8, content: Bytes) -> Result<(), ProtobufError> {
        match (key, self.kind) {
            (FIRST_FIELD, _) => {
                let metadata = wire::ListMeta::decode(content)?;
                (self.page.version, self.page.continue_token) = (metadata.version, metadata.continue_token);
            }
            (SECOND_FIELD, Kind::Node) => {
                self.page.objects.push(views::node(Message::decode(content)?)?.into())
            }
            (SECOND_FIELD, _) => self.page.objects.push(views::pod(Message::decode(content)?)?.into()),
            _ => {}
        }
        Ok(())
    }

    fn header(&self) -> Result<Option<FieldHeader>, ProtobufError> {
        let Some((&key, mut rest)) = self.buffer.split_first() else { return Ok(None) };
        if key & 0b1000_0111 != 2 {
            return Err(ProtobufError::Framing("a list has an unknown field"));
        }
        let unfinished = rest.len() < LONGEST_VARINT && rest.iter().all(|byte| byte & 0x80 != 0);
        if unfinished {
            return Ok(None);
        }
        let content = prost::decode_length_delimiter(&mut rest)?;
        Ok(Some(FieldHeader { key, size: self.buffer.len() - rest.len(), content }))
    }

    fn take_field(&mut self) -> Result<Option<(FieldHeader, Bytes)>, ProtobufError> {
        let whole = self.header()?.filter(|header| self.buffer.len() - header.size >= header.content);
        Ok(whole.map(|header| {
            self.buffer.advance(header.size);
            let content = self.buffer.split_to(header.content).freeze();
            (header, content)
        }))
    }
}
