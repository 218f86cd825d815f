//! The pods that a disruption budget counts on: which of them will be healthy soon, and which will not.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::snapshot::{Kind, ObjectRef, Pod, PodDisruptionBudget, View};

/// A budget's status follows its pods within moments, and the two are not read at the same instant.
const STATUS_LAG: SignedDuration = SignedDuration::from_mins(1);

#[derive(Default)]
pub(super) struct BudgetPods {
    ready: i64,
    /// Those that exist, and are not ready or are terminating.
    others: i64,
    /// Those that are starting, and those whose replacement has yet to be created.
    on_their_way: i64,
    /// When the last of the ready ones became so.
    last_turned_ready: Option<Timestamp>,
    starting: Option<ObjectRef>,
    /// One that is not healthy, and is not starting. One that has no node says the most.
    ill: Option<ObjectRef>,
}

impl BudgetPods {
    /// Every pod under the budget asks for this, so it is worked out once.
    pub fn of(budget: &PodDisruptionBudget, view: &View) -> Arc<Self> {
        let Some(selector) = &budget.selector else { return Arc::default() };
        let namespace = &budget.meta.namespace;
        view.remember(format!("the pods in {namespace} with {selector}"), || {
            let pods = view.selected(Kind::Pod, namespace, selector, ("unfinished", is_unfinished));
            BudgetPods::count(&pods, view.now())
        })
    }

    fn count(pods: &[&Pod], now: Timestamp) -> Self {
        let mut counts = BudgetPods::default();
        let mut terminating = 0;
        let mut unready = 0;
        let mut ill = Vec::new();
        for pod in pods {
            if let Some(due) = pod.meta.deletion_timestamp {
                terminating += i64::from(now.duration_since(due) < super::OVERDUE);
            } else if pod.ready_condition {
                counts.ready += 1;
                counts.last_turned_ready = counts.last_turned_ready.max(pod.ready_changed_at);
            } else if pod.is_starting(now) {
                unready += 1;
                counts.on_their_way += 1;
                counts.starting.get_or_insert_with(|| pod.meta.reference());
            } else {
                unready += 1;
                ill.push(pod);
            }
        }
        counts.others = terminating + unready;
        // Each pod that is not ready may be the replacement of one that is terminating.
        counts.on_their_way += i64::max(terminating - unready, 0);
        counts.ill =
            ill.iter().min_by_key(|pod| pod.unschedulable.is_empty()).map(|pod| pod.meta.reference());
        counts
    }

    /// Whether the budget will allow an eviction once the pods that are on their way are ready.
    /// `cordoned` is when the drain began.
    pub fn will_soon_suffice(
        &self,
        budget: &PodDisruptionBudget,
        cordoned: Option<Timestamp>,
        now: Timestamp,
    ) -> bool {
        let mut on_their_way = self.on_their_way;
        // A pod can be gone before its replacement exists. One that stays missing is not on its way.
        let went = budget.refuses_since.or(cordoned);
        if went.is_some_and(|time| now.duration_since(time) < Pod::USUAL_START) {
            let existing = self.ready.max(budget.current_healthy).saturating_add(self.others);
            on_their_way = on_their_way.saturating_add(budget.expected_pods.saturating_sub(existing).max(0));
        }
        let last_change = self.last_turned_ready.max(budget.refuses_since);
        let status_may_lag = last_change.is_some_and(|time| now.duration_since(time) < STATUS_LAG);
        let is_changing = on_their_way > 0 || status_may_lag;
        is_changing && self.ready.saturating_add(on_their_way) > budget.desired_healthy
    }

    pub fn starting(&self) -> Option<&ObjectRef> {
        self.starting.as_ref()
    }

    pub fn ill<'a>(&self, view: &View<'a>) -> Option<&'a Pod> {
        view.at_hand(self.ill.as_ref()?)
    }
}

fn is_unfinished(pod: &Pod) -> bool {
    !pod.is_finished()
}
