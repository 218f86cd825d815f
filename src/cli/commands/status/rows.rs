//! The table of `status`.

use std::fmt::Display;

use jiff::Timestamp;

use crate::claim::Hold;
use crate::cli::cells::{age_cell, held_by};
use crate::cli::session::Session;
use crate::cli::table::Column::{Coloured, Detail, Plain, Prose, Requested, Spare};
use crate::cli::table::Table;
use crate::cli::terminal::escape;
use crate::diagnose::{Theme, Trouble};
use crate::report::SubjectItem;
use crate::rules::upgrade::Driver;
use crate::words::{age, excerpt, span};

pub(super) struct Rows<'a> {
    pub table: Table,
    labels: &'a [String],
    is_wide: bool,
}

/// As kubectl names it. A header lives as long as the command.
fn label_header(key: &str) -> &'static str {
    escape(&key.rsplit('/').next().unwrap_or_default().to_uppercase()).into_owned().leak()
}

/// Many programs taint the nodes that they hold, so a taint is news only on a free one.
fn reason_cell(item: &SubjectItem, is_wide: bool, now: Timestamp) -> String {
    // Under -o wide these have columns of their own.
    let terms =
        item.holds.iter().filter(|hold| !hold.released && hold.activity().is_none()).take(2).map(|hold| {
            let left = match hold.expires {
                Some(expires) if hold.is_expired(now) => format!(", expired {} ago", age(now, expires)),
                Some(expires) => format!(", {} left", span(expires.duration_since(now))),
                None => String::new(),
            };
            let which = if item.claims.len() > 1 { format!("; {}", hold.id()) } else { ",".to_owned() };
            format!("{which} by {}{left}", hold.user)
        });
    let reason = item.reason.as_deref().map(|reason| match is_wide {
        true => reason.to_owned(),
        false => std::iter::once(excerpt(reason)).chain(terms).collect(),
    });
    // The verdict and the age have columns of their own.
    let attention = item.attention.as_ref().filter(|one| !matches!(one.theme, Theme::Claims | Theme::Age));
    let trouble = item.trouble().filter(|trouble| *trouble != Trouble::Tainted || reason.is_none());
    let mut parts = Vec::from_iter(attention.map(|one| one.summary.clone()));
    parts.extend(reason);
    if attention.is_none_or(|one| one.theme != Theme::Health) {
        parts.extend(trouble.map(|trouble| format!("it is {trouble}")));
    }
    parts.join("; ")
}

/// Such as `upgrade-required,skipped,570.86.15->580.65.06`. The versions are looked up only for `-o wide`.
fn upgrade_cell(item: &SubjectItem, driver: Driver) -> String {
    let Some(upgrade) = item.upgrade(driver) else { return String::new() };
    let mut parts = vec![upgrade.state.clone()];
    if upgrade.skipped {
        parts.push("skipped".to_owned());
    }
    parts.extend(upgrade.versions.short());
    parts.join(",")
}

/// One part for each hold, in the order of HELD BY.
fn holds_cell(item: &SubjectItem, part: impl Fn(&Hold) -> String) -> String {
    let mut holds: Vec<_> = item.holds.iter().filter(|hold| !hold.released).collect();
    holds.sort_by_key(|hold| &hold.holder);
    holds.into_iter().map(part).collect::<Vec<_>>().join(",")
}

fn expiry(hold: &Hold, now: Timestamp) -> String {
    match hold.expires {
        Some(expires) if hold.is_expired(now) => format!("{} ago", age(now, expires)),
        Some(expires) => format!("in {}", span(expires.duration_since(now))),
        None => "never".to_owned(),
    }
}

impl<'a> Rows<'a> {
    /// Columns that none of `items` has anything for are left out.
    pub fn new(items: &[SubjectItem], labels: &'a [String], session: &Session) -> Self {
        let is_wide = session.is_wide();
        let optional = |header, has_it: &dyn Fn(&SubjectItem) -> bool| match is_wide {
            true => Detail(header),
            false => Spare(header).when(items.iter().any(has_it)),
        };
        let mut columns = vec![
            Plain("CONTEXT").when(items.iter().any(|item| item.context.is_some())),
            Plain("NAME"),
            Coloured("VERDICT"),
            Prose("HELD BY"),
            optional("GPU UPGRADE", &|item| item.upgrade(Driver::Gpu).is_some()),
            optional("OFED UPGRADE", &|item| item.upgrade(Driver::Ofed).is_some()),
            optional("POOL", &|item| item.pool.is_some()),
            Plain("AGE"),
        ];
        columns.extend(
            ["MODE", "READY", "PODS LEFT", "CORDONED BY", "USER", "EXPIRES"]
                .map(|name| Detail(name).when(is_wide)),
        );
        columns.extend(labels.iter().map(|key| Requested(label_header(key))));
        columns.push(Prose("REASON"));
        Rows { table: session.table(columns), labels, is_wide }
    }

    pub fn add(&mut self, item: &SubjectItem, now: Timestamp) {
        let state = |driver| upgrade_cell(item, driver);
        let mode = |driver| Some(format!("{driver}:{}", item.upgrade(driver)?.mode?));
        let mut cells = vec![
            item.context.clone().unwrap_or_default(),
            item.reference.argument(),
            item.verdict.to_string(),
            held_by(item),
            state(Driver::Gpu),
            state(Driver::Ofed),
            item.pool.clone().unwrap_or_default(),
            age_cell(item, now),
            Driver::ALL.into_iter().filter_map(mode).collect::<Vec<_>>().join(","),
            item.is_ready().map_or("<unknown>".to_owned(), |ready| ready.to_string()),
            item.pods_left.map(|pods| pods.to_string()).unwrap_or_default(),
            item.writer.clone().unwrap_or_default(),
            holds_cell(item, |hold| hold.identity.as_ref().unwrap_or(&hold.user).clone()),
            holds_cell(item, |hold| expiry(hold, now)),
        ];
        cells.extend(self.labels.iter().map(|key| item.labels.get(key).cloned().unwrap_or_default()));
        cells.push(reason_cell(item, self.is_wide, now));
        self.table.row(&cells.iter().map(|cell| cell as &dyn Display).collect::<Vec<_>>());
    }
}
