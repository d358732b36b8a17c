//! The usual names of a data set's columns, and what several of them need in reading.

use pairproof_canon::json::Value;
use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Error, Result, error};

use crate::field::{ANSWERS, Field};
use crate::names::{EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::row::{Cells, Row};
use crate::table::{ColumnRole, Table};

/// The usual names of the prompt's column. A later set counts only if the table has none of an earlier one.
pub(super) const PROMPTS: [&[&str]; 2] = [&PROMPT_COLUMNS, &["query", "problem", "goal"]];
pub(super) const EXPECTED: [&[&str]; 6] = [
    &EXPECTED_COLUMNS,
    &[ANSWERS, "output", "response", "completion", "ideal"],
    &["solution"],
    &["correct_answer", "expected_answer", "expected_output", "reference_answer", "ground_truth"],
    &["best_answer", "expected_calls", "expected_tool_calls", "tool_calls"],
    &[CHOSEN],
];
/// In preference data, the better answer, or the whole chat that ends with it.
pub(super) const CHOSEN: &str = "chosen";
pub(super) const INSTRUCTION: &str = "instruction";

/// A cell's value. CSV has only text, so there a text that spells a list or an object is one.
pub(super) fn as_saved(field: &Field, row: &Row) -> Option<Value> {
    let value =
        if matches!(row.cells, Cells::Json(_)) { field.value(row) } else { field.structure(row) };
    value.ok().map(|value| value.into_owned())
}

/// A row's id: its cell in this column, or else its number.
pub(super) fn id(column: Option<&str>, index: usize, row: &Row) -> Result<String> {
    column.map_or_else(|| Ok(format!("record/{index:08}")), |id| Field::column(id).text(row, false))
}

pub(super) fn no_column(table: &Table, usual: [&str; 3], role: ColumnRole) -> Error {
    let is_data = |name: &str| {
        name.ends_with(['?', '.', '!'])
            || name.split_whitespace().count() > 3
            || name.parse::<f64>().is_ok()
    };
    match table.columns().find(|name| is_data(name)) {
        Some(cell) if role == ColumnRole::Input => error!(
            "the header seems to be missing: the first row holds {}", quoted(cell);
            hint: "add a first line such as `question,answer` or `question,A,B,C,D,answer`; plain text needs a name that ends in .txt"
        ),
        _ => error!(
            "there is no column `{}`, `{}` or `{}`; the columns are {}",
            usual[0], usual[1], usual[2], listed(table.columns());
            hint: "name one with `{}`, or write a template with `{}`", role.flag(), if role == ColumnRole::Input { "--prompt" } else { "--target" }
        ),
    }
}
