//! Who holds a cordoned Kubernetes node, and what can safely be done about it.

mod actors;
mod cluster;
mod decode;
mod dump;
mod plan;
mod snapshot;

pub use snapshot::Snapshot;
