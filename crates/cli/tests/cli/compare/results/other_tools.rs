//! `compare` on the results of EvalPlus, SWE-bench and NeMo Evaluator.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::World;

#[test]
fn evalplus_gives_base_and_plus_and_pass_at_ten() {
    let world = World::new();
    for (file, right) in [("old.json", 5), ("new.json", 0)] {
        // The second problem's solutions pass the extra tests, but fail the base ones.
        let solution = |is_right| json!({"solution": "", "base_status": if is_right { "pass" } else { "timeout" }, "plus_status": "pass"});
        let first: Vec<_> = (0..10).map(|at| solution(at < right)).collect();
        let eval = json!({"HumanEval/0": first, "HumanEval/1": vec![solution(false); 10]});
        world.write(
            file,
            json!({"date": "2026-01-31 17:00", "hash": "abc", "eval": eval}).to_string(),
        );
    }
    let expected = [
        "HumanEval base_status 2 0.2500 0.0000",
        "HumanEval plus_status 2 0.2500 0.0000",
        "HumanEval base_status,pass_at_10 2 0.5000 0.0000",
        "HumanEval plus_status,pass_at_10 2 0.5000 0.0000",
    ];
    assert_eq!(world.rows("old.json new.json").0, expected);
    world.replace("new.json", "abc", "abd");
    assert_says(&world.rows("old.json new.json").1, "The sides were scored differently");
}

#[test]
fn swe_bench_tells_an_empty_patch_from_a_failed_environment() {
    let world = World::new();
    let old = json!({"total_instances": 5, "resolved_ids": ["a", "b", "c", "d"], "unresolved_ids": ["e"]});
    let new = json!({
        "total_instances": 5, "resolved_ids": ["a"], "unresolved_ids": ["b", "e"], "empty_patch_ids": ["c"],
        "error_ids": ["d"], "infra_failure_ids": ["e"],
    });
    world.write("old.run.json", format!("{old:#}"));
    world.write("new.run.json", format!("{new:#}"));
    let (rows, report) = world.rows("old.run.json new.run.json");
    assert_eq!(rows, ["default resolved 5 1.0000 0.3333"]);
    assert_says(&report, "The subject has errors in 2 records (`d`, `e`).");
    assert_says(
        &world.rows("old.run.json new.run.json --on-error zero").1,
        "The means equal those that SWE-bench reported.",
    );
}

#[test]
fn nemo_evaluator_gives_its_rewards_and_pass_at_k() {
    let world = World::new();
    for (side, rewards) in
        [("old", [1.0, 0.0, 1.0, 0.0, 1.0, 1.0]), ("new", [1.0, 1.0, 0.0, 0.0, 0.0, 1.0])]
    {
        let row = |(at, reward): (usize, &f64)| {
            let details = if side == "new" && at == 4 {
                json!({"judge": {"error": "timeout"}})
            } else {
                json!({})
            };
            let row = json!({
                "problem_idx": at / 2, "repeat": at % 2, "reward": reward, "prompt": format!("Question {}", at / 2),
                "model_response": "4", "expected_answer": "4", "scoring_details": details, "metadata": {},
            });
            format!("{row}\n")
        };
        world.write(
            &format!("{side}/sums/results.jsonl"),
            rewards.iter().enumerate().map(row).collect::<String>(),
        );
        let scores = json!({"pass@1": {"value": 0.5}, "pass@2": {"value": 1.0}});
        let totals = json!({
            "run_id": "eval-1-sums", "config_hash": "", "config": {"model": side}, "n_results": 6,
            "benchmark": {"name": "sums", "samples": 3, "scores": scores},
        });
        world.write(&format!("{side}/sums/eval-1-sums.json"), totals.to_string());
    }
    for sides in ["old new", "old/sums/eval-1-sums.json new/sums/results.jsonl"] {
        let (rows, report) = world.rows(sides);
        assert_eq!(rows, ["sums reward 3 0.5000 0.5000", "sums reward,pass_at_2 3 1.0000 0.5000"]);
        assert_says(&report, "The first is `timeout`.");
    }
    let path = "new/sums/results.jsonl";
    world.write(path, world.read(path).replace(r#""error":"timeout""#, r#""parse_error":true"#));
    assert_says(&world.rows("old new").1, "The first is `the judge gave no grade`.");
    world.edit("new/sums/eval-1-sums.json", |totals| totals["n_results"] = Value::from(8));
    world.refuses("old new", "the log is truncated: it has 6 of 8 results");
}
