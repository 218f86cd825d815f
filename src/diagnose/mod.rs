//! Who holds a node or a pool, and what is wrong with a cluster.

mod advice;
mod assessment;
mod attribution;
mod cautions;
mod findings;
mod headline;
mod health;
mod pins;
mod related;
#[cfg(test)]
mod tests;
mod timeline;
mod trouble;
mod unusable;

pub(crate) use assessment::Assessment;
pub use assessment::Verdict;
pub(crate) use attribution::{Author, stated_reason};
pub(crate) use cautions::{cautions, notable_taints, sounds_like_maintenance, visible_cautions};
pub(crate) use findings::{
    CHECKS, Diagnosis, Finding, Group, Severity, is_stuck, remedies, urgency, victims,
};
pub(crate) use health::Health;
pub(crate) use pins::Pin;
pub(crate) use related::{Closeness, Fact, HolderNames, Related, Search, Via, Weight};
pub(crate) use timeline::timeline;
pub(crate) use trouble::Trouble;
pub(crate) use unusable::{Unusable, gpus_of};
