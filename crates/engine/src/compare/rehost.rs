//! A native request in run mode, scored on hosts instead of in containers. Its evidence is captured.

use std::path::Path;
use std::time::Duration;

use pairproof_abi::{Job, Mode, Prompt};
use pairproof_canon::{Context, Result, ensure, files, json};
use pairproof_evidence::captured::{Case, CaseSet, Tags};
use pairproof_evidence::native::Inputs;
use pairproof_runner::container::{CONTENT_STORE, TOKENIZER_CONTRACT, provider_job};
use pairproof_runner::{Model, ModelRef, Observer};

use super::folder::{REQUEST, RunFolder};
use super::plan::{self, Plan};
use super::{CompareOptions, policy::PolicyDraft, workers::Launcher};
use crate::{EvaluateOptions, RuntimeOptions, Side, Sides};

/// A request whose models have been found to be the ones that it pins.
pub(crate) struct Rehosted<'a> {
    pub(crate) inputs: &'a Inputs,
    pub(crate) models: Sides<Model>,
    /// It has the support files that the request needs.
    pub(crate) runtime: &'a RuntimeOptions,
}

impl Rehosted<'_> {
    /// Scores both sides, writes a captured request into `folder`, and has `evaluate` publish it.
    pub(crate) fn run<T>(
        mut self,
        evaluation: &EvaluateOptions,
        folder: &Path,
        (key, signer): (&Path, &pairproof_canon::PublicKey),
        observer: &dyn Observer,
        evaluate: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let (plan, options) = (self.plan()?, self.options(evaluation)?);
        for side in Side::BOTH {
            let contract = self
                .support(side, TOKENIZER_CONTRACT)?
                .map(|path| (TOKENIZER_CONTRACT.to_owned(), path));
            self.models.get_mut(side).artifact.support.extend(contract);
        }
        let references =
            Sides::try_new(|side| ModelRef::parse(&options.models[side]).within(side))?;
        let mut launcher = Launcher::new(&options, &references)?;
        launcher.pins = Sides::new(|side| Some(self.inputs.request.side(side).clone()));
        let folder =
            RunFolder::lock(folder).within(folder.display()).hint("choose another `--output`")?;
        let written = launcher.run(&self.models, key, &plan, &folder, observer)?;
        folder.write(vec![(plan.task, written)], signer)?;
        evaluate(&folder.join(REQUEST)).inspect(|_| folder.finish())
    }

    fn plan(&self) -> Result<Plan> {
        let Inputs { request, schedule, policy, .. } = self.inputs;
        ensure!(!request.has_observations(), "captured evidence has no place for `observations`"; hint: "leave them out, or run in containers");
        let jobs = Sides::try_new(|side| provider_job(&self.inputs.assignment(side), schedule))?;
        let Sides { baseline: Job { mode, records, .. }, subject } = jobs;
        ensure!(
            mode == subject.mode && records[0].prompt == subject.records[0].prompt,
            "the sides of captured evidence share `chat`, `stop` and `max_output_tokens`, and these differ";
            hint: "make them the same, or run in containers"
        );
        let (chat, images) = (
            matches!(records[0].prompt, Prompt::Chat(_)),
            self.support(Side::Baseline, CONTENT_STORE)?,
        );
        let mut cases = Vec::new();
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
                    .map_or(Ok(prompt.into()), |image| plan::image_input(image, prompt))?,
                metadata: Tags::default(),
            };
            cases.push((case, record));
        }
        let binding = request.comparison.scorer_extension.as_ref();
        let mut draft = PolicyDraft::of_native(&policy.rule, mode == Mode::Likelihood, binding)?;
        draft.pin_cases(
            CaseSet::new(cases.iter().map(|(case, _)| case.clone()).collect())?.digest()?,
        );
        draft.provisional()?;
        let (task, modes) = (schedule.dataset_name().unwrap_or("default").to_owned(), vec![mode]);
        let configuration =
            json::convert(&plan::configuration(chat || images.is_some(), 0, &modes))?;
        Ok(Plan { task, cases, modes, configuration, policy: draft, doubts: Vec::new() })
    }

    fn options(&self, evaluation: &EvaluateOptions) -> Result<CompareOptions> {
        let Sides { baseline, subject } = Sides::new(|side| self.models[side].path());
        let runtimes = Sides::new(|side| &self.inputs.request.side(side).runtime);
        let seconds =
            Sides::try_new(|side| runtimes[side].limits().map(|it| it.timeout_seconds.get()))?;
        let usual = CompareOptions::new(baseline, subject);
        Ok(CompareOptions {
            providers: runtimes.map(|it| Some(it.provider.to_string())),
            python: evaluation.python.clone(),
            embedded: evaluation.embedded.clone(),
            allow_read: evaluation.scorers.allow_read.clone(),
            timeout: usual.timeout.max(Duration::from_secs(seconds.baseline.max(seconds.subject))),
            cache: evaluation.cache.clone(),
            slurm: evaluation.slurm.clone(),
            shards: evaluation.shards,
            ..usual
        })
    }

    fn support(&self, side: Side, name: &str) -> Result<Option<std::path::PathBuf>> {
        let found = self.runtime.support[side].iter().find(|(given, _)| given == name);
        found.map(|(_, path)| files::resolve(path)).transpose()
    }
}
