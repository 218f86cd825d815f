//! Reads the parts that many kinds share.

use std::collections::BTreeMap;

use super::bit::OWNED_FIELDS;
use super::{Kind, Labels, Meta, Operator, Owner, Requirement, Selector};
use crate::fields::{Read, SCALARS, Shape, Tree, record, records};

pub(super) const METADATA: Shape = record![
    "name", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "continue", "generation",
    "finalizers": SCALARS,
    "labels": LABELS,
    "annotations": Shape::Strings(|_| true),
    "ownerReferences": records!["apiVersion", "kind", "name", "uid", "controller"],
    "managedFields": records!["manager", "time", "subresource", "fieldsV1": OWNED_FIELDS],
];

pub(super) const LABELS: Shape = Shape::Strings(|_| true);

pub(super) const CONTAINERS: Shape = records![
    "name", "image", "env": records!["name", "value"], "restartPolicy",
    "resources": record!["limits": Shape::Keys, "requests": Shape::Quantities],
    "ports": records!["hostPort", "hostIP", "protocol"],
];

pub(super) const TERMS: Shape = records!["key", "operator", "values": SCALARS];
pub(super) const SELECTOR: Shape = record!["matchLabels": LABELS, "matchExpressions": TERMS];

pub(super) const TEMPLATE: Shape = record![
    "metadata": record!["labels": LABELS, "annotations": Shape::Strings(|key| key == super::Deployment::RESTARTED_AT)],
    "spec": record!["nodeName", "containers": CONTAINERS, "initContainers": CONTAINERS],
];

/// `keeps` chooses among the annotations.
pub(crate) fn meta(
    kind: Kind,
    metadata: &Tree,
    keeps: impl Fn(&str, Option<&str>) -> bool,
) -> Read<'_, Meta> {
    let name = metadata.at("name").text()?;
    if name.is_empty() {
        return metadata.at("name").is_not("set");
    }
    let annotations = metadata.at("annotations").strings_where(keeps)?;
    Ok(Meta {
        kind,
        namespace: if kind.resource().namespaced { metadata.at("namespace").text()? } else { String::new() },
        name,
        uid: metadata.at("uid").text()?,
        resource_version: metadata.at("resourceVersion").text()?,
        creation_timestamp: metadata.at("creationTimestamp").time_if_shown()?,
        deletion_timestamp: metadata.at("deletionTimestamp").time()?,
        has_finalizers: !metadata.at("finalizers").items()?.is_empty(),
        labels: labels(metadata.at("labels"))?,
        annotations: annotations.collect(),
        owners: metadata.at("ownerReferences").each(owner)?,
    })
}

fn owner(reference: &Tree) -> Read<'_, Owner> {
    Ok(Owner {
        api_version: reference.at("apiVersion").text()?,
        kind: reference.at("kind").text()?,
        name: reference.at("name").text()?,
        uid: reference.at("uid").text()?,
        controller: reference.at("controller").flag()?,
    })
}

pub(super) fn labels(map: &Tree) -> Read<'_, Labels> {
    Ok(map.strings()?.collect())
}

pub(super) fn selector(selector: &Tree) -> Read<'_, Selector> {
    let Selector(mut terms) = Selector::from(&labels(selector.at("matchLabels"))?);
    terms.extend(selector.at("matchExpressions").each(label_requirement)?);
    Ok(Selector(terms))
}

/// Only a node's affinity may compare numbers.
fn label_requirement(term: &Tree) -> Read<'_, Requirement> {
    match term.at("operator").peek() {
        "Gt" | "Lt" => term.is_not("a term with the operator In, NotIn, Exists or DoesNotExist"),
        _ => requirement(term),
    }
}

pub(super) fn requirement(term: &Tree) -> Read<'_, Requirement> {
    let Some(operator) = Operator::named(term.at("operator").peek()) else {
        return term.is_not("a term with the operator In, NotIn, Exists or DoesNotExist");
    };
    match term.at("key").text()? {
        key if key.is_empty() => term.is_not("a term with a key"),
        key => Ok(Requirement { key, operator, values: term.at("values").each(Tree::text)? }),
    }
}

/// The variant that a string names, for enums whose variants are spelled as in the API.
pub(super) fn variant<T: serde::de::DeserializeOwned + Default>(value: &Tree) -> Read<'_, T> {
    use serde::de::value::{Error, StringDeserializer};
    match value.text()? {
        name if name.is_empty() => Ok(T::default()),
        name => T::deserialize(StringDeserializer::<Error>::new(name)).or_else(|_| value.is_not("known")),
    }
}

pub(super) fn env(pod_spec: &Tree) -> Read<'_, BTreeMap<String, String>> {
    let mut env = BTreeMap::new();
    for container in pod_spec.at("initContainers").items()?.iter().chain(pod_spec.at("containers").items()?) {
        for variable in container.at("env").items()? {
            let (name, value) = (variable.at("name").text()?, variable.at("value").text()?);
            if !value.is_empty() {
                env.entry(name).or_insert(value);
            }
        }
    }
    Ok(env)
}
