//! Which nodes a run has to do, and what the user is told before it begins.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::fitness::{kubelet_lease, without_its_holds};
use super::job::Standing;
use super::migration::{Migrate, ProgressFile};
use super::options::RunOptions;
use super::rollout::{LONGEST_IDLE, LatestRollout, Rollout};
use super::stage::NodeRun;
use super::task::{NodeTask, Run};
use crate::claim::job_record::JobState;
use crate::diagnose::Symptoms;
use crate::plan::{Hint, Sentence, Warning, WarningCode};
use crate::programs::may_delete_it_once_empty;
use crate::rules::pool::pool_of;
use crate::snapshot::{GapCause, Kind, Lookup, Node, ObjectRef, Query, View};
use crate::transition::select::unreadable;
use crate::transition::{Ending, Left, Operation, Outcome, Report, Selection, Stop, Take, Targets};
use crate::words::{age, agree, count, some_of};

/// A command line, before the cluster is looked at.
pub(crate) struct RunRequest<'r> {
    pub targets: Targets,
    pub options: RunOptions,
    /// Gives the hold for a node.
    pub take: &'r dyn Fn(ObjectRef) -> Take,
}

#[derive(Debug)]
pub(crate) struct RunPlan {
    pub(super) run: Arc<Run>,
    pub(super) nodes: Vec<PlannedNode>,
    /// The selected nodes that the rollout has finished. They are watched, since one that goes down is a failure.
    pub(super) finished: Vec<NodeTask>,
    /// How many more need nothing: they have the done label, or have left the selector.
    pub(super) skipped: usize,
    /// The rollout's unfinished nodes that this run does not select.
    pub(super) left_elsewhere: Vec<String>,
    /// What it continues and skips, for the user.
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub(super) struct PlannedNode {
    pub task: NodeTask,
    work: WorkLeft,
    /// It has the hold of an earlier run of this job.
    pub is_held: bool,
    /// Why the plan leaves it out. It is not asked again, since nobody has confirmed work on it.
    pub left_out: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum WorkLeft {
    Command,
    /// The command of an earlier version of the script has not led to a release.
    EditedCommand,
    Release,
    /// It is done, but a run that was killed has left the pool paused for it.
    Pause,
}

/// Any node may have the job's last record.
fn fleet<'a>(view: &View<'a>) -> Result<Vec<&'a Node>, Stop> {
    view.all::<Node>(Kind::Node).complete().map_err(unreadable)
}

impl RunRequest<'_> {
    fn selected<'a>(&self, view: &View<'a>) -> Result<Vec<&'a Node>, Stop> {
        Ok(self.targets.resolve(view)?.into_iter().filter_map(|subject| subject.node()).collect())
    }

    /// What must be written before [`RunRequest::plan`] can continue a rollout from before nodes had records.
    pub fn migrations(&self, file: Option<&ProgressFile>, view: &View) -> Result<Vec<Operation>, Stop> {
        let fleet = fleet(view)?;
        let all = Migrate::all(&self.options, file, &self.selected(view)?, &fleet, view);
        Ok(all.into_iter().map(Operation::from).collect())
    }

    pub fn plan(&self, view: &View) -> Result<RunPlan, Stop> {
        let fleet = fleet(view)?;
        let mut options = self.options.clone();
        let latest = LatestRollout::of(&options.job, &fleet);
        let continued = latest.to_continue(&options.job).filter(|_| !options.restart);
        let is_continued = continued.is_some();
        let next_generation = latest.generation().unwrap_or_default().saturating_add(1);
        let rollout =
            continued.unwrap_or_else(|| Rollout::new(&options, next_generation, &fleet, view.now()));

        let mut nodes = self.selected(view)?;
        if is_continued {
            nodes.extend(self.begun_under_the_selector(&latest));
        }
        if nodes.is_empty() {
            self.targets.resolve_some(view)?;
        }
        let names: BTreeSet<String> = nodes.iter().map(|node| node.name().to_owned()).collect();
        let mut left_elsewhere = Vec::new();
        if is_continued {
            refuse_doubtful_successes(&options, &latest, &names, view)?;
            left_elsewhere.extend(latest.left.iter().filter(|name| !names.contains(**name)));
        }
        options.budgets = options.budgets.among(names);
        options.budgets.check(view)?;

        let (forbidden, warning) = forbidden_evidence(&options, &nodes, view);
        let mut plan = RunPlan {
            run: Arc::new(Run { options, rollout, forbidden }),
            nodes: Vec::new(),
            finished: Vec::new(),
            skipped: 0,
            left_elsewhere: left_elsewhere.iter().map(|name: &&str| (*name).to_owned()).collect(),
            notes: Vec::from_iter(warning),
        };
        for node in &nodes {
            plan.add(node, (self.take)(node.meta.reference()), view);
        }
        plan.require_boot_ids(view)?;
        if plan.skipped > 0 {
            plan.notes.push(format!("Skipping {} with the done label.", count(plan.skipped, "node")));
        }
        if is_continued {
            plan.tell_what_it_continues(view);
        }
        Ok(plan)
    }

    /// A node that the rollout began belongs to it, even if the command has changed its labels.
    fn begun_under_the_selector<'a>(&self, latest: &LatestRollout<'a>) -> Vec<&'a Node> {
        let Some(selector) = &self.options.selector else { return Vec::new() };
        let mut nodes = Vec::new();
        for (node, record) in latest.records.values() {
            if record.selector == Some(selector.to_string()) && !selector.matches(&node.meta.labels) {
                nodes.push(*node);
            }
        }
        nodes
    }
}

