//! The one loop that runs operations: plan, show, confirm, apply, read back.

mod apply;
mod batch;
mod candidates;
mod execute;
mod flag;
mod job;
mod journal;
mod preview;
mod reader;
mod round;
mod runbook;
mod signals;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

pub(crate) use journal::{Journal, JournalError};
pub(crate) use preview::route;
pub(crate) use reader::{ReadError, Reader, Source};
pub(crate) use runbook::Runbook;

use crate::cluster::{Cluster, ClusterError};
use crate::plan::{Hint, Write};
use crate::snapshot::ObjectRef;
use crate::transition::{Ending, Operation, Report};
use apply::Recorder;
use job::Job;
use signals::Signals;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DryRun {
    #[default]
    None,
    Client,
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consent {
    Yes,
    /// `--yes`: this plan, and whatever the same command plans anew after a conflict or a wait.
    Always,
    No,
    /// There is no terminal to ask on.
    CannotAsk,
}

/// The user's side of the loop.
pub(crate) trait Ui {
    fn warn(&self, warning: &str);
    /// Shows the plan. `is_final` if nothing will be applied after it.
    fn show(&self, routes: &[&Outcome], is_final: bool);
    /// What [`Ui::confirm`] would answer without asking anyone.
    fn standing_consent(&self) -> Option<Consent>;
    fn confirm(&self, routes: &[&Outcome]) -> Consent;
    fn progress(&self, text: &str);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteStatus {
    Planned,
    Applied,
    /// It was sent, and neither the answer nor the object could be read.
    Unknown,
}

/// What an operation did, or would do.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub subject: ObjectRef,
    pub ending: Ending,
    pub report: Report,
    pub writes: Vec<(Write, WriteStatus)>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Outcome {
    fn new(subject: &ObjectRef) -> Self {
        let (report, ending) = (Report::default(), Ending::Waiting);
        Outcome {
            subject: subject.clone(),
            ending,
            report,
            writes: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn needs_consent(&self) -> bool {
        !self.writes.is_empty() || self.report.ahead.is_some()
    }

    fn tells_of(&self, text: &str) -> bool {
        let evidence = self.report.claims.iter().map(|claim| &claim.evidence);
        self.warnings.iter().chain(evidence).chain([&self.report.message]).any(|told| told.contains(text))
    }

    fn fail(&mut self, error: &ClusterError) {
        self.ending = Ending::Failed;
        self.report = Report::new(error.to_string());
        self.report.hints.extend(error.hint().map(Hint::advice));
    }
}

pub(crate) struct Summary {
    pub outcomes: Vec<Outcome>,
    /// Why the plan was not applied, if that is for want of consent.
    pub declined: Option<Consent>,
    /// The journal entry, if there is one.
    pub entry: Option<u64>,
    pub can_be_undone: bool,
}

pub(crate) struct Options {
    pub dry_run: DryRun,
    /// How long each operation may wait. `None` is for ever.
    pub timeout: Option<Duration>,
    /// The subcommand and the API user, for the journal and for Events.
    pub command: String,
    pub user: String,
}

pub(crate) struct Engine<'u> {
    source: Source,
    options: Options,
    ui: &'u dyn Ui,
    signals: Signals,
    recorder: Recorder,
    warned: RefCell<BTreeSet<String>>,
    /// The writes are those around `run`'s command.
    runs_a_command: Cell<bool>,
}

impl<'u> Engine<'u> {
    /// From here on a signal asks the engine to stop, instead of ending the process in mid-change.
    pub fn new(source: Source, options: Options, ui: &'u dyn Ui) -> Self {
        let recorder = Recorder::new(source.cluster().map(Cluster::server));
        Engine {
            source,
            options,
            ui,
            signals: Signals::listen(),
            recorder,
            warned: RefCell::default(),
            runs_a_command: Cell::default(),
        }
    }

    /// `reader` holds what the choice of `operations` was based on, so that it is not read again.
    pub async fn run(&self, operations: Vec<Operation>, mut reader: Reader) -> Result<Summary, ReadError> {
        let routes = self.preview(&operations, &mut reader, false).await?;
        let (cluster, answer, mut routes) = match self.get_consent(routes).await {
            Ok(granted) => granted,
            Err(summary) => return Ok(summary),
        };
        if answer == Consent::Yes {
            reader.refresh();
        }
        let pending: Vec<_> = (0..routes.len())
            .filter(|&at| routes[at].needs_consent() || routes[at].ending == Ending::Waiting)
            .collect();
        let jobs = pending.iter().map(|&at| Job::new(operations[at].clone(), Some(&routes[at]))).collect();
        let outcomes = self.execute(cluster, jobs, reader, answer, &self.signals.interrupted).await;
        for (at, outcome) in pending.into_iter().zip(outcomes) {
            routes[at] = outcome;
        }
        Ok(self.conclude(routes).await)
    }

    /// Shows the routes. The error is the end of a dry run, or of one that was not confirmed.
    async fn get_consent(
        &self,
        mut routes: Vec<Outcome>,
    ) -> Result<(&Cluster, Consent, Vec<Outcome>), Summary> {
        let cluster = self.source.cluster().filter(|_| self.options.dry_run != DryRun::Client);
        let is_dry = cluster.is_none() || self.options.dry_run == DryRun::Server;
        let shown: Vec<_> = routes.iter().collect();
        let has_plan = routes.iter().any(Outcome::needs_consent);
        if has_plan {
            self.ui.show(&shown, is_dry || self.ui.standing_consent() == Some(Consent::CannotAsk));
        }
        routes.iter().flat_map(|route| &route.warnings).for_each(|warning| self.warn_once(warning));
        let Some(cluster) = cluster.filter(|_| !is_dry) else {
            if let Some(cluster) = cluster {
                apply::rehearse(cluster, &mut routes).await;
            }
            return Err(Summary { outcomes: routes, declined: None, entry: None, can_be_undone: false });
        };
        match if has_plan {
            self.ui.confirm(&shown)
        } else {
            self.ui.standing_consent().unwrap_or(Consent::CannotAsk)
        } {
            answer @ (Consent::No | Consent::CannotAsk) if has_plan => {
                Err(Summary { outcomes: routes, declined: Some(answer), entry: None, can_be_undone: false })
            }
            answer => Ok((cluster, answer, routes)),
        }
    }

    async fn conclude(&self, outcomes: Vec<Outcome>) -> Summary {
        if let Some(error) = self.recorder.finish().await {
            self.warn_once(&format!("no Event tells colleagues of the change: {error}"));
        }
        Summary {
            outcomes,
            declined: None,
            entry: self.recorder.entry(),
            can_be_undone: self.recorder.can_be_undone(),
        }
    }

    fn warn_once(&self, warning: &str) {
        if self.warned.borrow_mut().insert(warning.to_owned()) {
            self.ui.warn(warning);
        }
    }
}
