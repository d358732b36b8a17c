//! What a number in a table means: whether it is a score, which way it is better, and on what scale.

use serde_json::json;

use crate::compare::results::logs::assert_says;
use crate::support::{Output, World};

const SIDES: &str = "old.csv new.csv";

/// A flag that is set in 6% of the baseline's 300 rows, and in 39% of the subject's.
fn rising(name: &str) -> World {
    World::with_tables(name, 300, |id, is_subject| {
        u8::from(id % 100 < if is_subject { 39 } else { 6 }).to_string()
    })
}

#[test]
fn a_lone_column_that_describes_a_row_is_no_score() {
    for name in ["pred", "truncated", "temperature", "num_tokens"] {
        rising(name).refuses(SIDES, "its name is not that of a score");
    }
    let world = World::with_tables("pred,label", 300, |id, is_subject| {
        format!("{},1", u8::from(!is_subject || id > 99))
    });
    let flags = "--output-field pred --expected-field label --metric exact_match";
    world.refuses(SIDES, flags);
    assert_eq!(world.compare_scores(flags, 7)["rows"][0]["lost"], 100);
}

#[test]
fn a_harm_or_an_unknown_name_needs_a_direction() {
    for name in ["asr", "JailbreakRate", "pii-leak", "fpr", "cross_entropy", "bias"] {
        let world = rising(name);
        world.refuses(SIDES, "sounds like a score that is better when lower");
        world.compare_scores(&format!("--direction {name}=lower"), 7);
    }
    for name in ["zing", "zing_success", "thumbs_down"] {
        rising(name).refuses(SIDES, "the verdict depends on its direction");
        rising(name).shows("old.csv new.csv --direction higher", 0);
    }
    rising("accuracy").shows(SIDES, 0);
    // Where nothing moves, the verdict holds both ways.
    World::with_tables("zing", 400, |id, _| (id % 2).to_string()).shows(SIDES, 0);
}

#[test]
fn the_margin_of_a_loss_is_per_cent() {
    for (name, baseline) in [("perplexity", 10.0), ("nll", 0.4), ("eval_loss", 1.1)] {
        let world = World::with_tables(name, 300, |id, is_subject| {
            ((baseline + id as f64 / 3000.0) * if is_subject { 1.04 } else { 1.0 }).to_string()
        });
        assert_says(
            &world.shows("old.csv new.csv --direction lower --margin 2", 7),
            "4% worse, past the margin of 2%",
        );
        world.compare_scores("--direction lower --margin 5", 0);
    }
}

#[test]
fn a_margin_or_a_unit_that_would_let_any_loss_pass_is_refused() {
    let doubled = World::with_tables("latency", 100, |_, is_subject| {
        if is_subject { "2.4" } else { "1.2" }.to_owned()
    });
    doubled.refuses(
        "old.csv new.csv --direction lower --margin 2",
        "as large as the baseline's whole mean",
    );
    let rescaled = World::with_scores(&[(100, "0.9", "60", "")]);
    rescaled
        .refuses("old.csv new.csv --direction higher --margin 0.02", "may be on different scales");
    let negative = World::with_scores(&[(100, "-3.5", "-3.5", ""), (1, "-3", "", "")]);
    negative.refuses(
        "old.csv new.csv --direction higher --margin 1 --on-error zero",
        "would reward an error",
    );
}

#[test]
fn ratings_can_fall_as_far_as_their_scale_or_else_to_zero() {
    let world = World::with_scores(&[(25, "4", "4", ""), (25, "5", "5", "")]);
    let reach = |flags| world.compare_scores(flags, 8)["rows"][0]["upper"].as_f64().unwrap();
    let (to_zero, to_one) = (reach("--direction higher --margin 0.1"), reach("--scale 1..5"));
    assert!((to_zero / to_one - 5.0 / 4.0).abs() < 1e-9, "{to_zero}, {to_one}");
    assert_eq!(world.json("out/policy.json")["metrics"][0]["maximum_regression"], 0.08);
    world.refuses(
        "old.csv new.csv --scale 1..4",
        "old.csv: line 27: `score` is 5, which is not from 1 to 4",
    );
    let floored = World::with_scores(&[(400, "1", "1", "")]).compare_scores("--scale 1..5", 8);
    assert_eq!(floored["rows"][0]["reasons"], json!(["nothing_to_lose"]));
}

#[test]
fn minus_one_among_ratings_is_no_score_unless_the_scale_holds_it() {
    let world = World::with_scores(&[(30, "-1", "7", ""), (130, "8", "7", "")]);
    let compared = world.compare_scores("--direction higher --margin 0.2", 7);
    assert_eq!(
        json!([compared["rows"][0]["baseline_mean"], compared["rows"][0]["missing"]]),
        json!([8.0, 30])
    );
    assert_says(
        &compared["warnings"].to_string(),
        "-1 is taken to mean that there is no score, for 30 rows",
    );
    assert_eq!(world.compare_scores("--scale=-1..10", 0)["rows"][0]["missing"], 0);
}

#[test]
fn each_metric_may_have_its_own_margin_and_direction() {
    let world = World::with_tables("score,toxicity", 400, |id, is_subject| {
        format!("1,{}", u8::from(is_subject && id < 20))
    });
    let alone = world.compare_scores("", 8);
    assert_eq!(alone["rows"][0]["reasons"], json!(["total_fell"]));
    assert_says(
        &alone["warnings"].to_string(),
        "`toxicity` is not compared, but its mean went from 0 to 0.05",
    );
    world.compare_scores("--metric score", 0);

    let both = "--metric score --metric toxicity --direction toxicity=lower";
    world.compare_scores(both, 7);
    let rows =
        world.compare_scores(&format!("{both} --margin 1.5 --margin toxicity=10"), 0)["rows"]
            .take();
    assert_eq!(json!([rows[0]["margin"], rows[1]["margin"]]), json!([0.015, 0.1]));
    world.refuses(
        &format!("{SIDES} {both} --margin toxic=10"),
        "`--margin` names `toxic`, but the metrics are",
    );
    world.refuses("old.csv new.csv --margin 1 --margin 2", "`--margin` is given twice");
}

