//! Walks folders and archives, without unpacking anything to disk.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::collector::Collector;
use super::content;
use super::error::{DumpError, Problem};
use super::layout::FileLocation;
use super::limits::{self, Limit, Meter, TarHeaders};
use super::skipped::SkipReason;

const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";
const TAR_BLOCK: u64 = 512;
const OTHER_COMPRESSIONS: [(&[u8], &str); 4] =
    [(b"\xfd7zXZ\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"BZh9", "bzip2"), (b"7z\xbc\xaf", "7-Zip")];

pub(super) fn read_path(path: &Path, collector: &mut Collector) -> Result<(), DumpError> {
    if path == Path::new("-") {
        return read_stream("standard input", &mut io::stdin().lock(), collector);
    }
    let location = FileLocation::named(path);
    if path.is_dir() {
        read_folder(path, &location, collector)
    } else {
        read_file(path, &location, collector)
    }
}

pub(super) fn read_stream(
    name: &str,
    stream: &mut dyn Read,
    collector: &mut Collector,
) -> Result<(), DumpError> {
    let meter = Meter::default();
    Unpacker { meter: &meter, collector }.any(&FileLocation::stream(name), &mut meter.packed(stream), 0)
}

fn read_folder(folder: &Path, location: &FileLocation, collector: &mut Collector) -> Result<(), DumpError> {
    let mut entries: Vec<_> = location.name_in_error(fs::read_dir(folder).and_then(Iterator::collect))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, location) = (entry.path(), location.join(&entry.file_name().to_string_lossy()));
        if location.name_in_error(entry.file_type())?.is_dir() {
            read_folder(&path, &location, collector)?;
        } else if collector.admits(&location, path.is_file())? {
            read_file(&path, &location, collector)?;
        }
    }
    Ok(())
}

fn read_file(path: &Path, location: &FileLocation, collector: &mut Collector) -> Result<(), DumpError> {
    let mut file = location.name_in_error(File::open(path))?;
    let metadata = location.name_in_error(file.metadata())?;
    let meter = if metadata.is_file() { Meter::of_size(metadata.len()) } else { Meter::default() };
    let mut unpacker = Unpacker { meter: &meter, collector };
    let head = location.name_in_error(head(&mut file))?;
    if head.starts_with(ZIP) && metadata.is_file() {
        unpacker.zip(location, BufReader::new(meter.packed(file)), 1)
    } else {
        unpacker.any(location, &mut meter.packed(Cursor::new(head).chain(file)), 0)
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
    fn any(&mut self, location: &FileLocation, stream: &mut dyn Read, depth: usize) -> Result<(), DumpError> {
        if depth > limits::ARCHIVE_DEPTH {
            return location.name_in_error(Err(Problem::Limit(Limit::ArchiveDepth)));
        }
        let head = location.name_in_error(head(stream))?;
        let mut stream = head.as_slice().chain(stream);
        if head.starts_with(GZIP) {
            let mut unpacked = self.meter.unpacked(MultiGzDecoder::new(stream));
            self.any(location, &mut unpacked, depth + 1)?;
            // The checksum comes last.
            location.name_in_error(io::copy(&mut unpacked, &mut io::sink())).map(drop)
        } else if head.starts_with(ZIP) {
            let mut zip = Vec::new();
            location.name_in_error(stream.take(limits::BUFFERED_ZIP_BYTES as u64).read_to_end(&mut zip))?;
            if zip.len() == limits::BUFFERED_ZIP_BYTES {
                return location.name_in_error(Err(Problem::Limit(Limit::BufferedZip)));
            }
            self.zip(location, Cursor::new(zip), depth + 1)
        } else if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head.contains(&0) {
            self.tar(location, &mut stream, depth + 1)
        } else if let Some((_, tool)) = OTHER_COMPRESSIONS.iter().find(|(magic, _)| head.starts_with(magic)) {
            self.collector.skip(location, SkipReason::Packed(tool));
            Ok(())
        } else {
            content::read(location, &head, &mut stream, self.collector)
                .map_err(|error| error.in_file(&location.name))
        }
    }

    fn tar(&mut self, location: &FileLocation, stream: &mut dyn Read, depth: usize) -> Result<(), DumpError> {
        let allowance = Cell::new(Some(limits::TAR_HEADER_BYTES));
        let mut archive = tar::Archive::new(TarHeaders { reader: stream, allowance: &allowance });
        for entry in location.name_in_error(archive.entries())? {
            let mut entry = location.name_in_error(entry)?;
            allowance.set(None);
            let inner = location.join(&String::from_utf8_lossy(&entry.path_bytes()));
            let kind = entry.header().entry_type();
            let size = entry.size();
            // A sparse entry's holes are made up by the reader, and could be of any size.
            if !kind.is_gnu_sparse() {
                let mut content = (&mut entry).take(size);
                if !kind.is_dir() && self.collector.admits(&inner, kind.is_file())? {
                    self.any(&inner, &mut content, depth)?;
                }
                location.name_in_error(io::copy(&mut content, &mut io::sink()))?;
                if content.limit() > 0 {
                    return location.name_in_error(Err(Problem::Truncated("the archive ends early")));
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
        match location.name_in_error(head(&mut archive.into_inner().reader))?.len() {
            0 => location.name_in_error(Err(Problem::Truncated("the archive ends early"))),
            _ => Ok(()),
        }
    }

    fn zip(
        &mut self,
        location: &FileLocation,
        file: impl Read + Seek,
        depth: usize,
    ) -> Result<(), DumpError> {
        let mut archive = location.name_in_error(zip::ZipArchive::new(file))?;
        for index in 0..archive.len() {
            let entry = location.name_in_error(archive.by_index(index))?;
            let inner = location.join(&location.name_in_error(entry.name())?);
            if !entry.is_dir() && self.collector.admits(&inner, entry.is_file())? {
                self.any(&inner, &mut self.meter.unpacked(entry), depth)?;
            }
        }
        Ok(())
    }
}
