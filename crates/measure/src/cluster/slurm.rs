//! Slurm's three commands: `sbatch`, `squeue` and `scancel`.

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, Stdio};

use pairproof_canon::environment::variable;
use pairproof_canon::files::{self, Access, Destination};
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, ensure, error};
use pairproof_evidence::Side;

/// The batch script. Its command comes as arguments, so that no path is ever read by a shell.
const SCRIPT: &str = "#!/bin/sh\nexec \"$@\"\n";
/// Options of `sbatch` that would hide the jobs from the host, or change what the jobs are. `sbatch` also
/// accepts abbreviations, so those are refused too.
const RESERVED: [&str; 11] = [
    "--array",
    "-a",
    "--job-name",
    "-J",
    "--clusters",
    "-M",
    "--wrap",
    "--wait",
    "-W",
    "--test-only",
    "--chdir",
];

/// How to submit the jobs to Slurm.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct SlurmOptions {
    /// Slurm's partition
    #[arg(long = "slurm-partition", value_name = "NAME")]
    partition: Option<String>,
    /// Each shard's GPUs, such as 1 or a100:2; the device is then cuda
    #[arg(long = "slurm-gpus", value_name = "GPUS")]
    gpus: Option<String>,
    /// Each shard's time limit, such as 2:00:00
    #[arg(long = "slurm-time", value_name = "TIME")]
    time: Option<String>,
    /// A further option of sbatch, such as --mem=32G; may be repeated
    #[arg(long = "slurm-option", value_name = "OPTION", allow_hyphen_values = true)]
    options: Vec<String>,
    /// How often a failed or preempted shard is submitted again [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<usize>,
}

/// The states of a task that has ended badly.
const FAILED: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
];

/// A Slurm task that is waiting, is running, or succeeded within the last few minutes.
pub(super) struct Queued {
    pub(super) index: usize,
    pub(super) name: String,
    pub(super) has_succeeded: bool,
    /// Why the task is pending, if it is.
    pub(super) reason: Option<String>,
}

impl SlurmOptions {
    /// How often a shard that fails, is preempted or is cancelled is submitted again.
    pub(super) fn retries(&self) -> usize {
        self.retries.unwrap_or(2)
    }

    /// The jobs' default device: `cuda` with GPUs, and otherwise `None`, which leaves it to the model.
    pub fn device(&self) -> Option<&'static str> {
        self.gpus.as_ref().map(|_| "cuda")
    }

    /// Refuses options and variables under which jobs could not be watched.
    pub fn check(&self) -> Result<()> {
        for option in &self.options {
            let name =
                if option.starts_with("--") { option.split('=').next() } else { option.get(..2) };
            ensure!(option.starts_with('-'), "{} is not an option of `sbatch`", quoted(option); hint: "write each as one word, as in `--slurm-option=--mem=32G`");
            ensure!(
                !name.is_some_and(|name| RESERVED.iter().any(|it| it.starts_with(name))),
                "{} cannot be passed to `sbatch`: the jobs could not be followed",
                quoted(option)
            );
        }
        ensure!(
            variable("SBATCH_CLUSTERS").is_none(), "`SBATCH_CLUSTERS` is set, and only `sbatch` would heed it";
            hint: "set `SLURM_CLUSTERS` instead"
        );
        ["sbatch", "squeue", "scancel"].into_iter().try_for_each(|name| {
            ensure!(pairproof_runner::on_path(name).is_some(), "there is no `{name}` on `PATH`"; hint: "run this on the cluster's login node");
            Ok(())
        })
    }

    /// Submits these shards of one side as an array, and returns its id.
    pub(super) fn submit(
        &self,
        name: &str,
        (jobs, side): (&Path, Side),
        indexes: &[usize],
        threads: Option<NonZeroUsize>,
    ) -> Result<String> {
        let script = jobs.join("run.sh");
        if !script.exists() {
            Destination::new(&script)?.publish_file(SCRIPT.as_bytes(), Access::ReadOnly)?;
        }
        let threads = threads.map(|count| count.to_string());
        let named = [
            ("partition", &self.partition),
            ("gpus", &self.gpus),
            ("time", &self.time),
            ("cpus-per-task", &threads),
        ];
        let runs = indexes.chunk_by(|one, next| one + 1 == *next);
        let ranges = Vec::from_iter(runs.map(|run| format!("{}-{}", run[0], run[run.len() - 1])));
        let mut sbatch = command("sbatch");
        sbatch.args(
            named.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))),
        );
        // The host resubmits failed shards itself, since only the host can limit the attempts.
        sbatch.args(["--nodes=1", "--no-requeue", "--open-mode=append"]);
        sbatch.arg(log_option(&jobs.join(side.name()))?).args(&self.options);
        sbatch.args([
            "--parsable",
            &format!("--job-name={name}"),
            &format!("--array={}", ranges.join(",")),
        ]);
        sbatch.arg("--chdir").arg(jobs.join(side.name())).arg(script).arg(std::env::current_exe()?);
        sbatch.args(["jobs", "run", "--side", side.name()]).arg(files::parent(jobs));
        Ok(run(&mut sbatch)?.trim().split(';').next().unwrap_or_default().to_owned())
    }
}

/// The `--output` option, escaped: Slurm reads a log's whole path as a pattern, even the working folder.
fn log_option(folder: &Path) -> Result<String> {
    let text = folder.to_str().filter(|text| !text.contains('\\'));
    let text = text.ok_or_else(|| {
        error!("{}: Slurm cannot write logs to such a path", folder.display(); hint: "choose an `--out` in UTF-8, with no backslash")
    })?;
    Ok(format!("--output={}/%a.log", text.replace('%', "%%")))
}

/// The user's Slurm tasks whose names begin with `prefix`, apart from failed ones.
pub(super) fn queue(prefix: &str) -> Result<Vec<Queued>> {
    let listing = run(command("squeue").args([
        "--me",
        "--all",
        "--array",
        "--noheader",
        "--states=all",
        "--format=%K|%T|%j|%r",
    ]))?;
    let task = |line: &str| {
        let [index, state, name, reason] = Vec::from_iter(line.trim().splitn(4, '|'))[..] else {
            return None;
        };
        let (index, name) = (index.parse().ok()?, name.to_owned());
        let reason = (state == "PENDING").then(|| reason.to_owned());
        let task = Queued { index, name, has_succeeded: state == "COMPLETED", reason };
        (!FAILED.contains(&state)).then_some(task)
    };
    Ok(listing.lines().filter_map(task).filter(|task| task.name.starts_with(prefix)).collect())
}

/// Cancels every job of this name.
pub(super) fn cancel(name: &str) -> Result<()> {
    run(command("scancel").arg(format!("--name={name}"))).map(drop)
}

/// A Slurm command without keys and tokens in its environment, since a job inherits that of `sbatch`.
/// Variables that would filter what `squeue` and `scancel` see are removed too.
fn command(program: &str) -> Command {
    let is_withheld = |name: &OsStr| {
        let name = name.to_string_lossy();
        let starts = [
            "PAIRPROOF_",
            "INVARLOCK_",
            "SQUEUE_",
            "SCANCEL_",
            "HF_TOKEN",
            "HUGGING_FACE_HUB_TOKEN",
            "SBATCH_WAIT",
        ];
        starts.iter().any(|start| name.starts_with(start))
    };
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| !is_withheld(name)))
        .stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().within(format_args!("`{program}`"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(error!("`{program}` failed")
            .with_excerpt(String::from_utf8_lossy(&output.stderr).trim_end())),
    }
}
