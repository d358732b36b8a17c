//! The layouts in which JSON holds a table: an object a line, an array of objects, or a data frame.

use std::collections::BTreeMap;

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::text::listed;
use pairproof_canon::{Context, Error, Result, error};
use serde_json::value::RawValue;

use crate::conversation::is_conversation;
use crate::json_extent::lines;
use crate::names::HOLDERS;
use crate::spelling::{is_padding, loose};

const FORMAT_HINT: &str = "write one JSON object a line, with a key for each column";

/// Each row's place and cells, in a text that seems to be one array or one object. A column with one of the
/// `header_names` shows the layout.
pub(crate) fn of_document(text: &str, header_names: &[&str]) -> Result<Vec<(String, Map)>> {
    let Some((first_number, first)) = lines(text).next() else { return Ok(Vec::new()) };
    let is_line_by_line = || {
        let is_opening = first == "{" || first.starts_with('[');
        !is_opening || json::from_slice::<Value>(first.as_bytes()).is_ok()
    };
    match json::from_slice::<Value>(text.trim_end_matches(is_padding).as_bytes()) {
        Ok(Value::Array(items)) => {
            let row = |(number, item)| as_row(format!("item {number}"), item);
            (1_usize..).zip(items).map(row).collect()
        }
        Ok(Value::Object(object)) => of_object(object, header_names, first_number),
        Ok(other) => Err(unknown_layout(other.kind())),
        Err(_) if is_line_by_line() => of_lines(text),
        Err(fault) => Err(fault).hint(FORMAT_HINT),
    }
}

/// Each row's place and cells, in a text that has one object a line.
pub(crate) fn of_lines(text: &str) -> Result<Vec<(String, Map)>> {
    let row = |(number, line): (usize, &str)| match json::from_slice(line.as_bytes()) {
        Ok(value) => as_row(format!("line {number}"), value),
        Err(fault) => Err(fault.on_line(number, line.as_bytes())).hint(FORMAT_HINT),
    };
    lines(text).map(row).collect()
}

/// The text of each row of an array, or of each object that follows another.
pub(crate) fn sources(text: &str) -> impl Iterator<Item = &str> {
    let values =
        serde_json::Deserializer::from_str(text).into_iter::<&RawValue>().map_while(Result::ok);
    values.flat_map(|it| serde_json::from_str(it.get()).unwrap_or(vec![it])).map(RawValue::get)
}

fn as_row(place: String, value: Value) -> Result<(String, Map)> {
    match value {
        Value::Object(cells) => Ok((place, cells)),
        other => Err(unknown_layout(format!("{place} is {}, and no object", other.kind()))),
    }
}

/// One object is a data frame by columns or by rows, or a single row.
fn of_object(object: Map, header_names: &[&str], line: usize) -> Result<Vec<(String, Map)>> {
    let header_names = Vec::from_iter(header_names.iter().map(|name| loose(name)));
    let is_header = |key: &str| header_names.contains(&loose(key));
    let is_nested = |value: &Value| matches!(value, Value::Array(_) | Value::Object(_));
    let is_row =
        |value: &Value| matches!(value, Value::Object(cells) if cells.keys().any(is_header));
    let values = || object.iter().map(|(_, value)| value);
    let mut rows: BTreeMap<(Option<u64>, String), Map> = BTreeMap::new();
    let in_order = |key: &str| (key.parse().ok(), key.to_owned());

    let is_request = |it: &Value| it.get("messages").or(it.get("prompt")).is_some();
    let holds_request = HOLDERS.iter().filter_map(|key| object.get(key)).any(is_request);
    if holds_request || values().any(is_conversation) {
        return Ok(vec![(format!("line {line}"), object)]);
    } else if values().all(is_nested) && object.keys().any(is_header) {
        for (column, cells) in object.iter() {
            let mut put = |key: &str, cell: &Value| {
                rows.entry(in_order(key)).or_default().insert(column, cell.clone());
            };
            match cells {
                Value::Object(cells) => cells.iter().for_each(|(key, cell)| put(key, cell)),
                Value::Array(cells) => {
                    cells.iter().enumerate().for_each(|(at, cell)| put(&at.to_string(), cell));
                }
                _ => {}
            }
        }
    } else if values().all(is_row) {
        for (key, value) in object.iter() {
            rows.insert(in_order(key), as_row(String::new(), value.clone())?.1);
        }
    } else if object.iter().any(|(key, value)| is_header(key) && !is_nested(value))
        || !values().any(is_nested)
    {
        return Ok(vec![(format!("line {line}"), object)]);
    } else {
        return Err(unknown_layout(format!("one object with the keys {}", listed(object.keys()))));
    }
    Ok(rows.into_iter().map(|((_, key), cells)| (format!("row {key}"), cells)).collect())
}

fn unknown_layout(found: impl std::fmt::Display) -> Error {
    error!("this is valid JSON of an unknown layout: {found}"; hint: "{FORMAT_HINT}")
}
