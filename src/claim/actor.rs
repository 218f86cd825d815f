//! What the core asks of each program.

use super::{Claim, Ledger, Moment, Observation, Uncordoner};
use crate::plan::Draft;
use crate::rules::controller::Controller;
use crate::rules::drain::Evictions;
use crate::snapshot::{Gap, Meta, Node, ObjectRef, View};
use crate::words::fits;

/// What an actor sees besides its node or pool.
pub(crate) struct ActorContext<'a, 'v> {
    pub view: &'v View<'a>,
    pub ledger: &'v Ledger,
}

/// What a program leaves in a cluster.
pub(crate) struct Footprint {
    /// The keys of its labels and annotations, and the types of its conditions. A `*` at the end stands for any rest.
    pub keys: &'static [&'static str],
    /// The environment variables of its pods that the actor reads.
    pub env: &'static [&'static str],
    pub controller: Option<&'static Controller>,
}

impl Footprint {
    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|pattern| fits(pattern, key))
    }
}

/// A sign that only one program's rules can read: the node is not fit for work.
pub(crate) struct Caution {
    /// The object that shows it.
    pub source: ObjectRef,
    pub text: String,
}

impl Caution {
    pub fn on(source: &Meta, text: impl Into<String>) -> Self {
        Caution { source: source.reference(), text: text.into() }
    }
}

pub(crate) trait Program: Sync {
    fn footprint(&self) -> Footprint;

    fn reads_annotation(&self, key: &str, _value: &str) -> bool {
        self.footprint().has(key)
    }

    /// Whether the node's label, annotation or condition of this name is its own.
    fn explains(&self, name: &str, _node: &Node) -> bool {
        self.footprint().has(name)
    }
}

/// One program's dealings with nodes, or with pools. The methods with a body only add detail.
pub(crate) trait Actor<T>: Program {
    /// Its reasons for the bit to be on.
    fn claims(&self, target: &T, cx: &ActorContext) -> Vec<Claim>;

    /// Its controllers that could lift the bit, given the `claims` that it made.
    fn uncordoners(&self, target: &T, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner>;

    /// The pods that a claim needs gone, if it drains by its own rules.
    fn evictions<'a>(&self, _target: &'a T, _claim: &Claim, _view: &View<'a>) -> Option<Evictions<'a>> {
        None
    }

    /// What only its own rules can read of how its work stands.
    fn observe(&self, _target: &T, _claim: &Claim, _view: &View) -> Vec<Observation> {
        Vec::new()
    }

    /// Clears its "was already cordoned" records, which strand the node once the bit is off.
    fn records(&self, _target: &T, _cx: &ActorContext) -> Draft {
        Draft::default()
    }

    /// Clears markers that no longer mean anything, whether the bit is on or off.
    fn leftovers(&self, _target: &T, _cx: &ActorContext) -> Draft {
        Draft::default()
    }

    /// Turns back on what it turned off and has abandoned.
    fn repairs(&self, _target: &T, _view: &View) -> Draft {
        Draft::default()
    }

    /// The label that a hold sets to `true` so that the program does not begin, and the reason.
    fn skip_label(&self, _target: &T, _view: &View) -> Option<(&'static str, &'static str)> {
        None
    }

    /// An annotation that a hold takes off, and that its release puts back if need be.
    fn removed_by_holds(&self) -> Option<&'static str> {
        None
    }

    /// Signs that the node is not fit for work.
    fn cautions(&self, _target: &T, _view: &View) -> Result<Vec<Caution>, Gap> {
        Ok(Vec::new())
    }

    /// What a reader of `why` might wrongly assume.
    fn caveat(&self, _target: &T, _view: &View) -> Option<String> {
        None
    }

    /// Its name under "Checked, no claim" in `why`.
    fn checked_as(&self, _target: &T) -> Option<String> {
        None
    }

    fn moments(&self, _target: &T, _view: &View) -> Vec<Moment> {
        Vec::new()
    }
}
