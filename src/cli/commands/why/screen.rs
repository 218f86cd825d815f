//! `why` on one screen: the answer, the evidence and the next command. What has no room is under `-o wide`.

use console::measure_text_width;
use jiff::Timestamp;

use super::notes;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::{Stream, Terminal, cut_to};
use crate::diagnose::Verdict;
use crate::report::{EvidenceRow, WhyItem};
use crate::words::{age, count};

/// A terminal of 24 lines needs one for its prompt.
const LINES: usize = 23;
/// More warnings than this may scroll away, so that the answer keeps its room.
const MOST_WARNING_LINES: usize = 4;
/// More blocked pods than this may not all have a row.
const FEW_PODS: usize = 3;
const MOST_ROWS: usize = 8;
/// The limits on the length of a text: for the row of the cause, and for any other row or sentence.
const LONGEST_CAUSE: usize = 300;
const LONGEST_TEXT: usize = 200;
/// With less room than this beside the objects, each text goes below its object.
const NARROWEST_TEXT: usize = 32;
const GAPS_AND_AGE: usize = 12;
/// An empty cell would read `<none>`.
const BLANK: &str = " ";

/// How many of each part are shown. Each list has what matters most first.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shown {
    rows: usize,
    notes: usize,
    steps: usize,
}

pub(super) fn print(item: &WhyItem, now: Timestamp, terminal: &Terminal) {
    let (notes, out) = (sentences(item, now), terminal.out());
    let all = Shown { rows: item.evidence.len(), notes: notes.len(), steps: item.next.len() };
    let print_with = |shown: Shown| print_parts(item, &notes, shown, shown != all, now, out);
    let room = LINES - terminal.lines_of_warnings().min(MOST_WARNING_LINES);
    let mut shown = Shown { rows: all.rows.min(MOST_ROWS), ..all };
    while terminal.count_lines(|| print_with(shown)) > room
        && let Some(fewer) = shown.fewer()
    {
        shown = fewer;
    }
    print_with(shown);
}

impl Shown {
    /// Without the one thing that would be missed least. The cause and its step always stay.
    fn fewer(self) -> Option<Self> {
        let Shown { rows, notes, steps } = self;
        for least in [4, 3, 2, 1] {
            if rows > least {
                return Some(Shown { rows: rows - 1, ..self });
            }
            if steps > least {
                return Some(Shown { steps: steps - 1, ..self });
            }
            if notes >= least {
                return Some(Shown { notes: notes - 1, ..self });
            }
        }
        None
    }
}

fn print_parts(item: &WhyItem, notes: &[String], shown: Shown, has_more: bool, now: Timestamp, out: Stream) {
    for line in &item.headline {
        out.line(&fitted(line, LONGEST_CAUSE, out));
    }
    if shown.rows > 0 {
        print_evidence(&item.evidence[..shown.rows], now, out.blank());
    }
    if has_more {
        out.line("(-o wide shows more)");
    }
    if shown.notes > 0 || shown.steps > 0 {
        out.blank();
    }
    for note in &notes[..shown.notes] {
        out.line(&fitted(note, LONGEST_TEXT, out));
    }
    notes::print_advice_on_the_policy(item, false, out);
    out.steps(&item.next[..shown.steps]);
}

