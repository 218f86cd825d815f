//! The scheduler: from one snapshot to the nodes that may begin.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::budgets::{BudgetGroup, Usage};
use super::{Budgets, Rivals, RunEnd};
use crate::snapshot::{Gap, Node, View};
use crate::transition::run::Eligibility;
use crate::transition::{NodeRun, Report};
use crate::words::some_of;

/// Where a run stands.
pub(crate) struct RunQueue<'q> {
    pub budgets: &'q Budgets,
    pub max_parallel: usize,
    /// The nodes that have not begun, in the order in which they were named.
    pub waiting: Vec<&'q NodeRun>,
    /// Those of them whose gate is not to be asked again yet.
    pub deferred: BTreeSet<String>,
    /// Their cordons may not show in the snapshot yet.
    pub under_way: BTreeSet<String>,
    /// The nodes that this run has given up on.
    pub failed: BTreeSet<String>,
    pub rivals: &'q Rivals,
}

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub begin: Vec<NodeRun>,
    /// The nodes that need no work any more.
    pub needless: Vec<(String, Report)>,
    /// Why a free place stays free, if it is not just for this run's own nodes under way.
    pub obstacles: Vec<String>,
    /// This run's own failed nodes keep every other from beginning, so waiting is of no use.
    pub is_stuck: bool,
    /// The last renewal of each other run that has one of the waiting nodes.
    pub renewals: BTreeMap<String, Option<Timestamp>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Idle,
    /// It has pods to wait for.
    Busy,
    /// It may keep its place for ever: it is not Ready, or `--exclusive` will wait for its holders.
    Last,
}

struct Candidate<'a> {
    rank: Rank,
    node: &'a Node,
    run: &'a NodeRun,
    /// A run that had the node, and has ended.
    predecessor: Option<(String, RunEnd)>,
}

impl RunQueue<'_> {
    pub fn schedule(&self, view: &View) -> Result<Schedule, Gap> {
        let mut schedule = Schedule::default();
        let mut usage = self.budgets.usage(&self.under_way, view)?;
        let mut admitted = self.under_way.clone();
        let candidates = self.candidates(view, &mut schedule)?;
        let mut may_yet_go = !schedule.obstacles.is_empty();
        let mut others_go_first = false;
        let mut full = BTreeSet::new();
        for Candidate { rank, node, run, predecessor } in candidates {
            if admitted.len() >= self.max_parallel {
                schedule.obstacles.clear();
                return Ok(schedule);
            }
            let groups = usage.full_for(node);
            let is_deferred = self.deferred.contains(node.name());
            may_yet_go |= !groups.iter().any(|group| self.is_used_up_by_failures(*group, &usage));
            if groups.is_empty() && !is_deferred && !(rank == Rank::Last && others_go_first) {
                schedule.begin.push(run.admitted(self.budgets, predecessor, admitted.clone()));
                admitted.insert(node.name().to_owned());
                usage.reserve(node);
            }
            // Ready nodes that wait for a budget do not hold up the last ones once all else is at rest,
            // since those may be what uses it up.
            others_go_first |= rank != Rank::Last && (groups.is_empty() || !admitted.is_empty());
            full.extend(groups);
        }
        schedule.is_stuck = !full.is_empty() && !may_yet_go && self.under_way.is_empty();
        full.retain(|group| !usage.is_only_ours(*group));
        schedule.obstacles.extend(full.into_iter().map(|group| usage.explain(group)));
        Ok(schedule)
    }

    fn is_used_up_by_failures<'a>(&self, group: BudgetGroup<'a>, usage: &Usage<'a>) -> bool {
        usage.users(group).filter(|name| self.failed.contains(*name)).count() >= group.most
    }

    /// The waiting nodes that are ours to take, best first. The others are noted in `schedule`.
    fn candidates<'a, 'v: 'a>(
        &'a self,
        view: &View<'v>,
        schedule: &mut Schedule,
    ) -> Result<Vec<Candidate<'a>>, Gap> {
        let (mut candidates, mut taken) = (Vec::new(), Vec::new());
        if let Some(wait) = self.waiting.first().and_then(|run| run.work.pod_wait.as_ref()) {
            wait.look_at_all(view);
        }
        for run in &self.waiting {
            let name = &run.subject().name;
            let (node, predecessor) = match run.eligibility(view)? {
                Eligibility::Needless(why) => {
                    schedule.needless.push((name.clone(), Report::new(why)));
                    continue;
                }
                Eligibility::Open(node) => (node, None),
                Eligibility::Taken(node, rival) => {
                    let renewed = schedule.renewals.entry(rival.clone());
                    renewed.or_insert_with(|| RunEnd::last_renewal(&rival, view));
                    let Some(ended) = self.rivals.ended(&rival, view.now()) else {
                        taken.push(name);
                        continue;
                    };
                    (node, Some((rival, ended)))
                }
            };
            let rank = match &run.work.pod_wait {
                _ if !node.is_ready() || run.would_wait_for_holders(node, view) => Rank::Last,
                Some(wait) if wait.is_busy(name, view) => Rank::Busy,
                _ => Rank::Idle,
            };
            candidates.push(Candidate { rank, node, run, predecessor });
        }
        if !taken.is_empty() {
            let nodes = some_of(taken);
            schedule
                .obstacles
                .push(format!("another run has {nodes}; this run takes over if that one is silent for 30s"));
        }
        candidates.sort_by_key(|candidate| candidate.rank);
        Ok(candidates)
    }
}
