//! Arguments that several commands take.

use std::time::Duration;

use jiff::SignedDuration;

use super::failure::Failure;
use crate::engine::DryRun;
use crate::rules::drain::DrainRules;
use crate::rules::drain::Filters;
use crate::rules::upgrade::{Driver, State};
use crate::snapshot::{Kind, ObjectRef, Selector};
use crate::transition::{Caller, Holder, Reason, Removal, Take, Targets, Terms};
pub(super) use crate::words::duration;

/// A node, or with `mcp/` a pool.
pub(super) fn subject(text: &str) -> Result<ObjectRef, String> {
    let (kind, name) = text.split_once('/').unwrap_or(("node", text));
    match kind.to_lowercase().split('.').next().unwrap_or_default() {
        _ if name.is_empty() || name.contains('/') => Err("expected NAME, node/NAME or mcp/NAME".to_owned()),
        "node" | "nodes" | "no" => Ok(ObjectRef::node(name)),
        "mcp" | "pool" | "machineconfigpool" | "machineconfigpools" => Ok(ObjectRef::pool(name)),
        _ => Err(format!("nodemaint knows node/NAME and mcp/NAME, not {kind}/NAME")),
    }
}

pub(super) fn pool(text: &str) -> Result<ObjectRef, String> {
    let found = if text.contains('/') { subject(text)? } else { subject(&format!("mcp/{text}"))? };
    (found.kind == Kind::Pool)
        .then_some(found)
        .ok_or_else(|| "expected a pool, as NAME or mcp/NAME".to_owned())
}

pub(super) fn state(text: &str) -> Result<State, String> {
    State::named(text)
        .ok_or_else(|| format!("no such state; the states are {}", crate::words::join(State::NAMED)))
}

impl clap::ValueEnum for Driver {
    fn value_variants<'a>() -> &'a [Self] {
        &Driver::ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(self.flag().into())
    }
}

impl clap::ValueEnum for DryRun {
    fn value_variants<'a>() -> &'a [Self] {
        &[DryRun::None, DryRun::Client, DryRun::Server]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        let value = clap::builder::PossibleValue::new;
        // kubectl still takes the booleans of its old flag.
        Some(match self {
            DryRun::None => value("none").aliases(["false", "False", "FALSE", "f", "F", "0"]),
            DryRun::Client => value("client").aliases(["true", "True", "TRUE", "t", "T", "1"]),
            DryRun::Server => value("server"),
        })
    }
}

#[derive(clap::Args, Clone)]
pub(super) struct Nodes {
    /// Nodes, as NAME or node/NAME
    #[arg(value_name = "NODE", value_parser = subject)]
    pub names: Vec<ObjectRef>,
    /// Select nodes by label, such as -l 'gpu=a100,zone in (a,b)'
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<Selector>,
}

pub(super) fn distinct(names: &[ObjectRef]) -> impl Iterator<Item = ObjectRef> {
    let mut seen = std::collections::BTreeSet::new();
    names.iter().filter(move |name| seen.insert(*name)).cloned()
}

/// Names do not go with a selector. Scripts for kubectl do pass an empty one beside them, so clap cannot check this.
pub(super) fn mixes_names_and_a_selector(matches: &clap::ArgMatches) -> bool {
    let selects =
        matches.try_get_one::<Selector>("selector").is_ok_and(|one| one.is_some_and(|one| !one.is_empty()));
    (selects && matches.try_contains_id("names").unwrap_or(false))
        || matches.subcommand().is_some_and(|(_, inner)| mixes_names_and_a_selector(inner))
}

impl Nodes {
    /// `None` if neither a name nor a selector was given.
    pub fn given(&self) -> Option<Targets> {
        let named = (!self.names.is_empty()).then(|| Targets::Named(distinct(&self.names).collect()));
        named.or_else(|| self.selector.clone().map(Targets::Matching))
    }

    pub fn or_all(&self) -> Targets {
        self.given().unwrap_or(Targets::Matching(Selector::default()))
    }

    /// For a command that writes. An unset shell variable after `-l` must not select the whole fleet.
    pub fn for_writing(&self) -> Result<Option<Targets>, Failure> {
        if self.names.is_empty() && self.selector.as_ref().is_some_and(Selector::is_empty) {
            return Err(Failure::usage("the selector after -l is empty, which would select every node"));
        }
        Ok(self.given())
    }
}

#[derive(clap::Args, Clone, Default)]
pub(super) struct WriteFlags {
    /// Apply the plan without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Only show the plan; with =server, have the server check each change too
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
}

#[derive(clap::Args, Clone, Default)]
pub(super) struct Timeout {
    /// Stop waiting after this long, with exit 4; 0, the default, waits for ever
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<SignedDuration>,
}

impl Timeout {
    pub fn limit(&self) -> Option<Duration> {
        self.timeout.filter(|timeout| !timeout.is_zero()).map(SignedDuration::unsigned_abs)
    }
}

#[derive(clap::Args, Clone)]
pub(super) struct HolderFlag {
    /// The name that the hold goes by [default: your API user's name]
    #[arg(long, value_name = "NAME")]
    pub holder: Option<Holder>,
}

#[derive(clap::Args, Clone)]
pub(super) struct ReasonFlag {
    /// Why, for the history that colleagues see
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<Reason>,
}

#[derive(clap::Args, Clone)]
pub(super) struct Overrides {
    /// Go past this claim, by its id as `why` shows it; may be repeated
    #[arg(long = "override", value_name = "CLAIM")]
    pub claims: Vec<String>,
}

