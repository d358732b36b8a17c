//! A comparison in containers: writing a complete native request, with every pin computed.

use std::path::{Path, PathBuf};

use pairproof_abi::{Artifact, Mode};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error, files};
use pairproof_evidence::captured::Kind;
use pairproof_evidence::native::{Binding, MAX_RECORDS, Metric, POLICY_LIMIT, Policy, Runtime};
use pairproof_runner::Model;
use pairproof_runner::container::{self, CONTENT_STORE, Containers, Inspection, Launch, Task};

use super::folder::{DATASET, EVIDENCE, MODELS, POLICY, REQUEST, RunFolder, WARNINGS, Written};
use super::{CompareOptions, dataset, judging::Judging, plan::Plan, policy::share, side};
use crate::describe::Warnings;
use crate::evaluate::support::IMAGES;
use crate::{Event, Json, Observer, Side, Sides, keys, native_request::NativeRequest};

const BATCH_SIZE: usize = 64;

pub(super) struct ContainerRun<'a> {
    options: &'a CompareOptions,
    plan: &'a Plan,
    images: Sides<Digest>,
    metric: Metric,
    scorer: Option<Binding>,
    policy: Policy,
    dataset: (Vec<u8>, Json),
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
        ensure!(options.devices == Sides::default(), "`--device` is for the host"; hint: "a container takes `--runtime-device`");
        ensure!(options.allow_read.is_empty(), "`--allow-read` is for the host"; hint: "a container takes `--runtime-support`");
        ensure!(
            plan.cases.len() <= MAX_RECORDS, "a native pack holds at most {MAX_RECORDS} records";
            hint: "pass `--limit {MAX_RECORDS}`"
        );
        let (judging, planned) = (Judging::of(options)?, plan.policy.provisional()?);
        let [only] = &planned.metrics[..] else {
            bail!("a native pack holds one metric"; hint: "give one `--metric`, or run on the host");
        };
        let margin = judging.margin_of(judging.metrics.first().map_or(&only.name, |name| name));
        let (metric, scorer, limit) = match only {
            nll if nll.kind == Kind::Nll => (Metric::Nll, None, share(100.0 + margin)),
            exact if exact.kind == Kind::ExactMatch => (Metric::ExactMatch, None, 0.0 - margin),
            other => (
                Metric::ExactMatch,
                Some(Binding::of_built_in(&other.name, other.configuration.clone())?),
                0.0 - margin,
            ),
        };
        ensure!(
            scorer.is_none() || plan.images().next().is_none(),
            "native evidence scores answers about images only by exact match";
            hint: "pass `--metric exact_match`, or run on the host"
        );
        let policy = match &options.policy {
            Some(_) if judging.margin.is_given() => {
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
        let (dataset, containers) = (dataset::write(plan)?, options.runtime.resolve()?);
        let images = Sides::new(|side| containers.sides[side].image.digest);
        Ok(Self { options, plan, images, metric, scorer, policy, dataset })
    }

    pub(super) fn images(&self) -> Sides<Digest> {
        self.images
    }

    /// Puts the models beneath the folder, asks each image about its own, and writes down the answers.
    pub(super) fn request(
        &self,
        models: &Sides<Model>,
        folder: &RunFolder,
        key: &Path,
        observer: &dyn Observer,
    ) -> Result<Written> {
        let found = self.inspect(models, folder, key, observer)?;
        let sides =
            Sides::try_new(|side| self.side(side, &models[side], &found[side]).within(side))?;
        let mut warnings = self.plan.doubts.clone();
        for side in Side::BOTH {
            let own = models[side].warnings.iter().chain(&found[side].warnings);
            warnings.extend(own.map(|warning| format!("For the {side}, {warning}")));
            warnings.extend(side::provider_doubts(side, &found[side].provider, None));
        }
        let tokenization = self.plan.tokenization_warning(Sides::new(|side| &*found[side].tokens));
        warnings.extend(tokenization.map(|warning| format!("For the subject, {warning}")));
        warnings.iter().for_each(|warning| observer.event(Event::Warning(warning)));

        let mut written =
            vec![(DATASET, self.dataset.0.clone()), (POLICY, self.policy.bytes.clone())];
        let mut observations = Vec::new();
        // A native pack has no other place for them, and a report should show them.
        if !warnings.is_empty() {
            written.push((WARNINGS, json::to_line(&Warnings::new(warnings))?));
            let observation =
                Json::default().with("id", "warnings").with("kind", "pairproof.warnings");
            observations.push(observation.with("scope", "comparison").with("path", WARNINGS));
        }
        let request = NativeRequest {
            sides,
            dataset: &self.dataset.1,
            task: if self.plan.images().next().is_some() {
                "vision_text_generation"
            } else {
                "text_causal"
            },
            metric: self.metric,
            scorer: self.scorer.as_ref(),
            execution: Json::default().with("mode", "run"),
            observations,
            evidence: EVIDENCE,
        };
        written.push((REQUEST, request.to_bytes()?));
        Ok(written)
    }

    fn inspect(
        &self,
        models: &Sides<Model>,
        folder: &RunFolder,
        key: &Path,
        observer: &dyn Observer,
    ) -> Result<Sides<Inspection>> {
        let paths = Sides::try_new(|side| -> Result<PathBuf> {
            let (model, path) = (&models[side], folder.join(&format!("{MODELS}/{side}")));
            let (key, is_whole) = (
                files::resolve(key)?,
                model.readable(&models[side.other()]).count() == model.paths().count(),
            );
            ensure!(
                is_whole && model.paths().all(|it| it != key),
                "{}: a key or the other model lies inside it", model.label;
                hint: "a container gets the whole folder: move that file out of it"
            );
            model.place(&path, observer).map(|()| model.path_in(&path))
        })?;
        let (mut job, store) =
            (self.plan.job(&self.plan.modes[0], &Artifact::default()), folder.join(IMAGES));
        for image in job.records.iter_mut().filter_map(|record| record.image.as_mut()) {
            let id = dataset::content_id(image);
            if !store.join(&id).exists() {
                container::place_file(&image.path, &store, &id)?;
            }
            image.path = container::stored_image(&id);
        }
        let containers = self.containers(models, store.exists().then_some(&store))?;
        for side in Side::BOTH {
            let others = [&*paths[side.other()], &*models[side.other()].path()];
            containers
                .check_mounts(
                    side,
                    &paths[side],
                    &others,
                    &keys::secrets(Some(key.to_owned())),
                    &self.options.cache.for_a_run()?,
                )
                .within(side)?;
        }
        let launch = |side| Launch {
            task: Task::Inspect(job.clone()),
            schedule: &[],
            artifact: &paths[side],
            deadline: self.options.timeout,
            tally: None,
        };
        let finished = containers.run(&Sides::new(launch), observer)?;
        Sides::try_new(|side| {
            finished[side]
                .inspection
                .clone()
                .ok_or_else(|| error!("the {side}'s worker said nothing"))
        })
    }

    /// The caller's containers, with the support files that this run has made.
    fn containers(&self, models: &Sides<Model>, store: Option<&PathBuf>) -> Result<Containers> {
        let mut runtime = self.options.runtime.clone();
        for side in Side::BOTH {
            let store = store.map(|store| (CONTENT_STORE.to_owned(), store.clone()));
            runtime
                .support
                .get_mut(side)
                .extend(models[side].artifact.support.clone().into_iter().chain(store));
        }
        runtime.resolve()
    }

    fn side(&self, side: Side, model: &Model, found: &Inspection) -> Result<Json> {
        if let Some(wanted) =
            self.options.providers[side].as_ref().filter(|wanted| **wanted != found.provider)
        {
            bail!("the image's provider is `{}`, not `{wanted}`", found.provider; hint: "`pairproof image build --provider {wanted}`");
        }
        let reported: Map = json::convert(&found.settings)?;
        let context_length =
            reported.get("context_length").cloned().unwrap_or(json::convert(&u32::MAX)?);
        let chat = self.options.chat && self.plan.images().next().is_none();
        let offered = (Json::default().with("batch_size", BATCH_SIZE).with_fields(reported))
            .with("context_length", &context_length)
            .with("seed", 0)
            .with("timeout_seconds", self.options.timeout.as_secs().max(1))
            .with("chat", chat);
        let offered = match &self.plan.modes[0] {
            // For a likelihood this bounds the expected text, which only the context does here.
            Mode::Likelihood => offered.with("max_output_tokens", context_length),
            Mode::Generation { max_tokens, stop } => {
                offered.with("max_output_tokens", max_tokens).with("stop", json::to_string(stop)?)
            }
        };
        let identity = model.identity(found.tokenizer, found.device.compute_capability.as_ref())?;
        let runtime = Runtime::pinning(
            found.provider.parse()?,
            &identity,
            &found.backend,
            &json::convert(&offered)?,
        )?;
        for (setting, is_used) in [("chat", chat), ("stop", !self.options.stop.is_empty())] {
            ensure!(
                !is_used || runtime.allows(setting),
                "the format fixes the settings of `{}`, so a container run cannot bind `--{setting}`", found.provider;
                hint: "run on the host, or leave it out"
            );
        }
        let scheme = if model.label.starts_with("hf://") { "" } else { "artifact://" };
        let artifact = Json::default()
            .with("model_id", identity.model_id())
            .with("locator", format!("{scheme}{}", model.label))
            .with_path("path", &model.path_in(format!("{MODELS}/{side}").as_ref()));
        Ok(Json::default().with("artifact", artifact).with("runtime", runtime))
    }
}
