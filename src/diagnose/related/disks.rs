//! Finds the volumes that may fill a node's disk. The kubelet neither counts nor frees them.

use super::link::Link;
use super::says::Statement;
use super::walk::Walk;
use super::{Relevance, Via, Weight};
use crate::plan::Hint;
use crate::snapshot::{Kind, Node, PersistentVolume};

const MOST_VOLUMES: usize = 3;

impl Walk<'_, '_, '_> {
    pub fn quote_local_volumes(&mut self, node: &Node) {
        let Some(pressure) = node.condition("DiskPressure").filter(|one| one.is_true()) else { return };
        let mut claims = Vec::new();
        for pod in self.view.pods_on(node.name()).items {
            claims.extend(pod.volume_claims.iter().map(|name| format!("{}/{name}", pod.meta.namespace)));
        }
        let mut volumes = self.view.all::<PersistentVolume>(Kind::PersistentVolume).items;
        volumes.retain(|volume| is_a_directory_on(node, volume, &claims));
        volumes.sort_by_key(|volume| !claims.contains(&volume.claim));
        for volume in volumes.into_iter().take(MOST_VOLUMES) {
            let PersistentVolume { path, claim, .. } = volume;
            let text = format!("claim {claim} keeps its data in {path}, which no eviction frees");
            let look = Hint::advice(format!("see what fills the node's disk (du), starting with {path}"));
            let statement = Statement::new(Weight::Waiting, &text).since(pressure.since);
            let reference = volume.meta.reference();
            self.visit(&reference);
            self.add_with_look(&reference, &Link::first(Via::Name, Relevance::Node), statement, look);
        }
    }
}

/// `claims` are those of the node's pods. A volume with no affinity is wherever its pod is.
fn is_a_directory_on(node: &Node, volume: &PersistentVolume, claims: &[String]) -> bool {
    let is_tied_to_it = !volume.nodes.terms.is_empty() && volume.nodes.admits(node.name(), &node.meta.labels);
    let is_a_directory = !volume.claim.is_empty() && !volume.path.starts_with("/dev/");
    is_a_directory && (is_tied_to_it || claims.contains(&volume.claim))
}
