//! Running one shard.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use pairproof_abi::Job;
use pairproof_canon::environment::variable;
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Event, Observer, Result, ensure, error};
use pairproof_evidence::Side;
use pairproof_runner::{Lookup, Model};

use super::jobs::{self, Jobs, ShardJob, shard_file};
use super::result::{ShardResult, digest_of};
use crate::EmbeddedProvider;
use crate::session::{Ask, Session};
use crate::worker::WorkerSetup;

/// Where Slurm and Kubernetes put the index of a task.
const INDEX_VARIABLES: [&str; 2] = ["SLURM_ARRAY_TASK_ID", "JOB_COMPLETION_INDEX"];

/// Which shard to run.
#[derive(Clone, Debug, clap::Args)]
pub struct ShardOptions {
    /// The --out of `jobs write`
    pub folder: PathBuf,
    /// The shard, from 0 [default: SLURM_ARRAY_TASK_ID, or else JOB_COMPLETION_INDEX]
    #[arg(long, value_name = "N")]
    pub index: Option<usize>,
    /// Only this side [default: both, one after the other]
    #[arg(long, value_parser = ["baseline", "subject"])]
    pub side: Option<String>,
    /// The embedded provider, if the caller has one.
    #[arg(skip)]
    pub embedded: Option<EmbeddedProvider>,
}

/// A finished shard.
#[derive(Clone, Debug)]
pub struct RanShard {
    /// The shard's index.
    pub index: usize,
    /// The result of each side that was run.
    pub results: Vec<PathBuf>,
}

/// Scores one shard, and leaves its results for the merge. A shard needs no key, and may be run again.
pub fn run_shard(options: &ShardOptions, observer: &dyn Observer) -> Result<RanShard> {
    let folder = jobs::folder_in(&options.folder)?;
    let index = options.index.map_or_else(index_of_task, Ok)?;
    let mut order = Side::BOTH;
    let baseline: Result<ShardJob> = jobs::read(&shard_file(&folder, Side::Baseline, index, "job"));
    if baseline.is_ok_and(|job| job.is_led) {
        order.reverse();
    }
    let sides = order
        .into_iter()
        .filter(|side| options.side.as_ref().is_none_or(|only| only == side.name()));
    let results: Result<_> =
        sides.map(|side| run(options, &folder, side, index, observer)).collect();
    Ok(RanShard { index, results: results? })
}

fn index_of_task() -> Result<usize> {
    let found = INDEX_VARIABLES.into_iter().find_map(|name| Some((name, variable(name)?)));
    let (name, value) = found.ok_or_else(|| {
        error!("no shard is named"; hint: "pass `--index N`, or set `{}`", INDEX_VARIABLES.join("` or `"))
    })?;
    let value = value.to_string_lossy();
    value.parse().map_err(|_| error!("`{name}` is {}, which is no index", quoted(&value)))
}

fn run(
    options: &ShardOptions,
    folder: &Path,
    side: Side,
    index: usize,
    observer: &dyn Observer,
) -> Result<PathBuf> {
    let file = |extension: &str| shard_file(folder, side, index, extension);
    ensure!(file("job").exists(), "{}: there is no shard {index}", folder.display(); hint: "shards are numbered from 0");
    let job: ShardJob = jobs::read(&file("job"))?;
    let first =
        job.jobs.first().ok_or_else(|| error!("{}: it asks for nothing", file("job").display()))?;
    let lookup = Lookup {
        embedded: options.embedded.as_ref().map(|it| &*it.0),
        python: job.python.as_deref(),
    };
    let executable = lookup.find(&job.provider)?;
    let mut model = Model::hash(job.model.label, first.artifact.clone(), observer)
        .hint("every machine needs the models at the same paths")?;
    let changed = format_args!(
        "the {side} ({}) is not the model that the jobs were written for",
        model.label
    );
    job.model.digest.demand(changed, model.digest).hint("write the jobs again")?;
    model.warnings = job.model_warnings;

    let counter = Counter {
        observer,
        path: file("progress"),
        done: Cell::new(0),
        written: Cell::new(Instant::now()),
    };
    let settings = job.jobs.first().map(|it| it.settings.clone()).unwrap_or_default();
    let setup =
        WorkerSetup { terms: job.terms, executable, model: &model, settings, observer: &counter };
    let ask = |job: Job| Ask::new(job.mode, job.records, job.settings.roles);
    let tasks = [job.jobs].into_iter().chain(job.further);
    let mut tasks = Vec::from_iter(tasks.map(|jobs| Vec::from_iter(jobs.into_iter().map(ask))));
    let mut session = setup.session();
    let mut led_by = None;
    if job.is_led {
        let (jobs, leader) = (Jobs::open(&options.folder)?, side.other());
        let led = jobs.answers_of_shard(leader, index)?.ok_or_else(|| {
            error!("the {side} is asked about the {leader}'s answers, and shard {index} has none yet"; hint: "run it with `--side {leader}` first")
        })?;
        led_by = Some(digest_of(&led)?);
        // Check the original records, so that the side's description does not depend on the leader's answers.
        session.check(&tasks)?;
        let led = jobs.led_asks(index, &led).into_iter().flatten();
        for (ask, led) in tasks.iter_mut().flatten().zip(led) {
            ask.records = led.records;
            ask.sketches = led.sketches;
            ask.roles = led.roles;
        }
    }
    let all: usize = tasks.iter().flatten().map(|ask| ask.records.len()).sum();
    counter.done.set((all - session.pending(&tasks)?) as u64);
    let result = ShardResult {
        binding: job.binding,
        index: job.index,
        tasks: session.answer(&tasks)?,
        led_by,
    };
    let path =
        file(&format!("{:016x}.result", getrandom::u64().map_err(pairproof_canon::Error::new)?));
    result.write(&path).map(|()| path)
}

/// Keeps the count of finished records in a file, for whoever watches the jobs.
struct Counter<'a> {
    observer: &'a dyn Observer,
    path: PathBuf,
    done: Cell<u64>,
    written: Cell<Instant>,
}

impl Observer for Counter<'_> {
    fn event(&self, event: Event<'_>) {
        if let Event::Advance(count) = event {
            self.done.update(|done| done + count);
        }
        if self.written.get().elapsed() > Duration::from_secs(1) {
            self.written.set(Instant::now());
            // The count is only for display, so a failed write is ignored.
            let _ = std::fs::write(&self.path, self.done.get().to_string());
        }
        self.observer.event(event);
    }

    fn is_cancelled(&self) -> bool {
        self.observer.is_cancelled()
    }
}
