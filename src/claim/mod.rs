//! The model: claims, holds, and what the core asks of a program. It names no program.

mod actor;
pub(crate) mod history;
pub(crate) mod hold;
mod id;
pub(crate) mod job_record;
pub(crate) mod lease;
pub(crate) mod manager;
mod model;
mod moment;
mod observation;
pub(crate) mod rollout;
pub(crate) mod skips;
mod subject;
pub(crate) mod uncordoner;

pub(crate) use actor::{Actor, ActorContext, Caution, Footprint, Program};
pub(crate) use hold::{Hold, Ledger};
pub(crate) use id::ClaimId;
pub use model::ClaimState;
pub(crate) use model::{Claim, Claimant, Drains, Ends, NeedsCordon, SetTheCordon};
pub(crate) use moment::Moment;
pub(crate) use observation::{Awaited, Halt, Milestone, Observation, Quote};
pub(crate) use skips::{SkipReasons, Skips};
pub(crate) use subject::Subject;
pub(crate) use uncordoner::{Stage, Uncordoner};
