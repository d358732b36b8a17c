//! `pairproof compare`

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use pairproof_engine::{CompareOptions, Compared, FULL_DRAW_BUDGET, Json};
use pairproof_engine::{
    OnError, Pick, Precision, Result, Sides, SubjectsOptions, Verdict, unescape,
};

use super::flags::{ContainerFlags, HostFlags, LongRunFlags};
use super::servers::ServerFlags;
use super::{judging::JudgingFlags, layout::LayoutFlags, or_variable, report::ReportFlags};
use crate::console::{self, word};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The model as it was: a folder, a PEFT adapter, a .gguf file, a TensorRT-LLM engine, hf://owner/name[/path][:Q4_K_M][@revision] or a server, http(s)://HOST/v1[#MODEL]; or its results: a table, a log or folder of lm-eval, Inspect, promptfoo, EvalPlus, SWE-bench or NeMo Evaluator, or - for standard input
    baseline: OsString,
    /// The changed model, or its results; with several, each is compared [default: for a promptfoo file with two providers or two prompts, the same file]
    #[arg(value_name = "SUBJECT")]
    subjects: Vec<OsString>,
    /// The model that an adapter is put on [default: the baseline]
    #[arg(long, value_name = "MODEL")]
    adapter_base: Option<OsString>,
    /// Name the smallest subject that passes, provided that all larger ones pass too
    #[arg(long, value_parser = ["smallest"])]
    pick: Option<String>,
    /// Where the evidence and the report go [default: pairproof-out, pairproof-out-2, …]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Your private key [default: one made on first use in your config folder] [env: PAIRPROOF_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub(super) json: bool,

    /// The records: prompts, chats, choices or text, as CSV, JSON, JSON Lines, Parquet, .xlsx or .txt, perhaps in gzip or zstd; hf://datasets/owner/name/CONFIG/SPLIT; or - for standard input [default: 200 built-in examples; for agreement, 250 chats]
    #[arg(long, value_name = "FILE", help_heading = "Data")]
    data: Option<PathBuf>,
    /// Several tasks, judged together: a name from `pairproof suites`, or a suite's file
    #[arg(long, value_name = "SUITE", help_heading = "Data")]
    suite: Option<PathBuf>,
    /// Only this task of a suite, or this task or group of logs; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Data")]
    task: Vec<String>,
    /// A variable for the chat template, such as enable_thinking=false; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value, help_heading = "Data")]
    template_option: Vec<(String, String)>,
    /// Whether plain prompts begin with BOS, on both sides [default: as each tokenizer has it]
    #[arg(long, value_parser = ["always", "never"], help_heading = "Data")]
    bos: Option<String>,
    #[command(flatten, next_help_heading = "Data")]
    layout: LayoutFlags,

    #[command(flatten)]
    judging: JudgingFlags,
    /// Also judge the records of each value of this column; may be repeated
    #[arg(long, value_name = "COLUMN", help_heading = "Scoring")]
    slice_by: Vec<String>,
    /// Count records that share a value of this column as one unit
    #[arg(long, value_name = "COLUMN", help_heading = "Scoring")]
    cluster_by: Option<String>,
    /// Score the records in a shuffled order, and end as soon as the verdict is settled
    #[arg(long, help_heading = "Scoring")]
    stop_early: bool,
    /// A policy file with several metrics, slices or limits, in place of --metric and --margin
    #[arg(long, value_name = "FILE", help_heading = "Scoring")]
    policy: Option<PathBuf>,
    /// Text that ends a generated answer, such as '\n'; may be repeated
    #[arg(long, value_name = "TEXT", help_heading = "Scoring", allow_hyphen_values = true)]
    stop: Vec<String>,
    /// Score only the answer in each output: last_number, boxed, letter or a regular expression
    #[arg(long, value_name = "RULE", help_heading = "Scoring", allow_hyphen_values = true)]
    extract: Option<String>,
    /// The most tokens to generate for one answer [default: 256; for agreement, 64]
    #[arg(long, value_name = "N", help_heading = "Scoring")]
    max_tokens: Option<NonZeroUsize>,
    /// The most resampling draws to spend
    #[arg(long, value_name = "N", default_value_t = FULL_DRAW_BUDGET, help_heading = "Scoring")]
    max_bootstrap_draws: u64,

    /// The column of the model's answer [default: output, response, prediction or completion]
    #[arg(long, value_name = "COLUMN", help_heading = "Results")]
    output_field: Option<String>,
    /// Pair records although their prompts differ, as under another chat template
    #[arg(long, help_heading = "Results")]
    allow_prompt_change: bool,
    /// Let sides pass that were scored under other options, or by another grader
    #[arg(long, help_heading = "Results")]
    allow_scorer_change: bool,
    /// What marks a fraction in a table's scores; the other one then separates thousands
    #[arg(long, value_parser = ["point", "comma"], help_heading = "Results")]
    decimal: Option<String>,
    /// Compare only the ids, metrics and tasks that both sides have
    #[arg(long, help_heading = "Results")]
    intersect: bool,
    /// What becomes of an error in results, or of a request that keeps failing: it blocks a pass, is left out, or scores 0
    #[arg(long, value_parser = ["block", "drop", "zero"], default_value = "block", help_heading = "Results")]
    on_error: String,

    #[command(flatten)]
    servers: ServerFlags,

    /// Run both models with this provider; `pairproof providers` lists them [default: chosen by the model]
    #[arg(long, value_name = "NAME", help_heading = "Workers")]
    provider: Option<String>,
    /// The baseline's provider; in a promptfoo file, its label
    #[arg(long, value_name = "NAME", help_heading = "Workers")]
    baseline_provider: Option<String>,
    /// The subject's provider; in a promptfoo file, its label
    #[arg(long, value_name = "NAME", help_heading = "Workers")]
    subject_provider: Option<String>,
    #[command(flatten)]
    host: HostFlags,
    /// The baseline's device
    #[arg(long, value_name = "DEVICE", help_heading = "Workers")]
    baseline_device: Option<String>,
    /// The subject's device
    #[arg(long, value_name = "DEVICE", help_heading = "Workers")]
    subject_device: Option<String>,
    /// The type of the matrix products' inputs; all else is f32 [default: f32 on the CPU, the stored type on a GPU]
    #[arg(long, value_parser = ["f32", "bf16"], help_heading = "Workers")]
    precision: Option<String>,
    /// Each worker's threads [default: OMP_NUM_THREADS, or one for each core]
    #[arg(long, value_name = "N", help_heading = "Workers")]
    threads: Option<NonZeroUsize>,
    /// How long a worker may stay silent [default: 3600], or a request take [default: 600]
    #[arg(long, value_name = "SECONDS", help_heading = "Workers")]
    timeout: Option<NonZeroU64>,
    #[command(flatten, next_help_heading = "Report")]
    report: ReportFlags,
    #[command(flatten)]
    long_run: LongRunFlags,
    #[command(flatten)]
    containers: ContainerFlags,
}

