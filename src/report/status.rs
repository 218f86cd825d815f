//! The fleet at a glance: the nodes that need attention, and a summary of the rest.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Filter, GpuCount, RolloutItem, SubjectItem, Tally};
use crate::claim::{Hold, Skips, Subject};
use crate::diagnose::{Assessment, Symptoms, Trouble, Verdict};
use crate::rules::drain::pods_left;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Kind, Node, Pool, Query, View};
use crate::transition::{Stop, Targets};

pub(crate) struct Status {
    /// The most urgent first.
    pub items: Vec<SubjectItem>,
    pub fleet: Fleet,
    /// The nodes that the filter leaves out only because their age is not known.
    pub of_unknown_age: Vec<String>,
}

/// What `status` lists.
#[derive(Clone, Default)]
pub(crate) struct Listed {
    /// The free nodes too.
    pub all: bool,
    pub filter: Filter,
    /// The keys of the labels to show.
    pub labels: Vec<String>,
    /// Count the pods that are left on each cordoned node.
    pub counts_pods: bool,
    /// Look up between which driver versions each upgrade goes.
    pub shows_versions: bool,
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
    /// Those of `run` that have a hold left.
    pub rollouts: Vec<RolloutItem>,
    /// The nodes that nobody holds, and that doctor reports since they give no service, or too little.
    pub unusable: Tally,
    /// The held nodes that need nobody: their holds have not expired, and their programs are not late.
    pub as_planned: usize,
    pub gpus: GpuCount,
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

fn add_up<K: Ord + Clone, N: std::ops::AddAssign + Default + Copy>(
    sum: &mut BTreeMap<K, N>,
    more: &BTreeMap<K, N>,
) {
    more.iter().for_each(|(key, number)| *sum.entry(key.clone()).or_default() += *number);
}

impl Fleet {
    /// Takes in another cluster's.
    pub fn add(&mut self, other: &Fleet) {
        self.node_count += other.node_count;
        self.pool_count += other.pool_count;
        add_up(&mut self.verdicts, &other.verdicts);
        for (trouble, tally) in &other.free_with_trouble {
            self.free_with_trouble.entry(*trouble).or_default().merge(tally);
        }
        for (driver, states) in &other.upgrades {
            add_up(self.upgrades.entry(*driver).or_default(), states);
        }
        add_up(&mut self.skipped, &other.skipped);
        self.named_skips.extend(other.named_skips.iter().cloned());
        self.rollouts.extend(other.rollouts.iter().cloned());
        self.unusable.merge(&other.unusable);
        self.gpus.lost += other.gpus.lost;
        self.as_planned += other.as_planned;
        self.gpus.total += other.gpus.total;
        self.gpus.out_of_service += other.gpus.out_of_service;
        add_up(&mut self.gpus.by_holder, &other.gpus.by_holder);
        self.pools.extend(other.pools.iter().cloned());
    }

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
    /// A free node is listed too if it was named.
    pub fn of(targets: &Targets, listed: &Listed, view: &View) -> Result<Status, Stop> {
        if let Targets::Matching(selector) = targets {
            Assessment::look_ahead(Query::all(Kind::Node).labelled(selector.clone()), view);
        }
        let subjects = targets.resolve(view)?;
        let is_named = matches!(targets, Targets::Named(_));
        let mut fleet = Fleet::default();
        let (mut items, mut of_unknown_age) = (Vec::new(), Vec::new());
        let all = listed.all || listed.filter.verdicts.contains(&Verdict::Free);
        for subject in subjects {
            let assessment = Assessment::of(subject, view);
            if all || is_named || assessment.verdict != Verdict::Free {
                let label = |key: &String| Some((key.clone(), subject.meta().label(key)?.to_owned()));
                let labels = listed.labels.iter().filter_map(label).collect();
                let drained = subject.node().filter(|node| listed.counts_pods && node.bit.on);
                let pods_left =
                    drained.and_then(|node| Some(view.optional(|| pods_left(node, view)).ok()?.len()));
                let mut item = SubjectItem { labels, pods_left, ..SubjectItem::of(&assessment, view) };
                if listed.shows_versions {
                    item = item.with_versions(subject, view);
                }
                match listed.filter.admits(&item, view.now()) {
                    Some(true) => items.push(item),
                    Some(false) => {}
                    None => of_unknown_age.push(item.name),
                }
            }
            let Some(node) = subject.node() else { continue };
            fleet.node_count += 1;
            fleet.count_skips(node);
            let is_live = |hold: &&Hold| RolloutItem::count(&mut fleet.rollouts, hold, view);
            let live: Vec<_> = assessment.ledger.active().filter(is_live).map(Hold::id).collect();
            fleet.as_planned += usize::from(assessment.goes_as_planned(&live, view));
            let symptoms = Symptoms::of_the_node_alone(node, view);
            let unusable =
                if assessment.verdict == Verdict::Free { symptoms.lasting(node, view) } else { None };
            if unusable.is_some() {
                fleet.unusable.add(node);
            }
            fleet.gpus.add(node, &assessment, unusable, view);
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
        Ok(Status { items, fleet: Fleet { pools, ..fleet }, of_unknown_age })
    }

    pub fn mark_with(&mut self, context: Option<&str>) {
        let all = self.items.iter_mut().chain(&mut self.fleet.pools);
        all.for_each(|item| item.context = context.map(str::to_owned));
    }

    /// Of several clusters as one.
    pub fn sum<'a>(all: impl IntoIterator<Item = &'a mut Status>) -> (Vec<SubjectItem>, Fleet) {
        let (mut items, mut fleet) = (Vec::new(), Fleet::default());
        for status in all {
            items.append(&mut status.items);
            fleet.add(&status.fleet);
        }
        items.sort_by_key(|item| urgency(item.verdict));
        (items, fleet)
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
    /// The two times are those of the two lists. A node that has just left the filter is news once more.
    pub fn between(
        before: &[SubjectItem],
        after: &[SubjectItem],
        listed: &Listed,
        [then, now]: [Timestamp; 2],
    ) -> Self {
        let admits = |item: &SubjectItem, time| listed.filter.admits(item, time) == Some(true);
        let lists_free = listed.all || listed.filter.verdicts.contains(&Verdict::Free);
        let mut known: BTreeMap<_, _> = before.iter().map(|item| (&item.name, item)).collect();
        let is_news = |item: &&SubjectItem| match known.remove(&item.name) {
            Some(earlier) if admits(earlier, then) => earlier.differs_from(item),
            Some(_) => admits(item, now),
            None => (lists_free || item.verdict != Verdict::Free) && admits(item, now),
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
