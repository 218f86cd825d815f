use super::*;

const HEAD: &str = "apiVersion: nodemaint/v1\nkind: Config\n";
const FLEETD: &str =
    "programs:\n  - name: fleetd\n    holdsWhile:\n      - label: example.com/state=repair\n";

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (rest, line, word) in [
        ("programs:\n  - name: fleetd\n    holdWhile: []\n", 5, "holdWhile"),
        ("program: []\n", 3, "`program`"),
        ("longCordon: 8h\nstalledAfter: 4\n", 4, "unit"),
        ("programs:\n  - name: a b\n", 4, "letters"),
        ("programs:\n  - name: a\n    whenDone: free\n", 5, "orphaned"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - taint: a\n      - lable: a\n", 7, "lable"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - taint: a\n      - label: a in b\n", 7, "selector"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - label: state!=ok\n", 6, "no mark"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - taint: a:NoSchedul\n", 6, "colon"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - taint: a=b c\n", 6, "value"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - condition: A=yes\n", 6, "status"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - annotation: a==b\n", 6, "equals"),
        ("programs:\n  - name: a\n    holdsWhile:\n      - annotation: a=b,c=d\n", 6, "own"),
        ("programs:\n  - name: zed\n    whenDone: orphaned\n", 4, "no mark"),
        ("programs:\n  - name: zed\n  - name: zed\n", 5, "two programs"),
        ("programs:\n  - name: zed\n    id: manual\n", 4, "built-in"),
        ("programs:\n\t- name: a\n", 4, "character"),
    ] {
        let error = Config::parse(&format!("{HEAD}{rest}")).unwrap_err().to_string();
        assert!(error.starts_with(&format!("line {line}: ")) && error.contains(word), "{rest}\n{error}");
    }
    for text in ["", "programs: []", "apiVersion: nodemaint/v2\nkind: Config", "[1"] {
        assert!(Config::parse(text).is_err(), "{text}");
    }
    let large = format!("{HEAD}{}", format!("#{}\n", "x".repeat(1022)).repeat(1100));
    assert_eq!(Config::parse(&large), Err(ConfigError::TooLarge { line: 1026 }));
}

#[test]
fn deep_nesting_and_aliases_are_refused_before_they_are_loaded() {
    let aliases = format!("harmlessKeys: [&a {}{}]", "x".repeat(500_000), ", *a".repeat(1000));
    for rest in [format!("programs: {}", "[".repeat(1_000_000)), aliases] {
        assert!(Config::parse(&format!("{HEAD}{rest}")).unwrap_err().to_string().contains("limit"));
    }
}

#[test]
fn a_mark_matches_in_each_spelling_that_its_author_may_use() {
    let cluster =
        crate::testing::Cluster::new().annotated("x.io/job", "repair").with_condition("Broken", "True", 5);
    let cluster = cluster.tainted("x.io/repair").edit_node(|node| {
        (node.taints[0].value, node.taints[0].effect) = ("true".to_owned(), "NoSchedule".to_owned());
    });
    for (mark, matches) in [
        ("taint: x.io/repair=true:NoSchedule", true),
        ("taint: x.io/repair:NoSchedule", true),
        (r#"taint: x.io/repair="true""#, true),
        ("taint: x.io/repair=true:NoExecute", false),
        ("condition: Broken=True", true),
        ("condition: broken='true'", true),
        ("condition: Broken=False", false),
        (r#"annotation: x.io/job="repair""#, true),
        ("annotation: x.io/job=rep*", true),
        ("annotation: x.io/job=done", false),
    ] {
        let config =
            Config::parse(&format!("{HEAD}programs:\n- name: a\n  holdsWhile:\n  - {mark}\n")).unwrap();
        assert_eq!(config.programs[0].holds_while[0].on(cluster.node()).is_some(), matches, "{mark}");
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let clean = format!("{HEAD}{FLEETD}");
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_eq!(Config::parse(&saved).unwrap(), Config::parse(&clean).unwrap());
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let schema = serde_json::to_string_pretty(&schemars::schema_for!(Config)).unwrap() + "\n";
    crate::testing::assert_generated("docs/config.schema.json", &schema);
}

#[test]
fn a_mark_that_could_never_match_and_a_kind_with_no_group_are_errors() {
    for field in [
        "holdsWhile: [annotation: a.io/state=repair a.io/job=7]",
        "holdsWhile: [annotation: a.io/state=re*pair]",
        "holdsWhile: [label: 'a.io/state=repair,a.io/state=drain']",
        "holdsWhile: [label: a.io/state-]",
        "holdsWhile: [taint: a.io/bare=NoExecute]",
        "objects: [repairs]",
    ] {
        let text = format!("apiVersion: nodemaint/v1\nkind: Config\nprograms:\n- name: a\n  {field}\n");
        assert!(matches!(Config::parse(&text), Err(ConfigError::Invalid { .. })), "{field}");
        assert!(Config::parse(&text.replace(field, "objects: [repairs.a.io]")).is_ok());
    }
}
