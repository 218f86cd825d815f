//! Clears orphaned claims and leftover markers, and lifts the bit only on the verdict `orphaned`.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::SignedDuration;

use super::holds::{Lift, released_mark, warn_of_reboots};
use super::turn::{Context, Flow};
use super::{Caller, Left, Reason, Report, Selection, Stop, Take, Targets, Terms, unwell};
use crate::claim::manager::WriterKind;
use crate::claim::{Claim, ClaimId, Ends, SetTheCordon, Subject};
use crate::diagnose::{Assessment, Author, Symptoms, Verdict, signs_of_work};
use crate::plan::{Draft, FIELD_MANAGER, Hint, WarningCode};
use crate::rules::controller::{Controller, Liveness};
use crate::snapshot::{Gap, GapCause, Kind, ObjectRef, Pool, View};
use crate::words::{age, join, span};

/// Between a program's cordon and its mark: five seconds, and one more since the server rounds times down.
const LONGEST_GAP: Duration = Duration::from_secs(6);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ResetOptions {
    pub caller: Caller,
    /// Turn an orphaned bit into a hold with this reason, instead of lifting it.
    pub keep_cordon: Option<Reason>,
    pub older_than: Option<SignedDuration>,
}

impl ResetOptions {
    pub fn new(caller: Caller) -> Self {
        ResetOptions { caller, keep_cordon: None, older_than: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reset {
    subject: ObjectRef,
    options: ResetOptions,
    /// `--max` is used up.
    over_the_limit: bool,
    cleared: BTreeSet<String>,
    started: bool,
    lift: Lift,
    take: Option<Box<Take>>,
}

/// The controller that lifts the bit itself once its orphaned claim is cleared.
fn lifter(assessment: &Assessment) -> Option<&'static Controller> {
    assessment.claims.iter().find(|claim| claim.lifts_after_cleanup)?.controller
}

/// How long a program that is orphaned only for want of a mark may yet take to set one.
fn time_to_settle(assessment: &Assessment, view: &View) -> Option<Duration> {
    let node = assessment.subject.node().filter(|_| assessment.orphans().any(|claim| claim.may_mark_late))?;
    let changes = node.last_writes.iter().filter(|(manager, _)| **manager != *FIELD_MANAGER);
    let age = view.now().duration_since(changes.map(|(_, time)| *time).max()?);
    LONGEST_GAP.checked_sub(age.try_into().unwrap_or_default()).filter(|left| !left.is_zero())
}

/// What there is to clear, and the kind whose loss keeps more from being cleared.
fn plan<'a>(assessment: &Assessment<'a>, caller: &Caller, view: &View<'a>) -> (Draft, Option<Gap>) {
    let subject = assessment.subject;
    if assessment.damage.is_some() && subject.bit().on {
        // The markers may be all that shows whose the bit is, and no released hold can take their place.
        return (Draft::default(), assessment.unread().cloned());
    }
    let is_orphaned = assessment.verdict == Verdict::Orphaned;
    let lifts = is_orphaned && lifter(assessment).is_none();
    let mut draft = Draft::default();
    if is_orphaned && subject.bit().on {
        let cause =
            assessment.orphans().find(|claim| claim.explains_the_bit()).or(assessment.orphans().next());
        if lifts {
            draft = draft
                .bit(subject.meta(), subject.bit(), false)
                .because(cause.map(|claim| claim.sentence()).unwrap_or_default());
        }
        draft = draft.and(assessment.records(view));
    } else if subject.bit().on {
        draft = draft.and(protect_the_bit(assessment, caller, view));
    }
    let (leftovers, gaps) =
        view.noting_gaps(|| assessment.leftovers(view).and(assessment.subject.repairs(view)));
    // A released hold is all that shows whose the bit is, so it goes only with the bit.
    let clearable = assessment.orphans().filter(|claim| lifts || !claim.id.is_hold());
    let cleanup: Draft = clearable.map(|claim| claim.cleanup.clone().because(claim.sentence())).collect();
    // A NodeMaintenance goes last and other objects first: each stays findable until it is cleared.
    let rank = |object: &ObjectRef| (object.kind == Kind::Maintenance, *object == subject.reference());
    (leftovers.and(draft).and(cleanup).sorted_by(rank), assessment.unread().or(gaps.first()).cloned())
}

/// While others hold the bit, no orphan's operator may lift it, and it must not turn into a stranger's.
fn protect_the_bit<'a>(assessment: &Assessment<'a>, caller: &Caller, view: &View<'a>) -> Draft {
    if assessment.orphans().next().is_none() {
        return Draft::default();
    }
    let why = format!("the {} is still needed by {}", assessment.subject.bit_noun(), assessment.holder_ids());
    // Our cleanup makes an orphan's operator finish and uncordon, so it is first told to leave the bit on.
    // One with no cleanup is left alone: the holder may leave meanwhile, and the record would strand the node.
    let is_orphan =
        |id: &ClaimId| assessment.orphans().any(|claim| claim.id == *id && !claim.cleanup.is_empty());
    let orphans = assessment
        .uncordoners(view)
        .into_iter()
        .filter(|uncordoner| is_orphan(&uncordoner.id) && uncordoner.will_uncordon);
    let keep: Draft = orphans.filter_map(|uncordoner| uncordoner.keep).collect();
    let loses_its_explanation = assessment.author == Author::Actor
        && matches!(
            WriterKind::of(assessment.subject.bit().manager()),
            WriterKind::Shared | WriterKind::Nodemaint
        )
        && assessment.orphans().any(|claim| claim.set_the_cordon == SetTheCordon::Yes)
        && !assessment.holders().any(|claim| claim.explains_the_bit());
    let mark =
        if loses_its_explanation { released_mark(assessment, &why, caller, view) } else { Draft::default() };
    mark.and(keep.because(why))
}

