//! What an object says, whoever it belongs to.

pub(super) mod event;
pub(super) mod object;
pub(super) mod pod;
mod statement;

pub(super) use statement::{DISTINCTIVE_MESSAGE, LONGEST_START, Patience, Statement};
