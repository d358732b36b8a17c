//! One side's results on one task, whichever file they come from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use pairproof_canon::json::Map;
use pairproof_canon::text::{grouped, quoted, shortened};
use pairproof_canon::{Digest, Result, bail, ensure};

use crate::room::MAX_ROWS;
use crate::{FurtherColumn, Group, Reducer, Text, without_private};

const MAX_COLUMNS: usize = 100;
const ERROR_LENGTH: usize = 300;
/// How many bytes are kept of a detail, which is only compared, and quoted if it differs.
const DETAIL_LENGTH: usize = 160;

/// One side's results on one task.
#[derive(Clone, Debug)]
pub struct Results {
    /// The file, for messages.
    pub origin: String,
    /// The digest of the file's bytes.
    pub digest: Digest,
    /// The program that wrote the file, or `table`.
    pub tool: &'static str,
    /// The version of `tool`, if the file says.
    pub version: Option<String>,
    /// The task, if the file names one.
    pub task: Option<String>,
    /// The model, if the file names one.
    pub model: Option<String>,
    /// The metrics.
    pub columns: Vec<Column>,
    /// One item for each id, in the order of the file.
    pub items: Vec<Item>,
    /// Whether the file has further items, which were not asked for.
    pub is_partial: bool,
    /// What is doubtful about the file, each in words that follow "The baseline's file".
    pub warnings: Vec<String>,
    /// Sentences on what the run had and the file lacks. No sentence names a path.
    pub omissions: Vec<String>,
    /// How the task was set up, by the tool's names. The sides should agree on these.
    pub settings: Vec<(&'static str, String)>,
    /// If the task is a fixed benchmark, how many items it has in all.
    pub available: Option<usize>,
    /// The task's figures that are not in `columns`.
    pub other_totals: Vec<Column>,
    /// A table's columns that are not in `columns`, and hold neither its ids nor its texts.
    pub further: Vec<FurtherColumn>,
    /// The figures of the run's tasks that have no records, each named with its task.
    pub totals_of_other_tasks: Vec<Column>,
    /// The groups of tasks that the run had.
    pub groups: Arc<[Group]>,
    /// Whether the results are for one of a file's two prompts, so that the sides' prompts differ by design.
    pub is_one_of_two_prompts: bool,
    /// Whether the expected answers come from a column `answer`, which as often holds the model's replies.
    pub(crate) has_unclear_answers: bool,
}

/// One metric.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// The tool's own name for the metric.
    pub name: String,
    /// Other names that select the metric.
    pub aliases: Vec<String>,
    /// The metric's name in a column such as `metric`, if that name suggests that lower is better.
    pub described_as: Option<String>,
    /// Whether higher is better, if the file says.
    pub higher_is_better: Option<bool>,
    /// The unit of a loss that is taken from a perplexity. Such a loss's margin is a share of the baseline's.
    pub loss_unit: Option<&'static str>,
    /// The figures that the tool itself reported for the metric, by name.
    pub reported: Vec<(String, f64)>,
    /// How an item's repeats are combined.
    pub reducer: Reducer,
    /// How the tool got its figure, if that is not the mean of what is read here.
    pub aggregation: Option<String>,
    /// The options and the grader that the scores depend on, if the file says.
    pub grading: Option<BTreeMap<String, String>>,
}

/// All rows with one id.
#[derive(Clone, Debug, Default)]
pub struct Item {
    /// The first row's place in the file.
    pub place: String,
    /// The id that pairs the item with the other side's.
    pub id: String,
    /// What the model was given.
    pub prompt: Option<Text>,
    /// The right answer.
    pub expected: Option<Text>,
    /// Each right answer, if `expected` is a list of them.
    pub accepted: Vec<String>,
    /// What else the sides must agree on.
    pub(crate) details: Vec<Detail>,
    /// Without a prompt, a digest of the question, shared by the items that ask it.
    pub question: Option<Digest>,
    /// The tags that were asked for, where the row has them.
    pub tags: Map<String>,
    /// The tries at the item. There is at least one.
    pub repeats: Vec<Repeat>,
    /// The item's weight in each column's mean, by column index, where items do not all count the same.
    pub weights: Vec<(usize, f64)>,
    /// In a group, the task that the item belongs to.
    pub task: Option<Arc<str>>,
}

/// A part of an item besides its prompt and its expected answer.
#[derive(Clone, Debug)]
pub(crate) struct Detail {
    /// The detail's name in messages.
    what: &'static str,
    role: Role,
    text: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A detail that changes with the wording of the prompt.
    Prompt,
    /// A further input to the model, so items that differ in it ask different things.
    Input,
    /// Like `Input`, but the sides may differ in it, as in the passages that each retrieved.
    UncheckedInput,
    Other,
}

impl Detail {
    pub(crate) fn new(what: &'static str, role: Role, text: impl Into<Text>) -> Self {
        Self { what, role, text: text.into() }
    }

