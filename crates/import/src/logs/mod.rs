//! The logs of evaluation tools, told apart by their contents. Each tool is one [`Format`].

mod evalplus;
mod format;
mod inspect;
mod lm_eval;
mod nemo;
mod promptfoo;
mod stream;
mod swe_bench;
mod unread;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, bail, ensure};

use self::format::{Format, LogFile, open};
use crate::Results;
use crate::clean::Clean;

pub use self::format::{Choice, LogOptions};

const FORMATS: [&dyn Format; 8] = [
    &inspect::Inspect,
    &lm_eval::LmEval,
    &promptfoo::Promptfoo,
    &evalplus::EvalPlus,
    &swe_bench::SweBench,
    &nemo::Nemo,
    &unread::OPENAI_EVALS,
    &unread::BFCL,
];
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 20_000;

/// The logs that one argument names.
#[derive(Debug)]
pub struct Logs(Vec<LogFile>);

impl Logs {
    /// Finds the log at `path`, which messages call `origin`, or the logs in the folder there.
    /// Returns `None` if there are no logs.
    pub fn find(path: &Path, origin: &str) -> Result<Option<Self>> {
        let mut found = Vec::new();
        if path.is_dir() {
            visit(path, 0, &mut found, &mut 0)?;
        } else if let Some(file) = LogFile::at(path)? {
            for companion in FORMATS[file.format].companions(&file)? {
                found.extend(LogFile::at(&companion)?);
            }
            found.push(LogFile { origin: origin.to_owned(), ..file });
        }
        Ok((!found.is_empty()).then_some(Self(found)))
    }

    /// Each task's results.
    pub fn read(&self, options: LogOptions<'_>) -> Result<Vec<Results>> {
        let mut all: Vec<Results> = Vec::new();
        for (index, format) in FORMATS.iter().enumerate() {
            let files: Vec<_> = self.0.iter().filter(|file| file.format == index).collect();
            if !files.is_empty() {
                all.extend(format.read(&files, &options)?);
            }
        }
        all.retain(|results| options.wants(results.task.as_deref(), &results.groups));
        for (at, results) in all.iter().enumerate() {
            if let Some(other) = all[..at].iter().find(|other| other.task == results.task) {
                let task = results.task.as_deref();
                let task =
                    task.map_or("one task".to_owned(), |it| format!("the task {}", quoted(it)));
                bail!(
                    "{} and {} are two runs of {task}", other.origin, results.origin;
                    hint: "name one run: its log or, for lm-eval, its `results_….json`"
                );
            }
        }
        for task in options.tasks {
            let is_it = |results: &Results| {
                results.task.as_ref() == Some(task)
                    || results.groups.iter().any(|it| it.name == *task)
            };
            ensure!(
                all.iter().any(is_it), "there is no task {}{}", quoted(task), lm_eval::known_tasks(&self.0);
                hint: "check `--task`"
            );
        }
        Ok(all)
    }
}

fn visit(folder: &Path, depth: usize, found: &mut Vec<LogFile>, seen: &mut usize) -> Result<()> {
    let entries = std::fs::read_dir(folder).within(folder.display())?.take(MAX_ENTRIES + 1);
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    *seen += paths.len();
    ensure!(*seen <= MAX_ENTRIES, "{}: more than {MAX_ENTRIES} files", folder.display(); hint: "name the folder of one run");
    paths.retain(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with('.'));
    paths.sort();
    for path in paths {
        let is_data = path.extension().is_some_and(|it| {
            ["json", "jsonl", "eval", "gz", "zst"].iter().any(|known| it == *known)
        });
        if path.is_dir() && depth < MAX_DEPTH {
            visit(&path, depth + 1, found, seen)?;
        } else if is_data {
            found.extend(LogFile::at(&path)?);
        }
    }
    Ok(())
}

impl LogFile {
    pub(super) fn at(path: &Path) -> Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        let origin = path.display().to_string();
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(512).read_to_end(&mut start)).within(&origin)?;
        let by_keys = |keys: &[String]| {
            let has = |signs: &&[&str]| signs.iter().all(|sign| keys.iter().any(|key| key == sign));
            FORMATS.iter().position(|format| format.signs().iter().any(has))
        };
        let source = Clean::new(open(path).within(&origin)?, &|| true);
        let keys = stream::first_keys(source, &|keys| by_keys(keys).is_some());
        // A log that was cut off too early to be told by its contents must not be passed over.
        let format =
            by_keys(&keys).or_else(|| FORMATS.iter().position(|it| it.claims(path, &start)));
        Ok(format.map(|format| Self { path: path.to_owned(), origin, keys, format }))
    }
}
