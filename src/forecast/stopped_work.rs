//! The rows for a Job or a group that is interrupted: what stops, and for how long it has run.

use super::context::Context;
use super::effect::{Certainty, Consequence, Effect, StoppedWork};
use super::interruptions::Interruption;
use super::jobs::EarlySuccess;
use crate::programs::group_kinds::Loss;
use crate::snapshot::{Gpus, Pod};
use crate::words::{age, agree, count};

impl Interruption<'_> {
    pub fn consequences(&self, cx: &Context) -> Vec<Consequence> {
        if let Some(gap) = self.unread.as_ref().filter(|_| !self.is_a_group) {
            return vec![self.consequence(Effect::Unknown, Certainty::Maybe, gap.to_string())];
        }
        let restart = self.certainty_of_a_restart();
        let has_run = match self.stopped().running_since {
            Some(since) => format!("; it has run for {}", age(cx.view.now(), since)),
            None => String::new(),
        };
        let restarts = self.consequence(Effect::JobRestarts, restart, self.what_stops() + &has_run);
        let mut found = Vec::from_iter(self.outage(cx));
        match &self.failure {
            None => found.push(restarts),
            Some(failure) if failure.certainty == Certainty::Maybe && restart != Certainty::Maybe => {
                found.extend([
                    restarts,
                    self.consequence(Effect::JobFails, Certainty::Maybe, failure.why.clone()),
                ]);
            }
            Some(failure) => {
                let evidence = format!("{}{}{has_run}", failure.why, self.what_a_failure_stops());
                found.push(self.consequence(Effect::JobFails, failure.certainty, evidence));
            }
        }
        found
    }

    /// The other pods of a group lose their peer however it ends.
    fn certainty_of_a_restart(&self) -> Certainty {
        if self.is_a_group {
            return self.certainty;
        }
        match self.early_success {
            EarlySuccess::Impossible => self.certainty,
            EarlySuccess::WithinASecond => self.certainty.max(Certainty::Likely),
            EarlySuccess::WithinTheGracePeriod => Certainty::Maybe,
        }
    }

    /// An owner with several groups serves from each, so it is down if they all stop at once.
    fn outage(&self, cx: &Context) -> Option<Consequence> {
        let stops_them_all =
            self.parts > 0 && cx.groups().size_of(&self.workload) == Some(self.members.len());
        let has_other_pods =
            cx.services().pods_of(&self.workload).is_some_and(|all| all.len() > self.members.len());
        let is_at_once = self.parts == 1 || cx.order.waves.len() == 1;
        let why = if self.parts == 1 { "its only group stops" } else { "all its groups stop" };
        // The nodes of one drain are emptied in turn, so the first group may be back before the last one stops.
        let is_one_node = self.evicted.iter().all(|pod| pod.node == self.evicted[0].node);
        let certainty = if self.parts == 1 || is_one_node { self.certainty } else { Certainty::Maybe };
        (stops_them_all && !has_other_pods && is_at_once)
            .then(|| self.consequence(Effect::Outage, certainty, why.to_owned()))
    }

    /// Empty where that is only one pod with no GPU.
    fn what_a_failure_stops(&self) -> String {
        let stopped = self.stopped();
        if stopped.pods == 1 && stopped.gpus == 0 {
            String::new()
        } else if self.loss == Loss::OnlyItsTasks {
            format!("; {}{} stop", count(stopped.pods, "pod"), and_gpus(&self.evicted))
        } else {
            format!("; {} stop", self.all_of_it())
        }
    }

    fn consequence(&self, effect: Effect, certainty: Certainty, evidence: String) -> Consequence {
        Consequence {
            replicas: Some(self.members.len()),
            stopped: matches!(effect, Effect::JobFails | Effect::JobRestarts).then(|| self.stopped()),
            ..Consequence::new(&self.workload, effect, certainty, self.evicted.iter().copied(), evidence)
        }
    }

    fn stopped(&self) -> StoppedWork {
        let pods = if self.loss == Loss::OnlyItsTasks { &self.evicted } else { &self.members };
        let running_since =
            pods.iter().filter_map(|pod| pod.start_time.or(pod.meta.creation_timestamp)).min();
        StoppedWork { pods: pods.len(), gpus: gpus_of(pods), running_since }
    }

    /// Such as "all 16 pods and 128 GPUs".
    fn all_of_it(&self) -> String {
        let pods = match self.members.len() {
            1 => "its pod".to_owned(),
            2 => "both pods".to_owned(),
            pods => format!("all {pods} pods"),
        };
        let groups = match self.parts {
            0 => String::new(),
            1 => " of its group".to_owned(),
            parts => format!(" of {parts} groups"),
        };
        format!("{pods}{}{groups}", and_gpus(&self.members))
    }

    fn what_stops(&self) -> String {
        let evicted = format!("{}{}", count(self.evicted.len(), "pod"), and_gpus(&self.evicted));
        let is_one_thing = self.members.len() == 1 && gpus_of(&self.members) == 0;
        let mut text = if !self.is_a_group {
            format!("the work of {evicted} begins anew")
        } else if self.loss == Loss::OnlyItsTasks {
            format!("the tasks of {evicted} are repeated")
        } else if self.loss == Loss::TheGroup || self.evicted.len() == self.members.len() {
            format!("{} {}", self.all_of_it(), if is_one_thing { "stops" } else { "stop" })
        } else {
            let stop = agree(self.evicted.len(), "stops", "stop");
            format!("{} {stop}, and perhaps {}", count(self.evicted.len(), "pod"), self.all_of_it())
        };
        if self.early_success == EarlySuccess::WithinTheGracePeriod {
            text += ", or ends early if it exits with 0";
        }
        if self.is_a_group && self.loss > Loss::OnlyItsTasks && self.times > 1 {
            text += &format!(", {} times, as its nodes drain in turn", self.times);
        }
        text
    }
}

fn gpus_of(pods: &[&Pod]) -> usize {
    let requests = pods.iter().flat_map(|pod| &pod.needs).flat_map(|needs| needs.requests.iter());
    let gpus = requests.filter(|(name, _)| Gpus::is_resource(name));
    gpus.map(|(_, amount)| usize::try_from(amount).unwrap_or_default()).fold(0, usize::saturating_add)
}

pub(super) fn and_gpus(pods: &[&Pod]) -> String {
    match gpus_of(pods) {
        0 => String::new(),
        gpus => format!(" and {}", count(gpus, "GPU")),
    }
}
