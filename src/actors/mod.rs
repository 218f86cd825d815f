//! A file for each outside program: what it writes, what it claims, and how to tell it of a hold.

mod kept;

pub(crate) use kept::{reads_annotation, reads_env};
