//! The refusal to release a node or a pool on which the caller's holder has no hold.

use super::Caller;
use crate::claim::{Claim, Hold};
use crate::diagnose::Assessment;
use crate::transition::Report;
use crate::words::{join, quote};

/// `others` are the claims that need the bit.
pub(super) fn refusal_without_a_hold(assessment: &Assessment, others: &[&Claim], caller: &Caller) -> Report {
    let name = assessment.subject.reference().argument();
    let is_the_callers = |hold: &&Hold| {
        let is_in_the_way = others.iter().any(|claim| claim.id == hold.id());
        is_in_the_way && caller.took(hold) && caller.other_taker(hold).is_none()
    };
    let own: Vec<_> = assessment.ledger.active().filter(is_the_callers).map(|hold| &hold.holder).collect();
    let report = match own[..] {
        [] => held_by_others(&name, others, assessment),
        [holder] => held_by_the_caller(&name, &format!("{holder}, a hold"), &quote(holder)),
        _ => held_by_the_caller(&name, &format!("{}, holds", join(own)), "with one of them"),
    };
    report.citing(others.iter().copied())
}

/// It offers no command, since one that names the node would pass the checks that a selection in bulk gets.
fn held_by_the_caller(name: &str, holds: &str, value: &str) -> Report {
    let held = format!("held by {holds} that you took. Add --holder {value}");
    Report::new(format!("{name} is {held}")).for_many(format!("are {held}"))
}

fn held_by_others(name: &str, others: &[&Claim], assessment: &Assessment) -> Report {
    let held = if others.iter().any(|claim| claim.is_active()) { "held" } else { "claimed" };
    let ids = join(others.iter().map(|claim| &claim.id));
    let parties = join(others.iter().map(|claim| claim.id.party()));
    let report = Report::new(format!("{name} is {held} by {ids}, and you have no hold on it"))
        .for_many(format!("are {held} by {parties}, and you have no hold on them"));
    Report { hints: assessment.ways_past_the_holders(), ..report }
}
