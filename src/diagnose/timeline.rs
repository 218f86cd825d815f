//! What happened to a node or a pool, and when. Each time is one that something recorded.

use jiff::{SignedDuration, Timestamp};

use super::Assessment;
use crate::claim::{Moment, Subject, history};
use crate::plan::FIELD_MANAGER;
use crate::snapshot::{Condition, Event, Kind, Node, Query, View};
use crate::words::excerpt;

const NEWEST_EVENTS: usize = 10;
const SAME_CHANGE: SignedDuration = SignedDuration::from_secs(3);

#[derive(Default)]
struct Moments(Vec<Moment>);

impl Moments {
    fn add(&mut self, time: Option<Timestamp>, source: &str, what: impl Into<String>) {
        self.0.extend(Moment::at(time, source, what));
    }

    fn conditions<'a>(&mut self, conditions: impl Iterator<Item = &'a Condition>) {
        for condition in conditions {
            self.add(condition.since, "condition", format!("{} became {}", condition.kind, condition.status));
        }
    }
}

/// Oldest first.
pub(crate) fn timeline(assessment: &Assessment, view: &View) -> Vec<Moment> {
    let subject = assessment.subject;
    let mut moments = Moments::default();
    let noun = subject.bit_noun();
    match (subject.set_at(), &subject.bit().writer) {
        (Some(time), _) => moments.add(Some(time), "taint", subject.bit_on()),
        (None, Some(writer)) => moments.0.extend(writer.time.map(|time| Moment {
            time,
            exact: false,
            what: format!("the {noun} was set; {} owns the field", writer.manager),
            source: "managedFields".to_owned(),
        })),
        (None, None) => {}
    }
    let (entries, _) = history::read(subject.meta());
    for entry in &entries {
        moments.add(Some(entry.time), "history", format!("{}: {}", entry.user, entry.describe()));
    }
    // A hold's own time and our Events tell of the same changes, so they only fill in what the history lacks.
    let is_news =
        |time: &Timestamp| entries.iter().all(|entry| entry.time.duration_since(*time).abs() > SAME_CHANGE);
    for hold in &assessment.ledger.holds {
        moments.add(
            Some(hold.since).filter(is_news),
            "hold",
            format!("{} took {}: \"{}\"", hold.user, hold.id(), excerpt(&hold.reason)),
        );
        moments.add(
            hold.expires.filter(|_| hold.is_expired(view.now())),
            "hold",
            format!("{} expired", hold.id()),
        );
    }
    for claim in assessment.claims.iter().filter(|claim| !claim.id.is_hold()) {
        moments.add(claim.since, "marker", format!("{} claimed it", claim.id));
    }
    match subject {
        Subject::Node(node) => of_node(node, &mut moments),
        Subject::Pool(pool) => {
            moments.conditions(pool.conditions.iter().filter(|condition| condition.is_true()))
        }
    }
    moments.0.extend(subject.moments(view));
    view.optional(|| of_events(subject, is_news, &mut moments, view));
    moments.0.sort_by_key(|moment| moment.time);
    moments.0
}

fn of_node(node: &Node, moments: &mut Moments) {
    moments.conditions(
        node.conditions.iter().filter(|condition| condition.kind == "Ready" || condition.is_true()),
    );
    for taint in node.taints.iter().filter(|taint| taint.key != Node::CORDON_TAINT) {
        moments.add(taint.time_added, "taint", format!("tainted with {}:{}", taint.key, taint.effect));
    }
}

fn of_events(subject: Subject, is_news: impl Fn(&Timestamp) -> bool, moments: &mut Moments, view: &View) {
    let mut events = view.list::<Event>(Query::all(Kind::Event).on(&subject.reference().argument())).items;
    // Others are of an earlier object of this name.
    events
        .retain(|event| ["", &subject.meta().name, &subject.meta().uid].contains(&event.about_uid.as_str()));
    events.retain(|event| event.source != FIELD_MANAGER || event.time.as_ref().is_some_and(&is_news));
    // Most Events are dated to the second only, but their names end in a finer time.
    events.sort_by_key(|event| (event.time, &event.meta.name));
    for event in &events[events.len().saturating_sub(NEWEST_EVENTS)..] {
        let source =
            if event.source.is_empty() { "Event".to_owned() } else { format!("Event of {}", event.source) };
        moments.add(event.time, &source, format!("{}: {}", event.reason, excerpt(&event.message)));
    }
}
