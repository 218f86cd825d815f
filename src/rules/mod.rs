//! The rules of the outside world: the upgrade state table, drains, pools and schedulers.

pub(crate) mod controller;
pub(crate) mod drain;
pub(crate) mod maintenance;
pub(crate) mod placement;
pub(crate) mod pool;
pub(crate) mod upgrade;
