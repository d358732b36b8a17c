//! NeMo Evaluator: each benchmark's `results.jsonl`, beside its totals in `eval-….json`.

use std::path::{Path, PathBuf};

use pairproof_canon::text::grouped;
use pairproof_canon::{Context, Result, ensure, error, files};
use serde_json::{Value, json};

use super::format::{Format, LogFile, LogOptions, NO_TOTALS, read_each};
use super::stream::{self, cut_short, plain};
use crate::Reducer;
use crate::items::{Collector, Item, Repeat, Results};

const RESULTS: &str = "results.jsonl";
const REWARD: &str = "reward";

pub(super) struct Nemo;

impl Format for Nemo {
    fn signs(&self) -> &'static [&'static [&'static str]] {
        &[&["problem_idx", "reward", "model_response"], &["run_id", "config_hash", "benchmark"]]
    }

    fn companions(&self, file: &LogFile) -> Result<Vec<PathBuf>> {
        Ok(Vec::from_iter(file.has_key("run_id").then(|| file.path.with_file_name(RESULTS))))
    }

    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>> {
        let (totals, results): (Vec<&LogFile>, Vec<_>) =
            files.iter().partition(|file| file.has_key("run_id"));
        for file in totals {
            ensure!(
                results.iter().any(|it| it.path.parent() == file.path.parent()),
                "{}: NeMo Evaluator wrote only totals here, and no `{RESULTS}`", file.origin;
                hint: "copy that file too"
            );
        }
        read_each(&results, options, read)
    }
}

fn read(file: &LogFile, options: &LogOptions<'_>) -> Result<Results> {
    let totals: Value = match totals_beside(&file.path) {
        Some(path) => options.open(&path).and_then(stream::document).within(path.display())?.0,
        None => Value::Null,
    };
    let (mut collector, mut count) = (Collector::new(options.wanted), 0);
    let digest = stream::lines(options.open(&file.path)?, |place, row| {
        count += 1;
        add(&mut collector, &row, place, options.tags)
    })?;
    let mut results = collector.finish(&file.origin, digest, "NeMo Evaluator");
    match totals["n_results"].as_u64().map(|all| all as usize) {
        Some(all) if all > count => {
            return Err(cut_short(format!(
                "it has {} of {} results",
                grouped(count),
                grouped(all)
            )));
        }
        Some(_) => {}
        None => results.warnings.push(NO_TOTALS.to_owned()),
    }
    let (config, benchmark) = (&totals["config"], &totals["benchmark"]);
    let text = |value: &Value| value.as_str().map(str::to_owned);
    results.task = text(&benchmark["name"]);
    results.model = text(&config["model"]);
    results.version = text(&totals["sdk_version"]);
    let size = benchmark["samples"].as_u64().filter(|_| config["max_problems"].is_null());
    results.available = size.map(|size| size as usize);
    let settings = ["max_tokens", "system_prompt", "temperature", "top_p"];
    results.settings = settings.map(|key| (key, plain(&config[key]))).into();

    let figure = |name: &str| Some((name.to_owned(), benchmark["scores"][name]["value"].as_f64()?));
    results.columns[0].higher_is_better = Some(true);
    results.columns[0].reported.extend(figure("mean_reward").or(figure("pass@1")));
    for name in benchmark["scores"].as_object().into_iter().flat_map(|scores| scores.keys()) {
        if let Some(k @ 2..) = name.strip_prefix("pass@").and_then(|k| k.parse().ok()) {
            results.add_reduced(0, Reducer::PassAt(k)).reported.extend(figure(name));
        }
    }
    Ok(results)
}

/// The totals file with the latest name, since each run in a folder replaces the results of the one before.
fn totals_beside(results: &Path) -> Option<PathBuf> {
    let beside = std::fs::read_dir(files::parent(results)).ok()?.flatten();
    let totals = beside.map(|entry| entry.path()).filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("eval-") && name.ends_with(".json")
    });
    totals.max().filter(|_| results.file_name().is_some_and(|name| name == RESULTS))
}

fn add(collector: &mut Collector<'_>, row: &Value, place: &str, tags: &[&str]) -> Result<()> {
    let id = row.get("problem_idx").ok_or_else(|| error!("it has no `problem_idx`"))?;
    // A solver, a judge or a scorer that fails leaves an error here, and a reward of 0.
    let details = &row["scoring_details"];
    let parts = details.as_object().into_iter().flatten().map(|(_, part)| part);
    let error = [details].into_iter().chain(parts).find_map(|part| {
        part["error"]
            .as_str()
            .or((part["parse_error"] == true).then_some("the judge gave no grade"))
    });
    let text = |key: &str| row.get(key).filter(|it| !it.is_null()).map(|it| plain(it).into());
    let mut repeat = Repeat {
        output: text("model_response"),
        error: error.map(str::to_owned),
        ..Repeat::default()
    };
    repeat.set(collector.column(REWARD)?, row[REWARD].as_f64().unwrap_or(f64::NAN));
    let scorers = details.as_object().into_iter().flatten();
    for (name, scorer) in scorers.filter(|(name, _)| name.starts_with("scorer:")) {
        repeat.set(collector.column(name)?, scorer[REWARD].as_f64().unwrap_or(f64::NAN));
    }
    let item = Item {
        place: place.to_owned(),
        id: plain(id),
        prompt: text("prompt"),
        expected: text("expected_answer"),
        tags: stream::tags(tags, &[&row["metadata"], &json!({"id": id})]),
        repeats: vec![repeat],
        ..Item::default()
    };
    collector.add(item).map(drop)
}
