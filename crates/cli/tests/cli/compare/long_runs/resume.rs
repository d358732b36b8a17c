//! Runs that are cut off and taken up again, and what the store may never serve.

use std::fs;

use crate::support::paced::SIDES;
use crate::support::{Output, World, eventually};

impl World {
    /// Compares into a new folder, and returns how many records of each side were reused.
    fn reused(&self, arguments: &str) -> [usize; 2] {
        let _ = fs::remove_dir_all(self.path("out"));
        let output = self.run(&format!("compare {arguments} --out out"));
        assert!(matches!(output.status, 0 | 7 | 8), "{}", output.stderr);
        self.findings("out/evidence").1
    }
}

#[test]
#[cfg(target_os = "linux")]
fn fifty_kills_lose_only_the_records_in_flight() {
    use rand::{Rng, SeedableRng};
    use rustix::process::{Signal, kill_process};

    use crate::support::processes;

    let (world, mut random) = (World::paced(), rand::rngs::StdRng::seed_from_u64(9));
    let (compare, script) =
        (format!("compare {SIDES} --out out"), world.path("bin/pairproof-provider"));
    world.run(&compare).exits(0);
    let (unbroken, mut continued) = (world.findings("out/evidence").0, 0);
    for round in 0..50 {
        ["out", "store"].iter().for_each(|it| fs::remove_dir_all(world.path(it)).unwrap());
        // The ends of the range are the start of the run, and its publication.
        let settled = random.random_range(-6..=66_i32).clamp(0, 60) as usize;
        let (gate, in_flight) = (world.gate(), random.random_range(1..=3));
        let mut host = world.pairproof(&compare);
        let null = std::process::Stdio::null;
        let mut host =
            host.env("TMPDIR", world.path("")).stdout(null()).stderr(null()).spawn().unwrap();
        // The provider now waits, so a host that held a finished record back would never store it.
        gate.let_through(settled);
        eventually(|| world.stored() == settled);
        gate.let_through(in_flight);
        std::thread::sleep(std::time::Duration::from_micros(1 << random.random_range(0..15)));
        let workers = || processes(script.to_str().unwrap());
        if round % 2 == 0 {
            host.kill().unwrap();
        } else {
            eventually(|| settled + in_flight >= 60 || !workers().is_empty());
            workers().into_iter().for_each(|worker| _ = kill_process(worker, Signal::KILL));
        }
        // A worker that was started after the kill ends here.
        gate.let_through(if settled == 0 && round % 2 == 1 { 60 } else { 0 });
        host.wait().unwrap();
        drop(gate);

        if !world.path("out/evidence/manifest.json").exists() {
            let stderr = world.run(&compare).exits(0).stderr;
            let kept: usize = world.findings("out/evidence").1.iter().sum();
            assert!(
                kept >= settled && stderr.contains("earlier run") == (kept > 0),
                "{round}: {stderr}"
            );
            assert_eq!(world.stored(), 60, "round {round} scored a stored record again");
            continued += 1;
        }
        assert_eq!(world.findings("out/evidence").0, unbroken, "round {round}");
    }
    assert!(continued >= 40, "only {continued} runs were cut off");
}

#[test]
fn ctrl_c_and_the_next_run_say_what_was_kept() {
    let (world, compare) = (World::paced(), format!("compare {SIDES}"));
    let (gate, host) = (world.gate(), world.start(&compare));
    gate.let_through(42);
    eventually(|| world.stored() == 42);
    world.signal(host, "INT").fails(130, "Kept 12 of the subject's 30 records");
    drop(gate);
    world
        .run(&compare)
        .fails(0, "Continuing the subject: an earlier run finished 12 of 30 records.");
}

#[test]
fn a_second_subject_is_all_that_a_second_comparison_scores() {
    let world = World::paced();
    assert_eq!(world.reused(SIDES), [0, 0]);
    world.copy(&world.path("old"), "moved");
    world.copy(&world.path("new"), "newer");
    world.write("newer/logprob", "-1.99");
    let output = world
        .run(&format!("compare {} --out second", SIDES.replace("old new", "moved newer")))
        .fails(0, "Reusing the baseline's 30 records from an earlier run.");
    assert!(
        output.stderr.contains("Scoring the subject")
            && !output.stderr.contains("Scoring the baseline")
    );
    assert_eq!((world.findings("second/evidence").1, world.stored()), ([30, 0], 90));
    let said = "Reused from an earlier run: 30 of the baseline";
    assert!(
        output.stdout.contains(said) && world.read("second/report.html").contains(said),
        "{}",
        output.stdout
    );
    world.accept("second", "second/evidence");
}

#[test]
fn a_model_against_itself_is_scored_twice() {
    let world = World::paced();
    assert_eq!(world.reused(&SIDES.replace("new", "old")), [0, 0]);
    assert_eq!(world.reused(&SIDES.replace("new", "old")), [30, 30]);
}

