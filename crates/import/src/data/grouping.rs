//! The columns that group a data set's records although no flag names them.

use super::set::DataSet;
use super::{DataOptions, columns, preference};
use crate::columns::LIKE_EXPECTED;
use crate::found_groups::FoundGroups;
use crate::further::FurtherColumn;
use crate::number::Decimal;
use crate::spelling::loose;
use crate::table::Table;
use crate::{Purpose, conversation};

/// Prefixes of columns that are part of a question, besides the usual prompt and answer columns.
const QUESTION_PARTS: [&str; 10] = [
    "answer",
    "choice",
    "ending",
    "instruction",
    "option",
    "rejected",
    "sol",
    "system",
    "context",
    "text",
];

pub(super) fn find(table: &Table, options: &DataOptions) -> FoundGroups {
    let named = [
        &options.input_field,
        &options.expected_field,
        &options.choices_field,
        &options.id_field,
        &options.image_field,
        &options.text_field,
        &options.target,
    ];
    let usual = [
        &columns::PROMPTS[..],
        &columns::EXPECTED,
        &[&LIKE_EXPECTED, &conversation::COLUMNS, &preference::LABELS, &["id"]],
    ];
    let usual = table.find(&usual.concat().concat());
    let describes = |column: &&str| {
        let name = loose(column);
        let is_part = name.len() == 1 || QUESTION_PARTS.iter().any(|part| name.starts_with(part));
        let is_named = named.iter().copied().flatten().any(|it| loose(it).contains(&name));
        !usual.contains(column) && !is_named && (!is_part || Purpose::of(column) == Purpose::Id)
    };
    let columns = Vec::from_iter(table.columns().filter(describes).map(|it| (it, Decimal::Point)));
    let mut columns = FurtherColumn::read(table, &columns);
    // A tag is looked up among the columns and in `metadata`, and nowhere else.
    columns.retain_mut(|column| {
        let key = column
            .name
            .strip_prefix("metadata.")
            .filter(|key| !key.contains('.') && !table.has_column(key));
        let is_tag = key.is_some() || table.has_column(&column.name);
        column.name = key.unwrap_or(&column.name).to_owned();
        is_tag
    });
    let rows = Vec::from_iter(0..table.rows.len());
    FoundGroups::among(&Vec::from_iter(&columns), &rows, rows.len())
}

impl DataSet {
    /// Drops slice columns that no record has, and a cluster column unless it has fewer values than questions.
    pub(super) fn settle_groups(&mut self) {
        let values = |column: &String| {
            let all = self.records.iter().filter_map(|record| record.tags.get(column));
            all.collect::<std::collections::HashSet<_>>().len()
        };
        let asked = self
            .records
            .iter()
            .map(|it| (&it.prompt, &it.expected, it.history.first().map(|turn| &turn.content)));
        let questions = asked.collect::<std::collections::HashSet<_>>().len();
        let mut groups = std::mem::take(&mut self.groups);
        groups.slice_by.retain(|column| values(column) > 0);
        groups.cluster_by =
            groups.cluster_by.filter(|column| (1..questions).contains(&values(column)));
        self.notes.extend(groups.notes());
        self.groups = groups;
    }
}
