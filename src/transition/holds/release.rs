//! Releases a hold on a node or a pool, and then the pool that was paused for the node.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::settle::settle_with;
use super::together::{Sharing, Together, listed};
use super::{Caller, Lift, Settlement, require_readable, warn_of_reboots};
use crate::claim::{Claim, ClaimId, Hold, Ledger, Subject};
use crate::diagnose::{Assessment, Verdict, visible_cautions};
use crate::plan::{Hint, Note, WarningCode};
use crate::rules::pool::DESIRED_CONFIG;
use crate::snapshot::{Gap, Kind, Lookup, Meta, ObjectRef, Pool, View};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Left, Report, Reset, ResetOptions, Stop};
use crate::words::{join, some_of};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Release {
    subject: ObjectRef,
    caller: Caller,
    /// Ids of the claims to go past.
    overrides: Vec<String>,
    keeps_the_bit: bool,
    lift: Lift,
    /// Set once the subject is settled, and only its pools are left.
    outcome: Option<Outcome>,
    /// The release of a pool that was held only for this node, or the reset of an orphaned pause.
    pool: Option<Box<Release>>,
    reset: Option<Box<Reset>>,
    has_left_a_pool: bool,
    together: Option<Arc<Together>>,
    /// Its command releases no other node, so none is on its way off the pool's hold.
    pub(super) is_alone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Outcome {
    Released,
    AlreadyReleased,
    HadNoHold,
}

impl Release {
    pub fn new(subject: ObjectRef, caller: Caller, overrides: Vec<String>) -> Self {
        Release {
            subject,
            caller,
            overrides,
            keeps_the_bit: false,
            lift: Lift::default(),
            outcome: None,
            pool: None,
            reset: None,
            has_left_a_pool: false,
            together: None,
            is_alone: false,
        }
    }

    /// One for each node and pool that the caller holds. A pool that is held only for nodes goes with them.
    pub fn everywhere(caller: &Caller, view: &View) -> Result<Vec<Release>, Gap> {
        let (nodes, pools) =
            (view.all::<Meta>(Kind::Node).complete(), view.all::<Meta>(Kind::Pool).complete());
        let mut subjects = BTreeSet::new();
        for meta in nodes?.into_iter().chain(pools?) {
            let Some(hold) = Ledger::of(meta).unwrap_or_default().held_by(caller.holder()).cloned() else {
                continue;
            };
            subjects.extend(hold.nodes.iter().map(|node| ObjectRef::node(node)));
            subjects.extend((!hold.only_for_nodes).then(|| meta.reference()));
        }
        Ok(subjects.into_iter().map(|subject| Release::new(subject, caller.clone(), Vec::new())).collect())
    }

    /// Leaves the bit on even if nobody needs it.
    pub fn keeping_the_bit(self, keeps_the_bit: bool) -> Self {
        Release { keeps_the_bit, ..self }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    /// The pool that is paused for the node, if this is the plain release of a hold that the node has.
    pub(super) fn pool_to_share<'a>(&self, view: &View<'a>) -> Option<&'a Pool> {
        let (name, holder) = (&self.subject.name, self.caller.holder());
        let is_plain = self.subject.kind == Kind::Node && self.overrides.is_empty();
        let node = is_plain.then(|| view.node(name).found())??;
        node.meta.annotation(DESIRED_CONFIG)?;
        Ledger::of(&node.meta).ok()?.held_by(holder)?;
        let pools = view.all::<Pool>(Kind::Pool).items;
        pools.into_iter().find(|pool| listed(pool.name(), holder, view).contains(name))
    }

    pub(super) fn share(&mut self, together: &Arc<Together>) {
        self.together = Some(Arc::clone(together));
    }

    pub(in crate::transition) fn sharing(&self) -> Option<(&str, Sharing)> {
        let together = self.together.as_ref()?;
        Some((
            &together.pool,
            if together.writer == self.subject.name { Sharing::Then } else { Sharing::First },
        ))
    }

    fn has_no_hold(&self, node: &str, view: &View) -> bool {
        match view.node(node).known() {
            Ok(Some(node)) => {
                Ledger::of(&node.meta).is_ok_and(|all| all.held_by(self.caller.holder()).is_none())
            }
            found => found.is_ok(),
        }
    }

    /// Takes the other released nodes off the pool's hold, whatever becomes of this one.
    fn write_for_the_others(&self, cx: &Context) -> Flow<()> {
        let own = &self.subject.name;
        let Some(all) = self.together.as_ref().filter(|all| all.writer == *own) else { return Ok(()) };
        let pools = cx.view.all::<Pool>(Kind::Pool);
        let Some(pool) = pools.find(|pool| pool.name() == all.pool).found() else { return Ok(()) };
        let mut ledger = Ledger::of(&pool.meta).unwrap_or_default();
        let is_ours = |hold: &&mut Hold| {
            !hold.released && hold.holder == self.caller.holder() && hold.nodes.contains(own)
        };
        let Some(hold) = ledger.holds.iter_mut().find(is_ours) else { return Ok(()) };
        let is_leaving =
            |node: &String| node != own && all.nodes.contains(node) && self.has_no_hold(node, cx.view);
        let leaving: Vec<_> = hold.nodes.extract_if(.., is_leaving).collect();
        let summary = format!("take {} off {}", some_of(&leaving), hold.id());
        let reason = format!("the pool stays paused for {}", some_of(&hold.nodes));
        apply(ledger.store(&pool.meta).worded(&summary).because(reason))
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let is_gone =
            self.subject.kind == Kind::Node && matches!(cx.view.node(&self.subject.name), Lookup::Absent);
        self.write_for_the_others(cx)?;
        if is_gone {
            let pools = self.release_pools(false, cx)?;
            if self.has_left_a_pool {
                return Ok(Report::new(format!("is gone{}", pools.unwrap_or_default())));
            }
        }
        let assessment = cx.assess(&self.subject)?;
        require_readable(&assessment)?;
        self.lift.look_again(&self.subject, &self.caller, cx)?;
        if self.reset.is_some() || self.finds_an_orphaned_pause(&assessment) {
            let reset = Reset::named(self.subject.clone(), ResetOptions::new(self.caller.clone()));
            return self.reset.get_or_insert(Box::new(reset)).decide(cx);
        }
        let outcome = match self.outcome {
            Some(outcome) => outcome,
            None => self.release(&assessment, cx)?,
        };
        self.outcome = Some(outcome);
        let mut report = self.report(&assessment, outcome);
        if let Some(node) = assessment.subject.node() {
            report.message.extend(self.release_pools(node.meta.annotation(DESIRED_CONFIG).is_some(), cx)?);
        }
        Ok(report)
    }

    /// A released one counts too.
    fn has_a_hold(&self, assessment: &Assessment) -> bool {
        assessment.ledger.holds.iter().any(|hold| hold.holder == self.caller.holder())
    }

    fn finds_an_orphaned_pause(&self, assessment: &Assessment) -> bool {
        self.subject.kind == Kind::Pool
            && self.outcome.is_none()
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

    fn release<'a>(&mut self, assessment: &Assessment<'a>, cx: &mut Context<'a, '_>) -> Flow<Outcome> {
        let name = self.subject.argument();
        let leaving = self.leaving(assessment, cx);
        let overrides_nothing = leaving.len() == 1;
        for id in self.overrides.iter().filter(|id| leaving.iter().all(|known| known.to_string() != **id)) {
            cx.warn_about(WarningCode::NoEffect, &self.subject, |name| {
                format!("{name} has no claim {id} to override")
            });
        }
        if !self.has_a_hold(assessment) && !self.overrides_clear_the_way(assessment, &leaving)? {
            return Ok(Outcome::HadNoHold);
        }
        let note = self.note(assessment, &leaving);
        let settled =
            settle_with(assessment, &leaving, &note.overrode, self.keeps_the_bit, &self.caller, cx.view);
        match &settled.how {
            Settlement::Unknown(gap) if overrides_nothing => {
                let report = Report::cannot_tell(&format!("whether anyone else holds {name}"), gap);
                let advice = "if you know that nobody does, --override with your hold's id goes past this";
                return Err(Stop::refused(report.hint(Hint::advice(advice))));
            }
            Settlement::Lift | Settlement::Unknown(_) => {
                warn_of_reboots(assessment.subject, cx);
                let cautions = assessment.subject.node().map(|node| visible_cautions(node, cx.view));
                cx.warn_of_cautions(&self.subject, cautions.unwrap_or_default());
            }
            // Another holder may arrive while we reset a record on another object. If our hold is
            // released already, no later turn of ours would notice that and set the record again.
            _ if overrides_nothing && assessment.ledger.held_by(self.caller.holder()).is_none() => {
                return Ok(Outcome::AlreadyReleased);
            }
            _ => {}
        }
        if let Some(hold) = assessment.ledger.held_by(self.caller.holder()) {
            let taker = match self.caller.namesake(hold) {
                Some(namesake) => Some(format!("{namesake}, under the same user name as yours,")),
                None => note.taken_by.clone(),
            };
            if let Some(taker) = taker {
                let (id, reason) = (hold.id(), &hold.reason);
                cx.warn_about(WarningCode::OthersClaim, &self.subject, |name| {
                    format!("{taker} took {id} on {name} for \"{reason}\"; ask them before you release it")
                });
            }
        }
        let is_overridden = |claim: &&Claim| claim.id != self.caller.claim() && leaving.contains(&claim.id);
        for claim in assessment.holders().filter(is_overridden) {
            cx.warn_about(WarningCode::OthersClaim, &self.subject, |name| {
                format!("overriding {} on {name}: {}", claim.id, claim.evidence)
            });
        }
        // The subject's own write comes last.
        if settled.draft.writes().first().is_some_and(|write| write.object == self.subject) {
            self.outcome = Some(Outcome::Released);
        }
        self.lift.apply(settled.draft.noting(&note), &leaving)?;
        Ok(Outcome::AlreadyReleased)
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
        let (subject, name) = (assessment.subject, self.subject.argument());
        let overrides_some = leaving.len() > 1;
        let earlier_writer = assessment.unknown_earlier_writer().filter(|_| overrides_some);
        let claims = assessment.claims.iter().chain(&earlier_writer);
        let others: Vec<_> =
            claims.filter(|claim| claim.holds_the_bit() && !leaving.contains(&claim.id)).collect();
        if !others.is_empty() && self.caller.holder.is_none() {
            let report =
                Report::new(format!("others hold {name}, and you have no hold on it")).citing(others);
            let report = Report { hints: assessment.ways_past_the_holders(), ..report };
            return Err(Stop::refused(report));
        }
        let overrides_a_hold = leaving.iter().filter(|id| id.is_hold()).count() > 1;
        Ok(others.is_empty() && overrides_some && (subject.bit().on || overrides_a_hold))
    }

    fn report(&self, assessment: &Assessment, outcome: Outcome) -> Report {
        let subject = assessment.subject;
        let message = match outcome {
            Outcome::Released if self.lift.has_happened() && !subject.bit().on => {
                subject.bit_off().to_owned()
            }
            Outcome::Released => "released".to_owned(),
            Outcome::AlreadyReleased => "already released".to_owned(),
            Outcome::HadNoHold => format!("has no {}", self.caller.claim()),
        };
        if !subject.bit().on {
            return Report::new(message);
        }
        let stays = format!("{message}; stays {}", subject.bit_on());
        match assessment.holders().min_by_key(|claim| self.overrides.contains(&claim.id.to_string())) {
            Some(holder) => Report::new(format!("{stays} for {}", assessment.holder_ids()))
                .leaving(Left::BitOn, holder.sentence()),
            None => Report::new(format!("{stays}, and nobody holds it"))
                .leaving(Left::BitOn, format!("only reset lifts an orphaned {}", subject.bit_noun()))
                .hint(Hint::reset(&self.subject)),
        }
    }

    /// Takes the node off each pool hold that was taken for it. The last node ends that hold.
    pub(in crate::transition) fn release_pools(
        &mut self,
        is_in_a_pool: bool,
        cx: &mut Context,
    ) -> Flow<Option<String>> {
        if let Some(release) = &mut self.pool {
            let report = release.decide(cx)?;
            return Ok(Some(format!("; {} {}", release.subject, report.message)));
        }
        let (pools, node) = (cx.view.all::<Pool>(Kind::Pool), &self.subject.name.clone());
        if let Some(gap) = pools.gap.filter(|_| is_in_a_pool) {
            return Err(Stop::failed(Report::cannot_tell(
                &format!("whether a pool is still paused for {node}"),
                &gap,
            )));
        }
        for pool in pools.items {
            if self.sharing() == Some((pool.name(), Sharing::First)) {
                self.has_left_a_pool = true;
                continue;
            }
            let mut ledger = Ledger::of(&pool.meta).unwrap_or_default();
            let is_leaving =
                |id: ClaimId| id == self.caller.claim() || self.overrides.contains(&id.to_string());
            let for_node =
                |hold: &&mut Hold| !hold.released && hold.nodes.contains(node) && is_leaving(hold.id());
            let Some(hold) = ledger.holds.iter_mut().find(for_node) else { continue };
            hold.nodes.remove(node);
            self.has_left_a_pool = true;
            if hold.nodes.is_empty() && hold.only_for_nodes {
                let caller =
                    Caller { holder: Some(super::Holder(hold.holder.clone())), ..self.caller.clone() };
                self.pool = Some(Box::new(Release::new(Subject::Pool(pool).reference(), caller, Vec::new())));
                return self.release_pools(is_in_a_pool, cx);
            }
            // A command that was cut off leaves them.
            let next = hold.nodes.first().filter(|_| self.is_alone && hold.holder == self.caller.holder());
            if let Some(next) = next.filter(|next| cx.view.optional(|| self.has_no_hold(next, cx.view))) {
                let (pool, id) = (pool.meta.reference(), hold.id());
                cx.warn(
                    WarningCode::PoolPaused,
                    format!(
                        "{pool} stays paused for {next}, which has no {id}; uncordon {next} too, or use --all"
                    ),
                );
            }
            let summary = format!("take {node} off {}", hold.id());
            let rest = if hold.nodes.is_empty() { join([hold.id()]) } else { some_of(&hold.nodes) };
            apply(
                ledger
                    .store(&pool.meta)
                    .worded(&summary)
                    .because(format!("the pool stays paused for {rest}")),
            )?;
        }
        Ok(None)
    }
}
