//! Finds that a node is rebooted or cordoned again and again, which shows that its holder keeps beginning anew.

use jiff::{SignedDuration, Timestamp};

use super::holder::Holder;
use super::link::{Cause, Link};
use super::says::event::{MANY_TIMES, Series};
use super::says::{Patience, Statement};
use super::walk::Walk;
use super::{Relevance, Topic, Weight};
use crate::claim::ClaimId;
use crate::plan::Hint;
use crate::snapshot::{Event, Node};
use crate::words::count;

const REBOOTED: &str = "Rebooted";
const CORDONED: &str = "NodeNotSchedulable";
const UNCORDONED: &str = "NodeSchedulable";
const KUBELET_STARTED: &str = "Starting";

/// Fewer cordons than this may be a few separate jobs, one after the other.
const SURELY_A_LOOP: u32 = 5;
/// A few cordons that lie further apart than this, on average, are separate jobs.
const LONGEST_ROUND: SignedDuration = SignedDuration::from_hours(2);
/// Many cordons may be one try in each night's window.
const LONGEST_ROUND_OF_MANY: SignedDuration = SignedDuration::from_hours(25);

impl Walk<'_, '_, '_> {
    /// Takes the Events that it accounts for out of `events`.
    pub fn find_repetitions(&mut self, node: &Node, events: &mut Vec<Series>) {
        let look = Hint::look(["events", "--for", &format!("node/{}", node.name())]).within("default");
        let reboots = events.iter().find(|series| series.reason() == REBOOTED);
        if let Some(reboots) = reboots {
            self.add_reboots(node, reboots, &look);
        }
        self.add_cordons(node, events, reboots.map_or(0, |series| boots_since(series, None)), &look);
        events.retain(|series| ![REBOOTED, CORDONED, UNCORDONED].contains(&series.reason()));
    }

    fn add_reboots(&mut self, node: &Node, reboots: &Series, look: &Hint) {
        let times = boots_since(reboots, None);
        let text = if times == 1 { "rebooted".to_owned() } else { format!("rebooted {times} times") };
        let mut link = Link::itself();
        let statement = if times < MANY_TIMES {
            link = link.at_most(Relevance::Nearby);
            Statement::new(Weight::Note, &text).about(Topic::Event)
        } else {
            let holders = self.holders_where(|holder| {
                is_a_program(holder) && boots_since(reboots, holder.start.exact()) >= MANY_TIMES
            });
            link = link.held_by(holders).ending_in(Cause::Repetition);
            Statement::new(Weight::Sign, &text).about(Topic::Repetition).failing_work_after(Patience::None)
        };
        let statement = Statement { times: Some(times), ..statement.since(reboots.first_time()) };
        self.add_with_look(&node.meta.reference(), &link, statement, look.clone());
    }

    fn add_cordons(&mut self, node: &Node, events: &[Series], boots: u32, look: &Hint) {
        let Some(cordons) = events.iter().find(|series| series.reason() == CORDONED) else { return };
        // A kubelet also reports the cordon that it finds when it starts.
        let starts = boots.max(times_of(KUBELET_STARTED, events));
        let surely_lifted = times_of(UNCORDONED, events);
        let times = cordons.times().saturating_sub(starts).max(surely_lifted.min(cordons.times()));
        if times < MANY_TIMES || are_far_apart(cordons, times) {
            return;
        }
        let reboots = match boots {
            0 => "never rebooted".to_owned(),
            boots => format!("rebooted {}", count(boots as usize, "time")),
        };
        let patience = if times >= SURELY_A_LOOP { Patience::None } else { Patience::Retries };
        let statement = Statement::new(Weight::Sign, &format!("cordoned {times} times, {reboots}"))
            .about(Topic::Repetition)
            .since(cordons.first_time())
            .failing_work_after(patience);
        let holders = self.holders_where(|holder| is_a_program(holder) && holder.set_the_cordon);
        let link = Link::itself().held_by(holders).ending_in(Cause::Repetition);
        self.add_with_look(
            &node.meta.reference(),
            &link,
            Statement { times: Some(times), ..statement },
            look.clone(),
        );
    }
}

fn are_far_apart(cordons: &Series, times: u32) -> bool {
    let Some((first, last)) = cordons.first_time().zip(cordons.latest.time) else { return false };
    let longest = if times >= SURELY_A_LOOP { LONGEST_ROUND_OF_MANY } else { LONGEST_ROUND };
    last.duration_since(first).as_secs() / i64::from(times) > longest.as_secs()
}

/// A person may reboot or cordon a node as often as they like.
fn is_a_program(holder: &Holder) -> bool {
    holder.id != ClaimId::Manual
}

fn times_of(reason: &str, events: &[Series]) -> u32 {
    let all = events.iter().filter(|series| series.reason() == reason).flat_map(|series| &series.events);
    // The proxy reports its own start under the same reason.
    all.filter(|event| event.source != "kube-proxy")
        .map(|event| event.count.max(1))
        .fold(0, u32::saturating_add)
}

fn boots_since(reboots: &Series, start: Option<Timestamp>) -> u32 {
    let since_then = reboots.events.iter().filter(|event| start.is_none() || event.time >= start);
    since_then.map(|event| boots_in(event)).fold(0, u32::saturating_add)
}

/// A kubelet repeats the Event of one boot until its status is accepted. After many boots it merges their Events.
fn boots_in(event: &Event) -> u32 {
    if event.message.starts_with("(combined from similar events)") { event.count.max(1) } else { 1 }
}
