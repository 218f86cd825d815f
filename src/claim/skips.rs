//! Named skips: who keeps an upgrade off a node, and why. They claim no cordon.
//!
//! They have an annotation of their own, since every release takes an entry of the holds' for a hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Hold;
use crate::plan::Draft;
use crate::snapshot::Meta;

pub(crate) const ANNOTATION: &str = "kubectl-nodemaint/skips";
const VERSION: u32 = 1;

/// Who needs one skip label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Skippers {
    /// A named skip has the terms of a hold.
    pub holds: Vec<Hold>,
    /// Someone also set the label without a name, so it outlasts the named skips.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unnamed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Skips {
    version: u32,
    /// By the key of the label.
    pub labels: BTreeMap<String, Skippers>,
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

    /// Each holder's skip once, however many labels it has.
    pub fn named(meta: &Meta) -> Vec<Hold> {
        let skippers = Skips::of(meta).unwrap_or_default().labels.into_values();
        let by_holder: BTreeMap<_, _> =
            skippers.flat_map(|skippers| skippers.holds).map(|hold| (hold.holder.clone(), hold)).collect();
        by_holder.into_values().collect()
    }

    /// Writes these over the object's, or removes the annotation when no named skip is left.
    pub fn store(mut self, meta: &Meta) -> Draft {
        self.version = VERSION;
        self.labels.retain(|_, skippers| !skippers.holds.is_empty());
        let text = serde_json::to_string(&self).ok().filter(|_| !self.labels.is_empty());
        Draft::default().annotation(meta, ANNOTATION, text.as_deref())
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
