//! Tables as kubectl prints them: capital headers, no borders, three spaces between columns.

use anstyle::{AnsiColor, Style};
use comfy_table::{ColumnConstraint, ContentArrangement, Width, presets};

use super::terminal::escape;

pub(super) const NONE: &str = "<none>";
/// Columns of prose, which wrap so that the table fits the terminal. Names never do.
const WRAPPING: [&str; 10] = [
    "EVIDENCE",
    "BECAUSE",
    "CHANGE",
    "CHANGES",
    "HELD BY",
    "BLOCKED BY",
    "WHAT",
    "WHEN",
    "GUARDS",
    "EFFECTS",
];
const COLOURED: [&str; 3] = ["VERDICT", "STATE", "SEVERITY"];
const NARROWEST: u16 = 20;
const GAP: u16 = 3;
const INDENT: u16 = 4;
/// No cell has it, since control characters are escaped.
const END_OF_ROW: &str = "\u{1e}";

pub(super) struct Table {
    headers: Vec<&'static str>,
    rows: Vec<Vec<String>>,
    shows_headers: bool,
    /// The first row is not printed, and only keeps the columns wide.
    has_ruler: bool,
}

fn colour(word: &str) -> Option<AnsiColor> {
    match word {
        "exposed" | "critical" => Some(AnsiColor::Red),
        "orphaned" | "warning" => Some(AnsiColor::Yellow),
        "unverified" => Some(AnsiColor::Magenta),
        "held" | "active" => Some(AnsiColor::Cyan),
        "free" => Some(AnsiColor::Green),
        _ => None,
    }
}

impl Table {
    pub fn new(headers: impl IntoIterator<Item = &'static str>) -> Self {
        Table {
            headers: headers.into_iter().collect(),
            rows: Vec::new(),
            shows_headers: true,
            has_ruler: false,
        }
    }

    pub fn headers(self, shows_headers: bool) -> Self {
        Table { shows_headers, ..self }
    }

