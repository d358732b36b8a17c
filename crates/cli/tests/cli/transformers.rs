//! The embedded provider against Transformers in f32.

use serde_json::Value;

use crate::support::{World, repository};

const MAX_TOKENS: usize = 16;

/// Asserts that each record's log-likelihood and greedy output are those of Transformers.
fn assert_same_results(world: &World, model: &str, expected: &Value, flags: &str) {
    let records = |scoring: &str| {
        let _ = std::fs::remove_dir_all(world.path("out"));
        world.run(&format!(
            "compare {model} {model} --data data.jsonl --out out --margin 50 {flags} {scoring}"
        ));
        world.json("out/evidence/records/subject.json")["records"].take()
    };
    let (scored, generated) =
        (records(""), records(&format!("--metric token_f1 --max-tokens {MAX_TOKENS}")));
    let mut worst = 0.0_f64;
    for (at, expected) in expected.as_array().unwrap().iter().enumerate() {
        let ours = &scored[at]["likelihood"];
        worst = worst.max(
            (ours["logprob_sum"].as_f64().unwrap() - expected["logprob_sum"].as_f64().unwrap())
                .abs(),
        );
        assert_eq!(ours["token_count"], expected["token_count"], "{model} {flags}, record {at}");
        assert_eq!(generated[at]["output"], expected["output"], "{model} {flags}, record {at}");
    }
    assert!(worst < 1e-3, "{model} {flags}: {worst}");
    println!("{model} {flags}: the largest difference is {worst:.1e}");
}

/// Every `step`th example record, and some long prompts that share their beginnings.
fn world_with_records(step: usize) -> World {
    let (world, examples) = (
        World::new(),
        std::fs::read_to_string(repository().join("examples/everyday.jsonl")).unwrap(),
    );
    let long = |at: usize| {
        let prompt = &examples[..1500 + 40 * at];
        serde_json::json!({"id": format!("long-{at}"), "prompt": prompt, "expected": " naïve 1234 ☃\n"}).to_string()
    };
    let lines: Vec<_> =
        examples.lines().step_by(step).map(str::to_owned).chain((0..2).map(long)).collect();
    world.write("data.jsonl", lines.join("\n"));
    world
}

#[test]
#[ignore = "needs Transformers"]
fn tiny_checkpoints_of_each_architecture_match() {
    let world = world_with_records(25);
    let made = world.oracle("python", "-m tiny_checkpoints models data.jsonl").exits(0).stdout;
    let models: Vec<_> = made.lines().collect();
    assert!(models.len() >= 8);
    for flags in ["", "--chat"] {
        let score = format!(
            "-m transformers_scores data.jsonl {} --max-tokens {MAX_TOKENS} {flags}",
            models.join(" ")
        );
        let expected = world.oracle("python", &score).exits(0).json();
        models.iter().for_each(|model| assert_same_results(&world, model, &expected[model], flags));
    }
}

#[test]
#[ignore = "needs Transformers, and downloads SmolLM2"]
fn smollm2_matches() {
    let step = std::env::var("PAIRPROOF_EVERY_NTH").map_or(20, |step| step.parse().unwrap());
    let world = world_with_records(step);
    for (model, flags) in [
        ("hf://HuggingFaceTB/SmolLM2-135M", ""),
        ("hf://HuggingFaceTB/SmolLM2-135M-Instruct", "--chat"),
    ] {
        // Pairproof downloads it, and Transformers must then find it in the shared cache.
        world.run(&format!("compare {model} {model} --limit 1"));
        let score =
            format!("-m transformers_scores data.jsonl {model} --max-tokens {MAX_TOKENS} {flags}");
        assert_same_results(
            &world,
            model,
            &world.oracle("python", &score).exits(0).json()[model],
            flags,
        );
    }
}
