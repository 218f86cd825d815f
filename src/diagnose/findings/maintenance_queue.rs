//! Pending NodeMaintenances for which no maintenance under way will make room by itself.

use std::collections::{BTreeMap, BTreeSet};

use super::rollouts::may_be_back_soon;
use super::{Check, Finding, Scope, Severity};
use crate::plan::{Hint, Verb};
use crate::programs::requestor::{Work, requestor_statuses};
use crate::rules::maintenance::{NEVER_COLLECT, OPERATOR, config};
use crate::snapshot::{Amount, Maintenance, MaintenancePhase, Node, ObjectRef, Selector, View};
use crate::words::{agree, some_of};

pub(super) static MAINTENANCE_PENDING: Check = Check {
    code: "maintenance-pending",
    summary: "its maintenance finds no room",
    severity: Severity::Warning,
    stops_work: false,
    when: "A NodeMaintenance is Pending, and neither one under way nor a node that has been out for under 30 minutes will make room",
    find: |scope| scope.if_whole(|scope| without_an_operator(scope).or_else(|| without_room(scope))),
};

fn without_an_operator(scope: &Scope) -> Option<Finding> {
    let unbegun = scope.maintenances.iter().filter(|found| !found.has_begun());
    let first = unbegun.clone().next().filter(|_| OPERATOR.is_gone(scope.view) == Ok(true))?;
    let nodes = unbegun.map(|found| found.node.as_str());
    let evidence = format!("no maintenance operator is installed to work on {}", some_of(nodes.clone()));
    let fix = Hint::ours(Verb::ListRequestors).to("install it, or ask the requestors to withdraw");
    Some(Finding::new(&MAINTENANCE_PENDING, first.meta.reference(), evidence).blocking(nodes).fix(fix))
}

fn without_room(scope: &Scope) -> Option<Finding> {
    let lasting = queue(scope, Counting::WhatHasLasted);
    lasting.or_else(|| Some(queue(scope, Counting::Everything)?.too_recent_if(true)))
}

/// Which of the obstacles in the queue's way count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Counting {
    Everything,
    /// Not a node that may be rebooting, nor a requestor that has only just been left alone with the work.
    WhatHasLasted,
}

fn queue(scope: &Scope, counting: Counting) -> Option<Finding> {
    let (pending, under_way): (Vec<&Maintenance>, _) =
        scope.maintenances.iter().partition(|found| found.phase <= MaintenancePhase::Pending);
    let first = pending.first()?;
    let limits = Limits::of(scope, &under_way, counting);
    let one_will_end = under_way.iter().any(|found| will_end(found, scope, counting));
    let on_node: BTreeMap<_, _> = under_way.iter().rev().map(|found| (found.node.as_str(), found)).collect();
    let waits = |node: &&str| match on_node.get(node) {
        Some(ahead) => !will_end(ahead, scope, counting),
        None => !one_will_end && limits.keep_out(node),
    };
    let waiting: Vec<&str> = pending.iter().map(|found| found.node.as_str()).filter(waits).collect();
    waiting.first()?;
    let (holders, cause) = limits.cause();
    let fix = match holders.first() {
        Some(node) => Hint::why(&ObjectRef::node(node)),
        None => Hint::describe(&config(scope.view).map_or(&first.meta, |config| &config.meta).reference()),
    };
    let evidence = format!("{cause}; {} {}", some_of(&waiting), agree(waiting.len(), "waits", "wait"));
    let finding = Finding::new(&MAINTENANCE_PENDING, first.meta.reference(), evidence);
    Some(finding.due_to(holders.into_iter().map(ObjectRef::node)).blocking(waiting).fix(fix))
}

/// The operator's two limits, and the nodes that count against each.
struct Limits<'a> {
    max_parallel: usize,
    busy: BTreeSet<&'a str>,
    max_unavailable: usize,
    down: BTreeSet<&'a str>,
}

impl<'a> Limits<'a> {
    fn of(scope: &Scope<'a, '_>, under_way: &[&'a Maintenance], counting: Counting) -> Self {
        let (config, total) = (config(scope.view), scope.nodes.len());
        let max_parallel = config.and_then(|config| config.max_parallel).unwrap_or(Amount::Count(1));
        let max_unavailable = config.and_then(|config| config.max_unavailable);
        let busy: BTreeSet<&str> = under_way.iter().map(|found| found.node.as_str()).collect();
        let mut down = BTreeSet::new();
        for (node, _) in scope.each_node() {
            let is_out = node.bit.on || !node.is_ready();
            let is_excused = counting == Counting::WhatHasLasted && may_be_back_soon(node, scope);
            if busy.contains(node.name()) || (is_out && !is_excused) {
                down.insert(node.name());
            }
        }
        Limits {
            max_parallel: max_parallel.rounded_up(total),
            max_unavailable: max_unavailable.map_or(usize::MAX, |amount| amount.rounded_down(total)),
            down,
            busy,
        }
    }

    fn keep_out(&self, node: &str) -> bool {
        self.busy.len() >= self.max_parallel
            || (self.down.len() >= self.max_unavailable && !self.down.contains(node))
    }

    /// The nodes that use up the limit that is reached, and a sentence about it.
    fn cause(self) -> (BTreeSet<&'a str>, String) {
        if self.max_parallel == 0 {
            (BTreeSet::new(), "maxParallelOperations is 0, which schedules nothing".to_owned())
        } else if self.busy.len() < self.max_parallel && self.down.len() >= self.max_unavailable {
            let by = if self.down.is_empty() { "rounding down".to_owned() } else { some_of(&self.down) };
            (self.down, format!("maxUnavailable ({}) is used up by {by}", self.max_unavailable))
        } else {
            let cause = format!("the maintenance of {} will not end by itself", some_of(&self.busy));
            (self.busy, cause)
        }
    }
}

fn will_end(found: &Maintenance, scope: &Scope, counting: Counting) -> bool {
    // An owner leaves when its own work is done, and the other requestors then finish theirs.
    let has_just_left = found
        .meta
        .deletion_timestamp
        .is_some_and(|time| scope.view.now().duration_since(time) < Node::LONGEST_REBOOT);
    let is_excused = counting == Counting::WhatHasLasted && has_just_left;
    let is_pinned = found.is_terminating()
        && !is_excused
        && requestor_statuses(found, scope.view).iter().any(|one| one.work == Work::Presumed);
    let is_kept = found.is_ready_or_failed() && found.meta.annotation(NEVER_COLLECT) == Some("true");
    !scope.is_stuck(&found.node) && !is_pinned && !is_kept && !waits_for_a_finished_pod(found, scope.view)
}

/// The operator waits for matching pods to be gone, and one that has finished stays.
fn waits_for_a_finished_pod(found: &Maintenance, view: &View) -> bool {
    let endless = found.wait.as_ref().filter(|wait| wait.timeout_seconds == 0);
    let selector = endless.and_then(|wait| wait.pod_selector.parse::<Selector>().ok());
    selector.filter(|_| found.phase == MaintenancePhase::WaitForPodCompletion).is_some_and(|selector| {
        view.pods_on(&found.node)
            .items
            .iter()
            .any(|pod| pod.is_finished() && selector.matches(&pod.meta.labels))
    })
}
