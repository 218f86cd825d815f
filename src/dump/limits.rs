//! Bounds on what is read, far above any real dump, so that a bomb is refused early.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

pub(super) use crate::fields::{YAML_DEPTH, YAML_MEMORY};

const MIB: usize = 1 << 20;

/// etcd stores objects of up to 1.5 MiB; indentation makes them several times larger.
pub(super) const OBJECT_BYTES: usize = 32 * MIB;
/// Objects of any kind in the whole dump, copies included.
pub(super) const OBJECTS: usize = 2_000_000;
/// Documents and list items of one file that are no Kubernetes objects.
pub(super) const OTHER_DOCUMENTS: usize = 100_000;
pub(super) const FILES: usize = 500_000;
/// Layers of archives and compression. A .tar.gz counts as two.
pub(super) const ARCHIVE_DEPTH: usize = 6;
/// A zip has its index at the end, so one that is piped or nested is held in memory.
pub(super) const BUFFERED_ZIP_BYTES: usize = 128 * MIB;
pub(super) const TAR_HEADER_BYTES: u64 = MIB as u64;
/// A fleet of like nodes packs about 100 to 1, a run of one byte 1,000 to 1.
const UNPACKED_RATIO: u64 = 400;
const UNPACKED_FREELY: u64 = 64 * MIB as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Limit {
    #[error("an object is larger than the limit of {} MiB", OBJECT_BYTES / MIB)]
    ObjectSize,
    #[error("the input has more than the limit of {OBJECTS} objects")]
    Objects,
    #[error("the file has more than the limit of {OTHER_DOCUMENTS} documents that are no Kubernetes objects")]
    OtherDocuments,
    #[error("the input has more than the limit of {FILES} files")]
    Files,
    #[error("the YAML is nested deeper than the limit of {YAML_DEPTH} levels")]
    YamlDepth,
    #[error("the YAML or its aliases expand past the limit of {} MiB", YAML_MEMORY / MIB)]
    YamlMemory,
    #[error("archives are nested deeper than the limit of {ARCHIVE_DEPTH} layers")]
    ArchiveDepth,
    #[error("a piped or nested zip is larger than the limit of {} MiB", BUFFERED_ZIP_BYTES / MIB)]
    BufferedZip,
    #[error("a tar header is larger than the limit of 1 MiB")]
    TarHeader,
    #[error("the archive unpacks to more than the limit of {UNPACKED_RATIO} times its size")]
    Ratio,
}

/// Compares the bytes that one source unpacks to, in all its layers, with those read from it.
#[derive(Default)]
pub(super) struct Meter {
    /// The entries of a zip can overlap, so more can be read than the file holds.
    size: Option<u64>,
    packed: Cell<u64>,
    unpacked: Cell<u64>,
}

impl Meter {
    pub fn of_size(size: u64) -> Self {
        Meter { size: Some(size), ..Meter::default() }
    }

    pub fn packed<R>(&self, reader: R) -> Metered<'_, R> {
        Metered { reader, meter: self, count: &self.packed }
    }

    pub fn unpacked<R>(&self, reader: R) -> Metered<'_, R> {
        Metered { reader, meter: self, count: &self.unpacked }
    }

    fn is_exceeded(&self) -> bool {
        let packed = self.packed.get().min(self.size.unwrap_or(u64::MAX));
        self.unpacked.get().saturating_sub(UNPACKED_FREELY) > packed.saturating_mul(UNPACKED_RATIO)
    }
}

pub(super) struct Metered<'a, R> {
    reader: R,
    meter: &'a Meter,
    count: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.count.set(self.count.get() + length as u64);
        if self.meter.is_exceeded() { Err(io::Error::other(Limit::Ratio)) } else { Ok(length) }
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}

/// Bounds the long names and attributes that the tar crate reads into memory whole.
pub(super) struct TarHeaders<'a, R> {
    pub reader: R,
    /// `None` while an entry's content is read.
    pub allowance: &'a Cell<Option<u64>>,
}

impl<R: Read> Read for TarHeaders<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        if let Some(allowance) = self.allowance.get() {
            let left =
                allowance.checked_sub(length as u64).ok_or_else(|| io::Error::other(Limit::TarHeader))?;
            self.allowance.set(Some(left));
        }
        Ok(length)
    }
}
