//! `compare`: score two models on the same records, or take their scores, sign the evidence, and
//! report it.

mod choice;
pub(crate) mod cluster;
mod container;
mod dataset;
mod folder;
mod groups;
mod judging;
mod models;
mod plan;
pub(crate) mod policy;
pub(crate) mod rehost;
mod results;
mod runs;
mod side;
mod unreported;
mod workers;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pairproof_canon::{Context, Digest, PrivateKey, Result, bail, ensure};
use pairproof_evidence::captured::{self, Case, Policy};
use pairproof_runner::{ModelRef, Observer};

pub(crate) use self::folder::request_text;
use self::folder::{EVIDENCE, REQUEST, RunFolder, Written};
use self::results::Found;
use self::{groups::Groups, judging::Judging, models::Place, plan::Plan, policy::PolicyDraft};
use crate::{
    Assessment, CacheOptions, DataOptions, EvaluateOptions, FULL_DRAW_BUDGET, Json, ReportOptions,
    SlurmOptions,
};
use crate::{
    Direction, OnError, RuntimeOptions, Side, Sides, Signing, evaluate, keys, report::report_on,
    tasks::Parts,
};

const ONE_SIDE: &str =
    "only a promptfoo file with two providers holds both sides, or one with two prompts";

/// What to compare, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareOptions {
    /// Two models, each a folder, a `.gguf` file, an engine bundle or `hf://owner/name[@revision]`; or
    /// two sides' results, each a table, a tool's log, a folder of logs or `-` for standard input.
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
    /// The metric. By default `nll`, or `normalized_match` with images. For results, the tool's
    /// name for one, or a table's column.
    pub metric: Option<String>,
    /// Further metrics.
    pub metrics: Vec<String>,
    /// How much worse the subject may be, in accuracy points or per cent of a loss. By default, 2.
    /// For other scores outside 0 to 1 it is in their own unit, and has a default only with a `scale`.
    pub margin: Option<f64>,
    /// The margins of single metrics, by name.
    pub margins: Vec<(String, f64)>,
    /// For tables, which way a score is better. Scores from 0 to 1 are by default better when higher.
    pub direction: Option<Direction>,
    /// The directions of single metrics, by name.
    pub directions: Vec<(String, Direction)>,
    /// For results, the lowest and the highest score that are possible.
    pub scale: Option<[f64; 2]>,
    /// The scales of single metrics, by name.
    pub scales: Vec<(String, [f64; 2])>,
    /// For a table of outputs, the rule that takes the answer from each: `last_number`.
    pub extract: Option<String>,
    /// For results, whether records pair although their prompts differ.
    pub allow_prompt_change: bool,
    /// For results, whether sides that were scored under other options, or by another grader, can pass.
    pub allow_scorer_change: bool,
    /// Whether both sides must be in one file, as two providers of a promptfoo run can be.
    pub is_one_file: bool,
    /// For logs, only these tasks and groups. By default, all.
    pub tasks: Vec<String>,
    /// For results, whether to leave out the ids, metrics and tasks that only one side has.
    pub intersect: bool,
    /// For results, what becomes of an error.
    pub on_error: OnError,
    /// Columns whose every value is a slice, which need not pass but can show a regression.
    pub slice_by: Vec<String>,
    /// A column whose records count as one unit where they share a value.
    pub cluster_by: Option<String>,
    /// A policy file, in place of `metric` and `margin`.
    pub policy: Option<PathBuf>,
    /// Each side's provider. By default, the one that its model calls for. For a promptfoo file, its label.
    pub providers: Sides<Option<String>>,
    /// Each side's device on the host: `cpu`, `cuda` or `cuda:N`. By default `cpu`, but for an engine.
    pub devices: Sides<Option<String>>,
    /// The interpreter for the Python providers. By default, `python3` on `PATH`.
    pub python: Option<PathBuf>,
    /// A TensorRT-LLM engine's tokenizer contract, or a model folder to make one from.
    pub engine_tokenizer: Option<PathBuf>,
    /// The embedded provider, if the caller has one.
    pub embedded: Option<EmbeddedProvider>,
    /// Further folders that workers may read, such as a provider's interpreter.
    pub allow_read: Vec<PathBuf>,
    /// Each worker's threads. By default, `OMP_NUM_THREADS`, or else one for each core.
    pub threads: Option<NonZeroUsize>,
    /// How long a worker may stay silent.
    pub timeout: Duration,
    /// The signer's key. By default, one that is made in the user's configuration on first use.
    pub signing_key: Option<PathBuf>,
    /// If any of it is given, the models run in containers, and the evidence is native.
    pub runtime: RuntimeOptions,
    /// Where finished records are kept, so that a run can be resumed and a baseline reused.
    pub cache: CacheOptions,
    /// If it is given, the models run as Slurm jobs.
    pub slurm: Option<SlurmOptions>,
    /// For jobs, how many shards each side is cut into. By default, 8.
    pub shards: Option<NonZeroUsize>,
    /// The most resampling draws to spend.
    pub max_bootstrap_draws: u64,
    /// A new file for the report as Markdown.
    pub markdown: Option<PathBuf>,
    /// A new file for the report as JUnit XML.
    pub junit: Option<PathBuf>,
    /// A new file for every changed record, as CSV.
    pub changed: Option<PathBuf>,
    /// Whether the terminal text shows every row, the settings and the bindings.
    pub explain: bool,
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
            metrics: Vec::new(),
            margin: None,
            margins: Vec::new(),
            direction: None,
            directions: Vec::new(),
            scale: None,
            scales: Vec::new(),
            extract: None,
            allow_prompt_change: false,
            allow_scorer_change: false,
            is_one_file: false,
            tasks: Vec::new(),
            intersect: false,
            on_error: OnError::Block,
            slice_by: Vec::new(),
            cluster_by: None,
            policy: None,
            providers: Sides::default(),
            devices: Sides::default(),
            python: None,
            engine_tokenizer: None,
            embedded: None,
            allow_read: Vec::new(),
            threads: None,
            timeout: Duration::from_secs(3600),
            signing_key: None,
            runtime: RuntimeOptions::default(),
            cache: CacheOptions::default(),
            slurm: None,
            shards: None,
            max_bootstrap_draws: FULL_DRAW_BUDGET,
            markdown: None,
            junit: None,
            changed: None,
            explain: false,
        }
    }

    /// The captured policy that the caller wrote, if there is one.
    fn own_policy(&self, judging: &Judging) -> Result<Option<PolicyDraft>> {
        let Some(path) = self.policy.as_ref().filter(|_| !self.runtime.is_given()) else {
            return Ok(None);
        };
        ensure!(
            judging.metrics.is_empty()
                && !judging.margin.is_given()
                && !judging.direction.is_given(),
            "`--policy` replaces `--metric`, `--margin` and `--direction`; give one or the other"
        );
        PolicyDraft::load(path).map(Some)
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
    /// The request that was evaluated. For several tasks, the folder that has one for each.
    pub request: PathBuf,
    /// The signed pack. For several tasks, that folder too.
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

/// Compares two sides. Whatever can fail is tried on both before either is scored.
pub fn compare(options: &CompareOptions, observer: &dyn Observer) -> Result<Compared> {
    let found = Found::of(&options.models)?;
    ensure!(
        !options.is_one_file || found.baseline.as_ref().is_some_and(Found::is_log),
        "{}", ONE_SIDE; hint: "name the subject too"
    );
    ensure!(
        options.slurm.is_some() || options.shards.is_none(), "`--shards` is for jobs";
        hint: "pass `--executor slurm`, or use `pairproof jobs write`"
    );
    let results_side = Side::BOTH.into_iter().find(|side| found[*side].is_some());
    if let Some(found) = found.both() {
        ensure!(options.slurm.is_none(), "`--executor` runs models, and these sides are results"; hint: "leave it out");
        return publish(options, None, None, observer, |_, _| {
            results::requests(&found, options, observer)
        });
    }
    if let Some(side) = results_side {
        let other = &options.models[side.other()];
        ensure!(
            Path::new(other).exists() || other.to_string_lossy().starts_with("hf://"),
            "{}: {}: no such file or folder",
            side.other(),
            other.display()
        );
        bail!(
            "{side}: {} holds results, but {} does not", options.models[side].display(), other.display();
            hint: "compare two models, or two sides' results"
        );
    }
    let references = models::references(options)?;
    let plan = Plan::new(options, observer)?;
    let place = Place::new(options, &plan, &references)?;
    publish(options, Some(&references), place.images(), observer, |folder, key| {
        Ok(vec![(
            plan.task.clone(),
            place.request(options, &plan, &references, folder, key, observer)?,
        )])
    })
}

/// Claims the folder, has `request` make each task's inputs with the signer's key kept from any worker,
/// evaluates them, and reports.
fn publish(
    options: &CompareOptions,
    models: Option<&Sides<ModelRef>>,
    images: Option<Sides<Digest>>,
    observer: &dyn Observer,
    request: impl FnOnce(&RunFolder, &Path) -> Result<Vec<(String, Written)>>,
) -> Result<Compared> {
    let folder = RunFolder::claim(options, models)?;
    let files = folder.files();
    let reports = ReportOptions {
        html: Some(files.report.clone()),
        markdown: options.markdown.clone(),
        junit: options.junit.clone(),
        changed: options.changed.clone(),
        explain: options.explain,
        ..ReportOptions::new(&files.root)
    };
    reports.destinations(|path| folder.keep_apart(path))?;
    let key_path = options.signing_key.clone().map_or_else(|| keys::default_key(observer), Ok)?;
    let signer = PrivateKey::load(&key_path)?.public();

    let inputs = request(&folder, &key_path)?;
    observer.proceed()?;
    let packs = match folder.is_published() {
        true => unreported::packs(&files.root, &inputs, &signer, images)?,
        false => seal(options, &folder, inputs, &key_path, observer)?,
    };
    folder.finish();

    let (request, evidence, parts) = match &packs[..] {
        [pack] => (files.root.join(REQUEST), files.root.join(EVIDENCE), Parts::One(pack.clone())),
        _ => (files.root.clone(), files.root.clone(), Parts::named(EVIDENCE, &files.root)?),
    };
    let reported = report_on(&parts, &reports)
        .within(format_args!("{} was published, but not its report", evidence.display()))?;
    let json = (Json::new(Compared::FORMAT, true).with_fields(&reported.assessment))
        .with_path("evidence", &evidence)
        .with("packs", Vec::from_iter(packs.iter().map(|pack| pack.to_string_lossy())))
        .with_path("report", &files.report)
        .with("warnings", &reported.caveats);
    Ok(Compared {
        assessment: reported.assessment,
        terminal: reported.terminal,
        request,
        evidence,
        report: files.report,
        signer: files.signer,
        images,
        json,
    })
}

/// Writes each task's request, and evaluates it. Returns the packs.
fn seal(
    options: &CompareOptions,
    folder: &RunFolder,
    inputs: Vec<(String, Written)>,
    key: &Path,
    observer: &dyn Observer,
) -> Result<Vec<PathBuf>> {
    let roots = folder.write(inputs, &PrivateKey::load(key)?.public())?;
    let seal = |root: &PathBuf| {
        let mut evaluation = EvaluateOptions::new(root.join(REQUEST), Signing::Key(key.to_owned()));
        evaluation.max_bootstrap_draws = options.max_bootstrap_draws;
        evaluation.runtime = options.runtime.clone();
        evaluation.cache = options.cache.clone();
        evaluate(&evaluation, observer).map(|evaluated| evaluated.evidence)
    };
    roots.iter().map(seal).collect::<Result<_>>().inspect_err(|_| folder.withdraw(&roots))
}

/// Says now, rather than after the run, that the policy could not be applied to these cases.
fn check_cases(
    policy: &Policy,
    groups: &Groups,
    cases: &[&Case],
    digest: Digest,
    options: &CompareOptions,
) -> Result<()> {
    groups.check(policy, cases)?;
    let draws = captured::planned_draws(policy, cases.iter().map(|case| &case.metadata))?;
    captured::check_affordable(policy, draws, options.max_bootstrap_draws)?;
    let pinned = policy.expected_case_set_digest.unwrap_or(digest);
    pinned.demand("the policy's case set is not the data's", digest)
}
