//! Groups of tasks, and tasks that are judged together.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::logs::accuracies;

/// A run of the group `quiz`, which holds `art` and the group `science`. Each task has so many wrong.
fn quiz(world: &World, side: &str, wrong: [usize; 3], edit: impl FnOnce(&mut Value)) {
    let tasks = [("art", 100), ("biology", 200), ("physics", 700)];
    let tasks: Vec<_> = tasks
        .iter()
        .zip(wrong)
        .map(|((task, size), wrong)| (*task, accuracies(*size, wrong)))
        .collect();
    world.lm_eval_of(side, &tasks, |summary| {
        summary["group_subtasks"] =
            json!({"quiz": ["art", "science"], "science": ["biology", "physics"], "art": []});
        summary["results"]["quiz"] =
            json!({"acc,none": 1.0 - wrong.iter().sum::<usize>() as f64 / 1000.0});
        edit(summary);
    });
}

fn world(wrong: [usize; 3]) -> World {
    let world = World::new();
    quiz(&world, "old", [10, 20, 70], |_| ());
    quiz(&world, "new", wrong, |_| ());
    world
}

#[test]
fn a_group_is_one_pack_whose_members_keep_their_rows_and_need_not_pass() {
    let world = world([11, 20, 70]);
    let (rows, report) = world.rows("old new");
    let expected = [
        "quiz acc,none 1000 0.9000 0.8990",
        "science acc,none 900 0.9000 0.9000",
        "art acc,none 100 0.9000 0.8900",
        "biology acc,none 200 0.9000 0.9000",
        "physics acc,none 700 0.9000 0.9000",
    ];
    assert_eq!(rows, expected);
    assert!(report.starts_with("PASS"), "{report}");
    assert_says(&report, "The means equal those that lm-eval reported.");
    let art = world.run("report out/evidence --json").json()["assessment"]["rows"][2].take();
    assert_eq!(
        json!([art["slice"], art["group"], art["required"], art["verdict"]]),
        json!(["overall", "quiz", false, "inconclusive"])
    );

    assert_eq!(world.rows("old new --task quiz").0, expected);
    assert_eq!(world.rows("old new --task science").0, [expected[1], expected[3], expected[4]]);
    assert_eq!(world.rows("old new --task art").0, [expected[2]]);
    assert_eq!(world.rows("old new --limit 50").0[0], "quiz acc,none 150 0.4667 0.4600");
}

#[test]
fn a_loss_that_no_member_shows_alone_is_a_regression_of_the_group() {
    let world = world([14, 25, 90]);
    world.shows("old new --task art", 8);
    assert!(
        world
            .shows("old new", 7)
            .starts_with("REGRESSION  On `acc,none`, the subject is 2.9 points worse")
    );
}

#[test]
fn a_group_that_weighs_its_tasks_equally_is_pooled_that_way() {
    let world = World::new();
    // By documents the subject is better, and by tasks worse.
    for (side, wrong, total) in [("old", [10, 20, 70], 0.9), ("new", [40, 20, 0], 2.5 / 3.0)] {
        quiz(&world, side, wrong, |summary| summary["results"]["quiz"]["acc,none"] = json!(total));
    }
    let (rows, report) = world.rows("old new");
    assert_eq!(rows[0], "quiz acc,none 1000 0.9000 0.8333");
    assert!(
        report.starts_with("REGRESSION  On `acc,none`, the subject is 6.67 points"),
        "{report}"
    );
}

#[test]
fn tasks_that_a_tool_only_lists_together_are_not_pooled() {
    let world = World::new();
    for side in ["old", "new"] {
        quiz(&world, side, [10, 20, 70], |summary| {
            summary["results"]["quiz"] = json!({"alias": "quiz"})
        });
    }
    assert_says(&world.shows("old new", 8), "The tasks of `quiz` are not pooled");
    assert!(world.path("out/science/evidence").exists() && world.path("out/art/evidence").exists());
}

#[test]
fn a_fixed_benchmark_is_told_the_margin_that_it_can_settle() {
    let world = world([10, 20, 70]);
    let report = world.shows("old new --task art", 8);
    assert_says(
        &report,
        "has only 100 records, too few to settle this margin. They can settle a margin of 4.7 points",
    );
    assert_eq!(world.run("report out --json").json()["assessment"]["records_needed"], Value::Null);
    world.shows("old new --task art --margin 4.7", 0);
    assert_says(
        &world.shows("old new --task physics --limit 100", 8),
        "Compare again on about 240 records",
    );
}

#[test]
fn the_test_of_worse_is_adjusted_over_all_tasks_in_compare_report_and_gate() {
    let world = World::new();
    for (side, wrong) in [("old", 0), ("new", 6)] {
        let tasks =
            [("a", accuracies(100, wrong)), ("b", accuracies(300, 9)), ("c", accuracies(300, 9))];
        world.lm_eval_of(side, &tasks, |_| ());
    }
    // Six losses in a row have a probability of 1/64, which three tasks triple.
    world.shows("old new --task a", 7);
    world.shows("old new", 8);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    let gated = world.run("gate out --trust-profile trust --out d.json --json").exits(8);
    for output in [world.run("report out --json"), gated] {
        let row = output.json()["assessment"]["rows"][0].take();
        assert_eq!(json!([row["verdict"], row["p_worse"]]), json!(["inconclusive", 3.0 / 64.0]));
    }
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_a_groups_pack() {
    let world = world([11, 20, 70]);
    world.shows("old new", 0);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    world.verify_with_both("out/evidence", 0);
}
