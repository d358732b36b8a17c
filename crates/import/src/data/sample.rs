//! A sample of records that is the same on every machine.

use std::collections::BTreeMap;

use pairproof_canon::Digest;

use super::example::Example;

/// Keeps `count` records, in their order. Each slice gets one first, and then its share of the rest.
/// A smaller sample is part of every larger one, so raising a limit scores only the new records.
pub(super) fn keep(records: &mut Vec<Example>, count: usize, across: &[&str]) {
    let mut slices: BTreeMap<Vec<Option<&String>>, Vec<(Digest, usize)>> = BTreeMap::new();
    for (index, record) in records.iter().enumerate() {
        let slice = across.iter().map(|tag| record.tags.get(tag)).collect();
        let lot = Digest::of(format!("pairproof/sample-v1\n{}", record.id));
        slices.entry(slice).or_default().push((lot, index));
    }
    let mut turns = Vec::new();
    for mut members in slices.into_values() {
        members.sort_by_key(|(lot, _)| *lot.bytes());
        let size = members.len() as f64;
        let turn =
            |(rank, (lot, index)): (usize, (Digest, _))| (rank as f64 / size, *lot.bytes(), index);
        turns.extend(members.into_iter().enumerate().map(turn));
    }
    turns.sort_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    let mut is_kept = vec![false; records.len()];
    turns.iter().take(count).for_each(|(.., index)| is_kept[*index] = true);
    let mut is_kept = is_kept.into_iter();
    records.retain(|_| is_kept.next() == Some(true));
}
