//! A native request in run mode, scored as Slurm jobs instead of in containers, to give captured evidence.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pairproof_abi::{Job, Mode, Prompt};
use pairproof_canon::json::{Map, Number};
use pairproof_canon::{Context, ErrorKind, Observer, PublicKey, Result, ensure, error, files};
use pairproof_evidence::captured::{Case, Metric, Policy, Tags};
use pairproof_evidence::differences::ComparisonFacts;
use pairproof_evidence::metrics::share;
use pairproof_evidence::native::{Binding, Inputs, Rule};
use pairproof_evidence::{Side, Sides};
use pairproof_measure::answerer::Answerer;
use pairproof_measure::cluster::JobSettings;
use pairproof_measure::folder::RunFolder;
use pairproof_measure::hosts::HostRun;
use pairproof_measure::measure::{Generation, Likelihood, Measurement, Question};
use pairproof_measure::task::{self, Task, TaskPolicy};
use pairproof_measure::{HostSettings, Launcher};
use pairproof_runner::container::{CONTENT_STORE, TOKENIZER_CONTRACT, provider_job};
use pairproof_runner::{Model, ModelRef};

use super::options::EvaluateOptions;
use crate::flags::ContainerFlags;

/// A native request whose models have been checked against its pins.
pub(super) struct Rehosted<'a> {
    pub(super) inputs: &'a Inputs,
    pub(super) models: Sides<Model>,
    /// Runtime options that hold the support files that the request needs.
    pub(super) runtime: &'a ContainerFlags,
}

