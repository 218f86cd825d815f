//! Whether the replacements of one drain find nodes, and what that does to their budgets.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::bounds::Relocation;
use super::leavers::{Leavers, headroom};
use super::neighbours::{Census, Presence};
use super::node_table::{Misfit, NodeTable};
use super::orders::{How, Orders, Player, Prospect};
use crate::rules::workload::Workload;
use crate::snapshot::{Needs, Node, Pod, PodDisruptionBudget};
use crate::words::{count, some_of};

/// Beyond these, a search would not end in time, and the bounds alone decide.
const MOST_PLAYERS: usize = 24;
const MOST_NODES: usize = 24;
const LAYOUTS_OF_A_SEARCH: usize = 30_000;
const LAYOUTS_OF_A_COMMAND: usize = 400_000;
const MOST_VICTIMS: usize = 10;

/// What all the drains of one command share.
pub(super) struct Scheduler<'a> {
    pub table: NodeTable<'a>,
    census: Census<'a>,
    layouts_left: Cell<usize>,
    lowest_priority: i32,
}

/// A workload that may be left short.
#[derive(Default)]
pub(super) struct Shortage<'a> {
    pub prospect: Prospect,
    pub why: String,
    pub budget: Option<&'a PodDisruptionBudget>,
    /// The pods that its replacements may preempt.
    pub victims: Vec<&'a Pod>,
}

#[derive(Default)]
pub(super) struct Placement<'a> {
    pub shortages: BTreeMap<Workload, Shortage<'a>>,
    /// The groups whose replacement would have to wait until their old pod is gone.
    pub in_their_own_way: BTreeSet<usize>,
}

impl<'a> Scheduler<'a> {
    pub fn new(table: NodeTable<'a>) -> Self {
        let priorities = table.pods.iter().flatten().flat_map(|pod| &pod.needs).map(|needs| needs.priority);
        let lowest_priority = priorities.min().unwrap_or_default();
        Scheduler {
            table,
            census: Census::default(),
            layouts_left: LAYOUTS_OF_A_COMMAND.into(),
            lowest_priority,
        }
    }