/// A run must not skip a node for a success that may be of another round, or of another version of the script.
fn refuse_doubtful_successes(
    options: &RunOptions,
    latest: &LatestRollout,
    selected: &BTreeSet<String>,
    view: &View,
) -> Result<(), Stop> {
    let job = &options.job;
    let mut skipped = Vec::new();
    for (name, (node, record)) in &latest.records {
        let rests_on_the_record = record.state == JobState::Done && job.done_label.is_none();
        if selected.contains(*name) && rests_on_the_record {
            skipped.push((node.name(), record));
        }
    }
    let Some(last_write) = latest.last_write().filter(|_| !skipped.is_empty()) else { return Ok(()) };
    let doubt = if view.now().duration_since(last_write) >= LONGEST_IDLE {
        format!("has been idle for {}", age(view.now(), last_write))
    } else {
        skipped.retain(|(_, record)| job.has_changed_since(record));
        format!("ran another version of {}", job.command)
    };
    if skipped.is_empty() {
        return Ok(());
    }
    let done = some_of(skipped.iter().map(|(name, _)| name));
    let report = Report::new(format!(
        "the unfinished rollout of this job {doubt}, so {done} may need the command again. Nothing was changed."
    ));
    let left = some_of(&latest.left);
    Err(Stop::refused(
        report.hint(Hint::advice("to run the command on every node, add --restart")).hint(Hint::advice(
            format!("to finish that rollout, select only the nodes that are left: {left}"),
        )),
    ))
}

/// The kinds by which a node's return is judged, and that the caller may not read. With what to tell the user.
fn forbidden_evidence(
    options: &RunOptions,
    nodes: &[&Node],
    view: &View,
) -> (BTreeSet<Kind>, Option<String>) {
    let Some(first) = nodes.first() else { return (BTreeSet::new(), None) };
    let mut gaps = Vec::new();
    if !options.settle.is_zero()
        && let Lookup::Unknown(gap) = kubelet_lease(first.name(), view)
    {
        gaps.push(gap);
    }
    if nodes.iter().any(|node| node.gpus.capacity == 0) {
        gaps.extend(view.optional(|| view.require(Query::all(Kind::ResourceSlice))).err());
    }
    for node in nodes {
        gaps.extend(Symptoms::of_the_node_and_its_programs(node, view).gap);
    }
    gaps.retain(|gap| matches!(gap.cause, GapCause::Forbidden { .. }));
    let kinds: BTreeSet<Kind> = gaps.iter().map(|gap| gap.kind).collect();
    let names = some_of(kinds.iter().map(|kind| kind.qualified()));
    let warning = format!("You may not read {names}, so a node counts as back without their evidence.");
    let warning = (!kinds.is_empty()).then_some(warning);
    (kinds, warning)
}

impl RunPlan {
    pub fn options(&self) -> &RunOptions {
        &self.run.options
    }

