//! lm-evaluation-harness: one `samples_TASK_TIME.jsonl` for each task, beside `results_TIME.json`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, MIB};
use pairproof_canon::text::{grouped, listed, quoted};
use pairproof_canon::{Context, Result, bail, ensure, error};
use serde_json::{Value, json};

use super::LogOptions;
use super::stream::{self, cut_short, plain};
use crate::items::{Collector, Column, Item, Repeat, Results};

const LINE_LIMIT: u64 = 64 * MIB;

/// A perplexity is no mean, so a record's loss is taken instead. For each of the tool's metrics, in
/// order of preference: that loss's name, its unit, and what a log-likelihood is divided by for it.
const LOSSES: [(&str, &str, &str, f64); 4] = [
    ("bits_per_byte", "bits_per_byte", "bits_per_byte", std::f64::consts::LN_2),
    ("byte_perplexity", "log_byte_perplexity", "nats_per_byte", 1.0),
    ("word_perplexity", "log_word_perplexity", "nats_per_word", 1.0),
    ("perplexity", "log_perplexity", "nats", 1.0),
];

/// The task and the time in a samples file's name. A task's name may hold `_`, and a time does not.
fn name_parts(path: &Path) -> Option<(&str, &str)> {
    let name = path.file_name()?.to_str()?.strip_prefix("samples_")?.strip_suffix(".jsonl")?;
    let timed = name
        .rsplit_once('_')
        .filter(|(_, time)| time.starts_with(char::is_numeric) && time.contains('T'));
    Some(timed.unwrap_or((name, "")))
}

pub(super) fn task_of(samples: &Path) -> Option<&str> {
    name_parts(samples).map(|(task, _)| task)
}

/// The totals of the same run: `results_TIME.json`, or with `--output_path NAME.json`, `NAME_TIME.json`.
pub(super) fn summary_of(samples: &Path) -> Option<PathBuf> {
    let ending = format!("_{}.json", name_parts(samples)?.1);
    let usual =
        Some(samples.with_file_name(format!("results{ending}"))).filter(|path| path.exists());
    usual.or_else(|| {
        let mut beside =
            std::fs::read_dir(files::parent(samples)).ok()?.flatten().map(|entry| entry.path());
        beside.find(|path| path.to_string_lossy().ends_with(&ending))
    })
}

