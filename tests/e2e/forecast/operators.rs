//! Two operators that the oracle plays: one lifts its budgets on a cordon, and one restarts a group as a whole.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::support::*;

/// A label of a budget.
pub const LIFTS_ON_A_CORDON: &str = "lifts";
const GROUP: &str = "gang";

#[derive(Clone)]
pub struct Group {
    pub namespace: String,
    pub size: usize,
    pub spec: Value,
    pub generation: usize,
}

impl Group {
    fn pod_ids(&self) -> Vec<String> {
        (0..self.size)
            .map(|number| format!("{}/{GROUP}-{}-{number}", self.namespace, self.generation))
            .collect()
    }

    pub fn create_its_pods(&self, api: &Api) {
        let metadata = json!({"name": GROUP, "uid": GROUP});
        let owner =
            Object(json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": metadata}));
        for id in self.pod_ids() {
            api.add(Draft::new(Kind::Pod, &id).label("app", GROUP).owned_by(&owner).spec(self.spec.clone()));
        }
    }

    fn restart_if_a_pod_is_lost(&mut self, api: &Api) {
        let ids = self.pod_ids();
        if ids.iter().all(|id| api.find(Kind::Pod, id).is_some_and(|pod| !pod.is_terminating())) {
            return;
        }
        for id in ids {
            api.request("DELETE", &Kind::Pod.path(&id), &json!({"gracePeriodSeconds": 0})).ok();
        }
        self.generation += 1;
        self.create_its_pods(api);
    }
}

/// They work until this is dropped.
pub struct Operators {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Operators {
    pub fn start(api: Api, mut groups: Vec<Group>) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let must_stop = is_over.clone();
        let thread = std::thread::spawn(move || {
            while !must_stop.load(Ordering::Relaxed) {
                lift_budgets(&api);
                for group in &mut groups {
                    group.restart_if_a_pod_is_lost(&api);
                }
                std::thread::sleep(Duration::from_millis(700));
            }
        });
        Operators { is_over, thread: Some(thread) }
    }
}

/// Every world's first node is drained.
fn lift_budgets(api: &Api) {
    for budget in api.list(Kind::Budget).iter().filter(|one| one.label(LIFTS_ON_A_CORDON) == Some("yes")) {
        let world = budget["metadata"]["namespace"].as_str().unwrap();
        if api.node(&format!("{world}-n0")).is_cordoned() {
            api.delete(Kind::Budget, &budget.id());
        }
    }
}

impl Drop for Operators {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}
