//! The further columns that group two tables' records although no flag names them.

use std::collections::{HashMap, HashSet};

use pairproof_import::{Cell, FoundGroups, FurtherColumn, Item, Purpose, Results};

use crate::Sides;
use crate::compare::judging::Judging;

/// Finds the columns that are the same on both sides and group the records, and tags the items by them.
pub(super) fn tag(tables: Sides<&mut Results>, judging: &Judging) -> FoundGroups {
    let Sides { baseline, subject } = tables;
    let theirs: HashMap<&str, &Item> = subject.items.iter().map(|it| (&*it.id, it)).collect();
    let describes_records = |column: &&FurtherColumn| {
        let other = further_column(subject, &column.name);
        // A session's id may well be new in each run.
        let other = other.filter(|_| column.purpose != Purpose::Id);
        let is_steady = |item: &Item| {
            let first = column.cell(item.repeats[0].row);
            let paired = other.zip(theirs.get(&*item.id));
            cells(column, item)
                .chain(paired.into_iter().flat_map(|(it, item)| cells(it, item)))
                .all(|it| it == first)
        };
        let is_wanted = match column.purpose {
            Purpose::Harmless => false,
            Purpose::Id => judging.cluster_by.is_none(),
            Purpose::Category => judging.slice_by.is_empty(),
            Purpose::Unknown => judging.slice_by.is_empty() && other.is_some(),
        };
        is_wanted && baseline.items.iter().all(is_steady)
    };
    let columns = Vec::from_iter(baseline.further.iter().filter(describes_records));
    let rows = Vec::from_iter(baseline.items.iter().map(|item| item.repeats[0].row));
    let groups = FoundGroups::among(&columns, &rows, questions(&baseline.items));
    let is_chosen = |it: &&FurtherColumn| {
        groups.slice_by.iter().chain(&groups.cluster_by).any(|name| *name == it.name)
    };
    for column in baseline.further.iter().filter(is_chosen) {
        for item in &mut baseline.items {
            if let Cell::Word(word) = column.cell(item.repeats[0].row) {
                item.tags.insert(&column.name, word.to_owned());
            }
        }
    }
    groups
}

pub(super) fn further_column<'a>(table: &'a Results, name: &str) -> Option<&'a FurtherColumn> {
    table.further.iter().find(|column| column.name.eq_ignore_ascii_case(name))
}

fn cells<'a>(column: &'a FurtherColumn, item: &'a Item) -> impl Iterator<Item = Cell<'a>> {
    item.repeats.iter().map(|repeat| column.cell(repeat.row))
}

/// How many different things these items ask, as far as their texts tell.
fn questions(items: &[Item]) -> usize {
    let asked = |item: &'_ Item| match (&item.prompt, item.question) {
        (Some(prompt), _) if !prompt.as_str().is_empty() => {
            format!(
                "{:?}",
                (
                    prompt.as_str(),
                    item.expected.as_ref().map(|it| it.as_str()),
                    item.further_input()
                )
            )
        }
        (_, Some(question)) => question.hex(),
        _ => item.id.clone(),
    };
    items.iter().map(asked).collect::<HashSet<_>>().len()
}
