//! `pairproof anchors`

use pairproof_engine::{Anchored, AnchorsOptions};

use super::{failure, perform};
use crate::console::{self, word};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print one JSON object
    #[arg(long, display_order = 100)]
    json: bool,
    #[command(flatten)]
    options: AnchorsOptions,
}

pub(crate) fn run(args: Args) -> u8 {
    perform(args.json, failure(Anchored::FORMAT), |progress| {
        let anchored = pairproof_engine::anchors(&args.options, progress)?;
        let text = summary(&anchored);
        Ok((anchored.json, text, 0))
    })
}

fn summary(anchored: &Anchored) -> String {
    let (evidence, profile) = (word(&anchored.evidence), word(&anchored.trust_profile));
    let trusted: Vec<_> = anchored.taken_on_trust.iter().map(|what| ("-", what)).collect();
    let next = [
        ("your public key", word(&anchored.verifier_public_key)),
        match anchored.tasks {
            1 => (
                "to verify",
                format!(
                    "pairproof verify {evidence} --trust-profile {profile} --receipt receipt.json"
                ),
            ),
            _ => (
                "to verify all",
                format!("pairproof gate {evidence} --trust-profile {profile} --out decision.json"),
            ),
        },
    ];
    format!(
        "{}{}\nTaken on trust:\n{}\n{}",
        console::headline(true, "PINNED", &profile),
        console::facts(&anchored.pinned),
        console::facts(&trusted),
        console::facts(&next)
    )
}
