//! The sentences around the table of `status`.

use crate::cli::cells::held_by;
use crate::cli::contexts::Answers;
use crate::diagnose::{Trouble, Verdict};
use crate::plan::{Hint, Verb};
use crate::report::{Details, Fleet, GpuCount, NextStep, Status, SubjectItem, Tally};
use crate::rules::upgrade::State;
use crate::snapshot::ObjectRef;
use crate::words::{agree, capitalized, count, excerpt, join, some_of};

/// `scope` says which contexts the numbers are of.
pub(super) fn headline(fleet: &Fleet, scope: &str) -> String {
    let (nodes, pools) = (fleet.needing_attention.count, fleet.pools_needing_attention);
    let of_all_nodes = |number: usize| format!("{number} of {}", count(fleet.node_count, "node"));
    let of_all_pools = format!("{pools} of {}", count(fleet.pool_count, "pool"));
    let (planned, out) = (fleet.as_planned, fleet.as_planned + fleet.unproven);
    let are_out = format!(
        "{} out of service{}",
        agree(out, "is", "are"),
        match planned {
            0 => String::new(),
            _ if planned == out => " as planned".to_owned(),
            _ => format!(", {planned} of them as planned"),
        }
    );
    let needy = match (nodes, pools) {
        (0, 0) if fleet.unproven > 0 => return format!("{}{scope} {are_out}.", of_all_nodes(out)),
        (0, 0) if planned > 0 => return format!("No node{scope} needs attention; {planned} {are_out}."),
        (0, 0) => return all_free(fleet, scope),
        (_, 0) => of_all_nodes(nodes),
        (0, _) => of_all_pools,
        _ => format!("{} and {of_all_pools}", of_all_nodes(nodes)),
    };
    let others = match (out, nodes) {
        (0, _) => String::new(),
        (_, 0) => format!("; {} {are_out}", count(out, "node")),
        _ => format!("; {out} more {are_out}"),
    };
    format!("{needy}{scope} {} attention{others}.", agree(nodes + pools, "needs", "need"))
}

fn all_free(fleet: &Fleet, scope: &str) -> String {
    if fleet.node_count == 1 {
        return match fleet.free_with_trouble.keys().next() {
            Some(trouble) => format!("The node{scope} is free, but it is {trouble}."),
            None => format!("The node{scope} is free."),
        };
    }
    let but = troubles(fleet).map(|troubles| format!(", but {troubles}")).unwrap_or_default();
    format!("All {} nodes{scope} are free{but}.", fleet.node_count)
}

/// "1 is not Ready (gpu-1), 2 are tainted (gpu-2, gpu-3)".
fn troubles(fleet: &Fleet) -> Option<String> {
    let phrase = |(trouble, tally): (&Trouble, &Tally)| {
        format!("{} {} {trouble} ({})", tally.count, agree(tally.count, "is", "are"), first_names(tally))
    };
    Some(join(fleet.free_with_trouble.iter().map(phrase))).filter(|text| !text.is_empty())
}

fn first_names(Tally { count, names }: &Tally) -> String {
    format!("{}{}", join(names), if *count > names.len() { ", ..." } else { "" })
}

/// It points at the worst node. With none, it points at a free node that may take no work.
pub(super) fn next_steps(answers: &Answers<Status>) -> Vec<NextStep> {
    let worst = answers.each.iter().filter_map(|one| Some((one.reading.value.worst.as_ref()?, &one.shell)));
    if let Some(((_, subject), shell)) = worst.min_by_key(|((urgency, _), _)| *urgency) {
        return vec![shell.step(&Hint::why(subject))];
    }
    for one in &answers.each {
        if !one.reading.value.fleet.other_findings.is_empty() {
            return vec![one.shell.step(&Hint::ours(Verb::Doctor))];
        }
        let mut troubles = one.reading.value.fleet.free_with_trouble.values();
        if let Some(name) = troubles.find_map(|tally| tally.names.first()) {
            return vec![one.shell.step(&Hint::why(&ObjectRef::node(name)))];
        }
    }
    Vec::new()
}

