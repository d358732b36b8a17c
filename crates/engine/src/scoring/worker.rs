//! A side that a worker on this machine scores.

use pairproof_abi::{Job, Mode, Settings};
use pairproof_canon::{BareDigest, Context, Result, json};
use pairproof_evidence::captured::Isolation;
use pairproof_evidence::native::SideRequest;
use pairproof_runner::container::check_pins;
use pairproof_runner::{Confinement, Executable, Model, NOT_IN_KEY, Resources};
use pairproof_runner::{Device, Event, Observer, Scored, Store, Tally, Unit, Worker};
use serde::{Deserialize, Serialize};

use super::session::{Answered, Ask, Described, Session, provider_doubts};
use super::store::{self, Computer};
use crate::Side;

/// How a side's worker is run, on whichever machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct WorkerTerms {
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

/// All that starting a side's worker takes.
pub(super) struct WorkerSetup<'a> {
    pub(super) terms: WorkerTerms,
    pub(super) executable: Executable,
    pub(super) model: &'a Model,
    /// What the provider is told with every job.
    pub(super) settings: Settings,
    pub(super) observer: &'a dyn Observer,
}

/// Its worker starts with the first check, and ends with the session.
pub(super) struct WorkerSession<'a> {
    setup: &'a WorkerSetup<'a>,
    checked: Option<CheckedWorker<'a>>,
}

/// A worker that has accepted its model and every record.
struct CheckedWorker<'a> {
    worker: Worker<'a>,
    described: Described,
    /// For each ask, the settings that its results depend on.
    settings: Vec<Settings>,
}

impl<'a> WorkerSetup<'a> {
    pub(super) fn session(&'a self) -> WorkerSession<'a> {
        WorkerSession { setup: self, checked: None }
    }

    /// Starts the provider, which may read the images of these asks.
    pub(super) fn start(&self, asks: &[Ask]) -> Result<Worker<'a>> {
        let mut confinement = self.terms.confinement.clone();
        let records = asks.iter().take(1).flat_map(|ask| &ask.records);
        confinement.files.extend(records.filter_map(|it| Some(it.image.as_ref()?.path.clone())));
        Worker::start(&self.executable, Some(&confinement), self.terms.resources, self.observer)
    }

    pub(super) fn job(&self, ask: &Ask) -> Job {
        Job {
            artifact: self.model.artifact.clone(),
            mode: ask.mode.clone(),
            records: ask.records.clone(),
            settings: self.settings.clone(),
        }
    }

    /// Names the side that failed, unless it was the user who stopped it.
    pub(super) fn blame<T>(&self, result: Result<T>) -> Result<T> {
        self.observer.proceed()?;
        result.within(format_args!("{} ({})", self.terms.side, self.model.label))
    }
}

impl Session for WorkerSession<'_> {
    fn check(&mut self, asks: &[Ask]) -> Result<Option<Described>> {
        self.checked(asks).map(|checked| Some(checked.described.clone()))
    }

    /// Scores every record that the store lacks.
    fn answer(&mut self, asks: &[Ask]) -> Result<Answered> {
        let setup = self.setup;
        let checked = self.checked(asks)?;
        let complete = |(index, ask)| checked.complete(setup, index, &setup.job(ask));
        let scored = setup.blame(asks.iter().enumerate().map(complete).collect())?;
        setup.model.check_unchanged()?;
        Ok(Answered { described: checked.described.clone(), scored })
    }
}

impl<'a> WorkerSession<'a> {
    /// Whether the store has every answer.
    pub(super) fn is_stored(&mut self, asks: &[Ask]) -> Result<bool> {
        let setup = self.setup;
        let checked = self.checked(asks)?;
        asks.iter().enumerate().try_fold(true, |all, (index, ask)| {
            Ok(all && checked.tally(setup, index, &setup.job(ask))?.pending() == 0)
        })
    }

