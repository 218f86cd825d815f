//! Holds: named claims of people and runbooks, all kept in one versioned annotation.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::manager::WriterKind;
use super::rollout::{Baseline, RolloutNote, RunPhase};
use super::{Claim, ClaimId, Claimant, Ends, NeedsCordon, Subject};
use crate::plan::Draft;
use crate::snapshot::Meta;
use crate::words::{age, span};

pub(crate) const ANNOTATION: &str = "kubectl-nodemaint/holds";
const VERSION: u32 = 1;
/// How long after our cordon its taint may be dated, clock skew included. A later one is a new cordon.
const TAINT_DELAY: SignedDuration = SignedDuration::from_mins(1);

/// What a newer nodemaint has added within this version. A rewrite keeps it.
type UnknownFields = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hold {
    pub holder: String,
    pub reason: String,
    /// The API user who took it.
    pub user: String,
    /// Who that really was, where `user` is known to be shared: a role, an installer's admin, or, before
    /// Kubernetes 1.28, a name in a kubeconfig.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub since: Timestamp,
    // The admission policies know the fields above by their order, so a new one goes below.
    /// The account and the computer from which it was taken, as `user@host`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local_user: Option<String>,
    /// Who last changed its reason or its expiry, and when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<Timestamp>,
    /// Only raises a finding; it never uncordons.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    /// The holder is done, but the bit could not be lifted or handed over yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
    /// Autoscalers are kept from deleting the node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_node: bool,
    /// On a pool: the nodes for which `--pause-pool` took it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub nodes: BTreeSet<String>,
    /// On a pool: it ends with the last of `nodes`, since `pool pause` did not take it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_for_nodes: bool,
    /// The `run` that works on the node, or did until it crashed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Runner>,
    /// When `run`'s command succeeded. Only the release is left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succeeded: Option<Timestamp>,
    /// How `run`'s command failed. It stays until the command succeeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<RunFailure>,
    /// How far `run` has got on the node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<RunPhase>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Box<RolloutNote>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Box<Baseline>>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Runner {
    pub id: String,
    /// A run that is alive renews this on one of its nodes every few seconds.
    pub renewed: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct RunFailure {
    pub time: Timestamp,
    /// Names the program, but not its arguments: those may hold credentials.
    pub message: String,
}

/// A bit that a controller had set, and that is the holds' until its writer changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Takeover {
    /// The field manager; empty if there was none.
    pub writer: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_at: Option<Timestamp>,
    /// The claims that explained it.
    pub from: Vec<String>,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// The annotation's content.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ledger {
    version: u32,
    pub holds: Vec<Hold>,
    /// When a hold set the bit. `managedFields` may not show it: the server keeps none for an object
    /// that has lost them, and folds old entries into one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub takeover: Option<Takeover>,
    /// The claims whose "was already cordoned" record a hold has set.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub told: BTreeSet<String>,
    /// Keys of the skip labels that a hold has set.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<String>,
    /// Keys of the autoscaler opt-outs that a hold has set.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub annotations: BTreeSet<String>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LedgerError {
    #[error("the annotation {ANNOTATION} is of version {0}, which needs a newer nodemaint")]
    Newer(u64),
    #[error("the annotation {ANNOTATION} is damaged ({0})")]
    Damaged(String),
    #[error("kubectl describe cut the annotation {ANNOTATION} short; it begins {0}")]
    Cut(String),
}

/// As Kubernetes writes times.
pub(crate) fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

impl Hold {
    pub fn new(holder: &str, reason: &str, user: &str, since: Timestamp) -> Self {
        Hold {
            holder: holder.to_owned(),
            reason: reason.to_owned(),
            user: user.to_owned(),
            identity: None,
            local_user: None,
            since,
            changed_by: None,
            changed_at: None,
            expires: None,
            released: false,
            keep_node: false,
            nodes: BTreeSet::new(),
            only_for_nodes: false,
            run: None,
            succeeded: None,
            failure: None,
            phase: None,
            rollout: None,
            before: None,
            unknown: UnknownFields::new(),
        }
    }

    pub fn id(&self) -> ClaimId {
        ClaimId::Hold(self.holder.clone())
    }

    pub fn claimant(holder: &str) -> Claimant {
        Claimant::new(ClaimId::Hold(holder.to_owned()), NeedsCordon::Always, Ends::ByAPerson)
    }

    /// Without all that a run has noted in it.
    pub fn without_its_run(self) -> Self {
        Hold { run: None, succeeded: None, failure: None, phase: None, rollout: None, before: None, ..self }
    }

