//! `--settle`: a node reads Ready for a while after it has gone down, so its kubelet must be heard from.
//!
//! The kubelet's clock is not ours. So its Lease is read once the time is over, and then until it changes.

use jiff::{SignedDuration, Timestamp};

use super::context::RunContext;
use crate::transition::run::lease::Elapsed;
use crate::transition::run::stage::KubeletLease;

const BETWEEN_READS: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Settle {
    /// When `--settle` has passed.
    ends: Elapsed,
    next_read: Elapsed,
    /// Of the latest read.
    is_read_after_the_end: bool,
    known: Known,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Nothing,
    /// The plan has said that only the time counts.
    MayNotBeRead,
    HasALease,
    /// Its renewal, as read after the time was over.
    Mark(Option<Timestamp>),
    Settled,
}

impl Settle {
    pub fn new(cx: &RunContext) -> Self {
        let time = cx.options().settle;
        let known = if time.is_zero() { Known::Settled } else { Known::Nothing };
        Settle { ends: cx.now.saturating_add(time), next_read: cx.now, is_read_after_the_end: false, known }
    }

    pub fn ends(&self) -> Elapsed {
        self.ends
    }

    pub fn is_over(&self, now: Elapsed) -> bool {
        self.known == Known::Settled || (self.known == Known::MayNotBeRead && now >= self.ends)
    }

    pub fn note_a_new_boot(&mut self) {
        self.known = Known::Settled;
    }

    /// True at most once for each read that is due.
    pub fn begins_a_read(&mut self, now: Elapsed) -> bool {
        let is_due = now >= self.next_read && !matches!(self.known, Known::Settled | Known::MayNotBeRead);
        if is_due {
            self.next_read = now + BETWEEN_READS;
            self.is_read_after_the_end = now >= self.ends;
        }
        is_due
    }

    pub fn note_a_read(&mut self, lease: KubeletLease) {
        self.known = match (self.known, lease) {
            (Known::Settled, _) | (Known::Nothing, KubeletLease::Absent) => Known::Settled,
            (_, KubeletLease::Forbidden) => Known::MayNotBeRead,
            (known, KubeletLease::Absent | KubeletLease::Awaited) => known,
            (Known::Mark(mark), KubeletLease::Renewed(renewed)) if renewed != mark => Known::Settled,
            (_, KubeletLease::Renewed(renewed)) if self.is_read_after_the_end => Known::Mark(renewed),
            (_, KubeletLease::Renewed(_)) => {
                self.next_read = self.ends;
                Known::HasALease
            }
        };
    }
}
