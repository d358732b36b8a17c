//! Inspect: a zip archive of samples, or one JSON document.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use pairproof_canon::files::{self, MIB};
use pairproof_canon::text::{grouped, quoted};
use pairproof_canon::{Context, Digest, Error, Hasher, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use zip::ZipArchive;

use super::stream::{self, cut_short, plain};
use super::{LogOptions, clean::Clean};
use crate::items::{Collector, Item, Repeat, Results};

/// How the name of an archive's first member begins.
pub(super) const MEMBERS: [&str; 3] = ["_journal/", "samples/", HEADER];
const HEADER: &str = "header.json";
/// What one member may inflate to, and all the samples together.
const MEMBER_LIMIT: u64 = 256 * MIB;
const ARCHIVE_LIMIT: u64 = 16_384 * MIB;

/// One epoch of one sample. Its events and messages, which are most of a log, are passed over.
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
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

pub(super) fn read_json(path: &Path, options: &LogOptions<'_>) -> Result<Results> {
    let (mut collector, mut count) = (Collector::new(options.wanted), 0);
    let (header, digest) = stream::rows(
        options.open(path)?,
        &["samples"],
        &["eval", "plan", "results", "status"],
        |number, sample| {
            count = number;
            add(&mut collector, sample, options.tags)
        },
    )?;
    finish(collector, count, &header.into(), path, digest)
}

pub(super) fn read_archive(path: &Path, options: &LogOptions<'_>) -> Result<Results> {
    let mut file = File::open(path)?;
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
    files::check_size(total, ARCHIVE_LIMIT).within("its samples, once inflated")?;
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
    finish(collector, names.len(), &header, path, hasher.finish())
}

fn member<T: DeserializeOwned>(
    archive: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    options: &LogOptions<'_>,
) -> Result<T> {
    let read = |archive: &mut ZipArchive<_>| {
        let member = archive.by_name(name).map_err(Error::new)?;
        let limit = member.size() + 1;
        let mut bounded = member.take(limit);
        let value = stream::document(Clean::new(&mut bounded, options.proceed));
        ensure!(bounded.limit() > 0, "it inflates past the size that the archive states");
        value
    };
    read(archive).within(name)
}

fn add(collector: &mut Collector<'_>, sample: Sample, tags: &[&str]) -> Result<()> {
    let place = format!("sample {}, epoch {}", plain(&sample.id), sample.epoch);
    let answer = sample.output["completion"].as_str().map(str::to_owned);
    let answer =
        answer.or_else(|| sample.output.pointer("/choices/0/message/content").map(content));
    let error = sample.error.map(|error| error.message);
    let mut repeat = Repeat {
        output: answer.filter(|_| error.is_none()).map(Into::into),
        error,
        ..Repeat::default()
    };
    for (scorer, score) in sample.scores.iter().flatten() {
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
    let item = Item {
        place: place.clone(),
        id: plain(&sample.id),
        prompt: Some(lines(&sample.input, &turn).into()),
        expected: Some(lines(&sample.target, &plain).into()),
        details: vec![("the choices", sample.choices.to_string().into())],
        tags: stream::tags(tags, &[&sample.metadata]),
        repeats: vec![repeat],
    };
    collector.add(item).map(drop).within(place)
}

/// A message's text, with the digest of each part that is none.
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

/// A score's value as Inspect's metrics read it, but for what they would count as 0 with a warning.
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
    header: &Value,
    path: &Path,
    digest: Digest,
) -> Result<Results> {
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
    let mut results = collector.finish(&path.display().to_string(), digest, "Inspect");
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
    for column in &mut results.columns {
        let is_own = |total: &&Value| {
            let (scorer, name) = (plain(&total["scorer"]), plain(&total["name"]));
            column.name == format!("{scorer}/{name}") || (column.name == name && name == scorer)
        };
        let reducer = |total: &Value| {
            text(&total["reducer"])
                .or_else(|| text(&eval["config"]["epochs_reducer"][0]))
                .filter(|it| it != "mean")
        };
        let own = totals["scores"].as_array().into_iter().flatten().filter(is_own);
        let Some(total) = own.min_by_key(|total| reducer(total).is_some()) else { continue };
        let mean = ["accuracy", "mean"]
            .into_iter()
            .find_map(|name| total["metrics"][name]["value"].as_f64());
        (column.reducer, column.aliases) =
            (reducer(total), vec![plain(&total["scorer"]), plain(&total["name"])]);
        column.reported.extend(mean.map(|mean| (column.name.clone(), mean)));
    }
    Ok(results)
}
