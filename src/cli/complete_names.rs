//! The names that completion reads from the kubeconfig, and from the cluster or dump on the line.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::mpsc;
use std::time::Duration;

use clap::FromArgMatches;
use clap::error::ErrorKind;

use super::GlobalFlags;
use super::connection::ConnectionFlags;
use super::session::Session;
use crate::claim::{Ledger, Subject};
use crate::cluster::merged_kubeconfig;
use crate::diagnose::Assessment;
use crate::report::RequestorItem;
use crate::snapshot::{Kind, Maintenance, Meta, Node, ObjectRef, Pool, View};

/// How long a press of Tab may take, unless the line has a `--request-timeout`.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    Nodes,
    Pools,
    /// Nodes, and pools as `mcp/NAME`.
    Subjects,
    Holders,
    Claims,
    Requestors,
    Contexts,
    Clusters,
    Users,
}

/// What the words before the cursor say.
#[derive(Clone, Default)]
pub(super) struct TypedLine {
    /// Such as `pool` for `pool pause`.
    pub command: String,
    flags: Option<(GlobalFlags, ConnectionFlags)>,
    subjects: Vec<ObjectRef>,
}

/// clap stops at a bad word, and would miss a `--context` after it. Only the last may be unfinished.
fn can_be_read_to_the_end(words: &[OsString]) -> bool {
    let has_a_bad_word = |words: &[OsString]| {
        super::command().try_get_matches_from(words).is_err_and(|error| {
            matches!(
                error.kind(),
                ErrorKind::UnknownArgument | ErrorKind::InvalidValue | ErrorKind::ValueValidation
            )
        })
    };
    match words {
        [before @ .., last] if last.as_encoded_bytes().starts_with(b"-") => {
            !has_a_bad_word(words) || !has_a_bad_word(before)
        }
        _ => !has_a_bad_word(words),
    }
}

impl TypedLine {
    pub fn parse(words: &[OsString]) -> TypedLine {
        let Ok(matches) = super::command().ignore_errors(true).try_get_matches_from(words) else {
            return TypedLine::default();
        };
        let levels = std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1));
        let leaf = levels.last().unwrap_or(&matches);
        let given = |id| leaf.try_get_many::<ObjectRef>(id).ok().flatten().into_iter().flatten().cloned();
        TypedLine {
            command: matches.subcommand_name().unwrap_or_default().to_owned(),
            flags: (GlobalFlags::from_arg_matches(&matches).ok())
                .zip(ConnectionFlags::from_arg_matches(&matches).ok())
                .filter(|_| can_be_read_to_the_end(words)),
            subjects: given("names").chain(given("pools")).collect(),
        }
    }

    /// Nothing, if anything fails or takes too long.
    pub fn look_up(&self, names: NameKind) -> BTreeSet<String> {
        let Some((_, connection)) = &self.flags else { return BTreeSet::new() };
        let patience = connection.options().request_timeout.filter(|limit| !limit.is_zero());
        let patience = patience.unwrap_or(PATIENCE);
        let (line, (sender, receiver)) = (self.clone(), mpsc::channel());
        // Reading a file blocks, so only another thread can give up on it. The thread's own limit
        // comes first, and ends a credential plugin that it has started.
        std::thread::spawn(move || sender.send(line.read(names, patience)));
        let found = receiver.recv_timeout(patience.saturating_add(Duration::from_millis(200)));
        found.ok().flatten().unwrap_or_default()
    }

    fn read(&self, names: NameKind, patience: Duration) -> Option<BTreeSet<String>> {
        let (global, connection) = self.flags.clone()?;
        if matches!(names, NameKind::Contexts | NameKind::Clusters | NameKind::Users) {
            return Some(configured(names, &connection));
        }
        let session = Session::new(global, connection);
        let read = async { session.reader().await.ok()?.ask(|view| self.find(names, view)).await.ok() };
        super::block_on(async { tokio::time::timeout(patience, read).await }).ok()?.ok()?
    }

    fn find(&self, names: NameKind, view: &View) -> BTreeSet<String> {
        let not_yet_given = |kind| {
            let all = view.all::<Meta>(kind).items.into_iter().map(Meta::reference);
            all.filter(|object| !self.subjects.contains(object))
        };
        match names {
            NameKind::Nodes => not_yet_given(Kind::Node).map(|node| node.name).collect(),
            NameKind::Pools => not_yet_given(Kind::Pool).map(|pool| pool.name).collect(),
            NameKind::Subjects => (not_yet_given(Kind::Node).map(|node| node.name))
                .chain(not_yet_given(Kind::Pool).map(|pool| format!("mcp/{}", pool.name)))
                .collect(),
            NameKind::Holders => {
                // A holder who is about to take a hold has none there yet.
                let is_new = !matches!(self.command.as_str(), "uncordon" | "wait");
                let subjects = if is_new { self.everything(view) } else { self.concerned(view) };
                let ledgers = subjects.into_iter().filter_map(|subject| Ledger::of(subject.meta()).ok());
                ledgers.flat_map(|ledger| ledger.holds).map(|hold| hold.holder).collect()
            }
            NameKind::Claims => (self.concerned(view).into_iter())
                .flat_map(|subject| Assessment::of(subject, view).claims)
                .map(|claim| claim.id.to_string())
                .collect(),
            NameKind::Requestors => {
                let is_on_a_given_node =
                    |found: &Maintenance| self.subjects.iter().any(|node| node.name == found.node);
                let all =
                    RequestorItem::all(|found| self.subjects.is_empty() || is_on_a_given_node(found), view);
                all.into_iter().flatten().map(|item| item.requestor).collect()
            }
            NameKind::Contexts | NameKind::Clusters | NameKind::Users => BTreeSet::new(),
        }
    }

    /// The nodes or pools on the line; without any, all that the command could be given.
    fn concerned<'a>(&self, view: &View<'a>) -> Vec<Subject<'a>> {
        if self.subjects.is_empty() {
            return self.everything(view);
        }
        self.subjects.iter().filter_map(|object| Subject::find(object, view).found()).collect()
    }

    fn everything<'a>(&self, view: &View<'a>) -> Vec<Subject<'a>> {
        match self.command.as_str() {
            "pool" => view.all::<Pool>(Kind::Pool).items.into_iter().map(Subject::Pool).collect(),
            _ => view.all::<Node>(Kind::Node).items.into_iter().map(Subject::Node).collect(),
        }
    }
}

fn configured(names: NameKind, connection: &ConnectionFlags) -> BTreeSet<String> {
    let config = merged_kubeconfig(&connection.options()).unwrap_or_default();
    match names {
        NameKind::Clusters => config.clusters.into_iter().map(|cluster| cluster.name).collect(),
        NameKind::Users => config.auth_infos.into_iter().map(|user| user.name).collect(),
        _ => config.contexts.into_iter().map(|context| context.name).collect(),
    }
}
