//! Which column of a table of results holds what.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use pairproof_canon::text::listed;
use pairproof_canon::{Context, Error, Result, bail, error};

use crate::data::DataOptions;
use crate::failures::Failures;
use crate::field::ANSWERS;
use crate::names::{EXPECTED_COLUMNS, PROMPT_COLUMNS};
use crate::number::Decimal;
use crate::spelling::loose;
use crate::table::{ColumnRole, Table};
use crate::{FurtherColumn, Meaning, Purpose};

/// The usual names of an id. A later set counts only if the table has none of an earlier one.
pub(crate) const IDS: [&[&str]; 3] = [
    &["id"],
    &["doc_id", "record_id", "sample_id", "item_id", "example_id", "question_id"],
    &["task_id", "instance_id", "problem_id"],
];
const OUTPUTS: [&str; 4] = ["output", "response", "prediction", "completion"];
/// Further column names for the model's answer. Such a column is scored only if the user names it.
const LIKE_OUTPUTS: [&str; 13] = [
    "extracted",
    "extracted_answer",
    "parsed_answer",
    "predicted_answer",
    "predicted_label",
    "pred",
    "predicted",
    "y_pred",
    "generation",
    "model_answer",
    "model_output",
    "actual",
    "actual_output",
];
pub(crate) const LIKE_EXPECTED: [&str; 9] = [
    "label",
    "reference",
    "gold",
    "ground_truth",
    "y_true",
    "truth",
    "expected_output",
    "expected_answer",
    "correct_answer",
];
/// A column that names a grader is called one of these words, alone or with some `NAMING_WORDS`.
const GRADERS: [&str; 5] = ["annotator", "evaluator", "grader", "judge", "scorer"];
const NAMING_WORDS: [&str; 6] = ["id", "llm", "model", "name", "prompt", "version"];
/// Without a prompt, rows that agree in one of these columns ask the same question.
const QUESTIONS: [&str; 12] = [
    "question_id",
    "problem_id",
    "prompt_id",
    "task_id",
    "instance_id",
    "query",
    "user_input",
    "problem",
    "prompt_text",
    "messages",
    "instruction",
    "text",
];
/// A column with fewer distinct values than this may only name templates or categories.
const FEWEST_QUESTIONS: usize = 10;
/// A column with more distinct values than this holds what a grader said, not the grader's name.
const MOST_GRADERS: usize = 8;
/// What a model may be given besides the prompt.
const FURTHER_INPUTS: [&str; 14] = [
    "a",
    "article",
    "audio",
    "b",
    "choices",
    "context",
    "contexts",
    "document",
    "image",
    "instruction",
    "options",
    "passage",
    "system",
    "text",
];
/// Numbers that say something about a row, and are passed over in the search for its score.
const BOOKKEEPING: [&str; 17] = [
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
    "unnamed:_0",
];

