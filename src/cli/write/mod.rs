//! What all commands that write share: choosing the nodes, handing them to the engine, and reporting.

mod picker;
mod prompt;
mod results;

use anyhow::Result;
use tokio::task::AbortHandle;

use super::arguments::{Nodes, Timeout, WriteFlags, distinct};
use super::failure::{Exit, Failure};
use super::session::{Session, ask};
use crate::engine::{DryRun, Engine, Options, Reader, Runbook};
use crate::snapshot::{Kind, ObjectRef};
use crate::transition::{Caller, Holder, Operation, Targets};
use prompt::Prompt;
use results::Wording;

/// One run of a command that writes.
pub(super) struct Writer<'s> {
    session: &'s Session,
    command: &'static str,
    flags: WriteFlags,
    timeout: Timeout,
    /// There is a person to choose what the command line leaves out.
    can_pick: bool,
    wording: Wording,
    exit_on_interrupt: Option<AbortHandle>,
    pub caller: Caller,
    pub reader: Reader,
}

enum Work {
    Operations(Vec<Operation>),
    Runbook(Runbook),
}

impl<'s> Writer<'s> {
    pub async fn open(
        session: &'s Session,
        command: &'static str,
        flags: WriteFlags,
        holder: Option<Holder>,
    ) -> Result<Self> {
        let (caller, reader) = (session.caller(holder).await?, session.reader().await?);
        let can_pick = session.terminal.can_ask() && picker::fits_the_terminal();
        Ok(Writer {
            session,
            command,
            flags,
            timeout: Timeout::default(),
            can_pick,
            wording: Wording { writes: true, if_nothing: "No resources found." },
            exit_on_interrupt: None,
            caller,
            reader,
        })
    }

    pub fn timeout(self, timeout: Timeout) -> Self {
        Writer { timeout, ..self }
    }

    pub fn read_only(self) -> Self {
        Writer { can_pick: false, wording: Wording { writes: false, ..self.wording }, ..self }
    }

    pub fn if_nothing(self, if_nothing: &'static str) -> Self {
        Writer { wording: Wording { if_nothing, ..self.wording }, ..self }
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
            Some(targets) => Ok(targets),
            None if self.can_pick => Ok(Targets::Named(self.pick(Kind::Node, operation).await?)),
            None => Err(self.misuse("needs a node: name one, or select some with -l")),
        }
    }

    /// As [`Writer::targets`], for a command that takes no pools.
    pub async fn nodes<O: Into<Operation>>(
        &mut self,
        nodes: &Nodes,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Vec<ObjectRef>> {
        if let Some(pool) = nodes.names.iter().find(|name| name.kind == Kind::Pool) {
            let complaint = format!("takes nodes, and {pool} is a pool; see: kubectl nodemaint pool --help");
            return Err(self.misuse(&complaint));
        }
        let targets = self.targets(nodes, operation).await?;
        Ok(ask(&mut self.reader, |view| targets.references(view)).await?.value)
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

    pub async fn apply<O: Into<Operation>>(self, operations: impl IntoIterator<Item = O>) -> Result<Exit> {
        self.run(Work::Operations(operations.into_iter().map(Into::into).collect())).await
    }

    pub async fn run_book(self, book: Runbook) -> Result<Exit> {
        self.if_nothing("No node is left to run on.").run(Work::Runbook(book)).await
    }

    async fn run(self, work: Work) -> Result<Exit> {
        let session = self.session;
        let dry_run =
            if session.is_offline() { DryRun::Client } else { self.flags.dry_run.unwrap_or_default() };
        let options = Options {
            dry_run,
            timeout: self.timeout.limit(),
            command: self.command.to_owned(),
            user: self.caller.user,
        };
        let prompt = Prompt { session, yes: self.flags.yes };
        self.exit_on_interrupt.inspect(AbortHandle::abort);
        let engine = Engine::new(session.source().await?.clone(), options, &prompt);
        let summary = match work {
            Work::Operations(operations) => engine.run(operations, self.reader).await?,
            Work::Runbook(book) => engine.run_book(&book, self.reader).await?,
        };
        results::print(&summary, self.wording, dry_run, session)
    }
}
