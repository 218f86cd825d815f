//! Decides what becomes of the bit when a party leaves: lift it, hand it over, or keep it.
//!
//! Releasing a hold, finishing an upgrade and aborting one all end here, so there is one answer.

use super::{Caller, tell};
use crate::claim::manager::SHARED_MANAGER;
use crate::claim::{Claim, ClaimId, Hold, Ledger, Stage, Uncordoner};
use crate::diagnose::{Assessment, Author};
use crate::plan::Draft;
use crate::snapshot::{Gap, View};
use crate::words::join;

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
    settle_with(assessment, leaving, &[], false, caller, view)
}

/// As [`settle`]. `overridden` are those of `leaving` that did not agree.
/// With `keeps_the_bit`, a bit that nobody needs is not lifted.
pub(super) fn settle_with<'a>(
    assessment: &Assessment<'a>,
    leaving: &[ClaimId],
    overridden: &[String],
    keeps_the_bit: bool,
    caller: &Caller,
    view: &View<'a>,
) -> Settled {
    let mut ledger = assessment.ledger.clone();
    let released: Vec<Hold> = ledger.active().filter(|hold| leaving.contains(&hold.id())).cloned().collect();
    ledger.holds.retain(|hold| !released.contains(hold));
    let uncordoners = staying_uncordoners(assessment, leaving, view);
    let how = match judge(assessment, &ledger, leaving, &uncordoners) {
        Settlement::Lift | Settlement::Unknown(_) if keeps_the_bit => Settlement::Leave,
        how => how,
    };
    let taken_back = tell::take_back(assessment, &mut ledger);
    let mark = released
        .first()
        .cloned()
        .unwrap_or_else(|| caller.hold(&format!("{} left", join(leaving)), view.now()));
    let mut settling = Settling { assessment, view, leaving, uncordoners, ledger, mark };
    let (records, reason) = settling.carry_out(&how);
    let reason = match how {
        _ if overridden.is_empty() => reason,
        Settlement::AlreadyOff | Settlement::Lift | Settlement::Unknown(_) => {
            format!("--override goes past {}", join(overridden))
        }
        _ => format!("--override goes past {}; {reason}", join(overridden)),
    };

    let (subject, ledger) = (assessment.subject, settling.ledger);
    let summary = match (&released[..], ledger.holds.is_empty()) {
        ([], true) => "remove the released hold".to_owned(),
        ([], false) if ledger.is_held() => "update the holds".to_owned(),
        ([], false) => format!("note the {} for a later reset", subject.bit_noun()),
        _ => format!("release {}", join(released.iter().map(Hold::id))),
    };
    let stays_on = subject.bit().on && !matches!(how, Settlement::Lift | Settlement::Unknown(_));
    let bit = Draft::default().bit(subject.meta(), subject.bit(), stays_on);
    let draft =
        bit.and(ledger.store(subject.meta()).worded(&summary)).and(taken_back).and(records).because(reason);
    Settled { how, draft: draft.ending_with(&subject.reference()) }
}

fn staying_uncordoners<'a>(
    assessment: &Assessment<'a>,
    leaving: &[ClaimId],
    view: &View<'a>,
) -> Vec<Uncordoner> {
    let mut uncordoners = assessment.uncordoners(view);
    uncordoners
        .retain(|one| one.speaks_for.is_empty() || one.speaks_for.iter().any(|id| !leaving.contains(id)));
    // A queued program that has a claim set the bit itself, and goes on to lift it.
    for queued in uncordoners.iter_mut().filter(|one| one.stage == Stage::Queued) {
        if assessment.claims.iter().any(|claim| claim.id == queued.id && claim.is_active()) {
            queued.stage = Stage::AtWork;
        }
    }
    uncordoners
}

