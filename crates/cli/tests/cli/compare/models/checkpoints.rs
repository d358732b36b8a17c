//! Checkpoints that Transformers would misread, or refuse only once the baseline was scored.

use serde_json::{Value, json};

use crate::compare::models::reasoning::DIALECTS;
use crate::compare::models::transformers::world_with_records;
use crate::support::python::{Transformers, distance, generating, sums};
use crate::support::{World, repository};

/// All cases share one worker.
#[test]
#[ignore = "needs Transformers and PEFT"]
fn transformers_scores_each_as_it_is_meant_or_refuses_it_early() {
    let world = world_with_records(25);
    let expected =
        world.remembered("python -m odd_checkpoints data.jsonl", &["data.jsonl"], &["odd"]).json();
    let mut transformers = Transformers::start();
    for (model, scores) in expected.as_object().unwrap() {
        let job = world.job(model, false);
        let worst = distance(sums(&transformers.score(&job).expect(model)), scores);
        assert!(worst < 1e-3, "{model}: {worst}");
        assert!(model == "odd/llama" || distance_between(scores, &expected["odd/llama"]) > 0.01);
    }
    for method in ["fp8", "mxfp4"] {
        let plan = transformers.check(&world.job(&format!("odd/{method}"), false)).unwrap();
        assert_eq!(
            [&plan.settings.recorded["dequantized"], &plan.settings.recorded["compute_dtype"]],
            [method, "f32"]
        );
        assert!(plan.warnings[0].contains("weights were dequantized"));
    }
    the_tokenizers_file_decides(&world, &mut transformers, &expected["odd/llama"]);
    settings_are_applied(&world, &mut transformers);
    faults_are_found_by_the_check(&world, &mut transformers);
    reasoning_is_split_off(&mut transformers);

    let (output, [_, records]) = world.compared("odd/llama odd/dora --data data.jsonl");
    assert!(output.stderr.contains("Using `hf_transformers`, because"), "{}", output.stderr);
    let found = Value::from_iter(records.iter().map(|record| record["likelihood"].clone()));
    assert!(distance_between(&found, &expected["odd/dora on odd/llama"]) < 1e-3);
}

fn distance_between(one: &Value, other: &Value) -> f64 {
    distance(one.as_array().unwrap().iter().map(|it| it["logprob_sum"].as_f64().unwrap()), other)
}

/// A copy of a folder with one of its files changed. It has a name of its own, since a worker keeps
/// what it knows of a folder.
fn changed(world: &World, folder: &str, file: &str, changes: &Value) -> String {
    let copy = format!("copy-{:.12}", pairproof_canon::Digest::of(changes.to_string()).hex());
    world.copy(&world.path(folder), &copy);
    world.edit(&format!("{copy}/{file}"), |it| {
        it.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    });
    copy
}

/// By this class's name, Transformers would read a byte-level vocabulary as SentencePiece's.
fn the_tokenizers_file_decides(world: &World, transformers: &mut Transformers, scores: &Value) {
    let class = json!({"tokenizer_class": "LlamaTokenizerFast"});
    let model = changed(world, "odd/llama", "tokenizer_config.json", &class);
    assert!(distance(sums(&transformers.score(&world.job(&model, false)).unwrap()), scores) < 1e-3);
}

fn settings_are_applied(world: &World, transformers: &mut Transformers) {
    let dated = json!({"chat_template": "{{ strftime_now('%d %b %Y') }}"});
    let model = changed(world, "odd/llama", "tokenizer_config.json", &dated);
    std::fs::remove_file(world.path(&format!("{model}/chat_template.jinja"))).unwrap();
    let mut job = world.job(&model, true);
    job.settings.first_prompt = true;
    assert_eq!(
        transformers.check(&job).unwrap().settings.findings.first_prompt.unwrap(),
        "26 Jul 2024"
    );

    let mut job = world.job("odd/llama", false);
    let usual = transformers.check(&job).unwrap();
    job.settings.layout.add_bos = Some(false);
    job.settings.workload = true;
    let bare = transformers.check(&job).unwrap();
    assert_eq!(
        [&usual.settings.recorded["bos"], &bare.settings.recorded["bos"]],
        [&json!("<s>"), &Value::Null]
    );
    assert_ne!(usual.tokens, bare.tokens);
    // Three layers and the head.
    let parameters = 3 * (2 * 48 * (48 + 24) + 3 * 48 * 72 + 2 * 48) + 48 + 400 * 48;
    assert_eq!(bare.settings.findings.workload.unwrap().parameters, parameters);
}

