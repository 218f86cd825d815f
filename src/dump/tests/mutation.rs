//! Seeded damage to real inputs. `tests/fuzz` does the same under coverage guidance.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

const TOKENS: &[&str] = &[
    "", "\n", "\n---\n", "{", "}", "[", "]", "\"", ":", ",", "- ", "&a ", "*a", "null", "é", "\0",
    "\u{feff}", "\t",
];

#[test]
fn damaged_input_gives_an_error_or_a_snapshot_that_can_be_saved() {
    let names = ["nodes.json", "nodes.yaml", "nodes.kyaml", "describe.txt", "cluster-info-yaml.txt"];
    let mut samples = names.map(|name| fixture(&format!("kubectl/{name}")).into_bytes()).to_vec();
    samples.extend(
        ["every-kind.yaml", "snapshot-v1.json", "pasted/described.txt"]
            .map(|name| fixture(name).into_bytes()),
    );
    samples.extend([tar(&[("nodes", one_node())]), zip(&[("nodes", one_node())])]);

    let edits = prop::collection::vec((any::<Index>(), 0..40usize, select(TOKENS)), 1..4);
    let config =
        Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(select(samples), edits), |(mut bytes, edits)| {
        for (at, removed, token) in edits {
            let start = at.index(bytes.len());
            bytes.splice(start..(start + removed).min(bytes.len()), token.bytes());
        }
        match parse(&bytes) {
            Ok(dump) => {
                let mut file = Vec::new();
                crate::dump::save(&dump.snapshot, &mut file).unwrap();
                prop_assert_eq!(parse(file).unwrap().snapshot, dump.snapshot);
            }
            Err(error) => prop_assert!(error.hint().is_some(), "{error}"),
        }
        Ok(())
    });
    outcome.unwrap();
}
