//! Takes a `skip` or an `unskip` back. Several parties share one label, so only the entry's own part goes back.

use jiff::Timestamp;

use crate::claim::skips::is_anonymous;
use crate::claim::{Hold, SkipReasons, history, hold, skips};
use crate::plan::Draft;
use crate::rules::upgrade::Driver;
use crate::snapshot::{Meta, Node};
use crate::transition::JournalEntry;

/// What an entry did about one skip label.
struct SkipChange {
    before: SkipReasons,
    after: SkipReasons,
    removed_the_label: bool,
}

impl SkipChange {
    /// `None` if the entry did nothing about this label.
    fn of(entry: &JournalEntry, key: &str) -> Option<Self> {
        let label = entry.values_of(&entry.subject, key);
        let mut states = [Meta::default(), Meta::default()];
        for (when, meta) in states.iter_mut().enumerate() {
            meta.labels.set(key, label.map_or(Some("true"), |values| values[when]));
            for annotation in [hold::ANNOTATION, skips::ANNOTATION] {
                let values = entry.values_of(&entry.subject, annotation);
                meta.annotations.set(annotation, values.and_then(|values| values[when]));
            }
        }
        let before = SkipReasons::of(&states[0], key).ok()?;
        let after = SkipReasons::of(&states[1], key).ok()?;
        // Each rewrite drops the record of a label that someone has removed. That is no unskip.
        let was_only_tidied = label.is_none()
            && before.has_a_skip()
            && !before.skips().any(is_anonymous)
            && after.skips().any(is_anonymous);
        let removed_the_label = label == Some([Some("true"), None]);
        (!was_only_tidied).then_some(SkipChange { before, after, removed_the_label })
    }

    /// `now` without this change. The error is why that would undo someone's later command.
    fn taken_back(&self, now: &SkipReasons, time: Timestamp) -> Result<SkipReasons, String> {
        if now.named == self.after.named && now.unnamed == self.after.unnamed {
            return Ok(SkipReasons { holds: now.holds.clone(), ..self.before.clone() });
        }
        let added = only_in(&self.after, &self.before);
        let removed = only_in(&self.before, &self.after);
        for later in now.skips().filter(|skip| !has(&self.before, skip) && !has(&self.after, skip)) {
            if added.iter().chain(&removed).any(|skip| skip.holder == later.holder) {
                return Err(format!("the skip of {} has changed since", later.holder));
            }
        }
        let mut wanted = now.clone();
        wanted.end(|skip| added.iter().any(|own| is_the_same(own, skip)));
        for skip in removed.into_iter().filter(|skip| !has(now, skip)) {
            if added.iter().any(|update| update.holder == skip.holder && !has(now, update)) {
                return Err(format!("the skip of {} has ended since", skip.holder));
            }
            if self.before.unnamed.as_ref() != Some(skip) {
                wanted.named.push(skip.clone());
            } else {
                wanted.add_unnamed(skip.clone(), time);
            }
        }
        Ok(wanted)
    }
}

/// A skip stays the same one when it gets a name.
fn is_the_same(one: &Hold, other: &Hold) -> bool {
    one == other || (is_anonymous(one) && is_anonymous(other))
}

fn has(reasons: &SkipReasons, skip: &Hold) -> bool {
    reasons.skips().any(|other| is_the_same(skip, other))
}

fn only_in<'r>(these: &'r SkipReasons, others: &SkipReasons) -> Vec<&'r Hold> {
    these.skips().filter(|skip| !has(others, skip)).collect()
}

/// A skip that left no record looks like any other such. After an `unskip`, it is no longer the entry's.
fn require_no_later_unskip(entry: &JournalEntry, node: &Node) -> Result<(), String> {
    for later in history::read(&node.meta).0 {
        if later.action == "unskip"
            && later.note.holder.is_none()
            && later.time >= hold::whole_second(entry.time)
        {
            return Err(format!("{} has run unskip since", later.user));
        }
    }
    Ok(())
}

/// What is left to write, for one label at a time. The error is why it cannot be taken back.
pub(super) fn reversal(entry: &JournalEntry, node: &Node) -> Result<Draft, String> {
    let mut drafts = Vec::new();
    for driver in Driver::ALL {
        let key = driver.skip_label();
        let Some(change) = SkipChange::of(entry, key) else { continue };
        let now = SkipReasons::of(&node.meta, key).map_err(|error| error.to_string())?;
        let wanted = change.taken_back(&now, hold::whole_second(entry.time))?;
        if only_in(&now, &wanted).into_iter().any(is_anonymous) {
            require_no_later_unskip(entry, node)?;
        }
        let lacks_the_label = change.removed_the_label && node.meta.label(key).is_none();
        if wanted != now || lacks_the_label {
            drafts
                .push(wanted.store(&node.meta, key, "update the skips").map_err(|error| error.to_string())?);
        }
    }
    Ok(drafts.into_iter().find(|draft| !draft.is_empty()).unwrap_or_default())
}
