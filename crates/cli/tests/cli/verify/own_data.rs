//! `anchors`, with the reviewer's own copy of the data.

use crate::support::provider::{HONEST, MODELS};
use crate::support::suite::SUITE;
use crate::support::{Output, World};

impl World {
    fn anchored(&self, request: &str, flags: &str) -> Output {
        let _ = std::fs::remove_dir_all(self.path("trust"));
        self.run(&format!("anchors {request} --signer out/signer.pub --out trust {flags}"))
    }
}

#[test]
fn the_questions_must_be_the_reviewers() {
    let world = World::with_provider(HONEST);
    world.compared(&format!(
        "{MODELS} --data data.jsonl --prompt Q:{{prompt}} --shots 1 --cluster-by topic"
    ));
    assert!(
        world.anchored("out", "").exits(0).stdout.contains("the questions (`--data` or `--suite`")
    );
    let pinned = world.anchored("out", "--data data.jsonl").exits(0).stdout;
    assert!(pinned.contains("all of your `data`") && pinned.contains("Q:{prompt}"), "{pinned}");

    let all = world.read("data.jsonl");
    let extra = r#"{"id":"hard","prompt":"?","expected":" no","topic":"x"}"#;
    for (own, message) in [
        (all.replace("c?", "C?"), "the request's record `c` differs from yours in its prompt"),
        (
            all.replace(r#"d?","expected":" yes"#, r#"d?","expected":" no"#),
            "`d` differs from yours in its expected answer",
        ),
        (
            all.replace(r#""topic":"e""#, r#""topic":"f""#),
            "`e` differs from yours in its slices, cluster or right choice",
        ),
        (all.replace(r#""id":"f""#, r#""id":"F""#), "a record `f` that your data does not give"),
        (all.clone() + extra, "the request lacks 1 record of yours: `hard`"),
    ] {
        world.write("own.jsonl", own);
        world.anchored("out", "--data own.jsonl").fails(2, message);
        assert!(!world.path("trust").exists());
    }
    world
        .anchored("out", "--data data.jsonl --shots 0")
        .fails(2, "differs from yours in its prompt");
}

#[test]
fn a_suites_tasks_must_all_be_there() {
    let world = World::with_suite(0);
    world.shows(&format!("{SUITE} --task quiz --task sums --limit 10"), 8);
    let own = "--suite tasks/suite.yaml";
    world.anchored("out", own).fails(2, "the request lacks the suite's `prose`");
    let pinned = world.anchored("out", &format!("{own} --task quiz --task sums")).exits(0).stdout;
    assert!(pinned.contains("the seeded sample of 10 from the 40 of your `sums`"), "{pinned}");

    world
        .anchored("out/quiz", "--data tasks/quiz.jsonl --chat")
        .fails(2, "did not go through a chat template");
    world.anchored("out", "--data tasks/quiz.jsonl").fails(2, "the request has several");
    world.anchored("out/quiz", "--data tasks/quiz.jsonl --margin 30").exits(0);
    world
        .anchored("out/sums", "--data tasks/sums.jsonl")
        .fails(2, "its shots come from a second file");
    world.replace("tasks/suite.yaml", "last_number", "boxed");
    world
        .anchored("out/sums", &format!("{own} --task sums"))
        .fails(2, "not extracted by your suite's rule");
}

#[test]
fn native_questions_are_checked_too() {
    let world = World::with_example("import");
    let schedule = world.json("example/evidence/schedule/runtime-behavioral-schedule.json");
    let row = |it: &serde_json::Value| serde_json::json!({"id": it["record_id"], "prompt": it["input_parts"][0]["text"], "expected": it["expected_output"]});
    let rows = Vec::from_iter(schedule["records"].as_array().unwrap().iter().map(row));
    let anchors = "anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --data own.jsonl --out";
    world.write_lines("own.jsonl", rows);
    world.run(&format!("{anchors} same")).exits(0);
    world.replace("own.jsonl", r#""expected":""#, r#""expected":"not "#);
    world.run(&format!("{anchors} other")).fails(2, "differs from yours in its expected answer");
}
