//! A data set, once it has been read.

use std::collections::BTreeMap;

use super::example::Example;
use crate::FoundGroups;

/// A table's rows, split into worked examples and records.
#[derive(Debug, Default)]
pub struct DataSet {
    /// They are scored.
    pub records: Vec<Example>,
    /// They precede prompts, and are not scored. The key is their value in the column `shots_by`.
    pub(super) shots: BTreeMap<String, Vec<Example>>,
    pub(super) shots_by: Option<String>,
    /// What kind of data it is, in a few words.
    pub shape: &'static str,
    /// Whether its prompts are turns of a chat.
    pub is_chat: bool,
    /// Whether its prompts have no answers.
    pub is_unanswered: bool,
    /// How many records there were before the limit, if all were read.
    pub total: Option<usize>,
    /// How it was read, each as a sentence.
    pub notes: Vec<String>,
    /// What is doubtful about it, each as a sentence.
    pub doubts: Vec<String>,
    /// The columns that were found to group its records. Their values are among the tags.
    pub groups: FoundGroups,
    /// How the right choice was found to be given.
    pub(super) answer_format: Option<String>,
}
