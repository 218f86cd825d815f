//! The one loop that runs operations: plan, show, confirm, apply, read back.

mod apply;
mod attempts;
mod execute;
mod flag;
mod job;
mod journal;
pub(crate) mod private_files;
mod queue;
mod read;
mod recorder;
mod run;
mod signals;
mod timeout;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub(crate) use attempts::{AttemptFile, last_attempts};
pub(crate) use journal::{Journal, JournalError};
pub(crate) use read::{ReadError, Reader, Source, Stale};
pub(crate) use run::{
    Board, Migration, Runbook, SUPERVISOR_ENTRY, Scripts, mistake_in_a_shell_line, new_run_id,
    require_a_supported_platform, slow_hash, supervise, texts_of_the_scripts,
};
pub(crate) use timeout::{Deadline, TimedOut, within};

use crate::cluster::{Cluster, ClusterError, WriteResult};
use crate::forecast::{Forecast, SurgePlan};
use crate::plan::{Hint, Warning};
use crate::snapshot::{Kind, View};
use crate::transition::{
    Caller, Operation, Outcome, Phases, Report, RunResult, Signature, WriteStatus, forecast_of_drains,
    note_the_blockers, preview_all,
};
use recorder::Recorder;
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
    /// Of trouble with the server, the journal or a child process.
    fn warn(&self, warning: &str);
    fn warn_of(&self, warnings: &[&Warning]);
    /// Shows the plan. `is_final` if nothing will be applied after it.
    fn show(&self, previews: &[&Outcome], forecast: Option<&Forecast>, is_final: bool);
    /// What [`Ui::confirm`] would answer without asking anyone.
    fn standing_consent(&self) -> Option<Consent>;
    fn confirm(&self, previews: &[&Outcome]) -> Consent;
    fn progress(&self, text: &str);
    fn advise(&self, hints: &[Hint]);
}

fn failure(error: &ClusterError) -> Report {
    Report { hints: error.hint().into_iter().collect(), ..Report::new(error.to_string()) }
}

#[derive(Default)]
pub(crate) struct Summary {
    pub outcomes: Vec<Outcome>,
    /// Why the plan was not applied, if that is for want of consent.
    pub declined: Option<Consent>,
    /// The journal entry, if there is one.
    pub entry: Option<u64>,
    pub can_be_undone: bool,
    /// Of a drain that was only planned.
    pub forecast: Option<Forecast>,
    /// Of a `run` that was begun.
    pub run: Option<RunResult>,
}

pub(crate) struct Options {
    pub dry_run: DryRun,
    /// How long each operation may wait. `None` is for ever.
    pub timeout: Option<Duration>,
    /// The subcommand, for the journal and for Events.
    pub command: String,
    pub caller: Caller,
    /// `--reason`, of a command that takes no hold.
    pub reason: Option<String>,
    /// `None` for a command that `undo` is never meant for, such as a dry run.
    pub attempt: Option<AttemptFile>,
}

impl Options {
    fn signature(&self) -> Signature<'_> {
        Signature { user: self.caller.name(), command: &self.command, reason: self.reason.as_deref() }
    }
}

pub(crate) struct Engine<'u> {
    source: Source,
    options: Options,
    ui: &'u dyn Ui,
    signals: Signals,
    recorder: Recorder,
    warned: RefCell<BTreeSet<String>>,
}

impl<'u> Engine<'u> {
    /// From here on a signal asks the engine to stop, instead of ending the process in mid-change.
    pub fn new(source: Source, options: Options, ui: &'u dyn Ui) -> Self {
        let recorder = Recorder::new(source.cluster().map(Cluster::server));
        Engine { source, options, ui, signals: Signals::listen(), recorder, warned: RefCell::default() }
    }

    /// `reader` holds what the choice of operations was based on, so that it is not read again.
    pub async fn run(&self, mut phases: Phases, mut reader: Reader) -> Result<Summary, ReadError> {
        let mut previews = self.preview(phases.operations(), &mut reader, false).await?;
        let mut shown = phases.by_subject(previews.clone());
        let mut forecast = None;
        if let Some(rules) = phases.drain_rules() {
            forecast = Some(self.read_for_a_forecast(|view| forecast_of_drains(&shown, &rules, view)).await?);
        }
        if let Some(surges) =
            forecast.as_ref().map(|one| &one.surges).filter(|one| **one != SurgePlan::default())
        {
            phases.follow_surge_plan(surges);
            previews = self.preview(phases.operations(), &mut reader, false).await?;
            shown = phases.by_subject(previews.clone());
        }
        self.check_the_right_to_restart(&shown).await?;
        let (cluster, answer) = match self.get_consent(&mut shown, forecast.as_ref()).await {
            Ok(granted) => granted,
            Err(declined) => {
                return Ok(Summary { outcomes: shown, declined, forecast, ..Summary::default() });
            }
        };
        if answer == Consent::Yes {
            reader.forget(Stale::All);
        }
        let outcomes = self.execute(cluster, &phases, previews, &mut reader, answer).await;
        Ok(self.conclude(phases.by_subject(outcomes)).await)
    }

