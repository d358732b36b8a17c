//! `pairproof diagnose`

use std::ffi::OsString;
use std::path::PathBuf;

use pairproof_engine::{DiagnoseOptions, Diagnosed, Json};

use crate::console::{self, word};
use crate::progress::Progress;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The model as it was: a folder, a .safetensors or .gguf file, or hf://owner/name[@revision]
    baseline: OsString,
    /// The changed model
    subject: OsString,
    /// Write the figures to a new file, which a native request can attach as an observation
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Show every changed tensor, and not only the worst
    #[arg(long)]
    all: bool,
    /// Print one JSON object, with every tensor
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> u8 {
    let (mut options, progress) =
        (DiagnoseOptions::new(args.baseline, args.subject), Progress::new());
    (options.out, options.all) = (args.out, args.all);
    let outcome = pairproof_engine::diagnose(&options, &progress);
    let signal = progress.close();
    match outcome {
        Ok(diagnosed) => {
            options.out.iter().for_each(|out| console::note(&format!("Wrote {}", word(out))));
            console::finish(args.json, &diagnosed.json, &diagnosed.terminal, 0)
        }
        Err(error) => {
            let status =
                console::fail(args.json, &Json::failure(Diagnosed::FORMAT, &error), &error);
            signal.unwrap_or(status)
        }
    }
}