/// `total` is the sum of the answers.
pub(super) fn lines(items: &[SubjectItem], total: &Fleet, answers: &Answers<Status>) -> Vec<String> {
    let mut lines = Vec::from_iter(gpus(&total.gpus));
    // Otherwise the headline has them.
    let names_troubles = answers.are_many()
        || total.needing_attention.count + total.pools_needing_attention > 0
        || total.verdicts.keys().any(|verdict| *verdict != Verdict::Free);
    for answer in &answers.each {
        let fleet = &answer.reading.value.fleet;
        let own = items.iter().filter(|item| item.context == answer.context);
        let worst = answer.reading.value.worst.as_ref().map(|(_, subject)| subject);
        let urgent = own.chain(&fleet.pools).find(|item| Some(&item.reference) == worst);
        let troubles = troubles(fleet).filter(|_| names_troubles);
        let rollouts = fleet.rollouts.iter().map(|rollout| rollout.sentence(answer.reading.now));
        let own = rollouts
            .chain(of_one_cluster(fleet, urgent))
            .chain(troubles.map(|all| format!("Of the free nodes, {all}.")));
        let lead = answer.context.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        lines.extend(own.map(|line| format!("{lead}{line}")));
    }
    lines
}

fn gpus(GpuCount { total, out_of_service, lost, by_holder }: &GpuCount) -> Option<String> {
    let mut holders: Vec<_> = by_holder.iter().collect();
    holders.sort_by_key(|(_, gpus)| std::cmp::Reverse(**gpus));
    let holders = some_of(holders.into_iter().map(|(holder, gpus)| format!("{holder} ({gpus})")));
    let overlap = if by_holder.values().sum::<u64>() + lost > *out_of_service {
        "; a node counts for each of its holders"
    } else {
        ""
    };
    let held = (!by_holder.is_empty()).then(|| format!("held by {holders}{overlap}"));
    let parts: Vec<_> = held
        .into_iter()
        .chain((*lost > 0).then(|| format!("{lost} lost on nodes that nobody holds")))
        .collect();
    (*out_of_service > 0)
        .then(|| format!("GPUs out of service: {out_of_service} of {total}, {}.", parts.join("; ")))
}

fn of_one_cluster(fleet: &Fleet, urgent: Option<&SubjectItem>) -> impl Iterator<Item = String> {
    let pools = fleet.pools.iter().map(|pool| match pool.details {
        Details::Pool { paused: true, .. } => format!("{} is paused by {}.", pool.reference, held_by(pool)),
        _ => format!("{} is not paused, but claimed by {}.", pool.reference, held_by(pool)),
    });
    let rollouts = fleet.upgrades.iter().map(|(driver, states)| {
        let on_the_way = State::NAMED.into_iter().filter(|state| *state != State::Done);
        let parts = [State::Done].into_iter().chain(on_the_way).chain([State::Unknown]).filter_map(|state| {
            let number = states.get(state.name())?;
            Some(match state {
                State::Done => format!("{number} done"),
                State::UpgradeRequired => format!("{number} queued"),
                State::Failed => format!("{number} failed"),
                State::Unknown => format!("{number} in an unknown state"),
                _ => format!("{number} in {state}"),
            })
        });
        let skipped =
            fleet.skipped.get(driver).map(|number| format!("; {number} skipped")).unwrap_or_default();
        format!("{}: {}{skipped}.", driver.title(), join(parts))
    });
    let skips = fleet.named_skips.iter().map(|skip| {
        let (nodes, reason) = (count(skip.nodes.count, "node"), excerpt(&skip.reason));
        format!("{} has skipped {nodes} ({}): \"{reason}\"", skip.holder, first_names(&skip.nodes))
    });
    let news = urgent.and_then(|item| match (item.verdict, &item.details) {
        (Verdict::Exposed, Details::Node { .. }) => Some(format!("{} is held but schedulable.", item.name)),
        (Verdict::Orphaned, _) => Some(format!("Nobody holds {}.", item.reference.argument())),
        _ => None,
    });
    let others = fleet.other_findings.iter().map(|summary| format!("{}.", capitalized(summary)));
    pools.chain(rollouts).chain(skips).chain(others).chain(news)
}
