//! A file for each user's last command, for as long as the journal does not tell its whole story.
//!
//! It is what keeps `undo` from taking an older entry for the last command. If it cannot be written, the command
//! goes on, and `undo` has the shared history to go by.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::private_files::{open_state_file, state_folder};
use super::run::new_run_id;
use super::{Journal, JournalError};
use crate::cluster::Cluster;
use crate::transition::{Attempt, AttemptOutcome};
use crate::words::digest;

const VERSION: u32 = 1;
/// The user of a command that the server has not identified yet.
const ANYONE: &str = "";

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// Tells this process's file from that of a command which began later.
    process: String,
    attempt: Attempt,
}

fn path_of(server: &str, user: &str) -> Option<PathBuf> {
    let name = digest([Journal::address_of(server), user]);
    Some(state_folder()?.join("last-commands").join(name))
}

fn read(path: &Path) -> io::Result<Stored> {
    let stored: Stored = serde_json::from_slice(&fs::read(path)?)?;
    if stored.version != VERSION {
        return Err(io::Error::other("it needs a newer nodemaint"));
    }
    Ok(stored)
}

/// The user's last command, and one that failed before the server said whose it was.
pub(crate) fn last_attempts(server: &str, user: &str) -> Result<Vec<Attempt>, JournalError> {
    let mut attempts = Vec::new();
    for path in [user, ANYONE].into_iter().filter_map(|user| path_of(server, user)) {
        match read(&path) {
            Ok(stored) => attempts.push(stored.attempt),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(JournalError::LastCommand { path, why: error.to_string() }),
        }
    }
    Ok(attempts)
}

/// The file of the command that is running.
pub(crate) struct AttemptFile {
    server: String,
    user: String,
    process: String,
    command: String,
    time: Timestamp,
    /// The id that the journal had reached when the command began.
    journal_id: u64,
    has_begun_to_write: Cell<bool>,
}

impl AttemptFile {
    /// Comes before the first request, since a command that cannot reach the server is still the last one.
    pub fn begin(cluster: &Cluster, command: &str) -> Self {
        let file = AttemptFile {
            server: cluster.server().to_owned(),
            user: ANYONE.to_owned(),
            process: new_run_id(),
            command: command.to_owned(),
            time: cluster.now(),
            journal_id: Journal::of(cluster.server()).map_or(0, |journal| journal.newest_id()),
            has_begun_to_write: Cell::new(false),
        };
        file.write(file.nothing_changed());
        file
    }

    /// Makes it this user's, now that the server has answered.
    pub fn identify(&mut self, user: &str, now: Timestamp) {
        self.remove();
        self.user = user.to_owned();
        self.time = now;
        // A rerun that finds nothing left to do does not make the earlier outcome known.
        let is_in_doubt =
            |earlier: Stored| !matches!(earlier.attempt.outcome, AttemptOutcome::NothingChanged { .. });
        if !self.stored().is_some_and(is_in_doubt) {
            self.write(self.nothing_changed());
        }
    }

    /// Comes before each write, so that a kill at any later point leaves the outcome unknown.
    pub(super) fn note_a_write(&self) {
        if !self.has_begun_to_write.replace(true) {
            self.write(AttemptOutcome::Unfinished);
        }
    }

    /// `None` if the journal has all that the command did.
    pub(super) fn end(&self, outcome: Option<AttemptOutcome>) {
        if !self.has_begun_to_write.get() {
            return;
        }
        let is_superseded = self.stored().is_some_and(|stored| stored.process != self.process);
        match outcome {
            None | Some(AttemptOutcome::NothingChanged { .. }) if is_superseded => {}
            None => self.remove(),
            Some(outcome) => self.write(outcome),
        }
    }

    pub(super) fn nothing_changed(&self) -> AttemptOutcome {
        AttemptOutcome::NothingChanged { after: self.journal_id }
    }

    fn stored(&self) -> Option<Stored> {
        read(&path_of(&self.server, &self.user)?).ok()
    }

    fn remove(&self) {
        if let Some(path) = path_of(&self.server, &self.user) {
            let _ = fs::remove_file(path);
        }
    }

    fn write(&self, outcome: AttemptOutcome) {
        let Some(path) = path_of(&self.server, &self.user) else { return };
        let attempt = Attempt { command: self.command.clone(), time: self.time, outcome };
        let stored = Stored { version: VERSION, process: self.process.clone(), attempt };
        // It is renamed into place, so that no reader sees half of it.
        let draft = path.with_extension(&self.process);
        if write_new(&draft, &stored).and_then(|()| fs::rename(&draft, &path)).is_err() {
            let _ = fs::remove_file(&draft);
        }
    }
}

fn write_new(path: &Path, stored: &Stored) -> io::Result<()> {
    let mut file = open_state_file(path, File::options().write(true).create_new(true))?;
    file.write_all(&serde_json::to_vec(stored)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users keep this file across releases, so these texts must always open.
    #[test]
    fn a_file_of_version_1_opens_whole() {
        for outcome in [
            r#"{"nothingChanged":{"after":7}}"#,
            r#""unfinished""#,
            r#"{"unanswered":{"kind":"Node","name":"gpu-1"}}"#,
            r#""notJournaled""#,
        ] {
            let attempt =
                format!(r#"{{"command":"cordon","time":"2027-01-15T08:00:00Z","outcome":{outcome}}}"#);
            let text = format!(r#"{{"version":1,"process":"42","attempt":{attempt}}}"#);
            let stored: Stored = serde_json::from_str(&text).unwrap();
            assert_eq!(serde_json::to_string(&stored).unwrap(), text);
        }
    }
}
