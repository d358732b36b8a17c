//! `pairproof attest`

use std::{ffi::OsString, path::PathBuf};

use pairproof_engine::decision::Time;
use pairproof_engine::{AttestCheckOptions, AttestOptions, Attested, CheckedAttestation};
use pairproof_engine::{Json, Verdict};

use crate::console::{self, Tone, word};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    write: Option<Write>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Check an attestation against your own model, keys and policy. Exits with 0 only if it is accepted
    Check(Check),
}

#[derive(Debug, clap::Args)]
struct Write {
    /// The receipt of `verify` or `gate`, or for several tasks the folder of all
    receipt: PathBuf,
    /// The evidence, or the folder that `compare` wrote
    #[arg(long, value_name = "DIR")]
    evidence: PathBuf,
    /// The private key that signs, such as the verifier's own trust/verifier.pem
    #[arg(long, value_name = "FILE")]
    signing_key: PathBuf,
    /// A new file for the attestation
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The name that you sign under [default: the verifier's, if the key is; or else made from the key]
    #[arg(long, value_name = "NAME")]
    signer_identity: Option<String>,
    /// Native evidence: a name for its policy [default: made from the policy's digest]
    #[arg(long, value_name = "NAME")]
    policy_identity: Option<String>,
    /// Sign as of this time, such as 2026-01-31T17:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    issued_at: Option<Time>,
    /// State when the comparison was made
    #[arg(long, value_name = "TIME")]
    evaluation_completed_at: Option<Time>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
struct Check {
    /// The attestation
    attestation: PathBuf,
    /// The public key file of someone who may have signed it; may be repeated
    #[arg(long, value_name = "PUBLIC_KEY", required = true)]
    signer: Vec<PathBuf>,
    /// The model that you are about to use, or its digest as sha256:…
    #[arg(long, value_name = "MODEL")]
    subject: OsString,
    /// Demand that it was compared with this model, or with this digest
    #[arg(long, value_name = "MODEL")]
    baseline: Option<OsString>,
    /// The model that an adapter among those two is put on [default: the baseline]
    #[arg(long, value_name = "MODEL")]
    adapter_base: Option<OsString>,
    /// The verifier's public key file, or its fingerprint [default: the signer, or as the policy says]
    #[arg(long, value_name = "PUBLIC_KEY")]
    verifier: Option<PathBuf>,
    /// Your policy as a recipient: names, revoked keys, and the greatest age
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Demand that it is about this evidence, and that the verdict on that is a pass
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
    /// Accept a native attestation on its signed decision alone, as the reference does
    #[arg(long)]
    no_strict: bool,
    /// Judge its age as of this time [default: now]
    #[arg(long, value_name = "TIME")]
    time: Option<Time>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> u8 {
    match (args.command, args.write) {
        (Some(Command::Check(args)), _) => check(args),
        (None, Some(args)) => write(args),
        // Without any argument, the parser has shown the help.
        (None, None) => console::BAD_INPUT,
    }
}

fn write(args: Write) -> u8 {
    let mut options = AttestOptions::new(args.receipt, args.evidence, args.signing_key, args.out);
    options.signer_identity = args.signer_identity;
    options.policy_identity = args.policy_identity;
    options.issued_at = args.issued_at;
    options.evaluation_completed_at = args.evaluation_completed_at;
    match pairproof_engine::attest(&options) {
        Ok(attested) => {
            attested.warnings.iter().for_each(|warning| console::warning(warning));
            let text = console::headline(true, "ATTESTED", &word(&options.out))
                + &console::facts(&attested.facts);
            console::finish(args.json, &attested.json, &text, 0)
        }
        Err(error) => console::fail(args.json, &Json::failure(Attested::FORMAT, &error), &error),
    }
}

fn check(args: Check) -> u8 {
    let mut options = AttestCheckOptions::new(args.attestation, args.signer, args.subject);
    options.baseline = args.baseline;
    options.adapter_base = args.adapter_base;
    options.verifier = args.verifier;
    options.policy = args.policy;
    options.evidence = args.evidence;
    options.time = args.time;
    options.trusts_signed_decision = args.no_strict;
    let progress = Progress::new();
    let outcome = pairproof_engine::check_attestation(&options, &progress);
    let signal = progress.close();
    match outcome {
        Ok(checked) => {
            checked.warnings.iter().for_each(|warning| console::warning(warning));
            checked.rejection.iter().for_each(console::error);
            console::finish(args.json, &checked.json, &summary(&checked), checked.status)
        }
        Err(error) => {
            let status =
                console::fail(args.json, &AttestCheckOptions::failure_json(&error), &error);
            signal.unwrap_or(status)
        }
    }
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
