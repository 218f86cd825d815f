//! What a run leaves in the state folder for a rerun on the same computer.
//!
//! The file is locked while the run lives. Each line is the UID of a node on which the command succeeded,
//! so that a success outlasts an outage in which the run is ended.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::PathBuf;

use super::journal::state_folder;

pub(crate) fn new_run_id() -> String {
    RandomState::new().hash_one(std::process::id()).to_string()
}

/// The id may come from the cluster, so only a number names a file.
fn path_of(run: &str) -> Option<PathBuf> {
    Some(state_folder()?.join("kubectl-nodemaint/runs").join(run.parse::<u64>().ok()?.to_string()))
}

pub(super) struct RunFile {
    file: File,
    path: PathBuf,
}

impl RunFile {
    /// Without the file a rerun only takes longer to start, so the caller may do without.
    pub fn create(run: &str) -> io::Result<Self> {
        let path = path_of(run).ok_or(io::ErrorKind::NotFound)?;
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = File::create(&path)?;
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

    /// The successes of a run that was on this computer and has ended.
    pub fn of_an_ended(run: &str) -> Option<BTreeSet<String>> {
        let file = File::open(path_of(run)?).ok()?;
        file.try_lock_shared().ok()?;
        Some(io::read_to_string(file).ok()?.lines().map(str::to_owned).collect())
    }
}
