//! Suites: several tasks, with one verdict.

use std::fs;

use serde_json::{Value, json};

use crate::support::suite::SUITE;
use crate::support::{World, tree};

#[test]
fn a_loss_in_one_task_decides_and_each_task_has_its_own_layout() {
    let world = World::with_suite(1);
    assert!(world.shows(SUITE, 7).contains("quiz"));
    assert_eq!(
        world.json("out/sums/baseline.json")["records"][0]["input"],
        "1 + 1 =2\n\n0 - 0 + 4 ="
    );
    world.shows(&format!("{SUITE} --task sums --task prose --shots 0"), 0);
    assert_eq!(world.json("out/sums/baseline.json")["records"][0]["input"], "0 - 0 + 4 =");
    assert!(!world.path("out/quiz").exists());
    world.run(&format!("compare {SUITE} --task quizz")).fails(2, "the suite has no task `quizz`");
}

#[test]
fn each_model_is_loaded_once() {
    let world = World::with_suite(0);
    // The provider counts the jobs that its process has scored, and gives that as its answer.
    world.replace("bin/pairproof-provider-script", "for id in", "((++jobs)); for id in");
    let script =
        world.read("bin/pairproof-provider-script").replace(r#"$(<"$model/says")"#, "$jobs");
    world.write_program("bin/pairproof-provider-script", &script);
    world.shows(SUITE, 8);
    assert_eq!(world.json("out/sums/subject.json")["records"][0]["output"], "2");
}

#[test]
fn a_limit_takes_a_seeded_sample_across_slices() {
    let world = World::with_suite(0);
    let sample = |limit: usize| {
        let [records, _] = world.compared(&format!("{SUITE} --task quiz --limit {limit}")).1;
        Vec::from_iter(
            records.iter().map(|it| it["id"].as_str().unwrap().parse::<usize>().unwrap()),
        )
    };
    let (few, more) = (sample(4), sample(12));
    assert_eq!((few.len(), few.iter().filter(|id| **id >= 37).count()), (4, 1));
    assert!(few.iter().all(|id| more.contains(id)) && more.len() == 12);
    assert_ne!(more[..11], Vec::from_iter(0..11));
    assert_eq!(few, sample(4));
}

#[test]
fn a_run_goes_on_from_the_records_that_are_stored() {
    let world = World::with_suite(0);
    world.shows(&format!("{SUITE} --task quiz --task sums --limit 10"), 8);
    world.shows(SUITE, 0);
    let reused =
        ["quiz", "sums", "prose"].map(|task| world.findings(&format!("out/{task}/evidence")).1);
    assert_eq!(reused, [[10, 10], [10, 10], [0, 0]]);
}

#[test]
fn shards_give_the_bytes_of_one_run() {
    let world = World::with_suite(1);
    world.shows(&format!("{SUITE} --fresh"), 7);
    world.run(&format!("jobs write {SUITE} --fresh --shards 2 --out sharded")).exits(0);
    world.run("jobs run sharded --index 0").exits(0);
    world.run("jobs merge sharded").fails(2, "lacks the results of 1 shard");
    world.run("jobs run sharded --index 1").exits(0);
    world.run("jobs merge sharded").exits(7);
    assert!(tree(&world.path("sharded")) == tree(&world.path("out")));
}

#[test]
fn a_tasks_missing_folder_is_noticed() {
    let world = World::with_suite(1);
    world.shows(SUITE, 7);
    world.run("anchors out --signer out/signer.pub --margin 30 --out trust").exits(0);
    fs::remove_dir_all(world.path("out/quiz")).unwrap();
    for _ in 0..2 {
        let message = "its comparison had 3 tasks, and this folder has 2";
        world.run("report out").fails(2, message);
        world.run("anchors out --signer out/signer.pub --out other").fails(2, message);
        assert_ne!(world.run("verify out --trust-profile trust --receipt receipts").status, 0);
        let _ = fs::remove_dir_all(world.path("receipts"));
        // A copy of another task does not make up for it.
        world.copy(&world.path("out/prose"), "out/quiz");
    }
}

#[test]
fn a_shipped_suite_is_printed_to_be_edited() {
    let world = World::opinionated([0, 0], ["", ""]);
    let listed = world.run("suites --json").exits(0).json();
    assert_eq!(
        listed["suites"][0]["tasks"],
        json!(["arc_easy", "arc_challenge", "hellaswag", "winogrande", "piqa", "mmlu"])
    );
    world.run("suites generl").fails(2, "there is no suite `generl`");

    world.write("mine.yaml", world.run("suites hellaswag").exits(0).stdout);
    world.replace("mine.yaml", "hf://datasets/Rowan/hellaswag/validation", "d.jsonl");
    let row = json!({
        "activity_label": "Tea", "ctx_a": "[header] How to brew [title] Boil water. [step] Wait.", "ctx_b": "then YOU",
        "endings": [" pour. [title] Drink ", "[substeps] leave."], "label": "0",
    });
    world.write_lines("d.jsonl", [row]);
    let [records, _] = world.compared("old new --provider script --suite mine.yaml").1;
    let expected: Value = json!({"prompt": "Tea: How to brew. Boil water. Wait. Then you", "choices": [" pour.. Drink", "  leave."]});
    assert_eq!(records[0]["input"], expected);

    world.replace("mine.yaml", "margin:", "margins:");
    world
        .run("compare old new --provider script --suite mine.yaml")
        .fails(2, "mine.yaml: line 21: `tasks[0].margins`: unknown key");
}
