//! The operations' guarantees, as docs/guarantees.md states them.

mod holds;
mod last_ready;
mod limits;
mod model;
mod plans;
mod reset;
mod skips;
mod step;
mod stopping;
mod undo;
mod undo_by_two;
mod unwell;
