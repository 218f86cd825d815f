//! One thing that is wrong, with its evidence and the command that deals with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::claims::ORPHANED_CLAIM;
use super::maintenance::{NODE_MISSING, STALE_REQUESTOR};
use super::{Check, Severity};
use crate::plan::Hint;
use crate::snapshot::{Kind, Node, ObjectRef};
use crate::words::some_of;

const MOST_NAMED: usize = 20;

/// Its lists may name a whole fleet, and `why` copies it for each node, so they are shared.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub check: &'static Check,
    /// The object to look at.
    pub object: Option<ObjectRef>,
    pub evidence: String,
    pub fixes: Vec<Hint>,
    /// The nodes and pools that it is about, so that it can explain later findings on them.
    pub about: Arc<Vec<ObjectRef>>,
    /// The nodes and pools whose own trouble, if they have any, is the cause of this.
    pub due_to: Arc<Vec<ObjectRef>>,
    /// The evidence without what is particular to this node. Findings that share it become one.
    cause: Option<String>,
    /// The nodes that wait behind it.
    pub victims: Arc<Vec<String>>,
    /// The nodes that its commands named before [`Finding::shorten`].
    shortened_from: Arc<BTreeSet<ObjectRef>>,
}

impl Finding {
    pub(super) fn new(
        check: &'static Check,
        object: impl Into<Option<ObjectRef>>,
        evidence: impl Into<String>,
    ) -> Self {
        let object = object.into();
        let about = Arc::new(
            object.iter().filter(|object| matches!(object.kind, Kind::Node | Kind::Pool)).cloned().collect(),
        );
        let (fixes, due_to, victims, cause, shortened_from) = Default::default();
        Finding {
            check,
            object,
            evidence: evidence.into(),
            fixes,
            about,
            due_to,
            cause,
            victims,
            shortened_from,
        }
    }

    pub(super) fn fix(mut self, hint: Hint) -> Self {
        self.fixes.push(hint);
        self
    }

    pub(super) fn fixes(mut self, hints: Vec<Hint>) -> Self {
        self.fixes.extend(hints);
        self
    }

    pub(super) fn on<'a>(mut self, nodes: impl IntoIterator<Item = &'a str>) -> Self {
        Arc::make_mut(&mut self.about).extend(nodes.into_iter().map(ObjectRef::node));
        self
    }

    pub(super) fn due_to(mut self, causes: impl IntoIterator<Item = ObjectRef>) -> Self {
        Arc::make_mut(&mut self.due_to).extend(causes);
        self
    }

    /// Any earlier finding on the same node or pool is its cause.
    pub(super) fn following(mut self) -> Self {
        Arc::make_mut(&mut self.due_to).extend(self.about.iter().cloned());
        self
    }

    pub(super) fn blocking<'a>(mut self, victims: impl IntoIterator<Item = &'a str>) -> Self {
        Arc::make_mut(&mut self.victims).extend(victims.into_iter().map(str::to_owned));
        self
    }

    pub(super) fn caused_by(self, cause: impl Into<String>) -> Self {
        Finding { cause: Some(cause.into()), ..self }
    }

    pub(super) fn cause(&self) -> Option<&str> {
        self.cause.as_deref()
    }

    /// Takes in a finding of the same cause on another node. Our commands then name both nodes.
    pub(super) fn absorb(&mut self, other: Finding) {
        if let Some((first, another)) = self.about.first().zip(other.about.first()) {
            self.fixes.iter_mut().for_each(|fix| fix.add_node(&first.name, &another.name));
        }
        Arc::make_mut(&mut self.about).extend(other.about.iter().cloned());
        Arc::make_mut(&mut self.due_to).extend(other.due_to.iter().cloned());
        Arc::make_mut(&mut self.victims).extend(other.victims.iter().cloned());
        let nodes = some_of(self.about.iter().map(|node| &node.name));
        self.evidence = format!("on {nodes}; {}", self.cause.as_deref().unwrap_or_default());
    }

    /// Where it stands for more nodes than a screen can name, makes its commands those for the first.
    pub(super) fn shorten(&mut self) {
        let is_long = self.cause.is_some() && self.about.len() > MOST_NAMED;
        let Some(first) = self.about.first().filter(|_| is_long) else { return };
        self.fixes.iter_mut().for_each(|fix| fix.narrow(&first.name, &first.name));
        let purpose = format!("to see the fix for all {} nodes", self.about.len());
        self.fixes.push(Hint::nodemaint(["doctor"]).to(purpose));
        self.shortened_from = Arc::new(self.about.iter().cloned().collect());
    }

    /// Makes its shortened commands those for `subject`, if they were for that too.
    pub(super) fn turn_to(&mut self, subject: &ObjectRef) {
        if let Some(first) = self.about.first().filter(|_| self.shortened_from.contains(subject)) {
            self.fixes.iter_mut().for_each(|fix| fix.narrow(&first.name, &subject.name));
        }
    }

    /// Whether a list that was read a moment before another could have made it up, and someone would act on that.
    pub fn is_doubtful(&self) -> bool {
        let only_sums_up_others = self.about.is_empty() && !self.due_to.is_empty();
        let is_an_orphan = [&ORPHANED_CLAIM, &STALE_REQUESTOR, &NODE_MISSING]
            .iter()
            .any(|check| check.code == self.check.code);
        is_an_orphan || (self.check.severity == Severity::Critical && !only_sums_up_others)
    }

    /// The nodes and pools whose `why` shows it.
    pub(super) fn touched(&self) -> impl Iterator<Item = ObjectRef> {
        let victims = self.victims.iter().map(|name| ObjectRef::node(name));
        self.about.iter().chain(&*self.due_to).cloned().chain(victims)
    }
}

pub(super) fn names<'a>(nodes: &[&'a Node]) -> impl Iterator<Item = &'a str> {
    nodes.iter().map(|node| node.name())
}

pub(super) fn references(nodes: &[&Node]) -> Vec<ObjectRef> {
    nodes.iter().map(|node| node.meta.reference()).collect()
}
