//! One side's results as a table: an id, and its scores or its output and the expected answer.

use std::collections::HashMap;

use pairproof_canon::json::Value;
use pairproof_canon::text::{counted, quoted};
use pairproof_canon::{Context, Digest, Result, bail, ensure};

use crate::columns::{self, Layout, Scores};
use crate::data::DataOptions;
use crate::field::Field;
use crate::items::{Collector, Detail, Item, Repeat, Results, Wanted};
use crate::loading::TableOptions;
use crate::number::Decimal;
use crate::row::Row;
use crate::spelling::loose;
use crate::table::Table;
use crate::{failures, without_private};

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

/// Rows that differ in one of these are different records, whatever their ids.
const COLLECTIONS: [&str; 17] = [
    "benchmark",
    "dataset",
    "filter",
    "instance_id",
    "instruction",
    "metric",
    "model",
    "problem",
    "problem_id",
    "prompt_text",
    "query",
    "question_id",
    "split",
    "subset",
    "task",
    "task_id",
    "user_input",
];

impl Results {
    /// The options for reading a table of results.
    pub fn table_options(options: &DataOptions) -> TableOptions<'_> {
        let usual = columns::IDS.iter().copied().flatten().copied();
        TableOptions {
            header_names: options.id_field.as_deref().into_iter().chain(usual).collect(),
            encoding: options.encoding.as_deref(),
            mends_json: true,
            takes_text: false,
        }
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
        let collections = collections.chain(layout.splitting_column(tags));
        let collections: Vec<&str> = collections.filter(|column| !is_score(column)).collect();
        let (mut collector, mut firsts, mut overruled) =
            (Collector::new(Wanted::ALL), HashMap::new(), 0);
        layout.scores.iter().try_for_each(|(column, _)| collector.column(column).map(drop))?;
        for (at, row) in table.rows.iter().enumerate() {
            let place = format!("{}: {}", table.origin, row.place);
            let item = layout.item(at, row, tags).within(&place)?;
            ensure!(
                at + 3 < table.rows.len() || !SUMMARIES.contains(&loose(item.id.trim_end_matches(':')).as_str()),
                "{place}: {} looks like a summary of the rows above it", quoted(&item.id);
                hint: "remove the row or, if it is a record, move it up"
            );
            let first = *firsts.entry(item.id.clone()).or_insert(row);
            if let Some(column) = collections.iter().find(|it| row.text(it) != first.text(it)) {
                bail!(
                    "{place}: the id {} is also on {}, with another `{column}`", quoted(&item.id), first.place;
                    hint: "rows with one id are repeats of one record: make ids unique, name others with `--id-field`, or keep one `{column}` in each file"
                );
            }
            let is_rounded = item.id.contains("E+") && item.id.parse::<f64>().is_ok();
            ensure!(
                !is_rounded || first.place == row.place,
                "{place}: the id {} is also on {}, and looks rounded by a spreadsheet", quoted(&item.id), first.place;
                hint: "export the file again, with the ids as text"
            );
            let Repeat { scores, error, .. } = &item.repeats[0];
            let is_scored =
                !scores.is_empty() && scores.iter().flatten().all(|score| score.is_finite());
            overruled += usize::from(error.is_some() && is_scored);
            collector.add(item).within(&place)?;
        }
        let mut results = collector.finish(&table.origin, table.digest, "table");
        let overruled = (overruled > 0).then(|| format!(
            "has {} with both a score and an error, and the error counts. To count the scores, rename its column.",
            counted(overruled, "row")
        ));
        results.warnings.extend(overruled);
        let graders = layout.graders();
        results.columns.iter_mut().for_each(|column| column.grading.clone_from(&graders));
        if let [only] = &mut results.columns[..] {
            only.described_as = layout.named_harm();
        }
        results.further = layout.further_columns(tags);
        results.has_unclear_answers = layout.has_unclear_answers;
        Ok(results)
    }

    /// Treats the column `answer` as the models' replies if the sides differ in it, as expected answers cannot.
    pub fn settle_answers(baseline: &mut Self, subject: &mut Self) {
        let theirs: HashMap<&str, &Item> = subject.items.iter().map(|it| (&*it.id, it)).collect();
        let differs =
            |own: &Item| theirs.get(&*own.id).is_some_and(|other| other.expected != own.expected);
        let is_unclear = baseline.has_unclear_answers && subject.has_unclear_answers;
        if !is_unclear || !baseline.items.iter().any(differs) {
            return;
        }
        for item in baseline.items.iter_mut().chain(&mut subject.items) {
            item.repeats[0].output = item.expected.take();
        }
        let note = "The sides differ in the column `answer`, so it is taken for the model's reply.";
        baseline.omissions.push(note.to_owned());
    }
}

impl Layout<'_> {
    /// A row's accepted answers, if it has a list. If the output is a list too, the list is one answer.
    fn accepted(&self, row: &Row) -> Option<Vec<String>> {
        let is_list = row.text(self.output?).is_some_and(|text| text.trim_start().starts_with('['));
        Field::column(self.expected?).accepted(row).filter(|_| !is_list)
    }

    fn item(&self, at: usize, row: &Row, tags: &[&str]) -> Result<Item> {
        let text = |column: Option<&str>| row.text(column?).map(|text| text.into_owned());
        let id = text(Some(self.id)).unwrap_or_default();
        let id = columns::whole_number(&id)
            .filter(|_| self.has_float_ids)
            .unwrap_or(id.trim())
            .to_owned();
        ensure!(!id.is_empty(), "it has no id"; hint: "give every row an id, and remove rows that are not records");
        ensure!(
            !row.is_lone_cell(), "it holds only {}", quoted(&id);
            hint: "remove the line if it is a note; a record without a result has an empty cell for its score"
        );
        let score = |(column, decimal): &(&str, Decimal)| {
            // The decimal mark matters only where a cell holds text.
            let is_number = matches!(row.get(column).as_deref(), Some(Value::Number(_)));
            (if is_number { Decimal::Point } else { *decimal })
                .score(&row.text(column).unwrap_or_default())
                .map(|score| score.or(Some(f64::NAN)))
                .within(format_args!("column `{column}`"))
        };
        let is_failure = |it: &String| {
            failures::stands_for_an_answer(it) && Some(it) != text(self.expected).as_ref()
        };
        let failure = text(self.output).filter(is_failure);
        let repeat = Repeat {
            scores: self.scores.iter().map(score).collect::<Result<_>>()?,
            output: failure
                .as_deref()
                .map(without_private)
                .or_else(|| text(self.output))
                .map(Into::into),
            error: self.failures.error(row).or(failure),
            is_cut_off: self.failures.is_cut_off(row),
            row: at,
        };
        let further =
            self.further_inputs.iter().map(|column| text(Some(column)).unwrap_or_default());
        Ok(Item {
            place: row.place.clone(),
            id,
            prompt: text(self.prompt).map(Into::into),
            expected: text(self.expected).map(Into::into),
            accepted: self.accepted(row).unwrap_or_default(),
            details: Vec::from_iter(
                further.reduce(|one, other| one + "\n" + &other).map(Detail::unchecked_input),
            ),
            question: text(self.question).filter(|it| !it.trim().is_empty()).map(Digest::of),
            tags: self.table.tags(row, tags),
            repeats: vec![repeat],
            ..Item::default()
        })
    }
}
