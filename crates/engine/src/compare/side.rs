//! Scoring one side on this machine: all of its records, or one shard.

use std::path::PathBuf;

use pairproof_abi::{Backend, Job, Mode, Settings};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{BareDigest, Context, Digest, Result};
use pairproof_evidence::captured::Isolation;
use pairproof_evidence::native::SideRequest;
use pairproof_runner::container::check_pins;
use pairproof_runner::{Confinement, Executable, Key, Known, Model, NOT_IN_KEY, Resources};
use pairproof_runner::{Device, Event, Observer, Scored, Store, Tally, Unit, Worker};
use serde::{Deserialize, Serialize};

use crate::{Json, Side};

/// How one side is to be scored, whichever its records are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) side: Side,
    pub(super) resources: Resources,
    /// It lacks only the records' images.
    pub(super) confinement: Confinement,
    pub(super) store: Store,
    /// Whether this is the subject, and the baseline's model again. Whoever compares a model with
    /// itself asks whether two runs agree, so it gets a journal of its own.
    pub(super) is_repeat: bool,
    /// The native request whose settings the provider must keep to, if there is one.
    pub(super) pins: Option<SideRequest>,
}

/// What a side's provider says of itself, its model and its records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Described {
    pub(super) provider: String,
    pub(super) provider_version: String,
    pub(super) backend: Option<Backend>,
    /// The digest of its program. It is only taken for a store's sake.
    pub(super) program: Option<BareDigest>,
    pub(super) tokenizer: Digest,
    pub(super) settings: Map,
    pub(super) isolation: Isolation,
    pub(super) warnings: Vec<String>,
    /// What is known against the provider, each as a sentence.
    #[serde(default)]
    pub(super) doubts: Vec<String>,
    /// What the records' tokens are compared by.
    pub(super) tokens: Vec<String>,
}

/// A side's results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Results {
    pub(super) described: Described,
    /// For each of the plan's modes, one for each record.
    pub(super) scored: Vec<Vec<Scored>>,
}

/// A worker that has accepted its model and every record.
pub(super) struct Prepared<'a> {
    order: &'a Order,
    model: &'a Model,
    worker: Worker<'a>,
    observer: &'a dyn Observer,
    pub(super) described: Described,
    /// One for each mode, with the settings that its results depend on.
    jobs: Vec<(&'a Job, Settings)>,
}

impl Described {
    /// All of it that is the same on any machine and for any records.
    pub(super) fn essence(&self) -> Json {
        let mut settings = self.settings.clone();
        NOT_IN_KEY.iter().for_each(|name| drop(settings.remove(name)));
        (Json::default().with("provider", &self.provider).with("version", &self.provider_version))
            .with("backend", &self.backend)
            .with("program", self.program)
            .with("settings", settings)
    }
}

impl Order {
    /// Starts the provider, and has it check these jobs.
    pub(super) fn prepare<'a>(
        &'a self,
        executable: &Executable,
        model: &'a Model,
        jobs: &'a [Job],
        observer: &'a dyn Observer,
    ) -> Result<Prepared<'a>> {
        let mut confinement = self.confinement.clone();
        let images =
            jobs.iter().take(1).flat_map(|job| &job.records).filter_map(|it| it.image.as_ref());
        confinement.files.extend(images.map(|image| PathBuf::from(&image.path)));
        let worker = Worker::start(executable, Some(&confinement), self.resources, observer);
        let program = self.store.is_used.then(|| executable.digest()).transpose();
        let prepared =
            worker.and_then(|worker| Prepared::new(self, worker, program?, model, jobs, observer));
        blame(prepared, self.side, model, observer)
    }
}

