//! What every provider must do, checked against any one of them with a model that it runs.

use pairproof_abi::{ABI, Artifact, Image, Job, Mode, Outcome, Prompt, Record, Reply};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Event, Observer, Result, bail, ensure, error};
use serde_json::json;

use crate::{Device, Worker};

/// A PNG of 64 by 64 red pixels, for a provider whose records have an image.
pub const SAMPLE_IMAGE: &[u8] = include_bytes!("sample.png");

/// How far two computations of one log-probability may be apart, as a share of its size. Quantized
/// arithmetic moves by a per cent with the batch; a wrong position or prompt moves it far more.
const TOLERANCE: f64 = 0.05;
const MAX_TOKENS: usize = 8;
const RECORDS: [(&str, &str, &str); 4] = [
    ("plain", "The capital of France is", " Paris"),
    ("merging", "Ans", "wer"),
    ("shared", "The capital of France is not as large as", " the capital of Japan"),
    ("ü \"☃\"/\\", "One, two,\nthree, \"four\",", " five"),
];

#[derive(Clone, Copy, PartialEq)]
enum Applies {
    Always,
    ToLikelihoods,
    ToImages,
}

type Check = fn(&mut Trial<'_, '_>) -> Result<()>;

const CHECKS: [(&str, Applies, Check); 13] = [
    ("it passes over keys that it does not know", Applies::Always, unknown_keys),
    ("it refuses another ABI and an unknown call", Applies::Always, foreign_requests),
    ("it identifies the model the same way twice", Applies::Always, stable_identity),
    ("it refuses a model without files", Applies::Always, missing_model),
    ("it refuses a device that it does not have", Applies::Always, unknown_device),
    ("it refuses a record that is too long, by name", Applies::Always, too_long),
    ("each target has a likelihood below 1", Applies::ToLikelihoods, likelihoods),
    ("a likelihood does not depend on the other records", Applies::ToLikelihoods, independence),
    ("likelihoods obey the chain rule", Applies::ToLikelihoods, chain_rule),
    ("generation is repeatable, and keeps to `max_tokens`", Applies::Always, generation),
    ("a stop string ends the answer", Applies::Always, stop_string),
    ("it refuses an image that is not the one bound", Applies::ToImages, swapped_image),
    ("it ends with its input", Applies::Always, |trial| trial.worker.end()),
];

/// What the checks are run with.
#[derive(Debug)]
pub struct Specimen<'a> {
    /// A model that the provider runs.
    pub artifact: &'a Artifact,
    /// The device that the provider runs the model on.
    pub device: Device,
    /// [`SAMPLE_IMAGE`], in a file that the provider may read.
    pub image: &'a Image,
}

/// Runs each check that applies. A provider that fails one is started afresh for the next.
pub fn check_conformance<'a>(
    start: impl Fn() -> Result<Worker<'a>>,
    specimen: &Specimen<'_>,
    observer: &dyn Observer,
) -> Result<Vec<(&'static str, Result<()>)>> {
    let mut worker = start()?;
    let description = worker.description().clone();
    // A model that the provider cannot run is the caller's mistake, and would fail every check.
    worker.identify(specimen.artifact)?;
    let applies = |(_, applies, _): &&(_, Applies, _)| match applies {
        Applies::Always => true,
        Applies::ToLikelihoods => !description.generation_only,
        Applies::ToImages => description.images,
    };
    observer
        .event(Event::Note(&format!("Running {} checks.", CHECKS.iter().filter(applies).count())));
    let mut results: Vec<(_, Result<()>)> = Vec::new();
    for (claim, _, check) in CHECKS.iter().filter(applies) {
        if results.last().is_some_and(|(_, result)| result.is_err()) {
            worker = start()?;
        }
        results.push((*claim, check(&mut Trial { worker: &mut worker, specimen })));
        observer.proceed()?;
    }
    Ok(results)
}

struct Trial<'a, 'w> {
    worker: &'a mut Worker<'w>,
    specimen: &'a Specimen<'a>,
}

impl Trial<'_, '_> {
    fn job(&self, mode: Mode, records: &[(&str, &str, &str)]) -> Job {
        let record = |(id, prompt, target): &(&str, &str, &str)| Record {
            id: (*id).to_owned(),
            prompt: Prompt::Text((*prompt).to_owned()),
            target: (mode == Mode::Likelihood).then(|| (*target).to_owned()),
            image: self.worker.description().images.then(|| self.specimen.image.clone()),
        };
        Job {
            artifact: self.specimen.artifact.clone(),
            records: records.iter().map(record).collect(),
            settings: pairproof_abi::JobOptions {
                device: Some(self.specimen.device.kind().into()),
                ..Default::default()
            },
            mode,
        }
    }

    fn generation(&self, max_tokens: usize, stop: &[&str]) -> Job {
        let stop = stop.iter().map(|stop| (*stop).to_owned()).collect();
        self.job(Mode::Generation { max_tokens, stop }, &RECORDS[..1])
    }

    fn generate(&mut self, max_tokens: usize, stop: &[&str]) -> Result<Outcome> {
        Ok(self.worker.score(&self.generation(max_tokens, stop))?.remove(0))
    }

    fn sums(&mut self, records: &[(&str, &str, &str)]) -> Result<Vec<f64>> {
        let job = self.job(Mode::Likelihood, records);
        self.worker.check(&job)?;
        Ok(self.worker.score(&job)?.iter().filter_map(|outcome| outcome.logprob_sum).collect())
    }

