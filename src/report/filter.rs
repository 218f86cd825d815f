//! Which of the nodes and pools `status` lists.

use jiff::{SignedDuration, Timestamp};

use super::{ClaimItem, SubjectItem};
use crate::diagnose::Verdict;

/// An item must pass each part that is set.
#[derive(Clone, Default)]
pub(crate) struct Filter {
    pub verdicts: Vec<Verdict>,
    pub holders: Vec<String>,
    pub older_than: Option<SignedDuration>,
}

/// By its id, by the start of that up to a slash, or by a hold's or a program's own name.
fn goes_by(claim: &ClaimItem, name: &str) -> bool {
    let is_within = claim.id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    is_within || ["hold/", "program/"].iter().any(|kind| claim.id.strip_prefix(kind) == Some(name))
}

impl Filter {
    pub fn is_set(&self) -> bool {
        !self.verdicts.is_empty() || !self.holders.is_empty() || self.older_than.is_some()
    }

    /// `None` if only its age could tell, and that is unknown.
    pub fn admits(&self, item: &SubjectItem, now: Timestamp) -> Option<bool> {
        let is_held_by = |name: &String| item.claims.iter().any(|claim| goes_by(claim, name));
        let fits = (self.verdicts.is_empty() || self.verdicts.contains(&item.verdict))
            && (self.holders.is_empty() || self.holders.iter().any(is_held_by));
        let Some(least) = self.older_than.filter(|_| fits) else { return Some(fits) };
        match item.since {
            _ if item.verdict == Verdict::Free => Some(false),
            Some(since) if now.duration_since(since) >= least => Some(true),
            Some(_) if item.since_exact => Some(false),
            _ => None,
        }
    }
}