    pub fn place(&self, groups: &[Leavers<'a>], nodes: &[&Node]) -> Placement<'a> {
        let drained = nodes.iter().filter_map(|node| self.table.place_of(node.name())).collect();
        let drain =
            Relocation::new(&self.table, groups, self.census.neighbours(groups, &self.table), drained);
        let is_sure = |at: usize| match groups[at].needs {
            _ if groups[at].doubt.is_some() => true,
            Some(needs) => drain.is_sure_to_fit(at, needs),
            // What nothing replaces uses up its budget for good.
            None => groups[at].budget.is_none(),
        };
        let (mut placement, mut is_settled) =
            (Placement::default(), Vec::from_iter((0..groups.len()).map(is_sure)));
        let mut under = HashMap::<_, Vec<usize>>::new();
        for (at, budget) in groups.iter().enumerate().filter_map(|(at, group)| Some((at, group.budget?))) {
            under.entry(std::ptr::from_ref(budget)).or_default().push(at);
        }
        let is_sure = is_settled.clone();
        for first in 0..groups.len() {
            if is_settled[first] {
                continue;
            }
            let party = party_of(first, &drain, &is_sure, &under);
            party.iter().for_each(|at| is_settled[*at] = true);
            let prospects = self
                .search(&party, &drain, &under)
                .unwrap_or_else(|| by_the_bounds(&party, &drain, &is_sure, &under));
            let members = party.iter().flat_map(|at| {
                groups[*at]
                    .budget
                    .map_or(std::slice::from_ref(at), |budget| &under[&std::ptr::from_ref(budget)])
            });
            for at in members.collect::<BTreeSet<_>>() {
                let Some(prospect) =
                    prospects.get(&groups[*at].workload).filter(|_| groups[*at].doubt.is_none())
                else {
                    continue;
                };
                self.note(&mut placement, *at, *prospect, &drain);
            }
        }
        let shares_a_domain = |at: &usize| {
            let home = self.table.place_of(&groups[*at].pod.node);
            let mut own = drain.neighbours[*at].apart.iter().filter(|pods| pods.groups.contains(at));
            let has_a_node = |pods: &Presence<'a>, at_home: bool| {
                let home = home.and_then(|home| pods.domain(&self.table, home));
                let mut nodes =
                    groups[*at].needs.into_iter().flat_map(|needs| drain.possible_nodes(*at, needs));
                !pods.groups.contains(at)
                    || nodes.any(|node| (pods.domain(&self.table, node) == home) == at_home)
            };
            let rules = &drain.neighbours[*at];
            own.any(|pods| {
                home.and_then(|home| pods.domain(&self.table, home)).is_some()
                    && !matches!(pods.key, "" | "kubernetes.io/hostname")
            }) || rules.together.iter().any(|pods| !has_a_node(pods, true))
                || rules
                    .spread
                    .iter()
                    .any(|rule| rule.domains.sizes.len() > 1 && !has_a_node(&rule.pods, false))
        };
        placement.in_their_own_way =
            (0..groups.len()).filter(|at| groups[*at].can_surge).filter(shares_a_domain).collect();
        placement
    }

    fn note(&self, placement: &mut Placement<'a>, at: usize, prospect: Prospect, drain: &Relocation<'a, '_>) {
        let group = &drain.groups[at];
        if prospect.pending.max(prospect.blocked) == How::Never {
            return;
        }
        let shortage = placement.shortages.entry(group.workload.clone()).or_default();
        let so_far = shortage.prospect;
        shortage.prospect = Prospect {
            pending: so_far.pending.max(prospect.pending),
            blocked: so_far.blocked.max(prospect.blocked),
        };
        shortage.budget = shortage.budget.or(group.budget);
        let is_news = shortage.why.is_empty() || prospect.pending > so_far.pending;
        if let Some(needs) = group.needs.filter(|_| is_news && prospect.pending > How::Never) {
            shortage.why = why_no_room(at, needs, prospect.pending, drain);
            shortage.victims = self.victims(group, needs, drain);
        }
    }

    /// Pods of a lower priority, on the nodes where their going might make room.
    fn victims(&self, group: &Leavers<'a>, needs: &'a Needs, drain: &Relocation<'a, '_>) -> Vec<&'a Pod> {
        if needs.never_preempts || needs.priority <= self.lowest_priority {
            return Vec::new();
        }
        let (table, is_lower) = (&self.table, |pod: &&Pod| {
            pod.needs.as_ref().is_some_and(|theirs| theirs.priority < needs.priority)
        });
        let might_help = |at: &usize| {
            let freed = |name| {
                table.pods[*at]
                    .iter()
                    .copied()
                    .filter(is_lower)
                    .flat_map(|pod| &pod.needs)
                    .map(move |theirs| theirs.requests.get(name))
            };
            !drain.drained.contains(at)
                && table.misfit(group, needs, *at).is_none_or(|misfit| misfit >= Misfit::Port)
                && needs.requests.iter().all(|(name, amount)| {
                    amount <= freed(name).fold(table.free[*at].get(name), i64::saturating_add).max(0)
                })
        };
        let mut nodes = (0..table.nodes.len()).filter(might_help).peekable();
        let leaving = nodes.peek().map(|_| drain.groups.iter().map(|other| other.pod)).into_iter().flatten();
        let there = nodes.flat_map(|at| table.pods[at].iter().copied());
        leaving.chain(there).filter(is_lower).take(MOST_VICTIMS).collect()
    }

