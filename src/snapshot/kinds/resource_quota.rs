//! A ResourceQuota.

use serde::{Deserialize, Serialize};

use crate::fields::{Fields, PRESENCE, Read, SCALARS, Shape, Tree, fields, record};
use crate::snapshot::kind::KindView;
use crate::snapshot::{Meta, Resources};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResourceQuota {
    pub meta: Meta,
    /// The most that one more pod may request, by the names that pods use. Other resources have no limit.
    pub left: Vec<(String, i64)>,
    /// It counts only some of its namespace's pods.
    pub is_scoped: bool,
}

/// A pod's limit is never below its request, so a quota on limits bounds the request too.
fn name_in_a_pod(name: &str) -> &str {
    name.trim_start_matches("requests.").trim_start_matches("limits.").trim_start_matches("count/")
}

fn amount(name: &str, quantity: &str) -> Option<i64> {
    Some(Resources::parse([(name, quantity)])?.get(name))
}

impl KindView for ResourceQuota {
    const FIELDS: Fields = fields![
        "spec": record!["scopes": SCALARS, "scopeSelector": PRESENCE],
        "status": record!["hard": Shape::Quantities, "used": Shape::Quantities],
    ];
    const IS_NUMEROUS: bool = true;

    fn read(meta: Meta, object: &Tree) -> Read<'_, Self> {
        let mut left = Vec::new();
        for (key, hard) in object.at("status.hard").strings()? {
            let name = name_in_a_pod(key);
            let used = object.at("status.used").strings()?.find(|(other, _)| *other == key);
            let used = used.and_then(|(_, used)| amount(name, used)).unwrap_or_default();
            if let Some(hard) = amount(name, hard) {
                left.push((name.to_owned(), hard.saturating_sub(used)));
            }
        }
        // That scope leaves out only the pods with a deadline, which no replica has.
        let mut scopes = object.at("spec.scopes").items()?.iter();
        let is_scoped = scopes.any(|scope| scope.peek() != "NotTerminating")
            || object.at("spec.scopeSelector").is_present()?;
        Ok(ResourceQuota { meta, left, is_scoped })
    }
}
