//! What a pod asks of the node that it runs on: all that the scheduler's filters look at.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Labels, Resources, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Needs {
    /// With one of [`Resources::PODS`].
    pub requests: Resources,
    pub nodes: NodeChoice,
    pub tolerations: Vec<Toleration>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    /// Only those with `DoNotSchedule`.
    pub spread: Vec<Spread>,
    pub host_ports: Vec<HostPort>,
    pub priority: i32,
    pub never_preempts: bool,
    /// Empty for the default one.
    pub scheduler: String,
    /// It has an emptyDir that is not in memory.
    pub has_scratch_on_disk: bool,
}

/// A `nodeSelector` together with a required node affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NodeChoice {
    pub labels: Selector,
    /// One of them must hold, if there are any.
    pub terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NodeTerm {
    pub labels: Selector,
    /// On `metadata.name`.
    pub fields: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
}

/// One term of a required pod affinity or anti-affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodTerm {
    /// `None` matches no pod.
    pub pods: Option<Selector>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spread {
    pub pods: Option<Selector>,
    pub match_label_keys: Vec<String>,
    pub topology_key: String,
    pub max_skew: u32,
    pub min_domains: u32,
    pub ignores_node_affinity: bool,
    pub honors_taints: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HostPort {
    pub ip: String,
    pub protocol: String,
    pub port: u32,
}

/// What one container adds to its pod's needs.
pub(crate) struct ContainerNeeds {
    pub requests: Resources,
    pub host_ports: Vec<HostPort>,
    /// An init container that keeps running.
    pub is_a_sidecar: bool,
}

thread_local! {
    // The pods of one workload all need the same.
    static KNOWN: RefCell<HashSet<Arc<Needs>>> = RefCell::default();
}

impl Needs {
    /// Adds up the requests as the scheduler does. `of_the_pod` is `spec.resources.requests`.
    pub fn with_containers(
        mut self,
        [init_containers, containers]: [Vec<ContainerNeeds>; 2],
        of_the_pod: &Resources,
        overhead: &Resources,
    ) -> Arc<Self> {
        let mut peak = Resources::default();
        for ContainerNeeds { mut requests, host_ports, is_a_sidecar } in init_containers {
            // It runs beside the sidecars that come before it.
            requests.join(&self.requests, i64::saturating_add);
            peak.join(&requests, i64::max);
            if is_a_sidecar {
                self.requests = requests;
                self.host_ports.extend(host_ports);
            }
        }
        for container in containers {
            self.requests.join(&container.requests, i64::saturating_add);
            self.host_ports.extend(container.host_ports);
        }
        self.requests.join(&peak, i64::max);
        self.requests.join(of_the_pod, |_, of_the_pod| of_the_pod);
        self.requests.join(overhead, i64::saturating_add);
        self.requests.set(Resources::PODS, 1);
        self.host_ports.retain(|one| one.port > 0);
        self.scheduler = self.scheduler.replace("default-scheduler", "");
        self.shared()
    }

    /// For a pod of a snapshot file.
    pub(super) fn deserialize_shared<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Arc<Self>>, D::Error> {
        Ok(Option::<Needs>::deserialize(from)?.map(Needs::shared))
    }

    fn shared(self) -> Arc<Self> {
        KNOWN.with_borrow_mut(|known| {
            known.get(&self).cloned().unwrap_or_else(|| {
                let new = Arc::new(self);
                known.insert(Arc::clone(&new));
                new
            })
        })
    }
}

impl NodeChoice {
    pub fn admits(&self, name: &str, labels: &Labels) -> bool {
        let holds = |term: &NodeTerm| {
            let is_named = || term.fields.matches(&Labels::from_iter([("metadata.name", name)]));
            // An empty term matches no node.
            !(term.labels.is_empty() && term.fields.is_empty())
                && term.labels.matches(labels)
                && (term.fields.is_empty() || is_named())
        };
        self.labels.matches(labels) && (self.terms.is_empty() || self.terms.iter().any(holds))
    }
}

impl PodTerm {
    pub fn selects_namespaces_by_label(&self) -> bool {
        self.namespace_selector.as_ref().is_some_and(|selector| !selector.is_empty())
    }
}

impl Toleration {
    pub fn covers(&self, key: &str, value: &str, effect: &str) -> bool {
        let order = || Some(value.parse::<i64>().ok()?.cmp(&self.value.parse().ok()?));
        (self.effect.is_empty() || self.effect == effect)
            && (self.key.is_empty() || self.key == key)
            && match self.operator.as_str() {
                "Exists" => true,
                "Gt" => order().is_some_and(std::cmp::Ordering::is_gt),
                "Lt" => order().is_some_and(std::cmp::Ordering::is_lt),
                _ => self.value == value,
            }
    }
}

impl HostPort {
    pub fn collides_with(&self, other: &HostPort) -> bool {
        let is_any = |ip: &str| matches!(ip, "" | "0.0.0.0");
        let [own, others] =
            [self, other].map(|one| if one.protocol.is_empty() { "TCP" } else { &one.protocol });
        self.port == other.port
            && own == others
            && (is_any(&self.ip) || is_any(&other.ip) || self.ip == other.ip)
    }
}
