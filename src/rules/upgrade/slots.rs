//! How many more nodes an in-place upgrade may take at once, and who uses up the room.

use std::sync::Arc;

use super::pods::{drivers_among, pods_of_daemonsets};
use super::{Driver, Policy, State, driver_pod};
use crate::snapshot::{Gap, Kind, Names, Node, Pod, Query, View};
use crate::words::{agree, count, first_of};

pub(crate) struct Slots {
    pub free: usize,
    /// In the order of [`groups_of`].
    groups: Arc<[Names; 6]>,
    max_parallel: usize,
    max_unavailable: usize,
}

/// Whether a governed node is counted, queued, busy, down, about to be cordoned, and busy but not down yet.
fn groups_of(state: State, node: &Node) -> [bool; 6] {
    if matches!(state, State::NodeMaintenance | State::PostMaintenance | State::Unknown) {
        return [false; 6];
    }
    let is_queued = state == State::UpgradeRequired;
    // A failed upgrade keeps its slot, and anyone's cordon counts.
    let is_busy = !state.is_at_rest() && !is_queued;
    let is_down = node.bit.on || node.condition("Ready").is_some_and(|ready| !ready.is_true());
    [true, is_queued, is_busy, is_down, state == State::CordonRequired, is_busy && !is_down]
}

impl Slots {
    /// Counts over the nodes that have a driver pod and that `policy` governs.
    pub fn of(driver: Driver, policy: &Policy, view: &View) -> Result<Self, Gap> {
        let nodes = Query::all(Kind::Node);
        let drivers =
            view.remember(format!("{driver} pods"), || drivers_among(driver, Query::all(Kind::Pod), view));
        view.require(nodes.clone())?;
        let drivers = Result::clone(&drivers)?;
        let sort = |node: &Node| {
            let mut pods: Vec<Option<&Pod>> =
                pods_of_daemonsets(drivers.clone().on(node.name()), view)?.into_iter().map(Some).collect();
            // The controller makes no pass while a pod is being replaced. `step` does, so that node counts.
            if driver.state(node) == State::PodRestart && driver_pod(driver, node.name(), view)?.is_none() {
                pods.push(None);
            }
            for pod in pods {
                if Policy::governing(driver, node, pod, view)?.is_some_and(|own| own.object == policy.object)
                {
                    return Ok(groups_of(driver.state(node), node));
                }
            }
            Ok([false; 6])
        };
        let groups =
            view.census(format!("{driver} slots {} {}", policy.object, drivers.labels), &nodes, sort)?;
        let [total, queued, busy, down, about_to_cordon, _] = groups.each_ref().map(Names::len);
        let unavailable = down + about_to_cordon;
        let max_unavailable = policy.max_unavailable.map_or(total, |amount| amount.rounded_up(total));

        let mut free = match policy.max_parallel {
            0 => queued,
            limit => limit.saturating_sub(busy),
        };
        free = free.min(max_unavailable);
        if unavailable >= max_unavailable || max_unavailable < total {
            free = free.min(max_unavailable.saturating_sub(unavailable));
        }
        Ok(Slots { free, groups, max_parallel: policy.max_parallel, max_unavailable })
    }

    pub fn queued(&self) -> &Names {
        let [_, queued, ..] = &*self.groups;
        queued
    }

    fn parallel_limit_is_reached(&self) -> bool {
        let [_, _, busy, ..] = &*self.groups;
        self.max_parallel > 0 && busy.len() >= self.max_parallel
    }

    /// Whether so many of the holders would keep the queue waiting, even if all the others were done.
    pub fn are_used_up_by(&self, holders: usize) -> bool {
        holders >= self.max_unavailable || (self.max_parallel > 0 && holders >= self.max_parallel)
    }

    /// Whether the limit that is reached would still be reached with only so many of [`Slots::holders`].
    pub fn stay_full_with(&self, holders: usize) -> bool {
        holders >= self.max_unavailable || (self.parallel_limit_is_reached() && holders >= self.max_parallel)
    }

    /// The nodes that keep the queue waiting.
    pub fn holders(&self) -> Vec<&Names> {
        let [_, _, busy, down, _, not_down_yet] = &*self.groups;
        if self.parallel_limit_is_reached() { vec![busy] } else { vec![down, not_down_yet] }
    }

    /// Why no slot is free.
    pub fn shortage(&self) -> String {
        let holders = self.holders();
        let number = holders.iter().map(|names| names.len()).sum();
        let names = first_of(number, holders.into_iter().flatten());
        match self.max_parallel {
            _ if self.max_unavailable == 0 => "maxUnavailable is 0, so no slot is free".to_owned(),
            1 if self.parallel_limit_is_reached() => {
                format!("{names} {} the only slot", agree(number, "holds", "hold"))
            }
            limit if self.parallel_limit_is_reached() => format!("{names} hold all {}", count(limit, "slot")),
            _ => format!(
                "{names} {} up maxUnavailable ({}), so no slot is free",
                agree(number, "uses", "use"),
                self.max_unavailable
            ),
        }
    }
}
