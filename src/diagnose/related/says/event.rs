//! What Events say. Those of one reason on one object count together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::statement::{Patience, Statement, tells_of_a_retry, with_message};
use crate::diagnose::related::{Topic, Weight};
use crate::snapshot::{Event, FIELD_MANAGER, State, names_a_failure};

/// What happens this often repeats.
pub(crate) const MANY_TIMES: u32 = 3;
/// A program that has failed so often is not merely slow to start.
const VERY_MANY_TIMES: u32 = 10;
/// An Event that has not come again for this long is over.
const ONGOING: SignedDuration = SignedDuration::from_mins(15);
/// Kubernetes gives these warnings of nodes and pods that work well.
const HARMLESS: [&str; 4] =
    ["CgroupV1", "DNSConfigForming", "FailedToRetrieveImagePullSecret", "InvalidDiskCapacity"];
/// Each start of one of these repeats its news.
const ROUTINE_SOURCES: [&str; 3] = ["kubelet", "kube-proxy", "node-controller"];

/// The Events of one object that have one reason and one type.
pub(crate) struct Series<'a> {
    pub latest: &'a Event,
    pub events: Vec<&'a Event>,
}

impl<'a> Series<'a> {
    /// Warnings come first, and then the newest. Our own Events are left out.
    pub fn all(events: Vec<&'a Event>) -> Vec<Self> {
        let mut by_reason = BTreeMap::<(&str, bool), Series>::new();
        for event in events.into_iter().filter(|event| event.source != FIELD_MANAGER) {
            let new = Series { latest: event, events: Vec::new() };
            let series = by_reason.entry((&event.reason, event.is_warning)).or_insert(new);
            series.events.push(event);
            if event.time > series.latest.time {
                series.latest = event;
            }
        }
        let mut all: Vec<Series> = by_reason.into_values().collect();
        all.sort_by_key(|series| Reverse((series.latest.is_warning, series.latest.time)));
        all
    }

    pub fn reason(&self) -> &'a str {
        &self.latest.reason
    }

    pub fn times(&self) -> u32 {
        self.events.iter().map(|event| event.count.max(1)).fold(0, u32::saturating_add)
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        self.events.iter().filter_map(|event| event.first_time.or(event.time)).min()
    }

    /// Whether it only says that something was done.
    pub fn is_good_news(&self) -> bool {
        !self.latest.is_warning && !self.sounds_bad()
    }

    fn sounds_bad(&self) -> bool {
        State::of(self.reason()).is_bad() || names_a_failure(&self.latest.message)
    }

    /// When each different message was first given. A retry gives the same one again, but for its numbers.
    pub fn steps(&self) -> Vec<Timestamp> {
        let mut first_times = BTreeMap::<String, Timestamp>::new();
        for event in &self.events {
            let Some(time) = event.first_time.or(event.time) else { continue };
            let wording = event.message.replace(|c: char| c.is_ascii_digit(), "");
            let first = first_times.entry(wording).or_insert(time);
            *first = time.min(*first);
        }
        first_times.into_values().collect()
    }

    pub fn statement(&self, now: Timestamp) -> Option<Statement> {
        let text = with_message(self.reason(), &self.latest.message);
        let repeats = self.times() >= MANY_TIMES;
        let goes_on = repeats && self.latest.time.is_some_and(|time| now.duration_since(time) < ONGOING);
        let statement = if self.latest.is_warning {
            self.weigh_a_warning(&text, goes_on, now)
        } else {
            Statement::new(self.weight_of_news(goes_on)?, &text)
        };
        Some(self.dating(statement).about(if repeats { Topic::Repetition } else { Topic::Event }))
    }

    /// Gives a statement the count, the dates and the message of these Events.
    pub fn dating(&self, statement: Statement) -> Statement {
        let statement =
            statement.quoting(&self.latest.message).since(self.first_time()).happened(self.latest.time);
        Statement { times: Some(self.times()), ..statement }
    }

    fn weigh_a_warning(&self, text: &str, goes_on: bool, now: Timestamp) -> Statement {
        if HARMLESS.contains(&self.reason()) {
            return Statement::new(Weight::Note, text);
        }
        // A startup probe fails for as long as its container rightly takes to start.
        if tells_of_a_retry(text) || text.contains("Startup probe") {
            return Statement::new(if goes_on { Weight::Waiting } else { Weight::Sign }, text);
        }
        let is_a_programs = self.latest.source != "kubelet" && self.reason() != "FailedScheduling";
        if goes_on {
            let keeps_failing = is_a_programs && self.sounds_bad() && self.times() >= VERY_MANY_TIMES;
            let patience = if keeps_failing { Patience::Retries } else { Patience::Start };
            let has_lasted =
                self.first_time().is_some_and(|time| now.duration_since(time) >= patience.duration());
            let weight = if has_lasted { Weight::Failure } else { Weight::Waiting };
            return Statement::new(weight, text).failing_work_after(patience);
        }
        let statement = Statement::new(Weight::Sign, text);
        // A program tries no more after its last word. Kubernetes would have tried again, and warned again.
        if is_a_programs && self.sounds_bad() {
            statement.failing_work_after(Patience::Start)
        } else {
            statement
        }
    }

    /// `None` for what is not worth a line.
    fn weight_of_news(&self, goes_on: bool) -> Option<Weight> {
        if ROUTINE_SOURCES.contains(&self.latest.source.as_str()) && self.reason() != "BackOff" {
            return None;
        }
        let came_again = self.times() > 1;
        // That something keeps succeeding shows no wait.
        let keeps_trying = goes_on && !self.reason().starts_with("Successful");
        if keeps_trying || (came_again && self.sounds_bad()) {
            Some(Weight::Waiting)
        } else {
            (came_again || self.sounds_bad()).then_some(Weight::Sign)
        }
    }
}
