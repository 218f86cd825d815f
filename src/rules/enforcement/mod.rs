//! The admission policies that enforce holds: whether they are installed, and what they leave on a node.

#[cfg(feature = "cli")]
mod manifest;
mod stamps;

#[cfg(feature = "cli")]
pub(crate) use manifest::{DEFAULT_PROGRAMS, Support, counts_as_a_program};
use serde::Serialize;
pub(crate) use stamps::Stamps;

use crate::snapshot::{Kind, Meta, PolicyBinding, Query, View};

/// The annotation that tells today's policies from earlier ones. `why` asks for an older one to be applied again.
const REVISION: (&str, u32) = ("kubectl-nodemaint/revision", 3);
/// An earlier mutating policy may fail unnoticed on a newer server.
const FIRST_RELIABLE_REVISION: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Enforcement {
    /// No policy is in force.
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

/// `None` if it may not be read.
fn installed<'a>(([kind, _], name): AdmissionPolicy, view: &View<'a>) -> Option<Option<&'a Meta>> {
    view.optional(|| view.first::<Meta>(Query::all(kind).named(name))).known().ok()
}

/// The first release's policies have no annotation.
fn revision(policy: &Meta) -> u32 {
    policy.annotation(REVISION.0).and_then(|text| text.parse().ok()).unwrap_or(1)
}

/// Whether the server applies it to `object`, and does more than warn. `None` if that cannot be told.
fn is_in_force(policy: AdmissionPolicy, object: &Meta, view: &View) -> Option<bool> {
    let ([_, binding], name) = policy;
    let binding = Query::all(binding).named(name);
    let (found, binding) = (installed(policy, view), view.optional(|| view.first::<Meta>(binding)).known());
    let Some((found, binding)) = found?.zip(binding.ok()?) else { return Some(false) };
    let binding = view.get::<PolicyBinding>(&binding.reference()).found()?;
    let acts = if policy == KEEP { revision(found) >= FIRST_RELIABLE_REVISION } else { binding.denies };
    let applies = acts && binding.policy == name && binding.selector.matches(&object.labels);
    (!applies || !binding.has_rules).then_some(applies)
}

impl Enforcement {
    /// `None` if the policies may not be read.
    pub fn of(object: &Meta, view: &View) -> Option<Self> {
        let (refuses, keeps) = (is_in_force(REFUSE, object, view), is_in_force(KEEP, object, view));
        Some(match (refuses?, keeps?) {
            (true, true) if object.kind == Kind::Node => Enforcement::Everyone,
            (true, _) => Enforcement::People,
            (false, _) => Enforcement::Off,
        })
    }

    /// Whether a program's uncordon is known to have no effect while `object` is held.
    pub fn stops_programs(object: &Meta, view: &View) -> bool {
        object.kind == Kind::Node && is_in_force(KEEP, object, view) == Some(true)
    }

    pub fn is_outdated(view: &View) -> bool {
        [REFUSE, KEEP]
            .into_iter()
            .filter_map(|policy| installed(policy, view)?)
            .any(|one| revision(one) < REVISION.1)
    }
}
