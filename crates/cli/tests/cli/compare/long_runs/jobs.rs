//! Shards that are written, run and merged by hand.

use std::fs;

use crate::support::paced::SIDES;
use crate::support::{Output, World, eventually, tree};

impl World {
    fn run_shards(&self, folder: &str, count: usize) {
        (0..count)
            .for_each(|index| _ = self.run(&format!("jobs run {folder} --index {index}")).exits(0));
    }

    /// The results in `folder` whose names begin like this.
    fn results_in(&self, folder: &str, start: &str) -> Vec<String> {
        let names = tree(&self.path(folder)).into_keys();
        let own = names.filter(|name| name.starts_with(start) && name.ends_with(".result"));
        own.map(|name| format!("{folder}/{name}")).collect()
    }
}

#[test]
#[cfg(feature = "builtin")]
fn shards_of_a_real_model_give_the_bytes_of_one_run() {
    use crate::support::Output;

    let world = World::new();
    world.random_model("old", 1);
    world.random_model("new", 2);
    let row =
        |at: usize| format!("{},{}\n", "passage ".repeat(at % 5 + 1) + &at.to_string(), at * at);
    world.write("data.csv", "prompt,expected\n".to_owned() + &String::from_iter((0..40).map(row)));
    for (number, flags) in ["--shots 2", "--metric token_f1 --max-tokens 5"].iter().enumerate() {
        let (sides, out) =
            (format!("old new --data data.csv --fresh {flags}"), format!("jobs{number}"));
        let local = world.compared(&sides.replace("--fresh", "")).0;
        let written =
            world.run(&format!("jobs write {sides} --shards 3 --out {out} --json")).exits(0);
        assert_eq!(written.json()["shards"], 3);
        let run = || world.pairproof(&format!("jobs run {out}"));
        Output::of(&mut run()).fails(2, "no shard is named");
        Output::of(run().args(["--index", "3"])).fails(2, "there is no shard 3");
        Output::of(run().args(["--index", "0"]).env("SLURM_ARRAY_TASK_ID", "1")).exits(0);
        Output::of(run().env("SLURM_ARRAY_TASK_ID", "1")).exits(0);
        Output::of(run().env("JOB_COMPLETION_INDEX", "2")).exits(0);
        world.run(&format!("jobs merge {out}")).exits(local.status);
        assert!(tree(&world.path(&out)) == tree(&world.path("out")), "{flags}");
    }
    assert_eq!(world.stored(), 0);
}

#[test]
fn the_merge_takes_each_shard_once_and_nothing_else() {
    let world = World::paced();
    let refuses = |message: &str| {
        world.run("jobs merge out").fails(2, message);
        assert!(!world.path("out/evidence").exists());
    };
    world.run(&format!("jobs write {SIDES} --shards 3 --out out")).exits(0);
    world.run_shards("out", 2);
    refuses("the baseline lacks the results of 1 shard: `2`");
    world.run_shards("out", 3);

    world.write("other.jsonl", world.read("data.jsonl").replace('?', "!"));
    world
        .run(&format!(
            "jobs write {} --shards 3 --out other",
            SIDES.replace("data.jsonl", "other.jsonl")
        ))
        .exits(0);
    world.run_shards("other", 1);
    let of = |folder: &str, start: &str| world.read(&world.results_in(folder, start)[0]);
    let (own, extra) = (of("out/jobs/subject", "0."), "out/jobs/subject/0.copy.result");
    for (text, message) in [
        (of("other/jobs/subject", "0."), "not the result of such a shard of these jobs"),
        (of("out/jobs/baseline", "0."), "not the result of such a shard of these jobs"),
        (of("out/jobs/subject", "1."), "not the result of such a shard of these jobs"),
        (own.replacen(":-2.02", ":2.02", 1), "not the result of such a shard of these jobs"),
        (own.replacen(":-2.02", ":-2.03", 1), "disagree: record `"),
        (own.replace("\"provider_version\":\"1\"", "\"provider_version\":\"2\""), "disagree"),
        (own[..own.len() / 2].to_owned(), "remove it, and run its shard again"),
    ] {
        world.write(extra, text);
        refuses(message);
    }
    fs::remove_file(world.path(extra)).unwrap();
    world.write("out/jobs/subject/3.copy.result", &own);
    refuses("not the result of such a shard of these jobs");
    fs::remove_file(world.path("out/jobs/subject/3.copy.result")).unwrap();

    assert_eq!(world.results_in("out/jobs/subject", "0.").len(), 2);
    world.run("jobs merge out").exits(0);
    world.accept("out", "out/evidence");
    world.run("jobs run out --index 0").fails(2, "it holds no jobs");
}

#[test]
fn a_shard_refuses_other_weights_and_the_merge_another_provider() {
    let world = World::paced();
    world.set_backend("1");
    world.run(&format!("jobs write {SIDES} --shards 2 --out out")).exits(0);
    world.write("new/logprob", "-2.03");
    world
        .run("jobs run out --index 0")
        .fails(2, "the subject (new) is not the model that the jobs were written for");
    world.write("new/logprob", "-2.02");
    world.run_shards("out", 1);
    world.write("gate/backend", "2");
    world.run("jobs run out --index 1").exits(0);
    world.run("jobs merge out").fails(2, "were not scored alike");

    world.results_in("out/jobs", "").iter().for_each(|it| fs::remove_file(world.path(it)).unwrap());
    world.run_shards("out", 1);
    let script = world.read("bin/pairproof-provider-script");
    world.write_program("bin/pairproof-provider-script", &format!("{script}\n# Patched."));
    world.run("jobs run out --index 1").exits(0);
    world.run("jobs merge out").fails(2, "were not scored alike");
}

#[test]
fn jobs_that_are_written_again_take_the_new_interpreter() {
    let world = World::paced();
    world.run(&format!("jobs write {SIDES}")).fails(2, "name it with `--out`");
    for python in ["wrong", "right"] {
        let mut command = world.pairproof(&format!("jobs write {SIDES} --out out"));
        Output::of(command.env("PAIRPROOF_PYTHON", python)).exits(0);
        assert_eq!(world.json("out/jobs/subject/7.job")["python"], python);
    }
}

#[test]
fn a_crash_at_four_fifths_keeps_its_records_under_another_shard_count() {
    let world = World::paced();
    world.run(&format!("compare {SIDES} --fresh --out local")).exits(0);
    world.run(&format!("jobs write {SIDES} --shards 2 --out out")).exits(0);
    world.run_shards("out", 1);
    let (gate, shard) = (world.gate(), world.start("jobs run out --index 1"));
    gate.let_through(18);
    eventually(|| world.stored() == 48);
    world.signal(shard, "KILL");
    drop(gate);

    world.run(&format!("jobs write {SIDES} --shards 7 --out out")).exits(0);
    world.run_shards("out", 7);
    world.run("jobs merge out").exits(0);
    let (findings, reused) = world.findings("out/evidence");
    assert!(findings == world.findings("local/evidence").0);
    assert_eq!((reused.iter().sum::<usize>(), world.stored()), (48, 60));
}

#[test]
fn a_longer_timeout_keeps_the_finished_shards() {
    let world = World::paced();
    let write = format!("jobs write {SIDES} --fresh --shards 2 --out out");
    world.run(&format!("{write} --timeout 60")).exits(0);
    world.run_shards("out", 1);
    world.run(&format!("{write} --timeout 600")).exits(0);
    world.run("jobs run out --index 1").exits(0);
    world.run("jobs merge out").exits(0);
}
