//! `pairproof attest`

use pairproof_engine::{AttestCheckOptions, AttestOptions, Attested, CheckedAttestation};
use pairproof_engine::{Json, Verdict};

use super::perform;
use crate::console::{self, Tone, word};

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    write: Option<AttestOptions>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Check an attestation against your own model, keys and policy. Exits with 0 only if it is accepted
    Check(Check),
}

#[derive(Debug, clap::Args)]
struct Check {
    #[command(flatten)]
    options: AttestCheckOptions,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> u8 {
    match (args.command, args.write) {
        (Some(Command::Check(args)), _) => check(args),
        (None, Some(options)) => write(&options, args.json),
        // Without any argument, the parser has shown the help.
        (None, None) => console::BAD_INPUT,
    }
}

fn write(options: &AttestOptions, as_json: bool) -> u8 {
    match pairproof_engine::attest(options) {
        Ok(attested) => {
            attested.warnings.iter().for_each(|warning| console::warning(warning));
            let text = console::headline(true, "ATTESTED", &word(&options.out))
                + &console::facts(&attested.facts);
            console::finish(as_json, &attested.json, &text, 0)
        }
        Err(error) => console::fail(as_json, &Json::failure(Attested::FORMAT, &error), &error),
    }
}

fn check(args: Check) -> u8 {
    perform(args.json, AttestCheckOptions::failure_json, |progress| {
        let checked = pairproof_engine::check_attestation(&args.options, progress)?;
        checked.warnings.iter().for_each(|warning| console::warning(warning));
        checked.rejection.iter().for_each(console::error);
        let text = summary(&checked);
        Ok((checked.json, text, checked.status))
    })
}

fn summary(checked: &CheckedAttestation) -> String {
    let (tone, word, sentence) = match checked.status {
        0 if checked.verdict != Some(Verdict::Pass) => (
            Tone::Unsure,
            "AUTHENTIC",
            "It is authentic and meets your demands, but it holds no verdict that the change is safe.",
        ),
        0 => (
            Tone::Good,
            "ACCEPTED",
            "It is authentic, it is about your subject, and it meets your demands.",
        ),
        7 => (Tone::Bad, "NOT ACCEPTED", "It is authentic, but it does not meet your demands."),
        8 => (
            Tone::Unsure,
            "INCONCLUSIVE",
            "It is authentic, but it does not show that the change is safe.",
        ),
        _ => (Tone::Bad, "INVALID", "This attestation proves nothing about your subject."),
    };
    let unmet = checked.unmet.iter().map(|reason| ("not met", reason.clone()));
    let facts = Vec::from_iter(unmet.chain(checked.facts.iter().cloned()));
    console::toned_headline(tone, word, sentence) + &console::facts(&facts)
}