impl Reset {
    pub fn named(subject: ObjectRef, options: ResetOptions) -> Self {
        let cleared = BTreeSet::new();
        Reset {
            subject,
            options,
            over_the_limit: false,
            cleared,
            started: false,
            lift: Lift::default(),
            take: None,
        }
    }

    /// A reset for each target that was named or has something to clear. `max` takes the oldest cordons first.
    pub fn select(
        targets: &Targets,
        options: &ResetOptions,
        max: Option<usize>,
        view: &View,
    ) -> Result<Vec<Reset>, Stop> {
        if let Some(gap @ Gap { cause: GapCause::BadConfig(_), .. }) = view.config_gap() {
            return Err(Stop::failed(Report::of_gap(
                format!("{gap}. Nothing is reset until that is corrected"),
                gap,
            )));
        }
        let options = ResetOptions { caller: options.caller.clone().selecting(targets), ..options.clone() };
        let in_bulk = options.caller.selection == Selection::InBulk;
        let mut resets = Vec::new();
        let mut changing = Vec::new();
        for subject in targets.references(view)? {
            let reset = Reset::named(subject, options.clone());
            let mut cx = Context::new(view, &[]);
            let Ok(assessment) = cx.assess(&reset.subject) else {
                resets.push(reset);
                continue;
            };
            let (draft, unread) = plan(&assessment, &options.caller, view);
            if !draft.is_empty() && matches!(reset.objection(&assessment, &mut cx), Ok(None)) {
                changing.push((assessment.since().map_or(view.now(), |since| since.time), resets.len()));
            }
            if !in_bulk || !draft.is_empty() || unread.is_some() {
                resets.push(reset);
            }
        }
        changing.sort_unstable();
        for (_, index) in changing.into_iter().skip(max.unwrap_or(usize::MAX)) {
            resets[index].over_the_limit = true;
        }
        Ok(resets)
    }

    /// What `--all` passes over, since a pool must be named.
    pub fn orphaned_pauses(view: &View) -> Vec<ObjectRef> {
        let paused = view.all::<Pool>(Kind::Pool).items.into_iter().filter(|pool| pool.bit.on);
        let orphaned =
            paused.filter(|pool| Assessment::of(Subject::Pool(pool), view).verdict == Verdict::Orphaned);
        orphaned.map(|pool| pool.meta.reference()).collect()
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.subject
    }

