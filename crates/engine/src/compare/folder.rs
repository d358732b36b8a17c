//! The folder that `compare` writes: a request root.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination, STAGING_PREFIX};
use pairproof_canon::text::listed;
use pairproof_canon::{Context, PublicKey, Result, bail, ensure, json};
use pairproof_evidence::captured::{Policy, Run};
use pairproof_runner::ModelRef;

use super::CompareOptions;
use crate::evaluate::support::{CONTRACT, IMAGES};
use crate::tasks::{self, UNFINISHED as MARKER};
use crate::{Side, Sides};

pub(super) const EVIDENCE: &str = "evidence";
pub(super) const REQUEST: &str = "request.yaml";
pub(super) const POLICY: &str = "policy.json";
pub(super) const SIGNER: &str = "signer.pub";
pub(super) const REPORT: &str = "report.html";
pub(super) const RUNS: Sides<&str> = Sides { baseline: "baseline.json", subject: "subject.json" };
pub(super) const DATASET: &str = "dataset.jsonl";
pub(super) const MODELS: &str = "models";
pub(super) const WARNINGS: &str = "warnings.json";
/// The shards' jobs and results, which outlive an unfinished run.
pub(super) const JOBS: &str = "jobs";
/// A file among them, which says whose they are.
pub(super) const OWNER: &str = "owner";
/// It keeps git from changing the line endings of signed files.
const GIT_ATTRIBUTES: (&str, &str) = (".gitattributes", "* -text\n");
/// What a run may write before its evidence.
const INPUTS: [&str; 12] = [
    GIT_ATTRIBUTES.0,
    JOBS,
    REQUEST,
    POLICY,
    SIGNER,
    RUNS.baseline,
    RUNS.subject,
    DATASET,
    MODELS,
    IMAGES,
    CONTRACT,
    WARNINGS,
];