pub(super) fn read(path: &Path, options: &LogOptions<'_>) -> Result<Results> {
    let summary: Value = match summary_of(path) {
        Some(summary) => {
            options.open(&summary).and_then(stream::document).within(summary.display())?
        }
        None => Value::Null,
    };
    let (mut source, mut collector) =
        (BufReader::new(options.open(path)?), Collector::new(options.wanted));
    let (mut line, mut lines_by_filter) = (Vec::new(), BTreeMap::<String, usize>::new());
    for number in 1.. {
        line.clear();
        if source.by_ref().take(LINE_LIMIT + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let place = format!("line {number}");
        let mut take = || {
            files::check_size(line.len() as u64, LINE_LIMIT)?;
            let row: Value = serde_json::from_slice(line.trim_ascii()).map_err(stream::damage)?;
            let filter = row["filter"].as_str().unwrap_or("none");
            *lines_by_filter.entry(filter.to_owned()).or_default() += 1;
            add(&mut collector, &row, filter, &place, options.tags)
        };
        if !line.trim_ascii().is_empty() {
            take().within(&place)?;
        }
    }
    let (task, digest) = (task_of(path), source.into_inner().hasher.finish());
    check_complete(&lines_by_filter, &summary, task.unwrap_or_default())?;
    let mut results = collector.finish(&path.display().to_string(), digest, "lm-eval");
    if summary.is_null() {
        let doubt = "its run's totals are not beside it, so it cannot be checked for being whole.";
        results.warnings.push(format!("{}: {doubt}", path.display()));
    }
    let time = name_parts(path).unwrap_or_default().1;
    let is_missing = |task: &&String| {
        options.wants(Some(task))
            && !path.with_file_name(format!("samples_{task}_{time}.jsonl")).exists()
    };
    let missing = Vec::from_iter(
        summary["n-samples"]
            .as_object()
            .into_iter()
            .flat_map(|tasks| tasks.keys())
            .filter(is_missing),
    );
    results.omissions.extend((!missing.is_empty()).then(|| {
        format!("A run's totals have tasks without a samples file: {}.", listed(missing))
    }));
    results.task = task.map(str::to_owned);
    results.model =
        summary["model_name"].as_str().filter(|name| !name.is_empty()).map(str::to_owned);
    results.version = summary["lm_eval_version"].as_str().map(str::to_owned);
    results
        .columns
        .iter_mut()
        .for_each(|column| describe(column, &summary, task.unwrap_or_default()));
    Ok(results)
}

/// A document has one line for each filter, and they make one repeat.
fn add(
    collector: &mut Collector<'_>,
    row: &Value,
    filter: &str,
    place: &str,
    tags: &[&str],
) -> Result<()> {
    let id = row.get("doc_id").ok_or_else(|| error!("it has no `doc_id`"))?;
    let mut scores = Vec::new();
    for (name, score, loss_unit) in metrics(row) {
        let column = collector.column(&format!("{name},{filter}"))?;
        collector.columns[column].loss_unit = loss_unit;
        scores.push((column, score));
    }
    let requests = requests(&row["arguments"]);
    let texts = |at: usize| {
        requests.iter().map(move |request| request.get(at).copied().unwrap_or(&Value::Null))
    };
    let (prompt, target) = (texts(0).next(), plain(&row["target"]));
    let choices: Vec<&str> = texts(1).map_while(Value::as_str).collect();
    // Some tasks vary the context and not the continuation, and `prompt_hash` covers only the first.
    let contexts: Vec<_> = texts(0).filter(|context| Some(*context) != prompt).collect();
    let rest: Vec<_> =
        requests.iter().map(|request| request.get(1..).unwrap_or_default()).collect();
    let hashes = [
        ("`doc_hash`", "doc_hash"),
        ("`prompt_hash`", "prompt_hash"),
        ("`target_hash`", "target_hash"),
    ];
    let details = [
        (
            if choices.is_empty() { "the stop strings or the token limit" } else { "the choices" },
            json!(rest).to_string(),
        ),
        ("the further contexts", json!(contexts).to_string()),
    ];
    let details = details.into_iter().chain(
        hashes.into_iter().filter_map(|(what, key)| Some((what, row[key].as_str()?.to_owned()))),
    );
    let gold = target
        .parse()
        .ok()
        .and_then(|at: usize| choices.get(at))
        .filter(|_| choices.len() > 1 && contexts.is_empty());
    let item = Item {
        place: place.to_owned(),
        id: plain(id),
        prompt: prompt.map(|prompt| plain(prompt).into()),
        expected: Some(gold.map_or(target.clone(), |gold| format!("{target}:{gold}")).into()),
        details: details.map(|(what, text)| (what, text.into())).collect(),
        tags: stream::tags(tags, &[&row["doc"]]),
        repeats: vec![Repeat {
            output: output(row, &choices, &requests).map(Into::into),
            ..Repeat::default()
        }],
    };
    let Some(item) = collector.add(item)? else { return Ok(()) };
    item.repeats.truncate(1);
    for (column, score) in scores {
        ensure!(
            item.repeats[0].score(column).is_none(), "`doc_id` {id} is there twice for the filter {}", quoted(filter);
            hint: "a samples file holds one run of one task"
        );
        item.repeats[0].set(column, score);
    }
    Ok(())
}

/// The line's scores by name, each with its unit if it is a loss. What only has a total, such as
/// BLEU, has a list here, and so no number.
fn metrics(row: &Value) -> Vec<(&str, f64, Option<&'static str>)> {
    const OTHER: [&str; 7] =
        ["doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"];
    let names: Vec<&str> = match (&row["metrics"], row) {
        (Value::Array(names), _) => names.iter().filter_map(Value::as_str).collect(),
        // Older versions have no list of them.
        (_, Value::Object(row)) => row
            .keys()
            .map(String::as_str)
            .filter(|key| !OTHER.contains(key) && !key.ends_with("_hash"))
            .collect(),
        _ => Vec::new(),
    };
    let loss = LOSSES.into_iter().find(|loss| names.contains(&loss.0)).map(
        |(metric, name, unit, scale)| {
            let (sum, count) = match &row[metric] {
                Value::Array(_) => (number(&row[metric][0]), number(&row[metric][1])),
                alone => (number(alone), 1.0),
            };
            (name, -sum / count / scale, Some(unit))
        },
    );
    let plain = names.into_iter().filter(|name| LOSSES.iter().all(|loss| loss.0 != *name));
    plain.map(|name| (name, number(&row[name]), None)).chain(loss).collect()
}

/// The tool writes some numbers and booleans as strings.
fn number(value: &Value) -> f64 {
    let number = match value {
        Value::Bool(value) => Some(f64::from(*value)),
        Value::String(text) if text == "True" || text == "False" => Some(f64::from(text == "True")),
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    number.unwrap_or(f64::NAN)
}

/// Each request's arguments. They are numbered keys of objects, and in older versions lists.
fn requests(arguments: &Value) -> Vec<Vec<&Value>> {
    fn numbered<'a>(value: &'a Value, prefix: &str) -> Vec<&'a Value> {
        (0..)
            .map_while(|at: usize| value.get(at).or_else(|| value.get(format!("{prefix}{at}"))))
            .collect()
    }
    numbered(arguments, "gen_args_").into_iter().map(|request| numbered(request, "arg_")).collect()
}

