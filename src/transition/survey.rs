//! Looks at everything that any command could, so that a saved snapshot answers as the cluster does.

use crate::claim::Subject;
use crate::diagnose::{Assessment, Diagnosis, Verdict, cautions, sounds_like_maintenance};
use crate::programs::is_explained;
use crate::rules::upgrade::{Driver, Pass, State};
use crate::snapshot::{Gap, Kind, Meta, Node, Object, Snapshot, Typed, View};

/// The error is that the nodes cannot be read.
pub(crate) fn survey(view: &View) -> Result<(), Gap> {
    let nodes = view.all::<Node>(Kind::Node).complete()?;
    for kind in Kind::ALL.iter().filter(|kind| !kind.is_numerous()) {
        view.all::<Object>(*kind);
    }
    Diagnosis::of_cluster(view)?;
    for controller in crate::programs::controllers() {
        controller.liveness(view);
    }
    for node in nodes {
        let assessment = Assessment::of(Subject::Node(node), view);
        assessment.uncordoners(view);
        assessment.enforcement(view);
        // Each answer is dropped: the lookups are what fills the snapshot.
        let _ = cautions(node, view);
        for driver in Driver::ALL {
            let _ = Pass::of(driver, node, view).map(|pass| pass.route());
        }
        let is_busy = Driver::ALL
            .iter()
            .any(|driver| !driver.state(node).is_at_rest() && driver.state(node) != State::UpgradeRequired);
        if is_busy || assessment.verdict != Verdict::Free {
            view.pods_on(node.name());
        }
    }
    Ok(())
}

/// The snapshot without the annotations that no decision reads, which may be nobody else's business.
pub(crate) fn for_sharing(snapshot: &Snapshot) -> Snapshot {
    let config = snapshot.decide(|view| view.config().clone()).unwrap_or_default();
    let mut shared = snapshot.clone();
    for node in snapshot.objects().filter_map(Node::of) {
        let is_read =
            |(key, _): &(&str, &str)| is_explained(key, node, &config) || sounds_like_maintenance(key);
        let annotations = node.meta.annotations.iter().filter(is_read).collect();
        shared.put(Node { meta: Meta { annotations, ..node.meta.clone() }, ..node.clone() }.into());
    }
    shared
}
