//! `evaluate`, and its setup actions.

use serde_json::json;

use crate::support::{Output, World, tree};

const EVALUATE: &str = "evaluate example/request.yaml --unsigned";

fn example() -> World {
    let world = World::new();
    world.run("evaluate --init example").exits(0);
    world
}

#[test]
fn every_example_passes_and_equal_inputs_give_equal_bytes() {
    for name in ["classification", "extraction", "judge"] {
        let world = World::new();
        world.run(&format!("evaluate --init example --example {name}")).exits(0);
        world.run("evaluate --keygen keys").exits(0);
        for (variable, output) in
            [("PAIRPROOF_SIGNING_KEY", "first"), ("INVARLOCK_SIGNING_KEY", "second")]
        {
            let mut command = world.pairproof(&format!(
                "evaluate example/request.yaml --fail-on-policy --output example/{output}"
            ));
            Output::of(command.env(variable, "keys/private.pem")).exits(0);
        }
        let pack = tree(&world.path("example/first"));
        assert_eq!((pack.len(), &pack), (8, &tree(&world.path("example/second"))));
    }
}

#[test]
fn a_failed_policy_is_published_all_the_same() {
    let world = example();
    world.edit("example/policy.json", |policy| policy["metrics"][0]["subject_minimum"] = json!(1));
    assert_eq!(world.run(&format!("{EVALUATE} --json")).exits(0).json()["decision"], "regression");
    world.run(&format!("{EVALUATE} --fail-on-policy --output example/again")).exits(7);
    assert!(world.path("example/again/manifest.json").exists());
    world.run(EVALUATE).fails(2, "example/artifacts/evidence: already exists");
}

#[test]
fn a_bad_request_shows_its_line() {
    let world = example();
    world.replace("example/request.yaml", "adapter: invarlock", "adaptor: invarlock");
    insta::assert_snapshot!(world.run(EVALUATE).exits(2).stderr);
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let (request, policy, subject) =
        ("example/request.yaml", "example/policy.json", "example/inputs/subject.json");
    for (file, old, new, message) in [
        (
            request,
            "inputs/subject.json",
            "../subject.json",
            "line 9: `comparison.subject.path`: `../subject.json` is not a plain",
        ),
        (request, "inputs/subject.json", "gone.json", "example/gone.json: no such file"),
        (request, "inputs/subject.json", "link/subject.json", "`link` is a symbolic link"),
        (request, "artifacts/evidence", "link/evidence", "`link` is a symbolic link"),
        (
            request,
            "  policy:",
            "  metric: exact_match\n  policy:",
            "demands a policy whose only metric",
        ),
        (request, "adapter: invarlock", "adapter: jsonl", "this adapter needs `source`, `run_id`"),
        (
            policy,
            "\"higher\"",
            "\"lower\"",
            "metric `quality`: this kind needs `direction` \"higher\"",
        ),
        (policy, "15.0.0", "14.0.0", "Unicode 14.0.0"),
        (subject, "ticket-01", "ticket-00", "subject.json: duplicate record id `ticket-00`"),
        (subject, "ticket-01", "ticket-x", "only the baseline has the records `ticket-01`"),
        (subject, "order 1\"", "order one\"", "record `ticket-01`: `input` is"),
        (subject, "\"error\": null", "\"error\": NaN", "line 7, column 16: `records[0].error`"),
    ] {
        let world = example();
        std::os::unix::fs::symlink("inputs", world.path("example/link")).unwrap();
        world.replace(file, old, new);
        let before = tree(&world.path("example"));
        for flags in ["--json", "--json --preflight"] {
            assert_eq!(
                world.run(&format!("{EVALUATE} {flags}")).fails(2, message).json()["ok"],
                false
            );
        }
        assert!(
            tree(&world.path("example")) == before && !world.path("example/artifacts").exists()
        );
    }
}

#[test]
fn the_caller_chooses_the_key_the_paths_and_the_budget() {
    let world = World::new();
    world.run("evaluate --init example --example judge").exits(0);
    world.run("evaluate example/request.yaml").fails(2, "needs `--signing-key` or `--unsigned`");
    world
        .run(&format!("{EVALUATE} --output elsewhere"))
        .fails(2, "not inside the request's folder");
    world
        .run(&format!("{EVALUATE} --max-bootstrap-draws 245759"))
        .fails(2, "takes 245760 resampling draws");
    let ready = world
        .run(&format!("{EVALUATE} --preflight --json --subject-run example/inputs/baseline.json"))
        .exits(0)
        .json();
    assert_eq!(ready["subject_run_digest"], ready["baseline_run_digest"]);
    assert!(!world.path("example/artifacts").exists());
}

#[test]
fn a_frozen_case_set_keeps_records_from_being_dropped() {
    let world = example();
    let case = |record: &serde_json::Value| json!({"id": record["id"], "input": record["input"], "expected": record["expected"], "metadata": record["metadata"]});
    let records = world.json("example/inputs/baseline.json")["records"].take();
    let cases: Vec<_> = records.as_array().unwrap().iter().rev().map(case).collect();
    world.write(
        "cases.json",
        json!({"format": "invarlock/evaluation-case-set-v1", "cases": cases}).to_string(),
    );
    let frozen =
        world.run("evaluate --freeze-cases cases.json --json").exits(0).json()["details"].take();
    world.edit("example/policy.json", |policy| {
        policy["expected_case_set_digest"] = frozen["case_set_digest"].clone()
    });
    world.run(&format!("{EVALUATE} --preflight")).exits(0);
    for side in ["baseline", "subject"] {
        world.edit(&format!("example/inputs/{side}.json"), |run| {
            drop(run["records"].as_array_mut().unwrap().pop())
        });
    }
    world.run(EVALUATE).fails(2, "baseline: the policy's case set: expected");
}
