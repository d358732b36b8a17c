//! A comparison in containers: writing a complete native request, with every pin computed.

use std::path::{Path, PathBuf};

use pairproof_abi::{Artifact, Mode, Prompt};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{BareDigest, Context, Digest, Result, bail, ensure, error, files};
use pairproof_evidence::captured::Kind;
use pairproof_evidence::native::{Binding, Logical, MAX_RECORDS, Metric, POLICY_LIMIT, Policy};
use pairproof_runner::Model;
use pairproof_runner::container::{Containers, Inspection, Launch, Task};

use super::folder::{DATASET, EVIDENCE, MODELS, POLICY, REQUEST, RunFolder, Written};
use super::{CompareOptions, DEFAULT_MARGIN, plan::Plan, policy::share};
use crate::{Event, Json, Observer, Side, Sides, keys};

const BATCH_SIZE: usize = 64;

pub(super) struct ContainerRun<'a> {
    options: &'a CompareOptions,
    plan: &'a Plan,
    containers: Containers,
    metric: Metric,
    scorer: Option<Binding>,
    policy: Policy,
    dataset: Vec<u8>,
}

impl<'a> ContainerRun<'a> {
    /// Refuses whatever a native pack could not bind, before anything is downloaded.
    pub(super) fn new(options: &'a CompareOptions, plan: &'a Plan) -> Result<Self> {
        ensure!(
            options.slice_by.is_empty() && options.cluster_by.is_none(),
            "native records have no metadata, so a container run cannot bind `--slice-by` or `--cluster-by`";
            hint: "run on the host, or leave them out"
        );
        ensure!(options.threads.is_none(), "`--threads` is for the host"; hint: "a container takes `--runtime-cpus`");
        ensure!(options.allow_read.is_empty(), "`--allow-read` is for the host"; hint: "a container takes `--runtime-support`");
        ensure!(
            plan.cases.len() <= MAX_RECORDS, "a native pack holds at most {MAX_RECORDS} records";
            hint: "pass `--limit {MAX_RECORDS}`"
        );
        let margin = options.margin.unwrap_or(DEFAULT_MARGIN);
        let (metric, scorer, limit) = match &plan.policy.provisional()?.metrics[0] {
            nll if nll.kind == Kind::Nll => (Metric::Nll, None, share(100.0 + margin)),
            exact if exact.kind == Kind::ExactMatch => (Metric::ExactMatch, None, 0.0 - margin),
            other => (
                Metric::ExactMatch,
                Some(Binding::of_built_in(&other.name, other.configuration.clone())?),
                0.0 - margin,
            ),
        };
        let policy = match &options.policy {
            Some(_) if options.margin.is_some() => {
                bail!("`--policy` replaces `--margin`; give one or the other")
            }
            Some(path) => Policy::parse(&files::read(path, POLICY_LIMIT)?)
                .and_then(|policy| policy.check_covers(metric, scorer.as_ref()).map(|()| policy))
                .within(path.display())
                .hint(
                    "a container run takes a native policy, for the metric that `--metric` names",
                )?,
            None => Policy::with_limit(metric, scorer.as_ref(), limit)?,
        };
        let mut dataset = Vec::new();
        for (case, prompt) in &plan.cases {
            let prompt = match prompt {
                Prompt::Text(text) => text,
                Prompt::Chat(turns) if turns.len() == 1 => &turns[0].content,
                Prompt::Chat(_) => bail!(
                    "a native record holds one prompt, so `--chat` cannot have `--shots` in a container"
                ),
            };
            dataset.extend(json::to_line(
                &Json::default()
                    .with("id", &case.id)
                    .with("prompt", prompt)
                    .with("expected", &case.expected),
            )?);
        }
        Ok(Self {
            options,
            plan,
            containers: options.runtime.resolve()?,
            metric,
            scorer,
            policy,
            dataset,
        })
    }

    pub(super) fn images(&self) -> Sides<Digest> {
        Sides::new(|side| self.containers.sides[side].image.digest)
    }

