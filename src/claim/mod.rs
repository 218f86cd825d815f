//! The model: claims, holds, and what the core asks of a program. It names no program.

mod actor;
pub(crate) mod hold;
pub(crate) mod manager;
mod model;
mod subject;
pub(crate) mod uncordoner;

pub(crate) use actor::{Actor, ActorContext};
pub(crate) use hold::{Hold, Ledger};
pub use model::ClaimState;
pub(crate) use model::{Claim, ClaimId, NeedsCordon, SetTheCordon};
pub(crate) use subject::Subject;
pub(crate) use uncordoner::{Stage, Uncordoner};
