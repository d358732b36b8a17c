//! `compare`: score two models on the same records, sign the evidence, and report it.

mod container;
mod folder;
mod plan;
pub(crate) mod policy;
mod runs;
mod workers;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use pairproof_canon::{Context, Digest, PrivateKey, Result};

use pairproof_runner::{Event, ModelRef, Observer};

pub(crate) use self::folder::request_text;
use self::{container::ContainerRun, folder::RunFolder, plan::Plan, workers::Launcher};
use crate::{Assessment, DEFAULT_DRAW_BUDGET, DataOptions, EvaluateOptions, Json, ReportOptions};
use crate::{RuntimeOptions, Sides, Signing, evaluate, keys, report};

/// What to compare, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareOptions {
    /// Each a folder, a `.gguf` file or `hf://owner/name[@revision]`.
    pub models: Sides<OsString>,
    /// The folder to write to. By default, the first free one of `pairproof-out`, `pairproof-out-2`, …
    pub out: Option<PathBuf>,
    /// The records. By default, the example that is built in.
    pub data: Option<PathBuf>,
    /// How its rows become prompts.
    pub layout: DataOptions,
    /// Whether prompts go through each model's chat template.
    pub chat: bool,
    /// Text that ends a generated answer.
    pub stop: Vec<String>,
    /// The most tokens to generate. By default, 256.
    pub max_tokens: Option<NonZeroUsize>,
    /// The metric. By default, `nll`.
    pub metric: Option<String>,
    /// How much worse the subject may be, in accuracy points or per cent of NLL. By default, 2.
    pub margin: Option<f64>,
    /// A policy file, in place of `metric` and `margin`.
    pub policy: Option<PathBuf>,
    /// Each side's provider. By default, the embedded one.
    pub providers: Sides<Option<String>>,
    /// The embedded provider, if the caller has one.
    pub embedded: Option<EmbeddedProvider>,
    /// Further folders that workers may read, such as a provider's interpreter.
    pub allow_read: Vec<PathBuf>,
    /// Each worker's threads. By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// How long a worker may stay silent.
    pub timeout: Duration,
    /// The signer's key. By default, one that is made in the user's configuration on first use.
    pub signing_key: Option<PathBuf>,
    /// If any of it is given, the models run in containers, and the evidence is native.
    pub runtime: RuntimeOptions,
    /// The most resampling draws to spend.
    pub max_bootstrap_draws: u64,
}

/// A `pairproof` binary that has the provider `candle` built in.
#[derive(Clone, Debug)]
pub struct EmbeddedProvider(pub PathBuf);

impl CompareOptions {
    /// Compares two models with every default.
    pub fn new(baseline: impl Into<OsString>, subject: impl Into<OsString>) -> Self {
        Self {
            models: Sides { baseline: baseline.into(), subject: subject.into() },
            out: None,
            data: None,
            layout: DataOptions::default(),
            chat: false,
            stop: Vec::new(),
            max_tokens: None,
            metric: None,
            margin: None,
            policy: None,
            providers: Sides::default(),
            embedded: None,
            allow_read: Vec::new(),
            threads: None,
            timeout: Duration::from_secs(3600),
            signing_key: None,
            runtime: RuntimeOptions::default(),
            max_bootstrap_draws: DEFAULT_DRAW_BUDGET,
        }
    }
}

/// A finished comparison.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compared {
    /// The verdict and its rows.
    pub assessment: Assessment,
    /// The report for a terminal, with ANSI colours.
    pub terminal: String,
    /// The request that was evaluated.
    pub request: PathBuf,
    /// The signed pack.
    pub evidence: PathBuf,
    /// The HTML report.
    pub report: PathBuf,
    /// The signer's public key.
    pub signer: PathBuf,
    /// The images that the models ran in, if they did.
    pub images: Option<Sides<Digest>>,
    /// What `--json` prints.
    pub json: Json,
}

impl Compared {
    /// The `format_version` of what `--json` prints.
    pub const FORMAT: &str = "pairproof/compare-v1";
}

/// Compares two models. Whatever can fail is tried on both sides before either is scored.
pub fn compare(options: &CompareOptions, observer: &dyn Observer) -> Result<Compared> {
    let references = Sides::try_new(|side| ModelRef::parse(&options.models[side]).within(side))?;
    let in_containers = options.runtime.is_given();
    let plan = Plan::new(options, in_containers, observer)?;
    let place = match in_containers {
        true => Place::Containers(Box::new(ContainerRun::new(options, &plan)?)),
        false => Place::Host(Launcher::new(options, &references)?),
    };
    let folder = RunFolder::claim(options.out.as_deref(), &references)?;
    let key_path = options.signing_key.clone().map_or_else(|| keys::default_key(observer), Ok)?;
    let signer = PrivateKey::load(&key_path)?.public();

    let models = Sides::try_new(|side| references[side].resolve(observer).within(side))?;
    if models.baseline.digest == models.subject.digest {
        observer.event(Event::Note("The two models are the same, byte for byte."));
    }
    let (inputs, images) = match &place {
        Place::Host(launcher) => (launcher.run(&models, &key_path, &plan, observer)?, None),
        Place::Containers(run) => {
            (run.request(&models, &folder, &key_path, observer)?, Some(run.images()))
        }
    };
    observer.proceed()?;
    let files = folder.write(inputs, &signer)?;
    let mut evaluation = EvaluateOptions::new(&files.request, Signing::Key(key_path));
    (evaluation.max_bootstrap_draws, evaluation.runtime) =
        (options.max_bootstrap_draws, options.runtime.clone());
    let evidence = evaluate(&evaluation, observer)?.evidence;
    folder.finish();

    let reported = report(&ReportOptions {
        html: Some(files.report.clone()),
        ..ReportOptions::new(&evidence)
    });
    let reported = reported
        .within(format_args!("{} was published, but not its report", evidence.display()))?;
    let json = (Json::new(Compared::FORMAT, true).with_fields(&reported.assessment))
        .with_path("evidence", &evidence)
        .with_path("report", &files.report)
        .with("warnings", &reported.caveats);
    Ok(Compared {
        assessment: reported.assessment,
        terminal: reported.terminal,
        request: files.request,
        evidence,
        report: files.report,
        signer: files.signer,
        images,
        json,
    })
}

/// Where the models run.
enum Place<'a> {
    Host(Launcher<'a>),
    Containers(Box<ContainerRun<'a>>),
}
