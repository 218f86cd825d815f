//! Decides what becomes of the bit when a party leaves: lift it, hand it over, or keep it.
//!
//! Releasing a hold, finishing an upgrade and aborting one all end here, so there is one answer.

use super::{Caller, tell};
use crate::claim::manager::SHARED_MANAGER;
use crate::claim::{Claim, ClaimId, Hold, Ledger, Stage, Subject, Uncordoner};
use crate::diagnose::{Assessment, Author};
use crate::plan::Draft;
use crate::programs::maintenance::{id_of, keep_cordon};
use crate::programs::skyhook::end_runtime_required;
use crate::rules::pool::Rollout;
use crate::snapshot::{Gap, GapCause, Maintenance, View};
use crate::transition::turn::Context;
use crate::words::{count, join, some_of};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::transition) enum Settlement {
    /// Other holds remain.
    StillHeld,
    AlreadyOff,
    /// It is a person's or an unknown program's.
    Foreign,
    Lift,
    /// It would be lifted, if an unread kind could not hide a holder.
    Unknown(Gap),
    HandOver(ClaimId),
    /// A handover would lift it too early, or never. A released hold stays, for `reset`.
    Keep(Vec<ClaimId>),
    /// Nobody needs it, but it is to stay as it was found. A released hold stays, for `reset`.
    Leave,
}

pub(in crate::transition) struct Settled {
    pub how: Settlement,
    /// Other objects come first, so that the ledger outlives every record that it stands for.
    pub draft: Draft,
}

fn judge(
    assessment: &Assessment,
    ledger: &Ledger,
    leaving: &[ClaimId],
    uncordoners: &[Uncordoner],
) -> Settlement {
    let staying: Vec<&Claim> = assessment
        .claims
        .iter()
        .filter(|claim| claim.holds_the_bit() && !leaving.contains(&claim.id))
        .collect();
    let unknown_earlier_writer =
        assessment.unknown_earlier_writer().is_some_and(|claim| !leaving.contains(&claim.id));
    let at_work: Vec<&Uncordoner> =
        uncordoners.iter().filter(|uncordoner| uncordoner.stage == Stage::AtWork).collect();
    let queued = uncordoners.iter().any(|uncordoner| uncordoner.stage == Stage::Queued);
    let is_spoken_for =
        |claim: &&Claim| at_work.iter().any(|uncordoner| uncordoner.speaks_for.contains(&claim.id));
    if ledger.is_held() {
        return Settlement::StillHeld;
    }
    if !assessment.subject.bit().on {
        return Settlement::AlreadyOff;
    }
    if unknown_earlier_writer || staying.iter().any(|claim| claim.id.is_foreign()) {
        return Settlement::Foreign;
    }
    match (&at_work[..], &staying[..]) {
        // A program that runs here without a claim does not outweigh an override of the bit's owner.
        (uncordoners, []) if uncordoners.is_empty() || leaving.iter().any(ClaimId::is_foreign) => {
            assessment.gaps.first().cloned().map_or(Settlement::Lift, Settlement::Unknown)
        }
        ([only], [_, ..])
            if only.lifts
                && !queued
                && assessment.gaps.is_empty()
                && staying.iter().all(|claim| claim.is_active() && is_spoken_for(claim)) =>
        {
            Settlement::HandOver(only.id.clone())
        }
        _ => {
            let claimless =
                at_work.iter().filter(|uncordoner| staying.iter().all(|claim| claim.id != uncordoner.id));
            Settlement::Keep(
                staying
                    .iter()
                    .map(|claim| &claim.id)
                    .chain(claimless.map(|uncordoner| &uncordoner.id))
                    .cloned()
                    .collect(),
            )
        }
    }
}

/// Removes the holds among `leaving`, and treats the other claims there as gone.
pub(in crate::transition) fn settle<'a>(
    assessment: &Assessment<'a>,
    leaving: &[ClaimId],
    caller: &Caller,
    view: &View<'a>,
) -> Settled {
    settle_with(assessment, leaving, false, caller, view)
}

