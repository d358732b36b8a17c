//! The folder that a run writes: a request root.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pairproof_canon::files::{self, Access, Destination, STAGING_PREFIX};
use pairproof_canon::text::listed;
use pairproof_canon::{Context, ErrorKind, PublicKey, Result, bail, ensure, error};
use pairproof_evidence::captured::writing::{EVIDENCE, POLICY, REQUEST, RUNS, RequestFiles};
use pairproof_evidence::{Side, Sides};
use pairproof_review::tasks::{self, SUBJECTS, UNFINISHED as MARKER};
use pairproof_runner::ModelRef;

/// The signer's public key.
pub const SIGNER: &str = "signer.pub";
/// The report's page.
pub const REPORT: &str = "report.html";
/// The records of a container run.
pub const DATASET: &str = "dataset.jsonl";
/// The folder of a container run's models.
pub const MODELS: &str = "models";
/// The warnings that a container run signs.
pub const WARNINGS: &str = "warnings.json";
/// What a container run signs about its models.
pub const FACTS: &str = "facts.json";
/// The default folder of a schedule's images.
pub const IMAGES: &str = "images";
/// The default file of an engine's tokenizer contract.
pub const CONTRACT: &str = "tokenizer-contract.json";
/// The folder of shards' jobs and results and of servers' replies, which outlives an unfinished run.
pub const JOBS: &str = "jobs";
/// A file in [`JOBS`] that names the comparison that the jobs belong to.
pub(crate) const OWNER: &str = "owner";
/// A file in [`JOBS`] that a run locks while it resumes incomplete evidence.
const RETAKEN: &str = "retaken";
/// The name and text of the file that keeps git from changing the line endings of signed files.
const GIT_ATTRIBUTES: (&str, &str) = (".gitattributes", "* -text\n");
/// What a run may write before its evidence.
const INPUTS: [&str; 13] = [
    FACTS,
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

/// A folder that this run alone writes to. A run that has written nothing leaves nothing behind.
pub struct RunFolder {
    path: PathBuf,
    created: bool,
    /// The locked marker file, which lists the folders of the run's tasks or subjects, if there are several.
    marker: File,
    /// Where this run writes instead, if an earlier run has published its evidence in the folder.
    scratch: Option<tempfile::TempDir>,
    /// Whether the contents of `scratch` are to replace the earlier run's evidence.
    is_retaken: bool,
    /// The results that an unfinished run left, which stay until this run has its own.
    stale: Vec<String>,
}

impl RunFolder {
    /// Takes the first of `pairproof-out`, `pairproof-out-2`, … that is free, or that an unfinished
    /// run left, or that `is_incomplete`. A folder that holds jobs is taken only by the jobs' `owner`.
    pub fn first_free(
        owner: Option<&str>,
        check: impl Fn(&Path) -> Result<()>,
        is_incomplete: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let is_own = |path: &Path| match fs::read_to_string(path.join(JOBS).join(OWNER)) {
            Ok(stated) => owner == Some(&stated),
            Err(_) => true,
        };
        let numbered = (2_u32..).map(|number| PathBuf::from(format!("pairproof-out-{number}")));
        for path in [PathBuf::from("pairproof-out")].into_iter().chain(numbered) {
            let is_incomplete = is_incomplete(&path);
            if !is_own(&path) || (!is_incomplete && leftovers(&path).is_err()) {
                continue;
            }
            check(&path)?;
            match if is_incomplete { Self::retake(&path) } else { Self::lock(&path) } {
                // Any error but an I/O error means that another run holds the folder, or just finished in it.
                Err(error) if error.kind() != ErrorKind::Io => {}
                taken => return taken.within(path.display()).hint("choose another `--out`"),
            }
        }
        bail!("there is no free folder"; hint: "name one with `--out`")
    }

    /// Takes a folder whose evidence has no report yet, and changes nothing in it.
    pub fn reopen(path: &Path) -> Result<Self> {
        // A live run holds a lock on its marker. If there is no marker, lock the signer's key file instead.
        let lock = File::open(path.join(MARKER)).or_else(|_| File::open(path.join(SIGNER)))?;
        Self::beside_evidence(path, lock, false)
    }

    /// Takes a folder whose evidence this run is to replace, and changes nothing in it until [`Self::move_in`].
    pub fn retake(path: &Path) -> Result<Self> {
        let lock = File::options().append(true).create(true).open(path.join(JOBS).join(RETAKEN))?;
        Self::beside_evidence(path, lock, true)
    }

    fn beside_evidence(path: &Path, lock: File, is_retaken: bool) -> Result<Self> {
        let marker = locked(lock)?;
        ensure!(marker.metadata()?.nlink() > 0, "another run was writing to it");
        let scratch = Some(tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(path)?);
        Ok(Self {
            path: path.to_owned(),
            created: false,
            marker,
            scratch,
            is_retaken,
            stale: Vec::new(),
        })
    }

    /// Whether the folder holds evidence.
    pub fn is_published(&self) -> bool {
        self.scratch.is_some() && !self.is_retaken
    }

    /// Whether this run has taken up a folder whose evidence lacks answers.
    pub fn is_retaken(&self) -> bool {
        self.is_retaken
    }

    /// In a retaken folder, replaces the earlier run's files with the ones that this run wrote.
    pub fn move_in(&self) -> Result<()> {
        let Some(scratch) = self.scratch.as_ref().filter(|_| self.is_retaken) else {
            return Ok(());
        };
        let mut names = Vec::from_iter(fs::read_dir(scratch)?.flatten().map(|it| it.file_name()));
        let outdated = tempfile::tempdir_in(scratch)?;
        names.retain(|name| name != REPORT);
        for name in [REPORT.into()].into_iter().chain(names) {
            let (old, new) = (self.path.join(&name), scratch.path().join(&name));
            if old.exists() {
                fs::rename(&old, outdated.path().join(&name)).within(old.display())?;
            }
            if new.exists() {
                fs::rename(&new, &old).within(old.display())?;
            }
        }
        Ok(())
    }

    /// Fails if a folder that the run writes to lies inside a model.
    pub fn keep_outside(path: &Path, models: Sides<Option<&ModelRef>>, flag: &str) -> Result<()> {
        for side in Side::BOTH {
            if let Some(ModelRef::Folder(model) | ModelRef::Engine(model)) = models[side] {
                ensure!(
                    !files::is_inside(path, model)?, "{}: this lies inside the {side}", path.display();
                    hint: "a model's digest covers its whole folder: choose another `{flag}`"
                );
            }
        }
        Ok(())
    }

    /// Takes a new or empty folder, or one that an unfinished run left.
    pub fn lock(path: &Path) -> Result<Self> {
        let created = !path.exists();
        leftovers(path)?;
        fs::create_dir_all(path)?;
        let lock = File::options().append(true).create(true).open(path.join(MARKER))?;
        let marker = locked(lock)?;
        // A run that ends removes its marker, and a lock on a removed file keeps nobody out.
        ensure!(marker.metadata()?.nlink() > 0, "another run was writing to it");
        let mut folder = Self {
            path: path.to_owned(),
            created,
            marker,
            scratch: None,
            is_retaken: false,
            stale: Vec::new(),
        };

        // List the leftovers again under the lock, now that no other run can be finishing.
        let is_scratch = |name: &String| {
            [MODELS, IMAGES, CONTRACT].contains(&&**name) || name.starts_with(STAGING_PREFIX)
        };
        let (scratch, mut kept): (Vec<_>, Vec<_>) =
            leftovers(path)?.into_iter().partition(is_scratch);
        scratch.iter().try_for_each(|name| remove(&path.join(name)))?;
        folder.marker.set_len(0)?;
        folder.reserve(kept.iter().map(String::as_str))?;
        // Jobs outlive a run, and so does the folder of a subject that has jobs or is finished.
        kept.retain(|name| {
            name != JOBS && [JOBS, REPORT].iter().all(|it| !path.join(name).join(it).exists())
        });
        folder.stale = kept;
        Ok(folder)
    }

    /// Removes the results of an unfinished run, apart from those in these subfolders.
    pub fn remove_stale(&self, kept: &[String]) -> Result<()> {
        let stale = self.stale.iter().filter(|name| !kept.contains(name));
        stale
            .map(|name| self.path.join(name))
            .filter(|path| path.exists())
            .try_for_each(|path| remove(&path))
    }

    /// Reserves the finished subjects in this folder for the comparison `owner`.
    pub fn keep_for(&self, owner: &str) -> Result<()> {
        fs::create_dir_all(self.join(JOBS))?;
        Ok(fs::write(self.join(JOBS).join(OWNER), owner)?)
    }

    /// Fails if the folder is kept for another comparison.
    pub fn check_owner(path: &Path, owner: Option<&str>) -> Result<()> {
        let stated = fs::read_to_string(path.join(JOBS).join(OWNER)).unwrap_or_default();
        ensure!(
            !stated.starts_with(SUBJECTS) || owner == Some(&stated),
            "it holds finished evidence, of a comparison of several subjects that broke off"
        );
        Ok(())
    }

    /// Marks these subfolders as the run's own, so that a later run recognizes them as leftovers.
    pub fn reserve<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        names.into_iter().try_for_each(|name| Ok(writeln!(&self.marker, "{name}")?))
    }

    /// Where the run writes a file of this name.
    pub fn join(&self, name: &str) -> PathBuf {
        let scratch = self.scratch.as_ref().filter(|_| name != JOBS);
        scratch.map_or(&*self.path, tempfile::TempDir::path).join(name)
    }

    /// Writes each task's request, in a folder of its own if there are several, and returns their roots.
    /// Other files that have appeared in the folder meanwhile are left alone, and cause no loss of results.
    pub fn write(
        &self,
        tasks: Vec<(String, RequestFiles)>,
        signer: &PublicKey,
    ) -> Result<Vec<PathBuf>> {
        let publish = |path: PathBuf, bytes: &[u8]| {
            Destination::new(&path)?.publish_file(bytes, Access::Editable)
        };
        self.remove_stale(&[])?;
        let roots = task_roots(&self.join(""), &tasks);
        if tasks.len() > 1 {
            ensure!(
                roots.iter().all(|root| !root.exists()),
                "{}: somebody else is writing to it",
                self.path.display()
            );
            self.reserve(roots.iter().filter_map(|root| root.file_name()?.to_str()))?;
        }
        for (root, (_, files)) in roots.iter().zip(tasks) {
            files.iter().try_for_each(|(name, bytes)| publish(root.join(name), bytes))?;
            publish(root.join(GIT_ATTRIBUTES.0), GIT_ATTRIBUTES.1.as_bytes())?;
        }
        publish(self.join(SIGNER), signer.to_pem()?.as_bytes()).map(|()| roots)
    }

    /// The folder that the run writes to.
    pub fn root(&self) -> &Path {
        &self.path
    }

    /// Fails if `path` would overwrite, or lie inside, a file or folder that the run itself writes.
    pub fn keep_apart(&self, path: &Path) -> Result<()> {
        for name in INPUTS.into_iter().chain([EVIDENCE]) {
            ensure!(
                !files::is_inside(path, &self.path.join(name))?, "{}: the run itself writes `{name}`", path.display();
                hint: "choose another name"
            );
        }
        Ok(())
    }

    /// Removes all packs of a run with several tasks, after one pack could not be made.
    pub fn withdraw(&self, roots: &[PathBuf]) {
        for root in roots.iter().filter(|_| roots.len() > 1) {
            let _ = fs::remove_dir_all(root.join(EVIDENCE));
        }
    }

    /// Marks the run as finished, once its evidence is published.
    pub fn finish(self, keeps_jobs: bool) {
        if !keeps_jobs {
            let _ = fs::remove_dir_all(self.path.join(JOBS));
        }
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
pub fn task_roots(path: &Path, tasks: &[(String, RequestFiles)]) -> Vec<PathBuf> {
    if tasks.len() == 1 {
        return vec![path.to_owned()];
    }
    subfolders(tasks.iter().map(|(task, _)| &**task)).iter().map(|name| path.join(name)).collect()
}

/// A folder's name for each task or subject.
pub fn subfolders<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let taken =
        [&INPUTS[..], &[EVIDENCE, REPORT, SUBJECTS, "manifest.json", "trust.json", "verifier.pub"]];
    tasks::folder_names(names, &taken.concat())
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).within(path.display())
}

fn locked(file: File) -> Result<File> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(error!("another run is writing to it").with_kind(ErrorKind::Transient))
        }
        _ => Ok(file),
    }
}

/// The names of what an unfinished run left in the folder. Fails if the folder holds anything else.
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
