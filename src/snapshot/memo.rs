//! Remembers what was worked out about a whole fleet, since every node's decision asks for it again.
//!
//! An answer stays with the snapshot until a kind that it looked at changes, so decisions remain pure.

use std::any::{Any, TypeId};
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;

use super::{Gap, Kind, Node, Query, Typed, View};

/// What a piece of a decision looked at.
#[derive(Clone, Default)]
pub(super) struct Lookups {
    /// A bit for each [`Kind`].
    pub kinds: u64,
    pub clock: Option<Timestamp>,
    pub gaps: BTreeSet<Gap>,
    pub unasked: BTreeSet<Query>,
    /// The unasked queries of remembered answers. They may be thousands, so they are not copied.
    pub inherited: Vec<Arc<BTreeSet<Query>>>,
}

const _: () = assert!(Kind::ALL.len() <= u64::BITS as usize);

impl Lookups {
    pub fn note_kind(&mut self, kind: Kind) {
        self.kinds |= 1 << kind as u64;
    }

    fn has_kind(&self, kind: Kind) -> bool {
        self.kinds & 1 << kind as u64 != 0
    }

    fn take_in(&mut self, other: &Lookups) {
        self.kinds |= other.kinds;
        self.clock = self.clock.or(other.clock);
        self.gaps.extend(other.gaps.iter().cloned());
        for queries in &other.inherited {
            if !self.inherited.iter().any(|known| Arc::ptr_eq(known, queries)) {
                self.inherited.push(Arc::clone(queries));
            }
        }
    }
}

struct Memo {
    answer: Arc<dyn Any + Send + Sync>,
    lookups: Lookups,
    /// For a census: the nodes to look at again.
    changed_nodes: Option<BTreeSet<String>>,
}

type Key = (TypeId, String);

/// It is no part of a snapshot's value, so a copy starts without it, and all are equal.
#[derive(Default)]
pub(super) struct Memos(Mutex<HashMap<Key, Memo>>);

impl Memos {
    /// `node` is set if only that node, or an object about it, has changed.
    pub fn note_change(&mut self, kind: Kind, node: Option<&str>) {
        let memos = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        memos.retain(|_, memo| match (&mut memo.changed_nodes, node) {
            _ if !memo.lookups.has_kind(kind) => true,
            (Some(changed), Some(node)) => {
                changed.insert(node.to_owned());
                true
            }
            _ => false,
        });
    }

    fn take(&self, key: &Key, now: Timestamp) -> Option<Memo> {
        let memo = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(key)?;
        memo.lookups.clock.is_none_or(|then| then == now).then_some(memo)
    }

    fn put(&self, key: Key, memo: Memo) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key, memo);
    }
}

impl Clone for Memos {
    fn clone(&self) -> Self {
        Memos::default()
    }
}

impl PartialEq for Memos {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Memos {}

impl std::hash::Hash for Memos {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl std::fmt::Debug for Memos {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Memos")
    }
}

/// Node names, in order.
pub(crate) type Names = BTreeSet<Arc<str>>;

impl View<'_> {
    /// The answer of `work`, which runs once for each `key`. The key must hold all that `work` takes from
    /// anywhere but this view.
    pub fn remember<T: Any + Send + Sync>(&self, key: String, work: impl FnOnce() -> T) -> Arc<T> {
        let key = (TypeId::of::<T>(), key);
        let (answer, lookups) = match self.recall(&key) {
            Some((answer, lookups, _)) => (answer, lookups),
            None => self.apart(Lookups::default(), || Arc::new(work())),
        };
        self.keep(key, &answer, lookups, None);
        answer
    }

    /// Sorts the nodes that match `query` into `N` groups, which may overlap. After a change only that node is
    /// sorted again, so `sort` may look at no other node, nor at another's pods. `key` is as for [`View::remember`].
    pub fn census<const N: usize>(
        &self,
        key: String,
        query: &Query,
        sort: impl Fn(&Node) -> Result<[bool; N], Gap>,
    ) -> Result<Arc<[Names; N]>, Gap> {
        self.require(query.clone())?;
        self.census_of_known(key, query, sort)
    }

