//! The links from a pool that is updating: to the objects of its program, and to that program's agents.

use super::holder::Holder;
use super::link::{Cause, Link};
use super::says;
use super::walk::Walk;
use super::{Relevance, Via};
use crate::programs::declarations;
use crate::rules::pool::{Rollout, is_unsettled};
use crate::snapshot::{Kind, Pool};

/// The agents of a pool mostly fail alike, so a few members stand for all.
const MOST_MEMBERS: usize = 3;

impl Walk<'_, '_, '_> {
    pub fn follow_the_rollout(&mut self, pool: &Pool) {
        let is_updating = pool.conditions.iter().any(|one| one.kind == "Updating" && one.is_true());
        if !is_updating && !is_unsettled(pool) {
            return;
        }
        let Ok(rollout) = Rollout::of(pool, self.view) else { return };
        for program in declarations(self.view.config()) {
            if program.objects.contains(&Kind::Pool.qualified()) {
                self.holders.push(Holder::without_a_claim(program));
            }
        }
        self.reach_failed_objects_of_the_holders();
        for name in rollout.unavailable().intersection(rollout.waiting()).take(MOST_MEMBERS) {
            if let Some(node) = self.view.node(name).found() {
                self.compare_configs(node, pool);
            }
        }
        let members = rollout.updating().iter().chain(rollout.waiting()).chain(rollout.members());
        for name in members.take(MOST_MEMBERS) {
            self.quote_agents_on(name);
        }
    }

    fn quote_agents_on(&mut self, node: &str) {
        for pod in self.view.pods_on(node).items {
            let holders = self.holders_where(|holder| holder.runs(pod));
            if !holders.is_empty() && says::pod::is_unwell(pod, self.now) {
                self.quote_pod(
                    pod,
                    &Link::first(Via::Holder, Relevance::Node).held_by(holders).ending_in(Cause::Worker),
                );
            }
        }
    }
}
