//! Several subjects.

use serde_json::{Value, json};

use crate::support::provider::HONEST;
use crate::support::suite::SUITE;
use crate::support::{World, tree};

const FLAGS: &str = "--data data.jsonl --provider script";

/// A world with the baseline `old`, and subjects that each have a name, a size and a log-probability.
/// The baseline's is -2.
fn with_subjects(subjects: &[(&str, usize, f64)]) -> World {
    let world = World::with_provider(HONEST);
    for (name, bytes, logprob) in subjects {
        world.write(&format!("{name}/config.json"), "{}");
        world.write(&format!("{name}/model.safetensors"), vec![0; *bytes]);
        world.write(&format!("{name}/logprob"), format!("{logprob:?}"));
    }
    world
}

fn listed(result: &Value) -> Value {
    result["subjects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["name"], it["bytes"], it["verdict"]]))
        .collect()
}

#[test]
fn the_smallest_is_picked_that_passes_with_all_larger_ones() {
    let world = with_subjects(&[
        ("q8", 800, -2.0),
        ("q6", 600, -2.01),
        ("q4", 400, -2.5),
        ("q2", 200, -2.0),
    ]);
    // Whatever else a folder holds is no part of the size.
    world.write("q6/consolidated.safetensors", vec![0; 5000]);
    let pick = |subjects: &str| {
        world.run(&format!("compare old {subjects} {FLAGS} --pick smallest --json"))
    };
    let result = pick("q4 q2 q8 q6").exits(0).json();
    assert_eq!(
        listed(&result),
        json!([
            ["q8", 800, "pass"],
            ["q6", 600, "pass"],
            ["q4", 400, "regression"],
            ["q2", 200, "pass"]
        ])
    );
    assert_eq!([&result["picked"], &result["verdict"]], ["q6", "regression"]);
    assert!(world.read("pairproof-out/report.html").contains("the search ends at <code>q4</code>"));
    assert_eq!(pick("q2 q4").exits(7).json()["picked"], Value::Null);
}

#[test]
fn without_a_pick_the_order_is_the_users_and_the_worst_verdict_decides() {
    let world = with_subjects(&[("a/last", 1, -2.5), ("b/last", 2, -2.0)]);
    let compare = format!(
        "compare old a/last b/last {FLAGS} --fresh --out out --markdown all.md --junit all.xml"
    );
    let output = world.run(&compare).exits(7);
    assert!(output.stdout.starts_with("REGRESSION  1 of 2 subjects passes."), "{}", output.stdout);
    assert_eq!(
        listed(&world.json("out/subjects.json")),
        json!([["a/last", 1, "regression"], ["b/last", 2, "pass"]])
    );
    assert_eq!(output.stderr.matches("Scoring the baseline").count(), 1);
    assert_eq!(world.stored(), 0);
    assert!(world.read("all.md").contains("| a/last | 1 B | +25% |"), "{}", world.read("all.md"));
    assert!(world.read("all.xml").contains(r#"tests="2" failures="1""#));

    world.run(&format!("compare old a/last {FLAGS} --fresh --out alone")).exits(7);
    assert!(tree(&world.path("alone")) == tree(&world.path("out/a_last")));
    world.accept("out/b_last", "out/b_last");
    world.run("gate out/b_last --trust-profile trust/trust.json --out decision.json").exits(0);
    assert!(world.run("report out").exits(0).stdout.starts_with("REGRESSION"));
    for command in [
        "anchors out --signer alone/signer.pub --out all",
        "gate out --trust-profile trust --out all.json",
    ] {
        world.run(command).fails(2, "it holds several subjects");
    }
}

#[test]
fn a_run_that_broke_off_goes_on_in_its_folder() {
    let world = with_subjects(&[("good", 1, -2.0), ("bad", 2, 1.0)]);
    let compare = format!("compare old good bad {FLAGS} --out out");
    assert!(
        !world.run(&format!("{compare} missing")).fails(2, "missing").stderr.contains("Scoring")
    );
    world.run(&compare).fails(2, "bad: subject (bad): the provider's result");
    world
        .run(&format!("compare old good {FLAGS} --out out"))
        .fails(2, "several subjects that broke off");
    assert!(world.path("out/good/evidence").exists());
    world.write("bad/logprob", "-2.0");
    assert_eq!(world.run(&compare).exits(0).stderr.matches("Scoring the").count(), 1);
    world.run(&compare).fails(2, "choose another `--out`");
}

#[test]
fn results_and_suites_take_several_subjects_too() {
    let world = World::with_scores(&[(300, "1", "1", "a"), (100, "1", "0", "b")]);
    world.write("same.csv", world.read("old.csv"));
    let result = world.run("compare old.csv same.csv new.csv --json").exits(7).json();
    assert_eq!(
        listed(&result),
        json!([["same.csv", null, "pass"], ["new.csv", null, "regression"]])
    );
    assert!(world.path("pairproof-out/same/evidence").exists());
    world
        .run("compare old.csv same.csv new.csv --pick smallest")
        .fails(2, "these sides are results");

    let world = World::with_suite(1);
    let shown = world.shows(&format!("{SUITE} old --allow model"), 7);
    assert!(
        shown.contains("`acc` on 40 records of `quiz`") && shown.contains("1 of 2 subjects"),
        "{shown}"
    );
    world.run("report out/old").exits(0);
}
