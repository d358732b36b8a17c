//! A samples file: one line for each document and filter.

use std::collections::{BTreeMap, HashMap};

use pairproof_canon::text::quoted;
use pairproof_canon::{Result, ensure, error};
use serde_json::{Value, json};

use super::summary::{LOSSES, Summary};
use crate::items::{Collector, Detail, Item, Repeat, Results, Role};
use crate::logs::format::{LogFile, LogOptions};
use crate::logs::stream::{self, plain};

/// One line's score on one metric.
struct Score<'a> {
    metric: &'a str,
    value: f64,
    /// The score's unit, if it is a loss.
    loss_unit: Option<&'static str>,
    /// The list that the score is the mean of, if any.
    list: Option<&'a [Value]>,
}

/// What all lines together say of a metric that is a list on each.
#[derive(Default)]
struct Lists {
    lines: f64,
    items: f64,
    sum_of_means: f64,
    sum_of_items: f64,
    has_numbers: bool,
}

pub(super) fn read(
    file: &LogFile,
    summary: &Summary,
    task: &str,
    options: &LogOptions<'_>,
) -> Result<Results> {
    let (mut collector, filters) = (Collector::new(options.wanted), summary.filters(task));
    let (mut lines_by_filter, mut lists) = (BTreeMap::new(), BTreeMap::new());
    let mut lines_by_document: HashMap<String, usize> = HashMap::new();
    let digest = stream::lines(options.open(&file.path)?, |place, row| {
        // Up to version 0.4.6 a line names no filter, and a document's lines follow the task's list.
        let filter = row["filter"].as_str().unwrap_or_else(|| {
            let seen = lines_by_document.entry(plain(&row["doc_id"])).or_default();
            *seen += 1;
            filters.get(*seen - 1).or(filters.last()).map_or("none", String::as_str)
        });
        *lines_by_filter.entry(filter.to_owned()).or_default() += 1;
        add(&mut collector, &mut lists, &row, filter, place, options.tags)
    })?;
    summary.check_complete(task, &lines_by_filter)?;
    let mut results = collector.finish(&file.origin, digest, "lm-eval");
    summary.describe(task, &mut results);
    lists.iter().for_each(|(column, lists)| settle_lists(&mut results, *column, lists));
    Ok(results)
}

/// A list is a score if it is of booleans, as IFEval's are, or if its numbers give the tool's
/// total. Other lists are what a total such as MCC is computed from.
fn settle_lists(results: &mut Results, at: usize, lists: &Lists) {
    let column = &mut results.columns[at];
    let gives = |mean: f64| column.reported.iter().any(|(_, total)| (total - mean).abs() < 1e-9);
    let is_by_item = gives(lists.sum_of_items / lists.items);
    let is_by_line = gives(lists.sum_of_means / lists.lines);
    let is_pair = ["f1,", "mcc,"].iter().any(|name| column.name.starts_with(name));
    let is_score = is_by_item || is_by_line || !(lists.has_numbers || is_pair);
    if is_by_item || is_by_line {
        column.aggregation = None;
    }
    for item in &mut results.items {
        if !is_score {
            item.repeats[0].set(at, f64::NAN);
        }
        if !is_score || (is_by_line && !is_by_item) {
            item.weights.retain(|(column, _)| *column != at);
        }
    }
}

/// A document has one line for each filter, and they make one repeat.
fn add(
    collector: &mut Collector<'_>,
    lists: &mut BTreeMap<usize, Lists>,
    row: &Value,
    filter: &str,
    place: &str,
    tags: &[&str],
) -> Result<()> {
    let id = row.get("doc_id").ok_or_else(|| error!("it has no `doc_id`"))?;
    let mut scored = Vec::new();
    for score in scores(row) {
        let column = collector.column(&format!("{},{filter}", score.metric))?;
        collector.columns[column].loss_unit = score.loss_unit;
        if let Some(list) = score.list {
            let all = lists.entry(column).or_default();
            all.lines += 1.0;
            all.items += list.len() as f64;
            all.sum_of_means += score.value;
            all.sum_of_items += score.value * list.len() as f64;
            all.has_numbers |= !list.iter().all(Value::is_boolean);
        }
        scored.push((column, score));
    }
    let Some(item) = collector.add(item(row, id, place, tags))? else { return Ok(()) };
    item.repeats.truncate(1);
    for (column, score) in scored {
        ensure!(
            item.repeats[0].score(column).is_none(), "`doc_id` {id} is there twice for the filter {}", quoted(filter);
            hint: "a samples file holds one run of one task"
        );
        item.repeats[0].set(column, score.value);
        item.weights.extend(score.list.map(|list| (column, list.len() as f64)));
    }
    Ok(())
}

