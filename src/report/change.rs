//! What a command that writes did or would do, and what the journal says was done.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{ClaimItem, EffectItem, Item, NextStep, Shell};
use crate::engine::{Consent, Summary};
use crate::plan::{Note, Write};
use crate::rules::upgrade::Versions;
use crate::snapshot::ObjectRef;
use crate::transition::{Ending, Intent, JournalEntry, Outcome, WriteStatus};

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct ChangeItem {
    /// Such as `node/gpu-1`.
    pub object: String,
    pub namespace: Option<String>,
    pub change: String,
    pub reason: String,
    pub applied: bool,
    /// It was sent, and may or may not have been applied.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}

/// What a write reports beside its changes.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Changes {
    /// One for each node or pool. In a dry run, how it would end.
    pub results: Vec<ResultItem>,
    /// The first refusal, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    pub dry_run: bool,
    /// In a dry run of a drain: what it would do to each workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effects: Option<Vec<EffectItem>>,
    /// The journal entry, for `undo`.
    pub entry: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ResultItem {
    pub object: String,
    pub outcome: Ending,
    pub message: String,
    /// The claims behind a refusal, a wait, or a cordon that stays.
    pub claims: Vec<ClaimItem>,
    pub blockers: Vec<BlockerItem>,
    pub next: Vec<NextStep>,
    #[serde(flatten)]
    pub versions: Versions,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct BlockerItem {
    pub namespace: String,
    pub pod: String,
    pub by: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HistoryItem {
    pub id: u64,
    pub time: Timestamp,
    pub user: String,
    pub command: String,
    /// The node or pool that the command was for.
    pub object: String,
    pub changes: Vec<ChangeItem>,
    #[serde(flatten)]
    pub note: Note,
    /// The entry that undid it.
    pub undone_by: Option<u64>,
}

impl Item for ChangeItem {
    const LIST: &'static str = "ChangeList";

    fn name(&self) -> Option<String> {
        Some(self.object.clone())
    }
}

impl Item for HistoryItem {
    const LIST: &'static str = "HistoryList";

    fn name(&self) -> Option<String> {
        Some(self.id.to_string())
    }
}

impl ChangeItem {
    pub fn of(write: &Write, status: WriteStatus) -> impl Iterator<Item = ChangeItem> {
        write.lines().into_iter().map(move |(change, reason)| ChangeItem {
            object: write.object.path(),
            namespace: write.object.namespace(),
            change,
            reason,
            applied: status == WriteStatus::Applied,
            uncertain: status == WriteStatus::Unknown,
        })
    }
}

impl ResultItem {
    pub fn of(outcome: &Outcome, shell: &Shell) -> Self {
        let report = &outcome.report;
        let blocker = |blocker: &crate::transition::Blocker| BlockerItem {
            namespace: blocker.pod.namespace.clone(),
            pod: blocker.pod.name.clone(),
            by: blocker.by.clone(),
        };
        ResultItem {
            object: outcome.subject.path(),
            outcome: outcome.ending,
            message: report.with_countdown(),
            claims: report.claims.iter().map(ClaimItem::from).collect(),
            blockers: report.blockers.iter().map(blocker).collect(),
            next: shell.steps(&report.hints),
            versions: report.versions.clone(),
        }
    }
}

impl Changes {
    pub fn of(summary: &Summary, dry_run: bool, shell: &Shell) -> Self {
        let declined = summary.declined.map(|answer| match answer {
            Consent::CannotAsk => "the plan needs confirmation, and there is no terminal to ask on",
            _ => "the plan was not confirmed",
        });
        let declined = declined.map(str::to_owned);
        let refused = summary.outcomes.iter().find(|outcome| outcome.ending == Ending::Refused);
        let refusal = declined.clone().or_else(|| refused.map(|outcome| outcome.report.message.clone()));
        let result = |outcome: &Outcome| match declined.clone().filter(|_| outcome.needs_consent()) {
            Some(message) => ResultItem {
                outcome: Ending::Refused,
                message,
                next: Vec::new(),
                ..ResultItem::of(outcome, shell)
            },
            None => ResultItem::of(outcome, shell),
        };
        let results = summary.outcomes.iter().map(result).collect();
        Changes {
            results,
            refusal,
            dry_run,
            effects: summary.forecast.as_ref().map(EffectItem::all),
            entry: summary.entry,
        }
    }
}

/// Joins the journal's lines into an item for each subject of each command, and keeps no more of them than it shows.
#[derive(Default)]
pub(crate) struct History {
    items: BTreeMap<(u64, ObjectRef), HistoryItem>,
    undone_by: BTreeMap<(u64, ObjectRef), u64>,
}

impl History {
    pub fn take_in(&mut self, line: JournalEntry) {
        let JournalEntry { id, time, user, command, subject, intent, writes, note, .. } = line;
        if let Intent::Undo { of } = intent {
            self.undone_by.entry((of, subject.clone())).or_insert(id);
        }
        let object = subject.path();
        let (changes, first_note, undone_by) = Default::default();
        let new = HistoryItem { id, time, user, command, object, changes, note: first_note, undone_by };
        let item = self.items.entry((id, subject)).or_insert(new);
        item.changes.extend(writes.iter().flat_map(|write| ChangeItem::of(write, WriteStatus::Applied)));
        item.changes.shrink_to_fit();
        item.note.absorb(note);
    }

    /// In the order of their ids.
    pub fn items(self) -> Vec<HistoryItem> {
        let finish = |(key, item)| HistoryItem { undone_by: self.undone_by.get(&key).copied(), ..item };
        self.items.into_iter().map(finish).collect()
    }
}
