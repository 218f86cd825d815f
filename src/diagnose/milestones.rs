//! When a claim's work on a node last took a step, by the best evidence there is.

use jiff::SignedDuration;

use super::related::Start;
use super::{Assessment, Related};
use crate::claim::manager::WriterKind;
use crate::claim::{Claim, Milestone};
use crate::programs::declarations_of;
use crate::snapshot::{Node, View};

const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// `own` are the steps that the claim's program has reported.
pub(super) fn latest(
    claim: &Claim,
    own: Vec<Milestone>,
    assessment: &Assessment,
    related: &Related,
    view: &View,
) -> Option<Milestone> {
    let mut all = Vec::new();
    let node = assessment.subject.node();
    if let Some(node) = node {
        all.extend(writes_of_its_program(claim, node, view));
    }
    if claim.explains_the_bit() {
        all.extend(of_the_cordon(assessment));
    }
    if claim.since.is_some() {
        all.extend(Milestone::at(Start::of(claim, assessment).exact(), "it claimed the node"));
    }
    all.extend(own);
    for movement in related.movements.iter().filter(|movement| movement.holders.contains(&claim.id)) {
        all.push(Milestone { time: movement.time, what: movement.what.clone() });
    }
    // Clocks differ a little, but a step that is dated later than that has not happened.
    all.retain(|milestone| milestone.time.duration_since(view.now()) < CLOCK_SKEW);
    // Of steps in the same second the last one wins, and that is the one that says most.
    let latest = all.into_iter().max_by_key(|milestone| milestone.time)?;
    Some(node.and_then(|node| reboot_after(&latest, node, view)).unwrap_or(latest))
}

fn writes_of_its_program(claim: &Claim, node: &Node, view: &View) -> Vec<Milestone> {
    let party = claim.id.party();
    let mut managers = vec![party.strip_prefix("program/").unwrap_or(&party)];
    for program in declarations_of(&claim.id, view.config()) {
        managers.push(&program.name);
        managers.extend(program.writers.iter().chain(&program.agents).map(String::as_str));
    }
    // A write under a name that many share may be anyone's.
    managers.retain(|manager| WriterKind::of(Some(manager)) == WriterKind::Program);
    managers.into_iter().filter_map(|manager| Milestone::last_write_of(manager, node)).collect()
}

/// The entry that owns the cordon has the time of its writer's last write, whatever that writer's name.
fn of_the_cordon(assessment: &Assessment) -> Vec<Milestone> {
    let subject = assessment.subject;
    let object = subject.pick("node", "pool");
    let last_write = subject.bit().writer.as_ref().and_then(|writer| writer.time);
    let steps = [
        Milestone::at(last_write, format!("it wrote to the {object}")),
        Milestone::at(subject.set_at(), format!("it {} the {object}", subject.bit_on())),
    ];
    steps.into_iter().flatten().collect()
}

/// A node that goes down or comes back soon after a step is taken to reboot for that work.
/// One that does so after a long silence only flaps.
fn reboot_after(step: &Milestone, node: &Node, view: &View) -> Option<Milestone> {
    let ready = node.condition("Ready")?;
    let delay = ready.since?.duration_since(step.time);
    if !delay.is_positive()
        || ready.since?.duration_since(view.now()) >= CLOCK_SKEW
        || delay >= view.config().stalled_after()
    {
        return None;
    }
    Milestone::at(ready.since, if ready.is_true() { "the node came back" } else { "the node went down" })
}
