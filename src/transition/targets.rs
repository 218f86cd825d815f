//! The nodes and pools that a command is aimed at, by name or by selector.

use super::select::unreadable;
use super::{Caller, Report, Selection, Stop, find};
use crate::claim::Subject;
use crate::plan::Hint;
use crate::snapshot::{Kind, Lookup, Node, ObjectRef, Query, Selector, View};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Targets {
    Named(Vec<ObjectRef>),
    /// The nodes that match; all of them for an empty selector.
    Matching(Selector),
}

impl Caller {
    pub fn selecting(mut self, targets: &Targets) -> Self {
        self.selection = match targets {
            Targets::Named(_) => Selection::Named,
            Targets::Matching(_) => Selection::InBulk,
        };
        self
    }
}

impl Targets {
    /// Fails on the first name that does not exist.
    pub fn resolve<'a>(&self, view: &View<'a>) -> Result<Vec<Subject<'a>>, Stop> {
        match self {
            Targets::Named(names) => {
                let found: Vec<_> = names.iter().map(|name| find(name, view)).collect();
                found.into_iter().collect()
            }
            Targets::Matching(selector) => {
                let nodes = view.list::<Node>(Query::all(Kind::Node).labelled(selector.clone())).complete();
                Ok(nodes.map_err(unreadable)?.into_iter().map(Subject::Node).collect())
            }
        }
    }

    /// As [`Targets::resolve`], for a command whose success says something of the nodes. A selector that matches
    /// none is most likely mistyped, and a script must not take that for work done.
    pub fn resolve_some<'a>(&self, view: &View<'a>) -> Result<Vec<Subject<'a>>, Stop> {
        let subjects = self.resolve(view)?;
        match self {
            Targets::Matching(selector) if subjects.is_empty() && !selector.is_empty() => {
                let labels = Hint::look(["get", "nodes", "--show-labels"]).to("to see the labels");
                Err(Stop::failed(Report::new(format!("no node matches {selector}")).hint(labels)))
            }
            _ => Ok(subjects),
        }
    }

    /// Without the names that no longer exist.
    pub fn surviving(&self, view: &View) -> Targets {
        let exists = |name: &&ObjectRef| !matches!(Subject::find(name, view), Lookup::Absent);
        match self {
            Targets::Named(names) => Targets::Named(names.iter().filter(exists).cloned().collect()),
            matching => matching.clone(),
        }
    }

    /// Names are taken on trust, so that one typo does not hide the other nodes' results.
    pub fn references(&self, view: &View) -> Result<Vec<ObjectRef>, Stop> {
        match self {
            Targets::Named(names) => Ok(names.clone()),
            Targets::Matching(_) => {
                Ok(self.resolve_some(view)?.into_iter().map(Subject::reference).collect())
            }
        }
    }
}
