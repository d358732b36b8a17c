//! One side's results on one task, whichever file they come from.

use std::collections::{HashMap, HashSet};

use pairproof_canon::json::Map;
use pairproof_canon::text::{grouped, quoted, shortened};
use pairproof_canon::{Digest, Result, bail, ensure};

use crate::Text;

/// The most rows of one file, repeats included.
pub const MAX_ROWS: usize = 1_000_000;
const MAX_COLUMNS: usize = 100;
const ERROR_LENGTH: usize = 300;
/// How much is kept of what is only compared, and quoted if it differs.
const DETAIL_LENGTH: usize = 160;

/// One side's results on one task.
#[derive(Debug)]
pub struct Results {
    /// The file, for messages.
    pub origin: String,
    /// The digest of its bytes.
    pub digest: Digest,
    /// The program that wrote it, or `table`.
    pub tool: &'static str,
    /// That program's version, if the file says.
    pub version: Option<String>,
    /// The task, if the file names one.
    pub task: Option<String>,
    /// The model, if the file names one.
    pub model: Option<String>,
    /// The metrics.
    pub columns: Vec<Column>,
    /// One for each id, in the order of the file.
    pub items: Vec<Item>,
    /// Whether the file has further items, which were not asked for.
    pub is_partial: bool,
    /// What is doubtful about the file.
    pub warnings: Vec<String>,
    /// What its run had and it lacks, each as a sentence that names no path.
    pub omissions: Vec<String>,
    /// How the task was set up, by the tool's names. The sides should agree on these.
    pub settings: Vec<(&'static str, String)>,
}

/// One metric.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// The tool's own name for it.
    pub name: String,
    /// Other names that select it.
    pub aliases: Vec<String>,
    /// Which way it is better, if the file says.
    pub higher_is_better: Option<bool>,
    /// The unit of a loss that is taken from a perplexity. Its margin is a share of the baseline's.
    pub loss_unit: Option<&'static str>,
    /// The figures that the tool itself reported for it, by name.
    pub reported: Vec<(String, f64)>,
    /// How the tool combined repeats or records, if not by their mean.
    pub reducer: Option<String>,
}

/// All rows with one id.
#[derive(Clone, Debug, Default)]
pub struct Item {
    /// The first row's place in the file.
    pub place: String,
    /// What pairs it with the other side's.
    pub id: String,
    /// What the model was given.
    pub prompt: Option<Text>,
    /// The right answer.
    pub expected: Option<Text>,
    /// What else the sides must agree on, each with words for it.
    pub details: Vec<(&'static str, Text)>,
    /// The tags that were asked for, where the row has them.
    pub tags: Map<String>,
    /// There is at least one.
    pub repeats: Vec<Repeat>,
}

/// One try at an item.
#[derive(Clone, Debug, Default)]
pub struct Repeat {
    /// By column. NaN is a score that should be there and is not; `None` is one that does not apply.
    pub scores: Vec<Option<f64>>,
    /// The answer. Of a log, only an item's first is kept.
    pub output: Option<Text>,
    /// Why it has no result.
    pub error: Option<String>,
}

impl Repeat {
    /// Its score in a column.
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
    /// The first part that both have, and in which they differ.
    pub fn difference<'a>(&'a self, other: &'a Self) -> Option<(&'static str, &'a Text, &'a Text)> {
        let parts = |item: &'a Self| {
            let main = [("the prompt", &item.prompt), ("the expected answer", &item.expected)];
            let main = main.into_iter().filter_map(|(what, text)| Some((what, text.as_ref()?)));
            main.chain(item.details.iter().map(|(what, text)| (*what, text)))
        };
        parts(self).find_map(|(what, own)| {
            parts(other)
                .find(|(theirs, text)| *theirs == what && *text != own)
                .map(|(_, text)| (what, own, text))
        })
    }

    fn cut(&mut self, limit: usize) -> usize {
        let outputs = self.repeats.iter_mut().map(|repeat| &mut repeat.output);
        let texts = outputs.chain([&mut self.prompt, &mut self.expected]).flatten();
        let details = self.details.iter_mut().map(|(_, text)| text.cut(limit.min(DETAIL_LENGTH)));
        texts.map(|text| text.cut(limit)).chain(details).sum()
    }
}

/// Which items of a file are kept, and how much of their text.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    /// Only the first so many.
    pub first: usize,
    /// Only those with these ids.
    pub ids: Option<&'a HashSet<String>>,
    /// Past so many bytes in all, the longest texts keep only their ends. Without it, all are whole.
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
            *error = shortened(error, ERROR_LENGTH).into_owned();
        }
        if let Some(first) = known.map(|at| &mut self.items[at]) {
            if row.difference(first).is_some() || row.tags != first.tags {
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
        let (Self { columns, items, is_partial, .. }, origin) = (self, origin.to_owned());
        let (version, task, model, warnings, omissions, settings) = Default::default();
        Results {
            origin,
            digest,
            tool,
            version,
            task,
            model,
            columns,
            items,
            is_partial,
            warnings,
            omissions,
            settings,
        }
    }
}
