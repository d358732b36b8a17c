//! What an import of somebody else's results records about itself. Most of it is in the first
//! record's `context`.

use pairproof_canon::json::{self, Map};
use pairproof_canon::{Digest, Result};
use serde::{Deserialize, Serialize};

use super::Run;
use crate::derived::Edition;

/// The key of a record's metadata that names its task, in a group's pack.
pub const MEMBER_KEY: &str = "pairproof:task";
/// The key of a record's context that says how many repeats it has, if several.
pub const REPEATS: &str = "repeats";
/// The key of a record's context that says how many repeats have no result, if any.
pub const ERRORS: &str = "errors";
/// The key of a record's context that holds its weight for each metric, if records weigh differently.
pub const WEIGHTS: &str = "weights";
/// The context key for a digest of what the model was given besides the input, such as choices.
pub const FURTHER_INPUT: &str = "further_input";
/// The context key for a digest of the question, if the input is unknown and other records ask it too.
pub const QUESTION: &str = "question";
/// The source of a run that was read from a table.
pub const TABLE: &str = "table";

const KEY: &str = "pairproof_import";
/// How many ids of a kind are named.
const NAMED: usize = 8;

/// What becomes of a repeat that has no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnError {
    /// The repeat's record has no result either, which blocks a pass.
    #[default]
    Block,
    /// The repeat is left out, and so is the pair if a side has no repeat left.
    Drop,
    /// The repeat scores 0.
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
    /// The repeats without a result.
    #[serde(flatten)]
    pub failures: Failures,
    /// Whether what only one side has could be left out.
    pub intersect: bool,
    /// The number of records that were taken, if there were more.
    pub limit: Option<usize>,
    /// The records that only this side has, and that were left out.
    pub unpaired: Ids,
    /// How each metric was read.
    pub metrics: Map<MetricReading>,
    /// What else was left out or is doubtful, each as a sentence.
    pub omissions: Vec<String>,
    /// How the results were read, each as a sentence.
    pub notes: Vec<String>,
    /// What keeps the comparison from passing.
    pub obstacles: Vec<Obstacle>,
    /// What the packs of one comparison share: a digest of the files of all its tasks.
    pub comparison: Option<Digest>,
    /// If the records come from a fixed benchmark, how many it has in all.
    pub available: Option<usize>,
    /// For a group, the groups within it, each with all of its tasks.
    pub subgroups: Map<Vec<String>>,
    /// The rule that took each answer from its output, if any.
    pub extract: Option<String>,
    /// The edition of the `extract` rule.
    pub extract_edition: Edition,
    /// The checks that would have blocked a pass, and that the signer turned off with a flag.
    pub waived: Vec<Waiver>,
}

/// A check of results that a flag turned off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiver {
    /// `--cluster-by` took the place of a column of ids that the records share.
    Clusters,
    /// `--metric` passed over a table's further column that got worse, or that one side lacks.
    Columns,
    /// `--allow-prompt-change`
    PromptChange,
    /// `--allow-scorer-change`
    ScorerChange,
    /// `--intersect` left out ids, metrics or tasks.
    Unpaired,
}

/// One side's repeats without a result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failures {
    /// What was done with the repeats that have no result.
    pub on_error: OnError,
    /// The records that have a repeat without a result.
    pub errored: Ids,
    /// The errored records that were left out because they have no other repeat.
    pub dropped: Ids,
    /// How many errored records have all their results on the other side.
    pub errored_alone: usize,
    /// The message of the first error.
    pub first_error: Option<String>,
}

/// Something that the scores do not show, and that keeps a comparison from passing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    /// The obstacle's kind.
    pub kind: ObstacleKind,
    /// What was found, as a sentence.
    pub finding: String,
}

/// The kinds of [`Obstacle`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleKind {
    /// A total that no row judges fell by more than the margin.
    TotalFell,
    /// The sides were scored under other options, or by another grader.
    ScoredDifferently,
    /// The subject's scores are good only because it answered nothing.
    EmptyAnswers,
}

/// How one metric's scores were read, and the tool's own figures for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MetricReading {
    /// The tool's totals, by its own names.
    pub reported: Vec<(String, f64)>,
    /// How the tool combined repeats or records, if not as they are combined here.
    pub reducer: Option<String>,
    /// How repeats are combined here, if not by their mean.
    pub repeats: Option<String>,
    /// Whether the metric is a loss that stands for its perplexities.
    pub is_loss: bool,
    /// Whether records have weights for the metric.
    pub is_weighted: bool,
    /// The range that the metric's scores can take, if the user stated one.
    pub scale: Option<[f64; 2]>,
    /// Whether nobody said which way is better, so that a verdict must hold both ways.
    pub is_direction_assumed: bool,
    /// Whether the tool's log says that higher is better, if the log states a direction that is used.
    pub logged_higher: Option<bool>,
    /// If the margin was given in per cent of the baseline's mean, that figure.
    pub margin_per_cent: Option<f64>,
}

/// Some records: how many, and the first few.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ids {
    /// How many records there are.
    pub count: usize,
    /// The ids of the first eight at most.
    pub first: Vec<String>,
}

impl Ids {
    /// Counts one more record.
    pub fn push(&mut self, id: &str) {
        self.count += 1;
        self.first.extend((self.first.len() < NAMED).then(|| id.to_owned()));
    }
}

/// Whether a run was read from a user's table, and not from a tool's log.
pub fn is_table(run: &Run) -> bool {
    *run.source.name == *TABLE
}

impl ImportContext {
    /// The run's import context, if it has one. Like the rest of the run, it is only the signer's claim.
    pub fn of(run: &Run) -> Option<Self> {
        run.remark(KEY)
    }

    /// Stores this context in a run.
    pub fn record_in(&self, run: &mut Run) -> Result<()> {
        json::convert(self).map(|value| run.add_remark(KEY, value))
    }
}