/// What was generated, before any filter, or else the likeliest of several choices.
fn output(row: &Value, choices: &[&str], requests: &[Vec<&Value>]) -> Option<String> {
    if requests.first()?.get(1)?.is_object() {
        return row["resps"][0][0].as_str().map(str::to_owned);
    }
    let likelihood = |at: &usize| number(&row["filtered_resps"][at][0]);
    let best = (0..choices.len())
        .rev()
        .max_by(|one, other| likelihood(one).total_cmp(&likelihood(other)))?;
    (choices.len() > 1).then(|| format!("{best}:{}", choices[best]))
}

/// A file that ends with a whole line can still be cut short.
fn check_complete(
    lines_by_filter: &BTreeMap<String, usize>,
    summary: &Value,
    task: &str,
) -> Result<()> {
    let totals = summary["results"][task].as_object().into_iter().flatten();
    let mut filters = totals.filter_map(|(name, _)| Some(name.split_once(',')?.1));
    let count = summary["n-samples"][task]["effective"].as_u64().map(|count| count as usize);
    let Some(count) =
        count.or(lines_by_filter.values().copied().max()).filter(|_| !lines_by_filter.is_empty())
    else {
        return Err(cut_short("it has no lines"));
    };
    if let Some((filter, lines)) = lines_by_filter.iter().find(|(_, lines)| **lines < count) {
        return Err(cut_short(format!(
            "the filter {} has {} of {} documents",
            quoted(filter),
            grouped(*lines),
            grouped(count)
        )));
    }
    // Older versions name no filter in a line.
    if let Some(filter) = filters.find(|filter| !lines_by_filter.contains_key(*filter)) {
        if lines_by_filter.keys().eq(["none"]) {
            bail!("its lines name no filter, and the totals have {}", quoted(filter); hint: "run a newer lm-eval");
        }
        return Err(cut_short(format!(
            "it has only {}, and no filter {}",
            listed(lines_by_filter.keys()),
            quoted(filter)
        )));
    }
    Ok(())
}

/// Adds what the run's totals say about a metric.
fn describe(column: &mut Column, summary: &Value, task: &str) {
    let name = column.name.clone();
    let (metric, filter) = name.split_once(',').unwrap_or((&name, "none"));
    let own = match column.loss_unit {
        Some(_) => LOSSES.map(|loss| loss.0).to_vec(),
        None => vec![metric],
    };
    for metric in own {
        let full = format!("{metric},{filter}");
        column
            .reported
            .extend(summary["results"][task][&full].as_f64().map(|total| (full.clone(), total)));
        column.aliases.extend([metric.to_owned(), full]);
    }
    column.higher_is_better =
        column.loss_unit.map(|_| false).or(summary["higher_is_better"][task][metric].as_bool());
    let mut settings = summary["configs"][task]["metric_list"].as_array().into_iter().flatten();
    let aggregation =
        settings.find(|it| it["metric"] == metric).and_then(|it| it["aggregation"].as_str());
    column.reducer = aggregation
        .filter(|it| *it != "mean" && column.loss_unit.is_none())
        .map(|it| it.lines().next().unwrap_or(it).to_owned());
}
