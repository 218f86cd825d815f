//! Keeps the wanted fields of a JSON or YAML object, and gives typed access to them.
//!
//! It takes two steps, since a dump may name an object's kind last. `prune` keeps the fields of a
//! `shape`, whatever they hold. A kind then reads the `tree`, and only there is a bad field an error.

mod credentials;
mod prune;
mod shape;
mod tree;

pub(crate) use credentials::{mask, mask_json, mask_urls, names_a_credential};
pub(crate) use prune::prune;
pub(crate) use shape::{Fields, PRESENCE, SCALARS, Shape, fields, record, records, union};
pub(crate) use tree::{Malformed, REDACTED, Read, Tree};

pub(crate) const YAML_DEPTH: usize = 128;
/// The memory of one YAML object, and of all that aliases copy.
pub(crate) const YAML_MEMORY: usize = 128 << 20;
