//! The steps of the search, in their order.

use super::holder::Holder;
use super::kinds::{Breadth, Reason};
use super::link::Link;
use super::pods::Situation;
use super::rank::rank;
use super::reader::Reader;
use super::says::{self, Statement};
use super::walk::{Evidence, Walk};
use super::{Fact, Related};
use crate::claim::Subject;
use crate::diagnose::{Assessment, Symptoms};
use crate::plan::Hint;
use crate::rules::pool::{is_degraded, pool_of};
use crate::snapshot::{Declaration, Generic, Kind, Node, Pool, View};

/// One command's search. It keeps the kinds that are read, for all its nodes together, within one bound.
pub(crate) struct Search<'a, 'v> {
    reader: Reader<'a, 'v>,
}

impl<'a, 'v> Search<'a, 'v> {
    pub fn new(view: &'v View<'a>, is_for_the_fleet: bool) -> Self {
        Search { reader: Reader::new(view, is_for_the_fleet) }
    }

    pub fn is_for_the_fleet(&self) -> bool {
        self.reader.is_for_the_fleet
    }

    /// What cannot be read is named in the answer, and is no gap of the caller's.
    pub fn around(&self, assessment: &Assessment<'a>) -> Related {
        let view = self.reader.view;
        view.optional(|| {
            let mut walk = Walk::new(&self.reader, assessment.subject, Holder::all(assessment, view));
            match assessment.subject {
                Subject::Node(node) => search_from_a_node(&mut walk, node, assessment),
                Subject::Pool(pool) => search_from_a_pool(&mut walk, pool),
            }
            walk.read_the_queue();
            walk.assign_blame();
            Related { facts: rank(walk.evidence, &assessment.subject.reference()), ..walk.found }
        })
    }

    /// The objects of the kinds that a program lists under `objects`.
    pub fn objects_of(&self, program: &Declaration) -> Vec<&'a Generic> {
        let view = self.reader.view;
        let mut objects = Vec::new();
        view.optional(|| {
            for type_name in self.reader.types_called(&program.objects) {
                self.reader.list(&type_name, "", Reason::Named);
                objects.extend(view.starting_with::<Generic>(Kind::Generic, &format!("{type_name}/")));
            }
        });
        objects
    }

    /// What one object says, without following its links.
    pub fn said_by(&self, object: &'a Generic) -> Vec<Fact> {
        let reference = object.meta.reference();
        let mut evidence = Vec::new();
        for statement in says::object::statements(object) {
            let look = Hint::describe(&reference);
            evidence.push(Evidence { object: reference.clone(), link: Link::itself(), statement, look });
        }
        rank(evidence, &reference)
    }
}

/// An object counts for the first step that reaches it, so the surest links are followed first.
fn search_from_a_node<'a>(walk: &mut Walk<'a, '_, '_>, node: &'a Node, assessment: &Assessment<'a>) {
    let is_well = Symptoms::of_the_node_alone(node, walk.view).is_empty();
    let situation = Situation::of(node, assessment.holders().next().is_some(), is_well);

    if let Some(since) = node.meta.deletion_timestamp {
        walk.add(&node.meta.reference(), &Link::itself(), Statement::deletion(since, &node.finalizers));
    }
    let mut events = walk.series(walk.reader.events_of_the_subject(&node.meta));
    walk.find_repetitions(node, &mut events);
    walk.quote_own_events(&events);
    walk.quote_noted_failures(node);

    walk.list_likely_kinds(node, breadth(walk, is_well));
    walk.reach_records_of(node);
    // The pods of a whole healthy fleet are too many to read.
    if situation == Situation::Calm && walk.reader.is_for_the_fleet {
        return;
    }

    walk.quote_pods_of_the_holders(node);
    walk.check_controllers(node);
    walk.reach_failed_objects_of_the_holders();
    walk.quote_deleted_objects_of_the_holders(node);
    walk.find_missing_records(node);
    walk.find_missing_daemons(node, !is_well);
    walk.compare_drain_settings(node);
    if (!node.is_ready() || is_degraded(node))
        && let Some(pool) = pool_of(node, walk.view).found()
    {
        walk.compare_configs(node, pool);
    }

    walk.follow_pods_left(assessment);
    walk.quote_unwell_pods(node, situation);
    walk.quote_agents_of_faults(node);
    walk.find_deadlocks(node);
    walk.check_programs_of_taints(node);
    walk.quote_pods_kept_out(node);
    walk.quote_local_volumes(node);
}

fn breadth(walk: &Walk, is_well: bool) -> Breadth {
    if !walk.holders.is_empty() {
        if walk.holders.iter().all(Holder::is_described) { Breadth::Narrow } else { Breadth::Wide }
    } else if !is_well {
        Breadth::Wide
    } else if walk.reader.is_for_the_fleet {
        Breadth::Narrow
    } else {
        Breadth::Curious
    }
}

fn search_from_a_pool(walk: &mut Walk, pool: &Pool) {
    let events = walk.series(walk.reader.events_of_the_subject(&pool.meta));
    walk.quote_own_events(&events);
    walk.follow_the_rollout(pool);
}
