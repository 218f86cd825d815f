//! What tells one job from another: its command line, and the text of its scripts.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use argon2::Argon2;

use crate::words::digest;

const SHELL_PUNCTUATION: &str = ";&|()<>'\"";

/// Argon2id with its recommended costs: each guess takes 19 MiB and some milliseconds.
pub(crate) fn slow_hash(salt: &str, secret: &[u8]) -> String {
    let mut hash = [0; 16];
    // The salt may come from the cluster. Its digest has a length that Argon2 takes, so this cannot fail.
    let _ = Argon2::default().hash_password_into(secret, digest([salt]).as_bytes(), &mut hash);
    format!("{:032x}", u128::from_be_bytes(hash))
}

/// Of the program, and of each file that an argument names, as in `sudo sh flash.sh` or `sh -c './flash.sh $NODE'`.
pub(crate) fn texts_of_the_scripts(program: &OsStr, arguments: &[OsString]) -> Vec<Vec<u8>> {
    let mut paths = Vec::from_iter(which::which(program).ok());
    for argument in arguments {
        paths.push(PathBuf::from(argument));
        let line = argument.to_string_lossy();
        let words = line.split(|c: char| c.is_whitespace() || SHELL_PUNCTUATION.contains(c));
        paths.extend(words.filter(|word| *word != line).map(PathBuf::from));
    }
    paths.iter().filter(|path| is_a_script(path)).filter_map(|path| fs::read(path).ok()).collect()
}

/// A compiled program may be updated, and the command may write to a data file, without a change of the job.
fn is_a_script(path: &Path) -> bool {
    // To open a pipe would block.
    if !path.is_file() {
        return false;
    }
    let mut start = [0; 2];
    let has_a_shebang =
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"#!";
    has_a_shebang || path.extension().is_some_and(|extension| extension == "sh" || extension == "py")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_counts_in_any_word_and_a_data_file_in_none() {
        let folder = tempfile::tempdir().unwrap();
        let [flash, plain, log] = ["flash", "plain.sh", "log"].map(|name| folder.path().join(name));
        for (path, text) in [(&flash, "#!/bin/sh"), (&plain, "true"), (&log, "data")] {
            fs::write(path, text).unwrap();
        }
        let line = format!("{} $NODE >{}; sh '{}'", flash.display(), log.display(), plain.display());
        for arguments in [vec!["-c".into(), line.into()], vec![flash.into(), log.into(), plain.into()]] {
            assert_eq!(texts_of_the_scripts("sh".as_ref(), &arguments), [&b"#!/bin/sh"[..], b"true"]);
        }
    }

    /// Nodes keep this hash across releases, so it must never change.
    #[test]
    fn the_slow_hash_is_fixed_and_depends_on_its_salt() {
        assert_eq!(slow_hash("7", b"secret"), "fe493afbf6d7ccfd3e74e22bf215371b");
        assert_ne!(slow_hash("", b"secret"), slow_hash("7", b"secret"));
    }
}
