//! Putting a side's shards together again.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, listed};
use pairproof_canon::{Context, Result, ensure, error};
use pairproof_runner::{NOT_IN_KEY, Scored};

use super::jobs::{self, Jobs, ShardResult};
use crate::folder::Written;
use crate::scoring::drive::Driver;
use crate::scoring::runs;
use crate::scoring::session::{Answered, Ask, Described};
use crate::{Side, Sides};

/// The files of the captured request for the results in a run's folder.
pub(crate) fn merged_request(run: &Path) -> Result<Written> {
    let jobs = Jobs::open(run)?;
    runs::request(&jobs.task, &jobs.names, &Sides::try_new(|side| jobs.merge(side, &[]))?)
}

impl Jobs<'_> {
    /// Fails on a gap, a shard of other jobs, or two results that disagree. The results of the `earlier`
    /// shards are marked as reused.
    pub(super) fn merge(&self, side: Side, earlier: &[usize]) -> Result<Answered> {
        let files = self.results(side)?;
        let gaps = Vec::from_iter(
            (0..self.count()).filter(|it| !files.contains_key(it)).map(|it| it.to_string()),
        );
        ensure!(
            gaps.is_empty(), "the {side} lacks the results of {}: {}", counted(gaps.len(), "shard"), listed(&gaps);
            hint: "run each with `pairproof jobs run --side {side} --index N`"
        );
        let asks = Driver::of(&self.task).asks(0..self.task.questions.len());
        let mut by_id = vec![HashMap::new(); asks.len()];
        let mut tokens = HashMap::new();
        let mut descriptions = Vec::new();
        for (index, paths) in &files {
            let Answered { mut described, scored } = self.one_result(side, *index, paths)?;
            let ids = scored.iter().take(1).flatten().map(|it| it.outcome.id.clone());
            tokens.extend(ids.zip(std::mem::take(&mut described.tokens)));
            for (all, own) in by_id.iter_mut().zip(scored) {
                for Scored { outcome, reused } in own {
                    let reused = reused || earlier.contains(index);
                    all.insert(outcome.id.clone(), Scored { outcome, reused });
                }
            }
            descriptions.push((&*paths[0], described));
        }
        let in_order = |(ask, mut all): (&Ask, HashMap<String, Scored>)| {
            ask.records.iter().map(|record| all.remove(&record.id)).collect::<Option<_>>()
        };
        let scored = asks.iter().zip(by_id).map(in_order).collect::<Option<_>>();
        let scored = scored.ok_or_else(
            || error!("two records of the jobs have one id"; hint: "write the jobs again"),
        )?;
        let first = asks.iter().take(1).flat_map(|ask| &ask.records);
        let tokens: Option<_> = first.map(|record| tokens.remove(&record.id)).collect();
        let described = Described { tokens: tokens.unwrap_or_default(), ..joined(&descriptions)? };
        Ok(Answered { described, scored })
    }

    /// What all attempts at one shard agree on.
    fn one_result(&self, side: Side, index: usize, paths: &[PathBuf]) -> Result<Answered> {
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

    fn read_result(&self, side: Side, index: usize, path: &Path) -> Result<Answered> {
        let ShardResult { binding, index: stated, results, .. } =
            jobs::read(path).hint("remove it, and run its shard again")?;
        let answers_all = |members: &Vec<usize>| {
            let asks = Driver::of(&self.task).asks(members.iter().copied());
            let answers = |(ask, scored): (&Ask, &Vec<Scored>)| {
                let mut pairs = scored.iter().zip(&ask.records);
                scored.len() == ask.records.len()
                    && pairs.all(|(it, record)| it.answers(&ask.mode, &record.id))
            };
            results.scored.len() == asks.len() && asks.iter().zip(&results.scored).all(answers)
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
    json::demand_same(&one.build(), &other.build())
}