impl<'a> Prepared<'a> {
    fn new(
        order: &'a Order,
        mut worker: Worker<'a>,
        program: Option<BareDigest>,
        model: &'a Model,
        asked: &'a [Job],
        observer: &'a dyn Observer,
    ) -> Result<Self> {
        let provider = worker.description().clone();
        let doubts = provider_doubts(order.side, &provider.name, provider.caveat.as_deref());
        let (identity, tokenizer) = worker.identify(&model.artifact)?;
        let (mut settings, mut warnings) = (identity.settings.clone(), model.warnings.clone());
        let (mut tokens, mut jobs) = (Vec::new(), Vec::new());
        // A likelihood's tokens include the target's, so that mode, which is first, has the last word.
        for job in asked.iter().rev() {
            let accepted = worker.check(job)?;
            let mut own = identity.settings.clone();
            own.extend(accepted.settings.clone());
            own.retain(|name, _| !NOT_IN_KEY.contains(&&**name));
            // GPUs differ in their kernels and types, and so in more than the last digits.
            let gpu = accepted.device.as_ref().filter(|_| order.resources.device != Device::Cpu);
            own.extend(gpu.map(|gpu| ("gpu".to_owned(), gpu.name.clone().into())));
            jobs.insert(0, (job, own));
            settings.extend(accepted.settings);
            settings
                .extend(accepted.device.map(|device| ("hardware".to_owned(), device.name.into())));
            warnings.extend(accepted.warnings);
            tokens = accepted.tokens;
        }
        order
            .pins
            .iter()
            .try_for_each(|pins| check_pins(pins, BareDigest(tokenizer), &settings))?;
        settings.insert("tokenizer".to_owned(), tokenizer.to_string().into());
        let described = Described {
            doubts,
            provider: provider.name,
            provider_version: provider.version,
            backend: provider.backend,
            program,
            tokenizer,
            settings: json::convert(&settings)?,
            isolation: Isolation {
                files: worker.enforced().files,
                network: worker.enforced().network,
            },
            warnings,
            tokens,
        };
        Ok(Self { order, model, worker, observer, described, jobs })
    }

    /// Whether the store has every result.
    pub(super) fn is_stored(&self) -> Result<bool> {
        self.jobs.iter().try_fold(true, |all, job| Ok(all && self.tally(job)?.pending() == 0))
    }

    /// Scores every record that the store lacks, and ends the worker.
    pub(super) fn score(mut self) -> Result<Results> {
        let scored: Result<_> =
            std::mem::take(&mut self.jobs).iter().map(|job| self.complete(job)).collect();
        let scored = blame(scored, self.order.side, self.model, self.observer)?;
        self.model.check_unchanged()?;
        Ok(Results { described: self.described, scored })
    }

    fn complete(&mut self, job: &(&'a Job, Settings)) -> Result<Vec<Scored>> {
        let (mut tally, side) = (self.tally(job)?, self.order.side);
        tally.announce(side, self.observer);
        if tally.pending() > 0 {
            let verb = if job.0.mode == Mode::Likelihood { "Scoring" } else { "Generating with" };
            let (activity, total) = (format!("{verb} the {side}"), tally.pending() as u64);
            self.observer.event(Event::Begin { activity: &activity, total, unit: Unit::Records });
            let scoring = self.worker.complete(&mut tally, |_| ());
            scoring.inspect_err(|_| tally.take_leave(side, self.observer))?;
            self.observer.event(Event::End);
        }
        tally.finish()
    }

    fn tally(&self, &(job, ref settings): &(&'a Job, Settings)) -> Result<Tally<'a>> {
        let Described { provider, provider_version, backend, program, tokenizer, .. } =
            &self.described;
        Tally::resume(job, &self.order.store, self.model, || {
            let runtime =
                (Json::default().with("version", provider_version).with("program", program))
                    .with("backend", backend)
                    .with("tokenizer", tokenizer)
                    .with("repeat", self.order.is_repeat)
                    .with("settings", settings);
            let support = self.model.artifact.support.iter().map(|(name, path)| (&**name, path));
            Key::new(self.model, job, (provider, &runtime), self.order.resources.device, support)
        })
    }
}

/// What is known against a side's provider, and what it says against itself.
pub(super) fn provider_doubts(side: Side, name: &str, own: Option<&str>) -> Vec<String> {
    let caveats = Known::named(name).and_then(|known| known.caveat).into_iter().chain(own);
    caveats.map(|caveat| format!("The {side} runs on `{name}`. {caveat}")).collect()
}

/// Names the side that failed, unless it was the user who stopped it.
pub(super) fn blame<T>(
    result: Result<T>,
    side: Side,
    model: &Model,
    observer: &dyn Observer,
) -> Result<T> {
    observer.proceed()?;
    result.within(format_args!("{side} ({})", model.label))
}
