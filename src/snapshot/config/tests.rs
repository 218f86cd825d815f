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
        ("programs:\n  - name: a\n    holdsWhile:\n      - taint: a:NoSchedule\n", 6, "colon"),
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
