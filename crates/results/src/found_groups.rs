//! Finding extra columns that group two tables' records, although no flag names those columns.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use pairproof_evidence::Sides;
use pairproof_import::{FoundGroups, FurtherColumn, Item, Purpose, Results};

use crate::judging::Judging;

/// The most records whose label may differ. So few cannot make a slice look worse beyond chance.
const MOST_STRAYS: usize = 5;

/// Finds the columns that group the records alike on both sides, and tags the items by them. A cluster
/// column is still returned, but not used for tags, if the caller has named one.
pub(crate) fn tag(tables: Sides<&mut Results>, judging: &Judging) -> FoundGroups {
    let Sides { baseline, subject } = tables;
    let theirs: HashMap<&str, &Item> = subject.items.iter().map(|it| (&*it.id, it)).collect();
    let describes_records = |column: &FurtherColumn| {
        let other = labelled(subject, &column.name);
        match column.purpose {
            Purpose::Harmless => false,
            Purpose::Unknown if other.is_none() => false,
            // A session's id may well be new in each run.
            Purpose::Id => is_steady(column, &baseline.items, None),
            _ => is_steady(column, &baseline.items, other.map(|it| (it, &theirs))),
        }
    };
    let mut groups = among(baseline, describes_records);
    let is_its_own = |column: &FurtherColumn| {
        matches!(column.purpose, Purpose::Category | Purpose::Id)
            && labelled(baseline, &column.name).is_none()
            && is_steady(column, &subject.items, None)
    };
    let own = among(subject, is_its_own);
    for (table, found) in [(baseline, &groups), (subject, &own)] {
        let clusters = found.cluster_by.iter().filter(|_| judging.cluster_by.is_none());
        let names = Vec::from_iter(found.slice_by.iter().chain(clusters));
        for column in table.further.iter().filter(|it| names.contains(&&it.name)) {
            for item in &mut table.items {
                if let Some(label) = column.label(item.repeats[0].row) {
                    item.tags.insert(&column.name, label.to_owned());
                }
            }
        }
    }
    groups.slice_by.extend(own.slice_by);
    groups.cluster_by = groups.cluster_by.or(own.cluster_by);
    groups.keep_beside(&judging.slice_by);
    groups
}

/// A table's column of this name, if it gives any item a label.
fn labelled<'a>(table: &'a Results, name: &str) -> Option<&'a FurtherColumn> {
    let column = further_column(table, name)?;
    table.items.iter().any(|item| column.label(item.repeats[0].row).is_some()).then_some(column)
}

fn among(table: &Results, is_wanted: impl Fn(&FurtherColumn) -> bool) -> FoundGroups {
    let columns = Vec::from_iter(table.further.iter().filter(|it| is_wanted(it)));
    let rows = Vec::from_iter(table.items.iter().map(|item| item.repeats[0].row));
    FoundGroups::among(&columns, &rows, questions(&table.items))
}

/// Whether a column groups the items alike in all their repeats and on the other side, however the labels
/// are spelled there. A column that does not holds results, so slicing by it would be biased.
fn is_steady(
    column: &FurtherColumn,
    items: &[Item],
    other: Option<(&FurtherColumn, &HashMap<&str, &Item>)>,
) -> bool {
    let mut strays = 0;
    let mut counts: BTreeMap<_, BTreeMap<_, usize>> = BTreeMap::new();
    for item in items {
        let own = column.label(item.repeats[0].row);
        strays += usize::from(item.repeats.iter().any(|it| column.label(it.row) != own));
        if let Some((other, theirs)) = other.and_then(|(it, all)| Some((it, all.get(&*item.id)?))) {
            *counts
                .entry(own)
                .or_default()
                .entry(other.label(theirs.repeats[0].row))
                .or_default() += 1;
        }
    }
    let mut taken = HashSet::new();
    let mut groups = Vec::from_iter(counts.values());
    groups.sort_by_key(|labels| Reverse(labels.values().sum::<usize>()));
    for labels in groups {
        let usual = labels.iter().max_by_key(|(_, count)| **count);
        let alike = usual.filter(|(label, _)| taken.insert(**label)).map_or(0, |(_, it)| *it);
        strays += labels.values().sum::<usize>() - alike;
    }
    strays <= (items.len() / 50).min(MOST_STRAYS)
}

pub(crate) fn further_column<'a>(table: &'a Results, name: &str) -> Option<&'a FurtherColumn> {
    table.further.iter().find(|column| column.name.eq_ignore_ascii_case(name))
}

/// The number of distinct questions among `items`, judged by their texts.
fn questions(items: &[Item]) -> usize {
    let terms = |item: &'_ Item| match (&item.prompt, item.question) {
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
    items.iter().map(terms).collect::<HashSet<_>>().len()
}
