//! `pairproof mcp`

use std::ffi::OsString;
use std::path::PathBuf;

use pairproof_engine::{GuardOptions, McpOptions, proxy_mcp};

use crate::{console, progress::Progress};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Your rules, or the name of shipped ones
    #[arg(long, value_name = "FILE")]
    rules: PathBuf,
    #[command(flatten)]
    guard: GuardOptions,
    /// The server's command, which no shell reads
    #[arg(last = true, required = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> u8 {
    let guard = GuardOptions { rules: Some(args.rules), ..args.guard };
    let options = McpOptions { server: args.server, guard, warn: console::warning };
    let progress = Progress::new();
    let outcome = proxy_mcp(&options, std::io::stdin(), std::io::stdout(), &progress);
    let status = outcome.unwrap_or_else(|error| {
        console::error(&error);
        console::BAD_INPUT
    });
    progress.close().unwrap_or(status)
}
