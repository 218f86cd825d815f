//! Exit codes, and the one message that a command which cannot go on ends with.

use super::terminal::Terminal;
use crate::cluster::ClusterError;
use crate::dump::DumpError;
use crate::engine::ReadError;
use crate::plan::Hint;
use crate::report::Shell;
use crate::snapshot::Gap;
use crate::transition::{Ending, Report, Stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Done = 0,
    Error = 1,
    Usage = 2,
    Refused = 3,
    Waiting = 4,
    Findings = 5,
}

impl From<Ending> for Exit {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Exit::Done,
            Ending::Waiting => Exit::Waiting,
            Ending::Refused => Exit::Refused,
            Ending::Failed => Exit::Error,
            Ending::Usage => Exit::Usage,
        }
    }
}

/// Why a command cannot go on, with the next steps to offer.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failure {
    ending: Ending,
    message: String,
    hints: Vec<Hint>,
}

impl Failure {
    pub fn new(ending: Ending, message: impl Into<String>) -> Self {
        Failure { ending, message: message.into(), hints: Vec::new() }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Failure::new(Ending::Usage, message)
    }

    pub fn error(report: Report) -> Self {
        Failure { ending: Ending::Failed, message: report.message, hints: report.hints }
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        let (ending, report) = stop.into_ending();
        Failure { ending, ..Failure::error(report) }
    }
}

impl From<Gap> for Failure {
    fn from(gap: Gap) -> Self {
        Failure::error(Report::new(gap.to_string()).hint(Hint::close(&gap)))
    }
}

pub(super) fn explain(error: &anyhow::Error, terminal: &Terminal, shell: &Shell) -> Exit {
    let read = error.downcast_ref::<ReadError>();
    let cluster = match read {
        Some(ReadError::Cluster(error)) => Some(error),
        _ => error.downcast_ref::<ClusterError>(),
    };
    let advice = cluster
        .and_then(ClusterError::hint)
        .or_else(|| error.downcast_ref::<DumpError>()?.hint().map(Hint::advice));
    let failure = error.downcast_ref::<Failure>();
    let ending = match (failure, read) {
        (Some(failure), _) => failure.ending,
        (_, Some(ReadError::Interrupted)) => Ending::Waiting,
        _ => Ending::Failed,
    };
    terminal.verdict(ending, &error.to_string());
    terminal.err().steps(&shell.steps(failure.into_iter().flat_map(|failure| &failure.hints)));
    advice.iter().for_each(|advice| terminal.err().advice(&shell.step(advice)));
    ending.into()
}
