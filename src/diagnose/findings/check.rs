//! A kind of finding: its code, its severity, its documentation and how it is found.

use std::fmt;

use serde::Serialize;

use super::{Finding, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    /// Untidy, or worth a look.
    Info,
    /// Capacity is idle, or something will go wrong later.
    Warning,
    /// Work is unprotected, or stuck until someone acts.
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug)]
pub(crate) struct Check {
    pub code: &'static str,
    /// A clause for the headline of `why`, as in "gpu-1 is stuck: its drain is blocked".
    pub summary: &'static str,
    pub severity: Severity,
    /// The work on a node with this finding will not end by itself.
    pub stops_work: bool,
    /// Its row in docs/findings.md.
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes the page"))]
    pub(super) when: &'static str,
    pub(super) find: fn(&Scope) -> Vec<Finding>,
}
