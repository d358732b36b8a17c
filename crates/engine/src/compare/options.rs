//! The options of `compare`, as callers give them.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use pairproof_evidence::Sides;
use pairproof_evidence::captured::{Direction, FULL_DRAW_BUDGET, OnError};
use pairproof_evidence::differences::DifferenceKind;
use pairproof_import::DataOptions;
use pairproof_measure::{HostSettings, ServerOptions, SlurmOptions};
use pairproof_results::per_metric::PerMetric;

use crate::{CacheOptions, EmbeddedProvider, RuntimeOptions};

/// What to compare, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareOptions {
    /// Two models, each a folder, a PEFT adapter, a `.gguf` file, an engine bundle, `hf://owner/name[@revision]` or a
    /// server, `http(s)://HOST/v1[#MODEL]`; or two sides' results, each a table, a tool's log, a folder of logs or `-` for standard input.
    pub models: Sides<OsString>,
    /// The model that an adapter is put on. By default, the baseline.
    pub adapter_base: Option<OsString>,
    /// The folder to write to. By default, the first free one of `pairproof-out`, `pairproof-out-2`, …
    pub out: Option<PathBuf>,
    /// The records: a file, or `hf://datasets/owner/name/CONFIG/SPLIT`. By default, the example that is
    /// built in.
    pub data: Option<PathBuf>,
    /// The name of a shipped suite, or a suite's file. The other options replace its tasks' own.
    pub suite: Option<PathBuf>,
    /// Whether a suite's tasks go without their shots.
    pub zero_shot: bool,
    /// How its rows become prompts.
    pub layout: DataOptions,
    /// Whether prompts go through each model's chat template.
    pub chat: bool,
    /// Variables for the chat template. A value is JSON, or else text.
    pub template_options: Vec<(String, String)>,
    /// Whether plain prompts begin with BOS on both sides. By default, as each side's tokenizer has it.
    pub add_bos: Option<bool>,
    /// Text that ends a generated answer.
    pub stop: Vec<String>,
    /// The most tokens to generate. By default, 256.
    pub max_tokens: Option<NonZeroUsize>,
    /// The metrics. By default, what the data calls for. For results, the tool's names for them, or a
    /// table's columns.
    pub metrics: Vec<String>,
    /// How much worse the subject may be, in each metric's own unit of margins.
    pub margin: PerMetric<f64>,
    /// For results, which way a score is better, where neither the log nor its name says.
    pub direction: PerMetric<Direction>,
    /// For results, the lowest and the highest score that are possible.
    pub scale: PerMetric<[f64; 2]>,
    /// The rule that takes the answer from each output: `last_number`, `boxed`, `letter` or a regular
    /// expression.
    pub extract: Option<String>,
    /// The kinds of difference between the sides that are accepted, and so do not block a pass.
    pub allow: Vec<DifferenceKind>,
    /// For results, whether records pair although their prompts differ.
    pub allow_prompt_change: bool,
    /// For results, whether sides that were scored under other options, or by another grader, can pass.
    pub allow_scorer_change: bool,
    /// Whether both sides must be in one file, as two providers of a promptfoo run can be.
    pub is_one_file: bool,
    /// For logs or a suite, only these tasks and groups. By default, all.
    pub tasks: Vec<String>,
    /// For results, whether to leave out the ids, metrics and tasks that only one side has.
    pub intersect: bool,
    /// For results and servers, what becomes of an error.
    pub on_error: OnError,
    /// Columns whose every value is a slice, which need not pass but can show a regression.
    pub slice_by: Vec<String>,
    /// A column whose records count as one unit where they share a value.
    pub cluster_by: Option<String>,
    /// For models, whether each task ends as soon as its verdict is settled.
    pub stop_early: bool,
    /// A policy file, in place of `metric` and `margin`.
    pub policy: Option<PathBuf>,
    /// Each side's provider. By default, the one that its model calls for. For a promptfoo file, its label.
    pub providers: Sides<Option<String>>,
    /// Each side's device on the host: `cpu`, `cuda`, `cuda:N` or `cuda:N,M`. By default `cpu`, but for an engine.
    pub devices: Sides<Option<String>>,
    /// The interpreter for the Python providers. By default, `usual_python`.
    pub python: Option<PathBuf>,
    /// The interpreter that the environment names, which a run may well not need. By default,
    /// `python3` on `PATH`.
    pub usual_python: Option<PathBuf>,
    /// A TensorRT-LLM engine's tokenizer contract, or a model folder to make one from.
    pub engine_tokenizer: Option<PathBuf>,
    /// The embedded provider, if the caller has one.
    pub embedded: Option<EmbeddedProvider>,
    /// Further folders that workers may read, such as a provider's interpreter.
    pub allow_read: Vec<PathBuf>,
    /// The type of the matrix products' inputs. By default, f32 on the CPU and the stored type on a GPU.
    pub precision: Option<pairproof_measure::Precision>,
    /// Each worker's threads. By default, `OMP_NUM_THREADS`, or else one for each core.
    pub threads: Option<NonZeroUsize>,
    /// How long a worker may stay silent.
    pub timeout: Duration,
    /// How servers are asked.
    pub server: ServerOptions,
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

impl CompareOptions {
    /// Compares two models with every default.
    pub fn new(baseline: impl Into<OsString>, subject: impl Into<OsString>) -> Self {
        Self {
            models: Sides { baseline: baseline.into(), subject: subject.into() },
            adapter_base: None,
            add_bos: None,
            precision: None,
            out: None,
            data: None,
            suite: None,
            zero_shot: false,
            template_options: Vec::new(),
            layout: DataOptions::default(),
            chat: false,
            stop: Vec::new(),
            max_tokens: None,
            metrics: Vec::new(),
            margin: PerMetric::default(),
            direction: PerMetric::default(),
            scale: PerMetric::default(),
            extract: None,
            allow: Vec::new(),
            allow_prompt_change: false,
            allow_scorer_change: false,
            is_one_file: false,
            tasks: Vec::new(),
            intersect: false,
            on_error: OnError::Block,
            slice_by: Vec::new(),
            cluster_by: None,
            stop_early: false,
            policy: None,
            providers: Sides::default(),
            devices: Sides::default(),
            python: None,
            usual_python: None,
            engine_tokenizer: None,
            embedded: None,
            allow_read: Vec::new(),
            threads: None,
            timeout: HostSettings::USUAL_PATIENCE,
            server: ServerOptions::default(),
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
}