pub(crate) struct Layout<'a> {
    pub(crate) table: &'a Table,
    decimal: Option<Decimal>,
    pub(crate) id: &'a str,
    /// Whether every id is a whole number with `.0`, as a data frame writes them once one was blank.
    pub(crate) has_float_ids: bool,
    pub(crate) scores: Vec<(&'a str, Decimal)>,
    pub(crate) prompt: Option<&'a str>,
    pub(crate) further_inputs: Vec<&'a str>,
    pub(crate) expected: Option<&'a str>,
    /// Whether `expected` is a column `answer` that nobody named, and that nothing is scored against.
    pub(crate) has_unclear_answers: bool,
    pub(crate) output: Option<&'a str>,
    /// If there is no prompt, the column that shows which rows ask the same question.
    pub(crate) question: Option<&'a str>,
    pub(crate) failures: Failures<'a>,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(
        table: &'a Table,
        options: &DataOptions,
        scores: Scores<'_>,
        tags: &[&str],
    ) -> Result<Self> {
        let id = table.choose_first(options.id_field.as_deref(), &IDS, ColumnRole::Id)?.ok_or_else(|| {
            error!(
                "there is no column `id` to pair the sides by; the columns are {}", listed(table.columns());
                hint: "start the file with a header such as `id,score`, or name a column with `--id-field`"
            )
        })?;
        let is_float =
            |row: &crate::row::Row| row.text(id).is_some_and(|id| whole_number(&id).is_some());
        let output = table.choose(options.output_field.as_deref(), &[], ColumnRole::Output)?;
        let usual_expected: Vec<&str> = EXPECTED_COLUMNS
            .into_iter()
            .filter(|it| output.is_none_or(|own| loose(own) != *it))
            .collect();
        let mut layout = Self {
            table,
            decimal: options.decimal_comma.map(Decimal::stated),
            id,
            has_float_ids: table.rows.iter().all(is_float),
            scores: Vec::new(),
            prompt: table.choose(
                options.input_field.as_deref(),
                &PROMPT_COLUMNS,
                ColumnRole::Input,
            )?,
            further_inputs: table.find(&FURTHER_INPUTS),
            expected: table.choose_first(
                options.expected_field.as_deref(),
                &[&usual_expected, &[ANSWERS], &["correct_answer"], &["best_answer"]],
                ColumnRole::Expected,
            )?,
            has_unclear_answers: false,
            output: output.or_else(|| OUTPUTS.iter().find_map(|name| table.column(name).ok())),
            question: None,
            failures: Failures::of(table),
        };
        let columns = match scores {
            Scores::Any => Vec::from_iter(layout.only_score(tags)?),
            Scores::Computed(_) if !layout.has_answers() => bail!(
                "there are no outputs and expected answers to score; the columns are {}", listed(table.columns());
                hint: "name them with `--output-field` and `--expected-field`, or choose a column of scores with `--metric`"
            ),
            Scores::Judged(_) if layout.output.is_none() => bail!(
                "there are no outputs to judge; the columns are {}", listed(table.columns());
                hint: "name them with `--output-field`"
            ),
            Scores::Named(named) | Scores::Computed(named) | Scores::Judged(named) => named
                .iter()
                .map(|name| table.column(name))
                .collect::<Result<_>>()
                .hint("both files need the scores under one name, which `--metric` chooses")?,
        };
        if columns.is_empty() || matches!(scores, Scores::Computed(_) | Scores::Judged(_)) {
            table.check_text()?;
            if options.output_field.is_none() {
                layout.check_output()?;
            }
        } else if options.expected_field.is_none() && layout.output.is_none() {
            layout.has_unclear_answers = layout.expected.is_some_and(|it| loose(it) == "answer");
        }
        if layout.has_unclear_answers && layout.answers_vary_within_an_id() {
            layout.output = layout.expected.take();
        }
        layout.failures.without(&columns);
        layout.question = layout.repeated_question();
        layout.scores =
            columns.into_iter().map(|column| (column, layout.decimal(column))).collect();
        Ok(layout)
    }

    /// The graders' names, by the column that holds them.
    pub(crate) fn graders(&self) -> Option<BTreeMap<String, String>> {
        let names = |column: &str| {
            let cells = self.table.rows.iter().filter_map(|row| row.text(column));
            let names: BTreeSet<_> = cells.filter(|cell| !cell.trim().is_empty()).collect();
            let is_named = (1..=MOST_GRADERS).contains(&names.len()) && !self.holds_numbers(column);
            is_named.then(|| (loose(column), Vec::from_iter(names).join(", ")))
        };
        let is_grader = |column: &&str| {
            let name = loose(column);
            let mut rest = name.split('_').filter(|word| !NAMING_WORDS.contains(word));
            rest.next().is_some_and(|word| GRADERS.contains(&word)) && rest.next().is_none()
        };
        let graders: BTreeMap<_, _> =
            self.table.columns().filter(is_grader).filter_map(names).collect();
        (!graders.is_empty()).then_some(graders)
    }

    /// The column in which one question stands under several ids.
    fn repeated_question(&self) -> Option<&'a str> {
        let count = |column: &str| {
            self.table.rows.iter().filter_map(|row| row.text(column)).collect::<HashSet<_>>().len()
        };
        let mut columns = QUESTIONS.iter().filter_map(|name| self.table.column(name).ok());
        let is_free = |column: &str| self.prompt.is_none() && Some(column) != self.output;
        let column = columns.find(|it| is_free(it) && count(it) >= FEWEST_QUESTIONS)?;
        (count(column) < count(self.id)).then_some(column)
    }

    pub(crate) fn has_answers(&self) -> bool {
        self.output.and(self.expected).is_some()
    }

    /// Fails if the output column only copies the expected answers, and another may hold the model's.
    fn check_output(&self) -> Result<()> {
        let Some((output, expected)) = self.output.zip(self.expected) else { return Ok(()) };
        let candidates = self.table.find(&[&OUTPUTS[..], &LIKE_OUTPUTS].concat());
        let is_copy = self.table.rows.iter().all(|row| row.text(output) == row.text(expected));
        if let Some(other) = candidates.iter().find(|it| is_copy && **it != output) {
            bail!(
                "the column `{output}` equals `{expected}` in every row, so `{other}` may hold the outputs";
                hint: "choose one with `--output-field`"
            );
        }
        Ok(())
    }

    fn answers_vary_within_an_id(&self) -> bool {
        let mut firsts = HashMap::new();
        self.table.rows.iter().any(|row| {
            let answer = self.expected.and_then(|column| row.text(column));
            *firsts.entry(row.text(self.id)).or_insert_with(|| answer.clone()) != answer
        })
    }

    pub(crate) fn decimal(&self, column: &str) -> Decimal {
        self.decimal.unwrap_or_else(|| {
            Decimal::of(self.table.rows.iter().filter_map(|row| row.text(column)))
        })
    }

    fn holds_numbers(&self, column: &str) -> bool {
        let decimal = self.decimal(column);
        let mut cells = self.table.rows.iter().filter_map(|row| row.text(column)).take(1000);
        cells.any(|cell| matches!(decimal.score(&cell), Ok(Some(_))))
    }

    /// The columns that have no other use, and so may hold scores.
    pub(crate) fn free_columns(&self, tags: &[&str]) -> Vec<&'a str> {
        let tags = tags.iter().map(|tag| self.table.column(tag).ok());
        let used = [Some(self.id), self.prompt, self.expected, self.output].into_iter().chain(tags);
        let used: Vec<&str> = used.flatten().chain(self.failures.errors.iter().copied()).collect();
        let is_bookkeeping = |column: &str| {
            self.table.columns().count() > 2 && BOOKKEEPING.contains(&loose(column).as_str())
        };
        self.table.columns().filter(|it| !used.contains(it) && !is_bookkeeping(it)).collect()
    }

    /// All columns but the ids, the texts, the chosen scores, and those that another check reads.
    pub(crate) fn further_columns(&self, tags: &[&str]) -> Vec<FurtherColumn> {
        let tags = tags.iter().map(|tag| self.table.column(tag).ok());
        let used = [Some(self.id), self.prompt, self.expected, self.output].into_iter().chain(tags);
        let mut used = Vec::from_iter(used.flatten().chain(self.scores.iter().map(|it| it.0)));
        used.extend(self.further_inputs.iter().copied().chain(self.table.find(&OUTPUTS)));
        // Without the right answers beside them, what looks like the outputs may be a grade.
        let answers = self.likely_answers();
        used.extend(
            answers
                .iter()
                .flat_map(|_| self.table.find(&LIKE_OUTPUTS))
                .chain(answers.map(|it| it.1)),
        );
        let graders = self.graders().unwrap_or_default();
        let is_further = |it: &&str| {
            !used.contains(it) && !self.failures.reads(it) && !graders.contains_key(&loose(it))
        };
        let columns = self.table.columns().filter(is_further).take(crate::MAX_FURTHER_COLUMNS + 1);
        let mut further = FurtherColumn::read(
            self.table,
            &Vec::from_iter(columns.map(|it| (it, self.decimal(it)))),
        );
        further.extend(self.likely_accuracy());
        further
    }

    /// A computed column: whether each row's likely output contains its likely expected answer.
    fn likely_accuracy(&self) -> Option<FurtherColumn> {
        let (output, expected) = self.likely_answers().filter(|_| !self.has_answers())?;
        let holds = |row: &crate::row::Row| {
            let text = |column| row.text(column).unwrap_or_default().trim().to_lowercase();
            f64::from(text(output).contains(&text(expected)))
        };
        let name = format!("{} matches {}", loose(output), loose(expected));
        Some(FurtherColumn::computed(name, self.table.rows.iter().map(holds)))
    }

    /// The only column that can hold the scores, or `None` if the outputs are to be scored.
    fn only_score(&self, tags: &[&str]) -> Result<Option<&'a str>> {
        if let Ok(score) = self.table.column("score") {
            return Ok(Some(score));
        }
        let free = self.free_columns(tags);
        let mut numeric: Vec<&str> =
            free.iter().copied().filter(|it| self.holds_numbers(it)).collect();
        let may_be_score = |column: &&str| Purpose::of(column) == Purpose::Unknown;
        if self.has_answers() || numeric.iter().any(may_be_score) {
            numeric.retain(may_be_score);
        }
        let only = match (&free[..], &numeric[..]) {
            (_, &[only]) => only,
            (_, []) if self.has_answers() => return Ok(None),
            (&[only], _) => only,
            (_, []) => {
                let columns = listed(self.table.columns());
                return Err(self.with_ways(
                    error!("there is no column of scores; the columns are {columns}"),
                    "COLUMN",
                ));
            }
            (_, several) => bail!(
                "the columns {} could each hold the scores", listed(several);
                hint: "choose with `--metric`, which may be repeated"
            ),
        };
        match Meaning::of(only) {
            Meaning::Merit | Meaning::Score => Ok(Some(only)),
            _ if self.likely_answers().is_some() => Err(self.with_ways(
                error!("the column `{only}` could hold the scores, or the outputs could be scored"),
                only,
            )),
            Meaning::Description => Err(self.with_ways(
                error!("the column `{only}` is the only one with numbers, and its name is not that of a score"),
                only,
            )),
            _ => Ok(Some(only)),
        }
    }

    /// The columns that look like the model's answer and the right one.
    pub(crate) fn likely_answers(&self) -> Option<(&'a str, &'a str)> {
        let like = |names: &[&str]| self.table.find(names).first().copied();
        self.output.or(like(&LIKE_OUTPUTS)).zip(self.expected.or(like(&LIKE_EXPECTED)))
    }

    /// Adds a hint on how to get scores: from `column`, or by scoring the answers.
    fn with_ways(&self, error: Error, column: &str) -> Error {
        let scores = column.to_owned();
        error.with_hint(match self.likely_answers() {
            _ if self.has_answers() => format!("choose with `--metric {scores}` or `--metric exact_match`"),
            Some((output, expected)) => format!("to score the answers, pass `--output-field {output} --expected-field {expected} --metric exact_match`; to take a column as it is, `--metric {scores}`"),
            None => format!("each side's file needs `id,score`, or `id,output,expected`; `--metric {scores}` takes a column as it is"),
        })
    }
}

pub(crate) fn whole_number(id: &str) -> Option<&str> {
    id.trim().strip_suffix(".0").filter(|digits| digits.parse::<u64>().is_ok())
}

/// Which columns of a table hold its scores.
#[derive(Clone, Copy, Debug)]
pub enum Scores<'a> {
    /// The only column that can hold scores. A table of only outputs and expected answers has none.
    Any,
    /// The named columns.
    Named(&'a [&'a str]),
    /// The named columns. The table must also have outputs and expected answers to compute scores from.
    Computed(&'a [&'a str]),
    /// The named columns. The table must also have outputs for a judge to read.
    Judged(&'a [&'a str]),
}
