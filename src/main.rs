//! The `kubectl nodemaint` plugin.

fn main() {}
