//! One side's results as a table: an id and its scores, and whatever text comes with them.

use std::collections::HashMap;

use pairproof_canon::json::Map;
use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Context, Result, bail, ensure, error};

use crate::data::{DataOptions, EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::number::Decimal;
use crate::table::{Row, Table, loose};

const ID_COLUMNS: [&str; 7] =
    ["id", "doc_id", "record_id", "sample_id", "item_id", "example_id", "question_id"];
const OUTPUT_COLUMNS: [&str; 4] = ["output", "response", "prediction", "completion"];
/// What a spreadsheet's last rows are called when they sum up the others.
const SUMMARIES: [&str; 11] = [
    "accuracy",
    "score",
    "total",
    "totals",
    "grand_total",
    "subtotal",
    "sum",
    "mean",
    "average",
    "avg",
    "overall",
];

/// Numbers that say something about a row, and are no score unless the user says so.
const BOOKKEEPING: [&str; 16] = [
    "class",
    "epoch",
    "fold",
    "gold",
    "ground_truth",
    "idx",
    "index",
    "label",
    "reference",
    "repeat",
    "row",
    "run",
    "sample",
    "seed",
    "step",
    "trial",
];
/// Rows that differ in one of these are different records, whatever their ids.
const COLLECTIONS: [&str; 8] =
    ["benchmark", "dataset", "filter", "metric", "model", "split", "subset", "task"];

/// One side's results.
#[derive(Debug)]
pub struct Results {
    /// The columns that the scores are from.
    pub columns: Vec<String>,
    /// One for each id, in the order of the file.
    pub items: Vec<Item>,
    /// What is doubtful about the file.
    pub warning: Option<String>,
}

/// All rows with one id.
#[derive(Clone, Debug)]
pub struct Item {
    /// The file and first line, for messages.
    pub place: String,
    /// What pairs it with the other side's.
    pub id: String,
    /// For each column the mean of the repeats, unless one of them has no score.
    pub scores: Vec<Option<f64>>,
    /// How many rows it has.
    pub repeats: usize,
    /// What the model was given.
    pub prompt: Option<String>,
    /// The right answer.
    pub expected: Option<String>,
    /// The first repeat's answer.
    pub output: Option<String>,
    /// Why some repeat has no result.
    pub error: Option<String>,
    /// The tags that were asked for, where the row has them.
    pub tags: Map<String>,
}

impl Results {
    /// The names that mark the header of such a table.
    pub fn header_names(options: &DataOptions) -> Vec<&str> {
        options.id_field.as_deref().into_iter().chain(ID_COLUMNS).collect()
    }

    /// Reads the `scores` columns or, if none is named, the one that can be meant.
    pub fn new(
        table: &Table,
        options: &DataOptions,
        scores: &[&str],
        tags: &[&str],
    ) -> Result<Self> {
        let layout = Layout::new(table, options, scores, tags).within(&table.origin)?;
        let is_score = |column: &&str| layout.scores.iter().any(|(score, _)| score == column);
        let collections = COLLECTIONS.iter().filter_map(|name| table.column(name).ok());
        let collections: Vec<&str> = collections.filter(|column| !is_score(column)).collect();
        let (mut groups, mut places) = (Vec::<Vec<Item>>::new(), HashMap::new());
        for (at, row) in table.rows.iter().enumerate() {
            let place = format!("{}: {}", table.origin, row.place);
            let item = layout.item(row, place.clone(), tags).within(&place)?;
            ensure!(
                at + 3 < table.rows.len() || !SUMMARIES.contains(&loose(item.id.trim_end_matches(':')).as_str()),
                "{place}: {} looks like a summary of the rows above it", quoted(&item.id);
                hint: "remove the row or, if it is a record, move it up"
            );
            let (group, first) = *places.entry(item.id.clone()).or_insert((groups.len(), row));
            if let Some(column) = collections.iter().find(|it| row.text(it) != first.text(it)) {
                bail!(
                    "{place}: the id {} is also on {}, with another `{column}`", quoted(&item.id), first.place;
                    hint: "rows with one id are repeats of one record: make ids unique, or keep one `{column}` in each file"
                );
            }
            match groups.get_mut(group) {
                Some(repeats) => repeats.push(item),
                None => groups.push(vec![item]),
            }
        }
        let is_overruled =
            |item: &&Item| item.error.is_some() && item.scores.iter().all(Option::is_some);
        let overruled = groups.iter().flatten().filter(is_overruled).count();
        Ok(Self {
            warning: (overruled > 0).then(|| format!(
                "{}: the scores of {} are set aside, since they have an `error` too. To count them, rename that column.",
                table.origin, counted(overruled, "row")
            )),
            columns: layout.scores.iter().map(|(column, _)| (*column).to_owned()).collect(),
            items: groups.iter().map(|repeats| average(repeats)).collect::<Result<_>>()?,
        })
    }
}

/// Repeats of an item are one record, so that they cannot narrow an interval.
fn average(repeats: &[Item]) -> Result<Item> {
    let first = &repeats[0];
    let is_other = |item: &&Item| {
        (&item.prompt, &item.expected, &item.tags) != (&first.prompt, &first.expected, &first.tags)
    };
    if let Some(other) = repeats.iter().find(is_other) {
        bail!(
            "{}: the id {} has another prompt, expected answer, slice or cluster than at {}", other.place, quoted(&first.id), first.place;
            hint: "rows with one id are repeats of one record: make ids unique, or use `--id-field`"
        );
    }
    let mean = |column: usize| {
        let mut scores =
            repeats.iter().map(|item| item.scores[column]).collect::<Option<Vec<_>>>()?;
        scores.sort_by(f64::total_cmp);
        if scores.first() == scores.last() {
            return Some(scores[0]);
        }
        // Rounding noise must not make the mean of 0.2 and 0.4 better than 0.3.
        format!("{:.12e}", scores.iter().sum::<f64>() / scores.len() as f64).parse().ok()
    };
    Ok(Item {
        scores: (0..first.scores.len()).map(mean).collect(),
        repeats: repeats.len(),
        error: repeats.iter().find_map(|item| item.error.clone()),
        ..first.clone()
    })
}

struct Layout<'a> {
    table: &'a Table,
    id: &'a str,
    scores: Vec<(&'a str, Decimal)>,
    prompt: Option<&'a str>,
    expected: Option<&'a str>,
    output: Option<&'a str>,
    error: Option<&'a str>,
}

impl<'a> Layout<'a> {
    fn new(
        table: &'a Table,
        options: &DataOptions,
        scores: &[&str],
        tags: &[&str],
    ) -> Result<Self> {
        let usual = if table.column("id").is_ok() { &ID_COLUMNS[..1] } else { &ID_COLUMNS };
        let id = table.choose(options.id_field.as_deref(), usual, "--id-field")?.ok_or_else(|| {
            error!(
                "there is no column `id` to pair the sides by; the columns are {}", listed(table.columns());
                hint: "start the file with a header such as `id,score`, or name a column with `--id-field`"
            )
        })?;
        let mut layout = Self {
            table,
            id,
            scores: Vec::new(),
            prompt: table.choose(
                options.input_field.as_deref(),
                &PROMPT_COLUMNS,
                "--input-field",
            )?,
            expected: table.choose(
                options.expected_field.as_deref(),
                &EXPECTED_COLUMNS,
                "--expected-field",
            )?,
            output: OUTPUT_COLUMNS.iter().find_map(|name| table.column(name).ok()),
            error: table.column("error").ok().filter(|_| table.columns().count() > 2),
        };
        let columns = match scores {
            [] => vec![layout.only_score(tags)?],
            named => named
                .iter()
                .map(|name| table.column(name))
                .collect::<Result<_>>()
                .hint("both files need the scores under one name, which `--metric` chooses")?,
        };
        layout.error = layout.error.filter(|error| !columns.contains(error));
        layout.scores =
            columns.into_iter().map(|column| (column, layout.decimal(column))).collect();
        Ok(layout)
    }

    fn decimal(&self, column: &str) -> Decimal {
        Decimal::of(self.table.rows.iter().filter_map(|row| row.text(column)))
    }

    fn only_score(&self, tags: &[&str]) -> Result<&'a str> {
        let tags: Vec<_> = tags.iter().map(|tag| self.table.column(tag).ok()).collect();
        let taken =
            [&[Some(self.id), self.prompt, self.expected, self.output, self.error], &tags[..]]
                .concat();
        let is_bookkeeping = |column: &str| {
            self.table.columns().count() > 2 && BOOKKEEPING.contains(&loose(column).as_str())
        };
        let free: Vec<&str> = self
            .table
            .columns()
            .filter(|column| !taken.contains(&Some(column)) && !is_bookkeeping(column))
            .collect();
        let holds_scores = |column: &&str| {
            let (decimal, cells) =
                (self.decimal(column), self.table.rows.iter().filter_map(|row| row.text(column)));
            cells.take(1000).any(|cell| matches!(decimal.score(&cell), Ok(Some(_))))
        };
        let numeric: Vec<&str> = free.iter().copied().filter(holds_scores).collect();
        match (self.table.column("score"), &free[..], &numeric[..]) {
            (Ok(only), ..) | (_, &[only], _) | (_, _, &[only]) => Ok(only),
            (_, _, []) => Err(error!(
                "there is no column of scores; the columns are {}", listed(self.table.columns());
                hint: "each side's file needs an id and a score for each record, as in `id,score`; `--metric` names any column"
            )),
            (_, _, several) => Err(error!(
                "the columns {} could each hold the scores", listed(several);
                hint: "choose one with `--metric`"
            )),
        }
    }

    fn item(&self, row: &Row, place: String, tags: &[&str]) -> Result<Item> {
        let text = |column: Option<&str>| row.text(column?).map(|text| text.into_owned());
        let id = text(Some(self.id)).unwrap_or_default().trim().to_owned();
        ensure!(!id.is_empty(), "it has no id"; hint: "give every row an id, and remove rows that are not records");
        ensure!(
            !row.is_lone_cell(), "it holds only {}", quoted(&id);
            hint: "remove the line if it is a note; a record without a result has an empty cell for its score"
        );
        let score = |(column, decimal): &(&str, Decimal)| {
            decimal
                .score(&row.text(column).unwrap_or_default())
                .within(format_args!("column `{column}`"))
        };
        let is_error = |text: &String| {
            loose(text) == "error" || matches!(Decimal::Point.score(text), Err(_) | Ok(Some(1.0)))
        };
        Ok(Item {
            place,
            id,
            scores: self.scores.iter().map(score).collect::<Result<_>>()?,
            repeats: 1,
            prompt: text(self.prompt),
            expected: text(self.expected),
            output: text(self.output),
            error: text(self.error).filter(is_error),
            tags: self.table.tags(row, tags),
        })
    }
}
