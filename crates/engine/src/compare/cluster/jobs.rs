//! The folder `jobs/` of a run.
//!
//! `plan.json` is for the merge. In each side's folder, shard `N` is told its work by `N.job`, counts
//! its records in `N.progress`, and leaves `N.RANDOM.result`, so that no attempt replaces another's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pairproof_abi::Job;
use pairproof_canon::files::{self, Access, Destination, MIB};
use pairproof_canon::{Context, Digest, Result, constant, ensure, json};
use pairproof_runner::{Key, Store};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::split::split;
use crate::compare::folder::{JOBS, OWNER, RunFolder, Written, owner};
use crate::compare::runs::{self, Named};
use crate::compare::side::{Order, Results};
use crate::compare::{CompareOptions, plan::Plan, workers::Work};
use crate::{Json, Side, Sides};

const USUAL_SHARDS: usize = 8;
/// The largest job array that Slurm takes by default.
const MAX_SHARDS: usize = 1000;
const FILE_LIMIT: u64 = 1024 * MIB;
const PLAN: &str = "plan.json";

constant!(pub(super) JobsFormat = "pairproof/jobs-v1");

/// A run's jobs, whether or not they have been written yet.
#[derive(Serialize, Deserialize)]
pub(super) struct Jobs<'a> {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    format: JobsFormat,
    pub(super) plan: Cow<'a, Plan>,
    names: Sides<Named>,
    /// The digest of all that each side's jobs say. Their results repeat it.
    pub(super) bindings: Sides<Digest>,
    /// For each shard, the indexes of its cases.
    pub(super) shards: Vec<Vec<usize>>,
}

/// What one shard of one side is told.
#[derive(Serialize, Deserialize)]
pub(super) struct ShardJob {
    format: JobsFormat,
    pub(super) binding: Digest,
    pub(super) index: usize,
    pub(super) order: Order,
    pub(super) model: Named,
    pub(super) model_warnings: Vec<String>,
    pub(super) provider: String,
    pub(super) python: Option<PathBuf>,
    pub(super) jobs: Vec<Job>,
}

/// What it leaves.
#[derive(Serialize, Deserialize)]
pub(super) struct ShardResult {
    pub(super) format: JobsFormat,
    pub(super) binding: Digest,
    pub(super) index: usize,
    pub(super) results: Results,
}

impl<'a> Jobs<'a> {
    pub(super) fn plan(
        run: &RunFolder,
        options: &CompareOptions,
        (work, runtimes): (&Sides<Work<'_>>, &Sides<Json>),
        plan: &'a Plan,
    ) -> Result<Self> {
        let count = options.shards.map_or(USUAL_SHARDS, Into::into);
        ensure!(count <= MAX_SHARDS, "`--shards` is at most {MAX_SHARDS}, not {count}");
        let shards = split(&work.baseline.jobs[0].records, count);
        let bindings = Sides::try_new(|side| {
            let Work { order, executable, model, jobs } = &work[side];
            let support = model.artifact.support.iter().map(|(name, path)| (&**name, path));
            let provider = (&*executable.name, &runtimes[side]);
            let key = Key::new(model, &jobs[0], provider, order.resources.device, support)?;
            Digest::of_json(&(order, key, executable.digest()?, python(options)?, jobs, &shards))
        })?;
        let (folder, names) =
            (files::resolve(&run.join(JOBS))?, Sides::new(|side| Named::of(work[side].model)));
        Ok(Self {
            folder,
            format: JobsFormat::Tag,
            plan: Cow::Borrowed(plan),
            names,
            bindings,
            shards,
        })
    }

    /// Those in a run's folder.
    pub(super) fn open(run: &Path) -> Result<Self> {
        let folder = folder_in(run)?;
        let jobs = Self { folder: folder.clone(), ..read(&folder.join(PLAN))? };
        let mut all = jobs.shards.concat();
        all.sort_unstable();
        let is_whole = all.into_iter().eq(0..jobs.plan.cases.len());
        ensure!(is_whole, "{}: its shards are not its records", folder.join(PLAN).display(); hint: "write the jobs again");
        Ok(jobs)
    }

    pub(super) fn count(&self) -> usize {
        self.shards.len()
    }

    /// Writes the files. A side that an earlier run asked the same of keeps its results.
    pub(super) fn write(&self, options: &CompareOptions, work: &Sides<Work<'_>>) -> Result<()> {
        let is_written = |side: &Side| {
            let first = read::<ShardJob>(&shard_file(&self.folder, *side, 0, "job"));
            first.is_ok_and(|it| it.binding == self.bindings[*side])
        };
        for side in Side::BOTH.into_iter().filter(|side| !is_written(side)) {
            let (folder, Work { order, executable, model, jobs }) =
                (self.folder.join(side.name()), &work[side]);
            let mut order = order.clone();
            // Even under `--fresh`, a shard that is preempted should not start over.
            if !order.store.is_used {
                order.confinement.secret.push(order.store.folder);
                order.store = Store { folder: self.folder.join("records"), is_used: true };
            }
            let shard = |(index, members): (usize, &Vec<usize>)| {
                let part = |Job { artifact, mode, records, settings }: &Job| Job {
                    artifact: artifact.clone(),
                    mode: mode.clone(),
                    records: members.iter().map(|at| records[*at].clone()).collect(),
                    settings: settings.clone(),
                };
                let job = ShardJob {
                    format: JobsFormat::Tag,
                    binding: self.bindings[side],
                    index,
                    order: order.clone(),
                    model: self.names[side].clone(),
                    model_warnings: model.warnings.clone(),
                    provider: executable.name.clone(),
                    python: python(options)?,
                    jobs: jobs.iter().map(part).collect(),
                };
                Ok((format!("{index}.job"), json::to_line(&job)?))
            };
            let written = self.shards.iter().enumerate().map(shard).collect::<Result<Vec<_>>>()?;
            let _ = fs::remove_dir_all(&folder);
            Destination::new(&folder)?.publish_folder(
                written.iter().map(|(name, bytes)| (&**name, &**bytes, Access::ReadOnly)),
            )?;
        }
        for (name, bytes) in [(PLAN, json::to_line(self)?), (OWNER, owner(options).into_bytes())] {
            let _ = fs::remove_file(self.folder.join(name));
            Destination::new(&self.folder.join(name))?.publish_file(&bytes, Access::ReadOnly)?;
        }
        Ok(())
    }

    /// The files of each shard that has left any results.
    pub(super) fn results(&self, side: Side) -> Result<BTreeMap<usize, Vec<PathBuf>>> {
        let (folder, mut found) = (self.folder.join(side.name()), BTreeMap::<_, Vec<_>>::new());
        for entry in fs::read_dir(&folder).within(folder.display())? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".result") {
                // One that is not named for a shard is left for the merge to refuse.
                let index = name.split('.').next().and_then(|index| index.parse().ok());
                found.entry(index.unwrap_or(usize::MAX)).or_default().push(entry.path());
            }
        }
        found.values_mut().for_each(|paths| paths.sort());
        Ok(found)
    }

    /// The files of the captured request for these results.
    pub(super) fn request(&self, results: &Sides<Results>) -> Result<Written> {
        runs::request(&self.plan, &self.names, results)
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

/// A bare name is left for each machine's `PATH`. A link stays, since it chooses an environment.
fn python(options: &CompareOptions) -> Result<Option<PathBuf>> {
    let found = options.python.as_ref().filter(|named| named.exists());
    Ok(found.map(std::path::absolute).transpose()?.or_else(|| options.python.clone()))
}
