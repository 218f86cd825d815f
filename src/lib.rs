//! Who holds a cordoned Kubernetes node, and what can safely be done about it.

mod actors;
pub mod cli;
mod cluster;
mod decode;
mod diagnose;
mod dump;
mod engine;
mod plan;
mod report;
mod rules;
mod snapshot;
mod transition;
mod words;

pub use snapshot::Snapshot;
