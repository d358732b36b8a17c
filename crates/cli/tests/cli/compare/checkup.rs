//! The check-up, which `compare` runs when it is given two models and nothing else.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::model::{TEMPLATE, token};
use crate::support::{Output, World};

const CONFIG: &str = "config.json";
const SETTINGS: &str = "tokenizer_config.json";

/// Two copies of one chat model.
fn world() -> World {
    let world = World::new();
    ["old", "new"].into_iter().for_each(|side| world.chat_model(side, 24));
    world
}

#[track_caller]
fn check_up(world: &World, flags: &str, status: i32) -> Value {
    serde_json::from_str(&world.shows(&format!("old new --json {flags}"), status)).unwrap()
}

fn kinds(result: &Value) -> Vec<&str> {
    result["causes"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

fn tasks(result: &Value) -> Vec<&str> {
    let rows = result["rows"].as_array().unwrap().iter();
    let mut tasks = Vec::from_iter(rows.map(|it| it["task"].as_str().unwrap()));
    tasks.dedup();
    tasks
}

fn verify(world: &World, flags: &str) -> Output {
    world.run(&format!("anchors out --signer out/signer.pub --out trust {flags}")).exits(0);
    world.run("verify out --trust-profile trust --receipt receipt.json --json")
}

#[test]
fn bf16_is_taken_only_where_it_is_faster_and_rounds_no_weight() {
    let fastest = if pairproof_abi::has_fast_bf16() { "bf16" } else { "f32" };
    for (halved, flags, expected) in [
        (&["old", "new"][..], "", fastest),
        (&["old", "new"], "--precision f32", "f32"),
        (&["new"], "", "f32"),
    ] {
        let world = world();
        world.set("new", CONFIG, "rope_scaling", json!({"type": "linear", "factor": 1}));
        halved.iter().for_each(|side| world.store_in_bf16(side));
        world.run(&format!("compare old new --out out --context 1024 {flags}")).exits(0);
        for side in ["baseline", "subject"] {
            let records = &world.json(&format!("out/{side}.json"))["records"];
            assert_eq!(records[0]["context"]["pairproof"]["settings"]["compute_dtype"], expected);
        }
        verify(&world, "").exits(0);
    }
}

#[test]
fn a_copy_passes_and_is_told_what_was_not_tested() {
    let world = world();
    world.set("new", CONFIG, "rope_scaling", json!({"type": "linear", "factor": 1}));
    let result = check_up(&world, "--context 1024", 0);
    assert_eq!(tasks(&result)[..3], ["checkup", "weights", "context"]);
    assert_eq!((&result["causes"], &result["checkup"]["change"]), (&json!([]), &json!("copy")));
    let positions = result["checkup"]["by_position"].as_array().unwrap();
    assert!((600..1024).contains(&positions.last().unwrap()["position"].as_u64().unwrap()));
    let report = world.run("report out").exits(0).stdout;
    assert_says(&report, "PASS  As a copy, the subject shows no fault");
    assert_says(&report, "which `--context 2048` adds");
    verify(&world, "").exits(0);
    world.run("compare old new --context 4096").fails(2, "pass `--context 2048`");
    world.run("compare old new --context 1024 --metric nll").fails(2, "is for the check-up");
}

#[test]
fn a_fault_of_the_files_is_a_regression_with_its_cause_and_runs_no_model() {
    let template = |old: &str, new: &str| json!(TEMPLATE.replace(old, new));
    let mut appending = world().json("new/tokenizer.json")["post_processor"].clone();
    appending["single"].as_array_mut().unwrap().reverse();
    let lowercase = json!({"type": "Lowercase"});
    for (file, key, value, kind, fix) in [
        (CONFIG, "eos_token_id", json!(token("<s>")), "ending", "`generation_config.json` to 97"),
        (CONFIG, "max_position_embeddings", json!(600), "context", "`config.json` to 2048"),
        (CONFIG, "rope_theta", json!(500), "config", "`rope_theta` in `config.json` to 10000"),
        (CONFIG, "rms_norm_eps", json!(0.1), "config", "`rms_norm_eps`"),
        (SETTINGS, "model_max_length", json!(256), "context", "`model_max_length`"),
        (SETTINGS, "split_special_tokens", json!(true), "tokenizer", "`tokenizer_config.json`"),
        (SETTINGS, "add_eos_token", json!(true), "tokenizer", "`tokenizer_config.json`"),
        ("tokenizer.json", "post_processor", appending, "tokenizer", "`tokenizer.json`"),
        (SETTINGS, "chat_template", Value::Null, "template", "`chat_template`"),
        (SETTINGS, "chat_template", template("if tools", "if false"), "template", "template"),
        (SETTINGS, "chat_template", template("it.tool_calls or", ""), "template", "template"),
        (SETTINGS, "chat_template", template("assistant:", ""), "template", "template"),
        (
            SETTINGS,
            "chat_template",
            template("it.content", "it.content[:500]"),
            "template",
            "template",
        ),
        ("tokenizer.json", "normalizer", lowercase, "tokenizer", "`tokenizer.json`"),
    ] {
        let world = world();
        world.set("new", file, key, value);
        let result = check_up(&world, "", 7);
        assert_eq!(kinds(&result)[0], kind, "{key}");
        assert_says(result["causes"][0]["fix"].as_str().unwrap(), fix);
        assert_ne!(result["causes"][0]["example"], "");
        assert_eq!(result["checkup"]["ended_early"], true);
    }
}

#[test]
fn a_report_a_verifier_and_the_gates_rules_see_the_same_causes() {
    let world = world();
    world.write("new/generation_config.json", r#"{"do_sample": true, "temperature": 3}"#);
    let result = check_up(&world, "", 7);
    assert_eq!(kinds(&result), ["sampling"]);
    assert_eq!(world.run("report out --json").exits(0).json()["causes"], result["causes"]);
    assert_eq!(verify(&world, "").exits(7).json()["assessment"]["causes"], result["causes"]);
    let rules = "format: pairproof/rules-v1\nname: own\nrules:\n  - id: only-sampling\n    \
        when: facts.causes.all(it, it.kind == \"sampling\")\n    verdict: allow\n    reason: only_sampling\n";
    world.write("rules.yaml", rules);
    world.run("gate out --trust-profile trust --rules rules.yaml --out decision.json").exits(0);

    // A fault that is accepted ends nothing early.
    let result = check_up(&world, "--allow sampling --context 512", 0);
    assert_eq!(result["checkup"]["ended_early"], false);
}

#[test]
fn coarse_weights_are_the_cause_and_point_to_diagnose() {
    let world = world();
    world.chat_model("new", 2);
    let result = check_up(&world, "--change copy --context 512", 7);
    assert_eq!(kinds(&result)[0], "weights");
    assert_says(result["causes"][0]["fix"].as_str().unwrap(), "diagnose BASELINE SUBJECT --effect");
}

#[test]
fn other_weights_in_a_plain_folder_are_held_to_their_likelihood_and_told_how_far_they_moved() {
    let world = world();
    world.chat_model("new", 12);
    let result = check_up(&world, "--context 512", 0);
    assert_eq!(
        json!([result["checkup"]["change"], result["rows"][0]["metric"]]),
        json!(["tuned", "nll"])
    );
    assert!(result["checkup"]["moved"].as_f64().unwrap() > 0.0);

    // It may have its own defaults for sampling, but not ones that no user could want.
    for (temperature, status) in [(0.7, 0), (3.0, 7)] {
        world.write("new/generation_config.json", json!({"temperature": temperature}).to_string());
        check_up(&world, "--context 512", status);
    }
}

#[test]
fn a_window_that_no_passage_fills_is_measured_in_a_tuned_model() {
    let world = World::new();
    for side in ["old", "new"] {
        world.chat_model(side, 24);
        world.set(side, CONFIG, "model_type", json!("mistral"));
        world.set(side, CONFIG, "sliding_window", Value::Null);
    }
    world.set("new", CONFIG, "sliding_window", json!(1000));
    let result: Value = world.run("compare old new --change tuned --json").json();
    let stretches = result["checkup"]["by_position"].as_array().unwrap();
    assert!(stretches.iter().all(|it| it["alone"] == 0.0));
    assert!(stretches[0]["loss"] == 0.0 && stretches[stretches.len() - 1]["loss"] != 0.0);
}

#[test]
fn a_copy_that_is_called_tuned_needs_the_reviewers_word() {
    let world = world();
    check_up(&world, "--change tuned --context 512", 0);
    world.run("anchors out --signer out/signer.pub --out trust").fails(2, "--allow tuned");
    verify(&world, "--allow tuned").exits(0);
}

#[test]
fn a_reviewer_finds_questions_that_are_not_the_check_ups() {
    let world = world();
    check_up(&world, "--context 512", 0);
    for side in ["baseline", "subject"] {
        world.edit(&format!("out/{side}.json"), |run| {
            drop(run["records"].as_array_mut().unwrap().remove(5))
        });
    }
    world.run("anchors out --signer out/signer.pub --out trust").exits(2);
}

#[test]
fn base_models_get_the_checks_that_apply() {
    let world = world();
    for side in ["old", "new"] {
        world.set(side, SETTINGS, "chat_template", Value::Null);
    }
    let result = check_up(&world, "--context 512", 0);
    assert_says(&result["checkup"]["not_tested"].to_string(), "chats");
    assert_eq!(
        json!([result["rows"][1]["task"], result["rows"][1]["count"]]),
        json!(["weights", 108])
    );
}

#[test]
fn each_of_several_subjects_gets_its_own_cause_and_report_takes_their_folder() {
    let world = world();
    world.chat_model("short", 24);
    world.set("short", CONFIG, "max_position_embeddings", json!(600));
    let result = check_up(&world, "short --context 512", 7);
    let of_subjects = |result: &Value| {
        let subjects = result["subjects"].as_array().unwrap().iter();
        Value::from_iter(subjects.map(|it| json!([it["verdict"], kinds(it)])))
    };
    assert_eq!(of_subjects(&result), json!([["pass", []], ["regression", ["context"]]]));
    let report = world.run("report out --json --html again.html").exits(0).json();
    assert_eq!(of_subjects(&report), of_subjects(&result));
    assert_says(&world.read("again.html"), "regression: context");
}

#[test]
fn a_suite_names_it_beside_other_tasks() {
    let world = world();
    let row = |at: usize| json!({"prompt": format!("No. {at}:"), "expected": " swer"});
    world.write_lines("own.jsonl", (0..40).map(row));
    let suite = "tasks:\n  - {name: checkup, data: 'pairproof://checkup'}\n  - {name: own, data: own.jsonl}\n";
    world.write("suite.yaml", suite);
    let result = check_up(&world, "--suite suite.yaml --context 512", 0);
    assert!(["weights", "own"].iter().all(|it| tasks(&result).contains(it)), "{result}");
    verify(&world, "--suite suite.yaml").exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn open_hands_the_page_to_the_browser() {
    let world = world();
    world.set("new", CONFIG, "max_position_embeddings", json!(600));
    world.write_program("bin/browse", "#!/bin/sh\ncp \"$1\" part && mv part seen.html\n");
    for command in ["compare old new --out out --open", "report out --open"] {
        Output::of(world.pairproof(command).env("BROWSER", "browse").env("TMPDIR", world.path("")));
        crate::support::eventually(|| world.path("seen.html").exists());
        assert_says(&world.read("seen.html"), "context is 600 tokens");
        std::fs::remove_file(world.path("seen.html")).unwrap();
    }
}