/// As [`settle`]. With `keeps_the_bit`, a bit that nobody needs is not lifted.
pub(super) fn settle_with<'a>(
    assessment: &Assessment<'a>,
    leaving: &[ClaimId],
    keeps_the_bit: bool,
    caller: &Caller,
    view: &View<'a>,
) -> Settled {
    let (subject, noun) = (assessment.subject, assessment.subject.bit_noun());
    let mut ledger = assessment.ledger.clone();
    let released: Vec<Hold> = ledger.active().filter(|hold| leaving.contains(&hold.id())).cloned().collect();
    ledger.holds.retain(|hold| !released.contains(hold));
    let mut uncordoners = assessment.uncordoners(view);
    uncordoners.retain(|uncordoner| {
        !uncordoner.speaks_for.iter().all(|id| leaving.contains(id)) || uncordoner.speaks_for.is_empty()
    });
    // A queued upgrade that has a claim set the bit itself, and goes on to lift it.
    for uncordoner in uncordoners.iter_mut().filter(|uncordoner| uncordoner.stage == Stage::Queued) {
        if assessment.claims.iter().any(|claim| claim.id == uncordoner.id && claim.is_active()) {
            uncordoner.stage = Stage::AtWork;
        }
    }
    let how = match judge(assessment, &ledger, leaving, &uncordoners) {
        Settlement::Lift | Settlement::Unknown(_) if keeps_the_bit => Settlement::Leave,
        how => how,
    };

    let taken_back = tell::take_back(assessment, &mut ledger);
    let hand_over = |stages: &[Stage]| -> Draft {
        uncordoners
            .iter()
            .filter(|uncordoner| stages.contains(&uncordoner.stage))
            .map(|uncordoner| uncordoner.hand_over.clone())
            .collect()
    };
    let keep_mark = |ledger: &mut Ledger| {
        tell::take_over(assessment, ledger, view);
        leaving.iter().for_each(|id| ledger.forget(id));
        if ledger.holds.is_empty() {
            let hold = released
                .first()
                .cloned()
                .unwrap_or_else(|| caller.hold(&format!("{} left", join(leaving)), view.now()));
            ledger.holds.push(Hold { released: true, ..hold });
        }
    };
    let mut bit = Draft::default();
    let (records, reason) = match &how {
        Settlement::StillHeld => {
            let reason = format!("still held by {}", join(ledger.active().map(Hold::id)));
            (tell::keep_bit(&uncordoners, &mut ledger, noun), reason)
        }
        Settlement::Foreign => {
            ledger = Ledger::default();
            (hand_over(&[Stage::Idle]), format!("the {noun} is someone else's"))
        }
        Settlement::AlreadyOff | Settlement::Lift | Settlement::Unknown(_) => {
            ledger = Ledger::default();
            bit = bit.bit(subject.meta(), subject.bit(), false);
            let orphans =
                assessment.orphans().filter(|claim| !claim.id.is_hold() && !leaving.contains(&claim.id));
            let cleanup: Draft =
                orphans.map(|claim| claim.cleanup.clone().because(claim.sentence())).collect();
            let records = assessment.records(view).and(hand_over(&[Stage::AtWork]));
            let ended = leaving
                .contains(&ClaimId::SkyhookRuntimeRequired)
                .then(|| end_runtime_required(subject.meta()));
            (
                records.and(ended.unwrap_or_default()).and(cleanup.only(&subject.reference())),
                "nobody else holds it".to_owned(),
            )
        }
        Settlement::HandOver(heir) => {
            let known = |uncordoner: &Uncordoner| {
                uncordoner.id == *heir && subject.bit().written_by(uncordoner.manager)
            };
            // The heir may have read its record already, and leave the bit on. Then only a name of its
            // own, or our mark, shows whose the bit is. Undated, a mark would also cover a later bit.
            let needs_a_mark = subject.bit().written_by(SHARED_MANAGER) && subject.set_at().is_some();
            if uncordoners.iter().any(known) && !needs_a_mark {
                ledger = Ledger::default();
            } else {
                keep_mark(&mut ledger);
                ledger.told.clear();
            }
            (
                hand_over(&[Stage::Idle, Stage::AtWork]),
                format!("{heir} takes the {noun} over, and lifts it when it is done"),
            )
        }
        Settlement::Leave => {
            keep_mark(&mut ledger);
            (Draft::default(), format!("the {noun} was on before the hold, and stays"))
        }
        Settlement::Keep(others) => {
            keep_mark(&mut ledger);
            (tell::keep_bit(&uncordoners, &mut ledger, noun), format!("still needed by {}", join(others)))
        }
    };
    let summary = match (&released[..], ledger.holds.is_empty()) {
        ([], true) => "remove the released hold".to_owned(),
        ([], false) if ledger.is_held() => "update the holds".to_owned(),
        ([], false) => format!("note the {noun} for a later reset"),
        _ => format!("release {}", join(released.iter().map(Hold::id))),
    };
    let draft =
        bit.and(ledger.store(subject.meta()).worded(&summary)).and(taken_back).and(records).because(reason);
    Settled { how, draft: draft.ending_with(&subject.reference()) }
}

