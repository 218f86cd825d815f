//! Moves the only replica of a Deployment by a restart, so that the new pod is ready before the old one goes.
//!
//! Each turn decides afresh, since a Deployment may be scaled, edited or reverted while the drain waits.

use std::collections::BTreeSet;

use super::evict::identity;
use super::turn::{Flow, apply};
use crate::claim::Hold;
use crate::claim::hold::whole_second;
use crate::forecast::SurgePlan;
use crate::plan::{Draft, Edit};
use crate::rules::blockers::awaits_its_new_pod;
use crate::rules::drain::DrainRules;
use crate::rules::surge::{NoSurge, deployment_to_surge, is_restarted_since, lasting_refusal};
use crate::rules::workload::{Workload, deployment_of};
use crate::snapshot::{Deployment, Pod, View};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Surge {
    pub plan: SurgePlan,
    /// The pods for which this drain has restarted a Deployment. It does so only once.
    restarted: BTreeSet<String>,
}

/// A drain's pods, by how they leave.
#[derive(Default)]
pub(super) struct Departures<'a> {
    pub to_evict: Vec<&'a Pod>,
    /// Their Deployments remove them once the new pods are ready.
    pub being_replaced: Vec<&'a Pod>,
    /// Each is the last ready pod of a Deployment whose surge cannot work, with the reason.
    pub stuck: Vec<(&'a Pod, String)>,
}

enum Step {
    Evict,
    Restart(Draft),
    Wait,
    GiveUp(String),
}

impl Surge {
    /// Restarts the Deployments that are due, and then sorts the pods. `hold` is the drain's own.
    pub fn decide<'a>(
        &mut self,
        pods: &[&'a Pod],
        hold: Option<&Hold>,
        rules: &DrainRules,
        view: &View<'a>,
    ) -> Flow<Departures<'a>> {
        let mut departures = Departures::default();
        for &pod in pods {
            let step = match hold.filter(|_| rules.surges) {
                Some(hold) => self.step(pod, hold, rules, view),
                None if awaits_its_new_pod(pod, rules, view) => Step::Wait,
                None => Step::Evict,
            };
            match step {
                Step::Restart(restart) => {
                    self.restarted.insert(identity(pod));
                    apply(restart)?;
                }
                Step::Evict => departures.to_evict.push(pod),
                Step::GiveUp(why) => departures.stuck.push((pod, why)),
                Step::Wait => departures.being_replaced.push(pod),
            }
        }
        Ok(departures)
    }

    fn step(&self, pod: &Pod, hold: &Hold, rules: &DrainRules, view: &View) -> Step {
        let Some(deployment) = deployment_of(pod, view) else { return Step::Evict };
        let workload = Workload::of(pod);
        let others_ready = deployment.ready_replicas.saturating_sub(u32::from(pod.ready_condition));
        if deployment.replicas > 1 && others_ready > 0 {
            return Step::Evict;
        }
        let is_restarted = is_restarted_since(hold.since, pod, deployment);
        if is_restarted || awaits_its_new_pod(pod, rules, view) {
            return lasting_refusal(deployment, view).map_or(Step::Wait, Step::GiveUp);
        }
        if pod.meta.deletion_timestamp.is_some() {
            return Step::Evict;
        }
        if self.restarted.contains(&identity(pod)) {
            return Step::GiveUp("another controller has taken the restart back".to_owned());
        }
        let is_promised = self.plan.restarted.contains(&workload);
        match deployment_to_surge(pod, view) {
            Ok(_) if self.plan.evicted.contains(&workload) => Step::Evict,
            Ok(deployment) => Step::Restart(restart(deployment, pod, hold, view)),
            Err(_) if !is_promised => Step::Evict,
            // The Deployment is about to have another ready pod, or none, or to settle.
            Err(NoSurge::Replicas | NoSurge::Unsettled) if pod.ready_condition => Step::Wait,
            Err(why) if pod.ready_condition => Step::GiveUp(why.to_string()),
            Err(_) => Step::Evict,
        }
    }
}

fn restart(deployment: &Deployment, pod: &Pod, hold: &Hold, view: &View) -> Draft {
    // Clocks differ, and a rerun tells by this time that the restart is one of this hold, and later than the pod.
    let time =
        whole_second(view.now()).max(hold.since).max(pod.meta.creation_timestamp.unwrap_or(hold.since));
    let edit = Edit::Restart {
        from: deployment.restarted_at.clone(),
        to: time.to_string(),
        pod: pod.meta.name.clone(),
    };
    let draft = Draft::default().change(&deployment.meta, edit, "restart".to_owned());
    draft.because("so that its new pod is ready on another node before the old one goes")
}
