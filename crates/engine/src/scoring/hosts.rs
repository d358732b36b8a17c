//! Scoring a task on hosts: this one, or those of a cluster.

use std::path::Path;

use pairproof_canon::Result;
use pairproof_runner::{Model, Observer};

use super::cluster::{Cluster, JobSettings};
use super::drive::{Driver, Sessions};
use super::launch::Launcher;
use super::runs;
use super::session::{ModelName, Session};
use super::task::Task;
use super::worker::WorkerSetup;
use crate::Sides;
use crate::folder::{RunFolder, Written};

/// A task, and the models that are to answer it.
pub(crate) struct HostRun<'a> {
    task: &'a Task,
    launcher: &'a Launcher<'a>,
    setups: Sides<WorkerSetup<'a>>,
    folder: &'a RunFolder,
    observer: &'a dyn Observer,
}

impl<'a> HostRun<'a> {
    /// No worker will be able to read the `key`.
    pub(crate) fn new(
        task: &'a Task,
        launcher: &'a Launcher<'a>,
        models: &'a Sides<Model>,
        key: &Path,
        folder: &'a RunFolder,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let setups = launcher.setups(models, key, folder, observer)?;
        Ok(Self { task, launcher, setups, folder, observer })
    }

    /// Scores both sides, here or as jobs. Returns the files of the captured request.
    pub(crate) fn score(&self, jobs: Option<&JobSettings>) -> Result<Written> {
        let cluster = jobs.map(|jobs| self.cluster(jobs));
        let mut sessions = match &cluster {
            Some(cluster) => cluster.sessions(),
            None => Sides::new(|side| Box::new(self.setups[side].session()) as Box<dyn Session>),
        };
        self.check(&mut sessions)?;
        let answers = Driver::of(self.task).answer(sessions, &[self.task.questions.len()])?;
        runs::request(self.task, &self.names(), &answers)
    }

    /// Writes the jobs for somebody else to run. Returns how many shards each side has.
    pub(crate) fn write_jobs(&self, jobs: &JobSettings) -> Result<usize> {
        let cluster = self.cluster(jobs);
        self.check(&mut cluster.sessions())?;
        cluster.write()
    }

    fn check(&self, sessions: &mut Sessions<'_>) -> Result<()> {
        let described = Driver::of(self.task).check(sessions)?;
        match Sides::new(|side| described[side].as_ref()).both() {
            Some(described) => runs::preview(self.task, &self.names(), described, self.observer),
            None => Ok(()),
        }
    }

    fn cluster<'c>(&'c self, jobs: &'c JobSettings) -> Cluster<'c> {
        Cluster::new(self.task, &self.setups, jobs, self.launcher.settings, self.folder)
    }

    fn names(&self) -> Sides<ModelName> {
        Sides::new(|side| ModelName::of(self.setups[side].model))
    }
}
