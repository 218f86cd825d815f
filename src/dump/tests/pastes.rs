//! `kubectl describe node`, as people paste it.

use super::*;
use crate::diagnose::Verdict;
use crate::snapshot::{Event, NodePart};
use crate::testing::Cluster;

fn whole() -> String {
    fixture("pasted/described.txt")
}

/// With `marker` in place of the text from `from` up to `to`.
fn elided(from: &str, to: &str, marker: &str) -> String {
    let text = whole();
    format!("{}{marker}\n{}", &text[..text.find(from).unwrap()], &text[text.find(to).unwrap()..])
}

fn events(dump: &Dump) -> Vec<String> {
    let describe = |event: &Event| {
        format!("{} {} [{}] {}", event.time.unwrap(), event.reason, event.source, event.message)
    };
    let all = dump.snapshot.matching(&Query::all(Kind::Event).on("gpu-9"));
    all.into_iter().filter_map(crate::snapshot::Typed::of).map(describe).collect()
}

#[test]
fn a_description_gives_the_conditions_and_resources_that_json_gives() {
    let mut node = object(Kind::Node, "gpu-9");
    node["status"] = json!({
        "capacity": {"cpu": "64", "nvidia.com/gpu": "8"},
        "allocatable": {"cpu": "63500m", "nvidia.com/gpu": "7"},
        "conditions": [
            {"type": "GpuXidError", "status": "True", "lastTransitionTime": "2026-06-01T09:00:00Z",
             "reason": "Xid79", "message": "GPU 3 has fallen off the bus"},
            {"type": "Ready", "status": "True", "lastTransitionTime": "2026-03-02T08:01:00Z",
             "reason": "KubeletReady", "message": "kubelet is posting ready status"},
        ],
    });
    let described = parse(whole()).unwrap().node("gpu-9").clone();
    let from_json = parse(node.to_string()).unwrap().node("gpu-9").clone();
    assert_eq!((described.gpus.capacity, described.gpus.allocatable), (8, 7));
    assert_eq!(described.conditions[0].message, "GPU 3 has fallen off the bus");
    let Node { meta, bit, taints, .. } = described.clone();
    assert_eq!(described, Node { meta, bit, taints, ..from_json });
}

#[test]
fn events_are_dated_from_the_newest_time_in_the_file_and_prove_nothing_absent() {
    let dump = parse(whole()).unwrap();
    let wanted = [
        "2026-05-30T09:00:00Z Starting [] kube-proxy has started",
        "2026-06-01T11:35:00Z NodeNotSchedulable [kubelet] Node gpu-9 status is now: NodeNotSchedulable",
        "2026-06-01T11:56:50Z FailedToDrain [controller] a budget protects ml/trainer",
    ];
    assert_eq!(events(&dump), wanted);
    assert!(dump.warnings.is_empty() && !dump.covers(Query::all(Kind::Event).on("gpu-9")));

    let still_alive = whole().replace("gpu-9", "gpu-8").replace("14:00:00", "18:00:00");
    let dump = parse(format!("{}\n\n{still_alive}", whole())).unwrap();
    assert!(events(&dump)[1].starts_with("2026-06-01T15:35:00Z"));
}

#[test]
fn indents_and_tabs_change_nothing() {
    let each_line =
        |change: fn(&str) -> String| whole().lines().map(|line| change(line) + "\n").collect::<String>();
    for text in [
        each_line(|line| format!("\t{line}")),
        each_line(|line| format!("\t  {line}")).trim_start().to_owned(),
        each_line(|line| line.replacen(&" ".repeat(20), "\t\t    ", 1)),
    ] {
        assert_eq!(parse(&text).unwrap().snapshot, parse(whole()).unwrap().snapshot, "{text}");
    }
}

#[test]
fn what_is_left_out_is_named_and_the_rest_is_read() {
    for marker in ["...", " ...", "[…]", "<snip>", "# 12 lines omitted"] {
        let dump = parse(elided("  Ready ", "Events:", marker)).unwrap();
        assert_eq!(
            dump.warnings,
            ["dump, line 1: the description of gpu-9 is cut; not shown in full: conditions, resources"]
        );
        assert!(dump.node("gpu-9").bit.on && !dump.node("gpu-9").is_ready(), "{marker}");
        assert_eq!(events(&dump).len(), 3, "{marker}");
    }
}

