//! Small typed views of cluster objects, and a record of what was asked for.

mod amount;
mod bit;
mod condition;
mod config;
mod eviction;
mod index;
mod kind;
mod kinds;
mod labels;
mod memo;
mod meta;
mod needs;
mod order;
mod quantity;
mod query;
mod read;
mod read_needs;
mod selector;
mod stamps;
mod store;
mod view;

pub(crate) use amount::Amount;
pub use bit::FIELD_MANAGER;
#[cfg(feature = "cli")]
pub(crate) use bit::OWNED_FIELDS;
pub(crate) use bit::{Bit, Writer};
pub(crate) use condition::{Condition, names_a_failure};
pub(crate) use config::{Config, ConfigError, Declaration, DeclaredMark, WhenDone};
pub(crate) use eviction::{EvictionSpec, JobWait};
pub use kind::Resource;
pub(crate) use kind::{ALL_FIELDS, Typed};
pub(crate) use kinds::*;
pub(crate) use labels::{Labels, shared};
pub(crate) use memo::Names;
pub(crate) use meta::{Meta, ObjectRef, Owner};
pub(crate) use needs::*;
pub(crate) use quantity::Resources;
pub(crate) use query::{Gap, GapCause, Query};
pub(crate) use read::meta as read_meta;
pub(crate) use selector::{Operator, Requirement, Selector};
pub use store::Snapshot;
pub(crate) use view::{Lookup, Seen, View};
