//! The admission policies that enforce holds: whether they are installed, and what they leave on a node.

#[cfg(feature = "cli")]
mod manifest;
mod stamps;

#[cfg(feature = "cli")]
pub(crate) use manifest::{DEFAULT_PROGRAMS, Support};
use serde::Serialize;
pub(crate) use stamps::Stamps;

use crate::snapshot::{Kind, Meta, Query, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Enforcement {
    /// No policy is installed.
    Off,
    /// A person's uncordon of a held node is refused.
    People,
    /// That, and a program's uncordon has no effect.
    Everyone,
}

/// Each policy's kind, its binding's kind, and the name of both.
type AdmissionPolicy = ([Kind; 2], &'static str);
const REFUSE: AdmissionPolicy = ([Kind::ValidatingPolicy, Kind::ValidatingPolicyBinding], "nodemaint-holds");
const KEEP: AdmissionPolicy = ([Kind::MutatingPolicy, Kind::MutatingPolicyBinding], "nodemaint-keep");

fn is_installed((kinds, name): AdmissionPolicy, view: &View) -> Option<bool> {
    let find = |kind| view.optional(|| view.first::<Meta>(Query::all(kind).named(name))).known().ok();
    let [policy, binding] = kinds.map(find);
    Some(policy?.is_some() && binding?.is_some())
}

impl Enforcement {
    /// `None` if the policies may not be read.
    pub fn of(view: &View) -> Option<Self> {
        let (refuses, keeps) = (is_installed(REFUSE, view), is_installed(KEEP, view));
        Some(match (refuses?, keeps?) {
            (true, true) => Enforcement::Everyone,
            (true, false) => Enforcement::People,
            (false, _) => Enforcement::Off,
        })
    }

    /// Whether a program's uncordon of a held node is known to have no effect.
    pub fn stops_programs(view: &View) -> bool {
        is_installed(KEEP, view) == Some(true)
    }
}
