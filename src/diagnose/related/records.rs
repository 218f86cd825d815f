//! Follows owners, references and names from a node to objects of any kind, three links at most.

use std::cmp::Reverse;

use jiff::SignedDuration;

use super::holder::Holder;
use super::index::{GenericIndex, Naming};
use super::kinds::{self, Breadth, JOBS, Reason};
use super::link::{Link, MOST_LINKS};
use super::says::{self, Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Via, Weight};
use crate::claim::ClaimId;
use crate::snapshot::{Condition, GapCause, Generic, Kind, Meta, Node, ObjectRef, Query};

const MOST_QUEUED: usize = 48;
const MOST_OWNERS: usize = 4;
const MOST_OWNED: usize = 12;
/// A Job that is older than a cordon by more than this was not started for it.
const LONGEST_PREPARATION: SignedDuration = SignedDuration::from_hours(1);
const HISTORY: SignedDuration = SignedDuration::from_hours(24);

impl<'a> Walk<'a, '_, '_> {
    pub fn list_likely_kinds(&mut self, node: &Node, breadth: Breadth) {
        if let Err(gap) = self.view.require(Query::all(Kind::ApiType))
            && let GapCause::Failed(why) = gap.cause
        {
            self.note_unread(&why, "any other kind");
        }
        for (reason, type_name) in kinds::choose(node, &self.holders, breadth, self.view).iter() {
            self.list(type_name, "", *reason);
        }
    }

    /// Reaches the node's owners, what it owns, and what names it.
    pub fn reach_records_of(&mut self, node: &Node) {
        self.reach_owners(&node.meta, &Link::itself());
        let index = GenericIndex::of(self.view);
        for object in index.owned_by(&format!("node/{}", node.name())) {
            self.reach(object, Link::first(Via::Owned, Relevance::Node));
        }
        let mut named = Vec::new();
        for (naming, object) in index.naming(node.name()) {
            named.extend(self.listed(object).map(|found| (naming, found)));
        }
        if named.len() > MOST_QUEUED {
            // Many quiet objects must not crowd out the one that tells.
            named.sort_by_cached_key(|(_, object)| {
                Reverse(says::object::statements(object).iter().map(|statement| statement.weight).max())
            });
        }
        for (naming, object) in named.into_iter().take(MOST_QUEUED) {
            self.reach_one_that_names(node, object, naming);
        }
    }

    fn reach_one_that_names(&mut self, node: &Node, object: &'a Generic, naming: &Naming) {
        let reference = object.meta.reference();
        let link = Link::first(Via::Name, Relevance::Node);
        match naming {
            Naming::Entries(entries) => {
                let to_the_entries = link.clone().held_by(self.holders_of(object));
                for statement in says::object::of_entries(entries) {
                    self.add(&reference, &to_the_entries, statement);
                }
                self.reach(&reference, link.at_most(Relevance::Nearby));
            }
            _ if self.is_history(object, node) => {}
            Naming::Whole => {
                self.follow_work_marks(object, node, &link);
                self.reach(&reference, link);
            }
            // It is reached by that mention.
            Naming::InPart if object.mentions.iter().any(|name| name == node.name()) => {}
            Naming::InPart if self.is_another_nodes(object, node) => {}
            Naming::InPart => self.reach(&reference, Link { is_a_guess: true, ..link }),
        }
    }

    fn is_another_nodes(&self, object: &Generic, node: &Node) -> bool {
        let is_another_node = |name: &String| {
            name != node.name() && self.view.at_hand::<Node>(&ObjectRef::node(name)).is_some()
        };
        object.mentions.iter().any(is_another_node)
            || (object.name() != node.name() && self.view.node(object.name()).found().is_some())
    }

    /// A Job that ended days ago is not why a node that nobody holds is in trouble now.
    fn is_history(&self, object: &Generic, node: &Node) -> bool {
        let end = object.conditions.iter().filter_map(|condition| condition.since).max();
        object.type_name() == JOBS
            && !node.bit.on
            && self.holders.is_empty()
            && end.is_some_and(|end| self.now.duration_since(end) >= HISTORY)
    }

    /// Whose work an object is, given that it is about the node.
    fn holders_of(&self, object: &Generic) -> Vec<ClaimId> {
        let owners = self.holders_where(|holder| holder.owns(object));
        if !owners.is_empty() {
            return owners;
        }
        // Nothing says what a person or an unknown program owns, so what plainly does maintenance counts.
        self.holders_where(|holder| holder.id.is_foreign() && does_maintenance_for(holder, object))
    }

