//! Asks for pods to go, and asks again every few seconds for those that a budget protects.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::turn::{Context, Flow};
use super::{Blocker, Stop};
use crate::plan::{Action, Plan, Write};
use crate::rules::blockers::Blockers;
use crate::rules::drain::{DrainRules, Filters, Spared};
use crate::snapshot::Pod;

/// As kubectl does.
const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(5);

/// A pod's removal that the server refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RefusedEviction {
    pub uid: String,
    pub message: String,
    /// Asking again will not help.
    pub lasting: bool,
}

/// How pods are removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Removal {
    /// `None` is each pod's own.
    pub grace: Option<u32>,
    /// Delete, which ignores disruption budgets.
    pub disable_eviction: bool,
    /// Restart a Deployment with one replica instead.
    pub surges: bool,
}

impl Removal {
    pub fn rules(self, filters: Filters, spares: Option<Spared>) -> DrainRules {
        DrainRules {
            filters,
            disable_eviction: self.disable_eviction,
            surges: self.surges,
            grace: self.grace,
            keeps_a_ready_pod: false,
            spares,
        }
    }
}

/// Keyed by pod UID, so that a recreated pod of the same name is never hit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Evictor {
    asked: BTreeMap<String, Timestamp>,
    refused_evictions: BTreeMap<String, RefusedEviction>,
}

/// A dump may leave UIDs out.
pub(super) fn identity(pod: &Pod) -> String {
    if pod.meta.uid.is_empty() { pod.meta.reference().to_string() } else { pod.meta.uid.clone() }
}

impl Evictor {
    pub fn absorb(&mut self, cx: &Context) {
        self.refused_evictions
            .extend(cx.refused_evictions.iter().map(|refused| (refused.uid.clone(), refused.clone())));
    }

    pub fn started(&self) -> bool {
        !self.asked.is_empty()
    }

    pub fn failure(&self, pod: &Pod) -> Option<&str> {
        self.refused_evictions
            .get(&pod.meta.uid)
            .filter(|refused| refused.lasting)
            .map(|refused| refused.message.as_str())
    }

    /// Asks for the pods that are due. Passes through when there is only waiting left to do.
    pub fn evict(&mut self, pods: &[&Pod], how: Removal, reason: &str, cx: &Context) -> Flow<()> {
        let now = cx.view.now();
        let is_due = |pod: &&&Pod| match self.asked.get(&identity(pod)) {
            None => true,
            Some(asked) => {
                pod.meta.deletion_timestamp.is_none()
                    && self.failure(pod).is_none()
                    && now.duration_since(*asked) >= RETRY_AFTER
            }
        };
        let due: Vec<&Pod> = pods.iter().filter(is_due).copied().collect();
        if due.is_empty() {
            return Ok(());
        }
        self.asked.extend(due.iter().map(|pod| (identity(pod), now)));
        let (grace, reason) = (how.grace, reason.to_owned());
        let action = if how.disable_eviction {
            Action::Delete { grace, reason }
        } else {
            Action::Evict { grace, reason }
        };
        let writes = due.iter().map(|pod| Write::new(&pod.meta, action.clone())).collect();
        Err(Stop::apply(Plan { evicts: true, ..Plan::of(writes) }))
    }

    /// Why each of these pods is still there.
    pub fn blockers<'a>(&self, pods: &[&'a Pod], cx: &Context<'a, '_>) -> Vec<Blocker> {
        let any_drain = DrainRules::allowing_all();
        let mut rows = Vec::new();
        for pod in pods {
            let known = Blockers::of(pod, &any_drain, cx.view);
            let why = match self.refused_evictions.get(&pod.meta.uid) {
                _ if known.prevent_its_eviction() => known.with_flags(),
                // The server knows of reasons that no object shows, such as a webhook's.
                Some(refused) if pod.meta.deletion_timestamp.is_none() => refused.message.clone(),
                _ if known.all.is_empty() => "its eviction is under way".to_owned(),
                _ => known.with_flags(),
            };
            rows.push(Blocker::new(pod, why));
        }
        rows
    }
}
