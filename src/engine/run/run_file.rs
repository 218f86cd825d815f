//! What a run leaves in the state folder for a rerun on the same computer. Without these files a rerun only
//! takes longer to start, or knows no more than one on another computer.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::claim::rollout::RolloutNote;
use crate::engine::private_files::{open_state_file, state_folder};
use crate::transition::{LocalRun, UnfinishedRollout};
use crate::words::digest;

pub(crate) fn new_run_id() -> String {
    RandomState::new().hash_one(std::process::id()).to_string()
}

fn path_in(folder: &str, name: &str) -> io::Result<PathBuf> {
    Ok(state_folder().ok_or(io::ErrorKind::NotFound)?.join(folder).join(name))
}

fn open(path: &Path) -> io::Result<File> {
    open_state_file(path, File::options().create(true).read(true).append(true))
}

/// It is locked while its run lives. Each line is the UID of a node on which the command succeeded.
pub(super) struct RunFile {
    file: File,
    path: PathBuf,
}

impl RunFile {
    /// The id may come from the cluster, so only a number names a file.
    fn path_of(run: &str) -> io::Result<PathBuf> {
        path_in("runs", &run.parse::<u64>().map_err(io::Error::other)?.to_string())
    }

    pub fn create(run: &str) -> io::Result<Self> {
        let path = RunFile::path_of(run)?;
        let file = open(&path)?;
        if let Err(error) = file.try_lock() {
            // Unlocked, it would say that this run has ended.
            fs::remove_file(&path)?;
            return Err(error.into());
        }
        Ok(RunFile { file, path })
    }

    pub fn note_success(&self, uid: &str) -> io::Result<()> {
        writeln!(&self.file, "{uid}")
    }

    /// For a run that has left its lease on no node.
    pub fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }

    pub fn inspect(run: &str) -> LocalRun {
        let Ok(file) = RunFile::path_of(run).and_then(File::open) else { return LocalRun::Elsewhere };
        match file.try_lock_shared().map(|()| io::read_to_string(&file)) {
            Ok(Ok(text)) => LocalRun::Ended(text.lines().map(str::to_owned).collect()),
            Err(TryLockError::WouldBlock) => LocalRun::Alive,
            _ => LocalRun::Elsewhere,
        }
    }
}

/// It exists while a command line's rollout is unfinished: a [`RolloutHeader`], and then lines as in a [`RunFile`].
pub(crate) struct RolloutFile(PathBuf);

#[derive(Serialize, Deserialize)]
struct RolloutHeader {
    version: u32,
    id: String,
    started: Timestamp,
}

fn parse_rollout(text: &str) -> Option<UnfinishedRollout> {
    let (header, uids) = text.split_once('\n')?;
    let RolloutHeader { version: 1, id, started } = serde_json::from_str(header).ok()? else { return None };
    Some(UnfinishedRollout { id, started, succeeded: BTreeSet::from_iter(uids.lines().map(str::to_owned)) })
}

impl RolloutFile {
    /// `identity` is all that makes a command line the same: its server, its work and its nodes.
    pub fn of(identity: &[&str]) -> Option<Self> {
        path_in("rollouts", &digest(identity)).ok().map(RolloutFile)
    }

    pub fn read(&self) -> Option<UnfinishedRollout> {
        parse_rollout(&fs::read_to_string(&self.0).ok()?)
    }

    /// With `restarts`, what the file says is forgotten.
    pub(super) fn begin(self, rollout: &RolloutNote, restarts: bool) -> io::Result<Self> {
        if restarts || self.read().is_none() {
            let header = RolloutHeader { version: 1, id: rollout.id.clone(), started: rollout.started };
            let file = open(&self.0)?;
            file.set_len(0)?;
            writeln!(&file, "{}", serde_json::to_string(&header)?)?;
        }
        Ok(self)
    }

    pub(super) fn note_success(&self, uid: &str) -> io::Result<()> {
        writeln!(File::options().append(true).open(&self.0)?, "{uid}")
    }

    /// A rollout without a success has nothing to continue.
    pub(super) fn close(&self, has_ended: bool) {
        if has_ended || self.read().is_some_and(|rollout| rollout.succeeded.is_empty()) {
            let _ = fs::remove_file(&self.0);
        }
    }
}

/// An empty file that is locked for as long as a script for the node has it open, also once its run is killed.
pub(super) struct NodeLock(PathBuf);

impl NodeLock {
    /// `None` if another script has it.
    pub fn take(uid: &str) -> io::Result<Option<(Self, File)>> {
        let path = path_in("nodes", &digest([uid]))?;
        open(&path)?;
        let file = File::open(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some((NodeLock(path), file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// What the script has left running in the background is not waited for.
    pub fn release(self) {
        let _ = fs::remove_file(self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Users keep this file across releases, so this text must always open.
    const VERSION_1: &str =
        "{\"version\":1,\"id\":\"7\",\"started\":\"2027-01-15T08:00:00Z\"}\nuid-a\nuid-b\n";

    #[test]
    fn a_rollout_of_version_1_opens_and_a_newer_one_is_not_continued() {
        let rollout = parse_rollout(VERSION_1).unwrap();
        assert_eq!((rollout.id.as_str(), rollout.succeeded.len()), ("7", 2));
        assert_eq!(parse_rollout(&VERSION_1.replace(":1,", ":2,")), None);
    }
}
