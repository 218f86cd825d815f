//! A cluster in memory, and the loop that runs an operation on it.

use jiff::SignedDuration;

use super::objects::{driver_daemonset, node, operator, policy};
use super::{NODE, minutes_ago, now, the_node};
use crate::claim::Subject;
use crate::diagnose::{Assessment, Verdict};
use crate::plan::{Draft, FIELD_MANAGER, Write};
use crate::rules::upgrade::Driver;
use crate::snapshot::{
    Condition, ConfigMap, GapCause, Kind, Node, Object, ObjectRef, Query, Snapshot, Taint, Typed, View,
};
use crate::transition::{Ending, JournalEntry, Next, Operation, Report};

/// Every kind counts as read, so what was not added is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cluster {
    pub snapshot: Snapshot,
}

pub(crate) struct Run {
    pub ending: Ending,
    pub report: Report,
    pub writes: Vec<Write>,
    pub warnings: Vec<String>,
}

/// Applies a write, and dates a new cordon as the node lifecycle controller does.
pub(crate) fn write_as(manager: &str, write: &Write, snapshot: &mut Snapshot) {
    write.simulate_as(manager, snapshot);
    let Some(Object::Node(mut node)) = write.bit().and_then(|_| snapshot.get(&write.object).cloned()) else {
        return;
    };
    node.taints.retain(|taint| taint.key != Node::CORDON_TAINT);
    if node.bit.on {
        // Only a takeover remembers a cordon's time, so it is enough to differ from that one.
        let ledger = crate::claim::Ledger::of(&node.meta).unwrap_or_default();
        let remembered = ledger.takeover.and_then(|takeover| takeover.set_at);
        let time = remembered.map_or(minutes_ago(60), |time| time + SignedDuration::from_secs(1));
        node.taints.push(Taint {
            key: Node::CORDON_TAINT.to_owned(),
            time_added: Some(time),
            ..Taint::default()
        });
    }
    snapshot.put(node.into());
}

impl Cluster {
    /// One Ready, schedulable node.
    pub fn new() -> Self {
        let mut snapshot = Snapshot::new(now());
        Kind::ALL.iter().for_each(|&kind| snapshot.record(Query::all(kind), None));
        Cluster { snapshot }.with(node(NODE))
    }

    /// The node of each cluster, as `m-1`, `m-2` and so on, with all their other objects.
    pub fn fleet(members: impl IntoIterator<Item = Cluster>) -> Self {
        let mut fleet = Cluster::new();
        fleet.snapshot.remove(&the_node());
        for (at, member) in members.into_iter().enumerate() {
            let name = format!("m-{}", at + 1);
            for object in member.snapshot.objects() {
                let text = serde_json::to_string(object).unwrap().replace(NODE, &name);
                let mut object: Object = serde_json::from_str(&text).unwrap();
                if object.node() == name && !object.meta().name.contains(&name) {
                    object.meta_mut().name += &format!("-{name}");
                    object.meta_mut().uid += &name;
                }
                fleet.snapshot.put(object);
            }
        }
        fleet
    }

    pub fn with(mut self, object: impl Into<Object>) -> Self {
        self.snapshot.put(object.into());
        self
    }

    /// The driver's operator, its DaemonSet, and a policy with autoUpgrade on.
    pub fn with_operator(self, driver: Driver) -> Self {
        let (daemonset, revision) = driver_daemonset(driver);
        self.with(operator(driver)).with(policy(driver, |_| {})).with(daemonset).with(revision)
    }

    /// `rest` follows the configuration's apiVersion and kind.
    pub fn configured(self, rest: &str) -> Self {
        self.with(ConfigMap::with_text(&format!("apiVersion: nodemaint/v1\nkind: Config\n{rest}\n")))
    }

    /// As an access proxy shows it to someone who may not see any namespace.
    pub fn filtered(mut self) -> Self {
        let all = self.snapshot.objects().map(|object| object.meta().reference());
        let hidden: Vec<_> = all.filter(|object| !object.namespace.is_empty()).collect();
        hidden.iter().for_each(|object| self.snapshot.remove(object));
        self
    }

    pub fn with_condition(self, kind: &str, status: &str, minutes: i64) -> Self {
        let (kind, status, message) = (kind.to_owned(), status.to_owned(), "it says so".to_owned());
        self.edit_node(|node| {
            node.conditions.retain(|condition| condition.kind != kind);
            node.conditions.push(Condition {
                kind,
                status,
                reason: String::new(),
                message,
                since: Some(minutes_ago(minutes)),
            });
        })
    }

    pub fn unreadable(mut self, kind: Kind) -> Self {
        self.snapshot.forget(kind);
        self.snapshot.record(Query::all(kind), Some(GapCause::Forbidden { verb: "list".to_owned() }));
        self
    }

    pub fn edit_node(self, edit: impl FnOnce(&mut Node)) -> Self {
        let mut node = self.node().clone();
        edit(&mut node);
        self.with(node)
    }

    pub fn labelled(self, key: &str, value: &str) -> Self {
        self.edit_node(|node| node.meta.labels.set(key, Some(value)))
    }

