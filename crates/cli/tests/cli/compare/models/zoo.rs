//! The check-up on a real chat model, broken as people really break it. The reference verifies each pack.

use serde_json::{Value, json};

use super::llama_cpp::{MODEL, world};
use crate::compare::results::logs::assert_says;
use crate::support::{Output, World};

/// The first cause of a subject, which is null if it passes.
#[track_caller]
fn cause(world: &World, subject: &str) -> Value {
    let _ = ["out", "trust"].map(|it| std::fs::remove_dir_all(world.path(it)));
    let output = world.run(&format!("compare original {subject} --context 1024 --out out --json"));
    let cause = output.json()["causes"][0].clone();
    let status = if cause.is_null() { 0 } else { 7 };
    output.exits(status);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    let verify = "verify out/evidence --trust-profile trust/trust.json --receipt";
    world.run(&format!("{verify} out/strict.json")).exits(status);
    // The signed decision sees only the scores, so it may pass where another check fails.
    let signed = world.run(&format!("{verify} out/signed.json --no-strict")).status;
    assert!([0, status].contains(&signed));
    world.verify_with_both("out/evidence", signed);
    cause
}

#[test]
#[ignore = "downloads SmolLM2, and needs the reference"]
fn each_broken_folder_is_a_regression_with_its_cause() {
    let world = World::new();
    world.copy_model(MODEL, "original");
    let original = |file: &str, key: &str| world.json(&format!("original/{file}"))[key].clone();
    let template = original("tokenizer_config.json", "chat_template");
    let unopened = template.as_str().unwrap().replace("if add_generation_prompt", "if false");
    let mut fewer_merges = original("tokenizer.json", "model");
    fewer_merges["merges"].as_array_mut().unwrap().truncate(20_000);
    for (file, key, value, kind) in [
        ("generation_config.json", "eos_token_id", json!(0), "ending"),
        ("generation_config.json", "repetition_penalty", json!(1.8), "sampling"),
        ("tokenizer_config.json", "chat_template", json!(unopened), "template"),
        ("tokenizer.json", "normalizer", json!({"type": "NFKD"}), "tokenizer"),
        ("tokenizer.json", "model", fewer_merges, "tokenizer"),
        ("config.json", "max_position_embeddings", json!(2048), "context"),
        ("config.json", "rope_theta", Value::Null, "config"),
    ] {
        Output::of(world.command("sh").args(["-c", "rm -rf copy && cp -rl original copy"]))
            .exits(0);
        world.set("copy", file, key, value);
        assert_eq!(cause(&world, "copy")["kind"], kind, "{key}");
    }
}

#[test]
#[ignore = "needs the provider `llama_cpp`, `gguf` and the reference, and downloads SmolLM2"]
fn eight_bits_pass_and_a_broken_gguf_file_is_told_what_to_mend() {
    let world = world(MODEL, "Q8_0 Q4_0");
    world.copy_model(MODEL, "original");
    assert_eq!(cause(&world, "Q8_0.gguf"), Value::Null);
    assert_eq!(cause(&world, "Q4_0.gguf")["kind"], "weights");
    for (change, fix) in [
        ("--special-token-by-id eos 0", "Set `tokenizer.ggml.eos_token_id` to 2."),
        ("--chat-template {{messages[-1].content}}", "`tokenizer.chat_template`"),
    ] {
        world
            .oracle("gguf-new-metadata", &format!("Q8_0.gguf broken.gguf --force {change}"))
            .exits(0);
        assert_says(cause(&world, "broken.gguf")["fix"].as_str().unwrap(), fix);
    }
}
