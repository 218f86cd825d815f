//! What every command shares: its source, its output format and its terminal.

use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::OnceCell;

use super::GlobalFlags;
use super::connection::ConnectionFlags;
use super::document::Format;
use super::failure::{Exit, Failure};
use super::table::Table;
use super::terminal::Terminal;
use crate::cluster::{Cluster, Notice};
use crate::dump::{self, Dump};
use crate::engine::{Reader, Source};
use crate::plan::Hint;
use crate::report::{Document, Item, Shell};
use crate::snapshot::{Gap, GapCause, Kind, View};
use crate::transition::{Caller, Ending, Holder};
use crate::words::{count, join, some_of};

pub(super) struct Session {
    pub terminal: Rc<Terminal>,
    pub shell: Shell,
    pub format: Format,
    pub connection: ConnectionFlags,
    flags: GlobalFlags,
    source: OnceCell<Source>,
}

/// A read command's answer, with what it could not read.
pub(super) struct Answer<T> {
    pub value: T,
    pub gaps: Vec<Gap>,
    pub now: Timestamp,
}

impl Session {
    pub fn new(flags: GlobalFlags, connection: ConnectionFlags) -> Self {
        let files = flags.filename.iter().flat_map(|path| ["-f".to_owned(), path.display().to_string()]);
        let source = files.chain(flags.demo.then(|| "--demo".to_owned())).collect();
        Session {
            terminal: Rc::default(),
            shell: Shell { connection: connection.repeatable_words(), source },
            format: flags.output.unwrap_or_default(),
            connection,
            flags,
            source: OnceCell::new(),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.flags.demo || !self.flags.filename.is_empty()
    }

    pub fn is_wide(&self) -> bool {
        self.format == Format::Wide
    }

    pub fn shows_headers(&self) -> bool {
        !self.flags.no_headers
    }

    pub fn table(&self, headers: impl IntoIterator<Item = &'static str>) -> Table {
        Table::new(headers).headers(self.shows_headers())
    }

    pub async fn source(&self) -> Result<&Source> {
        self.source.get_or_try_init(|| self.open()).await
    }

    async fn open(&self) -> Result<Source> {
        if self.flags.demo {
            return Ok(Source::Dump(dump::demo()?));
        }
        if !self.flags.filename.is_empty() {
            let dump = dump::load(&self.flags.filename)?;
            self.describe(&dump);
            return Ok(Source::Dump(dump.snapshot));
        }
        let terminal = Rc::clone(&self.terminal);
        let log = move |notice| match notice {
            Notice::Request(line) => terminal.err().line(&line),
            Notice::Warning(text) => terminal.warn(&text),
        };
        Ok(Source::Live(Cluster::connect(&self.connection.options(), Rc::new(log)).await?))
    }

    fn describe(&self, dump: &Dump) {
        dump.warnings.iter().for_each(|warning| self.terminal.warn(warning));
        let skipped = dump.skipped.iter().map(|file| format!("{} ({})", file.name, file.why));
        if self.connection.options().log_requests {
            skipped.for_each(|file| self.terminal.err().line(&format!("Skipped {file}")));
        } else if !dump.skipped.is_empty() {
            let all = if dump.skipped.len() > 5 { "; -v names them all" } else { "" };
            self.terminal.warn(&format!(
                "skipped {}: {}{all}",
                count(dump.skipped.len(), "file"),
                some_of(skipped)
            ));
        }
        if dump.lacks_managed_fields {
            let has_pools = dump.snapshot.objects().any(|object| object.meta().kind == Kind::Pool);
            let pools = has_pools.then_some(Gap { kind: Kind::Pool, cause: GapCause::NotInDump });
            let command = dump::collect_command(pools.as_slice(), true).join(" ");
            self.terminal.warn(&format!("the dump has no managedFields, so it does not show who cordoned or paused. Collect them with: {command}"));
        }
    }

    pub async fn reader(&self) -> Result<Reader> {
        Ok(Reader::new(self.source().await?))
    }

    /// Reads what `decide` looks at, and returns its answer.
    pub async fn ask<T, E: Into<Failure>>(
        &self,
        decide: impl Fn(&View) -> Result<T, E>,
    ) -> Result<Answer<T>> {
        ask(&mut self.reader().await?, decide).await
    }

    /// Says what is missing from a partial answer.
    pub fn warn_of(&self, gaps: &[Gap]) {
        let (missing, others): (Vec<Gap>, Vec<Gap>) =
            gaps.iter().cloned().partition(|gap| gap.cause == GapCause::NotInDump);
        let mut verbs: Vec<(&str, Vec<String>)> = Vec::new();
        for gap in &others {
            match (
                &gap.cause,
                verbs
                    .iter_mut()
                    .find(|(verb, _)| matches!(&gap.cause, GapCause::Forbidden { verb: own } if own == verb)),
            ) {
                (_, Some((_, resources))) => resources.push(gap.kind.qualified()),
                (GapCause::Forbidden { verb }, None) => verbs.push((verb, vec![gap.kind.qualified()])),
                _ => self.terminal.warn(&format!("the answer may be partial: {gap}")),
            }
        }
        for (verb, resources) in verbs {
            self.terminal.warn(&format!("the answer may be partial: you may not {verb} {}", join(resources)));
        }
        if let Some(first) = missing.first() {
            let command = dump::collect_command(&missing, false).join(" ");
            let snapshot = self.shell.step(&Hint::close(first)).command.unwrap_or_default();
            self.terminal.warn(&format!(
                "the answer may be partial: the dump lacks {} that could hold evidence.",
                count(missing.len(), "kind")
            ));
            self.terminal.err().line(&format!("  To collect everything: {snapshot}"));
            self.terminal.err().line(&format!("  Or, of these kinds, those that the cluster has: {command}"));
        }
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
        let user = match self.source().await? {
            Source::Live(cluster) => cluster.user().await?,
            Source::Dump(_) => "you".to_owned(),
        };
        Ok(Caller { user, holder })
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
        let fatal = self.source.get().and_then(Source::cluster).is_some_and(Cluster::saw_fatal_warning);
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
) -> Result<Answer<T>> {
    let (value, gaps) = reader.ask(|view| view.noting_gaps(|| decide(view))).await?;
    Ok(Answer { value: value.map_err(Into::into)?, gaps, now: reader.snapshot().now })
}
