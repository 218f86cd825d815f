//! Two users run commands on one node, and one of them takes back any one of theirs.

use std::cell::Cell;
use std::collections::BTreeMap;

use jiff::SignedDuration;
use proptest::prelude::*;

use crate::claim::skips::NO_REASON;
use crate::claim::{Hold, Ledger, SkipReasons};
use crate::plan::{FIELD_MANAGER, HISTORY};
use crate::rules::upgrade::Driver;
use crate::testing::{Cluster, for_all, the_node, write_as};
use crate::transition::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Cordon,
    Uncordon,
    Skip,
    Unskip,
}

#[derive(Clone, Copy, Debug)]
struct Command {
    user: &'static str,
    action: Action,
    /// Both users may act as `team`. A skip without a holder has no name.
    holder: Option<&'static str>,
    reason: &'static str,
}

fn commands() -> impl Strategy<Value = Vec<Command>> {
    use prop::sample::select;
    let actions = select(vec![
        Action::Cordon,
        Action::Cordon,
        Action::Uncordon,
        Action::Skip,
        Action::Skip,
        Action::Unskip,
    ]);
    let parts = (select(vec!["alice", "bob"]), actions, 0..3usize, select(vec!["fan", "two\nlines"]));
    let command = |(user, action, holder, reason): (_, _, usize, _)| Command {
        user,
        action,
        holder: [None, Some(user), Some("team")][holder],
        reason,
    };
    prop::collection::vec(parts.prop_map(command), 2..7)
}

/// As the engine runs it, a minute after the last command.
fn run(cluster: &mut Cluster, mut operation: Operation, user: &str, command: &str) -> (Ending, JournalEntry) {
    cluster.snapshot.now += SignedDuration::from_mins(1);
    let (holders, intent, mut writes) =
        (operation.next(&cluster.snapshot, &[]).holders, operation.intent(), Vec::new());
    let ending = loop {
        let turn = operation.next(&cluster.snapshot, &[]);
        let mut plan = match turn.next {
            Next::Apply(plan) => plan,
            other => break Stop::from(other).into_ending().0,
        };
        Signature { user, command, reason: None }.sign(&mut plan, &cluster.snapshot);
        for write in plan.writes {
            write_as(FIELD_MANAGER, &write, &mut cluster.snapshot);
            write.history.iter().for_each(|text| *cluster = cluster.clone().annotated(HISTORY, text));
            writes.push(write);
        }
        assert!(writes.len() < 20, "it never ends");
        operation = turn.then;
    };
    let (time, note) =
        (cluster.snapshot.now, writes.first().map(|write| write.note.clone()).unwrap_or_default());
    let (user, command) = (user.to_owned(), command.to_owned());
    (ending, JournalEntry { id: 1, time, user, command, subject: the_node(), intent, holders, writes, note })
}

impl Command {
    fn run(self, cluster: &mut Cluster) -> JournalEntry {
        let caller = Caller::new(self.user, self.holder.map(|holder| holder.parse().unwrap()));
        let terms = Terms::new(caller.clone(), self.reason.parse().unwrap());
        let operation = match self.action {
            Action::Cordon => Take::new(the_node(), terms).into(),
            Action::Uncordon => Release::new(the_node(), caller, Vec::new()).into(),
            Action::Skip => {
                Skip::new(the_node(), Some(Driver::Gpu), caller).named(self.holder.and(Some(terms))).into()
            }
            Action::Unskip => Unskip::new(the_node(), Some(Driver::Gpu), caller).into(),
        };
        run(cluster, operation, self.user, &format!("{:?}", self.action).to_lowercase()).1
    }
}

/// Each hold and each skip. One user's skip without a name is told from their named one by its reason.
fn parties(cluster: &Cluster) -> BTreeMap<String, Hold> {
    let meta = &cluster.node().meta;
    let mut parties = BTreeMap::new();
    for hold in Ledger::of(meta).unwrap().active() {
        parties.insert(hold.id().to_string(), hold.clone());
    }
    for skip in SkipReasons::of(meta, Driver::Gpu.skip_label()).unwrap().skips() {
        let kind = if skip.reason == NO_REASON { "bare" } else { "skip" };
        parties.insert(format!("{kind}/{}", skip.holder), skip.clone());
    }
    parties
}

#[test]
fn the_label_is_on_exactly_while_anyone_needs_it_and_a_rerun_changes_nothing() {
    for_all(400, commands(), |commands| {
        let mut cluster = queued();
        for command in commands {
            command.run(&mut cluster);
            let parties = parties(&cluster);
            assert_eq!(Driver::Gpu.is_skipped(cluster.node()), !parties.is_empty(), "{parties:?}");
            assert_eq!(command.run(&mut cluster).writes, []);
        }
    });
}

fn queued() -> Cluster {
    Cluster::new().with_operator(Driver::Gpu).labelled(Driver::Gpu.state_label(), "upgrade-required")
}

#[test]
fn an_undo_is_refused_or_leaves_all_that_came_from_others() {
    let (undone, refused) = (Cell::new(0), Cell::new(0));
    for_all(400, commands(), |commands| {
        let mut cluster = queued();
        let (mut states, mut entries) = (vec![parties(&cluster)], Vec::new());
        for command in &commands {
            entries.push(command.run(&mut cluster));
            states.push(parties(&cluster));
        }
        let changed = |at: usize, party: &str| states[at].get(party) != states[at + 1].get(party);
        for (at, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.writes.is_empty()) {
            let (mut after, undo) =
                (cluster.clone(), Undo::new(entry.clone(), Caller::new(&entry.user, None)));
            let (ending, undo) = run(&mut after, undo.into(), &entry.user, "undo");
            if ending != Ending::Done {
                assert_eq!((ending, undo.writes.len()), (Ending::Refused, 0));
                refused.set(refused.get() + 1);
                continue;
            }
            let (before, now) = (parties(&cluster), parties(&after));
            for party in before.keys().chain(now.keys()).filter(|party| before.get(*party) != now.get(*party))
            {
                assert!(changed(at, party), "undoing {at} changed {party}, which that entry had not");
                let is_newer =
                    before.contains_key(party) && (at + 1..entries.len()).any(|later| changed(later, party));
                assert!(!is_newer, "undoing {at} changed {party}, which a later command had set");
                assert_eq!(
                    now.get(party),
                    states[at].get(party),
                    "undoing {at} should bring {party} back as it was"
                );
            }
            let [was_skipped, is_skipped] = [&cluster, &after].map(|one| Driver::Gpu.is_skipped(one.node()));
            assert_eq!(after.is_cordoned(), now.keys().any(|party| party.starts_with("hold/")));
            assert!(is_skipped || !was_skipped || now.is_empty(), "undoing {at} took the label from {now:?}");
            assert!(!is_skipped || !now.is_empty(), "undoing {at} left the label for nobody");
            undone.set(undone.get() + usize::from(before != now));
        }
    });
    assert!(undone.get() > 200 && refused.get() > 50, "{undone:?} undone, {refused:?} refused");
}
