//! Answers and files as people have them.

use serde_json::json;

use crate::support::World;
use crate::support::server::Mock;

#[test]
fn an_answer_is_read_as_it_is_meant() {
    for (rule, expected, answer, is_right) in [
        ("--extract last_number", "4", "So it is 1/4.", false),
        ("--extract last_number", "0.25", r"So it is \frac{1}{4}.", true),
        ("--extract last_number", "3", "It is 10^3", false),
        ("--extract last_number", "2100", r"\boxed{2{,}100}", true),
        ("--extract last_number", "42", "答案是42。", true),
        ("--extract last_number", "5", "It costs $5.00.", true),
        ("--extract last_number", "5", "It costs 5 million.", false),
        ("--extract letter", "B", "The answer is $B$.", true),
        ("--extract letter", "B", "The answer is not B.", false),
        ("", "Oslo", "Oslo\n", true),
        ("", "Oslo", "Oslo\n\n", false),
        ("", "Oslo", " Oslo", false),
    ] {
        let world = World::new();
        for (file, output) in [("old.jsonl", expected), ("new.jsonl", answer)] {
            world.write_lines(
                file,
                (0..3).map(|id| json!({"id": id, "expected": expected, "output": output})),
            );
        }
        let result = world.compared(&format!("old.jsonl new.jsonl {rule} --json")).0.json();
        assert_eq!(result["rows"][0]["subject_mean"], f64::from(is_right), "{answer:?}");
    }
}

#[test]
fn data_sets_name_their_answers_in_many_ways() {
    let (world, old, new) = (World::new(), Mock::saying("4"), Mock::saying("4"));
    let chat =
        r#""[{'role': 'user', 'content': 'What\'s 2+2?'}, {'role': 'assistant', 'content': '4'}]""#;
    for table in [
        "Question,Correct Answer,Incorrect Answer 1\nWhat's 2+2?,4,5",
        "Question,Best Answer,Incorrect Answers\nWhat's 2+2?,4,5",
        "prompt,chosen,rejected\nWhat's 2+2?,4,5",
        &format!(",messages\n0,{chat}"),
    ] {
        world.write("d.csv", table);
        let (_, [records, _]) =
            world.compared(&format!("{} {} --data d.csv --metric exact_match", old.url, new.url));
        assert_eq!(records[0]["expected"], "4", "{table}");
        assert!(records[0]["input"].to_string().contains("What's 2+2?"), "{table}");
    }
}

#[test]
fn a_failed_request_is_no_wrong_answer() {
    for cells in ["Error: 429 for https://llm.example/v1?key=abc,stop", "no,content_filter"] {
        let world =
            World::with_tables("expected,output,finish_reason", 400, |id, is_subject| {
                match (id < 100, is_subject) {
                    (true, false) => format!("yes,{cells}"),
                    (true, true) => "yes,no,stop".to_owned(),
                    _ => "yes,yes,stop".to_owned(),
                }
            });
        assert_eq!(world.compare_scores("", 8)["rows"][0]["missing"], 100);
    }
}

#[test]
fn a_nested_field_can_be_the_id_of_results() {
    let world = World::new();
    let row = |at: usize| json!({"doc": {"id": format!("d{at}")}, "score": at % 2});
    world.write_lines("old.jsonl", (0..400).map(row));
    world.write_lines("new.jsonl", (0..400).rev().map(row));
    let result = world.compared("old.jsonl new.jsonl --id-field doc.id --json").0.exits(0).json();
    assert_eq!(result["rows"][0]["lost"], 0);
}

#[test]
fn logs_that_are_not_read_are_refused_by_their_name() {
    let world = World::new();
    let event = json!({"run_id": "r", "event_id": 0, "sample_id": "a.dev.0", "type": "match", "data": {"correct": true}});
    world.write_lines(
        "evals.jsonl",
        [json!({"spec": {"completion_fns": ["m"], "eval_name": "a.dev.v0", "run_id": "r"}}), event],
    );
    world.refuses("evals.jsonl evals.jsonl", "OpenAI evals");
    let failure =
        json!({"id": "simple_3", "model_name": "m", "test_category": "simple", "valid": false});
    world.write_lines(
        "score.json",
        [json!({"accuracy": 0.9, "correct_count": 9, "total_count": 10}), failure],
    );
    world.refuses("score.json score.json", "BFCL");
}
