//! The fleet at a glance: the nodes that need attention, and a summary of the rest.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{SubjectItem, Tally, Trouble};
use crate::claim::{Hold, Skips, Subject};
use crate::diagnose::{Assessment, Verdict};
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Kind, Node, Pool, View};
use crate::transition::{Stop, Targets};

pub(crate) struct Status {
    /// The most urgent first.
    pub items: Vec<SubjectItem>,
    pub fleet: Fleet,
}

/// Over all the nodes that were asked about, listed or not.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fleet {
    pub node_count: usize,
    pub pool_count: usize,
    /// The number of nodes with each verdict.
    pub verdicts: BTreeMap<Verdict, usize>,
    /// The nodes that nobody claims, and that may take no work all the same.
    pub free_with_trouble: BTreeMap<Trouble, Tally>,
    /// For each driver, the number of nodes in each state.
    pub upgrades: BTreeMap<Driver, BTreeMap<String, usize>>,
    /// For each driver, the number of nodes that have its skip label.
    pub skipped: BTreeMap<Driver, usize>,
    pub named_skips: Vec<NamedSkip>,
    /// The pools that have a claim.
    pub pools: Vec<SubjectItem>,
}

/// One holder's skip, for one reason, on however many nodes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct NamedSkip {
    pub holder: String,
    pub reason: String,
    pub nodes: Tally,
}

impl Fleet {
    fn count_skips(&mut self, node: &Node) {
        for driver in Driver::ALL.into_iter().filter(|driver| driver.is_skipped(node)) {
            *self.skipped.entry(driver).or_default() += 1;
        }
        for Hold { holder, reason, .. } in Skips::named(&node.meta) {
            let skips = &mut self.named_skips;
            match skips.iter_mut().find(|known| known.holder == holder && known.reason == reason) {
                Some(known) => known.nodes.add(node),
                None => skips.push(NamedSkip {
                    holder,
                    reason,
                    nodes: Tally { count: 1, names: vec![node.name().to_owned()] },
                }),
            }
        }
    }
}

impl Status {
    /// Lists the free nodes too with `all`, or if they were named.
    pub fn of(targets: &Targets, all: bool, view: &View) -> Result<Status, Stop> {
        let subjects = targets.resolve(view)?;
        let is_named = matches!(targets, Targets::Named(_));
        let mut fleet = Fleet::default();
        let mut items = Vec::new();
        for subject in subjects {
            let assessment = Assessment::of(subject, view);
            if all || is_named || assessment.verdict != Verdict::Free {
                items.push(SubjectItem::of(&assessment, view));
            }
            let Some(node) = subject.node() else { continue };
            fleet.node_count += 1;
            fleet.count_skips(node);
            *fleet.verdicts.entry(assessment.verdict).or_default() += 1;
            if assessment.verdict == Verdict::Free
                && let Some(trouble) = Trouble::of(node, view)
            {
                fleet.free_with_trouble.entry(trouble).or_default().add(node);
            }
            for (driver, state) in Driver::ALL.map(|driver| (driver, driver.state(node))) {
                if state != State::Unlabelled {
                    *fleet.upgrades.entry(driver).or_default().entry(state.name().to_owned()).or_default() +=
                        1;
                }
            }
        }
        items.sort_by_key(|item| urgency(item.verdict));
        let mut pools = Status::pools(view);
        fleet.pool_count = pools.len();
        pools.retain(|pool| {
            pool.verdict != Verdict::Free && (!is_named || items.iter().any(|item| item.pool == pool.pool))
        });
        Ok(Status { items, fleet: Fleet { pools, ..fleet } })
    }

    pub fn pools(view: &View) -> Vec<SubjectItem> {
        let pools = view.all::<Pool>(Kind::Pool).items;
        let item = |pool| SubjectItem::of(&Assessment::of(Subject::Pool(pool), view), view);
        pools.into_iter().map(item).collect()
    }
}

/// What a watch has to tell.
pub(crate) struct News {
    pub changed: Vec<SubjectItem>,
    /// The names that are no longer listed.
    pub missing: Vec<String>,
}

impl News {
    /// A free node that is seen for the first time is news only with `lists_free`.
    pub fn between(before: &[SubjectItem], after: &[SubjectItem], lists_free: bool) -> Self {
        let mut known: BTreeMap<_, _> = before.iter().map(|item| (&item.name, item)).collect();
        let is_news = |item: &&SubjectItem| match known.remove(&item.name) {
            Some(earlier) => earlier.differs_from(item),
            None => lists_free || item.verdict != Verdict::Free,
        };
        let changed = after.iter().filter(is_news).cloned().collect();
        News { changed, missing: known.into_keys().cloned().collect() }
    }
}

/// What is unprotected comes first, then what can be freed, then what needs a person's judgement.
fn urgency(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Exposed => 0,
        Verdict::Orphaned => 1,
        Verdict::Unverified => 2,
        Verdict::Held => 3,
        Verdict::Free => 4,
    }
}
