//! Quotes the Events of the objects that the walk reaches.

use std::collections::{BTreeMap, BTreeSet};

use super::Relevance;
use super::link::Link;
use super::says::event::Series;
use super::walk::Walk;
use crate::snapshot::{Event, Kind, Meta, ObjectRef, View};

const MOST_OF_AN_OBJECT: usize = 4;
const MOST_NAMESAKES: usize = 4;

impl<'a> Walk<'a, '_, '_> {
    /// Groups Events by their reason, and notes that a snapshot must keep them.
    pub fn series(&mut self, events: Vec<&'a Event>) -> Vec<Series<'a>> {
        self.found.objects.extend(events.iter().map(|event| event.meta.reference()));
        Series::all(events)
    }

    pub fn series_of(&mut self, object: &Meta) -> Vec<Series<'a>> {
        let events = self.reader.events_of(object);
        self.series(events)
    }

    pub fn quote_events_of(&mut self, object: &Meta, link: &Link) {
        let all = self.series_of(object);
        self.quote_events(&object.reference(), &all, link);
    }

    fn quote_events(&mut self, object: &ObjectRef, all: &[Series], link: &Link) {
        let now = self.now;
        for statement in all.iter().filter_map(|series| series.statement(now)).take(MOST_OF_AN_OBJECT) {
            self.add(object, link, statement);
        }
        for series in all {
            self.add_steps(series, link);
        }
    }

    /// `all` are Events of the node or the pool itself.
    pub fn quote_own_events(&mut self, all: &[Series]) {
        let subject = self.subject.reference();
        let mut others = 0;
        for series in all {
            let holders = self.holders_where(|holder| holder.is_called(&series.latest.source));
            let mut link = Link::itself().held_by(holders);
            self.add_steps(series, &link);
            let Some(statement) = series.statement(self.now) else { continue };
            if link.holders.is_empty() {
                others += 1;
                if others > MOST_OF_AN_OBJECT {
                    continue;
                }
                // Anything may warn of a node, such as a full disk or a monitor.
                if series.latest.is_warning {
                    link = link.at_most(Relevance::Nearby);
                }
            }
            self.add(&subject, &link, statement);
        }
    }

    fn add_steps(&mut self, series: &Series, link: &Link) {
        if series.is_good_news() {
            self.add_movement(
                link,
                series.steps().into_iter().max(),
                format!("it reported {}", series.reason()),
            );
        }
    }

    /// Some operators set no owner on the workload that they make, and only give it their own object's name.
    pub fn quote_namesakes(&mut self, name: &str, namespace: &str, link: &Link) {
        self.reader.list_events(namespace);
        let view = self.view;
        let by_name = view.remember("events by name".to_owned(), || subjects_by_name(view));
        let link = Link { is_a_guess: true, ..link.clone() };
        for about in by_name.get(&format!("{namespace}/{name}")).into_iter().flatten().take(MOST_NAMESAKES) {
            let mut events = self.reader.events_starting_with(about, namespace);
            events.retain(|event| event.about == *about);
            let all = self.series(events);
            let object =
                ObjectRef { kind: Kind::Generic, namespace: namespace.to_owned(), name: about.clone() };
            self.quote_events(&object, &all, &link);
        }
    }
}

/// What the known Events are about, other than pods, by `NAMESPACE/NAME`.
fn subjects_by_name(view: &View) -> BTreeMap<String, BTreeSet<String>> {
    let mut by_name = BTreeMap::<String, BTreeSet<String>>::new();
    for event in view.starting_with::<Event>(Kind::Event, "") {
        if let Some((kind, name)) = event.about.split_once('/')
            && kind != "pod"
        {
            by_name
                .entry(format!("{}/{name}", event.meta.namespace))
                .or_default()
                .insert(event.about.clone());
        }
    }
    by_name
}
