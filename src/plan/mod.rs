//! A plan is data: typed changes, each with its reason and precondition.

mod write;

pub(crate) use write::{Action, Change, Edit, FIELD_MANAGER, Write};
