//! `pairproof gate`

use std::ffi::OsString;
use std::path::PathBuf;

use pairproof_engine::decision::{Time, Verdict, explain};
use pairproof_engine::{FULL_DRAW_BUDGET, GateOptions, Gated, Json};

use super::decision::shown::{briefing, explained};
use super::decision::status;
use super::memory::StoreFlag;
use super::scorers::ScorerFlags;
use crate::console::{self, word};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The evidence, or the folder that `compare` wrote
    evidence: PathBuf,
    /// Your anchors, policy, name and key in one file, as `pairproof anchors` writes it; for several tasks, its folder
    #[arg(long, value_name = "FILE")]
    trust_profile: PathBuf,
    /// A new file for the signed decision
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// A new file for the receipt [default: beside the decision, as NAME.receipt.json]
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    /// Your rules [default: the shipped rules `release`]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    store: StoreFlag,
    /// An approver's confirmation of the pending decision; it works once
    #[arg(long, value_name = "FILE")]
    confirmation: Option<PathBuf>,
    /// Who releases [default: the verifier]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// A tag besides `release`, for rules and constraints; may be repeated
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,
    /// Decide as of this time, such as 2026-01-31T17:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    time: Option<Time>,
    /// The most resampling draws to spend
    #[arg(long, value_name = "N", default_value_t = FULL_DRAW_BUDGET)]
    max_bootstrap_draws: u64,
    /// Print one JSON object; the command's output then goes to stderr
    #[arg(long)]
    json: bool,
    /// A program to run only on allow, without a shell. Its exit code becomes the gate's
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    scorers: ScorerFlags,
}

pub(crate) fn run(args: Args) -> u8 {
    let (as_json, progress) = (args.json, Progress::new());
    let options = args.into_options(&progress);
    let outcome = pairproof_engine::gate(&options).and_then(|gated| {
        gated.warnings.iter().for_each(|warning| console::warning(warning));
        gated.rejection.iter().for_each(console::error);
        let (text, verdict) = (summary(&gated, &options), gated.envelope.ir().gate.verdict);
        let Some(permit) = gated.permit else {
            return Ok(console::finish(as_json, &gated.json, &text, status(verdict)));
        };
        if !as_json {
            console::finish(false, &gated.json, &text, 0);
        }
        let ran = permit.run(as_json, &progress)?;
        ran.failure
            .iter()
            .for_each(|failure| console::warning(&format!("The command failed: {failure}.")));
        let json = gated.json.with("command_status", ran.status).with_path("result", &ran.result);
        Ok(console::finish(
            as_json,
            &json.with("ok", ran.status == 0),
            &console::facts(&[("result", word(&ran.result))]),
            ran.status,
        ))
    });
    let signal = progress.close();
    outcome.unwrap_or_else(|error| {
        let status = console::fail(as_json, &Json::failure(Gated::FORMAT, &error), &error);
        signal.unwrap_or(status)
    })
}

impl Args {
    fn into_options(self, progress: &Progress) -> GateOptions {
        let mut options = GateOptions::new(self.evidence, self.trust_profile, self.out);
        (options.receipt, options.rules, options.memory) =
            (self.receipt, self.rules, self.store.path());
        (options.confirmation, options.actor, options.tags) =
            (self.confirmation, self.actor, self.tag);
        (options.time, options.command) = (self.time, self.command);
        options.max_bootstrap_draws = self.max_bootstrap_draws;
        options.scorers = self.scorers.to_scorers(progress);
        options.on_wait = Some(super::memory::say_waiting);
        options
    }
}

fn summary(gated: &Gated, options: &GateOptions) -> String {
    let mut explanation = explain(gated.envelope.ir());
    // The decision's warnings have just been printed.
    let is_pending = explanation.verdict == Verdict::RequireConfirmation;
    explanation.details = briefing(explanation.details);
    explanation.details.retain(|(name, _)| is_pending && ["model", "finding"].contains(&&**name));
    let margins = super::verify::margins(gated.assessment.as_ref());
    explanation.details.extend(margins.map(|(name, margin)| (name.to_owned(), margin)));
    explanation.details.push(("decision".to_owned(), word(&options.out)));
    explanation
        .details
        .extend(gated.receipt.as_deref().map(|receipt| ("receipt".to_owned(), word(receipt))));
    let next = match (explanation.verdict, explanation.approvers.is_empty(), &options.confirmation) {
        (Verdict::RequireConfirmation, true, _) => {
            "No approver is named. `pairproof decision rules release --approver NAME=PUBLIC_KEY` prints rules for `--rules`.".to_owned()
        }
        (Verdict::RequireConfirmation, false, None) => {
            format!("pairproof decision confirm {} --ask --key APPROVER_KEY --out confirmation.json", word(&options.out))
        }
        (Verdict::RequireConfirmation, false, Some(_)) => "Run again without `--confirmation`, and have that decision confirmed.".to_owned(),
        _ => return explained(&explanation),
    };
    explanation.details.push(("next".to_owned(), next));
    explained(&explanation)
}
