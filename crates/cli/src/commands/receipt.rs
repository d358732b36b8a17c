//! `pairproof receipt`

use pairproof_engine::ReceiptOptions;

use super::strictness::StrictFlags;
use crate::console;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Check that a verifier signed a receipt, and exit with the status that it records or, with --evidence, by the verdict
    Check(Args),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: ReceiptOptions,
    #[command(flatten)]
    strictness: StrictFlags,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Command::Check(args): Command) -> u8 {
    match pairproof_engine::check_receipt(&args.options) {
        Ok(checked) => {
            checked.warnings.iter().for_each(|warning| console::warning(warning));
            checked.rejection.iter().for_each(console::error);
            let text = match checked.rejection {
                Some(_) => console::headline(false, "INVALID", "This receipt proves nothing."),
                None => {
                    console::headline(true, "AUTHENTIC", "The verifier signed this finding:")
                        + &super::verify::headline(checked.status, checked.assessment.as_ref())
                        + &console::facts(&Vec::from_iter(
                            super::verify::margins(checked.assessment.as_ref())
                                .chain(checked.facts),
                        ))
                }
            };
            let (status, json) =
                args.strictness.apply(checked.status, checked.json, checked.assessment.as_ref());
            console::finish(args.json, &json, &text, status)
        }
        Err(error) => console::fail(args.json, &ReceiptOptions::failure_json(&error), &error),
    }
}
