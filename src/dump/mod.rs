//! Reads a snapshot from files, folders and archives, and writes snapshot files.
//!
//! `source` finds the files, `content` finds the documents in each, and `json`, `yaml` and
//! `describe` read them into a `collector`. `coverage` then decides what the dump can prove absent.

mod collect;
mod collector;
mod content;
mod coverage;
mod demo;
mod describe;
mod error;
mod json;
mod layout;
mod limits;
mod lines;
mod listing;
mod origins;
mod saved;
mod skipped;
mod source;
#[cfg(test)]
mod tests;
mod window;
mod yaml;
mod yaml_text;

pub(crate) use collect::collect_command;
pub(crate) use collector::Dump;
pub(crate) use demo::demo;
pub(crate) use describe::{is_cut_and_needed, part_name};
pub(crate) use error::DumpError;
pub(crate) use saved::save;
pub(crate) use source::{load, parse};
