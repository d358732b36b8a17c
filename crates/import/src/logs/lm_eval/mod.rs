//! lm-evaluation-harness: one `samples_TASK_TIME.jsonl` for each task, beside `results_TIME.json`.

mod samples;
mod summary;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Context, Result, ensure, files};

use self::summary::Summary;
use super::format::{Format, LogFile, LogOptions, NO_TOTALS};
use super::stream;
use crate::Results;

pub(super) struct LmEval;

impl Format for LmEval {
    fn signs(&self) -> &'static [&'static [&'static str]] {
        &[&["doc_id", "resps"], &["results", "configs"], &["results", "group_subtasks"]]
    }

    fn claims(&self, path: &Path, _start: &[u8]) -> bool {
        summary_of(path).is_some()
    }

    fn companions(&self, file: &LogFile) -> Result<Vec<PathBuf>> {
        if !is_summary(file) {
            return Ok(Vec::new());
        }
        let folder = files::parent(&file.path);
        let beside = std::fs::read_dir(folder).within(folder.display())?.flatten();
        let is_own = |samples: &PathBuf| {
            summary_of(samples).is_some_and(|it| it.file_name() == file.path.file_name())
        };
        let mut samples: Vec<_> = beside.map(|entry| entry.path()).filter(is_own).collect();
        samples.sort();
        Ok(samples)
    }

    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>> {
        let samples: Vec<&LogFile> = files.iter().copied().filter(|it| !is_summary(it)).collect();
        ensure!(
            !samples.is_empty(), "{}: lm-eval wrote only totals here, and no `samples_….jsonl`", files[0].origin;
            hint: "run it with `--log_samples`"
        );
        let mut summaries: HashMap<Option<PathBuf>, Summary> = HashMap::new();
        let mut wanted = Vec::new();
        for &file in &samples {
            let path = summary_of(&file.path);
            if !summaries.contains_key(&path) {
                let document = |path: &PathBuf| {
                    options.open(path).and_then(stream::document).within(path.display())
                };
                let totals = path.as_ref().map(document).transpose()?;
                summaries
                    .insert(path.clone(), Summary::new(totals.map(|it| it.0).unwrap_or_default()));
            }
            if options.wants(task_of(&file.path), &summaries[&path].groups) {
                wanted.push((file, path));
            }
        }
        let has_samples = |run: &LogFile| {
            summaries.keys().flatten().any(|it| it.file_name() == run.path.file_name())
        };
        let bare_runs = files.iter().filter(|file| is_summary(file) && !has_samples(file));
        let options = options.for_one_of(wanted.len());
        let read = |(file, path): &(&LogFile, _)| {
            read(file, &summaries[path], files.len() > 1, &options).within(&file.origin)
        };
        let mut all: Vec<Results> = wanted.iter().map(read).collect::<Result<_>>()?;
        if let Some(first) = all.first_mut() {
            for run in bare_runs {
                note_bare_run(run, &samples, &options, first).within(&run.origin)?;
            }
        }
        Ok(all)
    }
}

/// Notes the tasks of a run that wrote only totals. A task is skipped if a later run has its samples.
fn note_bare_run(
    run: &LogFile,
    samples: &[&LogFile],
    options: &LogOptions<'_>,
    results: &mut Results,
) -> Result<()> {
    let summary = Summary::new(stream::document(options.open(&run.path)?)?.0);
    let name = run.path.file_name().unwrap_or_default().to_string_lossy();
    let time = name.rsplit('_').next().filter(|time| time.starts_with(char::is_numeric));
    let time = time.unwrap_or_default().trim_end_matches(".gz").trim_end_matches(".json");
    let mut missing = Vec::new();
    for task in summary.tasks().filter(|task| options.wants(Some(task), &summary.groups)) {
        let logged = samples.iter().filter_map(|file| name_parts(&file.path));
        match logged.filter(|(other, _)| *other == task).map(|(_, time)| time).max() {
            None => missing.push(task),
            Some(logged) => ensure!(
                logged >= time, "this is the latest run of {}, and it wrote no samples", quoted(task);
                hint: "run it again with `--log_samples`, or name the `results_….json` of the run that you mean"
            ),
        }
    }
    note_missing(&missing, results);
    results.totals_of_other_tasks.extend(missing.iter().flat_map(|task| summary.totals(task)));
    Ok(())
}

fn note_missing(tasks: &[&str], results: &mut Results) {
    if !tasks.is_empty() {
        let omission =
            format!("A run's totals have tasks without a samples file: {}.", listed(tasks));
        results.omissions.push(omission);
    }
}

fn read(
    file: &LogFile,
    summary: &Summary,
    is_whole_run: bool,
    options: &LogOptions<'_>,
) -> Result<Results> {
    let (task, time) = name_parts(&file.path).unwrap_or_default();
    let mut results = samples::read(file, summary, task, options)?;
    results.task = task_of(&file.path).map(str::to_owned);
    results.warnings.extend(summary.is_missing().then(|| NO_TOTALS.to_owned()));

    let has_samples = |task: &str| {
        let named =
            |ending| file.path.with_file_name(format!("samples_{task}_{time}.jsonl{ending}"));
        named("").exists() || named(".gz").exists()
    };
    let is_missing = |task: &&str| options.wants(Some(task), &summary.groups) && !has_samples(task);
    let missing: Vec<&str> = summary.tasks().filter(is_missing).collect();
    note_missing(&missing, &mut results);
    // Somebody who names one samples file has chosen its task.
    if is_whole_run {
        results.totals_of_other_tasks =
            missing.iter().flat_map(|task| summary.totals(task)).collect();
    }
    Ok(results)
}

/// The tasks of these files, as the end of a sentence.
pub(super) fn known_tasks(files: &[LogFile]) -> String {
    let tasks: Vec<_> = files.iter().filter_map(|file| task_of(&file.path)).collect();
    if tasks.is_empty() { String::new() } else { format!("; the tasks are {}", listed(tasks)) }
}

fn is_summary(file: &LogFile) -> bool {
    file.has_key("results")
}

/// The task and the time in a samples file's name. A task's name may hold `_`, and a time does not.
fn name_parts(path: &Path) -> Option<(&str, &str)> {
    let name = path.file_name()?.to_str()?.trim_end_matches(".gz");
    let name = name.strip_prefix("samples_")?.strip_suffix(".jsonl")?;
    let timed = name
        .rsplit_once('_')
        .filter(|(_, time)| time.starts_with(char::is_numeric) && time.contains('T'));
    Some(timed.unwrap_or((name, "")))
}

fn task_of(samples: &Path) -> Option<&str> {
    name_parts(samples).map(|(task, _)| task)
}

/// The totals of the same run: `results_TIME.json`, or with `--output_path NAME.json`, `NAME_TIME.json`.
fn summary_of(samples: &Path) -> Option<PathBuf> {
    let ending = format!("_{}.json", name_parts(samples)?.1);
    let usual = ["", ".gz"].map(|gz| samples.with_file_name(format!("results{ending}{gz}")));
    usual.into_iter().find(|path| path.exists()).or_else(|| {
        let mut beside =
            std::fs::read_dir(files::parent(samples)).ok()?.flatten().map(|entry| entry.path());
        beside.find(|path| path.to_string_lossy().ends_with(&ending))
    })
}
