//! What an import of somebody else's results records about itself, in its first record's `context`.

use pairproof_canon::Result;
use pairproof_canon::json::{self, Map, Value};
use serde::{Deserialize, Serialize};

use super::Run;

const KEY: &str = "pairproof_import";
/// How many ids of a kind are named.
const NAMED: usize = 8;

/// What becomes of a repeat that has no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnError {
    /// Its record has none either, which blocks a pass.
    #[default]
    Block,
    /// It is left out, and so is the pair if a side has no repeat left.
    Drop,
    /// It scores 0.
    Zero,
}

/// How one side's records were prepared. Keys may be added, so unknown ones are passed over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportContext {
    /// The program that read the results, and its version.
    pub importer: String,
    /// The task, if the results name one.
    pub task: Option<String>,
    /// How many tasks the comparison had, each with its own pack.
    pub tasks: usize,
    /// What became of repeats without a result.
    pub on_error: OnError,
    /// Whether what only one side has could be left out.
    pub intersect: bool,
    /// The number of records that were taken, if there were more.
    pub limit: Option<usize>,
    /// The records that only this side has, and that were left out.
    pub unpaired: Ids,
    /// The records in which this side has a repeat without a result.
    pub errored: Ids,
    /// Those of them that were left out for having no other.
    pub dropped: Ids,
    /// Those of them that the other side has every result for.
    pub errored_alone: usize,
    /// What the first of those errors says.
    pub first_error: Option<String>,
    /// What the tool itself says of each metric.
    pub metrics: Map<ToolTotals>,
    /// What else was left out or is doubtful, each as a sentence.
    pub omissions: Vec<String>,
}

/// A tool's own figures for one metric.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolTotals {
    /// By the tool's names.
    pub reported: Vec<(String, f64)>,
    /// How it combined repeats or records, if not by their mean.
    pub reducer: Option<String>,
    /// Whether the metric is a loss that stands for its perplexities.
    pub is_loss: bool,
}

/// Some records: how many, and the first few.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ids {
    /// How many.
    pub count: usize,
    /// Up to eight.
    pub first: Vec<String>,
}

impl Ids {
    /// Counts one more.
    pub fn push(&mut self, id: &str) {
        self.count += 1;
        self.first.extend((self.first.len() < NAMED).then(|| id.to_owned()));
    }
}

impl ImportContext {
    /// That of an imported run. It is the signer's word, like the rest of the run.
    pub fn of(run: &Run) -> Option<Self> {
        json::convert(run.records.first()?.context.get(KEY)?).ok()
    }

    /// Puts this into a run.
    pub fn record_in(&self, run: &mut Run) -> Result<()> {
        if let Some(Value::Object(context)) =
            run.records.first_mut().map(|record| &mut record.context)
        {
            context.insert(KEY, json::convert(self)?);
        }
        Ok(())
    }
}
