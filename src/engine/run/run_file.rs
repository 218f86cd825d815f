//! A file in the state folder that is locked while its run lives. It tells a rerun on the same computer at once
//! that the run has ended.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;

use crate::engine::private_files::{open_state_file, state_path};
use crate::transition::LocalRun;

pub(crate) fn new_run_id() -> String {
    RandomState::new().hash_one(std::process::id()).to_string()
}

pub(super) struct RunFile {
    _lock: File,
    path: PathBuf,
}

impl RunFile {
    /// The id may come from the cluster, so only a number names a file.
    fn path_of(run: &str) -> io::Result<PathBuf> {
        state_path("runs", &run.parse::<u64>().map_err(io::Error::other)?.to_string())
    }

    pub fn create(run: &str) -> io::Result<Self> {
        let path = RunFile::path_of(run)?;
        let file = open_state_file(&path, File::options().create(true).read(true).append(true))?;
        if let Err(error) = file.try_lock() {
            // Unlocked, it would say that this run has ended.
            fs::remove_file(&path)?;
            return Err(error.into());
        }
        Ok(RunFile { _lock: file, path })
    }

    /// For a run that has left its lease on no node.
    pub fn remove(self) {
        let _ = fs::remove_file(&self.path);
    }

    pub fn inspect(run: &str) -> LocalRun {
        let Ok(file) = RunFile::path_of(run).and_then(File::open) else { return LocalRun::Elsewhere };
        match file.try_lock_shared() {
            Ok(()) => LocalRun::Ended,
            Err(TryLockError::WouldBlock) => LocalRun::Alive,
            Err(TryLockError::Error(_)) => LocalRun::Elsewhere,
        }
    }
}