    /// Puts the models beneath the folder, asks each image about its own, and writes down the answers.
    pub(super) fn request(
        &self,
        models: &Sides<Model>,
        folder: &RunFolder,
        key: &Path,
        observer: &dyn Observer,
    ) -> Result<Written> {
        let paths = Sides::try_new(|side| -> Result<PathBuf> {
            let (model, path) = (&models[side], folder.join(&format!("{MODELS}/{side}")));
            ensure!(
                model.artifact.format == "hf_snapshot",
                "{}: only a model folder can be compared in a container",
                model.label
            );
            let (key, is_whole) = (
                files::resolve(key)?,
                model.readable(&models[side.other()]).count() == model.paths().count(),
            );
            ensure!(
                is_whole && model.paths().all(|it| it != key),
                "{}: a key or the other model lies inside it",
                model.label
            );
            model.place(&path, observer).map(|()| path)
        })?;
        for side in Side::BOTH {
            let others = [&*paths[side.other()], &*models[side.other()].artifact.folder];
            self.containers
                .check_mounts(side, &paths[side], &others, &keys::secrets(Some(key.to_owned())))
                .within(side)?;
        }
        let job = self.plan.job(&self.plan.modes[0], &Artifact::default());
        let launch = |side| Launch {
            task: Task::Inspect(job.clone()),
            schedule: &[],
            artifact: &paths[side],
            deadline: self.options.timeout,
        };
        let finished = self.containers.run(&Sides::new(launch), observer)?;
        let Sides { baseline, subject } = Sides::try_new(|side| {
            let found = finished[side]
                .inspection
                .as_ref()
                .ok_or_else(|| error!("the {side}'s worker said nothing"))?;
            for warning in models[side].warnings.iter().chain(&found.warnings) {
                observer.event(Event::Warning(&format!("For the {side}, {warning}")));
            }
            self.side(side, &models[side], found).within(side)
        })?;

        let name =
            self.plan.task.parse::<Logical>().map_or("data".to_owned(), |name| name.to_string());
        let dataset =
            (Json::default().with("path", DATASET).with("sha256", BareDigest::of(&self.dataset)))
                .with("format", "jsonl")
                .with("name", name)
                .with("split", "test")
                .with("id_field", "id")
                .with("input_field", "prompt")
                .with("expected_output_field", "expected");
        let comparison = (Json::default().with("baseline", baseline).with("subject", subject))
            .with("dataset", dataset)
            .with("policy", POLICY)
            .with("task", "text_causal");
        let comparison = match &self.scorer {
            Some(binding) => comparison.with("scorer_extension", binding),
            None => comparison.with("metric", self.metric),
        };
        let request = (Json::default().with("format_version", "invarlock/evaluation-request-v1"))
            .with("comparison", comparison)
            .with("execution", Json::default().with("mode", "run"))
            .with("output", Json::default().with("evidence", EVIDENCE));
        Ok(vec![
            (DATASET, self.dataset.clone()),
            (POLICY, self.policy.bytes.clone()),
            (REQUEST, json::to_pretty(&request)?),
        ])
    }

    fn side(&self, side: Side, model: &Model, found: &Inspection) -> Result<Json> {
        if let Some(wanted) =
            self.options.providers[side].as_ref().filter(|wanted| **wanted != found.provider)
        {
            bail!("the image's provider is `{}`, not `{wanted}`", found.provider; hint: "`pairproof image build --provider {wanted}`");
        }
        let reported: Map = json::convert(&found.settings)?;
        let mut settings = (Json::default().with("context_length", u32::MAX).with_fields(reported))
            .with("checkpoint_tree_sha256", BareDigest(model.digest))
            .with("tokenizer_metadata_sha256", found.tokenizer)
            .with("batch_size", BATCH_SIZE)
            .with("seed", 0)
            .with("timeout_seconds", self.options.timeout.as_secs().max(1))
            .with("chat", self.options.chat);
        settings = match &self.plan.modes[0] {
            Mode::Likelihood => settings.with("max_output_tokens", 1),
            Mode::Generation { max_tokens, stop } => {
                settings.with("max_output_tokens", max_tokens).with("stop", json::to_string(stop)?)
            }
        };
        let (model_id, locator) =
            match model.label.strip_prefix("hf://").and_then(|id| id.split_once('@')) {
                Some((repository, commit)) => {
                    settings = settings.with("immutable_revision", commit);
                    (repository, model.label.clone())
                }
                None => (&*model.label, format!("artifact://{}", model.label)),
            };
        let artifact = Json::default()
            .with("model_id", model_id)
            .with("locator", locator)
            .with("path", format!("{MODELS}/{side}"));
        let runtime = Json::default().with("provider", &found.provider).with("settings", settings);
        Ok(Json::default().with("artifact", artifact).with("runtime", runtime))
    }
}
