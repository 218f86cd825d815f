//! The values of the upgrade's state label.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum State {
    Unlabelled,
    UpgradeRequired,
    CordonRequired,
    WaitForJobs,
    PodDeletion,
    Drain,
    NodeMaintenance,
    PostMaintenance,
    PodRestart,
    Validation,
    Uncordon,
    Done,
    Failed,
    /// A value that no operator writes.
    Unknown,
}

impl State {
    /// The states that a label can name.
    pub const NAMED: [State; 12] = [
        State::UpgradeRequired,
        State::CordonRequired,
        State::WaitForJobs,
        State::PodDeletion,
        State::Drain,
        State::NodeMaintenance,
        State::PostMaintenance,
        State::PodRestart,
        State::Validation,
        State::Uncordon,
        State::Done,
        State::Failed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            State::Unlabelled => "unlabelled",
            State::UpgradeRequired => "upgrade-required",
            State::CordonRequired => "cordon-required",
            State::WaitForJobs => "wait-for-jobs-required",
            State::PodDeletion => "pod-deletion-required",
            State::Drain => "drain-required",
            State::NodeMaintenance => "node-maintenance-required",
            State::PostMaintenance => "post-maintenance-required",
            State::PodRestart => "pod-restart-required",
            State::Validation => "validation-required",
            State::Uncordon => "uncordon-required",
            State::Done => "upgrade-done",
            State::Failed => "upgrade-failed",
            State::Unknown => "unknown",
        }
    }

    pub fn named(name: &str) -> Option<State> {
        State::NAMED.into_iter().find(|state| state.name() == name)
    }

    pub fn of_label(value: &str) -> State {
        if value.is_empty() { State::Unlabelled } else { State::named(value).unwrap_or(State::Unknown) }
    }

    pub fn is_at_rest(self) -> bool {
        matches!(self, State::Unlabelled | State::Done)
    }

    /// The upgrade has yet to cordon, so it claims nothing.
    pub fn is_queued(self) -> bool {
        matches!(self, State::UpgradeRequired | State::CordonRequired)
    }

    /// The upgrade relies on the node being out of service.
    pub fn claims_the_node(self) -> bool {
        !self.is_at_rest() && !self.is_queued() && !matches!(self, State::NodeMaintenance | State::Unknown)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
