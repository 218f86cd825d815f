//! Tables as kubectl prints them: capital headers, no borders, three spaces between columns.

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use comfy_table::{ColumnConstraint, ContentArrangement, Width, presets};

use super::terminal::escape;

const NONE: &str = "<none>";
const NARROWEST: u16 = 20;
/// Prose that would be narrower gets the room of the spare columns.
const COMFORTABLE: u16 = 32;
const GAP: u16 = 3;
const INDENT: u16 = 4;
/// Marks where a row's notes go, since comfy-table has no cell that spans columns. No other cell has it.
const END_OF_ROW: &str = "\u{1e}";

#[derive(Clone, Copy)]
pub(super) enum Column {
    /// Never wraps, so that a name can be copied.
    Plain(&'static str),
    /// Wraps, so that the table fits the terminal.
    Prose(&'static str),
    /// A verdict, a claim's state or a severity.
    Coloured(&'static str),
    /// Plain, and left out where the terminal has too little room.
    Spare(&'static str),
    /// Its cells are dropped.
    Hidden,
}

impl Column {
    pub fn when(self, is_shown: bool) -> Self {
        if is_shown { self } else { Column::Hidden }
    }

    fn header(self) -> Option<&'static str> {
        match self {
            Column::Plain(header)
            | Column::Prose(header)
            | Column::Coloured(header)
            | Column::Spare(header) => Some(header),
            Column::Hidden => None,
        }
    }
}

pub(super) struct Table {
    columns: Vec<Column>,
    /// Of each column's header and all the cells that it has ever had.
    widths: Vec<u16>,
    rows: Vec<Vec<String>>,
    shows_headers: bool,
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
    pub fn new(columns: impl Into<Vec<Column>>) -> Self {
        let columns = columns.into();
        let widths = columns.iter().map(|column| column.header().map_or(0, width_of)).collect();
        Table { columns, widths, rows: Vec::new(), shows_headers: true }
    }

    pub fn headers(self, shows_headers: bool) -> Self {
        Table { shows_headers, ..self }
    }

    /// A cell for each column, hidden or not. An empty cell reads `<none>`; a single space leaves it blank.
    pub fn row(&mut self, cells: &[&dyn Display]) {
        let text = |cell: String| if cell.is_empty() { NONE.to_owned() } else { escape(&cell).into_owned() };
        self.push(cells.iter().map(ToString::to_string).map(text).collect());
    }

    fn push(&mut self, row: Vec<String>) {
        for (cell, width) in row.iter().zip(&mut self.widths) {
            *width = width_of(cell).max(*width);
        }
        self.rows.push(row);
    }

    /// A copy with each cell of prose changed.
    pub fn with_prose(&self, change: impl Fn(&str) -> Cow<'_, str>) -> Self {
        let mut table = Table::new(self.columns.clone()).headers(self.shows_headers);
        for row in &self.rows {
            let cells = row.iter().zip(&self.columns).map(|(cell, column)| match column {
                Column::Prose(_) => change(cell).into_owned(),
                _ => cell.clone(),
            });
            table.push(cells.collect());
        }
        table
    }

    /// For a table that grows: the rows since the last call, at least as wide as those before.
    pub fn flush(&mut self) -> String {
        let text = self.render(None);
        self.rows.clear();
        self.shows_headers = false;
        text
    }

    /// `width` is the terminal's. Without one, nothing wraps.
    pub fn render(&self, width: Option<u16>) -> String {
        let (columns, below) = self.arrange(width);
        let mut table = borderless(width);
        table.set_header(columns.iter().filter_map(|at| self.columns[*at].header()));
        for row in &self.rows {
            table.add_row(columns.iter().filter_map(|at| row.get(*at)));
            table.add_row_if(|_, _| !below.is_empty(), [END_OF_ROW]);
        }
        for (column, at) in table.column_iter_mut().zip(&columns) {
            let gap = if Some(at) == columns.last() { 0 } else { GAP };
            let least = if width.is_some() { self.wrapped_width(*at) } else { Some(self.widths[*at]) };
            let bound = |least: u16| ColumnConstraint::LowerBoundary(Width::Fixed(least.saturating_add(gap)));
            column.set_padding((0, gap)).set_constraint(least.map_or(ColumnConstraint::ContentWidth, bound));
        }
        let text = table.trim_fmt();
        let coloured = self.columns.iter().find(|column| matches!(column, Column::Coloured(_)));
        let coloured_at = coloured.and_then(|column| text.find(column.header()?));
        let mut notes = self.rows.iter().map(|row| self.notes(row, &below, width));
        let finish = |line: &str| match line.starts_with(END_OF_ROW) {
            true => notes.next().unwrap_or_default(),
            false => paint(line, coloured_at) + "\n",
        };
        text.lines().skip(usize::from(!self.shows_headers)).map(finish).collect()
    }

    /// How narrow a column may get with its words whole. `None` if it does not wrap.
    fn wrapped_width(&self, at: usize) -> Option<u16> {
        let wraps = matches!(self.columns[at], Column::Prose(_)) && self.widths[at] > NARROWEST;
        let words = self.rows.iter().filter_map(|row| row.get(at)).flat_map(|cell| cell.split(' '));
        wraps.then(|| words.map(width_of).fold(NARROWEST, u16::max))
    }

    /// The columns that fit side by side, and the prose that must go below its row to make room for them.
    /// comfy-table alone would break words to make them fit.
    fn arrange(&self, width: Option<u16>) -> (Vec<usize>, Vec<usize>) {
        let mut beside: Vec<_> =
            (0..self.columns.len()).filter(|at| self.columns[*at].header().is_some()).collect();
        let mut below = Vec::new();
        let is_too_wide = |columns: &[usize], least_prose: u16| {
            let room = |at: &usize| {
                let wrapped =
                    self.wrapped_width(*at).map(|least| least.max(least_prose).min(self.widths[*at]));
                u32::from(wrapped.unwrap_or(self.widths[*at])) + u32::from(GAP)
            };
            width.is_some_and(|width| {
                columns.iter().map(room).sum::<u32>() > u32::from(width) + u32::from(GAP)
            })
        };
        while is_too_wide(&beside, COMFORTABLE)
            && let Some(last) = beside.iter().rposition(|at| matches!(self.columns[*at], Column::Spare(_)))
        {
            beside.remove(last);
        }
        while is_too_wide(&beside, NARROWEST)
            && let Some(last) = beside.iter().rposition(|at| self.wrapped_width(*at).is_some())
        {
            below.insert(0, beside.remove(last));
        }
        (beside, below)
    }

    /// A row's cells of those columns, each under its header's name.
    fn notes(&self, row: &[String], columns: &[usize], width: Option<u16>) -> String {
        let note = |at: &usize| {
            let cell = row.get(*at).filter(|cell| !matches!(cell.trim(), "" | NONE))?;
            let mut note = borderless(width);
            note.add_row([format!("{}: {cell}", self.columns[*at].header()?.to_lowercase())]);
            note.column_mut(0)?.set_padding((INDENT, 0));
            Some(note.trim_fmt() + "\n")
        };
        columns.iter().filter_map(note).collect()
    }
}

fn borderless(width: Option<u16>) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING);
    if let Some(width) = width {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    table
}

fn width_of(text: &str) -> u16 {
    console::measure_text_width(text).try_into().unwrap_or(u16::MAX)
}

/// Colours the word that starts at `offset`. comfy-table's own colours would link a second terminal crate.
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
    use super::Column::{Plain, Prose};
    use super::*;

    #[test]
    fn a_long_key_stays_whole_while_another_column_can_give() {
        let key = "nvidia.com/gpu-driver-upgrade.node-initial-state.unschedulable=true";
        let mut table = Table::new([Plain("NODE"), Prose("CHANGE"), Prose("BECAUSE")]);
        table.row(&[&"gpu-1", &format!("set {key}"), &"word ".repeat(20)]);
        assert!(table.render(Some(100)).contains(key));
        for width in [60, 100] {
            assert!(table.render(Some(width)).lines().all(|line| line.len() <= width.into()));
        }
    }

    #[test]
    fn prose_goes_below_its_row_where_the_names_leave_it_no_room() {
        let mut table = Table::new([Plain("NAME"), Prose("HELD BY"), Plain("AGE")]);
        table.row(&[&"a-node-with-a-long-name", &"hold/ops, maintenance/default/nvidia-operator", &"5h"]);
        table.row(&[&"free", &"", &"1m"]);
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
    fn spare_columns_go_before_prose_is_squeezed() {
        let mut table = Table::new([Plain("NAME"), Column::Spare("POOL"), Prose("REASON")]);
        table.row(&[&"gpu-1", &"a-pool-with-a-long-name", &"word ".repeat(20)]);
        assert!(table.render(Some(80)).contains("POOL") && table.render(None).contains("POOL"));
        assert!(table.render(Some(60)).starts_with("NAME    REASON\n"));
    }

    #[test]
    fn prose_wraps_to_fit_the_terminal_and_names_do_not() {
        let mut table = Table::new([Plain("NAME"), Prose("EVIDENCE")]);
        table.row(&[&"ip-10-0-4-159.us-east-2.compute.internal", &"word ".repeat(30)]);
        let text = table.render(Some(80));
        assert!(text.lines().all(|line| line.len() <= 80), "{text}");
        assert!(text.contains("ip-10-0-4-159.us-east-2.compute.internal   word"), "{text}");
        assert_eq!(table.render(None).lines().count(), 2);
    }
}
