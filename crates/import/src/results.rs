//! One side's results as a table: an id, and its scores or its output and the expected answer.

use std::collections::HashMap;

use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Context, Result, bail, ensure, error};

use crate::data::{DataOptions, EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::items::{Collector, Item, Repeat, Results, Wanted};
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

/// Which columns of a table hold its scores.
#[derive(Clone, Copy, Debug)]
pub enum Scores<'a> {
    /// The one that can be meant. There is none in a table of outputs and expected answers alone.
    Any,
    /// These.
    Named(&'a [&'a str]),
    /// These, and it must have outputs and expected answers to compute further ones from.
    Computed(&'a [&'a str]),
}

impl Results {
    /// The names that mark the header of such a table.
    pub fn header_names(options: &DataOptions) -> Vec<&str> {
        options.id_field.as_deref().into_iter().chain(ID_COLUMNS).collect()
    }

    /// Reads a table's results.
    pub fn new(
        table: &Table,
        options: &DataOptions,
        scores: Scores<'_>,
        tags: &[&str],
    ) -> Result<Self> {
        let layout = Layout::new(table, options, scores, tags).within(&table.origin)?;
        let is_score = |column: &&str| layout.scores.iter().any(|(score, _)| score == column);
        let collections = COLLECTIONS.iter().filter_map(|name| table.column(name).ok());
        let collections: Vec<&str> = collections.filter(|column| !is_score(column)).collect();
        let (mut collector, mut firsts, mut overruled) =
            (Collector::new(Wanted::ALL), HashMap::new(), 0);
        layout.scores.iter().try_for_each(|(column, _)| collector.column(column).map(drop))?;
        for (at, row) in table.rows.iter().enumerate() {
            let place = format!("{}: {}", table.origin, row.place);
            let item = layout.item(row, tags).within(&place)?;
            ensure!(
                at + 3 < table.rows.len() || !SUMMARIES.contains(&loose(item.id.trim_end_matches(':')).as_str()),
                "{place}: {} looks like a summary of the rows above it", quoted(&item.id);
                hint: "remove the row or, if it is a record, move it up"
            );
            let first = *firsts.entry(item.id.clone()).or_insert(row);
            if let Some(column) = collections.iter().find(|it| row.text(it) != first.text(it)) {
                bail!(
                    "{place}: the id {} is also on {}, with another `{column}`", quoted(&item.id), first.place;
                    hint: "rows with one id are repeats of one record: make ids unique, or keep one `{column}` in each file"
                );
            }
            let Repeat { scores, error, .. } = &item.repeats[0];
            let is_scored =
                !scores.is_empty() && scores.iter().flatten().all(|score| score.is_finite());
            overruled += usize::from(error.is_some() && is_scored);
            collector.add(item).within(&place)?;
        }
        let mut results = collector.finish(&table.origin, table.digest, "table");
        results.warnings.extend(table.warning.clone().into_iter().chain((overruled > 0).then(|| format!(
            "{}: the scores of {} are set aside, since they have an `error` too. To count them, rename that column.",
            table.origin, counted(overruled, "row")
        ))));
        Ok(results)
    }
}

struct Layout<'a> {
    table: &'a Table,
    decimal: Option<Decimal>,
    id: &'a str,
    /// Whether every id is a whole number with `.0`, as a data frame writes them once one was blank.
    has_float_ids: bool,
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
        scores: Scores<'_>,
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
            decimal: options.decimal_comma.map(Decimal::stated),
            id,
            has_float_ids: table
                .rows
                .iter()
                .all(|row| row.text(id).is_some_and(|id| whole_number(&id).is_some())),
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
            Scores::Any => Vec::from_iter(layout.only_score(tags)?),
            Scores::Computed(_) if layout.output.and(layout.expected).is_none() => bail!(
                "there are no outputs and expected answers to score; the columns are {}", listed(table.columns());
                hint: "name them `output` and `expected`, or choose a column of scores with `--metric`"
            ),
            Scores::Named(named) | Scores::Computed(named) => named
                .iter()
                .map(|name| table.column(name))
                .collect::<Result<_>>()
                .hint("both files need the scores under one name, which `--metric` chooses")?,
        };
        if columns.is_empty() || matches!(scores, Scores::Computed(_)) {
            table.check_text()?;
        }
        layout.error = layout.error.filter(|error| !columns.contains(error));
        layout.scores =
            columns.into_iter().map(|column| (column, layout.decimal(column))).collect();
        Ok(layout)
    }

    fn decimal(&self, column: &str) -> Decimal {
        self.decimal.unwrap_or_else(|| {
            Decimal::of(self.table.rows.iter().filter_map(|row| row.text(column)))
        })
    }

    fn only_score(&self, tags: &[&str]) -> Result<Option<&'a str>> {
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
            (Ok(only), ..) => Ok(Some(only)),
            (_, _, &[only]) if self.output.and(self.expected).is_some() && !is_score_name(only) => {
                Err(error!(
                    "the column `{only}` could hold the scores, or the outputs could be scored";
                    hint: "choose with `--metric {only}` or `--metric exact_match`"
                ))
            }
            (_, _, &[only]) => Ok(Some(only)),
            (_, _, []) if self.output.and(self.expected).is_some() => Ok(None),
            (_, &[only], _) => Ok(Some(only)),
            (_, _, []) => Err(error!(
                "there is no column of scores; the columns are {}", listed(self.table.columns());
                hint: "each side's file needs `id,score`, or `id,output,expected`; `--metric` names any column"
            )),
            (_, _, several) => Err(error!(
                "the columns {} could each hold the scores", listed(several);
                hint: "choose one with `--metric`"
            )),
        }
    }

    fn item(&self, row: &Row, tags: &[&str]) -> Result<Item> {
        let text = |column: Option<&str>| row.text(column?).map(|text| text.into_owned());
        let id = text(Some(self.id)).unwrap_or_default();
        let id = whole_number(&id).filter(|_| self.has_float_ids).unwrap_or(id.trim()).to_owned();
        ensure!(!id.is_empty(), "it has no id"; hint: "give every row an id, and remove rows that are not records");
        ensure!(
            !row.is_lone_cell(), "it holds only {}", quoted(&id);
            hint: "remove the line if it is a note; a record without a result has an empty cell for its score"
        );
        let score = |(column, decimal): &(&str, Decimal)| {
            decimal
                .score(&row.text(column).unwrap_or_default())
                .map(|score| score.or(Some(f64::NAN)))
                .within(format_args!("column `{column}`"))
        };
        let is_error = |text: &String| {
            // A whole number is a flag or a status code.
            let is_code = |score: f64| score != 0.0 && score.fract() == 0.0;
            loose(text) == "error"
                || Decimal::Point.score(text).map_or(true, |score| score.is_some_and(is_code))
        };
        let repeat = Repeat {
            scores: self.scores.iter().map(score).collect::<Result<_>>()?,
            output: text(self.output).map(Into::into),
            error: text(self.error).filter(is_error),
        };
        Ok(Item {
            place: row.place.clone(),
            id,
            prompt: text(self.prompt).map(Into::into),
            expected: text(self.expected).map(Into::into),
            details: Vec::new(),
            tags: self.table.tags(row, tags),
            repeats: vec![repeat],
        })
    }
}

fn whole_number(id: &str) -> Option<&str> {
    id.trim().strip_suffix(".0").filter(|digits| digits.parse::<u64>().is_ok())
}

fn is_score_name(column: &str) -> bool {
    let words =
        ["acc", "accuracy", "correct", "em", "f1", "match", "pass", "passed", "score", "success"];
    loose(column).split('_').any(|word| words.contains(&word))
}
