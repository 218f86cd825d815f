//! Skyhook and its successor NodeWright. Each object claims a node with a key of its own.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::claim::manager::{SHARED_MANAGER, wrote_with};
use crate::claim::uncordoner::live;
use crate::claim::{
    Actor, ActorContext, Awaited, Caution, Claim, ClaimId, Claimant, Ends, Footprint, Halt, NeedsCordon,
    Observation, Program, Quote, Stage, Uncordoner,
};
use crate::plan::{Draft, Hint};
use crate::rules::controller::{Controller, Fingerprint};
use crate::rules::drain::Evictions;
use crate::snapshot::{Gap, Kind, Lookup, Node, Pod, Query, Selector, Skyhook, View};

const OLD: &str = "skyhook.nvidia.com/";
const NEW: &str = "nodewright.nvidia.com/";
/// NodeWright uncordons only when no `cordon_` key is left, so a hold adds this one. No object can
/// have the name, since it has a capital letter.
const GUARD: &str = "Nodemaint";
const RUNTIME_REQUIRED: &str = "nodewright.nvidia.com/runtimeRequiredCordon";

const RUNTIME_REQUIRED_ID: ClaimId = ClaimId::program("skyhook-runtime-required");

static CONTROLLER: Controller = Controller {
    name: "the Skyhook operator",
    fingerprints: &[Fingerprint::Name("*skyhook*"), Fingerprint::Name("*nodewright*")],
    lease: "3c22c1ae.nvidia.com",
    always_takes_its_lease: true,
};

pub(super) struct SkyhookOperator;

fn claimant(name: &str) -> Claimant {
    Claimant::new(ClaimId::Program(format!("skyhook/{name}").into()), NeedsCordon::WhileOn, Ends::ByItself)
}

fn suffix(key: &str) -> Option<&str> {
    key.strip_prefix(NEW).or_else(|| key.strip_prefix(OLD))
}

fn cordon_keys(name: &str) -> [String; 2] {
    [NEW, OLD].map(|prefix| format!("{prefix}cordon_{name}"))
}

/// Under both prefixes at once, or the migration copies the old key back.
fn remove_keys(node: &Node, name: &str) -> Draft {
    cordon_keys(name).iter().map(|key| Draft::default().annotation(&node.meta, key, None)).collect()
}

fn names<'a>(node: &'a Node, stem: &'a str) -> impl Iterator<Item = &'a str> {
    node.meta
        .annotations
        .keys()
        .filter_map(move |key| suffix(key)?.strip_prefix(stem))
        .filter(|name| *name != GUARD)
}

fn status<'a>(node: &'a Node, name: &str) -> Option<&'a str> {
    [NEW, OLD].into_iter().find_map(|prefix| {
        let key = format!("{prefix}status_{name}");
        node.meta.annotation(&key).or_else(|| node.meta.label(&key))
    })
}

/// A NodeWright outranks a Skyhook of the same name.
fn object<'a>(name: &str, view: &View<'a>) -> Result<Option<&'a Skyhook>, Gap> {
    let find = |kind| view.search(Query::all(kind), |found: &Skyhook| found.meta.name == name);
    match (find(Kind::NodeWright), find(Kind::Skyhook)) {
        (Lookup::Found(found), _) | (_, Lookup::Found(found)) => Ok(Some(found)),
        (new, old) => new.known().and(old.known()),
    }
}

/// Why the object does nothing more on the node until a person acts.
fn why_stopped(name: &str, object: &Skyhook, node: &Node) -> Option<&'static str> {
    let is_set = |flag: &str| {
        [NEW, OLD].iter().any(|prefix| object.meta.annotation(&format!("{prefix}{flag}")) == Some("true"))
    };
    if is_set("pause") {
        Some("it is paused")
    } else if is_set("disable") {
        Some("it is disabled")
    } else if status(node, name) == Some("erroring") {
        Some("a package is failing")
    } else {
        None
    }
}

fn at_work(name: &str, object: &Skyhook, node: &Node) -> Claim {
    let mut evidence = format!("its status here is {}", status(node, name).unwrap_or("unknown"));
    if object.meta.deletion_timestamp.is_some() {
        evidence += "; it is being deleted";
    }
    let stopped = why_stopped(name, object, node);
    evidence.extend(stopped.map(|why| format!("; {why}")));
    let is_draining =
        names(node, "drainStart_").chain(names(node, "drainBlocked_")).any(|draining| draining == name);
    let claim = claimant(name).active(evidence);
    let claim = if is_draining { claim.draining_by_its_own_rules() } else { claim };
    if stopped.is_some() {
        return Claim { ends: Ends::ByAPerson, ..claim.ended_by([Hint::describe(&object.meta.reference())]) };
    }
    claim
}

