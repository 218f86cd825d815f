//! Finds settings that cannot both hold, although no object reports an error.

use super::link::{Cause, Link};
use super::says::{Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Topic, Via};
use crate::plan::Hint;
use crate::programs::{EVICTS_EMPTY_DIRS, EVICTS_LOCAL_DATA, IGNORES_DAEMON_SETS};
use crate::rules::pool::{DESIRED_CONFIG, is_degraded};
use crate::snapshot::{Kind, Node, Pod, Pool};

impl Walk<'_, '_, '_> {
    /// A node that is degraded or not Ready is handed no config, so it keeps one that broke it after its pool has dropped that.
    pub fn compare_configs(&mut self, node: &Node, pool: &Pool) {
        let Some(desired) = node.meta.annotation(DESIRED_CONFIG) else { return };
        let is_withdrawn = desired != pool.target_config && desired != pool.current_config;
        let down_since =
            node.condition("Ready").filter(|ready| !ready.is_true()).and_then(|ready| ready.since);
        let stays_down =
            down_since.is_some_and(|since| self.now.duration_since(since) >= Node::LONGEST_REBOOT);
        if !is_withdrawn || !(stays_down || is_degraded(node)) || pool.target_config.is_empty() {
            return;
        }
        let state = if stays_down { "not Ready" } else { "degraded" };
        let text = format!(
            "desiredConfig is {desired}, but {} wants {}; a node that is {state} gets no new config",
            pool.meta.reference(),
            pool.target_config
        );
        let statement =
            Statement::failure(&text, Patience::None).about(Topic::Disagreement).since(down_since);
        let annotation = format!("{DESIRED_CONFIG}={}", pool.target_config);
        let remedy =
            Hint::kubectl(["annotate", "node", node.name(), "--overwrite", &annotation]).to(if stays_down {
                "to hand the node its pool's config, which reboots it"
            } else {
                "to hand the node its pool's config, which may reboot it"
            });
        let holders = self.holders_where(|holder| holder.kinds().any(|kind| *kind == Kind::Pool.qualified()));
        let via = if self.node().is_some() { Via::Itself } else { Via::Owned };
        let link = Link::first(via, Relevance::Node).held_by(holders).ending_in(Cause::Disagreement);
        self.add_with_look(&node.meta.reference(), &link, statement, remedy);
    }

    /// A drainer that may not evict one pod evicts none.
    pub fn compare_drain_settings(&mut self, node: &Node) {
        if self.holders.is_empty() {
            return;
        }
        let mut pods = self.view.pods_on(node.name()).items;
        pods.retain(|pod| !pod.is_finished());
        for drainer in pods.iter().filter(|pod| !pod.env.is_empty()) {
            let holders = self.holders_where(|holder| holder.runs(drainer));
            if holders.is_empty() {
                continue;
            }
            if let Some(text) = refusal(drainer, &pods) {
                let statement = Statement::failure(&text, Patience::None).about(Topic::Disagreement);
                let link =
                    Link::first(Via::Holder, Relevance::Node).held_by(holders).ending_in(Cause::Disagreement);
                self.add(&drainer.meta.reference(), &link, statement);
            }
        }
    }
}

/// Why the drainer's settings forbid it to drain `pods`.
fn refusal(drainer: &Pod, pods: &[&Pod]) -> Option<String> {
    let is_off =
        |setting: &&str| drainer.env.get(*setting).is_some_and(|value| value.eq_ignore_ascii_case("false"));
    if let Some(setting) = [EVICTS_LOCAL_DATA, EVICTS_EMPTY_DIRS].into_iter().find(is_off)
        && let Some(pod) = pods.iter().find(|pod| pod.has_empty_dir && !pod.meta.is_a_daemons())
    {
        return Some(format!("{setting} is false, but {} has an emptyDir", pod.meta.reference()));
    }
    let daemon = pods.iter().find(|pod| pod.meta.is_a_daemons()).filter(|_| is_off(&IGNORES_DAEMON_SETS))?;
    Some(format!("{IGNORES_DAEMON_SETS} is false, but {} is a DaemonSet's", daemon.meta.reference()))
}
