//! The worker in a container: it drives the image's provider for one side, and writes the sidecars.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use pairproof_abi::{self as abi, Failure};
use pairproof_canon::files::{self, Access, Destination, MIB};
use pairproof_canon::{
    BareDigest, Context, Error, Event, Observer, Result, Silent, ensure, error, json,
};
use pairproof_evidence::native::{
    Assignment, Backend, Device, Environment, Finding, Metric, SCHEDULE_LIMIT, SIDECARS, Schedule,
};
use pairproof_measure::model_facts;
use pairproof_runner::container::job::{self, Errand, Inspection, Job, Message};
use pairproof_runner::container::observe_boundary;
use pairproof_runner::{
    Executable, Known, Lookup, ModelRef, Resources, Tally, Worker, check_artifact,
};

/// Carries out the job that the host has mounted. Returns whether it succeeded.
pub fn work() -> bool {
    let outcome = observe_boundary().and_then(|()| {
        // The host holds this pipe open. If it dies, however it dies, the container must go too.
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(1);
        });
        carry_out()
    });
    let failure = |error: Error| {
        let _ = writeln!(std::io::stderr(), "{}", error.excerpt().unwrap_or_default());
        Failure { hint: error.hint().map(str::to_owned), ..Failure::new(error.message()) }
    };
    outcome.map_err(|error| say(&Message::Failure(failure(error)))).is_ok()
}

fn carry_out() -> Result<()> {
    let bytes = files::read(&Path::new(job::JOB_FOLDER).join(job::JOB), 256 * MIB)?;
    let job = serde_json::from_slice(&bytes).ok().filter(|job: &Job| job.version == job::VERSION);
    let job = job.ok_or_else(
        || error!("the image is of another version of Pairproof"; hint: "build a new one"),
    )?;
    let executable = provider()?;
    // The container is the confinement, and the host keeps the time.
    let resources =
        Resources { threads: None, device: job.device.parse()?, patience: Duration::MAX };
    let mut worker = Worker::start(&executable, None, resources, &Progress)?;
    match &job.task {
        Errand::Inspect(wanted) => {
            let artifact = ModelRef::parse(job.artifact.as_ref())?.locate(&Silent)?.artifact;
            let mut wanted = complete((**wanted).clone(), artifact, &job);
            model_facts::ask_for_traits(&mut wanted);
            let mut found = inspect(&mut worker, &executable, &wanted)?;
            if let Some(ending) =
                model_facts::ending_job(&found.facts, worker.description(), &wanted)
            {
                found.facts.ending_nats = model_facts::ending_nats(worker.score(&ending)?.iter());
            }
            say(&Message::Inspection(found.into()));
            Ok(())
        }
        Errand::Score(assignment) => score(&mut worker, &executable, &job, assignment),
    }
}

/// The provider that the image was built with. No other provider is looked up.
fn provider() -> Result<Executable> {
    let lookup = Lookup { embedded: Some(job::BINARY.as_ref()), python: None };
    let named = std::env::var("PAIRPROOF_IMAGE_PROVIDER").ok();
    let carried = named.as_deref().and_then(Known::named).filter(|known| known.is_python());
    let own =
        std::fs::read_dir(job::PROGRAMS)?.flatten().find_map(|entry| Executable::at(&entry.path()));
    own.map_or_else(|| lookup.find(carried.unwrap_or(Known::BUILTIN).name), Ok)
}

/// Adds what only the container knows: where its files are, and its device.
fn complete(mut wanted: abi::Job, artifact: abi::Artifact, job: &Job) -> abi::Job {
    let mounted = std::fs::read_dir(job::SUPPORT).into_iter().flatten().flatten();
    let support =
        mounted.map(|it| (it.file_name().to_string_lossy().into_owned(), it.path())).collect();
    wanted.settings.device = Some(job.device.clone());
    abi::Job { artifact: abi::Artifact { support, ..artifact }, ..wanted }
}

