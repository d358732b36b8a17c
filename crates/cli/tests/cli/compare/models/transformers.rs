//! The embedded provider and `hf_transformers`, against each other and against plain Transformers.

use pairproof_canon::json;
use pairproof_evidence::derived::with_expected_line_break;
use serde_json::Value;

use crate::support::python::{self, Transformers, generating, sums};
use crate::support::{World, repository};

const MAX_TOKENS: usize = 16;

/// Asserts that each record's log-likelihood and greedy output are those of plain Transformers.
fn assert_same_results(world: &World, models: [&str; 2], expected: &Value, flags: &str) {
    let scoring = format!("--metric nll --metric token_f1 --max-tokens {MAX_TOKENS}");
    let (_, records) =
        world.compared(&format!("{} --data data.jsonl {flags} {scoring}", models.join(" ")));
    for (side, model) in models.into_iter().enumerate() {
        let mut worst = 0.0_f64;
        for (at, expected) in expected[model].as_array().unwrap().iter().enumerate() {
            let ours = &records[side][at]["likelihood"];
            worst = worst.max(distance(ours, expected));
            assert_eq!(
                ours["token_count"], expected["token_count"],
                "{model} {flags}, record {at}"
            );
            // A final line break is no part of an answer.
            let own = records[side][at]["output"].as_str().unwrap();
            let theirs = with_expected_line_break(
                expected["output"].as_str().unwrap(),
                &json::convert(&records[side][at]["expected"]).unwrap(),
            );
            assert_eq!(own, theirs, "{model} {flags}, record {at}");
        }
        assert!(worst < 1e-3, "{model} {flags}: {worst}");
        println!("{model} {flags}: the largest difference is {worst:.1e}");
    }
}

/// What plain Transformers gives for chats, whose likelihoods include the token that ends the turn.
fn with_end_of_turn(world: &World, models: &[&str], end: &str) -> Value {
    let ended = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["expected"] = format!("{}{end}", record["expected"].as_str().unwrap()).into();
        record
    };
    world.write_lines("ended.jsonl", world.read("data.jsonl").lines().map(ended));
    let folders = models.iter().filter(|it| !it.starts_with("hf://"));
    let inputs = Vec::from_iter(folders.chain(&["ended.jsonl"]).copied());
    let score = format!(
        "python -m transformers_scores ended.jsonl {} --max-tokens {MAX_TOKENS} --chat",
        models.join(" ")
    );
    world.remembered(&score, &inputs, &[]).json()
}

fn distance(one: &Value, other: &Value) -> f64 {
    (one["logprob_sum"].as_f64().unwrap() - other["logprob_sum"].as_f64().unwrap()).abs()
}