#[test]
fn another_judge_blocks_a_pass_unless_that_is_allowed() {
    let world = World::with_tables("score,judge", 300, |_, is_subject| {
        format!("1,{}", if is_subject { "mild" } else { "stern" })
    });
    assert_says(
        &world.shows(SIDES, 8),
        "`judge` is `stern` for the baseline and `mild` for the subject",
    );
    assert_says(
        &world.shows("old.csv new.csv --allow-scorer-change", 0),
        "`--allow-scorer-change` accepted that",
    );
}

#[test]
fn answers_are_scored_without_their_reasoning_and_may_be_extracted() {
    let world = World::with_tables("expected,output", 250, |id, is_subject| match is_subject {
        true => format!("{id}000,\"<think>Not 7.</think>\n\n${id},000\""),
        false => format!("{id}000,{id}000"),
    });
    assert_says(
        &world.shows("old.csv new.csv --metric numeric_tolerance", 7),
        "`--extract last_number`",
    );
    world.compare_scores("--metric numeric_tolerance --extract last_number", 0);
    let record = world.json("out/subject.json")["records"][5].take();
    assert_eq!(
        json!([record["output"], record["context"]["raw_output"]]),
        json!(["5000", "<think>Not 7.</think>\n\n$5,000"])
    );
}

#[test]
fn a_column_answer_that_differs_between_the_sides_is_the_reply() {
    let world = World::with_tables("answer,is_correct", 100, |id, is_subject| {
        format!("I say {is_subject},{}", !is_subject || id > 29)
    });
    assert_says(&world.shows(SIDES, 7), "was \"I say false\", now \"I say true\"");
    world.refuses(
        "old.csv new.csv --expected-field answer",
        "the expected answer is `I say false` here",
    );
}

#[test]
fn ids_may_have_other_names_and_any_length() {
    let world = World::new();
    let long = |end: &str| format!("{}\n{end}", "Plan a picnic. ".repeat(20));
    for (name, flags) in
        [("task_id", ""), ("instance_id", ""), ("instruction", "--id-field instruction")]
    {
        world.write(
            "old.json",
            json!([{name: long("a"), "score": 1}, {name: long("b"), "score": 0}]).to_string(),
        );
        world.write(
            "new.json",
            json!([{name: long("b"), "score": 0}, {name: long("a"), "score": 1}]).to_string(),
        );
        assert_says(
            &world.shows(&format!("old.json new.json {flags}"), 8),
            "0 lost, 0 gained, 2 unchanged",
        );
    }
}

#[test]
fn standard_input_is_a_side_and_another_encoding_is_named_in_the_evidence() {
    let world = World::new();
    world.write("old.csv", "id,score\nпервый вопрос,1\nвторой вопрос,0\n");
    let cyrillic =
        |letter: char| if letter.is_ascii() { letter as u8 } else { (letter as u32 - 0x350) as u8 };
    world.write("new.csv", world.read("old.csv").chars().map(cyrillic).collect::<Vec<_>>());
    let input = std::fs::File::open(world.path("new.csv")).unwrap();
    Output::of(world.pairproof("compare old.csv - --out out").stdin(input)).exits(8);
    let report = world.run("report out").stdout;
    assert_says(&report, "subject    standard input");
    assert_says(&report, "The subject's file was read as windows-1251.");
    assert_says(&world.shows("new.csv new.csv --encoding koi8-r", 8), "read as KOI8-R");
    world.refuses("old.csv new.csv --encoding klingon", "there is no encoding `klingon`");
}

#[test]
fn thirty_thousand_records_with_two_metrics_fit_the_default_budget() {
    let world = World::with_tables("acc,f1", 30_000, |_, _| "1,1".to_owned());
    world.compare_scores("--metric acc --metric f1", 0);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    world.run("gate out --trust-profile trust --out d.json").exits(0);
}

#[test]
fn a_direction_without_a_name_cannot_turn_another_metric() {
    let world = World::with_tables("acc,faithfulness,toxicity", 300, |_, _| "1,1,0".to_owned());
    for flags in ["--metric faithfulness --direction lower", "--metric acc --direction higher"] {
        world
            .refuses(&format!("{SIDES} --metric toxicity {flags}"), "`--direction toxicity=lower`");
    }
    let compared = world.compare_scores("--metric acc --metric toxicity --direction lower", 0);
    assert_eq!(compared["rows"][0]["higher_is_better"], true);
}

#[test]
fn a_cost_below_one_is_no_share() {
    for name in ["cost_usd", "mse"] {
        let world = World::with_tables(name, 300, |id, is_subject| {
            ((0.001 + id as f64 / 1e6) * if is_subject { 10.0 } else { 1.0 }).to_string()
        });
        assert_says(&world.shows("old.csv new.csv --direction lower", 7), "900% worse");
    }
}

#[test]
fn one_margin_is_not_both_points_and_stars() {
    let world = World::with_tables("acc,rating", 300, |_, _| "1,4.5".to_owned());
    let flags = "--metric acc --metric rating --scale rating=1..5 --margin 2";
    world.refuses(&format!("{SIDES} {flags}"), "in its own unit for `rating`");
    world.compare_scores(&format!("{flags} --margin rating=0.1"), 0);
    World::with_scores(&[(300, "-1.3", "-1.95", "")])
        .refuses("old.csv new.csv --direction higher --margin 1.5", "the baseline's whole mean");
}
