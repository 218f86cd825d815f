//! `--max-unavailable` and `--per`. They count every unavailable node, whoever caused it.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use crate::claim::{Ledger, Subject};
use crate::diagnose::Assessment;
use crate::plan::Hint;
use crate::rules::pool::is_mid_update;
use crate::snapshot::{Gap, Kind, Labels, Node, Query, View};
use crate::transition::{Report, Stop};
use crate::words::{first_of, join};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadBudget {
    #[error("a budget of 0 would let no node begin; give at least 1")]
    Zero,
    #[error("expected a number of nodes, or a percentage up to 100%, such as 3 or 10%")]
    Amount,
    #[error("expected a label's key, or KEY=N with a number of nodes, such as topology.kubernetes.io/zone=2")]
    Label,
}

fn positive(text: &str, otherwise: BadBudget) -> Result<usize, BadBudget> {
    match text.parse() {
        Ok(0) => Err(BadBudget::Zero),
        parsed => parsed.map_err(|_| otherwise),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MaxUnavailable {
    Nodes(usize),
    Percent(usize),
}

impl FromStr for MaxUnavailable {
    type Err = BadBudget;

    fn from_str(text: &str) -> Result<Self, BadBudget> {
        let Some(percent) = text.strip_suffix('%') else {
            return positive(text, BadBudget::Amount).map(MaxUnavailable::Nodes);
        };
        match positive(percent, BadBudget::Amount)? {
            percent @ ..=100 => Ok(MaxUnavailable::Percent(percent)),
            _ => Err(BadBudget::Amount),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PerLabel {
    key: String,
    most: usize,
}

impl FromStr for PerLabel {
    type Err = BadBudget;

    fn from_str(text: &str) -> Result<Self, BadBudget> {
        let (key, most) = text.split_once('=').unwrap_or((text, "1"));
        if key.is_empty() {
            return Err(BadBudget::Label);
        }
        Ok(PerLabel { key: key.to_owned(), most: positive(most, BadBudget::Label)? })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Budgets {
    selected: Arc<BTreeSet<String>>,
    max_unavailable: Option<MaxUnavailable>,
    per: Vec<PerLabel>,
}

/// Nodes of which at most `most` may be unavailable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BudgetGroup<'a> {
    /// A label's key and value. `None` is the selected nodes.
    domain: Option<(&'a str, Option<&'a str>)>,
    pub most: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BudgetUser {
    /// This run is at work on it, whether or not its cordon shows yet.
    Ours,
    /// It failed in this run, and counts even if it has been deleted since.
    Failed,
    /// Another run that is alive has it.
    OtherRun,
    Other,
}

/// The unavailable nodes of each group.
pub(super) struct Usage<'a> {
    budgets: &'a Budgets,
    users: BTreeMap<BudgetGroup<'a>, BTreeMap<&'a str, BudgetUser>>,
}

impl Budgets {
    pub fn new(max_unavailable: Option<MaxUnavailable>, per: Vec<PerLabel>) -> Self {
        Budgets { selected: Arc::default(), max_unavailable, per }
    }

    pub(super) fn among(self, selected: BTreeSet<String>) -> Self {
        Budgets { selected: Arc::new(selected), ..self }
    }

    fn most_of_the_selected(&self) -> Option<usize> {
        Some(match self.max_unavailable? {
            MaxUnavailable::Nodes(nodes) => nodes,
            MaxUnavailable::Percent(percent) => (self.selected.len() * percent / 100).max(1),
        })
    }

    /// Among the selected nodes, and for the first label.
    #[cfg(test)]
    pub(super) fn limits(&self) -> (Option<usize>, Option<usize>) {
        (self.most_of_the_selected(), self.per.first().map(|per| per.most))
    }

    pub fn is_empty(&self) -> bool {
        self.max_unavailable.is_none() && self.per.is_empty()
    }

    /// A misspelt label would quietly make all nodes one group.
    pub fn check(&self, view: &View) -> Result<(), Stop> {
        if self.is_empty() {
            return Ok(());
        }
        let nodes = view.all::<Node>(Kind::Node).complete()?;
        let is_unused = |per: &&PerLabel| nodes.iter().all(|node| node.meta.label(&per.key).is_none());
        let Some(PerLabel { key, .. }) = self.per.iter().find(is_unused) else { return Ok(()) };
        let report =
            Report::new(format!("no node has the label {key}, which --per names. Nothing was changed."));
        Err(Stop::failed(report.hint(Hint::look(["get", "nodes", "--show-labels"]).to("to see the labels"))))
    }

    /// For the plan.
    pub fn describe(&self) -> Option<String> {
        let selected =
            self.most_of_the_selected().map(|most| format!("{most} of the {} selected", self.selected.len()));
        let per = self.per.iter().map(|per| format!("{} for each {}", per.most, per.key));
        let limits = join(selected.into_iter().chain(per));
        (!self.is_empty()).then(|| format!("Nodes that may be unavailable at once: {limits}."))
    }

    pub(super) fn groups_of<'a>(
        &'a self,
        name: &str,
        labels: &'a Labels,
    ) -> impl Iterator<Item = BudgetGroup<'a>> + use<'a> {
        let most = self.most_of_the_selected().filter(|_| self.selected.contains(name));
        let domain = |per: &'a PerLabel| BudgetGroup {
            domain: Some((&per.key, labels.get(&per.key))),
            most: per.most,
        };
        most.map(|most| BudgetGroup { domain: None, most }).into_iter().chain(self.per.iter().map(domain))
    }

    /// Of the nodes that the cluster shows to be unavailable.
    pub(super) fn usage<'a, 'v: 'a>(&'a self, view: &View<'v>) -> Result<Usage<'a>, Gap> {
        let mut usage = Usage { budgets: self, users: BTreeMap::new() };
        if self.is_empty() {
            return Ok(usage);
        }
        let is_unavailable = |node: &Node| {
            // The claims of a cordoned node depend on the clock, which would make the census start over.
            let is_claimed =
                || view.node(node.name()).found().is_some_and(|node| why_unavailable(node, view).is_some());
            Ok([node.bit.on || is_claimed()])
        };
        let [unavailable] =
            &*view.census("unavailable".to_owned(), &Query::all(Kind::Node), is_unavailable)?;
        for node in view.nodes(unavailable) {
            let ledger = Ledger::of(&node.meta).unwrap_or_default();
            let is_at_work = ledger.active().any(|hold| hold.has_a_live_run(view));
            usage.add(
                node.name(),
                &node.meta.labels,
                if is_at_work { BudgetUser::OtherRun } else { BudgetUser::Other },
            );
        }
        Ok(usage)
    }
}

pub(super) fn why_unavailable<'a>(node: &'a Node, view: &View<'a>) -> Option<String> {
    let assessment = Assessment::of(Subject::Node(node), view);
    let mut causes: Vec<_> = assessment.holders().map(|claim| claim.id.to_string()).collect();
    if causes.is_empty() && node.bit.on {
        causes.push("an orphaned cordon".to_owned());
    }
    if assessment.ledger.active().any(|hold| hold.failure.is_some()) {
        causes.push("failed".to_owned());
    }
    if causes.is_empty() && is_mid_update(node) {
        causes.push("about to be updated".to_owned());
    }
    if !node.is_ready() {
        causes.push("not Ready".to_owned());
    }
    (!causes.is_empty()).then(|| join(causes))
}

impl<'a> Usage<'a> {
    pub fn add(&mut self, name: &'a str, labels: &'a Labels, user: BudgetUser) {
        for group in self.budgets.groups_of(name, labels) {
            self.users.entry(group).or_default().insert(name, user);
        }
    }

    pub fn users(&self, group: BudgetGroup<'a>) -> impl Iterator<Item = (&'a str, BudgetUser)> {
        self.users.get(&group).into_iter().flatten().map(|(name, user)| (*name, *user))
    }

    /// The other nodes that `name` competes with. One that was unavailable already takes nothing away by its
    /// cordon, so it competes only with those that are being worked on.
    pub fn rivals(
        &self,
        group: BudgetGroup<'a>,
        name: &str,
        was_available: bool,
    ) -> impl Iterator<Item = &'a str> {
        let is_a_rival = move |(other, user): &(&str, BudgetUser)| {
            *other != name && (was_available || matches!(user, BudgetUser::Ours | BudgetUser::OtherRun))
        };
        self.users(group).filter(is_a_rival).map(|(other, _)| other)
    }

    /// The groups that have no room for the node.
    pub fn full_for(&self, node: &'a Node, was_available: bool) -> Vec<BudgetGroup<'a>> {
        let groups = self.budgets.groups_of(node.name(), &node.meta.labels);
        groups
            .filter(|group| self.rivals(*group, node.name(), was_available).nth(group.most - 1).is_some())
            .collect()
    }

    pub fn failed_in(&self, group: BudgetGroup<'a>) -> usize {
        self.users(group).filter(|(_, user)| *user == BudgetUser::Failed).count()
    }

    /// Whether the group would have room for one more if `name` were given back.
    pub fn has_room_without(&self, group: BudgetGroup<'a>, name: &str) -> bool {
        self.rivals(group, name, true).count() < group.most
    }

    pub fn explain(&self, group: BudgetGroup<'a>, view: &View) -> String {
        let budget = match group.domain {
            None => format!("--max-unavailable {}", group.most),
            Some((key, Some(value))) => format!("the budget of {} for {key}={value}", group.most),
            Some((key, None)) => format!("the budget of {} for nodes without {key}", group.most),
        };
        let (ours, others): (Vec<_>, Vec<_>) =
            self.users(group).partition(|(_, user)| *user == BudgetUser::Ours);
        let named = others.iter().map(|(name, _)| {
            let why = view.node(name).found().and_then(|node| why_unavailable(node, view));
            format!("{name} ({})", why.as_deref().unwrap_or("failed"))
        });
        let others = (!others.is_empty()).then(|| first_of(others.len(), named));
        let users: Vec<_> =
            others.into_iter().chain((!ours.is_empty()).then(|| "this run".to_owned())).collect();
        format!("{budget} is used up by {}", users.join(" and by "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_rounds_down_to_at_least_one_node() {
        for (text, nodes, most) in [("10%", 59, 5), ("10%", 3, 1), ("100%", 7, 7), ("9", 3, 9)] {
            let selected = (0..nodes).map(|number| format!("n{number}")).collect();
            assert_eq!(
                Budgets::new(text.parse().ok(), Vec::new()).among(selected).most_of_the_selected(),
                Some(most)
            );
        }
    }

    #[test]
    fn a_budget_that_allows_nothing_or_makes_no_sense_is_an_error() {
        assert!(
            ["0", "0%", "101%", "-1", "1.5", ""].iter().all(|text| text.parse::<MaxUnavailable>().is_err())
        );
        assert!(["rack=0", "rack=a", "=1", ""].iter().all(|text| text.parse::<PerLabel>().is_err()));
    }
}
