//! Putting a side's shards together again.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, listed};
use pairproof_canon::{Context, Result, ensure, error};
use pairproof_evidence::captured::writing::RequestFiles;
use pairproof_evidence::{Side, Sides};
use pairproof_runner::{Answer, NOT_IN_KEY};

use super::jobs::Jobs;
use super::result::{ShardResult, digest_of};
use crate::drive::Driver;
use crate::runs::Captured;
use crate::session::{Ask, Asks, SideDescription, TaskAnswers};

/// Each task's name and the files of its captured request, for the results in a run's folder.
pub fn merged_requests(run: &Path) -> Result<Vec<(String, RequestFiles)>> {
    let jobs = Jobs::open(run)?;
    let answers = Sides::try_new(|side| jobs.merge(side, &[]))?;
    let captured = Captured::of_each(jobs.tasks(), &jobs.names, &answers)?;
    captured.into_iter().map(Captured::into_request).collect()
}

/// One shard's answers in one task.
struct Part<'a> {
    path: &'a Path,
    is_reused: bool,
    answered: TaskAnswers,
}

impl Jobs<'_> {
    /// Merges a side's shards. Fails on a missing shard, a shard of other jobs, or two results that disagree.
    /// The results of the `earlier` shards are marked as reused.
    pub(super) fn merge(&self, side: Side, earlier: &[usize]) -> Result<Vec<TaskAnswers>> {
        let files = self.results(side)?;
        let gaps = Vec::from_iter(
            (0..self.count()).filter(|it| !files.contains_key(it)).map(|it| it.to_string()),
        );
        ensure!(
            gaps.is_empty(), "the {side} lacks the results of {}: {}", counted(gaps.len(), "shard"), listed(&gaps);
            hint: "run each with `pairproof jobs run --side {side} --index N`"
        );
        let mut parts = Vec::from_iter(self.tasks().map(|_| Vec::new()));
        for (index, paths) in &files {
            for (of_task, answered) in parts.iter_mut().zip(self.one_result(side, *index, paths)?) {
                of_task.push(Part {
                    path: &paths[0],
                    is_reused: earlier.contains(index),
                    answered,
                });
            }
        }
        self.tasks()
            .zip(parts)
            .map(|(task, parts)| in_order(&Driver::of(task).all_asks(), parts))
            .collect()
    }

    /// One shard's answers, if it has left any.
    pub(super) fn answers_of_shard(
        &self,
        side: Side,
        index: usize,
    ) -> Result<Option<Vec<TaskAnswers>>> {
        self.results(side)?.get(&index).map(|paths| self.one_result(side, index, paths)).transpose()
    }

    /// One shard's answers. Fails unless all attempts at the shard agree.
    fn one_result(&self, side: Side, index: usize, paths: &[PathBuf]) -> Result<Vec<TaskAnswers>> {
        let first = self.read_result(side, index, &paths[0])?;
        for path in &paths[1..] {
            let other = self.read_result(side, index, path)?;
            let same = first
                .iter()
                .zip(&other)
                .try_for_each(|(one, other)| demand_same_answers(one, other));
            same.within(format_args!("{} and {} disagree", paths[0].display(), path.display()))
                .hint("the provider or its hardware does not repeat its results: remove the one that you trust less")?;
        }
        Ok(first)
    }

    fn read_result(&self, side: Side, index: usize, path: &Path) -> Result<Vec<TaskAnswers>> {
        let ShardResult { binding, index: stated, tasks: results, led_by } =
            ShardResult::read(path).hint("remove it, and run its shard again")?;
        let tasks = self.asks_of_shard(index);
        let answers_all = |asks: &Asks, answered: &TaskAnswers| {
            pair_up(asks, &answered.scored, |ask, scored| {
                pair_up(&ask.records, scored, |record, it| it.answers(&ask.mode, &record.id))
            })
        };
        ensure!(
            binding == self.bindings[side] && stated == index && pair_up(&tasks, &results, answers_all),
            "{}: this is not the result of such a shard of these jobs", path.display();
            hint: "it has another side, model, setting, record or shard count: remove it"
        );
        if self.is_led(side) {
            let led = self.answers_of_shard(side.other(), index)?;
            ensure!(
                led.map(|it| digest_of(&it)).transpose()? == led_by,
                "{}: it answers another result than the {} now has", path.display(), side.other();
                hint: "remove it, and run its shard again"
            );
        }
        Ok(results)
    }
}

