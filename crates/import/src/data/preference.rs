//! Preference data, in which some rows hold an answer to avoid.

use crate::number::Decimal;
use crate::row::Row;
use crate::table::Table;

/// KTO's column, as TRL and LLaMA-Factory name it.
pub(super) const LABELS: [&str; 2] = ["label", "kto_tag"];

/// The column that says of each row whether its answer is a good one. Beside a column of right answers,
/// 0 and 1 more likely name classes, so only `true` and `false` count there.
pub(super) fn label_column(table: &Table, holds_completions: bool) -> Option<&str> {
    let is_flag = |text: &str| match &*text.trim().to_lowercase() {
        "true" | "false" => true,
        "0" | "1" | "0.0" | "1.0" => holds_completions,
        _ => false,
    };
    table.find(&LABELS).into_iter().find(|column| {
        let cells = table.rows.iter().filter_map(|row| row.text(column));
        let mut filled = cells.filter(|cell| !cell.trim().is_empty()).peekable();
        filled.peek().is_some() && filled.all(|cell| is_flag(&cell))
    })
}

pub(super) fn is_marked_bad(row: &Row, column: &str) -> bool {
    row.text(column).is_some_and(|text| matches!(Decimal::Point.score(&text), Ok(Some(0.0))))
}
