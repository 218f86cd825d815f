//! Rules 1, 2, 6 and 7: one command at a time, a lost hold, what a run leaves behind, and a lifted cordon.

use std::collections::BTreeSet;

use super::{Record, has_a_hold_of, has_the_lease, holds, node};
use crate::claim::Ledger;
use crate::snapshot::{Kind, Node, Pool};
use crate::testing::Cluster;
use crate::transition::run::simulation::computer::RunningScript;
use crate::transition::{NodeEnd, NodeResult, Script};

/// Turns of a run in which the dice have delayed, lost or refused nothing of it. Four are a round.
const LONGEST_LIFT: usize = 24;

/// The nodes for which the holder has paused the pool.
pub(super) fn paused_for(holder: &str, cluster: &Cluster) -> BTreeSet<String> {
    let ledgers = cluster.all::<Pool>(Kind::Pool).into_iter().map(|pool| Ledger::of(&pool.meta).unwrap());
    ledgers.filter_map(|ledger| Some(ledger.held_by(holder)?.nodes.clone())).flatten().collect()
}

impl Record {
    pub(super) fn note_lost_holds(&mut self, name: &str, found: Option<&Node>, by: &str) {
        for (id, run) in &mut self.runs {
            if found.is_some_and(|node| has_the_lease(node, id)) {
                continue;
            }
            let record = run.on(name);
            if record.lease.take() == Some(true) && by != id {
                record.is_lost = true;
                self.seen.insert("a lost hold");
            }
            record.is_disowned |= by == "a person";
        }
    }

    pub(super) fn check_the_hold(&mut self, id: &str, old: &Node, new: &Node, is_unanswered: bool) {
        let (run, name) = (&self.runs[id], old.name());
        self.require(run.machines.get(name) == Some(&old.meta.uid), "2: it touches another machine");
        self.require(!run.nodes[name].is_lost, "2: it touches a node that it has lost");
        self.require(has_the_lease(old, id) || has_the_lease(new, id), "2: it writes without its hold");
        let holder = run.request.holder().to_owned();
        for other in holds(old).iter().filter(|hold| hold.holder != holder) {
            self.require(holds(new).contains(other), "2: it changes the hold of another");
        }
        if has_the_lease(old, id) && !old.bit.on && new.bit.on {
            self.seen.insert("a repair");
        }
        if !has_the_lease(old, id)
            && holds(old).iter().any(|hold| hold.holder == holder && hold.run.is_some())
        {
            self.seen.insert("a takeover");
        }
        let record = self.run(id).on(name);
        if has_a_hold_of(old, &holder) != has_a_hold_of(new, &holder) {
            record.has_made_the_hold = has_a_hold_of(new, &holder);
        }
        if has_the_lease(new, id) {
            record.is_disowned &= has_the_lease(old, id);
            *record.lease.get_or_insert(false) |= !is_unanswered;
        }
    }

    pub(super) fn note_a_pause(&mut self, id: &str, before: &Cluster, after: &Cluster) {
        let holder = self.runs[id].request.holder().to_owned();
        for name in paused_for(&holder, after).difference(&paused_for(&holder, before)) {
            for (other, run) in &mut self.runs {
                run.on(name).has_paused_the_pool = other == id;
            }
        }
    }

    pub(super) fn check_that_it_is_alone(&mut self, script: &RunningScript, others: &[RunningScript]) {
        let (id, name) = (&script.target.run, &script.target.node);
        for other in others {
            if other.script != Script::Command
                || other.target.uid != script.target.uid
                || other.exit.is_some()
            {
                continue;
            }
            let run = &self.runs[id];
            let is_overridden = run.request.options.overrides && run.warned_of.contains(name);
            let is_shared = run.request.options.shares.contains(&format!("hold/{}", other.target.holder));
            let is_disowned = self.runs[&other.target.run].nodes[name].is_disowned;
            self.require(is_overridden || is_shared || is_disowned, "1: two commands at once");
            if is_overridden {
                self.run(&other.target.run).on(name).is_disowned = true;
            }
        }
    }

    pub fn note_a_clean_turn(&mut self, id: &str, cluster: &Cluster) {
        let mut longest = 0;
        for (name, record) in &mut self.run(id).nodes {
            let is_lifted = record.lease.is_some() && node(cluster, name).is_some_and(|node| !node.bit.on);
            record.lifted_for = if is_lifted { record.lifted_for + 1 } else { 0 };
            longest = longest.max(record.lifted_for);
        }
        self.require(longest <= LONGEST_LIFT, "7: a cordon stays off");
    }

    pub(super) fn check_what_is_left(&self, id: &str, end: &NodeEnd, cluster: &Cluster) {
        let (run, name) = (&self.runs[id], &end.outcome.subject.name);
        let (holder, Some(record)) = (run.request.holder(), run.nodes.get(name)) else { return };
        let found = node(cluster, name).filter(|node| run.machines.get(name) == Some(&node.meta.uid));
        let is_idle =
            |node: &Node| holds(node).iter().any(|hold| hold.holder == holder && hold.run.is_none());
        let has_a_hold = found.is_some_and(|node| {
            has_the_lease(node, id) || (record.has_made_the_hold && !record.is_lost && is_idle(node))
        });
        // Another run of the holder may have come to rely on the pause.
        let is_alone = self.runs.values().filter(|other| other.request.holder() == holder).count() == 1;
        let has_a_pause =
            is_alone && record.has_paused_the_pool && paused_for(holder, cluster).contains(name);
        let is_named = end.result < NodeResult::NotBegun && !end.outcome.report.hints.is_empty();
        self.require(!has_a_hold || is_named, &format!("6: {name} keeps a hold unsaid"));
        self.require(!has_a_pause || is_named, &format!("6: the pool stays paused for {name} unsaid"));
    }
}
