//! What every command shares: its source, its output format and its terminal.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::OnceCell;

use super::connection::ConnectionFlags;
use super::document::Format;
use super::failure::{Exit, Failure};
use super::table::{Column, Table};
use super::terminal::Terminal;
use super::{GlobalFlags, config_file, dump_warnings};
use crate::cluster::local_user;
use crate::cluster::{Cluster, Notice};
use crate::dump;
use crate::engine::{Reader, Source};
use crate::report::{Document, Item, NoExtra, Shell};
use crate::snapshot::{ConfigMap, Gap, GapCause, Snapshot, View};
use crate::transition::{Caller, Ending, Holder};
use crate::words::join;

pub(super) struct Session {
    pub terminal: Rc<Terminal>,
    pub shell: Shell,
    pub format: Format,
    pub connection: ConnectionFlags,
    flags: GlobalFlags,
    source: OnceCell<Source>,
    config: OnceCell<Option<ConfigMap>>,
    /// One of several contexts sent a warning under `--warnings-as-errors`.
    has_a_fatal_warning: Cell<bool>,
}

/// What a decision made of the cluster, with what could not be read.
pub(super) struct Reading<T> {
    pub value: T,
    pub gaps: Vec<Gap>,
    pub now: Timestamp,
}

impl Session {
    pub fn new(flags: GlobalFlags, connection: ConnectionFlags) -> Self {
        let files = flags.filename.iter().flat_map(|path| ["-f".to_owned(), path.display().to_string()]);
        let source = files.chain(flags.demo.then(|| "--demo".to_owned())).collect();
        let config = flags.config.iter().flat_map(|path| ["--config".to_owned(), path.display().to_string()]);
        Session {
            terminal: Rc::default(),
            shell: Shell { connection: connection.repeatable_words(), source, config: config.collect() },
            format: flags.output.unwrap_or_default(),
            connection,
            flags,
            source: OnceCell::new(),
            config: OnceCell::new(),
            has_a_fatal_warning: Cell::new(false),
        }
    }

    /// For one of several contexts.
    pub fn of_context(&self, name: &str) -> Self {
        let one = Session::new(self.flags.clone(), self.connection.of_context(name));
        let _ = one.config.set(self.config.get().cloned().flatten());
        Session { terminal: Rc::clone(&self.terminal), ..one }
    }

    pub fn note_warnings_of(&self, one: &Session) {
        self.has_a_fatal_warning.set(self.saw_a_fatal_warning() || one.saw_a_fatal_warning());
    }

    fn saw_a_fatal_warning(&self) -> bool {
        let cluster = self.source.get().and_then(Source::cluster);
        self.has_a_fatal_warning.get() || cluster.is_some_and(Cluster::saw_fatal_warning)
    }

    /// That of `--config`. It is read once, since it may come from a pipe.
    pub fn config(&self) -> Result<Option<ConfigMap>> {
        if !self.config.initialized() {
            let _ = self.config.set(self.flags.config.as_deref().map(config_file::load).transpose()?);
        }
        Ok(self.config.get().cloned().flatten())
    }

    pub fn is_offline(&self) -> bool {
        self.flags.demo || !self.flags.filename.is_empty()
    }

    fn is_verbose(&self) -> bool {
        self.connection.options().log_requests
    }

    pub fn is_wide(&self) -> bool {
        self.format == Format::Wide
    }

    pub fn shows_headers(&self) -> bool {
        !self.flags.no_headers
    }

    pub fn table(&self, columns: impl Into<Vec<Column>>) -> Table {
        Table::new(columns).headers(self.shows_headers())
    }

    pub async fn source(&self) -> Result<&Source> {
        self.source.get_or_try_init(|| self.open()).await
    }

    async fn open(&self) -> Result<Source> {
        let config = self.config()?;
        if self.is_offline() {
            let mut snapshot = self.load_dump()?;
            if let Some(config) = config {
                snapshot.use_config(config);
            }
            return Ok(Source::Dump(snapshot));
        }
        let (terminal, options) = (Rc::clone(&self.terminal), self.connection.options());
        let context = options.context.clone().filter(|_| options.is_one_of_many);
        let log = move |notice| match (notice, &context) {
            (Notice::Request(line), _) => terminal.err().line(&line),
            (Notice::Warning(text), _) => terminal.warn_in(context.as_deref(), &text),
            (Notice::Login, Some(name)) if terminal.can_ask() => {
                terminal.err().line(&format!("Logging in to {name}"))
            }
            (Notice::Login, _) => {}
        };
        Ok(Source::Live(Cluster::connect(&options, Rc::new(log)).await?, config.map(Box::new)))
    }