impl Rehosted<'_> {
    /// Scores both sides, and writes a captured request into `folder`.
    pub(super) fn run(
        mut self,
        options: &EvaluateOptions,
        folder: &Path,
        key: &Path,
        signer: &PublicKey,
        observer: &dyn Observer,
    ) -> Result<RunFolder> {
        let tasks = [self.task()?];
        for side in Side::BOTH {
            if let Some(path) = self.support(side, TOKENIZER_CONTRACT)? {
                self.models
                    .get_mut(side)
                    .artifact
                    .support
                    .insert(TOKENIZER_CONTRACT.to_owned(), path);
            }
        }
        let paths = Sides::new(|side| self.models[side].path());
        let references = Sides::try_new(|side| ModelRef::parse(paths[side].as_ref()).within(side))?;
        let host = self.host(options, &references)?;
        let inputs = [&paths.baseline, &paths.subject, Path::new("")];
        let jobs =
            JobSettings::new(options.long_run.shards, options.long_run.slurm().cloned(), inputs)?;
        let launcher = Launcher::new(
            &host,
            Sides::new(|side| Some(&references[side])),
            tasks[0].images().next().is_some(),
        )?;
        let folder =
            RunFolder::lock(folder).within(folder.display()).hint("choose another `--output`")?;
        let models = Sides::new(|side| Answerer::Files(self.models[side].clone().into()));
        let written = HostRun::new(&launcher, &models, key, &folder, observer)?
            .score(tasks.into(), Some(&jobs), None)?
            .requests;
        folder.write(written, signer).map(|_| folder)
    }

    fn task(&self) -> Result<Task> {
        let Inputs { request, schedule, policy, payloads, .. } = self.inputs;
        // The facts that `compare` attached are gathered afresh; what the signer said of the change carries over.
        let facts = Vec::from_iter(payloads.iter().filter_map(ComparisonFacts::in_observation));
        ensure!(facts.len() == payloads.len(), "captured evidence has no place for `observations`"; hint: "leave them out, or run in containers");
        let jobs = Sides::try_new(|side| provider_job(&self.inputs.assignment(side), schedule))?;
        let Sides { baseline: Job { mode, records, .. }, subject } = jobs;
        ensure!(
            mode == subject.mode && records[0].prompt == subject.records[0].prompt,
            "the sides of captured evidence share `chat`, `stop` and `max_output_tokens`, and these differ";
            hint: "make them the same, or run in containers"
        );
        let chat = matches!(records[0].prompt, Prompt::Chat(_));
        let images = self.support(Side::Baseline, CONTENT_STORE)?;
        let mut questions = Vec::new();
        for (mut record, scheduled) in records.into_iter().zip(&schedule.records) {
            let prompt = scheduled.image_and_prompt().map_or("", |(_, prompt)| prompt);
            if let Some((image, folder)) = record.image.as_mut().zip(images.as_ref()) {
                image.path = folder.join(image.path.file_name().unwrap_or_default());
            }
            let case = Case {
                expected: scheduled.expected_output.as_str().into(),
                id: record.id.parse().within("a captured record's id")?,
                input: record
                    .image
                    .as_ref()
                    .map_or(Ok(prompt.into()), |image| task::image_input(image, prompt))?,
                metadata: Tags::default(),
            };
            questions.push(Question::new(case, record));
        }
        let scorer = request.comparison.scorer_extension.as_ref();
        let policy = Policy::new(vec![metric(&policy.rule, scorer)?]).within("the policy")?;
        let measures = vec![match mode {
            Mode::Likelihood => Measurement::Likelihood(Likelihood { ends_turn: chat }),
            Mode::Generation { max_tokens, stop } => Measurement::Generation(Generation {
                max_tokens,
                stop,
                sampling: Default::default(),
            }),
        }];
        Ok(Task {
            facts: ComparisonFacts {
                models: Sides::default(),
                ..facts.into_iter().next().unwrap_or_default()
            },
            name: schedule.dataset_name().unwrap_or("default").to_owned(),
            configuration: task::configuration(chat || images.is_some(), 0, &measures)?,
            policy: TaskPolicy::pinned(policy, &questions)?,
            questions,
            measures,
            doubts: Vec::new(),
            data: None,
            looks: None,
            raw_expected: Vec::new(),
            shape: "prompts".to_owned(),
        })
    }

    fn host(&self, options: &EvaluateOptions, models: &Sides<ModelRef>) -> Result<HostSettings> {
        if let Some(folder) = &options.long_run.cache.folder() {
            RunFolder::keep_outside(folder, Sides::new(|side| Some(&models[side])), "--cache")?;
        }
        let pins = Sides::new(|side| self.inputs.request.side(side));
        let seconds =
            Sides::try_new(|side| pins[side].runtime.limits().map(|it| it.timeout_seconds.get()))?;
        let longest = Duration::from_secs(seconds.baseline.max(seconds.subject));
        let device = options.long_run.slurm().and_then(|slurm| slurm.device());
        Ok(HostSettings {
            providers: pins.map(|it| Some(it.runtime.provider.to_string())),
            devices: Sides::try_new(|side| models[side].device(device))?,
            python: pairproof_canon::environment::or_variable(None, "PYTHON"),
            embedded: options.embedded.clone(),
            readable: options.scorers.readable(),
            data: Vec::new(),
            template_options: Default::default(),
            sampling: Sides::default(),
            kv_cache: Sides::default(),
            add_bos: None,
            precision: None,
            prefers_bf16: false,
            threads: None,
            patience: HostSettings::USUAL_PATIENCE.max(longest),
            store: options.long_run.cache.for_a_run()?,
            pins: pins.map(|it| Some(it.clone())),
        })
    }

    fn support(&self, side: Side, name: &str) -> Result<Option<PathBuf>> {
        let found = self.runtime.support(side).find(|(given, _)| given == name);
        found.map(|(_, path)| files::resolve(path)).transpose()
    }
}

/// A captured metric with the limits of a native policy's rule.
fn metric(rule: &Rule, scorer: Option<&Binding>) -> Result<Metric> {
    let refuse = |what: &str| {
        let error = error!("captured evidence cannot express {what}"; hint: "leave it out, or run in containers");
        Err(error.with_kind(ErrorKind::Unsupported))
    };
    if rule.minimum_side_accuracy.is_some() {
        return refuse("the policy's `minimum_side_accuracy`");
    }
    let margin = share(0.0 - rule.delta_min_pp.as_ref().map_or(0.0, Number::to_f64));
    let mut metric = match (&rule.ratio_max, scorer.map(Binding::as_built_in).transpose()?) {
        (Some(ratio), _) => Metric::nll(ratio.clone())?,
        _ if margin < 0.0 => return refuse("a `delta_min_pp` above 0"),
        (None, None) => Metric::scored("exact_match", Map::default(), margin)?,
        (None, Some(Some((name, configuration)))) => {
            Metric::scored(name, configuration.clone(), margin)?
        }
        (None, Some(None)) => return refuse("a scorer of your own"),
    };
    if let Some((count, width, _)) = rule.controls() {
        let width = if rule.ratio_max.is_some() { width.to_f64() } else { share(width.to_f64()) };
        metric.minimum_count = pairproof_canon::json::convert(&count)?;
        metric.maximum_interval_width = width.into();
    }
    Ok(metric)
}
