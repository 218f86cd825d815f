//! Moves the only replica of a Deployment by a restart, so that the new pod is ready before the old one goes.

use super::turn::{Context, Flow, apply};
use crate::claim::Hold;
use crate::claim::hold::whole_second;
use crate::forecast::Forecast;
use crate::plan::{Draft, Edit};
use crate::rules::drain::DrainRules;
use crate::rules::workload::{deployment_of, rolling_over};
use crate::snapshot::{Node, ObjectRef, Pod, View};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Surge {
    /// The pods to move so. They are chosen once, since that reads every pod of the cluster.
    pub chosen: Option<Vec<ObjectRef>>,
}

/// Whether its Deployment is rolling, or was restarted under this hold and has yet to say so.
pub(super) fn is_being_replaced(pod: &Pod, hold: &Hold, view: &View) -> bool {
    let found = deployment_of(pod, view).filter(|found| found.replicas == 1 && found.surges);
    let restarted = found.and_then(|found| found.restarted_at.as_ref()?.parse::<jiff::Timestamp>().ok());
    rolling_over(pod, view).is_some()
        || restarted.is_some_and(|time| {
            time >= hold.since && pod.meta.creation_timestamp.is_none_or(|created| created <= time)
        })
}

impl Surge {
    /// Restarts the Deployments of the pods that can be moved so.
    pub fn restart<'a>(
        &mut self,
        node: &'a Node,
        pods: &[&'a Pod],
        hold: &Hold,
        rules: &DrainRules,
        cx: &Context<'a, '_>,
    ) -> Flow<()> {
        let view = cx.view;
        let chosen = self.chosen.get_or_insert_with(|| {
            if pods.iter().all(|pod| deployment_of(pod, view).is_none_or(|found| found.replicas != 1)) {
                return Vec::new();
            }
            Forecast::of(&[node], rules, view).surging
        });
        for pod in pods
            .iter()
            .filter(|pod| chosen.contains(&pod.meta.reference()) && !is_being_replaced(pod, hold, view))
        {
            let Some(deployment) = deployment_of(pod, view).filter(|found| found.is_settled) else {
                continue;
            };
            let to = whole_second(view.now())
                .max(hold.since)
                .max(pod.meta.creation_timestamp.unwrap_or(hold.since));
            let edit = Edit::Restart {
                from: deployment.restarted_at.clone(),
                to: to.to_string(),
                pod: pod.meta.name.clone(),
            };
            let draft = Draft::default().change(&deployment.meta, edit, "restart".to_owned());
            apply(draft.because("so that its new pod is ready on another node before the old one goes"))?;
        }
        Ok(())
    }
}
