//! Takes a `skip` or an `unskip` back. Several parties share one label, so only the entry's own part goes back.

use jiff::SignedDuration;

use crate::claim::history::{self, HistoryEntry};
use crate::claim::{Hold, Ledger, Skippers, Skips, hold, skips};
use crate::plan::Draft;
use crate::rules::upgrade::Driver;
use crate::snapshot::{Meta, Node};
use crate::transition::JournalEntry;

/// The history dates a write before it is sent, and the journal after. One command may send two.
const LONGEST_COMMAND: SignedDuration = SignedDuration::from_secs(2);

/// Who needs the label. A hold that has set it is not among them.
fn skippers(meta: &Meta, key: &str) -> Skippers {
    let is_a_holds = Ledger::of(meta).unwrap_or_default().labels.contains(key);
    let unnamed = meta.label(key) == Some("true") && !is_a_holds;
    Skips::of(meta).unwrap_or_default().labels.remove(key).unwrap_or(Skippers { holds: Vec::new(), unnamed })
}

/// What the entry shows of the node before it and after it. `None` if it did nothing about this label.
fn before_and_after(entry: &JournalEntry, key: &str) -> Option<[Meta; 2]> {
    let label = entry.values_of(&entry.subject, key);
    let states = [0, 1].map(|when| {
        let mut meta = Meta::default();
        meta.labels.set(key, label.map_or(Some("true"), |values| values[when]));
        for annotation in [hold::ANNOTATION, skips::ANNOTATION] {
            meta.annotations
                .set(annotation, entry.values_of(&entry.subject, annotation).and_then(|values| values[when]));
        }
        meta
    });
    // Each rewrite drops the names under a label that someone has removed. That is no unskip.
    let [was, became] = states.each_ref().map(|meta| skippers(meta, key));
    let was_only_tidied = !was.unnamed && became == Skippers { holds: Vec::new(), unnamed: true };
    let is_a_holds = |meta: &Meta| Ledger::of(meta).unwrap_or_default().labels.contains(key);
    (label.is_some() || (was != became && (!was_only_tidied || is_a_holds(&states[0])))).then_some(states)
}

/// The `skip` and `unskip` commands that the shared history shows after the entry.
fn later_commands(entry: &JournalEntry, node: &Node) -> Vec<HistoryEntry> {
    let mut all = history::read(&node.meta).0;
    let is_its_own = |one: &HistoryEntry| {
        (&one.user, &one.action, &one.note.holder) == (&entry.user, &entry.command, &entry.note.holder)
            && one.time.duration_since(entry.time) <= LONGEST_COMMAND
    };
    match all.iter().rposition(is_its_own) {
        Some(own) => drop(all.drain(..=own)),
        None => all.retain(|one| one.time > entry.time),
    }
    all.retain(|one| matches!(one.action.as_str(), "skip" | "unskip"));
    all
}

fn named<'s>(skippers: &'s Skippers, holder: &str) -> Option<&'s Hold> {
    skippers.holds.iter().find(|hold| hold.holder == holder)
}

/// `now`, without the change from `was` to `became`. The error is why that would undo someone's later command.
fn taken_back(
    was: &Skippers,
    became: &Skippers,
    mut now: Skippers,
    later: &[HistoryEntry],
) -> Result<Skippers, String> {
    let require_untouched = |holder: Option<&str>| {
        let ends_all = |one: &HistoryEntry| one.action == "unskip" && one.note.holder.is_none();
        let newer = later.iter().rfind(|one| one.note.holder.as_deref() == holder || ends_all(one));
        newer.map_or(Ok(()), |one| Err(format!("{} has run {} since", one.user, one.action)))
    };
    if was.unnamed != became.unnamed && now.unnamed != was.unnamed {
        require_untouched(None)?;
        now.unnamed = was.unnamed;
    }
    for holder in was.holds.iter().chain(&became.holds).map(|hold| hold.holder.as_str()) {
        let (old, new, present) = (named(was, holder), named(became, holder), named(&now, holder));
        if old == new || present == old {
            continue;
        }
        require_untouched(Some(holder))?;
        if present != new {
            return Err(format!("the skip of {holder} has changed since"));
        }
        now.holds.retain(|hold| hold.holder != holder);
        now.holds.extend(old.cloned());
    }
    Ok(now)
}

/// The label stays for as long as anyone needs it. On a held node that is the hold, or the upgrade would start at once.
fn store(node: &Node, key: &str, wanted: Skippers) -> Result<Draft, String> {
    let mut skips = Skips::of(&node.meta).map_err(|error| error.to_string())?;
    let mut ledger = Ledger::of(&node.meta).unwrap_or_default();
    let is_needed = wanted.unnamed || !wanted.holds.is_empty();
    ledger.labels.remove(key);
    ledger.labels.extend((!is_needed && ledger.is_held()).then(|| key.to_owned()));
    skips.labels.insert(key.to_owned(), wanted);
    let label = Draft::default().label(&node.meta, key, (is_needed || ledger.is_held()).then_some("true"));
    let in_the_hold =
        if is_needed { format!("take {key} out of the hold") } else { format!("leave {key} to the holds") };
    Ok(label
        .and(skips.store(&node.meta).worded("update the named skips"))
        .and(ledger.store(&node.meta).worded(&in_the_hold)))
}

/// What is left to write, for one label at a time.
pub(super) fn reversal(entry: &JournalEntry, node: &Node) -> Result<Draft, String> {
    let (later, mut drafts) = (later_commands(entry, node), Vec::new());
    for key in Driver::ALL.map(Driver::skip_label) {
        let Some([was, became]) = before_and_after(entry, key) else { continue };
        let now = skippers(&node.meta, key);
        let wanted = taken_back(&skippers(&was, key), &skippers(&became, key), now.clone(), &later)?;
        let lacks_the_label =
            was.label(key).is_some() && became.label(key).is_none() && node.meta.label(key).is_none();
        if wanted != now || (lacks_the_label && later.is_empty()) {
            drafts.push(store(node, key, wanted)?);
        }
    }
    Ok(drafts.into_iter().find(|draft| !draft.is_empty()).unwrap_or_default())
}
