//! The parts that many kinds share.

use super::tree::{Read, Tree};
use crate::snapshot::{Amount, Condition, Kind, Labels, Meta, Operator, Owner, Requirement, Selector};

pub(super) fn meta(kind: Kind, metadata: &Tree) -> Read<'_, Meta> {
    let name = metadata.at("name").text()?;
    if name.is_empty() {
        return metadata.at("name").is_not("set");
    }
    let annotations = metadata.at("annotations").strings()?;
    Ok(Meta {
        kind,
        namespace: if kind.resource().namespaced { metadata.at("namespace").text()? } else { String::new() },
        name,
        uid: metadata.at("uid").text()?,
        version: metadata.at("resourceVersion").text()?,
        created: metadata.at("creationTimestamp").time_if_shown()?,
        deleted: metadata.at("deletionTimestamp").time()?,
        has_finalizers: !metadata.at("finalizers").items()?.is_empty(),
        labels: labels(metadata.at("labels"))?,
        annotations: annotations.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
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
    terms.extend(selector.at("matchExpressions").each(requirement)?);
    Ok(Selector(terms))
}

fn requirement(term: &Tree) -> Read<'_, Requirement> {
    let operator = match term.at("operator").peek() {
        "In" => Operator::In,
        "NotIn" => Operator::NotIn,
        "Exists" => Operator::Exists,
        "DoesNotExist" => Operator::DoesNotExist,
        _ => return term.is_not("a term with the operator In, NotIn, Exists or DoesNotExist"),
    };
    match term.at("key").text()? {
        key if key.is_empty() => term.is_not("a term with a key"),
        key => Ok(Requirement { key, operator, values: term.at("values").each(Tree::text)? }),
    }
}

pub(super) fn amount(value: &Tree) -> Read<'_, Amount> {
    let text = value.text()?;
    match text.strip_suffix('%') {
        Some(percent) => percent.parse().map(Amount::Percent),
        None => text.parse().map(Amount::Count),
    }
    .or_else(|_| value.is_not("a count or a percentage"))
}

pub(super) fn condition(condition: &Tree) -> Read<'_, Condition> {
    Ok(Condition {
        kind: condition.at("type").text()?,
        status: match condition.at("status") {
            // YAML reads `True` without quotes as a boolean.
            Tree::Bool(true) => "True".to_owned(),
            Tree::Bool(false) => "False".to_owned(),
            status => status.text()?,
        },
        message: condition.at("message").text()?,
        since: condition.at("lastTransitionTime").time_if_shown()?,
    })
}

pub(super) fn ready_condition(object: &Tree) -> Read<'_, Option<&Tree>> {
    for condition in object.at("status.conditions").items()? {
        if condition.at("type").text()? == "Ready" {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}

/// The variant that a string names, for enums whose variants are spelled as in the API.
pub(super) fn variant<T: serde::de::DeserializeOwned + Default>(value: &Tree) -> Read<'_, T> {
    use serde::de::value::{Error, StringDeserializer};
    match value.text()? {
        name if name.is_empty() => Ok(T::default()),
        name => T::deserialize(StringDeserializer::<Error>::new(name)).or_else(|_| value.is_not("known")),
    }
}
