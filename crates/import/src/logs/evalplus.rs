//! EvalPlus: one `…eval_results.json`, with each problem's solutions and how their tests ended.

use std::collections::BTreeMap;

use pairproof_canon::{Context, Result, ensure};
use serde::Deserialize;

use super::format::{Format, LogFile, LogOptions, read_each};
use super::stream;
use crate::Reducer;
use crate::items::{Collector, Item, Repeat, Results};

/// The further k of pass@k that EvalPlus prints, if every problem has at least k solutions.
const FURTHER_K: [usize; 2] = [10, 100];

pub(super) struct EvalPlus;

#[derive(Deserialize)]
struct Evaluation {
    /// The hash of the problems and their tests.
    hash: String,
    eval: BTreeMap<String, Vec<Solution>>,
}

#[derive(Deserialize)]
struct Solution {
    solution: Option<String>,
    base_status: Option<String>,
    /// Null if only the base tests ran.
    plus_status: Option<String>,
}

impl Format for EvalPlus {
    fn signs(&self) -> &'static [&'static [&'static str]] {
        &[&["date", "hash", "eval"]]
    }

    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>> {
        let mut all = read_each(files, options, read)?;
        // A folder often has HumanEval and MBPP, which only their ids tell apart.
        for results in &mut all {
            let first = results.items.first().and_then(|item| item.id.split_once('/'));
            results.task = first.map(|(benchmark, _)| benchmark.to_owned());
        }
        Ok(all)
    }
}

fn read(file: &LogFile, options: &LogOptions<'_>) -> Result<Results> {
    let (Evaluation { hash, eval }, digest) = stream::document(options.open(&file.path)?).hint(
        "it must be whole, and written by a version that gives each solution a `base_status`",
    )?;
    let fewest = eval.values().map(Vec::len).min().unwrap_or(0);
    ensure!(fewest > 0, "it has a problem without any solution, or no problem");
    let mut problems = Vec::from_iter(eval);
    problems.sort_by_key(|(id, _)| id.len());
    let (count, mut collector) = (problems.len(), Collector::new(options.wanted));
    for (id, solutions) in problems {
        for Solution { solution, base_status, plus_status } in solutions {
            let mut repeat = Repeat { output: solution.map(Into::into), ..Repeat::default() };
            let base = base_status.map_or(f64::NAN, |status| f64::from(status == "pass"));
            repeat.set(collector.column("base_status")?, base);
            // A solution passes the extended tests only if it passes the base tests too.
            if let Some(status) = plus_status {
                repeat.set(collector.column("plus_status")?, base * f64::from(status == "pass"));
            }
            let repeats = vec![repeat];
            collector.add(Item {
                place: id.clone(),
                id: id.clone(),
                repeats,
                ..Item::default()
            })?;
        }
    }
    let mut results = collector.finish(&file.origin, digest, "EvalPlus");
    results.available = Some(count);
    for at in 0..results.columns.len() {
        results.columns[at].higher_is_better = Some(true);
        results.columns[at].grading = Some([("the tests' hash".to_owned(), hash.clone())].into());
        for k in FURTHER_K.into_iter().filter(|k| *k <= fewest) {
            results.add_reduced(at, Reducer::PassAt(k));
        }
    }
    Ok(results)
}
