//! Who holds a node or a pool, and what is wrong with a cluster.

mod advice;
mod assessment;
mod attribution;
mod findings;
mod headline;
mod pods_left;
mod related;
mod symptoms;
#[cfg(test)]
mod tests;
mod timeline;
mod trouble;
mod work_signs;

pub(crate) use assessment::Assessment;
pub use assessment::Verdict;
pub(crate) use attribution::{Author, stated_reason};
pub(crate) use findings::{
    CHECKS, Diagnosis, Finding, Group, Severity, is_stuck, remedies, urgency, victims,
};
pub(crate) use related::{Fact, HolderNames, Related, Relevance, Search, Via, Weight};
pub(crate) use symptoms::{Problem, Symptom, Symptoms, gpus_of, other_conditions};
pub(crate) use timeline::timeline;
pub(crate) use trouble::Trouble;
pub(crate) use work_signs::{cautions, signs_of_work, sounds_like_maintenance};
