//! The folder `jobs/` of a run.
//!
//! `plan.json` is for the merge. In each side's folder, shard `N` reads its work from `N.job`, counts
//! its records in `N.progress`, and leaves `N.RANDOM.result`, so that no attempt replaces another's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pairproof_abi::Job;
use pairproof_canon::files::{self, Access, Destination, MIB};
use pairproof_canon::{Context, Digest, Result, constant, ensure, json};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Store;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::split::split;
use crate::drive::{self, Driver};
use crate::folder::{JOBS, OWNER, RunFolder};
use crate::launch::HostSettings;
use crate::session::{Asks, ModelName, TaskAnswers};
use crate::store::Computer;
use crate::task::Task;
use crate::worker::{WorkerSetup, WorkerTerms};

pub(super) const FILE_LIMIT: u64 = 1024 * MIB;
const PLAN: &str = "plan.json";

constant!(pub(super) JobsFormat = "pairproof/jobs-v1");

/// A run's jobs, whether or not they have been written yet.
#[derive(Serialize, Deserialize)]
pub(super) struct Jobs<'a> {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    format: JobsFormat,
    #[serde(rename = "plan")]
    task: Cow<'a, Task>,
    pub(super) names: Sides<ModelName>,
    /// For each side, the digest of everything that its results depend on. Each shard's result repeats it.
    pub(super) bindings: Sides<Digest>,
    /// For each shard, the indexes of its cases.
    shards: Vec<Vec<usize>>,
    /// Each task after the first, with its shards' case indexes. Every shard has a part of every task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    further: Vec<(Cow<'a, Task>, Vec<Vec<usize>>)>,
}

/// The work of one shard of one side, as stored in `N.job`.
#[derive(Serialize, Deserialize)]
pub(super) struct ShardJob {
    format: JobsFormat,
    pub(super) binding: Digest,
    pub(super) index: usize,
    #[serde(rename = "order")]
    pub(super) terms: WorkerTerms,
    pub(super) model: ModelName,
    pub(super) model_warnings: Vec<String>,
    pub(super) provider: String,
    pub(super) python: Option<PathBuf>,
    pub(super) jobs: Vec<Job>,
    /// The jobs of each task after the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) further: Vec<Vec<Job>>,
    /// Whether this shard waits for the other side's shard of the same index, whose answers shape its jobs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_led: bool,
}

/// What a run's jobs are written from.
pub(super) struct JobWriter<'a> {
    setups: Sides<&'a WorkerSetup<'a>>,
    python: Option<PathBuf>,
}

impl<'a> JobWriter<'a> {
    pub(super) fn new(setups: Sides<&'a WorkerSetup<'a>>, python: Option<&Path>) -> Result<Self> {
        // A bare name is left for each machine's `PATH`. A symlink is kept, since it selects an environment.
        let found = python.filter(|named| named.exists()).map(std::path::absolute).transpose()?;
        Ok(Self { setups, python: found.or(python.map(Path::to_owned)) })
    }

    pub(super) fn plan(
        &self,
        tasks: &'a [Task],
        run: &RunFolder,
        count: usize,
        computers: &Sides<Computer<'_>>,
    ) -> Result<Jobs<'a>> {
        let count = tasks.iter().map(|task| task.questions.len()).fold(count, usize::min);
        let cut = |task: &'a Task| {
            // Each case is assigned to a shard by the first record that is asked about it.
            let firsts =
                task.questions.iter().map(|it| task.measures[0].asks(it, None).swap_remove(0));
            (Cow::Borrowed(task), split(&Vec::from_iter(firsts), count))
        };
        let (task, shards) = cut(&tasks[0]);
        let further = Vec::from_iter(tasks[1..].iter().map(cut));
        let further_asks = further
            .iter()
            .map(|(task, shards)| Digest::of_json(&(Driver::of(task).all_asks(), shards)));
        let further_asks = further_asks.collect::<Result<Vec<_>>>()?;
        let asks = Driver::of(&task).all_asks();
        let mut bindings = Sides::try_new(|side| {
            let setup @ WorkerSetup { executable, model, .. } = self.setups[side];
            let jobs = Vec::from_iter(asks.iter().map(|ask| setup.job(ask)));
            // No result depends on the timeout, so finished shards outlive a change of it.
            let mut terms = setup.terms.clone();
            terms.resources.patience = HostSettings::USUAL_PATIENCE;
            let key =
                computers[side].key(&executable.name, terms.resources.device, model, &jobs[0])?;
            let first =
                Digest::of_json(&(terms, key, executable.digest()?, &self.python, jobs, &shards))?;
            further_asks.iter().try_fold(first, |before, asks| Digest::of_json(&(before, asks)))
        })?;
        if let Some(leader) = drive::leader(&Driver::of_each(tasks))? {
            *bindings.get_mut(leader.other()) = Digest::of_json(&bindings)?;
        }
        Ok(Jobs {
            folder: files::resolve(&run.join(JOBS))?,
            format: JobsFormat::Tag,
            task,
            names: Sides::new(|side| ModelName::of(self.setups[side].model)),
            bindings,
            shards,
            further,
        })
    }

    /// Writes the job files. A side whose jobs are unchanged since an earlier run keeps its results.
    pub(super) fn write(&self, jobs: &Jobs<'_>, owner: &str) -> Result<()> {
        for side in Side::BOTH {
            let folder = jobs.folder.join(side.name());
            let file = |index| {
                Ok((format!("{index}.job"), json::to_line(&self.shard(jobs, side, index))?))
            };
            let written = (0..jobs.count()).map(file).collect::<Result<Vec<_>>>()?;
            let first = read::<ShardJob>(&shard_file(&jobs.folder, side, 0, "job"));
            if first.is_ok_and(|it| it.binding == jobs.bindings[side]) {
                written.iter().try_for_each(|(name, bytes)| replace(&folder.join(name), bytes))?;
                continue;
            }
            let _ = fs::remove_dir_all(&folder);
            Destination::new(&folder)?.publish_folder(
                written.iter().map(|(name, bytes)| (&**name, &**bytes, Access::ReadOnly)),
            )?;
        }
        replace(&jobs.folder.join(PLAN), &json::to_line(jobs)?)?;
        replace(&jobs.folder.join(OWNER), owner.as_bytes())
    }

    fn shard(&self, jobs: &Jobs<'_>, side: Side, index: usize) -> ShardJob {
        let setup = self.setups[side];
        let mut terms = setup.terms.clone();
        // Even under `--fresh`, a shard that is preempted should not start over.
        if !terms.store.is_used {
            terms.confinement.secret.push(terms.store.folder);
            terms.store = Store { folder: jobs.folder.join("records"), is_used: true };
        }
        let as_jobs = |asks: Asks| Vec::from_iter(asks.iter().map(|ask| setup.job(ask)));
        let mut tasks = jobs.asks_of_shard(index).into_iter().map(as_jobs);
        ShardJob {
            format: JobsFormat::Tag,
            binding: jobs.bindings[side],
            index,
            terms,
            model: jobs.names[side].clone(),
            model_warnings: setup.model.warnings.clone(),
            provider: setup.executable.name.clone(),
            python: self.python.clone(),
            jobs: tasks.next().unwrap_or_default(),
            further: tasks.collect(),
            is_led: jobs.is_led(side),
        }
    }
}

