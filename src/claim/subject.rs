//! A node or a pool: the two things that have a bit, claims and holds.

use jiff::Timestamp;

use crate::snapshot::{Bit, Kind, Lookup, Meta, Node, NodePart, Object, ObjectRef, Pool, Query, View};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Subject<'a> {
    Node(&'a Node),
    Pool(&'a Pool),
}

impl<'a> Subject<'a> {
    pub fn find(object: &ObjectRef, view: &View<'a>) -> Lookup<Self> {
        // Pools are few, and whoever needs one needs the others to tell its members.
        let query = if object.kind == Kind::Pool { Query::all(Kind::Pool) } else { Query::object(object) };
        match view.search::<Object>(query, |found| found.meta().name == object.name) {
            Lookup::Found(Object::Node(node)) => Lookup::Found(Subject::Node(node)),
            Lookup::Found(Object::Pool(pool)) => Lookup::Found(Subject::Pool(pool)),
            Lookup::Unknown(gap) => Lookup::Unknown(gap),
            _ => Lookup::Absent,
        }
    }

    pub fn meta(self) -> &'a Meta {
        match self {
            Subject::Node(node) => &node.meta,
            Subject::Pool(pool) => &pool.meta,
        }
    }

    pub fn bit(self) -> &'a Bit {
        match self {
            Subject::Node(node) => &node.bit,
            Subject::Pool(pool) => &pool.bit,
        }
    }

    /// False too for a pasted description that does not show the cordon.
    pub fn is_known_to_be_off(self) -> bool {
        !self.bit().on && self.node().is_none_or(|node| !node.unread.contains(&NodePart::Cordon))
    }

    pub fn node(self) -> Option<&'a Node> {
        match self {
            Subject::Node(node) => Some(node),
            Subject::Pool(_) => None,
        }
    }

    pub fn reference(self) -> ObjectRef {
        self.meta().reference()
    }

    /// When the bit was set, if something noted the very time.
    pub fn set_at(self) -> Option<Timestamp> {
        self.node()?.cordoned_at()
    }

    /// "cordon" or "pause".
    pub fn bit_noun(self) -> &'static str {
        self.pick("cordon", "pause")
    }

    /// "cordoned" or "paused".
    pub fn bit_on(self) -> &'static str {
        self.pick("cordoned", "paused")
    }

    /// "uncordoned" or "unpaused".
    pub fn bit_off(self) -> &'static str {
        self.pick("uncordoned", "unpaused")
    }

    pub fn pick<T>(self, for_node: T, for_pool: T) -> T {
        if self.node().is_some() { for_node } else { for_pool }
    }
}
