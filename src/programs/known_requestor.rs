//! The requestor ids that stand for a program that we know.

use crate::rules::upgrade::{Driver, Requestor};
use crate::snapshot::View;

pub(super) const DRAIN_CONTROLLER_ID: &str = "DRAIN_CONTROLLER_REQUESTOR_ID";
const UPGRADE_IDS: [&str; 3] = [
    "nvidia.doca-driver-upgrade",
    "nvidia.network-operator-driver-upgrade-controller",
    "nvidia.network.operator",
];
const SRIOV_ID: &str = "nvidia.network-operator-drain-controller";
const NIC_CONFIGURATION_ID: &str = "configuration.nic.mellanox.com";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KnownRequestor {
    DriverUpgrade,
    SriovDrain,
    NicConfiguration,
}

impl KnownRequestor {
    /// Ids are configurable, so the network operator's own settings count beside the defaults.
    pub fn of(id: &str, view: &View) -> Option<KnownRequestor> {
        let operator = view.optional(|| Driver::Ofed.controller().deployment(view)).found();
        let configured = |name| operator.and_then(|operator| operator.env.get(name)).map(String::as_str);
        let without_policy = id.split_once("-nnp-").map_or(id, |(base, _)| base);
        if configured(Requestor::ID) == Some(without_policy) {
            Some(KnownRequestor::DriverUpgrade)
        } else if configured(DRAIN_CONTROLLER_ID) == Some(id) || id == SRIOV_ID {
            Some(KnownRequestor::SriovDrain)
        } else if UPGRADE_IDS.contains(&without_policy) {
            Some(KnownRequestor::DriverUpgrade)
        } else {
            (id == NIC_CONFIGURATION_ID).then_some(KnownRequestor::NicConfiguration)
        }
    }
}
