//! The order in which a run that drains will take its nodes, and the forecast of just that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::budgets::BudgetGroup;
use super::options::RunOptions;
use super::plan::RunPlan;
use crate::forecast::{DrainOrder, Effect, Forecast, nodes_of_each_group};
use crate::rules::drain::DrainRules;
use crate::snapshot::{Node, View};
use crate::transition::Outcome;

/// What a plan takes over from its forecast.
pub(crate) struct Outlook {
    pub forecast: Forecast,
    /// The names of the nodes, in their order.
    order: Vec<String>,
    /// The nodes of each group that fit into one wave.
    companions: Vec<Arc<[String]>>,
}

impl RunPlan {
    /// `previews` tell which nodes are left out.
    pub fn outlook(&self, rules: &DrainRules, previews: &[Outcome], view: &View) -> Outlook {
        let going: BTreeSet<&str> = previews
            .iter()
            .filter(|one| one.report.left.is_none())
            .map(|one| one.subject.name.as_str())
            .collect();
        let mut nodes = Vec::new();
        let mut late = BTreeSet::new();
        for task in self.nodes.iter().map(|planned| &planned.task).filter(|task| going.contains(task.name()))
        {
            let Some(node) = view.node(task.name()).found() else { continue };
            let has_pods =
                self.options().pod_wait.as_ref().is_some_and(|wait| wait.is_busy(node.name(), view));
            if has_pods || task.symptom.is_some() || !node.is_ready() {
                late.insert(node.name());
            }
            nodes.push(node);
        }
        let groups = nodes_of_each_group(&nodes, rules, view);
        let mut waves = self.waves(&nodes, &groups, &late);
        let mut forecast = Forecast::of(&DrainOrder::rollout(waves.clone()), rules, view);
        // The nodes that would not drain go last, which changes what the others meet.
        let blocked = blocked_nodes(&forecast);
        late.extend(nodes.iter().map(|node| node.name()).filter(|name| blocked.contains(name)));
        let corrected = self.waves(&nodes, &groups, &late);
        if names(&corrected) != names(&waves) {
            waves = corrected;
            forecast = Forecast::of(&DrainOrder::rollout(waves.clone()), rules, view);
        }
        Outlook { forecast, order: names(&waves), companions: companions(&groups, &waves) }
    }

    /// The nodes of a group come together, where the first of them stood.
    fn waves<'a>(
        &self,
        nodes: &[&'a Node],
        groups: &[Vec<&'a Node>],
        late: &BTreeSet<&str>,
    ) -> Vec<Vec<&'a Node>> {
        let group_of: HashMap<&str, &[&Node]> =
            groups.iter().flat_map(|group| group.iter().map(|node| (node.name(), &group[..]))).collect();
        let mut batches: Vec<&[&Node]> = Vec::new();
        for node in nodes {
            match group_of.get(node.name()) {
                Some(group) if group[0].name() == node.name() => batches.push(group),
                Some(_) => {}
                None => batches.push(std::slice::from_ref(node)),
            }
        }
        batches.sort_by_key(|batch| batch.iter().any(|node| late.contains(node.name())));
        let mut packer =
            Packer { options: self.options(), waves: Vec::new(), first_open: 0, usage: BTreeMap::new() };
        for batch in batches {
            packer.add(batch);
        }
        packer.waves
    }

    /// Takes the nodes in the order that was forecast.
    pub fn adopt(&mut self, outlook: &Outlook) {
        let positions: HashMap<&str, usize> =
            outlook.order.iter().enumerate().map(|(position, name)| (name.as_str(), position)).collect();
        self.nodes.sort_by_key(|planned| positions.get(planned.task.name()).copied());
        let blocked = blocked_nodes(&outlook.forecast);
        let surges = Arc::new(outlook.forecast.surges.clone());
        let companions: HashMap<&str, &Arc<[String]>> = outlook
            .companions
            .iter()
            .flat_map(|all| all.iter().map(move |name| (name.as_str(), all)))
            .collect();
        for task in self.nodes.iter_mut().map(|planned| &mut planned.task) {
            task.must_wait = blocked.contains(task.name());
            task.companions = companions.get(task.name()).map(|all| Arc::clone(all));
            task.surges = Arc::clone(&surges);
        }
    }
}

fn blocked_nodes(forecast: &Forecast) -> BTreeSet<&str> {
    let blocked = forecast.consequences.iter().filter(|one| one.effect == Effect::Blocked);
    blocked.flat_map(|one| one.pods.values()).map(String::as_str).collect()
}

fn names(waves: &[Vec<&Node>]) -> Vec<String> {
    waves.iter().flatten().map(|node| node.name().to_owned()).collect()
}

fn companions(groups: &[Vec<&Node>], waves: &[Vec<&Node>]) -> Vec<Arc<[String]>> {
    let mut wave_of = HashMap::new();
    for (number, wave) in waves.iter().enumerate() {
        wave_of.extend(wave.iter().map(|node| (node.name(), number)));
    }
    let mut found = Vec::new();
    for group in groups {
        if group.iter().all(|node| wave_of.get(node.name()) == wave_of.get(group[0].name())) {
            found.push(group.iter().map(|node| node.name().to_owned()).collect());
        }
    }
    found
}

/// Puts each node into the first wave that `--max-parallel` and the budgets allow.
struct Packer<'a, 'o> {
    options: &'o RunOptions,
    waves: Vec<Vec<&'a Node>>,
    /// The waves before this one are full.
    first_open: usize,
    /// For each budget: the last wave that uses it, and with how many nodes.
    usage: BTreeMap<BudgetGroup<'o>, (usize, usize)>,
}

impl<'a: 'o, 'o> Packer<'a, 'o> {
    fn add(&mut self, batch: &[&'a Node]) {
        let places = self.options.max_parallel.max(1);
        // A group begins in a wave that has a place for each of its nodes, or that is empty.
        let mut earliest = self.first_open;
        while self.waves.get(earliest).is_some_and(|wave| wave.len() + batch.len().min(places) > places) {
            earliest += 1;
        }
        for node in batch {
            let budgets: Vec<BudgetGroup> =
                self.options.budgets.groups_of(node.name(), &node.meta.labels).collect();
            let mut number = earliest;
            for budget in &budgets {
                if let Some((last, used)) = self.usage.get(budget) {
                    number = number.max(if *used < budget.most { *last } else { last + 1 });
                }
            }
            while self.waves.get(number).is_some_and(|wave| wave.len() >= places) {
                number += 1;
            }
            if number >= self.waves.len() {
                number = self.waves.len();
                self.waves.push(Vec::new());
            }
            self.waves[number].push(node);
            for budget in budgets {
                let usage = self.usage.entry(budget).or_insert((number, 0));
                *usage = (number, if usage.0 == number { usage.1 + 1 } else { 1 });
            }
        }
        while self.waves.get(self.first_open).is_some_and(|wave| wave.len() >= places) {
            self.first_open += 1;
        }
    }
}