fn package_pods<'a>(node: &Node, view: &View<'a>) -> Result<Vec<&'a Pod>, Gap> {
    let query = |prefix| {
        Query::all(Kind::Pod).on(node.name()).labelled(Selector::exists(&format!("{prefix}package")))
    };
    let [new, old] = [NEW, OLD].map(|prefix| view.list::<Pod>(query(prefix)).complete());
    Ok(new?.into_iter().chain(old?).filter(|pod| !pod.is_finished()).collect())
}

/// What its `drainBlocked_` annotations say of the pod.
fn listed_as_a_blocker(pod: &Pod, node: &Node) -> Option<String> {
    let is_a_list =
        |(key, _): &(&str, &str)| suffix(key).is_some_and(|rest| rest.starts_with("drainBlocked_"));
    let lists = node.meta.annotations.iter().filter(is_a_list);
    let mut entries =
        lists.flat_map(|(_, list)| serde_json::from_str::<Vec<Value>>(list).unwrap_or_default());
    let entry =
        entries.find(|entry| entry["namespace"] == *pod.meta.namespace && entry["name"] == *pod.meta.name)?;
    Some(format!(
        "it lists the pod as blocking ({})",
        entry["reason"].as_str().unwrap_or("no reason is given")
    ))
}

/// It waits for such a pod to end by itself before it drains.
fn protected_pod(object: &Skyhook, node: &Node, view: &View) -> Option<Awaited> {
    if object.protected_pods.is_empty() {
        return None;
    }
    let is_protected =
        |pod: &&Pod| pod.is_running_or_pending() && object.protected_pods.matches(&pod.meta.labels);
    let pod = view.pods_on(node.name()).items.into_iter().find(is_protected)?.meta.reference();
    Some(Awaited {
        what: format!("{pod} to end, which its podNonInterruptLabels protect"),
        has_an_end: false,
        look: Some(Hint::describe(&pod).to("ask its owner when it will end")),
    })
}

fn keyed(name: &str, node: &Node, view: &View) -> Claim {
    let left = |over| claimant(name).judged("its cordon key is on the node", over);
    let claim = match object(name, view) {
        Ok(Some(object)) if object.selector.matches(&node.meta.labels) => at_work(name, object, node),
        // The old object's selector proves nothing while a NodeWright of its name may exist.
        Ok(Some(object)) if object.meta.kind == Kind::Skyhook => left(
            view.all::<Skyhook>(Kind::NodeWright)
                .complete()
                .map(|_| Some("it no longer selects the node".to_owned())),
        ),
        Ok(Some(_)) => left(Ok(Some("it no longer selects the node".to_owned()))),
        other => left(other.map(|_| Some("no such Skyhook or NodeWright exists".to_owned()))),
    };
    let accounted = cordon_keys(name).iter().any(|key| wrote_with(&node.bit, key));
    claim
        .set_it_if(accounted)
        .needs_the_bit_if(status(node, name) != Some("complete"))
        .cleared_by(remove_keys(node, name))
}

/// From v0.20 an object works under a stranger's cordon without a key.
fn keyless(name: &str, node: &Node, view: &View) -> Option<Claim> {
    let claim = match object(name, view) {
        Ok(found) => at_work(name, found.filter(|object| object.selector.matches(&node.meta.labels))?, node),
        Err(gap) => claimant(name).judged("its status here is in_progress", Err(gap)),
    };
    Some(Claim { found_bit_on: true, ..claim })
}

fn runtime_required(node: &Node) -> Option<Claim> {
    node.meta.annotation(RUNTIME_REQUIRED)?;
    let claim = Claimant::new(RUNTIME_REQUIRED_ID, NeedsCordon::WhileOn, Ends::ByAPerson)
        .active("runtimeRequiredCordonAfter left this cordon on purpose")
        .set_it_if(wrote_with(&node.bit, RUNTIME_REQUIRED));
    Some(Claim { on_override: Draft::default().annotation(&node.meta, RUNTIME_REQUIRED, None), ..claim })
}

impl Program for SkyhookOperator {
    fn footprint(&self) -> Footprint {
        Footprint {
            keys: &["skyhook.nvidia.com/*", "nodewright.nvidia.com/*"],
            env: &[],
            controller: Some(&CONTROLLER),
        }
    }
}

