//! `pairproof gate`

use pairproof_engine::decision::{Verdict, explain};
use pairproof_engine::{GateOptions, Gated, Json};

use super::decision::shown::{briefing, explained};
use super::decision::status;
use super::scorers::ScorerFlags;
use crate::console::{self, word};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: GateOptions,
    /// Print one JSON object; the command's output then goes to stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scorers: ScorerFlags,
}

pub(crate) fn run(args: Args) -> u8 {
    let (as_json, progress) = (args.json, Progress::new());
    let scorers = args.scorers.to_scorers(&progress);
    let options =
        GateOptions { scorers, on_wait: Some(super::memory::say_waiting), ..args.options };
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
