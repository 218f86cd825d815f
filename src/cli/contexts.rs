//! `--contexts` and `--all-contexts`: asks several clusters the same question, side by side.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::stream::{self, StreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use wildmatch::WildMatch;

use super::document::Format;
use super::failure::{Exit, Failure};
use super::prometheus;
use super::session::{Reading, Session};
use super::terminal::escape;
use crate::cluster::{Cluster, ClusterError, merged_kubeconfig};
use crate::report::metrics::{Gauge, Metrics};
use crate::report::{ContextItem, Document, Item, Shell};
use crate::snapshot::{Kind, ObjectRef};
use crate::transition::{Ending, Targets};
use crate::words::{count, join, some_of};

const AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub(super) struct ContextFlags {
    /// Read these kubeconfig contexts side by side; * and ? match any text and any character
    #[arg(long, value_name = "A,B", help_heading = "Several clusters")]
    contexts: Vec<String>,
    /// Read every context of the kubeconfig
    #[arg(long, conflicts_with = "contexts", help_heading = "Several clusters")]
    all_contexts: bool,
}

/// What one cluster said.
pub(super) struct Answer<T> {
    /// `None` unless several contexts were asked.
    pub context: Option<String>,
    /// Makes a printed command reach this cluster.
    pub shell: Shell,
    pub reading: Reading<T>,
}

pub(super) struct Answers<T> {
    pub each: Vec<Answer<T>>,
    /// Empty unless several contexts were asked.
    contexts: Vec<ContextItem>,
    /// The names that no cluster which answered has.
    not_found: Vec<ObjectRef>,
}

/// The contexts that `patterns` name, each once. A pattern that matches none stays, and fails by itself.
fn choose(patterns: &[String], known: &[String]) -> Vec<String> {
    let parts = |list: &String| match known.contains(list) {
        true => vec![list.clone()],
        false => list.split(',').map(|part| part.trim().to_owned()).filter(|part| !part.is_empty()).collect(),
    };
    let matches = |pattern: String| {
        let glob = WildMatch::new(&pattern);
        let found: Vec<_> = known.iter().filter(|name| glob.matches(name)).cloned().collect();
        if found.is_empty() || known.contains(&pattern) { vec![pattern] } else { found }
    };
    let mut seen = BTreeSet::new();
    patterns.iter().flat_map(parts).flat_map(matches).filter(|name| seen.insert(name.clone())).collect()
}

/// Each cluster takes a dozen connections or more, and macOS starts a process with room for 256.
fn allow_more_open_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(4096);
        // If this fails, a cluster that finds no room says so.
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: limit.current.map(|now| now.max(wanted)), ..limit },
        );
    }
}

impl ContextFlags {
    pub fn are_given(&self) -> bool {
        self.all_contexts || !self.contexts.is_empty()
    }

    fn names(&self, session: &Session) -> Result<Vec<String>> {
        let flag = if self.all_contexts { "--all-contexts" } else { "--contexts" };
        let for_one = if session.is_offline() {
            Some("-f or --demo")
        } else {
            session.connection.flag_for_one_cluster()
        };
        if let Some(other) = for_one {
            let message =
                format!("{flag} takes each cluster and its login from the kubeconfig, so leave out {other}");
            return Err(Failure::usage(message).into());
        }
        let file = merged_kubeconfig(&session.connection.options())?;
        // An empty name would stand for the current context.
        let known: Vec<_> =
            file.contexts.into_iter().map(|one| one.name).filter(|name| !name.is_empty()).collect();
        match choose(if self.all_contexts { &known } else { &self.contexts }, &known) {
            names if !names.is_empty() => Ok(names),
            _ if self.all_contexts => Err(Failure::new(Ending::Failed, NO_CONTEXTS).into()),
            _ => {
                Err(Failure::usage("--contexts is empty; name some, as in --contexts 'prod-*,staging'")
                    .into())
            }
        }
    }

