//! Request options in a row. Its tools go to the chat template, and a row with any other option is refused.

use pairproof_canon::json::Value;
use pairproof_canon::{Context, Result, ensure};

use crate::field::Field;
use crate::row::Row;
use crate::table::Table;
use crate::tools;

/// The options that would change what a server answers, and that no chat template takes.
const UNSENT: [&str; 3] = ["tool_choice", "response_format", "function_call"];

/// The places where a table's rows may have request options.
pub(super) struct RequestOptions {
    columns: Vec<Field>,
    /// The request that holds the prompt, as `body` does in a batch file.
    request: Option<Field>,
}

impl RequestOptions {
    /// Finds the columns of options. A column that the prompt shows is sent as text, so it does not count.
    pub(super) fn of(
        table: &Table,
        prompt: Option<&Field>,
        is_shown: impl Fn(&str) -> bool,
    ) -> Self {
        let columns = table
            .find(&[&UNSENT[..], &tools::KEYS].concat())
            .into_iter()
            .filter(|column| !is_shown(column));
        Self {
            columns: columns.map(Field::column).collect(),
            request: prompt.and_then(Field::parent),
        }
    }

    /// The tools that a row offers. Fails if the row has an option that cannot be applied.
    pub(super) fn tools(&self, row: &Row) -> Result<Option<String>> {
        let request = self.request.as_ref().and_then(|field| field.structure(row).ok());
        let option = |key: &str| {
            let column = self.columns.iter().find(|it| it.column.trim().eq_ignore_ascii_case(key));
            let own = column.and_then(|field| field.structure(row).ok()).map(|it| it.into_owned());
            own.filter(matters).or_else(|| request.as_ref()?.get(key).cloned().filter(matters))
        };
        for key in UNSENT {
            ensure!(
                option(key).is_none(),
                "it has `{key}`, which Pairproof cannot send yet, and without which the model would be asked something else";
                hint: "remove the rows that have it, or remove `{key}` from them to compare their text alone"
            );
        }
        let offered = tools::KEYS.into_iter().find_map(option);
        offered.map_or(Ok(None), |it| tools::offered(&it)).within("its tools")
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
