//! One node or pool: its verdict, its claims and where its upgrades stand.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::Item;
use crate::claim::{Claim, ClaimId, ClaimState, Hold, Subject};
use crate::diagnose::{
    Assessment, Explanation, Progress, Severity, Standing, Theme, Trouble, Verdict, gpus_of,
};
use crate::dump::part_name;
use crate::rules::pool::{Rollout, pool_of};
use crate::rules::upgrade::{Driver, Mark, Requestor, State, Versions};
use crate::snapshot::{Node, ObjectRef, Pool, View};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SubjectItem {
    #[serde(skip)]
    pub reference: ObjectRef,
    /// Only with `--contexts` or `--all-contexts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// `Node` or `MachineConfigPool`.
    pub kind: &'static str,
    pub name: String,
    pub verdict: Verdict,
    /// The node's MachineConfigPool, or a pool's own name.
    pub pool: Option<String>,
    pub claims: Vec<ClaimItem>,
    /// The first claim's own words or else its evidence, then the own words of the other holders.
    pub reason: Option<String>,
    /// The field manager that set the cordon or the pause.
    pub writer: Option<String>,
    /// When the cordon or pause was set; without one, when the oldest claim began.
    pub since: Option<Timestamp>,
    /// False if it is only known to have been no later than `since`.
    pub since_exact: bool,
    pub holds: Vec<Hold>,
    /// Those of the labels that `-L` names which it has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// For `status -o wide`, of a cordoned node whose pods can be read.
    #[serde(skip)]
    pub pods_left: Option<usize>,
    /// The finding of `doctor` that best says what is wrong with it. Only if it needs attention.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attention: Option<Attention>,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum Details {
    Node {
        cordoned: bool,
        ready: bool,
        /// Its capacity.
        gpus: u32,
        trouble: Option<Trouble>,
        #[serde(skip)]
        is_being_deleted: bool,
        upgrades: Vec<UpgradeItem>,
        /// The parts that a pasted description does not show in full. With `cordon` among them, a false
        /// `cordoned` means "not known". So does a false `ready` with `conditions`.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        unread: Vec<&'static str>,
    },
    /// The counts are null if the nodes cannot be read.
    Pool {
        paused: bool,
        config: String,
        idle: Option<bool>,
        members: Option<usize>,
        updating: Option<usize>,
        waiting: Option<usize>,
    },
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClaimItem {
    pub id: String,
    #[serde(skip)]
    pub party: String,
    pub state: ClaimState,
    pub evidence: String,
    /// What an active claim waits for. Null unless that was looked up.
    pub waits_for: Option<String>,
    /// Only of a program's claim that is not orphaned, and only in `status` and `why`.
    pub progress: Option<Pace>,
    /// When it last moved, or since when it is stuck. Null if nothing dates it.
    pub progress_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pace {
    /// Its work on this node changed in the last 30 minutes, or it waits for something that exists and has an end.
    Moving,
    /// It will not go on by itself.
    Stuck,
    /// Neither is proven.
    Silent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct Attention {
    pub code: &'static str,
    /// The highest of all its findings.
    pub severity: Severity,
    /// A clause, such as "its drain is blocked".
    pub summary: String,
    #[serde(skip)]
    pub theme: Theme,
    /// The work on it will not end by itself.
    #[serde(skip)]
    pub stops_work: bool,
    #[serde(skip)]
    pub is_doubtful: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub(crate) struct UpgradeItem {
    pub driver: Driver,
    /// The state label's value.
    pub state: String,
    /// `in-place` or `requestor`; null if the operator cannot be read.
    pub mode: Option<&'static str>,
    pub skipped: bool,
    #[serde(flatten)]
    pub versions: Versions,
}

impl Item for SubjectItem {
    const LIST: &'static str = "StatusList";

    fn name(&self) -> Option<String> {
        Some(self.reference.to_string())
    }

    fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }
}

impl From<&Claim> for ClaimItem {
    fn from(claim: &Claim) -> Self {
        ClaimItem {
            id: claim.id.to_string(),
            party: claim.id.party(),
            state: claim.state,
            evidence: claim.evidence.clone(),
            waits_for: claim.waits_for.clone(),
            progress: None,
            progress_since: None,
        }
    }
}

impl Attention {
    pub fn of(explanation: &Explanation) -> Option<Self> {
        let finding = &explanation.cause.as_ref()?.finding;
        Some(Attention {
            code: finding.check.code,
            severity: explanation.severity?,
            summary: finding.summary.clone(),
            theme: finding.theme(),
            stops_work: finding.check.stops_work,
            is_doubtful: explanation.is_doubtful,
        })
    }
}

impl UpgradeItem {
    fn of(driver: Driver, node: &Node, view: &View) -> Option<Self> {
        let state = node.meta.label(driver.state_label()).filter(|value| !value.is_empty())?.to_owned();
        let has_begun = !driver.state(node).is_at_rest() && driver.state(node) != State::UpgradeRequired;
        let as_requestor = match driver {
            _ if driver.has(Mark::RequestorMode, node) => Some(true),
            Driver::Ofed if !has_begun => {
                let operator = view.optional(|| driver.controller().deployment(view)).found();
                operator.map(|operator| Requestor::of(operator).is_some())
            }
            _ => Some(false),
        };
        let mode = as_requestor.map(|as_requestor| if as_requestor { "requestor" } else { "in-place" });
        Some(UpgradeItem {
            driver,
            state,
            mode,
            skipped: driver.is_skipped(node),
            versions: Versions::default(),
        })
    }
}

fn pool_details(pool: &Pool, view: &View) -> Details {
    let rollout = Rollout::of(pool, view).ok();
    let count = |part: fn(&Rollout) -> usize| rollout.as_ref().map(part);
    Details::Pool {
        paused: pool.bit.on,
        config: pool.target_config.clone(),
        idle: rollout.as_ref().map(Rollout::is_idle),
        members: count(|rollout| rollout.members().len()),
        updating: count(|rollout| rollout.updating().len()),
        waiting: count(|rollout| rollout.waiting().len()),
    }
}

fn reason(assessment: &Assessment, view: &View) -> Option<String> {
    let own_words = |claim: &Claim| {
        let hold = assessment.ledger.active().find(|hold| hold.id() == claim.id);
        if let Some((hold, activity)) = hold.and_then(|hold| Some((hold, hold.activity()?))) {
            let is_abandoned = hold.run.as_ref().is_some_and(|run| !run.is_alive(view));
            return Some(if is_abandoned { format!("abandoned while {activity}") } else { activity });
        }
        let words = hold.map(|hold| &hold.reason).or(claim.reason.as_ref())?;
        Some(format!("\"{}\"", words.trim()))
    };
    let first = assessment.claims.first()?;
    let mut reasons = vec![own_words(first).unwrap_or_else(|| first.evidence.clone())];
    reasons.extend(assessment.holders().skip(1).filter_map(own_words));
    reasons.dedup();
    Some(reasons.join("; "))
}

impl SubjectItem {
    pub fn of(assessment: &Assessment, view: &View) -> Self {
        let subject = assessment.subject;
        let (pool, details) = match subject {
            Subject::Node(node) => {
                let upgrades = Driver::ALL
                    .into_iter()
                    .filter_map(|driver| UpgradeItem::of(driver, node, view))
                    .collect();
                (
                    pool_of(node, view).found(),
                    Details::Node {
                        cordoned: node.bit.on,
                        ready: node.is_ready(),
                        gpus: gpus_of(node, view).capacity,
                        trouble: Trouble::of(node, view),
                        is_being_deleted: node.meta.deletion_timestamp.is_some(),
                        upgrades,
                        unread: node.unread.iter().map(part_name).collect(),
                    },
                )
            }
            Subject::Pool(pool) => (Some(pool), pool_details(pool, view)),
        };
        let since = assessment.since();
        SubjectItem {
            reference: subject.reference(),
            context: None,
            pods_left: None,
            attention: None,
            labels: BTreeMap::new(),
            kind: subject.meta().kind.resource().kind,
            name: subject.meta().name.clone(),
            verdict: assessment.verdict,
            pool: pool.map(|pool| pool.name().to_owned()),
            claims: assessment.claims.iter().map(ClaimItem::from).collect(),
            reason: reason(assessment, view),
            writer: subject.bit().manager().map(str::to_owned),
            since: since.map(|since| since.time),
            since_exact: since.is_some_and(|since| since.exact),
            holds: assessment.ledger.holds.clone(),
            details,
        }
    }

    /// Adds the versions of the upgrades that are queued or under way, which takes more reads.
    pub fn with_versions<'a>(mut self, subject: Subject<'a>, view: &View<'a>) -> Self {
        if let (Some(node), Details::Node { upgrades, .. }) = (subject.node(), &mut self.details) {
            for upgrade in upgrades.iter_mut().filter(|upgrade| !upgrade.driver.state(node).is_at_rest()) {
                upgrade.versions = Versions::of(upgrade.driver, node, view);
            }
        }
        self
    }

    /// Adds each program's progress, and why it needs attention.
    pub fn explained_by<'a>(
        mut self,
        explanation: &Explanation,
        assessment: &Assessment<'a>,
        view: &View<'a>,
    ) -> Self {
        for (item, claim) in self.claims.iter_mut().zip(&assessment.claims) {
            let Some(progress) = explanation.progress.get(&claim.id).filter(|_| claim.id != ClaimId::Manual)
            else {
                continue;
            };
            item.progress = Some(match progress {
                Progress::Moving { .. } => Pace::Moving,
                Progress::Stuck(_) => Pace::Stuck,
                Progress::Silent { .. } => Pace::Silent,
            });
            item.progress_since = progress.since();
            if let Some(awaited) = progress.awaits() {
                item.waits_for = Some(awaited.what.clone());
            }
        }
        if explanation.standing(assessment, view) == Standing::NeedsAttention {
            self.attention = Attention::of(explanation);
        }
        self
    }

    /// Whether anything but ages has changed.
    pub fn differs_from(&self, other: &SubjectItem) -> bool {
        let phases = |item: &SubjectItem| item.holds.iter().map(|hold| hold.phase).collect::<Vec<_>>();
        let claims = |item: &SubjectItem| {
            item.claims
                .iter()
                .map(|claim| (claim.id.clone(), claim.state, claim.progress))
                .collect::<Vec<_>>()
        };
        (self.verdict, &self.pool, &self.details, &self.labels, claims(self), phases(self))
            != (other.verdict, &other.pool, &other.details, &other.labels, claims(other), phases(other))
    }

    /// `None` for a pool, and for a pasted description that does not show it.
    pub fn is_ready(&self) -> Option<bool> {
        let Details::Node { ready, trouble, .. } = self.details else { return None };
        (ready || trouble == Some(Trouble::NotReady)).then_some(ready)
    }

    pub fn trouble(&self) -> Option<Trouble> {
        match self.details {
            // A holder that removes its node does so on purpose, and its claim tells of that.
            Details::Node { trouble: Some(Trouble::Unwell), is_being_deleted: true, .. }
                if self.verdict == Verdict::Held =>
            {
                None
            }
            Details::Node { trouble, .. } => trouble,
            Details::Pool { .. } => None,
        }
    }

    pub fn upgrade(&self, driver: Driver) -> Option<&UpgradeItem> {
        match &self.details {
            Details::Node { upgrades, .. } => upgrades.iter().find(|upgrade| upgrade.driver == driver),
            Details::Pool { .. } => None,
        }
    }
}
