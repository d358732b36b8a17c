//! The order in which a run that may stop early takes its cases.

use std::collections::BTreeMap;

use pairproof_canon::Digest;

use crate::assessment::{SLICE_PREFIX, inseparable};
use crate::captured::{Case, Policy};

/// The indexes of one cluster's cases, or of a case that is in none.
pub(super) type Unit = Vec<usize>;

/// The units, shuffled so that every prefix has its share of each slice. The order depends on the seed
/// and the cases, and not on the order that the cases come in.
pub(super) fn shuffled(cases: &[&Case], policy: &Policy, seed: Digest) -> Vec<Unit> {
    let mut units: BTreeMap<usize, Unit> = BTreeMap::new();
    for (index, first) in inseparable(cases).into_iter().enumerate() {
        units.entry(first).or_default().push(index);
    }
    let mut strata: BTreeMap<_, Vec<(Digest, Unit)>> = BTreeMap::new();
    for mut unit in units.into_values() {
        unit.sort_by_key(|index| &cases[*index].id);
        let Case { id, metadata, .. } = cases[unit[0]];
        let columns =
            Vec::from_iter(metadata.iter().filter(|(key, _)| key.starts_with(SLICE_PREFIX)));
        let named = Vec::from_iter(policy.slices.iter().map(|slice| slice.holds(metadata)));
        let lot = Digest::of(format!("{seed}\n{id}"));
        strata.entry((columns, named)).or_default().push((lot, unit));
    }
    let mut turns = Vec::new();
    for mut members in strata.into_values() {
        members.sort_by_key(|(lot, _)| *lot);
        // Without an offset, the smallest slices would weigh too much in the first looks.
        let offset = fraction(Digest::of(members[0].0.bytes()));
        let size = members.len() as f64;
        let turn = |(rank, (lot, unit)): (usize, _)| ((rank as f64 + offset) / size, lot, unit);
        turns.extend(members.into_iter().enumerate().map(turn));
    }
    turns.sort_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    turns.into_iter().map(|(.., unit)| unit).collect()
}

/// A digest as a number from 0 to 1.
fn fraction(digest: Digest) -> f64 {
    let [a, b, c, d, ..] = *digest.bytes();
    f64::from(u32::from_be_bytes([a, b, c, d])) / 2_f64.powi(32)
}
