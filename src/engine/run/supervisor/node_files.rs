//! What the state folder has for each node: its lock, the exit of its last command, and the kubeconfig of
//! the script that is running.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engine::private_files::{open_state_file, state_folder};
use crate::transition::{EarlierCommand, Script, ScriptExit};
use crate::words::digest;

const EXIT_VERSION: u32 = 1;
/// A file's name has at most 255 bytes.
const LONGEST_LOG_NAME: usize = 200;

/// It does not block. For the moment that it looks, a script for the node cannot start.
pub(in crate::engine::run) fn earlier_command(uid: &str, run: &str) -> EarlierCommand {
    match NodeFiles::of(uid) {
        Ok(files) => files.earlier_command(run),
        Err(_) => EarlierCommand::Unknown,
    }
}

/// The name of a node's log, in whichever folder.
pub(super) fn log_name(node: &str) -> String {
    let name = node.replace(std::path::is_separator, "_");
    if name.len() <= LONGEST_LOG_NAME {
        return format!("{name}.log");
    }
    format!("{}-{}.log", &name[..name.floor_char_boundary(LONGEST_LOG_NAME)], digest([node]))
}

#[derive(Serialize, Deserialize)]
struct StoredExit {
    version: u32,
    run: String,
    exit: ScriptExit,
}

pub(super) struct NodeFiles {
    state: PathBuf,
    /// Version 0.1 locks the same path, so each waits for the other's commands.
    lock: PathBuf,
}

impl NodeFiles {
    pub fn of(uid: &str) -> io::Result<Self> {
        let state = state_folder().ok_or_else(|| io::Error::other("there is no state folder"))?;
        Ok(NodeFiles::in_folder(state, uid))
    }

    fn in_folder(state: PathBuf, uid: &str) -> Self {
        NodeFiles { lock: state.join("nodes").join(digest([uid])), state }
    }

    /// `None` if another script has it.
    pub fn lock(&self) -> io::Result<Option<NodeLock>> {
        // On NFS an exclusive lock needs a descriptor that is open for writing.
        let file = open_state_file(&self.lock, File::options().create(true).read(true).append(true))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // We never remove the file, but version 0.1 does. A lock on a removed file keeps nobody out.
        let locked = file.metadata()?;
        match fs::metadata(&self.lock) {
            Ok(current) if current.ino() == locked.ino() => Ok(Some(NodeLock(file))),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    /// Gates take no lock, so several may run for one node.
    pub fn kubeconfig(&self, script: Script) -> PathBuf {
        match script {
            Script::Gate => self.lock.with_extension(format!("{}.kubeconfig", std::process::id())),
            Script::Command | Script::Verify => self.lock.with_extension("kubeconfig"),
        }
    }

    /// Where output goes that neither a log nor `run` takes.
    pub fn spare_log(&self, node: &str) -> PathBuf {
        self.state.join("output").join(log_name(node))
    }

    fn exit(&self) -> PathBuf {
        self.lock.with_extension("exit")
    }

    /// Once another command begins, the last one's exit no longer says what state the node is in.
    pub fn forget_the_exit(&self) -> io::Result<()> {
        match fs::remove_file(self.exit()) {
            Ok(()) => self.sync_the_folder(),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// The caller has the lock. A reader sees all of the exit or none, also after a loss of power.
    pub fn store_the_exit(&self, run: &str, exit: &ScriptExit) -> io::Result<()> {
        let stored = StoredExit { version: EXIT_VERSION, run: run.to_owned(), exit: exit.clone() };
        let draft = self.lock.with_extension("exit.new");
        write_privately(&draft, &serde_json::to_vec(&stored)?)?.sync_all()?;
        fs::rename(draft, self.exit())?;
        self.sync_the_folder()
    }

    fn sync_the_folder(&self) -> io::Result<()> {
        let folder = File::open(self.state.join("nodes"))?;
        // Some file systems cannot do this for a folder.
        let _ = folder.sync_all();
        Ok(())
    }

    fn earlier_command(&self, run: &str) -> EarlierCommand {
        let file = match File::open(&self.lock) {
            Ok(file) => file,
            Err(error) if error.kind() == ErrorKind::NotFound => return self.stored_exit(run),
            Err(_) => return EarlierCommand::Unknown,
        };
        match file.try_lock_shared() {
            Ok(()) => {
                let _lock = NodeLock(file);
                self.stored_exit(run)
            }
            Err(TryLockError::WouldBlock) => EarlierCommand::Running,
            Err(TryLockError::Error(_)) => EarlierCommand::Unknown,
        }
    }

    fn stored_exit(&self, run: &str) -> EarlierCommand {
        let Ok(bytes) = fs::read(self.exit()) else { return EarlierCommand::Unknown };
        match serde_json::from_slice::<StoredExit>(&bytes) {
            Ok(stored) if stored.version == EXIT_VERSION && stored.run == run => {
                EarlierCommand::Ended(stored.exit)
            }
            _ => EarlierCommand::Unknown,
        }
    }
}

/// Replaces the content of a file in the state folder.
pub(super) fn write_privately(path: &Path, content: &[u8]) -> io::Result<File> {
    let mut file = open_state_file(path, File::options().create(true).write(true).truncate(true))?;
    file.write_all(content)?;
    Ok(file)
}

/// An empty, locked file. The script has it open too, so it stays locked if the supervisor is killed.
pub(super) struct NodeLock(File);

impl NodeLock {
    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for NodeLock {
    /// This frees it for every copy of the descriptor, so what a script leaves in the background is not waited for.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transition::ScriptFailure;

    /// Users keep this file across releases, so this text must always open.
    const VERSION_1: &str = r#"{"version":1,"run":"7","exit":{"result":"stopped","how":"was told to stop","code":0,"lastLine":"bye","log":"logs/a.log"}}"#;

    #[test]
    fn an_exit_is_known_once_the_lock_is_free_and_only_for_its_own_run() {
        let state = tempfile::tempdir().unwrap();
        let files = NodeFiles::in_folder(state.path().to_owned(), "uid");
        assert_eq!(files.earlier_command("7"), EarlierCommand::Unknown);

        let lock = files.lock().unwrap().unwrap();
        let _in_the_background = lock.file().try_clone().unwrap();
        assert!(files.lock().unwrap().is_none());
        files.store_the_exit("7", &ScriptExit::Success).unwrap();
        assert_eq!(files.earlier_command("7"), EarlierCommand::Running);

        drop(lock);
        assert_eq!(files.earlier_command("7"), EarlierCommand::Ended(ScriptExit::Success));
        assert_eq!(files.earlier_command("8"), EarlierCommand::Unknown);
        files.forget_the_exit().unwrap();
        assert_eq!(files.earlier_command("7"), EarlierCommand::Unknown);
    }

    #[test]
    fn an_exit_of_version_1_opens_and_any_other_text_proves_nothing() {
        let state = tempfile::tempdir().unwrap();
        let files = NodeFiles::in_folder(state.path().to_owned(), "uid");
        write_privately(&files.exit(), VERSION_1.as_bytes()).unwrap();
        let failure = ScriptFailure {
            how: "was told to stop".to_owned(),
            code: Some(0),
            last_line: Some("bye".to_owned()),
            log: Some("logs/a.log".into()),
        };
        assert_eq!(files.earlier_command("7"), EarlierCommand::Ended(ScriptExit::Stopped(failure)));

        for text in [&VERSION_1.replace(":1,", ":2,"), &VERSION_1[..40], ""] {
            write_privately(&files.exit(), text.as_bytes()).unwrap();
            assert_eq!(files.earlier_command("7"), EarlierCommand::Unknown);
        }
    }
}
