//! Whatever happens during publication, there is one whole pack or none.

use std::process::Stdio;

use crate::support::{Output, World, binary, tree};

const EVALUATE: &str =
    "evaluate example/request.yaml --signing-key keys/private.pem --output example/place/pack";

#[test]
fn of_runs_that_race_for_one_output_exactly_one_publishes() {
    for example in ["classification", "import"] {
        let world = World::with_example(example);
        let start = |_| {
            world.pairproof(EVALUATE).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        };
        let mut statuses = [(); 8].map(start).map(|mut run| run.wait().unwrap().code());
        statuses.sort_unstable();
        assert_eq!(statuses, [0, 2, 2, 2, 2, 2, 2, 2].map(Some));
        assert!(tree(&world.path("example/place/pack")) == tree(&world.path("example/evidence")));
        assert_eq!(std::fs::read_dir(world.path("example/place")).unwrap().count(), 1);
    }
}

/// Kills `evaluate`, or fills its disk, at each use in turn of each call that publication makes.
#[test]
#[ignore = "needs strace"]
fn a_kill_or_a_full_disk_at_any_step_leaves_one_whole_pack_or_none() {
    let world = World::with_example("import");
    let whole = tree(&world.path("example/evidence"));
    for (fault, call) in ["signal=KILL", "error=ENOSPC"]
        .into_iter()
        .flat_map(|it| ["mkdirat", "write", "fsync", "renameat2"].map(|call| (it, call)))
    {
        let struck = (1..200).take_while(|nth| {
            let _ = std::fs::remove_dir_all(world.path("example/place"));
            let mut command = world.command("strace");
            command.args([
                "-o",
                "trace",
                "-e",
                call,
                "-e",
                &format!("inject={call}:{fault}:when={nth}"),
            ]);
            let output = Output::of(command.arg(binary()).args(EVALUATE.split(' ')));
            let published = world.path("example/place/pack").exists();
            assert!(
                !published || tree(&world.path("example/place/pack")) == whole,
                "{fault} at {call} {nth}"
            );
            assert!(published || output.status != 0, "{fault} at {call} {nth}");
            // Only a kill can leave anything staged.
            let entries =
                std::fs::read_dir(world.path("example/place")).into_iter().flatten().count();
            assert!(
                fault.starts_with("signal") || entries == usize::from(published),
                "{call} {nth}"
            );
            world.read("trace").contains("INJECTED") || world.read("trace").contains("SIGKILL")
        });
        assert!(struck.count() >= 1, "{call} is never called");
    }
    // A file system without the no-replace rename, such as NFS.
    std::fs::remove_dir_all(world.path("example/place")).unwrap();
    let mut command = world.command("strace");
    command
        .args(["-o", "trace", "-e", "inject=renameat2:error=EINVAL:when=1"])
        .arg(binary())
        .args(EVALUATE.split(' '));
    Output::of(&mut command).exits(0);
    assert!(tree(&world.path("example/place/pack")) == whole);
}
