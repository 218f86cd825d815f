//! The fields that are read, under their numbers in Kubernetes' `generated.proto` files.
//!
//! A `Bytes` field points into the received buffer, so text that is then dropped or interned is never
//! copied. A `required` message is simply empty when it is absent.

use bytes::Bytes;
use prost::Message;

#[derive(Message)]
pub(super) struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    pub raw: Bytes,
}

#[derive(Message)]
pub(super) struct TypeMeta {
    #[prost(string, tag = "2")]
    pub kind: String,
}

#[derive(Message)]
pub(super) struct Status {
    #[prost(string, tag = "3")]
    pub message: String,
}

#[derive(Message)]
pub(super) struct ListMeta {
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(string, tag = "3")]
    pub continue_token: String,
}

#[derive(Message)]
pub(super) struct Time {
    #[prost(int64, optional, tag = "1")]
    pub seconds: Option<i64>,
}

/// One pair of a map.
#[derive(Message)]
pub(super) struct Entry {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

#[derive(Message)]
pub(super) struct ObjectMeta {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub namespace: String,
    #[prost(string, tag = "5")]
    pub uid: String,
    #[prost(string, tag = "6")]
    pub version: String,
    #[prost(message, optional, tag = "8")]
    pub created: Option<Time>,
    #[prost(message, optional, tag = "9")]
    pub deleted: Option<Time>,
    #[prost(message, repeated, tag = "11")]
    pub labels: Vec<Entry>,
    #[prost(message, repeated, tag = "12")]
    pub annotations: Vec<Entry>,
    #[prost(message, repeated, tag = "13")]
    pub owners: Vec<OwnerReference>,
    #[prost(bytes = "bytes", repeated, tag = "14")]
    pub finalizers: Vec<Bytes>,
    #[prost(message, repeated, tag = "17")]
    pub managed_fields: Vec<ManagedFieldsEntry>,
}

#[derive(Message)]
pub(super) struct OwnerReference {
    #[prost(string, tag = "1")]
    pub kind: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub uid: String,
    #[prost(string, tag = "5")]
    pub api_version: String,
    #[prost(bool, tag = "6")]
    pub controller: bool,
}

#[derive(Message)]
pub(super) struct ManagedFieldsEntry {
    #[prost(bytes = "bytes", tag = "1")]
    pub manager: Bytes,
    #[prost(message, optional, tag = "4")]
    pub time: Option<Time>,
    #[prost(message, required, tag = "7")]
    pub fields: Fields,
    #[prost(bytes = "bytes", tag = "8")]
    pub subresource: Bytes,
}

#[derive(Message)]
pub(super) struct Fields {
    #[prost(bytes = "bytes", tag = "1")]
    pub json: Bytes,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(message, required, tag = "1")]
    pub metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    pub spec: NodeSpec,
    #[prost(message, required, tag = "3")]
    pub status: NodeStatus,
}

#[derive(Message)]
pub(super) struct NodeSpec {
    #[prost(bool, tag = "4")]
    pub unschedulable: bool,
    #[prost(message, repeated, tag = "5")]
    pub taints: Vec<Taint>,
}

#[derive(Message)]
pub(super) struct Taint {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
    #[prost(string, tag = "3")]
    pub effect: String,
    #[prost(message, optional, tag = "4")]
    pub time_added: Option<Time>,
}

#[derive(Message)]
pub(super) struct NodeStatus {
    #[prost(message, repeated, tag = "1")]
    pub capacity: Vec<Entry>,
    #[prost(message, repeated, tag = "2")]
    pub allocatable: Vec<Entry>,
    #[prost(message, repeated, tag = "4")]
    pub conditions: Vec<Condition>,
    #[prost(message, required, tag = "7")]
    pub node_info: NodeSystemInfo,
}

#[derive(Message)]
pub(super) struct NodeSystemInfo {
    #[prost(string, tag = "3")]
    pub boot_id: String,
}

#[derive(Message)]
pub(super) struct Quantity {
    #[prost(string, tag = "1")]
    pub text: String,
}

/// Of a node or a pod.
#[derive(Message)]
pub(super) struct Condition {
    #[prost(bytes = "bytes", tag = "1")]
    pub kind: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub status: Bytes,
    #[prost(message, optional, tag = "4")]
    pub since: Option<Time>,
    #[prost(bytes = "bytes", tag = "5")]
    pub reason: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    pub message: Bytes,
}

#[derive(Message)]
pub(super) struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    pub spec: PodSpec,
    #[prost(message, required, tag = "3")]
    pub status: PodStatus,
}

