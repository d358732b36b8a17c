//! CSV and other delimited text, as spreadsheets and scripts save it.

use std::collections::BTreeMap;
use std::io::{Read, Take};
use std::sync::Arc;

use csv::StringRecord;
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, bail, ensure};

use crate::room::{self, ROW_LIMIT, Room};
use crate::row::{Cells, Row};
use crate::spelling::loose;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down the header may be.
pub(crate) const TITLE_LINES: usize = 30;
/// How many bytes are searched for the header.
const HEADER_BYTES: usize = 4 << 20;
/// Ample for what the parser reads ahead of a record.
const READ_AHEAD: u64 = 1 << 16;

/// The names of the columns as they are written, and the rows beneath them. The header is the first line that has one
/// of the `expected` names; whatever stands above it is a title. With `is_cut`, the file goes on after the text.
pub(crate) fn rows(
    text: &str,
    is_cut: bool,
    expected: &[&str],
    room: &mut Room,
) -> Result<(Vec<String>, Vec<Row>)> {
    let text = text.trim_end_matches('\x1a');
    let Some((header_at, delimiter)) = find_header(text, expected) else {
        return Ok(Default::default());
    };
    let mut lines = Lines::new(text, delimiter).skip(header_at);
    let Some(header) = lines.next() else { return Ok(Default::default()) };
    header.check_size()?;
    let named = header.cells.iter().filter(|name| !name.trim().is_empty());
    room::check_columns(named.count()).within(format_args!("line {}", header.number))?;
    header.check_quotes(delimiter)?;
    let mut columns = BTreeMap::new();
    for (at, name) in
        header.cells.iter().map(str::trim).enumerate().filter(|(_, name)| !name.is_empty())
    {
        ensure!(
            columns.insert(name.to_owned(), at).is_none(),
            "line {}: two columns are named {}", header.number, quoted(name);
            hint: "rename or remove one"
        );
    }
    let (columns, width) = (Arc::new(columns), header.cells.len());
    // Files that were joined repeat their header.
    let is_header = |line: &Line<'_>| line.raw.trim_start_matches('\u{feff}') == header.raw;
    let row = |line: Line<'_>| -> Result<Row> {
        line.check_quotes(delimiter)?;
        ensure!(
            line.cells.iter().skip(width).all(|cell| cell.trim().is_empty()),
            "line {}: it has {} cells, and the header {width}", line.number, line.cells.len();
            hint: "put quotes around a cell that holds {:?}", char::from(delimiter)
        );
        let cells = Cells::Delimited(line.cells, Arc::clone(&columns));
        Ok(Row::new(format!("line {}", line.number), cells))
    };
    let mut rows = Vec::new();
    for line in lines.filter(|line| !is_header(line)).take(room.rows_wanted()) {
        line.check_size()?;
        if (is_cut && line.is_last) || !room.admits(line.cells.len())? {
            break;
        }
        rows.push(row(line)?);
    }
    Ok((header.cells.iter().map(str::to_owned).collect(), rows))
}

/// The cells of what would be the header.
pub(crate) fn header(text: &str, expected: &[&str]) -> StringRecord {
    let text = &text[..text.floor_char_boundary(HEADER_BYTES)];
    let line = |(at, delimiter)| Lines::new(text, delimiter).nth(at);
    find_header(text, expected).and_then(line).map(|line| line.cells).unwrap_or_default()
}

/// How many lines precede the header, and what separates its cells.
fn find_header(text: &str, expected: &[&str]) -> Option<(usize, u8)> {
    let text = &text[..text.floor_char_boundary(HEADER_BYTES)];
    let expected: Vec<String> = expected.iter().map(|name| loose(name)).collect();
    let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
        let lines = Lines::new(text, delimiter).take(TITLE_LINES).enumerate();
        lines.map(move |(at, line)| (at, delimiter, line))
    });
    let best = candidates.min_by_key(|(at, _, line)| {
        let filled = line.cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        let is_known =
            line.cells.iter().take(room::MAX_COLUMNS).any(|cell| expected.contains(&loose(cell)));
        // A table of one column can have no title, since that would look like its header.
        let is_whole = filled >= 2 || (is_known && *at == 0);
        (!is_whole, !is_known, filled < 2, line.number, std::cmp::Reverse(filled))
    });
    best.map(|(at, delimiter, _)| (at, delimiter))
}

/// One record, which may span lines of the file.
struct Line<'a> {
    number: usize,
    raw: &'a str,
    cells: StringRecord,
    /// Whether the record reaches the end of the text.
    is_last: bool,
    /// How many bytes were read for the record. One that is past the limit on a row is not read to its end.
    bytes: usize,
}

impl Line<'_> {
    fn check_size(&self) -> Result<()> {
        let fits = room::check_row_bytes(self.bytes)
            .and_then(|()| room::check_row_cells(self.cells.len()));
        fits.within(format_args!("line {}", self.number))
    }

    /// Refuses a stray quote, which the parser would accept, altering text or swallowing rows.
    fn check_quotes(&self, delimiter: u8) -> Result<()> {
        if !self.raw.contains('"') {
            return Ok(());
        }
        let mut rest = self.raw;
        for cell in &self.cells {
            let after = match rest.starts_with('"') {
                true => rest.strip_prefix(&format!("\"{}\"", cell.replace('"', "\"\""))),
                false => rest.strip_prefix(cell),
            };
            let Some(after) = after else {
                bail!(
                    "line {}: the quote that opens {} does not close at the end of a cell", self.number, quoted(rest);
                    hint: "put quotes around the whole cell, and double each quote inside it"
                );
            };
            rest = after.strip_prefix(char::from(delimiter)).unwrap_or(after);
        }
        Ok(())
    }
}

/// The records that are not blank.
struct Lines<'a> {
    text: &'a str,
    reader: csv::Reader<Take<&'a [u8]>>,
    /// The byte offset and line number at which the last record began.
    last: (usize, usize),
}

impl<'a> Lines<'a> {
    fn new(text: &'a str, delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { text, reader: builder.from_reader(text.as_bytes().take(0)), last: (0, 1) }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let mut cells = StringRecord::new();
        loop {
            let start = self.reader.position().byte() as usize;
            // Reading text from memory fails only where this limit cuts a character.
            self.reader.get_mut().set_limit(ROW_LIMIT + READ_AHEAD);
            let is_read = self.reader.read_record(&mut cells).unwrap_or(false);
            let end = self.text.floor_char_boundary(self.reader.position().byte() as usize);
            let bytes = end.saturating_sub(start);
            let is_too_long = bytes as u64 > ROW_LIMIT;
            if !is_read && !is_too_long {
                return None;
            }
            let raw = self.text.get(start..end)?.trim_start_matches(['\r', '\n']);
            let passed = &self.text[self.last.0..end - raw.len()];
            let breaks = passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count();
            self.last = (end - raw.len(), self.last.1 + breaks);
            if is_too_long || cells.iter().any(|cell| !cell.trim().is_empty()) {
                return Some(Line {
                    number: self.last.1,
                    raw: raw.trim_end_matches(['\r', '\n']),
                    cells,
                    is_last: end == self.text.len(),
                    bytes,
                });
            }
        }
    }
}
