//! Who holds a cordoned Kubernetes node, and what can safely be done about it.
//!
//! This is the library behind `kubectl nodemaint`. It has no client of its own: it decides from a
//! [`Snapshot`], and tells its caller what to read and what to write.
//!
//! # Ask who holds a node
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
//!
//! # Change a node
//!
//! An [`Operation`] takes or releases a hold, resets, drains or steps, as the plugin's command does.
//! `docs/examples/reconcile.rs` runs one against a cluster, with kube.
//!
//! ```
//! use nodemaint::{Action, Next, Operation, Snapshot};
//!
//! let mut hold = Operation::hold("gpu-01", "repair-operator", "replace a fan")?;
//! let Next::Apply(writes) = hold.next(&mut Snapshot::demo()?)? else { unreachable!() };
//! let Action::Patch(patch) = &writes[0].action else { unreachable!() };
//! assert_eq!(patch["spec"]["unschedulable"], true);
//! # Ok::<(), nodemaint::Error>(())
//! ```

// The core serves the plugin too, so a build without the plugin leaves some of it unused.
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
mod forecast;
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
pub use library::{
    Action, Answer, Change, Claim, DrainOptions, Error, Holding, Next, Operation, Precondition, Query, Write,
};
pub use plan::{FIELD_MANAGER, Warning, WarningCode};
pub use rules::upgrade::Driver;
pub use snapshot::{Resource, Snapshot};
