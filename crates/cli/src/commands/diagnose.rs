//! `pairproof diagnose`

use pairproof_engine::{DiagnoseOptions, Diagnosed};

use super::{failure, perform};
use crate::console::{self, word};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: DiagnoseOptions,
    /// Print one JSON object, with every tensor
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Args { options, json }: Args) -> u8 {
    perform(json, failure(Diagnosed::FORMAT), |progress| {
        let diagnosed = pairproof_engine::diagnose(&options, progress)?;
        options.out.iter().for_each(|out| console::note(&format!("Wrote {}", word(out))));
        Ok((diagnosed.json, diagnosed.terminal, 0))
    })
}
