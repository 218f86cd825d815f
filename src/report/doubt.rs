//! What an answer says that is too alarming to report after one read.

use std::collections::BTreeSet;

use super::{Status, SubjectItem};
use crate::diagnose::Verdict;
use crate::snapshot::ObjectRef;

impl SubjectItem {
    fn doubtful(&self) -> Option<ObjectRef> {
        matches!(self.verdict, Verdict::Orphaned | Verdict::Exposed).then(|| self.reference.clone())
    }
}

impl Status {
    pub fn doubtful(&self) -> BTreeSet<ObjectRef> {
        self.items.iter().chain(&self.fleet.pools).filter_map(SubjectItem::doubtful).collect()
    }
}
