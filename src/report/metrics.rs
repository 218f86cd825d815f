//! What `status` and `doctor` report, as gauges. No label holds free text, such as a reason.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{FindingItem, Status, SubjectItem};
use crate::diagnose::{CHECKS, Verdict};
use crate::snapshot::{Gap, Kind};

/// A longer holder is cut, since anyone who can take a hold chooses that name.
const LONGEST_HOLDER: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
}

macro_rules! gauges {
    ($($constant:ident: $name:literal, $help:literal;)*) => {
        $(pub(crate) const $constant: Gauge = Gauge { name: concat!("nodemaint_", $name), help: $help };)*

        #[cfg(test)]
        const ALL: &[Gauge] = &[$($constant),*];
    };
}

// The two commands share no name, so that their outputs can be joined or lie in one folder.
gauges! {
    STATUS_UP: "status_up", "1 if the cluster answered status.";
    STATUS_TIME: "status_timestamp_seconds", "When status read the cluster.";
    STATUS_UNREAD: "status_unread_kinds", "Kinds that status could not read. Above 0, its answer may be partial.";
    NODES: "nodes", "Nodes with this verdict.";
    NODE_VERDICT: "node_verdict", "1 for each listed node.";
    NODE_CLAIM: "node_claims", "The claims of this holder on a listed node.";
    NODE_SINCE: "node_since_timestamp_seconds", "When a listed node went out of service, or a time after that. Absent if unknown.";
    POOL_VERDICT: "pool_verdict", "1 for each pool that has a claim.";
    POOL_CLAIM: "pool_claims", "The claims of this holder on a pool.";
    POOL_SINCE: "pool_since_timestamp_seconds", "When a pool was paused, or a time after that. Absent if unknown.";
    HOLD_EXPIRY: "hold_expiry_timestamp_seconds", "When a hold on a listed node or on a pool is due to end.";
    GPUS: "gpus", "The GPUs of all nodes.";
    GPUS_OUT: "gpus_out_of_service", "The GPUs of cordoned nodes, and the lost ones.";
    GPUS_LOST: "gpus_lost", "The GPUs that give no service although nobody holds their node.";
    UNUSABLE: "nodes_unusable", "Nodes that nobody holds, and that give no service or too little.";
    HOLDER_GPUS_OUT: "holder_gpus_out_of_service", "The GPUs of the cordoned nodes of this holder. A node counts for each of its holders.";
    UPGRADE_NODES: "upgrade_nodes", "Nodes in this state of a driver's upgrade.";
    ROLLOUTS: "rollouts", "This holder's rollouts in this state.";
    ROLLOUT_NODES: "rollout_nodes", "The nodes of this holder's rollouts: total, done, running or failed.";
    DOCTOR_UP: "doctor_up", "1 if the cluster answered doctor.";
    DOCTOR_TIME: "doctor_timestamp_seconds", "When doctor read the cluster.";
    DOCTOR_UNREAD: "doctor_unread_kinds", "Kinds that doctor could not read. Above 0, its answer may be partial.";
    FINDINGS: "findings", "Findings with this code.";
    NODE_FINDINGS: "node_findings", "Findings with this code that are about the node.";
    POOL_FINDINGS: "pool_findings", "Findings with this code that are about the pool.";
}