fn sentences(item: &WhyItem, now: Timestamp) -> Vec<String> {
    let mut lines = Vec::new();
    let blocked = item.pods.iter().filter(|pod| pod.kept_by.is_some()).count();
    if blocked > FEW_PODS {
        lines.push(format!("In all, {blocked} pods cannot leave yet."));
    }
    lines.extend(item.caveats.iter().cloned());
    lines.extend(notes::about_the_node(item, now));
    for route in item.routes.iter().filter(|_| !item.is_stuck && item.subject.verdict != Verdict::Orphaned) {
        let mut texts = item.headline.iter().chain(item.evidence.iter().map(|row| &row.says));
        let obstacle =
            route.blocked_by.as_ref().filter(|what| !texts.clone().any(|text| text.contains(*what)));
        let is_state_told = texts.any(|text| text.contains(&route.state));
        let (upgrade, state) = (route.driver.title(), &route.state);
        match obstacle {
            // With no route ahead, the obstacle may only be that something could not be read.
            Some(what) if route.ahead.is_empty() => {
                lines.push(format!("The {upgrade} is in {state}; {what}."))
            }
            Some(what) if is_state_told => lines.push(format!("The {upgrade} waits, since {what}.")),
            Some(what) => lines.push(format!("The {upgrade} waits in {state}, since {what}.")),
            None if is_state_told => {}
            None => lines.push(format!("The {upgrade} is in {state}.")),
        }
    }
    for route in &item.routes {
        if let Some(clause) = route.versions.clause("it").filter(|clause| !item.summary.contains(clause)) {
            lines.push(format!("The {} {clause}.", route.driver.title()));
        }
    }
    if !item.leftovers.is_empty() && item.subject.claims.is_empty() {
        lines.push(format!("reset would clear {} left over.", count(item.leftovers.len(), "marker")));
    }
    lines.extend(notes::policy_lines(item));
    lines
}

/// An object's rows stand together, where its most telling one would.
fn print_evidence(rows: &[EvidenceRow], now: Timestamp, out: Stream) {
    let mut lines = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        lines.push(Line {
            object: object_cell(row),
            says: fitted(&row.says, if at == 0 { LONGEST_CAUSE } else { LONGEST_TEXT }, out),
            duration: row.since.map(|since| age(now, since)),
        });
    }
    lines.sort_by_key(|line| rows.iter().position(|first| object_cell(first) == line.object));
    if fit_side_by_side(&lines, out) { out.table(&table_of(&lines)) } else { print_stacked(&lines, out) }
}

struct Line {
    object: String,
    says: String,
    duration: Option<String>,
}

fn fit_side_by_side(lines: &[Line], out: Stream) -> bool {
    let Some(width) = out.width() else { return true };
    let widest_object = lines.iter().map(|line| measure_text_width(&line.object)).max().unwrap_or_default();
    let words = lines.iter().flat_map(|line| line.says.split(' '));
    let least_for_texts = words.map(measure_text_width).fold(NARROWEST_TEXT, usize::max);
    widest_object + GAPS_AND_AGE + least_for_texts <= usize::from(width)
}

fn table_of(lines: &[Line]) -> Table {
    let is_dated = lines.iter().any(|line| line.duration.is_some());
    let mut table = Table::new([Plain("OBJECT"), Prose("SAYS"), Plain("FOR").when(is_dated)]);
    for of_one_object in lines.chunk_by(|one, next| one.object == next.object) {
        for (at, line) in of_one_object.iter().enumerate() {
            let object = if at == 0 { &line.object } else { BLANK };
            table.row(&[&object, &line.says, &line.duration.as_deref().unwrap_or(BLANK)]);
        }
    }
    table
}

fn print_stacked(lines: &[Line], out: Stream) {
    for of_one_object in lines.chunk_by(|one, next| one.object == next.object) {
        for (at, line) in of_one_object.iter().enumerate() {
            if at == 0 {
                out.line(&fitted(&line.object, LONGEST_TEXT, out));
            }
            match &line.duration {
                Some(duration) => out.indented(&format!("{} [{duration}]", line.says)),
                None => out.indented(&line.says),
            }
        }
    }
}

fn object_cell(row: &EvidenceRow) -> String {
    match row.others {
        0 => row.object.clone(),
        others => format!("{} +{others} more", row.object),
    }
}

/// In a terminal, no longer than `limit`, and with no word that is wider than a line. A pipe gets far more.
fn fitted(text: &str, limit: usize, out: Stream) -> String {
    const INDENT: usize = 4;
    let Some(width) = out.width() else { return cut_to(text, 2 * limit).into_owned() };
    let longest_word = usize::from(width).saturating_sub(INDENT);
    let text = cut_to(text, limit);
    text.split(' ').map(|word| cut_to(word, longest_word)).collect::<Vec<_>>().join(" ")
}