    /// The message of the failure that must answer this request.
    fn refusal(&mut self, request: &serde_json::Value) -> Result<String> {
        match self.worker.exchange(request)? {
            Reply::Failure(failure) => Ok(failure.message),
            _ => bail!(
                "it did not answer `{}` with a failure",
                request["call"].as_str().unwrap_or_default()
            ),
        }
    }

    fn refuse_job(&mut self, job: &Job) -> Result<String> {
        self.refusal(&json!({"abi": ABI, "call": "score", "with": job}))?;
        self.refusal(&json!({"abi": ABI, "call": "check", "with": job}))
    }
}

fn unknown_keys(trial: &mut Trial<'_, '_>) -> Result<()> {
    let mut request =
        json!({"abi": ABI, "call": "check", "with": trial.generation(1, &[]), "later": 1});
    request["with"]["later"] = json!({});
    request["with"]["records"][0]["later"] = json!([]);
    match trial.worker.exchange(&request)? {
        Reply::Plan(_) => Ok(()),
        Reply::Failure(failure) => bail!("it answered: {}", failure.message),
        _ => bail!("it gave no plan"),
    }
}

fn foreign_requests(trial: &mut Trial<'_, '_>) -> Result<()> {
    trial.refusal(&json!({"abi": u32::MAX, "call": "describe"}))?;
    trial.refusal(&json!({"abi": ABI, "call": "no_such_call"})).map(drop)
}

fn stable_identity(trial: &mut Trial<'_, '_>) -> Result<()> {
    let mut identify =
        || trial.worker.identify(trial.specimen.artifact).map(|(it, digest)| (it.settings, digest));
    ensure!(identify()? == identify()?, "the two answers differ");
    Ok(())
}

fn missing_model(trial: &mut Trial<'_, '_>) -> Result<()> {
    let artifact = trial.specimen.artifact;
    let missing = Artifact { folder: artifact.folder.join("missing"), ..artifact.clone() };
    trial.refusal(&json!({"abi": ABI, "call": "identify", "with": missing})).map(drop)
}

fn unknown_device(trial: &mut Trial<'_, '_>) -> Result<()> {
    let mut job = trial.generation(1, &[]);
    job.settings.device = Some("abacus".into());
    trial.refuse_job(&job).map(drop)
}

fn too_long(trial: &mut Trial<'_, '_>) -> Result<()> {
    let mut job = trial.generation(1, &[]);
    job.settings.context_length = Some(2);
    let message = trial.refuse_job(&job)?;
    ensure!(message.contains(RECORDS[0].0), "{} does not name the record", quoted(&message));
    Ok(())
}

fn likelihoods(trial: &mut Trial<'_, '_>) -> Result<()> {
    for (sum, (_, prompt, target)) in trial.sums(&RECORDS)?.into_iter().zip(RECORDS) {
        ensure!(sum < 0.0, "{} is certain after {}", quoted(target), quoted(prompt));
    }
    Ok(())
}

fn independence(trial: &mut Trial<'_, '_>) -> Result<()> {
    let (together, alone) = (trial.sums(&RECORDS)?, trial.sums(&RECORDS[2..3])?);
    agree(together[2], alone[0]).within("with other records, and alone")
}

fn chain_rule(trial: &mut Trial<'_, '_>) -> Result<()> {
    let sums = trial.sums(&[
        ("both", "The dog", " ran home"),
        ("first", "The dog", " ran"),
        ("second", "The dog ran", " home"),
    ])?;
    agree(sums[0], sums[1] + sums[2]).within("two words at once, and one after the other")
}

fn agree(one: f64, other: f64) -> Result<()> {
    ensure!((one - other).abs() <= TOLERANCE * one.abs().max(1.0), "{one} and {other}");
    Ok(())
}

fn generation(trial: &mut Trial<'_, '_>) -> Result<()> {
    let (long, short) = (trial.generate(MAX_TOKENS, &[])?, trial.generate(1, &[])?);
    ensure!(long == trial.generate(MAX_TOKENS, &[])?, "two runs gave different answers");
    let text = |it: &Outcome| it.thinking.iter().chain(&it.output).cloned().collect::<String>();
    // A token may be part of a letter.
    let is_start =
        text(&long).starts_with(text(&short).trim_end_matches(char::REPLACEMENT_CHARACTER));
    ensure!(
        is_start && (text(&long).is_empty() || short.cut_off) && (!long.cut_off || long != short),
        "1 token gave {}, which is not {} cut off",
        quoted(&text(&short)),
        quoted(&text(&long))
    );
    Ok(())
}

fn stop_string(trial: &mut Trial<'_, '_>) -> Result<()> {
    let whole = trial.generate(MAX_TOKENS, &[])?.output.unwrap_or_default();
    let stop = whole.chars().rfind(|letter| *letter != char::REPLACEMENT_CHARACTER);
    let stop = stop.ok_or_else(|| error!("the model gave no answer to stop"; hint: "use one that does not begin by thinking"))?;
    let (before, stopped) =
        (whole.split(stop).next(), trial.generate(MAX_TOKENS, &[&stop.to_string()])?);
    ensure!(
        stopped.output.as_deref() == before && !stopped.cut_off,
        "with the stop {stop:?}, {} became {}",
        quoted(&whole),
        quoted(&stopped.output.unwrap_or_default())
    );
    Ok(())
}

fn swapped_image(trial: &mut Trial<'_, '_>) -> Result<()> {
    let mut job = trial.generation(1, &[]);
    job.records[0].image.iter_mut().for_each(|image| image.sha256 = "0".repeat(64));
    trial.refuse_job(&job).map(drop)
}
