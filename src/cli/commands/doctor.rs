//! `doctor`: what is wrong across the cluster, causes first.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::cli::arguments::Nodes;
use crate::cli::contexts::{Answers, ContextFlags};
use crate::cli::document::Format;
use crate::cli::failure::{Exit, Failure};
use crate::cli::prometheus;
use crate::cli::recheck::ask_and_recheck;
use crate::cli::session::Session;
use crate::cli::table::Column::{Coloured, Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::Stream;
use crate::diagnose::{Assessment, CHECKS, Diagnosis, Group, Severity, remedies, urgency, victims};
use crate::report::metrics::DOCTOR_UP;
use crate::report::{FindingItem, NoExtra};
use crate::snapshot::{Kind, ObjectRef, Query, View};
use crate::transition::Targets;
use crate::words::{count, join, some_of};

pub(super) const HELP: &str = "\
Find what keeps the fleet stuck: causes first, each with its fix

Examples:
  # Why is nothing moving?
  kubectl nodemaint doctor

  # Only what touches these nodes
  kubectl nodemaint doctor gpu-31 gpu-32

  # For monitoring: exit 5 only if something is critical
  kubectl nodemaint doctor --fail-on critical -o json

  # Every production cluster, without the findings that you have accepted
  kubectl nodemaint doctor --contexts 'prod-*' --ignore long-cordon";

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
    /// Leave out the findings with this code; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.code)))]
    ignore: Vec<String>,
    #[command(flatten)]
    contexts: ContextFlags,
}

struct Checkup {
    diagnosis: Diagnosis,
    /// How many findings `--ignore` left out.
    ignored: usize,
}

impl Args {
    fn examine(&self, targets: Option<&Targets>, view: &View) -> Result<Checkup, Failure> {
        Assessment::look_ahead(Query::all(Kind::Node), view);
        let mut diagnosis = Diagnosis::of_cluster(view)?;
        if let Some(targets) = targets {
            // Of several clusters, some may rightly have no such node.
            let found =
                if self.contexts.are_given() { targets.resolve(view) } else { targets.resolve_some(view) };
            let subjects: Vec<_> = found?.into_iter().map(|one| one.reference()).collect();
            diagnosis = diagnosis.touching(&subjects);
        }
        let findings = |diagnosis: &Diagnosis| diagnosis.groups.iter().map(Vec::len).sum::<usize>();
        let all = findings(&diagnosis);
        let diagnosis = diagnosis.ignoring(&self.ignore);
        Ok(Checkup { ignored: all - findings(&diagnosis), diagnosis })
    }

    pub(super) async fn run(self, session: &Session) -> Result<Exit> {
        let read = async |session: &Session, targets: Option<Targets>| {
            let examine = |view: &View| self.examine(targets.as_ref(), view);
            ask_and_recheck(&mut session.reader().await?, examine, |found| found.diagnosis.doubtful()).await
        };
        let answers = self.contexts.ask(session, self.nodes.given(), Some(DOCTOR_UP), read).await?;
        if self.nodes.given().is_some() {
            answers.warn_of_gaps(session);
        }
        let mut items = Vec::new();
        for one in &answers.each {
            let own = FindingItem::all(&one.reading.value.diagnosis, &one.shell);
            FindingItem::append(&mut items, own, one.context.as_deref());
        }
        let document = answers.document(items, NoExtra {});
        if session.format == Format::Prometheus {
            let metrics = answers.metrics(DOCTOR_UP, |metrics, one| {
                let own = document.items.iter().filter(|item| item.context == one.context);
                metrics.doctor(own, one.reading.now, &one.reading.gaps);
            });
            prometheus::print(&metrics, session.terminal.out());
        } else {
            session.print(&document, |items| print(&answers, items, session))?;
        }
        let least = match self.fail_on {
            Threshold::Info => Some(Severity::Info),
            Threshold::Warning => Some(Severity::Warning),
            Threshold::Critical => Some(Severity::Critical),
            Threshold::Never => None,
        };
        let fails = least.is_some_and(|least| document.items.iter().any(|item| item.severity >= least));
        Ok(answers.conclude(if fails { Exit::Findings } else { Exit::Done }, session))
    }
}

fn nodes(item: &FindingItem) -> Vec<&str> {
    item.subjects.iter().filter(|subject| subject.kind == Kind::Node).map(|node| node.name.as_str()).collect()
}

/// A finding that stands for many nodes has the first of them as its object.
fn object_cell(item: &FindingItem) -> String {
    let object = item.object.clone().unwrap_or_default();
    match &item.namespace {
        Some(namespace) => format!("{object} ({namespace})"),
        None if object.starts_with("node/") && item.subjects.len() > 1 => {
            format!("{object} and {} more", item.subjects.len() + item.more_subjects - 1)
        }
        None => object,
    }
}