pub(crate) fn run(args: Args) -> u8 {
    if !args.has_several() {
        return conclude(args.json, |progress| {
            pairproof_engine::compare(&args.into_options()?, progress)
        });
    }
    print(args.json, |progress| {
        let (subjects, pick) = (args.subjects.clone(), args.pick.as_ref().map(|_| Pick::Smallest));
        let mut options = SubjectsOptions::new(args.into_options()?, subjects);
        options.pick = pick;
        let all = pairproof_engine::compare_subjects(&options, progress)?;
        let mut facts = vec![("report", word(&all.report))];
        facts.extend(all.picked.map(|at| ("to verify", anchors_command(&all.subjects[at].1))));
        Ok((all.json, all.terminal + &console::facts(&facts), all.outcome))
    })
}

/// Makes a comparison, prints it, and returns its exit code.
pub(super) fn conclude(as_json: bool, compare: impl FnOnce(&Progress) -> Result<Compared>) -> u8 {
    print(as_json, |progress| {
        let compared = compare(progress)?;
        let facts = [
            ("report", word(&compared.report)),
            ("evidence", word(&compared.evidence)),
            ("to verify", anchors_command(&compared)),
        ];
        Ok((
            compared.json,
            compared.terminal + &console::facts(&facts),
            compared.assessment.verdict,
        ))
    })
}

