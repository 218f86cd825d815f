//! Joins a node's NodeMaintenance, or creates one.

use super::{RequestorId, on_node};
use crate::plan::{Draft, Hint, WarningCode};

use crate::rules::maintenance::{self, NEVER_COLLECT, SHARED_PREFIX};
use crate::rules::upgrade::Driver;
use crate::snapshot::{EvictionSpec, JobWait, Maintenance, MaintenancePhase, ObjectRef};
use crate::transition::turn::{Context, Flow, apply};
use crate::transition::{Ending, Report, Stop};
use crate::words::{join, span};

/// What to create if the node has no NodeMaintenance to join.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NewMaintenance {
    pub namespace: String,
    pub prefix: String,
    pub drain: Option<EvictionSpec>,
    pub wait: Option<JobWait>,
}

impl Default for NewMaintenance {
    fn default() -> Self {
        let drain =
            EvictionSpec { pod_selector: NewMaintenance::shared_selector(), ..EvictionSpec::default() };
        NewMaintenance {
            namespace: "default".to_owned(),
            prefix: SHARED_PREFIX.to_owned(),
            drain: Some(drain),
            wait: None,
        }
    }
}

impl NewMaintenance {
    /// Either driver's skip label spares a pod, since both may come to share the object.
    pub fn shared_selector() -> String {
        format!("{},{}", Driver::Ofed.drain_skip_term(), Driver::Gpu.drain_skip_term())
    }
}

/// A deleted NodeMaintenance lasts only while it is Ready and others are listed.
pub(in crate::transition) fn can_be_joined(maintenance: &Maintenance) -> bool {
    !maintenance.is_terminating() || (maintenance.is_ready_or_failed() && !maintenance.additional.is_empty())
}

fn drain_options(maintenance: &Maintenance) -> String {
    let Some(drain) = &maintenance.drain else { return "no drain".to_owned() };
    let scope = match drain.pod_selector.as_str() {
        "" => "a drain of all pods".to_owned(),
        selector if selector == NewMaintenance::shared_selector() => {
            "a drain of all pods without a driver's drain.skip label".to_owned()
        }
        selector => format!("a drain of the pods with {selector}"),
    };
    let options = [
        (drain.force, "force"),
        (drain.delete_empty_dir, "deleteEmptyDir"),
        (maintenance.filters_evictions, "eviction filters"),
    ];
    join(
        std::iter::once(scope.as_str())
            .chain(options.into_iter().filter(|(on, _)| *on).map(|(_, name)| name)),
    )
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Join {
    node: ObjectRef,
    pub(in crate::transition) requestor: RequestorId,
    new: NewMaintenance,
    /// Return only once the NodeMaintenance is Ready.
    wait: bool,
    wrote: bool,
}

impl Join {
    pub fn new(node: ObjectRef, requestor: RequestorId, new: NewMaintenance, wait: bool) -> Self {
        Join { node, requestor, new, wait, wrote: false }
    }

    pub fn subject(&self) -> &ObjectRef {
        &self.node
    }

    pub(in crate::transition) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?.name();
        let all = on_node(node, cx)?;
        let id = self.requestor.0.clone();
        let is_in =
            |found: &&&Maintenance| found.lists(&id) || (found.owner == id && !found.is_terminating());
        if let Some(joined) = all.iter().find(is_in) {
            return self.report(joined, cx);
        }
        self.wrote = true;
        if let Some(found) = all
            .iter()
            .filter(|found| can_be_joined(found))
            .min_by_key(|found| (found.is_terminating(), !found.has_begun(), found.meta.creation_timestamp))
        {
            let additional = found.additional.iter().cloned().chain([id]).collect();
            let reason = format!("{node} has a NodeMaintenance already, owned by {}", found.owner);
            apply(Draft::default().requestors(found, additional).because(reason))?;
        }
        let new = maintenance::new(&self.new.namespace, &self.new.prefix, node, &self.requestor.0);
        let name = new.meta.reference();
        if let Some(other) = cx.view.get::<Maintenance>(&name).found() {
            if other.node != node {
                return Err(Stop::failed(Report::new(format!(
                    "{name} exists, and is for {}; choose another --name-prefix",
                    other.node
                ))));
            }
            let report =
                Report::new(format!("{name} is being deleted; a new one can be created once it is gone"));
            return Err(if self.wait {
                Stop::wait(report.then(format!("create {name}")))
            } else {
                Stop::end(Ending::Waiting, report)
            });
        }
        if matches!(cx.view.optional(|| maintenance::OPERATOR.is_gone(cx.view)), Ok(true)) {
            cx.warn(
                WarningCode::ControllerDown,
                "no maintenance operator was found, so nothing may act on the NodeMaintenance",
            );
        }
        let mut new = Maintenance { drain: self.new.drain.clone(), wait: self.new.wait.clone(), ..new };
        // Otherwise the operator gives the node back after an hour, whether or not the work is done.
        new.meta.annotations.set(NEVER_COLLECT, Some("true"));
        let reason = format!(
            "{node} has none to join; {} asks for a cordon and {}",
            self.requestor,
            drain_options(&new)
        );
        apply(Draft::default().create(new).because(reason))?;
        Ok(Report::default())
    }

    fn report(&self, joined: &Maintenance, cx: &mut Context) -> Flow {
        let (name, id) = (joined.meta.reference(), &self.requestor);
        if self.wait && joined.phase != MaintenancePhase::Ready {
            let report = Report::new(format!(
                "{name} is not Ready: its phase is {:?}. {id} stays listed",
                joined.phase
            ));
            return Err(Stop::wait(report.hint(Hint::why(&self.node))));
        }
        let drain = drain_options(joined);
        let lifetime = maintenance::lifetime(cx.view);
        let is_owner = joined.owner == id.0 && !joined.is_terminating();
        let left =
            joined.ready_time().map(|ready| lifetime.saturating_sub(cx.view.now().duration_since(ready)));
        let pin = if is_owner {
            "whether or not you are done"
        } else {
            "but once it is Ready, it stays until you are removed as a requestor"
        };
        let collection = match left {
            _ if joined.is_terminating() => {
                "it is being deleted, and lasts until its last requestor leaves".to_owned()
            }
            _ if joined.meta.annotation(NEVER_COLLECT) == Some("true") => {
                format!("it lasts until {} is removed: the operator does not time it out", joined.owner)
            }
            Some(left) if left.is_positive() => format!("the operator deletes it in {}, {pin}", span(left)),
            Some(_) => format!("the operator is due to delete it, {pin}"),
            None => format!("the operator deletes it {} after it is Ready, {pin}", span(lifetime)),
        };
        let role = if is_owner { "owned by" } else { "shared with" };
        let already = if self.wrote { "" } else { "already " };
        let ready = if joined.phase == MaintenancePhase::Ready { ", Ready" } else { "" };
        let options = format!("the drain options of its owner {} apply: {drain}", joined.owner);
        Ok(Report::new(format!("{already}has {name}, {role} {id}{ready}"))
            .hint(Hint::advice(options))
            .hint(Hint::advice(collection)))
    }
}
