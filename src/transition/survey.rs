//! Looks at everything that any command could, so that a saved snapshot answers as the cluster does.

use std::collections::BTreeSet;

use crate::claim::Subject;
use crate::diagnose::{Assessment, Diagnosis, Search, Symptoms, Verdict};
use crate::programs::declarations;
use crate::rules::upgrade::{Driver, Pass, State};
use crate::snapshot::{Gap, Kind, Node, Object, ObjectRef, View};

/// The error is that the nodes cannot be read.
pub(crate) fn survey(view: &View) -> Result<(), Gap> {
    let nodes = view.all::<Node>(Kind::Node).complete()?;
    for kind in Kind::ALL.iter().filter(|kind| !kind.is_numerous()) {
        view.all::<Object>(*kind);
    }
    Diagnosis::of_cluster(view)?;
    related_objects(view);
    for controller in crate::programs::controllers() {
        controller.liveness(view);
    }
    for node in nodes {
        let assessment = Assessment::of(Subject::Node(node), view);
        assessment.uncordoners(view);
        assessment.enforcement(view);
        // Each answer is dropped: the lookups are what fills the snapshot.
        Symptoms::of(node, view);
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

/// Those that the links from any node or pool lead to.
pub(super) fn related_objects(view: &View) -> BTreeSet<ObjectRef> {
    let search = Search::new(view, true);
    let nodes = view.all(Kind::Node).items.into_iter().map(Subject::Node);
    let subjects = nodes.chain(view.all(Kind::Pool).items.into_iter().map(Subject::Pool));
    let declared = declarations(view.config()).flat_map(|program| search.objects_of(program));
    let mut objects: BTreeSet<_> = declared.map(|object| object.meta.reference()).collect();
    for subject in subjects {
        objects.extend(search.around(&Assessment::of(subject, view)).objects);
        let Some(node) = subject.node() else { continue };
        objects.extend(Symptoms::of(node, view).all.into_iter().map(|symptom| symptom.source));
    }
    objects
}
