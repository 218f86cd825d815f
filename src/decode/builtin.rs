//! The views of Kubernetes' own kinds.

use std::collections::BTreeMap;

use super::common::{condition, labels, ready_condition, selector, variant};
use super::tree::{Read, Tree};
use super::writer::bit;
use crate::actors::reads_env;
use crate::snapshot::{
    Budget, Condition, Container, DaemonSet, Deployment, Event, Kind, Lease, Meta, Node, ObjectRef, Pod,
    ResourceClaim, Revision, Taint,
};

pub(super) fn node(meta: Meta, object: &Tree) -> Read<'_, Node> {
    let mut conditions = Vec::new();
    for listed in object.at("status.conditions").items()? {
        if Node::CONDITIONS.contains(&listed.at("type").text()?.as_str()) {
            conditions.push(Condition { message: String::new(), ..condition(listed)? });
        }
    }
    Ok(Node {
        meta,
        bit: bit(Kind::Node, object)?,
        taints: object.at("spec.taints").each(taint)?,
        conditions,
    })
}

fn taint(taint: &Tree) -> Read<'_, Taint> {
    Ok(Taint {
        key: taint.at("key").text()?,
        value: taint.at("value").text()?,
        effect: taint.at("effect").text()?,
        time_added: taint.at("timeAdded").time_if_shown()?,
    })
}

pub(super) fn pod(meta: Meta, object: &Tree) -> Read<'_, Pod> {
    let (spec, status) = (object.at("spec"), object.at("status"));
    let claim_name = |claim| Tree::at(claim, "resourceClaimName").text();
    let mut resource_claims = spec.at("resourceClaims").each(claim_name)?;
    resource_claims.extend(status.at("resourceClaimStatuses").each(claim_name)?);
    resource_claims.retain(|name| !name.is_empty());
    Ok(Pod {
        meta,
        node: spec.at("nodeName").text()?,
        phase: variant(status.at("phase"))?,
        ready_condition: ready_condition(object)?
            .map(condition)
            .transpose()?
            .is_some_and(|ready| ready.is_true()),
        has_empty_dir: spec.at("volumes").each(|volume| volume.at("emptyDir").is_present())?.contains(&true),
        requests_gpu: spec.at("containers").each(requests_gpu)?.contains(&true),
        resource_claims,
        containers: status.at("containerStatuses").each(container)?,
        init_containers: init_containers(object)?,
        env: env(spec)?,
    })
}

fn requests_gpu(container: &Tree) -> Read<'_, bool> {
    let resources = container.at("resources");
    let mut named = resources.at("limits").strings()?.chain(resources.at("requests").strings()?);
    Ok(named.any(|(name, _)| Pod::is_gpu_resource(name)))
}

fn container(status: &Tree) -> Read<'_, Container> {
    Ok(Container {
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

fn env(pod_spec: &Tree) -> Read<'_, BTreeMap<String, String>> {
    let mut env = BTreeMap::new();
    for container in pod_spec.at("initContainers").items()?.iter().chain(pod_spec.at("containers").items()?) {
        for variable in container.at("env").items()? {
            let name = variable.at("name").text()?;
            if reads_env(&name)
                && let value = variable.at("value").text()?
                && !value.is_empty()
            {
                env.entry(name).or_insert(value);
            }
        }
    }
    Ok(env)
}

pub(super) fn event(meta: Meta, object: &Tree) -> Read<'_, Event> {
    let (involved, name) =
        (object.at("involvedObject.kind").text()?, object.at("involvedObject.name").text()?);
    let kind = [Kind::Node, Kind::Pool].into_iter().find(|kind| kind.resource().kind == involved);
    let time = |field| object.at(field).time_if_shown();
    Ok(Event {
        meta,
        about: kind
            .map(|kind| ObjectRef { kind, namespace: String::new(), name }.argument())
            .unwrap_or_default(),
        about_uid: object.at("involvedObject.uid").text()?,
        reason: object.at("reason").text()?,
        message: object.at("message").text()?,
        source: match object.at("reportingComponent").text()? {
            component if component.is_empty() => object.at("source.component").text()?,
            component => component,
        },
        time: time("lastTimestamp")?.or(time("eventTime")?).or(time("firstTimestamp")?),
    })
}

pub(super) fn deployment(meta: Meta, object: &Tree) -> Read<'_, Deployment> {
    Ok(Deployment {
        meta,
        pod_labels: labels(object.at("spec.template.metadata.labels"))?,
        env: env(object.at("spec.template.spec"))?,
        ready_replicas: object.at("status.readyReplicas").count()?,
    })
}

pub(super) fn daemon_set(meta: Meta, object: &Tree) -> Read<'_, DaemonSet> {
    Ok(DaemonSet {
        meta,
        match_labels: labels(object.at("spec.selector.matchLabels"))?,
        env: env(object.at("spec.template.spec"))?,
        desired: object.at("status.desiredNumberScheduled").count()?,
    })
}

pub(super) fn revision(meta: Meta, object: &Tree) -> Read<'_, Revision> {
    Ok(Revision { meta, revision: object.at("revision").integer()? })
}

pub(super) fn budget(meta: Meta, object: &Tree) -> Read<'_, Budget> {
    Ok(Budget {
        meta,
        selector: object.at("spec.selector").optional(selector)?,
        disruptions_allowed: object.at("status.disruptionsAllowed").integer()?,
        current_healthy: object.at("status.currentHealthy").integer()?,
        desired_healthy: object.at("status.desiredHealthy").integer()?,
        always_allows_unhealthy: object.at("spec.unhealthyPodEvictionPolicy").text()? == "AlwaysAllow",
    })
}

pub(super) fn lease(meta: Meta, object: &Tree) -> Read<'_, Lease> {
    Ok(Lease {
        meta,
        holder: object.at("spec.holderIdentity").text()?,
        renewed: object.at("spec.renewTime").time()?,
        duration_seconds: object.at("spec.leaseDurationSeconds").integer()?,
    })
}

pub(super) fn resource_claim(meta: Meta, object: &Tree) -> Read<'_, ResourceClaim> {
    let gpus = object.at("status.allocation.devices.results").each(|device| {
        Ok(device.at("driver").text()? == "gpu.nvidia.com" && !device.at("adminAccess").flag()?)
    })?;
    Ok(ResourceClaim { meta, has_gpu: gpus.contains(&true) })
}
