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
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(&self.headers).add_rows(&self.rows);
        if let Some(width) = width {
            table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        }
        let least = self.least_widths(&table.column_max_content_widths(), width.unwrap_or(u16::MAX));
        for (at, (column, least)) in table.column_iter_mut().zip(least).enumerate() {
            let gap = if at + 1 == self.headers.len() { 0 } else { GAP };
            column.set_padding((0, gap));
            let bound = |least: u16| ColumnConstraint::LowerBoundary(Width::Fixed(least.saturating_add(gap)));
            column.set_constraint(least.map_or(ColumnConstraint::ContentWidth, bound));
        }
        let text = table.trim_fmt();
        let coloured_at =
            text.lines().next().and_then(|header| COLOURED.iter().find_map(|name| header.find(name)));
        text.lines()
            .skip(usize::from(!self.shows_headers))
            .map(|line| paint(line, coloured_at) + "\n")
            .collect()
    }

    /// How narrow each column may get; `None` if it does not wrap. Words stay whole if they all fit.
    fn least_widths(&self, widest: &[u16], width: u16) -> Vec<Option<u16>> {
        let longest_word = |column: usize| {
            let words = self.rows.iter().filter_map(|row| row.get(column)).flat_map(|cell| cell.split(' '));
            words.map(|word| word.chars().count().try_into().unwrap_or(u16::MAX)).fold(NARROWEST, u16::max)
        };
        let wraps = |column: usize| WRAPPING.contains(&self.headers[column]) && widest[column] > NARROWEST;
        let whole: Vec<_> =
            (0..self.headers.len()).map(|column| wraps(column).then(|| longest_word(column))).collect();
        let needed: usize = whole
            .iter()
            .zip(widest)
            .map(|(least, widest)| usize::from(least.unwrap_or(*widest)) + usize::from(GAP))
            .sum();
        if needed <= usize::from(width) + usize::from(GAP) {
            whole
        } else {
            whole.into_iter().map(|least| least.map(|_| NARROWEST)).collect()
        }
    }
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
    fn prose_wraps_to_fit_the_terminal_and_names_do_not() {
        let mut table = Table::new(["NAME", "EVIDENCE"]);
        table.row(["ip-10-0-4-159.us-east-2.compute.internal", &"word ".repeat(30)]);
        let text = table.render(Some(80));
        assert!(text.lines().all(|line| line.len() <= 80), "{text}");
        assert!(text.contains("ip-10-0-4-159.us-east-2.compute.internal   word"), "{text}");
        assert_eq!(table.render(None).lines().count(), 2);
    }
}
