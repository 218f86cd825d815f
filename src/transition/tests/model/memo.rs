//! A check has a thread of its own, and meets the same few decisions in many states.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use super::clients::Planned;
use super::objects::{Objects, Shared};
use super::programs::{Patch, Program};
use crate::plan::Write;
use crate::transition::{Ending, Operation};

type Table<K, V> = RefCell<HashMap<K, V>>;

#[derive(Default)]
pub(super) struct Memo {
    pub plans: Table<(Shared<Operation>, Objects), Result<Planned, Ending>>,
    pub writes: Table<(Shared<Write>, Objects), Objects>,
    pub passes: Table<(Program, bool, Objects), Vec<Patch>>,
    pub patches: Table<(Program, Patch, Objects), Objects>,
    pub resets: Table<Objects, bool>,
}

thread_local!(static MEMO: Memo = Memo::default());

pub(super) fn recall<K: Hash + Eq, V: Clone>(
    table: fn(&Memo) -> &Table<K, V>,
    key: K,
    compute: impl FnOnce() -> V,
) -> V {
    MEMO.with(|memo| table(memo).borrow_mut().entry(key).or_insert_with(compute).clone())
}