impl Actor<Node> for SkyhookOperator {
    fn claims(&self, node: &Node, cx: &ActorContext) -> Vec<Claim> {
        let with_key: BTreeSet<_> = names(node, "cordon_").collect();
        let working = |name: &&str| {
            node.bit.on && !with_key.contains(name) && status(node, name) == Some("in_progress")
        };
        let without_key: BTreeSet<_> = names(node, "status_").filter(working).collect();
        let mut claims: Vec<_> = with_key.iter().map(|name| keyed(name, node, cx.view)).collect();
        claims.extend(without_key.iter().filter_map(|name| keyless(name, node, cx.view)));
        claims.sort_by(|one, other| one.id.cmp(&other.id));
        claims.extend(runtime_required(node));
        claims
    }

    /// A package's pod may outlive its object, and goes on changing the host.
    fn cautions(&self, node: &Node, view: &View) -> Result<Vec<Caution>, Gap> {
        if names(node, "cordon_").chain(names(node, "status_")).next().is_none() {
            return Ok(Vec::new());
        }
        let unfinished = package_pods(node, view)?;
        Ok(unfinished
            .iter()
            .map(|pod| Caution::on(&pod.meta, format!("package pod {} has not finished", pod.meta.name)))
            .collect())
    }

    fn evictions<'a>(&self, node: &'a Node, _claim: &Claim, view: &View<'a>) -> Option<Evictions<'a>> {
        let evictions = node.bit.on.then(|| Evictions::of_all(node.name(), view))?;
        let listed = evictions.pods.iter().filter_map(|pod| Some((*pod, listed_as_a_blocker(pod, node)?)));
        Some(Evictions { forbidden: listed.collect(), ..evictions })
    }

    fn observe(&self, node: &Node, claim: &Claim, view: &View) -> Vec<Observation> {
        let mut own = names(node, "cordon_").chain(names(node, "status_"));
        let Some(name) = own.find(|name| claimant(name).id == claim.id) else { return Vec::new() };
        let Ok(Some(object)) = object(name, view) else { return Vec::new() };
        if let Some(why) = why_stopped(name, object, node) {
            return vec![Observation::Halted(Halt {
                summary: why.to_owned(),
                quote: Quote { object: object.meta.reference(), says: claim.evidence.clone(), since: None },
                fix: Hint::describe(&object.meta.reference()),
            })];
        }
        if status(node, name) != Some("in_progress") {
            return Vec::new();
        }
        Vec::from_iter(protected_pod(object, node, view).map(Observation::Awaits))
    }

    fn checked_as(&self, _node: &Node) -> Option<String> {
        Some("Skyhook".to_owned())
    }

    fn uncordoners(&self, node: &Node, claims: &[Claim], cx: &ActorContext) -> Vec<Uncordoner> {
        let working: Vec<_> = live(claims).filter(|claim| claim.id != RUNTIME_REQUIRED_ID).collect();
        let has_key = |name: &str| node.meta.annotation(&cordon_keys(name)[0]).is_some();
        let nodewright_runs = names(node, "cordon_").any(has_key)
            || has_key(GUARD)
            || !cx.view.optional(|| cx.view.all::<Skyhook>(Kind::NodeWright)).items.is_empty();
        if !nodewright_runs {
            // Released Skyhook operators uncordon over any other key, their own included.
            return working
                .iter()
                .map(|claim| Uncordoner::cannot_be_told(claim.id.clone(), Stage::AtWork, SHARED_MANAGER))
                .collect();
        }
        let (id, stage) = match working.first() {
            Some(claim) => (claim.id.clone(), Stage::AtWork),
            None => (claimant("*").id, Stage::Idle),
        };
        let guard = Draft::default().annotation(&node.meta, &cordon_keys(GUARD)[0], Some("true"));
        // It uncordons with its last key, so an orphaned key stops it, and without a key it never does.
        let lifts = claims.len() == working.len() && working.iter().all(|claim| !claim.found_bit_on);
        let uncordoner = Uncordoner::with_record(id, stage, SHARED_MANAGER, guard, remove_keys(node, GUARD));
        let speaks_for = working.iter().map(|claim| claim.id.clone()).collect();
        vec![Uncordoner {
            name: Some("NodeWright".to_owned()),
            speaks_for,
            lifts,
            will_uncordon: uncordoner.will_uncordon && lifts,
            ..uncordoner
        }]
    }

    fn records(&self, node: &Node, _cx: &ActorContext) -> Draft {
        remove_keys(node, GUARD).because("a hold left this key, and with it NodeWright would never uncordon")
    }
}
