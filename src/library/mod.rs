//! The library's public face. It decides nothing: the questions and operations are the plugin's own.

mod error;
mod feed;
mod operation;
mod questions;
#[cfg(test)]
mod tests;
mod write;

pub use error::Error;
pub use feed::{Answer, Query};
pub use operation::{DrainOptions, Next, Operation};
pub use questions::{Claim, Holding};
pub use write::{Action, Change, Precondition, Write};
