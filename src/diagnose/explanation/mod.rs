//! The one explanation of a node or a pool. `status` and `why` speak from it, and it is made of `doctor`'s findings.
//!
//! `standing` picks the cause, and says whether anybody must act. `headline` puts that cause into words, and
//! `next_steps` leads with its fix, so the two cannot disagree.

mod headline;
mod next_steps;
mod standing;

pub(crate) use standing::{Explanation, Standing};
