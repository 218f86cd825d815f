//! The rules of the outside world: the upgrade state table, drains, pools and schedulers.

pub(crate) mod blockers;
pub(crate) mod controller;
pub(crate) mod drain;
pub(crate) mod enforcement;
pub(crate) mod last_ready;
pub(crate) mod maintenance;
pub(crate) mod pool;
pub(crate) mod surge;
#[cfg(test)]
mod tests;
pub(crate) mod upgrade;
pub(crate) mod workload;
