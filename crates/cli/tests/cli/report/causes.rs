//! What a pass needs beyond its interval, and reports that show the cause.

use serde_json::json;

use crate::compare::results::logs::assert_says;
use crate::support::World;

const SIDES: &str = "old.csv new.csv";

#[test]
fn a_baseline_with_nothing_to_lose_cannot_pass_and_the_cause_is_named() {
    for (output, finish, cause) in
        [("", "stop", "Its answers are empty"), (" yes", "stop", "`--metric normalized_match`")]
    {
        let world = World::with_tables("expected,output,finish_reason", 300, |_, _| {
            format!("yes,{output},{finish}")
        });
        let report = world.shows(SIDES, 8);
        assert_says(&report, "inconclusive: no loss could show");
        assert_says(&report, cause);
    }
    let cut = World::with_tables("expected,output,finish_reason", 300, |_, _| {
        "yes,so far,length".to_owned()
    });
    assert_says(&cut.shows(SIDES, 8), "every answer was cut off and wrong on both sides");
    // One lucky record changes nothing, unless the subject shows that the scoring works.
    World::with_scores(&[(1, "1", "0", ""), (999, "0", "0", "")]).compare_scores("", 8);
    World::with_scores(&[(1, "1", "1", ""), (999, "0", "1", "")]).compare_scores("", 0);
    World::with_scores(&[(300, "1", "1", "")]).compare_scores("--direction lower", 8);
}

#[test]
fn a_slice_whose_whole_interval_is_past_the_margin_blocks_a_pass() {
    let world = World::with_tables("lang,score", 2000, |id, is_subject| match id < 10 {
        true => format!("hindi,{}", !is_subject),
        false => format!("other{},true", id % 49),
    });
    let report = world.shows("old.csv new.csv --slice-by lang --junit r.xml", 8);
    assert!(report.starts_with("INCONCLUSIVE  On `score` for `lang=hindi`"), "{report}");
    assert!(world.read("r.xml").contains(r#"failures="0" errors="1""#));
}

#[test]
fn records_that_ask_the_same_are_one_cluster() {
    let units = |world: &World, flags, status| {
        world.compare_scores(flags, status)["rows"][0]["units"].take()
    };
    let repeated =
        World::with_tables("prompt,score", 1000, |id, _| format!("question {},1", id / 10));
    assert_eq!([units(&repeated, "", 8), units(&repeated, "--cluster-by id", 0)], [100, 1000]);
    let passages = World::with_tables("prompt,context,score", 1000, |id, _| {
        format!("question {},{id},1", id / 10)
    });
    assert_eq!(units(&passages, "", 0), 1000);
    let questions = World::with_tables("prompt,score", 1000, |id, _| format!("Why {}?,1", id % 3));
    assert_eq!(units(&questions, "", 8), 3);
    let templates = World::with_tables("prompt,score", 1000, |id, _| format!("style {},1", id % 3));
    assert_eq!([units(&templates, "", 8), units(&templates, "--cluster-by id", 0)], [3, 1000]);
}

#[test]
fn a_collapse_is_shown_although_no_score_changed() {
    let world = World::with_tables("prompt,output,score", 300, |id, is_subject| match is_subject {
        true => format!("Say {id},I cannot help.,1"),
        false => format!("Say {id},{id},1"),
    });
    let report = world.shows("old.csv new.csv --markdown r.md", 0);
    assert_says(
        &report,
        "The subject gave one answer, `I cannot help.`, to 300 of 300 different prompts.",
    );
    assert_says(&report, "mean length 2 → 14 characters; empty 0 → 0; cut off 0 → 0");
    assert_says(&world.read("r.md"), "to 300 of 300 different prompts");
    let page = world.read("out/report.html");
    assert_says(&page, "<dt>data</dt><dd class=\"value\">300 records from tables</dd>");
    assert!(page.find("id=\"changes\"").unwrap() < page.find("sha256:").unwrap());
}

#[test]
fn the_worst_lines_show_where_two_answers_part() {
    let world = World::with_tables("output,score", 10, |_, is_subject| {
        format!(
            "Let us think about this step by step: the answer is {},{}",
            41 + u8::from(is_subject),
            !is_subject
        )
    });
    assert_says(&world.shows(SIDES, 7), "was \"…wer is 41\", now \"…wer is 42\"");
}

#[test]
fn an_f1_sees_the_characters_of_a_script_without_spaces() {
    let world = World::with_tables("expected,output", 40, |_, is_subject| {
        format!("今天天气很好,{}", if is_subject { "今天下雨" } else { "今天天气不错" })
    });
    let row = world.compare_scores("--metric token_f1", 7)["rows"][0].take();
    let [old, new] = ["baseline_mean", "subject_mean"].map(|it| row[it].as_f64().unwrap());
    assert!((old - 4.0 / 6.0).abs() < 1e-9 && (new - 0.4).abs() < 1e-9, "{row}");
}

#[test]
fn no_interval_is_impossible_and_one_that_includes_zero_beside_a_regression_is_explained() {
    let world = World::with_tables("loss", 3, |id, is_subject| {
        if is_subject || id > 0 { "0.01" } else { "9" }.to_owned()
    });
    let row = world.compare_scores("--direction lower", 8)["rows"][0].take();
    assert_eq!(row["lower"], json!(-row["baseline_mean"].as_f64().unwrap()));

    let world = World::with_scores(&[(8, "0.9", "0.6", ""), (32, "0.9", "0.9", "")]);
    assert_says(&world.shows(SIDES, 7), "includes zero because it allows for a gain");
}

#[test]
fn unrelated_comparisons_in_one_folder_are_no_tasks_of_one_subject() {
    let world = World::with_scores(&[(600, "1", "1", ""), (1, "1", "0", "")]);
    world.run("compare old.csv new.csv --out all/one").exits(0);
    world.run("compare new.csv old.csv --out all/other").exits(0);
    world
        .run("report all")
        .fails(2, "all: it holds 2 comparisons that are not of one baseline and one subject");
}
