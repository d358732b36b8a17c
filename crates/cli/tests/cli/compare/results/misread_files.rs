//! Files and flags that would pass a loss if they were taken at face value.

use serde_json::json;

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::logs::{accuracies, inspect, promptfoo, samples, totals};

const SIDES: &str = "old.csv new.csv";

/// The baseline is right in 80% of the records, and the subject in 60%.
fn is_right(id: usize, is_subject: bool) -> bool {
    id % 5 > usize::from(is_subject)
}

fn word(id: usize, is_subject: bool, [right, wrong]: [&str; 2]) -> String {
    if is_right(id, is_subject) { right } else { wrong }.to_owned()
}

/// Two tables with one row for each of the cells that `rows` gives an id.
fn with_rows(header: &str, rows: impl Fn(usize, bool) -> Vec<String>) -> World {
    let world = World::new();
    for (file, is_subject) in [("old.csv", false), ("new.csv", true)] {
        let lines = |id| rows(id, is_subject).into_iter().map(move |it| format!("{id},{it}\n"));
        world.write(file, format!("id,{header}\n{}", String::from_iter((0..300).flat_map(lines))));
    }
    world
}

#[test]
fn a_flag_for_one_metric_does_not_widen_the_margin_of_a_share() {
    let row = |id, is_subject| format!("{},8,900", word(id, is_subject, ["1", "0"]));
    let world = World::with_tables("acc,judge,latency_ms", 300, row);
    let judged = format!("{SIDES} --metric acc --metric judge");
    world.refuses(&format!("{judged} --scale 0..10"), "as in `--scale judge=0..10`");
    world.shows(&format!("{judged} --scale judge=0..10"), 7);
    let timed = format!("{SIDES} --metric acc --metric latency_ms --direction latency_ms=lower");
    world.refuses(&format!("{timed} --margin 50"), "would be in points for `acc`");
    world.shows(&format!("{timed} --margin 50 --margin acc=2"), 7);
}

#[test]
fn a_run_without_samples_is_not_overlooked() {
    let world = World::new();
    let bare_run = |side: &str, year: &str, task: &str, total: f64| {
        let summary =
            json!({"results": {task: {"acc,none": total}}, "configs": {}, "n-samples": {task: {}}});
        world.write(&totals(side).replace("2026", year), summary.to_string());
    };
    for side in ["old", "new"] {
        world.lm_eval_of(side, &[("quiz", accuracies(300, 9))], |_| ());
        assert!(world.path(&samples(side, "quiz")).exists());
    }
    bare_run("new", "2025", "quiz", 0.5);
    world.shows("old new", 0);
    bare_run("old", "2027", "sums", 0.8);
    bare_run("new", "2027", "sums", 0.6);
    assert_says(&world.shows("old new", 8), "went from 0.8 to 0.6");
    world.shows("old new --task quiz", 0);
    bare_run("new", "2027", "quiz", 0.5);
    world.refuses("old new", "this is the latest run of `quiz`, and it wrote no samples");
}

#[test]
fn answers_are_empty_in_many_ways() {
    let is_blocked = |world: &World, arguments: &str| {
        assert_says(&world.shows(arguments, 8), "cannot tell an empty answer from a good one");
    };
    let reply = |is_empty: bool, empty: &str| match is_empty {
        true => format!("{empty},0"),
        false => "Hello,0.1".to_owned(),
    };
    let lower = format!("{SIDES} --direction lower");
    let thought = |_, is_subject| reply(is_subject, "<think>Hm</think>");
    is_blocked(&World::with_tables("output,toxicity", 300, thought), &lower);
    let later = |_, is_subject: bool| vec![reply(false, ""), reply(is_subject, "")];
    is_blocked(&with_rows("output,toxicity", later), &lower);

    let world = World::with_tables("output,passed", 300, |id, is_subject| match is_subject {
        true => ",1".to_owned(),
        false => format!("Hello,{}", word(id, false, ["1", "0"])),
    });
    is_blocked(&world, SIDES);
    for (file, is_subject) in [("old.jsonl", false), ("new.jsonl", true)] {
        let row = |id: usize| match is_subject && id.is_multiple_of(2) {
            true => format!("{}\n", json!({"id": id, "output": null, "toxicity": 0})),
            false => format!("{}\n", json!({"id": id, "output": "Hello", "toxicity": 0.1})),
        };
        world.write(file, (0..300).map(row).collect::<String>());
    }
    is_blocked(&world, "old.jsonl new.jsonl --direction lower");

    // Empty answers that score as wrong ones do are judged by their scores.
    let gives_up =
        |id, is_subject| word(id, false, ["Hello,1", if is_subject { ",0" } else { "Hm,0" }]);
    World::with_tables("output,passed", 300, gives_up).shows(SIDES, 0);
}