fn faults_are_found_by_the_check(world: &World, transformers: &mut Transformers) {
    for (changes, message) in [
        (json!({"num_hidden_layers": 4}), "the checkpoint has no tensor `model.layers.3."),
        (
            json!({"num_hidden_layers": 2}),
            "a tensor `model.layers.2.input_layernorm.weight` that config.json does not",
        ),
        (json!({"intermediate_size": 64}), "has shape [48, 72], but config.json needs [48, 64]"),
        (
            json!({"quantization_config": {"quant_method": "own"}}),
            "does not know its `quantization_config`",
        ),
        (json!({"quantization_config": {"quant_method": "awq", "bits": 4}}), "gptqmodel"),
        (json!({"is_causal": false}), "its attention looks ahead"),
        (json!({"model_type": "bert"}), "`bert` is not a causal language model"),
        (
            json!({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}),
            "has no architecture `own`",
        ),
    ] {
        let model = changed(world, "odd/llama", "config.json", &changes);
        transformers.refuses(&world.job(&model, false), message);
    }
    for (changes, message) in [
        (json!({"use_magic": true}), "does not know the option `use_magic`"),
        (json!({"task_type": "SEQ_CLS"}), "for the task `SEQ_CLS`"),
        (json!({"target_modules": ["q_proj"]}), "the base model has no place for"),
        (json!({"r": 4}), "size mismatch"),
        (json!({"init_lora_weights": "pissa_niter_4"}), "which cannot be redone"),
        (json!({"modules_to_save": ["norm"]}), "it has no tensor"),
    ] {
        let adapter = changed(world, "odd/dora", "adapter_config.json", &changes);
        transformers.refuses(&world.job(&format!("{adapter} on odd/llama"), false), message);
    }
    let blocks =
        json!({"quantization_config": {"quant_method": "fp8", "weight_block_size": [32, 32]}});
    let model = changed(world, "odd/fp8", "config.json", &blocks);
    transformers.refuses(&world.job(&model, false), "is no multiple of the blocks' [32, 32]");
    transformers.refuses(
        &world.job("odd/unscaled", false),
        "no tensor `model.layers.1.mlp.up_proj.weight_scale_inv`",
    );
    let adapter = changed(world, "odd/dora", "adapter_config.json", &json!({"bias": "all"}));
    transformers.refuses(&world.job(&format!("{adapter} on odd/biased"), false), "it lacks biases");
    transformers
        .refuses(&world.job("odd/prompts on odd/llama", false), "`PROMPT_TUNING` adapters are not");

    let model = changed(world, "odd/llama", "config.json", &json!({"model_type": "qwen2"}));
    for name in ["tokenizer.json", "tokenizer_config.json"] {
        std::fs::remove_file(world.path(&format!("{model}/{name}"))).unwrap();
    }
    transformers.refuses(&world.job(&model, false), "the model has no tokenizer");
}

fn reasoning_is_split_off(transformers: &mut Transformers) {
    for pieces in DIALECTS {
        let world = World::new();
        world.spelling_model("model", pieces);
        world.write("data.jsonl", r#"{"prompt": "2+2?", "expected": "four"}"#);
        let answer = &transformers.score(&generating(world.job("model", true), 20)).unwrap()[0];
        let found = [&answer.thinking, &answer.output].map(|it| it.as_deref().map(str::trim));
        assert_eq!(found, [Some("Add."), Some("four")], "{pieces:?}");
    }
    let world = World::new();
    world.spelling_model("model", DIALECTS[0]);
    world.add_token_in_settings("model");
    world.write_lines(
        "data.jsonl",
        ["four", "<turn>"].map(|it| json!({"prompt": "?", "expected": it})),
    );
    let outcomes = transformers.score(&world.job("model", true)).unwrap();
    assert!(sums(&outcomes)[0] > -0.1 && outcomes[1].token_count == Some(1), "{outcomes:?}");
}

#[test]
#[ignore = "needs Transformers"]
fn the_python_providers_pass_their_own_tests() {
    let mut command = World::new().command(crate::support::oracles().join("python"));
    command
        .current_dir(repository().join("providers/python"))
        .env("PYTHONPATH", repository().join("tests/oracles"))
        .args(["-B", "-m", "unittest", "discover", "tests"]);
    crate::support::Output::of(&mut command).fails(0, "Ran 19 tests");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Transformers and Triton"]
fn the_kernels_for_a_gpu_are_right_in_the_interpreter() {
    let oracles = crate::support::oracles();
    let paths = [repository().join("tests/oracles"), oracles.join("../triton")];
    let mut command = World::new().command(oracles.join("python"));
    command
        .current_dir(repository().join("providers/python"))
        .env("PYTHONPATH", std::env::join_paths(paths).unwrap())
        .env("TRITON_INTERPRET", "1")
        .args(["-B", "-m", "unittest", "discover", "tests", "-p", "on_triton.py"]);
    crate::support::Output::of(&mut command).fails(0, "Ran 4 tests");
}
