//! Takes released nodes off the pool holds that were taken for them. The last node ends such a hold.

use std::collections::BTreeSet;

use super::Caller;
use super::end_hold::EndHold;
use super::pool_nodes::is_held;
use crate::claim::{Hold, Ledger};
use crate::plan::WarningCode;
use crate::rules::pool::DESIRED_CONFIG;
use crate::snapshot::{Kind, ObjectRef, Pool};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Report, Stop};
use crate::words::some_of;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LeavePools {
    /// The result and the journal show the pools with this node.
    last: ObjectRef,
    nodes: BTreeSet<String>,
    caller: Caller,
    /// The ids of other holds that the nodes leave too.
    overrides: Vec<String>,
    /// An interrupted release leaves its nodes on the pool's hold, and only their next release takes them off.
    pub(super) warns_of_leftovers: bool,
    has_left_one: bool,
    /// Of the hold that has no node left.
    end: Option<EndHold>,
}

impl LeavePools {
    pub fn of(node: &ObjectRef, caller: &Caller) -> Self {
        let (last, nodes, caller) = (node.clone(), [node.name.clone()].into(), caller.clone());
        LeavePools {
            last,
            nodes,
            caller,
            overrides: Vec::new(),
            warns_of_leftovers: false,
            has_left_one: false,
            end: None,
        }
    }

    pub(super) fn overriding(self, overrides: &[String]) -> Self {
        LeavePools { overrides: overrides.to_vec(), ..self }
    }

    pub(super) fn has_left_one(&self) -> bool {
        self.has_left_one
    }

    /// The report is what to add to the node's own.
    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        if let Some(end) = &mut self.end {
            let report = end.decide(cx)?;
            return Ok(Report::new(format!("; {} {}", end.subject, report.message)));
        }
        let (pools, name) = (cx.view.all::<Pool>(Kind::Pool), &self.last.name);
        let is_in_a_pool =
            || cx.view.node(name).found().is_some_and(|node| node.meta.annotation(DESIRED_CONFIG).is_some());
        if let Some(gap) = pools.gap.filter(|_| is_in_a_pool()) {
            return Err(Stop::failed(Report::cannot_tell(
                &format!("whether a pool is still paused for {name}"),
                &gap,
            )));
        }
        for pool in pools.items {
            self.leave(pool, cx)?;
            if self.end.is_some() {
                return self.decide(cx);
            }
        }
        Ok(Report::default())
    }

    fn leave(&mut self, pool: &Pool, cx: &mut Context) -> Flow<()> {
        let mut ledger = Ledger::of(&pool.meta).unwrap_or_default();
        let is_left = |hold: &&mut Hold| {
            let is_ending =
                hold.id() == self.caller.claim() || self.overrides.contains(&hold.id().to_string());
            is_ending && !hold.released && !hold.nodes.is_disjoint(&self.nodes)
        };
        let Some(hold) = ledger.holds.iter_mut().find(is_left) else { return Ok(()) };
        let listed = hold.nodes.intersection(&self.nodes);
        let looks: Vec<_> = listed.map(|node| (node.clone(), is_held(node, &hold.holder, cx.view))).collect();
        let mut leaving = Vec::new();
        for (node, is_held) in looks {
            if !is_held? {
                hold.nodes.remove(&node);
                leaving.push(node);
            }
        }
        if leaving.is_empty() {
            return Ok(());
        }
        self.has_left_one = true;
        let (reference, id) = (pool.meta.reference(), hold.id());
        if hold.nodes.is_empty() && hold.only_for_nodes {
            let caller = self.caller.as_holder(&hold.holder);
            self.end = Some(EndHold::new(reference, caller, Vec::new()));
            return Ok(());
        }
        let next = hold.nodes.first().filter(|_| self.warns_of_leftovers && id == self.caller.claim());
        if let Some(next) =
            next.filter(|next| cx.view.optional(|| is_held(next, &hold.holder, cx.view)) == Ok(false))
        {
            let warning = format!(
                "{reference} stays paused for {next}, which has no {id}; uncordon {next} too, or use --all"
            );
            cx.warn(WarningCode::PoolPaused, warning);
        }
        let rest = if hold.nodes.is_empty() { id.to_string() } else { some_of(&hold.nodes) };
        let draft = ledger.store(&pool.meta).worded(&format!("take {} off {id}", some_of(leaving)));
        apply(draft.because(format!("the pool stays paused for {rest}")))
    }

    pub(super) fn and(mut self, later: LeavePools) -> Self {
        self.nodes.extend(later.nodes);
        LeavePools { last: later.last, warns_of_leftovers: true, ..self }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.last
    }
}
