//! How many more nodes an in-place upgrade may take at once, and who uses up the room.

use super::{Driver, Policy, State, all_driver_pods, driver_pod};
use crate::snapshot::{Gap, Kind, Node, View};
use crate::words::{agree, count, some_of};

pub(crate) struct Slots<'a> {
    pub free: usize,
    /// Nodes with an upgrade begun, failed ones included.
    pub busy: Vec<&'a Node>,
    /// Nodes that are cordoned, by anyone, or not Ready.
    pub down: Vec<&'a Node>,
    pub queued: Vec<&'a Node>,
    max_parallel: usize,
    max_unavailable: usize,
}

impl<'a> Slots<'a> {
    /// Counts over the nodes that have a driver pod and that `policy` governs.
    pub fn of(driver: Driver, policy: &Policy, view: &View<'a>) -> Result<Self, Gap> {
        let (nodes, pods) = (view.all::<Node>(Kind::Node).complete(), all_driver_pods(driver, view));
        let nodes = nodes?;
        let mut governed = Vec::new();
        for pod in pods? {
            let Some(node) = view.node(&pod.node).found() else { continue };
            if Policy::governing(driver, node, Some(pod), view)?
                .is_some_and(|own| own.object == policy.object)
            {
                governed.push(node);
            }
        }
        // The controller makes no pass while a pod is being replaced. `step` does, so that node counts.
        for node in nodes.into_iter().filter(|node| driver.state(node) == State::PodRestart) {
            if driver_pod(driver, node.name(), view)?.is_none()
                && Policy::governing(driver, node, None, view)?.is_some_and(|own| own.object == policy.object)
            {
                governed.push(node);
            }
        }
        governed.sort_by_key(|node| node.name());
        governed.dedup_by_key(|node| node.name());
        let state = |node: &Node| driver.state(node);
        governed.retain(|node| {
            !matches!(state(node), State::NodeMaintenance | State::PostMaintenance | State::Unknown)
        });
        let those = |test: &dyn Fn(&Node) -> bool| {
            governed.iter().copied().filter(|node| test(node)).collect::<Vec<_>>()
        };

        let queued = those(&|node| state(node) == State::UpgradeRequired);
        let busy = those(&|node| !state(node).is_at_rest() && state(node) != State::UpgradeRequired);
        let down =
            those(&|node| node.bit.on || node.condition("Ready").is_some_and(|ready| !ready.is_true()));
        let unavailable = down.len() + those(&|node| state(node) == State::CordonRequired).len();
        let total = governed.len();
        let max_unavailable = policy.max_unavailable.map_or(total, |amount| amount.rounded_up(total));

        let mut free = match policy.max_parallel {
            0 => queued.len(),
            limit => limit.saturating_sub(busy.len()),
        };
        free = free.min(max_unavailable);
        if unavailable >= max_unavailable || max_unavailable < total {
            free = free.min(max_unavailable.saturating_sub(unavailable));
        }
        Ok(Slots { free, busy, down, queued, max_parallel: policy.max_parallel, max_unavailable })
    }

    fn parallel_limit_is_reached(&self) -> bool {
        self.max_parallel > 0 && self.busy.len() >= self.max_parallel
    }

    /// The nodes that keep the queue waiting.
    pub fn holders(&self) -> Vec<&'a Node> {
        if self.parallel_limit_is_reached() {
            return self.busy.clone();
        }
        let about_to_cordon =
            self.busy.iter().filter(|node| !self.down.iter().any(|down| down.name() == node.name()));
        self.down.iter().chain(about_to_cordon).copied().collect()
    }

    /// Why no slot is free.
    pub fn shortage(&self) -> String {
        let holders = self.holders();
        let (names, number) = (some_of(holders.iter().map(|node| node.name())), holders.len());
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
