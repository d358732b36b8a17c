//! The worker in a container: it drives the image's provider for one side, and writes the sidecars.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, SystemTime};

use pairproof_abi::{self as abi, Failure};
use pairproof_canon::files::{self, Access, Destination, MIB};
use pairproof_canon::{BareDigest, Context, Error, Result, bail, ensure, error, json};
use pairproof_evidence::native::{
    Assignment, Environment, Finding, Metric, SCHEDULE_LIMIT, SIDECARS, Schedule,
};

use super::job::{self, Inspection, Job, Message, Task};
use crate::{Event, Executable, ModelRef, Observer, Silent, Worker, check_artifact};

/// Carries out the job that the host has mounted. Returns whether it succeeded.
pub fn work() -> bool {
    let outcome = super::boundary::observe().and_then(|()| {
        // The host holds this pipe open. If it dies, however it dies, the container must go too.
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(1);
        });
        carry_out()
    });
    let failure = |error: Error| {
        let _ = writeln!(std::io::stderr(), "{}", error.excerpt().unwrap_or_default());
        Failure { message: error.message().to_owned(), hint: error.hint().map(str::to_owned) }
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
    let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    // The container is the confinement, and the host keeps the time.
    let mut worker = Worker::start(&executable, None, threads, Duration::MAX, &Progress)?;
    match &job.task {
        Task::Inspect(wanted) => {
            let artifact = ModelRef::parse(job.artifact.as_ref())?.resolve(&Silent)?.artifact;
            let mut wanted = abi::Job { artifact, ..wanted.clone() };
            wanted.settings.insert("device".to_owned(), job.device.clone().into());
            say(&Message::Inspection(inspect(&mut worker, &wanted)?));
            Ok(())
        }
        Task::Score(assignment) => score(&mut worker, &executable, &job, assignment),
    }
}

/// The one provider that the image was built with. Nothing is looked up on `PATH`.
fn provider() -> Result<Executable> {
    let own = std::fs::read_dir(job::PROGRAMS)?.flatten().find_map(|entry| {
        let name = entry.file_name().to_str()?.strip_prefix("pairproof-provider-")?.to_owned();
        Some(Executable { name, program: entry.path(), arguments: Vec::new() })
    });
    Ok(own.unwrap_or_else(|| Executable::embedded(job::BINARY.into())))
}

fn inspect(worker: &mut Worker<'_>, job: &abi::Job) -> Result<Inspection> {
    let ((identity, tokenizer), plan) = (worker.identify(&job.artifact)?, worker.check(job)?);
    let scalar = |(name, value): (String, serde_json::Value)| match value {
        _ if value.is_array() || value.is_object() || value.is_f64() => {
            (name, value.to_string().into())
        }
        _ => (name, value),
    };
    let settings = identity.settings.into_iter().chain(plan.settings).map(scalar).collect();
    let provider = worker.description().name.clone();
    Ok(Inspection { provider, tokenizer: BareDigest(tokenizer), settings, warnings: plan.warnings })
}

fn score(
    worker: &mut Worker<'_>,
    executable: &Executable,
    job: &Job,
    assignment: &Assignment,
) -> Result<()> {
    let (runtime, identity) = (&assignment.request.runtime, assignment.request.identity()?);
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

    let mut wanted =
        abi::Job { artifact: model.artifact.clone(), ..job::provider_job(assignment, &schedule)? };
    wanted.settings.insert("device".to_owned(), job.device.clone().into());
    let found = inspect(worker, &wanted)?;
    identity.tokenizer().demand("the setting `tokenizer_metadata_sha256`", found.tokenizer)?;
    let longest = found
        .settings
        .get("context_length")
        .and_then(serde_json::Value::as_u64)
        .unwrap_or(u64::MAX);
    ensure!(
        runtime.limits()?.context_length.get() <= longest,
        "the setting `context_length` is beyond the model's, {longest}"
    );
    // A setting is signed, so it must be true: either this worker applies it, or the provider reports it.
    for (name, value) in runtime
        .own_settings()
        .filter(|(name, _)| !runtime.is_closed() && !["chat", "stop"].contains(name))
    {
        let Some(actual) = found.settings.get(name) else {
            bail!("`{}` has no setting `{name}`", runtime.provider)
        };
        json::demand_same(value, actual).within(format_args!("the setting `{name}`"))?;
    }

    let finding = |outcome: abi::Outcome| match (
        assignment.metric,
        outcome.logprob_sum.zip(outcome.token_count),
    ) {
        (Metric::Nll, Some((sum, tokens))) => Finding::Likelihood(sum, tokens),
        _ => Finding::Text(outcome.output.unwrap_or_default()),
    };
    let findings = worker.score(&wanted)?.into_iter().map(finding).collect();
    model.check_unchanged()?;
    let kind = if job.device == "cpu" { "cpu" } else { "cuda" };
    let environment = Environment {
        image_digest: job.image_digest,
        image_ref: job.image_ref.clone(),
        provider_version: worker.description().version.clone(),
        provider_sha256: BareDigest::of(files::read(&executable.program, u64::MAX / 2)?),
        device_kind: kind.to_owned(),
        device_name: format!("{} {}", kind.to_uppercase(), std::env::consts::ARCH),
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
        if let Event::Advance(count) = event {
            say(&Message::Advance(count));
        }
    }
}

fn say(message: &Message) {
    // If the host is gone, the end of stdin is about to stop this process.
    let _ = serde_json::to_string(message).map(|line| writeln!(std::io::stdout(), "{line}"));
}
