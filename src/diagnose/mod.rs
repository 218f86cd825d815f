//! Who holds a node or a pool, and what is wrong with a cluster.
//!
//! An `assessment` has the claims and the verdict, and `symptoms` say what is wrong with a node. `related` quotes the
//! objects around it, from which `progress` judges each claim. `findings` turns all that into causes, and
//! `explanation` picks the one cause of a node from which `status` and `why` speak.

mod advice;
mod assessment;
mod attribution;
mod caveats;
mod explanation;
mod findings;
mod milestones;
mod pods_left;
mod progress;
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
pub(crate) use explanation::{Explanation, Standing};
pub(crate) use findings::{
    CHECKS, Cause, Diagnosis, Examination, FEW_SUBJECTS, Finding, Group, Part, Severity, Stopped, Theme,
    is_stuck, remedies, urgency, victims,
};
pub(crate) use progress::{Progress, ProgressByClaim};
pub(crate) use related::{Fact, Related, Relevance, Search, Topic, Via, Weight};
pub(crate) use symptoms::{Problem, Symptom, Symptoms, gpus_of, other_conditions};
pub(crate) use timeline::timeline;
pub(crate) use trouble::Trouble;
pub(crate) use work_signs::{cautions, signs_of_work, sounds_like_maintenance};
