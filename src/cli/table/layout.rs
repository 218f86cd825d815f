//! Chooses which of a table's columns stand side by side on a terminal, so that no word is broken.

use super::{Column, GAP, Table, is_empty, width_of};

/// Prose is never wrapped to fewer columns than this.
const NARROWEST: u16 = 20;
/// Prose that would be narrower gets the room of the spare columns.
const COMFORTABLE: u16 = 32;

/// The indexes of a table's columns, in their order. A column that is in neither list is left out.
pub(super) struct Layout {
    pub beside: Vec<usize>,
    /// Their cells go on lines of their own, below each row.
    pub below: Vec<usize>,
}

impl Layout {
    /// Every column that is not hidden, side by side.
    pub fn whole(table: &Table) -> Self {
        let shown = (0..table.columns.len()).filter(|at| table.columns[*at].header().is_some());
        Layout { beside: shown.collect(), below: Vec::new() }
    }

    /// Gives up the empty columns, and then the others from the least useful on, until the rest fits.
    pub fn fitted(table: &Table, width: u16) -> Self {
        let mut layout = Layout::whole(table);
        layout.beside.retain(|at| has_something_to_show(table, *at));
        while !layout.fits_with(COMFORTABLE, table, width)
            && let Some(spare) = layout.last(|at| matches!(table.columns[at], Column::Spare(_)))
        {
            layout.beside.retain(|at| *at != spare);
        }
        while !layout.fits(table, width)
            && let Some(next) = layout.next_to_go_below(table)
        {
            layout.beside.retain(|at| *at != next);
            layout.below.push(next);
        }
        layout.below.sort_unstable();
        layout
    }

    /// Whether the columns fit once their prose is wrapped.
    pub fn fits(&self, table: &Table, width: u16) -> bool {
        self.fits_with(NARROWEST, table, width)
    }

    fn fits_with(&self, room_for_prose: u16, table: &Table, width: u16) -> bool {
        let mut needed = 0;
        for &at in &self.beside {
            let column = match wrapped_width(table, at) {
                Some(least) => least.max(room_for_prose).min(table.widths[at]),
                None => table.widths[at],
            };
            needed += u32::from(column) + u32::from(GAP);
        }
        // No gap follows the last column.
        needed <= u32::from(width) + u32::from(GAP)
    }

    fn next_to_go_below(&self, table: &Table) -> Option<usize> {
        self.last(|at| matches!(table.columns[at], Column::Detail(_)))
            .or_else(|| self.last(|at| wrapped_width(table, at).is_some()))
            .or_else(|| self.movable().max_by_key(|at| table.widths[*at]))
    }

    fn last(&self, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        self.movable().rfind(|at| is_wanted(*at))
    }

    /// The first column tells the rows apart, so it always stays.
    fn movable(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.beside.iter().copied().skip(1)
    }
}

fn has_something_to_show(table: &Table, at: usize) -> bool {
    let is_requested = matches!(table.columns[at], Column::Requested(_));
    is_requested || table.rows.is_empty() || table.cells(at).any(|cell| !is_empty(cell))
}

/// How narrow a column may get with its words whole. `None` if it does not wrap.
pub(super) fn wrapped_width(table: &Table, at: usize) -> Option<u16> {
    if !table.columns[at].wraps() || table.widths[at] <= NARROWEST {
        return None;
    }
    let words = table.cells(at).flat_map(|cell| cell.split(' '));
    Some(words.map(width_of).fold(NARROWEST, u16::max))
}
