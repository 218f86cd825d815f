//! Releases a hold on a node or a pool, and then the pool that was paused for the node.

use super::settle::settle_with;
use super::{Caller, Settlement, put_back, require_readable, warn_of_reboots};
use crate::claim::{ClaimId, Ledger, Subject};
use crate::diagnose::{Assessment, Verdict};
use crate::plan::Hint;
use crate::rules::pool::DESIRED_CONFIG;
use crate::snapshot::{Kind, Lookup, ObjectRef, Pool};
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
    progress: Progress,
    /// What became of the subject, once that is settled and only its pools are left.
    outcome: Option<String>,
    /// The release of a pool that was held only for this node, or the reset of an orphaned pause.
    pool: Option<Box<Release>>,
    reset: Option<Box<Reset>>,
    has_left_a_pool: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Progress {
    Untouched,
    Released,
    Lifted,
}

impl Release {
    pub fn new(subject: ObjectRef, caller: Caller, overrides: Vec<String>) -> Self {
        Release {
            subject,
            caller,
            overrides,
            keeps_the_bit: false,
            progress: Progress::Untouched,
            outcome: None,
            pool: None,
            reset: None,
            has_left_a_pool: false,
        }
    }

    /// Leaves the bit on even if nobody needs it.
    pub fn keeping_the_bit(self, keeps_the_bit: bool) -> Self {
        Release { keeps_the_bit, ..self }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        if self.subject.kind == Kind::Node && matches!(cx.view.node(&self.subject.name), Lookup::Absent) {
            let pools = self.release_pools(false, cx)?;
            if self.has_left_a_pool {
                return Ok(Report::new(format!("is gone{}", pools.unwrap_or_default())));
            }
        }
        let assessment = cx.assess(&self.subject)?;
        require_readable(&assessment)?;
        let mut report = match &self.outcome {
            Some(outcome) => Report::new(outcome),
            None => self.release(&assessment, cx)?,
        };
        if let Some(node) = assessment.subject.node() {
            let unsettled = self.outcome.replace(report.message.clone()).is_none();
            let pools = self.release_pools(node.meta.annotation(DESIRED_CONFIG).is_some(), cx)?;
            if !unsettled {
                report = self.conclude(&assessment, report.message);
            }
            report.message.extend(pools);
        }
        Ok(report)
    }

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