/// Every `step`th example record, and some long prompts that share their beginnings.
pub(crate) fn world_with_records(step: usize) -> World {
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

/// Makes every prompt a turn, and adds a record with a system prompt and several turns.
fn add_conversation(world: &World) {
    let turn = |role: &str, text: &str| serde_json::json!({"role": role, "content": text});
    let mut rows = Vec::from_iter(
        world.read("data.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    rows.iter_mut()
        .for_each(|row| row["prompt"] = vec![turn("user", row["prompt"].as_str().unwrap())].into());
    let turns = [
        turn("system", "Answer in French."),
        turn("user", "What is the capital of Spain?"),
        turn("assistant", "C'est Madrid."),
        turn("user", "And of Italy?"),
    ];
    rows.push(
        serde_json::json!({"id": "turns", "prompt": turns, "expected": "C'est Rome, bien sûr."}),
    );
    world.write_lines("data.jsonl", rows);
}

#[test]
#[ignore = "needs Transformers"]
fn tiny_checkpoints_of_each_architecture_match() {
    let world = world_with_records(25);
    let made = world
        .remembered("python -m tiny_checkpoints models data.jsonl", &["data.jsonl"], &["models"])
        .stdout;
    let models: Vec<_> = made.lines().collect();
    let (own, others): (Vec<&str>, _) = models.iter().partition(|it| it.starts_with("models/own"));
    assert!(own.len() >= 8 && others.len() >= 4);
    let mut transformers = Transformers::start();
    for flags in ["", "--chat"] {
        let score = format!(
            "python -m transformers_scores data.jsonl {} --max-tokens {MAX_TOKENS} {flags}",
            models.join(" ")
        );
        let expected = world.remembered(&score, &["data.jsonl", "models"], &[]).json();
        let ended = (!flags.is_empty()).then(|| with_end_of_turn(&world, &own, "</s>"));
        for model in &own {
            assert_same_results(&world, [model; 2], ended.as_ref().unwrap_or(&expected), flags);
        }
        for model in &others {
            let job = world.job(model, !flags.is_empty());
            let found = sums(&transformers.score(&job).unwrap());
            assert!(python::distance(found, &expected[model]) < 1e-3, "{model} {flags}");
            let answers = transformers.score(&generating(job, MAX_TOKENS)).unwrap();
            for (ours, theirs) in answers.iter().zip(expected[model].as_array().unwrap()) {
                assert_eq!(ours.output.as_deref(), theirs["output"].as_str(), "{model} {flags}");
            }
        }
    }
    world.conforms("hf_transformers --check models/other/gemma2", 12);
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
        world.fetch(model);
        let expected = if flags.is_empty() {
            let score = format!(
                "python -m transformers_scores data.jsonl {model} --max-tokens {MAX_TOKENS}"
            );
            world.remembered(&score, &["data.jsonl"], &[]).json()
        } else {
            add_conversation(&world);
            with_end_of_turn(&world, &[model], "<|im_end|>")
        };
        assert_same_results(&world, [model; 2], &expected, flags);
    }
}

#[test]
#[ignore = "needs Transformers, and downloads SmolLM2"]
fn the_two_providers_agree() {
    let step = std::env::var("PAIRPROOF_EVERY_NTH").map_or(5, |step| step.parse().unwrap());
    let (world, model) = (world_with_records(step), "hf://HuggingFaceTB/SmolLM2-135M");
    // Transformers' own class for this tokenizer does not split numbers off before it looks at spaces.
    let numbers = r#"{"id": "numbers", "prompt": "Count:  1,  2,", "expected": "  3"}"#;
    world.write("data.jsonl", format!("{}\n{numbers}", world.read("data.jsonl")));
    let (output, [old, new]) = world.compared(&format!(
        "{model} {model} --subject-provider hf_transformers --data data.jsonl --shots 2"
    ));
    assert!(!output.stderr.contains("differ"), "{}", output.stderr);
    let pairs = old.iter().zip(&new);
    let worst = pairs
        .map(|(old, new)| distance(&old["likelihood"], &new["likelihood"]))
        .fold(0.0, f64::max);
    println!("The largest difference is {worst:.1e}.");
    assert!(worst < 1e-3);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Transformers, a container engine and the reference, and downloads distilgpt2"]
fn distilgpt2_is_scored_on_the_host_and_in_a_container() {
    use crate::support::engine::engine;

    let world = World::new();
    let sides = "hf://distilbert/distilgpt2 hf://HuggingFaceTB/SmolLM2-135M --limit 40 --json";
    let (host, _) = world.compared(sides);
    let host = host
        .fails(
            0,
            "Using `hf_transformers`, because the built-in provider does not run the baseline",
        )
        .json();

    let image =
        world.image(&format!("--provider hf_transformers --base-image {}", world.python_base()));
    std::fs::remove_dir_all(world.path("out")).unwrap();
    let native = world
        .run(&format!("compare {sides} --out out --container-engine {} {image}", engine()))
        .exits(0)
        .json();
    let [host, native] = [host, native].map(|it| it["rows"][0]["baseline_mean"].as_f64().unwrap());
    assert!((host - native).abs() < 1e-5, "{host} {native}");
    world.verify_native(&image, 0);
}
