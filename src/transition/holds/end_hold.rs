//! Ends a hold on one node or pool, and settles what becomes of the bit.

use super::live_run::at_work;
use super::no_hold::refusal_without_a_hold;
use super::pool_nodes::{keep_for_nodes, still_held};
use super::settle::settle_with;
use super::{Caller, Lift, Settlement, require_readable, warn_of_reboots};
use crate::claim::{Claim, ClaimId, Ledger};
use crate::diagnose::{Assessment, Problem, Symptoms, Verdict};
use crate::plan::{Hint, Note, WarningCode};
use crate::rules::surge::unfinished_surges;
use crate::snapshot::{Kind, ObjectRef};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Left, Report, Reset, ResetOptions, Selection, Stop, unwell};
use crate::words::some_of;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct EndHold {
    pub subject: ObjectRef,
    pub caller: Caller,
    /// Ids of the claims to go past.
    pub overrides: Vec<String>,
    pub keeps_the_bit: bool,
    /// The run that has the hold ends it.
    pub is_by_its_run: bool,
    lift: Lift,
    /// Set once nothing is left to write.
    found: Option<HoldFound>,
    /// Of an orphaned pause.
    reset: Option<Box<Reset>>,
}

/// The state in which the caller's hold was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum HoldFound {
    Active,
    Released,
    Absent,
}

impl EndHold {
    pub fn new(subject: ObjectRef, caller: Caller, overrides: Vec<String>) -> Self {
        EndHold {
            subject,
            caller,
            overrides,
            keeps_the_bit: false,
            is_by_its_run: false,
            lift: Lift::default(),
            found: None,
            reset: None,
        }
    }

    pub fn decide(&mut self, cx: &mut Context) -> Flow {
        let assessment = cx.assess(&self.subject)?;
        require_readable(&assessment)?;
        self.lift.look_again(&self.subject, &self.caller, cx)?;
        if self.reset.is_some() || self.finds_an_orphaned_pause(&assessment) {
            let reset = Reset::named(self.subject.clone(), ResetOptions::new(self.caller.clone()));
            return self.reset.get_or_insert(Box::new(reset)).decide(cx);
        }
        if self.found.is_none() {
            self.spare_a_namesakes_hold(&assessment)?;
            if let Some(report) = self.keep_the_pause_for_nodes(&assessment, cx)? {
                return Ok(report);
            }
        }
        let found = match self.found {
            Some(found) => found,
            None => self.release(&assessment, cx)?,
        };
        self.found = Some(found);
        Ok(self.report(&assessment, found))
    }

    /// A released one counts too.
    fn has_a_hold(&self, assessment: &Assessment) -> bool {
        assessment.ledger.holds.iter().any(|hold| hold.holder == self.caller.holder())
    }

    fn finds_an_orphaned_pause(&self, assessment: &Assessment) -> bool {
        self.subject.kind == Kind::Pool
            && self.found.is_none()
            && assessment.verdict == Verdict::Orphaned
            && !self.has_a_hold(assessment)
    }

    /// The claims that `--override` names, and last the caller's own.
    fn leaving(&self, assessment: &Assessment, cx: &Context) -> Vec<ClaimId> {
        let uncordoners =
            if self.overrides.is_empty() { Vec::new() } else { assessment.uncordoners(cx.view) };
        let known = assessment
            .claims
            .iter()
            .map(|claim| claim.id.clone())
            .chain(assessment.unknown_earlier_writer().map(|claim| claim.id))
            .chain(uncordoners.into_iter().map(|uncordoner| uncordoner.id));
        known.filter(|id| self.overrides.contains(&id.to_string())).chain([self.caller.claim()]).collect()
    }