/// Notes that a bit which stays on is no stranger's, before the marker that shows so is removed.
pub(in crate::transition) fn released_mark(
    assessment: &Assessment,
    why: &str,
    caller: &Caller,
    view: &View,
) -> Draft {
    if assessment.damage.is_some() || assessment.ledger.is_held() || assessment.author == Author::Holds {
        return Draft::default();
    }
    let mut ledger = Ledger::default();
    tell::take_over(assessment, &mut ledger, view);
    ledger.holds.push(Hold { released: true, ..caller.hold(why, view.now()) });
    let summary = format!("note the {} for a later reset", assessment.subject.bit_noun());
    ledger.store(assessment.subject.meta()).worded(&summary).because(why)
}

/// Before a NodeMaintenance ends: keeps its operator from uncordoning under the node's other holders.
pub(in crate::transition) fn keep_for_others<'a>(
    assessment: &Assessment<'a>,
    ending: &Maintenance,
    caller: &Caller,
    view: &View<'a>,
) -> Draft {
    let id = id_of(ending);
    let own = assessment
        .uncordoners(view)
        .into_iter()
        .find(|uncordoner| uncordoner.id == id)
        .map(|uncordoner| uncordoner.speaks_for)
        .unwrap_or_default();
    let others: Vec<_> =
        assessment.claims.iter().filter(|claim| claim.holds_the_bit() && !own.contains(&claim.id)).collect();
    if others.is_empty() || !ending.will_uncordon() || !assessment.subject.bit().on {
        return Draft::default();
    }
    let why = format!("the cordon is still needed by {}", join(others.iter().map(|claim| &claim.id)));
    let mark = if assessment.author == Author::Actor {
        released_mark(assessment, &why, caller, view)
    } else {
        Draft::default()
    };
    mark.and(keep_cordon(ending).because(why))
}

/// After a lift: sets the bit again if a party joined between our read and our write.
pub(in crate::transition) fn put_back(
    assessment: &Assessment,
    ignoring: &[ClaimId],
    caller: &Caller,
    cx: &mut Context,
) -> Draft {
    let subject = assessment.subject;
    let name = subject.reference().argument();
    let joined =
        |claim: &&Claim| claim.holds_the_bit() && !claim.id.is_hold() && !ignoring.contains(&claim.id);
    let joined = join(assessment.claims.iter().filter(joined).map(|claim| &claim.id));
    if let Some(gap) = assessment.gaps.iter().find(|gap| gap.cause != GapCause::NotInDump) {
        cx.warn(format!("could not check that nobody took {name} meanwhile: {gap}"));
    }
    if subject.bit().on || joined.is_empty() {
        return Draft::default();
    }
    cx.warn(format!(
        "{joined} took {name} while it was being {}; putting the {} back",
        subject.bit_off(),
        subject.bit_noun()
    ));
    let why = format!("{joined} joined unseen");
    Draft::default()
        .bit(subject.meta(), subject.bit(), true)
        .because(&why)
        .and(released_mark(assessment, &why, caller, cx.view))
}

/// Unpausing starts a pending rollout within seconds.
pub(in crate::transition) fn warn_of_reboots(subject: Subject, cx: &mut Context) {
    let Subject::Pool(pool) = subject else { return };
    match cx.view.optional(|| Rollout::of(pool, cx.view)) {
        Ok(rollout) if rollout.waiting.is_empty() => {}
        Ok(rollout) => cx.warn(format!(
            "unpausing mcp/{} starts the rollout of {}: {} will drain and reboot, {} at a time: {}",
            pool.name(),
            pool.target_config,
            count(rollout.waiting.len(), "node"),
            rollout.max_unavailable,
            some_of(rollout.waiting.iter().map(|node| node.name())),
        )),
        Err(gap) => {
            cx.warn(format!("unpausing mcp/{} may reboot nodes; cannot tell which: {gap}", pool.name()))
        }
    }
}
