//! The logs of lm-evaluation-harness, Inspect and promptfoo, told apart by their contents.

mod clean;
mod inspect;
mod lm_eval;
mod promptfoo;
mod stream;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use pairproof_canon::text::{listed, quoted};
use pairproof_canon::{Context, Result, bail, ensure, files};

use self::clean::Clean;
pub use self::promptfoo::Choice;
use crate::{Results, Wanted};

const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    LmEvalSamples,
    LmEvalSummary,
    InspectArchive,
    InspectJson,
    Promptfoo,
}

/// The logs that one argument names.
#[derive(Debug)]
pub struct Logs(Vec<(PathBuf, Kind)>);

/// How logs are read.
#[derive(Clone, Copy)]
pub struct LogOptions<'a> {
    /// Only these tasks, unless there are none.
    pub tasks: &'a [String],
    /// The keys of each record's document or metadata that it is tagged with.
    pub tags: &'a [&'a str],
    /// Which items, and how much text for all tasks together.
    pub wanted: Wanted<'a>,
    /// Which of a promptfoo file's providers.
    pub provider: Choice<'a>,
    /// Asked often whether to go on.
    pub proceed: &'a dyn Fn() -> bool,
}

impl std::fmt::Debug for LogOptions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LogOptions").field("tasks", &self.tasks).finish_non_exhaustive()
    }
}

impl LogOptions<'_> {
    fn open(&self, path: &Path) -> Result<Clean<'_, File>> {
        Ok(Clean::new(File::open(path)?, self.proceed))
    }

    fn wants(&self, task: Option<&str>) -> bool {
        self.tasks.is_empty() || task.is_none_or(|task| self.tasks.iter().any(|it| it == task))
    }
}

impl Logs {
    /// The log at `path`, or those in the folder there. There are none in any other kind of file.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        let mut found = Vec::new();
        match kind(path).within(path.display())? {
            Some(Kind::LmEvalSummary) => {
                visit(files::parent(path), MAX_DEPTH, &mut found, &mut 0)?;
                found.retain(|(samples, _)| {
                    lm_eval::summary_of(samples)
                        .is_some_and(|it| it.file_name() == path.file_name())
                });
                found.push((path.to_owned(), Kind::LmEvalSummary));
            }
            Some(kind) => found.push((path.to_owned(), kind)),
            None if path.is_dir() => visit(path, 0, &mut found, &mut 0)?,
            None => {}
        }
        let had_any = !found.is_empty();
        found.retain(|(_, kind)| *kind != Kind::LmEvalSummary);
        ensure!(
            !had_any || !found.is_empty(), "{}: lm-eval wrote only totals here, and no `samples_….jsonl`", path.display();
            hint: "run it with `--log_samples`"
        );
        Ok(had_any.then_some(Self(found)))
    }

    /// Each task's results.
    pub fn read(&self, mut options: LogOptions<'_>) -> Result<Vec<Results>> {
        let is_wanted = |(path, kind): &&(PathBuf, Kind)| {
            *kind != Kind::LmEvalSamples || options.wants(lm_eval::task_of(path))
        };
        let logs: Vec<_> = self.0.iter().filter(is_wanted).collect();
        options.wanted.text_bytes =
            options.wanted.text_bytes.map(|bytes| bytes / logs.len().max(1));
        let mut all: Vec<Results> = Vec::new();
        for (path, kind) in logs {
            let read = match kind {
                Kind::LmEvalSamples | Kind::LmEvalSummary => {
                    lm_eval::read(path, &options).map(|it| vec![it])
                }
                Kind::InspectArchive => inspect::read_archive(path, &options).map(|it| vec![it]),
                Kind::InspectJson => inspect::read_json(path, &options).map(|it| vec![it]),
                Kind::Promptfoo => promptfoo::read(path, &options),
            };
            for results in read
                .within(path.display())?
                .into_iter()
                .filter(|it| options.wants(it.task.as_deref()))
            {
                if let Some(other) = all.iter().find(|other| other.task == results.task) {
                    let task = results
                        .task
                        .as_deref()
                        .map_or("one task".to_owned(), |it| format!("the task {}", quoted(it)));
                    bail!(
                        "{} and {} are two runs of {task}", other.origin, results.origin;
                        hint: "name one run: its log or, for lm-eval, its `results_….json`"
                    );
                }
                all.push(results);
            }
        }
        let named: Vec<_> = self.0.iter().filter_map(|(path, _)| lm_eval::task_of(path)).collect();
        for task in options.tasks {
            ensure!(
                all.iter().any(|results| results.task.as_ref() == Some(task)),
                "there is no task {}{}", quoted(task), if named.is_empty() { String::new() } else { format!("; the tasks are {}", listed(&named)) };
                hint: "check `--task`"
            );
        }
        Ok(all)
    }
}

fn visit(
    folder: &Path,
    depth: usize,
    found: &mut Vec<(PathBuf, Kind)>,
    seen: &mut usize,
) -> Result<()> {
    let entries = std::fs::read_dir(folder).within(folder.display())?.take(MAX_ENTRIES + 1);
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    *seen += paths.len();
    ensure!(*seen <= MAX_ENTRIES, "{}: more than {MAX_ENTRIES} files", folder.display(); hint: "name the folder of one run");
    paths.retain(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    paths.sort();
    for path in paths {
        let is_data = path
            .extension()
            .is_some_and(|it| ["json", "jsonl", "eval"].iter().any(|known| it == *known));
        if path.is_dir() && depth < MAX_DEPTH {
            visit(&path, depth + 1, found, seen)?;
        } else if is_data {
            found.extend(kind(&path).within(path.display())?.map(|kind| (path, kind)));
        }
    }
    Ok(())
}

fn kind(path: &Path) -> Result<Option<Kind>> {
    if !path.is_file() {
        return Ok(None);
    }
    let (mut file, mut start) = (File::open(path)?, Vec::new());
    file.by_ref().take(512).read_to_end(&mut start)?;
    // A log that was cut off too early to be told by its contents must not be passed over.
    let is_named = |extension| path.extension().is_some_and(|it| it == extension);
    let first_member =
        start.strip_prefix(b"PK\x03\x04").and_then(|header| header.get(26..)).unwrap_or_default();
    if is_named("eval")
        || inspect::MEMBERS.iter().any(|name| first_member.starts_with(name.as_bytes()))
    {
        return Ok(Some(Kind::InspectArchive));
    }
    file.rewind()?;
    let keys = stream::first_keys(Clean::new(file, &|| true), |keys| by_keys(keys).is_some());
    Ok(by_keys(&keys).or_else(|| lm_eval::summary_of(path).map(|_| Kind::LmEvalSamples)))
}

fn by_keys(keys: &[String]) -> Option<Kind> {
    let signs: [(&[&str], Kind); 7] = [
        (&["doc_id", "resps"], Kind::LmEvalSamples),
        (&["results", "configs"], Kind::LmEvalSummary),
        (&["results", "group_subtasks"], Kind::LmEvalSummary),
        (&["eval", "version", "status"], Kind::InspectJson),
        (&["eval", "plan"], Kind::InspectJson),
        (&["evalId", "results"], Kind::Promptfoo),
        (&["results", "config", "shareableUrl"], Kind::Promptfoo),
    ];
    let found = signs
        .into_iter()
        .find(|(signs, _)| signs.iter().all(|sign| keys.iter().any(|key| key == sign)));
    found.map(|(_, kind)| kind)
}
