//! Which nodes a run has to do, and which rollout it continues.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::node::Detour;
use super::{NodeRun, RunOptions, UnfinishedRollout};
use crate::claim::hold::whole_second;
use crate::claim::rollout::RunPhase;
use crate::diagnose::Symptoms;
use crate::forecast::{Effect, Forecast};
use crate::plan::{Sentence, Warning, WarningCode};
use crate::snapshot::{Node, View};
use crate::transition::{Ending, Left, Operation, Outcome, Report, Selection, Stop, Take, Targets};
use crate::words::{age, agree, count, some_of};

#[derive(Clone, Debug)]
pub(crate) struct RunPlan {
    pub options: Arc<RunOptions>,
    pub nodes: Vec<NodeRun>,
    /// What it continues and skips, for the user.
    pub notes: Vec<String>,
    /// The nodes that need nothing more.
    pub done: usize,
}

impl RunPlan {
    /// `takes` has the hold for each selected node.
    pub fn new(
        takes: &[Take],
        options: &RunOptions,
        here: Option<&UnfinishedRollout>,
        view: &View,
    ) -> Result<Self, Stop> {
        let targets = Targets::Named(takes.iter().map(|take| take.subject().clone()).collect());
        let nodes: Vec<&Node> =
            targets.resolve(view)?.into_iter().filter_map(|subject| subject.node()).collect();
        options.budgets.check(view)?;
        let runs = |options: &Arc<RunOptions>| -> Vec<_> {
            takes
                .iter()
                .zip(&nodes)
                .map(|(take, node)| (NodeRun::new(take.clone(), node, options), *node))
                .collect()
        };
        let left_behind =
            runs(&Arc::new(options.clone())).into_iter().filter_map(|(run, node)| run.hold_on(node)?.rollout);
        let left_behind = left_behind.filter(|theirs| theirs.digest == options.rollout.digest);
        let here = here.filter(|_| !options.restart);
        let unfinished = left_behind
            .map(|theirs| (theirs.started, theirs.id))
            .chain(here.map(|one| (one.started, one.id.clone())));
        let continued: Vec<_> = unfinished.filter(|_| !options.restart).collect();

        let mut options = options.clone();
        let first = continued.iter().min().cloned().unwrap_or((whole_second(view.now()), options.id.clone()));
        ((options.rollout.started, options.rollout.id), options.rollout.total) = (first, nodes.len());
        let mut plan = RunPlan { options: Arc::new(options), nodes: Vec::new(), notes: Vec::new(), done: 0 };
        let (mut labelled, mut unbootable) = (0, Vec::new());
        for (mut run, node) in runs(&plan.options) {
            let is_continued = |(success, time): &(String, _)| {
                continued.iter().any(|(started, id)| time > started || success.rsplit('/').next() == Some(id))
            };
            let successes = run.successes_on(node).into_iter();
            run.earlier_successes =
                successes.filter(|one| !is_continued(one)).map(|(success, _)| success).collect();
            run.succeeded_here = here.is_some_and(|here| here.succeeded.contains(&run.uid));
            run.has_succeeded = run.has_succeeded_on(node);
            if run.is_done(node) && !run.take.has_its_pause(node, view) {
                (plan.done, labelled) = (plan.done + 1, labelled + usize::from(run.has_the_done_label(node)));
                continue;
            }
            if let Some(hold) = run.hold_on(node) {
                let may_be_running =
                    hold.succeeded.is_none() && hold.phase.is_none_or(|phase| phase == RunPhase::Running);
                run.known_runner = hold.run.filter(|_| may_be_running).map(|runner| runner.id);
                run.known_failure = hold.failure;
            }
            if run.take.terms.caller.selection == Selection::InBulk {
                let held_since = run.hold_on(node).map_or(view.now(), |hold| hold.since);
                let symptoms = Symptoms::of(node, view).ignoring_run_effects(held_since);
                run.planned_symptom = symptoms.all.first().map(ToString::to_string);
            }
            unbootable.extend((plan.options.reboots && node.boot_id.is_empty()).then(|| node.name()));
            plan.nodes.push(run);
        }
        if !unbootable.is_empty() {
            let (names, report) = (some_of(&unbootable), agree(unbootable.len(), "reports", "report"));
            let message = format!(
                "{names} {report} no boot id, so --reboot cannot tell a reboot. Nothing was changed."
            );
            let advice = crate::plan::Hint::advice("leave out --reboot, and check the reboot with --verify");
            return Err(Stop::failed(Report::new(message).hint(advice)));
        }
        plan.notes.extend(
            (labelled > 0).then(|| format!("Skipping {} with the done label.", count(labelled, "node"))),
        );
        plan.notes.extend((!continued.is_empty()).then(|| {
            let RunOptions { rollout, .. } = &*plan.options;
            let ago = age(view.now(), rollout.started);
            format!(
                "This continues the rollout that began {ago} ago: {} of {} done. --restart begins anew.",
                plan.done, rollout.total
            )
        }));
        Ok(plan)
    }

    pub fn put_last_what_must_wait(&mut self, forecast: &Forecast) {
        let blocked = forecast.consequences.iter().filter(|one| one.effect == Effect::Blocked);
        let blocked: BTreeSet<&str> = blocked.flat_map(|one| one.pods.values()).map(String::as_str).collect();
        self.nodes.iter_mut().for_each(|node| node.must_wait = blocked.contains(node.name()));
    }

    pub fn previews(&self) -> Vec<Operation> {
        self.nodes.iter().map(|node| node.clone().into()).collect()
    }

    /// Adds the command, and all else that a preview of the writes does not show. A node that the plan
    /// leaves out is not asked again, since nobody has confirmed work on it.
    pub fn complete(&mut self, previews: &mut [Outcome], command_line: &str) {
        for (node, preview) in self.nodes.iter_mut().zip(previews.iter_mut()) {
            node.add_command_to_preview(preview, command_line);
        }
        let Some(first) = previews.first_mut() else { return };
        let shares = &self.options.shares;
        let sharing =
            (!shares.is_empty()).then(|| format!("The command may run beside {}.", some_of(shares)));
        first
            .notices
            .notes
            .extend(self.options.budgets.describe().into_iter().chain(sharing).map(Sentence::from));
    }
}

impl NodeRun {
    fn add_command_to_preview(&mut self, preview: &mut Outcome, command_line: &str) {
        if let (Ending::Refused, Some((Left::Untouched, why))) = (preview.ending, &preview.report.left) {
            self.detour = Some(Detour::LeftOut(why.clone()));
        }
        if preview.ending > Ending::Waiting {
            return;
        }
        if self.known_runner.is_some() && !self.has_succeeded {
            let words = |name: &str| {
                format!(
                    "another run began the command on {name}, with an unknown outcome. If that run is silent, the command runs again: make sure that it has ended"
                )
            };
            preview
                .notices
                .warnings
                .push(Warning::new(WarningCode::Disruption, Sentence::about(self.subject(), words)));
        }
        let ahead = match self.has_succeeded {
            true => "release the hold once it is back, since the command has succeeded before".to_owned(),
            false => format!("run {command_line}, and release the hold"),
        };
        let report = &mut preview.report;
        *report = match (preview.ending, report.ahead.take()) {
            (Ending::Waiting, Some(first)) if self.pod_wait.is_some() => {
                Report::new(&report.message).then(format!("{first}, {ahead}"))
            }
            (Ending::Waiting, _) => Report::new(&report.message).then(ahead),
            _ => Report::new("would be held for the command").then(ahead),
        };
    }
}