pub(crate) type MetricLabels = Vec<(&'static str, String)>;

#[derive(Default)]
pub(crate) struct Metrics {
    pub gauges: BTreeMap<Gauge, BTreeMap<MetricLabels, i64>>,
    /// The label of all that is added from now on.
    context: Option<String>,
}

fn holder(name: &str) -> String {
    name.chars().take(LONGEST_HOLDER).collect()
}

fn number(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl Metrics {
    pub fn of(&mut self, context: Option<&str>) -> &mut Self {
        self.context = context.map(str::to_owned);
        self
    }

    fn value(&mut self, gauge: Gauge, labels: &[(&'static str, &str)]) -> &mut i64 {
        let context = self.context.iter().map(|context| ("context", context.clone()));
        let labels = context.chain(labels.iter().map(|(name, value)| (*name, (*value).to_owned())));
        self.gauges.entry(gauge).or_default().entry(labels.collect()).or_default()
    }

    pub fn failed(&mut self, up: Gauge) {
        *self.value(up, &[]) = 0;
    }

    fn answered(&mut self, [up, time, unread]: [Gauge; 3], now: Timestamp, gaps: &[Gap]) {
        *self.value(up, &[]) = 1;
        *self.value(time, &[]) = now.as_second();
        *self.value(unread, &[]) = number(gaps.len());
    }

    pub fn status(&mut self, Status { items, fleet, .. }: &Status, now: Timestamp, gaps: &[Gap]) {
        self.answered([STATUS_UP, STATUS_TIME, STATUS_UNREAD], now, gaps);
        for verdict in Verdict::ALL {
            let nodes = fleet.verdicts.get(&verdict).copied().unwrap_or_default();
            *self.value(NODES, &[("verdict", verdict.name())]) = number(nodes);
        }
        let is_not_listed = |pool: &&SubjectItem| items.iter().all(|item| item.reference != pool.reference);
        items.iter().chain(fleet.pools.iter().filter(is_not_listed)).for_each(|item| self.subject(item));
        *self.value(GPUS, &[]) = number(fleet.gpus.total);
        *self.value(GPUS_OUT, &[]) = number(fleet.gpus.out_of_service);
        *self.value(GPUS_LOST, &[]) = number(fleet.gpus.lost);
        *self.value(UNUSABLE, &[]) = number(fleet.unusable.count);
        for (name, gpus) in &fleet.gpus.by_holder {
            *self.value(HOLDER_GPUS_OUT, &[("holder", &holder(name))]) += number(*gpus);
        }
        for rollout in &fleet.rollouts {
            let name = holder(&format!("hold/{}", rollout.holder));
            *self.value(ROLLOUTS, &[("holder", &name), ("state", rollout.state.name())]) += 1;
            let counts = [
                ("total", rollout.total),
                ("done", rollout.done),
                ("running", rollout.running),
                ("failed", rollout.failed),
            ];
            for (state, nodes) in counts {
                *self.value(ROLLOUT_NODES, &[("holder", &name), ("state", state)]) += number(nodes);
            }
        }
        for (driver, states) in &fleet.upgrades {
            for (state, nodes) in states {
                *self.value(UPGRADE_NODES, &[("driver", driver.flag()), ("state", state)]) = number(*nodes);
            }
        }
    }

    fn subject(&mut self, item: &SubjectItem) {
        let (label, verdict, claims, since) = match item.reference.kind {
            Kind::Pool => ("pool", POOL_VERDICT, POOL_CLAIM, POOL_SINCE),
            _ => ("node", NODE_VERDICT, NODE_CLAIM, NODE_SINCE),
        };
        let name = (label, item.name.as_str());
        *self.value(verdict, &[name, ("verdict", item.verdict.name())]) = 1;
        for claim in &item.claims {
            *self.value(
                claims,
                &[name, ("holder", &holder(&claim.party)), ("state", &claim.state.to_string())],
            ) += 1;
        }
        if let Some(time) = item.since {
            *self.value(since, &[name]) = time.as_second();
        }
        for hold in item.holds.iter().filter(|hold| !hold.released) {
            let Some(expires) = hold.expires else { continue };
            *self.value(HOLD_EXPIRY, &[name, ("holder", &holder(&hold.id().party()))]) = expires.as_second();
        }
    }

    /// Every code has a value, so that an alert ends when its finding does.
    pub fn doctor<'a>(
        &mut self,
        findings: impl Iterator<Item = &'a FindingItem>,
        now: Timestamp,
        gaps: &[Gap],
    ) {
        self.answered([DOCTOR_UP, DOCTOR_TIME, DOCTOR_UNREAD], now, gaps);
        for check in CHECKS {
            self.value(FINDINGS, &[("code", check.code), ("severity", &check.severity.to_string())]);
        }
        for finding in findings {
            let (code, severity) = (finding.code.to_string(), finding.severity.to_string());
            let (code, severity) = (("code", code.as_str()), ("severity", severity.as_str()));
            *self.value(FINDINGS, &[code, severity]) += 1;
            for subject in finding.subjects.iter() {
                let (gauge, label) = if subject.kind == Kind::Pool {
                    (POOL_FINDINGS, "pool")
                } else {
                    (NODE_FINDINGS, "node")
                };
                *self.value(gauge, &[(label, &subject.name), code, severity]) += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ALL;

    #[test]
    fn the_manual_has_every_metric_and_the_alerts_use_no_other() {
        let manual = include_str!("../../docs/monitoring.md");
        let is_missing = |name: &&str| !manual.contains(&format!("`{name}`"));
        assert_eq!(ALL.iter().map(|gauge| gauge.name).find(is_missing), None);
        let words =
            include_str!("../../docs/deploy/alerts.yaml").split(|c: char| !c.is_alphabetic() && c != '_');
        let used: Vec<_> = words.filter(|word| word.starts_with("nodemaint_")).collect();
        assert!(!used.is_empty());
        assert_eq!(used.into_iter().find(|word| ALL.iter().all(|gauge| gauge.name != *word)), None);
    }
}
