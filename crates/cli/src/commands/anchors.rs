//! `pairproof anchors`

use std::{ffi::OsString, path::PathBuf};

use pairproof_engine::{Anchored, AnchorsOptions, Json, Sides};

use super::{
    flags::ImageFlags, judging::BarFlags, layout::LayoutFlags, or_text_variable, or_variable,
};
use crate::console::{self, word};
use crate::progress::Progress;

const OWN_DATA: &str = "Your own copy of the data";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Your own copy of the request, beside its inputs, or of the folder that `compare` wrote
    request: PathBuf,
    /// The signer's public key file, or its fingerprint
    #[arg(long, value_name = "PUBLIC_KEY")]
    signer: PathBuf,
    /// A new folder for trust.json, the policy and your verifier key
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Demand that the request's policy is this one
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Demand that the baseline is this model
    #[arg(long, value_name = "MODEL")]
    baseline_model: Option<OsString>,
    /// Demand that the subject is this model
    #[arg(long, value_name = "MODEL")]
    subject_model: Option<OsString>,
    /// The model that an adapter among those two is put on [default: the baseline]
    #[arg(long, value_name = "MODEL")]
    adapter_base: Option<OsString>,
    /// The name that you sign receipts under [default: made from your key] [env: PAIRPROOF_VERIFIER_IDENTITY]
    #[arg(long, value_name = "NAME")]
    verifier_identity: Option<String>,
    /// Your private key, which is copied into DIR [default: a new one] [env: PAIRPROOF_VERIFIER_SIGNING_KEY]
    #[arg(long, value_name = "FILE")]
    verifier_signing_key: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Your bar, where it is not the default one")]
    bar: BarFlags,
    /// Demand that the questions are those of this file or hf://datasets/ id
    #[arg(long, value_name = "FILE", help_heading = OWN_DATA)]
    data: Option<PathBuf>,
    /// Demand that the tasks and their questions are those of this suite
    #[arg(long, value_name = "SUITE", help_heading = OWN_DATA)]
    suite: Option<PathBuf>,
    /// Only this task of the suite; may be repeated
    #[arg(long, value_name = "NAME", help_heading = OWN_DATA)]
    task: Vec<String>,
    #[command(flatten, next_help_heading = OWN_DATA)]
    layout: LayoutFlags,
    #[command(flatten, next_help_heading = "The images that you expect of a container run")]
    images: ImageFlags,
}

pub(crate) fn run(args: Args) -> u8 {
    let mut options = AnchorsOptions::new(args.request, args.signer, args.out);
    options.policy = args.policy;
    (options.data, options.suite, options.tasks) = (args.data, args.suite, args.task);
    (options.chat, options.zero_shot) = (args.layout.chat, args.layout.is_zero_shot());
    options.layout = args.layout.into_options();
    options.runtime = args.images.into_options();
    options.models = Sides { baseline: args.baseline_model, subject: args.subject_model };
    options.adapter_base = args.adapter_base;
    options.verifier_identity = or_text_variable(args.verifier_identity, "VERIFIER_IDENTITY");
    options.verifier_key = or_variable(args.verifier_signing_key, "VERIFIER_SIGNING_KEY");
    let progress = Progress::new();
    let outcome =
        args.bar.apply(&mut options).and_then(|()| pairproof_engine::anchors(&options, &progress));
    let signal = progress.close();
    match outcome {
        Ok(anchored) => console::finish(args.json, &anchored.json, &summary(&anchored), 0),
        Err(error) => {
            let status = console::fail(args.json, &Json::failure(Anchored::FORMAT, &error), &error);
            signal.unwrap_or(status)
        }
    }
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
