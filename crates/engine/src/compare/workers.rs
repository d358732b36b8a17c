//! A comparison on hosts: which provider scores each side, how it is confined, and on which machines.

use std::path::{Path, PathBuf};

use pairproof_abi::Job;
use pairproof_canon::{Context, Result, ensure, files, json};
use pairproof_evidence::native::SideRequest;
use pairproof_runner::{Confinement, Event, Executable, Known, Model, ModelRef};
use pairproof_runner::{Observer, Resources, Store, Worker};

use super::choice::{self, Choice};
use super::folder::{JOBS, RunFolder, Written};
use super::runs::{self, Named};
use super::side::{Order, blame};
use super::{CompareOptions, cluster, plan::Plan};
use crate::{Side, Sides, keys};

/// Each side's provider, found before anything is downloaded.
pub(super) struct Launcher<'a> {
    options: &'a CompareOptions,
    choices: Sides<Choice>,
    store: Store,
    /// Each side's part of the native request that the plan was made from, if it was.
    pub(super) pins: Sides<Option<SideRequest>>,
}

/// All that scoring one side takes.
pub(super) struct Work<'a> {
    pub(super) order: Order,
    pub(super) executable: Executable,
    pub(super) model: &'a Model,
    /// One for each of the plan's modes.
    pub(super) jobs: Vec<Job>,
}

impl<'a> Launcher<'a> {
    pub(super) fn new(options: &'a CompareOptions, models: &Sides<ModelRef>) -> Result<Self> {
        for path in &options.allow_read {
            path.metadata().within(format_args!("`--allow-read`: {}", path.display()))?;
        }
        options.slurm.iter().try_for_each(cluster::SlurmOptions::check)?;
        let choices =
            Sides::try_new(|side| Choice::new(options, side, &models[side]).within(side))?;
        if let Some(folder) = &options.cache.folder {
            RunFolder::keep_outside(folder, models, "--cache")?;
        }
        Ok(Self { options, choices, store: options.cache.for_a_run()?, pins: Sides::default() })
    }

    /// Scores both sides, and returns the files of the captured request.
    pub(super) fn run(
        &self,
        models: &Sides<Model>,
        key: &Path,
        plan: &Plan,
        folder: &RunFolder,
        observer: &dyn Observer,
    ) -> Result<Written> {
        let (work, names) = (
            self.work(models, key, plan, folder, observer)?,
            Sides::new(|side| Named::of(&models[side])),
        );
        let results = match &self.options.slurm {
            Some(slurm) => cluster::score(slurm, self.options, &work, plan, folder, observer)?,
            None => {
                let prepared = Sides::try_new(|side| work[side].prepare(observer))?;
                runs::preview(
                    plan,
                    &names,
                    Sides::new(|side| &prepared[side].described),
                    observer,
                )?;
                // One after the other: each gets every core, and only one model is in memory at a time.
                Sides { baseline: prepared.baseline.score()?, subject: prepared.subject.score()? }
            }
        };
        runs::request(plan, &names, &results)
    }

    /// What each side's worker will be, be given, and be allowed.
    pub(super) fn work<'m>(
        &self,
        models: &'m Sides<Model>,
        key: &Path,
        plan: &Plan,
        folder: &RunFolder,
        observer: &dyn Observer,
    ) -> Result<Sides<Work<'m>>> {
        let mut work = Sides::try_new(|side| -> Result<_> {
            let (CompareOptions { threads, timeout, .. }, choice) =
                (self.options, &self.choices[side]);
            let pins = self.pins[side].clone();
            let mut settings: pairproof_abi::Settings = pins
                .as_ref()
                .map(|it| json::convert(&it.runtime.settings))
                .transpose()?
                .unwrap_or_default();
            settings.insert("device".to_owned(), choice.device.kind().into());
            let job =
                |mode| Job { settings: settings.clone(), ..plan.job(mode, &models[side].artifact) };
            let order = Order {
                side,
                resources: Resources {
                    threads: *threads,
                    device: choice.device,
                    patience: *timeout,
                },
                confinement: self.confinement(side, models, key, folder)?,
                store: self.store.clone(),
                is_repeat: side == Side::Subject && models.baseline.digest == models.subject.digest,
                pins,
            };
            let (executable, jobs) =
                (choice.executable.clone(), plan.modes.iter().map(job).collect());
            Ok(Work { order, executable, model: &models[side], jobs })
        })?;
        if let Some(fallback) = self.fallback(&work, observer)? {
            for side in Side::BOTH.into_iter().filter(|side| self.choices[*side].is_tentative) {
                work.get_mut(side).executable = fallback.clone();
            }
        }
        for side in Side::BOTH {
            let Work { order: Order { confinement, .. }, executable, .. } = work.get_mut(side);
            // A job on a cluster is not even told where the key is, unless it must be to hide it.
            let open = Confinement { secret: Vec::new(), ..confinement.clone() };
            if !open.reaches(executable, key)? {
                let key = files::resolve(key)?;
                confinement.secret.retain(|secret| *secret != key);
            }
        }
        Ok(work)
    }

    /// Where the embedded provider declines a model, Transformers runs both sides that it would have:
    /// a difference between two runtimes is no part of the change.
    fn fallback(
        &self,
        work: &Sides<Work<'_>>,
        observer: &dyn Observer,
    ) -> Result<Option<Executable>> {
        for side in Side::BOTH.into_iter().filter(|side| self.choices[*side].is_tentative) {
            let Work { order, executable, model, .. } = &work[side];
            let mut worker =
                Worker::start(executable, Some(&order.confinement), order.resources, observer)?;
            let Some(reason) = worker.identify(&model.artifact).err().filter(|_| worker.declined())
            else {
                continue;
            };
            let found = choice::lookup(self.options).find(Known::TRANSFORMERS.name);
            let executable = blame(found.within(&reason), side, model, observer)?;
            observer.event(Event::Note(&format!(
                "Using `{}`, because the built-in provider does not run the {side} ({reason}).",
                executable.name
            )));
            return Ok(Some(executable));
        }
        Ok(None)
    }

    /// Its paths are absolute, so that it holds on any machine that shares these files.
    fn confinement(
        &self,
        side: Side,
        models: &Sides<Model>,
        key: &Path,
        folder: &RunFolder,
    ) -> Result<Confinement> {
        let (own, other) = (&models[side], &models[side.other()]);
        ensure!(
            !files::is_inside(&own.path(), &self.store.folder)?,
            "the {side} lies inside {}, which no worker may read", self.store.folder.display();
            hint: "give `--cache` a folder of its own"
        );
        let resolve =
            |paths: &[PathBuf]| paths.iter().map(|it| files::resolve(it)).collect::<Result<_>>();
        let mut secret = keys::secrets(Some(key.to_owned()));
        secret.extend(
            [self.store.folder.clone(), folder.join(JOBS)]
                .into_iter()
                .chain(self.options.data.clone()),
        );
        Ok(Confinement {
            files: own
                .readable(other)
                .map(PathBuf::from)
                .chain(own.artifact.support.values().cloned())
                .collect(),
            listable: vec![own.artifact.folder.clone()],
            support: resolve(&self.options.allow_read)?,
            foreign: other.paths().map(PathBuf::from).collect(),
            secret: resolve(&secret)?,
            ..Confinement::default()
        })
    }
}

impl Work<'_> {
    pub(super) fn prepare<'a>(
        &'a self,
        observer: &'a dyn Observer,
    ) -> Result<super::side::Prepared<'a>> {
        self.order.prepare(&self.executable, self.model, &self.jobs, observer)
    }
}