    fn load_dump(&self) -> Result<Snapshot> {
        if self.flags.demo {
            return Ok(dump::demo()?);
        }
        let dump = dump::load(&self.flags.paths())?;
        dump_warnings::on_loading(&dump, self.is_verbose(), &self.terminal);
        Ok(dump.snapshot)
    }

    pub async fn reader(&self) -> Result<Reader> {
        Ok(Reader::new(self.source().await?))
    }

    /// Reads what `decide` looks at, and returns its answer.
    pub async fn ask<T, E: Into<Failure>>(
        &self,
        decide: impl Fn(&View) -> Result<T, E>,
    ) -> Result<Reading<T>> {
        ask(&mut self.reader().await?, decide).await
    }

    /// Says what is missing from a partial answer.
    pub fn warn_of(&self, gaps: &[Gap]) {
        self.warn_of_in(None, gaps);
    }

    pub fn warn_of_in(&self, context: Option<&str>, gaps: &[Gap]) {
        let mut verbs = Vec::new();
        for gap in gaps {
            match &gap.cause {
                GapCause::Forbidden { verb } if !verbs.contains(verb) => verbs.push(verb.clone()),
                GapCause::Forbidden { .. } | GapCause::NotInDump => {}
                _ => self.terminal.warn_in(context, &format!("the answer may be partial: {gap}")),
            }
        }
        for verb in verbs {
            let denied = gaps.iter().filter(|gap| gap.cause == GapCause::Forbidden { verb: verb.clone() });
            let resources = join(denied.map(|gap| gap.kind.qualified()));
            self.terminal
                .warn_in(context, &format!("the answer may be partial: you may not {verb} {resources}"));
        }
        dump_warnings::on_missing_kinds(gaps, self.is_verbose(), &self.terminal);
    }

    /// Warns of the gaps, and prints the items as `-o` asks, or else through `show`.
    pub fn list<T: Item>(&self, items: Vec<T>, gaps: &[Gap], show: impl FnOnce(&[T])) -> Result<Exit> {
        self.warn_of(gaps);
        self.print(&Document::new(items, NoExtra {}, gaps), |items| match items {
            [] => self.terminal.err().line("No resources found."),
            items => show(items),
        })
    }

    /// Prints the document if `-o` asks for one, and otherwise has `table` print it.
    pub fn print<T: Item, E: Serialize>(
        &self,
        document: &Document<T, E>,
        table: impl FnOnce(&[T]),
    ) -> Result<Exit> {
        if !self.format.print(document, self.terminal.out())? {
            table(&document.items);
        }
        Ok(Exit::Done)
    }

    pub async fn caller(&self, holder: Option<Holder>) -> Result<Caller> {
        let Some(cluster) = self.source().await?.cluster() else { return Ok(Caller::new("you", holder)) };
        let mut caller = Caller::new(&cluster.user().await?, holder);
        caller.identity = cluster.identity().await?;
        Ok(caller.at_a_computer(&local_user()))
    }

    /// What a plan is for, such as "context prod".
    pub fn place(&self) -> String {
        match self.source.get().and_then(Source::cluster) {
            Some(cluster) => format!("context {}", cluster.context()),
            None if self.flags.demo => "the demo fleet".to_owned(),
            None => "the dump".to_owned(),
        }
    }

    /// Turns a success into an error if output was lost, or a warning was fatal.
    pub fn conclude(&self, exit: Exit) -> Exit {
        let lost = self.terminal.take_error().map(|error| format!("cannot write the output: {error}"));
        let fatal = self.saw_a_fatal_warning();
        let Some(error) =
            lost.or(fatal.then(|| "the server sent a warning, and --warnings-as-errors is set".to_owned()))
        else {
            return exit;
        };
        self.terminal.verdict(Ending::Failed, &error);
        if exit == Exit::Done { Exit::Error } else { exit }
    }
}

pub(super) async fn ask<T, E: Into<Failure>>(
    reader: &mut Reader,
    decide: impl Fn(&View) -> Result<T, E>,
) -> Result<Reading<T>> {
    let (value, gaps) = reader.ask(|view| view.noting_gaps(|| decide(view))).await?;
    Ok(Reading { value: value.map_err(Into::into)?, gaps, now: reader.snapshot().now })
}
