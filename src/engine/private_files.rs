//! Files and folders that their owner alone can read. On Windows they get the rights of the folder above.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

/// Where nodemaint keeps its own files. `None` if the environment names no such place.
pub(super) fn state_folder() -> Option<PathBuf> {
    let given = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let local = || given("LOCALAPPDATA").filter(|_| cfg!(windows));
    let home = given("XDG_STATE_HOME").or_else(local).or_else(|| Some(given("HOME")?.join(".local/state")));
    Some(home?.join("kubectl-nodemaint"))
}

/// A file in a folder of the state folder.
pub(super) fn state_path(folder: &str, name: &str) -> io::Result<PathBuf> {
    Ok(state_folder().ok_or(io::ErrorKind::NotFound)?.join(folder).join(name))
}

/// Opens a file that may exist already. If it does, others lose their rights to it.
pub(crate) fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    let file = options.open(path)?;
    if file.metadata()?.is_file() {
        restrict(&file);
    }
    Ok(file)
}

/// Creates the folder, and those above it that are missing. One that exists stays as it is.
pub(super) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// As [`open`], for a file in a folder of the state folder, which is created if need be.
pub(super) fn open_state_file(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        create_folder(folder)?;
        // These may date from a release that let everyone read them, and all the files in them.
        let state = state_folder();
        let is_ours = |folder: &&Path| state.as_ref().is_some_and(|state| folder.starts_with(state));
        for folder in folder.ancestors().take_while(is_ours) {
            if let Ok(folder) = File::open(folder) {
                restrict(&folder);
            }
        }
    }
    open(path, options)
}

/// A shell creates the file of a redirection with rights for everyone. One that has content is left alone.
pub(crate) fn restrict_redirected_stdout() {
    #[cfg(unix)]
    if let Ok(descriptor) = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned() {
        let file = File::from(descriptor);
        if file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0) {
            restrict(&file);
        }
    }
}

/// Only its owner can do this, and not on every file system. Neither is a reason to lose what is to be written.
#[cfg(unix)]
fn restrict(file: &File) {
    use std::os::unix::fs::PermissionsExt;

    let Ok(metadata) = file.metadata() else { return };
    let mode = metadata.permissions().mode();
    if mode & 0o077 != 0 {
        let _ = file.set_permissions(PermissionsExt::from_mode(mode & !0o077));
    }
}

#[cfg(not(unix))]
fn restrict(_file: &File) {}