impl Jobs<'_> {
    /// Reads the jobs in a run's folder.
    pub(super) fn open(run: &Path) -> Result<Self> {
        let folder = folder_in(run)?;
        let jobs = Self { folder: folder.clone(), ..read(&folder.join(PLAN))? };
        let is_whole = |(task, shards): (&Task, &[Vec<usize>])| {
            let mut all = shards.concat();
            all.sort_unstable();
            shards.len() == jobs.count() && all.into_iter().eq(0..task.questions.len())
        };
        ensure!(jobs.parts().all(is_whole), "{}: its shards are not its records", folder.join(PLAN).display(); hint: "write the jobs again");
        Ok(jobs)
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.parts().map(|(task, _)| task)
    }

    /// What a shard is asked in each task. Empty if the shard does not exist.
    pub(super) fn asks_of_shard(&self, index: usize) -> Vec<Asks> {
        let asks = |(task, shards): (&Task, &[Vec<usize>])| {
            Some(Driver::of(task).asks(shards.get(index)?.iter().copied()))
        };
        self.parts().filter_map(asks).collect()
    }

    pub(super) fn is_led(&self, side: Side) -> bool {
        self.tasks().flat_map(|task| &task.measures).any(|it| it.leader() == Some(side.other()))
    }

    /// What a shard is asked in each task, once the leader has given these answers.
    pub(super) fn led_asks(&self, index: usize, led: &[TaskAnswers]) -> Vec<Asks> {
        let asks = |((task, shards), led): ((&Task, &[Vec<usize>]), _)| {
            Driver::of(task).round(shards[index].iter().copied(), Some(led))
        };
        self.parts().zip(led).map(asks).collect()
    }

    /// How many answers each shard of a side gives.
    pub(super) fn sizes(&self) -> Vec<u64> {
        let size = |index| {
            self.asks_of_shard(index).iter().flatten().map(|ask| ask.records.len() as u64).sum()
        };
        (0..self.count()).map(size).collect()
    }

    fn parts(&self) -> impl Iterator<Item = (&Task, &[Vec<usize>])> {
        let further = self.further.iter().map(|(task, shards)| (&**task, &shards[..]));
        [(&*self.task, &self.shards[..])].into_iter().chain(further)
    }

    pub(super) fn count(&self) -> usize {
        self.shards.len()
    }

    /// The result files of each shard that has any.
    pub(super) fn results(&self, side: Side) -> Result<BTreeMap<usize, Vec<PathBuf>>> {
        let (folder, mut found) = (self.folder.join(side.name()), BTreeMap::<_, Vec<_>>::new());
        for entry in fs::read_dir(&folder).within(folder.display())? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".result") {
                // A result file without a shard index in its name is kept, for the merge to refuse.
                let index = name.split('.').next().and_then(|index| index.parse().ok());
                found.entry(index.unwrap_or(usize::MAX)).or_default().push(entry.path());
            }
        }
        found.values_mut().for_each(|paths| paths.sort());
        Ok(found)
    }
}

/// Where the jobs lie in a run's folder.
pub(super) fn folder_in(run: &Path) -> Result<PathBuf> {
    let folder = run.join(JOBS);
    ensure!(
        folder.is_dir(), "{}: it holds no jobs", run.display();
        hint: "name the `--out` of `pairproof jobs write`; its jobs are removed once they are merged"
    );
    Ok(folder)
}

/// One of a shard's files.
pub(super) fn shard_file(folder: &Path, side: Side, index: usize, extension: &str) -> PathBuf {
    folder.join(format!("{side}/{index}.{extension}"))
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    json::from_slice(&files::read(path, FILE_LIMIT)?).within(path.display())
}

/// Replaces a file atomically, so a shard that starts meanwhile reads either the old or the new bytes.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    if files::read(path, FILE_LIMIT).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let next = path.with_added_extension("next");
    let _ = fs::remove_file(&next);
    Destination::new(&next)?.publish_file(bytes, Access::ReadOnly)?;
    fs::rename(next, path).within(path.display())
}
