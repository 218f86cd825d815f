//! Who holds a cordoned Kubernetes node, and what can safely be done about it.
//!
//! This is the library behind `kubectl nodemaint`. Its public part answers from a [`Snapshot`],
//! without a cluster; to change a cluster, run the plugin with `-o json`.
//!
//! ```
//! use nodemaint::{Snapshot, Verdict};
//!
//! // Or `Snapshot::from_files(["must-gather.tar.gz"])`.
//! let fleet = Snapshot::demo()?;
//!
//! let holding = fleet.holding("gpu-07")?;
//! assert_eq!(holding.verdict, Verdict::Orphaned);
//! assert_eq!(holding.claims[0].id, "upgrade/gpu");
//!
//! let plan = fleet.plan_reset("gpu-07")?;
//! assert_eq!(plan[0].change, "uncordon");
//!
//! // Somebody holds this one, so there is nothing to reset.
//! assert!(fleet.plan_reset("gpu-18")?.is_empty());
//! # Ok::<(), nodemaint::Error>(())
//! ```

// The library answers questions. Most operations are reached only from the plugin.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod claim;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod cluster;
mod decode;
mod diagnose;
mod dump;
#[cfg(feature = "cli")]
mod engine;
mod fields;
mod library;
mod plan;
mod programs;
#[cfg(feature = "cli")]
mod report;
mod rules;
mod snapshot;
#[cfg(test)]
mod testing;
mod transition;
mod words;

pub use claim::ClaimState;
/// The binary's entry point, and no part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_cli;
pub use diagnose::Verdict;
pub use library::{Change, Claim, Error, Holding};
pub use snapshot::Snapshot;
