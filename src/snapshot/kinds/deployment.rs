//! A Deployment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, PRESENCE, Read, Shape, Tree, fields, record, records};
use crate::snapshot::amount::amount;
use crate::snapshot::condition::{CONDITIONS, condition};
use crate::snapshot::kind::KindView;
use crate::snapshot::read::{SELECTOR, TEMPLATE, env, labels, selector};
use crate::snapshot::{Amount, Condition, FIELD_MANAGER, Labels, Meta, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Deployment {
    pub meta: Meta,
    /// Empty if it is not known.
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub selector: Selector,
    /// `spec.template.metadata.labels`.
    pub pod_labels: Labels,
    /// As [`Pod::env`], of the template.
    pub env: BTreeMap<String, String>,
    /// `status.readyReplicas`.
    pub ready_replicas: u32,
    pub replicas: u32,
    /// When its `Available` condition became false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable_since: Option<Timestamp>,
    /// With one replica, its strategy starts the new pod before it stops the old one.
    pub surges: bool,
    /// It is not paused, and has rolled out its template.
    pub is_settled: bool,
    /// It is not paused, and has pods of an earlier template.
    pub is_rolling: bool,
    /// Its template mounts, with no claim, a disk that only one node can attach.
    pub has_inline_disk: bool,
    /// Its template names a node, so no scheduler is asked.
    pub is_pinned: bool,
    /// The annotation of its template that `kubectl rollout restart` sets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_at: Option<String>,
    /// That annotation is the work of `--surge`, which writes nothing else to a Deployment.
    pub was_surged: bool,
    /// Its `ReplicaFailure` condition, while the API server refuses its new pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Box<Condition>>,
    /// Its rollout has made no progress within `progressDeadlineSeconds`.
    pub has_missed_its_deadline: bool,
}

impl Deployment {
    pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

    pub fn restart_time(&self) -> Option<Timestamp> {
        self.restarted_at.as_ref()?.parse().ok()
    }
}

const INLINE_DISKS: Shape = records![
    "awsElasticBlockStore": PRESENCE, "azureDisk": PRESENCE, "cinder": PRESENCE, "fc": PRESENCE,
    "gcePersistentDisk": PRESENCE, "iscsi": PRESENCE, "rbd": PRESENCE, "vsphereVolume": PRESENCE,
];

fn condition_with(deployment: &Tree, kind: &str, is_true: bool) -> Option<Condition> {
    let conditions = deployment.at("status.conditions").each(condition).ok()?;
    conditions.into_iter().find(|one| one.kind == kind && one.is_true() == is_true)
}

impl KindView for Deployment {
    const FIELDS: Fields = fields![
        "spec": record![
            "template": TEMPLATE, "template": record!["spec": record!["volumes": INLINE_DISKS]], "replicas", "paused",
            "selector": SELECTOR,
            "strategy": record!["type", "rollingUpdate": record!["maxSurge", "maxUnavailable"]],
        ],
        "status": record!["readyReplicas", "replicas", "updatedReplicas", "observedGeneration", "conditions": CONDITIONS],
    ];

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let count = |path| object.at(path).count();
        let limit = |name| {
            object
                .at("spec.strategy.rollingUpdate")
                .at(name)
                .optional(amount)
                .map(|given| given.unwrap_or(Amount::Percent(25)))
        };
        let replicas = object.at("spec.replicas").optional(Tree::count)?.unwrap_or(1);
        let writers = object.at("metadata.managedFields").items()?;
        Ok(Deployment {
            replicas,
            selector: selector(object.at("spec.selector")).unwrap_or_default(),
            unavailable_since: condition_with(object, "Available", false).and_then(|one| one.since),
            refusal: condition_with(object, "ReplicaFailure", true).map(Box::new),
            has_missed_its_deadline: condition_with(object, "Progressing", false).is_some(),
            was_surged: writers.iter().any(|writer| writer.at("manager").peek() == FIELD_MANAGER),
            surges: object.at("spec.strategy.type").peek() != "Recreate"
                && limit("maxSurge")?.rounded_up(1) > 0
                && limit("maxUnavailable")?.rounded_down(1) == 0,
            is_settled: !object.at("spec.paused").flag()?
                && count("status.observedGeneration")? >= count("metadata.generation")?
                && [count("status.replicas")?, count("status.updatedReplicas")?] == [replicas; 2],
            is_rolling: !object.at("spec.paused").flag()? && count("status.replicas")? > count("status.updatedReplicas")?,
            has_inline_disk: object.at("spec.template.spec.volumes").items()?.iter().flat_map(Tree::members).any(|(source, _)| {
                matches!(INLINE_DISKS, Shape::List(Shape::Record(disks)) if disks.iter().any(|(disk, _)| *disk == source))
            }),
            is_pinned: !object.at("spec.template.spec.nodeName").peek().is_empty(),
            restarted_at: object
                .at("spec.template.metadata.annotations")
                .strings()?
                .next()
                .map(|(_, time)| time.to_owned()),
            meta,
            pod_labels: labels(object.at("spec.template.metadata.labels"))?,
            env: env(object.at("spec.template.spec"))?,
            ready_replicas: object.at("status.readyReplicas").count()?,
        })
    }
}
