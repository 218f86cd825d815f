//! What operations are written with.
//!
//! An operation reads as straight-line code that is run from the top on every turn: each `?` hands
//! control to the engine for a write, a wait or a refusal, and steps that are done pass through.

use super::{Confirmation, Ending, Next, RefusedEviction, Report, find};
use crate::claim::Subject;
use crate::diagnose::Assessment;
use crate::plan::{Draft, Notices, Plan, Sentence, Warning, WarningCode};
use crate::snapshot::{Gap, Node, ObjectRef, View};

/// `Ok` once the operation is done.
pub(super) type Flow<T = Report> = Result<T, Stop>;

/// Why an operation is not done on this turn.
#[derive(Debug)]
pub(crate) struct Stop(Box<Next>);

impl From<Stop> for Next {
    fn from(stop: Stop) -> Next {
        *stop.0
    }
}

impl From<Next> for Stop {
    fn from(next: Next) -> Stop {
        Stop(Box::new(next))
    }
}

impl Stop {
    pub(super) fn apply(plan: Plan) -> Self {
        Stop(Box::new(Next::Apply(plan)))
    }

    pub(super) fn wait(report: Report) -> Self {
        Stop(Box::new(Next::Wait(report)))
    }

    pub(super) fn end(ending: Ending, report: Report) -> Self {
        Stop(Box::new(Next::End { ending, report, confirm: None }))
    }

    pub(super) fn refused(report: Report) -> Self {
        Stop::end(Ending::Refused, report)
    }

    pub(super) fn failed(report: Report) -> Self {
        Stop::end(Ending::Failed, report)
    }

    /// Changes the plan, if this is one.
    pub(super) fn map_plan(mut self, change: impl FnOnce(&mut Plan)) -> Self {
        if let Next::Apply(plan) = &mut *self.0 {
            change(plan);
        }
        self
    }

    /// Says what follows, if this is a wait.
    pub(super) fn before(mut self, ahead: String) -> Self {
        if let Next::Wait(report) = &mut *self.0 {
            report.ahead = Some(ahead);
        }
        self
    }

    /// Says how things stand meanwhile, if this is a wait.
    pub(super) fn beside(mut self, state: &str) -> Self {
        if let Next::Wait(report) = &mut *self.0 {
            report.message += &format!("; {state}");
        }
        self
    }

    pub(super) fn into_repair(self) -> Self {
        self.map_plan(|plan| plan.is_repair = true)
    }

    /// The ending and the report of a stop that is neither a write nor a read.
    pub fn into_ending(self) -> (Ending, Report) {
        match *self.0 {
            Next::End { ending, report, .. } => (ending, report),
            Next::Wait(report) => (Ending::Waiting, report),
            Next::Read(_) | Next::Apply(_) => (Ending::Waiting, Report::default()),
        }
    }
}

impl From<Gap> for Stop {
    fn from(gap: Gap) -> Self {
        Stop::refused(Report::cannot_tell("what is safe", &gap))
    }
}

/// Hands the draft's first write to the engine, or passes through if nothing is left to write.
pub(super) fn apply(draft: Draft) -> Flow<()> {
    draft.first().map_or(Ok(()), |plan| Err(Stop::apply(plan)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The writes are only simulated, and no controller answers them.
    Preview,
    Execution,
}

pub(super) struct Context<'a, 'v> {
    pub purpose: Purpose,
    pub view: &'v View<'a>,
    pub refused_evictions: &'v [RefusedEviction],
    pub notices: Notices,
    pub holders: Option<Vec<String>>,
    /// Set by an operation whose result may not last.
    pub confirm: Option<Confirmation>,
}

impl<'a, 'v> Context<'a, 'v> {
    pub fn new(view: &'v View<'a>, refused_evictions: &'v [RefusedEviction]) -> Self {
        Context {
            purpose: Purpose::Execution,
            view,
            refused_evictions,
            notices: Notices::default(),
            holders: None,
            confirm: None,
        }
    }

    pub fn warn(&mut self, code: WarningCode, sentence: impl Into<Sentence>) {
        self.notices.warnings.push(Warning::new(code, sentence));
    }

    /// `words` makes the warning from the subject's name.
    pub fn warn_about(&mut self, code: WarningCode, subject: &ObjectRef, words: impl Fn(&str) -> String) {
        self.warn(code, Sentence::about(subject, words));
    }

    pub fn warn_of_gaps(&mut self, gaps: &[Gap], sentence: impl Into<Sentence>) {
        self.notices.warnings.push(Warning::of_gaps(gaps, sentence));
    }

    pub fn warn_of_cautions(&mut self, node: &ObjectRef, cautions: Vec<String>) {
        for caution in cautions {
            self.warn_about(WarningCode::Unfit, node, |name| {
                format!("{name} may not be fit for work: {caution}")
            });
        }
    }

    pub fn node(&self, object: &ObjectRef) -> Flow<&'a Node> {
        match find(object, self.view)? {
            Subject::Node(node) => Ok(node),
            Subject::Pool(_) => Err(Stop::end(Ending::Usage, Report::new(format!("{object} is not a node")))),
        }
    }

    /// The subject is looked up before its evidence, so that its version guards both.
    pub fn assess(&mut self, object: &ObjectRef) -> Flow<Assessment<'a>> {
        let assessment = Assessment::of(find(object, self.view)?, self.view);
        self.holders.get_or_insert_with(|| assessment.holders().map(|claim| claim.id.to_string()).collect());
        Ok(assessment)
    }
}
