//! The same objects, however they were printed, saved or pasted.

use super::*;

fn assert_reads_like_the_clean_file(form: &str, bytes: impl AsRef<[u8]>) {
    let dump = parse(bytes).unwrap_or_else(|error| panic!("{form}: {error}"));
    assert_eq!(dump.snapshot, parse(fixture("kubectl/nodes.json")).unwrap().snapshot, "{form}");
    assert_eq!(dump.warnings, [""; 0], "{form}");
}

/// What editors, shells and tickets do to any text.
fn mangled(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let marked = format!("\u{feff}{text}");
    let warnings = "Warning: v1 Foo is deprecated\nW0301 12:00:00.000000 7 loader.go:221] Config not found\n";
    let indented: String = text.lines().map(|line| format!("    {line}\n")).collect();
    vec![
        ("as it is", text.into()),
        ("no last line break", text.trim_end().into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("UTF-16LE", utf16(&marked, u16::to_le_bytes)),
        ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
        ("UTF-16 without a mark", utf16(text, u16::to_le_bytes)),
        ("twice", format!("{text}{text}").into()),
        ("twice, with marks", format!("{marked}{marked}").into()),
        ("bracket prompts", format!("[me@host ~]$ kubectl get nodes\n{text}[me@host ~]$ ").into()),
        ("colon prompts", format!("me@host:~$ kubectl get nodes\n{text}me@host:~$ exit\n").into()),
        ("PowerShell", format!("PS C:\\> kubectl get nodes\n{text}PS C:\\> ").into()),
        ("warnings", format!("{warnings}{text}{warnings}").into()),
        ("a code fence", format!("Here it is:\n\n```yaml\n{text}```\nThanks\n").into()),
        ("indented", indented.into()),
        ("empty documents", format!("---\n# nothing\n---\n{text}\n---\n...\n").into()),
        ("gzip", gzip(text)),
    ]
}

#[test]
fn the_clean_file_names_who_cordoned() {
    let dump = parse(fixture("kubectl/nodes.json")).unwrap();
    assert_eq!(dump.names(Kind::Node), ["cpu-1", "gpu-1"]);
    assert_eq!(dump.node("gpu-1").bit.manager(), Some("kubectl"));
    assert!(!dump.lacks_managed_fields);
}

#[test]
fn every_format_of_kubectl_get_survives_editors_and_terminals() {
    for format in ["json", "yaml", "kyaml"] {
        for (form, bytes) in mangled(&fixture(&format!("kubectl/nodes.{format}"))) {
            assert_reads_like_the_clean_file(&format!("{format}, {form}"), bytes);
        }
    }
}

#[test]
fn items_read_the_same_outside_their_list() {
    let list: Value = serde_json::from_str(&fixture("kubectl/nodes.json")).unwrap();
    let items = list["items"].as_array().unwrap();
    let joined =
        |print: fn(&Value) -> String, between| items.iter().map(print).collect::<Vec<_>>().join(between);
    let yaml = |item: &Value| serde_yaml::to_string(item).unwrap();
    for (form, text) in [
        ("one to a line", joined(Value::to_string, "\n")),
        ("back to back", joined(Value::to_string, "")),
        ("a bare array", format!("{:#}", list["items"])),
        ("a list without a kind", json!({"apiVersion": "v1", "items": items}).to_string()),
        ("an array of lists", json!([list]).to_string()),
        ("YAML documents", joined(yaml, "---\n")),
        ("YAML joined with cat", joined(yaml, "")),
        ("a bare YAML list", yaml(&list["items"])),
        ("JSON, then YAML", format!("{}\n{}", items[0], yaml(&items[1]))),
        ("YAML, then JSON", format!("{}{:#}", yaml(&items[0]), items[1])),
    ] {
        assert_reads_like_the_clean_file(form, text);
    }
}

#[test]
fn a_warning_inside_a_yaml_list_is_passed_over() {
    let text =
        fixture("kubectl/nodes.yaml").replace("    unschedulable:", "Warning: slow\n    unschedulable:");
    assert_reads_like_the_clean_file("interleaved", text);
}

#[test]
fn yaml_aliases_merges_and_unquoted_values_are_understood() {
    let dump = parse(
        "apiVersion: v1\nkind: NodeList\nitems:\n\
         - metadata: {name: a, labels: &shared {driver: 1.10, gpus: 8, ip: ***HIDDEN***}}\n\
         - metadata: {name: b, labels: {gpus: 4, <<: *shared}}\n  \
           status: {conditions: [{type: Ready, status: True}]}\n",
    )
    .unwrap();
    let labels: Vec<_> = dump.node("b").meta.labels.iter().collect();
    assert_eq!(labels, [("driver", "1.10"), ("gpus", "4"), ("ip", "***HIDDEN***")]);
    assert!(dump.node("b").is_ready());
}

#[test]
fn a_list_reads_the_same_across_the_edges_of_the_window() {
    let node = |index: usize| {
        let mut node = object(Kind::Node, &format!("node-{index}"));
        node["status"]["images"] = json!(["é".repeat(if index == 7 { 700_000 } else { 3_001 })]);
        node
    };
    let nodes: Vec<_> = (0..300).map(node).collect();
    assert_eq!(parse(list(&nodes)).unwrap().names(Kind::Node).len(), 300);
    assert_eq!(parse(serde_yaml::to_string(&nodes).unwrap()).unwrap().names(Kind::Node).len(), 300);
}

#[test]
fn describe_text_gives_the_node_that_json_gives() {
    let json = parse(fixture("kubectl/nodes.json")).unwrap();
    for (form, bytes) in mangled(&fixture("kubectl/describe.txt")) {
        let dump = parse(bytes).unwrap_or_else(|error| panic!("{form}: {error}"));
        for name in ["cpu-1", "gpu-1"] {
            let mut wanted = json.node(name).clone();
            (wanted.meta.uid, wanted.meta.resource_version, wanted.bit.writer) = Default::default();
            wanted.last_writes.clear();
            wanted.taints.iter_mut().for_each(|taint| taint.time_added = None);
            assert_eq!(dump.node(name), &wanted, "{form}");
        }
        assert!(dump.lacks_managed_fields, "{form}");
    }
}

#[test]
fn an_annotation_that_describe_cut_short_is_reported() {
    let cut = format!("state:\n{}{}...", " ".repeat(22), "x".repeat(138));
    let dump = parse(fixture("kubectl/describe.txt").replace("state: Degraded", &cut)).unwrap();
    assert!(
        dump.warnings[0].contains("cut the annotation machineconfiguration.openshift.io/state of node gpu-1")
    );
}

#[test]
fn of_two_copies_the_newer_or_else_the_fuller_is_kept() {
    let copy = |version: &str, mark: &str, managed: Value| {
        let mut node = object(Kind::Node, "a");
        node["metadata"] =
            json!({"name": "a", "resourceVersion": version, "uid": mark, "managedFields": managed});
        node
    };
    let kept = copy("10", "kept", json!([{"manager": "kubelet"}]));
    for other in
        [copy("9", "older", json!([{}])), copy("10", "barer", json!([])), copy("", "described", json!([]))]
    {
        for copies in [[kept.clone(), other.clone()], [other, kept.clone()]] {
            assert_eq!(parse(list(&copies)).unwrap().node("a").meta.uid, "kept");
        }
    }
}

#[test]
fn redacted_names_keep_nodes_apart_and_prove_nothing_absent() {
    let node = |uid| json!({"kind": "Node", "metadata": {"name": "***HIDDEN***", "uid": uid}});
    let mut pod = object(Kind::Pod, "ml/trainer");
    pod["spec"]["nodeName"] = "***HIDDEN***".into();
    let dump = parse(list(&[node("1"), node("2"), pod])).unwrap();
    assert_eq!(dump.names(Kind::Node), ["***HIDDEN***-1", "***HIDDEN***-2"]);
    assert!(!dump.covers(Query::all(Kind::Pod).on("***HIDDEN***-1")));
}
