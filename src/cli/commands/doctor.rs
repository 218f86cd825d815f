//! `doctor`: what is wrong across the cluster, causes first.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::cli::arguments::Nodes;
use crate::cli::failure::{Exit, Failure};
use crate::cli::session::Session;
use crate::cli::table::Table;
use crate::diagnose::{Diagnosis, Severity, remedies, victims};
use crate::report::{Document, FindingItem, NoExtra};
use crate::words::count;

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
            Ok(diagnosis.touching(
                &targets.resolve(view)?.into_iter().map(|subject| subject.reference()).collect::<Vec<_>>(),
            ))
        };
        let answer = session.ask(diagnose).await?;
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

/// What a cause explains is indented under it.
pub(super) fn table(
    items: &[FindingItem],
    shows_all: bool,
    new: impl FnOnce([&'static str; 4]) -> Table,
) -> Table {
    let mut table = new(["FINDING", "SEVERITY", "OBJECT", "EVIDENCE"]);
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
        let namespace =
            item.namespace.as_ref().map(|namespace| format!(" ({namespace})")).unwrap_or_default();
        let object = item.object.clone().unwrap_or_default() + &namespace;
        let indent = if item.caused_by.is_some() { "  " } else { "" };
        table.row([&format!("{indent}{}", item.code), &item.severity.to_string(), &object, &item.evidence]);
    }
    for ((code, severity), all) in seen.into_iter().filter(|(_, all)| *all > ROWS_OF_A_KIND) {
        table.row([
            &code.to_string(),
            &severity.to_string(),
            &format!("{} more", all - ROWS_OF_A_KIND),
            "-o wide lists them all",
        ]);
    }
    table
}

fn print(diagnosis: &Diagnosis, items: &[FindingItem], session: &Session) {
    let out = session.terminal.out();
    let table = table(items, session.is_wide() || !session.shows_headers(), |headers| session.table(headers));
    if !session.shows_headers() {
        return out.table(&table);
    }
    let Some((first, cause)) = diagnosis.groups.first().zip(items.first()) else {
        return out.line("No findings.");
    };
    let on = cause
        .subjects
        .first()
        .or(cause.object.as_ref())
        .map(|subject| format!(" on {}", subject.trim_start_matches("node/")))
        .unwrap_or_default();
    let lead = match victims(first).len() {
        0 => String::new(),
        blocked => format!(": {}{on} blocks {}", cause.code, count(blocked, "node")),
    };
    out.line(&format!(
        "{}, {}{lead}.",
        count(diagnosis.groups.len(), "cause"),
        count(items.len(), "finding")
    ));
    out.blank();
    out.table(&table);
    let shown = if session.is_wide() { usize::MAX } else { FIXES_SHOWN };
    for group in diagnosis.groups.iter().take(shown) {
        out.blank();
        if diagnosis.groups.len() > 1 {
            let object = group.iter().take(1).map(|cause| {
                cause
                    .object
                    .as_ref()
                    .map_or(cause.code.to_string(), |object| format!("{} on {object}", cause.code))
            });
            out.line(&format!("For {}:", crate::words::join(object)));
        }
        out.steps(&session.shell.steps(remedies(group)));
    }
    if diagnosis.groups.len() > shown {
        out.blank();
        out.line(&format!(
            "-o wide shows the fix for {} too.",
            count(diagnosis.groups.len() - shown, "more cause")
        ));
    }
}
