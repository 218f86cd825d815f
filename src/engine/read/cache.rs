//! Answers that a run's many stages share for a short time, so that each node takes few requests.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::Listing;
use crate::snapshot::{Kind, Query};
use crate::transition::Reuse;

/// For the lists of all workloads, which are long and only tell which programs are installed.
const FOR_WORKLOADS: Duration = Duration::from_secs(60);
/// For the configuration, the policies, and that a kind is not installed.
const FOR_THE_SETUP: Duration = Duration::from_secs(10);
const FOR_NO_OBJECTS: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct ReadCache {
    answers: RefCell<BTreeMap<Query, (Instant, Listing)>>,
}

/// `None` for an answer that is never used twice.
fn lifetime(query: &Query, listing: &Listing, reuse: Reuse) -> Option<Duration> {
    if reuse == Reuse::Nothing || listing.gap.is_some() || query.is_a_count {
        return None;
    }
    let is_of_a_whole_kind = *query == Query::all(query.kind);
    match query.kind {
        Kind::Node | Kind::Pod | Kind::Lease => None,
        Kind::Deployment | Kind::DaemonSet => is_of_a_whole_kind.then_some(FOR_WORKLOADS),
        Kind::ConfigMap => Some(FOR_THE_SETUP),
        kind if kind.resource().group == Kind::ValidatingPolicy.resource().group => Some(FOR_THE_SETUP),
        _ if listing.is_not_installed => Some(FOR_THE_SETUP),
        _ => (reuse == Reuse::RecentReads && listing.objects.is_empty()).then_some(FOR_NO_OBJECTS),
    }
}

impl ReadCache {
    pub fn get(&self, query: &Query, reuse: Reuse) -> Option<Listing> {
        let answers = self.answers.borrow();
        let of_the_kind =
            answers.get(&Query::all(query.kind)).filter(|(_, listing)| listing.is_not_installed);
        let (asked, listing) = of_the_kind.or(answers.get(query))?;
        (asked.elapsed() < lifetime(query, listing, reuse)?).then(|| listing.clone())
    }

    /// `asked` is when the request was sent.
    pub fn put(&self, query: &Query, listing: &Listing, asked: Instant) {
        let mut answers = self.answers.borrow_mut();
        answers.retain(|old, (asked, listing)| {
            let is_refuted = old == query || (old.kind == query.kind && listing.is_not_installed);
            !is_refuted
                && lifetime(old, listing, Reuse::RecentReads).is_some_and(|limit| asked.elapsed() < limit)
        });
        if lifetime(query, listing, Reuse::RecentReads).is_some() {
            let key = if listing.is_not_installed { Query::all(query.kind) } else { query.clone() };
            answers.insert(key, (asked, listing.clone()));
        }
    }

    pub fn clear(&self) {
        self.answers.borrow_mut().clear();
    }
}
