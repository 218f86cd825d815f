//! What all commands that write share: choosing the nodes, handing them to the engine, and reporting.

mod prompt;
mod results;

use anyhow::Result;

use super::arguments::{Nodes, Timeout, WriteFlags};
use super::failure::{Exit, Failure};
use super::session::{Session, ask};
use crate::engine::{DryRun, Engine, Options, Reader, Runbook};
use crate::snapshot::{Kind, ObjectRef};
use crate::transition::{Caller, Holder, Operation, Targets};
use prompt::Prompt;

/// One run of a command that writes.
pub(super) struct Writer<'s> {
    session: &'s Session,
    command: &'static str,
    flags: WriteFlags,
    timeout: Timeout,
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
        Ok(Writer { session, command, flags, timeout: Timeout::default(), caller, reader })
    }

    pub fn timeout(self, timeout: Timeout) -> Self {
        Writer { timeout, ..self }
    }

    /// The nodes and pools that the command line gives.
    pub async fn targets(&mut self, nodes: &Nodes) -> Result<Targets> {
        Ok(nodes.for_writing()?.ok_or_else(|| {
            Failure::usage(format!("{} needs a node: name one, or select some with -l", self.command))
        })?)
    }

    /// As [`Writer::targets`], for a command that takes no pools.
    pub async fn nodes(&mut self, nodes: &Nodes) -> Result<Vec<ObjectRef>> {
        if let Some(pool) = nodes.names.iter().find(|name| name.kind == Kind::Pool) {
            return Err(Failure::usage(format!(
                "{} takes nodes, and {pool} is a pool; see: kubectl nodemaint pool --help",
                self.command
            ))
            .into());
        }
        let targets = self.targets(nodes).await?;
        Ok(ask(&mut self.reader, |view| targets.references(view)).await?.value)
    }

    /// Runs one operation for each of the nodes.
    pub async fn on_each<O: Into<Operation>>(
        mut self,
        nodes: &Nodes,
        operation: impl Fn(ObjectRef, &Caller) -> O,
    ) -> Result<Exit> {
        let nodes = self.nodes(nodes).await?;
        let operations: Vec<O> = nodes.into_iter().map(|node| operation(node, &self.caller)).collect();
        self.apply(operations).await
    }

    pub async fn apply<O: Into<Operation>>(self, operations: impl IntoIterator<Item = O>) -> Result<Exit> {
        self.run(Work::Operations(operations.into_iter().map(Into::into).collect())).await
    }

    pub async fn run_book(self, book: Runbook) -> Result<Exit> {
        self.run(Work::Runbook(book)).await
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
        let engine = Engine::new(session.source().await?.clone(), options, &prompt);
        let summary = match work {
            Work::Operations(operations) => engine.run(operations, self.reader).await?,
            Work::Runbook(book) => engine.run_book(&book, self.reader).await?,
        };
        results::print(&summary, self.command, dry_run, session)
    }
}
