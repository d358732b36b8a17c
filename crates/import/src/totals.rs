//! The means of a table's further scores, which are not compared record by record.

use std::collections::BTreeMap;

use pairproof_canon::json::Value;

use crate::columns::Layout;
use crate::table::{Cells, Row, loose};
use crate::{Column, Meaning};

/// Past so many keys, a row's objects hold something other than scores.
const MOST_NESTED: usize = 100;
/// Numbers under an unknown name count as scores if all lie from 0 to this, as shares and ratings do.
const HIGHEST_RATING: f64 = 10.0;

impl Layout<'_> {
    /// The mean of each further column, or key of an object in one, that could be a score.
    pub(crate) fn other_totals(&self, tags: &[&str]) -> Vec<Column> {
        let mut free = self.free_columns(tags);
        free.retain(|column| self.scores.iter().all(|(chosen, _)| chosen != column));
        let plain =
            free.iter().filter_map(|it| total(loose(it), self.meaning(it), &self.numbers(it)?));
        let nested =
            self.nested_numbers(&free).into_iter().filter_map(|((column, key), numbers)| {
                total(format!("{}.{}", loose(column), loose(key)), Meaning::of(key), &numbers)
            });
        plain.chain(nested).chain(self.likely_accuracy()).collect()
    }

    /// Whatever its name, a column of `pass` and `fail` is a merit.
    fn meaning(&self, column: &str) -> Meaning {
        let mut cells = self.table.rows.iter().filter_map(|row| row.text(column));
        match cells.any(|cell| ["pass", "passed", "fail", "failed"].contains(&&*loose(&cell))) {
            true => Meaning::Merit,
            false => Meaning::of(column),
        }
    }

    /// A column's numbers, unless it holds more other text. Inspect's grades are letters.
    fn numbers(&self, column: &str) -> Option<Vec<f64>> {
        let decimal = self.decimal(column);
        let is_merit = matches!(Meaning::of(column), Meaning::Merit | Meaning::Score);
        let mut numbers = Vec::new();
        let mut texts = 0;
        for cell in self.table.rows.iter().filter_map(|row| row.text(column)) {
            match (decimal.score(&cell), &*cell) {
                (Ok(score), _) => numbers.extend(score),
                (Err(_), "C" | "I") if is_merit => numbers.push(f64::from(cell == "C")),
                (Err(_), _) => texts += 1,
            }
        }
        (texts <= numbers.len()).then_some(numbers)
    }

    /// How often what looks like the model's answer holds what looks like the right one.
    fn likely_accuracy(&self) -> Option<Column> {
        let (output, expected) = self.likely_answers().filter(|_| !self.has_answers())?;
        let holds = |row: &&Row| {
            let text = |column| row.text(column).unwrap_or_default().trim().to_lowercase();
            text(output).contains(&text(expected))
        };
        let share =
            self.table.rows.iter().filter(holds).count() as f64 / self.table.rows.len() as f64;
        Some(Column::total(
            format!("{} matches {}", loose(output), loose(expected)),
            share,
            Some(true),
        ))
    }

    fn nested_numbers<'b>(&'b self, columns: &[&'b str]) -> BTreeMap<(&'b str, &'b str), Vec<f64>> {
        let mut found: BTreeMap<_, Vec<f64>> = BTreeMap::new();
        for row in &self.table.rows {
            let Cells::Json(cells) = &row.cells else { break };
            for (column, cell) in cells.iter() {
                let Value::Object(object) = cell else { continue };
                for (key, value) in object.iter() {
                    let number = match value {
                        Value::Bool(value) => f64::from(*value),
                        Value::Number(number) => number.to_f64(),
                        _ => continue,
                    };
                    if found.len() < MOST_NESTED || found.contains_key(&(column, key)) {
                        found.entry((column, key)).or_default().push(number);
                    }
                }
            }
        }
        found.retain(|(column, _), _| columns.contains(column));
        found
    }
}

/// A blank column of scores has no figure.
fn total(name: String, meaning: Meaning, numbers: &[f64]) -> Option<Column> {
    let is_score = match meaning {
        Meaning::Merit | Meaning::Score | Meaning::Harm | Meaning::Loss => true,
        Meaning::Unknown => {
            !numbers.is_empty()
                && numbers.iter().all(|number| (0.0..=HIGHEST_RATING).contains(number))
        }
        Meaning::Cost | Meaning::Description => false,
    };
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    is_score.then(|| match mean.is_finite() {
        true => Column::total(name, mean, None),
        false => Column { name, ..Column::default() },
    })
}