    /// Whether the object is there for a workload, as the owner of a pod on the node.
    fn owns_a_pod(&self, object: &Generic) -> bool {
        let Some(node) = self.node().filter(|_| !self.holders.is_empty()) else { return false };
        let pods = self.view.pods_on(node.name()).items;
        let beside_it = pods.into_iter().filter(|pod| pod.meta.namespace == object.meta.namespace);
        beside_it.flat_map(|pod| &pod.meta.owners).any(|owner| {
            owner.name == object.name()
                && Generic::type_of(&owner.api_version, &owner.kind) == object.type_name()
        })
    }

    pub fn reach(&mut self, object: &ObjectRef, mut link: Link) {
        let Some(found) = self.listed(object) else { return };
        if link.depth > MOST_LINKS || self.queue.len() >= MOST_QUEUED || !self.visit(object) {
            return;
        }
        if link.relevance == Relevance::Node && link.is_from_a_pod {
            link = link.held_by(self.holders_where(|holder| holder.owns(found)));
        } else if link.relevance == Relevance::Node {
            link = link.held_by(self.holders_of(found));
            link.is_from_a_pod = link.holders.is_empty() && self.owns_a_pod(found);
        }
        self.queue.push_back((found, link));
    }

    pub fn reach_by_name(&mut self, type_name: &str, namespace: &str, name: &str, link: Link) {
        if link.depth > MOST_LINKS || !Generic::is_worth_reading(type_name) {
            return;
        }
        self.list(type_name, namespace, Reason::Named);
        for object in self.view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/{name}")) {
            let own_namespace = &object.meta.namespace;
            let is_in_reach = namespace.is_empty() || own_namespace.is_empty() || own_namespace == namespace;
            if object.name() == name && is_in_reach {
                return self.reach(&object.meta.reference(), link);
            }
        }
    }

    pub fn reach_owners(&mut self, object: &Meta, link: &Link) {
        // The owner of a Machine covers many nodes.
        let is_about_the_node = object.kind == Kind::Node || link.is_from_a_pod;
        let link = link.then(Via::Owner).at_most(if is_about_the_node {
            Relevance::Node
        } else {
            Relevance::Nearby
        });
        for owner in object.owners.iter().take(MOST_OWNERS) {
            let type_name = Generic::type_of(&owner.api_version, &owner.kind);
            self.reach_by_name(&type_name, &object.namespace, &owner.name, link.clone());
        }
    }

    /// Of the holders' objects that name no node, only those that have failed can bear on this one.
    pub fn reach_failed_objects_of_the_holders(&mut self) {
        let declared =
            self.holders.iter().flat_map(|holder| &holder.programs).flat_map(|program| &program.objects);
        // A pool has findings of its own.
        let declared = declared.filter(|kind| **kind != Kind::Pool.qualified());
        let view = self.view;
        for type_name in self.reader.types_called(declared) {
            self.list(&type_name, "", Reason::Named);
            let failed = view.remember(format!("the failed of {type_name}"), || {
                let mut objects = view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/"));
                objects.retain(|object| object.mentions.is_empty() && says::object::has_failed(object));
                Vec::from_iter(objects.into_iter().take(MOST_OWNED).map(|object| object.meta.reference()))
            });
            for object in failed.iter() {
                self.reach(object, Link::first(Via::Holder, Relevance::Nearby));
            }
        }
    }

    /// The object that a claim stands for, or the one that holds all of a program's settings, takes the work with it.
    pub fn quote_deleted_objects_of_the_holders(&mut self, node: &Node) {
        let view = self.view;
        for type_name in self.reader.types_called(self.holders.iter().flat_map(Holder::kinds)) {
            // The record of one piece of work is deleted when that ends.
            if kinds::does_maintenance(&type_name) {
                continue;
            }
            let objects = view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/"));
            for object in &objects {
                let Some(since) = self.unless_restored(object.meta.deletion_timestamp) else { continue };
                let is_the_only_one = objects.len() == 1 && !self.is_another_nodes(object, node);
                let holders = self.holders_where(|holder| {
                    holder.owns(object) && (is_the_only_one || holder.stands_for(object))
                });
                let reference = object.meta.reference();
                if !holders.is_empty() && self.listed(&reference).is_some() {
                    self.found.objects.insert(reference.clone());
                    let link = Link::first(Via::Holder, Relevance::Node).held_by(holders);
                    self.add(&reference, &link, Statement::deletion(since, &object.finalizers));
                }
            }
        }
    }

    /// Reads each object that has been reached, which may reach more.
    pub fn read_the_queue(&mut self) {
        let mut done = Vec::new();
        while let Some((object, link)) = self.queue.pop_front() {
            let is_superseded = self.queue.iter().chain(&done).any(|(other, _)| supersedes(other, object));
            self.read(object, &link, is_superseded);
            done.push((object, link));
        }
    }

    fn read(&mut self, object: &'a Generic, link: &Link, is_superseded: bool) {
        self.add_steps_of(object, link);
        let is_a_job = object.type_name() == JOBS;
        if is_a_job && object.condition("Complete").is_some_and(Condition::is_true) {
            return;
        }
        for statement in says::object::statements(object) {
            let statement = if is_superseded { of_an_earlier_try(statement, object) } else { statement };
            self.add(&object.meta.reference(), link, statement);
        }
        if !link.holders.is_empty() && !is_superseded {
            self.note_the_end_of(object, link);
            for pod in self.unscheduled_pods_of(object) {
                self.quote_pod(pod, &link.then(Via::Owned));
            }
        }
        self.quote_events_of(&object.meta, link);
        self.reach_owners(&object.meta, link);
        if is_a_job && !is_superseded {
            self.quote_pods_of_the_job(object, link);
        }
        if link.relevance > Relevance::Nearby {
            self.reach_owned(object, link);
            self.reach_references(object, link);
        }
    }

    /// A holder whose work has ended should let the node go.
    fn note_the_end_of(&mut self, record: &Generic, link: &Link) {
        let Some(state) = says::object::final_state(record) else { return };
        let Some(ended) = record.status_time else { return };
        let is_of_this_claim = self.holders.iter().any(|holder| {
            link.holders.contains(&holder.id) && holder.start.exact().is_some_and(|start| start <= ended)
        });
        if is_of_this_claim && kinds::does_maintenance(record.type_name()) {
            let has_lasted = self.now.duration_since(ended) >= Patience::Retries.duration();
            let weight = if has_lasted { Weight::Waiting } else { Weight::Sign };
            let statement = Statement::new(weight, &format!("{state}, yet the node is still held"));
            self.add(&record.meta.reference(), link, statement.since(Some(ended)));
        }
    }

    fn add_steps_of(&mut self, record: &Generic, link: &Link) {
        if link.holders.is_empty() {
            return;
        }
        let path = record.meta.reference().path();
        let created = self.unless_restored(record.meta.creation_timestamp);
        let deleted = self.unless_restored(record.meta.deletion_timestamp);
        self.add_movement(link, created, format!("its {path} was created"));
        self.add_movement(link, deleted, format!("it began to delete {path}"));
        for condition in &record.conditions {
            let is_a_failure = says::object::of_condition(condition)
                .is_some_and(|said| said.weight == Weight::Failure || said.fails_work_after.is_some());
            if !is_a_failure {
                let what = format!("its {path} became {}={}", condition.kind, condition.status);
                self.add_movement(link, condition.since, what);
            }
        }
    }

    fn reach_owned(&mut self, owner: &Generic, link: &Link) {
        let subject = &self.subject.meta().name;
        for owned in GenericIndex::of(self.view).owned_by(&owner.meta.name).iter().take(MOST_OWNED) {
            let Some(found) = self.listed(owned) else { continue };
            let is_in_reach = owner.meta.namespace.is_empty() || owner.meta.namespace == owned.namespace;
            if is_in_reach && (found.mentions.is_empty() || found.mentions.contains(subject)) {
                self.reach(owned, link.then(Via::Owned));
            }
        }
    }

    fn reach_references(&mut self, object: &Generic, link: &Link) {
        for other in &object.references {
            let namespace =
                if other.namespace.is_empty() { &object.meta.namespace } else { &other.namespace };
            let type_name = Generic::type_of(&other.api_version, &other.kind);
            let mut link = link.then(Via::Reference);
            // A record hands its work on to a machine or the like. Settings that it refers to are everyone's.
            if !kinds::does_maintenance(&type_name) {
                link = link.at_most(Relevance::Node);
            }
            self.reach_by_name(&type_name, namespace, &other.name, link);
        }
    }
}

fn does_maintenance_for(holder: &Holder, object: &Generic) -> bool {
    if object.type_name() != JOBS {
        return kinds::does_maintenance(object.type_name());
    }
    match (holder.start.exact(), object.meta.creation_timestamp) {
        (Some(start), Some(created)) => start.duration_since(created) <= LONGEST_PREPARATION,
        _ => true,
    }
}

/// Whether `newer` is a later try at the work of `older`. Objects that stand for devices are made together.
fn supersedes(newer: &Generic, older: &Generic) -> bool {
    let is_one_try = older.type_name() == JOBS || kinds::does_maintenance(older.type_name());
    let gap = newer.meta.creation_timestamp.zip(older.meta.creation_timestamp);
    is_one_try
        && newer.type_name() == older.type_name()
        && newer.meta.namespace == older.meta.namespace
        && gap.is_some_and(|(newer, older)| newer.duration_since(older) > Patience::Moment.duration())
}

/// The later try has its time to succeed.
fn of_an_earlier_try(mut statement: Statement, object: &Generic) -> Statement {
    statement.happened = statement.happened.or(object.meta.creation_timestamp);
    statement.fails_work_after = statement.fails_work_after.map(|_| Patience::Reboot);
    statement
}
