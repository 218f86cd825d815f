//! Each program's claims, and the witness of who set the bit.

mod attribution;
mod declared;
mod nodes;
mod nvsentinel;
mod pools;
mod proof;

use crate::testing::Cluster;

#[track_caller]
fn assert_summaries<const N: usize>(rows: [(&str, Cluster, &str); N]) {
    let wrong = rows.iter().filter(|(_, cluster, wanted)| cluster.summary() != *wanted);
    let wrong: Vec<_> = wrong.map(|(name, cluster, _)| format!("{name}: {}", cluster.summary())).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}