    fn release<'a>(&mut self, assessment: &Assessment<'a>, cx: &mut Context<'a, '_>) -> Flow<HoldFound> {
        let name = self.subject.argument();
        let leaving = self.leaving(assessment, cx);
        let overrides_nothing = leaving.len() == 1;
        for id in self.overrides.iter().filter(|id| leaving.iter().all(|known| known.to_string() != **id)) {
            cx.warn_about(WarningCode::NoEffect, &self.subject, |name| {
                format!("{name} has no claim {id} to override")
            });
        }
        if !self.has_a_hold(assessment) && !self.overrides_clear_the_way(assessment, &leaving)? {
            return Ok(HoldFound::Absent);
        }
        self.spare_a_live_run(assessment, cx)?;
        let note = self.note(assessment, &leaving);
        let settled =
            settle_with(assessment, &leaving, &note.overrode, self.keeps_the_bit, &self.caller, cx.view);
        match &settled.how {
            Settlement::Unknown(gap) if overrides_nothing => {
                let report = Report::cannot_tell(&format!("whether anyone else holds {name}"), gap);
                let advice = "if you know that nobody does, --override with your hold's id goes past this";
                return Err(Stop::refused(report.hint(Hint::advice(advice))));
            }
            Settlement::Lift | Settlement::Unknown(_) => warn_of_reboots(assessment.subject, cx),
            // Another holder may arrive while we reset a record on another object. If our hold is
            // released already, no later turn of ours would notice that and set the record again.
            _ if overrides_nothing && assessment.ledger.held_by(self.caller.holder()).is_none() => {
                return Ok(HoldFound::Released);
            }
            _ => {}
        }
        self.spare_an_unwell_node(assessment, &settled.how, &leaving, cx)?;
        if let Some(hold) = assessment.ledger.held_by(self.caller.holder())
            && let Some(taker) = &note.taken_by
        {
            let (id, reason) = (hold.id(), &hold.reason);
            cx.warn_about(WarningCode::OthersClaim, &self.subject, |name| {
                format!("{taker} took {id} on {name} for \"{reason}\"; ask them before you release it")
            });
        }
        let is_overridden = |claim: &&Claim| claim.id != self.caller.claim() && leaving.contains(&claim.id);
        for claim in assessment.holders().filter(is_overridden) {
            cx.warn_about(WarningCode::OthersClaim, &self.subject, |name| {
                format!("overriding {} on {name}: {}", claim.id, claim.for_a_plan())
            });
        }
        if self.subject.kind == Kind::Node && !self.is_by_its_run {
            warn_of_unfinished_surges(&self.subject.name, cx);
        }
        // The subject's own write comes last.
        if settled.draft.writes().first().is_some_and(|write| write.object == self.subject) {
            self.found = Some(HoldFound::Active);
        }
        self.lift.apply(settled.draft.noting(&note), &leaving)?;
        Ok(HoldFound::Released)
    }

    fn overrides_its_own_hold(&self) -> bool {
        self.overrides.contains(&self.caller.claim().to_string())
    }

    /// Two people may get the same holder by default, and one must not end the other's hold.
    fn spare_a_namesakes_hold(&self, assessment: &Assessment) -> Flow<()> {
        let Some(hold) = assessment.ledger.held_by(self.caller.holder()) else { return Ok(()) };
        let Some(taker) = self.caller.namesake(hold) else { return Ok(()) };
        if self.overrides_its_own_hold() {
            return Ok(());
        }
        let report = Report::new(format!(
            "{taker}, under the same user name as yours, took {} on {} for \"{}\"",
            hold.id(),
            self.subject.argument(),
            hold.reason
        ));
        let release = Hint::release(&self.subject).with("--holder", &hold.holder);
        Err(Stop::refused(report.hint(release.to("if that was you, or once they agree"))))
    }

    /// The result, if the subject is a pool that stays paused for nodes which the holder still holds.
    fn keep_the_pause_for_nodes(&self, assessment: &Assessment, cx: &mut Context) -> Flow<Option<Report>> {
        let Some(hold) = assessment.ledger.held_by(self.caller.holder()) else { return Ok(None) };
        let nodes = still_held(hold, cx.view)?;
        let Some(first) = nodes.first() else { return Ok(None) };
        if self.overrides_its_own_hold() {
            let (id, nodes) = (hold.id(), some_of(&nodes));
            cx.warn(
                WarningCode::Disruption,
                format!("{id} still holds {nodes}, which the pool may then update and reboot"),
            );
            return Ok(None);
        }
        if !hold.only_for_nodes {
            apply(keep_for_nodes(assessment, hold, &nodes, &self.caller, cx.view))?;
        }
        self.spare_a_live_run(assessment, cx)?;
        let held = format!("{}, which {} holds with --pause-pool", some_of(&nodes), hold.id());
        let state = if assessment.subject.bit().on { "stays paused" } else { "is still held" };
        let release =
            self.caller.release_hint(first).to("to release the node, and the pause with the last one");
        Ok(Some(Report::new(format!("{state} for {held}")).leaving(Left::BitOn, held).hint(release)))
    }

    fn spare_an_unwell_node(
        &self,
        assessment: &Assessment,
        settlement: &Settlement,
        leaving: &[ClaimId],
        cx: &mut Context,
    ) -> Flow<()> {
        // A run has judged the node itself, and knows what its own command did to it.
        let Some(node) = assessment.subject.node().filter(|_| !self.is_by_its_run) else { return Ok(()) };
        match settlement {
            Settlement::Lift | Settlement::Unknown(_) => {
                return unwell::guard_the_return(node, &self.caller, cx);
            }
            Settlement::HandOver(_) => return unwell::guard_the_handover(node, &self.caller, cx),
            _ if self.caller.selection == Selection::Named => return Ok(()),
            _ => {}
        }
        // The hold is the only record of a failed run. Without it, the next holder's release would free the node.
        for symptom in Symptoms::of_the_node_alone(node, cx.view).all {
            if matches!(&symptom.problem, Problem::FailedRun { hold, .. } if leaving.contains(hold)) {
                return Err(unwell::refusal(node, &symptom.to_string()));
            }
        }
        Ok(())
    }

    /// The run may be flashing the node under the same holder.
    fn spare_a_live_run(&self, assessment: &Assessment, cx: &Context) -> Flow<()> {
        let (id, name) = (self.caller.claim().to_string(), self.subject.argument());
        let may_end_it = self.is_by_its_run || self.overrides_its_own_hold();
        let hold = assessment.ledger.held_by(self.caller.holder()).filter(|_| !may_end_it);
        // A pool's hold has no lease: the holds of its nodes do.
        let on_node = |name: &String| {
            let node = cx.view.optional(|| cx.view.node(name)).found()?;
            Ledger::of(&node.meta).ok()?.held_by(self.caller.holder()).cloned()
        };
        let mut holds =
            hold.cloned().into_iter().chain(hold.iter().flat_map(|hold| &hold.nodes).filter_map(on_node));
        let Some(hold) = holds.find(|hold| hold.has_a_live_run(cx.view)) else {
            return Ok(());
        };
        let past =
            Hint::release(&self.subject).with("--holder", self.caller.holder()).with("--override", &id);
        Err(Stop::refused(
            at_work(&name, &hold).hint(past.to("only if you are sure that its command has ended")),
        ))
    }

    /// The hold's reason is left out, since it is not the reason for the release.
    fn note(&self, assessment: &Assessment, leaving: &[ClaimId]) -> Note {
        let own = assessment.ledger.held_by(self.caller.holder()).map(|hold| self.caller.note(hold));
        let earlier_writer = assessment.unknown_earlier_writer();
        let ids = assessment.holders().chain(&earlier_writer).map(|claim| &claim.id);
        let overridden = ids.filter(|id| **id != self.caller.claim() && leaving.contains(id));
        Note {
            reason: None,
            overrode: overridden.map(ToString::to_string).collect(),
            ..own.unwrap_or_default()
        }
    }

    /// For a caller with no hold. Without `--holder`, a claim that is not overridden is a refusal.
    fn overrides_clear_the_way(&self, assessment: &Assessment, leaving: &[ClaimId]) -> Flow<bool> {
        let subject = assessment.subject;
        let overrides_some = leaving.len() > 1;
        let earlier_writer = assessment.unknown_earlier_writer().filter(|_| overrides_some);
        let claims = assessment.claims.iter().chain(&earlier_writer);
        let others: Vec<_> =
            claims.filter(|claim| claim.holds_the_bit() && !leaving.contains(&claim.id)).collect();
        if !others.is_empty() && self.caller.holder.is_none() {
            return Err(Stop::refused(refusal_without_a_hold(assessment, &others, &self.caller)));
        }
        let overrides_a_hold = leaving.iter().filter(|id| id.is_hold()).count() > 1;
        Ok(others.is_empty() && overrides_some && (subject.bit().on || overrides_a_hold))
    }

    fn report(&self, assessment: &Assessment, found: HoldFound) -> Report {
        let subject = assessment.subject;
        let message = match found {
            HoldFound::Active if self.lift.has_happened() && !subject.bit().on => {
                subject.bit_off().to_owned()
            }
            HoldFound::Active => "released".to_owned(),
            HoldFound::Released => "already released".to_owned(),
            HoldFound::Absent => format!("has no {}", self.caller.claim()),
        };
        if !subject.bit().on {
            return Report::new(message);
        }
        let stays = format!("{message}; stays {}", subject.bit_on());
        match assessment.holders().min_by_key(|claim| self.overrides.contains(&claim.id.to_string())) {
            Some(holder) => Report::new(format!("{stays} for {}", assessment.holder_ids()))
                .leaving(Left::BitOn, holder.sentence())
                .citing(assessment.holders()),
            None => Report::new(format!("{stays}, and nobody holds it"))
                .leaving(Left::BitOn, format!("only reset lifts an orphaned {}", subject.bit_noun()))
                .citing(assessment.orphans())
                .hint(Hint::reset(&self.subject)),
        }
    }
}

fn warn_of_unfinished_surges(node: &str, cx: &mut Context) {
    for (deployment, pod) in unfinished_surges(cx.view).into_iter().filter(|(_, pod)| pod.node == node) {
        let warning = format!(
            "{} is still rolling out from --surge, and replaces {} on {node} once its new pod is ready",
            deployment.meta.reference(),
            pod.meta.name
        );
        cx.warn(WarningCode::Disruption, warning);
    }
}
