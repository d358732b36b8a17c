//! `pairproof report`

use std::path::PathBuf;

use pairproof_engine::flags::ReportFlags;

use crate::console::{self, word};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The evidence, or the folder that `compare` wrote
    evidence: PathBuf,
    /// Write a self-contained web page to a new file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
    /// Write every changed record to a new JSON Lines file, with its exact text
    #[arg(long, value_name = "FILE")]
    changed_json: Option<PathBuf>,
    /// Open the page in a browser; without --html, it is written to a temporary folder
    #[arg(long)]
    open: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> u8 {
    let mut options = args.report.on(args.evidence);
    options.html = args.html;
    options.changed_json = args.changed_json;
    let mut report = || {
        if args.open && options.html.is_none() {
            // The browser reads the page after this program has ended.
            options.html = Some(tempfile::tempdir()?.keep().join("report.html"));
        }
        pairproof_engine::report(&options)
    };
    match report() {
        Ok(reported) => {
            reported
                .written
                .iter()
                .for_each(|path| console::note(&format!("Wrote {}", word(path))));
            options.html.iter().filter(|_| args.open).for_each(|page| super::open(page));
            console::finish(args.json, &reported.json, &reported.terminal, 0)
        }
        Err(error) => console::fail(args.json, &options.failure_json(&error), &error),
    }
}
