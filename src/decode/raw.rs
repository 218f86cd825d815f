//! An object whose kind need not be known yet.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::DecodeError;
use crate::fields::{Malformed, Read, Shape, Tree, prune};
use crate::programs::{keeps_annotation, reads_annotation, reads_env};
use crate::rules::upgrade::is_a_driver_pod;
use crate::snapshot::{ALL_FIELDS, ConfigMap, Generic, Kind, Object, ObjectRef, read_meta};

/// The fields that any view could need. Every JSON or YAML value deserializes as one.
#[derive(Debug)]
pub(crate) struct RawObject(Tree);

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        prune(Shape::Record(*ALL_FIELDS), deserializer).map(RawObject)
    }
}

impl RawObject {
    /// `None` for a kind that nodemaint does not read, and for an object that names none.
    pub fn kind(&self) -> Option<Kind> {
        Kind::identify(self.api_version(), self.kind_name())
    }

    pub fn api_version(&self) -> &str {
        self.0.at("apiVersion").peek()
    }

    pub fn kind_name(&self) -> &str {
        self.0.at("kind").peek()
    }

    pub fn name(&self) -> &str {
        self.0.at("metadata.name").peek()
    }

    /// Of all ConfigMaps, only two are any of our business.
    pub fn is_wanted_as(&self, kind: Kind) -> bool {
        kind != Kind::ConfigMap
            || (self.0.at("metadata.namespace").peek() == ConfigMap::NAMESPACE
                && [ConfigMap::NAME, ConfigMap::AUTOSCALER_STATUS].contains(&self.name()))
    }

    /// A list's token for its next page.
    pub fn continue_token(&self) -> &str {
        self.0.at("metadata.continue").peek()
    }

    /// Whether it has `status.nodeInfo`, which gives away a node that names no kind.
    pub fn has_node_info(&self) -> bool {
        self.0.at("status.nodeInfo").is_present().unwrap_or(false)
    }

    pub fn has_managed_fields(&self) -> bool {
        self.0.at("metadata.managedFields").items().is_ok_and(|entries| !entries.is_empty())
    }

    /// The latest of its times that cannot lie in the future, as a `deletionTimestamp` can.
    pub fn newest_time(&self) -> Option<Timestamp> {
        let own = ["metadata.creationTimestamp", "spec.renewTime", "lastTimestamp", "eventTime"];
        let listed = [
            ("metadata.managedFields", "time"),
            ("spec.taints", "timeAdded"),
            ("status.conditions", "lastTransitionTime"),
            ("status.conditions", "lastHeartbeatTime"),
            ("status.containerStatuses", "state.running.startedAt"),
            ("status.initContainerStatuses", "state.running.startedAt"),
        ];
        let in_lists = listed.into_iter().flat_map(|(list, field)| {
            self.0.at(list).items().unwrap_or_default().iter().map(move |item| item.at(field))
        });
        own.into_iter().map(|path| self.0.at(path)).chain(in_lists).filter_map(|time| time.time().ok()?).max()
    }

    /// As an object of any kind, whose type is given. `None` if its metadata cannot be read.
    pub fn generic(&self, type_name: &str) -> Option<Object> {
        let keeps = |key: &str, value: Option<&str>| value.is_some() && Generic::is_about_nodes(key);
        let mut meta = read_meta(Kind::Generic, self.0.at("metadata"), keeps).ok()?;
        meta.name = format!("{type_name}/{}", meta.name);
        Object::read(meta, &self.0).ok()
    }

    pub fn into_object(self, kind: Kind) -> Result<Object, DecodeError> {
        view(kind, &self.0).map_err(|Malformed { field, expected }| {
            let namespace = self.0.at("metadata.namespace").peek().to_owned();
            let object = match self.name() {
                "" => format!("a {}", kind.resource().kind),
                name => ObjectRef { kind, namespace, name: name.to_owned() }.to_string(),
            };
            // Only the name is required, so only it can be at fault without being there.
            let path = self.0.path_to(field).unwrap_or_else(|| ".metadata.name".to_owned());
            let field = path.strip_prefix('.').unwrap_or("it").to_owned();
            DecodeError::Field { object, field, expected }
        })
    }
}

/// What no program reads is dropped at once, so it costs no memory and never reaches a snapshot file.
fn view(kind: Kind, tree: &Tree) -> Read<'_, Object> {
    let keeps = |key: &str, value: Option<&str>| match value {
        Some(value) => keeps_annotation(kind, key, value),
        None => reads_annotation(key, ""),
    };
    let meta = read_meta(kind, tree.at("metadata"), keeps)?;
    let mut object = Object::read(meta, tree)?;
    if let Some(env) = object.env_mut() {
        env.retain(|name, _| reads_env(name));
    }
    drop_unread_images(&mut object);
    Ok(object)
}

/// Only a driver's images are read. A revision and a DaemonSet's selector have the labels of the pods.
fn drop_unread_images(object: &mut Object) {
    let (is_a_drivers, images) = match object {
        Object::Pod(pod) => (is_a_driver_pod(&pod.meta.labels), &mut pod.images),
        Object::ControllerRevision(revision) => {
            (is_a_driver_pod(&revision.meta.labels), &mut revision.images)
        }
        Object::DaemonSet(set) => {
            (is_a_driver_pod(&set.meta.labels) || is_a_driver_pod(&set.match_labels), &mut set.images)
        }
        _ => return,
    };
    if !is_a_drivers {
        *images = Vec::new();
    }
}
