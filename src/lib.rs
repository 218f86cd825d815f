//! Who holds a cordoned Kubernetes node, and what can safely be done about it.

mod actors;
mod cluster;
mod decode;
mod diagnose;
mod dump;
mod plan;
mod rules;
mod snapshot;
mod transition;
mod words;

pub use snapshot::Snapshot;
