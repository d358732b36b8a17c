//! `pairproof hook`

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use pairproof_canon::{Context, error};
use pairproof_engine::decision::INPUT_LIMIT;
use pairproof_engine::{HookOptions, Json, Result, hook, hook_hosts, hook_settings};

use super::guard::GuardFlags;
use crate::console;

/// A host runs the call if its hook takes too long, so the hook gives up first.
const DEADLINE: Duration = Duration::from_secs(10);
/// Every host stops the call at this exit code, and runs it at most others.
const BLOCK: u8 = 2;
const WARN: u8 = 1;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The program whose event is on standard input
    #[arg(value_parser = PossibleValuesParser::new(hook_hosts()))]
    host: String,
    /// Your rules, or the name of shipped ones [default: coding]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The folder that the agent may work in [default: the host's project]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Print the host's settings for this command, and edit nothing
    #[arg(long)]
    print_config: bool,
    #[command(flatten)]
    guard: GuardFlags,
}

pub(crate) fn run(args: Args) -> u8 {
    let mut options = HookOptions::new(&args.host);
    options.guard.rules = args.rules;
    options.workspace = args.workspace;
    args.guard.apply(&mut options.guard);
    if args.print_config {
        return print_config(&options)
            .unwrap_or_else(|it| console::fail(false, &Json::default(), &it));
    }
    let is_dry_run = options.guard.dry_run;
    let Err(error) = answer(options) else { return 0 };
    let (outcome, status) = match is_dry_run {
        true => ("Pairproof could not decide", WARN),
        false => ("Pairproof refused the call, since it could not decide", BLOCK),
    };
    console::error(&error.within(outcome));
    status
}

/// The work has a thread of its own, so that neither a hang nor a panic lets the call run.
fn answer(options: HookOptions) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let decide = move || {
        let mut event = Vec::new();
        std::io::stdin().take(INPUT_LIMIT + 1).read_to_end(&mut event).within("standard input")?;
        hook(&options, &event)
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(move || sender.send(decide()))?;
    let reply = receiver.recv_timeout(DEADLINE).map_err(|cause| match cause {
        RecvTimeoutError::Timeout => error!(
            "there was no decision after {} seconds", DEADLINE.as_secs();
            hint: "another program may keep the memory locked, or the event may never have ended"
        ),
        RecvTimeoutError::Disconnected => error!("the hook has failed"),
    })??;
    let mut stdout = std::io::stdout();
    stdout.write_all(reply.text.as_bytes()).and_then(|()| stdout.flush()).within("standard output")
}

fn print_config(options: &HookOptions) -> Result<u8> {
    let (file, settings) = hook_settings(options, &std::env::current_exe()?)?;
    console::note(&format!("Add this to the project's {file}:"));
    Ok(console::finish(false, &Json::default(), &settings, 0))
}
