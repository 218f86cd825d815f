//! Puts one question to every program, and collects the answers.

use super::cut_values::may_hide_markers;
use super::group_kinds::names_a_group;
use super::{NODE_ACTORS, POOL_ACTORS, declared};
use crate::claim::{Actor, ActorContext, Caution, Claim, Moment, Observation, Subject, Uncordoner};
use crate::plan::Draft;
use crate::rules::controller::Controller;
use crate::rules::drain::{Evictions, MIRROR};
use crate::snapshot::{Config, Gap, Kind, Node, View};
use crate::words::fits;

const OWN_KEYS: &str = "kubectl-nodemaint/*";

macro_rules! ask_all {
    ($subject:expr, |$actor:ident, $target:ident| $answer:expr) => {
        match $subject {
            Subject::Node($target) => NODE_ACTORS.iter().flat_map(|$actor| $answer).collect(),
            Subject::Pool($target) => POOL_ACTORS.iter().flat_map(|$actor| $answer).collect(),
        }
    };
}

/// See [`Actor`](crate::claim::Actor) for what each question means.
impl<'a> Subject<'a> {
    pub fn claims(self, cx: &ActorContext) -> Vec<Claim> {
        match self {
            Subject::Node(node) => claims_of(NODE_ACTORS, node, cx),
            Subject::Pool(pool) => claims_of(POOL_ACTORS, pool, cx),
        }
    }

    pub fn uncordoners(self, cx: &ActorContext) -> Vec<Uncordoner> {
        ask_all!(self, |actor, target| actor.uncordoners(target, &actor.claims(target, cx), cx))
    }

    /// The node, and the actor that made `claim` on it.
    fn maker_of(self, claim: &Claim) -> Option<(&'a Node, &'static dyn Actor<Node>)> {
        Some((self.node()?, *NODE_ACTORS.get(claim.actor?)?))
    }

    pub fn evictions(self, claim: &Claim, cx: &ActorContext<'a, '_>) -> Option<Evictions<'a>> {
        let (node, actor) = self.maker_of(claim)?;
        actor.evictions(node, claim, cx.view)
    }

    pub fn observe(self, claim: &Claim, cx: &ActorContext) -> Vec<Observation> {
        let Some((node, actor)) = self.maker_of(claim) else { return Vec::new() };
        cx.view.optional(|| actor.observe(node, claim, cx.view))
    }

    pub fn records(self, cx: &ActorContext) -> Draft {
        if may_hide_markers(self) {
            return Draft::default();
        }
        ask_all!(self, |actor, target| [actor.records(target, cx)])
    }

    pub fn leftovers(self, cx: &ActorContext) -> Draft {
        if may_hide_markers(self) {
            return Draft::default();
        }
        ask_all!(self, |actor, target| [actor.leftovers(target, cx)])
    }

    pub fn repairs(self, view: &View) -> Draft {
        if may_hide_markers(self) {
            return Draft::default();
        }
        ask_all!(self, |actor, target| [actor.repairs(target, view)])
    }

    pub fn skip_labels(self, view: &View) -> Vec<(&'static str, &'static str)> {
        view.optional(|| ask_all!(self, |actor, target| actor.skip_label(target, view)))
    }

    /// Each program's own answer, so that one unread kind hides no other's.
    pub fn cautions(self, view: &View) -> Vec<Result<Vec<Caution>, Gap>> {
        ask_all!(self, |actor, target| [actor.cautions(target, view)])
    }

    pub fn caveats(self, view: &View) -> Vec<String> {
        view.optional(|| ask_all!(self, |actor, target| actor.caveat(target, view)))
    }

    /// The programs whose evidence was read in full, and that have none of these `claims`.
    pub fn checked(self, claims: &[Claim], cx: &ActorContext) -> Vec<String> {
        ask_all!(self, |actor, target| actor.checked_as(target).filter(|_| {
            let (own, gaps) = cx.view.noting_gaps(|| actor.claims(target, cx));
            gaps.is_empty() && own.iter().all(|own| claims.iter().all(|claim| claim.id != own.id))
        }))
    }

    pub fn moments(self, view: &View) -> Vec<Moment> {
        view.optional(|| ask_all!(self, |actor, target| actor.moments(target, view)))
    }
}

fn claims_of<T>(actors: &[&dyn Actor<T>], target: &T, cx: &ActorContext) -> Vec<Claim> {
    let mut all = Vec::new();
    for (place, actor) in actors.iter().enumerate() {
        for claim in actor.claims(target, cx) {
            all.push(Claim { actor: Some(place), controller: actor.footprint().controller, ..claim });
        }
    }
    all
}

/// Whether an annotation is kept when an object is read. The configuration, which may be read later,
/// can name any of a node's, and any flag or duration of a pod's.
pub(crate) fn keeps_annotation(kind: Kind, key: &str, value: &str) -> bool {
    match kind {
        Kind::Node => key != "kubectl.kubernetes.io/last-applied-configuration",
        Kind::Pod => {
            key == MIRROR || ["true", "false"].contains(&value) || is_a_duration(value) || names_a_group(key)
        }
        _ => reads_annotation(key, value),
    }
}

fn is_a_duration(value: &str) -> bool {
    value.len() < 16 && value.ends_with(['h', 'm', 's']) && crate::words::duration(value).is_ok()
}

pub(crate) fn reads_annotation(key: &str, value: &str) -> bool {
    fits(OWN_KEYS, key) || NODE_ACTORS.iter().any(|actor| actor.reads_annotation(key, value))
}

/// Whether a known program or the configuration accounts for this label, annotation or condition.
pub(crate) fn is_explained(name: &str, node: &Node, config: &Config) -> bool {
    fits(OWN_KEYS, name)
        || NODE_ACTORS.iter().any(|actor| actor.explains(name, node))
        || declared::explains(name, config)
}

pub(crate) fn reads_env(name: &str) -> bool {
    NODE_ACTORS.iter().any(|actor| actor.footprint().env.contains(&name))
}

pub(crate) fn controllers() -> impl Iterator<Item = &'static Controller> {
    NODE_ACTORS.iter().filter_map(|actor| actor.footprint().controller)
}

pub(crate) fn is_removed_by_holds(key: &str) -> bool {
    let on_nodes = NODE_ACTORS.iter().map(|actor| actor.removed_by_holds());
    on_nodes.chain(POOL_ACTORS.iter().map(|actor| actor.removed_by_holds())).any(|own| own == Some(key))
}
