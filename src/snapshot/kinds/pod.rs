//! A pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Shape, Tree, fields, mask, record, records};
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::images::images;
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{env, variant};
use crate::snapshot::read_needs::{POD_SPEC, needs};
use crate::snapshot::{Image, Meta, Needs, Node};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Pod {
    pub meta: Meta,
    /// `spec.nodeName`; empty while unbound.
    pub node: String,
    pub phase: PodPhase,
    /// The `Ready` condition, which is what disruption budgets go by.
    pub ready_condition: bool,
    /// The scheduler's message, while it finds no node.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unschedulable: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unschedulable_since: Option<Timestamp>,
    pub tolerates_the_cordon: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    pub has_empty_dir: bool,
    /// A container (not an init container) has a limit or request that [`Pod::is_gpu_resource`].
    pub requests_gpu: bool,
    /// Names of its ResourceClaims: `spec.resourceClaims[].resourceClaimName` and
    /// `status.resourceClaimStatuses[].resourceClaimName`.
    pub resource_claims: Vec<String>,
    /// Names of its PersistentVolumeClaims.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volume_claims: Vec<String>,
    /// `None` if its spec cannot be read so far, and in a snapshot file that was saved without them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Arc<Needs>>,
    /// From `status.containerStatuses`.
    pub containers: Vec<Container>,
    /// One for each of `spec.initContainers` or `status.initContainerStatuses`, joined by name.
    pub init_containers: Vec<Container>,
    /// The first non-empty value, init containers first, of each variable that some actor reads.
    pub env: BTreeMap<String, String>,
    /// Only of a driver's pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl Pod {
    pub fn is_gpu_resource(name: &str) -> bool {
        name.starts_with("nvidia.com/gpu") || name.starts_with("nvidia.com/mig-")
    }

    /// An empty key or effect matches any.
    pub fn toleration_covers_the_cordon(key: &str, effect: &str) -> bool {
        matches!(key, "" | Node::CORDON_TAINT) && matches!(effect, "" | "NoSchedule")
    }

    /// The container that waits for a reason which no amount of waiting ends.
    pub fn failing_container(&self) -> Option<&Container> {
        const LASTING: [&str; 5] = [
            "CrashLoopBackOff",
            "ImagePullBackOff",
            "ErrImagePull",
            "InvalidImageName",
            "CreateContainerConfigError",
        ];
        self.init_containers
            .iter()
            .chain(&self.containers)
            .find(|one| LASTING.contains(&one.waiting.as_str()))
    }

    /// Ready as the upgrade controller means it.
    pub fn is_ready(&self) -> bool {
        self.phase == PodPhase::Running
            && !self.containers.is_empty()
            && self.containers.iter().all(|container| container.ready)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    pub fn is_running_or_pending(&self) -> bool {
        matches!(self.phase, PodPhase::Running | PodPhase::Pending)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum PodPhase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub ready: bool,
    pub restarts: u32,
    /// `state.terminated` with exit code 0.
    pub completed: bool,
    /// `state.running.startedAt`.
    pub running_since: Option<Timestamp>,
    /// `state.waiting.reason`.
    pub waiting: String,
    /// How it last ended, unless that went well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Termination>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Termination {
    pub exit_code: i64,
    pub reason: String,
    /// The last lines of the termination message. A log's tail can hold a secret, so it is never saved.
    #[serde(skip)]
    pub message: String,
    pub time: Option<Timestamp>,
}

impl Termination {
    /// `None` for an exit code of 0.
    pub fn of(exit_code: i64, reason: &str, message: &str, time: Option<Timestamp>) -> Option<Box<Self>> {
        let message = mask(message);
        let lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
        let mut last: Vec<String> =
            lines.rev().take(2).map(|line| line.chars().take(300).collect()).collect();
        last.reverse();
        let failure = Termination { exit_code, reason: reason.to_owned(), message: last.join(" "), time };
        (exit_code != 0).then(|| failure.into())
    }
}

const TERMINATED: Shape = record!["exitCode", "reason", "message", "finishedAt"];

const STATUSES: Shape = records![
    "name", "ready", "restartCount",
    "state": record![
        "running": record!["startedAt"], "waiting": record!["reason"], "terminated": TERMINATED,
    ],
    "lastState": record!["terminated": TERMINATED],
];

impl KindView for Pod {
    const FIELDS: Fields = fields![
        "spec": POD_SPEC,
    "status": record![
            "phase", "startTime", "conditions": CONDITIONS, "containerStatuses": STATUSES, "initContainerStatuses": STATUSES,
            "resourceClaimStatuses": records!["resourceClaimName"],
        ],
    ];
    const NODE: Option<fn(&Self) -> &str> = Some(|pod| &pod.node);
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let (spec, status) = (object.at("spec"), object.at("status"));
        let claim_name = |claim| Tree::at(claim, "resourceClaimName").text();
        let mut resource_claims = spec.at("resourceClaims").each(claim_name)?;
        resource_claims.extend(status.at("resourceClaimStatuses").each(claim_name)?);
        resource_claims.retain(|name| !name.is_empty());
        let conditions = status.at("conditions").each(condition)?;
        let is =
            |kind: &str, status: &str| conditions.iter().find(|one| one.kind == kind && one.status == status);
        let unscheduled = is("PodScheduled", "False");
        let tolerates =
            |one: &Tree| Pod::toleration_covers_the_cordon(one.at("key").peek(), one.at("effect").peek());
        let mut volume_claims =
            spec.at("volumes").each(|one| one.at("persistentVolumeClaim.claimName").text())?;
        volume_claims.retain(|name| !name.is_empty());
        Ok(Pod {
            volume_claims,
            needs: needs(spec, meta.is_a_daemons()).ok(),
            meta,
            unschedulable: unscheduled.map(|one| one.message.clone()).unwrap_or_default(),
            unschedulable_since: unscheduled.and_then(|one| one.since),
            tolerates_the_cordon: spec.at("tolerations").items()?.iter().any(tolerates),
            start_time: status.at("startTime").time_if_shown()?,
            finalizers: object.at("metadata.finalizers").each(Tree::text)?,
            node: spec.at("nodeName").text()?,
            phase: variant(status.at("phase"))?,
            ready_condition: is("Ready", "True").is_some(),
            has_empty_dir: spec
                .at("volumes")
                .each(|volume| volume.at("emptyDir").is_present())?
                .contains(&true),
            requests_gpu: spec.at("containers").each(requests_gpu)?.contains(&true),
            resource_claims,
            containers: status.at("containerStatuses").each(container)?,
            init_containers: init_containers(object)?,
            env: env(spec)?,
            images: images(spec)?,
        })
    }
}

fn requests_gpu(container: &Tree) -> Read<'_, bool> {
    let resources = container.at("resources");
    let mut named = resources.at("limits").strings()?.chain(resources.at("requests").strings()?);
    Ok(named.any(|(name, _)| Pod::is_gpu_resource(name)))
}