    /// Has `read` answer for the one cluster, or for each context. There it gets those of the named targets that
    /// exist, and its error hides no other answer. The gauge `up` tells monitoring of a failure.
    pub async fn ask<T>(
        &self,
        session: &Session,
        targets: Option<Targets>,
        up: Option<Gauge>,
        read: impl AsyncFn(&Session, Option<Targets>) -> Result<Reading<T>>,
    ) -> Result<Answers<T>> {
        let mut answers = Answers { each: Vec::new(), contexts: Vec::new(), not_found: Vec::new() };
        if !self.are_given() {
            let reading = read(session, targets).await.inspect_err(|_| {
                if let Some(up) = up.filter(|_| session.format == Format::Prometheus) {
                    let mut metrics = Metrics::default();
                    metrics.failed(up);
                    prometheus::print(&metrics, session.terminal.out());
                }
            })?;
            answers.each.push(Answer { context: None, shell: session.shell.clone(), reading });
            return Ok(answers);
        }
        let names = self.names(session)?;
        session.config()?;
        allow_more_open_files();
        // All log in first, one after another, so that no prompt meets another or the progress bar.
        let mut sessions = Vec::new();
        for name in &names {
            let one = session.of_context(name);
            let opened = one.source().await.map(drop);
            sessions.push((name, opened.map(|()| one)));
        }
        let sessions = without_duplicates(sessions, session).await;
        let names: Vec<String> = sessions.iter().map(|(name, _)| (*name).clone()).collect();
        let progress = ContextsBar::new(&names, session);
        let not_found = RefCell::new(match &targets {
            Some(Targets::Named(names)) => names.clone(),
            _ => Vec::new(),
        });
        let answer = async |name: &String, one: Session| {
            let mut targets = targets.clone();
            if let Some(all @ Targets::Named(_)) = &mut targets {
                *all = one.ask(|view| Ok::<_, Failure>(all.surviving(view))).await?.value;
            }
            if let Some(Targets::Named(found)) = &targets {
                not_found.borrow_mut().retain(|object| !found.contains(object));
                if found.is_empty() {
                    return Ok(None);
                }
            }
            let reading = read(&one, targets).await?;
            session.note_warnings_of(&one);
            anyhow::Ok(Some(Answer { context: Some(name.clone()), shell: one.shell, reading }))
        };
        let visit = async |(at, (name, one)): (usize, (&String, Result<Session>))| {
            let result = async { answer(name, one?).await }.await;
            progress.note_done(name);
            (at, result)
        };
        let visits = stream::iter(sessions.into_iter().enumerate()).map(visit);
        let mut results: Vec<_> = visits.buffer_unordered(AT_ONCE).collect().await;
        progress.bar.finish_and_clear();
        results.sort_by_key(|(at, _)| *at);
        for (name, (_, result)) in names.iter().zip(results) {
            let error = result.map(|answer| answers.each.extend(answer)).err().map(|error| describe(&error));
            answers.contexts.push(ContextItem { name: name.clone(), error });
        }
        Ok(Answers { not_found: not_found.take(), ..answers })
    }
}

/// Keeps the first context of each cluster. An access proxy has one address for many, so their nodes must agree too.
async fn without_duplicates<'n>(
    all: Vec<(&'n String, Result<Session>)>,
    session: &Session,
) -> Vec<(&'n String, Result<Session>)> {
    let mut clusters = Vec::new();
    for (_, one) in &all {
        clusters.push(async { one.as_ref().ok()?.source().await.ok()?.cluster().cloned() }.await);
    }
    let identify = async |cluster: &Option<Cluster>| {
        let server = cluster.as_ref()?.server();
        clusters.iter().flatten().filter(|other| other.server() == server).nth(1)?;
        Some((server.to_owned(), cluster.as_ref()?.first_uid(Kind::Node).await?))
    };
    let identities: Vec<_> = stream::iter(&clusters).map(identify).buffered(AT_ONCE).collect().await;
    let (mut first_of, mut kept) = (BTreeMap::new(), Vec::new());
    for ((name, one), identity) in all.into_iter().zip(identities) {
        match identity.map(|identity| *first_of.entry(identity).or_insert(name)) {
            Some(first) if first != name => {
                session
                    .terminal
                    .err()
                    .line(&format!("Context {name} is left out: it is the same cluster as {first}."));
            }
            _ => kept.push((name, one)),
        }
    }
    kept
}

