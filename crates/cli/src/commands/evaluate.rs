//! `pairproof evaluate`

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use pairproof_canon::{bail, ensure, text::counted};
use pairproof_engine::flags::{ContainerFlags, LongRunFlags};
use pairproof_engine::{
    self as engine, DEFAULT_DRAW_BUDGET, EvaluateOptions, Example, Json, Result,
};
use pairproof_engine::{Sides, Signing};

use super::scorers::ScorerFlags;
use super::{keygen, or_variable, setup, strictness::StrictFlags};
use crate::console::{self, word};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The request, in YAML or JSON
    request: Option<PathBuf>,
    /// Your private key [env: PAIRPROOF_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
    /// Publish without a signature; such evidence can be reported, but not verified
    #[arg(long)]
    unsigned: bool,
    /// Check the request, its inputs and the key, without scoring or writing
    #[arg(long)]
    preflight: bool,
    /// Exit by the verdict on the published evidence: 0, 7 or 8
    #[arg(long)]
    fail_on_policy: bool,
    #[command(flatten)]
    strictness: StrictFlags,
    /// Read the baseline from this file, inside the request's folder
    #[arg(long, value_name = "FILE")]
    baseline_run: Option<PathBuf>,
    /// Read the subject from this file, inside the request's folder
    #[arg(long, value_name = "FILE")]
    subject_run: Option<PathBuf>,
    /// Publish to this place, inside the request's folder
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The most resampling draws to spend
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DRAW_BUDGET)]
    max_bootstrap_draws: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// Make a new folder with an example request
    #[arg(long, value_name = "DIR", help_heading = "Setup")]
    init: Option<PathBuf>,
    /// Which example --init makes [default: classification]
    #[arg(long, value_name = "NAME", requires = "init", help_heading = "Setup")]
    example: Option<ExampleName>,
    /// The same as `pairproof keygen`
    #[arg(long, value_name = "DIR", help_heading = "Setup")]
    keygen: Option<PathBuf>,
    /// Print the digest of a case set, for a policy to pin
    #[arg(long, value_name = "FILE", help_heading = "Setup")]
    freeze_cases: Option<PathBuf>,
    /// Write that case set's canonical form to a new file
    #[arg(long, value_name = "FILE", requires = "freeze_cases", help_heading = "Setup")]
    case_set_output: Option<PathBuf>,
    #[command(flatten)]
    long_run: LongRunFlags,
    #[command(flatten)]
    containers: ContainerFlags,
    #[command(flatten)]
    scorers: ScorerFlags,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum ExampleName {
    #[default]
    Classification,
    Extraction,
    Judge,
    Import,
}

pub(crate) fn run(args: Args) -> u8 {
    let (action, outcome) = match (&args.request, &args.init, &args.keygen, &args.freeze_cases) {
        (Some(request), None, None, None) => return evaluate(request, &args),
        (None, Some(folder), None, None) => {
            (Some("init"), args.alone().and_then(|()| init(folder, &args)))
        }
        (None, None, Some(folder), None) => {
            (Some("keygen"), args.alone().and_then(|()| keygen::make(folder)))
        }
        (None, None, None, Some(cases)) => {
            (Some("freeze_cases"), args.alone().and_then(|()| freeze(cases, &args)))
        }
        _ => (
            None,
            Err(engine::Error::new(
                "give a request, or one of `--init`, `--keygen` and `--freeze-cases`",
            )),
        ),
    };
    setup::finish(args.json, action, outcome)
}

