//! What the API server saw.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::User;
use super::object::elements;
use super::wait::holds_within;

/// One request in the audit log. A field that does not apply is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Audited {
    /// Who authenticated.
    pub user: String,
    pub groups: Vec<String>,
    /// Whom they impersonated.
    pub as_user: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_extra: Value,
    pub verb: String,
    /// Such as `nodes` or `pods/eviction`.
    pub resource: String,
    pub name: String,
    pub uri: String,
    pub user_agent: String,
    pub code: u64,
}

pub(super) fn policy() -> Value {
    json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [
        {"level": "None", "users": [User::harness().name, "system:apiserver"]},
        {"level": "Metadata"},
    ]})
}

/// The answered requests that were logged after `offset`, each once.
pub(super) fn read(log: &Path, offset: u64) -> Vec<Audited> {
    let mut answered = Vec::new();
    // The server logs an answer only after it has sent it.
    holds_within(Duration::from_secs(5), || {
        let mut file = std::fs::File::open(log).unwrap();
        file.seek(SeekFrom::Start(offset)).unwrap();
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        let (mut open, mut seen) = (BTreeSet::new(), BTreeSet::new());
        answered.clear();
        for event in lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
            let id = text(&event["auditID"]);
            if event["stage"] == "RequestReceived" {
                open.insert(id);
            } else if (open.remove(&id) || event["responseStatus"]["code"] == 401) && seen.insert(id) {
                answered.push(parse(&event));
            }
        }
        open.is_empty()
    });
    answered
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn parse(event: &Value) -> Audited {
    let (user, impersonated, object) = (&event["user"], &event["impersonatedUser"], &event["objectRef"]);
    let resource = format!("{}/{}", text(&object["resource"]), text(&object["subresource"]));
    Audited {
        user: text(&user["username"]),
        groups: elements(&user["groups"]).iter().map(text).collect(),
        as_user: text(&impersonated["username"]),
        as_uid: text(&impersonated["uid"]),
        as_groups: elements(&impersonated["groups"]).iter().map(text).collect(),
        as_extra: impersonated["extra"].clone(),
        verb: text(&event["verb"]),
        resource: resource.trim_end_matches('/').to_owned(),
        name: text(&object["name"]),
        uri: text(&event["requestURI"]),
        user_agent: text(&event["userAgent"]),
        code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
    }
}
