//! kured: it reboots the nodes that a lock on its DaemonSet names.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::claim::uncordoner::live;
use crate::claim::{
    Actor, ActorContext, Claim, ClaimId, Claimant, Ends, Footprint, NeedsCordon, Program, SetTheCordon,
    Stage, Uncordoner,
};
use crate::plan::{Draft, Sentence};
use crate::snapshot::{DaemonSet, Gap, Kind, Node, View};
use crate::words::age;

const ID: ClaimId = ClaimId::program("kured");
const KURED: Claimant = Claimant::new(ID, NeedsCordon::WhileOn, Ends::ByItself);
const MANAGER: &str = "kured";
const LOCK: &str = "weave.works/kured-node-lock";
const IN_PROGRESS: &str = "weave.works/kured-reboot-in-progress";

pub(super) struct Kured;

/// A flag can move the lock to any key, so it is known by its shape too. Our edits reorder its fields.
fn is_lock(value: &str) -> bool {
    let fields =
        ["nodeID\"", "maxOwners\"", "locks\"", "TTL\"", "created\"", "metadata\":{\"unschedulable\""];
    value.strip_prefix("{\"").is_some_and(|rest| fields.iter().any(|field| rest.starts_with(field)))
        && (value.contains("\"nodeID\"") || value.contains("\"maxOwners\""))
}

/// One node's entry in a lock.
pub(crate) struct LockEntry<'a> {
    pub daemonset: &'a DaemonSet,
    pub key: &'a str,
    pub node: String,
    created: Option<Timestamp>,
    /// `None` never expires.
    pub expires: Option<Timestamp>,
    found_cordoned: bool,
    /// The whole annotation, so that an edit keeps the other entries and unknown fields.
    lock: Value,
}

pub(crate) struct Locks<'a> {
    pub entries: Vec<LockEntry<'a>>,
    damaged: bool,
    gap: Option<Gap>,
}

pub(crate) fn locks<'a>(view: &View<'a>) -> Locks<'a> {
    let daemonsets = view.all::<DaemonSet>(Kind::DaemonSet);
    let mut locks = Locks { entries: Vec::new(), damaged: false, gap: daemonsets.gap };
    for daemonset in daemonsets.items {
        for (key, text) in
            daemonset.meta.annotations.iter().filter(|(key, text)| *key == LOCK || is_lock(text))
        {
            let Ok(lock) = serde_json::from_str::<Value>(text) else {
                locks.damaged |= !text.is_empty();
                continue;
            };
            let listed = lock["locks"].as_array().map_or(std::slice::from_ref(&lock), Vec::as_slice);
            locks.entries.extend(listed.iter().filter_map(|entry| {
                let created = entry["created"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
                let lifetime =
                    entry["TTL"].as_i64().filter(|nanos| *nanos > 0).map(SignedDuration::from_nanos);
                Some(LockEntry {
                    daemonset,
                    key,
                    node: entry["nodeID"].as_str()?.to_owned(),
                    created,
                    expires: created
                        .zip(lifetime)
                        .and_then(|(created, lifetime)| created.checked_add(lifetime).ok()),
                    found_cordoned: entry["metadata"]["unschedulable"] == true,
                    lock: lock.clone(),
                })
            }));
        }
    }
    locks
}

impl LockEntry<'_> {
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| now >= expires)
    }

    fn is_own(&self, entry: &Value) -> bool {
        entry["nodeID"] == self.node.as_str()
    }

    /// The lock without this entry; `None` if it was the only one that the lock can hold.
    pub fn lock_without(&self) -> Option<String> {
        let mut lock = self.lock.clone();
        lock.get_mut("locks")?.as_array_mut()?.retain(|entry| !self.is_own(entry));
        Some(lock.to_string())
    }

    fn removal(&self) -> Draft {
        let draft =
            Draft::default().annotation(&self.daemonset.meta, self.key, self.lock_without().as_deref());
        draft.worded(&format!("remove {} from kured's lock", self.node))
    }

    fn record(&self, cordoned: bool) -> Draft {
        let mut lock = self.lock.clone();
        let entry = match lock.get_mut("locks").and_then(Value::as_array_mut) {
            Some(entries) => entries.iter_mut().find(|entry| self.is_own(entry)),
            None => Some(&mut lock),
        };
        let Some(entry) = entry.and_then(Value::as_object_mut).filter(|_| cordoned != self.found_cordoned)
        else {
            return Draft::default();
        };
        entry.insert("metadata".to_owned(), serde_json::json!({ "unschedulable": cordoned }));
        let draft = Draft::default().annotation(&self.daemonset.meta, self.key, Some(&lock.to_string()));
        draft.worded(&format!("set unschedulable={cordoned} for {} in kured's lock", self.node))
    }
}