    /// How many nodes it has to do.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    fn add(&mut self, node: &Node, mut take: Take, view: &View) {
        if may_delete_it_once_empty(node, view) {
            take = take.keeping_the_node();
        }
        let pool = if take.pauses_a_pool() { pool_of(node, view).found() } else { None };
        let mut task = NodeTask {
            run: Arc::clone(&self.run),
            take: take.exclusive(false),
            uid: node.meta.uid.clone(),
            labels: node.meta.labels.clone(),
            pool: pool.map(|pool| pool.meta.reference()),
            known_failure: None,
            known_runner: None,
            symptom: None,
            must_wait: false,
            companions: None,
            surges: Arc::default(),
        };
        let record = task.record_on(node);
        let work = match task.standing(node) {
            Standing::Done if task.doubt_of_the_success(node, view).is_none() => WorkLeft::Pause,
            Standing::Succeeded => WorkLeft::Release,
            _ if record.as_ref().is_some_and(|one| self.run.options.job.has_changed_since(one)) => {
                WorkLeft::EditedCommand
            }
            _ => WorkLeft::Command,
        };
        if work == WorkLeft::Pause && !task.take.has_its_pause(node, view) {
            match record {
                Some(_) => self.finished.push(task),
                None => self.skipped += 1,
            }
            return;
        }
        let hold = task.hold_on(node);
        let is_held = hold.is_some();
        task.known_runner = task.unfinished_command(node);
        task.known_failure = hold.as_ref().and_then(|hold| hold.failure.clone());
        if task.take.terms.caller.selection == Selection::InBulk {
            let held_since = hold.map_or(view.now(), |hold| hold.since);
            let symptoms = Symptoms::of(&without_its_holds(node), view).ignoring_run_effects(held_since);
            task.symptom = symptoms.all.first().map(ToString::to_string);
        }
        self.nodes.push(PlannedNode { task, work, is_held, left_out: None });
    }

    fn require_boot_ids(&self, view: &View) -> Result<(), Stop> {
        let nodes = self.nodes.iter().filter_map(|planned| view.node(planned.task.name()).found());
        let without: Vec<&str> = nodes.filter(|node| node.boot_id.is_empty()).map(Node::name).collect();
        if !self.options().reboots || without.is_empty() {
            return Ok(());
        }
        let report = Report::new(format!(
            "{} {} no boot id, so --reboot cannot tell a reboot. Nothing was changed.",
            some_of(&without),
            agree(without.len(), "reports", "report")
        ));
        Err(Stop::failed(report.hint(Hint::advice("leave out --reboot, and check the reboot with --verify"))))
    }

    fn tell_what_it_continues(&mut self, view: &View) {
        let unplanned = self.finished.len() + self.skipped;
        let done = unplanned + self.nodes.iter().filter(|node| node.work == WorkLeft::Pause).count();
        let among = if self.left_elsewhere.is_empty() { "" } else { " among those selected now" };
        self.notes.push(format!(
            "This continues the rollout that began {} ago: {done} of {} done{among}. --restart begins anew.",
            age(view.now(), self.run.rollout.started),
            unplanned + self.nodes.len()
        ));
        if !self.left_elsewhere.is_empty() {
            let left = some_of(&self.left_elsewhere);
            self.notes
                .push(format!("That rollout has yet to finish {left}, which this run does not select."));
        }
    }

    pub fn previews(&self) -> Vec<Operation> {
        self.nodes.iter().map(|planned| NodeRun::preview(&planned.task).into()).collect()
    }

    /// Adds the command, and all else that a preview of the writes does not show.
    pub fn complete(&mut self, previews: &mut [Outcome], command_line: &str) {
        for (planned, preview) in self.nodes.iter_mut().zip(previews.iter_mut()) {
            planned.complete(preview, command_line);
        }
        let Some(first) = previews.first_mut() else { return };
        let options = self.options();
        first.notices.notes.extend(options.budgets.describe().map(Sentence::from));
        if !options.shares.is_empty() {
            let note = format!("The command may run beside {}.", some_of(&options.shares));
            first.notices.notes.push(Sentence::from(note));
        }
    }
}

impl PlannedNode {
    fn complete(&mut self, preview: &mut Outcome, command_line: &str) {
        if let (Ending::Refused, Some((Left::Untouched, why))) = (preview.ending, &preview.report.left) {
            self.left_out = Some(why.clone());
        }
        if preview.ending > Ending::Waiting {
            return;
        }
        if self.task.known_runner.is_some() {
            preview.notices.warnings.push(self.warning_of_an_unknown_outcome());
        }
        let ahead = match self.work {
            WorkLeft::Command => format!("run {command_line}, and release the hold"),
            WorkLeft::EditedCommand => {
                format!("run {command_line} again, since its script has been edited, and release the hold")
            }
            WorkLeft::Release => {
                "release the hold once it is back, since the command has succeeded before".to_owned()
            }
            WorkLeft::Pause => return,
        };
        let report = &mut preview.report;
        *report = match (preview.ending, report.ahead.take()) {
            (Ending::Waiting, Some(first)) if self.task.options().pod_wait.is_some() => {
                Report::new(&report.message).then(format!("{first}, {ahead}"))
            }
            (Ending::Waiting, _) => Report::new(&report.message).then(ahead),
            _ => Report::new("would be held for the command").then(ahead),
        };
    }

    fn warning_of_an_unknown_outcome(&self) -> Warning {
        let then = match self.task.options().overrides {
            true => "If that run is silent, --override runs the command again: make sure that it has ended",
            false => {
                "If it ran on this computer, it is waited for, and a success of the same job is not repeated"
            }
        };
        let words =
            |name: &str| format!("another run began a command on {name}, with an unknown outcome. {then}");
        Warning::new(WarningCode::Disruption, Sentence::about(self.task.subject(), words))
    }
}