fn inspect(worker: &mut Worker<'_>, executable: &Executable, job: &abi::Job) -> Result<Inspection> {
    let (identity, tokenizer) = worker.identify(&job.artifact)?;
    let mut plan = worker.check(job)?;
    let facts = model_facts::take_from(&mut plan, &identity.settings);
    let scalar = |(name, value)| (name, job::scalar(value));
    let abi::Description { name, version, backend, .. } = worker.description().clone();
    let backend =
        backend.unwrap_or(abi::Backend { name: name.clone(), version, ..Default::default() });
    let backend = backend_of(backend, executable).within("the provider's backend")?;
    let kind = job.settings.device.as_deref().unwrap_or_default();
    let device =
        device_of(kind, plan.device.unwrap_or_default()).within("the provider's device")?;
    Ok(Inspection {
        provider: name,
        tokenizer: BareDigest(tokenizer),
        settings: identity.settings.into_iter().chain(plan.settings.recorded).map(scalar).collect(),
        warnings: plan.warnings,
        tokens: plan.tokens,
        facts,
        backend,
        device,
    })
}

fn backend_of(said: abi::Backend, executable: &Executable) -> Result<Backend> {
    Ok(Backend {
        binary_sha256: Some(executable.digest()?),
        build_sha256: json::convert(&said.build_sha256)?,
        name: said.name.parse()?,
        source_sha256: json::convert(&said.source_sha256)?,
        version: said.version.parse()?,
    })
}

fn device_of(kind: &str, said: abi::Device) -> Result<Device> {
    let unnamed = || format!("{} {}", kind.to_uppercase(), std::env::consts::ARCH);
    let name = if said.name.is_empty() { unnamed() } else { said.name };
    Ok(Device {
        compute_capability: said.compute_capability.map(|it| it.parse()).transpose()?,
        cuda_runtime_version: said.cuda_runtime_version.map(|it| it.parse()).transpose()?,
        device_kind: kind.parse()?,
        device_name: name.parse()?,
        driver_version: said.driver_version.map(|it| it.parse()).transpose()?,
    })
}

fn score(
    worker: &mut Worker<'_>,
    executable: &Executable,
    job: &Job,
    assignment: &Assignment,
) -> Result<()> {
    let runtime = &assignment.request.runtime;
    let identity = assignment.request.identity()?;
    ensure!(
        *runtime.provider == *executable.name,
        "the image's provider is `{}`, not `{}`",
        executable.name,
        runtime.provider
    );
    let bytes = files::read(&Path::new(job::JOB_FOLDER).join(job::SCHEDULE), SCHEDULE_LIMIT)?;
    assignment.schedule_sha256.demand("the schedule", BareDigest::of(&bytes))?;
    let schedule = Schedule::parse(&bytes)?;
    let model = check_artifact(job.artifact.as_ref(), &identity, &Silent)?;

    let wanted = complete(job::provider_job(assignment, &schedule)?, model.artifact.clone(), job);
    let found = inspect(worker, executable, &wanted)?;
    runtime.check_backend(&found.backend)?;
    job::check_pins(&assignment.request, found.tokenizer, &found.settings)?;

    let finding = |outcome: abi::Outcome| match (
        assignment.metric,
        outcome.logprob_sum.zip(outcome.token_count),
    ) {
        (Metric::Nll, Some((sum, tokens))) => Finding::Likelihood(sum, tokens),
        _ => Finding::Text(outcome.output.unwrap_or_default()),
    };
    let mut tally = Tally::new(&wanted);
    tally.accept(job.finished.clone(), &Silent)?;
    worker.complete(&mut tally, |batch| {
        if !batch.is_empty() {
            say(&Message::Outcomes(batch.to_vec()));
        }
    })?;
    let findings = tally.outcomes().into_iter().map(finding).collect();
    model.check_unchanged()?;
    let environment = Environment {
        image_digest: job.image_digest,
        image_ref: job.image_ref.clone(),
        backend: found.backend,
        device: found.device,
        time: humantime::format_rfc3339_micros(SystemTime::now())
            .to_string()
            .replace('Z', "+00:00"),
    };
    let sidecars = assignment.sidecars(&schedule, findings, &environment)?;
    SIDECARS.into_array().into_iter().zip(sidecars.into_array()).try_for_each(|(name, bytes)| {
        Destination::new(&Path::new(job::OUTPUT).join(name))?.publish_file(&bytes, Access::ReadOnly)
    })
}

struct Progress;

impl Observer for Progress {
    fn event(&self, event: Event<'_>) {
        if let Event::Advance(count @ 1..) = event {
            say(&Message::Advance(count));
        }
    }
}

fn say(message: &Message) {
    // Ignore a write error: if the host is gone, the end of stdin is about to stop this process.
    let _ = serde_json::to_string(message).map(|line| writeln!(std::io::stdout(), "{line}"));
}
