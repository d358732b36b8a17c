//! Inspect: a zip archive of samples, or one JSON document.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::text::{grouped, quoted};
use pairproof_canon::{Context, Digest, Error, Hasher, Result, bail, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use zip::ZipArchive;

use super::format::{Format, INFLATED_LIMIT, LogFile, LogOptions};
use super::stream::{self, cut_short, plain};
use crate::clean::Clean;
use crate::items::{Collector, Column, Detail, Item, Repeat, Results, Role};
use crate::{Meaning, Reducer};

/// How the name of an archive's first member begins.
const MEMBERS: [&str; 3] = ["_journal/", "samples/", HEADER];
const HEADER: &str = "header.json";
/// The header as it was when the run began.
const START: &str = "_journal/start.json";
/// What one member may inflate to.
const MEMBER_LIMIT: u64 = 256 * MIB;
/// The metrics that say how scores vary, and not how good they are.
const SPREADS: [&str; 6] = ["stderr", "std", "var", "bootstrap", "ci", "count"];

const MEANS: [&str; 2] = ["accuracy", "mean"];
/// Inspect's own scorers that ask no model.
const PLAIN_SCORERS: [&str; 8] =
    ["answer", "choice", "exact", "f1", "includes", "match", "math", "pattern"];
/// A model role with one of these in its name may be the grader of a scorer not in `PLAIN_SCORERS`.
const GRADING_ROLES: [&str; 5] = ["critic", "eval", "grad", "judg", "scor"];

pub(super) struct Inspect;

impl Format for Inspect {
    fn signs(&self) -> &'static [&'static [&'static str]] {
        &[&["eval", "version", "status"], &["eval", "plan"]]
    }

    fn claims(&self, path: &Path, start: &[u8]) -> bool {
        let header = start.strip_prefix(b"PK\x03\x04");
        let first_member = header.and_then(|header| header.get(26..)).unwrap_or_default();
        path.extension().is_some_and(|it| it == "eval")
            || MEMBERS.iter().any(|name| first_member.starts_with(name.as_bytes()))
    }

    /// A failed run is skipped if its retry, which has the same `task_id`, is there too.
    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>> {
        let options = &options.for_one_of(files.len());
        let (mut finished, mut failed) = (Vec::new(), Vec::new());
        for file in files {
            let read = if file.keys.is_empty() { read_archive } else { read_json };
            match read(file, options).within(&file.origin) {
                Ok((results, header)) => finished.push((results, attempt(&header))),
                Err(error) => failed.push((unfinished_attempt(file, options), error)),
            }
        }
        for (attempt, error) in failed {
            let retry = finished.iter_mut().find(|(_, other)| Some(other) == attempt.as_ref());
            let (retry, _) = retry.ok_or(error)?;
            retry
                .warnings
                .push("is a retry, and a failed run beside it was passed over.".to_owned());
        }
        Ok(finished.into_iter().map(|(results, _)| results).collect())
    }
}

/// What a run shares with its retries.
fn attempt(header: &Value) -> [Value; 3] {
    ["task", "task_id", "model"].map(|key| header["eval"][key].clone())
}

/// The [`attempt`] of a log that could not be read, if the log says that its run did not succeed.
fn unfinished_attempt(file: &LogFile, options: &LogOptions<'_>) -> Option<[Value; 3]> {
    let header: Value = if file.keys.is_empty() {
        let mut archive = ZipArchive::new(BufReader::new(File::open(&file.path).ok()?)).ok()?;
        let name = if archive.index_for_name(HEADER).is_some() { HEADER } else { START };
        member(&mut archive, name, options).ok()?
    } else {
        let (source, skip) = (options.open(&file.path).ok()?, |_, _: IgnoredAny| Ok(()));
        stream::rows(source, &["samples"], &["eval", "status"], skip).ok()?.0.into()
    };
    (header["status"] != "success").then(|| attempt(&header))
}

/// One epoch of one sample. The sample's events and messages, which are most of a log, are passed over.
#[derive(Deserialize)]
struct Sample {
    id: Value,
    epoch: u64,
    input: Value,
    #[serde(default)]
    choices: Value,
    #[serde(default)]
    target: Value,
    #[serde(default)]
    output: Value,
    scores: Option<serde_json::Map<String, Value>>,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    files: Value,
    error: Option<Failure>,
    invalidation: Option<Value>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

/// The results, and the log's header.
fn read_json(log: &LogFile, options: &LogOptions<'_>) -> Result<(Results, Value)> {
    let (mut collector, mut count) = (Collector::new(options.wanted), 0);
    let (header, digest) = stream::rows(
        options.open(&log.path)?,
        &["samples"],
        &["eval", "plan", "results", "status"],
        |number, sample| {
            count = number;
            add(&mut collector, sample, options.tags)
        },
    )?;
    finish(collector, count, header.into(), log, digest)
}

fn read_archive(log: &LogFile, options: &LogOptions<'_>) -> Result<(Results, Value)> {
    let mut file = File::open(&log.path)?;
    let mut archive = ZipArchive::new(BufReader::new(&file))
        .map_err(|cause| cut_short(format!("it is no whole zip archive ({cause})")))?;
    if archive.index_for_name(HEADER).is_none() {
        return Err(cut_short(format!("it has no {HEADER}, which is written last")));
    }
    // Of members with one name, the archive's index has only the last. The summaries repeat the samples.
    let (mut names, mut total) = (Vec::new(), 0_u64);
    for at in 0..archive.len() {
        let member = archive.by_index_raw(at).map_err(Error::new)?;
        let name = member.name().map_err(Error::new)?.into_owned();
        if name == HEADER || (name.starts_with("samples/") && name.ends_with(".json")) {
            files::check_size(member.size(), MEMBER_LIMIT)
                .within(format_args!("{name}, once inflated"))?;
            total += member.size();
            names.extend((name != HEADER).then_some(name));
        }
    }
    files::check_size(total, INFLATED_LIMIT).within("its samples, once inflated")?;
    // Members are in the order in which samples finished, which would differ between the sides.
    names.sort_by_cached_key(|name| {
        let (id, epoch) = name
            .trim_start_matches("samples/")
            .trim_end_matches(".json")
            .rsplit_once("_epoch_")
            .unwrap_or_default();
        (id.parse::<i64>().ok(), id.to_owned(), epoch.parse::<u64>().ok())
    });
    let (header, mut collector): (Value, _) =
        (member(&mut archive, HEADER, options)?, Collector::new(options.wanted));
    for name in &names {
        add(&mut collector, member(&mut archive, name, options)?, options.tags)?;
    }
    let (mut hasher, mut piece) = (Hasher::default(), vec![0; 1 << 16]);
    file.rewind()?;
    while let count @ 1.. = file.read(&mut piece)? {
        hasher.update(&piece[..count]);
    }
    finish(collector, names.len(), header, log, hasher.finish())
}

fn member<T: DeserializeOwned>(
    archive: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    options: &LogOptions<'_>,
) -> Result<T> {
    let read = |archive: &mut ZipArchive<_>| {
        let member = archive.by_name(name).map_err(Error::new)?;
        let limit = member.size().min(MEMBER_LIMIT) + 1;
        let mut bounded = member.take(limit);
        let value = stream::document(Clean::new(&mut bounded, options.proceed));
        ensure!(bounded.limit() > 0, "it inflates past the size that the archive states");
        value.map(|(value, _)| value)
    };
    read(archive).within(name)
}

fn add(collector: &mut Collector<'_>, sample: Sample, tags: &[&str]) -> Result<()> {
    let place = format!("sample {}, epoch {}", plain(&sample.id), sample.epoch);
    let answer = sample.output["completion"].as_str().map(str::to_owned);
    let answer =
        answer.or_else(|| sample.output.pointer("/choices/0/message/content").map(content));
    let invalidation = sample.invalidation.map(|it| match it["reason"].as_str() {
        Some(reason) => format!("the sample was invalidated: {reason}"),
        None => "the sample was invalidated".to_owned(),
    });
    let error = sample.error.map(|error| error.message).or(invalidation);
    let error = error.or_else(|| sample.output["error"].as_str().map(str::to_owned));
    let stop_reason = &sample.output["choices"][0]["stop_reason"];
    let mut repeat = Repeat {
        output: answer.filter(|_| error.is_none()).map(Into::into),
        error,
        is_cut_off: stop_reason == "max_tokens" || stop_reason == "model_length",
        ..Repeat::default()
    };
    for (scorer, score) in sample.scores.iter().flatten() {
        let number = |value| if is_grader_failure(score) { f64::NAN } else { number(value) };
        match &score["value"] {
            Value::Object(parts) => {
                for (key, value) in parts {
                    repeat.set(collector.column(&format!("{scorer}/{key}"))?, number(value));
                }
            }
            value => repeat.set(collector.column(scorer)?, number(value)),
        }
    }
    // A message also has an id, which is random.
    let turn =
        |message: &Value| format!("{}: {}", plain(&message["role"]), content(&message["content"]));
    let lines = |value: &Value, line: &dyn Fn(&Value) -> String| match value {
        Value::Array(items) => items.iter().map(line).collect::<Vec<_>>().join("\n"),
        other => plain(other),
    };
    let choices_role = if sample.choices.is_null() { Role::Other } else { Role::Input };
    let item = Item {
        place: place.clone(),
        id: plain(&sample.id),
        prompt: Some(lines(&sample.input, &turn).into()),
        expected: Some(lines(&sample.target, &plain).into()),
        details: [Detail::new("the choices", choices_role, sample.choices.to_string())]
            .into_iter()
            .chain(
                (!sample.files.is_null())
                    .then(|| Detail::unchecked_input(sample.files.to_string())),
            )
            .collect(),
        tags: stream::tags(tags, &[&sample.metadata, &serde_json::json!({"id": sample.id})]),
        repeats: vec![repeat],
        ..Item::default()
    };
    collector.add(item).map(drop).within(place)
}

/// Whether a sample's grader failed. Older versions score the sample as wrong, and say why only in words.
fn is_grader_failure(score: &Value) -> bool {
    let explanation = score["explanation"].as_str().unwrap_or_default();
    ["grader_failed", "scoring_failed", "excluded"].iter().any(|reason| score["reason"] == *reason)
        || explanation.starts_with("Grade not found in model output")
}

/// A message's text, with the digest of each part that is not text.
fn content(content: &Value) -> String {
    let part = |part: &Value| match part["text"].as_str() {
        Some(text) => text.to_owned(),
        None => format!("[{} {:.16}]", plain(&part["type"]), Digest::of(part.to_string()).hex()),
    };
    content.as_array().map_or_else(
        || plain(content),
        |parts| parts.iter().map(part).collect::<Vec<_>>().join("\n"),
    )
}

/// A score's value as Inspect's metrics read it, but NaN where they would warn and count 0.
fn number(value: &Value) -> f64 {
    let number = match value {
        Value::Bool(value) => Some(f64::from(*value)),
        Value::String(text) => match (&**text, &*text.to_lowercase()) {
            ("C", _) | (_, "yes" | "true") => Some(1.0),
            ("P", _) => Some(0.5),
            ("I" | "N", _) | (_, "no" | "false") => Some(0.0),
            _ => text.trim().parse().ok(),
        },
        other => other.as_f64(),
    };
    number.unwrap_or(f64::NAN)
}

fn finish(
    collector: Collector<'_>,
    count: usize,
    header: Value,
    log: &LogFile,
    digest: Digest,
) -> Result<(Results, Value)> {
    let (eval, totals) = (&header["eval"], &header["results"]);
    match header["status"].as_str().unwrap_or_default() {
        "success" => {}
        "started" => return Err(cut_short("its run has not finished")),
        other => {
            bail!("its run ended as {}, so samples may be missing", quoted(other); hint: "finish it with `inspect eval-retry`")
        }
    }
    ensure!(count > 0, "it has no samples"; hint: "run it without `--no-log-samples`");
    // Early stopping leaves samples out on purpose.
    let expected = totals["total_samples"].as_u64().filter(|_| totals["early_stopping"].is_null());
    if let Some(expected) = expected.filter(|expected| *expected > count as u64) {
        return Err(cut_short(format!(
            "it has {} of {} samples",
            grouped(count),
            grouped(expected as usize)
        )));
    }
    let mut results = collector.finish(&log.origin, digest, "Inspect");
    let has_results = results.items.iter().flat_map(|it| &it.repeats).any(|it| it.error.is_none());
    ensure!(
        !results.columns.is_empty() || !has_results, "its samples were never scored";
        hint: "score them with `inspect score`"
    );
    results.available = eval["dataset"]["samples"].as_u64().map(|count| count as usize);
    let text = |value: &Value| value.as_str().map(str::to_owned);
    (results.task, results.model) = (text(&eval["task"]), text(&eval["model"]));
    results.version = text(&eval["packages"]["inspect_ai"]);
    let steps = header["plan"]["steps"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|step| [&step["solver"], step.get("params_passed").unwrap_or(&step["params"])]);
    let generation = |key| {
        [&header["plan"]["config"][key], &eval["model_generate_config"][key]]
            .into_iter()
            .find(|it| !it.is_null())
    };
    results.settings = vec![
        ("task_args", eval["task_args"].to_string()),
        ("solver", serde_json::json!(steps.collect::<Vec<_>>()).to_string()),
    ];
    for key in ["max_tokens", "stop_seqs", "system_message", "temperature"] {
        results.settings.push((key, generation(key).map(plain).unwrap_or_default()));
    }
    for at in 0..results.columns.len() {
        describe(&mut results, at, &header);
    }
    Ok((results, header))
}

/// Adds what the header says about a score. Each further reducer of it gets a column of its own.
fn describe(results: &mut Results, at: usize, header: &Value) {
    let (config, name) = (&header["eval"]["config"], results.columns[at].name.clone());
    let is_own = |total: &&Value| {
        let (scorer, key) = (plain(&total["scorer"]), plain(&total["name"]));
        name == format!("{scorer}/{key}") || (name == key && key == scorer)
    };
    let reducer_of = |total: &Value| {
        let named = total["reducer"].as_str().or(config["epochs_reducer"][0].as_str());
        named.unwrap_or("mean").to_owned()
    };
    let totals = header["results"]["scores"].as_array().into_iter().flatten();
    let mut totals: Vec<&Value> = totals.filter(is_own).collect();
    totals.sort_by_key(|total| reducer_of(total) != "mean");
    if totals.is_empty() {
        totals.push(&Value::Null);
    }
    let scorer = name.split('/').next().unwrap_or(&name);
    for (rank, total) in totals.into_iter().enumerate() {
        let (reducer_name, metrics) = (reducer_of(total), &total["metrics"]);
        let mean = MEANS.into_iter().find_map(|it| metrics[it]["value"].as_f64());
        let column = match (rank, Reducer::named(&reducer_name)) {
            (0, _) => &mut results.columns[at],
            (_, Some(reducer)) => results.add_reduced(at, reducer),
            (_, None) => {
                let total = |mean| Column::total(format!("{name},{reducer_name}"), mean, None);
                results.other_totals.extend(mean.map(total));
                continue;
            }
        };
        match Reducer::named(&reducer_name) {
            Some(reducer) => column.reducer = reducer,
            None => column.aggregation = Some(reducer_name.clone()),
        }
        column.aliases = [&total["scorer"], &total["name"]]
            .into_iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect();
        column.reported.extend(mean.map(|mean| (column.name.clone(), mean)));
        let mut grading = grading(scorer, total, &header["eval"]);
        grading.insert("reducer".to_owned(), reducer_name);
        if column.reducer.depends_on_count() {
            stream::flatten("epochs", &config["epochs"], &mut grading);
        }
        column.grading = Some(grading);

        // Beside a mean, metrics with unknown names break the mean down by category.
        let prefix = column.name.clone();
        let others = metrics.as_object().into_iter().flatten().filter(|(metric, _)| {
            let is_spread = metric.split('_').any(|word| SPREADS.contains(&word));
            let is_known = matches!(Meaning::of(metric), Meaning::Merit | Meaning::Harm)
                && !MEANS.contains(&metric.as_str());
            !is_spread && (mean.is_none() || is_known)
        });
        results.other_totals.extend(others.filter_map(|(metric, figure)| {
            Some(Column::total(format!("{prefix}: {metric}"), figure["value"].as_f64()?, None))
        }));
    }
}

/// A scorer's options, and the model that grades for it.
fn grading(scorer: &str, total: &Value, eval: &Value) -> BTreeMap<String, String> {
    let mut scorers = eval["scorers"].as_array().into_iter().flatten();
    let listed = scorers.find(|it| plain(&it["name"]).rsplit('/').next() == Some(scorer));
    let options = listed.map_or(&total["params"], |it| &it["options"]);
    let mut grading = BTreeMap::new();
    stream::flatten(scorer, options, &mut grading);
    if PLAIN_SCORERS.contains(&scorer) {
        return grading;
    }
    let role = options["model_role"].as_str().unwrap_or("grader");
    let grader = match &eval["model_roles"][role] {
        // Without a grader, each model grades its own answers.
        Value::Null if scorer.starts_with("model_graded") && options["model"].is_null() => {
            &eval["model"]
        }
        role => role.get("model").unwrap_or(role),
    };
    stream::flatten("grader", grader, &mut grading);
    for (name, other) in eval["model_roles"].as_object().into_iter().flatten() {
        if name != role && GRADING_ROLES.iter().any(|it| name.to_lowercase().contains(it)) {
            stream::flatten(name, other.get("model").unwrap_or(other), &mut grading);
        }
    }
    grading
}
