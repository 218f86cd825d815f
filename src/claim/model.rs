//! A claim is one party's reason for a node to be out of service, or for a pool to be paused.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::plan::Draft;
use crate::rules::upgrade::Driver;
use crate::snapshot::Gap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ClaimId {
    Hold(String),
    Manual,
    Upgrade(Driver),
    DriverManager,
    Maintenance {
        namespace: String,
        name: String,
    },
    Skyhook(String),
    SkyhookRuntimeRequired,
    MachineConfig,
    Sriov,
    MaintenanceOperator,
    Kured,
    Medik8s,
    NvSentinel,
    Autoscaler,
    Karpenter,
    AwsTermination,
    SystemUpgrade,
    Flatcar,
    ClusterApi,
    /// By its field manager, or `unknown`.
    Program(String),
}

impl fmt::Display for ClaimId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ClaimId::Hold(holder) => return write!(f, "hold/{holder}"),
            ClaimId::Upgrade(driver) => return write!(f, "upgrade/{driver}"),
            ClaimId::Maintenance { namespace, name } => return write!(f, "maintenance/{namespace}/{name}"),
            ClaimId::Skyhook(name) => return write!(f, "skyhook/{name}"),
            ClaimId::Program(manager) => return write!(f, "program/{manager}"),
            ClaimId::Manual => "manual",
            ClaimId::DriverManager => "driver-manager",
            ClaimId::SkyhookRuntimeRequired => "skyhook-runtime-required",
            ClaimId::MachineConfig => "mco",
            ClaimId::Sriov => "sriov",
            ClaimId::MaintenanceOperator => "maintenance-operator",
            ClaimId::Kured => "kured",
            ClaimId::Medik8s => "medik8s",
            ClaimId::NvSentinel => "nvsentinel",
            ClaimId::Autoscaler => "autoscaler",
            ClaimId::Karpenter => "karpenter",
            ClaimId::AwsTermination => "aws-termination",
            ClaimId::SystemUpgrade => "system-upgrade",
            ClaimId::Flatcar => "flatcar",
            ClaimId::ClusterApi => "cluster-api",
        })
    }
}

impl ClaimId {
    /// A person or a program that nodemaint knows nothing about.
    pub fn is_foreign(&self) -> bool {
        matches!(self, ClaimId::Manual | ClaimId::Program(_))
    }

    pub fn is_hold(&self) -> bool {
        matches!(self, ClaimId::Hold(_))
    }
}

/// Whether a party still wants what it claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClaimState {
    /// The party still wants it. A controller that is down is not gone.
    Active,
    /// The evidence is missing or unreadable.
    Unverified,
    /// Provably nobody will release it.
    Orphaned,
}

impl fmt::Display for ClaimState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ClaimState::Active => "active",
            ClaimState::Unverified => "unverified",
            ClaimState::Orphaned => "orphaned",
        })
    }
}

/// How much the claim depends on the bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NeedsCordon {
    /// With the bit off, the party's work is exposed.
    Always,
    /// The bit may rightly be off: the program has yet to set it, or has lifted it already.
    WhileOn,
    /// It works by a taint.
    Never,
}

/// Whether the claim shows that its party set the bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SetTheCordon {
    No,
    /// The writer's name alone shows it, and there is no marker.
    ByName,
    /// A marker or a record shows it, with the writer.
    Yes,
    /// The writer has a name that many share. The claim stands only if nobody else explains the bit.
    IfNobodyElse,
}

impl SetTheCordon {
    pub fn when(accounted: bool) -> Self {
        if accounted { SetTheCordon::Yes } else { SetTheCordon::No }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub id: ClaimId,
    pub state: ClaimState,
    pub evidence: String,
    pub need: NeedsCordon,
    pub account: SetTheCordon,
    /// Its own record says that someone else had set the bit before it came.
    pub found_bit_on: bool,
    /// Its program is evicting the node's pods, or may be.
    pub drains: bool,
    /// When it began, where a marker tells.
    pub since: Option<Timestamp>,
    /// What ends it.
    pub waits_for: Option<String>,
    /// Clears its markers once it is orphaned.
    pub cleanup: Draft,
    /// After the cleanup its operator lifts the bit, and tidies up the rest.
    pub lifts_after_cleanup: bool,
    /// The unread kind that keeps it unverified.
    pub unread: Option<Gap>,
}

impl Claim {
    pub fn new(id: ClaimId, state: ClaimState, evidence: impl Into<String>) -> Self {
        Claim {
            id,
            state,
            evidence: evidence.into(),
            need: NeedsCordon::WhileOn,
            account: SetTheCordon::No,
            found_bit_on: false,
            drains: false,
            since: None,
            waits_for: None,
            cleanup: Draft::default(),
            lifts_after_cleanup: false,
            unread: None,
        }
    }

    pub fn active(id: ClaimId, evidence: impl Into<String>) -> Self {
        Claim::new(id, ClaimState::Active, evidence)
    }

    pub fn orphaned(id: ClaimId, evidence: impl Into<String>) -> Self {
        Claim::new(id, ClaimState::Orphaned, evidence)
    }

    /// A claim that `sign` suggests. `over` says why its party is done, if it is.
    pub fn judged(id: ClaimId, sign: impl Into<String>, over: Result<Option<String>, Gap>) -> Self {
        let sign = sign.into();
        match over {
            Ok(None) => Claim::active(id, sign),
            Ok(Some(why)) => Claim::orphaned(id, format!("{sign}; {why}")),
            Err(gap) => {
                let claim = Claim::new(id, ClaimState::Unverified, format!("{sign}; {gap}"));
                Claim { unread: Some(gap), ..claim }
            }
        }
    }

    pub fn needing(self, need: NeedsCordon) -> Self {
        Claim { need, ..self }
    }

    pub fn needs_the_bit_if(self, always: bool) -> Self {
        self.needing(if always { NeedsCordon::Always } else { NeedsCordon::WhileOn })
    }

    pub fn accounting(self, account: SetTheCordon) -> Self {
        Claim { account, ..self }
    }

    pub fn draining(self, drains: bool) -> Self {
        Claim { drains, ..self }
    }

    pub fn waiting_for(self, what: impl Into<String>) -> Self {
        Claim { waits_for: self.is_active().then(|| what.into()), ..self }
    }

    pub fn cleared_by(self, cleanup: Draft) -> Self {
        if self.is_orphaned() { Claim { cleanup, ..self } } else { self }
    }

    pub fn is_active(&self) -> bool {
        self.state == ClaimState::Active
    }

    pub fn is_orphaned(&self) -> bool {
        self.state == ClaimState::Orphaned
    }

    pub fn accounts(&self) -> bool {
        matches!(self.account, SetTheCordon::Yes | SetTheCordon::ByName)
    }

    /// Lifting the bit would take something from its party, or might.
    pub fn holds_the_bit(&self) -> bool {
        !self.is_orphaned() && self.need != NeedsCordon::Never
    }

    /// "skyhook/fast is orphaned: ...".
    pub fn sentence(&self) -> String {
        format!("{} is {}: {}", self.id, self.state, self.evidence)
    }
}