fn container(status: &Tree) -> Read<'_, Container> {
    let ended = match status.at("state.terminated") {
        Tree::Null => status.at("lastState.terminated"),
        ended => ended,
    };
    let (reason, message) = (ended.at("reason").peek(), ended.at("message").peek());
    Ok(Container {
        failure: Termination::of(
            ended.at("exitCode").integer()?,
            reason,
            message,
            ended.at("finishedAt").time_if_shown()?,
        ),
        name: status.at("name").text()?,
        ready: status.at("ready").flag()?,
        restarts: status.at("restartCount").count()?,
        completed: status.at("state.terminated").optional(|end| end.at("exitCode").integer())? == Some(0),
        running_since: status.at("state.running.startedAt").time()?,
        waiting: status.at("state.waiting.reason").text()?,
    })
}

fn init_containers(pod: &Tree) -> Read<'_, Vec<Container>> {
    let mut reported = pod.at("status.initContainerStatuses").each(container)?;
    let mut containers = pod.at("spec.initContainers").each(|declared| {
        let name = declared.at("name").text()?;
        Ok(match reported.iter().position(|status| status.name == name) {
            Some(at) => reported.remove(at),
            None => Container { name, ..Container::default() },
        })
    })?;
    containers.append(&mut reported);
    Ok(containers)
}