#[test]
fn a_cut_description_hides_nothing_that_follows_it() {
    let text = whole();
    let cut = &text[..text.find("Addresses:").unwrap()];
    for next in
        [text.replace("gpu-9", "gpu-1"), format!("...\n{}", one_node()), format!("```\n{}", one_node())]
    {
        assert_eq!(parse(format!("{cut}{next}")).unwrap().names(Kind::Node), ["gpu-1", "gpu-9"], "{next}");
    }
}

#[test]
fn a_description_that_is_cut_anywhere_is_an_error_or_a_warning() {
    let text = whole();
    for length in 0..text.find("Allocated resources:").unwrap() {
        assert!(
            parse(&text[..length]).ok().is_none_or(|dump| !dump.warnings.is_empty()),
            "cut at byte {length}"
        );
    }
}

#[test]
fn each_part_that_is_not_whole_counts_as_unread() {
    use NodePart::*;
    for (text, unread) in [
        (elided("                    nvidia.com/gpu-driver", "Annotations:", "..."), &[Labels][..]),
        (whole().replace("=drain-required", "=drain-req..."), &[Labels]),
        (elided("Annotations:", "CreationTimestamp:", ""), &[Labels, Annotations]),
        (elided("                    nvidia.com/gpu=", "Unschedulable:", "and so on"), &[Taints]),
        (elided("Taints:", "Lease:", "..."), &[Taints, Cordon]),
        (elided("Unschedulable:", "Lease:", "..."), &[Taints]),
        (elided("  nvidia.com/gpu:  7", "System Info:", "..."), &[Gpus]),
        (
            "Name: gpu-9\n...\nAnnotations:  a: b\n".to_owned(),
            &[Labels, Annotations, Taints, Cordon, Conditions, Gpus],
        ),
    ] {
        assert_eq!(parse(&text).unwrap().node("gpu-9").unread, unread, "{text}");
    }
}

#[test]
fn no_cut_and_no_elision_makes_a_held_node_look_free_orphaned_or_exposed() {
    let text = whole();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let cuts = (0..text.len()).map(|length| text[..length].to_owned());
    let spans = (1..lines.len()).flat_map(|from| (from + 1..=lines.len()).map(move |to| (from, to)));
    let elisions = spans.map(|(from, to)| format!("{}...\n{}", lines[..from].concat(), lines[to..].concat()));
    let mut read = 0;
    for text in cuts.chain(elisions) {
        let Ok(dump) = parse(&text) else { continue };
        let verdict = Cluster { snapshot: dump.snapshot }.assess(&ObjectRef::node("gpu-9")).verdict;
        assert!(matches!(verdict, Verdict::Held | Verdict::Unverified), "{verdict}:\n{text}");
        read += 1;
    }
    assert!(read > text.len(), "only {read} were read");
}

#[test]
fn of_two_descriptions_of_one_time_the_whole_one_is_kept() {
    let cut = elided("Labels:", "Annotations:", "...");
    for text in [format!("{cut}{}", whole()), format!("{}{cut}", whole())] {
        assert_eq!(parse(text).unwrap().node("gpu-9").unread, []);
    }
}

#[test]
fn an_elided_description_of_another_kind_is_no_node() {
    let pod = "Name:  trainer\nNamespace:  ml\n...\nAnnotations:  a: b\n";
    assert!(error_of(pod).contains("no nodes"));
}

#[test]
fn a_table_of_nodes_is_refused_with_the_reason() {
    let row = "gpu-9   Ready,SchedulingDisabled   worker   91d   v1.33.1\n";
    for text in
        [row.to_owned(), format!("$ kubectl get nodes\nNAME    STATUS   ROLES   AGE   VERSION\n{row}")]
    {
        assert!(
            error_of(text).ends_with("a table of `kubectl get nodes`, which does not show who holds a node)")
        );
    }
}
