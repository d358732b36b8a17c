//! Putting a side's shards together again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, listed};
use pairproof_canon::{Context, Result, ensure, error};
use pairproof_runner::{NOT_IN_KEY, Scored};

use super::jobs::{self, Jobs, ShardResult};
use crate::Side;
use crate::compare::side::{Described, Results};

impl Jobs<'_> {
    /// Fails on a gap, a shard of other jobs, or two results that disagree.
    pub(super) fn merge(&self, side: Side) -> Result<Results> {
        let (files, cases) = (self.results(side)?, self.plan.cases.len());
        let gaps = Vec::from_iter(
            (0..self.count()).filter(|it| !files.contains_key(it)).map(|it| it.to_string()),
        );
        ensure!(
            gaps.is_empty(), "the {side} lacks the results of {}: {}", counted(gaps.len(), "shard"), listed(&gaps);
            hint: "run each with `pairproof jobs run --side {side} --index N`"
        );
        let mut scored = vec![vec![Scored::default(); cases]; self.plan.modes.len()];
        let (mut tokens, mut descriptions) = (vec![String::new(); cases], Vec::new());
        for (index, paths) in &files {
            let (shard, members) = (self.one_result(side, *index, paths)?, &self.shards[*index]);
            for (all, own) in scored.iter_mut().zip(shard.scored) {
                members.iter().zip(own).for_each(|(at, result)| all[*at] = result);
            }
            members
                .iter()
                .zip(&shard.described.tokens)
                .for_each(|(at, own)| tokens[*at].clone_from(own));
            descriptions.push((&*paths[0], shard.described));
        }
        tokens.truncate(if tokens.iter().any(String::is_empty) { 0 } else { cases });
        Ok(Results { described: Described { tokens, ..joined(&descriptions)? }, scored })
    }

    /// What all attempts at one shard agree on.
    fn one_result(&self, side: Side, index: usize, paths: &[PathBuf]) -> Result<Results> {
        let first = self.read_result(side, index, &paths[0])?;
        for path in &paths[1..] {
            let other = self.read_result(side, index, path)?;
            let place = format_args!("{} and {} disagree", paths[0].display(), path.display());
            let pairs = first.scored.iter().flatten().zip(other.scored.iter().flatten());
            let same = pairs.map(|(one, other)| (&one.outcome, &other.outcome)).try_for_each(
                |(one, other)| {
                    json::demand_same(one, other).within(format_args!("record `{}`", one.id))
                },
            );
            (same.and_then(|()| demand_alike(&first.described, &other.described)).within(place))
                .hint("the provider or its hardware does not repeat its results: remove the one that you trust less")?;
        }
        Ok(first)
    }

    fn read_result(&self, side: Side, index: usize, path: &Path) -> Result<Results> {
        let ShardResult { binding, index: stated, results, .. } =
            jobs::read(path).hint("remove it, and run its shard again")?;
        let answers_all = |members: &Vec<usize>| {
            let of_mode = |(mode, scored): (_, &Vec<Scored>)| {
                scored.len() == members.len()
                    && scored
                        .iter()
                        .zip(members)
                        .all(|(it, at)| it.answers(mode, &self.plan.cases[*at].1.id))
            };
            results.scored.len() == self.plan.modes.len()
                && self.plan.modes.iter().zip(&results.scored).all(of_mode)
        };
        ensure!(
            binding == self.bindings[side] && stated == index && self.shards.get(index).is_some_and(answers_all),
            "{}: this is not the result of such a shard of these jobs", path.display();
            hint: "it has another side, model, setting, record or shard count: remove it"
        );
        Ok(results)
    }
}

/// One description for all shards, which may differ only in their machines and their records.
fn joined(shards: &[(&Path, Described)]) -> Result<Described> {
    let (first, mut whole) =
        shards.first().cloned().ok_or_else(|| error!("there are no shards"))?;
    for (path, other) in shards {
        demand_alike(&whole, other)
            .within(format_args!("{} and {} were not scored alike", first.display(), path.display()))
            .hint("give every machine the same provider, remove the odd results, and run their shards again")?;
        whole.isolation.files &= other.isolation.files;
        whole.isolation.network &= other.isolation.network;
    }
    for name in NOT_IN_KEY {
        let mut values = Vec::<Value>::new();
        for value in shards.iter().filter_map(|(_, it)| it.settings.get(name)) {
            values.extend((!values.contains(value)).then(|| value.clone()));
        }
        if values.len() > 1 {
            whole.settings.insert(name, Value::Array(values));
        }
    }
    // Each record repeats the warnings, and each shard may have its own.
    let warnings = BTreeSet::from_iter(shards.iter().flat_map(|(_, it)| &it.warnings));
    whole.warnings = warnings.iter().take(3).map(|warning| (*warning).clone()).collect();
    let more = warnings.len() - whole.warnings.len();
    whole.warnings.extend(
        (more > 0).then(|| format!("the shards gave {}.", counted(more, "further warning"))),
    );
    Ok(whole)
}

fn demand_alike(one: &Described, other: &Described) -> Result<()> {
    json::demand_same(&one.essence(), &other.essence())
}
