//! `why` on one screen: the answer, the evidence and the next command. What has no room is under `-o wide`.

use console::measure_text_width;
use jiff::Timestamp;

use super::notes;
use crate::cli::table::Column::{Plain, Prose};
use crate::cli::table::Table;
use crate::cli::terminal::{Stream, Terminal, cut_to};
use crate::report::{EvidenceRow, WhyItem};
use crate::words::{age, count};

/// A terminal of 24 lines needs one for its prompt.
const LINES: usize = 23;
const MOST_ROWS: usize = 8;
/// The limits on the length of a text: for the row of the cause, and for any other row or sentence.
const LONGEST_CAUSE: usize = 300;
const LONGEST_TEXT: usize = 200;
/// With less room than this beside the objects, each text goes below its object.
const NARROWEST_TEXT: usize = 36;
const GAPS_AND_AGE: usize = 11;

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
    let mut shown = Shown { rows: all.rows.min(MOST_ROWS), ..all };
    while terminal.count_lines(|| print_with(shown)) > LINES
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
    if shown.notes > 0 || shown.steps > 0 || has_more {
        out.blank();
    }
    for note in &notes[..shown.notes] {
        out.line(&fitted(note, LONGEST_TEXT, out));
    }
    if has_more {
        out.line("-o wide shows more.");
    }
    notes::print_advice_on_the_policy(item, false, out);
    out.steps(&item.next[..shown.steps]);
}

fn sentences(item: &WhyItem, now: Timestamp) -> Vec<String> {
    let mut lines = item.caveats.clone();
    lines.extend(notes::about_the_node(item, now));
    for route in item.routes.iter().filter(|_| !item.is_stuck) {
        let mut texts = item.headline.iter().chain(item.evidence.iter().map(|row| &row.says));
        let obstacle =
            route.blocked_by.as_ref().filter(|what| !texts.clone().any(|text| text.contains(*what)));
        let is_state_told = texts.any(|text| text.contains(&route.state));
        let (upgrade, state) = (route.driver.title(), &route.state);
        match obstacle {
            Some(what) if is_state_told => lines.push(format!("The {upgrade} goes no further while {what}.")),
            Some(what) => lines.push(format!("The {upgrade} stays in {state} while {what}.")),
            None if is_state_told => {}
            None => lines.push(format!("The {upgrade} is in {state}.")),
        }
    }
    if !item.leftovers.is_empty() && item.subject.claims.is_empty() {
        lines.push(format!("reset would clear {} left over.", count(item.leftovers.len(), "marker")));
    }
    lines.extend(notes::policy_lines(item));
    lines
}

fn print_evidence(rows: &[EvidenceRow], now: Timestamp, out: Stream) {
    let widest = rows.iter().map(|row| measure_text_width(&object_cell(row))).max().unwrap_or_default();
    let fits_side_by_side =
        out.width().is_none_or(|width| widest + GAPS_AND_AGE + NARROWEST_TEXT <= usize::from(width));
    let is_dated = rows.iter().any(|row| row.since.is_some());
    let mut table = Table::new([Plain("OBJECT"), Prose("SAYS"), Plain("FOR").when(is_dated)]);
    for (at, row) in rows.iter().enumerate() {
        let says = fitted(&row.says, if at == 0 { LONGEST_CAUSE } else { LONGEST_TEXT }, out);
        let duration = row.since.map(|since| age(now, since));
        if fits_side_by_side {
            table.row(&[&object_cell(row), &says, &duration.unwrap_or_else(|| " ".to_owned())]);
        } else {
            let duration = duration.map(|duration| format!(", for {duration}")).unwrap_or_default();
            out.line(&fitted(&format!("{}{duration}:", object_cell(row)), LONGEST_TEXT, out));
            out.indented(&says);
        }
    }
    if fits_side_by_side {
        out.table(&table);
    }
}

fn object_cell(row: &EvidenceRow) -> String {
    match row.others {
        0 => row.object.clone(),
        others => format!("{} +{others}", row.object),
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