    pub(crate) fn unchecked_input(text: String) -> Self {
        Self::new("the further input", Role::UncheckedInput, text)
    }
}

/// A part in which two items differ.
#[derive(Clone, Copy, Debug)]
pub struct Difference<'a> {
    /// The part's name in messages.
    pub what: &'static str,
    /// Whether the difference only reflects the wording of the prompt.
    pub is_in_prompt: bool,
    /// Each item's text.
    pub texts: [&'a Text; 2],
}

/// One try at an item.
#[derive(Clone, Debug, Default)]
pub struct Repeat {
    /// The scores by column. NaN is a score that should be there and is not; `None` is one that does not apply.
    pub scores: Vec<Option<f64>>,
    /// The answer. Of a log, only an item's first is kept.
    pub output: Option<Text>,
    /// Why the try has no result.
    pub error: Option<String>,
    /// Whether the answer ended before the model had finished.
    pub is_cut_off: bool,
    /// In a table, the row's index from 0.
    pub row: usize,
}

impl Repeat {
    /// The try's score in a column.
    pub fn score(&self, column: usize) -> Option<f64> {
        *self.scores.get(column)?
    }

    pub(crate) fn set(&mut self, column: usize, score: f64) {
        self.scores.reserve_exact((column + 1).saturating_sub(self.scores.len()));
        self.scores.resize(self.scores.len().max(column + 1), None);
        self.scores[column] = Some(score);
    }
}

impl Item {
    /// The parts that both items have, and in which they differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Difference<'a>> {
        self.parts().filter_map(|(what, role, own)| {
            let (.., theirs) = other.parts().find(|part| part.0 == what && part.2 != own)?;
            Some(Difference { what, is_in_prompt: role == Role::Prompt, texts: [own, theirs] })
        })
    }

    /// A short digest of what the model was given besides the prompt, if there is any such thing.
    pub fn further_input(&self) -> Option<String> {
        let inputs = self
            .details
            .iter()
            .filter(|detail| matches!(detail.role, Role::Input | Role::UncheckedInput));
        let digests: String = inputs.map(|detail| detail.text.digest().hex()).collect();
        (!digests.is_empty()).then(|| format!("{:.16}", Digest::of(digests).hex()))
    }

    /// The numbers in a column, of the repeats that have no error.
    pub fn numbers(&self, column: usize) -> Vec<f64> {
        let repeats = self.repeats.iter().filter(|repeat| repeat.error.is_none());
        repeats
            .filter_map(|repeat| repeat.score(column))
            .filter(|score| score.is_finite())
            .collect()
    }

    /// The item's weight in a column's mean.
    pub fn weight(&self, column: usize) -> f64 {
        self.weights.iter().find(|(at, _)| *at == column).map_or(1.0, |(_, weight)| *weight)
    }

    fn parts(&self) -> impl Iterator<Item = (&'static str, Role, &Text)> {
        let prompt = self.prompt.iter().map(|text| ("the prompt", Role::Prompt, text));
        let expected = self.expected.iter().map(|text| ("the expected answer", Role::Other, text));
        let details = self.details.iter().filter(|detail| detail.role != Role::UncheckedInput);
        prompt.chain(expected).chain(details.map(|it| (it.what, it.role, &it.text)))
    }

    fn cut(&mut self, limit: usize) -> usize {
        let outputs = self.repeats.iter_mut().map(|repeat| &mut repeat.output);
        let texts = outputs.chain([&mut self.prompt, &mut self.expected]).flatten();
        let details = self.details.iter_mut().map(|it| it.text.cut(limit.min(DETAIL_LENGTH)));
        texts.map(|text| text.cut(limit)).chain(details).sum()
    }
}

/// Which items of a file are kept, and how much of their text.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    /// Keep at most this many items, from the start.
    pub first: usize,
    /// Keep only the items with these ids.
    pub ids: Option<&'a HashSet<String>>,
    /// The budget for all text. Beyond it, the longest texts keep only their ends. `None` keeps all whole.
    pub text_bytes: Option<usize>,
}

impl Wanted<'_> {
    pub(crate) const ALL: Self = Self { first: usize::MAX, ids: None, text_bytes: None };
}

/// Gathers rows into items as they are read.
pub(crate) struct Collector<'a> {
    wanted: Wanted<'a>,
    pub(crate) columns: Vec<Column>,
    pub(crate) items: Vec<Item>,
    places: HashMap<String, usize>,
    rows: usize,
    is_partial: bool,
    /// The bytes of text that are kept, and the most that one text may have.
    text: (usize, usize),
}

impl<'a> Collector<'a> {
    pub(crate) fn new(wanted: Wanted<'a>) -> Self {
        let (columns, items, places) = Default::default();
        let longest = wanted.text_bytes.unwrap_or(usize::MAX);
        Self { wanted, columns, items, places, rows: 0, is_partial: false, text: (0, longest) }
    }

