//! Any bytes give an error or a snapshot, and a snapshot reads back from its file.
//!
//! The modules under test are private to the library, so they are compiled into this binary.

#![no_main]
#![allow(unused, reason = "only the readers are called")]

#[path = "../../src/decode/mod.rs"]
mod decode;
#[path = "../../src/dump/mod.rs"]
mod dump;
#[path = "../../src/fields/mod.rs"]
mod fields;
#[path = "../../src/snapshot/mod.rs"]
mod snapshot;
#[path = "../../src/words.rs"]
mod words;

/// Keeps everything, which exercises the most code.
mod programs {
    use crate::snapshot::{Config, Kind, Node};

    pub fn keeps_annotation(_kind: Kind, _key: &str, _value: &str) -> bool {
        true
    }

    pub fn reads_annotation(_key: &str, _value: &str) -> bool {
        true
    }

    pub fn is_explained(_name: &str, _node: &Node, _config: &Config) -> bool {
        true
    }

    pub fn reads_env(_name: &str) -> bool {
        true
    }
}

/// Keeps the images of every pod, for the same reason.
mod rules {
    pub mod upgrade {
        pub fn is_a_driver_pod(_labels: &crate::snapshot::Labels) -> bool {
            true
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = decode::list(snapshot::Kind::Node, bytes);
    match dump::parse("input", bytes) {
        Ok(dump) => {
            let mut file = Vec::new();
            dump::save(&dump.snapshot, &mut file).unwrap();
            assert_eq!(dump::parse("saved", &file).unwrap().snapshot, dump.snapshot);
        }
        Err(error) => assert!(error.hint().is_some(), "{error}"),
    }
});
