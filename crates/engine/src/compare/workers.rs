//! Confining, preparing and running each side's worker on the host.

use std::path::{Path, PathBuf};

use pairproof_abi::{Job, Mode};
use pairproof_canon::{Context, Digest, Result, json};
use pairproof_evidence::captured::{HostContext, Isolation, Run};
use pairproof_runner::{
    Confinement, Event, Known, Model, ModelRef, Observer, Resources, Unit, Worker,
};

use super::choice::{self, Choice};
use super::folder::{Written, captured_request};
use super::{CompareOptions, plan::Plan, runs};
use crate::{Side, Sides, keys};

/// Each side's provider, found before anything is downloaded.
pub(super) struct Launcher<'a> {
    options: &'a CompareOptions,
    choices: Sides<Choice>,
}

/// A worker that has accepted its model and every record.
struct Prepared<'a> {
    side: Side,
    model: &'a Model,
    worker: Worker<'a>,
    observer: &'a dyn Observer,
    tokenizer: Digest,
    context: HostContext,
    /// One for each of the plan's modes.
    jobs: Vec<Job>,
    /// What the records' tokens are compared by.
    tokens: Vec<String>,
}

impl<'a> Launcher<'a> {
    pub(super) fn new(options: &'a CompareOptions, models: &Sides<ModelRef>) -> Result<Self> {
        for path in &options.allow_read {
            path.metadata().within(format_args!("`--allow-read`: {}", path.display()))?;
        }
        let choices =
            Sides::try_new(|side| Choice::new(options, side, &models[side]).within(side))?;
        Ok(Self { options, choices })
    }

    /// Scores both sides, and returns the files of the captured request.
    pub(super) fn run(
        &self,
        models: &'a Sides<Model>,
        key: &Path,
        plan: &Plan,
        observer: &'a dyn Observer,
    ) -> Result<Written> {
        let start = |side: Side, choice: &Choice| {
            let CompareOptions { threads, timeout, .. } = *self.options;
            let resources = Resources { threads, device: choice.device, patience: timeout };
            let confinement = self.confinement(side, models, key, plan);
            Worker::start(&choice.executable, Some(&confinement), resources, observer)
        };
        let choices = self.settle(models, start, observer)?;
        let mut workers = Sides::try_new(|side| {
            let prepare =
                |worker| Prepared::new(side, worker, &choices[side], &models[side], plan, observer);
            blame(start(side, &choices[side]).and_then(prepare), side, &models[side], observer)
        })?;
        let warning = plan.tokenization_warning(Sides::new(|side| &*workers[side].tokens));
        workers.subject.context.warnings.extend(warning);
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

    /// Where the embedded provider declines a model, Transformers runs both sides that it would have:
    /// a difference between two runtimes is no part of the change.
    fn settle(
        &self,
        models: &Sides<Model>,
        start: impl Fn(Side, &Choice) -> Result<Worker<'a>>,
        observer: &dyn Observer,
    ) -> Result<Sides<Choice>> {
        for side in Side::BOTH.into_iter().filter(|side| self.choices[*side].is_tentative) {
            let (model, mut worker) = (&models[side], start(side, &self.choices[side])?);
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
            return Ok(self.choices.clone().map(|choice| match choice.is_tentative {
                true => Choice { executable: executable.clone(), ..choice },
                false => choice,
            }));
        }
        Ok(self.choices.clone())
    }

    fn confinement(
        &self,
        side: Side,
        models: &Sides<Model>,
        key: &Path,
        plan: &Plan,
    ) -> Confinement {
        let (own, other) = (&models[side], &models[side.other()]);

        let inputs =
            own.artifact.support.values().chain(plan.images().map(|image| &image.path)).cloned();
        Confinement {
            files: own.readable(other).map(PathBuf::from).chain(inputs).collect(),
            listable: vec![own.artifact.folder.clone()],
            support: self.options.allow_read.clone(),
            foreign: other.paths().map(PathBuf::from).collect(),
            secret: keys::secrets(Some(key.to_owned()))
                .into_iter()
                .chain(self.options.data.clone())
                .collect(),
            ..Confinement::default()
        }
    }
}

impl<'a> Prepared<'a> {
    fn new(
        side: Side,
        mut worker: Worker<'a>,
        choice: &Choice,
        model: &'a Model,
        plan: &Plan,
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let provider = worker.description().clone();
        for caveat in Known::named(&provider.name)
            .and_then(|it| it.caveat)
            .into_iter()
            .chain(provider.caveat.as_deref())
        {
            observer.event(Event::Warning(&format!(
                "The {side} runs on `{}`. {caveat}",
                provider.name
            )));
        }
        let (identity, tokenizer) = worker.identify(&model.artifact)?;
        let (mut settings, mut warnings, mut tokens) =
            (identity.settings, model.warnings.clone(), Vec::new());
        let device = [("device".to_owned(), choice.device.kind().into())];
        let job = |mode| Job { settings: device.clone().into(), ..plan.job(mode, &model.artifact) };
        let jobs: Vec<_> = plan.modes.iter().map(job).collect();
        // A likelihood's tokens include the target's, so that mode, which is first, has the last word.
        for job in jobs.iter().rev() {
            let accepted = worker.check(job)?;
            settings.extend(accepted.settings);
            settings
                .extend(accepted.device.map(|device| ("hardware".to_owned(), device.name.into())));
            warnings.extend(accepted.warnings);
            tokens = accepted.tokens;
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
        Ok(Self { side, model, worker, observer, tokenizer, context, jobs, tokens })
    }

    /// Scores every record, and ends the worker.
    fn score(mut self, plan: &Plan) -> Result<Run> {
        let mut score = |job: &Job| {
            let verb = if job.mode == Mode::Likelihood { "Scoring" } else { "Generating with" };
            let (activity, total) = (format!("{verb} the {}", self.side), plan.cases.len() as u64);
            self.observer.event(Event::Begin { activity: &activity, total, unit: Unit::Records });
            let outcomes = self.worker.score(job)?;
            self.observer.event(Event::End);
            Ok((job.mode.clone(), outcomes))
        };
        let outcomes: Result<Vec<_>> = self.jobs.iter().map(&mut score).collect();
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
