//! `run`, as pure functions. [`RunState`] takes events and gives actions. One of those is a stage of a
//! [`NodeRun`], which is an operation like any other.

mod budgets;
mod eligibility;
mod fitness;
mod lease;
mod node;
mod options;
mod plan;
mod protocol;
mod schedule;
#[cfg(test)]
mod simulation;
mod stages;
mod state;

pub(crate) use budgets::{Budgets, MaxUnavailable, PerLabel};
pub(crate) use lease::{LocalRun, renewal};
pub(crate) use node::{NodeRun, RunStage};
pub(crate) use options::{RunOptions, UnfinishedRollout};
pub(crate) use plan::RunPlan;
pub(crate) use protocol::{
    NodeEnd, NodeResult, RunAction, RunCounts, RunEvent, RunResult, Script, ScriptExit,
};
pub(crate) use state::RunState;
