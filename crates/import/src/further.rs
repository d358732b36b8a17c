//! A table's further columns, which hold neither its ids, its texts nor its chosen scores. Such
//! columns may be scores too, or say how its records are grouped.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use pairproof_canon::json::{self, Value};

use crate::field::spelled;
use crate::number::Decimal;
use crate::row::Cells;
use crate::table::Table;
use crate::{Meaning, Purpose};

/// The limit on further columns. A table with more is not a table of scores.
pub const MAX_FURTHER_COLUMNS: usize = 200;
const MAX_DEPTH: usize = 4;
/// A text of more bytes than this is not a category, id or grade.
const LONGEST_WORD: usize = 100;

/// Grades which show that higher is better in their column.
const VERDICTS: [&str; 6] = ["correct", "fail", "failed", "incorrect", "pass", "passed"];

/// One further column, or one key of the objects in one.
#[derive(Clone, Debug)]
pub struct FurtherColumn {
    /// The column's name, or `column.key` for a key.
    pub name: String,
    /// What the column is for, judging by its name.
    pub purpose: Purpose,
    /// Whether higher is known to be better.
    pub is_merit: bool,
    /// Whether the column has any number but 0 and 1.
    has_other_numbers: bool,
    /// The cells by row. Trailing blanks are left out.
    cells: Vec<Stored>,
    words: IndexSet<String>,
}

/// What a row has in a further column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Nothing.
    Blank,
    /// A number, a truth value, or the mean of a list of those.
    Number(f64),
    /// A short text.
    Word(&'a str),
    /// A long text, or a list of something other than numbers.
    Text,
}

#[derive(Clone, Copy, Debug)]
enum Stored {
    Blank,
    Number(f64),
    Word(usize),
    Text,
}

impl FurtherColumn {
    /// Reads these columns of a table. If there are too many, returns [`MAX_FURTHER_COLUMNS`] plus one.
    pub(crate) fn read(table: &Table, columns: &[(&str, Decimal)]) -> Vec<Self> {
        let mut found = BTreeMap::new();
        for (column, decimal) in columns.iter().take(MAX_FURTHER_COLUMNS + 1) {
            for (at, row) in table.rows.iter().enumerate() {
                let decimal = if matches!(row.cells, Cells::Json(_))
                    && !matches!(row.get(column).as_deref(), Some(Value::String(_)))
                {
                    Decimal::Point
                } else {
                    *decimal
                };
                if let Some(value) = row.get(column) {
                    add(&mut found, column, &value, at, decimal, 0);
                }
            }
        }
        found.into_values().collect()
    }

    /// A column of scores computed from other columns, in which higher is better.
    pub(crate) fn computed(name: String, scores: impl Iterator<Item = f64>) -> Self {
        let cells = scores.map(Stored::Number).collect();
        Self { purpose: Purpose::Unknown, is_merit: true, cells, ..Self::new(&name) }
    }

    /// A row's cell in this column.
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match self.cells.get(row) {
            None | Some(Stored::Blank) => Cell::Blank,
            Some(Stored::Number(number)) => Cell::Number(*number),
            Some(Stored::Word(at)) => Cell::Word(&self.words[*at]),
            Some(Stored::Text) => Cell::Text,
        }
    }

    /// The group that this column puts a row into: a word, or a flag.
    pub fn label(&self, row: usize) -> Option<&str> {
        match self.cell(row) {
            Cell::Word(word) => Some(word),
            Cell::Number(0.0) if self.holds_flags() => Some("false"),
            Cell::Number(1.0) if self.holds_flags() => Some("true"),
            _ => None,
        }
    }

    fn holds_flags(&self) -> bool {
        !self.is_merit && !self.has_other_numbers
    }

    /// Whether the column's texts are too many or too long to be categories or grades.
    pub fn is_free_text(&self) -> bool {
        let is_text = |cell: &Stored| matches!(cell, Stored::Text);
        let filled = self.cells.iter().filter(|it| matches!(it, Stored::Word(_))).count();
        self.words.len() > MOST_CATEGORIES.min((filled / 2).max(8))
            || self.cells.iter().any(is_text)
    }

    fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            purpose: Purpose::of(name),
            is_merit: Meaning::of(name.rsplit('.').next().unwrap_or(name)) == Meaning::Merit
                && !Meaning::of(name).suggests_lower(),
            has_other_numbers: false,
            cells: Vec::new(),
            words: IndexSet::new(),
        }
    }

    fn store(&mut self, value: &Value, decimal: Decimal) -> Stored {
        let number = |value: &Value| match value {
            Value::Bool(value) => Some(f64::from(*value)),
            Value::Number(number) => Some(number.to_f64()),
            _ => None,
        };
        let text = match value {
            Value::Array(items) if items.is_empty() => return Stored::Blank,
            Value::Array(items) => {
                if let Some(all) = items.iter().map(number).collect::<Option<Vec<f64>>>() {
                    return Stored::Number(all.iter().sum::<f64>() / all.len() as f64);
                }
                let tags: Option<Vec<&str>> = items.iter().map(Value::as_str).collect();
                let Some(tags) = tags else { return Stored::Text };
                tags.join(", ").into()
            }
            _ => crate::spelling::text(value).unwrap_or_default(),
        };
        let text = if self.purpose == Purpose::Unknown { grade(text.trim()) } else { text.trim() };
        if text.len() > LONGEST_WORD {
            return Stored::Text;
        }
        // The digits of an id or a category are a name, and may be too many for a float.
        let score = match self.purpose {
            Purpose::Id | Purpose::Category if !text.is_empty() => None,
            _ => decimal.score(text).ok().or_else(|| share(text).map(Some)),
        };
        match (score, text) {
            (Some(None), _) => Stored::Blank,
            (Some(Some(score)), _) => {
                self.is_merit |= VERDICTS.iter().any(|it| it.eq_ignore_ascii_case(text));
                Stored::Number(score)
            }
            // Inspect's grades are letters.
            (None, "C" | "I") if self.is_merit => Stored::Number(f64::from(text == "C")),
            (None, _) => Stored::Word(self.words.insert_full(text.to_owned()).0),
        }
    }
}

