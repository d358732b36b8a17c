//! A table for a terminal.

use anstyle::Style;
use pairproof_canon::text::printable;
use unicode_width::UnicodeWidthStr;

pub(crate) const DIM: Style = Style::new().dimmed();

/// Rows under a dim heading, each ending in a line break. The first `texts` columns are aligned to the left,
/// and the others to the right.
pub(crate) fn aligned<const N: usize>(
    heading: [&str; N],
    rows: Vec<[String; N]>,
    texts: usize,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned()));
    let rows = Vec::from_iter([heading.map(str::to_owned)].into_iter().chain(rows));
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let cell = |(at, cell): (usize, &String)| {
        let gap = " ".repeat(widths[at] - cell.width());
        if at < texts { format!("  {cell}{gap}") } else { format!("  {gap}{cell}") }
    };
    let line = |row: &[String; N]| String::from_iter(row.iter().enumerate().map(cell));
    format!("{DIM}{}{DIM:#}\n", line(&rows[0]))
        + &String::from_iter(rows[1..].iter().map(|row| line(row) + "\n"))
}