    /// An empty cell reads `<none>`; a single space leaves it blank.
    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        let cell = |text: T| {
            if text.as_ref().is_empty() { NONE.to_owned() } else { escape(text.as_ref()).into_owned() }
        };
        self.rows.push(cells.into_iter().map(cell).collect());
    }

    /// For a table that grows: the rows since the last call, at least as wide as those before.
    pub fn flush(&mut self) -> String {
        let text = self.render(None);
        let text = text
            .lines()
            .skip(usize::from(!self.shows_headers && self.has_ruler))
            .map(|line| format!("{line}\n"))
            .collect();
        let widest = |column: usize| {
            self.rows.iter().filter_map(|row| row.get(column)).max_by_key(|cell| cell.chars().count())
        };
        self.rows =
            vec![(0..self.headers.len()).map(|column| widest(column).cloned().unwrap_or_default()).collect()];
        (self.shows_headers, self.has_ruler) = (false, true);
        text
    }

    /// `width` is the terminal's. Without one, nothing wraps.
    pub fn render(&self, width: Option<u16>) -> String {
        let below = width.map(|width| self.columns_below(width)).unwrap_or_default();
        let columns: Vec<usize> = (0..self.headers.len()).filter(|at| !below.contains(at)).collect();
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(columns.iter().map(|at| self.headers[*at]));
        for row in &self.rows {
            table.add_row(columns.iter().filter_map(|at| row.get(*at)));
            if !below.is_empty() {
                table.add_row([END_OF_ROW]);
            }
        }
        if let Some(width) = width {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        for (column, at) in table.column_iter_mut().zip(&columns) {
            let gap = if Some(at) == columns.last() { 0 } else { GAP };
            let bound = |least: u16| ColumnConstraint::LowerBoundary(Width::Fixed(least.saturating_add(gap)));
            column.set_padding((0, gap));
            column.set_constraint(self.least_width(*at).map_or(ColumnConstraint::ContentWidth, bound));
        }
        let text = table.trim_fmt();
        let coloured_at =
            text.lines().next().and_then(|header| COLOURED.iter().find_map(|name| header.find(name)));
        let mut notes = self.rows.iter().map(|row| self.notes(row, &below, width.unwrap_or(u16::MAX)));
        let finish = |line: &str| match line.starts_with(END_OF_ROW) {
            true => notes.next().unwrap_or_default(),
            false => paint(line, coloured_at) + "\n",
        };
        text.lines().skip(usize::from(!self.shows_headers)).map(finish).collect()
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows
            .iter()
            .filter_map(move |row| row.get(column))
            .map(String::as_str)
            .chain([self.headers[column]])
    }

    /// How narrow a column may get with its words whole. `None` if it does not wrap.
    fn least_width(&self, column: usize) -> Option<u16> {
        let wraps = WRAPPING.contains(&self.headers[column]) && widest(self.cells(column)) > NARROWEST;
        wraps.then(|| widest(self.cells(column).flat_map(|cell| cell.split(' '))).max(NARROWEST))
    }

    /// The columns of prose that must go on lines of their own for the rest to fit, last ones first.
    fn columns_below(&self, width: u16) -> Vec<usize> {
        let room = |at| {
            usize::from(self.least_width(at).unwrap_or_else(|| widest(self.cells(at)))) + usize::from(GAP)
        };
        let mut needed: usize = (0..self.headers.len()).map(room).sum();
        let mut below = Vec::new();
        for at in (1..self.headers.len()).rev().filter(|at| self.least_width(*at).is_some()) {
            if needed > usize::from(width) + usize::from(GAP) {
                needed -= room(at);
                below.insert(0, at);
            }
        }
        below
    }

    /// A row's cells of those columns, each under its header's name.
    fn notes(&self, row: &[String], columns: &[usize], width: u16) -> String {
        let note = |at: &usize| {
            let cell = row.get(*at).filter(|cell| !matches!(cell.trim(), "" | NONE))?;
            let mut note = comfy_table::Table::new();
            note.load_style(presets::NOTHING)
                .set_content_arrangement(ContentArrangement::Dynamic)
                .set_width(width);
            note.add_row([format!("{}: {cell}", self.headers[*at].to_lowercase())]);
            note.column_iter_mut().for_each(|column| _ = column.set_padding((INDENT, 0)));
            Some(note.trim_fmt() + "\n")
        };
        columns.iter().filter_map(note).collect()
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>) -> u16 {
    texts.map(|text| console::measure_text_width(text).try_into().unwrap_or(u16::MAX)).max().unwrap_or(0)
}

/// Colours the word that starts at `offset`. This follows the layout, which would count escapes as width.
fn paint(line: &str, offset: Option<usize>) -> String {
    let painted = || {
        let (before, rest) = line.split_at_checked(offset?)?;
        let word = rest.split(' ').next()?;
        let style = Style::new().fg_color(Some(colour(word)?.into()));
        Some(format!("{before}{style}{word}{style:#}{}", &rest[word.len()..]))
    };
    painted().unwrap_or_else(|| line.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_key_stays_whole_while_another_column_can_give() {
        let key = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable=true";
        let mut table = Table::new(["NODE", "CHANGE", "BECAUSE"]);
        table.row(["gpu-1", &format!("set {key}"), &"word ".repeat(20)]);
        assert!(table.render(Some(100)).contains(key));
        for width in [60, 100] {
            assert!(table.render(Some(width)).lines().all(|line| line.len() <= width.into()));
        }
    }

    #[test]
    fn prose_goes_below_its_row_where_the_names_leave_it_no_room() {
        let mut table = Table::new(["NAME", "HELD BY", "AGE"]);
        table.row(["a-node-with-a-long-name", "hold/ops, maintenance/default/nvidia-operator", "5h"]);
        table.row(["free", "", "1m"]);
        let lines = [
            "NAME                      AGE",
            "a-node-with-a-long-name   5h",
            "    held by: hold/ops,",
            "    maintenance/default/nvidia-operator",
            "free                      1m",
        ];
        assert_eq!(table.render(Some(45)).lines().collect::<Vec<_>>(), lines);
    }

    #[test]
    fn prose_wraps_to_fit_the_terminal_and_names_do_not() {
        let mut table = Table::new(["NAME", "EVIDENCE"]);
        table.row(["ip-10-0-4-159.us-east-2.compute.internal", &"word ".repeat(30)]);
        let text = table.render(Some(80));
        assert!(text.lines().all(|line| line.len() <= 80), "{text}");
        assert!(text.contains("ip-10-0-4-159.us-east-2.compute.internal   word"), "{text}");
        assert_eq!(table.render(None).lines().count(), 2);
    }
}
