//! Archives read like folders, and bombs are refused.

use super::*;

fn bundle() -> Vec<(&'static str, String)> {
    vec![
        ("bundle/cluster-resources/nodes.json", fixture("kubectl/nodes.json")),
        ("bundle/cluster-resources/pods/ml.json", typed_list(Kind::Pod, &["ml/trainer"])),
        ("bundle/version.txt", "1.0".to_owned()),
    ]
}

#[test]
fn an_archive_reads_like_its_folder() {
    let files = bundle();
    let wanted = load_folder(&files).unwrap().snapshot;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("no-extension");
    for archive in [tar(&files), gzip(tar(&files)), zip(&files), zip(&[("inner.tgz", gzip(tar(&files)))])] {
        std::fs::write(&path, &archive).unwrap();
        for dump in [parse(&archive).unwrap(), crate::dump::load(std::slice::from_ref(&path)).unwrap()] {
            assert_eq!(dump.snapshot, wanted);
            assert!(matches!(&dump.skipped[..], [file] if file.name.ends_with("/bundle/version.txt")));
        }
    }
}

#[test]
fn an_archive_that_is_cut_anywhere_is_an_error() {
    let plain = tar(&bundle());
    // Of a tar's two closing blocks, a part of the second is enough.
    for (archive, optional) in [(gzip(&plain), 0), (zip(&bundle()), 0), (plain, 511)] {
        for length in (0..archive.len() - optional).filter(|length| length % 8 == 0) {
            assert!(parse(&archive[..length]).is_err(), "cut at byte {length} of {}", archive.len());
        }
    }
}

#[test]
fn a_wrong_checksum_is_an_error() {
    let mut archive = gzip(tar(&bundle()));
    let checksum = archive.len() - 8;
    archive[checksum] ^= 1;
    assert!(error_of(archive).contains("the archive is damaged"));
}

#[test]
fn links_in_an_archive_are_not_followed() {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    archive.append_link(&mut header, "nodes.yaml", "nodes.json").unwrap();
    assert!(error_of(archive.into_inner().unwrap()).ends_with("dump/nodes.yaml (a link or a special file)"));
}

#[test]
fn an_unknown_compression_is_named() {
    assert!(error_of(b"\xfd7zXZ\0rest").contains("packed with xz; unpack it first"));
}

#[test]
fn archive_bombs_are_refused() {
    let terabyte_of_zeros = gzip(gzip(vec![0; 1 << 20]).repeat(1 << 10)).repeat(1 << 10);
    assert!(error_of(terabyte_of_zeros).contains("400 times its size"));

    let onion = (0..7).fold(one_node().into_bytes(), |inner, _| gzip(inner));
    assert!(error_of(onion).contains("nested deeper than the limit"));

    let long_name = "a/".repeat(1 << 20);
    assert!(error_of(tar(&[(long_name.as_str(), "")])).contains("a tar header is larger"));
}

#[test]
fn an_endless_value_is_refused() {
    let endless = "a".repeat(33 << 20);
    for start in [r#"{"kind": ""#, "kind: ", "Name: "] {
        assert!(error_of(format!("{start}{endless}")).contains("larger than the limit of 32 MiB"), "{start}");
    }
}

#[test]
fn yaml_alias_bombs_are_refused() {
    let levels = |wrap: fn(String) -> String| -> String {
        let levels =
            (1..60).map(|level| format!("a{level}: &a{level} {}\n", wrap(format!("*a{}", level - 1))));
        format!("kind: &a0 Node\n{}", levels.collect::<String>())
    };
    assert!(
        error_of(levels(|alias| format!("[{}]", vec![alias; 9].join(", ")))).contains("aliases expand past")
    );
    assert!(error_of(levels(|alias| format!("[[[[{alias}]]]]"))).contains("nested deeper than the limit"));
    assert!(error_of("kind: &loop [*loop]").contains("an alias of a value that contains it"));
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let (open, close) = ("[".repeat(100_000), "]".repeat(100_000));
    assert!(error_of(format!("kind: {open}")).starts_with("dump, line 1: "));
    assert!(error_of(format!("kind:\n{}a", "- ".repeat(200))).contains("nested deeper than the limit"));
    let json =
        format!(r#"{{"kind": "Node", "metadata": {{"name": "a"}}, "status": {{"phase": {open}{close}}}}}"#);
    assert_eq!(parse(json).unwrap().names(Kind::Node), ["a"]);
}

#[test]
fn a_small_object_that_would_fill_the_memory_is_refused() {
    let conditions = "{},".repeat(1_000_000);
    let error = error_of(format!(r#"[{{"status": {{"conditions": [{conditions}{{}}]}}}}]"#));
    assert!(error.contains("more than the limit of 1000000 values"), "{error}");
}

#[test]
fn a_flood_of_documents_that_are_no_objects_is_refused() {
    assert!(error_of("{}".repeat(100_001)).contains("documents that are no Kubernetes objects"));
}