    /// As [`View::census`], of the nodes that have been read.
    pub fn census_of_known<const N: usize>(
        &self,
        key: String,
        query: &Query,
        sort: impl Fn(&Node) -> Result<[bool; N], Gap>,
    ) -> Result<Arc<[Names; N]>, Gap> {
        let key = (TypeId::of::<[Names; N]>(), format!("{key} {}", query.labels));
        let (mut groups, lookups, changed) = self
            .recall::<[Names; N]>(&key)
            .unwrap_or_else(|| (Arc::new(std::array::from_fn(|_| Names::new())), Lookups::default(), None));
        let (sorted, mut lookups) = self.apart(lookups, || {
            let queries = match &changed {
                // Someone may still hold the groups, and then changing them means copying them.
                Some(names) if names.is_empty() => return Ok(()),
                Some(names) => names.iter().map(|name| query.clone().named(name)).collect(),
                None => vec![query.clone()],
            };
            let groups = Arc::make_mut(&mut groups);
            for group in groups.iter_mut() {
                for name in changed.iter().flatten() {
                    group.remove(name.as_str());
                }
            }
            for node in queries.iter().flat_map(|query| self.snapshot.each(query)).filter_map(Node::of) {
                let name = Arc::<str>::from(node.name());
                for (group, is_in) in groups.iter_mut().zip(sort(node)?) {
                    group.extend(is_in.then(|| Arc::clone(&name)));
                }
            }
            Ok(())
        });
        lookups.note_kind(Kind::Node);
        match sorted {
            Ok(()) => self.keep(key, &groups, lookups, Some(BTreeSet::new())),
            Err(_) => self.lookups.borrow_mut().take_in(&lookups),
        }
        sorted.map(|()| groups)
    }

    fn recall<T: Any + Send + Sync>(&self, key: &Key) -> Option<(Arc<T>, Lookups, Option<BTreeSet<String>>)> {
        let memo = self.snapshot.memos.take(key, self.snapshot.now)?;
        Some((memo.answer.downcast().ok()?, memo.lookups, memo.changed_nodes))
    }

    /// Runs `work`, and adds what it looks at to `lookups` instead of to this view's.
    fn apart<T>(&self, lookups: Lookups, work: impl FnOnce() -> T) -> (T, Lookups) {
        let outer = self.lookups.replace(lookups);
        let answer = work();
        let mut lookups = self.lookups.replace(outer);
        if !lookups.unasked.is_empty() {
            lookups.inherited.push(Arc::new(std::mem::take(&mut lookups.unasked)));
        }
        (answer, lookups)
    }

    fn keep<T: Any + Send + Sync>(
        &self,
        key: Key,
        answer: &Arc<T>,
        lookups: Lookups,
        changed_nodes: Option<BTreeSet<String>>,
    ) {
        self.lookups.borrow_mut().take_in(&lookups);
        self.snapshot.memos.put(key, Memo { answer: answer.clone(), lookups, changed_nodes });
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::snapshot::{ObjectRef, Snapshot};
    use crate::testing::objects::node;

    fn fleet(names: &[&str]) -> Snapshot {
        let mut snapshot = Snapshot::new(Timestamp::UNIX_EPOCH);
        names.iter().for_each(|name| snapshot.put(node(name).into()));
        snapshot.record(Query::all(Kind::Node), None);
        snapshot
    }

    #[test]
    fn an_answer_lasts_until_what_it_looked_at_changes() {
        let (mut snapshot, runs) = (fleet(&["a"]), Cell::new(0));
        let count = |snapshot: &Snapshot| {
            let work = |view: &View| {
                runs.set(runs.get() + 1);
                (view.now(), view.all::<Node>(Kind::Node).items.len())
            };
            (snapshot.decide(|view| view.remember(String::new(), || work(view)).1).unwrap(), runs.get())
        };
        assert_eq!([count(&snapshot), count(&snapshot)], [(1, 1), (1, 1)]);
        snapshot.record(Query::all(Kind::Lease), None);
        assert_eq!(count(&snapshot), (1, 1));
        snapshot.put(node("b").into());
        assert_eq!(count(&snapshot), (2, 2));
        snapshot.now = Timestamp::MAX;
        assert_eq!(count(&snapshot), (2, 3));
    }

    #[test]
    fn a_remembered_answer_asks_again_for_what_it_could_not_read() {
        let mut snapshot = fleet(&[]);
        let gaps = |view: &View| {
            view.noting_gaps(|| view.remember(String::new(), || view.require(Query::all(Kind::Lease)))).1
        };
        for _ in 0..2 {
            assert_eq!(snapshot.decide(gaps), Err([Query::all(Kind::Lease)].into()));
        }
        snapshot.seal();
        for _ in 0..2 {
            assert_eq!(snapshot.decide(gaps).unwrap().len(), 1);
        }
    }

    #[test]
    fn a_census_looks_again_only_at_the_nodes_that_changed() {
        let (mut snapshot, looks) = (fleet(&["a", "b", "c"]), Cell::new(0));
        let sort = |node: &Node| {
            looks.set(looks.get() + 1);
            Ok([node.bit.on, !node.bit.on])
        };
        let census = |snapshot: &Snapshot| {
            let groups = snapshot.decide(|view| view.census(String::new(), &Query::all(Kind::Node), sort));
            (groups.unwrap().unwrap().each_ref().map(crate::words::join), looks.get())
        };
        assert_eq!(census(&snapshot), (["".to_owned(), "a, b, c".to_owned()], 3));
        let mut cordoned = node("b");
        cordoned.bit.on = true;
        snapshot.put(cordoned.into());
        snapshot.remove(&ObjectRef::node("c"));
        assert_eq!(census(&snapshot), (["b".to_owned(), "a".to_owned()], 4));
    }
}
