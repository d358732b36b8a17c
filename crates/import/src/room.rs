//! How much of a table is read, whatever its format.

use pairproof_canon::files::MIB;
use pairproof_canon::text::grouped;
use pairproof_canon::{Error, Result, ensure};

/// The most rows of one file, repeats included.
pub const MAX_ROWS: usize = 1_000_000;
/// The most columns of a table.
pub(crate) const MAX_COLUMNS: usize = 10_000;
/// The most cells of a table. Each value inside a list or an object counts as one.
pub(crate) const MAX_CELLS: usize = 25_000_000;
/// The most cells of one row, counted in the same way.
pub(crate) const MAX_ROW_CELLS: usize = 4_000_000;
/// The most bytes of text in one row.
pub(crate) const ROW_LIMIT: u64 = 32 * MIB;

/// What is left of the limits on a table, which may have several files.
#[derive(Debug)]
pub(crate) struct Room {
    wanted: usize,
    /// Whether the first rows of a table that is too large are of use.
    takes_start: bool,
    rows: usize,
    cells: usize,
    /// The limit that the table is past, if it is.
    pub(crate) excess: Option<Error>,
}

impl Room {
    /// Room for a whole table, which is refused if it is too large.
    pub(crate) fn for_all() -> Self {
        Self { takes_start: false, ..Self::for_first(usize::MAX) }
    }

    /// Room for a table's first rows, or for as many of them as fit.
    pub(crate) fn for_first(rows: usize) -> Self {
        Self { wanted: rows, takes_start: true, rows: 0, cells: 0, excess: None }
    }

    pub(crate) fn takes_start(&self) -> bool {
        self.takes_start
    }

    /// How many more rows are wanted.
    pub(crate) fn rows_wanted(&self) -> usize {
        self.wanted - self.rows
    }

    /// Whether the table may have more rows than were read.
    pub(crate) fn is_full(&self) -> bool {
        self.rows_wanted() == 0 || self.excess.is_some()
    }

    /// Whether a further row of this many cells is read.
    pub(crate) fn admits(&mut self, cells: usize) -> Result<bool> {
        if self.rows_wanted() == 0 {
            return Ok(false);
        }
        if let Err(excess) = self.check(1, cells) {
            return self.exceed(excess).map(|()| false);
        }
        self.rows += 1;
        self.cells += cells;
        Ok(true)
    }

    /// Keeps the first of these rows, as far as they are admitted.
    pub(crate) fn keep_fitting<T>(
        &mut self,
        rows: &mut Vec<T>,
        cells: impl Fn(&T) -> usize,
    ) -> Result<()> {
        let mut count = 0;
        while count < rows.len() && self.admits(cells(&rows[count]))? {
            count += 1;
        }
        rows.truncate(count);
        Ok(())
    }

    /// Fails now if the whole table is wanted, and these further rows and cells will not fit.
    pub(crate) fn foresee(&mut self, rows: usize, cells: usize) -> Result<()> {
        match self.check(rows, cells) {
            Err(excess) if !self.takes_start => self.exceed(excess),
            _ => Ok(()),
        }
    }

    /// Notes that the table is past a limit. Fails if the whole table is wanted.
    pub(crate) fn exceed(&mut self, excess: Error) -> Result<()> {
        let first = self.excess.get_or_insert(excess);
        if self.takes_start { Ok(()) } else { Err(first.clone()) }
    }

    fn check(&self, rows: usize, cells: usize) -> Result<()> {
        check_size(self.rows.saturating_add(rows), self.cells.saturating_add(cells))
    }
}

/// Fails if a table has too many rows or cells.
pub(crate) fn check_size(rows: usize, cells: usize) -> Result<()> {
    ensure!(rows <= MAX_ROWS, "more than {} rows", grouped(MAX_ROWS); hint: "save fewer rows");
    ensure!(cells <= MAX_CELLS, "more than {} cells", grouped(MAX_CELLS); hint: "save fewer rows or columns");
    Ok(())
}

/// Fails if a table or a row has too many columns.
pub(crate) fn check_columns(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_COLUMNS, "more than {} columns", grouped(MAX_COLUMNS);
        hint: "a record is a row, with a column for each of its fields: turn the table, or save fewer columns"
    );
    Ok(())
}

/// Fails if one row has too many cells.
pub(crate) fn check_row_cells(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_ROW_CELLS, "it holds more than {} values", grouped(MAX_ROW_CELLS);
        hint: "write one record a line, and leave out long lists"
    );
    Ok(())
}

/// Fails if one row has too much text.
pub(crate) fn check_row_bytes(count: usize) -> Result<()> {
    ensure!(
        count as u64 <= ROW_LIMIT, "it is larger than the limit of {} MiB for one row", ROW_LIMIT / MIB;
        hint: "write one record a line, and close each quote. A long text can be a `.txt` file"
    );
    Ok(())
}
