//! Signs that the lists in a snapshot were filtered, so that it proves nothing when one lacks an object.
//!
//! Some access proxies cut namespaces out of every list, and still answer 200.

use super::{Gap, GapCause, Kind, Lookup, Object, Query, View};

/// A namespace in which a program runs, or keeps its claims, has objects of these kinds.
const COUNTED_KINDS: [Kind; 3] = [Kind::DaemonSet, Kind::Deployment, Kind::Maintenance];

impl View<'_> {
    /// Why the view may be filtered. This takes requests of its own, so ask only before calling a claim orphaned.
    pub fn filter(&self) -> Option<Gap> {
        if !self.snapshot.may_be_filtered && !self.was_saved_with_counts() {
            return None;
        }
        // Everything is looked up before the first answer is used, so that it is read in one round.
        let mut signs = vec![self.leases_out_of_sight()];
        for kind in COUNTED_KINDS {
            signs.push(self.require(Query::count(kind)).err());
        }
        signs.into_iter().flatten().next()
    }

    /// Asks for the part of [`View::filter`] that is one small request.
    pub fn look_ahead_to_the_filter(&self) {
        if self.snapshot.may_be_filtered {
            self.leases_out_of_sight();
        }
    }

    /// A snapshot file carries what its maker found out. Other dumps have no counts.
    fn was_saved_with_counts(&self) -> bool {
        let gap = self.snapshot.gap(&Query::count(COUNTED_KINDS[0]));
        self.snapshot.is_sealed() && gap.is_none_or(|gap| gap.cause != GapCause::NotInDump)
    }

    /// Every cluster has Leases in kube-system.
    fn leases_out_of_sight(&self) -> Option<Gap> {
        match self.first::<Object>(Query::all(Kind::Lease).within("kube-system")) {
            Lookup::Found(_) => None,
            Lookup::Absent => {
                let why = "no Lease of kube-system is in sight, so your view may be filtered";
                Some(Gap { kind: Kind::Lease, cause: GapCause::Inconclusive(why.to_owned()) })
            }
            Lookup::Unknown(gap) => Some(gap),
        }
    }
}
