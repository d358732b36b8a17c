//! Multiple choice.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::provider::MODELS;

impl World {
    /// The place of each record's right choice.
    fn right_choices(&self, data: &str) -> Vec<String> {
        let [records, _] = self.compared(&format!("{MODELS} --data {data}")).1;
        assert!(
            records.iter().all(|it| it["input"]["choices"] == json!([" cat", " owl", " eel"])),
            "{data}"
        );
        records
            .iter()
            .map(|it| it["metadata"]["pairproof:answer"].as_str().unwrap().to_owned())
            .collect()
    }

    /// So many questions of three choices, whose first is right.
    fn write_quiz(&self, count: usize) {
        let row = |at| json!({"question": format!("Q{at}"), "choices": ["a", "b", "a long one"], "answer": 0});
        self.write_lines("quiz.jsonl", (0..count).map(row));
    }
}

#[test]
fn the_right_choice_is_an_index_a_label_or_the_text() {
    let world = World::opinionated([0, 0], ["", ""]);
    for (header, answers) in [
        ("choice0,choice1,choice2", ["1", "2"]),
        ("choice0,choice1,choice2", ["1.0", "2E+00"]),
        ("A,B,C", ["B", "c"]),
        ("option1,option2,option3", ["2", "3"]),
        ("A,B,C", ["owl", "eel"]),
    ] {
        let rows = answers.map(|answer| format!("Which?,cat,owl,eel,{answer}\n")).concat();
        world.write("d.csv", format!("question,{header},answer\n{rows}"));
        assert_eq!(world.right_choices("d.csv"), ["1", "2"], "{header}");
    }
    world.write("d.csv", "question,A,B,C,answer\nWhich?,cat,owl,eel,7\n");
    world.run(&format!("compare {MODELS} --data d.csv")).fails(2, "the answer `7` is not");
    for row in [
        json!({"question": "Half?", "A": 0.5, "B": 1, "C": 2, "answer": "A"}),
        json!({"question": "Half?", "choices": [0.5, 1], "answer": "A"}),
        json!({"question": "Half?", "choices": "[0.5, 1]", "answer": "A"}),
    ] {
        world.write_lines("d.jsonl", [row]);
        world.run(&format!("compare {MODELS} --data d.jsonl")).fails(2, "holds the number 0.5");
    }
    let texts = ["cat", "owl", "eel"];
    world.write_lines(
        "d.jsonl",
        [
            json!({"question": "Which?", "choices": texts, "answer": 7}),
            json!({"question": "Why?", "choices": [], "answer": "none of them"}),
        ],
    );
    world.run(&format!("compare {MODELS} --data d.jsonl")).fails(2, "the answer `7` is not");
    let labelled = |labels: [&str; 3], key| json!({"question": "Which?", "choices": {"text": texts, "label": labels}, "answerKey": key});
    world.write_lines("d.jsonl", [labelled(["A", "B", "C"], "A"), labelled(["1", "2", "3"], "2")]);
    assert_eq!(world.right_choices("d.jsonl"), ["0", "1"]);
}

#[test]
fn an_index_that_could_count_from_0_or_1_is_asked_about() {
    let world = World::opinionated([0, 0], ["", ""]);
    let row = |answer: i32| json!({"question": "Which?", "choices": ["cat", "owl", "eel"], "answer": answer});
    world.write_lines("d.jsonl", [1, 2].map(row));
    world
        .run(&format!("compare {MODELS} --data d.jsonl"))
        .fails(2, "could hold an index from 0 or an index from 1");
    assert_eq!(world.right_choices("d.jsonl --answer-format index0"), ["1", "2"]);
    assert_eq!(world.right_choices("d.jsonl --answer-format index1"), ["0", "1"]);
    // Rows past a limit tell too.
    world.write_lines("d.jsonl", [1, 2, 3].map(row));
    assert_eq!(world.right_choices("d.jsonl --limit 1"), ["0"]);
    world.write_lines("d.jsonl", [0, 1, -1].map(row));
    world
        .run(&format!("compare {MODELS} --data d.jsonl"))
        .fails(2, "line 3: the answer `-1` is not");
}

#[test]
fn the_report_has_each_sides_choice_and_the_share_that_flipped() {
    let world = World::opinionated([0, 1], ["", ""]);
    world.write_quiz(40);
    let output = world.compared(&format!("{MODELS} --data quiz.jsonl --json")).0.exits(7);
    let means = |row: &Value| json!([row["metric"], row["baseline_mean"], row["subject_mean"]]);
    let rows = Value::from_iter(output.json()["rows"].as_array().unwrap().iter().map(means));
    assert_eq!(rows, json!([["acc", 1.0, 0.0], ["acc_norm", 0.0, 0.0]]));
    let report = world.run("report out").stdout;
    for text in [
        r#"was "(58%) a", now "(58%) b""#,
        "flipped in 40 (100.0%) by `acc`, and 0 (0.0%) by `acc_norm`",
    ] {
        assert!(report.contains(text), "{report}");
    }
    assert!(world.read("out/report.html").contains("• a long one"));
}

#[test]
fn models_that_only_guess_do_not_pass() {
    let world = World::opinionated([0, 0], ["", ""]);
    let row = |at: usize| json!({"question": format!("Q{at}"), "choices": ["a", "b", "c"], "answer": if at < 6 { 0 } else { at % 3 }});
    world.write_lines("quiz.jsonl", (0..60).map(row));
    let compare = format!("{MODELS} --data quiz.jsonl --metric acc --margin 10");
    assert!(world.shows(&compare, 8).contains("no better than guessing"));
    world.write_quiz(90);
    world.shows(&compare, 0);
}

#[test]
fn a_score_that_does_not_follow_from_the_likelihoods_cannot_be_signed() {
    let world = World::opinionated([0, 1], ["", ""]);
    world.write_quiz(3);
    world.compared(&format!("{MODELS} --data quiz.jsonl"));
    world.edit("out/subject.json", |run| run["records"][1]["scores"]["acc"] = json!(1.0));
    let evaluated = world.run("evaluate out/request.yaml --unsigned --output out/again");
    evaluated.fails(2, "its score of `acc` does not follow from the record");
}
