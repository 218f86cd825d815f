//! Puts what says most first, and says each thing once.

use std::cmp::Reverse;

use super::link::Link;
use super::says::DISTINCTIVE_MESSAGE;
use super::walk::Evidence;
use super::{Fact, Relevance, Topic, Weight, names};
use crate::snapshot::{Kind, ObjectRef};

const MOST_FACTS: usize = 60;
/// Finding chains compares each piece of evidence with each other, so hostile objects must not give thousands.
const MOST_EVIDENCE: usize = 4 * MOST_FACTS;

pub(super) fn rank(mut evidence: Vec<Evidence>, subject: &ObjectRef) -> Vec<Fact> {
    evidence.sort_by_key(place);
    evidence.truncate(MOST_EVIDENCE);
    follow_chains(&mut evidence, subject);
    evidence.sort_by_key(place);
    let mut kept: Vec<Evidence> = Vec::new();
    for next in evidence {
        if kept.len() < MOST_FACTS && !kept.iter().any(|earlier| repeats(&next, earlier)) {
            kept.push(next);
        }
    }
    kept.into_iter().map(into_fact).collect()
}

/// A trouble of this node comes first, then a holder's own before its victims', and the end of a chain before its start.
fn place(evidence: &Evidence) -> impl Ord + use<> {
    let Evidence { link, statement, .. } = evidence;
    let bears_on_it = statement.weight >= Weight::Waiting && link.relevance > Relevance::Nearby;
    Reverse((bears_on_it, statement.weight, link.relevance, link.depth, statement.times.is_none()))
}

/// One that reports a trouble, and may name the object that it waits for.
struct Waiter {
    object: ObjectRef,
    text: String,
    weight: Weight,
    link: Link,
}

/// An object that another one waits for is the end of the chain, and so leads.
fn follow_chains(all: &mut [Evidence], subject: &ObjectRef) {
    let mut waiters = Vec::new();
    for Evidence { object, link, statement, .. } in all.iter() {
        // A disagreement names its other side, and is the end of the chain itself.
        if statement.weight >= Weight::Waiting
            && !matches!(statement.topic, Topic::Disagreement | Topic::NoNode)
        {
            let text = statement.text.clone();
            waiters.push(Waiter {
                object: object.clone(),
                text,
                weight: statement.weight,
                link: link.clone(),
            });
        }
    }
    for evidence in all {
        if evidence.object == *subject || evidence.statement.weight == Weight::Note {
            continue;
        }
        let name = evidence.object.name.rsplit('/').next().unwrap_or_default();
        if let Some(waiter) =
            waiters.iter().find(|one| one.object != evidence.object && names(&one.text, name))
        {
            put_before(evidence, waiter);
        }
    }
}

/// No claim becomes stuck by this, since the object takes on only the blame that its waiter has.
fn put_before(evidence: &mut Evidence, waiter: &Waiter) {
    let Evidence { link, statement, .. } = evidence;
    link.depth = link.depth.max(waiter.link.depth).saturating_add(1);
    let is_a_holders = !link.holders.is_empty();
    if statement.weight > waiter.weight || link.is_a_guess {
        link.relevance = link.relevance.max(waiter.link.relevance.min(Relevance::Node));
    } else if waiter.link.holders.is_empty() && is_a_holders {
        statement.weight = statement.weight.max(Weight::Waiting);
    } else {
        link.relevance = link.relevance.max(waiter.link.relevance);
        if statement.weight < waiter.weight || !is_a_holders {
            link.holders.clone_from(&waiter.link.holders);
        }
        statement.weight = waiter.weight;
    }
}

fn repeats(later: &Evidence, earlier: &Evidence) -> bool {
    let blames_another = later.statement.weight == Weight::Failure
        && later.link.holders.iter().any(|holder| !earlier.link.holders.contains(holder));
    if blames_another {
        return false;
    }
    let is_one_object =
        later.object.path() == earlier.object.path() && later.object.namespace == earlier.object.namespace;
    if is_one_object && later.statement.text == earlier.statement.text {
        return true;
    }
    // The pods of one workload crash alike.
    let are_pods = later.object.kind == Kind::Pod && earlier.object.kind == Kind::Pod;
    if are_pods
        && later.statement.topic == Topic::Repetition
        && later.statement.text == earlier.statement.text
    {
        return true;
    }
    // An owner or an Event passes a message on, often with some words before it.
    let message = &earlier.statement.message;
    message.len() > DISTINCTIVE_MESSAGE && later.statement.message.ends_with(message)
}

fn into_fact(Evidence { object, link, statement, look }: Evidence) -> Fact {
    Fact {
        object,
        via: link.via,
        says: statement.text,
        since: statement.since,
        times: statement.times,
        weight: statement.weight,
        relevance: link.relevance,
        holders: link.holders,
        topic: statement.topic,
        depth: link.depth,
        is_from_a_pod: link.is_from_a_pod,
        look,
    }
}