    pub(super) fn decide(&mut self, cx: &mut Context) -> Flow {
        let assessment = cx.assess(&self.subject)?;
        let (subject, caller) = (assessment.subject, self.options.caller.clone());
        self.lift.look_again(&self.subject, &caller, cx)?;
        let (draft, unread) = plan(&assessment, &caller, cx.view);
        if !self.started
            && !draft.is_empty()
            && let Some(why) = self.objection(&assessment, cx)?
        {
            return Ok(Report::new(format!("left alone: {why}")).leaving(Left::Untouched, why));
        }
        self.started |= !draft.is_empty();
        let has_markers = |claim: &&Claim| !claim.cleanup.is_empty() && !claim.id.is_hold();
        self.cleared.extend(assessment.orphans().filter(has_markers).map(|claim| claim.id.to_string()));

        if let Some(reason) = self
            .options
            .keep_cordon
            .clone()
            .filter(|_| assessment.verdict == Verdict::Orphaned && subject.bit().on)
        {
            self.take = Some(Box::new(Take::new(self.subject.clone(), Terms::new(caller, reason))));
        }
        if let Some(take) = &mut self.take {
            take.decide(cx)?;
        }
        if draft.writes().first().is_some_and(|write| write.bit() == Some(false)) {
            warn_of_reboots(subject, cx);
            if !assessment.gaps.is_empty() {
                cx.warn(
                    WarningCode::Unread,
                    "a holder that leaves no marker could be among the kinds that the dump lacks",
                );
            }
        }
        if let Some(controller) = lifter(&assessment)
            && matches!(controller.liveness(cx.view), Liveness::Down(_))
        {
            cx.warn(
                WarningCode::ControllerDown,
                format!("{} is not running, and only it ends a NodeMaintenance", controller.name),
            );
        }
        let settles_in = time_to_settle(&assessment, cx.view);
        self.lift.apply(draft, &[]).map_err(|stop| stop.map_plan(|plan| plan.settles_in = settles_in))?;
        match unread {
            Some(gap) if !self.lift.has_happened() => {
                let report = Report::cannot_tell(
                    &format!("whether anyone still holds {}", self.subject.argument()),
                    &gap,
                );
                Err(Stop::refused(report.citing(assessment.holders())))
            }
            _ => Ok(self.report(&assessment, cx.view)),
        }
    }

    /// Why this node is left untouched although there is something to clear.
    fn objection(&self, assessment: &Assessment, cx: &mut Context) -> Flow<Option<String>> {
        if self.over_the_limit {
            return Ok(Some("--max is reached".to_owned()));
        }
        if let Some(limit) = self.options.older_than {
            let (now, noun) = (cx.view.now(), assessment.subject.bit_noun());
            match assessment.since().filter(|_| assessment.subject.bit().on) {
                Some(since) if now.duration_since(since.time) >= limit => {}
                Some(since) if since.exact => {
                    return Ok(Some(format!("its {noun} is only {} old", age(now, since.time))));
                }
                _ => return Ok(Some(format!("it has no {noun} that is known to be {} old", span(limit)))),
            }
        }
        let Some(node) = assessment.subject.node() else { return Ok(None) };
        let caller = &self.options.caller;
        let mut reasons = Vec::from_iter(unwell::objection(node, Symptoms::of(node, cx.view), caller, cx)?);
        // Whoever is at work may have cordoned the node too, and that would have left no trace.
        let signs = signs_of_work(node, cx.view);
        match caller.selection {
            Selection::InBulk => reasons.extend(signs),
            Selection::Named => cx.warn_of_cautions(&self.subject, signs),
        }
        Ok((!reasons.is_empty()).then(|| format!("{}; name it to reset it anyway", reasons.join("; "))))
    }

    fn report(&self, assessment: &Assessment, view: &View) -> Report {
        let subject = assessment.subject;
        if self.lift.has_happened() && !subject.bit().on {
            return Report::new(subject.bit_off());
        }
        let done = match (self.cleared.is_empty(), self.started) {
            _ if self.lift.has_happened() => format!("{} again", subject.bit_on()),
            _ if self.take.is_some() => format!("kept {}", subject.bit_on()),
            (false, _) => format!("cleared {}", join(&self.cleared)),
            (true, true) => "cleared leftover markers".to_owned(),
            (true, false) => "has nothing to clear".to_owned(),
        };

        match assessment.holders().find(|claim| claim.ends != Ends::Now) {
            None if let Some(controller) = lifter(assessment).filter(|_| subject.bit().on) => {
                let why = format!("{} uncordons it as it removes the NodeMaintenance", controller.name);
                let hint = match controller.liveness(view) {
                    Liveness::Down(_) => Hint::why(&self.subject),
                    _ => Hint::wait(&self.subject.name, "free"),
                };
                Report::new(format!("{done}; {why}")).leaving(Left::BitOnLikely, why).hint(hint)
            }
            Some(holder) if subject.bit().on => {
                let now = if self.take.is_some() || self.lift.has_happened() { "now" } else { "still" };
                let held = if holder.is_active() { "held" } else { "claimed" };
                Report::new(format!("{done}, {now} {held} by {}", assessment.holder_ids()))
                    .leaving(Left::BitOn, holder.sentence())
                    .citing(assessment.holders())
            }
            Some(_) if assessment.verdict == Verdict::Exposed => Report::new(format!(
                "{done}; it is exposed: {} needs it {}",
                assessment.holder_ids(),
                subject.bit_on()
            ))
            .hint(Hint::why(&self.subject)),
            _ => Report::new(done),
        }
    }
}