/// The grade that a text opens with, as `FAIL: too long` does, or else all of it.
fn grade(text: &str) -> &str {
    let start = text.split([':', ',', '.', '-', '–', '—', '\n']).next().unwrap_or(text).trim();
    let mut grades = VERDICTS.iter().chain(&["no", "yes"]);
    if grades.any(|it| it.eq_ignore_ascii_case(start)) { start } else { text }
}

/// A share that is written as `9/30`.
fn share(text: &str) -> Option<f64> {
    let (part, whole) = text.split_once('/')?;
    let (part, whole) = (part.trim().parse::<u32>().ok()?, whole.trim().parse::<u32>().ok()?);
    (part <= whole && whole > 0).then(|| f64::from(part) / f64::from(whole))
}

/// What a cell holds in another form: a structure that a text spells, or the results in a list of checks, by their keys.
fn unfolded(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => {
            let inner = spelled(text)?;
            unfolded(&inner).or(Some(inner))
        }
        Value::Array(items) if matches!(items.first(), Some(Value::Object(_))) => {
            let mut results: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
            let is_result = |key: &str, value: &Value| match value {
                Value::Bool(_) => true,
                Value::Number(_) => {
                    matches!(Meaning::of(key), Meaning::Merit | Meaning::Score | Meaning::Harm)
                }
                _ => false,
            };
            for item in items {
                let Value::Object(entries) = item else { continue };
                for (key, value) in entries.iter().filter(|(key, value)| is_result(key, value)) {
                    results.entry(key).or_default().push(value.clone());
                }
            }
            let results = results.into_iter().map(|(key, all)| (key, Value::Array(all)));
            Some(json::Map::from_iter(results)).filter(|it| !it.is_empty()).map(Value::Object)
        }
        _ => None,
    }
}

fn add(
    found: &mut BTreeMap<String, FurtherColumn>,
    name: &str,
    value: &Value,
    row: usize,
    decimal: Decimal,
    depth: usize,
) {
    let unfolded = unfolded(value);
    let value = unfolded.as_ref().unwrap_or(value);
    if let Value::Object(entries) = value {
        for (key, inner) in entries.iter().filter(|_| depth < MAX_DEPTH) {
            add(found, &format!("{name}.{key}"), inner, row, decimal, depth + 1);
        }
        return;
    }
    if !found.contains_key(name) && found.len() <= MAX_FURTHER_COLUMNS {
        found.insert(name.to_owned(), FurtherColumn::new(name));
    }
    if let Some(column) = found.get_mut(name).filter(|it| it.purpose != Purpose::Harmless) {
        let stored = column.store(value, decimal);
        column.has_other_numbers |= matches!(stored, Stored::Number(it) if it != 0.0 && it != 1.0);
        column.cells.resize(row, Stored::Blank);
        column.cells.push(stored);
    }
}

/// A column with more distinct words than this holds free text.
pub(crate) const MOST_CATEGORIES: usize = 64;
