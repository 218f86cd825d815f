//! Tells other controllers of a hold in their own language, and notes each change in the ledger.

use crate::claim::hold::{Takeover, whole_second};
use crate::claim::{Ledger, SetTheCordon, SkipReasons, Skips, Stage, Subject, Uncordoner};
use crate::diagnose::{Assessment, Author};
use crate::plan::Draft;
use crate::programs::{Scaler, scalers};

use crate::snapshot::{Node, View};

/// Makes the bit the holds' own, if we are about to set it or a controller's claim explains it.
pub(super) fn take_over(assessment: &Assessment, ledger: &mut Ledger, view: &View) {
    let subject = assessment.subject;
    if assessment.author != Author::Holds {
        ledger.set_at = (assessment.author == Author::Nobody).then(|| whole_second(view.now()));
    }
    match assessment.author {
        Author::Holds => {}
        Author::Actor => {
            let explaining = assessment
                .claims
                .iter()
                .filter(|claim| claim.set_the_cordon != SetTheCordon::No && !claim.id.is_hold());
            ledger.takeover = Some(Takeover {
                unknown: ledger.takeover.take().map(|earlier| earlier.unknown).unwrap_or_default(),
                writer: subject.bit().manager().unwrap_or_default().to_owned(),
                set_at: subject.set_at(),
                from: explaining.map(|claim| claim.id.to_string()).collect(),
            });
        }
        Author::Nobody | Author::UnknownEarlierWriter | Author::Foreign => ledger.takeover = None,
    }
}

/// Sets the "was already cordoned" record of every controller that has one.
pub(super) fn keep_bit(uncordoners: &[Uncordoner], ledger: &mut Ledger, noun: &str) -> Draft {
    let tell = |uncordoner: &Uncordoner| {
        let keep = uncordoner.keep.clone().filter(|keep| !keep.is_empty())?;
        if uncordoner.stage != Stage::Idle {
            ledger.told.insert(uncordoner.id.to_string());
        }

        Some(keep.because(format!("so that {} leaves the {noun} on", uncordoner.name())))
    };
    uncordoners.iter().filter_map(tell).collect()
}

/// Keeps programs from beginning on a node that is held.
pub(super) fn skip(subject: Subject, ledger: &mut Ledger, view: &View) -> Draft {
    let mut draft = Draft::default();
    for (key, reason) in subject.skip_labels(view) {
        ledger.labels.insert(key.to_owned());
        let label = Draft::default().label(subject.meta(), key, Some("true"));
        draft = draft.and(label.and(Skips::forget_ended(subject.meta())).because(reason));
    }
    draft
}

/// Keeps away the programs that have yet to come, and would lift any cordon.
pub(super) fn opt_out(node: &Node, uncordoners: &[Uncordoner], ledger: &mut Ledger) -> Draft {
    let mut draft = Draft::default();
    for uncordoner in uncordoners {
        let Some(key) = &uncordoner.opt_out_label else { continue };
        ledger.labels.insert(key.clone());
        let label = Draft::default().label(&node.meta, key, Some(Uncordoner::DISABLED));
        draft = draft
            .and(label.because(format!("so that {} does not upgrade and uncordon it", uncordoner.name())));
    }
    draft
}

/// Sets the opt-out of each autoscaler that is in sight, or of all if none is.
pub(super) fn keep_node(node: &Node, ledger: &mut Ledger, view: &View) -> Draft {
    let scalers = scalers(node, view);
    let any_seen = scalers.iter().any(|scaler| scaler.seen);
    let unset = scalers
        .iter()
        .filter(|scaler| (scaler.seen || !any_seen) && node.meta.annotation(scaler.opt_out) != Some("true"));
    let opt_out = |scaler: &Scaler| {
        ledger.annotations.insert(scaler.opt_out.to_owned());
        let reason = format!("so that {} does not delete the node", scaler.name);
        Draft::default().annotation(&node.meta, scaler.opt_out, Some("true")).because(reason)
    };
    unset.map(opt_out).collect()
}

/// Takes back the skip labels and opt-outs that no remaining hold, and no skip, needs.
pub(super) fn take_back(assessment: &Assessment, ledger: &mut Ledger) -> Draft {
    let meta = assessment.subject.meta();
    let mut draft = Draft::default();
    if !ledger.is_held() {
        for key in std::mem::take(&mut ledger.labels) {
            // A program that had begun just before the hold may have written its own value since.
            let is_still_ours =
                meta.label(&key).is_some_and(|value| ["true", Uncordoner::DISABLED].contains(&value));
            if is_still_ours && SkipReasons::of(meta, &key).is_ok_and(|reasons| !reasons.has_a_skip()) {
                draft = draft.label(meta, &key, None);
            }
        }
    }
    if !ledger.active().any(|hold| hold.keep_node) {
        for key in std::mem::take(&mut ledger.annotations) {
            draft = draft.annotation(meta, &key, None);
        }
    }
    draft.because("the hold had set it")
}