    fn search<'g>(
        &self,
        party: &[usize],
        drain: &Relocation<'a, 'g>,
        under: &GroupsByBudget,
    ) -> Option<BTreeMap<&'g Workload, Prospect>> {
        let groups = drain.groups;
        let possible = |at: usize| {
            Vec::from_iter(
                groups[at]
                    .needs
                    .into_iter()
                    .flat_map(|needs| drain.possible_nodes(at, needs))
                    .take(MOST_NODES + 1),
            )
        };
        let party = Some(party).filter(|party| party.len() <= MOST_PLAYERS)?;
        let nodes = Vec::from_iter(party.iter().flat_map(|at| possible(*at)).collect::<BTreeSet<_>>());
        if nodes.len() > MOST_NODES {
            return None;
        }
        let place = |node: &usize| nodes.binary_search(node).ok();
        let mut players = Vec::from_iter(party.iter().map(|at| Player {
            group: *at,
            nodes: possible(*at).iter().filter_map(place).collect(),
            can_go_elsewhere: groups[*at].doubt.is_some(),
            is_a_bystander: groups[*at].doubt.is_some(),
        }));
        let budgets: BTreeSet<_> = party
            .iter()
            .filter_map(|at| groups[*at].budget)
            .flat_map(|budget| &under[&std::ptr::from_ref(budget)])
            .collect();
        let is_wanted = |name: &str| {
            party.iter().filter_map(|at| groups[*at].needs).any(|needs| needs.requests.get(name) > 0)
        };
        let others =
            (0..groups.len()).filter(|at| !party.contains(at) && (!nodes.is_empty() || budgets.contains(at)));
        for (at, group) in others.map(|at| (at, &groups[at])) {
            let Some(needs) =
                group.needs.or_else(|| group.pod.needs.as_deref().filter(|_| budgets.contains(&at)))
            else {
                continue;
            };
            let matters_on = |node: &usize| {
                let mut asked = needs.requests.iter().filter(|(name, amount)| *amount > 0 && is_wanted(name));
                nodes.contains(node)
                    && asked.any(|(name, _)| drain.is_scarce(name, *node))
                    && self.table.misfit(group, needs, *node).is_none()
            };
            let places: Vec<_> = nodes.iter().filter(|node| matters_on(node)).filter_map(place).collect();
            if !places.is_empty() || budgets.contains(&at) {
                let can_go_elsewhere =
                    group.doubt.is_some() || drain.possible_nodes(at, needs).any(|node| !matters_on(&node));
                players.push(Player { group: at, nodes: places, can_go_elsewhere, is_a_bystander: true });
            }
            if players.len() > MOST_PLAYERS {
                return None;
            }
        }
        let granted = self.layouts_left.get().min(LAYOUTS_OF_A_SEARCH).max(players.len() * 4);
        let (mut left, workloads) =
            (granted, Vec::from_iter(players.iter().map(|player| &groups[player.group].workload)));
        let prospects = Orders::new(drain, &players, &nodes).try_all(&workloads, &mut left);
        self.layouts_left.set(self.layouts_left.get().saturating_sub(granted - left));
        let mut prospects = prospects?;
        let has_a_player = |workload: &Workload| party.iter().any(|at| groups[*at].workload == *workload);
        prospects
            .iter_mut()
            .filter(|(workload, _)| !has_a_player(workload))
            .for_each(|(_, sure)| sure.pending = How::Never);
        Some(prospects)
    }
}

/// The groups under each budget.
type GroupsByBudget = HashMap<*const PodDisruptionBudget, Vec<usize>>;

/// The groups whose fate hangs together with that of `first`: by a rule, a budget, or a node that both may need.
fn party_of(first: usize, drain: &Relocation, is_sure: &[bool], under: &GroupsByBudget) -> Vec<usize> {
    let (groups, mut party, mut next) = (drain.groups, vec![first], 0);
    let (mut is_in, mut nodes) = (BTreeSet::from([first]), BTreeSet::new());
    let possible = |at: usize| {
        groups[at]
            .needs
            .into_iter()
            .flat_map(move |needs| drain.possible_nodes(at, needs))
            .take(MOST_NODES + 1)
    };
    let mut rules_seen = BTreeSet::new();
    while let Some(&at) = party.get(next) {
        let unseen =
            drain.neighbours[at].all().filter(|pods| rules_seen.insert(std::ptr::from_ref(*pods).addr()));
        let mut joined: Vec<usize> = unseen.flat_map(|pods| &pods.groups).copied().collect();
        let budget =
            groups[at].budget.map(std::ptr::from_ref).filter(|budget| rules_seen.insert(budget.addr()));
        joined.extend(budget.iter().flat_map(|budget| &under[budget]).filter(|other| !is_sure[**other]));
        let has_new_nodes = possible(at).filter(|node| nodes.insert(*node)).count() > 0;
        if has_new_nodes && party.len() <= MOST_PLAYERS {
            let unsure = (0..groups.len()).filter(|other| !is_sure[*other] && !is_in.contains(other));
            joined.extend(unsure.filter(|other| possible(*other).any(|node| nodes.contains(&node))));
        }
        party.extend(joined.into_iter().filter(|other| is_in.insert(*other)));
        next += 1;
    }
    party
}

