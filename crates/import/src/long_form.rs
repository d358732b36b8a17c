//! Tables in long form, where a column names the metric of each row's score.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::Meaning;
use crate::columns::Layout;
use crate::row::Row;
use crate::spelling::loose;

/// The usual names of the column that names each row's metric.
const NAMES: [&str; 12] = [
    "aspect",
    "assertion",
    "check",
    "criteria",
    "criterion",
    "dimension",
    "key",
    "measure",
    "metric",
    "metric_name",
    "name",
    "variable",
];
/// With fewer ids than this, all may have the same values by chance.
const FEWEST_IDS: usize = 10;

impl<'a> Layout<'a> {
    /// A column whose values look like metric names, and split most ids' rows in the same way.
    pub(crate) fn splitting_column(&self, tags: &[&str]) -> Option<&'a str> {
        let mut by_id: HashMap<_, Vec<&Row>> = HashMap::new();
        for rows in self.table.rows.chunk_by(|one, next| one.text(self.id) == next.text(self.id)) {
            by_id.entry(rows[0].text(self.id)).or_default().extend(rows);
        }
        let ids = Vec::from_iter(by_id.into_values());
        if ids.len() < FEWEST_IDS || ids.len() == self.table.rows.len() {
            return None;
        }
        self.free_columns(tags).into_iter().find(|column| {
            let Some(values) = usual_values(&ids, column) else { return false };
            // Numbers count repeats, `pass` is a score, and `Rating: [[8]]` is what a judge said.
            let is_name = |value: &Cow<'_, str>| {
                let is_plain =
                    value.chars().all(|it| it.is_alphanumeric() || " _-@/.,()".contains(it));
                is_plain && self.decimal(column).score(value).is_err()
            };
            let is_metric = |value: &Cow<'_, str>| {
                !matches!(Meaning::of(value), Meaning::Unknown | Meaning::Description)
            };
            values.first() != values.last()
                && values.iter().all(is_name)
                && (NAMES.contains(&&*loose(column)) || values.iter().any(is_metric))
        })
    }

    /// The one metric that all rows name, if its name suggests that lower is better.
    pub(crate) fn named_harm(&self) -> Option<String> {
        self.table.find(&NAMES).into_iter().find_map(|column| {
            let mut cells = self.table.rows.iter().map(|row| row.text(column));
            let first = cells.next()??;
            let is_harm = Meaning::of(&first).suggests_lower();
            (is_harm && cells.all(|cell| cell.as_ref() == Some(&first))).then(|| first.into_owned())
        })
    }
}

/// The sorted values that the rows of over three quarters of the ids have in a column.
fn usual_values<'a>(ids: &[Vec<&'a Row>], column: &str) -> Option<Vec<Cow<'a, str>>> {
    let mut counts: HashMap<Vec<Cow<'a, str>>, usize> = HashMap::new();
    let mut most = 0;
    for (seen, rows) in (1..).zip(ids) {
        let mut values =
            Vec::from_iter(rows.iter().map(|row| row.text(column).unwrap_or_default()));
        values.sort();
        let count = counts.entry(values).or_default();
        *count += 1;
        most = most.max(*count);
        // Once a quarter of the ids differ from the commonest values, no values can be usual.
        if 4 * (seen - most) >= ids.len() {
            return None;
        }
    }
    counts.into_iter().find(|(_, count)| *count == most).map(|(values, _)| values)
}