#[derive(Message)]
pub(super) struct PodSpec {
    #[prost(message, repeated, tag = "1")]
    pub volumes: Vec<Volume>,
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<Container>,
    #[prost(bytes = "bytes", tag = "3")]
    pub restart_policy: Bytes,
    #[prost(message, repeated, tag = "7")]
    pub node_selector: Vec<Entry>,
    #[prost(string, tag = "10")]
    pub node: String,
    #[prost(bytes = "bytes", tag = "18")]
    pub affinity: Bytes,
    #[prost(bytes = "bytes", tag = "19")]
    pub scheduler: Bytes,
    #[prost(int32, tag = "25")]
    pub priority: i32,
    #[prost(bytes = "bytes", tag = "31")]
    pub preemption_policy: Bytes,
    #[prost(message, repeated, tag = "32")]
    pub overhead: Vec<Entry>,
    #[prost(bytes = "bytes", repeated, tag = "33")]
    pub spread: Vec<Bytes>,
    #[prost(message, required, tag = "40")]
    pub resources: ResourceRequirements,
    #[prost(message, repeated, tag = "20")]
    pub init_containers: Vec<Container>,
    #[prost(message, repeated, tag = "22")]
    pub tolerations: Vec<Toleration>,
    #[prost(message, repeated, tag = "39")]
    pub resource_claims: Vec<PodResourceClaim>,
}

#[derive(Message)]
pub(super) struct Toleration {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub operator: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub value: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub effect: Bytes,
}

#[derive(Message)]
pub(super) struct Volume {
    #[prost(message, required, tag = "2")]
    pub source: VolumeSource,
}

#[derive(Message)]
pub(super) struct VolumeSource {
    #[prost(message, optional, tag = "2")]
    pub empty_dir: Option<EmptyDir>,
    #[prost(message, optional, tag = "10")]
    pub claim: Option<ClaimSource>,
}

#[derive(Message)]
pub(super) struct EmptyDir {
    #[prost(bytes = "bytes", tag = "1")]
    pub medium: Bytes,
}

#[derive(Message)]
pub(super) struct ClaimSource {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Message)]
pub(super) struct Port {
    #[prost(uint32, tag = "2")]
    pub host_port: u32,
    #[prost(bytes = "bytes", tag = "4")]
    pub protocol: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub host_ip: Bytes,
}

#[derive(Message)]
pub(super) struct Container {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub image: Bytes,
    #[prost(message, repeated, tag = "7")]
    pub env: Vec<Entry>,
    #[prost(message, required, tag = "8")]
    pub resources: ResourceRequirements,
    #[prost(message, repeated, tag = "6")]
    pub ports: Vec<Port>,
    #[prost(bytes = "bytes", tag = "24")]
    pub restart_policy: Bytes,
}

#[derive(Message)]
pub(super) struct ResourceRequirements {
    #[prost(message, repeated, tag = "1")]
    pub limits: Vec<Entry>,
    #[prost(message, repeated, tag = "2")]
    pub requests: Vec<Entry>,
}

#[derive(Message)]
pub(super) struct PodResourceClaim {
    #[prost(string, tag = "3")]
    pub claim_name: String,
}

#[derive(Message)]
pub(super) struct PodStatus {
    #[prost(bytes = "bytes", tag = "1")]
    pub phase: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<Condition>,
    #[prost(message, optional, tag = "7")]
    pub started: Option<Time>,
    #[prost(message, repeated, tag = "8")]
    pub containers: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    pub init_containers: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "15")]
    pub resource_claims: Vec<PodResourceClaimStatus>,
}

#[derive(Message)]
pub(super) struct PodResourceClaimStatus {
    #[prost(string, tag = "2")]
    pub claim_name: String,
}

#[derive(Message)]
pub(super) struct ContainerStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub state: ContainerState,
    #[prost(message, required, tag = "3")]
    pub last_state: ContainerState,
    #[prost(bool, tag = "4")]
    pub ready: bool,
    #[prost(int32, tag = "5")]
    pub restarts: i32,
}

#[derive(Message)]
pub(super) struct ContainerState {
    #[prost(message, required, tag = "1")]
    pub waiting: Waiting,
    #[prost(message, required, tag = "2")]
    pub running: Running,
    #[prost(message, optional, tag = "3")]
    pub terminated: Option<Terminated>,
}

#[derive(Message)]
pub(super) struct Waiting {
    #[prost(string, tag = "1")]
    pub reason: String,
}

#[derive(Message)]
pub(super) struct Running {
    #[prost(message, optional, tag = "1")]
    pub started: Option<Time>,
}

#[derive(Message)]
pub(super) struct Terminated {
    #[prost(int32, tag = "1")]
    pub exit_code: i32,
    #[prost(bytes = "bytes", tag = "3")]
    pub reason: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub message: Bytes,
    #[prost(message, optional, tag = "5")]
    pub started: Option<Time>,
    #[prost(message, optional, tag = "6")]
    pub finished: Option<Time>,
}
