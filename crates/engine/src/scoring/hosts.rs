//! Scoring tasks on hosts: this one, or those of a cluster.

use std::path::Path;

use pairproof_canon::Result;
use pairproof_runner::{Event, Model, Observer};

use super::cluster::{Cluster, JobSettings};
use super::drive::{self, Driver, Sessions};
use super::launch::Launcher;
use super::session::{ModelName, Session};
use super::task::Task;
use super::worker::WorkerSetup;
use super::{preview, runs};
use crate::Sides;
use crate::folder::{RunFolder, Written};

/// Tasks, and the models that are to answer them.
pub(crate) struct HostRun<'a> {
    tasks: &'a [Task],
    launcher: &'a Launcher<'a>,
    setups: Sides<WorkerSetup<'a>>,
    folder: &'a RunFolder,
    observer: &'a dyn Observer,
}

impl<'a> HostRun<'a> {
    /// No worker will be able to read the `key`.
    pub(crate) fn new(
        tasks: &'a [Task],
        launcher: &'a Launcher<'a>,
        models: &'a Sides<Model>,
        key: &Path,
        folder: &'a RunFolder,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let setups = launcher.setups(models, key, folder, observer)?;
        Ok(Self { tasks, launcher, setups, folder, observer })
    }

    /// Scores both sides, here or as jobs. Returns each task's name, and the files of its captured request.
    pub(crate) fn score(&self, jobs: Option<&JobSettings>) -> Result<Vec<(String, Written)>> {
        let cluster = jobs.map(|jobs| self.cluster(jobs));
        let mut sessions = match &cluster {
            Some(cluster) => cluster.sessions(),
            None => Sides::new(|side| Box::new(self.setups[side].session()) as Box<dyn Session>),
        };
        self.check(&mut sessions)?;
        let answers = drive::answer(&Driver::of_each(self.tasks), sessions, &[usize::MAX])?;
        runs::requests(self.tasks.iter(), &self.names(), &answers)
    }

    /// Writes the jobs for somebody else to run. Returns how many shards each side has.
    pub(crate) fn write_jobs(&self, jobs: &JobSettings) -> Result<usize> {
        let cluster = self.cluster(jobs);
        self.check(&mut cluster.sessions())?;
        cluster.write()
    }

    fn check(&self, sessions: &mut Sessions<'_>) -> Result<()> {
        let described = drive::check(&Driver::of_each(self.tasks), sessions)?;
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
        Ok(())
    }

    fn cluster<'c>(&'c self, jobs: &'c JobSettings) -> Cluster<'c> {
        Cluster::new(self.tasks, &self.setups, jobs, self.launcher.settings, self.folder)
    }

    fn names(&self) -> Sides<ModelName> {
        Sides::new(|side| ModelName::of(self.setups[side].model))
    }
}