    /// The index of the column of this name, which is added if it is new.
    pub(crate) fn column(&mut self, name: &str) -> Result<usize> {
        if let Some(known) = self.columns.iter().position(|column| column.name == name) {
            return Ok(known);
        }
        ensure!(self.columns.len() < MAX_COLUMNS, "more than {MAX_COLUMNS} metrics");
        self.columns.push(Column { name: name.to_owned(), ..Column::default() });
        Ok(self.columns.len() - 1)
    }

    /// Takes a row, which is a repeat if its id is known. Returns its item, unless that is not wanted.
    pub(crate) fn add(&mut self, mut row: Item) -> Result<Option<&mut Item>> {
        let known = self.places.get(&row.id).copied();
        let is_unwanted = self.items.len() >= self.wanted.first
            || self.wanted.ids.is_some_and(|ids| !ids.contains(&row.id));
        if known.is_none() && is_unwanted {
            self.is_partial = true;
            return Ok(None);
        }
        self.rows += 1;
        ensure!(self.rows <= MAX_ROWS, "more than {} rows", grouped(MAX_ROWS));
        for error in row.repeats.iter_mut().flat_map(|repeat| &mut repeat.error) {
            // Hide secrets before the final cut, because a secret that is cut in two is not recognized.
            let public = without_private(&shortened(error, 4 * ERROR_LENGTH));
            *error = shortened(&public, ERROR_LENGTH).into_owned();
        }
        if let Some(first) = known.map(|at| &mut self.items[at]) {
            if row.differences(first).next().is_some() || row.tags != first.tags {
                bail!(
                    "the id {} has another prompt, expected answer, slice or cluster than on {}", quoted(&row.id), first.place;
                    hint: "rows with one id are repeats of one record, so ids must be unique"
                );
            }
            if self.wanted.text_bytes.is_some()
                && first.repeats.iter().any(|it| it.output.is_some())
            {
                row.repeats.iter_mut().for_each(|repeat| repeat.output = None);
            }
            (row.prompt, row.expected, row.details) = Default::default();
        }
        self.spend(&mut row);
        match known {
            Some(at) => self.items[at].repeats.extend(row.repeats),
            None => {
                row.details.shrink_to_fit();
                self.places.insert(row.id.clone(), self.items.len());
                self.items.push(row);
            }
        }
        let at = known.unwrap_or(self.items.len() - 1);
        Ok(self.items.get_mut(at))
    }

    /// Counts a row's text, and shortens the longest texts whenever there is too much in all.
    fn spend(&mut self, row: &mut Item) {
        let Some(budget) = self.wanted.text_bytes else { return };
        let (used, longest) = &mut self.text;
        *used += row.cut(*longest);
        while *used > budget {
            *longest /= 2;
            *used = self.items.iter_mut().chain([&mut *row]).map(|item| item.cut(*longest)).sum();
        }
    }

    pub(crate) fn finish(self, origin: &str, digest: Digest, tool: &'static str) -> Results {
        Results {
            origin: origin.to_owned(),
            digest,
            tool,
            version: None,
            task: None,
            model: None,
            columns: self.columns,
            items: self.items,
            is_partial: self.is_partial,
            warnings: Vec::new(),
            omissions: Vec::new(),
            settings: Vec::new(),
            available: None,
            other_totals: Vec::new(),
            further: Vec::new(),
            totals_of_other_tasks: Vec::new(),
            groups: Arc::default(),
            is_one_of_two_prompts: false,
            has_unclear_answers: false,
        }
    }
}

impl Column {
    /// A metric that has a total, and nothing else.
    pub(crate) fn total(name: String, total: f64, higher_is_better: Option<bool>) -> Self {
        Self { reported: vec![(name.clone(), total)], name, higher_is_better, ..Self::default() }
    }
}

impl Results {
    /// The mean of the numbers in a column, if it has any.
    pub fn mean(&self, column: usize) -> Option<f64> {
        let (mut sum, mut weights) = (0.0, 0.0);
        for item in &self.items {
            if let Some(score) = self.columns[column].reducer.reduce(&item.numbers(column)) {
                sum += item.weight(column) * score;
                weights += item.weight(column);
            }
        }
        (weights > 0.0).then(|| sum / weights)
    }

    /// Adds a column that combines the repeats of another in its own way, and returns it.
    pub(crate) fn add_reduced(&mut self, source: usize, reducer: Reducer) -> &mut Column {
        let (at, like) = (self.columns.len(), &self.columns[source]);
        for repeat in self.items.iter_mut().flat_map(|item| &mut item.repeats) {
            repeat.score(source).into_iter().for_each(|score| repeat.set(at, score));
        }
        self.columns.push(Column {
            name: format!("{},{reducer}", like.name),
            reported: Vec::new(),
            reducer,
            aggregation: None,
            ..like.clone()
        });
        &mut self.columns[at]
    }
}