/// For a party that is too large to search.
fn by_the_bounds<'g>(
    party: &[usize],
    drain: &Relocation<'_, 'g>,
    is_sure: &[bool],
    under: &GroupsByBudget,
) -> BTreeMap<&'g Workload, Prospect> {
    let (groups, mut alike) = (drain.groups, HashMap::<_, Vec<usize>>::new());
    for (at, group) in party.iter().filter(|at| !is_sure[**at]).map(|at| (*at, &groups[*at])) {
        alike.entry((&group.workload, group.needs, &group.volumes)).or_default().push(at);
    }
    let mut prospects = BTreeMap::<_, Prospect>::new();
    for ((workload, needs, _), same) in alike {
        let pods: usize = same.iter().map(|at| groups[*at].pods.len()).sum();
        let short = needs.map_or(pods, |needs| pods.saturating_sub(drain.most_places(same[0], needs, pods)));
        let budget = same.iter().find_map(|at| groups[*at].budget);
        let sharers = budget.map_or(&[][..], |budget| &under[&std::ptr::from_ref(budget)]);
        // Another workload's pods could use the budget up first.
        let is_alone = sharers.iter().all(|other| groups[*other].workload == *workload);
        let how = |is_certain| if is_certain && is_alone { How::Always } else { How::Sometimes };
        let prospect = prospects.entry(workload).or_default();
        prospect.pending =
            prospect.pending.max(needs.map_or(How::Never, |_| how(short > 0 && sharers.len() <= same.len())));
        prospect.blocked = prospect.blocked.max(budget.map_or(How::Never, |budget| {
            how(short as i64 > headroom(budget) && sharers.len() == same.len())
        }));
        for other in sharers {
            let blocked = &mut prospects.entry(&groups[*other].workload).or_default().blocked;
            *blocked = How::Sometimes.max(*blocked);
        }
    }
    prospects
}

fn why_no_room<'a>(at: usize, needs: &'a Needs, pending: How, drain: &Relocation<'a, '_>) -> String {
    let (group, rules, table) = (&drain.groups[at], &drain.neighbours[at], drain.table);
    let is_alike = |other: &&Leavers| {
        other.workload == group.workload && other.needs == group.needs && other.volumes == group.volumes
    };
    let pods: usize = drain.groups.iter().filter(is_alike).map(|other| other.pods.len()).sum();
    let places = drain.most_places(at, needs, pods);
    let open =
        table.open_to(group, needs).filter(|node| !drain.drained.contains(node)).take(pods + 1).count();
    let is_by_a_rule = drain.possible_nodes(at, needs).take(pods + 1).count() < open
        || (places >= pods && pending == How::Always);
    let avoids_itself = rules.apart.iter().any(|pods| pods.groups.contains(&at));
    let rule = [(!rules.spread.is_empty(), "topology spread"), (!rules.together.is_empty(), "pod affinity")]
        .into_iter();
    let rule = rule.chain(
        rules
            .apart
            .iter()
            .map(|pods| (true, if pods.key.is_empty() { "host ports" } else { "pod anti-affinity" })),
    );
    let rule = some_of(rule.filter(|(applies, _)| *applies).map(|(_, name)| name).collect::<BTreeSet<_>>());
    let by_a_rule = (!rule.is_empty()).then(|| format!("the rules of {rule} leave no more"));
    let cause = match table.worst_misfit(group, needs) {
        _ if let Some(why) = by_a_rule.clone().filter(|_| is_by_a_rule || (avoids_itself && open > 0)) => why,
        _ if places >= pods && rules.together.iter().any(|pods| !pods.has_any_staying()) => {
            "the pods that it must be near are moved too".to_owned()
        }
        _ if places >= pods => {
            return format!("it competes with other pods for {}", count(open.min(pods), "node"));
        }
        Some(Misfit::Lacks(resource)) if resource == "pods" => {
            "the other nodes are at their limit of pods".to_owned()
        }
        Some(Misfit::Lacks(resource)) => format!("the other nodes have too little free {resource}"),
        Some(Misfit::Port) => "its host port is taken on the other nodes".to_owned(),
        _ if places > 0 => "the other nodes are then full".to_owned(),
        _ if let Some((claim, _)) = group.volumes.first() => {
            format!("no other node in service can reach its volume {claim}")
        }
        Some(Misfit::Taint) => "it does not tolerate the taints of the other nodes".to_owned(),
        Some(Misfit::Selector | Misfit::Volume) => {
            "no other node matches its node selector or affinity".to_owned()
        }
        Some(Misfit::Cordon) | None => "no other node that suits it is in service".to_owned(),
    };
    if places == 0 || places >= pods {
        cause
    } else {
        format!("there is room for {places} of {pods}; {cause}")
    }
}
