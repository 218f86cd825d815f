//! Which nodes of a `run` may begin now.

mod budgets;
mod rivals;
mod schedule;
#[cfg(test)]
mod simulation;

pub(crate) use budgets::{Budgets, MaxUnavailable, PerLabel};
pub(super) use rivals::Ended;
pub(crate) use rivals::{Rivals, renewal};
pub(crate) use schedule::{Queue, Schedule};
