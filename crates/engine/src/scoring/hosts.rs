//! Scoring tasks on hosts: this one, those of a cluster, or servers.

use std::path::Path;

use pairproof_canon::{Result, error};
use pairproof_evidence::stopping;
use pairproof_runner::{Event, Model, Observer};

use super::cluster::{Cluster, JobSettings};
use super::drive::{self, Driver, Sessions};
use super::launch::Launcher;
use super::runs::Captured;
use super::server::Server;
use super::session::{Answered, Asks, ModelName, Session};
use super::task::Task;
use super::worker::WorkerSetup;
use super::{looks, preview, runs};
use crate::folder::{RunFolder, Written};
use crate::{Side, Sides};

/// What answers for a side.
pub(crate) enum Answerer {
    Files(Box<Model>),
    Server(Box<Server>),
}

impl Answerer {
    pub(crate) fn files(&self) -> Option<&Model> {
        if let Self::Files(model) = self { Some(model) } else { None }
    }

    fn name(&self) -> ModelName {
        match self {
            Self::Files(model) => ModelName::of(model),
            Self::Server(server) => server.name(),
        }
    }
}

/// Tasks, and the models that are to answer them.
pub(crate) struct HostRun<'a> {
    tasks: &'a [Task],
    launcher: &'a Launcher<'a>,
    answerers: &'a Sides<Answerer>,
    setups: Sides<Option<WorkerSetup<'a>>>,
    folder: &'a RunFolder,
    observer: &'a dyn Observer,
}

impl<'a> HostRun<'a> {
    /// No worker will be able to read the `key`.
    pub(crate) fn new(
        tasks: &'a [Task],
        launcher: &'a Launcher<'a>,
        answerers: &'a Sides<Answerer>,
        key: &Path,
        folder: &'a RunFolder,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let setups =
            launcher.setups(Sides::new(|side| answerers[side].files()), key, folder, observer)?;
        Ok(Self { tasks, launcher, answerers, setups, folder, observer })
    }

    /// Scores both sides, here or as jobs. Returns each task's name, and the files of its captured request.
    pub(crate) fn score(&self, jobs: Option<&JobSettings>) -> Result<Vec<(String, Written)>> {
        let cluster = jobs.map(|jobs| self.cluster(jobs)).transpose()?;
        let mut sessions = match &cluster {
            Some(cluster) => cluster.sessions(),
            None => Sides::try_new(|side| self.session(side))?,
        };
        let (drivers, names) = (Driver::of_each(self.tasks), self.names());
        let asks = self.check(&mut sessions)?;
        Side::BOTH.into_iter().try_for_each(|side| sessions.get_mut(side).forecast(&asks))?;
        drop(asks);
        let is_settled = |index: usize, answered: Sides<&Answered>| {
            let so_far = Captured::new(&self.tasks[index], &names, answered)?;
            stopping::ends_run(&so_far.runs, &so_far.policy)
        };
        let answers = drive::answer(&drivers, sessions, is_settled)?;
        let captured = Captured::of_each(self.tasks.iter(), &names, &answers)?;
        if jobs.is_none()
            && let Some(note) = looks::missed_saving(&captured)
        {
            self.observer.event(Event::Note(&note));
        }
        captured.into_iter().map(Captured::into_request).collect()
    }

    /// Writes the jobs for somebody else to run. Returns how many shards each side has.
    pub(crate) fn write_jobs(&self, jobs: &JobSettings) -> Result<usize> {
        let cluster = self.cluster(jobs)?;
        self.check(&mut cluster.sessions())?;
        cluster.write()
    }

    /// Has both sides refuse what would fail in any task, before either is scored. Returns what they checked.
    fn check(&self, sessions: &mut Sessions<'_>) -> Result<Vec<Asks>> {
        let asks = Vec::from_iter(Driver::of_each(self.tasks).iter().map(Driver::all_asks));
        let described = Sides::try_new(|side| sessions.get_mut(side).check(&asks))?;
        let mut said = Vec::new();
        for (index, task) in self.tasks.iter().enumerate() {
            let described = Sides::new(|side| described[side].as_ref().map(|all| &all[index]));
            let rendered = described.baseline.and_then(|it| it.first_prompt.as_deref());
            preview::show(task, rendered, self.observer);
            let caveats = described.both().map(|both| runs::foresee(task, &self.names(), both));
            for caveat in caveats.transpose()?.unwrap_or_else(|| task.doubts.clone()) {
                if !said.contains(&caveat) {
                    self.observer.event(Event::Warning(&caveat));
                    said.push(caveat);
                }
            }
        }
        Ok(asks)
    }

    fn cluster<'c>(&'c self, jobs: &'c JobSettings) -> Result<Cluster<'c>> {
        let setups = Sides::try_new(|side| self.setup(side))?;
        Ok(Cluster::new(self.tasks, setups, jobs, self.launcher.settings, self.folder))
    }

    fn session(&self, side: Side) -> Result<Box<dyn Session + '_>> {
        Ok(match &self.answerers[side] {
            Answerer::Files(_) => Box::new(self.setup(side)?.session()),
            Answerer::Server(server) => {
                let other = self.answerers[side.other()].name();
                Box::new(server.session(
                    other,
                    &self.launcher.settings.store,
                    self.folder,
                    self.observer,
                ))
            }
        })
    }

    fn setup(&self, side: Side) -> Result<&WorkerSetup<'a>> {
        self.setups[side]
            .as_ref()
            .ok_or_else(|| error!("the {side} is a server, which no worker runs"))
    }

    fn names(&self) -> Sides<ModelName> {
        Sides::new(|side| self.answerers[side].name())
    }
}
