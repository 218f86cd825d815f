//! What all commands that write share: choosing the nodes, handing them to the engine, and reporting.

mod picker;
mod plan;
mod prompt;
mod results;
mod run_results;
mod totals;
mod unfinished;

use anyhow::Result;
use tokio::task::AbortHandle;

use super::arguments::{Nodes, ReasonFlag, Timeout, WriteFlags, distinct};
use super::failure::{Exit, Failure};
use super::session::Session;
use crate::cluster::Cluster;
use crate::engine::{
    AttemptFile, Deadline, DryRun, Engine, Migration, Options, ReadError, Reader, Runbook, Scripts, within,
};
use crate::snapshot::{Kind, ObjectRef, View};
use crate::transition::{Caller, Ending, Holder, Operation, Phases, RunPlan, RunRequest, Targets};
use prompt::Prompt;
use results::Wording;

/// These use the engine, but are never the last command that `undo` takes back.
const NEVER_UNDONE: [&str; 2] = ["undo", "wait"];

/// One run of a command that writes.
pub(super) struct WriteCommand<'s> {
    session: &'s Session,
    command: &'static str,
    flags: WriteFlags,
    timeout: Timeout,
    /// There is a person to choose what the command line leaves out.
    can_pick: bool,
    wording: Wording,
    exit_on_interrupt: Option<AbortHandle>,
    reason: Option<String>,
    attempt: Option<AttemptFile>,
    pub caller: Caller,
    pub reader: Reader,
}

enum Task {
    Operations(Phases),
    Runbook(Box<Runbook>),
}

impl<'s> WriteCommand<'s> {
    pub async fn open(
        session: &'s Session,
        command: &'static str,
        flags: WriteFlags,
        holder: Option<Holder>,
    ) -> Result<Self> {
        WriteCommand::open_timed(session, command, flags, holder, Timeout::default()).await
    }

    /// For a command with `--timeout`, which counts from the first request.
    pub async fn open_timed(
        session: &'s Session,
        command: &'static str,
        flags: WriteFlags,
        holder: Option<Holder>,
        timeout: Timeout,
    ) -> Result<Self> {
        let is_for_real =
            flags.dry_run.unwrap_or_default() == DryRun::None && !NEVER_UNDONE.contains(&command);
        let cluster = session.source().await?.cluster().filter(|_| is_for_real);
        let mut attempt = cluster.map(|cluster| AttemptFile::begin(cluster, command));
        let reader = session.reader().await?;
        let caller = within(Deadline::from_now(timeout.limit()), session.caller(holder)).await;
        let caller = caller.map_err(|timed_out| with_exit_code(timed_out.into()))??;
        if let Some((attempt, cluster)) = attempt.as_mut().zip(cluster) {
            attempt.identify(&caller.user, cluster.now());
        }
        let can_pick = session.terminal.can_ask() && picker::fits_the_terminal();
        Ok(WriteCommand {
            session,
            command,
            flags,
            timeout,
            can_pick,
            wording: Wording { writes: true, offers_undo: true, if_nothing: "No resources found." },
            exit_on_interrupt: None,
            reason: None,
            attempt,
            caller,
            reader,
        })
    }

    pub fn because(self, flag: ReasonFlag) -> Self {
        WriteCommand { reason: flag.reason.map(|reason| reason.to_string()), ..self }
    }

    pub fn read_only(self) -> Self {
        WriteCommand { can_pick: false, wording: Wording { writes: false, ..self.wording }, ..self }
    }

    pub fn without_undo(self) -> Self {
        WriteCommand { wording: Wording { offers_undo: false, ..self.wording }, ..self }
    }

    pub fn if_nothing(self, if_nothing: &'static str) -> Self {
        WriteCommand { wording: Wording { if_nothing, ..self.wording }, ..self }
    }

    fn misuse(&self, complaint: &str) -> anyhow::Error {
        Failure::usage(format!("{} {complaint}", self.command)).into()
    }

