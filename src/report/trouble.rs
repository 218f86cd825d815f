//! How many nodes have one trouble.

use schemars::JsonSchema;
use serde::Serialize;

use crate::snapshot::Node;

/// How many nodes have one trouble.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Tally {
    pub count: usize,
    /// The first few of them.
    pub names: Vec<String>,
}

impl Tally {
    const NAMED: usize = 3;

    pub fn merge(&mut self, other: &Tally) {
        self.count += other.count;
        self.names.extend(other.names.iter().cloned());
        self.names.truncate(Tally::NAMED);
    }

    pub fn add(&mut self, node: &Node) {
        self.count += 1;
        if self.names.len() < Tally::NAMED {
            self.names.push(node.name().to_owned());
        }
    }
}
