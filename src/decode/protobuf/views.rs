//! Builds from protobuf messages the same views that their kinds build from JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use prost::Message;

use super::{ProtobufError, scheduling, wire};
use crate::decode::DecodeError;
use crate::fields::{Malformed, prune};
use crate::programs::{keeps_annotation, reads_env};
use crate::rules::upgrade::is_a_driver_pod;
use crate::snapshot::{
    Bit, Condition, Container, Gpus, Image, Kind, Meta, Node, OWNED_FIELDS, Owner, Pod, PodPhase,
    RestartPolicy, Shortfall, Taint, Termination, Writer, shared,
};

pub(super) fn node(node: wire::Node) -> Result<Node, ProtobufError> {
    let wire::Node { metadata, spec, status } = node;
    let bit = if spec.unschedulable { cordon(&metadata.managed_fields)? } else { Bit::default() };
    let last_write = |entry: &wire::ManagedFieldsEntry| {
        let written = time(&entry.time).filter(|_| entry.subresource.is_empty())?;
        Some((shared(&String::from_utf8_lossy(&entry.manager)), written))
    };
    let devices = Node::devices(status.allocatable.iter().filter_map(device));
    let node = Node {
        shortfalls: Shortfall::all(&Vec::from_iter(status.capacity.iter().filter_map(device)), &devices),
        finalizers: if time(&metadata.deleted).is_some() { finalizers(&metadata) } else { Vec::new() },
        last_writes: metadata.managed_fields.iter().filter_map(last_write).collect(),
        meta: meta(Kind::Node, metadata)?,
        bit,
        taints: spec.taints.into_iter().map(taint).collect(),
        conditions: status.conditions.iter().map(|one| condition(one).without_a_normal_message()).collect(),
        gpus: Gpus { capacity: gpus(&status.capacity), allocatable: gpus(&status.allocatable) },
        devices,
        allocatable: scheduling::resources(&status.allocatable).unwrap_or_default(),
        boot_id: status.node_info.boot_id,
        unread: Vec::new(),
    };
    Ok(node.with_its_kept_writers())
}

fn device(entry: &wire::Entry) -> Option<(&str, String)> {
    let name = str::from_utf8(&entry.key).ok().filter(|name| name.contains('/'))?;
    Some((name, wire::Quantity::decode(entry.value.clone()).ok()?.text))
}

fn gpus(resources: &[wire::Entry]) -> u32 {
    let gpus = resources.iter().filter(|entry| Gpus::is_resource(&String::from_utf8_lossy(&entry.key)));
    Gpus::total(gpus.filter_map(|entry| Some(wire::Quantity::decode(entry.value.clone()).ok()?.text)))
}

fn cordon(managed_fields: &[wire::ManagedFieldsEntry]) -> Result<Bit, ProtobufError> {
    let mut owners = Vec::new();
    for wire::ManagedFieldsEntry { manager, time: written, fields, .. } in managed_fields {
        if fields.json.is_empty() {
            continue;
        }
        let manager = String::from_utf8_lossy(manager).into_owned();
        let mut json = serde_json::Deserializer::from_slice(&fields.json);
        let fields = prune(OWNED_FIELDS, &mut json).map_err(DecodeError::from)?;
        let malformed = |Malformed { field, expected }| DecodeError::Field {
            object: format!("the managedFields entry of {manager}"),
            field: format!("fieldsV1{}", fields.path_to(field).unwrap_or_default()),
            expected,
        };
        owners.extend(Writer::of(Kind::Node, manager.clone(), time(written), &fields).map_err(malformed)?);
    }
    Ok(Bit::set_by(owners))
}

fn taint(taint: wire::Taint) -> Taint {
    Taint { time_added: time(&taint.time_added), key: taint.key, value: taint.value, effect: taint.effect }
}

fn condition(condition: &wire::Condition) -> Condition {
    Condition {
        kind: String::from_utf8_lossy(&condition.kind).into_owned(),
        status: String::from_utf8_lossy(&condition.status).into_owned(),
        reason: String::from_utf8_lossy(&condition.reason).into_owned(),
        message: crate::fields::mask(&String::from_utf8_lossy(&condition.message)).into_owned(),
        since: time(&condition.since),
    }
}

