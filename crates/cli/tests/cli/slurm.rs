//! `--executor slurm`, against stand-ins for its commands and against the Slurm of `.ci/slurm`.

use std::sync::{Mutex, MutexGuard};

use crate::support::paced::SIDES;
use crate::support::{Output, World, eventually, tree};

/// Runs an array's tasks before it returns, except that `fail` names one that does nothing.
const SBATCH: &str = r#"#!/bin/bash
    printf '%s\n' "$@" >>submitted; env >>submitted; fail=$(cat fail 2>/dev/null)
    while [[ $1 != --chdir ]]; do [[ $1 == --array=* ]] && ranges=${1#*=}; shift; done
    cd "$2"; shift 2
    for range in ${ranges//,/ }; do for index in $(seq "${range%-*}" "${range#*-}"); do
        if [[ $index == "$fail" ]]; then echo 'out of memory'; else SLURM_ARRAY_TASK_ID=$index sh "$@"; fi >>"$index.log" 2>&1
    done; done
    echo 7
"#;

impl World {
    fn with_stand_ins(self) -> Self {
        self.write_program("bin/sbatch", SBATCH);
        ["bin/squeue", "bin/scancel"].iter().for_each(|name| self.write_program(name, "#!/bin/sh"));
        self
    }

    fn arrays(&self) -> Vec<String> {
        let submitted = self.read("submitted");
        submitted
            .lines()
            .filter_map(|line| Some(line.strip_prefix("--array=")?.to_owned()))
            .collect()
    }

    /// The real queue's tasks in these states.
    fn queued(&self, states: &str) -> Vec<String> {
        let mut squeue = self.command("squeue");
        let listed =
            Output::of(squeue.args(["--noheader", "--array", "--format=%i", "--states", states]));
        listed.exits(0).stdout.lines().map(str::to_owned).collect()
    }
}

/// The tests look at the whole queue, so they take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    assert!(std::env::var_os("SLURM_CONF").is_some(), "run this under `.ci/slurm`");
    TURN.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

const ACTIVE: &str = "pending,running,completing";

#[test]
fn options_reach_sbatch_and_no_key_reaches_a_job() {
    let world = World::paced().with_stand_ins();
    world.run("evaluate --keygen secret").exits(0);
    let flags = "--executor slurm --shards 4 --slurm-partition long --slurm-gpus a100:1 --slurm-time 2:00:00 --slurm-option --mem=32G --threads 3";
    let compare = || {
        let mut command = world.pairproof(&format!("compare {SIDES} {flags} --retries 1"));
        command
            .args(["--out", "it's $(out) %a"])
            .env("PAIRPROOF_SIGNING_KEY", "secret/private.pem");
        Output::of(command.env("HF_TOKEN", "secret/token"))
    };
    world.write("fail", "2");
    let stderr =
        compare().fails(2, "the baseline's shard 2 ended without a result in 2 attempts").stderr;
    assert!(stderr.contains("out of memory"), "{stderr}");
    assert_eq!(world.arrays(), ["0-3", "0-3", "2-2", "2-2"]);
    let submitted = world.read("submitted");
    for option in
        ["--partition=long", "--gpus=a100:1", "--time=2:00:00", "--mem=32G", "--cpus-per-task=3"]
    {
        assert!(submitted.lines().any(|line| line == option), "{submitted}");
    }
    let files = tree(&world.path("it's $(out) %a")).into_values().flatten().collect();
    let told = String::from_utf8(files).unwrap() + &submitted;
    assert!(
        told.contains("\"cuda\"") && !told.contains("secret/") && !told.contains("PRIVATE KEY")
    );

    world.write("fail", "");
    compare().exits(0);
    assert_eq!((&world.arrays()[4..], world.stored()), (&["2-2"; 2].map(String::from)[..], 60));
}

#[test]
fn a_stored_side_is_not_submitted() {
    let world = World::paced().with_stand_ins();
    world.run(&format!("compare {SIDES}")).exits(0);
    world.write("new/logprob", "-2.01");
    world
        .run(&format!("compare {SIDES} --executor slurm --out out"))
        .fails(0, "Submitted 8 shards of the subject");
    assert_eq!((world.arrays().len(), world.findings("out/evidence").1), (1, [30, 0]));
}

#[test]
fn what_cannot_be_run_as_jobs_is_refused() {
    let world = World::paced().with_stand_ins();
    let image = format!("--executor slurm --runtime-image sha256:{}", "1".repeat(64));
    for (flags, message) in [
        ("--slurm-partition long", "need `--executor slurm`"),
        ("--shards 2", "`--shards` is for jobs"),
        ("--executor slurm --shards 1001", "at most 1000"),
        ("--executor slurm --slurm-option --array=1", "cannot be passed to `sbatch`"),
        ("--executor slurm --slurm-option mem", "is not an option of `sbatch`"),
        (&image, "container"),
    ] {
        world.run(&format!("compare {SIDES} --out out {flags}")).fails(2, message);
        assert!(!world.path("out").exists() && !world.path("submitted").exists());
    }
    world.write_program("bin/sbatch", "#!/bin/sh\necho 'invalid partition' >&2; exit 1");
    world.run(&format!("compare {SIDES} --executor slurm")).fails(2, "invalid partition");
}

#[test]
#[ignore = "needs a container engine"]
#[cfg(all(feature = "candle", target_os = "linux"))]
fn a_native_request_gives_the_same_scores_as_captured_evidence() {
    use crate::support::engine::{self, engine};

    let (_turn, world) = (engine::turn(), World::new().with_stand_ins());
    world.random_model("old", 1);
    world.random_model("new", 2);
    let compare = format!("compare old new --limit 40 --margin 90 --container-engine {}", engine());
    let native =
        world.run(&format!("{compare} {} --out out --json", world.image(""))).exits(0).json();
    let evaluate = "evaluate out/request.yaml --signing-key config/pairproof/signing-key.pem --executor slurm --shards 3";
    world.run(&format!("{evaluate} --output out/jobs --preflight")).exits(0);
    assert!(!world.path("submitted").exists());
    let output = world.run(&format!("{evaluate} --output out/hosts")).exits(0);
    assert!(output.stdout.contains("out/hosts-request/request.yaml"), "{}", output.stdout);
    world.accept("out/hosts-request", "out/hosts");
    let captured = world.run("report out/hosts --json").exits(0).json();
    for key in ["count", "baseline_mean", "subject_mean"] {
        assert_eq!(captured["assessment"]["rows"][0][key], native["rows"][0][key]);
    }
    world.edit("out/request.yaml", |it| {
        it["comparison"]["subject"]["runtime"]["settings"]["compute_dtype"] = "f16".into()
    });
    world.run(&format!("{evaluate} --output out/other")).fails(2, "the setting `compute_dtype`");
}

#[test]
#[ignore = "needs Slurm and the reference, and downloads SmolLM2"]
#[cfg(feature = "candle")]
fn four_shards_with_a_cancelled_task_equal_the_local_run() {
    let world = World::new();
    let compare = "compare hf://HuggingFaceTB/SmolLM2-135M-Instruct hf://HuggingFaceTB/SmolLM2-135M --threads 2";
    world.run(&format!("{compare} --fresh --out local")).exits(0);
    let (_turn, host) =
        (turn(), world.start(&format!("{compare} --executor slurm --shards 4 --out out")));
    // The node has two CPUs, so it runs one task at a time.
    eventually(|| world.stored() > 0);
    Output::of(world.command("scancel").args(world.queued("running"))).exits(0);
    let output = Output::from(host.wait_with_output().unwrap()).fails(0, "ended without a result");
    assert!(output.stderr.contains("Submitted 1 shard of the"), "{}", output.stderr);
    let (findings, reused) = world.findings("out/evidence");
    assert!(findings == world.findings("local/evidence").0);
    assert!(reused != [0, 0] && world.stored() == 400, "{reused:?}");
    world.accept("out", "out/evidence");
    world.verify_with_both("out/evidence", 0);
}

#[test]
#[ignore = "needs Slurm"]
fn ctrl_c_cancels_the_jobs_and_a_killed_host_finds_them_again() {
    let (_turn, world) = (turn(), World::paced());
    let (gate, compare) =
        (world.gate(), format!("compare {SIDES} --executor slurm --shards 2 --out it's%j$(out)"));
    let host = world.start(&compare);
    gate.let_through(5);
    eventually(|| world.stored() == 5 && world.queued(ACTIVE).len() == 4);
    world.signal(host, "INT").fails(130, "interrupted");
    eventually(|| world.queued(ACTIVE).is_empty());

    let host = world.start(&compare);
    eventually(|| world.queued(ACTIVE).len() == 4);
    world.signal(host, "KILL");
    let mut host = world.start(&compare);
    let mut lines =
        std::io::BufRead::lines(std::io::BufReader::new(host.stderr.take().unwrap())).flatten();
    assert!(lines.any(|line| line.contains("Reattached to 2 shards of the subject")));
    gate.let_through(55);
    assert!(!lines.any(|line| line.contains("Submitted")));
    assert!(host.wait().unwrap().success());
    assert_eq!((world.findings("it's%j$(out)/evidence").1, world.stored()), ([5, 0], 60));
    eventually(|| world.queued(ACTIVE).is_empty());
}
