//! A comparison of scores that already exist, in one table for each side.

use std::collections::HashMap;
use std::path::Path;

use pairproof_canon::json::{Map, Value};
use pairproof_canon::text::{counted, grouped, listed, quoted, shortened};
use pairproof_canon::{Context, Result, bail, ensure};
use pairproof_evidence::captured::{self, Case, CaseSet, MAX_RECORDS, Measure, Policy};
use pairproof_evidence::captured::{Provenance, Record, Run, Source};
use pairproof_import::{Item, Results, Table};

use super::folder::{Written, captured_request};
use super::{CompareOptions, groups::Groups, policy::PolicyDraft};
use crate::{Event, Observer, Side, Sides};

/// The most rows of one file, repeats included.
const MAX_ROWS: usize = 1_000_000;
/// The key of a record's context that says how many rows were averaged, if more than one.
pub(crate) const REPEATS: &str = "repeats";

/// Whether an argument names a file of results rather than a model.
pub(super) fn is_table(argument: &Path) -> bool {
    let is_weights = |extension: &std::ffi::OsStr| {
        ["gguf", "safetensors", "bin", "pt", "pth", "onnx"]
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it))
    };
    argument.exists() && !argument.is_dir() && !argument.extension().is_some_and(is_weights)
}

/// Reads and pairs both tables, and returns the files of the captured request.
pub(super) fn request(options: &CompareOptions, observer: &dyn Observer) -> Result<Written> {
    refuse_model_flags(options)?;
    let own = options.own_policy()?.map(|draft| draft.provisional()).transpose()?;
    let groups = Groups::new(options, own.as_ref())?;
    let tables = Sides::try_new(|side| load(options, side, observer))?;
    let read = |side: Side, columns: &[&str]| {
        Results::new(&tables[side], &options.layout, columns, &groups.columns())
    };
    let named: Vec<&str> = match &own {
        Some(policy) => recorded(policy)?.into_iter().map(|(key, _)| key).collect(),
        None => options.metric.as_deref().into_iter().collect(),
    };
    let baseline = read(Side::Baseline, &named)?;
    let subject =
        read(Side::Subject, &baseline.columns.iter().map(String::as_str).collect::<Vec<_>>())?;
    let results = Sides { baseline, subject };
    Side::BOTH
        .iter()
        .flat_map(|side| &results[*side].warning)
        .for_each(|it| observer.event(Event::Warning(it)));

    let pairs = pair(&results, options)?;
    let cases = pairs.iter().map(|pair| case(*pair, &groups).within(&pair.baseline.place));
    let cases = cases.collect::<Result<Vec<_>>>()?;
    let digest = CaseSet::new(cases.clone())?.digest()?;
    let policy = match own {
        Some(policy) => policy,
        None => {
            let scores =
                pairs.iter().flat_map(|pair| [pair.baseline.scores[0], pair.subject.scores[0]]);
            let mut draft =
                PolicyDraft::for_scores(&results.baseline.columns[0], scores.flatten(), options)?;
            draft.pin_cases(digest);
            draft.provisional()?
        }
    };
    super::check_cases(&policy, &groups, &cases.iter().collect::<Vec<_>>(), digest, options)?;

    let (scores, labels) = (recorded(&policy)?, labels(options));
    let runs = Sides::try_new(|side| -> Result<_> {
        let records =
            pairs.iter().zip(&cases).map(|(pair, case)| record(pair[side], case, &scores));
        Ok(Run {
            // Nothing is known of the model but these results.
            artifact_digest: Some(tables[side].digest),
            format: Default::default(),
            records: records.collect(),
            run_id: labels[side].parse().or_else(|_| side.name().parse())?,
            score_provenance: scores.iter().map(|(key, it)| (*key, (*it).clone())).collect(),
            service_identity: None,
            source: source()?,
            source_digest: Some(tables[side].digest),
        })
    })?;
    captured_request(&runs, &policy)
}

/// Where scores from a table are said to come from.
pub(super) fn source() -> Result<Source> {
    Ok(Source { name: "table".parse()?, version: "1".parse()? })
}

fn refuse_model_flags(options: &CompareOptions) -> Result<()> {
    let layout = &options.layout;
    let given = [
        ("--data", options.data.is_some()),
        ("--prompt", layout.prompt.is_some()),
        ("--target", layout.target.is_some()),
        ("--shots", layout.shots > 0),
        ("--chat", options.chat),
        ("--stop", !options.stop.is_empty()),
        ("--max-tokens", options.max_tokens.is_some()),
        ("--provider", options.providers != Sides::default()),
        ("--runtime-image", options.runtime.is_given()),
    ];
    if let Some((flag, _)) = given.iter().find(|(_, is_given)| *is_given) {
        bail!("`{flag}` is for running models, and these sides are results"; hint: "leave it out");
    }
    Ok(())
}