    /// The nodes and pools that the command line gives, or else the nodes picked for `operation`.
    pub async fn targets<O: Into<Operation>>(
        &mut self,
        nodes: &Nodes,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Targets> {
        match nodes.for_writing()? {
            Some(targets) => {
                self.caller = self.caller.clone().selecting(&targets);
                Ok(targets)
            }
            None if self.can_pick => Ok(Targets::Named(self.pick(Kind::Node, operation).await?)),
            None => Err(self.misuse("needs a node: name one, or select some with -l")),
        }
    }

    /// As [`WriteCommand::targets`], for a command that takes no pools.
    pub async fn nodes<O: Into<Operation>>(
        &mut self,
        nodes: &Nodes,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Vec<ObjectRef>> {
        let targets = self.targets_without_pools(nodes, operation).await?;
        self.ask(|view| targets.references(view)).await
    }

    pub async fn targets_without_pools<O: Into<Operation>>(
        &mut self,
        nodes: &Nodes,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Targets> {
        if let Some(pool) = nodes.names.iter().find(|name| name.kind == Kind::Pool) {
            let complaint = format!("takes nodes, and {pool} is a pool; see: kubectl nodemaint pool --help");
            return Err(self.misuse(&complaint));
        }
        self.targets(nodes, operation).await
    }

    pub async fn plan_a_run(&mut self, request: &RunRequest<'_>) -> Result<(Migration, RunPlan)> {
        self.reader.deadline = Deadline::from_now(self.timeout.limit());
        let server = self.session.source().await?.cluster().map(Cluster::server);
        let planned = Migration::plan(request, server, &mut self.reader).await.map_err(with_exit_code)?;
        Ok(planned.map_err(Failure::from)?)
    }

    /// Reads what `decide` looks at, within `--timeout`.
    pub async fn ask<T, E: Into<Failure>>(&mut self, decide: impl Fn(&View) -> Result<T, E>) -> Result<T> {
        self.reader.deadline = Deadline::from_now(self.timeout.limit());
        Ok(self.reader.ask(decide).await.map_err(with_exit_code)?.map_err(Into::into)?)
    }

    /// Runs one operation for each of the nodes.
    pub async fn on_each<O: Into<Operation>>(
        mut self,
        nodes: &Nodes,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Exit> {
        let nodes = self.nodes(nodes, &operation).await?;
        let operations: Vec<O> = nodes.into_iter().map(|node| operation(node, &self.caller)).collect();
        self.apply(operations).await
    }

    /// Runs one operation for each of the pools that are named, or else picked.
    pub async fn on_each_pool<O: Into<Operation>>(
        mut self,
        named: &[ObjectRef],
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Exit> {
        let pools = match named {
            [] if self.can_pick => self.pick(Kind::Pool, &operation).await?,
            [] => return Err(self.misuse("needs a pool; kubectl nodemaint pool list shows them")),
            named => distinct(named).collect(),
        };
        let operations: Vec<O> = pools.into_iter().map(|pool| operation(pool, &self.caller)).collect();
        self.apply(operations).await
    }

    pub async fn apply<O: Into<Operation>>(
        mut self,
        operations: impl IntoIterator<Item = O>,
    ) -> Result<Exit> {
        let operations: Vec<Operation> = operations.into_iter().map(Into::into).collect();
        let operations = self.ask(|view| Ok::<_, Failure>(Phases::of(&operations, view))).await?;
        self.run(Task::Operations(operations)).await
    }

    pub async fn run_book(self, book: Runbook) -> Result<Exit> {
        self.if_nothing("No node is left to run on.").run(Task::Runbook(Box::new(book))).await
    }

    async fn run(self, work: Task) -> Result<Exit> {
        let session = self.session;
        let dry_run =
            if session.is_offline() { DryRun::Client } else { self.flags.dry_run.unwrap_or_default() };
        let options = Options {
            dry_run,
            timeout: self.timeout.limit(),
            command: self.command.to_owned(),
            caller: self.caller,
            reason: self.reason,
            attempt: self.attempt,
        };
        let scripts = if let Task::Runbook(book) = &work { Some(&book.scripts) } else { None };
        let advice = scripts.map(Scripts::advice_on_a_failure).unwrap_or_default();
        let prompt =
            Prompt::new(session, self.flags.yes, scripts.map(|one| (one.program.clone(), one.max_parallel)));
        self.exit_on_interrupt.inspect(AbortHandle::abort);
        let engine = Engine::new(session.source().await?.clone(), options, &prompt);
        let summary = match work {
            Task::Operations(operations) => engine.run(operations, self.reader).await,
            Task::Runbook(book) => engine.run_book(*book, self.reader).await,
        };
        results::print(&summary.map_err(with_exit_code)?, self.wording, dry_run, &advice, session)
    }
}

/// A timeout is exit 4, wherever it strikes.
fn with_exit_code(error: ReadError) -> anyhow::Error {
    match error {
        ReadError::TimedOut(_) => Failure::new(Ending::Waiting, error.to_string()).into(),
        error => error.into(),
    }
}