const NO_CONTEXTS: &str = "the kubeconfig has no contexts; set KUBECONFIG, or pass --kubeconfig";

fn describe(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(ClusterError::UnknownName { what: "context", known, .. }) => {
            format!("the kubeconfig has no such context; it has {}", some_of(known))
        }
        _ => error.to_string(),
    }
}

/// Drawn only at a terminal.
struct ContextsBar {
    bar: ProgressBar,
    left: RefCell<Vec<String>>,
}

impl ContextsBar {
    fn new(names: &[String], session: &Session) -> Self {
        let is_verbose = session.connection.options().log_requests;
        let bar = if is_verbose { ProgressBar::hidden() } else { ProgressBar::new(names.len() as u64) };
        let style = ProgressStyle::with_template("Read {pos} of {len} contexts; waiting for {wide_msg}");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        bar.set_message(escape(&some_of(names)).into_owned());
        ContextsBar { bar, left: RefCell::new(names.to_vec()) }
    }

    fn note_done(&self, name: &str) {
        self.left.borrow_mut().retain(|other| other != name);
        self.bar.inc(1);
        self.bar.set_message(escape(&some_of(&*self.left.borrow())).into_owned());
    }
}

impl<T> Answers<T> {
    pub fn are_many(&self) -> bool {
        !self.contexts.is_empty()
    }

    fn failed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.contexts.iter().filter_map(|one| Some((one.name.as_str(), one.error.as_deref()?)))
    }

    /// " in 11 of 12 contexts", for a headline. Empty for one cluster.
    pub fn scope(&self) -> String {
        let asked = count(self.contexts.len(), "context");
        match self.failed().count() {
            _ if !self.are_many() => String::new(),
            0 => format!(" in {asked}"),
            failed => format!(" in {} of {asked}", self.contexts.len() - failed),
        }
    }

    pub fn warn_of_gaps(&self, session: &Session) {
        self.each.iter().for_each(|one| session.warn_of_in(one.context.as_deref(), &one.reading.gaps));
    }

    pub fn document<I: Item, E>(&self, items: Vec<I>, extra: E) -> Document<I, E> {
        let mut document = Document::new(items, extra, &[]);
        self.each.iter().for_each(|one| document.note_unread(one.context.as_deref(), &one.reading.gaps));
        document.contexts.clone_from(&self.contexts);
        document
    }

    /// `add` takes each answer. A context that failed gets only `up`.
    pub fn metrics(&self, up: Gauge, add: impl Fn(&mut Metrics, &Answer<T>)) -> Metrics {
        let mut metrics = Metrics::default();
        self.each.iter().for_each(|one| add(metrics.of(one.context.as_deref()), one));
        self.failed().for_each(|(name, _)| metrics.of(Some(name)).failed(up));
        metrics
    }

    /// Names what failed, last, where it is seen. Otherwise the exit code is `exit`.
    pub fn conclude(&self, exit: Exit, session: &Session) -> Exit {
        let mut errors: Vec<_> =
            self.failed().map(|(name, error)| format!("context {name}: {error}")).collect();
        if !self.not_found.is_empty() && errors.len() < self.contexts.len() {
            errors.push(format!("no context that answered has {}", join(&self.not_found)));
        }
        errors.iter().for_each(|error| session.terminal.verdict(Ending::Failed, error));
        if errors.is_empty() { exit } else { Exit::Error }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn contexts_are_chosen_by_name_by_list_and_by_glob() {
        let known = ["prod-1", "prod-2", "arn:aws:eks:eu:1:cluster/gpu", "a,b", "*"].map(str::to_owned);
        for (patterns, wanted) in [
            (&["prod-2, prod-1,"][..], "prod-2 prod-1"),
            (&["prod-?", "prod-1"], "prod-1 prod-2"),
            (&["*/gpu"], "arn:aws:eks:eu:1:cluster/gpu"),
            (&["a,b", "*"], "a,b *"),
            (&["prod-1,test-*"], "prod-1 test-*"),
        ] {
            let patterns: Vec<_> = patterns.iter().map(ToString::to_string).collect();
            assert_eq!(super::choose(&patterns, &known).join(" "), wanted);
        }
    }
}
