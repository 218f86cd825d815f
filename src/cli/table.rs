//! Tables as kubectl prints them: capital headers, no borders, three spaces between columns.

mod layout;

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use comfy_table::{ColumnConstraint, ContentArrangement, Width, presets};

use super::terminal::escape;
use layout::{Layout, wrapped_width};

const NONE: &str = "<none>";
const GAP: u16 = 3;
const INDENT: u16 = 4;
/// Marks where a row's notes go, since comfy-table has no cell that spans columns. No other cell has it.
const END_OF_ROW: &str = "\u{1e}";

#[derive(Clone, Copy, Debug)]
pub(super) enum Column {
    /// Never wraps, so that a name can be copied.
    Plain(&'static str),
    /// Wraps, so that the table fits the terminal.
    Prose(&'static str),
    /// A verdict, a claim's state or a severity.
    Coloured(&'static str),
    /// Plain, and left out where the terminal has too little room.
    Spare(&'static str),
    /// Plain, and the first to go below its row where the terminal has too little room.
    Detail(&'static str),
    /// Plain, and shown even if it is empty, since the user has named it.
    Requested(&'static str),
    /// Names with only commas between them, as scripts read them. On a terminal it wraps after a comma.
    List(&'static str),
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
            | Column::Spare(header)
            | Column::Detail(header)
            | Column::Requested(header)
            | Column::List(header) => Some(header),
            Column::Hidden => None,
        }
    }

    fn wraps(self) -> bool {
        matches!(self, Column::Prose(_) | Column::List(_))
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

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(move |row| row.get(column)).map(String::as_str)
    }

    /// A copy with each cell of prose changed.
    pub fn with_prose(&self, change: impl Fn(&str) -> Cow<'_, str>) -> Self {
        self.with_cells(|column, cell| match column {
            Column::Prose(_) => change(cell).into_owned(),
            _ => cell.to_owned(),
        })
    }

    fn with_lists_that_can_wrap(&self) -> Self {
        self.with_cells(|column, cell| match column {
            Column::List(_) => cell.replace(',', ", "),
            _ => cell.to_owned(),
        })
    }

    fn with_cells(&self, change: impl Fn(Column, &str) -> String) -> Self {
        let mut table = Table::new(self.columns.clone()).headers(self.shows_headers);
        for row in &self.rows {
            table.push(row.iter().zip(&self.columns).map(|(cell, column)| change(*column, cell)).collect());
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

    /// `width` is the terminal's. Without one, nothing wraps and every column stays.
    pub fn render(&self, width: Option<u16>) -> String {
        match width {
            Some(width) if self.shows_headers => {
                let table = self.with_lists_that_can_wrap();
                table.draw(&Layout::fitted(&table, width), Some(width))
            }
            // Without headers only its place tells what a cell is, so no column may move.
            _ => {
                let layout = Layout::whole(self);
                self.draw(&layout, width.filter(|width| layout.fits(self, *width)))
            }
        }
    }

    fn draw(&self, layout: &Layout, width: Option<u16>) -> String {
        let (text, notes) = (self.draw_columns(layout, width), self.notes(layout, width));
        let mut shown = layout.beside.iter().map(|at| self.columns[*at]);
        let coloured = shown.find(|column| matches!(column, Column::Coloured(_)));
        let coloured_at = coloured.and_then(|column| text.find(column.header()?));
        let mut notes = notes.into_iter();
        let mut drawn = String::new();
        for line in text.lines().skip(usize::from(!self.shows_headers)) {
            if line.starts_with(END_OF_ROW) {
                drawn.extend(notes.next());
            } else {
                drawn += &paint(line, coloured_at);
                drawn.push('\n');
            }
        }
        drawn
    }

    /// The columns that stand side by side, with a mark where each row's notes go.
    fn draw_columns(&self, Layout { beside, below }: &Layout, width: Option<u16>) -> String {
        let mut table = borderless(width);
        table.set_header(beside.iter().filter_map(|at| self.columns[*at].header()));
        let mut previous = Vec::new();
        for row in &self.rows {
            let cells: Vec<_> = beside.iter().filter_map(|at| row.get(*at)).collect();
            // A name that stands alone is a heading for the notes, and need not be repeated.
            let is_a_heading = cells.len() == 1 && !below.is_empty();
            if !is_a_heading || cells != previous {
                table.add_row(&cells);
            }
            if !below.is_empty() {
                table.add_row([END_OF_ROW]);
            }
            previous = cells;
        }
        for (column, at) in table.column_iter_mut().zip(beside) {
            let gap = if Some(at) == beside.last() { 0 } else { GAP };
            let least = if width.is_some() { wrapped_width(self, *at) } else { Some(self.widths[*at]) };
            let constraint = match least {
                Some(least) => ColumnConstraint::LowerBoundary(Width::Fixed(least.saturating_add(gap))),
                None => ColumnConstraint::ContentWidth,
            };
            column.set_padding((0, gap)).set_constraint(constraint);
        }
        table.trim_fmt()
    }

    /// For each row, the lines that go below it.
    fn notes(&self, layout: &Layout, width: Option<u16>) -> Vec<String> {
        let room = width.unwrap_or(u16::MAX).saturating_sub(INDENT);
        let mut notes = Vec::new();
        for row in &self.rows {
            let lines = self.labelled_cells(row, &layout.below, room);
            notes.push(lines.iter().map(|line| indented(line, width)).collect());
        }
        notes
    }

    /// Each cell after its header. Prose has a line of its own, and the other cells share lines.
    fn labelled_cells(&self, row: &[String], columns: &[usize], room: u16) -> Vec<String> {
        let mut prose = Vec::new();
        let mut shared: Vec<String> = Vec::new();
        for &at in columns {
            let Some(cell) = row.get(at).filter(|cell| !is_empty(cell)) else { continue };
            let header = self.columns[at].header().unwrap_or_default();
            let labelled = format!("{}: {}", header.to_lowercase(), cell.trim());
            if self.columns[at].wraps() {
                prose.push(labelled);
            } else if let Some(line) = shared.last_mut()
                && width_of(&format!("{line}; {labelled}")) <= room
            {
                *line += &format!("; {labelled}");
            } else {
                shared.push(labelled);
            }
        }
        [prose, shared].concat()
    }
}

fn is_empty(cell: &str) -> bool {
    matches!(cell.trim(), "" | NONE)
}

fn indented(text: &str, width: Option<u16>) -> String {
    let mut table = borderless(width);
    table.add_row([text]);
    for column in table.column_iter_mut() {
        column.set_padding((INDENT, 0));
    }
    table.trim_fmt() + "\n"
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
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::Column::{Detail, List, Plain, Prose, Requested};
    use super::*;
    use crate::testing::for_all;

    fn lines(table: &Table, width: u16) -> Vec<String> {
        table.render(Some(width)).lines().map(str::to_owned).collect()
    }

    #[test]
    fn an_empty_column_goes_on_a_terminal_unless_it_was_requested_or_a_script_may_count_columns() {
        let mut table = Table::new([Plain("NAME"), Plain("USER"), Requested("RACK"), Prose("BECAUSE")]);
        table.row(&[&"gpu-1", &"", &"", &" "]);
        assert_eq!(lines(&table, 80), ["NAME    RACK", "gpu-1   <none>"]);
        assert_eq!(table.render(None), "NAME    USER     RACK     BECAUSE\ngpu-1   <none>   <none>\n");
        let table = table.headers(false);
        for width in [10, 80] {
            assert_eq!(lines(&table, width), ["gpu-1   <none>   <none>"]);
        }
    }

    #[test]
    fn details_go_below_their_row_before_prose_does() {
        let mut table = Table::new([Plain("NAME"), Detail("MODE"), Detail("WRITER"), Prose("REASON")]);
        table.row(&[&"gpu-1", &"in-place", &"kubectl", &"its fan is being replaced"]);
        let wanted =
            ["NAME    REASON", "gpu-1   its fan is being replaced", "    mode: in-place; writer: kubectl"];
        assert_eq!(lines(&table, 36), wanted);
    }

    #[test]
    fn the_widest_plain_column_goes_below_where_no_other_can_give() {
        let mut table = Table::new([Plain("NODE"), Plain("REQUESTOR"), Plain("AT WORK")]);
        table.row(&[&"gpu-1", &"nvidia.doca-driver", &"yes"]);
        assert_eq!(
            lines(&table, 34),
            ["NODE    AT WORK", "gpu-1   yes", "    requestor: nvidia.doca-driver"]
        );
    }

    #[test]
    fn a_list_wraps_on_a_terminal_and_stays_one_word_in_a_pipe() {
        let mut table = Table::new([Plain("POD"), List("NODES")]);
        table.row(&[&"web", &"gpu-1,gpu-2,gpu-3,gpu-4"]);
        assert_eq!(lines(&table, 27), ["POD   NODES", "web   gpu-1, gpu-2, gpu-3,", "      gpu-4"]);
        assert!(table.render(None).contains("gpu-1,gpu-2,gpu-3,gpu-4"));
    }

    #[test]
    fn every_table_fits_its_terminal_and_shows_every_word_whole() {
        let column = prop::sample::select(vec![Plain("PLAIN"), Prose("SOME PROSE"), Detail("DETAIL")]);
        let cells = vec(vec("[a-z]{1,35}", 0..6), 3);
        for_all(300, (vec((column, cells), 1..9), 50..130_u16), |(columns, width)| {
            let mut table = Table::new(Vec::from_iter(columns.iter().map(|(column, _)| *column)));
            for row in 0..3 {
                let mut cells = Vec::new();
                for (column, words) in &columns {
                    let most = if column.wraps() { usize::MAX } else { 1 };
                    cells.push(Vec::from_iter(words[row].iter().take(most).cloned()).join(" "));
                }
                table.row(&Vec::from_iter(cells.iter().map(|cell| cell as &dyn Display)));
            }
            let text = table.render(Some(width));
            assert!(text.lines().all(|line| width_of(line) <= width), "{text}");
            let shown: Vec<_> = text.split([' ', ';', '\n']).collect();
            for cell in table.rows.iter().flatten().filter(|cell| !is_empty(cell)) {
                assert!(cell.split(' ').all(|word| shown.contains(&word)), "{cell} is broken in\n{text}");
            }
        });
    }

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
