//! Lifts a bit, looks again, and puts it back if a party joined unseen.
//!
//! A node's version guards only the node. A party that claims it on another object can arrive between
//! our read and our write, so every operation that may lift a bit writes through a [`Lift`].

use super::{Caller, released_mark};
use crate::claim::{Claim, ClaimId, Subject};
use crate::plan::{Draft, Sentence, WarningCode, Write};
use crate::rules::pool::Rollout;
use crate::snapshot::{GapCause, ObjectRef};
use crate::transition::Stop;
use crate::transition::turn::{Context, Flow, apply};
use crate::words::{count, join, some_of};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::transition) struct Lift {
    /// Once the bit was lifted: the claims that it was lifted over.
    past: Option<Vec<ClaimId>>,
}

impl Lift {
    pub fn has_happened(&self) -> bool {
        self.past.is_some()
    }

    /// As [`apply`]. `leaving` are the claims that do not count against the lift.
    pub fn apply(&mut self, draft: Draft, leaving: &[ClaimId]) -> Flow<()> {
        if draft.writes().first().and_then(Write::bit) == Some(false) {
            self.past = Some(leaving.to_vec());
        }
        apply(draft)
    }

    /// Comes first in every turn. It does nothing until the bit was lifted.
    pub fn look_again(&self, subject: &ObjectRef, caller: &Caller, cx: &mut Context) -> Flow<()> {
        let Some(past) = &self.past else { return Ok(()) };
        let assessment = cx.assess(subject)?;
        let (reference, subject) = (subject, assessment.subject);
        if let Some(gap) = assessment.gaps.iter().find(|gap| gap.cause != GapCause::NotInDump) {
            let words = |name: &str| format!("could not check that nobody took {name} meanwhile: {gap}");
            cx.warn_of_gaps(std::slice::from_ref(gap), Sentence::about(reference, words));
        }
        let has_joined =
            |claim: &&Claim| claim.holds_the_bit() && !claim.id.is_hold() && !past.contains(&claim.id);
        let joined = join(assessment.claims.iter().filter(has_joined).map(|claim| &claim.id));
        if subject.bit().on || joined.is_empty() {
            return Ok(());
        }
        let (lifted, noun) = (subject.bit_off(), subject.bit_noun());
        cx.warn_about(WarningCode::CordonLifted, reference, |name| {
            format!("{joined} took {name} while it was being {lifted}; putting the {noun} back")
        });
        let why = format!("{joined} took it meanwhile");
        let bit = Draft::default().bit(subject.meta(), subject.bit(), true).because(&why);
        apply(bit.and(released_mark(&assessment, &why, caller, cx.view))).map_err(Stop::into_repair)
    }
}

/// Unpausing starts a pending rollout within seconds.
pub(in crate::transition) fn warn_of_reboots(subject: Subject, cx: &mut Context) {
    let Subject::Pool(pool) = subject else { return };
    match cx.view.optional(|| Rollout::of(pool, cx.view)) {
        Ok(rollout) if rollout.waiting().is_empty() => {}
        Ok(rollout) => cx.warn(
            WarningCode::Disruption,
            format!(
                "unpausing mcp/{} starts the rollout of {}: {} will drain and reboot, {} at a time: {}",
                pool.name(),
                pool.target_config,
                count(rollout.waiting().len(), "node"),
                rollout.max_unavailable,
                some_of(rollout.waiting()),
            ),
        ),
        Err(gap) => cx.warn_of_gaps(
            std::slice::from_ref(&gap),
            format!("unpausing mcp/{} may reboot nodes; cannot tell which: {gap}", pool.name()),
        ),
    }
}
