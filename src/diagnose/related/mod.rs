//! Follows the links from a node or a pool, and quotes what the objects at their ends say.
//!
//! `types` chooses the kinds to read, `links` finds the objects, `says` reads them, and `fact` ranks what they say.
//! This explains, and changes no verdict.

mod fact;
mod holder;
mod index;
mod links;
mod pods;
mod says;
mod types;

pub(crate) use fact::{Fact, Movement, Relevance, Topic, Via, Weight};
pub(crate) use holder::HolderNames;
pub(crate) use links::{Related, Search};