    /// How a run has left the node, if its command began and the node was never seen to be back.
    pub fn unfinished_work(&self) -> Option<RunFailure> {
        if self.failure.is_some() {
            return self.failure.clone();
        }
        self.before.as_ref()?;
        let (time, message) = match self.succeeded {
            Some(time) => (time, "the run stopped before the node was back"),
            None => (
                self.run.as_ref().map_or(self.since, |run| run.renewed),
                "the run stopped during its command",
            ),
        };
        Some(RunFailure { time, message: message.to_owned() })
    }

    /// Whether a run took it, and not a person.
    pub fn is_a_runs(&self) -> bool {
        self.run.is_some() || self.rollout.is_some() || self.succeeded.is_some()
    }

    /// Whether its run may have begun a command and never noted its end. The oldest holds note no phase.
    pub fn may_have_a_command(&self) -> bool {
        self.run.is_some()
            && self.succeeded.is_none()
            && self.phase.is_none_or(|phase| phase == RunPhase::Running)
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// Who took it, unless the holder's name says so.
    fn taker(&self) -> Option<&String> {
        Some(self.identity.as_ref().unwrap_or(&self.user)).filter(|taker| **taker != self.holder)
    }

    /// Its reason, who took and changed it, and its expiry.
    pub fn terms(&self, now: Timestamp) -> String {
        let by = self.taker().map(|taker| format!(" by {taker}")).unwrap_or_default();
        let expiry = match self.expires {
            Some(expires) if self.is_expired(now) => format!(", expired {} ago", age(now, expires)),
            Some(expires) => format!(", expires in {}", span(expires.duration_since(now))),
            None => String::new(),
        };
        let change = self.changed_by.as_ref().zip(self.changed_at);
        let changed = change.map(|(user, time)| format!(", changed {} ago by {user}", age(now, time)));
        let (taken, changed) = (age(now, self.since), changed.unwrap_or_default());
        format!("\"{}\", taken {taken} ago{by}{changed}{expiry}", self.reason)
    }

    /// How far its run had got when it last wrote the hold.
    pub fn activity(&self) -> Option<String> {
        let failed = self.failure.as_ref().map(|failure| format!("failed: {}", failure.message));
        let Some(command) = self.rollout.as_ref().map(|rollout| &rollout.command) else { return failed };
        Some(match (&self.run, self.phase?) {
            (None, _) if failed.is_some() => return failed,
            (None, _) if self.succeeded.is_some() => format!("{command} has succeeded; its run has left it"),
            (None, _) => format!("its run left it before {command}"),
            (_, RunPhase::Draining) => "draining".to_owned(),
            (_, RunPhase::Running) => format!("running {command}"),
            (_, RunPhase::Verifying) => format!("coming back after {command}"),
            (_, RunPhase::Waiting | RunPhase::Failed | RunPhase::Unknown) => {
                format!("waiting to run {command}")
            }
        })
    }

    pub fn claim(&self, now: Timestamp) -> Claim {
        let activity = self.activity().map(|activity| format!("; {activity}")).unwrap_or_default();
        let awaited = match (&self.run, &self.failure) {
            (Some(_), _) => "finish its run",
            (None, Some(_)) => "repair the node and run again",
            (None, None) if self.rollout.is_some() => "run again, or release it",
            (None, None) => "release it",
        };
        let claim = Hold::claimant(&self.holder).active(self.terms(now) + &activity);
        let by = self.taker().map(|taker| format!(", taken by {taker}")).unwrap_or_default();
        let expired = if self.is_expired(now) { ", expired" } else { "" };
        let timeless = Some(format!("\"{}\"{by}{expired}{activity}", self.reason));
        Claim { since: Some(self.since), timeless, ..claim.waiting_for(format!("its holder to {awaited}")) }
    }
}

impl Ledger {
    pub fn of(meta: &Meta) -> Result<Ledger, LedgerError> {
        match meta.annotation(ANNOTATION) {
            None => Ok(Ledger::default()),
            // Only a node that was read from a description has no uid.
            Some(text) if meta.uid.is_empty() && text.ends_with("...") => {
                Err(LedgerError::Cut(text.split_once("[{").map_or(text, |(_, holds)| holds).to_owned()))
            }
            Some(text) => Ledger::parse(text),
        }
    }

    pub fn parse(text: &str) -> Result<Ledger, LedgerError> {
        let why = match serde_json::from_str::<Ledger>(text) {
            Ok(ledger) if ledger.version == VERSION => return Ok(ledger),
            Ok(_) => "it has no known version".to_owned(),
            Err(error) => error.to_string(),
        };
        let value: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        let newer = value["version"].as_u64().filter(|version| *version > VERSION.into());
        Err(newer.map_or(LedgerError::Damaged(why), LedgerError::Newer))
    }