#[derive(clap::Args, Clone)]
pub(super) struct DriverFlag {
    /// Which driver's upgrade; needed only where a node has both
    #[arg(long)]
    pub driver: Option<Driver>,
}

#[derive(clap::Args, Clone)]
pub(super) struct TermsFlags {
    /// Why, for whoever finds the hold; needed unless the hold exists
    #[arg(long, value_name = "TEXT")]
    reason: Option<Reason>,
    #[command(flatten)]
    pub holder: HolderFlag,
    /// How long it should take. After that `doctor` reports the hold; it is never lifted by itself
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    lifetime: Option<SignedDuration>,
}

impl TermsFlags {
    pub fn terms(&self, caller: &Caller) -> Terms {
        let lifetime = self.lifetime.filter(|lifetime| !lifetime.is_zero());
        Terms { caller: caller.clone(), reason: self.reason.clone(), lifetime, keep_node: false }
    }

    pub fn are_given(&self) -> bool {
        self.reason.is_some() || self.holder.holder.is_some() || self.lifetime.is_some()
    }
}

#[derive(clap::Args, Clone)]
pub(super) struct HoldFlags {
    #[command(flatten)]
    pub terms: TermsFlags,
    /// Hold the node's MachineConfigPool too, until the last such node is released
    #[arg(long)]
    pause_pool: bool,
    /// With --pause-pool, wait for a busy pool to be idle instead of refusing
    #[arg(long, requires = "pause_pool")]
    wait: bool,
    /// First wait until nobody else holds the node
    #[arg(long)]
    pub exclusive: bool,
    /// Keep autoscalers from deleting the node while it is held
    #[arg(long)]
    keep_node: bool,
}

impl HoldFlags {
    pub fn take(&self, node: ObjectRef, caller: &Caller) -> Take {
        let terms = Terms { keep_node: self.keep_node, ..self.terms.terms(caller) };
        Take::new(node, terms)
            .exclusive(self.exclusive)
            .pausing_pool(self.pause_pool)
            .waiting_for_idle(self.wait)
    }
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Drain options")]
pub(super) struct DrainFlags {
    /// Also remove pods that no controller will recreate
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    force: Option<bool>,
    /// Leave DaemonSet pods alone; =false refuses to drain while there is one [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    ignore_daemonsets: Option<bool>,
    /// Also remove pods with an emptyDir volume, whose data is lost
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    delete_emptydir_data: Option<bool>,
    /// Delete pods instead of evicting them, which ignores disruption budgets
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    disable_eviction: Option<bool>,
    /// Restart a Deployment with one replica instead of evicting its pod, so that the new pod is ready first
    #[arg(long)]
    surge: bool,
    /// Seconds that each pod gets to end; negative for the pod's own setting
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i32,
    /// Remove only the pods with these labels
    #[arg(long, value_name = "SELECTOR")]
    pod_selector: Option<Selector>,
    /// Do not wait for a pod that has been terminating for longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    skip_wait_for_delete_timeout: u32,
    /// Accepted as kubectl's is: lists are always paged
    #[arg(long, hide = true)]
    chunk_size: Option<u64>,
}

impl DrainFlags {
    pub fn rules(&self) -> (Filters, Removal) {
        let filters = Filters {
            force: self.force == Some(true),
            ignore_daemonsets: self.ignore_daemonsets != Some(false),
            delete_emptydir_data: self.delete_emptydir_data == Some(true),
            pod_selector: self.pod_selector.clone().unwrap_or_default(),
            skip_wait_for_delete_timeout: self.skip_wait_for_delete_timeout,
        };
        let grace = self.grace_period.try_into().ok();
        (
            filters,
            Removal { grace, disable_eviction: self.disable_eviction == Some(true), surges: self.surge },
        )
    }

    /// The first flag that asks for something else than a drain without flags does.
    pub fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("--force", self.force == Some(true)),
            ("--ignore-daemonsets", self.ignore_daemonsets.is_some()),
            ("--delete-emptydir-data", self.delete_emptydir_data == Some(true)),
            ("--disable-eviction", self.disable_eviction == Some(true)),
            ("--surge", self.surge),
            ("--grace-period", self.grace_period >= 0),
            ("--pod-selector", self.pod_selector.is_some()),
            ("--skip-wait-for-delete-timeout", self.skip_wait_for_delete_timeout > 0),
        ];
        flags.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
    }

    pub fn forecast_rules(&self) -> DrainRules {
        let (filters, removal) = self.rules();
        removal.rules(filters, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_and_pools_are_named_as_kubectl_names_them() {
        for text in ["n1", "node/n1", "nodes/n1", "no/n1", "Node/n1"] {
            assert_eq!(subject(text), Ok(ObjectRef::node("n1")));
        }
        assert_eq!(
            subject("machineconfigpool.machineconfiguration.openshift.io/w"),
            Ok(ObjectRef::pool("w"))
        );
        assert!(["", "node/", "pod/x", "a/b/c"].iter().all(|text| subject(text).is_err()));
        assert!(pool("node/n1").is_err());
    }

    #[test]
    fn a_duration_needs_its_unit() {
        for (text, seconds) in [("0", 0), ("90s", 90), ("1h30m", 5400), ("3d", 259_200), ("1w", 604_800)] {
            assert_eq!(duration(text), Ok(SignedDuration::from_secs(seconds)));
        }
        assert!(["5", "-1h", "soon", "1y"].iter().all(|text| duration(text).is_err()));
    }
}
