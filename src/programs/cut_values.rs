//! What a pasted `kubectl describe`, or a file with hidden values, does not show in full. No rule takes such a value for good news.

use super::declared::declarations;
use crate::claim::{
    Actor, ActorContext, Caution, Claim, Claimant, Ends, Footprint, NeedsCordon, Program, Subject, Uncordoner,
};
use crate::fields::REDACTED;
use crate::plan::Hint;
use crate::snapshot::{DeclaredMark, Gap, GapCause, Kind, Node, NodePart, View};
use crate::words::fits;

/// Whether the value of the node's annotation may have more to it than is shown.
pub(super) fn is_cut(node: &Node, key: &str) -> bool {
    let Some(value) = node.meta.annotation(key) else { return false };
    // Only a node that was read from a description has no uid.
    let is_shortened = node.meta.uid.is_empty() && first_cut(value).is_some();
    // A long value has lines of its own, which may be among those that were left out.
    let has_lost_lines = value.is_empty() && node.unread.contains(&NodePart::Annotations);
    is_shortened || has_lost_lines
}

/// What comes before the first cut. kubectl cuts each line of a value on its own.
fn first_cut(value: &str) -> Option<&str> {
    let cuts = ["...\n", "…\n"].map(|mark| value.split_once(mark).map(|(before, _)| before));
    let earliest = cuts.into_iter().flatten().min_by_key(|before| before.len());
    earliest.or_else(|| value.strip_suffix("...")).or_else(|| value.strip_suffix('…'))
}

/// A marker is a leftover only if no other marker gives it a meaning, and that takes all of them to tell.
pub(super) fn may_hide_markers(subject: Subject) -> bool {
    let can_have_markers = |part: &NodePart| !matches!(part, NodePart::Conditions | NodePart::Gpus);
    subject.node().is_some_and(|node| node.unread.iter().any(can_have_markers))
}

/// The key of a cut annotation that may have one of `marks` in the part that is not shown.
fn may_hide<'a>(marks: &[DeclaredMark], node: &'a Node) -> Option<&'a str> {
    if marks.iter().any(|mark| mark.on(node).is_some()) {
        return None;
    }
    for mark in marks {
        let DeclaredMark::Annotation(wanted) = mark else { continue };
        let Some((wanted_key, wanted_value)) = wanted.split_once('=') else { continue };
        for (key, value) in node.meta.annotations.iter() {
            let may_be_the_mark =
                value.contains(REDACTED) || (is_cut(node, key) && may_fit(wanted_value, value));
            if fits(wanted_key, key) && may_be_the_mark {
                return Some(key);
            }
        }
    }
    None
}

/// False only if the part before the cut rules the pattern out.
fn may_fit(pattern: &str, value: &str) -> bool {
    let pattern = pattern.trim().trim_matches(['"', '\'']);
    // A cut in the middle of a character leaves a replacement character.
    let shown = first_cut(value).unwrap_or(value).trim_end_matches(char::REPLACEMENT_CHARACTER);
    pattern.starts_with('*') || pattern.starts_with(shown)
}

/// Speaks for the declared programs whose marks cannot be told from a cut value.
pub(super) struct CutMarks;

impl Program for CutMarks {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &[], env: &[], controller: None }
    }
}

impl Actor<Node> for CutMarks {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let mut claims = Vec::new();
        for program in declarations(cx.view.config()) {
            if let Some(key) = may_hide(&program.holds_while, node) {
                let claimant = Claimant::new(program.claim_id(), NeedsCordon::WhileOn, Ends::ByAPerson);
                let claim = claimant
                    .unverified(format!("the annotation {key} is cut or hidden, and may be its mark"));
                claims.push(ask_for_the_whole(claim));
            }
        }
        claims
    }

    fn uncordoners(&self, _node: &Node, _claims: &[Claim], _cx: &ActorContext) -> Vec<Uncordoner> {
        Vec::new()
    }

    fn cautions(&self, node: &Node, view: &View) -> Result<Vec<Caution>, Gap> {
        let mut cautions = Vec::new();
        for program in declarations(view.config()) {
            if let Some(key) = may_hide(&program.unfit_while, node) {
                cautions.push(Caution::on(
                    &node.meta,
                    format!("its annotation {key} is cut or hidden, and may be a mark of {}", program.name),
                ));
            }
        }
        Ok(cautions)
    }
}

/// What is missing is evidence, so the next step is a snapshot and no override.
pub(super) fn ask_for_the_whole(claim: Claim) -> Claim {
    claim.ended_by([Hint::close(&Gap { kind: Kind::Node, cause: GapCause::NotInDump })])
}