/// An expired lock does not stop a drain: a kured that has not restarted since it cordoned may yet reboot.
fn may_still_reboot(node: &Node, view: &View) -> Result<bool, Gap> {
    let cordoned_by = node.cordoned_at().or(node.bit.writer.as_ref().and_then(|writer| writer.time));
    let pods = view.pods_on(node.name()).complete()?;
    let mut starts = pods
        .iter()
        .filter(|pod| {
            pod.meta.name.contains(MANAGER)
                || pod.containers.iter().any(|container| container.name == MANAGER)
        })
        .flat_map(|pod| pod.containers.iter().filter_map(|container| container.running_since));
    Ok(starts.any(|started| cordoned_by.is_none_or(|cordoned| started <= cordoned)))
}

impl Program for Kured {
    fn footprint(&self) -> Footprint {
        Footprint { keys: &["weave.works/kured-*"], env: &[], controller: None }
    }

    fn reads_annotation(&self, key: &str, value: &str) -> bool {
        key == LOCK || key == IN_PROGRESS || is_lock(value)
    }
}

impl Actor<Node> for Kured {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let (locks, now) = (locks(cx.view), cx.view.now());
        let wrote = node.bit.written_by(MANAGER);
        let entry = locks.entries.iter().find(|entry| entry.node == node.name());
        if let Some(entry) = entry.filter(|entry| !entry.is_expired(now)) {
            let claim =
                KURED.active(format!("the lock on {} names this node", entry.daemonset.meta.reference()));
            let found_bit_on = entry.found_cordoned && !cx.ledger.has_told(&ID);
            return vec![Claim {
                since: entry.created,
                found_bit_on,
                ..claim.set_it_if(wrote).draining(true)
            }];
        }
        if !wrote {
            return Vec::new();
        }
        let lapse = match entry.and_then(|entry| entry.expires) {
            Some(expired) => format!("its lock expired {} ago", age(now, expired)),
            None => "it holds no lock for this node".to_owned(),
        };
        let sign = "kured set the cordon";
        let claim = match locks.gap.map_or_else(|| may_still_reboot(node, cx.view), Err) {
            _ if locks.damaged => KURED.unverified(format!("{sign}; its lock is no valid JSON")),
            Ok(true) => KURED
                .active(format!("{sign}; {lapse}, but it has not restarted and may still reboot the node"))
                .draining(true),
            other => KURED.judged(sign, other.map(|_| Some(lapse))),
        };
        let cleanup =
            entry.map(LockEntry::removal).unwrap_or_default().annotation(&node.meta, IN_PROGRESS, None);
        vec![
            claim
                .set_it(if cleanup.is_empty() { SetTheCordon::ByName } else { SetTheCordon::Yes })
                .cleared_by(cleanup),
        ]
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let locked = |entry: &LockEntry| entry.node == node.name() && !entry.is_expired(cx.view.now());
        if live(claims).next().is_none() {
            return Vec::new();
        }
        let uncordoner = match locks(cx.view).entries.into_iter().find(locked) {
            Some(entry) => {
                Uncordoner::with_record(ID, Stage::AtWork, MANAGER, entry.record(true), entry.record(false))
            }
            None => Uncordoner::never_uncordons(ID, MANAGER),
        };
        let warning = Sentence::about(&node.meta.reference(), |name| {
            format!("kured may still reboot {name}, and uncordons it if its drain fails")
        });
        vec![Uncordoner { warning: Some(warning), ..uncordoner }]
    }
}
