//! A table's columns beside the score: further scores, settings, categories and ids.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::World;

const SIDES: &str = "old.csv new.csv";

/// A steady score, and one more column.
fn beside(column: &str, cell: impl Fn(usize, bool) -> String) -> World {
    World::with_tables(&format!("score,{column}"), 400, |id, is_subject| {
        format!("1,{}", cell(id, is_subject))
    })
}

fn with_lines(count: usize, row: impl Fn(usize, bool) -> Value) -> World {
    let world = World::new();
    for (file, is_subject) in [("old.jsonl", false), ("new.jsonl", true)] {
        world.write_lines(file, (0..count).map(|at| row(at, is_subject)));
    }
    world
}

#[test]
fn a_column_that_moved_blocks_until_the_metric_is_chosen() {
    for (column, old, new) in [
        ("politeness", "80", "40"),
        ("politeness", "40", "80"),
        ("accuracy_fr", "0.9", "0.5"),
        ("tone", "calm", "rude"),
    ] {
        let world = beside(column, |id, is_subject| {
            if is_subject && id % 2 == 0 { new } else { old }.to_owned()
        });
        assert_says(&world.shows(SIDES, 8), &format!("`{column}` is not compared"));
        world.shows(&format!("{SIDES} --metric score"), 0);
        world.run("anchors out --signer out/signer.pub --out trust").fails(2, "--allow columns");
    }
}

#[test]
fn a_column_that_one_side_lacks_blocks() {
    let world = beside("grounded", |_, _| "1".to_owned());
    world.replace("new.csv", "grounded", "grounded_2");
    assert_says(&world.shows(SIDES, 8), "has the column `grounded`");
}

#[test]
fn timings_token_counts_and_settings_block_nothing() {
    for column in [
        "latency_ms",
        "duration",
        "completion_tokens",
        "temperature",
        "seed",
        "model",
        "git_sha",
        "eval_count",
    ] {
        beside(column, |id, is_subject| (100 + id + 900 * usize::from(is_subject)).to_string())
            .shows(SIDES, 0);
    }
}

#[test]
fn a_column_of_a_few_categories_is_sliced_with_or_without_a_policy() {
    let world = World::with_tables("score,language", 3000, |id, is_subject| match id {
        ..20 => format!("{},sw", u8::from(!is_subject)),
        _ => format!("1,{}", ["en", "fr"][id % 2]),
    });
    assert_says(&world.shows(SIDES, 7), "language=sw");
    world.write("own.json", world.read("out/policy.json"));
    world.shows(&format!("{SIDES} --policy own.json"), 7);
    world.edit("own.json", |it| {
        drop(it.as_object_mut().unwrap().remove("expected_case_set_digest"))
    });
    world.shows(&format!("{SIDES} --policy own.json"), 7);
}

#[test]
fn a_collapsed_group_is_found_however_its_column_is_written() {
    type Cell = fn(usize, bool) -> Value;
    fn kind(at: usize) -> &'static str {
        if at < 20 { "rare" } else { "café" }
    }
    let cells: [(&str, Cell); 6] = [
        ("is_adversarial", |at, _| json!(at < 20)),
        ("tags", |at, _| json!([kind(at), "all"])),
        ("category", |at, is_subject| {
            json!(if is_subject && at == 99 { "Café" } else { kind(at) })
        }),
        ("category", |at, is_subject| {
            json!(kind(at).replace('é', if is_subject { "e" } else { "é" }))
        }),
        ("category", |at, is_subject| json!(is_subject.then(|| kind(at)))),
        ("source", |at, _| json!(format!("/home/ada/{}.json", kind(at)))),
    ];
    for (column, cell) in cells {
        let world = with_lines(
            3000,
            |at, is_subject| json!({"id": at, "score": u8::from(!is_subject || at >= 20), "half": at % 2 + 5, column: cell(at, is_subject)}),
        );
        // A slice that the signer names hides no other.
        assert!(!world.shows("old.jsonl new.jsonl --slice-by half", 7).contains("/home/ada"));
    }
}

#[test]
fn a_result_inside_a_structure_or_a_sentence_is_checked_too() {
    type Cell = fn(usize, bool) -> Value;
    let cells: [Cell; 5] = [
        |at, is_good| json!([{"name": "tone", "ok": is_good, "why": format!("because {at}")}]),
        |at, is_good| json!(json!({"ok": is_good, "why": format!("because {at}")}).to_string()),
        |at, is_good| json!(format!("{}: because {at}", if is_good { "PASS" } else { "FAIL" })),
        |at, is_good| json!(format!("{}/{}", if is_good { at + 9 } else { 1 }, at + 9)),
        |_, is_good| json!(if is_good { "correct" } else { "incorrect" }),
    ];
    for cell in cells {
        for (has_fallen, status) in [(true, 8), (false, 0)] {
            let world = with_lines(
                400,
                |at, is_subject| json!({"id": at, "score": 1, "review": cell(at, !(has_fallen && is_subject && at % 2 == 0))}),
            );
            world.shows("old.jsonl new.jsonl", status);
        }
    }
    let better = beside("review", |id, is_subject| {
        if is_subject || id % 2 == 0 { "correct" } else { "incorrect" }.to_owned()
    });
    better.shows(SIDES, 0);
}

#[test]
fn a_policy_that_pinned_the_records_without_their_categories_still_fits() {
    let plain = World::with_tables("score", 400, |_, _| "1".to_owned());
    plain.shows(SIDES, 0);
    let world = beside("language", |id, _| ["en", "fr"][id % 2].to_owned());
    world.write("own.json", plain.read("out/policy.json"));
    world.shows(&format!("{SIDES} --policy own.json"), 0);
}

#[test]
fn a_further_id_names_clusters() {
    for column in ["conversation_id", "docId", "session"] {
        let world = beside(column, |id, _| format!("c{}", id / 40));
        assert_eq!(world.compare_scores("", 8)["rows"][0]["units"], 10, "{column}");
        world.shows(&format!("{SIDES} --cluster-by id"), 0);
        world.run("anchors out --signer out/signer.pub --out trust").fails(2, "--allow clusters");
    }
}

#[test]
fn a_few_dense_scores_cannot_rule_out_a_rare_collapse() {
    let similar = |count| World::with_tables("similarity", count, |id, _| format!("0.9{}", id % 7));
    assert_eq!(similar(50).compare_scores("", 8)["rows"][0]["reasons"], json!(["not_ruled_out"]));
    similar(400).shows(SIDES, 0);
}

#[test]
fn one_file_twice_is_no_comparison_and_equal_results_are_one() {
    let world = World::with_tables("score", 400, |id, _| (id % 2).to_string());
    world.shows("old.csv ./old.csv", 8);
    world.shows(SIDES, 0);
}

#[test]
fn the_overall_verdict_is_adjusted_for_the_number_of_subjects() {
    // 18 lost and 7 gained is a regression alone, at a one-sided p of 0.02.
    let world = World::with_scores(&[(18, "1", "0", ""), (7, "0", "1", ""), (275, "1", "1", "")]);
    world.shows(SIDES, 7);
    let alone = world.read("out/evidence/manifest.json");
    ["b.csv", "c.csv"].iter().for_each(|name| world.write(name, world.read("old.csv")));
    world.shows(&format!("{SIDES} b.csv c.csv"), 8);
    assert_eq!(world.run("report out/new --json").json()["assessment"]["verdict"], "regression");
    assert_eq!(world.read("out/new/evidence/manifest.json"), alone);
}
