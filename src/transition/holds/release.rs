//! Releases a hold on a node or a pool, and then the pool that was paused for the node.

use std::collections::BTreeSet;

use super::end_hold::EndHold;
use super::pause::paused_for;
use super::{Caller, LeavePools, Selection};
use crate::claim::Ledger;
use crate::rules::pool::DESIRED_CONFIG;
use crate::snapshot::{Gap, Kind, Lookup, Meta, ObjectRef, Pool, View};
use crate::transition::Report;
use crate::transition::turn::{Context, Flow};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Release {
    end: EndHold,
    /// `None` for a pool, and where a later phase sees to the node's pools.
    pools: Option<LeavePools>,
}

impl Release {
    pub fn new(subject: ObjectRef, caller: Caller, overrides: Vec<String>) -> Self {
        let pools =
            (subject.kind == Kind::Node).then(|| LeavePools::of(&subject, &caller).overriding(&overrides));
        Release { end: EndHold::new(subject, caller, overrides), pools }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.end.subject
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let Some(pools) = &mut self.pools else { return self.end.decide(cx) };
        if matches!(cx.view.node(&self.end.subject.name), Lookup::Absent) {
            let report = pools.decide(cx)?;
            if pools.has_left_one() {
                return Ok(Report::new(format!("is gone{}", report.message)));
            }
        }
        let mut report = self.end.decide(cx)?;
        report.message += &pools.decide(cx)?.message;
        Ok(report)
    }

    /// One for each node and pool that the caller holds. A pool that is held only for nodes goes with them.
    pub fn everywhere(caller: &Caller, view: &View) -> Result<Vec<Release>, Gap> {
        let (nodes, pools) =
            (view.all::<Meta>(Kind::Node).complete(), view.all::<Meta>(Kind::Pool).complete());
        let mut caller = caller.clone();
        caller.selection = Selection::InBulk;
        let mut subjects = BTreeSet::new();
        for meta in nodes?.into_iter().chain(pools?) {
            let Some(hold) = Ledger::of(meta).unwrap_or_default().held_by(caller.holder()).cloned() else {
                continue;
            };
            subjects.extend(hold.nodes.iter().map(|node| ObjectRef::node(node)));
            subjects.extend((!hold.only_for_nodes).then(|| meta.reference()));
        }
        Ok(subjects.into_iter().map(|subject| Release::new(subject, caller.clone(), Vec::new())).collect())
    }

    /// Leaves the bit on even if nobody needs it.
    pub fn keeping_the_bit(mut self, keeps_the_bit: bool) -> Self {
        self.end.keeps_the_bit = keeps_the_bit;
        self
    }

    pub(in crate::transition) fn by_its_run(mut self) -> Self {
        self.end.is_by_its_run = true;
        self
    }

    /// The pool that is paused for the node, if this is the plain release of a hold that the node has.
    pub(in crate::transition) fn pool_to_leave<'a>(&self, view: &View<'a>) -> Option<&'a Pool> {
        let (name, holder) = (&self.subject().name, self.end.caller.holder());
        let node =
            (self.pools.is_some() && self.end.overrides.is_empty()).then(|| view.node(name).found())??;
        node.meta.annotation(DESIRED_CONFIG)?;
        Ledger::of(&node.meta).ok()?.held_by(holder)?;
        let lists_it = |pool: &&Pool| paused_for(&pool.meta.reference(), holder, view).contains(name);
        view.all::<Pool>(Kind::Pool).items.into_iter().find(lists_it)
    }

    /// Leaves the node's pools to `shared`, which must begin after this operation has ended.
    pub(in crate::transition) fn hand_over_the_pools(&mut self, shared: &mut Option<LeavePools>) {
        let Some(own) = self.pools.take() else { return };
        *shared = Some(match shared.take() {
            Some(earlier) => earlier.and(own),
            None => own,
        });
    }

    /// Only where no other release of the command may be under way beside it.
    pub(in crate::transition) fn warn_of_leftover_nodes(&mut self) {
        self.pools.iter_mut().for_each(|pools| pools.warns_of_leftovers = true);
    }
}
