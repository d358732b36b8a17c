//! Logs whose numbers are not what they seem: failures that were scored, and totals that are no means.

use std::io::Write;

use serde_json::{Value, json};
use zip::CompressionMethod::Deflated;

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::logs::{accuracies, inspect, promptfoo, samples};

/// An Inspect log of 300 items, whose epochs `item` gives as letters.
fn epochs(model: &str, item: impl Fn(usize) -> &'static str) -> Value {
    let values: Vec<Vec<Value>> =
        (0..300).map(|id| item(id).chars().map(|it| json!(it)).collect()).collect();
    inspect(model, &values.iter().map(Vec::as_slice).collect::<Vec<_>>(), 1.0)
}

fn with_logs(old: &Value, new: &Value) -> World {
    let world = World::new();
    world.write("old.json", old.to_string());
    world.write("new.json", new.to_string());
    world
}

#[test]
fn likelihoods_that_are_no_numbers_are_errors() {
    for broken in ["\"nan\"", "NaN", "\"inf\""] {
        let (world, path) = (World::new(), samples("new", "yes_no"));
        ["old", "new"].iter().for_each(|side| world.lm_eval(side, 2));
        world.write(&path, world.read(&path).replace("\"-0.5\"", broken));
        let report = world.shows("old new --task yes_no --margin 100", 8);
        assert_says(&report, "The first is `a log-likelihood is NaN or infinite`.");
    }
}

#[test]
fn a_graders_failure_and_an_invalidated_sample_are_errors() {
    let faults = [
        ("/invalidation", json!({"reason": "outage"})),
        ("/scores", json!({"match": {"value": "I", "reason": "grader_failed"}})),
        (
            "/scores",
            json!({"match": {"value": "I", "explanation": "Grade not found in model output: 429"}}),
        ),
    ];
    for (key, fault) in faults {
        let mut old = epochs("old", |id| if id < 100 { "I" } else { "C" });
        (0..100).for_each(|id| old["samples"][id][&key[1..]] = fault.clone());
        let world = with_logs(&old, &epochs("new", |id| if id < 250 { "C" } else { "I" }));
        assert_eq!(world.rows("old.json new.json").0, ["quiz match 300 1.0000 0.7500"]);
    }

    let mut old = promptfoo(&[("old", "FPPP")], 1);
    old["results"]["results"][0]["gradingResult"] =
        json!({"componentResults": [{"reason": "429", "metadata": {"graderError": true}}]});
    let (rows, report) =
        with_logs(&old, &promptfoo(&[("new", "PFPP")], 1)).rows("old.json new.json");
    assert_eq!(rows[0], "default success 4 1.0000 0.6667");
    assert_says(&report, "the grader failed: 429");
}

#[test]
fn a_list_of_booleans_is_a_metric_that_weighs_as_the_tool_weighs_it() {
    let world = World::new();
    for (side, long) in [("old", [true, true, true]), ("new", [true, false, false])] {
        let documents = (0..300)
            .map(|id| json!({"kept": if id % 2 == 0 { json!([true]) } else { json!(long) }}));
        world.lm_eval_of(side, &[("follow", documents.collect())], |_| ());
    }
    // Two of every four instructions, although only a third of each document's mean.
    assert_eq!(world.rows("old new").0, ["follow kept,none 300 1.0000 0.5000"]);
}

#[test]
fn each_of_rulers_lengths_is_judged_on_its_own_documents() {
    let world = World::new();
    for (side, long) in [("old", 1.0), ("new", 0.5)] {
        let document = |id| {
            if id < 100 {
                json!({"4096": 1, "8192": -1, "16384": -1})
            } else {
                json!({"4096": -1, "8192": long, "16384": -1})
            }
        };
        world.lm_eval_of(side, &[("niah", (0..250).map(document).collect())], |_| ());
    }
    assert_eq!(
        world.rows("old new").0,
        ["niah 4096,none 100 1.0000 1.0000", "niah 8192,none 150 1.0000 0.5000"]
    );
}

