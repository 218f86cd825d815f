//! The shared-requestor protocol: the owner creates and deletes, and the others join and leave.

use std::fmt;
use std::str::FromStr;

use super::holds::keep_for_others;
use super::turn::{Context, Flow, apply};
use super::{Caller, Ending, Report, Stop};
use crate::actors::maintenance::id_of;
use crate::actors::requestor::{Work, standings};
use crate::plan::{Draft, Hint};
use crate::rules::controller::Controller;
use crate::rules::maintenance::{self, NEVER_COLLECT, SHARED_PREFIX};
use crate::rules::upgrade::Driver;
use crate::snapshot::{EvictionSpec, JobWait, Kind, Maintenance, MaintenancePhase, ObjectRef};
use crate::words::{join, span};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RequestorId(pub(super) String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a requestor id has 2 to 63 characters: dot-separated parts of letters, digits and inner dashes, such as ops.example.com"
)]
pub(crate) struct BadRequestorId;

impl FromStr for RequestorId {
    type Err = BadRequestorId;

    fn from_str(text: &str) -> Result<Self, BadRequestorId> {
        let fits = |part: &str| {
            !part.is_empty()
                && part.trim_matches('-') == part
                && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        ((2..=63).contains(&text.len()) && text.split('.').all(fits))
            .then(|| RequestorId(text.to_owned()))
            .ok_or(BadRequestorId)
    }
}

impl RequestorId {
    /// The API does not check the ids of additional requestors, so any may have to be removed.
    pub fn listed(id: &str) -> Self {
        RequestorId(id.to_owned())
    }
}

impl fmt::Display for RequestorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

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

fn on_node<'a>(node: &str, cx: &Context<'a, '_>) -> Flow<Vec<&'a Maintenance>> {
    let found = maintenance::on_node(node, cx.view).complete();
    found.map_err(|gap| {
        Stop::refused(Report::cannot_tell(&format!("whether {node} has a NodeMaintenance"), &gap))
    })
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Join {
    node: ObjectRef,
    pub(super) requestor: RequestorId,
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

    pub(super) fn decide(&mut self, cx: &mut Context) -> Flow {
        let node = cx.node(&self.node)?.name();
        let all = on_node(node, cx)?;
        let id = self.requestor.0.clone();
        let is_in =
            |found: &&&Maintenance| found.lists(&id) || (found.owner == id && !found.is_terminating());
        if let Some(joined) = all.iter().find(is_in) {
            return self.report(joined, cx);
        }
        self.wrote = true;
        // A deleted object lasts only while it is Ready and others are listed.
        let lasts = |found: &&&Maintenance| {
            !found.is_terminating() || (found.is_ready_or_failed() && !found.additional.is_empty())
        };
        if let Some(found) = all
            .iter()
            .filter(lasts)
            .min_by_key(|found| (found.is_terminating(), !found.has_begun(), found.meta.created))
        {
            let additional = found.additional.iter().cloned().chain([id]).collect();
            let reason = format!("{node} has a NodeMaintenance already, owned by {}", found.owner);
            apply(Draft::default().requestors(found, additional).because(reason))?;
        }
        let new = maintenance::new(&self.new.namespace, &self.new.prefix, node, &self.requestor.0);
        let name = new.meta.reference();
        if let Some(other) =
            cx.view.all::<Maintenance>(Kind::Maintenance).find(|other| other.meta.reference() == name).found()
        {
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
        if matches!(cx.view.aside(|| Controller::MaintenanceOperator.is_gone(cx.view)), Ok(true)) {
            cx.warn("no maintenance operator was found, so nothing may act on the NodeMaintenance");
        }
        let new = Maintenance { drain: self.new.drain.clone(), wait: self.new.wait.clone(), ..new };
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
        let collection = match joined
            .ready_time()
            .map(|ready| lifetime.saturating_sub(cx.view.now().duration_since(ready)))
        {
            _ if joined.meta.annotation(NEVER_COLLECT) == Some("true") => {
                "it is exempt from the operator's garbage collection".to_owned()
            }
            Some(left) if left.is_positive() => format!("the operator deletes it in {}", span(left)),
            Some(_) => "it is due for the operator's garbage collection".to_owned(),
            None => format!("the operator deletes it {} after it is Ready", span(lifetime)),
        };
        let (role, pin) = match joined.owner == id.0 {
            true => ("owned by", "whether or not you are done"),
            false => ("shared with", "but once Ready it lasts until you leave"),
        };
        let already = if self.wrote { "" } else { "already " };
        let ready = if joined.phase == MaintenancePhase::Ready { ", Ready" } else { "" };
        let report = Report::new(format!("{already}has {name}, {role} {id}{ready}"));
        let report = report
            .hint(Hint::advice(format!("the drain options of its owner {} apply: {drain}", joined.owner)));
        Ok(report.hint(Hint::advice(if collection.contains("exempt") {
            collection
        } else {
            format!("{collection}, {pin}")
        })))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Leave {
    node: ObjectRef,
    pub(super) requestor: RequestorId,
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

    pub(super) fn decide(&mut self, cx: &mut Context) -> Flow {
        // The node may be gone and its NodeMaintenance left behind.
        let is_there = cx.view.node(&self.node.name).known()?.is_some();
        let all = on_node(&self.node.name, cx)?;
        let assessment =
            if is_there || (all.is_empty() && !self.wrote) { Some(cx.assess(&self.node)?) } else { None };
        let id = self.requestor.0.clone();
        for found in &all {
            let draft = found.leave(|other| other == id).because(format!("{id} is done"));
            if draft.is_empty() {
                continue;
            }
            if !self.overrides.contains(&id_of(found).to_string()) {
                self.check(found, cx)?;
            }
            self.wrote = true;
            let is_last = found.additional.iter().all(|other| *other == id) || !found.is_ready_or_failed();
            if let Some(assessment) =
                assessment.as_ref().filter(|_| is_last && (found.owner == id || found.is_terminating()))
            {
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
            .flat_map(|found| standings(found, cx.view))
            .filter(|one| !one.is_over())
            .map(|one| one.id)
            .collect();
        let rest =
            if others.is_empty() { String::new() } else { format!("; still requested by {}", join(others)) };
        Ok(Report::new(if self.wrote {
            format!("left by {id}{rest}")
        } else {
            format!("is not requested by {id}{rest}")
        }))
    }

    fn check(&self, found: &Maintenance, cx: &Context) -> Flow<()> {
        let (id, name) = (self.requestor.0.as_str(), found.meta.reference());
        for standing in standings(found, cx.view).into_iter().filter(|standing| standing.id == id) {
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
                Work::Presumed | Work::Over(_) => {}
            }
        }
        let others: Vec<_> = found.additional.iter().filter(|other| *other != id).collect();
        if found.owner == id && !found.is_terminating() && !found.is_ready_or_failed() && !others.is_empty() {
            let report = Report::new(format!(
                "{name} is not Ready yet, so deleting it would end it for {} too",
                join(others)
            ));
            let wait = Hint::nodemaint(["wait", &found.node, "--for", "maintenance-ready"]);
            return Err(Stop::refused(report.hint(wait.to("to wait until it outlasts its owner"))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requestor_id_follows_the_crds_pattern() {
        for good in ["ab", "ops.example.com", "A-1.b"] {
            assert!(good.parse::<RequestorId>().is_ok(), "{good}");
        }
        for bad in ["a", "-ab", "ab-", "a..b", "a_b", "a b", "é1", &"a".repeat(64)] {
            assert!(bad.parse::<RequestorId>().is_err(), "{bad}");
        }
    }
}
