//! The logs of evaluation tools, told apart by their contents. Each tool is one [`Format`].

mod evalplus;
mod inspect;
mod lm_eval;
mod nemo;
mod promptfoo;
mod stream;
mod swe_bench;
mod unread;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use pairproof_canon::files::MIB;
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Remedy, Result, bail, ensure};

pub use self::promptfoo::Choice;
use crate::clean::Clean;
use crate::{Results, Wanted, unpack};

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
/// What a compressed log may inflate to.
const INFLATED_LIMIT: u64 = 16_384 * MIB;

const NO_TOTALS: &str = "has no totals beside it, so it cannot be checked for being whole.";

/// What one tool writes.
trait Format: Sync {
    /// The sets of first keys by which its JSON files are known.
    fn signs(&self) -> &'static [&'static [&'static str]];

    /// Whether a file without any such sign is one of its own all the same.
    fn claims(&self, _path: &Path, _start: &[u8]) -> bool {
        false
    }

    /// The files that belong with one that was named alone, as samples do with their totals.
    fn companions(&self, _file: &LogFile) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Each task in these files.
    fn read(&self, files: &[&LogFile], options: &LogOptions<'_>) -> Result<Vec<Results>>;
}

/// A file of some tool's.
#[derive(Debug)]
struct LogFile {
    path: PathBuf,
    /// What messages call it.
    origin: String,
    /// The keys that it starts with.
    keys: Vec<String>,
    /// Its place in [`FORMATS`].
    format: usize,
}

/// The logs that one argument names.
#[derive(Debug)]
pub struct Logs(Vec<LogFile>);

/// How logs are read.
#[derive(Clone, Copy)]
pub struct LogOptions<'a> {
    /// Only these tasks and groups, unless there are none.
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
    fn open(&self, path: &Path) -> Result<Clean<'_, Box<dyn Read>>> {
        Ok(Clean::new(open(path)?, self.proceed))
    }

    /// The same options for one of so many files.
    fn for_one_of(mut self, files: usize) -> Self {
        self.wanted.text_bytes = self.wanted.text_bytes.map(|bytes| bytes / files.max(1));
        self
    }

    /// Whether a task is asked for, by its own name or by that of a group that holds it.
    fn wants(&self, task: Option<&str>, groups: &[crate::Group]) -> bool {
        let Some(task) = task.filter(|_| !self.tasks.is_empty()) else { return true };
        let mut named = groups.iter().filter(|group| self.tasks.contains(&group.name));
        self.tasks.iter().any(|it| it == task)
            || named.any(|group| group.beneath(groups).contains(&task))
    }
}

impl Logs {
    /// The log at `path`, which messages call `origin`, or those in the folder there. There are none
    /// in any other kind of file.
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
                remedy: Remedy::CheckTask
            );
        }
        Ok(all)
    }
}

impl LogFile {
    fn at(path: &Path) -> Result<Option<Self>> {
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

    fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|own| own == key)
    }
}

/// Reads each file, all of which hold one task.
fn read_each(
    files: &[&LogFile],
    options: &LogOptions<'_>,
    read: impl Fn(&LogFile, &LogOptions<'_>) -> Result<Results>,
) -> Result<Vec<Results>> {
    let options = options.for_one_of(files.len());
    files.iter().map(|file| read(file, &options).within(&file.origin)).collect()
}

/// A file's bytes, inflated if it is compressed.
fn open(path: &Path) -> Result<Box<dyn Read>> {
    unpack::open(BufReader::new(File::open(path)?), INFLATED_LIMIT)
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
