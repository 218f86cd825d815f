//! The kubelet, as these tests play it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::support::*;

/// No real pod is ready before the other evictions of its node have been asked for.
const TIME_TO_START: Duration = Duration::from_secs(1);

/// Starts and stops the pods of all nodes, until it is dropped. It reports no containers, and no pod exits with 0.
pub struct Kubelet {
    is_over: Arc<AtomicBool>,
    /// While false, a new pod stays Pending.
    pub starts_pods: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Kubelet {
    pub fn start(api: Api) -> Self {
        let (is_over, starts_pods) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(true)));
        let (over, starts) = (is_over.clone(), starts_pods.clone());
        let thread = std::thread::spawn(move || {
            let mut first_seen = HashMap::new();
            while !over.load(Ordering::Relaxed) {
                for pod in api.list(Kind::Pod).iter().filter(|pod| pod["spec"]["nodeName"].is_string()) {
                    let age = first_seen.entry(pod.uid().to_owned()).or_insert_with(Instant::now).elapsed();
                    tend(&api, pod, starts.load(Ordering::Relaxed) && age >= TIME_TO_START);
                }
                std::thread::sleep(Duration::from_millis(500));
            }
        });
        Kubelet { is_over, starts_pods, thread: Some(thread) }
    }
}

/// A write that fails is made on a later pass.
fn tend(api: &Api, pod: &Object, starts_pods: bool) {
    let path = Kind::Pod.path(&pod.id());
    let set = |phase: &str, ready: &str| {
        let mut conditions = pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
        conditions.retain(|one| one["type"] != "Ready");
        conditions.push(json!({"type": "Ready", "status": ready}));
        let patch = json!({"metadata": {"resourceVersion": pod.version()}, "status": {"phase": phase, "conditions": conditions}});
        api.request("PATCH", &format!("{path}/status"), &patch).is_ok()
    };
    if pod.is_terminating() {
        if set("Failed", "False") {
            api.request("DELETE", &path, &json!({"gracePeriodSeconds": 0})).ok();
        }
    } else if pod["status"]["phase"] == "Pending" && starts_pods {
        set("Running", "True");
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}
