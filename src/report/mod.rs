//! What the commands report, as plain data. Tables and `-o json` are both made from it, and its
//! field names are the interface for scripts.

mod change;
mod doubt;
mod evidence;
mod explanation;
mod filter;
mod finding;
mod forecast;
mod gpus;
pub(crate) mod metrics;
mod related;
mod requestor;
mod rollout;
mod shared_history;
mod shell;
mod state;
mod status;
mod subject;
mod symptom;
mod trouble;
mod upgrade;

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use change::{ChangeItem, Changes, History, HistoryItem, ResultItem};
pub(crate) use evidence::EvidenceRow;
pub(crate) use explanation::WhyItem;
pub(crate) use filter::Filter;
pub(crate) use finding::FindingItem;
pub(crate) use forecast::{Checked, EffectItem};
pub(crate) use gpus::GpuCount;
pub(crate) use related::RelatedItem;
pub(crate) use requestor::RequestorItem;
pub(crate) use rollout::RolloutItem;
pub(crate) use shared_history::{SharedHistory, SharedItem};
pub(crate) use shell::{NextStep, Shell};
pub(crate) use state::EdgeItem;
pub(crate) use status::{Fleet, Listed, News, Status};
pub(crate) use subject::{Attention, ClaimItem, Details, SubjectItem};
pub(crate) use trouble::Tally;

use crate::snapshot::Gap;

/// The one object that `-o json` and `-o yaml` print.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document<T, E> {
    api_version: &'static str,
    kind: &'static str,
    pub items: Vec<T>,
    #[serde(flatten)]
    pub extra: E,
    /// Kinds that could not be read, so that the answer may be partial.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unread: Vec<Unread>,
    /// With `--contexts` or `--all-contexts`: each one that was asked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contexts: Vec<ContextItem>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct ContextItem {
    pub name: String,
    /// Why it gave no answer; null if it did.
    pub error: Option<String>,
}

/// For a document with nothing but items.
#[derive(Serialize, JsonSchema)]
pub(crate) struct NoExtra {}

#[derive(Serialize, JsonSchema)]
struct Unread {
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    resource: String,
    reason: String,
}

/// An item of a [`Document`].
pub(crate) trait Item: Serialize {
    const LIST: &'static str;

    /// What `-o name` prints.
    fn name(&self) -> Option<String>;

    /// Set where several clusters were read.
    fn context(&self) -> Option<&str> {
        None
    }
}

impl<T: Item, E> Document<T, E> {
    pub fn new(items: Vec<T>, extra: E, gaps: &[Gap]) -> Self {
        let (unread, contexts) = Default::default();
        let mut document =
            Document { api_version: "nodemaint/v1", kind: T::LIST, items, extra, unread, contexts };
        document.note_unread(None, gaps);
        document
    }

    pub fn note_unread(&mut self, context: Option<&str>, gaps: &[Gap]) {
        self.unread.extend(gaps.iter().map(|gap| Unread {
            context: context.map(str::to_owned),
            resource: gap.kind.qualified(),
            reason: gap.to_string(),
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[schemars(title = "kubectl nodemaint -o json")]
    #[expect(dead_code, clippy::large_enum_variant, reason = "only its schema is wanted")]
    enum Output {
        Status(Document<SubjectItem, Fleet>),
        Pools(Document<SubjectItem, NoExtra>),
        Why(Document<WhyItem, NoExtra>),
        Doctor(Document<FindingItem, NoExtra>),
        Check(Document<EffectItem, Checked>),
        Requestors(Document<RequestorItem, NoExtra>),
        States(Document<EdgeItem, NoExtra>),
        History(Document<HistoryItem, NoExtra>),
        SharedHistory(Document<SharedItem, NoExtra>),
        Write(Document<ChangeItem, Changes>),
    }

    #[test]
    fn the_published_schema_is_that_of_the_types() {
        let settings = schemars::generate::SchemaSettings::default().for_serialize();
        let schema =
            serde_json::to_string_pretty(&settings.into_generator().into_root_schema_for::<Output>())
                .unwrap()
                + "\n";
        crate::testing::assert_generated("docs/output.schema.json", &schema);
    }
}