    async fn preview(
        &self,
        operations: &[Operation],
        reader: &mut Reader,
        apart: bool,
    ) -> Result<Vec<Outcome>, ReadError> {
        reader.deadline = Deadline::from_now(self.options.timeout);
        let mut previews = tokio::select! {
            previews = reader.ask_all(|snapshot| preview_all(operations, snapshot, apart)) => previews?,
            () = self.signals.interrupted.raised() => return Err(ReadError::Interrupted),
        };
        let gaps = reader.untold_gaps(|gap| previews.iter().any(|preview| preview.tells_of(gap)));
        if let Some(first) = previews.first_mut() {
            first.notices.warnings.extend(gaps);
        }
        Ok(previews)
    }

    /// For a command that drains. It has a reader of its own, so that no wait later follows every pod of the cluster.
    async fn read_for_a_forecast<T>(&self, forecast: impl Fn(&View) -> T) -> Result<T, ReadError> {
        let mut reader = Reader::new(&self.source);
        reader.deadline = Deadline::from_now(self.options.timeout);
        tokio::select! {
            forecast = reader.ask(forecast) => forecast,
            () = self.signals.interrupted.raised() => Err(ReadError::Interrupted),
        }
    }

    /// By a dry run, so that a drain does not stop half way for want of it. A mere plan needs no such right.
    async fn check_the_right_to_restart(&self, previews: &[Outcome]) -> Result<(), ReadError> {
        let Some(cluster) = self.source.cluster().filter(|_| self.options.dry_run != DryRun::Client) else {
            return Ok(());
        };
        let writes = previews.iter().flat_map(|preview| &preview.writes).map(|(write, _)| write);
        let restarts = writes.filter(|write| write.object.kind == Kind::Deployment);
        for write in
            restarts.map(|write| (&write.object.namespace, write)).collect::<BTreeMap<_, _>>().into_values()
        {
            if let WriteResult::Error(error) = cluster.write(write, true, std::future::pending()).await {
                let why = format!(
                    "--surge cannot restart {}: {error}; the role nodemaint-surge has that right",
                    write.object
                );
                return Err(ReadError::CannotBegin(why));
            }
        }
        Ok(())
    }

    /// Shows the previews. The error is the answer that declined them, or `None` after a dry run.
    async fn get_consent(
        &self,
        previews: &mut [Outcome],
        forecast: Option<&Forecast>,
    ) -> Result<(&Cluster, Consent), Option<Consent>> {
        let cluster = self.source.cluster().filter(|_| self.options.dry_run != DryRun::Client);
        let is_dry = cluster.is_none() || self.options.dry_run == DryRun::Server;
        let shown: Vec<_> = previews.iter().collect();
        let has_plan = previews.iter().any(Outcome::needs_consent);
        if has_plan {
            self.ui.show(&shown, forecast, is_dry || self.ui.standing_consent() == Some(Consent::CannotAsk));
        }
        self.warn_of(previews.iter().flat_map(|preview| &preview.notices.warnings));
        let Some(cluster) = cluster.filter(|_| !is_dry) else {
            if let Some(cluster) = cluster {
                apply::dry_run_on_server(cluster, previews).await;
            }
            forecast.into_iter().for_each(|forecast| note_the_blockers(previews, forecast));
            return Err(None);
        };
        if !has_plan {
            return Ok((cluster, self.ui.standing_consent().unwrap_or(Consent::CannotAsk)));
        }
        match self.ui.confirm(&shown) {
            answer @ (Consent::No | Consent::CannotAsk) => Err(Some(answer)),
            answer => Ok((cluster, answer)),
        }
    }

    async fn conclude(&self, outcomes: Vec<Outcome>) -> Summary {
        if let Err(error) = self.recorder.finish_journal().await {
            self.warn_of_the_journal(&error);
        }
        if let Some(attempt) = &self.options.attempt {
            self.recorder.finish_attempt(attempt);
        }
        if let Err(error) = self.recorder.finish_sharing().await {
            self.warn_once(&format!("the change may be missing from the shared history: {error}"));
        }
        if let Err(error) = self.recorder.finish_events().await {
            self.warn_once(&format!("could not record the change as an Event: {error}"));
        }
        let (entry, can_be_undone) = (self.recorder.entry.get(), !self.recorder.is_final.get());
        Summary { outcomes, declined: None, entry, can_be_undone, forecast: None, run: None }
    }

    fn warn_of_the_journal(&self, error: &JournalError) {
        self.warn_once(&format!("{error}; history and undo will not know of this change"));
    }

    fn warn_of<'w>(&self, warnings: impl IntoIterator<Item = &'w Warning>) {
        let is_new = |warning: &&Warning| self.warned.borrow_mut().insert(warning.to_string());
        let new: Vec<_> = warnings.into_iter().filter(is_new).collect();
        if !new.is_empty() {
            self.ui.warn_of(&new);
        }
    }

    fn warn_once(&self, warning: &str) {
        if self.warned.borrow_mut().insert(warning.to_owned()) {
            self.ui.warn(warning);
        }
    }
}
