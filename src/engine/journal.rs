//! The local journal: one file for each cluster, one JSON line for each write.
//!
//! Lines are only ever appended, under a file lock, so neither a second process nor a kill in
//! mid-write can harm an earlier entry.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::private_files::{self, state_folder};
use crate::transition::JournalEntry;

const VERSION: u32 = 1;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum JournalError {
    #[error("there is no place for the journal: set XDG_STATE_HOME or HOME")]
    NoHome,
    #[error("another process keeps the journal {} locked", .0.display())]
    Locked(PathBuf),
    #[error("cannot {verb} the journal {}: {why}", .path.display())]
    Io { verb: &'static str, path: PathBuf, why: String },
    #[error("cannot tell which command was your last from {}: {why}; give undo an id", .path.display())]
    LastCommand { path: PathBuf, why: String },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(Deserialize))]
struct JournalLine {
    version: u32,
    #[serde(flatten)]
    entry: JournalEntry,
}

/// What every version of a line has.
#[derive(Deserialize)]
struct JournalHeader {
    version: u32,
    id: u64,
}

pub(crate) struct Journal {
    path: PathBuf,
}

impl Journal {
    pub fn of(server: &str) -> Result<Self, JournalError> {
        const UNSAFE_IN_A_NAME: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-');
        let name = utf8_percent_encode(Journal::address_of(server), UNSAFE_IN_A_NAME);
        let folder = state_folder().ok_or(JournalError::NoHome)?;
        Ok(Journal { path: folder.join("journal").join(format!("{name}.jsonl")) })
    }

    /// What tells one cluster's files from another's.
    pub(super) fn address_of(server: &str) -> &str {
        server.split_once("://").map_or(server, |(_, address)| address).trim_end_matches('/')
    }

    /// 0 if the journal is empty, or cannot be read.
    pub(super) fn newest_id(&self) -> u64 {
        let file = private_files::open(&self.path, File::options().read(true));
        file.and_then(|file| newest_id_in(&file)).unwrap_or(0)
    }

    fn error(&self, verb: &'static str) -> impl Fn(io::Error) -> JournalError {
        move |error| match error.kind() {
            io::ErrorKind::WouldBlock => JournalError::Locked(self.path.clone()),
            _ => JournalError::Io { verb, path: self.path.clone(), why: error.to_string() },
        }
    }

    /// Adds to entry `id`, or starts a new one. Returns the entry's id. It does not wait for the lock.
    pub fn append(&self, id: Option<u64>, entry: JournalEntry) -> Result<u64, JournalError> {
        self.try_append(id, entry).map_err(self.error("write"))
    }

    fn try_append(&self, id: Option<u64>, entry: JournalEntry) -> io::Result<u64> {
        let mut file =
            private_files::open_state_file(&self.path, File::options().read(true).append(true).create(true))?;
        file.try_lock()?;
        let id = match id {
            Some(id) => id,
            None => newest_id_in(&file)?.saturating_add(1),
        };
        let mut last = [b'\n'];
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        // A line that a kill cut short must not swallow the next.
        let mut line = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        serde_json::to_writer(
            &mut line,
            &JournalLine { version: VERSION, entry: JournalEntry { id, ..entry } },
        )?;
        line.push(b'\n');
        file.write_all(&line)?;
        Ok(id)
    }

    /// Hands over each line as an entry with one write. Returns how many were cut short, or are a newer nodemaint's.
    pub fn read(&self, mut take: impl FnMut(JournalEntry)) -> Result<usize, JournalError> {
        let mut unreadable = 0;
        let take_line = |line: &[u8]| {
            let is_ours =
                serde_json::from_slice::<JournalHeader>(line).is_ok_and(|header| header.version == VERSION);
            match serde_json::from_slice(line).ok().filter(|_| is_ours) {
                Some(entry) => take(entry),
                None => unreadable += 1,
            }
        };
        let file = private_files::open(&self.path, File::options().read(true));
        match file.and_then(|file| each_line(&file, take_line)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.error("read")(error)),
            _ => Ok(unreadable),
        }
    }
}

fn newest_id_in(file: &File) -> io::Result<u64> {
    let mut newest = 0;
    each_line(file, |line| {
        if let Ok(header) = serde_json::from_slice::<JournalHeader>(line) {
            newest = newest.max(header.id);
        }
    })?;
    Ok(newest)
}

fn each_line(file: &File, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        if !line.trim_ascii().is_empty() {
            take(&line);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Users keep their journals across releases, so this text must always open.
    const VERSION_1: &str = include_str!("../../tests/fixtures/journal-v1.jsonl");

    fn first_entry() -> JournalEntry {
        serde_json::from_str(VERSION_1.lines().next().unwrap()).unwrap()
    }

    /// How many lines can be read, and how many cannot.
    fn counts(journal: &Journal) -> (usize, usize) {
        let mut readable = 0;
        let unreadable = journal.read(|_| readable += 1).unwrap();
        (readable, unreadable)
    }

    #[test]
    fn a_version_1_journal_opens_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        fs::write(&path, VERSION_1).unwrap();
        assert_eq!(counts(&Journal { path }), (VERSION_1.lines().count(), 0));
        for text in VERSION_1.lines() {
            let line: JournalLine = serde_json::from_str(text).unwrap();
            assert_eq!(
                serde_json::to_value(line).unwrap(),
                serde_json::from_str::<serde_json::Value>(text).unwrap()
            );
        }
    }

    #[test]
    fn a_line_cut_at_any_byte_harms_no_other_entry() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal { path: folder.path().join("journal") };
        journal.append(None, first_entry()).unwrap();
        let one = fs::read(&journal.path).unwrap();
        for cut in 1..one.len() - 1 {
            fs::write(&journal.path, [&one[..], &one[..cut]].concat()).unwrap();
            assert_eq!(journal.append(None, first_entry()).unwrap(), 2);
            assert_eq!(counts(&journal), (2, 1));
        }
    }

    #[test]
    fn a_newer_versions_entry_is_skipped_and_keeps_its_id() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal { path: folder.path().join("journal") };
        fs::write(&journal.path, "{\"version\":2,\"id\":7}\n").unwrap();
        assert_eq!(journal.append(None, first_entry()).unwrap(), 8);
        assert_eq!(counts(&journal), (1, 1));
    }
}
