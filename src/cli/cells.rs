//! The cells and tables that several commands show.

use jiff::Timestamp;

use super::table::Column::{Coloured, Plain, Prose};
use super::table::Table;
use crate::claim::ClaimState;
use crate::diagnose::Verdict;
use crate::report::{ClaimItem, SubjectItem};
use crate::words::{age, join};

/// The holders, with the orphans only counted where there are others.
pub(super) fn held_by(item: &SubjectItem) -> String {
    let orphans = item.claims.iter().filter(|claim| claim.state == ClaimState::Orphaned).count();
    let only_orphans = orphans == item.claims.len();
    let shown = item.claims.iter().filter(|claim| only_orphans || claim.state != ClaimState::Orphaned);
    let names = shown.map(|claim| match claim.state {
        ClaimState::Active => claim.id.clone(),
        state => format!("{} ({state})", claim.id),
    });
    join(names.chain((!only_orphans && orphans > 0).then(|| format!("+{orphans} orphaned"))))
}

/// `>=` where only the writer's last write is known.
pub(super) fn age_cell(item: &SubjectItem, now: Timestamp) -> String {
    match item.since {
        Some(since) => format!("{}{}", if item.since_exact { "" } else { ">=" }, age(now, since)),
        None if item.verdict == Verdict::Free => String::new(),
        None => "<unknown>".to_owned(),
    }
}

pub(super) fn claims_table(claims: &[ClaimItem]) -> Table {
    let mut table = Table::new([Plain("CLAIM"), Coloured("STATE"), Prose("EVIDENCE")]);
    claims.iter().for_each(|claim| table.row(&[&claim.id, &claim.state, &claim.evidence]));
    table
}