pub(super) fn pod(pod: wire::Pod) -> Result<Pod, ProtobufError> {
    let wire::Pod { metadata, spec, status } = pod;
    let mut resources =
        spec.containers.iter().flat_map(|c| c.resources.limits.iter().chain(&c.resources.requests));
    let declared_claims = spec.resource_claims.iter().map(|claim| &claim.claim_name);
    let claims = declared_claims.chain(status.resource_claims.iter().map(|claim| &claim.claim_name));
    let ready = status.conditions.iter().find(|condition| condition.kind == "Ready");
    let unscheduled =
        status.conditions.iter().find(|one| one.kind == "PodScheduled" && one.status == "False");
    let tolerates = |one: &wire::Toleration| {
        Pod::toleration_covers_the_cordon(
            &String::from_utf8_lossy(&one.key),
            &String::from_utf8_lossy(&one.effect),
        )
    };
    let (finalizers, meta) = (finalizers(&metadata), meta(Kind::Pod, metadata)?);
    Ok(Pod {
        finalizers,
        images: if is_a_driver_pod(&meta.labels) { images(&spec) } else { Vec::new() },
        needs: scheduling::needs(&spec, meta.is_a_daemons()),
        volume_claims: spec
            .volumes
            .iter()
            .filter_map(|one| Some(one.source.claim.as_ref()?.name.clone()))
            .collect(),
        start_time: time(&status.started),
        unschedulable: unscheduled.map(|one| condition(one).message).unwrap_or_default(),
        unschedulable_since: unscheduled.and_then(|one| condition(one).since),
        tolerates_the_cordon: spec.tolerations.iter().any(tolerates),
        restart_policy: RestartPolicy::named(&spec.restart_policy),
        meta,
        phase: match &status.phase[..] {
            b"Pending" => PodPhase::Pending,
            b"Running" => PodPhase::Running,
            b"Succeeded" => PodPhase::Succeeded,
            b"Failed" => PodPhase::Failed,
            _ => PodPhase::Unknown,
        },
        ready_condition: ready.is_some_and(|ready| ready.status == "True"),
        ready_changed_at: ready.and_then(|ready| time(&ready.since)),
        has_empty_dir: spec.volumes.iter().any(|volume| volume.source.empty_dir.is_some()),
        requests_gpu: resources.any(|resource| Pod::is_gpu_resource(&String::from_utf8_lossy(&resource.key))),
        resource_claims: claims.filter(|name| !name.is_empty()).cloned().collect(),
        containers: status.containers.into_iter().map(container).collect(),
        init_containers: init_containers(&spec.init_containers, status.init_containers),
        env: env(&spec),
        node: spec.node,
    })
}

fn finalizers(metadata: &wire::ObjectMeta) -> Vec<String> {
    metadata.finalizers.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}

fn container(status: wire::ContainerStatus) -> Container {
    let failure = |end: &wire::Terminated| {
        let [reason, message] = [&end.reason, &end.message].map(|text| String::from_utf8_lossy(text));
        Termination::of(end.exit_code.into(), &reason, &message, time(&end.started), time(&end.finished))
    };
    Container {
        failure: status.state.terminated.as_ref().or(status.last_state.terminated.as_ref()).and_then(failure),
        name: status.name,
        ready: status.ready,
        restarts: status.restarts.try_into().unwrap_or_default(),
        completed: status.state.terminated.is_some_and(|end| end.exit_code == 0),
        running_since: time(&status.state.running.started),
        waiting: status.state.waiting.reason,
    }
}

fn init_containers(declared: &[wire::Container], mut reported: Vec<wire::ContainerStatus>) -> Vec<Container> {
    let mut containers = Vec::with_capacity(declared.len());
    for wire::Container { name, .. } in declared {
        containers.push(match reported.iter().position(|status| status.name == *name) {
            Some(at) => container(reported.remove(at)),
            None => Container { name: name.clone(), ..Container::default() },
        });
    }
    containers.extend(reported.into_iter().map(container));
    containers
}

fn images(spec: &wire::PodSpec) -> Vec<Image> {
    spec.containers.iter().map(|one| Image::new(&one.name, &String::from_utf8_lossy(&one.image))).collect()
}

fn env(spec: &wire::PodSpec) -> BTreeMap<String, String> {
    let variables = spec.init_containers.iter().chain(&spec.containers).flat_map(|container| &container.env);
    let mut env = BTreeMap::new();
    for (name, value) in variables.map(pair).filter(|(name, value)| !value.is_empty() && reads_env(name)) {
        env.entry(name.into_owned()).or_insert_with(|| value.into_owned());
    }
    env
}

fn meta(kind: Kind, metadata: wire::ObjectMeta) -> Result<Meta, ProtobufError> {
    if metadata.name.is_empty() {
        return Err(ProtobufError::Framing("an object has no name"));
    }
    let annotations =
        metadata.annotations.iter().map(pair).filter(|(key, value)| keeps_annotation(kind, key, value));
    Ok(Meta {
        kind,
        namespace: metadata.namespace,
        name: metadata.name,
        uid: metadata.uid,
        resource_version: metadata.version,
        creation_timestamp: time(&metadata.created),
        deletion_timestamp: time(&metadata.deleted),
        has_finalizers: !metadata.finalizers.is_empty(),
        labels: metadata.labels.iter().map(pair).collect(),
        annotations: annotations.collect(),
        owners: metadata.owners.into_iter().map(owner).collect(),
    })
}

fn owner(reference: wire::OwnerReference) -> Owner {
    let wire::OwnerReference { api_version, kind, name, uid, controller } = reference;
    Owner { api_version, kind, name, uid, controller }
}

fn pair(entry: &wire::Entry) -> (Cow<'_, str>, Cow<'_, str>) {
    (String::from_utf8_lossy(&entry.key), String::from_utf8_lossy(&entry.value))
}

/// Where JSON has `null`, protobuf has an empty message.
fn time(time: &Option<wire::Time>) -> Option<Timestamp> {
    Timestamp::from_second(time.as_ref()?.seconds?).ok()
}
