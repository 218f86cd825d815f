//! `doctor`: what is wrong across the cluster, causes first.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::cli::arguments::Nodes;
use crate::cli::failure::{Exit, Failure};
use crate::cli::recheck::ask_and_recheck;
use crate::cli::session::Session;
use crate::cli::table::Column::{Coloured, Plain, Prose};
use crate::cli::table::Table;
use crate::diagnose::{Diagnosis, Severity, remedies, victims};
use crate::report::{Document, FindingItem, NoExtra};
use crate::words::{count, join};

pub(super) const HELP: &str = "\
Find what keeps the fleet stuck: causes first, each with its fix

Examples:
  # Why is nothing moving?
  kubectl nodemaint doctor

  # Only what touches these nodes
  kubectl nodemaint doctor gpu-31 gpu-32

  # For monitoring: exit 5 only if something is critical
  kubectl nodemaint doctor --fail-on critical -o json";

/// Further causes of one kind are only counted, unless `-o wide` asks for all.
const ROWS_OF_A_KIND: usize = 5;
const FIXES_SHOWN: usize = 3;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Threshold {
    Info,
    Warning,
    Critical,
    Never,
}

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    #[command(flatten)]
    nodes: Nodes,
    /// The least severity that makes the exit code 5
    #[arg(long, value_name = "SEVERITY", default_value = "info")]
    fail_on: Threshold,
}

impl Args {
    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let targets = self.nodes.given();
        let diagnose = |view: &crate::snapshot::View| -> Result<Diagnosis, Failure> {
            let diagnosis = Diagnosis::of_cluster(view)?;
            let Some(targets) = &targets else { return Ok(diagnosis) };
            let subjects: Vec<_> =
                targets.resolve(view)?.into_iter().map(|subject| subject.reference()).collect();
            Ok(diagnosis.touching(&subjects))
        };
        let answer = ask_and_recheck(&mut session.reader().await?, diagnose, Diagnosis::doubtful).await?;
        if targets.is_some() {
            session.warn_of(&answer.gaps);
        }
        let document =
            Document::new(FindingItem::all(&answer.value, &session.shell), NoExtra {}, &answer.gaps);
        session.print(&document, |items| print(&answer.value, items, session))?;
        let least = match self.fail_on {
            Threshold::Info => Severity::Info,
            Threshold::Warning => Severity::Warning,
            Threshold::Critical => Severity::Critical,
            Threshold::Never => return Ok(Exit::Done),
        };
        Ok(if document.items.iter().any(|item| item.severity >= least) { Exit::Findings } else { Exit::Done })
    }
}

fn nodes(item: &FindingItem) -> Vec<&str> {
    item.subjects.iter().filter_map(|subject| subject.strip_prefix("node/")).collect()
}

/// A finding that stands for many nodes has the first of them as its object.
fn object_cell(item: &FindingItem) -> String {
    let object = item.object.clone().unwrap_or_default();
    match (&item.namespace, nodes(item).len()) {
        (Some(namespace), _) => format!("{object} ({namespace})"),
        (None, all @ 2..) if object.starts_with("node/") => format!("{object} and {} more", all - 1),
        (None, _) => object,
    }
}

/// What a cause explains is indented under it.
pub(super) fn table(items: &[FindingItem], shows_all: bool) -> Table {
    let mut table = Table::new([Plain("FINDING"), Coloured("SEVERITY"), Plain("OBJECT"), Prose("EVIDENCE")]);
    let mut seen: BTreeMap<_, usize> = BTreeMap::new();
    for (at, item) in items.iter().enumerate() {
        let stands_alone =
            item.caused_by.is_none() && items.get(at + 1).is_none_or(|next| next.caused_by.is_none());
        if stands_alone && !shows_all {
            let so_far = seen.entry((item.code, item.severity)).or_default();
            *so_far += 1;
            if *so_far > ROWS_OF_A_KIND {
                continue;
            }
        }
        let indent = if item.caused_by.is_some() { "  " } else { "" };
        table.row(&[&format!("{indent}{}", item.code), &item.severity, &object_cell(item), &item.evidence]);
    }
    for ((code, severity), all) in seen.into_iter().filter(|(_, all)| *all > ROWS_OF_A_KIND) {
        table.row(&[&code, &severity, &format!("{} more", all - ROWS_OF_A_KIND), &"-o wide lists them all"]);
    }
    table
}

fn print(diagnosis: &Diagnosis, items: &[FindingItem], session: &Session) {
    let out = session.terminal.out();
    if !session.shows_headers() {
        return out.table(&table(items, true).headers(false));
    }
    let Some((first, cause)) = diagnosis.groups.first().zip(items.first()) else {
        return out.line("No findings.");
    };
    let on = match (&nodes(cause)[..], cause.subjects.first().or(cause.object.as_ref())) {
        (all @ [_, _, ..], Some(first)) if first.starts_with("node/") => format!(" on {} nodes", all.len()),
        (_, Some(place)) => format!(" on {}", place.trim_start_matches("node/")),
        (_, None) => String::new(),
    };
    let lead = match victims(first).len() {
        0 => String::new(),
        blocked => format!(": {}{on} blocks {}", cause.code, count(blocked, "node")),
    };
    let causes = diagnosis.groups.len();
    out.line(&format!("{}, {}{lead}.", count(causes, "cause"), count(items.len(), "finding")));
    out.blank().table(&table(items, session.is_wide()));
    let shown = if session.is_wide() { causes } else { FIXES_SHOWN };
    let roots = items.iter().filter(|item| item.caused_by.is_none());
    for (group, cause) in diagnosis.groups.iter().zip(roots).take(shown) {
        out.blank();
        if causes > 1 {
            let on = cause.object.as_ref().map(|_| format!(" on {}", object_cell(cause))).unwrap_or_default();
            out.line(&format!("For {}{on}:", cause.code));
        }
        if session.is_wide() && nodes(cause).len() > 1 {
            out.line(&format!("The nodes: {}.", join(nodes(cause))));
        }
        out.steps(&session.shell.steps(remedies(group)));
    }
    if causes > shown {
        out.blank().line(&format!("-o wide shows the fix for {} too.", count(causes - shown, "more cause")));
    }
}
