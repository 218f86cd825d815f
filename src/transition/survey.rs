//! Looks at everything that any command could, so that a saved snapshot answers as the cluster does.

use crate::actors::Subject;
use crate::diagnose::{Assessment, Diagnosis, Verdict, cautions};
use crate::rules::upgrade::{Driver, Pass, State};
use crate::snapshot::{Gap, Kind, Node, Object, View};

/// Kinds that are too large to save whole, and are read only as far as a decision asks for them.
const IN_PART: [Kind; 6] =
    [Kind::Pod, Kind::Lease, Kind::Revision, Kind::ResourceClaim, Kind::SriovNodeState, Kind::Machine];

/// The error is that the nodes cannot be read.
pub(crate) fn survey(view: &View) -> Result<(), Gap> {
    let nodes = view.all::<Node>(Kind::Node).complete()?;
    for kind in Kind::ALL.iter().filter(|kind| !IN_PART.contains(kind)) {
        view.all::<Object>(*kind);
    }
    Diagnosis::of_cluster(view)?;
    for controller in crate::rules::controller::Controller::ALL {
        controller.pulse(view);
    }
    for node in nodes {
        let assessment = Assessment::of(Subject::Node(node), view);
        assessment.parties(view);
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
