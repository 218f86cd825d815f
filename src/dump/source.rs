//! Walks folders and archives, without unpacking anything to disk.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::collector::{Collector, Dump};
use super::content;
use super::error::{DumpError, Problem};
use super::layout::Place;
use super::limits::{self, Limit, Meter, TarHeaders};
use super::skipped::SkipReason;

const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";
const TAR_BLOCK: u64 = 512;
const OTHER_COMPRESSIONS: [(&[u8], &str); 4] =
    [(b"\xfd7zXZ\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"BZh9", "bzip2"), (b"7z\xbc\xaf", "7-Zip")];

/// Reads files, folders and archives as one dump. `-` is standard input.
pub(crate) fn load(sources: &[PathBuf]) -> Result<Dump, DumpError> {
    let mut collector = Collector::default();
    for path in sources {
        read_path(path, &mut collector)?;
    }
    collector.finish()
}

/// As [`load`], of one file that is in memory.
pub(crate) fn parse(name: &str, mut bytes: &[u8]) -> Result<Dump, DumpError> {
    let mut collector = Collector::default();
    read_stream(name, &mut bytes, &mut collector)?;
    collector.finish()
}

fn read_path(path: &Path, collector: &mut Collector) -> Result<(), DumpError> {
    if path == Path::new("-") {
        return read_stream("standard input", &mut io::stdin().lock(), collector);
    }
    let place = Place::named(path);
    if path.is_dir() { read_folder(path, &place, collector) } else { read_file(path, &place, collector) }
}

fn read_stream(name: &str, stream: &mut dyn Read, collector: &mut Collector) -> Result<(), DumpError> {
    let meter = Meter::default();
    Unpacker { meter: &meter, collector }.any(&Place::stream(name), &mut meter.packed(stream), 0)
}

fn read_folder(folder: &Path, place: &Place, collector: &mut Collector) -> Result<(), DumpError> {
    let mut entries: Vec<_> = place.blame(fs::read_dir(folder).and_then(Iterator::collect))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, place) = (entry.path(), place.join(&entry.file_name().to_string_lossy()));
        if place.blame(entry.file_type())?.is_dir() {
            read_folder(&path, &place, collector)?;
        } else if collector.admits(&place, path.is_file())? {
            read_file(&path, &place, collector)?;
        }
    }
    Ok(())
}

fn read_file(path: &Path, place: &Place, collector: &mut Collector) -> Result<(), DumpError> {
    let mut file = place.blame(File::open(path))?;
    let metadata = place.blame(file.metadata())?;
    let meter = if metadata.is_file() { Meter::of_size(metadata.len()) } else { Meter::default() };
    let mut unpacker = Unpacker { meter: &meter, collector };
    let head = place.blame(head(&mut file))?;
    if head.starts_with(ZIP) && metadata.is_file() {
        unpacker.zip(place, BufReader::new(meter.packed(file)), 1)
    } else {
        unpacker.any(place, &mut meter.packed(Cursor::new(head).chain(file)), 0)
    }
}

fn head(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(TAR_BLOCK).read_to_end(&mut head)?;
    Ok(head)
}

struct Unpacker<'a> {
    meter: &'a Meter,
    collector: &'a mut Collector,
}

impl Unpacker<'_> {
    /// Reads a stream as what its first bytes say that it is.
    fn any(&mut self, place: &Place, stream: &mut dyn Read, depth: usize) -> Result<(), DumpError> {
        if depth > limits::ARCHIVE_DEPTH {
            return place.blame(Err(Problem::Limit(Limit::ArchiveDepth)));
        }
        let head = place.blame(head(stream))?;
        let mut stream = head.as_slice().chain(stream);
        if head.starts_with(GZIP) {
            let mut unpacked = self.meter.unpacked(MultiGzDecoder::new(stream));
            self.any(place, &mut unpacked, depth + 1)?;
            // The checksum comes last.
            place.blame(io::copy(&mut unpacked, &mut io::sink())).map(drop)
        } else if head.starts_with(ZIP) {
            let mut zip = Vec::new();
            place.blame(stream.take(limits::BUFFERED_ZIP_BYTES as u64).read_to_end(&mut zip))?;
            if zip.len() == limits::BUFFERED_ZIP_BYTES {
                return place.blame(Err(Problem::Limit(Limit::BufferedZip)));
            }
            self.zip(place, Cursor::new(zip), depth + 1)
        } else if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head.contains(&0) {
            self.tar(place, &mut stream, depth + 1)
        } else if let Some((_, tool)) = OTHER_COMPRESSIONS.iter().find(|(magic, _)| head.starts_with(magic)) {
            self.collector.skip(place, SkipReason::Packed(tool));
            Ok(())
        } else {
            content::read(place, &head, &mut stream, self.collector)
                .map_err(|error| error.in_file(&place.name))
        }
    }

    fn tar(&mut self, place: &Place, stream: &mut dyn Read, depth: usize) -> Result<(), DumpError> {
        let allowance = Cell::new(Some(limits::TAR_HEADER_BYTES));
        let mut archive = tar::Archive::new(TarHeaders { reader: stream, allowance: &allowance });
        for entry in place.blame(archive.entries())? {
            let mut entry = place.blame(entry)?;
            allowance.set(None);
            let inner = place.join(&String::from_utf8_lossy(&entry.path_bytes()));
            let kind = entry.header().entry_type();
            let size = entry.size();
            // A sparse entry's holes are made up by the reader, and could be of any size.
            if !kind.is_gnu_sparse() {
                let mut content = (&mut entry).take(size);
                if !kind.is_dir() && self.collector.admits(&inner, kind.is_file())? {
                    self.any(&inner, &mut content, depth)?;
                }
                place.blame(io::copy(&mut content, &mut io::sink()))?;
                if content.limit() > 0 {
                    return place.blame(Err(Problem::Truncated("the archive ends early")));
                }
                allowance.set(Some(limits::TAR_HEADER_BYTES));
            } else {
                self.collector.admits(&inner, false)?;
                allowance.set(Some(
                    limits::TAR_HEADER_BYTES.saturating_add(entry.header().entry_size().unwrap_or(0)),
                ));
            }
        }
        // An archive closes with two blocks of zeros, of which the first has been read.
        match place.blame(head(&mut archive.into_inner().reader))?.len() {
            0 => place.blame(Err(Problem::Truncated("the archive ends early"))),
            _ => Ok(()),
        }
    }

    fn zip(&mut self, place: &Place, file: impl Read + Seek, depth: usize) -> Result<(), DumpError> {
        let mut archive = place.blame(zip::ZipArchive::new(file))?;
        for index in 0..archive.len() {
            let entry = place.blame(archive.by_index(index))?;
            let inner = place.join(&place.blame(entry.name())?);
            if !entry.is_dir() && self.collector.admits(&inner, entry.is_file())? {
                self.any(&inner, &mut self.meter.unpacked(entry), depth)?;
            }
        }
        Ok(())
    }
}
