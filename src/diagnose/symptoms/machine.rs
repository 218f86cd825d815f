//! The object that stands for a node's machine, such as a Machine or a NodeClaim.

use std::collections::{BTreeSet, HashMap};

use super::symptom::{Problem, Symptom};
use crate::snapshot::{ApiType, Gap, GapCause, Generic, Kind, Node, ObjectRef, Query, View};

/// An object of such a kind names its node, and the node need not name it as an owner.
const MACHINE_KINDS: [&str; 2] = ["machine", "nodeclaim"];
/// The bound on the kinds that are read for one node.
const MOST_KINDS: usize = 8;

/// The error is a read that failed. A kind that the caller may not read is none, since its role is optional.
pub(super) fn being_deleted(node: &Node, view: &View) -> Result<Option<Symptom>, Gap> {
    let mut failure = None;
    for type_name in types_to_read(node, view) {
        if let Err(gap @ Gap { cause: GapCause::Failed(_), .. }) = view.require(Query::generic(&type_name)) {
            failure = Some(gap);
        }
    }
    let deleted = view.remember("machines that are being deleted".to_owned(), || DeletedObjects::of(view));
    let Some(machine) = deleted.machine_of(node) else { return failure.map_or(Ok(None), Err) };
    let since = view.at_hand::<Generic>(machine).and_then(|found| found.meta.deletion_timestamp);
    let is_an_earlier_nodes = since.is_some() && since < node.meta.creation_timestamp;
    let problem =
        if is_an_earlier_nodes { Problem::EarlierMachineBeingDeleted } else { Problem::MachineBeingDeleted };
    Ok(Some(Symptom { problem, source: machine.clone(), since }))
}

fn types_to_read(node: &Node, view: &View) -> Vec<String> {
    let served = view.remember("the kinds that are served".to_owned(), || {
        let types = view.all::<ApiType>(Kind::ApiType).items;
        BTreeSet::from_iter(types.into_iter().map(|one| one.meta.name.clone()))
    });
    let machine_types = view.remember("the kinds of machines".to_owned(), || {
        let types = view.all::<ApiType>(Kind::ApiType).items;
        let of_machines = types.into_iter().filter(|one| MACHINE_KINDS.contains(&one.kind()));
        Vec::from_iter(of_machines.map(|one| one.meta.name.clone()))
    });
    let mut wanted = Vec::new();
    for owner in &node.meta.owners {
        let type_name = Generic::type_of(&owner.api_version, &owner.kind);
        if served.contains(&type_name) && Generic::is_worth_reading(&type_name) {
            wanted.push(type_name);
        }
    }
    wanted.extend(machine_types.iter().cloned());
    wanted.truncate(MOST_KINDS);
    wanted
}

/// Of the objects that have been read, those that are being deleted.
#[derive(Default)]
struct DeletedObjects {
    /// By `TYPE/NAME`.
    by_name: HashMap<String, ObjectRef>,
    /// The machines among them, by each name that may be their node's.
    machines_by_node: HashMap<String, ObjectRef>,
}

impl DeletedObjects {
    fn of(view: &View) -> Self {
        let mut deleted = DeletedObjects::default();
        for object in view.starting_with::<Generic>(Kind::Generic, "") {
            if object.meta.deletion_timestamp.is_none() {
                continue;
            }
            deleted.by_name.insert(object.meta.name.clone(), object.meta.reference());
            if MACHINE_KINDS.contains(&ApiType::named(object.type_name()).kind()) {
                for name in object.mentions.iter().map(String::as_str).chain([object.name()]) {
                    deleted.machines_by_node.insert(name.to_owned(), object.meta.reference());
                }
            }
        }
        deleted
    }

    fn machine_of(&self, node: &Node) -> Option<&ObjectRef> {
        for owner in &node.meta.owners {
            let name = format!("{}/{}", Generic::type_of(&owner.api_version, &owner.kind), owner.name);
            if let Some(found) = self.by_name.get(&name) {
                return Some(found);
            }
        }
        self.machines_by_node.get(node.name())
    }
}
