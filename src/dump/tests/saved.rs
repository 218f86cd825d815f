//! The snapshot file. `snapshot-v1.json` is frozen: every later release must read it like this.

use super::*;
use crate::snapshot::{GapCause, Snapshot};

fn saved(snapshot: &Snapshot) -> String {
    let mut file = Vec::new();
    crate::dump::save(snapshot, &mut file).unwrap();
    String::from_utf8(file).unwrap()
}

/// Later releases may add fields, and must keep every one that was there.
fn has_all_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| has_all_of(new, old)))
        }
        _ => new == old,
    }
}

#[test]
fn the_frozen_snapshot_opens_whole() {
    let frozen = parse(fixture("snapshot-v1.json")).unwrap();
    let text = fixture("snapshot-v1.json");
    let [old, new] =
        [text, saved(&frozen.snapshot)].map(|text| serde_json::from_str::<Value>(&text).unwrap());
    for old in old["objects"].as_array().unwrap() {
        assert!(new["objects"].as_array().unwrap().iter().any(|new| has_all_of(new, old)), "{old}");
    }
    assert!(
        old["asked"].as_array().unwrap().iter().all(|asked| new["asked"].as_array().unwrap().contains(asked))
    );
    // The Lease's renewal, and not the pod's deletion an hour later.
    assert_eq!(frozen.snapshot.now.to_string(), "2026-03-01T12:00:00.25Z");
}

#[test]
fn a_snapshot_reads_back_with_its_gaps() {
    let mut snapshot = parse(fixture("every-kind.yaml")).unwrap().snapshot;
    snapshot.record(Query::all(Kind::Lease), Some(GapCause::Forbidden { verb: "list".into() }));
    snapshot.record(Query::all(Kind::Event), Some(GapCause::Failed("timed out".into())));
    snapshot.forget(Kind::Pod);
    snapshot.record(Query::all(Kind::Pod).on("gpu-1").labelled("app in (a,b)".parse().unwrap()), None);
    let file = saved(&snapshot);
    let value: Value = serde_json::from_str(&file).unwrap();
    for form in
        [gzip(&file), file.into(), format!("{value:#}").into(), serde_yaml::to_string(&value).unwrap().into()]
    {
        assert_eq!(parse(form).unwrap().snapshot, snapshot);
    }
}

#[test]
fn a_snapshot_holds_no_annotation_or_variable_that_is_not_read() {
    let source = fixture("every-kind.yaml");
    assert!(
        source.contains("do-not-keep")
            && !saved(&crate::transition::for_sharing(&parse(&source).unwrap().snapshot))
                .contains("do-not-keep")
    );
}

#[test]
fn a_snapshot_of_a_later_version_asks_for_an_upgrade() {
    let error = parse(r#"{"apiVersion": "nodemaint/v2", "kind": "Snapshot", "objects": [7]}"#).unwrap_err();
    assert!(error.to_string().contains("has version nodemaint/v2, and this release reads only nodemaint/v1"));
    assert!(error.hint().unwrap().starts_with("upgrade"));
}
