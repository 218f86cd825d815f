//! What `run` does to one node before and after its command.

use super::{Condition, Drain, KeepHold, Label, Operation, Release, Removal, Take, Wait};
use crate::claim::Ledger;
use crate::plan::Hint;
use crate::rules::drain::Filters;
use crate::snapshot::View;

pub(crate) struct RunSteps {
    /// `None` if the command has succeeded before, and only the release is left.
    pub hold: Option<HeldWork>,
    /// The done label goes first, so that a rerun after a crash does not repeat the command.
    pub finish: Vec<Operation>,
}

pub(crate) struct HeldWork {
    pub take: Operation,
    pub guard: Operation,
    pub ready: Operation,
    pub release_hint: Hint,
}

impl RunSteps {
    /// `None` for a node that has the done label and no hold left.
    pub fn plan(
        take: Take,
        drain: Option<(Filters, Removal)>,
        done_label: Option<&(String, String)>,
        view: &View,
    ) -> Option<RunSteps> {
        let take = take.for_a_job();
        let (node, caller) = (take.subject().clone(), take.terms.caller.clone());
        let release = Release::new(node.clone(), caller.clone(), Vec::new()).into();
        if let Some((found, (key, value))) = view.node(&node.name).found().zip(done_label)
            && found.meta.label(key) == Some(value)
        {
            let is_held = Ledger::of(&found.meta).is_ok_and(|ledger| {
                ledger.held_by(caller.holder()).is_some_and(|hold| hold.reason == take.terms.reason.0)
            });
            return is_held.then(|| RunSteps { hold: None, finish: vec![release] });
        }
        let label = done_label.cloned().map(|(key, value)| Label { node: node.clone(), key, value }.into());
        let hold = HeldWork {
            guard: KeepHold(take.clone()).into(),
            take: match drain {
                Some((filters, removal)) => Drain::new(take, filters, removal).into(),
                None => take.into(),
            },
            release_hint: caller.release_hint(&node.name).to("to give the node back as it is"),
            ready: Wait { node, condition: Condition::Ready, caller, driver: None }.into(),
        };
        Some(RunSteps { hold: Some(hold), finish: label.into_iter().chain([release]).collect() })
    }

    pub fn first(&self) -> &Operation {
        self.hold.as_ref().map_or(&self.finish[0], |hold| &hold.take)
    }
}
