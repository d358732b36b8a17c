//! `pairproof jobs`

use std::path::PathBuf;

use pairproof_canon::text::counted;
use pairproof_engine::{self as engine, Json, MergeOptions, Result};
use pairproof_engine::{ShardOptions, Side};

use super::compare;
use crate::console::{self, word};
use crate::progress::Progress;

const RESULT: &str = "pairproof/jobs-result-v1";

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Check a comparison of two models, and write its shards' jobs. It takes the flags of `compare`
    Write(Box<compare::Args>),
    /// Score one shard. It needs no key, and continues where an earlier attempt stopped
    Run(Run),
    /// Merge the shards' results, give the verdict, and sign the evidence. It exits as `compare` does
    Merge(Merge),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Run {
    /// The --out of `jobs write`
    folder: PathBuf,
    /// The shard, from 0 [default: SLURM_ARRAY_TASK_ID, or else JOB_COMPLETION_INDEX]
    #[arg(long, value_name = "N")]
    index: Option<usize>,
    /// Only this side [default: both, one after the other]
    #[arg(long, value_parser = ["baseline", "subject"])]
    side: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Merge {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: MergeOptions,
}

pub(crate) fn run(command: Command) -> u8 {
    match command {
        Command::Write(args) => finish(args.json, |progress| write(*args, progress)),
        Command::Run(args) => finish(args.json, |progress| shard(args, progress)),
        Command::Merge(args) => {
            compare::conclude(args.json, |progress| engine::merge_jobs(&args.options, progress))
        }
    }
}

fn write(args: compare::Args, progress: &Progress) -> Result<(Json, String)> {
    let jobs = engine::write_jobs(&args.into_options(), progress)?;
    let (folder, shards) = (word(&jobs.folder), counted(jobs.shards, "shard"));
    let steps = [
        (
            "run each",
            format!("pairproof jobs run {folder} --index N    # N from 0 to {}", jobs.shards - 1),
        ),
        ("and then", format!("pairproof jobs merge {folder}")),
    ];
    let text = console::headline(true, "WRITTEN", &format!("{shards} for each side"))
        + &console::facts(&steps);
    Ok((
        Json::new(RESULT, true).with_path("folder", &jobs.folder).with("shards", jobs.shards),
        text,
    ))
}

fn shard(args: Run, progress: &Progress) -> Result<(Json, String)> {
    let mut options = ShardOptions::new(args.folder);
    options.side = Side::BOTH.into_iter().find(|side| args.side.as_deref() == Some(side.name()));
    (options.index, options.embedded) = (args.index, super::embedded());
    let ran = engine::run_shard(&options, progress)?;
    let results = Vec::from_iter(ran.results.iter().map(|path| path.to_string_lossy()));
    let json = Json::new(RESULT, true).with("index", ran.index).with("results", results);
    Ok((json, console::headline(true, "SCORED", &format!("shard {}", ran.index))))
}

fn finish(as_json: bool, work: impl FnOnce(&Progress) -> Result<(Json, String)>) -> u8 {
    let progress = Progress::new();
    let outcome = work(&progress);
    let signal = progress.close();
    match outcome {
        Ok((json, text)) => console::finish(as_json, &json, &text, 0),
        Err(error) => {
            signal.unwrap_or(console::fail(as_json, &Json::failure(RESULT, &error), &error))
        }
    }
}