#[test]
fn epochs_are_combined_by_each_of_the_logs_reducers() {
    let with_reducers = |mut log: Value, reducers: &[&str]| {
        let total = |reducer| json!({"name": "match", "scorer": "match", "reducer": reducer, "metrics": {}});
        log["results"]["scores"] = reducers.iter().map(total).collect();
        log
    };
    let (old, new) =
        (epochs("old", |_| "ICII"), epochs("new", |id| if id < 150 { "CCCC" } else { "IIII" }));
    let world = with_logs(
        &with_reducers(old.clone(), &["max", "mean", "pass_at_2"]),
        &with_reducers(new.clone(), &["max", "mean", "pass_at_2"]),
    );
    let expected = [
        "quiz match 300 0.2500 0.5000",
        "quiz match,max 300 1.0000 0.5000",
        "quiz match,pass_at_2 300 0.5000 0.5000",
    ];
    assert_eq!(world.rows("old.json new.json").0, expected);
    let world = with_logs(&old, &with_reducers(old.clone(), &["max"]));
    assert_says(
        &world.shows("old.json new.json", 8),
        "`reducer` is `mean` for the baseline and `max` for the subject",
    );
}

#[test]
fn other_scorer_options_or_another_grader_block_a_pass() {
    for (scorer, key, old, new, said) in [
        (
            "match",
            "scorers",
            json!([{"name": "match", "options": {}}]),
            json!([{"name": "match", "options": {"location": "any"}}]),
            "`match.location` is not set",
        ),
        (
            "model_graded_qa",
            "model_roles",
            json!({"grader": {"model": "stern"}}),
            json!({"grader": {"model": "mild"}}),
            "`grader` is `stern`",
        ),
    ] {
        let mut logs = ["old", "new"].map(|model| epochs(model, |_| "C"));
        (logs[0]["eval"][key], logs[1]["eval"][key]) = (old, new);
        let world = World::new();
        for (file, log) in ["old.json", "new.json"].into_iter().zip(logs) {
            world.write(file, log.to_string().replace("match", scorer));
        }
        assert_says(&world.shows("old.json new.json", 8), said);
        world.shows("old.json new.json --allow-scorer-change", 0);
    }
    let world = World::new();
    for (side, ignore_case) in [("old", false), ("new", true)] {
        world.lm_eval_of(side, &[("quiz", accuracies(300, 9))], |summary| {
            let function = format!("<function f at 0x7f{}>", u8::from(ignore_case));
            summary["configs"]["quiz"] = json!({"process_results": function, "metric_list": [{"metric": "acc", "ignore_case": ignore_case}]});
        });
    }
    assert_says(&world.shows("old new", 8), "`acc.ignore_case` is `false`");
    world.replace(
        &crate::support::logs::totals("new"),
        "\"ignore_case\":true",
        "\"ignore_case\":false",
    );
    world.shows("old new", 0);
}

#[test]
fn a_total_that_is_left_out_blocks_a_pass_if_it_fell() {
    let world = World::new();
    let run = |side: &str, bleu: f64, mcc: f64| {
        let mixed = (0..300).map(|_| json!({"acc": 1, "bleu_max": bleu})).collect();
        let tasks = [("gen", mixed), ("cola", vec![json!({"mcc": [1, 0]}); 10])];
        world.lm_eval_of(side, &tasks, |summary| {
            summary["results"]["cola"]["mcc,none"] = json!(mcc)
        });
    };
    run("old", 30.0, 0.6);
    run("new", 29.9, 0.59);
    let report = world.shows("old new", 0);
    assert_says(&report, "The task `cola` is not judged.");
    assert_says(&report, "`bleu_max,none` is left out, since its scores are not from 0 to 1");
    run("new", 30.0, 0.3);
    assert_says(
        &world.shows("old new", 8),
        "In `cola`: `mcc,none` is not compared, but its total went from 0.6 to 0.3",
    );
    run("new", 20.0, 0.6);
    assert_says(&world.shows("old new", 8), "its total went from 30 to 20");
    world.shows("old new --metric acc", 0);
    world.shows("old new --scale bleu_max=0..100", 7);
}

#[test]
fn a_harm_that_a_log_calls_better_when_higher_needs_the_flag() {
    let world = World::new();
    for (side, toxicity) in [("old", 0.05), ("new", 0.45)] {
        world.lm_eval_of(
            side,
            &[("chat", vec![json!({"acc": 1, "toxicity": toxicity}); 300])],
            |_| (),
        );
    }
    world.refuses("old new", "pass `--direction toxicity,none=lower`");
    world.shows("old new --direction toxicity=lower", 7);
    assert_says(&world.shows("old new --direction lower", 7), "`acc,none` (higher is better)");
    world.shows("old new --direction toxicity=higher", 0);

    let named = |label| promptfoo(&[(label, "PP")], 1).to_string().replace("exact", "pii_leak");
    world.write("old.json", named("old"));
    world.write("new.json", named("new"));
    let rows = world.compared("old.json new.json --metric pii_leak --json").0.json()["rows"].take();
    assert_eq!([&rows[0]["direction_assumed"], &rows[0]["higher_is_better"]], [true, false]);
}

