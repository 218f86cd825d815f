//! Small typed views of cluster objects, and a record of what was asked for.

mod kind;
mod labels;
mod meta;
mod node;
mod object;
mod operators;
mod query;
mod selector;
mod store;
mod view;
mod workload;

pub(crate) use kind::Kind;
pub(crate) use labels::Labels;
pub(crate) use meta::{Bit, Meta, ObjectRef, Owner, Writer};
pub(crate) use node::{Condition, Event, Node, Pool, Taint};
pub(crate) use object::{Object, Typed};
pub(crate) use operators::{
    Amount, DriverPolicy, EvictionSpec, Infrastructure, JobWait, Maintenance, MaintenanceConfig,
    MaintenancePhase, Medik8sMaintenance, Skyhook, UpgradePlan, UpgradePolicy,
};
pub(crate) use query::{Gap, GapCause, Query};
pub(crate) use selector::{Operator, Requirement, Selector};
pub use store::Snapshot;
pub(crate) use view::{Lookup, Seen, View};
pub(crate) use workload::{
    Budget, Container, DaemonSet, Deployment, Lease, Pod, PodPhase, ResourceClaim, Revision,
};
