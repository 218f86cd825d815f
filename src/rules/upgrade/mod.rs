//! NVIDIA's driver upgrade: one state machine, run by the GPU operator and by the network operator.

mod dead_end;
mod driver;
mod eviction;
mod guards;
mod image_tag;
mod outlook;
mod pass;
mod pods;
mod policy;
mod slots;
mod state;
mod table;
mod versions;

pub(crate) use dead_end::DeadEnd;
pub use driver::Driver;
pub(crate) use driver::{Mark, Requestor};
pub(crate) use eviction::{Eviction, EvictionKind, uses_a_gpu};
pub(crate) use guards::GuardCheck;
pub(crate) use outlook::Outlook;
pub(crate) use pass::{Choice, Pass, Unfit};
pub(crate) use pods::{
    DIGEST, REVISION_LABEL, a_pod_is_on_its_way, all_driver_pods, current_hash, driver_pod, is_a_driver_pod,
    validators,
};
pub(crate) use policy::{Policy, auto_upgrade_is_on};
pub(crate) use slots::Slots;
pub(crate) use state::State;
pub(crate) use table::{EDGES, Edge, Guard, SideEffect};
pub(crate) use versions::Versions;