fn evaluate(request: &Path, args: &Args) -> u8 {
    let key = or_variable(args.signing_key.clone(), "SIGNING_KEY");
    let signing =
        if args.unsigned { Signing::Unsigned } else { Signing::Key(key.unwrap_or_default()) };
    let mut options = EvaluateOptions::new(request, signing);
    options.runs = Sides { baseline: args.baseline_run.clone(), subject: args.subject_run.clone() };
    options.output = args.output.clone();
    options.max_bootstrap_draws = args.max_bootstrap_draws;

    let progress = Progress::new();
    options.containers = args.containers.clone();
    options.scorers = args.scorers.to_scorers(&progress);
    options.long_run = args.long_run.clone();
    options.embedded = super::embedded();

    let run = || -> Result<u8> {
        ensure!(
            !args.unsigned || args.signing_key.is_none(),
            "`--unsigned` and `--signing-key` exclude each other"
        );
        if args.preflight {
            if args.fail_on_policy {
                bail!("`--preflight` scores nothing, so `--fail-on-policy` does not apply");
            }
            let ready = engine::preflight(&options, &progress)?;
            let text = format!(
                "{} can be compared into {}.",
                counted(ready.record_count, "record"),
                word(&ready.output)
            );
            return Ok(console::finish(
                args.json,
                &ready.json,
                &console::headline(true, "READY", &text),
                0,
            ));
        }
        let done = engine::evaluate(&options, &progress)?;
        let mut facts = vec![
            ("decision", done.decision.clone()),
            ("manifest", done.manifest_digest.to_string()),
            ("to read it", format!("pairproof report {}", word(&done.evidence))),
        ];
        let is_judged = args.fail_on_policy && args.strictness.is_strict();
        let reported = is_judged
            .then(|| engine::report(&engine::ReportOptions::new(&done.evidence)))
            .transpose()?;
        let assessment = reported.map(|it| it.assessment);
        facts.splice(..0, assessment.as_ref().map(|it| ("verdict", it.verdict.to_string())));
        facts.extend(done.captured_request.as_deref().map(|path| ("its request", word(path))));
        let text =
            console::headline(true, "PUBLISHED", &word(&done.evidence)) + &console::facts(&facts);
        let signed = if args.fail_on_policy && !done.policy_met { 7 } else { 0 };
        let (status, json) = args.strictness.apply(signed, done.json, assessment.as_ref());
        // As in the reference, `ok` says that the evidence was published.
        Ok(console::finish(args.json, &json.with("ok", true), &text, status))
    };
    let outcome = run();
    let signal = progress.close();
    outcome.unwrap_or_else(|error| {
        let status =
            console::fail(args.json, &options.failure_json(&error, args.preflight), &error);
        signal.unwrap_or(status)
    })
}

impl Args {
    /// Fails if a setup action comes with a flag that only a request can use.
    fn alone(&self) -> Result<()> {
        let paths = [&self.signing_key, &self.baseline_run, &self.subject_run, &self.output];
        ensure!(
            !(self.unsigned
                || self.preflight
                || self.fail_on_policy
                || paths.iter().any(|it| it.is_some())),
            "a setup action takes none of the flags that evaluate a request"
        );
        Ok(())
    }
}

fn init(folder: &Path, args: &Args) -> Result<(Json, String)> {
    let (name, example) = match args.example.unwrap_or_default() {
        ExampleName::Classification => ("classification", Example::Classification),
        ExampleName::Extraction => ("extraction", Example::Extraction),
        ExampleName::Judge => ("judge", Example::Judge),
        ExampleName::Import => ("import", Example::Import),
    };
    let request = engine::init(folder, example)?;
    let details = Json::default().with_path("directory", folder).with_path("request", &request);
    let next = [("to try it", format!("follow {}", word(&folder.join("README.txt"))))];
    Ok((
        details.with("example", name),
        console::headline(true, "CREATED", &word(folder)) + &console::facts(&next),
    ))
}

fn freeze(cases: &Path, args: &Args) -> Result<(Json, String)> {
    let frozen = engine::freeze_cases(cases, args.case_set_output.as_deref())?;
    let details =
        (Json::default().with("case_count", frozen.count).with("case_set_digest", frozen.digest))
            .with("output", args.case_set_output.as_deref().map(Path::to_string_lossy));
    let text = format!("{}, {}", counted(frozen.count, "case"), frozen.digest);
    Ok((details, console::headline(true, "FROZEN", &text)))
}
