//! Puts the forecast of a command together, wave by wave.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Context;
use super::effect::{Certainty, Consequence, Effect, Forecast, SurgePlan};
use super::evictions::Evictions;
use super::interruptions::Interruptions;
use super::movers::{Mover, look_up_the_volumes};
use super::order::{DrainOrder, OrderKind};
use super::room::Wave;
use super::surge::{SecondPod, second_pods};
use super::{losses, shortages};
use crate::rules::drain::DrainRules;
use crate::rules::workload::Workload;
use crate::snapshot::View;

impl Forecast {
    /// What it cannot read is in the forecast as `unknown`, and is no gap of the command's.
    pub fn of<'a>(order: &DrainOrder<'a>, rules: &DrainRules, view: &View<'a>) -> Self {
        view.optional(|| forecast(&Context::new(order, rules, view)))
    }
}

fn forecast(cx: &Context) -> Forecast {
    let no_surges = BTreeSet::new();
    let waves: Vec<Evictions> =
        cx.order.waves.iter().map(|nodes| Evictions::of(nodes, cx.rules, &no_surges, cx.view)).collect();
    let interruptions = Interruptions::of(&waves, cx);
    for evicted in waves.iter().flat_map(|wave| &wave.evicted) {
        look_up_the_volumes(evicted.pod, cx.view);
    }
    // The rest is the costly part, and would be thrown away.
    if cx.view.is_provisional() {
        return Forecast::default();
    }
    let mut notes = Notes::default();
    for interruption in &interruptions.all {
        notes.add_all(interruption.consequences(cx));
    }
    let mut earlier = Vec::new();
    for (number, evictions) in waves.into_iter().enumerate() {
        let movers = Mover::all(&evictions.evicted, &interruptions, cx);
        let wave = Wave { cx, interruptions: &interruptions, number, movers: &movers, earlier: &earlier };
        notes.add_a_wave(&evictions, &wave);
        if cx.order.kind == OrderKind::Rollout {
            earlier = movers;
        }
    }
    notes.into_forecast(cx)
}

/// Rows that are equal in these become one.
type RowKey = (Certainty, Effect, Workload, String);

/// The forecast so far.
#[derive(Default)]
struct Notes {
    rows: BTreeMap<RowKey, Consequence>,
    moved_pods: BTreeMap<Workload, usize>,
    surges: SurgePlan,
}

impl Notes {
    fn add_a_wave<'a>(&mut self, evictions: &Evictions<'a>, wave: &Wave<'a, '_>) {
        let cx = wave.cx;
        let second_pods = second_pods(evictions, wave);
        let mut restarted = BTreeSet::new();
        for (workload, answer) in second_pods.iter().filter(|_| cx.rules.surges) {
            let chosen = match answer {
                SecondPod::Fits | SecondPod::MayFit => &mut restarted,
                SecondPod::CannotStart(_) => &mut self.surges.evicted,
                SecondPod::NotTried(_) => continue,
            };
            chosen.insert(workload.clone());
        }
        let mut found = if restarted.is_empty() {
            self.consequences(evictions, wave)
        } else {
            let evictions = Evictions::of(&cx.order.waves[wave.number], cx.rules, &restarted, cx.view);
            let movers = Mover::all(&evictions.evicted, wave.interruptions, cx);
            self.consequences(&evictions, &Wave { movers: &movers, ..*wave })
        };
        for consequence in
            found.iter_mut().filter(|one| matches!(one.effect, Effect::Blocked | Effect::Outage))
        {
            match second_pods.get(&consequence.workload) {
                Some(SecondPod::Fits) if !cx.rules.surges => {
                    consequence.can_surge = true;
                    consequence.evidence += "; --surge avoids it";
                }
                Some(SecondPod::CannotStart(why)) if cx.rules.surges => {
                    consequence.evidence += &format!("; --surge cannot help: {why}");
                }
                Some(SecondPod::NotTried(why)) if cx.rules.surges && consequence.effect == Effect::Outage => {
                    consequence.evidence += &format!("; --surge cannot help: {why}");
                }
                _ => {}
            }
        }
        self.surges.restarted.extend(restarted);
        self.add_all(found);
    }

    fn consequences<'a>(&mut self, evictions: &Evictions<'a>, wave: &Wave<'a, '_>) -> Vec<Consequence> {
        for mover in wave.movers {
            *self.moved_pods.entry(mover.workload.clone()).or_default() += mover.pods.len();
        }
        let mut found = losses::consequences(evictions, wave.interruptions, wave.cx);
        found.extend(shortages::consequences(&wave.verdicts(), wave.cx));
        found
    }

    fn add_all(&mut self, consequences: Vec<Consequence>) {
        for new in consequences {
            // Each reason that blocks a pod, preempts it or hides its fate counts. Of other reasons, one is enough.
            let has_a_row_for_each_reason =
                matches!(new.effect, Effect::Blocked | Effect::Unknown) || new.is_a_preemption;
            let reason = if has_a_row_for_each_reason { new.evidence.clone() } else { String::new() };
            let key = (new.certainty, new.effect, new.workload.clone(), reason);
            match self.rows.get_mut(&key) {
                Some(known) => known.pods.extend(new.pods),
                None => drop(self.rows.insert(key, new)),
            }
        }
    }

    fn into_forecast(mut self, cx: &Context) -> Forecast {
        let mut consequences = Vec::new();
        let mut said = BTreeSet::new();
        for mut row in self.rows.into_values() {
            self.moved_pods.remove(&row.workload);
            // What is certain for some pods need not be repeated for others. But `--each` tells of each node.
            let is_said_already =
                !said.insert((row.effect, row.workload.clone())) && row.effect == Effect::NoRoom;
            if is_said_already && !row.is_a_preemption && cx.order.kind != OrderKind::Each {
                continue;
            }
            row.replicas = row.replicas.or_else(|| number_of_pods(&row, cx));
            consequences.push(row);
        }
        Forecast {
            consequences,
            pods_that_fit: self.moved_pods.values().sum(),
            surges: self.surges,
            namespaces_seen: cx.view.namespaces_of_a_partial_dump(),
        }
    }
}

fn number_of_pods(row: &Consequence, cx: &Context) -> Option<usize> {
    let own = cx.services().pods_of(&row.workload).map(<[_]>::len);
    // Only some of a group's pods may have the group's owner as their controller.
    let of_groups = cx.groups().size_of(&row.workload);
    of_groups.max(own).filter(|all| *all >= row.pods.len())
}