/// Turns a [`Settlement`] into changes to the ledger and to the programs' records.
struct Settling<'a, 's> {
    assessment: &'s Assessment<'a>,
    view: &'s View<'a>,
    leaving: &'s [ClaimId],
    uncordoners: Vec<Uncordoner>,
    ledger: Ledger,
    /// The hold that stays as a released one, if no other is left to show whose the bit is.
    mark: Hold,
}

impl Settling<'_, '_> {
    /// The changes to the programs' records, and the reason for all of it.
    fn carry_out(&mut self, how: &Settlement) -> (Draft, String) {
        let noun = self.assessment.subject.bit_noun();
        match how {
            Settlement::StillHeld => {
                let reason = format!("still held by {}", join(self.ledger.active().map(Hold::id)));
                (tell::keep_bit(&self.uncordoners, &mut self.ledger, noun), reason)
            }
            Settlement::Foreign => {
                self.ledger = Ledger::default();
                (self.hand_over(&[Stage::Idle]), format!("the {noun} is someone else's"))
            }
            Settlement::AlreadyOff | Settlement::Lift | Settlement::Unknown(_) => {
                self.ledger = Ledger::default();
                (self.clear_all(), "nobody else holds it".to_owned())
            }
            Settlement::HandOver(heir) => {
                if self.shows_without_a_mark(heir) {
                    self.ledger = Ledger::default();
                } else {
                    self.leave_a_mark();
                    self.ledger.told.clear();
                }
                let reason = format!("{heir} takes the {noun} over, and lifts it when it is done");
                (self.hand_over(&[Stage::Idle, Stage::AtWork]), reason)
            }
            Settlement::Leave => {
                self.leave_a_mark();
                (Draft::default(), format!("the {noun} was on before the hold, and stays"))
            }
            Settlement::Keep(others) => {
                self.leave_a_mark();
                (
                    tell::keep_bit(&self.uncordoners, &mut self.ledger, noun),
                    format!("still needed by {}", join(others)),
                )
            }
        }
    }

    fn hand_over(&self, stages: &[Stage]) -> Draft {
        self.uncordoners
            .iter()
            .filter(|one| stages.contains(&one.stage))
            .map(|one| one.hand_over.clone())
            .collect()
    }

    /// Records, orphans' markers and overridden claims' markers all go with the bit.
    fn clear_all(&self) -> Draft {
        let assessment = self.assessment;
        let is_leaving = |claim: &&Claim| self.leaving.contains(&claim.id);
        let overridden: Draft =
            assessment.claims.iter().filter(is_leaving).map(|claim| claim.on_override.clone()).collect();
        let orphans = assessment.orphans().filter(|claim| !claim.id.is_hold() && !is_leaving(claim));
        let cleanup: Draft = orphans.map(|claim| claim.cleanup.clone().because(claim.sentence())).collect();
        let records = assessment.records(self.view).and(self.hand_over(&[Stage::AtWork]));
        records.and(overridden).and(cleanup.only(&assessment.subject.reference()))
    }

    /// The heir may have read "was already cordoned" before we reset it, and then leaves the bit on.
    /// `reset` can free that bit later only if the heir's own name or our mark shows whose it is.
    fn shows_without_a_mark(&self, heir: &ClaimId) -> bool {
        let subject = self.assessment.subject;
        let is_its_own =
            self.uncordoners.iter().any(|one| one.id == *heir && subject.bit().written_by(&one.manager));
        // Many programs write as `manager`, so that name needs our mark beside it. We leave none if the
        // cordon has no date, since `reset` would then take a stranger's later cordon for the heir's.
        is_its_own && !(subject.bit().written_by(SHARED_MANAGER) && subject.set_at().is_some())
    }

    fn leave_a_mark(&mut self) {
        tell::take_over(self.assessment, &mut self.ledger, self.view);
        self.leaving.iter().for_each(|id| self.ledger.forget(id));
        if self.ledger.holds.is_empty() {
            self.ledger.holds.push(Hold { released: true, ..self.mark.clone().without_its_run() });
        }
    }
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
