//! `run`, as pure functions.
//!
//! A [`RunRequest`] becomes a [`RunPlan`], by the records that the nodes have of the [`Job`]. [`RunState`] then takes
//! events and gives actions. One of those is a stage of a node, a [`NodeRun`], which is an operation like any other.
//! Whatever a node only waits for is seen by a `survey` of the watched nodes, which also asks the scheduler.

mod budgets;
mod eligibility;
mod fitness;
mod job;
mod lease;
mod migration;
mod node_result;
mod options;
mod plan;
mod protocol;
mod rollout;
mod schedule;
mod script;
#[cfg(test)]
mod simulation;
mod stage;
mod state;
mod survey;
mod task;
mod waves;

pub(crate) use budgets::{Budgets, MaxUnavailable, PerLabel};
pub(crate) use job::Job;
pub(crate) use lease::{Elapsed, LocalRun, renewal};
pub(crate) use migration::{Migrate, ProgressFile};
pub(crate) use node_result::{NodeEnd, NodeResult, RunCounts, RunResult};
pub(crate) use options::RunOptions;
pub(crate) use plan::{RunPlan, RunRequest};
pub(crate) use protocol::{RunAction, RunEvent, StageEnd};
pub(crate) use script::{EarlierCommand, Script, ScriptExit, ScriptFailure, ScriptTarget};
pub(crate) use stage::{NodeRun, Reuse};
pub(crate) use state::RunState;