    pub fn annotated(self, key: &str, value: &str) -> Self {
        self.edit_node(|node| node.meta.annotations.set(key, Some(value)))
    }

    pub fn tainted(self, key: &str) -> Self {
        self.edit_node(|node| node.taints.push(Taint { key: key.to_owned(), ..Taint::default() }))
    }

    /// Another party's patch of the node.
    pub fn patch(&mut self, manager: &str, draft: impl FnOnce(&Node) -> Draft) {
        draft(self.node()).writes().iter().for_each(|write| write_as(manager, write, &mut self.snapshot));
    }

    pub fn set_bit(&mut self, manager: &str, on: bool) {
        self.patch(manager, |node| Draft::default().bit(&node.meta, &node.bit, on));
    }

    /// Cordoned anew, by an entry that owns `markers` too.
    pub fn cordoned_by(mut self, manager: &str, markers: &[&str]) -> Self {
        self.set_bit(manager, false);
        self.set_bit(manager, true);
        let markers = markers.iter().map(|key| (*key).to_owned()).collect();
        self.edit_node(|node| node.bit.writer.get_or_insert_default().markers = markers)
    }

    pub fn get<T: Typed>(&self, object: &ObjectRef) -> Option<&T> {
        self.snapshot.get(object).and_then(T::of)
    }

    pub fn all<T: Typed>(&self, kind: Kind) -> Vec<&T> {
        self.snapshot.matching(&Query::all(kind)).into_iter().filter_map(T::of).collect()
    }

    pub fn node(&self) -> &Node {
        self.get(&the_node()).unwrap()
    }

    pub fn is_cordoned(&self) -> bool {
        self.node().bit.on
    }

    pub fn decide<'a, T>(&'a self, decide: impl FnOnce(&View<'a>) -> T) -> T {
        self.snapshot.decide(decide).expect("every kind is read or unreadable")
    }

    pub fn assess(&self, subject: &ObjectRef) -> Assessment<'_> {
        self.decide(|view| Assessment::of(Subject::find(subject, view).found().unwrap(), view))
    }

    pub fn verdict(&self) -> Verdict {
        self.assess(&the_node()).verdict
    }

    /// Such as "held: manual active, kured orphaned".
    pub fn summary_of(&self, subject: &ObjectRef) -> String {
        let assessment = self.assess(subject);
        let claims = assessment.claims.iter().map(|claim| format!("{} {}", claim.id, claim.state));
        format!("{}: {}", assessment.verdict, crate::words::join(claims)).trim_end_matches(": ").to_owned()
    }

    pub fn summary(&self) -> String {
        self.summary_of(&the_node())
    }

    /// Runs the operation until it ends or waits.
    pub fn run(&mut self, operation: impl Into<Operation>) -> Run {
        self.run_beside(operation, |_| {})
    }

    /// `others` act after each write and during each wait. A wait in which they change nothing is the end.
    pub fn run_beside(&mut self, operation: impl Into<Operation>, mut others: impl FnMut(&mut Self)) -> Run {
        let mut operation = operation.into();
        let (mut writes, mut warnings) = (Vec::new(), Vec::new());
        for _ in 0..100 {
            let turn = operation.next(&self.snapshot, &[]);
            operation = turn.then;
            warnings.extend(turn.notices.warnings.iter().map(ToString::to_string));
            match turn.next {
                Next::Read(queries) => {
                    panic!("every kind is read or unreadable, yet it asks for {queries:?}")
                }
                Next::End { ending, report, .. } => return Run { ending, report, writes, warnings },
                Next::Apply(plan) => {
                    plan.writes.iter().for_each(|write| write_as(FIELD_MANAGER, write, &mut self.snapshot));
                    writes.extend(plan.writes);
                    others(self);
                }
                Next::Wait(report) => {
                    let before = self.clone();
                    others(self);
                    if *self == before {
                        return Run { ending: Ending::Waiting, report, writes, warnings };
                    }
                }
            }
        }
        panic!("the operation never ends; its last write was {:?}", writes.last())
    }

    /// The cluster after an operation that must succeed.
    pub fn after(mut self, operation: impl Into<Operation>) -> Self {
        let run = self.run(operation);
        assert_eq!(run.ending, Ending::Done, "{}", run.report.message);
        self
    }

    /// Runs the operation, and notes it as the journal would.
    pub fn journalled(&mut self, operation: impl Into<Operation>) -> JournalEntry {
        let operation = operation.into();
        let (holders, intent) = (operation.next(&self.snapshot, &[]).holders, operation.intent());
        let (user, command, subject) = ("ci".to_owned(), "test".to_owned(), operation.subject().clone());
        let writes = self.run(operation).writes;
        JournalEntry {
            note: writes.first().map(|write| write.note.clone()).unwrap_or_default(),
            id: 1,
            time: now(),
            user,
            command,
            subject,
            intent,
            holders,
            writes,
        }
    }
}

impl Run {
    /// The summaries of all its changes.
    pub fn changes(&self) -> Vec<String> {
        self.writes.iter().flat_map(Write::lines).map(|(what, _)| what).collect()
    }
}
