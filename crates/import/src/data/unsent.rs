//! Request options in a row, such as `tools`. Pairproof cannot send them yet, so such a row is refused.

use pairproof_canon::json::Value;
use pairproof_canon::{Result, bail};

use crate::field::Field;
use crate::row::Row;
use crate::table::Table;

const KEYS: [&str; 5] = ["tools", "tool_choice", "response_format", "functions", "function_call"];

/// The places where a table's rows may have one of the `KEYS`.
pub(super) struct Unsent {
    columns: Vec<Field>,
    /// The request that holds the prompt, as `body` does in a batch file.
    request: Option<Field>,
}

impl Unsent {
    /// Finds the unsent columns. A column that the prompt shows is sent as text, so it does not count.
    pub(super) fn of(
        table: &Table,
        prompt: Option<&Field>,
        is_shown: impl Fn(&str) -> bool,
    ) -> Self {
        let columns = table.find(&KEYS).into_iter().filter(|column| !is_shown(column));
        Self {
            columns: columns.map(Field::column).collect(),
            request: prompt.and_then(Field::parent),
        }
    }

    pub(super) fn refuse(&self, row: &Row) -> Result<()> {
        let request = self.request.as_ref().and_then(|field| field.structure(row).ok());
        let nested = KEYS
            .into_iter()
            .find(|key| request.as_ref().and_then(|it| it.get(key)).is_some_and(matters));
        let own =
            self.columns.iter().find(|field| field.structure(row).is_ok_and(|it| matters(&it)));
        if let Some(key) = own.map(|field| &*field.column).or(nested) {
            bail!(
                "it has `{key}`, which Pairproof cannot send yet, and without which the model would be asked something else";
                hint: "remove the rows that have it, or remove `{key}` from them to compare their text alone"
            );
        }
        Ok(())
    }
}

/// Whether an option's value asks for anything but the default.
fn matters(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !["", "auto", "none", "None", "null", "text"].contains(&text.trim()),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => {
            !entries.is_empty() && entries.get("type").and_then(Value::as_str) != Some("text")
        }
        _ => true,
    }
}