fn print(as_json: bool, compare: impl FnOnce(&Progress) -> Result<(Json, String, Verdict)>) -> u8 {
    let progress = Progress::new();
    let outcome = compare(&progress);
    let signal = progress.close();
    match outcome {
        Ok((json, text, verdict)) => console::finish(as_json, &json, &text, status(verdict)),
        Err(error) => {
            let status = console::fail(as_json, &Json::failure(Compared::FORMAT, &error), &error);
            signal.unwrap_or(status)
        }
    }
}

/// A verdict's exit code.
pub(super) fn status(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Pass => 0,
        Verdict::Regression => 7,
        Verdict::Inconclusive => 8,
    }
}

impl Args {
    pub(super) fn has_several(&self) -> bool {
        self.subjects.len() > 1 || self.pick.is_some()
    }

    pub(super) fn into_options(self) -> Result<CompareOptions> {
        let mut options =
            CompareOptions::new(&self.baseline, self.subjects.first().unwrap_or(&self.baseline));
        (options.tasks, options.intersect, options.is_one_file) =
            (self.task, self.intersect, self.subjects.is_empty());
        options.on_error = match &*self.on_error {
            "drop" => OnError::Drop,
            "zero" => OnError::Zero,
            _ => OnError::Block,
        };
        (options.out, options.adapter_base) = (self.out, self.adapter_base);
        options.add_bos = self.bos.map(|when| when == "always");
        options.signing_key = or_variable(self.signing_key, "SIGNING_KEY");
        (options.data, options.suite) = (self.data, self.suite);
        (options.chat, options.zero_shot) = (self.layout.chat, self.layout.is_zero_shot());
        options.template_options = self.template_option;
        options.layout = self.layout.into_options();
        options.layout.decimal_comma = self.decimal.map(|mark| mark == "comma");
        options.layout.output_field = self.output_field;
        options.extract = self.extract;
        options.allow_prompt_change = self.allow_prompt_change;
        options.allow_scorer_change = self.allow_scorer_change;
        options.stop_early = self.stop_early;
        options.policy = self.policy;
        self.judging.apply(&mut options)?;
        (options.slice_by, options.cluster_by) = (self.slice_by, self.cluster_by);
        self.report.apply(&mut options);
        options.stop = self.stop.iter().map(|stop| unescape(stop)).collect();
        options.max_tokens = self.max_tokens;
        options.max_bootstrap_draws = self.max_bootstrap_draws;
        options.providers =
            Sides { baseline: self.baseline_provider, subject: self.subject_provider }
                .map(|own| own.or_else(|| self.provider.clone()));
        let HostFlags { device, python, engine_tokenizer, allow_read } = self.host;
        options.devices = Sides { baseline: self.baseline_device, subject: self.subject_device }
            .map(|own| own.or_else(|| device.clone()));
        options.embedded = super::embedded();
        options.python = python;
        options.usual_python = or_variable(None, "PYTHON");
        (options.engine_tokenizer, options.allow_read) = (engine_tokenizer, allow_read);
        options.threads = self.threads;
        options.precision =
            self.precision.map(|name| if name == "f32" { Precision::F32 } else { Precision::Bf16 });
        options.server = self.servers.into_options();
        options.server.timeout = self.timeout.map(|it| Duration::from_secs(it.get()));
        options.runtime = self.containers.into_options();
        options.timeout = self.timeout.map_or(options.timeout, |it| Duration::from_secs(it.get()));
        (options.cache, options.slurm, options.shards) =
            (self.long_run.cache(), self.long_run.slurm()?, self.long_run.shards);
        Ok(options)
    }
}

impl ReportFlags {
    pub(super) fn apply(self, options: &mut CompareOptions) {
        let Self { markdown, junit, changed, explain } = self;
        (options.markdown, options.junit, options.changed, options.explain) =
            (markdown, junit, changed, explain);
    }
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("write NAME=VALUE, such as enable_thinking=false")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn anchors_command(compared: &Compared) -> String {
    let images = match compared.images {
        Some(Sides { baseline, subject }) if baseline == subject => {
            format!(" --runtime-image {baseline}")
        }
        Some(Sides { baseline, subject }) => {
            format!(" --baseline-runtime-image {baseline} --subject-runtime-image {subject}")
        }
        None => String::new(),
    };
    format!(
        "pairproof anchors {} --signer {} --out trust{images}",
        word(&compared.request),
        word(&compared.signer)
    )
}
