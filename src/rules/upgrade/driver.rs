//! The two drivers, and the keys that each one's upgrade writes on a node.

use std::fmt;

use serde::Serialize;

use super::State;
use crate::plan::Draft;
use crate::rules::controller::{Controller, Fingerprint};
use crate::rules::maintenance::SHARED_PREFIX;
use crate::snapshot::{Deployment, Node};

/// A driver that an operator upgrades.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Driver {
    /// By NVIDIA's GPU operator.
    Gpu,
    /// By NVIDIA's network operator.
    Ofed,
}

static GPU_OPERATOR: Controller = Controller {
    name: "the GPU operator",
    fingerprints: &[
        Fingerprint::Label("app.kubernetes.io/component", "gpu-operator"),
        Fingerprint::Name("gpu-operator"),
    ],
    lease: "53822513.nvidia.com",
    always_takes_its_lease: true,
};

static NETWORK_OPERATOR: Controller = Controller {
    name: "the network operator",
    fingerprints: &[
        Fingerprint::Label("app.kubernetes.io/name", "network-operator"),
        Fingerprint::Label("control-plane", "nvidia-network-operator-controller"),
        // The chart builds the two above from names that the admin chooses. These stay.
        Fingerprint::Label("nvidia.com/ofed-driver-upgrade-drain.skip", "true"),
        Fingerprint::Env("OPERATOR_NAME", "network-operator"),
    ],
    lease: "12620820.mellanox.com",
    always_takes_its_lease: true,
};

/// A node annotation of the upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mark {
    /// The node was cordoned already, so the upgrade leaves the cordon on.
    WasCordoned,
    Requested,
    SafeLoad,
    RequestorMode,
    WaitStart,
    ValidationStart,
}

impl Mark {
    pub const ALL: [Mark; 6] = [
        Mark::WasCordoned,
        Mark::Requested,
        Mark::SafeLoad,
        Mark::RequestorMode,
        Mark::WaitStart,
        Mark::ValidationStart,
    ];
}

macro_rules! key {
    ($driver:expr, $suffix:literal) => {
        match $driver {
            Driver::Gpu => concat!("nvidia.com/gpu-driver-upgrade", $suffix),
            Driver::Ofed => concat!("nvidia.com/ofed-driver-upgrade", $suffix),
        }
    };
}

impl Driver {
    pub(crate) const ALL: [Driver; 2] = [Driver::Gpu, Driver::Ofed];

    pub(crate) fn title(self) -> &'static str {
        match self {
            Driver::Gpu => "GPU upgrade",
            Driver::Ofed => "OFED upgrade",
        }
    }

    pub(crate) fn flag(self) -> &'static str {
        match self {
            Driver::Gpu => "gpu",
            Driver::Ofed => "ofed",
        }
    }

    pub(crate) fn controller(self) -> &'static Controller {
        match self {
            Driver::Gpu => &GPU_OPERATOR,
            Driver::Ofed => &NETWORK_OPERATOR,
        }
    }

    /// The operator's field manager. `manager` is shared with most kubebuilder operators.
    pub(crate) fn manager(self) -> &'static str {
        match self {
            Driver::Gpu => "gpu-operator",
            Driver::Ofed => "manager",
        }
    }

    pub(crate) fn state_label(self) -> &'static str {
        key!(self, "-state")
    }

    pub(crate) fn skip_label(self) -> &'static str {
        key!(self, ".skip")
    }

    /// The selector term that spares pods which opted out of this driver's drain.
    pub(crate) fn drain_skip_term(self) -> &'static str {
        key!(self, "-drain.skip!=true")
    }

    pub(crate) fn key(self, mark: Mark) -> &'static str {
        match mark {
            Mark::WasCordoned => key!(self, ".node-initial-state.unschedulable"),
            Mark::Requested => key!(self, "-requested"),
            Mark::SafeLoad => key!(self, ".driver-wait-for-safe-load"),
            Mark::RequestorMode => key!(self, "-requestor-mode"),
            Mark::WaitStart => key!(self, "-wait-for-pod-completion-start-time"),
            Mark::ValidationStart => key!(self, "-validation-start-time"),
        }
    }

    pub(crate) fn state(self, node: &Node) -> State {
        State::of_label(node.meta.label(self.state_label()).unwrap_or_default())
    }

    pub(crate) fn is_skipped(self, node: &Node) -> bool {
        node.meta.label(self.skip_label()) == Some("true")
    }

    pub(crate) fn has(self, mark: Mark, node: &Node) -> bool {
        node.meta.annotation(self.key(mark)).is_some_and(|value| match mark {
            Mark::Requested => value == "true",
            Mark::SafeLoad => !value.is_empty(),
            _ => true,
        })
    }

    pub(crate) fn set(self, mark: Mark, node: &Node) -> Draft {
        if self.has(mark, node) {
            return Draft::default();
        }
        Draft::default().annotation(&node.meta, self.key(mark), Some("true"))
    }

    pub(crate) fn clear(self, marks: &[Mark], node: &Node) -> Draft {
        marks.iter().map(|&mark| Draft::default().annotation(&node.meta, self.key(mark), None)).collect()
    }

    pub(crate) fn move_to(self, state: State, node: &Node) -> Draft {
        let value = (state != State::Unlabelled).then(|| state.name());
        let draft = Draft::default().label(&node.meta, self.state_label(), value);
        if value.is_some() { draft.worded(&format!("move the {} to {state}", self.title())) } else { draft }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.flag())
    }
}

/// How the network operator asks for maintenance when it runs in requestor mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Requestor {
    pub id: Option<String>,
    pub namespace: String,
    pub prefix: String,
}

impl Requestor {
    pub const ENABLED: &str = "MAINTENANCE_OPERATOR_ENABLED";
    pub const ID: &str = "MAINTENANCE_OPERATOR_REQUESTOR_ID";
    pub const NAMESPACE: &str = "MAINTENANCE_OPERATOR_REQUESTOR_NAMESPACE";
    pub const PREFIX: &str = "MAINTENANCE_OPERATOR_NODE_MAINTENANCE_PREFIX";

    /// `None` for an operator that upgrades in place.
    pub fn of(operator: &Deployment) -> Option<Self> {
        let value = |name| operator.env.get(name).cloned();
        (value(Self::ENABLED)? == "true").then(|| Requestor {
            id: value(Self::ID),
            namespace: value(Self::NAMESPACE).unwrap_or_else(|| "default".to_owned()),
            prefix: value(Self::PREFIX).unwrap_or_else(|| SHARED_PREFIX.to_owned()),
        })
    }
}