/// A request and its inputs, by name.
pub(super) type Written = Vec<(&'static str, Vec<u8>)>;

/// A request for two whole runs and `policy.json`.
pub(crate) fn request_text(runs: Sides<&str>, evidence: &str) -> String {
    let side =
        |side: Side| format!("  {side}:\n    path: {}\n    adapter: invarlock\n", runs[side]);
    format!(
        "format_version: invarlock/evaluation-request-v2\nexecution:\n  mode: captured\n\
         comparison:\n{}  policy: {POLICY}\noutput:\n  evidence: {evidence}\n",
        Side::BOTH.map(side).concat()
    )
}

/// The files of a request for these runs.
pub(super) fn captured_request(runs: &Sides<Run>, policy: &Policy) -> Result<Written> {
    Ok(vec![
        (RUNS.baseline, json::to_line(&runs.baseline)?),
        (RUNS.subject, json::to_line(&runs.subject)?),
        (POLICY, json::to_pretty(policy)?),
        (REQUEST, request_text(RUNS, EVIDENCE).into_bytes()),
    ])
}

/// A folder that this run alone writes to. If it ends with nothing written, it leaves nothing.
pub(super) struct RunFolder {
    path: PathBuf,
    created: bool,
    /// It lists the folders of the run's tasks, if it has several.
    marker: File,
    /// If an earlier run has published its evidence here, where this one writes instead.
    scratch: Option<tempfile::TempDir>,
}

pub(super) struct RunFiles {
    pub(super) root: PathBuf,
    pub(super) signer: PathBuf,
    pub(super) report: PathBuf,
}

impl RunFolder {
    /// Takes a new or empty folder, or one that an unfinished run left.
    pub(super) fn claim(
        options: &CompareOptions,
        models: Option<&Sides<ModelRef>>,
    ) -> Result<Self> {
        let path = options.out.clone().unwrap_or_else(|| default_path(options));
        if let Some(store) = options.cache.folder.as_ref().filter(|_| models.is_some()) {
            ensure!(
                !files::is_inside(store, &path)?, "{}: this lies inside the run's own folder", store.display();
                hint: "choose another `--cache`"
            );
        }
        models.map_or(Ok(()), |models| Self::keep_outside(&path, models, "--out"))?;
        let is_unreported = options.out.is_some() && super::unreported::is_at(&path);
        let folder = if is_unreported { Self::reopen(&path) } else { Self::lock(&path) };
        folder.within(path.display()).hint("choose another `--out`")
    }

    /// Takes a folder whose evidence has no report yet, and changes nothing in it.
    fn reopen(path: &Path) -> Result<Self> {
        // A run that is still alive holds its marker. Failing that, any file of its own can be locked.
        let lock = File::open(path.join(MARKER)).or_else(|_| File::open(path.join(SIGNER)))?;
        let scratch = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(path)?;
        Ok(Self {
            path: path.to_owned(),
            created: false,
            marker: locked(lock)?,
            scratch: Some(scratch),
        })
    }

    pub(super) fn is_published(&self) -> bool {
        self.scratch.is_some()
    }

    /// Fails if a folder that the run writes to lies inside a model.
    pub(super) fn keep_outside(path: &Path, models: &Sides<ModelRef>, flag: &str) -> Result<()> {
        for side in Side::BOTH {
            if let ModelRef::Folder(model) | ModelRef::Engine(model) = &models[side] {
                ensure!(
                    !files::is_inside(path, model)?, "{}: this lies inside the {side}", path.display();
                    hint: "a model's digest covers its whole folder: choose another `{flag}`"
                );
            }
        }
        Ok(())
    }

    /// Takes such a folder wherever it lies.
    pub(super) fn lock(path: &Path) -> Result<Self> {
        let created = !path.exists();
        leftovers(path)?;
        fs::create_dir_all(path)?;
        let lock = File::options().append(true).create(true).open(path.join(MARKER))?;
        let folder = Self { path: path.to_owned(), created, marker: locked(lock)?, scratch: None };
        // Looked at again, now that nobody else can be finishing.
        for name in leftovers(path)?.into_iter().filter(|name| name != JOBS) {
            let path = path.join(name);
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).within(path.display())?;
        }
        folder.marker.set_len(0)?;
        Ok(folder)
    }

    /// Where the run writes a file of this name.
    pub(super) fn join(&self, name: &str) -> PathBuf {
        let scratch = self.scratch.as_ref().filter(|_| name != JOBS);
        scratch.map_or(&*self.path, tempfile::TempDir::path).join(name)
    }

    /// Writes each task's request, in a folder of its own if there are several, and returns their roots.
    /// Whatever else has turned up in the folder meanwhile is left alone, and costs no results.
    pub(super) fn write(
        &self,
        tasks: Vec<(String, Written)>,
        signer: &PublicKey,
    ) -> Result<Vec<PathBuf>> {
        let publish = |path: PathBuf, bytes: &[u8]| {
            Destination::new(&path)?.publish_file(bytes, Access::Editable)
        };
        let roots = task_roots(&self.path, &tasks);
        if tasks.len() > 1 {
            ensure!(
                roots.iter().all(|root| !root.exists()),
                "{}: somebody else is writing to it",
                self.path.display()
            );
            let names = roots.iter().filter_map(|root| root.file_name()?.to_str());
            (&self.marker).write_all(Vec::from_iter(names).join("\n").as_bytes())?;
        }
        for (root, (_, files)) in roots.iter().zip(tasks) {
            files.iter().try_for_each(|(name, bytes)| publish(root.join(name), bytes))?;
            publish(root.join(GIT_ATTRIBUTES.0), GIT_ATTRIBUTES.1.as_bytes())?;
        }
        publish(self.join(SIGNER), signer.to_pem()?.as_bytes()).map(|()| roots)
    }

    pub(super) fn files(&self) -> RunFiles {
        let root = self.path.clone();
        RunFiles { signer: root.join(SIGNER), report: root.join(REPORT), root }
    }

    /// Fails if a further file would take the place of one of the run's own.
    pub(super) fn keep_apart(&self, path: &Path) -> Result<()> {
        for name in INPUTS.into_iter().chain([EVIDENCE]) {
            ensure!(
                !files::is_inside(path, &self.path.join(name))?, "{}: the run itself writes `{name}`", path.display();
                hint: "choose another name"
            );
        }
        Ok(())
    }

    /// Removes the packs of several tasks, some of which could not be made.
    pub(super) fn withdraw(&self, roots: &[PathBuf]) {
        for root in roots.iter().filter(|root| **root != self.path) {
            let _ = fs::remove_dir_all(root.join(EVIDENCE));
        }
    }

    /// Marks the run as finished, once its evidence is published.
    pub(super) fn finish(self) {
        let _ = fs::remove_dir_all(self.path.join(JOBS));
        let _ = fs::remove_file(self.path.join(MARKER));
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        if leftovers(&self.path).is_ok_and(|names| names.is_empty()) {
            let _ = fs::remove_file(self.path.join(MARKER));
            let _ = self.created.then(|| fs::remove_dir(&self.path));
        }
    }
}

