//! Builders and a synchronous driver for tests of the pure core.

pub(crate) mod ailments;
mod cluster;
pub(crate) mod generated;
mod layers;
pub(crate) mod objects;
pub(crate) mod scenes;

pub(crate) use cluster::{Cluster, Run, write_as};
use jiff::{SignedDuration, Timestamp};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::snapshot::ObjectRef;
use crate::transition::{Caller, Operation, Release, Reset, ResetOptions, Take, Terms};

/// The node that every [`Cluster`] starts with.
pub(crate) const NODE: &str = "gpu-1";

pub(crate) fn now() -> Timestamp {
    Timestamp::constant(1_800_000_000, 0)
}

pub(crate) fn minutes_ago(minutes: i64) -> Timestamp {
    now() - SignedDuration::from_mins(minutes)
}

pub(crate) fn the_node() -> ObjectRef {
    ObjectRef::node(NODE)
}

pub(crate) fn caller(holder: &str) -> Caller {
    Caller::new("ci", Some(holder.parse().unwrap()))
}

pub(crate) fn terms(holder: &str) -> Terms {
    Terms::new(caller(holder), "firmware".parse().unwrap())
}

pub(crate) fn take(holder: &str) -> Operation {
    Take::new(the_node(), terms(holder)).into()
}

pub(crate) fn release(holder: &str) -> Operation {
    Release::new(the_node(), caller(holder), Vec::new()).into()
}

pub(crate) fn reset() -> Operation {
    Reset::named(the_node(), ResetOptions::new(caller("janitor"))).into()
}

/// Runs `test` on the same `cases` values every time, and shrinks the first that panics.
pub(crate) fn for_all<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&values, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Checks a file that is made from the code, after writing it under `UPDATE_DOCS`.
pub(crate) fn assert_generated(path: &str, wanted: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, wanted).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == wanted, "run: UPDATE_DOCS=1 cargo test");
}
