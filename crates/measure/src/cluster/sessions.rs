//! Scoring both sides as jobs. The sides are queued together, so their sessions share one [`Cluster`].

use std::cell::RefCell;
use std::num::NonZeroUsize;

use pairproof_canon::text::counted;
use pairproof_canon::{Digest, ErrorKind, Event, Result, ensure, error};
use pairproof_evidence::{Side, Sides};
use pairproof_runner::Device;

use super::jobs::{JobWriter, Jobs};
use super::slurm::SlurmOptions;
use super::watch::Watch;
use crate::drive::{self, Driver, Sessions};
use crate::folder::RunFolder;
use crate::launch::HostSettings;
use crate::session::{Asks, Session, SideDescription, TaskAnswers};
use crate::store::Computer;
use crate::task::Task;
use crate::worker::{WorkerSession, WorkerSetup};

const USUAL_SHARDS: usize = 8;
/// The largest job array that Slurm takes by default.
const MAX_SHARDS: usize = 1000;

/// How a run is cut into jobs, and who runs them.
pub struct JobSettings {
    shards: usize,
    /// How to submit the jobs to Slurm. With `None`, the caller runs the jobs.
    slurm: Option<SlurmOptions>,
    /// Identifies this comparison's jobs before any model has been read.
    pub owner: String,
}

impl JobSettings {
    /// Checks the job settings. `inputs` are the two models and the data, as the caller named them.
    pub fn new(
        shards: Option<NonZeroUsize>,
        slurm: Option<SlurmOptions>,
        inputs: [&std::path::Path; 3],
    ) -> Result<Self> {
        let shards = shards.map_or(USUAL_SHARDS, Into::into);
        ensure!(shards <= MAX_SHARDS, "`--shards` is at most {MAX_SHARDS}, not {shards}");
        slurm.iter().try_for_each(SlurmOptions::check)?;
        let executor = if slurm.is_some() { "slurm" } else { "local" };
        let [baseline, subject, data] = inputs.map(|it| it.display());
        Ok(Self { shards, slurm, owner: format!("{executor}\n{baseline}\n{subject}\n{data}\n") })
    }
}

pub(crate) struct Cluster<'a> {
    tasks: &'a [Task],
    setups: Sides<&'a WorkerSetup<'a>>,
    settings: &'a JobSettings,
    host: &'a HostSettings,
    folder: &'a RunFolder,
    /// For each side that was checked on this machine, its worker session and its description in the first task.
    local: RefCell<Sides<Option<(WorkerSession<'a>, SideDescription)>>>,
    /// The answers that a session has not yet handed on.
    answers: RefCell<Sides<Option<Vec<TaskAnswers>>>>,
}

struct ShardSession<'a, 'c> {
    cluster: &'c Cluster<'a>,
    side: Side,
}

impl Session for ShardSession<'_, '_> {
    /// Refuses now what would fail after a wait in the queue. A side that needs a GPU is always
    /// submitted, because this machine may have none to check it with.
    fn check(&mut self, asks: &[Asks]) -> Result<Option<Vec<SideDescription>>> {
        let setup = self.cluster.setups[self.side];
        if setup.terms.resources.device != Device::Cpu {
            return Ok(None);
        }
        let mut session = setup.session();
        let described = session.check(asks)?;
        *self.cluster.local.borrow_mut().get_mut(self.side) =
            described.iter().flatten().next().map(|first| (session, first.clone()));
        Ok(described)
    }

    fn answer(&mut self, asks: &[Asks]) -> Result<Vec<TaskAnswers>> {
        let mut answers = self.cluster.answers.borrow_mut();
        if answers[self.side].is_none() {
            if Digest::of_json(&asks)? != Digest::of_json(&self.cluster.asks())? {
                let error =
                    error!("jobs score all records at once"; hint: "leave out `--executor`");
                return Err(error.with_kind(ErrorKind::Unsupported));
            }
            *answers = self.cluster.score(asks)?.map(Some);
        }
        answers.get_mut(self.side).take().ok_or_else(|| error!("the {} has no answers", self.side))
    }
}

