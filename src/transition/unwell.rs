//! Keeps a node that is unwell out of service, unless the caller has named it.

use super::turn::{Context, Flow};
use super::{Caller, Left, Report, Selection, Stop};
use crate::diagnose::{Assessment, Symptoms, signs_of_work};
use crate::plan::{Hint, Sentence};
use crate::snapshot::Node;

/// Comes before each write that returns a node to service.
pub(super) fn guard_the_return(node: &Node, caller: &Caller, cx: &mut Context) -> Flow<()> {
    if let Some(why) = objection(node, Symptoms::of(node, cx.view), caller, cx)? {
        return Err(refusal(node, &why));
    }
    cx.warn_of_cautions(&node.meta.reference(), signs_of_work(node, cx.view));
    Ok(())
}

/// Comes before each write that leaves the cordon to a controller, which lifts it once its own work is done.
pub(super) fn guard_the_handover(node: &Node, caller: &Caller, cx: &mut Context) -> Flow<()> {
    let symptoms = Symptoms::of(node, cx.view).ignoring_upgrade_effects(node);
    match objection(node, symptoms, caller, cx)? {
        Some(why) => Err(refusal(node, &why)),
        None => Ok(()),
    }
}

/// Comes before each write after which an operator lifts the cordon, unless a person or a hold has it too.
pub(super) fn guard_the_operators_uncordon(
    assessment: &Assessment,
    caller: &Caller,
    cx: &mut Context,
) -> Flow<()> {
    let stays_cordoned = assessment.holders().any(|claim| claim.id.is_hold() || claim.id.is_foreign());
    match assessment.subject.node() {
        Some(node) if node.bit.on && !stays_cordoned => guard_the_return(node, caller, cx),
        _ => Ok(()),
    }
}

pub(super) fn refusal(node: &Node, why: &str) -> Stop {
    let report = Report::new(format!("{} is left as it is: {why}", node.name()))
        .leaving(Left::Untouched, why)
        .hint(Hint::why(&node.meta.reference()))
        .hint(Hint::advice("to return such a node to service anyway, name it in the command"));
    Stop::refused(report)
}

/// Why a node that was selected in bulk is left alone. One that was named only gets warnings.
pub(super) fn objection(
    node: &Node,
    symptoms: Symptoms,
    caller: &Caller,
    cx: &mut Context,
) -> Flow<Option<String>> {
    if caller.selection == Selection::Named {
        let reference = node.meta.reference();
        cx.warn_of_cautions(&reference, symptoms.texts());
        if let Some(gap) = symptoms.gap {
            let words = |name: &str| format!("cannot tell whether {name} is healthy: {gap}");
            cx.warn_of_gaps(std::slice::from_ref(&gap), Sentence::about(&reference, words));
        }
        return Ok(None);
    }
    if !symptoms.is_empty() {
        return Ok(Some(symptoms.texts().join("; ")));
    }
    match symptoms.gap {
        Some(gap) => {
            Err(Stop::refused(Report::cannot_tell(&format!("whether {} is healthy", node.name()), &gap)))
        }
        None => Ok(None),
    }
}
