//! Stands in for `supervisor/` on Windows, which lacks the sessions, signals and inherited locks that it needs.

use std::process::ExitCode;

use super::Scripts;
use crate::engine::signals::Signals;
use crate::transition::{EarlierCommand, Script, ScriptExit, ScriptFailure, ScriptTarget};

const USE_WSL: &str = "run does not work on Windows; use the Linux build in WSL";

pub(crate) fn require_a_supported_platform() -> Result<(), String> {
    Err(USE_WSL.to_owned())
}

pub(crate) fn supervise() -> ExitCode {
    ExitCode::FAILURE
}

pub(super) fn earlier_command(_uid: &str, _run: &str) -> EarlierCommand {
    EarlierCommand::Unknown
}

impl Scripts {
    pub(super) fn check(&self, _nodes: usize) -> Result<(), String> {
        require_a_supported_platform()
    }

    pub(super) async fn run(
        &self,
        _script: Script,
        _target: &ScriptTarget,
        _signals: &Signals,
    ) -> ScriptExit {
        ScriptExit::CannotRun(ScriptFailure::new(format!("could not be run ({USE_WSL})")))
    }
}
