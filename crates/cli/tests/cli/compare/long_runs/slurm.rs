//! `--executor slurm`, against stand-ins for its commands and against the Slurm of `.ci/slurm`.

use std::sync::{Mutex, MutexGuard};

use crate::support::paced::SIDES;
use crate::support::suite::SUITE;
use crate::support::{Output, World, eventually, tree};

/// Runs an array's tasks before it returns, except that `fail` names one that does nothing.
/// `before` may hold more for it to do.
const SBATCH: &str = r#"#!/bin/bash
    name=$(printf '%s\n' "$@" | sed -n 's/^--job-name=//p'); [[ ! -e before ]] || source before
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
        self.write_program("bin/squeue", "#!/bin/sh\ncat queue");
        self.write_program(
            "bin/scancel",
            "#!/bin/sh\necho $1 >>cancelled; sed -i /${1#*=}/d queue",
        );
        self.write("queue", "");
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
fn a_suite_is_one_array_for_each_side() {
    let world = World::with_suite(1).with_stand_ins();
    world.shows(&format!("{SUITE} --fresh"), 7);
    world
        .run(&format!("compare {SUITE} --fresh --executor slurm --shards 2 --out spread"))
        .exits(7);
    assert_eq!(world.arrays(), ["0-1", "0-1"]);
    assert!(tree(&world.path("spread/quiz/evidence")) == tree(&world.path("out/quiz/evidence")));
}

#[test]
#[cfg(feature = "builtin")]
fn a_subjects_shard_waits_for_the_sketches_that_it_answers() {
    let world = World::with_roundings().with_stand_ins();
    let sides = "exact coarse --data d.jsonl --metric kl";
    world.shows(&format!("{sides} --fresh"), 7);
    // The baseline's second shard fails once.
    world
        .write("before", "if [[ -e failed ]]; then rm -f fail; else echo 1 | tee fail >failed; fi");
    let spread = |out: &str| {
        world.run(&format!("compare {sides} --executor slurm --shards 2 --out {out}")).exits(7)
    };
    spread("spread");
    assert_eq!(world.arrays(), ["0-1", "0-0", "1-1", "1-1"]);
    assert!(tree(&world.path("spread/evidence")) == tree(&world.path("out/evidence")));
    spread("stored");
    assert_eq!(world.arrays().len(), 4);
}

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
fn shards_of_an_earlier_run_are_kept_only_if_its_provider_was_the_same() {
    for device in ["cpu", "cuda"] {
        let world = World::paced().with_stand_ins();
        let compare = format!(
            "compare {SIDES} --executor slurm --shards 2 --retries 0 --fresh --device {device}"
        );
        world.set_backend("1");
        for (backend, kept) in [("1", 15), ("2", 0)] {
            world.write("fail", "1");
            world
                .run(&format!("{compare} --out {backend}"))
                .fails(2, "shard 1 ended without a result");
            world.write("fail", "");
            world.write("gate/backend", backend);
            let stderr = world.run(&format!("{compare} --out {backend}")).exits(0).stderr;
            assert_eq!(world.findings(&format!("{backend}/evidence")).1, [kept; 2]);
            assert_eq!(stderr.contains("an earlier run finished 1 of 2 shards"), kept > 0);
        }
    }
}

#[test]
fn neither_a_late_result_nor_a_busy_controller_costs_an_attempt() {
    let world = World::paced().with_stand_ins();
    // The baseline's task succeeds with nothing to show, and the subject's is refused once.
    world.write(
        "before",
        r#"[[ $name == *baseline* ]] && echo "0|COMPLETED|$name|None" >queue && echo 6 && exit
        rm before; echo 'Socket timed out' >&2; exit 1"#,
    );
    let host =
        world.start(&format!("compare {SIDES} --executor slurm --shards 1 --retries 0 --out out"));
    eventually(|| world.stored() == 30);
    world.run("jobs run out --side baseline --index 0").exits(0);
    Output::from(host.wait_with_output().unwrap())
        .fails(0, "wait to be submitted: Socket timed out");
    assert!(world.arrays().len() == 1 && !world.path("cancelled").exists());
}

#[test]
fn a_run_takes_up_its_own_jobs_and_leaves_other_comparisons_theirs() {
    let world = World::paced().with_stand_ins();
    let compare = format!("compare {SIDES} --executor slurm --shards 1 --fresh");
    world.write("before", r#"echo "0|PENDING|$name|Priority" >>queue; echo 6; exit"#);
    let host = world.start(&compare);
    eventually(|| world.read("queue").lines().count() == 2);
    world.signal(host, "KILL");
    let queue = world.read("queue");
    world.run(&format!("compare {SIDES}")).exits(0);
    assert!(world.path("pairproof-out-2/evidence").exists());

    // With other weights, the subject's job is other work.
    world.write("new/logprob", "-2.01");
    let host = world.start(&compare);
    eventually(|| world.read("queue").lines().count() == 2 && world.read("queue") != queue);
    assert_eq!(world.read("queue").lines().next(), queue.lines().next());
    world.signal(host, "INT").fails(130, "Reattached to 1 shard of the baseline");
    assert_eq!((&*world.read("queue"), world.read("cancelled").lines().count()), ("", 3));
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
        ("--executor slurm --slurm-option --cluster=x", "cannot be passed to `sbatch`"),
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
#[cfg(all(feature = "builtin", target_os = "linux"))]
fn a_native_request_gives_the_same_scores_as_captured_evidence() {
    use crate::support::engine::engine;

    let world = World::new().with_stand_ins();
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
#[cfg(feature = "builtin")]
fn four_shards_with_a_cancelled_task_equal_the_local_run() {
    let world = World::new();
    let compare = "compare hf://HuggingFaceTB/SmolLM2-135M-Instruct hf://HuggingFaceTB/SmolLM2-135M --threads 2 --allow template --metric nll";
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
    world.run("anchors out --signer out/signer.pub --allow template --out trust").exits(0);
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
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(host.stderr.take().unwrap()))
        .map(Result::unwrap);
    assert!(lines.any(|line| line.contains("Reattached to 2 shards of the subject")));
    gate.let_through(55);
    assert!(!lines.any(|line| line.contains("Submitted")));
    assert!(host.wait().unwrap().success());
    assert_eq!((world.findings("it's%j$(out)/evidence").1, world.stored()), ([5, 0], 60));
    eventually(|| world.queued(ACTIVE).is_empty());
}