/// What a line asked and answered, without its scores.
fn item(row: &Value, id: &Value, place: &str, tags: &[&str]) -> Item {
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
    let mut details = vec![
        match choices.is_empty() {
            true => Detail::new(
                "the stop strings or the token limit",
                Role::Other,
                json!(rest).to_string(),
            ),
            false => Detail::new("the choices", Role::Input, json!(rest).to_string()),
        },
        Detail::new("the further contexts", Role::Prompt, json!(contexts).to_string()),
    ];
    for (what, key, role) in [
        ("`doc_hash`", "doc_hash", Role::Other),
        ("`prompt_hash`", "prompt_hash", Role::Prompt),
        ("`target_hash`", "target_hash", Role::Other),
    ] {
        details.extend(row[key].as_str().map(|hash| Detail::new(what, role, hash)));
    }
    // An image or a sound is part of the document, and only a placeholder in the prompt.
    let has_media = prompt
        .and_then(Value::as_str)
        .is_some_and(|it| it.contains("<image") || it.contains("<audio"));
    details.extend(has_media.then(|| Detail::unchecked_input(plain(id))));
    let gold = target
        .parse()
        .ok()
        .and_then(|at: usize| choices.get(at))
        .filter(|_| choices.len() > 1 && contexts.is_empty());
    let error = failure(row, &choices);
    Item {
        place: place.to_owned(),
        id: plain(id),
        prompt: prompt.map(|prompt| plain(prompt).into()),
        expected: Some(gold.map_or(target.clone(), |gold| format!("{target}:{gold}")).into()),
        details,
        tags: stream::tags(tags, &[&row["doc"], &json!({"id": id})]),
        repeats: vec![Repeat {
            output: output(row, &choices, &requests).filter(|_| error.is_none()).map(Into::into),
            error,
            ..Repeat::default()
        }],
        ..Item::default()
    }
}

/// Reports likelihoods that are NaN or infinite. lm-eval would pick the first choice, and score that.
fn failure(row: &Value, choices: &[&str]) -> Option<String> {
    let responses = row["filtered_resps"].as_array().filter(|_| !choices.is_empty())?;
    let pairs = responses.iter().filter_map(Value::as_array);
    let likelihoods: Vec<f64> = pairs.filter_map(|pair| pair.first().map(number)).collect();
    let has_none = !likelihoods.is_empty() && likelihoods.iter().all(|it| it.is_infinite());
    (has_none || likelihoods.iter().any(|it| it.is_nan() || *it == f64::INFINITY))
        .then(|| "a log-likelihood is NaN or infinite".to_owned())
}

/// The line's scores. A metric that has only a total, such as BLEU, has texts here and no number.
fn scores(row: &Value) -> Vec<Score<'_>> {
    const OTHER: [&str; 7] =
        ["doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"];
    let names: Vec<&str> = match (&row["metrics"], row) {
        (Value::Array(names), _) => names.iter().filter_map(Value::as_str).collect(),
        // Older versions do not list the metrics.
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
            Score { metric: name, value: -sum / count / scale, loss_unit: Some(unit), list: None }
        },
    );
    let score = |metric| {
        let list = row[metric].as_array().map(Vec::as_slice).filter(|list| !list.is_empty());
        let mean = |list: &[Value]| list.iter().map(number).sum::<f64>() / list.len() as f64;
        Score { metric, value: list.map_or(number(&row[metric]), mean), loss_unit: None, list }
    };
    let plain = names.into_iter().filter(|name| LOSSES.iter().all(|loss| loss.0 != *name));
    plain.map(score).chain(loss).collect()
}

/// A value as a number, or NaN. lm-eval writes some numbers and booleans as strings.
fn number(value: &Value) -> f64 {
    let number = match value {
        Value::Bool(value) => Some(f64::from(*value)),
        Value::String(text) if text == "True" || text == "False" => Some(f64::from(text == "True")),
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    number.unwrap_or(f64::NAN)
}

/// Each request's arguments, which are objects with numbered keys or, in older versions, lists.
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
