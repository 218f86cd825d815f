//! Follows work that is noted in a field of another object, or in a label or an annotation of the node.

use super::index::GenericIndex;
use super::link::{Cause, Link};
use super::says::event::MANY_TIMES;
use super::says::{self, Patience, Statement};
use super::walk::Walk;
use super::{Topic, Via, Weight};
use crate::plan::Hint;
use crate::programs::is_explained;
use crate::snapshot::{ApiType, Generic, Node, noted_failure};

const MOST_NOTES: usize = 4;

impl<'a> Walk<'a, '_, '_> {
    /// A known program's keys are left to the code that knows them.
    pub fn quote_noted_failures(&mut self, node: &Node) {
        let mut texts = Vec::new();
        for (noun, pairs) in [("label", &node.meta.labels), ("annotation", &node.meta.annotations)] {
            for (key, value) in pairs.iter() {
                if let Some(state) = noted_failure(key, value)
                    && !is_explained(key, node, self.view.config())
                {
                    texts.push(format!("its {noun} {key} says {state}"));
                }
            }
        }
        for text in texts.iter().take(MOST_NOTES) {
            self.add(&node.meta.reference(), &Link::itself(), Statement::new(Weight::Failure, text));
        }
    }

    /// A field such as `evacuationNodeName` shows work on the node, which may outlive the drain that began it.
    pub fn follow_work_marks(&mut self, object: &'a Generic, node: &Node, link: &Link) {
        let Some((field, _)) = object.work_marks.iter().find(|(_, name)| name == node.name()) else { return };
        let text = format!("status.{field}: {}", node.name());
        let is_expected = node.bit.on || !self.holders.is_empty();
        let statement = match self.failed_tries(object, &text) {
            Some(statement) => statement,
            None if is_expected => Statement::new(Weight::Sign, &text),
            None => Statement::new(Weight::Waiting, &text).since(object.status_time),
        };
        let reference = object.meta.reference();
        let mut look = Hint::describe(&reference);
        for pod in self.unscheduled_pods_of(object) {
            let describe = Hint::describe(&pod.meta.reference());
            look = describe.to("give that pod a node to run on; the work is tried again until it has one");
            self.visit(&pod.meta.reference());
            for mut said in says::pod::statements(pod, &[], None, self.now) {
                // Each try has a new pod, so this one's youth is no excuse.
                said.weight = said.weight.max(statement.weight);
                self.add_with_look(&pod.meta.reference(), &link.then(Via::Owned), said, look.clone());
            }
        }
        self.add_with_look(&reference, &link.clone().ending_in(Cause::Repetition), statement, look);
    }

    /// `None` unless many of the objects that name this one have failed.
    fn failed_tries(&mut self, object: &Generic, mark: &str) -> Option<Statement> {
        let index = GenericIndex::of(self.view);
        let mut failed: Vec<&Generic> =
            index.about(object).iter().filter_map(|one| self.listed(one)).collect();
        failed.retain(|one| says::object::has_failed(one));
        if failed.len() < MANY_TIMES as usize {
            return None;
        }
        self.found.objects.extend(failed.iter().map(|one| one.meta.reference()));
        let kind = ApiType::named(failed.first()?.type_name());
        let text = format!("{mark}; its {} has failed {} times", kind.kind(), failed.len());
        let since = failed.iter().filter_map(|one| one.meta.creation_timestamp).min();
        Some(Statement::failure(&text, Patience::None).about(Topic::Repetition).since(since))
    }
}
