//! Which records are one independent unit.

use std::collections::HashMap;
use std::hash::Hash;

use pairproof_canon::json::{self, Value};

use crate::captured::{Case, Record, Tags, imported};

/// Records that share this key of their metadata are one unit.
pub const CLUSTER_KEY: &str = "cluster";

/// What a record asks, and what its metadata says.
#[derive(Clone, Copy)]
struct Question<'a> {
    input: &'a Value,
    expected: &'a Value,
    /// The digest of whatever else the model was given, such as choices.
    further_input: Option<&'a str>,
    metadata: &'a Tags,
}

/// How many independent units these cases form.
pub fn units<'a>(cases: impl Iterator<Item = &'a Case>) -> usize {
    clusters_of(cases).into_iter().enumerate().filter(|(index, first)| index == first).count()
}

/// For each case, the index of the first case in its cluster.
pub fn clusters_of<'a>(cases: impl Iterator<Item = &'a Case>) -> Vec<usize> {
    cluster(&cases.map(Question::of).collect::<Vec<_>>())
}

/// For each case, the index of the first case in its named cluster or, without a name, of the first with the
/// same question. Unlike `clusters_of`, this grouping does not depend on which other cases there are.
pub(crate) fn inseparable(cases: &[&Case]) -> Vec<usize> {
    by_key(cases.iter().map(|case| match case.metadata.get(CLUSTER_KEY) {
        Some(name) => Some((Some(name), Vec::new())),
        None => Question::of(case).whole().map(|whole| (None, whole)),
    }))
}

/// For each record, the index of the first record in its cluster.
pub(super) fn of_records(records: &[&Record]) -> Vec<usize> {
    let questions = records.iter().map(|record| Question {
        input: record.context.get(imported::QUESTION).unwrap_or(&record.input),
        expected: &record.expected,
        further_input: record.context.get(imported::FURTHER_INPUT).and_then(Value::as_str),
        metadata: &record.metadata,
    });
    cluster(&questions.collect::<Vec<_>>())
}

/// Groups by the metadata's cluster names. Without any, a task's identical questions form one cluster.
fn cluster(questions: &[Question<'_>]) -> Vec<usize> {
    let names = || questions.iter().map(|question| question.metadata.get(CLUSTER_KEY));
    if names().any(|name| name.is_some()) {
        return by_key(names());
    }
    by_key(questions.iter().map(Question::whole))
}

impl<'a> Question<'a> {
    fn of(Case { input, expected, metadata, .. }: &'a Case) -> Self {
        Self { input, expected, further_input: None, metadata }
    }

    /// The whole question as a key for grouping, or `None` if its input is unknown.
    fn whole(&self) -> Option<Vec<u8>> {
        let is_known = *self.input != Value::Null && self.input.as_str() != Some("");
        let task = self.metadata.get(imported::MEMBER_KEY);
        let whole = (self.input, self.expected, self.further_input, task);
        is_known.then(|| json::to_vec(&whole).ok()).flatten()
    }
}

/// For each key, the index of the first equal key. `None` equals no other key.
pub(super) fn by_key<K: Eq + Hash>(keys: impl Iterator<Item = Option<K>>) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let first = |(index, key): (usize, Option<K>)| {
        key.map_or(index, |key| *firsts.entry(key).or_insert(index))
    };
    keys.enumerate().map(first).collect()
}
