//! The requestors of a NodeMaintenance, and whether each is still at work.

use serde::Serialize;

use super::known_requestor::KnownRequestor;
use super::{sriov, upgrade};

use crate::rules::controller::has_agent;
use crate::rules::upgrade::Driver;
use crate::snapshot::{Gap, Maintenance, Node, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Owner,
    Additional,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// A known program that is at work, and on what.
    Ongoing(String),
    /// Nothing can be told about an unknown id, so it counts as a person who still wants the node.
    Presumed,
    Over(String),
    Unread(Gap),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RequestorStatus<'a> {
    pub id: &'a str,
    pub role: Role,
    pub program: Option<KnownRequestor>,
    pub work: Work,
}

impl KnownRequestor {
    fn work(self, node: &Node, view: &View) -> Result<Work, Gap> {
        let over = |why: &str| Ok(Work::Over(why.to_owned()));
        match self {
            KnownRequestor::DriverUpgrade => {
                match (Driver::Ofed.state(node), upgrade::abandonment(Driver::Ofed, node, view)) {
                    (_, Ok(Some(why))) => over(&why),
                    (state, _) if state.is_at_rest() => over("no OFED upgrade is under way"),
                    (state, other) => other.map(|_| Work::Ongoing(format!("the OFED upgrade is in {state}"))),
                }
            }
            KnownRequestor::SriovDrain => match sriov::SriovState::of(node, view, true)?.busy_in() {
                Some(state) => Ok(Work::Ongoing(format!("SR-IOV is in {state}"))),
                None => over("SR-IOV is idle here"),
            },
            // It deletes its own object when it is done, and no marker on the node shows its work in every release.
            KnownRequestor::NicConfiguration => {
                match has_agent(&["*nic-configuration-daemon*"], node.name(), view)? {
                    true => Ok(Work::Ongoing("the NIC configuration daemon has not released it".to_owned())),
                    false => over("the NIC configuration daemon is uninstalled"),
                }
            }
        }
    }
}

/// The owner first, then the others as listed.
pub(crate) fn requestor_statuses<'a>(maintenance: &'a Maintenance, view: &View) -> Vec<RequestorStatus<'a>> {
    let additional = maintenance.additional.iter().map(|id| (id, Role::Additional));
    let standing = |(id, role): (&'a String, Role)| {
        let program = KnownRequestor::of(id, view);
        let work = match (program, view.node(&maintenance.node).known()) {
            _ if role == Role::Owner && maintenance.is_terminating() => {
                Work::Over("it has deleted the object".to_owned())
            }
            (None, _) => Work::Presumed,
            (Some(program), Ok(Some(node))) => program.work(node, view).unwrap_or_else(Work::Unread),
            (Some(_), Ok(None)) => Work::Over("the node is gone".to_owned()),
            (Some(_), Err(gap)) => Work::Unread(gap),
        };
        RequestorStatus { id, role, program, work }
    };
    std::iter::once((&maintenance.owner, Role::Owner)).chain(additional).map(standing).collect()
}

impl RequestorStatus<'_> {
    pub fn is_over(&self) -> bool {
        matches!(self.work, Work::Over(_))
    }
}