    fn release<'a>(&mut self, assessment: &Assessment<'a>, cx: &mut Context<'a, '_>) -> Flow {
        let subject = assessment.subject;
        let leaving = self.leaving(assessment, cx);
        let has_hold = assessment.ledger.holds.iter().any(|hold| hold.holder == self.caller.holder());
        if self.progress == Progress::Untouched {
            for id in self.overrides.iter().filter(|id| leaving.iter().all(|known| known.to_string() != **id))
            {
                cx.warn(format!("{} has no claim {id} to override", self.subject.argument()));
            }
        }
        match self.progress {
            Progress::Lifted => {
                apply(put_back(assessment, &leaving, &self.caller, cx)).map_err(Stop::implied)?;
                return Ok(self.done(assessment));
            }
            Progress::Released => return Ok(self.done(assessment)),
            Progress::Untouched if has_hold => {}
            Progress::Untouched => {
                if let Some(report) = self.without_a_hold(assessment, &leaving, cx)? {
                    return Ok(report);
                }
            }
        }
        let settled = settle_with(assessment, &leaving, self.keeps_the_bit, &self.caller, cx.view);
        if let Settlement::Unknown(gap) = &settled.how
            && leaving.len() == 1
        {
            let report =
                Report::cannot_tell(&format!("whether anyone else holds {}", self.subject.argument()), gap);
            return Err(Stop::refused(report.hint(Hint::advice(
                "if you know that nobody does, --override with your hold's id goes past this",
            ))));
        }
        let lifts = matches!(settled.how, Settlement::Lift | Settlement::Unknown(_));
        if !lifts && leaving.len() == 1 && assessment.ledger.held_by(self.caller.holder()).is_none() {
            // Only a standing hold brings us back to a record that we reset just as another hold came.
            return Ok(self.conclude(assessment, "already released".to_owned()));
        }
        if lifts {
            warn_of_reboots(subject, cx);
            if subject.node().is_some_and(|node| !node.is_ready()) {
                cx.warn(format!("{} is not Ready", self.subject.name));
            }
        }
        for claim in assessment
            .holders()
            .filter(|claim| claim.id != self.caller.claim() && leaving.contains(&claim.id))
        {
            cx.warn(format!("overriding {} on {}: {}", claim.id, self.subject.argument(), claim.evidence));
        }
        if settled.draft.writes().first().is_some_and(|write| write.object == self.subject) {
            self.progress = if lifts { Progress::Lifted } else { Progress::Released };
        }
        apply(settled.draft)?;
        Ok(self.conclude(assessment, "already released".to_owned()))
    }

    /// `None` if the overrides clear the way.
    fn without_a_hold<'a>(
        &mut self,
        assessment: &Assessment<'a>,
        leaving: &[ClaimId],
        cx: &mut Context<'a, '_>,
    ) -> Flow<Option<Report>> {
        let (subject, name) = (assessment.subject, self.subject.argument());
        let unknown_earlier_writer = assessment.unknown_earlier_writer().filter(|_| leaving.len() > 1);
        let others: Vec<_> = assessment
            .claims
            .iter()
            .chain(&unknown_earlier_writer)
            .filter(|claim| claim.holds_the_bit() && !leaving.contains(&claim.id))
            .collect();
        if self.reset.is_some() || (subject.node().is_none() && assessment.verdict == Verdict::Orphaned) {
            let reset = Reset::named(self.subject.clone(), ResetOptions::new(self.caller.clone()));
            return self.reset.get_or_insert(Box::new(reset)).decide(cx).map(Some);
        }
        if !others.is_empty() && self.caller.holder.is_none() {
            let report = Report::new(format!("others hold {name}, and you have no hold on it"))
                .citing(others.iter().copied());
            let mut report = report.hint(Hint::advice(
                "only --override, with the claim's id, goes past a holder; ask them first",
            ));
            if subject.node().is_some() {
                report = report.hint(Hint::wait(&name, "free").to("to wait for them"));
            }
            return Err(Stop::refused(report));
        }
        if others.is_empty()
            && leaving.len() > 1
            && (subject.bit().on || leaving.iter().filter(|id| id.is_hold()).count() > 1)
        {
            return Ok(None);
        }
        Ok(Some(self.conclude(assessment, format!("has no {}", self.caller.claim()))))
    }

    fn done(&self, assessment: &Assessment) -> Report {
        let subject = assessment.subject;
        let lifted = self.progress == Progress::Lifted && !subject.bit().on;
        self.conclude(assessment, if lifted { subject.bit_off() } else { "released" }.to_owned())
    }

    /// Adds who keeps the bit on now, unless `message` says so already.
    fn conclude(&self, assessment: &Assessment, message: String) -> Report {
        let subject = assessment.subject;
        if !subject.bit().on {
            return Report::new(message);
        }
        let stays = format!("stays {}", subject.bit_on());
        let (suffix, why) =
            match assessment.holders().min_by_key(|claim| self.overrides.contains(&claim.id.to_string())) {
                Some(holder) => (format!("{stays} for {}", assessment.holder_ids()), holder.sentence()),
                None => (
                    format!("{stays}, and nobody holds it"),
                    format!("only reset lifts an orphaned {}", subject.bit_noun()),
                ),
            };
        let message = if message.contains(&stays) { message } else { format!("{message}; {suffix}") };
        let report = Report::new(message).leaving(Left::BitOn, why);
        if assessment.verdict == Verdict::Orphaned { report.hint(Hint::reset(&self.subject)) } else { report }
    }

    /// Takes the node off each pool hold that was taken for it. The last node ends that hold.
    fn release_pools(&mut self, is_in_a_pool: bool, cx: &mut Context) -> Flow<Option<String>> {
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
            let mut ledger = Ledger::of(&pool.meta).unwrap_or_default();
            let is_leaving =
                |id: ClaimId| id == self.caller.claim() || self.overrides.contains(&id.to_string());
            let for_node = |hold: &&mut crate::claim::Hold| {
                !hold.released && hold.nodes.contains(node) && is_leaving(hold.id())
            };
            let Some(hold) = ledger.holds.iter_mut().find(for_node) else { continue };
            hold.nodes.remove(node);
            self.has_left_a_pool = true;
            if hold.nodes.is_empty() && hold.only_for_nodes {
                let caller =
                    Caller { holder: Some(super::Holder(hold.holder.clone())), ..self.caller.clone() };
                self.pool = Some(Box::new(Release::new(Subject::Pool(pool).reference(), caller, Vec::new())));
                return self.release_pools(is_in_a_pool, cx);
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
