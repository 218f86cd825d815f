//! Each script runs under a supervisor: a second process of this binary, which outlives `run`. It owns the
//! node's lock, the script's kubeconfig, its output, its time limit and its exit status.
//!
//! `check`, `client` and `relay` are the side of `run`. `serve`, `child`, `capture` and `delivery` are the
//! supervisor's. The two talk by `protocol` over one socket, and leave `node_files` for later runs.

mod capture;
mod check;
mod child;
mod client;
mod delivery;
mod node_files;
mod protocol;
mod relay;
mod serve;

pub(super) use node_files::earlier_command;
pub(crate) use serve::supervise;

pub(crate) fn require_a_supported_platform() -> Result<(), String> {
    Ok(())
}
