//! A column, or a part of its cells such as `choices.text`.

use std::borrow::Cow;

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Result, error};

use crate::python;
use crate::row::{Cells, Row};
use crate::spelling::loose;
use crate::table::Table;

/// The column in which a text, and not only a JSON list, may spell a list of accepted answers.
pub(crate) const ANSWERS: &str = "answers";

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) column: String,
    /// Keys, and indexes from 0. A key of a list is that key of each item.
    path: Vec<String>,
}

impl Field {
    pub(crate) fn column(name: &str) -> Self {
        Self { column: name.to_owned(), path: Vec::new() }
    }

    /// The field that contains this one, or `None` for a whole column.
    pub(crate) fn parent(&self) -> Option<Self> {
        let (_, path) = self.path.split_last()?;
        Some(Self { column: self.column.clone(), path: path.to_vec() })
    }

    /// Parses a column or a path into one. A column's name may contain a dot, so the whole name is tried first.
    pub(crate) fn parse(name: &str, table: &Table) -> Result<Self> {
        table.column(name).map(Self::column).or_else(|error| {
            let mut steps = name.split(['.', '[']).map(|step| step.trim_end_matches(']'));
            let column = table.column(steps.next().unwrap_or_default()).map_err(|_| error)?;
            Ok(Self { column: column.to_owned(), path: steps.map(str::to_owned).collect() })
        })
    }

    pub(crate) fn value<'r>(&self, row: &'r Row) -> Result<Cow<'r, Value>> {
        let step = |value: Cow<'r, Value>, key: &String| part(&value, key).map(Cow::Owned);
        let value = row.get(&self.column).and_then(|cell| self.path.iter().try_fold(cell, step));
        value.ok_or_else(|| error!("the column `{self}` is missing"))
    }

    /// Like [`Self::value`], but text that spells a list or an object is read as one.
    pub(crate) fn structure<'r>(&self, row: &'r Row) -> Result<Cow<'r, Value>> {
        let value = self.value(row)?;
        Ok(value.as_str().and_then(spelled).map_or(value, Cow::Owned))
    }

    /// The field's text. With `structured`, fractions, arrays and objects are given as JSON.
    pub(crate) fn text(&self, row: &Row, structured: bool) -> Result<String> {
        self.text_of(&*self.value(row)?, structured)
    }

    /// A value as text. Integers and booleans are spelled as in JSON.
    pub(crate) fn text_of(&self, value: &Value, structured: bool) -> Result<String> {
        match value {
            Value::String(text) => Ok(text.clone()),
            // Whether the file said 1.5 or 1.50 decides the score, and reading it as a number has lost that.
            Value::Number(number) if !number.is_integer() && !structured => Err(error!(
                "the column `{self}` holds the number {number}, whose spelling is not kept";
                hint: "save it as text (in JSON, in quotes), spelled as the model should"
            )),
            Value::Number(_) | Value::Bool(_) => json::to_string(value),
            Value::Array(_) | Value::Object(_) if structured => json::to_string(value),
            other => Err(error!("the column `{self}` holds {}, not text", other.kind())),
        }
    }

    /// The answers, if the cell is a list of them, or has one under `text` as SQuAD does.
    pub(crate) fn accepted(&self, row: &Row) -> Option<Vec<String>> {
        let is_named = loose(&self.column) == ANSWERS;
        let cell = if is_named { self.structure(row) } else { self.value(row) }.ok()?;
        let list = cell.get("text").filter(|_| is_named).unwrap_or(&cell);
        let Value::Array(items) = list else { return None };
        let text = |item: &Value| match item {
            Value::Number(number) => Some(number.to_string()),
            other => other.as_str().map(str::to_owned),
        };
        items.iter().map(text).collect()
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.column)?;
        self.path.iter().try_for_each(|step| write!(f, ".{step}"))
    }
}

fn part(value: &Value, key: &str) -> Option<Value> {
    match (value, key.parse::<usize>()) {
        (Value::String(text), _) => part(&spelled(text)?, key),
        (Value::Array(items), Ok(index)) => items.get(index).cloned(),
        (Value::Array(items), Err(_)) => {
            items.iter().map(|item| item.get(key).cloned()).collect::<Option<_>>().map(Value::Array)
        }
        _ => value.get(key).cloned(),
    }
}

/// The list or object that a cell of CSV spells as JSON, or as pandas writes one.
pub(crate) fn spelled(text: &str) -> Option<Value> {
    let text = Some(text.trim()).filter(|text| text.starts_with(['[', '{']))?;
    json::from_slice(text.as_bytes()).ok().or_else(|| python::literal(text))
}

impl Table {
    /// Adds a column for each name, such as `doc.id`, that is a key within an existing column.
    pub fn lift(&mut self, names: &[&str]) -> Result<()> {
        let nested = names.iter().filter(|name| !self.has_column(name));
        let fields =
            Vec::from_iter(nested.filter_map(|name| Some((*name, Field::parse(name, self).ok()?))));
        if fields.is_empty() {
            return Ok(());
        }
        self.derive(|cells| {
            let row = Row::new(String::new(), Cells::Json(cells.clone()));
            let value = |(name, field): &(&str, Field)| {
                Some(((*name).to_owned(), field.value(&row).ok()?.into_owned()))
            };
            Ok(fields.iter().filter_map(value).collect())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_json_python_or_numpy_write_it() {
        let expected = Value::Array(["it's", "a \"b\"\n", "\\x\u{a0}"].map(Value::from).into());
        for text in [
            r#"["it's", "a \"b\"\n", "\\x\u00a0"]"#,
            r#"["it's", 'a "b"\n', '\\x\xa0']"#,
            "['it\\'s' 'a \"b\"\\n'\n '\\\\x\\xa0']",
        ] {
            assert_eq!(spelled(text), Some(expected.clone()), "{text}");
        }
        assert_eq!([spelled("[sic] a"), spelled("['a', b]")], [None, None]);
    }
}
