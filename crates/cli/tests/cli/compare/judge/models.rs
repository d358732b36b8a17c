//! A model's files as a judge, and as one model under two settings.

use serde_json::{Value, json};

use super::first_row;
use crate::support::World;

fn world() -> World {
    let world = World::new();
    world.chat_model("model", 24);
    world.write_lines(
        "d.jsonl",
        (0..8).map(|at| json!({"prompt": format!("q{at}"), "expected": "a"})),
    );
    world
}

/// Each side's answers, under these further flags.
fn answers(world: &World, models: &str, flags: &str) -> [Vec<Value>; 2] {
    let flags = format!("{models} --data d.jsonl --metric contains --max-tokens 12 {flags}");
    world.compared(&flags).1.map(|records| records.iter().map(|it| it["output"].clone()).collect())
}

#[test]
fn each_side_gets_its_own_system_prompt() {
    let world = world();
    let [one, other] = ["one", "other"]
        .map(|it| answers(&world, "model model", &format!("--system {it}"))[0].clone());
    assert_ne!(one, other);
    let both = "--baseline-system one --subject-system other";
    assert_eq!(answers(&world, "model model", both), [one, other]);
    world
        .run(&format!("compare model model --data d.jsonl --metric kl {both}"))
        .fails(2, "cannot see other prompts");
}

#[test]
fn sampled_answers_depend_on_the_seed_and_the_prompt_alone() {
    let world = world();
    let [greedy, sampled] = answers(&world, "model model", "--subject-sampling temperature=2");
    assert_ne!(greedy, sampled);
    let [same, other] = answers(
        &world,
        "model model",
        "--sampling temperature=2 --subject-sampling seed=1 --limit 4",
    );
    assert_eq!(same, sampled[..4]);
    assert_ne!(same, other);
    assert_eq!(answers(&world, "model model", "--sampling top_k=1")[0], greedy);
    world
        .run("compare model model --data d.jsonl --subject-kv-cache q8_0")
        .fails(2, "does not apply `--kv-cache`");
}

#[test]
fn a_model_of_random_weights_judges_by_its_probabilities_and_passes_nothing() {
    let world = world();
    let flags =
        "model model --data d.jsonl --subject-system Hi --max-tokens 12 --judge model --json";
    let (output, [_, subject]) = world.compared(flags);
    assert!(first_row(&output)["reasons"].to_string().contains("blind_judge"));
    let votes = subject.iter().flat_map(|it| it["context"]["judge"]["votes"].as_array().unwrap());
    assert!(votes.filter(|it| it["reply"]["probabilities"][1].as_f64() > Some(0.0)).count() > 4);
    world.run("anchors out --signer out/signer.pub --out trust --judge model").exits(0);
    world.random_model("other", 5);
    world
        .run("anchors out --signer out/signer.pub --out more --judge other")
        .fails(2, "judge is not yours");
    world.run("compare model model --data d.jsonl --judge other").fails(2, "judge (other)");
}

#[test]
#[ignore = "needs Transformers, and downloads SmolLM2"]
fn transformers_draws_the_same_tokens() {
    let flags = "--subject-provider hf_transformers --sampling temperature=1.5,top_k=40,top_p=0.9,min_p=0.01";
    let model = "hf://HuggingFaceTB/SmolLM2-135M-Instruct";
    let [ours, theirs] = answers(&world(), &format!("{model} {model}"), flags);
    assert_eq!(ours, theirs);
}
