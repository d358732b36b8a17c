//! Choosing, confining and preparing each side's worker.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use pairproof_abi::Mode;
use pairproof_canon::{Context, Digest, Result, bail, ensure, json};
use pairproof_evidence::captured::{HostContext, Isolation, Run};
use pairproof_runner::{Confinement, Event, Executable, Model, ModelRef, Observer, Unit, Worker};

use super::folder::{Written, captured_request};
use super::{CompareOptions, plan::Plan, runs};
use crate::{Side, Sides, keys};

const EMBEDDED: &str = Executable::EMBEDDED;

/// Each side's provider, found before anything is downloaded.
pub(super) struct Launcher<'a> {
    options: &'a CompareOptions,
    executables: Sides<Executable>,
}

/// A worker that has accepted its model and every record.
struct Prepared<'a> {
    side: Side,
    model: &'a Model,
    worker: Worker<'a>,
    observer: &'a dyn Observer,
    tokenizer: Digest,
    context: HostContext,
}

impl<'a> Launcher<'a> {
    pub(super) fn new(options: &'a CompareOptions, models: &Sides<ModelRef>) -> Result<Self> {
        let executable = |side: Side| match (options.providers[side].as_deref(), &options.embedded)
        {
            (Some(name), _) if name != EMBEDDED => Executable::find(name),
            _ if matches!(models[side], ModelRef::Gguf(_)) => bail!(
                "the provider `{EMBEDDED}` does not load GGUF files";
                hint: "name a provider that does with `--{side}-provider`"
            ),
            (_, Some(embedded)) => Ok(Executable::embedded(embedded.0.clone())),
            (_, None) => bail!(
                "this build has no model code";
                hint: "install Pairproof with its default features, or name a `--provider`"
            ),
        };
        for path in &options.allow_read {
            path.metadata().within(format_args!("`--allow-read`: {}", path.display()))?;
        }
        Ok(Self { options, executables: Sides::try_new(|side| executable(side).within(side))? })
    }

    /// Scores both sides, and returns the files of the captured request.
    pub(super) fn run(
        &self,
        models: &'a Sides<Model>,
        key: &Path,
        plan: &Plan,
        observer: &'a dyn Observer,
    ) -> Result<Written> {
        let workers = Sides::try_new(|side| self.prepare(side, models, key, plan, observer))?;
        let policy = plan
            .policy
            .complete(Some(plan.binding(Sides::new(|side| workers[side].tokenizer))?))?;
        plan.check_size(Sides::new(|side| &workers[side].context))?;
        for caveat in HostContext::caveats(Sides::new(|side| &workers[side].context)) {
            observer.event(Event::Warning(&caveat));
        }
        // One after the other: each gets every core, and only one model is in memory at a time.
        let runs = Sides {
            baseline: workers.baseline.score(plan)?,
            subject: workers.subject.score(plan)?,
        };
        captured_request(&runs, &policy)
    }

    fn prepare(
        &self,
        side: Side,
        models: &'a Sides<Model>,
        key: &Path,
        plan: &Plan,
        observer: &'a dyn Observer,
    ) -> Result<Prepared<'a>> {
        let (model, options) = (&models[side], self.options);
        let prepare = || {
            let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
            let (confinement, threads) =
                (self.confinement(side, models, key), options.threads.unwrap_or_else(cores));
            let mut worker = Worker::start(
                &self.executables[side],
                Some(&confinement),
                threads,
                options.timeout,
                observer,
            )?;
            let (provider, format) = (worker.description().clone(), &model.artifact.format);
            ensure!(
                provider.formats.contains(format),
                "the provider `{}` does not load {format}",
                provider.name
            );
            let (identity, tokenizer) = worker.identify(&model.artifact)?;
            let (mut settings, mut warnings) = (identity.settings, model.warnings.clone());
            for mode in &plan.modes {
                let accepted = worker.check(&plan.job(mode, &model.artifact))?;
                settings.extend(accepted.settings);
                warnings.extend(accepted.warnings);
            }
            settings.insert("tokenizer".to_owned(), tokenizer.to_string().into());
            let context = HostContext {
                task: plan.task.clone(),
                model: model.label.clone(),
                provider: provider.name,
                provider_version: provider.version,
                configuration: plan.configuration.clone(),
                settings: json::convert(&settings)?,
                isolation: Isolation {
                    files: worker.enforced().files,
                    network: worker.enforced().network,
                },
                warnings,
            };
            Ok(Prepared { side, model, worker, observer, tokenizer, context })
        };
        blame(prepare(), side, model, observer)
    }

    fn confinement(&self, side: Side, models: &Sides<Model>, key: &Path) -> Confinement {
        let (own, other) = (&models[side], &models[side.other()]);

        Confinement {
            files: own.readable(other).map(PathBuf::from).collect(),
            listable: vec![own.artifact.folder.clone()],
            support: self.options.allow_read.clone(),
            foreign: other.paths().map(PathBuf::from).collect(),
            secret: keys::secrets(Some(key.to_owned()))
                .into_iter()
                .chain(self.options.data.clone())
                .collect(),
        }
    }
}

impl Prepared<'_> {
    /// Scores every record, and ends the worker.
    fn score(mut self, plan: &Plan) -> Result<Run> {
        let mut score = |mode: &Mode| {
            let verb = if *mode == Mode::Likelihood { "Scoring" } else { "Generating with" };
            let (activity, total) = (format!("{verb} the {}", self.side), plan.cases.len() as u64);
            self.observer.event(Event::Begin { activity: &activity, total, unit: Unit::Records });
            let outcomes = self.worker.score(&plan.job(mode, &self.model.artifact))?;
            self.observer.event(Event::End);
            Ok((mode.clone(), outcomes))
        };
        let outcomes: Result<Vec<_>> = plan.modes.iter().map(&mut score).collect();
        let outcomes = blame(outcomes, self.side, self.model, self.observer)?;
        self.model.check_unchanged()?;
        runs::build(plan, &self.context, self.side, self.model.digest, self.tokenizer, &outcomes)
    }
}

/// Names the side that failed, unless it was the user who stopped it.
fn blame<T>(result: Result<T>, side: Side, model: &Model, observer: &dyn Observer) -> Result<T> {
    observer.proceed()?;
    result.within(format_args!("{side} ({})", model.label))
}
