//! A core/v1 Event.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, mask, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::{ApiType, Kind, Meta, ObjectRef};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Event {
    pub meta: Meta,
    /// A node's name, `mcp/NAME`, or `KIND/NAME` with the kind in lower case. Empty, and so never kept, for
    /// what happened once to another of Kubernetes' own kinds and is no warning.
    pub about: String,
    /// `involvedObject.uid`. The kubelet puts the node's name there.
    pub about_uid: String,
    pub reason: String,
    pub message: String,
    /// `reportingComponent`, else `source.component`.
    pub source: String,
    /// When it last happened.
    pub time: Option<Timestamp>,
    pub first_time: Option<Timestamp>,
    /// 0 and 1 both mean once.
    pub count: u32,
    pub is_warning: bool,
}

impl Event {
    /// False for an Event of an earlier node of the same name.
    pub fn fits_the_uid_of(&self, node: &Meta) -> bool {
        ["", &node.name, &node.uid].contains(&self.about_uid.as_str())
    }
}

impl KindView for Event {
    const FIELDS: Fields = fields![
        "involvedObject": record!["apiVersion", "kind", "name", "uid"], "reason", "message", "reportingComponent",
        "source": record!["component"], "lastTimestamp", "eventTime", "firstTimestamp",
        "type", "count", "series": record!["count", "lastObservedTime"],
    ];
    const NODE: Option<fn(&Self) -> &str> = Some(|event| &event.about);

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let involved = object.at("involvedObject.kind").text()?;
        let name = object.at("involvedObject.name").text()?;
        let kind = [Kind::Node, Kind::Pool].into_iter().find(|kind| kind.resource().kind == involved);
        let time = |field| object.at(field).time_if_shown();
        let count_at = |field| object.at(field).count().unwrap_or_default();
        let count = count_at("count").max(count_at("series.count"));
        let is_warning = object.at("type").peek() == "Warning";
        let group = object.at("involvedObject.apiVersion").peek().split('/').next().unwrap_or_default();
        let is_worth_keeping = is_warning || count > 1 || ApiType::is_a_custom_group(group);
        Ok(Event {
            meta,
            about: match kind {
                Some(kind) => ObjectRef { kind, namespace: String::new(), name }.argument(),
                None if is_worth_keeping => format!("{}/{name}", involved.to_lowercase()),
                None => String::new(),
            },
            count,
            is_warning,
            first_time: time("firstTimestamp")?.or(time("eventTime")?),
            about_uid: object.at("involvedObject.uid").text()?,
            reason: object.at("reason").text()?,
            message: mask(&object.at("message").text()?).into_owned(),
            source: match object.at("reportingComponent").text()? {
                component if component.is_empty() => object.at("source.component").text()?,
                component => component,
            },
            time: time("series.lastObservedTime")?
                .or(time("lastTimestamp")?)
                .or(time("eventTime")?)
                .or(time("firstTimestamp")?),
        })
    }
}
