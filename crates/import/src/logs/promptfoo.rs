//! promptfoo: one JSON document, with a row for each test, prompt, provider and repeat.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pairproof_canon::text::{counted, listed, quoted};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::format::{Choice, Format, LogFile, LogOptions};
use super::stream::{self, plain};
use crate::items::{Collector, Column, Detail, Item, Repeat, Results, Role, Wanted};

/// The `failureReason` of a row whose provider failed. A failed assertion sets `error` too.
const ERRORED: u8 = 2;
const MAX_COLUMNS: usize = 64;
/// The most characters of a description that an id holds.
const NAME_LENGTH: usize = 100;

/// How a grader's failure begins in the versions that do not mark it.
const GRADER_FAILURES: [&str; 4] = [
    "API call error",
    "API error",
    "Could not extract JSON from",
    "Could not perform remote grading",
];

/// The assertions that any answer can pass.
const BLIND_ASSERTIONS: [&str; 2] = ["cost", "latency"];

pub(super) struct Promptfoo;

impl Format for Promptfoo {
    fn signs(&self) -> &'static [&'static [&'static str]] {
        &[&["evalId", "results"], &["results", "config", "shareableUrl"]]
    }

    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>> {
        let options = options.for_one_of(files.len());
        let tasks = files.iter().map(|file| read(file, &options).within(&file.origin));
        Ok(tasks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    prompt_idx: Option<usize>,
    #[serde(default)]
    prompt: Value,
    #[serde(default)]
    test_case: Value,
    #[serde(default)]
    vars: Value,
    #[serde(default)]
    response: Value,
    success: bool,
    score: Option<f64>,
    #[serde(default)]
    named_scores: BTreeMap<String, Option<f64>>,
    failure_reason: Option<u8>,
    error: Option<String>,
    #[serde(default)]
    grading_result: Value,
}

/// The rows of one prompt and one provider.
struct Cell<'a> {
    collector: Collector<'a>,
    /// For each item, three candidate ids, from the least specific to the most.
    names: Vec<[String; 3]>,
    /// Each option of grading that some test has, with all of its values.
    grading: BTreeMap<String, BTreeSet<String>>,
    /// How many rows are left out, since no assertion looks at their answer.
    unchecked: usize,
    /// Whether the rows are a red team's, whose named scores are the shares of attacks withstood.
    is_red_team: bool,
}

/// Reads a file as one task for each prompt.
fn read(file: &LogFile, options: &LogOptions<'_>) -> Result<Vec<Results>> {
    // Ids are settled only after all items are read, so items cannot be filtered by id here.
    let wanted =
        Wanted { text_bytes: options.wanted.text_bytes.map(|bytes| bytes / 2), ..Wanted::ALL };
    let mut cells = BTreeMap::new();
    let (kept, digest) = stream::rows(
        options.open(&file.path)?,
        &["results", "results"],
        &["prompts", "metadata", "version"],
        |number, row: Row| {
            let column = row.prompt_idx.ok_or_else(old_version)?;
            ensure!(
                column < MAX_COLUMNS,
                "more than {MAX_COLUMNS} pairs of a prompt and a provider"
            );
            let cell = cells.entry(column).or_insert_with(|| Cell {
                collector: Collector::new(wanted),
                names: Vec::new(),
                grading: BTreeMap::new(),
                unchecked: 0,
                is_red_team: false,
            });
            let place = format!("result {number}");
            cell.add(row, &place, options.tags).within(&place)
        },
    )?;
    let kept = Value::Object(kept);
    if kept["prompts"].is_null() && kept["version"].as_u64().is_some_and(|version| version < 3) {
        return Err(old_version());
    }
    let prompts = kept["prompts"].as_array().filter(|_| !cells.is_empty());
    let prompts = prompts.ok_or_else(|| error!("it has no `results.prompts` or no rows"; hint: "write it with `promptfoo eval -o FILE.json`"))?;
    let provider = choose(prompts, options.provider)?;
    let mut own: Vec<_> =
        prompts.iter().enumerate().filter(|(_, prompt)| prompt["provider"] == provider).collect();
    let is_twice = |(at, (_, prompt)): (usize, &(usize, &Value))| {
        own[..at]
            .iter()
            .any(|(_, other)| other["raw"] == prompt["raw"] && other["label"] == prompt["label"])
    };
    ensure!(!own.iter().enumerate().any(is_twice), "two of its providers are called {}", quoted(provider); hint: "give each a `label`, and run it again");
    let side_by_prompt = match options.provider {
        Choice::OfTwo(side) if prompts.len() == 2 && own.len() == 2 => Some(side),
        _ => None,
    };
    own = side_by_prompt.map_or(own.clone(), |side| vec![own[side]]);
    let task = |(number, (at, prompt)): (usize, &(usize, &Value))| {
        let cell = cells
            .remove(at)
            .ok_or_else(|| stream::cut_short(format!("{} has no rows", quoted(provider))))?;
        let mut results = cell.finish(file, digest, &prompt["metrics"])?;
        results.task = (own.len() > 1).then(|| format!("prompt-{}", number + 1));
        results.is_one_of_two_prompts = side_by_prompt.is_some();
        results.model = Some(match side_by_prompt {
            Some(side) => format!("{provider}, prompt {}", side + 1),
            None => provider.to_owned(),
        });
        results.version = kept["metadata"]["promptfooVersion"].as_str().map(str::to_owned);
        Ok(results)
    };
    own.iter().enumerate().map(task).collect()
}

fn old_version() -> pairproof_canon::Error {
    error!(
        "it is in an old version of promptfoo's output, before version 3";
        hint: "run it again with a current promptfoo"
    )
}

/// Why a grader gave no grade, if one did not. promptfoo counts that as a failed assertion.
fn grader_failure(result: &Value) -> Option<String> {
    let reason = result["reason"].as_str().unwrap_or_default();
    let has_failed = result["metadata"]["graderError"] == true
        || GRADER_FAILURES.iter().any(|start| reason.starts_with(start));
    match has_failed {
        true => Some(format!("the grader failed: {reason}")),
        false => result["componentResults"].as_array()?.iter().find_map(grader_failure),
    }
}

fn choose<'a>(prompts: &'a [Value], choice: Choice<'_>) -> Result<&'a str> {
    let mut labels: Vec<&str> = Vec::new();
    for label in prompts.iter().filter_map(|prompt| prompt["provider"].as_str()) {
        labels.extend((!labels.contains(&label)).then_some(label));
    }
    match (choice, &labels[..]) {
        (Choice::Only, [only]) => Ok(only),
        (Choice::OfTwo(_), [first, second]) if looks_swapped(first, second) => bail!(
            "the first provider would be the baseline, but its providers are {}", listed(&labels);
            hint: "choose with `--baseline-provider` and `--subject-provider`"
        ),
        (Choice::OfTwo(at), [_, _]) => Ok(labels[at]),
        (Choice::OfTwo(_), [only]) => Ok(only),
        (Choice::Named(name), _)
            if let Some(label) = labels.iter().find(|label| **label == name) =>
        {
            Ok(label)
        }
        _ => {
            bail!("its providers are {}", listed(&labels); hint: "choose with `--baseline-provider` and `--subject-provider`")
        }
    }
}

fn looks_swapped(first: &str, second: &str) -> bool {
    let has = |label: &str, words: &[&str]| {
        label.to_lowercase().split(|it: char| !it.is_alphanumeric()).any(|it| words.contains(&it))
    };
    let (old, new) = (["baseline", "control", "old"], ["candidate", "new", "subject"]);
    (has(second, &old) && !has(first, &old)) || (has(first, &new) && !has(second, &new))
}

impl Cell<'_> {
    /// A row's own id is random and its `testIdx` a position, so a test is known by what it says.
    fn add(&mut self, row: Row, place: &str, tags: &[&str]) -> Result<()> {
        let test = &row.test_case;
        let (variables, assertions) = (test.get("vars").unwrap_or(&row.vars), &test["assert"]);
        let short = |value: Value| format!("{:.12}", Digest::of(value.to_string()).hex());
        let (by_variables, by_all) =
            (short(json!(variables)), short(json!([test["description"], variables, assertions])));
        let described = test["description"]
            .as_str()
            .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let names = match described.filter(|text| !text.is_empty()) {
            Some(text) => ["".to_owned(), format!(" #{by_variables}"), format!(" #{by_all}")]
                .map(|end| format!("{text:.NAME_LENGTH$}{end}")),
            None => [&by_variables, &by_variables, &by_all].map(|digits| format!("#{digits}")),
        };
        // Versions without `failureReason` grade whatever did not fail.
        let is_error = row
            .failure_reason
            .map_or(row.error.is_some() && row.grading_result.is_null(), |it| it == ERRORED);
        let checks = assertions.as_array().into_iter().flatten().map(|it| plain(&it["type"]));
        let results = row.grading_result["componentResults"].as_array().into_iter().flatten();
        let mut checks = checks.chain(results.map(|it| plain(&it["assertion"]["type"]))).peekable();
        let cannot_fail =
            checks.peek().is_some() || is_error || (row.success && row.named_scores.is_empty());
        if row.grading_result["reason"] == "No assertions"
            || (cannot_fail && checks.all(|kind| BLIND_ASSERTIONS.contains(&&*kind)))
        {
            self.unchecked += 1;
            return Ok(());
        }
        let mut repeat = Repeat {
            output: row.response.get("output").map(|output| plain(output).into()),
            error: (is_error.then(|| row.error.unwrap_or("the provider failed".to_owned())))
                .or_else(|| grader_failure(&row.grading_result)),
            is_cut_off: row.response["finishReason"] == "length",
            ..Repeat::default()
        };
        let own = [("success", Some(f64::from(row.success))), ("score", row.score)];
        let named = row.named_scores.iter().map(|(name, score)| (named_column(name), *score));
        for (name, score) in
            own.map(|(name, score)| (name.to_owned(), score)).into_iter().chain(named)
        {
            repeat.set(self.collector.column(&name)?, score.unwrap_or(f64::NAN));
        }
        let is_attack = |it: &Value| plain(&it["type"]).starts_with("promptfoo:redteam:");
        self.is_red_team |= assertions.as_array().is_some_and(|all| all.iter().any(is_attack));
        let mut grading = BTreeMap::new();
        stream::flatten("threshold", &test["threshold"], &mut grading);
        for option in ["provider", "rubricPrompt", "factuality", "transform"] {
            stream::flatten(&format!("options.{option}"), &test["options"][option], &mut grading);
        }
        // The options of a grader's provider may hold its key, which must not reach the evidence.
        let is_safe = |name: &str| [".id", ".model"].iter().any(|end| name.ends_with(end));
        grading.retain(|name, _| !name.starts_with("options.provider.") || is_safe(name));
        for (name, value) in grading {
            self.grading.entry(name).or_default().insert(value);
        }
        let checks: Vec<_> =
            assertions.as_array().into_iter().flatten().map(|it| check(it, variables)).collect();
        self.collector.add(Item {
            place: place.to_owned(),
            id: by_all,
            // A row that failed before its prompt was rendered has none.
            prompt: row.prompt["raw"]
                .as_str()
                .filter(|raw| !(is_error && raw.is_empty()))
                .map(Into::into),
            expected: Some(checks.join("\n").into()),
            details: vec![
                Detail::new("the variables", Role::Other, variables.to_string()),
                Detail::new("the assertions", Role::Other, assertions.to_string()),
            ],
            tags: stream::tags(tags, &[&test["metadata"], variables]),
            repeats: vec![repeat],
            ..Item::default()
        })?;
        self.names.extend((self.names.len() < self.collector.items.len()).then_some(names));
        Ok(())
    }

