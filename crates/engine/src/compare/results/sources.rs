//! Finding and reading each side's results, and matching their tasks.

use std::collections::HashSet;
use std::path::Path;

use pairproof_canon::text::{counted, grouped, listed, quoted};
use pairproof_canon::{Result, bail, ensure, files};
use pairproof_evidence::captured::{MAX_RECORDS, Measure, Policy};
use pairproof_import::{Choice, LogOptions, Logs, MAX_ROWS, Results, Scores, Table, Wanted};

use super::metrics;
use crate::compare::{CompareOptions, groups::Groups};
use crate::{Event, Observer, Side, Sides, tasks::MAX_TASKS};

/// The bytes of prompts and answers that are kept of one side's logs.
const TEXT_BYTES: usize = 12 << 20;

/// Results on disk.
pub(in crate::compare) enum Found {
    Table,
    Logs(Logs),
}

impl Found {
    /// The results that an argument names, unless it could be a model.
    pub(in crate::compare) fn at(path: &Path) -> Result<Option<Self>> {
        let is_weights = |extension: &std::ffi::OsStr| {
            ["gguf", "safetensors", "bin", "pt", "pth", "onnx"]
                .iter()
                .any(|it| extension.eq_ignore_ascii_case(it))
        };
        if !path.exists()
            || path.join("config.json").exists()
            || (!path.is_dir() && path.extension().is_some_and(is_weights))
        {
            return Ok(None);
        }
        Ok(Logs::find(path)?.map(Self::Logs).or((!path.is_dir()).then_some(Self::Table)))
    }
}

/// Both sides of each task, and a sentence on the tasks that were left out.
pub(super) fn read(
    found: &Sides<Found>,
    options: &CompareOptions,
    own: Option<&Policy>,
    groups: &Groups,
    observer: &dyn Observer,
) -> Result<(Vec<Sides<Results>>, Vec<String>)> {
    let (tags, paths) = (groups.columns(), Sides::new(|side| Path::new(&options.models[side])));
    let is_one_file = files::resolve(paths.baseline)? == files::resolve(paths.subject)?;
    let read = |side: Side, wanted: Wanted<'_>, like: Option<&Results>| -> Result<_> {
        let provider = match &options.providers[side] {
            Some(label) => Choice::Named(label),
            None if is_one_file => Choice::OfTwo(usize::from(side == Side::Subject)),
            None => Choice::Only,
        };
        let proceed = &|| !observer.is_cancelled();
        let all = match &found[side] {
            Found::Logs(logs) => logs.read(LogOptions {
                tasks: &options.tasks,
                tags: &tags,
                wanted,
                provider,
                proceed,
            }),
            Found::Table => {
                table(paths[side], options, own, like, &tags).map(|results| vec![results])
            }
        };
        observer.proceed()?;
        let all = all?;
        for results in &all {
            results.warnings.iter().for_each(|warning| observer.event(Event::Warning(warning)));
            ensure!(
                options.providers[side].is_none() || results.tool == "promptfoo",
                "`--provider` is for running models, or for a promptfoo file with several"; hint: "leave it out"
            );
        }
        Ok(all)
    };
    // One more than a pack holds shows that there are too many.
    let first = options.layout.limit.unwrap_or(usize::MAX).min(MAX_RECORDS + 1);
    let wanted = Wanted { first, ids: None, text_bytes: Some(TEXT_BYTES) };
    let baseline = read(Side::Baseline, wanted, None)?;
    // The subject's items may come in another order, so its first ones need not be the baseline's.
    let ids: Option<HashSet<String>> =
        (baseline.iter().any(|results| results.is_partial)).then(|| {
            baseline.iter().flat_map(|results| &results.items).map(|item| item.id.clone()).collect()
        });
    let subject = read(
        Side::Subject,
        Wanted { first: 2 * MAX_RECORDS, ids: ids.as_ref(), ..wanted },
        baseline.first(),
    )?;
    let is_itself = baseline.first().map(|it| &it.model) == subject.first().map(|it| &it.model);
    let was_chosen = options.providers != Sides::default();
    ensure!(!(is_one_file && is_itself && was_chosen), "both sides are the same provider"; hint: "name both, with `--baseline-provider` and `--subject-provider`");
    ensure!(!(options.is_one_file && is_itself), "{}", crate::compare::ONE_SIDE; hint: "name the subject too");
    if is_one_file && is_itself {
        observer.event(Event::Warning("The two sides are the same results."));
    }
    match_tasks(Sides { baseline, subject }, paths, options)
}

