//! promptfoo: one JSON document, with a row for each test, prompt, provider and repeat.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::LogOptions;
use super::stream::{self, plain};
use crate::items::{Collector, Item, Repeat, Results, Wanted};

/// The `failureReason` of a row whose provider failed. A failed assertion sets `error` too.
const ERRORED: u8 = 2;
const MAX_COLUMNS: usize = 64;
/// The most characters of a description that an id holds.
const NAME_LENGTH: usize = 100;

/// Which of a file's providers is a side.
#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    /// The only one.
    Only,
    /// The one with this label.
    Named(&'a str),
    /// The first or the second of two.
    OfTwo(usize),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    prompt_idx: usize,
    #[serde(default)]
    prompt: Value,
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
    grading_result: Option<serde::de::IgnoredAny>,
}

/// The rows of one prompt and one provider.
struct Cell<'a> {
    collector: Collector<'a>,
    /// For each item, ever longer names for it.
    names: Vec<[String; 3]>,
}

/// One task for each prompt.
pub(super) fn read(path: &Path, options: &LogOptions<'_>) -> Result<Vec<Results>> {
    // An item's id is known only once all are, so none can be left out by it.
    let wanted =
        Wanted { text_bytes: options.wanted.text_bytes.map(|bytes| bytes / 2), ..Wanted::ALL };
    let mut cells = BTreeMap::new();
    let (kept, digest) = stream::rows(
        options.open(path)?,
        &["results", "results"],
        &["prompts", "metadata"],
        |number, row: Row| {
            ensure!(
                row.prompt_idx < MAX_COLUMNS,
                "more than {MAX_COLUMNS} pairs of a prompt and a provider"
            );
            let cell = cells
                .entry(row.prompt_idx)
                .or_insert_with(|| Cell { collector: Collector::new(wanted), names: Vec::new() });
            let place = format!("result {number}");
            cell.add(row, &place, options.tags).within(&place)
        },
    )?;
    let kept = Value::Object(kept);
    let prompts = kept["prompts"].as_array().filter(|_| !cells.is_empty());
    let prompts = prompts.ok_or_else(|| error!("it has no `results.prompts` or no rows"; hint: "write it with `promptfoo eval -o FILE.json`"))?;
    let provider = choose(prompts, options.provider)?;
    let own: Vec<_> =
        prompts.iter().enumerate().filter(|(_, prompt)| prompt["provider"] == provider).collect();
    let is_twice = |(at, (_, prompt)): (usize, &(usize, &Value))| {
        own[..at]
            .iter()
            .any(|(_, other)| other["raw"] == prompt["raw"] && other["label"] == prompt["label"])
    };
    ensure!(!own.iter().enumerate().any(is_twice), "two of its providers are called {}", quoted(provider); hint: "give each a `label`, and run it again");
    let task = |(number, (at, prompt)): (usize, &(usize, &Value))| {
        let cell = cells
            .remove(at)
            .ok_or_else(|| stream::cut_short(format!("{} has no rows", quoted(provider))))?;
        let mut results = cell.finish(path, digest, &prompt["metrics"])?;
        results.task = (own.len() > 1).then(|| format!("prompt-{}", number + 1));
        results.model = Some(provider.to_owned());
        results.version = kept["metadata"]["promptfooVersion"].as_str().map(str::to_owned);
        Ok(results)
    };
    own.iter().enumerate().map(task).collect()
}

fn choose<'a>(prompts: &'a [Value], choice: Choice<'_>) -> Result<&'a str> {
    let mut labels: Vec<&str> = Vec::new();
    for label in prompts.iter().filter_map(|prompt| prompt["provider"].as_str()) {
        labels.extend((!labels.contains(&label)).then_some(label));
    }
    match (choice, &labels[..]) {
        (Choice::Only, [only]) => Ok(only),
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
            .map_or(row.error.is_some() && row.grading_result.is_none(), |it| it == ERRORED);
        let mut repeat = Repeat {
            output: row.response.get("output").map(|output| plain(output).into()),
            error: is_error.then(|| row.error.unwrap_or("the provider failed".to_owned())),
            ..Repeat::default()
        };
        let own = [("success", Some(f64::from(row.success))), ("score", row.score)];
        let named = row.named_scores.iter().map(|(name, score)| (named_column(name), *score));
        for (name, score) in
            own.map(|(name, score)| (name.to_owned(), score)).into_iter().chain(named)
        {
            repeat.set(self.collector.column(&name)?, score.unwrap_or(f64::NAN));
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
                ("the variables", variables.to_string().into()),
                ("the assertions", assertions.to_string().into()),
            ],
            tags: stream::tags(tags, &[&test["metadata"], variables]),
            repeats: vec![repeat],
        })?;
        self.names.extend((self.names.len() < self.collector.items.len()).then_some(names));
        Ok(())
    }

    fn finish(self, path: &Path, digest: Digest, totals: &Value) -> Result<Results> {
        let mut results = self.collector.finish(&path.display().to_string(), digest, "promptfoo");
        let mut uses: HashMap<(usize, &str), usize> = HashMap::new();
        for (length, name) in self.names.iter().flat_map(|names| names.iter().enumerate()) {
            *uses.entry((length, name)).or_default() += 1;
        }
        for (item, names) in results.items.iter_mut().zip(&self.names) {
            let unique =
                names.iter().enumerate().find(|(length, name)| uses[&(*length, &***name)] == 1);
            unique.map_or(&names[2], |(_, name)| name).clone_into(&mut item.id);
        }
        // Its totals are sums. Errors count as tests, but not towards a named score.
        let total = |key: &str| totals[key].as_f64();
        let count: f64 = ["testPassCount", "testFailCount", "testErrorCount"]
            .into_iter()
            .filter_map(total)
            .sum();
        let rows: usize = results.items.iter().map(|item| item.repeats.len()).sum();
        if (rows as f64) < count {
            return Err(stream::cut_short(format!("it has {rows} of {count} results")));
        }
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
            column.higher_is_better = Some(true);
        }
        Ok(results)
    }
}

/// An assertion's `metric` may have the name of one of a row's own scores.
fn named_column(name: &str) -> String {
    if ["success", "score"].contains(&name) { format!("named/{name}") } else { name.to_owned() }
}

/// An assertion for people. There is no target, and values are logged with their placeholders.
fn check(assertion: &Value, variables: &Value) -> String {
    let value = assertion.get("value").map(plain).unwrap_or_default();
    let variable =
        value.strip_prefix("{{").and_then(|rest| variables.get(rest.strip_suffix("}}")?.trim()));
    format!("{} {}", plain(&assertion["type"]), variable.map_or(value.clone(), plain))
        .trim_end()
        .to_owned()
}
