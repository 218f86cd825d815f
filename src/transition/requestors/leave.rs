//! Leaves a node's NodeMaintenance. Its owner deletes it.

use super::{RequestorId, on_node};
use crate::plan::{Hint, Note};
use crate::programs::maintenance::id_of;
use crate::programs::requestor::{Work, requestor_statuses};
use crate::transition::keep_cordon::keep_for_others;

use crate::rules::upgrade::{Driver, Mark};
use crate::snapshot::{Lookup, Maintenance, ObjectRef};

use crate::transition::turn::{Context, Flow, apply};
use crate::transition::unwell::guard_the_operators_uncordon;
use crate::transition::{Caller, Ending, Report, Stop};
use crate::words::join;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Leave {
    node: ObjectRef,
    pub(in crate::transition) requestor: RequestorId,
    caller: Caller,
    overrides: Vec<String>,
    wrote: bool,
}

impl Leave {
    pub fn new(node: ObjectRef, requestor: RequestorId, caller: Caller, overrides: Vec<String>) -> Self {
        Leave { node, requestor, caller, overrides, wrote: false }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        // The node may be gone and its NodeMaintenance left behind.
        let is_there = cx.view.node(&self.node.name).known()?.is_some();
        let all = on_node(&self.node.name, cx)?;
        let assessment =
            if is_there || (all.is_empty() && !self.wrote) { Some(cx.assess(&self.node)?) } else { None };
        let id = self.requestor.0.clone();
        for found in &all {
            let role = if found.owner == id { "its owner" } else { "one of its requestors" };
            let mut draft = found.leave(|other| other == id).because(format!("{id}, {role}, is removed"));
            if draft.is_empty() {
                continue;
            }
            if let Err(refusal) = self.check(found, cx) {
                let claim = id_of(found).to_string();
                if !self.overrides.contains(&claim) {
                    return Err(refusal);
                }
                draft = draft.noting(&Note { overrode: vec![claim], ..Note::default() });
            }
            self.wrote = true;
            if let Some(assessment) = assessment.as_ref().filter(|_| found.ends_without(|other| other == id))
            {
                guard_the_operators_uncordon(assessment, &self.caller, cx)?;
                apply(keep_for_others(assessment, found, &self.caller, cx.view))?;
            }
            apply(draft)?;
        }
        if let Err(invalid) = id.parse::<RequestorId>()
            && !self.wrote
        {
            return Err(Stop::end(
                Ending::Usage,
                Report::new(format!("\"{id}\" is not listed on {}, and {invalid}", self.node.name)),
            ));
        }
        let others: Vec<_> = all
            .iter()
            .flat_map(|found| requestor_statuses(found, cx.view))
            .filter(|one| !one.is_over())
            .map(|one| one.id)
            .collect();
        let rest =
            if others.is_empty() { String::new() } else { format!("; still requested by {}", join(others)) };
        Ok(Report::new(if self.wrote {
            format!("is no longer requested by {id}{rest}")
        } else {
            format!("is not requested by {id}{rest}")
        }))
    }

    fn check(&self, found: &Maintenance, cx: &Context) -> Flow<()> {
        let (id, name) = (self.requestor.0.as_str(), found.meta.reference());
        for standing in requestor_statuses(found, cx.view).into_iter().filter(|standing| standing.id == id) {
            match standing.work {
                Work::Ongoing(what) => {
                    let report = Report::new(format!("{id} is still at work on {}: {what}", found.node));
                    return Err(Stop::refused(report.hint(Hint::why(&self.node))));
                }
                Work::Unread(gap) => {
                    return Err(Stop::refused(Report::cannot_tell(
                        &format!("whether {id} is still at work"),
                        &gap,
                    )));
                }
                // The upgrade's id is configurable, so an unknown one may be it.
                Work::Presumed
                    if cx
                        .view
                        .node(&found.node)
                        .found()
                        .is_some_and(|node| Driver::Ofed.has(Mark::RequestorMode, node)) =>
                {
                    if let Lookup::Unknown(gap) = Driver::Ofed.controller().deployment(cx.view) {
                        return Err(Stop::refused(Report::cannot_tell(
                            &format!("whether {id} is the OFED upgrade"),
                            &gap,
                        )));
                    }
                }
                Work::Presumed | Work::Over(_) => {}
            }
        }
        let others: Vec<_> = found.additional.iter().filter(|other| *other != id).collect();
        if found.owner == id && !found.is_terminating() && !found.is_ready_or_failed() && !others.is_empty() {
            let report = Report::new(format!(
                "{name} is not Ready yet, so deleting it would end it for {} too",
                join(others)
            ));
            let wait = Hint::wait(&found.node, "maintenance-ready");
            return Err(Stop::refused(report.hint(wait.to("to wait until you can leave without ending it"))));
        }
        Ok(())
    }
}
