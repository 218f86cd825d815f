//! The fleet at a glance: the nodes that need attention, and a summary of the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Attention, Filter, GpuCount, RolloutItem, SubjectItem, Tally};
use crate::claim::{Hold, Skips, Subject};
use crate::diagnose::{
    Assessment, Examination, Explanation, Problem, Severity, Standing, Symptoms, Trouble, Verdict,
};
use crate::rules::drain::pods_left;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Kind, Node, ObjectRef, Pool, Query, View};
use crate::transition::{Stop, Targets};

pub(crate) struct Status {
    /// The most urgent first.
    pub items: Vec<SubjectItem>,
    pub fleet: Fleet,
    /// The nodes that the filter leaves out only because their age is not known.
    pub of_unknown_age: Vec<String>,
    /// The node or pool to look at first, listed or not.
    pub worst: Option<(Urgency, ObjectRef)>,
}

/// The least sorts first: what is unprotected, then the gravest finding, then work that has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Urgency {
    is_protected: bool,
    severity: Reverse<Option<Severity>>,
    goes_on: bool,
    verdict: u8,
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
    /// Judge each claim's progress and look for findings, which reads the objects around the nodes that are held or unwell.
    pub explains: bool,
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
    /// The nodes that doctor has a finding about.
    pub needing_attention: Tally,
    /// The same, of the pools.
    pub pools_needing_attention: usize,
    /// The summaries of those findings that name no node and no pool.
    #[serde(skip)]
    pub other_findings: Vec<String>,
    /// The held nodes that need nobody: their holds have not expired, and their programs are seen to move.
    pub as_planned: usize,
    /// The held nodes that have no finding, and no proof of progress either.
    pub unproven: usize,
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
        self.unproven += other.unproven;
        self.needing_attention.merge(&other.needing_attention);
        self.pools_needing_attention += other.pools_needing_attention;
        self.gpus.total += other.gpus.total;
        self.gpus.out_of_service += other.gpus.out_of_service;
        add_up(&mut self.gpus.by_holder, &other.gpus.by_holder);
        self.pools.extend(other.pools.iter().cloned());
    }

    fn count(&mut self, node: &Node, assessment: &Assessment, standing: Standing, view: &View) {
        self.node_count += 1;
        *self.verdicts.entry(assessment.verdict).or_default() += 1;
        match standing {
            Standing::NeedsAttention => self.needing_attention.add(node),
            Standing::AsPlanned => self.as_planned += 1,
            Standing::Unproven => self.unproven += 1,
            Standing::Free => {}
        }
        self.count_skips(node);
        for hold in assessment.ledger.active() {
            RolloutItem::count(&mut self.rollouts, hold, view);
        }
        let symptoms = Symptoms::of_the_node_alone(node, view);
        let is_free = assessment.verdict == Verdict::Free;
        let lasting = if is_free { symptoms.lasting(node, view) } else { None };
        // A node with a bad condition still takes work.
        let unusable = lasting.filter(|symptom| !matches!(symptom.problem, Problem::BadCondition(_)));
        if unusable.is_some() {
            self.unusable.add(node);
        }
        self.gpus.add(node, assessment, unusable, view);
        if is_free && let Some(trouble) = Trouble::of(node, view) {
            self.free_with_trouble.entry(trouble).or_default().add(node);
        }
        for driver in Driver::ALL {
            let state = driver.state(node);
            if state != State::Unlabelled {
                *self.upgrades.entry(driver).or_default().entry(state.name().to_owned()).or_default() += 1;
            }
        }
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

impl Listed {
    fn item_of<'a>(&self, assessment: &Assessment<'a>, view: &View<'a>) -> SubjectItem {
        let subject = assessment.subject;
        let mut item = SubjectItem::of(assessment, view);
        for key in &self.labels {
            item.labels.extend(subject.meta().label(key).map(|value| (key.clone(), value.to_owned())));
        }
        if let Some(node) = subject.node().filter(|node| self.counts_pods && node.bit.on) {
            item.pods_left = view.optional(|| pods_left(node, view)).ok().map(|pods| pods.len());
        }
        if self.shows_versions { item.with_versions(subject, view) } else { item }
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
        let assessments: Vec<_> = subjects.into_iter().map(|subject| Assessment::of(subject, view)).collect();
        let examination =
            if listed.explains { Examination::of_suspects(&assessments, view) } else { Arc::default() };
        let lists_free = is_named || listed.all || listed.filter.verdicts.contains(&Verdict::Free);
        let mut status =
            Status { items: Vec::new(), fleet: Fleet::default(), of_unknown_age: Vec::new(), worst: None };
        for assessment in &assessments {
            let explanation = Explanation::of(assessment, &examination, view);
            let standing = explanation.standing(assessment, view);
            if let Some(node) = assessment.subject.node() {
                status.fleet.count(node, assessment, standing, view);
            }
            if lists_free || assessment.verdict != Verdict::Free {
                let item = listed.item_of(assessment, view).explained_by(&explanation, assessment, view);
                match listed.filter.admits(&item, view.now()) {
                    Some(true) => status.items.push(item),
                    Some(false) => continue,
                    None => {
                        status.of_unknown_age.push(item.name);
                        continue;
                    }
                }
            } else if listed.filter.is_set() {
                continue;
            }
            status.weigh(assessment, &explanation, standing);
        }
        status.items.sort_by_key(Urgency::of_item);
        status.fleet.other_findings = examination.about_no_subject().map(|one| one.summary.clone()).collect();
        status.fleet.other_findings.dedup();
        status.add_pools(&examination, is_named, view);
        Ok(status)
    }

    /// Of named nodes, only their own pools count.
    fn add_pools(&mut self, examination: &Examination, is_named: bool, view: &View) {
        for pool in view.all::<Pool>(Kind::Pool).items {
            self.fleet.pool_count += 1;
            if is_named && self.items.iter().all(|item| item.pool.as_deref() != Some(pool.name())) {
                continue;
            }
            let assessment = Assessment::of(Subject::Pool(pool), view);
            let explanation = Explanation::of(&assessment, examination, view);
            let standing = explanation.standing(&assessment, view);
            self.fleet.pools_needing_attention += usize::from(standing == Standing::NeedsAttention);
            // A pool's trouble mostly comes from one of its nodes.
            if self.fleet.needing_attention.count == 0 {
                self.weigh(&assessment, &explanation, standing);
            }
            if assessment.verdict != Verdict::Free {
                let item = SubjectItem::of(&assessment, view).explained_by(&explanation, &assessment, view);
                self.fleet.pools.push(item);
            }
        }
    }

    /// Keeps the subject if it is the worst so far. What goes as planned needs no look.
    fn weigh(&mut self, assessment: &Assessment, explanation: &Explanation, standing: Standing) {
        if matches!(standing, Standing::Free | Standing::AsPlanned) {
            return;
        }
        let urgency = Urgency::of(assessment.verdict, Attention::of(explanation).as_ref());
        if self.worst.as_ref().is_none_or(|(worst, _)| urgency < *worst) {
            self.worst = Some((urgency, assessment.subject.reference()));
        }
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
        items.sort_by_key(Urgency::of_item);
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

impl Urgency {
    fn of_item(item: &SubjectItem) -> Self {
        Urgency::of(item.verdict, item.attention.as_ref())
    }

    fn of(verdict: Verdict, attention: Option<&Attention>) -> Self {
        Urgency {
            is_protected: verdict != Verdict::Exposed,
            severity: Reverse(attention.map(|attention| attention.severity)),
            goes_on: attention.is_none_or(|attention| !attention.stops_work),
            // What can be freed comes before what needs a person's judgement.
            verdict: match verdict {
                Verdict::Exposed | Verdict::Orphaned => 0,
                Verdict::Unverified => 1,
                Verdict::Held => 2,
                Verdict::Free => 3,
            },
        }
    }
}
