//! What a drain would do to each workload.
//!
//! `leavers` finds the pods that go. `room` says whether their replacements find a node: by a bound where there is
//! plenty of room or none, and else by `orders`, which tries every order and every choice that the scheduler has.
//! So an answer is certain only if it holds whatever the scheduler does.

mod bounds;
mod effects;
mod jobs;
mod leavers;
mod neighbours;
mod node_table;
mod orders;
mod room;
mod surge;

pub(crate) use effects::{Consequence, Effect, Forecast};