fn load(options: &CompareOptions, side: Side, observer: &dyn Observer) -> Result<Table> {
    let path = Path::new(&options.models[side]);
    let table = Table::load(path, &Results::header_names(&options.layout), MAX_ROWS + 1)?;
    ensure!(
        table.row_count() <= MAX_ROWS,
        "{}: more than {} rows",
        path.display(),
        grouped(MAX_ROWS)
    );
    table.warning.iter().for_each(|warning| observer.event(Event::Warning(warning)));
    observer.proceed().map(|()| table)
}

/// Each metric's column, and where its scores must come from.
fn recorded(policy: &Policy) -> Result<Vec<(&str, &Provenance)>> {
    let column = |metric| match captured::Metric::measure(metric)? {
        Measure::Recorded { key, provenance } => Ok((key, provenance)),
        _ => bail!(
            "{metric} has to be computed, and these sides are scores";
            hint: "give it the kind `recorded`, with its column as `score_key`"
        ),
    };
    policy.metrics.iter().map(column).collect()
}

fn pair<'a>(results: &'a Sides<Results>, options: &CompareOptions) -> Result<Vec<Sides<&'a Item>>> {
    let by_id: Sides<HashMap<&str, &Item>> =
        Sides::new(|side| results[side].items.iter().map(|item| (&*item.id, item)).collect());
    let wanted = options.layout.limit.unwrap_or(usize::MAX);
    for side in Side::BOTH {
        let ids = results[side].items.iter().map(|item| &*item.id);
        let alone: Vec<_> = ids.filter(|id| !by_id[side.other()].contains_key(id)).collect();
        let [here, there] =
            [side, side.other()].map(|side| Path::new(&options.models[side]).display());
        ensure!(
            alone.is_empty(), "{here} has {} that {there} lacks: {}", counted(alone.len(), "id"), listed(alone);
            hint: "both sides need the same ids; a record without a result keeps its row, with an empty score"
        );
    }
    ensure!(
        by_id.baseline.len().min(wanted) <= MAX_RECORDS,
        "there are {}, and a pack holds {}", counted(by_id.baseline.len(), "record"), grouped(MAX_RECORDS);
        hint: "pass `--limit {MAX_RECORDS}`"
    );
    let pair =
        |baseline: &'a Item| Some(Sides { baseline, subject: *by_id.subject.get(&*baseline.id)? });
    Ok(results.baseline.items.iter().take(wanted).filter_map(pair).collect())
}

/// Text or a tag that only one file has serves both. What both have must agree.
fn case(pair: Sides<&Item>, groups: &Groups) -> Result<Case> {
    let shared = |what: &str, values: Sides<Option<&String>>| match values.both() {
        Some(Sides { baseline, subject }) if baseline != subject => bail!(
            "{what} is {} here, and {} at {}", quoted(baseline), quoted(subject), pair.subject.place;
            hint: "an id must stand for the same record on both sides"
        ),
        _ => Ok::<_, crate::Error>(values.baseline.or(values.subject).cloned()),
    };
    let mut tags = Map::default();
    for column in groups.columns() {
        if let Some(value) = shared(&quoted(column), pair.map(|item| item.tags.get(column)))? {
            tags.insert(column, value);
        }
    }
    let value = |text: Option<String>| text.map_or(Value::Null, Value::String);
    Ok(Case {
        expected: value(shared("the expected answer", pair.map(|item| item.expected.as_ref()))?),
        id: pair.baseline.id.parse().within("its id")?,
        input: value(shared("the prompt", pair.map(|item| item.prompt.as_ref()))?),
        metadata: groups.metadata(&tags)?,
    })
}

fn record(item: &Item, case: &Case, columns: &[(&str, &Provenance)]) -> Record {
    let scores = columns.iter().zip(&item.scores);
    let repeats =
        (item.repeats > 1).then(|| (REPEATS, Value::Number((item.repeats as u64).into())));
    let is_blank = item.scores.iter().all(Option::is_none);
    Record {
        context: Value::object(repeats),
        error: (item.error.as_deref().or(is_blank.then_some("no score")))
            .map(|error| shortened(error, 4000).into_owned()),
        expected: case.expected.clone(),
        id: case.id.clone(),
        input: case.input.clone(),
        likelihood: None,
        metadata: case.metadata.clone(),
        output: item.output.clone().map_or(Value::Null, Value::String),
        scores: scores.filter_map(|((key, _), score)| Some((*key, (*score)?.into()))).collect(),
    }
}

/// The files' names, with their folders' if that is all that tells them apart.
fn labels(options: &CompareOptions) -> Sides<String> {
    let last = |side: Side, count: usize| {
        let parts: Vec<_> =
            Path::new(&options.models[side]).iter().map(|it| it.to_string_lossy()).collect();
        parts[parts.len().saturating_sub(count)..].join("/")
    };
    let names = Sides::new(|side| last(side, 1));
    if names.baseline == names.subject { Sides::new(|side| last(side, 2)) } else { names }
}
