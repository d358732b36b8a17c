//! One row of a table.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use pairproof_canon::json::{Map, Value};

use crate::spelling::text;

#[derive(Debug)]
pub(crate) struct Row {
    /// `line 3` or `item 3`.
    pub(crate) place: String,
    pub(crate) cells: Cells,
    /// The row's own JSON text, in a file of requests or schemas, which are sent as they were saved.
    pub(crate) source: Option<Box<str>>,
}

impl Row {
    pub(crate) fn new(place: String, cells: Cells) -> Self {
        Self { place, cells, source: None }
    }

    pub(crate) fn get(&self, column: &str) -> Option<Cow<'_, Value>> {
        match &self.cells {
            Cells::Json(cells) => cells.get(column).map(Cow::Borrowed),
            Cells::Delimited(cells, columns) => {
                Some(Cow::Owned(cells.get(*columns.get(column)?)?.into()))
            }
        }
    }

    /// A cell's text, or its JSON if it is something else. Null gives `None`.
    pub(crate) fn text(&self, column: &str) -> Option<Cow<'_, str>> {
        match &self.cells {
            Cells::Json(cells) => text(cells.get(column)?),
            Cells::Delimited(cells, columns) => cells.get(*columns.get(column)?).map(Cow::Borrowed),
        }
    }

    /// How many bytes of text the row holds.
    pub(crate) fn text_bytes(&self) -> usize {
        fn of_map(map: &Map) -> usize {
            map.iter().map(|(key, value)| key.len() + of_value(value)).sum()
        }
        fn of_value(value: &Value) -> usize {
            match value {
                Value::String(text) => text.len(),
                Value::Array(items) => items.iter().map(of_value).sum(),
                Value::Object(map) => of_map(map),
                _ => 0,
            }
        }
        match &self.cells {
            Cells::Json(cells) => of_map(cells),
            Cells::Delimited(cells, _) => cells.as_slice().len(),
        }
    }

    /// Whether the row is a line without any delimiter.
    pub(crate) fn is_lone_cell(&self) -> bool {
        matches!(&self.cells, Cells::Delimited(cells, _) if cells.len() == 1)
    }
}

#[derive(Debug)]
pub(crate) enum Cells {
    Json(Map),
    /// The cells, and each column's index among them.
    Delimited(csv::StringRecord, Arc<BTreeMap<String, usize>>),
}