impl<'a> Cluster<'a> {
    pub(crate) fn new(
        tasks: &'a [Task],
        setups: Sides<&'a WorkerSetup<'a>>,
        settings: &'a JobSettings,
        host: &'a HostSettings,
        folder: &'a RunFolder,
    ) -> Self {
        Self {
            tasks,
            setups,
            settings,
            host,
            folder,
            local: RefCell::default(),
            answers: RefCell::default(),
        }
    }

    pub(crate) fn sessions(&self) -> Sessions<'_> {
        Sides::new(|side| Box::new(ShardSession { cluster: self, side }) as Box<dyn Session>)
    }

    /// Writes both sides' jobs, after the sides have been checked. Returns how many shards each side has.
    pub(crate) fn write(&self) -> Result<usize> {
        let (writer, jobs) = self.plan()?;
        writer.write(&jobs, &self.settings.owner).map(|()| jobs.count())
    }

    fn asks(&self) -> Vec<Asks> {
        Driver::of_each(self.tasks).iter().map(Driver::all_asks).collect()
    }

    fn plan(&self) -> Result<(JobWriter<'a>, Jobs<'a>)> {
        let computers = Sides::new(|side| match &self.local.borrow()[side] {
            Some((_, described)) => Computer::CheckedJobs(described.build()),
            None => {
                // Some providers cannot even start without a GPU.
                let said = self.setups[side].start(&[]).map(|it| it.description().clone());
                Computer::UncheckedJobs { build: said.ok().map(|it| (it.version, it.backend)) }
            }
        });
        self.setups.baseline.observer.proceed()?;
        let writer = JobWriter::new(self.setups, self.host.python.as_deref())?;
        let jobs = writer.plan(self.tasks, self.folder, self.settings.shards, &computers)?;
        Ok((writer, jobs))
    }

    /// The answers of each side whose records are all in the store. A follower's shards read the leader's
    /// results, so with a leader the store is used only if it has all of both sides.
    fn stored(&self, asks: &[Asks]) -> Result<Sides<Option<Vec<TaskAnswers>>>> {
        let mut local = self.local.take();
        let mut whole = |side: Side, asks: &[Asks]| {
            let Some((mut session, _)) = local.get_mut(side).take() else { return Ok(None) };
            (session.pending(asks)? == 0).then(|| session.answer(asks)).transpose()
        };
        let drivers = Driver::of_each(self.tasks);
        let Some(leader) = drive::leader(&drivers)? else {
            return Sides::try_new(|side| whole(side, asks));
        };
        let mut stored = Sides::default();
        if let Some(led) = whole(leader, asks)? {
            let round = |((driver, task), led): ((&Driver<'_>, &Task), _)| {
                driver.round(0..task.questions.len(), Some(led))
            };
            let asks = Vec::from_iter(drivers.iter().zip(self.tasks).zip(&led).map(round));
            if let Some(own) = whole(leader.other(), &asks)? {
                *stored.get_mut(leader) = Some(led);
                *stored.get_mut(leader.other()) = Some(own);
            }
        }
        Ok(stored)
    }

    /// Has Slurm score what the store lacks.
    fn score(&self, asks: &[Asks]) -> Result<Sides<Vec<TaskAnswers>>> {
        let slurm = self.settings.slurm.as_ref().ok_or_else(|| error!("nobody runs the jobs"))?;
        let observer = self.setups.baseline.observer;
        let (writer, jobs) = self.plan()?;
        let mut stored = self.stored(asks)?;
        let wanted = Vec::from_iter(Side::BOTH.into_iter().filter(|side| stored[*side].is_none()));
        let mut watch = Watch::new(slurm, self.host.threads, &jobs, &wanted, observer);
        watch.cancel_others()?;
        writer.write(&jobs, &self.settings.owner)?;
        let earlier =
            Sides::try_new(|side| jobs.results(side).map(|it| Vec::from_iter(it.into_keys())))?;
        for side in wanted.iter().filter(|side| !earlier[**side].is_empty()) {
            let done = earlier[*side].len();
            let all = counted(jobs.count(), "shard");
            let text = format!("Continuing the {side}: an earlier run finished {done} of {all}.");
            observer.event(Event::Note(&text));
        }
        watch.until_done()?;
        Sides::try_new(|side| {
            stored.get_mut(side).take().map_or_else(|| jobs.merge(side, &earlier[side]), Ok)
        })
    }
}
