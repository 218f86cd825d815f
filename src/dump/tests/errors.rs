//! Broken input is named with its line, and never read as a smaller cluster.

use super::*;
use crate::snapshot::{Gap, GapCause};

#[test]
fn a_list_that_is_cut_anywhere_is_an_error() {
    for (name, last_word) in [("nodes.json", "}"), ("nodes.kyaml", "}"), ("nodes.yaml", "kind: List")] {
        let text = fixture(&format!("kubectl/{name}"));
        for length in 0..text.rfind(last_word).unwrap() + last_word.len() {
            assert!(parse(&text[..length]).is_err(), "{name} cut at byte {length}");
        }
    }
}

#[test]
fn a_list_without_its_beginning_is_an_error() {
    for name in ["nodes.json", "nodes.yaml"] {
        let text = fixture(&format!("kubectl/{name}"));
        let error = error_of(text.lines().skip(8).collect::<Vec<_>>().join("\n"));
        assert_eq!(
            error, "dump, line 1: this line is part of an object whose beginning is missing",
            "{name}"
        );
    }
}

#[test]
fn a_node_that_is_cut_before_its_cordon_does_not_pass_in_silence() {
    let dump = parse("kind: Node\nmetadata: {name: a, creationTimestamp: 2026-01-01T00:00:00Z}\n").unwrap();
    assert!(dump.warnings[0].contains("cut short"));
}

#[test]
fn an_error_names_the_line_in_the_file() {
    let node = one_node();
    for (text, wanted) in [
        (
            format!("$ get\n{{\"items\": [\n{node},\n{{\"a\":\n nope}}]}}"),
            "line 5: invalid JSON: expected ident",
        ),
        (format!("{{\"items\": [\n{node}\n{node}]}}"), "line 3: invalid JSON: expected `,` or `]`"),
        (format!("[\n{node},\n{{\"kind\":"), "line 3: the file is truncated"),
        ("$ get\n---\nkind: Node\nmetadata:\n  name: a\n labels: {}\n".to_owned(), "line 6: invalid YAML"),
        ("kind: Node\nspec: {}\nspec: {}\n".to_owned(), "line 3: invalid YAML: \"spec\" is repeated"),
        (
            "kind: List\nitems:\n- kind: Node\n  metadata: {name: a}\n  spec: {unschedulable: maybe}\n"
                .to_owned(),
            "line 3: node/a: spec.unschedulable is not true or false",
        ),
        (format!("{node}\n==== START logs for container a ====\n"), "line 2: the file is truncated"),
    ] {
        let error = error_of(text);
        assert!(error.starts_with(&format!("dump, {wanted}")), "{error}");
    }
}

#[test]
fn a_malformed_object_makes_its_kind_unreadable_not_absent() {
    let mut broken = object(Kind::Skyhook, "broken");
    broken["spec"]["nodeSelectors"] = "all".into();
    let dump = parse(list(&[object(Kind::Node, "a"), object(Kind::Skyhook, "sound"), broken])).unwrap();
    let why = "dump, line 1: skyhook/broken: spec.nodeSelectors is not an object";
    assert_eq!(dump.warnings, [why]);
    assert_eq!(dump.snapshot.gap(&Query::all(Kind::Skyhook)).unwrap().cause, GapCause::Failed(why.into()));
    assert_eq!(dump.names(Kind::Skyhook), ["sound"]);
}

#[test]
fn input_without_nodes_says_how_to_collect_them() {
    for text in ["", "NAME STATUS\ngpu-1 Ready\n", "\0\x01", &list(&[object(Kind::Pod, "a/b")])] {
        let error = parse(text).unwrap_err();
        assert!(error.to_string().starts_with("the input holds no nodes"), "{error}");
        assert!(error.hint().unwrap().contains("kubectl get nodes --show-managed-fields -o json"));
    }
}

#[test]
fn a_missing_file_is_named() {
    let error = crate::dump::load(&["no-such-dump.json".into()]).unwrap_err();
    assert!(error.to_string().starts_with("no-such-dump.json: ") && error.hint().is_some());
}

#[test]
fn in_a_folder_foreign_files_are_skipped_by_name_but_broken_objects_are_not() {
    let mut files = vec![
        ("empty", String::new()),
        ("kubelet.log", object(Kind::Node, "quoted").to_string()),
        ("metrics.json", r#"{"series": [1, "#.to_owned()),
        ("nodes", one_node()),
        ("notes.txt", "apiVersion: {{ .Values.version }\n".to_owned()),
    ];
    let dump = load_folder(&files).unwrap();
    assert_eq!(dump.names(Kind::Node), ["gpu-1"]);
    let skipped: Vec<_> = dump.skipped.iter().map(|file| file.name.rsplit('/').next().unwrap()).collect();
    assert_eq!(skipped, ["empty", "kubelet.log", "metrics.json", "notes.txt"]);

    files.push(("pods.json", typed_list(Kind::Pod, &["a/b"])[..40].to_owned()));
    assert!(
        load_folder(&files).unwrap_err().to_string().contains("pods.json, line 1: the file is truncated")
    );
}

#[test]
fn the_collect_command_asks_for_each_missing_kind_once() {
    let gaps =
        [Kind::Skyhook, Kind::Lease, Kind::Skyhook].map(|kind| Gap { kind, cause: GapCause::NotInDump });
    let command = |gaps, managed_fields| crate::dump::collect_command(gaps, managed_fields).join(" ");
    assert_eq!(command(&gaps[..1], false), "kubectl get skyhooks.skyhook.nvidia.com -o json");
    assert_eq!(
        command(&gaps, true),
        "kubectl get nodes,leases.coordination.k8s.io,skyhooks.skyhook.nvidia.com --all-namespaces \
         --show-managed-fields -o json"
    );
}

#[test]
fn an_item_that_does_not_fully_name_its_kind_is_never_dropped_in_silence() {
    let unversioned = json!({"kind": "Skyhook", "metadata": {"name": "tuning"}});
    let dump =
        parse(list(&[object(Kind::Node, "a"), unversioned, json!({"metadata": {"name": "b"}})])).unwrap();
    assert_eq!(dump.names(Kind::Skyhook), ["tuning"]);
    assert_eq!(dump.warnings, ["dump, line 1: \"b\" names no kind, and was left out"]);
}