/// The folder of each task's request: the run's own for one, and a subfolder each for several.
pub(super) fn task_roots(path: &Path, tasks: &[(String, Written)]) -> Vec<PathBuf> {
    if tasks.len() == 1 {
        return vec![path.to_owned()];
    }
    let taken = [&INPUTS[..], &[EVIDENCE, REPORT, "manifest.json", "trust.json", "verifier.pub"]];
    let names = tasks::folder_names(tasks.iter().map(|(task, _)| &**task), &taken.concat());
    names.iter().map(|name| path.join(name)).collect()
}

fn locked(file: File) -> Result<File> {
    ensure!(
        !matches!(file.try_lock(), Err(TryLockError::WouldBlock)),
        "another run is writing to it"
    );
    Ok(file)
}

/// What an unfinished run left in the folder. Fails if it holds anything else.
fn leftovers(path: &Path) -> Result<Vec<String>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let mut names = Vec::new();
    for entry in fs::read_dir(path)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    let is_ours = names.iter().any(|name| name == MARKER);
    names.retain(|name| name != MARKER);
    if path.join(EVIDENCE).join("manifest.json").exists() {
        bail!("it already holds finished evidence");
    }
    let tasks = fs::read_to_string(path.join(MARKER)).unwrap_or_default();
    let is_leftover = |name: &&String| {
        is_ours
            && (INPUTS.contains(&&***name)
                || tasks.lines().any(|task| task == *name)
                || name.starts_with(STAGING_PREFIX))
    };
    let foreign: Vec<_> = names.iter().filter(|name| !is_leftover(name)).collect();
    ensure!(
        foreign.is_empty(),
        "it holds files that are not an unfinished run's: {}",
        listed(foreign)
    );
    Ok(names)
}

/// What tells one comparison's jobs from another's before any model has been read.
pub(super) fn owner(options: &CompareOptions) -> String {
    let Sides { baseline, subject } = Sides::new(|side| options.models[side].display());
    let data = options.data.as_deref().unwrap_or("".as_ref()).display();
    let executor = if options.slurm.is_some() { "slurm" } else { "local" };
    format!("{executor}\n{baseline}\n{subject}\n{data}\n")
}

/// The first that is free, or that an unfinished run left without any jobs of another's.
fn default_path(options: &CompareOptions) -> PathBuf {
    let is_own = |path: &Path| {
        let stated = fs::read_to_string(path.join(JOBS).join(OWNER));
        stated.is_err() || (options.slurm.is_some() && stated.is_ok_and(|it| it == owner(options)))
    };
    let numbered = (2_u32..).map(|number| PathBuf::from(format!("pairproof-out-{number}")));
    let mut candidates = [PathBuf::from("pairproof-out")].into_iter().chain(numbered);
    candidates
        .find(|path| !path.exists() || (leftovers(path).is_ok() && is_own(path)))
        .unwrap_or_default()
}
