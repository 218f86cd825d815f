//! The sentences around the table of `status`.

use crate::cli::cells::held_by;
use crate::cli::contexts::Answers;
use crate::diagnose::{Trouble, Verdict};
use crate::plan::{Hint, Verb};
use crate::report::{Details, Fleet, GpuCount, NextStep, Status, SubjectItem, Tally};
use crate::rules::upgrade::State;
use crate::snapshot::ObjectRef;
use crate::words::{agree, count, excerpt, join, some_of};

/// `scope` says which contexts the numbers are of.
pub(super) fn headline(fleet: &Fleet, scope: &str) -> String {
    let nodes = fleet.node_count - fleet.verdicts.get(&Verdict::Free).copied().unwrap_or_default();
    let nodes = nodes - fleet.as_planned + fleet.unusable.count;
    let planned = match (nodes, fleet.as_planned) {
        (_, 0) => String::new(),
        (0, planned) => format!("; {planned} {} out of service as planned", agree(planned, "is", "are")),
        (_, planned) => format!("; {planned} more {} out of service as planned", agree(planned, "is", "are")),
    };
    let of_nodes = format!("{nodes} of {}", count(fleet.node_count, "node"));
    match (nodes, fleet.pools.len()) {
        (0, 0) if fleet.as_planned > 0 => format!("No node{scope} needs attention{planned}."),
        (0, 0) if fleet.node_count == 1 => match fleet.free_with_trouble.keys().next() {
            Some(trouble) => format!("The node{scope} is free, but it is {trouble}."),
            None => format!("The node{scope} is free."),
        },
        (0, 0) => {
            let but = troubles(fleet).map(|troubles| format!(", but {troubles}")).unwrap_or_default();
            format!("All {} nodes{scope} are free{but}.", fleet.node_count)
        }
        (_, 0) => format!("{of_nodes}{scope} {} attention{planned}.", agree(nodes, "needs", "need")),
        (_, pools) => {
            format!(
                "{of_nodes} and {pools} of {}{scope} need attention{planned}.",
                count(fleet.pool_count, "pool")
            )
        }
    }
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

pub(super) fn next_steps(items: &[SubjectItem], answers: &Answers<Status>) -> Vec<NextStep> {
    let mut pools = answers.each.iter().flat_map(|one| &one.reading.value.fleet.pools);
    let urgent = items.iter().find(|item| item.verdict != Verdict::Free).or_else(|| pools.next());
    let why = urgent.and_then(|item| {
        let answer = answers.each.iter().find(|one| one.context == item.context)?;
        Some(answer.shell.step(&Hint::why(&item.reference)))
    });
    let troubled = answers.each.iter().find_map(|one| {
        let fleet = &one.reading.value.fleet;
        let name = [&fleet.unusable]
            .into_iter()
            .chain(fleet.free_with_trouble.values())
            .find_map(|all| all.names.first())?;
        let has_a_finding =
            fleet.unusable.count > 0 || fleet.free_with_trouble.contains_key(&Trouble::Degraded);
        let doctor = has_a_finding.then(|| Hint::ours(Verb::Doctor).to("to find what holds up work"));
        let why = Hint::why(&ObjectRef::node(name)).to(format!("to see what {name} reports"));
        Some(one.shell.steps(&Vec::from_iter(doctor.into_iter().chain([why]))))
    });
    why.into_iter().chain(troubled.into_iter().flatten()).collect()
}

/// `total` is the sum of the answers.
pub(super) fn lines(items: &[SubjectItem], total: &Fleet, answers: &Answers<Status>) -> Vec<String> {
    let mut lines = Vec::from_iter(gpus(&total.gpus));
    // Otherwise the headline has them.
    let names_troubles = answers.are_many()
        || total.unusable.count > 0
        || !total.pools.is_empty()
        || total.verdicts.keys().any(|verdict| *verdict != Verdict::Free);
    for answer in &answers.each {
        let fleet = &answer.reading.value.fleet;
        let own = items.iter().filter(|item| item.context == answer.context);
        let urgent = own.chain(&fleet.pools).find(|item| item.verdict != Verdict::Free);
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
    pools.chain(rollouts).chain(skips).chain(news)
}
