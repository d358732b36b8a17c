//! `pairproof report`

use std::path::PathBuf;

use pairproof_engine::ReportOptions;

use crate::console::{self, word};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The evidence folder
    evidence: PathBuf,
    /// Write a self-contained web page to a new file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write Markdown to a new file
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write JUnit XML to a new file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Show the settings, digests and signer too
    #[arg(long)]
    explain: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> u8 {
    let mut options = ReportOptions::new(args.evidence);
    (options.html, options.markdown, options.junit) = (args.html, args.markdown, args.junit);
    options.explain = args.explain;
    match pairproof_engine::report(&options) {
        Ok(reported) => {
            reported
                .written
                .iter()
                .for_each(|path| console::note(&format!("Wrote {}", word(path))));
            console::finish(args.json, &reported.json, &reported.terminal, 0)
        }
        Err(error) => console::fail(args.json, &options.failure_json(&error), &error),
    }
}
