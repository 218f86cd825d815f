//! Which nodes of a `run` may begin now.

mod budgets;
mod rivals;
mod schedule;
#[cfg(test)]
mod simulation;

pub(crate) use budgets::{Budgets, MaxUnavailable, PerLabel};
pub(super) use rivals::RunEnd;
pub(crate) use rivals::{Rivals, renewal};
pub(crate) use schedule::{RunQueue, Schedule};
