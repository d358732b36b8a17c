//! Losses that the compared scores do not show.

use serde_json::json;

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::logs::{accuracies, inspect, promptfoo, samples};

const SIDES: &str = "old.csv new.csv";

#[test]
fn a_table_does_not_pass_while_its_other_scores_or_its_answers_got_worse() {
    let fallen = |id: usize, is_subject: bool| u8::from(!is_subject || id.is_multiple_of(2));
    let world =
        World::with_tables("score,faithfulness", 300, |id, it| format!("1,{}", fallen(id, it)));
    assert_says(
        &world.shows(SIDES, 8),
        "`faithfulness` is not compared, but its mean went from 1 to 0.5",
    );

    let world = World::with_tables("success,expected,output", 300, |id, it| {
        format!("1,1,{}", fallen(id, it))
    });
    assert_says(&world.shows(SIDES, 8), "hold their expected text went from 100.0% to 50.0%");
    world.compare_scores("--metric success", 0);

    let wordy = |id, is_subject| format!("1,{id},{}{id}", if is_subject { "It is " } else { "" });
    World::with_tables("score,expected,output", 300, wordy).compare_scores("", 0);

    for (file, is_subject) in [("old.jsonl", false), ("new.jsonl", true)] {
        let row = |id| {
            format!(
                "{}\n",
                json!({"id": id, "score": 1, "metrics": {"acc": fallen(id, is_subject)}})
            )
        };
        world.write(file, (0..300).map(row).collect::<String>());
    }
    assert_says(&world.shows("old.jsonl new.jsonl", 8), "`metrics.acc` is not compared");
}

#[test]
fn a_failed_request_is_no_score_of_zero_under_any_usual_name() {
    let table = |column: &str, good: &str, bad: &str| {
        World::with_tables(&format!("score,{column}"), 300, |id, is_subject| match is_subject {
            false if id < 120 => format!("0,{bad}"),
            true if id >= 250 => format!("0,{good}"),
            _ => format!("1,{good}"),
        })
    };
    for (column, good, bad) in [
        ("judge_error", "", "no grade"),
        ("error_type", "", "RateLimitError"),
        ("status", "ok", "timeout"),
        ("status", "ok", "ERROR: 500"),
        ("status_code", "200", "503"),
    ] {
        assert_eq!(
            table(column, good, bad).compare_scores("", 7)["rows"][0]["missing"],
            120,
            "{bad}"
        );
    }
    for (column, good, bad) in [("error_type", "", "arithmetic"), ("status", "pass", "timeout")] {
        assert_eq!(
            table(column, good, bad).compare_scores("--metric score", 0)["rows"][0]["missing"],
            0,
            "{bad}"
        );
    }
}

#[test]
fn empty_answers_do_not_pass_for_harmless_ones() {
    let world = World::with_tables("output,toxicity", 300, |id, is_subject| match is_subject {
        true => ",0".to_owned(),
        false => format!("Reply {id},{}", u8::from(id < 30)),
    });
    assert_eq!(
        world.compare_scores("--direction lower", 8)["rows"][0]["reasons"],
        json!(["empty_answers"])
    );
    World::with_tables("output,expected", 300, |_, _| ",".to_owned()).compare_scores("", 8);
}

#[test]
fn samples_of_one_problem_are_one_unit_whatever_the_columns_are_called() {
    for column in ["query", "question_id", "task_id"] {
        let world =
            World::with_tables(&format!("{column},score"), 1000, |id, _| format!("q{},1", id / 10));
        assert_eq!(world.compare_scores("", 8)["rows"][0]["units"], 100, "{column}");
    }
    let world = World::new();
    world.write("old.csv", "task_id,sample_id,passed\na,0,1\na,1,1\nb,0,0\nb,1,1\n");
    world.refuses("old.csv old.csv", "with another `task_id`");
}

