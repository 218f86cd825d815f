//! Who holds a node or a pool, and what is wrong with a cluster.

mod advice;
mod assessment;
mod attribution;
mod cautions;
mod findings;
#[cfg(feature = "cli")]
mod headline;
mod health;
mod pins;
mod related;
#[cfg(test)]
mod tests;
#[cfg(feature = "cli")]
mod timeline;
#[cfg(feature = "cli")]
mod trouble;
mod unusable;

pub(crate) use assessment::Assessment;
pub use assessment::Verdict;
pub(crate) use attribution::Author;
#[cfg(feature = "cli")]
pub(crate) use attribution::stated_reason;
pub(crate) use cautions::{cautions, visible_cautions};
#[cfg(feature = "cli")]
pub(crate) use cautions::{notable_taints, sounds_like_maintenance};
pub(crate) use findings::Diagnosis;
#[cfg(feature = "cli")]
pub(crate) use findings::{CHECKS, Finding, Group, Severity, is_stuck, remedies, urgency, victims};
pub(crate) use health::Health;
pub(crate) use pins::Pin;
#[cfg(feature = "cli")]
pub(crate) use related::Via;
pub(crate) use related::{Closeness, Fact, HolderNames, Related, Search, Weight};
#[cfg(feature = "cli")]
pub(crate) use timeline::timeline;
#[cfg(feature = "cli")]
pub(crate) use trouble::Trouble;
pub(crate) use unusable::Unusable;
#[cfg(feature = "cli")]
pub(crate) use unusable::gpus_of;
