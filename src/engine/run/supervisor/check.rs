//! Finds what would fail every node, before it costs a cordon.

use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::client::supervisor_command;
use crate::engine::private_files::{create_folder, state_folder};
use crate::engine::run::Scripts;

/// What the connections to the API server take at most.
const DESCRIPTORS_FOR_THE_REST: u64 = 150;

impl Scripts {
    pub(in crate::engine::run) fn check(&self, nodes: usize) -> Result<(), String> {
        if let Some(folder) = &self.log_dir {
            let probed = create_folder(folder).and_then(|()| tempfile::tempfile_in(folder));
            probed.map_err(|error| format!("cannot write to the --log-dir {}: {error}", folder.display()))?;
        }
        reserve_descriptors(self.max_parallel.min(nodes) as u64)?;
        check_the_state_folder().map_err(|cause| {
            format!(
                "{cause}; run keeps each command's lock and exit there, so set XDG_STATE_HOME to a folder of your own"
            )
        })?;
        try_a_supervisor().map_err(|error| {
            format!("cannot start a supervisor for the commands: {error}; check that this program's file is still in place")
        })
    }
}

fn check_the_state_folder() -> Result<(), String> {
    let Some(state) = state_folder() else {
        return Err(
            "there is no state folder, since neither XDG_STATE_HOME nor HOME is an absolute path".to_owned()
        );
    };
    let name = state.display();
    if std::env::join_paths([&state]).is_err() {
        return Err(format!("the state folder {name} has a colon in its path, which KUBECONFIG cannot hold"));
    }
    let probe = write_a_probe(&state.join("nodes"))
        .map_err(|error| format!("cannot write to the state folder {name}: {error}"))?;
    probe
        .as_file()
        .try_lock()
        .map_err(|error| format!("cannot lock a file in the state folder {name}: {error}"))
}

/// A full disk may still take an empty file, so this one has content.
fn write_a_probe(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    create_folder(folder)?;
    let mut probe = tempfile::NamedTempFile::new_in(folder)?;
    probe.write_all(b"probe")?;
    probe.as_file().sync_all()?;
    Ok(probe)
}

fn try_a_supervisor() -> io::Result<()> {
    let status = supervisor_command()?.stdin(Stdio::null()).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}

/// Each command takes one descriptor. This raises the limit where that is allowed.
fn reserve_descriptors(commands: u64) -> Result<(), String> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let needed = commands + (24 + 6 * commands).min(DESCRIPTORS_FOR_THE_REST);
    let ample = 2 * commands + DESCRIPTORS_FOR_THE_REST;
    if current.is_some_and(|limit| limit < ample) {
        let raised = maximum.unwrap_or(ample).min(ample);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
    }
    match getrlimit(Resource::Nofile).current {
        Some(limit) if limit < needed => Err(format!(
            "{commands} commands at once need {needed} file descriptors, and the limit is {limit}; lower --max-parallel, or raise ulimit -n"
        )),
        _ => Ok(()),
    }
}
