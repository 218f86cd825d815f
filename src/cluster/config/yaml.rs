//! Reads kubectl's YAML files as kubectl does.
//!
//! To Go, a null, an empty text and a missing field are the same. kube's types tell them apart and refuse
//! some, so a document is tidied before it gets its type.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::cluster::error::first_line;

/// An error never quotes a value, which may be a credential.
pub(super) fn documents<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
    };
    let documents = serde_saphyr::from_multiple_with_options(&text, options)
        .map_err(|error| first_line(error.to_string().trim_start_matches("error: ")))?;
    documents.into_iter().map(typed).collect()
}

fn typed<T: DeserializeOwned>(mut document: Value) -> Result<T, String> {
    if !document.is_object() {
        return Err("it is not a YAML mapping".to_owned());
    }
    tidy("", &mut document);
    serde_path_to_error::deserialize(document)
        .map_err(|error| format!("the value of {} is not valid", first_line(&error.path().to_string())))
}

/// `key` names the value, or the list that it is in.
fn tidy(key: &str, value: &mut Value) {
    match value {
        // A credential plugin gets its extension as it was written.
        Value::Array(items) if key == "extensions" => {
            items.retain(|item| item["name"].is_string() && item.get("extension").is_some());
        }
        Value::Array(items) => {
            items.retain(|item| key == "args" || !item.is_null());
            items.iter_mut().for_each(|item| tidy(key, item));
        }
        Value::Object(fields) => {
            fields.retain(|key, value| !is_unset(key, value));
            fields.iter_mut().for_each(|(key, value)| tidy(key, value));
            let required = match key {
                "clusters" | "users" | "contexts" | "auth-provider" => "name",
                "context" => "cluster",
                _ => return,
            };
            fields.entry(required).or_insert("".into());
        }
        Value::String(base64) if key.ends_with("-data") => base64.retain(|c| !c.is_ascii_whitespace()),
        Value::Null => *value = "".into(),
        _ => {}
    }
}

fn is_unset(key: &str, value: &Value) -> bool {
    // kubectl checks the mode only of the user that it logs in as. IfAvailable is the default.
    value.is_null() || value == "" || (key == "interactiveMode" && value != "Never" && value != "Always")
}
