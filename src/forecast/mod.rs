//! What a drain would do to each workload. An answer is certain only if it holds whatever the scheduler chooses.
//!
//! `forecaster` runs the parts in this order, for the nodes of a `DrainOrder`:
//!
//! 1. `evictions` finds the pods that go, and those that would hold the drain up.
//! 2. `interruptions` finds the `jobs` and `groups` whose work stops, over the whole command.
//! 3. `movers` says what replaces each pod, and `room` whether that finds a node. The `scheduler` folder has the
//!    scheduler's rules, `quotas` those of quotas, and `relief` what else may bring room.
//! 4. `stopped_work`, `shortages` and `losses` word the results, and `surge` tries the drain once more with `--surge`.

mod context;
mod effect;
mod evictions;
mod forecaster;
mod gate;
mod groups;
mod interruptions;
mod jobs;
mod losses;
mod movers;
mod order;
mod quotas;
mod relief;
mod room;
mod scheduler;
mod services;
mod shortages;
mod stopped_work;
mod surge;
#[cfg(test)]
mod tests;

pub(crate) use effect::{Certainty, Consequence, Effect, Forecast, SurgePlan};
pub(crate) use gate::Gate;
pub(crate) use groups::nodes_of_each_group;
pub(crate) use order::DrainOrder;