#[test]
fn nothing_stale_is_served() {
    let world = World::paced();
    let with = |flags: &str| world.reused(&format!("{SIDES} {flags}"));
    assert_eq!(with(""), [0, 0]);
    assert_eq!(with("--threads 1 --margin 5 --slice-by topic"), [30, 30]);
    assert_eq!(with("--fresh"), [0, 0]);
    assert_eq!(world.stored(), 60);

    // Other weights, of the same size and the same age.
    let weights = || fs::File::options().write(true).open(world.path("new/logprob")).unwrap();
    let written = weights().metadata().unwrap().modified().unwrap();
    std::io::Write::write_all(&mut weights(), b"-2.01").unwrap();
    weights().set_modified(written).unwrap();
    assert_eq!(with(""), [30, 0]);

    world.replace("data.jsonl", "a?", "A?");
    world.replace("data.jsonl", " yes\",\"topic\":\"b", " no\",\"topic\":\"b");
    assert_eq!(with(""), [28, 28]);
    for flags in [
        "--chat",
        "--shots 1",
        "--device cuda",
        "--metric exact_match",
        "--metric exact_match --max-tokens 9",
        "--metric exact_match --stop x",
    ] {
        assert_eq!(with(flags), [0, 0], "{flags}");
    }
    assert_eq!(with("--metric token_f1 --stop x"), [30, 30]);

    let script = world.read("bin/pairproof-provider-script");
    world.write_program("bin/pairproof-provider-script", &format!("{script}\n# Patched."));
    assert_eq!(with(""), [0, 0]);

    // One program, whose answers about itself change with a library that it loads.
    let says = format!("$(<{})", world.path("gate/library").display());
    for (own, loaded, first, second) in [
        (r#""version":"1""#, format!(r#""version":"'"{says}"'""#), "1", "2"),
        ("plan '{}'", format!(r#"plan '{{"settings":{{"dtype":"'"{says}"'"}}}}'"#), "f32", "f16"),
        ("plan '{}'", format!(r#"plan '{{"device":{{"name":"'"{says}"'"}}}}'"#), "A100", "H100"),
        (&*"0".repeat(64), format!(r#"'"{says}"'{}"#, "0".repeat(63)), "0", "1"),
    ] {
        world.write_program("bin/pairproof-provider-script", &script.replace(own, &loaded));
        for (library, reused) in [(first, 0), (second, 0), (first, 30)] {
            world.write("gate/library", library);
            assert_eq!(with("--device cuda"), [reused; 2], "{own}");
        }
    }
}

#[test]
fn weights_that_change_during_a_run_leave_nothing_under_the_old_digest() {
    let world = World::paced();
    let (gate, host) = (world.gate(), world.start(&format!("compare {SIDES} --out out")));
    gate.let_through(5);
    eventually(|| world.stored() == 5);
    fs::write(world.path("old/logprob"), "-9.00").unwrap();
    gate.let_through(60);
    Output::from(host.wait_with_output().unwrap()).fails(2, "logprob changed during the run");
    assert_eq!(world.stored(), 5);
}

#[test]
fn a_torn_entry_is_dropped_and_damage_is_done_again() {
    let world = World::paced();
    world.reused(SIDES);
    let (whole, segments) = (world.findings("out/evidence").0, world.segments());
    let texts = Vec::from_iter(segments.iter().map(|path| fs::read_to_string(path).unwrap()));
    let (own, other) = (&texts[0], &texts[1]);
    for (damaged, lost, is_said) in [
        (own[..own.len() - 1].to_owned(), 1, false),
        (own[..own.len() - 40].to_owned(), 1, false),
        (String::new(), 30, false),
        (own.replacen(":-2.0", ":-1.0", 1), 1, true),
        (own.replacen("]]}\n", "]]}", 1), 2, true),
        ("\0".repeat(own.len()) + "\n", 30, true),
        (other.clone(), 30, true),
    ] {
        let later = world.segments().into_iter().filter(|path| !segments.contains(path));
        later.for_each(|path| fs::remove_file(path).unwrap());
        fs::write(&segments[0], damaged).unwrap();
        fs::remove_dir_all(world.path("out")).unwrap();
        let stderr = world.run(&format!("compare {SIDES} --out out")).exits(0).stderr;
        let (findings, reused) = world.findings("out/evidence");
        assert!(findings == whole && reused.iter().sum::<usize>() == 60 - lost, "{stderr}");
        assert_eq!(stderr.contains(".journal is damaged"), is_said, "{stderr}");
    }
}

#[test]
fn two_runs_share_the_store_at_once() {
    let world = World::paced();
    world.run(&format!("compare {SIDES} --fresh --out alone")).exits(0);
    let gate = world.gate();
    let hosts = ["one", "two"].map(|out| world.start(&format!("compare {SIDES} --out {out}")));
    // A record at a time, until both have begun to write to the baseline's journal.
    for count in 1..30 {
        gate.let_through(1);
        eventually(|| world.stored() == count);
        std::thread::sleep(std::time::Duration::from_millis(if world.segments().len() < 2 {
            200
        } else {
            0
        }));
    }
    assert_eq!(world.segments().len(), 2);
    gate.let_through(120);
    for (host, out) in hosts.into_iter().zip(["one", "two"]) {
        Output::from(host.wait_with_output().unwrap()).exits(0);
        assert_eq!(
            world.findings(&format!("{out}/evidence")).0,
            world.findings("alone/evidence").0
        );
    }
    assert_eq!(world.reused(SIDES), [30, 30]);
}

#[test]
fn a_store_that_cannot_be_written_to_costs_only_the_resuming() {
    let world = World::paced();
    world.run(&format!("compare {SIDES} --cache data.jsonl/store")).fails(0, "cannot be resumed");
    world.run(&format!("compare {SIDES} --cache new/store")).fails(2, "lies inside the subject");
    world.run(&format!("compare {SIDES} --cache .")).fails(2, "which no worker may read");
    world
        .run(&format!("compare {SIDES} --cache out/store --out out"))
        .fails(2, "the run's own folder");
}