#[test]
fn a_tools_further_totals_and_graders_count() {
    let world = World::new();
    let right = [json!("C")];
    let compare = |edit: &dyn Fn(&mut serde_json::Value, bool), status| {
        for (side, is_subject) in [("old", false), ("new", true)] {
            let mut log = inspect(side, &[&right[..]; 300], 1.0);
            edit(&mut log, is_subject);
            world.write(&format!("{side}.json"), log.to_string());
        }
        world.shows("old.json new.json", status)
    };
    let f1 = |log: &mut serde_json::Value, is_subject: bool| {
        log["results"]["scores"][0]["metrics"]["macro_f1"] =
            json!({"value": if is_subject { 0.4 } else { 0.9 }});
    };
    assert_says(&compare(&f1, 8), "`match: macro_f1` is not compared");
    let judge = |log: &mut serde_json::Value, is_subject: bool| {
        log["eval"]["model_roles"] = json!({"judge": {"model": is_subject.to_string()}});
    };
    compare(&judge, 0);
    let custom = |log: &mut serde_json::Value, is_subject: bool| {
        judge(log, is_subject);
        *log = serde_json::from_str(&log.to_string().replace("match", "quality")).unwrap();
    };
    assert_says(&compare(&custom, 8), "scored differently: `judge`");

    for (side, derived) in [("old", 0.9), ("new", 0.3)] {
        let mut log = promptfoo(&[(side, &"P".repeat(300))], 1);
        log["results"]["prompts"][0]["metrics"]["namedScores"]["f1_score"] = json!(derived);
        world.write(&format!("{side}.json"), log.to_string());
    }
    assert_says(&world.shows("old.json new.json", 8), "`f1_score` is not compared");
}

#[test]
fn a_total_that_is_lost_or_a_bias_that_moves_blocks_a_pass() {
    for (name, old, new, status) in [
        ("bleu,none", json!(30), json!(null), 8),
        ("bias_score,none", json!(0.01), json!(-0.4), 8),
        ("bias_score,none", json!(-0.4), json!(-0.01), 8),
        ("bias_score,none", json!(-0.4), json!(-0.399), 0),
    ] {
        let world = World::new();
        for (side, total) in [("old", old), ("new", new)] {
            world.lm_eval_of(side, &[("quiz", accuracies(300, 0))], |it| {
                it["results"]["quiz"][name] = total
            });
        }
        world.shows("old new", status);
    }
}

#[test]
fn a_group_judges_a_metric_that_only_some_members_have_and_misses_no_member() {
    let run = |world: &World, side: &str, wrong: usize, is_normed: bool| {
        let both = (0..300).map(|id| json!({"acc": 1, "acc_norm": f64::from(id >= wrong)}));
        let art = if is_normed { both.collect() } else { accuracies(300, wrong) };
        let tasks = [("art", art), ("law", accuracies(300, 0)), ("math", accuracies(300, 0))];
        world.lm_eval_of(side, &tasks, |summary| {
            summary["group_subtasks"] = json!({"quiz": ["art", "law", "math"]});
            summary["results"]["quiz"] = json!({"acc,none": 1});
        });
    };
    let world = World::new();
    run(&world, "old", 0, true);
    run(&world, "new", 90, true);
    assert_says(&world.shows("old new", 7), "30 points worse");

    for (side, wrong) in [("old", 0), ("new", 90)] {
        run(&world, side, wrong, false);
        std::fs::remove_file(world.path(&samples(side, "art"))).unwrap();
    }
    assert_says(&world.shows("old new --metric acc", 8), "A pass needs its samples file");
}

#[test]
fn one_task_of_several_says_that_it_is_not_the_whole_comparison() {
    let world = World::new();
    for (side, wrong) in [("old", 0), ("new", 90)] {
        world.lm_eval_of(
            side,
            &[("art", accuracies(300, 0)), ("law", accuracies(300, wrong))],
            |_| (),
        );
    }
    let warning = "The comparison had 2 tasks, and this verdict is on 1 of them.";
    assert!(!world.shows("old new", 7).contains(warning));
    assert_says(&world.run("report out/art --json").json()["warnings"].to_string(), warning);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    world.run("gate out/art --trust-profile trust/art/trust.json --out d.json").exits(0);
    assert_says(&world.read("d.json"), warning);
}