    fn checked(&mut self, asks: &[Ask]) -> Result<&mut CheckedWorker<'a>> {
        let checked = match self.checked.take() {
            Some(checked) => checked,
            None => self.setup.blame(CheckedWorker::new(self.setup, asks))?,
        };
        Ok(self.checked.insert(checked))
    }
}

impl<'a> CheckedWorker<'a> {
    fn new(setup: &WorkerSetup<'a>, asks: &[Ask]) -> Result<Self> {
        let terms = &setup.terms;
        let mut worker = setup.start(asks)?;
        let program = terms.store.is_used.then(|| setup.executable.digest()).transpose()?;
        let provider = worker.description().clone();
        let (identity, tokenizer) = worker.identify(&setup.model.artifact)?;
        let mut reported = identity.settings.clone();
        let mut warnings = setup.model.warnings.clone();
        let mut tokens = Vec::new();
        let mut settings = Vec::new();
        // The first ask is checked last, so its settings and tokens are the ones recorded. If there is
        // a likelihood, that is the one, and its tokens include the target's.
        for ask in asks.iter().rev() {
            let accepted = worker.check(&setup.job(ask))?;
            let mut own = identity.settings.clone();
            own.extend(accepted.settings.clone());
            own.retain(|name, _| !NOT_IN_KEY.contains(&&**name));
            // GPUs differ in their kernels and types, and so in more than the last digits.
            let gpu = accepted.device.as_ref().filter(|_| terms.resources.device != Device::Cpu);
            own.extend(gpu.map(|gpu| ("gpu".to_owned(), gpu.name.clone().into())));
            settings.insert(0, own);
            reported.extend(accepted.settings);
            reported.extend(accepted.device.map(|it| ("hardware".to_owned(), it.name.into())));
            warnings.extend(accepted.warnings);
            tokens = accepted.tokens;
        }
        if let Some(pins) = &terms.pins {
            check_pins(pins, BareDigest(tokenizer), &reported)?;
        }
        reported.insert("tokenizer".to_owned(), tokenizer.to_string().into());
        let enforced = worker.enforced();
        let described = Described {
            doubts: provider_doubts(terms.side, &provider.name, provider.caveat.as_deref()),
            provider: provider.name,
            provider_version: provider.version,
            backend: provider.backend,
            program,
            tokenizer,
            settings: json::convert(&reported)?,
            isolation: Isolation { files: enforced.files, network: enforced.network },
            warnings,
            tokens,
        };
        Ok(Self { worker, described, settings })
    }

    fn complete(
        &mut self,
        setup: &WorkerSetup<'_>,
        index: usize,
        job: &Job,
    ) -> Result<Vec<Scored>> {
        let WorkerSetup { terms: WorkerTerms { side, .. }, observer, .. } = *setup;
        let mut tally = self.tally(setup, index, job)?;
        store::report_found(&tally, side, observer);
        if tally.pending() > 0 {
            let verb = if job.mode == Mode::Likelihood { "Scoring" } else { "Generating with" };
            let activity = format!("{verb} the {side}");
            let total = tally.pending() as u64;
            observer.event(Event::Begin { activity: &activity, total, unit: Unit::Records });
            let scoring = self.worker.complete(&mut tally, |_| ());
            scoring.inspect_err(|_| store::report_kept(&tally, side, observer))?;
            observer.event(Event::End);
        }
        tally.finish()
    }

    fn tally<'j>(&self, setup: &WorkerSetup<'_>, index: usize, job: &'j Job) -> Result<Tally<'j>> {
        let WorkerSetup { terms, model, .. } = setup;
        let computer = Computer::Worker {
            version: &self.described.provider_version,
            program: self.described.program,
            backend: self.described.backend.as_ref(),
            tokenizer: self.described.tokenizer,
            repeat: terms.is_repeat,
            settings: &self.settings[index],
        };
        let key = || computer.key(&self.described.provider, terms.resources.device, model, job);
        Tally::resume(job, &terms.store, model, key)
    }
}
