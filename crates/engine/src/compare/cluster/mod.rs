//! Scoring in shards, on other machines that share this one's files.
//!
//! The jobs are [written](jobs) into the run's folder, each is [run](shard) by a process of its own,
//! and their results are [merged](merge). [Slurm](slurm) is one way to have them run.

mod jobs;
mod merge;
mod shard;
mod slurm;
mod split;
mod watch;

use std::path::PathBuf;

use pairproof_canon::{Result, ensure, text::counted};
use pairproof_runner::{Device, Event, ModelRef, Observer, Worker};

use self::jobs::Jobs;
pub use self::shard::{RanShard, ShardOptions, run_shard};
pub use self::slurm::SlurmOptions;
use super::folder::RunFolder;
use super::runs::{self, Named};
use super::side::Results;
use super::workers::{Launcher, Work};
use super::{CompareOptions, Compared, models, plan::Plan};
use crate::{Json, Side, Sides, keys};

/// Jobs that are ready to be run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WrittenJobs {
    /// The folder that [`run_shard`] and [`merge_jobs`] take.
    pub folder: PathBuf,
    /// How many shards each side has. They are numbered from 0.
    pub shards: usize,
}

/// Does all of [`compare`](crate::compare) that comes before scoring, and writes the jobs for that.
pub fn write_jobs(options: &CompareOptions, observer: &dyn Observer) -> Result<WrittenJobs> {
    ensure!(
        options.slurm.is_none() && !options.runtime.is_given(),
        "jobs that you run yourself take neither `--executor` nor the flags of containers"
    );
    ensure!(
        [&options.markdown, &options.junit, &options.changed] == [&None; 3] && !options.explain,
        "nothing is reported yet"; hint: "give the report's flags to `pairproof jobs merge`"
    );
    ensure!(options.out.is_some(), "jobs need a folder that every machine shares"; hint: "name it with `--out`");
    let references: Sides<ModelRef> = models::references(options)?;
    let (plan, launcher) = (Plan::new(options, observer)?, Launcher::new(options, &references)?);
    let folder = RunFolder::claim(options, Some(&references))?;
    let key = options.signing_key.clone().map_or_else(keys::own_key, Ok)?;
    let models = models::resolve(options, &references, &folder, observer)?;
    let work = launcher.work(&models, &key, &plan, &folder, observer)?;
    let (runtimes, _) = check_here(&work, &plan, observer)?;
    let jobs = Jobs::plan(&folder, options, (&work, &runtimes), &plan)?;
    jobs.write(options, &work)?;
    Ok(WrittenJobs { folder: folder.files().root, shards: jobs.count() })
}

/// Merges the shards' results in `options.out`, and does the rest of [`compare`](crate::compare). Of
/// the other options, only the key, the budget of draws and the reports count.
pub fn merge_jobs(options: &CompareOptions, observer: &dyn Observer) -> Result<Compared> {
    // The folder is claimed only afterwards, since that clears away files which a late shard needs.
    let jobs = Jobs::open(&options.out.clone().unwrap_or_default())?;
    let written = jobs.request(&Sides::try_new(|side| jobs.merge(side))?)?;
    super::publish(options, None, None, observer, |_, _| Ok(vec![(String::new(), written)]))
}

/// Has Slurm score what the store lacks.
pub(super) fn score(
    slurm: &SlurmOptions,
    options: &CompareOptions,
    work: &Sides<Work<'_>>,
    plan: &Plan,
    folder: &RunFolder,
    observer: &dyn Observer,
) -> Result<Sides<Results>> {
    let (runtimes, mut stored) = check_here(work, plan, observer)?;
    let wanted = Vec::from_iter(Side::BOTH.into_iter().filter(|side| stored[*side].is_none()));
    let jobs = Jobs::plan(folder, options, (work, &runtimes), plan)?;
    let mut watch = watch::Watch::new(slurm, options.threads, &jobs, &wanted, observer);
    watch.cancel_others()?;
    jobs.write(options, work)?;
    let earlier = Sides::try_new(|side| jobs.results(side))?;
    for side in wanted.iter().filter(|side| !earlier[**side].is_empty()) {
        let (done, all) = (earlier[*side].len(), counted(jobs.count(), "shard"));
        let text = format!("Continuing the {side}: an earlier run finished {done} of {all}.");
        observer.event(Event::Note(&text));
    }
    watch.until_done()?;
    let merge = |side| {
        let mut results = jobs.merge(side)?;
        for at in earlier[side].keys().flat_map(|index| jobs.shards.get(*index)).flatten() {
            results.scored.iter_mut().for_each(|of_mode| of_mode[*at].reused = true);
        }
        Ok(results)
    };
    Sides::try_new(|side| stored.get_mut(side).take().map_or_else(|| merge(side), Ok))
}

/// Refuses now what would fail after a wait in the queue. Returns what each side's provider says of
/// itself, and the sides that the store has whole. A side on a GPU is left to its jobs, since this
/// machine may have none.
fn check_here(
    work: &Sides<Work<'_>>,
    plan: &Plan,
    observer: &dyn Observer,
) -> Result<(Sides<Json>, Sides<Option<Results>>)> {
    let is_here = |side: Side| work[side].order.resources.device == Device::Cpu;
    let mut prepared =
        Sides::try_new(|side| is_here(side).then(|| work[side].prepare(observer)).transpose())?;
    if let Some(described) =
        Sides::new(|side| prepared[side].as_ref().map(|it| &it.described)).both()
    {
        runs::preview(plan, &Sides::new(|side| Named::of(work[side].model)), described, observer)?;
    }
    let runtimes = Sides::new(|side| {
        let Work { order, executable, .. } = &work[side];
        let Some(prepared) = &prepared[side] else {
            // Some cannot even start without a GPU.
            let worker =
                Worker::start(executable, Some(&order.confinement), order.resources, observer);
            let said = worker.ok().map(|worker| worker.description().clone());
            return Json::default().with("build", said.map(|it| (it.version, it.backend)));
        };
        prepared.described.essence()
    });
    observer.proceed()?;
    let stored = Sides::try_new(|side| match prepared.get_mut(side).take() {
        Some(prepared) if prepared.is_stored()? => prepared.score().map(Some),
        _ => Ok(None),
    });
    Ok((runtimes, stored?))
}
