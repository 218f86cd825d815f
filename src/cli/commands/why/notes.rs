//! The sentences that both screens of `why` have below their tables.

use jiff::Timestamp;

use crate::cli::terminal::Stream;
use crate::report::WhyItem;
use crate::rules::enforcement::{Enforcement, Stamps};
use crate::words::count;

/// Its skips, its rollouts and what it runs.
pub(super) fn about_the_node(item: &WhyItem, now: Timestamp) -> Vec<String> {
    let mut lines = Vec::new();
    for skip in &item.skips {
        lines.push(format!("Its upgrade is skipped by {}: {}.", skip.holder, skip.terms(now)));
    }
    lines.extend(item.rollouts.iter().map(|rollout| rollout.sentence(now)));
    match &item.workloads[..] {
        [] => {}
        [only] => lines.push(format!("It runs {only}.")),
        [first, others @ ..] => {
            lines.push(format!("It runs {first} and {}.", count(others.len(), "other workload")))
        }
    }
    lines
}

pub(super) fn policy_lines(item: &WhyItem) -> impl Iterator<Item = String> {
    let Stamps { cordoned_by, uncordoned_by, kept_from } = &item.stamps;
    let enforcement = item.enforcement.and_then(|enforcement| match enforcement {
        Enforcement::Off => None,
        Enforcement::People if item.policy_is_outdated => Some("The hold is enforced against people."),
        Enforcement::People => Some("The hold is enforced against people. A program can still lift it."),
        Enforcement::Everyone => Some("The hold is enforced against people and programs."),
    });
    let lines = [
        cordoned_by
            .as_ref()
            .filter(|user| !item.summary.contains(&format!("{user} cordoned it")))
            .map(|user| format!("It was cordoned by the user {user}.")),
        uncordoned_by.as_ref().map(|user| format!("It was last uncordoned by the user {user}.")),
        kept_from.as_ref().map(|user| format!("The policy kept the cordon on when {user} tried to lift it.")),
        enforcement.map(str::to_owned),
    ];
    lines.into_iter().flatten()
}

/// `is_asked_for` shows it also where no hold is in danger.
pub(super) fn print_advice_on_the_policy(item: &WhyItem, is_asked_for: bool, out: Stream) {
    if item.policy_is_outdated {
        out.ending_in(
            "The installed policy is of an older release, and protects holds less well. Apply it again",
            "kubectl nodemaint policy | kubectl apply -f -",
        );
    } else if item.enforcement == Some(Enforcement::Off) && (is_asked_for || item.is_threatened()) {
        out.ending_in("Holds are not enforced here; see", "kubectl nodemaint policy --help");
    }
}
