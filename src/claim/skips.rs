//! Skips: who keeps an upgrade off a node, and why. They claim no cordon.
//!
//! They have an annotation of their own, since every release takes an entry of the holds' for a hold.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ClaimId, Hold, Ledger};
use crate::plan::Draft;
use crate::snapshot::Meta;

pub(crate) const ANNOTATION: &str = "kubectl-nodemaint/skips";
pub(crate) const NO_REASON: &str = "no reason was given";
const VERSION: u32 = 1;
/// Stands for whoever set a label and left no record, as `kubectl label` does.
const UNKNOWN_USER: &str = "unknown";

/// The record of one skip label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    /// A named skip has the terms of a hold.
    holds: Vec<Hold>,
    /// Someone also set the label without a name, so it outlasts the named skips.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unnamed: bool,
    /// Who that was, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unnamed_skip: Option<Hold>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Skips {
    version: u32,
    /// By the key of the label.
    labels: BTreeMap<String, Record>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the annotation {ANNOTATION} is damaged, or needs a newer nodemaint")]
pub(crate) struct SkipsError;

impl Skips {
    /// Without the skips whose label someone has removed since.
    pub fn of(meta: &Meta) -> Result<Skips, SkipsError> {
        let Some(text) = meta.annotation(ANNOTATION) else { return Ok(Skips::default()) };
        let stored = serde_json::from_str::<Skips>(text).ok().filter(|skips| skips.version == VERSION);
        let mut skips = stored.ok_or(SkipsError)?;
        skips.labels.retain(|key, _| meta.label(key) == Some("true"));
        Ok(skips)
    }

    /// Each holder's named skip once, however many labels it has.
    pub fn named(meta: &Meta) -> Vec<Hold> {
        let records = Skips::of(meta).unwrap_or_default().labels.into_values();
        let by_holder: BTreeMap<_, _> =
            records.flat_map(|record| record.holds).map(|hold| (hold.holder.clone(), hold)).collect();
        by_holder.into_values().collect()
    }

    /// Drops the skips whose label someone has removed, which would count again once the label is back.
    pub fn forget_ended(meta: &Meta) -> Draft {
        match Skips::of(meta) {
            Ok(skips) => skips.store(meta).worded("forget the skips whose label was removed"),
            Err(SkipsError) => Draft::default(),
        }
    }

    /// Writes these over the object's, or removes the annotation when it would say no more than the labels.
    fn store(mut self, meta: &Meta) -> Draft {
        self.version = VERSION;
        self.labels.retain(|_, record| !record.holds.is_empty() || record.unnamed_skip.is_some());
        let text = serde_json::to_string(&self).ok().filter(|_| !self.labels.is_empty());
        Draft::default().annotation(meta, ANNOTATION, text.as_deref())
    }
}

/// Whether all that is known of this skip is that the label was set.
pub(crate) fn is_anonymous(skip: &Hold) -> bool {
    skip.user == UNKNOWN_USER
}

/// Who needs one skip label. Every command that may remove the label asks here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SkipReasons {
    pub named: Vec<Hold>,
    /// The skip that was given no name. Its holder is the name that it gets if it ever needs one.
    pub unnamed: Option<Hold>,
    /// Every hold on the node. A cordoned node needs no slot, so without the label its upgrade starts at once.
    pub holds: Vec<ClaimId>,
}

impl SkipReasons {
    pub fn of(meta: &Meta, key: &str) -> Result<Self, SkipsError> {
        let ledger = Ledger::of(meta).unwrap_or_default();
        let is_set = meta.label(key) == Some("true");
        let without_a_record =
            Record { unnamed: is_set && !ledger.labels.contains(key), ..Record::default() };
        let record = Skips::of(meta)?.labels.remove(key).unwrap_or(without_a_record);
        let anonymous = || Hold::new(UNKNOWN_USER, NO_REASON, UNKNOWN_USER, Timestamp::UNIX_EPOCH);
        Ok(SkipReasons {
            named: record.holds,
            unnamed: record.unnamed.then(|| record.unnamed_skip.unwrap_or_else(anonymous)),
            holds: ledger.active().map(Hold::id).collect(),
        })
    }

    pub fn skips(&self) -> impl Iterator<Item = &Hold> {
        self.named.iter().chain(&self.unnamed)
    }

    pub fn has_a_skip(&self) -> bool {
        self.skips().next().is_some()
    }

    pub fn need_the_label(&self) -> bool {
        self.has_a_skip() || !self.holds.is_empty()
    }

    /// Removes the skips that `ends` picks, and returns them.
    pub fn end(&mut self, ends: impl Fn(&Hold) -> bool) -> Vec<Hold> {
        let mut ended: Vec<Hold> = self.named.extract_if(.., |skip| ends(skip)).collect();
        ended.extend(self.unnamed.take_if(|skip| ends(skip)));
        ended
    }

    /// If someone else has a skip without a name too, both get their users' names, so that neither ends the other.
    pub fn add_unnamed(&mut self, skip: Hold, now: Timestamp) {
        let is_the_second = self.unnamed.is_some();
        self.name_the_unnamed(now);
        self.unnamed = Some(skip);
        if is_the_second {
            self.name_the_unnamed(now);
        }
    }

    /// Names the unnamed skip after its user. From then on it is not anyone's to end.
    pub fn name_the_unnamed(&mut self, now: Timestamp) {
        let Some(mut skip) = self.unnamed.take() else { return };
        if is_anonymous(&skip) {
            skip.since = now;
        }
        self.named.push(skip);
    }

    /// Makes the label, the skips and the holds' ledger say this. `summary` words the change to the skips.
    pub fn store(&self, meta: &Meta, key: &str, summary: &str) -> Result<Draft, SkipsError> {
        let label = Draft::default().label(meta, key, self.need_the_label().then_some("true"));
        let mut skips = Skips::of(meta)?;
        let record = Record {
            holds: self.named.clone(),
            unnamed: self.unnamed.is_some(),
            unnamed_skip: self.unnamed.clone().filter(|skip| !is_anonymous(skip)),
        };
        skips.labels.insert(key.to_owned(), record);
        Ok(label.and(skips.store(meta).worded(summary)).and(self.tell_the_holds(meta, key)))
    }

    /// The ledger lists the label while only holds need it, so that the last release removes it.
    fn tell_the_holds(&self, meta: &Meta, key: &str) -> Draft {
        let mut ledger = Ledger::of(meta).unwrap_or_default();
        let is_the_holds = self.need_the_label() && !self.has_a_skip();
        if is_the_holds && ledger.labels.insert(key.to_owned()) {
            ledger.store(meta).worded(&format!("leave {key} to the holds"))
        } else if !is_the_holds && ledger.labels.remove(key) {
            ledger.store(meta).worded(&format!("take {key} out of the hold"))
        } else {
            Draft::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Cluster;

    #[test]
    fn a_version_1_annotation_opens_whole() {
        let text = include_str!("../../tests/fixtures/skips-v1.json").trim_end();
        let cluster = Cluster::new().annotated(ANNOTATION, text);
        assert_eq!(Skips::named(&cluster.node().meta), []);
        let cluster = cluster.labelled("nvidia.com/gpu-driver-upgrade.skip", "true");
        assert_eq!(serde_json::to_string(&Skips::of(&cluster.node().meta).unwrap()).unwrap(), text);
    }
}