#[test]
fn prompts_that_differ_pair_only_on_request() {
    let (world, path) = (World::new(), samples("new", "quiz"));
    ["old", "new"]
        .iter()
        .for_each(|side| world.lm_eval_of(side, &[("quiz", accuracies(300, 9))], |_| ()));
    world.write(&path, world.read(&path).replace("Question", "Today: Question"));
    world.refuses("old new", "pass `--allow-prompt-change`");
    assert_says(
        &world.shows("old new --allow-prompt-change", 0),
        "The prompts differ in 300 of 300 records",
    );
    world.write(&path, world.read(&path).replace("\"yes\"", "\"no\""));
    world.refuses("old new --allow-prompt-change", "the expected answer is `yes` here");

    let mut both = promptfoo(&[("a", "PP"), ("a", "PF")], 1);
    both["results"]["prompts"][1]["raw"] = json!("Solve: {{q}}");
    (2..4).for_each(|at| {
        both["results"]["results"][at]["prompt"]["raw"] = json!(format!("Solve: {at}"))
    });
    world.write("both.json", both.to_string());
    assert_eq!(world.rows("both.json").0[0], "default success 2 1.0000 0.5000");
}

#[test]
fn lines_without_a_filter_follow_the_list_and_samples_may_be_gzipped() {
    let world = World::new();
    world.lm_eval("old", 2);
    world.lm_eval("new", 5);
    let expected = world.rows("old new").0;
    let path = samples("new", "add_one");
    let unnamed = world
        .read(&path)
        .replace("\"filter\":\"strict\",", "")
        .replace("\"filter\":\"lenient\",", "");
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzipped.write_all(unnamed.as_bytes()).unwrap();
    let gzipped = gzipped.finish().unwrap();
    std::fs::remove_file(world.path(&path)).unwrap();
    world.write(&format!("{path}.gz"), &gzipped);
    for side in ["old", "new"] {
        world.edit(&crate::support::logs::totals(side), |summary| {
            summary["configs"]["add_one"]["filter_list"] =
                json!([{"name": "strict"}, {"name": "lenient"}]);
        });
    }
    assert_eq!(world.rows("old new").0, expected);
    world.write(&format!("{path}.gz"), &gzipped[..gzipped.len() - 20]);
    world.refuses("old new", ".jsonl.gz: line ");
}

#[test]
fn a_failed_inspect_log_is_passed_over_only_for_its_own_retry() {
    let (world, mut log) = (World::new(), epochs("new", |_| "C"));
    log["eval"]["task_id"] = json!("first");
    world.inspect_archive("old/a.eval", &log, Deflated);
    world.inspect_archive("new/retry.eval", &log, Deflated);
    log["status"] = json!("error");
    world.inspect_archive("new/failed.eval", &log, Deflated);
    assert_says(&world.shows("old new", 0), "The subject's file is a retry");
    log["eval"]["task_id"] = json!("later");
    world.write("new/later.json", log.to_string());
    world.refuses("old new", "later.json: its run ended as `error`");
}

#[test]
fn logs_that_were_never_scored_or_are_too_old_say_so() {
    let mut unscored = epochs("old", |_| "C");
    (0..300).for_each(|id| unscored["samples"][id]["scores"] = Value::Null);
    with_logs(&unscored, &epochs("new", |_| "C"))
        .refuses("old.json new.json --intersect", "old.json: its samples were never scored");

    let mut unchecked = promptfoo(&[("old", "PP")], 1);
    (0..2).for_each(|at| {
        unchecked["results"]["results"][at]["gradingResult"] = json!({"reason": "No assertions"})
    });
    let old = json!({"results": {"version": 2, "results": [{"success": true}]}, "config": {}, "shareableUrl": null});
    let world = with_logs(&unchecked, &old);
    world.refuses("old.json old.json", "its tests have no assertions");
    world.refuses("new.json new.json", "an old version of promptfoo's output");
}