/// What a cause explains is indented under it.
pub(super) fn table(items: &[FindingItem], shows_all: bool) -> Table {
    let context = Plain("CONTEXT").when(items.iter().any(|item| item.context.is_some()));
    let mut table =
        Table::new([context, Plain("FINDING"), Coloured("SEVERITY"), Plain("OBJECT"), Prose("EVIDENCE")]);
    let mut seen: BTreeMap<_, usize> = BTreeMap::new();
    for (at, item) in items.iter().enumerate() {
        let context = item.context.as_deref().unwrap_or_default();
        let stands_alone =
            item.caused_by.is_none() && items.get(at + 1).is_none_or(|next| next.caused_by.is_none());
        if stands_alone && !shows_all {
            let so_far = seen.entry((context, item.code, item.severity)).or_default();
            *so_far += 1;
            if *so_far > ROWS_OF_A_KIND {
                continue;
            }
        }
        let indent = if item.caused_by.is_some() { "  " } else { "" };
        table.row(&[
            &context,
            &format!("{indent}{}", item.code),
            &item.severity,
            &object_cell(item),
            &item.evidence,
        ]);
    }
    for ((context, code, severity), all) in seen.into_iter().filter(|(_, all)| *all > ROWS_OF_A_KIND) {
        table.row(&[
            &context,
            &code,
            &severity,
            &format!("{} more", all - ROWS_OF_A_KIND),
            &"-o wide lists them all",
        ]);
    }
    table
}

/// ": upgrade-failed on gpu-1 blocks 2 nodes", if the cause blocks any.
fn lead(group: &Group, cause: &FindingItem) -> String {
    let on = match (&nodes(cause)[..], cause.subjects.first(), &cause.object) {
        (all @ [_, _, ..], Some(first), _) if first.kind == Kind::Node => format!(" on {} nodes", all.len()),
        (_, Some(first), _) => format!(" on {}", first.argument()),
        (_, None, Some(object)) => format!(" on {object}"),
        (_, None, None) => String::new(),
    };
    match victims(group).len() {
        0 => String::new(),
        blocked => format!(": {}{on}{} blocks {}", cause.code, place(cause), count(blocked, "node")),
    }
}

/// One line, so that "No findings" is not taken for "all is well".
fn print_what_is_too_recent(answers: &Answers<Checkup>, out: Stream) {
    let mut names = BTreeSet::new();
    for finding in answers.each.iter().flat_map(|one| &one.reading.value.diagnosis.too_recent) {
        names.extend(finding.about.first().or(finding.object.as_ref()).map(ObjectRef::argument));
    }
    if !names.is_empty() {
        out.line(&format!("Too recent to judge: something is amiss on {}.", some_of(names)));
    }
}

fn place(item: &FindingItem) -> String {
    item.context.as_ref().map(|context| format!(" in {context}")).unwrap_or_default()
}

fn print(answers: &Answers<Checkup>, items: &[FindingItem], session: &Session) {
    let (out, scope) = (session.terminal.out(), answers.scope());
    if !session.shows_headers() {
        return out.table(&table(items, true).headers(false));
    }
    let ignored = match answers.each.iter().map(|one| one.reading.value.ignored).sum() {
        0 => String::new(),
        ignored => format!(" --ignore leaves out {}.", count(ignored, "finding")),
    };
    let groups = answers
        .each
        .iter()
        .flat_map(|one| one.reading.value.diagnosis.groups.iter().zip(std::iter::repeat(&one.shell)));
    let mut causes: Vec<_> = groups.zip(items.iter().filter(|item| item.caused_by.is_none())).collect();
    causes.sort_by_cached_key(|((group, _), _)| urgency(group));
    let Some(((first, _), cause)) = causes.first() else {
        if !answers.each.is_empty() {
            out.line(&format!("No findings{scope}.{ignored}"));
            print_what_is_too_recent(answers, out);
        }
        return;
    };
    let (all, findings) = (causes.len(), count(items.len(), "finding"));
    out.line(&format!("{}, {findings}{scope}{}.{ignored}", count(all, "cause"), lead(first, cause)));
    print_what_is_too_recent(answers, out);
    out.blank().table(&table(items, session.is_wide()));
    let shown = if session.is_wide() { all } else { FIXES_SHOWN };
    for ((group, shell), cause) in causes.into_iter().take(shown) {
        out.blank();
        if all > 1 {
            let on = cause.object.as_ref().map(|_| format!(" on {}", object_cell(cause))).unwrap_or_default();
            out.line(&format!("For {}{on}{}:", cause.code, place(cause)));
        }
        if session.is_wide() && nodes(cause).len() > 1 {
            out.line(&format!("The nodes: {}.", join(nodes(cause))));
        }
        out.steps(&shell.steps(remedies(group)));
    }
    if all > shown {
        out.blank().line(&format!("-o wide shows the fix for {} too.", count(all - shown, "more cause")));
    }
}
