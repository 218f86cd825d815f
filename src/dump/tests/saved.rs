//! The snapshot file. `snapshot-v1.json` is frozen: every later release must read it like this.

use super::*;
use crate::snapshot::{GapCause, Snapshot};

fn saved(snapshot: &Snapshot) -> String {
    let mut file = Vec::new();
    crate::dump::save(snapshot, &mut file).unwrap();
    String::from_utf8(file).unwrap()
}

#[test]
fn the_frozen_snapshot_holds_what_its_objects_decode_to() {
    let frozen = parse(fixture("snapshot-v1.json")).unwrap();
    assert_eq!(frozen.snapshot, parse(fixture("every-kind.yaml")).unwrap().snapshot);
    assert!(Kind::ALL.iter().all(|kind| frozen.names(*kind).len() == 1));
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
        source.contains("do-not-keep") && !saved(&parse(&source).unwrap().snapshot).contains("do-not-keep")
    );
}

#[test]
fn a_snapshot_of_a_later_version_asks_for_an_upgrade() {
    let error = parse(r#"{"apiVersion": "nodemaint/v2", "kind": "Snapshot", "objects": [7]}"#).unwrap_err();
    assert!(error.to_string().contains("has version nodemaint/v2, and this release reads only nodemaint/v1"));
    assert!(error.hint().unwrap().starts_with("upgrade"));
}
