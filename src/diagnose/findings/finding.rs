//! One thing that is wrong, with its evidence and the command that deals with it.

use std::fmt;

use serde::Serialize;

use crate::plan::Hint;
use crate::snapshot::{Kind, Node, ObjectRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    /// Untidy, or worth a look.
    Info,
    /// Capacity is idle, or something will go wrong later.
    Warning,
    /// Work is unprotected, or stuck until someone acts.
    Critical,
}

/// Declared so that a cause comes before anything that it can explain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Code {
    ControllerDown,
    UpgradesHalted,
    CordonLost,
    PauseLost,
    DrainBlocked,
    OperandsPaused,
    UpgradeFailed,
    UpgradeStalled,
    NodeMissing,
    OrphanedClaim,
    StaleRequestor,
    HoldExpired,
    LongCordon,
    CordonAtRisk,
    PauseBlocksMaintenance,
    PoolDegraded,
    RolloutBlocked,
    NoUpgradeSlot,
    MaintenancePending,
    LockAbandoned,
    StaleMarker,
    Unreadable,
}

impl Code {
    fn severity(self) -> Severity {
        match self {
            Code::ControllerDown
            | Code::UpgradesHalted
            | Code::CordonLost
            | Code::PauseLost
            | Code::UpgradeFailed
            | Code::UpgradeStalled
            | Code::PoolDegraded
            | Code::NoUpgradeSlot => Severity::Critical,
            Code::LongCordon | Code::StaleMarker => Severity::Info,
            _ => Severity::Warning,
        }
    }

    /// The work on a node with this finding will not end by itself.
    pub(super) fn stops_work(self) -> bool {
        matches!(
            self,
            Code::DrainBlocked
                | Code::UpgradeFailed
                | Code::UpgradeStalled
                | Code::StaleRequestor
                | Code::PauseBlocksMaintenance
                | Code::NodeMissing
        )
    }
}

/// As in JSON.
fn write_name(value: &impl Serialize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    value.serialize(f)
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, f)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// The object to look at.
    pub object: Option<ObjectRef>,
    pub evidence: String,
    pub fixes: Vec<Hint>,
    /// The nodes and pools that it is about, so that it can explain later findings on them.
    pub about: Vec<ObjectRef>,
    /// The nodes and pools whose own trouble, if they have any, is the cause of this.
    pub due_to: Vec<ObjectRef>,
    /// The nodes that wait behind it.
    pub victims: Vec<String>,
}

impl Finding {
    pub(super) fn new(code: Code, object: impl Into<Option<ObjectRef>>, evidence: impl Into<String>) -> Self {
        let object = object.into();
        let about =
            object.iter().filter(|object| matches!(object.kind, Kind::Node | Kind::Pool)).cloned().collect();
        let (fixes, due_to, victims) = (Vec::new(), Vec::new(), Vec::new());
        Finding {
            code,
            severity: code.severity(),
            object,
            evidence: evidence.into(),
            fixes,
            about,
            due_to,
            victims,
        }
    }

    pub(super) fn fix(mut self, hint: Hint) -> Self {
        self.fixes.push(hint);
        self
    }

    pub(super) fn on<'a>(mut self, nodes: impl IntoIterator<Item = &'a str>) -> Self {
        self.about.extend(nodes.into_iter().map(ObjectRef::node));
        self
    }

    pub(super) fn due_to(mut self, causes: impl IntoIterator<Item = ObjectRef>) -> Self {
        self.due_to.extend(causes);
        self
    }

    /// Any earlier finding on the same node or pool is its cause.
    pub(super) fn following(mut self) -> Self {
        self.due_to.extend(self.about.clone());
        self
    }

    pub(super) fn blocking<'a>(mut self, victims: impl IntoIterator<Item = &'a str>) -> Self {
        self.victims.extend(victims.into_iter().map(str::to_owned));
        self
    }

    pub(super) fn touches(&self, subject: &ObjectRef) -> bool {
        self.about.contains(subject)
            || self.due_to.contains(subject)
            || (subject.kind == Kind::Node && self.victims.contains(&subject.name))
    }
}

pub(super) fn names<'a>(nodes: &[&'a Node]) -> impl Iterator<Item = &'a str> {
    nodes.iter().map(|node| node.name())
}

pub(super) fn references(nodes: &[&Node]) -> Vec<ObjectRef> {
    nodes.iter().map(|node| node.meta.reference()).collect()
}