    /// Writes this ledger over the object's, or removes the annotation when no hold is left.
    pub fn store(&self, meta: &Meta) -> Draft {
        let stored = Ledger::of(meta).unwrap_or_default();
        let current = Ledger { version: VERSION, unknown: stored.unknown.clone(), ..self.clone() };
        if stored == current && !self.holds.is_empty() {
            return Draft::default();
        }
        let text = serde_json::to_string(&current).ok().filter(|_| !self.holds.is_empty());
        Draft::default().annotation(meta, ANNOTATION, text.as_deref())
    }

    pub fn active(&self) -> impl Iterator<Item = &Hold> {
        self.holds.iter().filter(|hold| !hold.released)
    }

    pub fn is_held(&self) -> bool {
        self.active().next().is_some()
    }

    pub fn held_by(&self, holder: &str) -> Option<&Hold> {
        self.active().find(|hold| hold.holder == holder)
    }

    pub fn has_told(&self, id: &ClaimId) -> bool {
        !self.told.is_empty() && self.told.contains(&id.to_string())
    }

    /// Notes that a party has given up the bit that was taken over from it.
    pub fn forget(&mut self, id: &ClaimId) {
        if let Some(takeover) = &mut self.takeover {
            takeover.from.retain(|from| *from != id.to_string());
        }
    }

    /// Whether the bit is the holds': we set it, or took it over and nobody has set it anew since.
    pub fn covers(&self, subject: Subject) -> bool {
        let bit = subject.bit();
        let taken = |takeover: &Takeover| {
            takeover.writer == bit.manager().unwrap_or_default()
                && takeover.set_at.is_none_or(|then| subject.set_at() == Some(then))
        };
        let is_ours = match WriterKind::of(bit.manager()) {
            WriterKind::Nodemaint => true,
            WriterKind::Erased => self.set_at.is_some_and(|ours| {
                subject.set_at().is_none_or(|taint| taint.duration_since(ours) <= TAINT_DELAY)
            }),
            _ => false,
        };
        bit.on && !self.holds.is_empty() && (is_ours || self.takeover.as_ref().is_some_and(taken))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clusters keep these annotations across releases, so this text must always open.
    const VERSION_1: &str = concat!(
        r#"{"version":1,"holds":[{"holder":"runbook","reason":"firmware","user":"ci","since":"2026-12-01T10:00:00Z","#,
        r#""expires":"2026-12-02T10:00:00Z","released":true,"keepNode":true,"nodes":["gpu-1"],"onlyForNodes":true}],"#,
        r#""setAt":"2026-12-01T10:00:00Z","takeover":{"writer":"manager","setAt":"2026-12-01T09:00:00Z","from":["upgrade/ofed"]},"#,
        r#""told":["upgrade/ofed"],"labels":["nvidia.com/gpu-driver-upgrade.skip"],"#,
        r#""annotations":["karpenter.sh/do-not-disrupt"]}"#
    );

    #[test]
    fn a_version_1_annotation_opens_whole() {
        assert_eq!(serde_json::to_string(&Ledger::parse(VERSION_1).unwrap()).unwrap(), VERSION_1);
    }

    #[test]
    fn the_fields_of_a_rollout_open_whole() {
        let text = include_str!("../../tests/fixtures/rollout-hold-v1.json").trim_end();
        let ledger = Ledger::parse(text).unwrap();
        assert!(ledger.holds[0].unknown.is_empty() && ledger.holds[0].unfinished_work().is_some());
        assert_eq!(serde_json::to_string(&ledger).unwrap(), text);
    }

    #[test]
    fn a_hold_begins_with_the_fields_that_installed_policies_expect() {
        let since = Timestamp::UNIX_EPOCH;
        let (identity, local_user) = (Some("i".to_owned()), Some("l".to_owned()));
        let text = serde_json::to_string(&Hold { identity, local_user, ..Hold::new("h", "r", "u", since) });
        assert!(
            text.unwrap().starts_with(r#"{"holder":"h","reason":"r","user":"u","identity":"i","since":"#)
        );
    }

    #[test]
    fn a_newer_annotation_is_told_from_a_damaged_one() {
        assert_eq!(Ledger::parse(r#"{"version":2,"holds":7}"#), Err(LedgerError::Newer(2)));
        for text in ["", "{", "[]", r#"{"holds":[]}"#, r#"{"version":1}"#, r#"{"version":1,"holds":[{}]}"#] {
            assert!(matches!(Ledger::parse(text), Err(LedgerError::Damaged(_))), "{text}");
        }
    }
}
