//! The changes that make a hold stand, on a node or on a pool.

use super::adopt::Adoption;
use super::{difference, tell};
use crate::claim::{Hold, Ledger, Subject, Uncordoner};
use crate::diagnose::Assessment;
use crate::plan::{Draft, WarningCode};
use crate::rules::enforcement::Enforcement;
use crate::snapshot::{Gap, GapCause};
use crate::transition::turn::Context;
use crate::words::{join, some_of};

/// The subject is written first: its ledger is what lets a
/// rerun or `reset` finish after a crash.
pub(super) fn hold_changes(
    assessment: &Assessment,
    hold: Hold,
    adoption: &Adoption,
    cx: &mut Context,
) -> Draft {
    let subject = assessment.subject;
    let (id, old) = (hold.id(), assessment.ledger.held_by(&hold.holder));
    let reason = difference(old, &hold);
    let verb = match join(adoption.ids()) {
        adopted if !adopted.is_empty() => format!("adopt {adopted} as"),
        _ if old.is_some() => "update".to_owned(),
        _ => "take".to_owned(),
    };
    let mut ledger = Ledger::clone(&assessment.ledger);
    ledger.holds.retain(|other| !other.released);
    match ledger.holds.iter_mut().find(|other| other.holder == hold.holder) {
        Some(existing) => *existing = hold,
        None => ledger.holds.push(hold),
    }
    tell::take_over(assessment, &mut ledger, cx.view);
    adoption.change(&mut ledger, subject);

    let view = cx.view;
    let (uncordoners, gaps) = view.noting_gaps(|| assessment.uncordoners(view));
    let mut told = tell::keep_bit(&uncordoners, &mut ledger, subject.bit_noun());
    if let Some(node) = subject.node() {
        told = told.and(tell::skip(subject, &mut ledger, view));
        told = told.and(tell::opt_out(node, &uncordoners, &mut ledger));
        if ledger.active().any(|hold| hold.keep_node) {
            told = told.and(tell::keep_node(node, &mut ledger, view));
        }
        // The hold may have lost its `--keep-node`, as when that is undone.
        told = told.and(tell::take_back(assessment, &mut ledger));
    }
    for uncordoner in uncordoners.iter().filter(|one| one.keep.is_none() && one.opt_out_label.is_none()) {
        warn_that_it_cannot_be_told(uncordoner, subject, cx);
    }
    for warning in uncordoners.iter().filter_map(|uncordoner| uncordoner.warning.clone()) {
        cx.warn(WarningCode::ControllerMayInterfere, warning);
    }
    if !gaps.is_empty() {
        cx.warn_of_gaps(
            &gaps,
            format!(
                "cannot check for other controllers, so one may lift this hold's cordon: {}",
                unread(&gaps)
            ),
        );
    }
    let bit = Draft::default().bit(subject.meta(), subject.bit(), true).because(format!("{id} needs it"));
    bit.and(ledger.store(subject.meta()).worded(&format!("{verb} {id}")).because(reason))
        .and(told)
        .starting_with(&subject.reference())
}

fn unread(gaps: &[Gap]) -> String {
    match gaps.iter().all(|gap| gap.cause == GapCause::NotInDump) {
        true => format!("the dump lacks {}", some_of(gaps.iter().map(|gap| gap.kind.qualified()))),
        false => some_of(gaps),
    }
}

fn warn_that_it_cannot_be_told(uncordoner: &Uncordoner, subject: Subject, cx: &mut Context) {
    let (program, code) = (uncordoner.name(), WarningCode::ControllerMayInterfere);
    if !Enforcement::stops_programs(subject.meta(), cx.view) {
        let (will, lift) =
            (if uncordoner.lifts { "will" } else { "may" }, subject.pick("uncordon", "unpause"));
        cx.warn_about(code, &subject.reference(), |name| {
            format!("{program} cannot be told of a hold: it {will} {lift} {name} {}", uncordoner.when)
        });
    }
}