/// Whether two lists have the same length, and every pair satisfies `fits`.
fn pair_up<A, B>(one: &[A], other: &[B], fits: impl Fn(&A, &B) -> bool) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| fits(one, other))
}

/// A task's answers in the order of its asks.
fn in_order(asks: &[Ask], parts: Vec<Part<'_>>) -> Result<TaskAnswers> {
    let mut by_id = vec![HashMap::new(); asks.len()];
    let mut tokens = HashMap::new();
    let mut descriptions = Vec::new();
    for Part { path, is_reused, answered: TaskAnswers { mut described, scored, .. } } in parts {
        let ids = scored.iter().take(1).flatten().map(|it| it.outcome.id.clone());
        tokens.extend(ids.zip(std::mem::take(&mut described.tokens)));
        for (all, own) in by_id.iter_mut().zip(scored) {
            for scored in own {
                let reused = scored.reused || is_reused;
                all.insert(scored.outcome.id.clone(), Answer { reused, ..scored });
            }
        }
        descriptions.push((path, described));
    }
    let sorted = |(ask, mut all): (&Ask, HashMap<String, Answer>)| {
        ask.records.iter().map(|record| all.remove(&record.id)).collect::<Option<_>>()
    };
    let scored = asks.iter().zip(by_id).map(sorted).collect::<Option<_>>();
    let scored = scored.ok_or_else(
        || error!("two records of the jobs have one id"; hint: "write the jobs again"),
    )?;
    let first = asks.iter().take(1).flat_map(|ask| &ask.records);
    let tokens: Option<_> = first.map(|record| tokens.remove(&record.id)).collect();
    let described =
        SideDescription { tokens: tokens.unwrap_or_default(), ..joined(&descriptions)? };
    Ok(TaskAnswers { described, scored, served: None })
}

fn demand_same_answers(one: &TaskAnswers, other: &TaskAnswers) -> Result<()> {
    for (one, other) in one.scored.iter().flatten().zip(other.scored.iter().flatten()) {
        json::demand_same(&one.whole()?, &other.whole()?)
            .within(format_args!("record `{}`", one.outcome.id))?;
    }
    demand_alike(&one.described, &other.described)
}

/// One description for all shards, which may differ only in their machines and their records.
fn joined(shards: &[(&Path, SideDescription)]) -> Result<SideDescription> {
    let (first, mut whole) =
        shards.first().cloned().ok_or_else(|| error!("there are no shards"))?;
    for (path, other) in shards {
        demand_alike(&whole, other)
            .within(format_args!("{} and {} were not scored alike", first.display(), path.display()))
            .hint("give every machine the same provider, remove the odd results, and run their shards again")?;
        whole.isolation.files &= other.isolation.files;
        whole.isolation.network &= other.isolation.network;
    }
    let traits = shards.iter().filter_map(|(_, it)| it.facts.as_ref()?.traits.as_ref());
    let altered = traits.map(|it| it.altered_targets).sum();
    whole
        .facts
        .iter_mut()
        .flat_map(|it| &mut it.traits)
        .for_each(|it| it.altered_targets = altered);
    for name in NOT_IN_KEY {
        let mut values = Vec::<Value>::new();
        for value in shards.iter().filter_map(|(_, it)| it.settings.get(name)) {
            values.extend((!values.contains(value)).then(|| value.clone()));
        }
        if values.len() > 1 {
            whole.settings.insert(name, Value::Array(values));
        }
    }
    // Keep only three warnings: every record repeats them, and each shard may have its own.
    let warnings = BTreeSet::from_iter(shards.iter().flat_map(|(_, it)| &it.warnings));
    whole.warnings = warnings.iter().take(3).map(|warning| (*warning).clone()).collect();
    let more = warnings.len() - whole.warnings.len();
    whole.warnings.extend(
        (more > 0).then(|| format!("the shards gave {}.", counted(more, "further warning"))),
    );
    Ok(whole)
}

fn demand_alike(one: &SideDescription, other: &SideDescription) -> Result<()> {
    json::demand_same(&one.build(), &other.build())
}
