//! A core/v1 Event.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fields::{Fields, Read, Tree, fields, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::{Kind, Meta, ObjectRef};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Event {
    pub meta: Meta,
    /// A node's name, or `mcp/NAME`. Empty if it is about anything else.
    pub about: String,
    /// `involvedObject.uid`. The kubelet puts the node's name there.
    pub about_uid: String,
    pub reason: String,
    pub message: String,
    /// `reportingComponent`, else `source.component`.
    pub source: String,
    /// `lastTimestamp`, else `eventTime`, else `firstTimestamp`.
    pub time: Option<Timestamp>,
}

impl KindView for Event {
    const FIELDS: Fields = fields![
        "involvedObject": record!["kind", "name", "uid"], "reason", "message", "reportingComponent",
        "source": record!["component"], "lastTimestamp", "eventTime", "firstTimestamp",
    ];
    const NODE: Option<fn(&Self) -> &str> = Some(|event| &event.about);

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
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
}
