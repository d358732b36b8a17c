//! Answers that are taken from longer outputs, or that may be one of several.

use serde_json::json;

use crate::support::provider::MODELS;
use crate::support::{World, forge::REPORT};

fn sums(says: [&str; 2]) -> World {
    let world = World::opinionated([0, 0], says);
    let row = |at| json!({"question": format!("Q{at}"), "answer": "9 * 200 = 1800\n#### 1,800"});
    world.write_lines("sums.jsonl", (0..20).map(row));
    world
}

#[test]
fn the_answer_is_scored_and_the_raw_texts_are_kept() {
    let world = sums(["The answer is $1,800.", "So 2 steps give 1800"]);
    let (output, [old, _]) =
        world.compared(&format!("{MODELS} --data sums.jsonl --extract last_number --json"));
    let row = &output.json()["rows"][0];
    assert_eq!([&row["baseline_mean"], &row["subject_mean"]], [1.0, 1.0]);
    assert_eq!([&old[0]["output"], &old[0]["expected"]], ["1800", "1800"]);
    assert_eq!(old[0]["context"]["raw_output"], "The answer is $1,800.");
    assert_eq!(old[0]["context"]["raw_expected"], "9 * 200 = 1800\n#### 1,800");
}

#[test]
fn outputs_without_an_answer_are_counted_and_shown_apart() {
    let world = sums(["It is 1800", "Who can <say>?"]);
    let shown = world.shows(&format!("{MODELS} --data sums.jsonl --extract last_number"), 7);
    assert!(shown.contains("empty 0 → 0; cut off 0 → 0; without an answer 0 → 20"), "{shown}");
    let page = world.read("out/report.html");
    let apart = page.split_once("Outputs in which the rule found no answer (20)").unwrap().1;
    assert!(apart.split_once("</details>").unwrap().0.contains("Who can &lt;say&gt;?"));
}

#[test]
fn an_answer_that_is_not_in_its_raw_text_fails_verification() {
    let world = sums(["It is 1800", "It is 1800"]);
    world.run("keygen keys").exits(0);
    world.shows(&format!("{MODELS} --data sums.jsonl --extract last_number --margin 50 --signing-key keys/private.pem"), 0);
    world.accept("out", "out/evidence");

    // The signer changes a raw text, and the verifier is talked into pinning the changed run.
    let digest = |role: &str| {
        world.json("out/evidence/manifest.json")["files"][role]["digest"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (run, request) = (digest("subject"), digest("request"));
    world.forge("out/evidence", "records/subject.json", |run| {
        run["records"][2]["context"]["raw_output"] = json!("It is 7")
    });
    let changed = json!(digest("subject"));
    world.forge("out/evidence", "request.json", |it| {
        it["comparison"]["subject"]["run_digest"] = changed.clone()
    });
    world.forge("out/evidence", REPORT, |it| it["bindings"]["subject"] = changed.clone());
    world.replace("trust/trust.json", &run, &digest("subject"));
    world.replace("trust/trust.json", &request, &digest("request"));
    let verified =
        world.run("verify out/evidence --trust-profile trust/trust.json --receipt forged.json");
    verified.fails(6, "`output` is not the answer in `raw_output`");
}

#[test]
fn any_of_several_answers_is_right() {
    let world = World::opinionated([0, 0], ["nyc", "It is New York, I think."]);
    world.write_lines("d.jsonl", [json!({"question": "Where?", "answers": ["New York", "NYC"]})]);
    let means = |flags: &str| {
        let row =
            world.compared(&format!("{MODELS} --data d.jsonl --json {flags}")).0.json()["rows"][0]
                .clone();
        json!([row["metric"], row["baseline_mean"], row["subject_mean"]])
    };
    assert_eq!(means(""), json!(["normalized_match", 1.0, 0.0]));
    assert_eq!(means("--metric contains"), json!(["contains", 1.0, 1.0]));
    world
        .run(&format!("compare {MODELS} --data d.jsonl --metric nll"))
        .fails(2, "it has several accepted answers");
}

#[test]
fn tables_of_results_take_the_same_rules_and_metrics() {
    let world = World::new();
    for (flags, expected, outputs) in [
        ("--extract letter", json!("B"), ["The answer is (B).", "A, not B. So the answer is A."]),
        ("--extract boxed", json!(r"So \boxed{x+1}."), [r"\boxed{x+1}", r"x+1 or \boxed{x}"]),
        (r"--extract Answer:\s(\w+)", json!("Paris"), ["Answer: Paris.", "Paris. Answer: Rome"]),
        ("--metric contains", json!(["18", "eighteen"]), ["It is Eighteen.", "It is 180."]),
        ("--metric exact_match", json!(["a", "b"]), ["b", "c"]),
    ] {
        for (file, output) in ["old.jsonl", "new.jsonl"].into_iter().zip(outputs) {
            world.write_lines(
                file,
                (0..20).map(|id| json!({"id": id, "output": output, "expected": expected})),
            );
        }
        let result =
            world.run(&format!("compare old.jsonl new.jsonl --json {flags}")).exits(7).json();
        assert_eq!(
            [&result["rows"][0]["baseline_mean"], &result["rows"][0]["subject_mean"]],
            [1.0, 0.0],
            "{flags}"
        );
    }
}
