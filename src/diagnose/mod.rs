//! Who holds a node or a pool, and what is wrong with a cluster.

mod advice;
mod assessment;
mod attribution;
mod cautions;
mod findings;
mod headline;
mod health;
mod pins;
#[cfg(test)]
mod tests;
mod timeline;

pub(crate) use assessment::Assessment;
pub use assessment::Verdict;
pub(crate) use attribution::Author;
pub(crate) use cautions::{cautions, notable_taints, sounds_like_maintenance, visible_cautions};
pub(crate) use findings::{CHECKS, Diagnosis, Finding, Group, Severity, remedies, urgency, victims};
pub(crate) use health::{Health, Trouble};
pub(crate) use pins::Pin;
pub(crate) use timeline::timeline;
