//! The means of a table's further scores, which are not compared record by record.

use std::collections::BTreeMap;

use pairproof_canon::Result;
use pairproof_canon::json::Value;

use crate::columns::Layout;
use crate::table::{Cells, loose};
use crate::{Column, Meaning};

/// Past so many keys, a row's objects hold something other than scores.
const MOST_NESTED: usize = 100;

impl Layout<'_> {
    /// The mean of each further column, or key of an object in one, that could be a score.
    pub(crate) fn other_totals(&self, tags: &[&str]) -> Vec<Column> {
        let mut free = self.free_columns(tags);
        free.retain(|column| self.scores.iter().all(|(chosen, _)| chosen != column));
        let plain =
            free.iter().filter_map(|it| total(loose(it), Meaning::of(it), &self.numbers(it)?));
        let nested =
            self.nested_numbers(&free).into_iter().filter_map(|((column, key), numbers)| {
                total(format!("{}.{}", loose(column), loose(key)), Meaning::of(key), &numbers)
            });
        plain.chain(nested).collect()
    }

    fn numbers(&self, column: &str) -> Option<Vec<f64>> {
        let decimal = self.decimal(column);
        let cells = self.table.rows.iter().filter_map(|row| row.text(column));
        cells.filter_map(|cell| decimal.score(&cell).transpose()).collect::<Result<_>>().ok()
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

/// Numbers under an unknown name count as scores if all lie from 0 to 1.
fn total(name: String, meaning: Meaning, numbers: &[f64]) -> Option<Column> {
    let is_score = match meaning {
        Meaning::Merit | Meaning::Score | Meaning::Harm | Meaning::Loss => true,
        Meaning::Unknown => numbers.iter().all(|number| (0.0..=1.0).contains(number)),
        Meaning::Cost | Meaning::Description => false,
    };
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    (is_score && mean.is_finite()).then(|| Column::total(name, mean, None))
}
