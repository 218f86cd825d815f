//! The tables of `history`. The same change to many nodes is one row.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::cli::alike::{few_of, for_each_subject};
use crate::cli::session::Session;
use crate::cli::table::Column::{self, Plain, Prose};
use crate::report::{HistoryItem, SharedItem};
use crate::snapshot::ObjectRef;
use crate::words::{age, join, some_of};

/// The shared history does not say which entries are of one command. A rollout may take hours for each node.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(12);
/// A row that spans less time shows one age.
const SHORTEST_SPAN: SignedDuration = SignedDuration::from_mins(1);

/// One change to one node or pool.
struct Entry<'a> {
    /// The context in a shared history, and the id in the journal.
    origin: String,
    time: Timestamp,
    user: &'a str,
    command: &'a str,
    /// Such as `node/gpu-1`.
    object: &'a str,
    changes: String,
}

impl Entry<'_> {
    /// The changes as they read for any of several nodes.
    fn general_changes(&self) -> String {
        let subject = match self.object.split_once('/') {
            Some(("node", name)) => ObjectRef::node(name),
            Some((_, name)) => ObjectRef::pool(name),
            None => return self.changes.clone(),
        };
        for_each_subject(&self.changes, &subject)
    }
}

struct Row<'e> {
    first: &'e Entry<'e>,
    last: &'e Entry<'e>,
    objects: Vec<String>,
}

impl<'e> Row<'e> {
    fn of(entry: &'e Entry<'e>) -> Self {
        Row { first: entry, last: entry, objects: vec![entry.object.to_owned()] }
    }

    fn age(&self, now: Timestamp) -> String {
        let (oldest, newest) = (age(now, self.first.time), age(now, self.last.time));
        if oldest == newest || self.last.time.duration_since(self.first.time) < SHORTEST_SPAN {
            return newest;
        }
        format!("{oldest}-{newest}")
    }

    fn changes(&self) -> String {
        if self.first.changes == self.last.changes {
            return self.first.changes.clone();
        }
        self.first.general_changes()
    }
}

/// An entry joins an alike row only below its object's last one, so each node's changes still read in their order.
fn folded<'e>(entries: &'e [Entry<'e>]) -> Vec<Row<'e>> {
    let mut rows: Vec<Row> = Vec::new();
    let mut alike_rows: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    let mut last_row_of = BTreeMap::new();
    for entry in entries {
        let key = (&entry.origin, entry.user, entry.command, entry.general_changes());
        let alike = alike_rows.entry(key).or_default();
        alike.retain(|at| entry.time.duration_since(rows[*at].last.time) <= LONGEST_PAUSE);
        let previous = last_row_of.get(&(&entry.origin, entry.object));
        let at = match alike.iter().find(|at| Some(*at) > previous) {
            Some(&at) => {
                rows[at].last = entry;
                rows[at].objects.push(entry.object.to_owned());
                at
            }
            None => {
                alike.push(rows.len());
                rows.push(Row::of(entry));
                rows.len() - 1
            }
        };
        last_row_of.insert((&entry.origin, entry.object), at);
    }
    rows
}

/// `origin` is the column of [`Entry::origin`].
fn print(origin: Column, entries: &[Entry], now: Timestamp, session: &Session) {
    let mut table = session.table([
        origin,
        Plain("AGE"),
        Plain("USER"),
        Plain("COMMAND"),
        Prose("OBJECT"),
        Prose("CHANGES"),
    ]);
    let shows_each = session.is_wide() || !session.shows_headers();
    let rows = if shows_each { entries.iter().map(Row::of).collect() } else { folded(entries) };
    for row in &rows {
        let Entry { origin, user, command, .. } = row.first;
        table.row(&[origin, &row.age(now), user, command, &few_of(&row.objects), &row.changes()]);
    }
    let out = session.terminal.out();
    out.table(&table);
    if rows.len() < entries.len() {
        out.blank().line("Alike entries share a row; -o wide lists each.");
    }
}

pub(super) fn print_shared(items: &[SharedItem], shows_contexts: bool, now: Timestamp, session: &Session) {
    let mut entries = Vec::new();
    for SharedItem { context, object, entry } in items {
        entries.push(Entry {
            origin: context.clone().unwrap_or_default(),
            time: entry.time,
            user: &entry.user,
            command: &entry.action,
            object,
            changes: entry.describe(),
        });
    }
    print(Plain("CONTEXT").when(shows_contexts), &entries, now, session);
}

pub(super) fn print_own(items: &[HistoryItem], now: Timestamp, session: &Session) {
    let mut entries = Vec::new();
    for item in items {
        entries.push(Entry {
            origin: item.id.to_string(),
            time: item.time,
            user: &item.user,
            command: &item.command,
            object: &item.object,
            changes: own_changes(item, session.is_wide()),
        });
    }
    print(Plain("ID"), &entries, now, session);
}

fn own_changes(item: &HistoryItem, shows_all: bool) -> String {
    let mut changes = Vec::new();
    for change in &item.changes {
        if change.object == item.object {
            changes.push(change.change.clone());
        } else {
            changes.push(format!("{} ({})", change.change, change.object));
        }
    }
    let mut parts = vec![if shows_all { join(changes) } else { some_of(changes) }, item.note.describe()];
    parts.extend(item.undone_by.map(|id| format!("undone by {id}")));
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is its minute, its node and its change.
    fn rows_of(entries: &[(i64, &str, &str)]) -> Vec<String> {
        let at_minute = |minute| Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute);
        let mut all = Vec::new();
        for &(minute, object, changes) in entries {
            let (origin, changes) = (String::new(), changes.to_owned());
            all.push(Entry { origin, time: at_minute(minute), user: "ann", command: "run", object, changes });
        }
        let now = all.last().unwrap().time;
        let describe = |row: &Row| format!("{} {}: {}", row.age(now), join(&row.objects), row.changes());
        folded(&all).iter().map(describe).collect()
    }

    #[test]
    fn a_rollout_has_a_row_for_each_of_its_steps() {
        let entries = [
            (0, "node/a", "cordon"),
            (10, "node/a", "free a"),
            (20, "node/b", "cordon"),
            (30, "node/b", "free b"),
            (40, "node/c", "cordon"),
        ];
        let wanted = ["40m-0s node/a, node/b, node/c: cordon", "30m-10m node/a, node/b: free each node"];
        assert_eq!(rows_of(&entries), wanted);
    }

    #[test]
    fn no_fold_changes_the_order_of_one_nodes_entries() {
        let entries = [(0, "node/a", "cordon"), (10, "node/b", "uncordon"), (20, "node/b", "cordon")];
        assert_eq!(rows_of(&entries), ["20m node/a: cordon", "10m node/b: uncordon", "0s node/b: cordon"]);
    }

    #[test]
    fn the_same_change_on_another_day_has_a_row_of_its_own() {
        assert_eq!(rows_of(&[(0, "node/a", "cordon"), (24 * 60, "node/b", "cordon")]).len(), 2);
    }
}
