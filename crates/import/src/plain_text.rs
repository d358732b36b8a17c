//! A text file as a table of one document.

use pairproof_canon::Result;
use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{Map, Value};

use crate::delimited;
use crate::names::{EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::room::Room;
use crate::spelling::{is_padding, loose};

/// The column that holds a document.
pub(crate) const COLUMN: &str = "text";

const EXTENSIONS: [&str; 6] = ["markdown", "md", "raw", "rst", "text", "txt"];
/// How many lines show whether a file is divided by tabs.
const SAMPLE_LINES: usize = 30;
/// The start of a text that has more passages than a pack holds.
const AMPLE: u64 = 64 * MIB;

/// Whether a file is prose. Spreadsheets save tables as `.txt` too.
pub(crate) fn is_prose(text: &str, extension: &str) -> bool {
    EXTENSIONS.contains(&extension) && !has_usual_header(text) && !has_even_tabs(text)
}

/// A text file's single row, or none if it is blank. Line endings become `\n`, so that all copies agree.
pub(crate) fn rows(mut text: &str, room: &mut Room) -> Result<Vec<(String, Map)>> {
    if let Err(excess) = files::check_size(text.len() as u64, AMPLE)
        && room.takes_start()
    {
        room.exceed(excess)?;
        text = &text[..text.floor_char_boundary(AMPLE as usize)];
    }
    let text = text.trim_matches(is_padding).replace("\r\n", "\n").replace('\r', "\n");
    let row = |text| ("its text".to_owned(), Map::from_iter([(COLUMN, Value::String(text))]));
    let mut rows = Vec::from_iter((!text.is_empty()).then(|| row(text)));
    room.keep_fitting(&mut rows, |_| 1).map(|()| rows)
}

fn has_usual_header(text: &str) -> bool {
    let header = delimited::header(text, &[PROMPT_COLUMNS, EXPECTED_COLUMNS].concat());
    let has = |usual: [&str; 3]| header.iter().any(|name| usual.contains(&&*loose(name)));
    has(PROMPT_COLUMNS) && has(EXPECTED_COLUMNS)
}

/// A tab at the start of a line only indents it.
fn has_even_tabs(text: &str) -> bool {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(SAMPLE_LINES);
    let counts: Vec<usize> = lines.map(|line| line.matches('\t').count()).collect();
    counts.len() > 1 && counts[0] > 0 && counts.iter().all(|count| *count == counts[0])
}