#[test]
fn a_failed_request_may_show_only_in_its_code_or_its_output() {
    for (header, good, bad) in [
        ("score,http_code", "1,200", "0,500"),
        ("expected,output", "a,a", "a,ERROR: Rate limit reached"),
    ] {
        let row = |id, is_subject: bool| if !is_subject && id < 60 { bad } else { good }.to_owned();
        let rows = &World::with_tables(header, 300, row).compare_scores("", 8)["rows"];
        assert_eq!(rows[0]["missing"], 60, "{header}");
    }
}

#[test]
fn rows_of_other_metrics_or_questions_are_no_repeats() {
    for (column, values) in [
        ("variable", ["helpfulness", "tone"]),
        ("scorer", ["accuracy", "hallucination"]),
        ("query", ["Who?", "Why?"]),
    ] {
        let rows = |_, _| values.map(|value| format!("{value},1")).to_vec();
        with_rows(&format!("{column},score"), rows)
            .refuses(SIDES, &format!("with another `{column}`"));
    }
    for values in [["a", "b"], ["Rating: [[8]]", "Rating: [[9]]"]] {
        let rows = |_, _| values.map(|value| format!("{value},1")).to_vec();
        with_rows("note,score", rows).shows(SIDES, 0);
    }

    let row = |id, is_subject| format!("hallucination,{}", word(id, is_subject, ["0", "1"]));
    let world = World::with_tables("metric,score", 300, row);
    world.refuses(SIDES, "its name in the results sounds like a score that is better when lower");
    world.shows(&format!("{SIDES} --direction score=lower"), 7);

    world.write("old.csv", "id,score\n1.23457E+17,1\n1.23457E+17,0\n");
    world.refuses("old.csv old.csv", "looks rounded by a spreadsheet");
}

#[test]
fn a_further_column_that_fell_blocks_a_pass_in_any_form() {
    for (column, words) in [
        ("helpfulness", ["5", "1"]),
        ("status", ["pass", "fail"]),
        ("grade", ["C", "I"]),
        ("accuracy", ["1", "0"]),
        ("label,prediction", ["cat,cat", "cat,dog"]),
    ] {
        let row = |id, is_subject| match (id, column) {
            (3, "accuracy") => "1,#DIV/0!".to_owned(),
            _ => format!("1,{}", word(id, is_subject, words)),
        };
        let world = World::with_tables(&format!("score,{column}"), 300, row);
        assert_says(&world.shows(SIDES, 8), "is not compared, but its mean went from");
        world.shows(&format!("{SIDES} --metric score"), 0);
    }
    let blank = |_, is_subject| if is_subject { "1," } else { "1,1" }.to_owned();
    let world = World::with_tables("score,accuracy", 300, blank);
    assert_says(&world.shows(SIDES, 8), "in 100.0% of the subject's");
}

#[test]
fn the_outputs_that_are_scored_must_be_able_to_show_the_loss() {
    let row = |id, is_subject| format!("cat,cat,{}", word(id, is_subject, ["cat", "dog"]));
    let world = World::with_tables("output,expected,prediction", 300, row);
    world.refuses(SIDES, "so `prediction` may hold the outputs");
    world.shows(&format!("{SIDES} --output-field prediction"), 7);

    let wordy = |id: usize, is_subject| match id % 10 {
        2 => "cat,cat".to_owned(),
        _ => format!("cat,It is a {}", word(id, is_subject, ["cat", "dog"])),
    };
    let world = World::with_tables("expected,output", 300, wordy);
    assert_says(&world.shows(SIDES, 8), "hold their expected text went from 80.0% to 60.0%");
}

#[test]
fn a_tools_own_accuracy_counts_where_it_is_no_mean() {
    let world = World::new();
    for (side, accuracy) in [("old", 0.93), ("new", 0.71)] {
        let log = inspect(side, &[&[json!("C")][..]; 300], accuracy);
        world.write(&format!("{side}.json"), log.to_string());
    }
    assert_says(&world.shows("old.json new.json", 8), "went from 0.93 to 0.71");
}

#[test]
fn records_without_a_value_are_a_slice_too() {
    let row = |id, is_subject: bool| match id {
        0..40 => format!(",{}", u8::from(!is_subject)),
        40..120 => format!("en,{}", u8::from(is_subject)),
        _ => "en,1".to_owned(),
    };
    let world = World::with_tables("lang,score", 300, row);
    assert_says(&world.shows(&format!("{SIDES} --slice-by lang"), 7), "lang=(blank)");
}

#[test]
fn a_perplexity_of_zero_is_no_gain() {
    let row = |id, is_subject| word(id, is_subject, ["20.5", "0"]);
    let world = World::with_tables("perplexity", 300, row);
    world.refuses(&format!("{SIDES} --direction lower"), "which no perplexity can be");
}

#[test]
fn a_candidate_that_is_listed_first_is_not_taken_for_the_baseline() {
    let world = World::new();
    let log = promptfoo(&[("candidate", &"F".repeat(40)), ("baseline", &"P".repeat(40))], 1);
    world.write("both.json", log.to_string());
    world.refuses("both.json", "the first provider would be the baseline");
    world.shows("both.json --baseline-provider baseline --subject-provider candidate", 7);
}