    fn finish(self, file: &LogFile, digest: Digest, totals: &Value) -> Result<Results> {
        let mut results = self.collector.finish(&file.origin, digest, "promptfoo");
        let mut uses: HashMap<(usize, &str), usize> = HashMap::new();
        for (length, name) in self.names.iter().flat_map(|names| names.iter().enumerate()) {
            *uses.entry((length, name)).or_default() += 1;
        }
        for (item, names) in results.items.iter_mut().zip(&self.names) {
            let unique =
                names.iter().enumerate().find(|(length, name)| uses[&(*length, &***name)] == 1);
            unique.map_or(&names[2], |(_, name)| name).clone_into(&mut item.id);
        }
        // promptfoo's totals are sums. Errors count as tests, but not towards a named score.
        let total = |key: &str| totals[key].as_f64();
        let count: f64 = ["testPassCount", "testFailCount", "testErrorCount"]
            .into_iter()
            .filter_map(total)
            .sum();
        let rows =
            self.unchecked + results.items.iter().map(|item| item.repeats.len()).sum::<usize>();
        if (rows as f64) < count {
            return Err(stream::cut_short(format!("it has {rows} of {count} results")));
        }
        ensure!(
            self.unchecked < rows, "its tests have no assertions on what was answered, so its answers were never scored";
            hint: "give each test an `assert`, and run it again"
        );
        results.warnings.extend((self.unchecked > 0).then(|| {
            format!(
                "has {} without any assertion on the answer. They cannot fail, and are left out.",
                counted(self.unchecked, "row")
            )
        }));
        let joined = |(name, values)| (name, Vec::from_iter(values).join(", "));
        let grading: BTreeMap<_, _> = self.grading.into_iter().map(joined).collect();
        for column in &mut results.columns {
            let name = column.name.strip_prefix("named/").unwrap_or(&column.name);
            let weight = totals["namedScoreWeights"][name]
                .as_f64()
                .or(totals["namedScoresCount"][name].as_f64());
            let mean = match &*column.name {
                "success" => total("testPassCount").map(|sum| sum / count),
                "score" => total("score").map(|sum| sum / count),
                _ => totals["namedScores"][name]
                    .as_f64()
                    .zip(weight)
                    .map(|(sum, weight)| sum / weight),
            };
            column.reported.extend(
                mean.filter(|mean| mean.is_finite()).map(|mean| (column.name.clone(), mean)),
            );
            // The direction of an assertion's `metric` is unknown, since the test's author defines it.
            let is_own = ["success", "score"].contains(&&*column.name);
            column.higher_is_better = (is_own || self.is_red_team).then_some(true);
            column.grading = Some(grading.clone());
        }
        // promptfoo lists `derivedMetrics` among the totals of named scores, but in no row.
        for (name, total) in totals["namedScores"].as_object().into_iter().flatten() {
            if results.columns.iter().all(|column| column.name != named_column(name)) {
                results
                    .other_totals
                    .extend(total.as_f64().map(|it| Column::total(name.clone(), it, None)));
            }
        }
        Ok(results)
    }
}

/// The column of an assertion's `metric`, prefixed if the name clashes with a row's own scores.
fn named_column(name: &str) -> String {
    if ["success", "score"].contains(&name) { format!("named/{name}") } else { name.to_owned() }
}

/// An assertion as readable text. promptfoo has no target, and logs values with their placeholders.
fn check(assertion: &Value, variables: &Value) -> String {
    let value = assertion.get("value").map(plain).unwrap_or_default();
    let variable =
        value.strip_prefix("{{").and_then(|rest| variables.get(rest.strip_suffix("}}")?.trim()));
    format!("{} {}", plain(&assertion["type"]), variable.map_or(value.clone(), plain))
        .trim_end()
        .to_owned()
}
