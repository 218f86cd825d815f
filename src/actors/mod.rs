//! A file for each outside program: what it writes, what it claims, and how to tell it of a hold.

mod claim;
pub(crate) mod driver_manager;
mod flatcar;
pub(crate) mod hold;
mod kept;
pub(crate) mod kured;
mod machine_config;
pub(crate) mod maintenance;
mod maintenance_pause;
pub(crate) mod markers;
mod medik8s;
mod nvsentinel;
mod party;
pub(crate) mod requestor;
pub(crate) mod skyhook;
mod sriov;
mod subject;
mod system_upgrade;
#[cfg(test)]
mod tests;
mod upgrade;
pub(crate) mod writer;

pub use claim::ClaimState;
pub(crate) use claim::{Account, Claim, ClaimId, Need};
pub(crate) use hold::{Hold, Ledger};
pub(crate) use kept::{reads_annotation, reads_env};
pub(crate) use party::{Party, Stage};
pub(crate) use subject::Subject;

use crate::plan::Draft;
use crate::rules::upgrade::Driver;
use crate::snapshot::{Node, Pool, View};

/// What an actor sees besides its node or pool.
pub(crate) struct Scene<'a, 'v> {
    pub view: &'v View<'a>,
    pub ledger: &'v Ledger,
}

/// One outside program's dealings with a node or a pool.
trait Actor<T>: Sync {
    /// Its reasons for the bit to be on.
    fn claims(&self, target: &T, scene: &Scene) -> Vec<Claim>;

    /// Its controllers that could lift the bit, given the `claims` that it made.
    fn parties(&self, _target: &T, _claims: &[Claim], _scene: &Scene) -> Vec<Party> {
        Vec::new()
    }

    /// Clears its "was already cordoned" records, which strand the node once the bit is off.
    fn records(&self, _target: &T, _scene: &Scene) -> Draft {
        Draft::default()
    }

    /// Clears markers that no longer mean anything, whether the bit is on or off.
    fn leftovers(&self, _target: &T, _scene: &Scene) -> Draft {
        Draft::default()
    }
}

static NODE_ACTORS: &[&dyn Actor<Node>] = &[
    &upgrade::Upgrade(Driver::Gpu),
    &upgrade::Upgrade(Driver::Ofed),
    &driver_manager::DriverManager,
    &maintenance::MaintenanceOperator,
    &skyhook::SkyhookOperator,
    &machine_config::MachineConfigOperator,
    &sriov::Sriov,
    &kured::Kured,
    &medik8s::Medik8s,
    &nvsentinel::NvSentinel,
    &system_upgrade::SystemUpgrade,
    &flatcar::Flatcar,
    &markers::Markers,
];

static POOL_ACTORS: &[&dyn Actor<Pool>] = &[&maintenance_pause::MaintenancePause, &sriov::Sriov];

/// Asks every actor of the subject's kind, and collects the answers.
macro_rules! ask_all {
    ($subject:expr, |$actor:ident, $target:ident| $answer:expr) => {
        match $subject {
            Subject::Node($target) => NODE_ACTORS.iter().flat_map(|$actor| $answer).collect(),
            Subject::Pool($target) => POOL_ACTORS.iter().flat_map(|$actor| $answer).collect(),
        }
    };
}

impl Subject<'_> {
    pub fn claims(self, scene: &Scene) -> Vec<Claim> {
        ask_all!(self, |actor, target| actor.claims(target, scene))
    }

    pub fn parties(self, scene: &Scene) -> Vec<Party> {
        ask_all!(self, |actor, target| actor.parties(target, &actor.claims(target, scene), scene))
    }

    pub fn records(self, scene: &Scene) -> Draft {
        ask_all!(self, |actor, target| [actor.records(target, scene)])
    }

    pub fn leftovers(self, scene: &Scene) -> Draft {
        ask_all!(self, |actor, target| [actor.leftovers(target, scene)])
    }
}