/// A subject's table must have the scores that the baseline has.
fn table(
    path: &Path,
    options: &CompareOptions,
    own: Option<&Policy>,
    like: Option<&Results>,
    tags: &[&str],
) -> Result<Results> {
    ensure!(options.tasks.is_empty(), "{}: a table has no tasks", path.display(); hint: "leave out `--task`");
    let table = Table::load(path, &Results::header_names(&options.layout), MAX_ROWS + 1)?;
    ensure!(
        table.row_count() <= MAX_ROWS,
        "{}: more than {} rows",
        path.display(),
        grouped(MAX_ROWS)
    );
    let (names, is_computed): (Vec<&str>, _) = match (own, options.metric.as_deref(), like) {
        (Some(policy), ..) => {
            let keys: Vec<_> = policy
                .metrics
                .iter()
                .filter_map(|metric| match metric.measure() {
                    Ok(Measure::Recorded { key, .. }) => Some(key),
                    _ => None,
                })
                .collect();
            (keys.clone(), keys.len() < policy.metrics.len())
        }
        (.., Some(like)) if like.tool == "table" || options.metric.is_none() => {
            (like.columns.iter().map(|column| &*column.name).collect(), like.columns.is_empty())
        }
        (_, Some(name), _) if metrics::is_scorer(name) && !table.has_column(name) => {
            (Vec::new(), true)
        }
        (_, name, _) => (Vec::from_iter(name), false),
    };
    let scores = match (is_computed, names.is_empty()) {
        (true, _) => Scores::Computed(&names),
        (false, false) => Scores::Named(&names),
        (false, true) => Scores::Any,
    };
    let mut results = Results::new(&table, &options.layout, scores, tags)?;
    // A header may be in any case, and the sides' metrics are matched by name.
    results
        .columns
        .iter_mut()
        .zip(names)
        .for_each(|(column, name)| column.aliases.push(name.to_owned()));
    Ok(results)
}

fn match_tasks(
    mut all: Sides<Vec<Results>>,
    paths: Sides<&Path>,
    options: &CompareOptions,
) -> Result<(Vec<Sides<Results>>, Vec<String>)> {
    // A file that was renamed has lost its task, and its records will show whether it is the same.
    let is_one = all.baseline.len() == 1 && all.subject.len() == 1;
    let is_same = |one: &Results, other: &Results| is_one || one.task == other.task;
    let mut omissions =
        Vec::from_iter(all.baseline.iter().chain(&all.subject).flat_map(|it| it.omissions.clone()));
    omissions.sort();
    omissions.dedup();
    for side in Side::BOTH {
        let is_alone = |own: &&Results| !all[side.other()].iter().any(|other| is_same(own, other));
        // These names go into the evidence, which holds no local path.
        let file = |it: &Results| {
            Path::new(&it.origin).file_name().unwrap_or_default().display().to_string()
        };
        let alone = Vec::from_iter(
            all[side].iter().filter(is_alone).map(|it| it.task.clone().unwrap_or_else(|| file(it))),
        );
        let count = counted(alone.len(), "task");
        ensure!(
            alone.is_empty() || options.intersect,
            "{} has {count} that {} lacks: {}", paths[side].display(), paths[side.other()].display(), listed(&alone);
            hint: "choose with `--task`, or compare those that both have with `--intersect`"
        );
        omissions.extend((!alone.is_empty()).then(|| {
            format!("`--intersect` left out {count} that only the {side} has: {}.", listed(&alone))
        }));
    }
    let mut tasks = Vec::new();
    for baseline in all.baseline {
        let at = all.subject.iter().position(|subject| is_same(&baseline, subject));
        tasks.extend(at.map(|at| Sides { baseline, subject: all.subject.remove(at) }));
    }
    ensure!(!tasks.is_empty(), "the sides have no task in common");
    if let Some(name) = options.metric.as_deref().filter(|_| tasks.len() > 1) {
        let known: Vec<_> = tasks
            .iter()
            .flat_map(|task| &task.baseline.columns)
            .map(|it| it.name.clone())
            .collect();
        let has_it = |task: &Sides<Results>| {
            task.baseline.columns.iter().any(|column| metrics::is_named(column, name))
        };
        let without = Vec::from_iter(
            tasks.iter().filter(|task| !has_it(task)).filter_map(|task| task.baseline.task.clone()),
        );
        ensure!(without.is_empty() || options.tasks.is_empty(), "there is no metric {} in {}", quoted(name), listed(&without); hint: "check `--task` and `--metric`");
        omissions.extend((!without.is_empty()).then(|| {
            format!(
                "`--metric` left out {} without it: {}.",
                counted(without.len(), "task"),
                listed(&without)
            )
        }));
        tasks.retain(has_it);
        if tasks.is_empty() {
            bail!("no task has a metric {}; the metrics are {}", quoted(name), listed(known); hint: "check `--metric`");
        }
    }
    ensure!(tasks.len() <= MAX_TASKS, "there are more than {MAX_TASKS} tasks"; hint: "choose some with `--task`");
    Ok((tasks, omissions))
}

/// The models' names if they tell the sides apart, or else the files', with their folders' if need be.
pub(super) fn labels(results: Sides<&Results>, options: &CompareOptions) -> Sides<String> {
    let last = |side: Side, count: usize| {
        let parts: Vec<_> =
            Path::new(&options.models[side]).iter().map(|it| it.to_string_lossy()).collect();
        parts[parts.len().saturating_sub(count)..].join("/")
    };
    let models = results.map(|results| results.model.clone()).both();
    let mut candidates = models.into_iter().chain([Sides::new(|side| last(side, 1))]);
    candidates
        .find(|names| names.baseline != names.subject)
        .unwrap_or_else(|| Sides::new(|side| last(side, 2)))
}
