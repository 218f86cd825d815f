//! Reads a pod's [`Needs`] from its spec.

use std::sync::Arc;

use super::needs::{ContainerNeeds, HostPort, Needs, NodeChoice, NodeTerm, PodTerm, Spread, Toleration};
use super::read::{CONTAINERS, LABELS, SELECTOR, TERMS, labels, requirement, selector};
use super::{Resources, Selector};
use crate::fields::{Read, SCALARS, Shape, Tree, record, records};

pub(super) const NODE_TERMS: Shape =
    record!["nodeSelectorTerms": records!["matchExpressions": TERMS, "matchFields": TERMS]];
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const POD_TERMS: Shape = record![
    "requiredDuringSchedulingIgnoredDuringExecution": records![
        "labelSelector": SELECTOR, "namespaces": SCALARS, "namespaceSelector": SELECTOR, "topologyKey",
    ],
];

pub(super) const POD_SPEC: Shape = record![
    "nodeName", "containers": CONTAINERS, "initContainers": CONTAINERS,
    "terminationGracePeriodSeconds", "restartPolicy", "priority", "preemptionPolicy", "schedulerName", "nodeSelector": LABELS,
    "resources": record!["requests": Shape::Quantities], "overhead": Shape::Quantities,
    "tolerations": records!["key", "operator", "value", "effect"],
    "affinity": record![
        "nodeAffinity": record!["requiredDuringSchedulingIgnoredDuringExecution": NODE_TERMS],
        "podAffinity": POD_TERMS, "podAntiAffinity": POD_TERMS,
    ],
    "topologySpreadConstraints": records![
        "maxSkew", "topologyKey", "whenUnsatisfiable", "labelSelector": SELECTOR, "minDomains",
        "nodeAffinityPolicy", "nodeTaintsPolicy", "matchLabelKeys": SCALARS,
    ],
    "volumes": records!["emptyDir": record!["medium"], "persistentVolumeClaim": record!["claimName"]],
    "resourceClaims": records!["resourceClaimName"],
];

/// A DaemonSet's pod never moves, and the node that its affinity names would make its needs unique.
pub(super) fn needs(spec: &Tree, is_a_daemons: bool) -> Read<'_, Arc<Needs>> {
    let required = |kind| spec.at("affinity").at(kind).at(REQUIRED);
    let constraints = spec.at("topologySpreadConstraints").items()?.iter();
    let is_on_disk = |volume: &Tree| {
        volume.at("emptyDir").is_present().unwrap_or(false) && volume.at("emptyDir.medium").peek().is_empty()
    };
    let needs = Needs {
        nodes: NodeChoice {
            labels: Selector::from(&labels(spec.at("nodeSelector"))?),
            terms: if is_a_daemons { Vec::new() } else { node_terms(required("nodeAffinity"))? },
        },
        tolerations: spec.at("tolerations").each(toleration)?,
        affinity: required("podAffinity").each(pod_term)?,
        anti_affinity: required("podAntiAffinity").each(pod_term)?,
        spread: constraints
            .filter(|one| one.at("whenUnsatisfiable").peek() == "DoNotSchedule")
            .map(spread)
            .collect::<Result<_, _>>()?,
        priority: spec.at("priority").integer()?.try_into().unwrap_or_default(),
        never_preempts: spec.at("preemptionPolicy").peek() == "Never",
        scheduler: spec.at("schedulerName").text()?,
        has_scratch_on_disk: spec.at("volumes").items()?.iter().any(is_on_disk),
        ..Needs::default()
    };
    let containers = [spec.at("initContainers").each(container)?, spec.at("containers").each(container)?];
    Ok(needs.with_containers(
        containers,
        &resources(spec.at("resources.requests"))?,
        &resources(spec.at("overhead"))?,
    ))
}

pub(super) fn resources(map: &Tree) -> Read<'_, Resources> {
    Resources::parse(map.strings()?).map_or_else(|| map.is_not("a map of quantities"), Ok)
}

fn container(container: &Tree) -> Read<'_, ContainerNeeds> {
    let port = |one| {
        let text = |field| Tree::at(one, field).text();
        Ok(HostPort { ip: text("hostIP")?, protocol: text("protocol")?, port: one.at("hostPort").count()? })
    };
    Ok(ContainerNeeds {
        requests: resources(container.at("resources.requests"))?,
        host_ports: container.at("ports").each(port)?,
        is_a_sidecar: container.at("restartPolicy").peek() == "Always",
    })
}

pub(super) fn node_terms(required: &Tree) -> Read<'_, Vec<NodeTerm>> {
    required.at("nodeSelectorTerms").each(|term| {
        let terms = |field| term.at(field).each(requirement).map(Selector);
        Ok(NodeTerm { labels: terms("matchExpressions")?, fields: terms("matchFields")? })
    })
}

pub(super) fn toleration(one: &Tree) -> Read<'_, Toleration> {
    let text = |field| one.at(field).text();
    Ok(Toleration {
        key: text("key")?,
        operator: text("operator")?,
        value: text("value")?,
        effect: text("effect")?,
    })
}

fn pod_term(term: &Tree) -> Read<'_, PodTerm> {
    Ok(PodTerm {
        pods: term.at("labelSelector").optional(selector)?,
        namespaces: term.at("namespaces").each(Tree::text)?,
        namespace_selector: term.at("namespaceSelector").optional(selector)?,
        topology_key: term.at("topologyKey").text()?,
    })
}

fn spread(one: &Tree) -> Read<'_, Spread> {
    Ok(Spread {
        pods: one.at("labelSelector").optional(selector)?,
        match_label_keys: one.at("matchLabelKeys").each(Tree::text)?,
        topology_key: one.at("topologyKey").text()?,
        max_skew: one.at("maxSkew").count()?,
        min_domains: one.at("minDomains").count()?,
        ignores_node_affinity: one.at("nodeAffinityPolicy").peek() == "Ignore",
        honors_taints: one.at("nodeTaintsPolicy").peek() == "Honor",
    })
}
