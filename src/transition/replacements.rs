//! Holds back each workload's last ready pod while a replacement is on its way, and times that wait.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::Blocker;
use super::turn::Context;
use crate::plan::{Lock, WarningCode};
use crate::rules::blockers::Blockers;
use crate::rules::drain::DrainRules;
use crate::rules::last_ready::{Awaited, LONGEST_WAIT, LastReady, last_ready};
use crate::rules::workload::{Workload, WorkloadKind};
use crate::snapshot::{ObjectRef, Pod};
use crate::words::span;

/// The waits of one drain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ReplacementWaits {
    by_workload: BTreeMap<Workload, Timer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Timer {
    began: Timestamp,
    /// That of the step which the replacement has reached.
    patience: SignedDuration,
    step_began: Timestamp,
}

/// What the waits mean for the evictions of one turn.
#[derive(Default)]
pub(super) struct HeldBack {
    /// The pods that stay, each with the reason.
    pub pods: BTreeMap<ObjectRef, String>,
    /// The ready pods of other nodes that these evictions rely on. No drain beside this one may evict them at once.
    pub locks: Vec<Lock>,
    /// A StatefulSet seems to have one pod. Another drain may have just removed the other, which is made anew.
    pub needs_a_second_look: bool,
}

impl HeldBack {
    /// Every reason why those of `pods` that are held back stay.
    pub fn blockers<'a>(&self, pods: &[&'a Pod], rules: &DrainRules, cx: &Context<'a, '_>) -> Vec<Blocker> {
        let mut rows = Vec::new();
        for pod in pods {
            let Some(why) = self.pods.get(&pod.meta.reference()) else { continue };
            let others = Blockers::of(pod, rules, cx.view);
            if others.prevent_its_eviction() {
                rows.push(Blocker::new(pod, format!("{}; {why}", others.with_flags())));
            } else {
                rows.push(Blocker::new(pod, why));
            }
        }
        rows
    }
}

impl ReplacementWaits {
    /// `replicas` are the ready replicas that the drain wants to evict.
    pub fn hold_back<'a>(&mut self, replicas: &[&'a Pod], cx: &mut Context<'a, '_>) -> HeldBack {
        let mut by_workload: BTreeMap<Workload, Vec<&Pod>> = BTreeMap::new();
        for pod in replicas {
            by_workload.entry(Workload::of(pod)).or_default().push(pod);
        }
        let mut held = HeldBack::default();
        for (workload, going) in by_workload {
            let has_waited = self.by_workload.contains_key(&workload);
            match last_ready(&going, has_waited, cx.view) {
                LastReady::NotHere => {}
                LastReady::ReliesOn(pod) => held.locks.push(Lock::Object(pod.meta.reference())),
                LastReady::NothingToAwait if has_waited => {
                    warn_of_an_outage(&workload, "no replacement has become ready in time", cx);
                }
                LastReady::NothingToAwait => {
                    held.needs_a_second_look |= workload.kind == WorkloadKind::StatefulSet;
                }
                LastReady::MustStay(pod, awaited) => {
                    if self.goes_on_waiting(&workload, &awaited, cx.view.now()) {
                        held.pods.insert(pod.meta.reference(), why_it_stays(&workload, &awaited));
                    } else {
                        warn_of_an_outage(&workload, &awaited.to_string(), cx);
                    }
                }
            }
        }
        held
    }

    fn goes_on_waiting(&mut self, workload: &Workload, awaited: &Awaited, now: Timestamp) -> bool {
        let patience = awaited.patience();
        let new_timer = Timer { began: now, patience, step_began: now };
        let timer = self.by_workload.entry(workload.clone()).or_insert(new_timer);
        if timer.patience != patience {
            timer.patience = patience;
            timer.step_began = now;
        }
        now.duration_since(timer.began) < LONGEST_WAIT && now.duration_since(timer.step_began) < patience
    }
}

fn why_it_stays(workload: &Workload, awaited: &Awaited) -> String {
    format!(
        "it is the last ready pod of {}, and stays for up to {} while {awaited}",
        workload.path(),
        span(awaited.patience())
    )
}

fn warn_of_an_outage(workload: &Workload, why: &str, cx: &mut Context) {
    let name = format!("{} ({})", workload.path(), workload.namespace);
    cx.warn(WarningCode::Disruption, format!("the last ready pod of {name} waits no longer, although {why}"));
}
