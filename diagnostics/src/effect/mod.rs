//! Which tensors cause a subject's divergence. Parts of the subject get the baseline's values back, one at
//! a time, and the built-in decoder measures what each recovers.

mod bench;
mod parts;
mod texts;

use std::collections::BTreeSet;

use pairproof_canon::Result;
use pairproof_weights::{Effect, Proposal, Restored};

use self::bench::Bench;
use self::parts::Part;
use crate::Weights;

/// How many tensors are tried singly, after the layers and the kinds have shown where to look.
const SINGLY: usize = 24;
/// The share of the subject's size that a proposal may add.
const BUDGET: f64 = 0.1;
/// A tensor is proposed only if it recovers this share of the divergence.
const LEAST_SHARE: f64 = 0.005;

/// Ranks the subject's parts. `begin` is told how many runs there will be at most, and `advance` of each one.
pub fn effect(
    sides: [Weights; 2],
    begin: &dyn Fn(u64),
    advance: &dyn Fn() -> Result<()>,
) -> Result<Effect> {
    let mut bench = Bench::new(sides)?;
    let (layers, kinds) = (parts::layers(&bench.changed), parts::kinds(&bench.changed));
    let groups = Vec::from_iter(layers.iter().chain(&kinds).filter(|it| it.members.len() > 1));
    let mut singles = parts::tensors(&bench.changed);
    begin((groups.len() + singles.len().min(SINGLY) + 1) as u64);
    let divergence = bench.divergence(&BTreeSet::new(), false)?;
    let mut restore = |part: &Part| -> Result<Restored> {
        let recovered = divergence - bench.divergence(&part.members, false)?;
        let (name, tensors, added_bytes) =
            (part.name.clone(), part.members.len(), part.added_bytes);
        advance().map(|()| Restored { name, tensors, added_bytes, recovered })
    };
    let of_groups = groups.iter().map(|it| restore(it)).collect::<Result<Vec<_>>>()?;
    // A tensor's share is expected to be its layer's times its kind's. One that has neither comes first.
    let expected = |single: &Part| {
        let holders = groups
            .iter()
            .zip(&of_groups)
            .filter(|(group, _)| group.members.is_superset(&single.members));
        holders.map(|(_, it)| it.recovered.max(0.0) / divergence).product::<f64>()
            / single.added_bytes as f64
    };
    singles.sort_by(|a, b| expected(b).total_cmp(&expected(a)));
    let tried =
        singles.into_iter().take(SINGLY).map(|it| restore(&it).map(|restored| (it, restored)));
    let mut tried = tried.collect::<Result<Vec<_>>>()?;
    tried.sort_by(|a, b| b.1.for_each_megabyte().total_cmp(&a.1.for_each_megabyte()));

    let worthwhile =
        tried.iter().filter(|(_, it)| it.recovered > LEAST_SHARE * divergence).map(|it| &it.0);
    let proposal = propose(&mut bench, worthwhile)?;
    let mut parts = Vec::from_iter(tried.into_iter().map(|it| it.1).chain(of_groups));
    parts.sort_by(|a, b| b.for_each_megabyte().total_cmp(&a.for_each_megabyte()));
    advance().map(|()| Effect { divergence, tokens: texts::TOKENS, parts, proposal })
}

/// Takes the tensors in their order, as far as they fit the budget, and runs them together.
fn propose<'a>(
    bench: &mut Bench,
    tensors: impl Iterator<Item = &'a Part>,
) -> Result<Option<Proposal>> {
    let (mut chosen, mut added_bytes) = (BTreeSet::new(), 0);
    for part in tensors {
        if chosen.is_empty()
            || (added_bytes + part.added_bytes) as f64 <= BUDGET * bench.subject_bytes() as f64
        {
            chosen.extend(&part.members);
            added_bytes += part.added_bytes;
        }
    }
    if chosen.is_empty() {
        return Ok(None);
    }
    let (after, before) =
        (bench.divergence(&chosen, true)?, bench.divergence(&BTreeSet::new(), true)?);
    let chosen = || chosen.iter().map(|at| &bench.changed[*at]);
    let (tensors, overrides) = (
        chosen().map(|it| it.shown.clone()).collect(),
        chosen().flat_map(|it| it.raised()).collect(),
    );
    Ok(Some(Proposal { tensors, added_bytes, before, after, overrides }))
}
