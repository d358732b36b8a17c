//! A data set, once it has been read.

use std::collections::BTreeMap;

use super::example::Example;
use crate::FoundGroups;

/// A table's rows, split into worked examples and records.
#[derive(Debug, Default)]
pub struct DataSet {
    /// The examples that are scored.
    pub records: Vec<Example>,
    /// Worked examples, which precede prompts and are not scored, by their value in the column `shots_by`.
    pub(super) shots: BTreeMap<String, Vec<Example>>,
    pub(super) shots_by: Option<String>,
    /// The kind of data, in a few words.
    pub shape: &'static str,
    /// Whether the prompts are turns of a chat.
    pub is_chat: bool,
    /// Whether the prompts have no answers.
    pub is_unanswered: bool,
    /// How many records there were before the limit, if all were read.
    pub total: Option<usize>,
    /// Sentences on how the data was read.
    pub notes: Vec<String>,
    /// Sentences on what is doubtful about the data.
    pub doubts: Vec<String>,
    /// The columns that were found to group the records. Each record has their values among its tags.
    pub groups: FoundGroups,
    /// The format in which the right choice is given, such as `index0`.
    pub(super) answer_format: Option<String>,
}
