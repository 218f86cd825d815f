//! What is wrong with a cluster, causes first. A file for each system makes its findings.
//!
//! `checks` runs them all over a `scope`. `diagnosis` groups the result for `doctor`, and `examination` files it
//! by node for `status` and `why`.

mod around;
mod blocked;
mod check;
mod checks;
mod claims;
mod controllers;
mod diagnosis;
mod drains;
mod examination;
mod finding;
mod health;
mod kured;
mod maintenance;
mod maintenance_queue;
mod pools;
mod rollouts;
mod runs;
mod scope;
mod stalls;
mod surges;
#[cfg(test)]
mod tests;
mod unreadable;
mod upgrades;

pub(crate) use check::{Check, Severity};
pub(crate) use checks::CHECKS;
pub(super) use controllers::steps_by_hand;
pub(crate) use diagnosis::{Diagnosis, Group, remedies, urgency, victims};
pub(crate) use examination::{Cause, Examination, Part, is_stuck};
pub(crate) use finding::{Finding, Stopped, Theme};
pub(crate) use scope::FEW_SUBJECTS;
use scope::Scope;
