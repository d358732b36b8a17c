//! The provider `tensorrt_llm`, against a stand-in for NVIDIA's library and for a GPU.

use serde_json::json;

use crate::support::engine::engine;
use crate::support::{Output, World, model::token, oracles, repository};

const COMPARE: &str = "compare model engine --engine-tokenizer model --data data.jsonl --out out --metric exact_match";

/// A model and an engine that both answer `?` with `A.!`, and a Python that has the stand-in.
fn world() -> World {
    let (world, script) = (World::new(), ["s", "?", "A", ".", "!", "</s>"]);
    world.scripted_model("model", &script);
    let follows: serde_json::Map<_, _> = script[..5]
        .windows(2)
        .map(|pair| (token(pair[0]).to_string(), token(pair[1]).into()))
        .collect();
    world.write("engine/rank0.engine", json!(follows).to_string());
    let config = json!({
        "version": "1.2.1",
        "pretrained_config": {"architecture": "LlamaForCausalLM", "mapping": {"world_size": 1}},
        "build_config": {"max_batch_size": 4, "max_input_len": 40, "max_seq_len": 512},
    });
    world.write("engine/config.json", config.to_string());
    let record = |at: usize| {
        format!("{}\n", json!({"prompt": format!("{}?", "Q".repeat(at)), "expected": "A.!"}))
    };
    world.write("data.jsonl", (0..9).map(record).collect::<String>());

    world.copy(&repository().join("tests/stand_ins"), "site");
    world.write(
        "site/tensorrt_llm-1.2.1.dist-info/METADATA",
        "Name: tensorrt_llm\nVersion: 1.2.1\n",
    );
    world.write("site/tensorrt_llm-1.2.1.dist-info/RECORD", "tensorrt_llm/runtime.py,,\n");
    let python = format!(
        "#!/bin/sh\nPYTHONPATH={} exec {} \"$@\"",
        world.path("site").display(),
        oracles().join("python").display()
    );
    world.write_program("bin/with-stand-in", &python);
    world
}

#[test]
#[ignore = "needs PyTorch"]
fn an_engine_generates_over_a_whole_schedule_on_the_host() {
    let (world, python) = (world(), "--python bin/with-stand-in");
    let output = world
        .run(&format!("{COMPARE} {python} --json"))
        .fails(7, "It has not been run on hardware");
    assert_eq!(
        output.json()["causes"][0]["fix"],
        "Build the engine again with `--max_seq_len 1024`."
    );
    assert_eq!(output.json()["rows"][0]["subject_mean"], 1.0);
    // The contract adds no BOS, and the model's own tokenizer does.
    output
        .fails(7, "The sides differ in BOS handling")
        .fails(7, "the subject's worker from the network");
    std::fs::rename(world.path("out/tokenizer-contract.json"), world.path("contract.json"))
        .unwrap();
    std::fs::remove_dir_all(world.path("out")).unwrap();
    world.conforms(
        &format!("tensorrt_llm --check engine --engine-tokenizer contract.json {python}"),
        9,
    );

    let compare = COMPARE.replace("--engine-tokenizer model", "--engine-tokenizer contract.json");
    let refuses =
        |compare: &str, message| drop(world.run(&format!("{compare} {python}")).fails(2, message));
    refuses(&compare.replace("exact_match", "nll"), "`tensorrt_llm` gives no likelihoods");
    refuses(&format!("{compare} --shots 5"), "the engine was built for 40");
    world.edit("contract.json", |it| it["add_special_tokens"] = json!(true));
    refuses(&compare, "`add_special_tokens` must be false");
    world.replace("site/tensorrt_llm-1.2.1.dist-info/METADATA", "1.2.1", "1.3.0rc2");
    refuses(
        &compare.replace("model engine", "engine engine"),
        "TensorRT-LLM 1.3.0rc2 runs no engines",
    );
}

#[test]
#[ignore = "needs PyTorch, a container engine and the reference"]
fn a_container_run_pins_the_bundle_the_contract_and_the_compute_capability() {
    let world = world();
    world.write_program(
        "site/nvidia_entrypoint.sh",
        "#!/bin/sh\necho '== NVIDIA =='\nPYTHONPATH=/opt/nvidia exec \"$@\"",
    );
    world.write(
        "site/Containerfile",
        format!("FROM {}\nCOPY . /opt/nvidia/\n", world.python_base()),
    );
    Output::of(world.command(engine()).args([
        "build",
        "--tag",
        "localhost/pairproof-stand-in",
        "site",
    ]))
    .exits(0);
    let images = [
        ("baseline", ""),
        ("subject", "--provider tensorrt_llm --base-image localhost/pairproof-stand-in"),
    ]
    .map(|(side, flags)| world.image(flags).replace("--", &format!("--{side}-")))
    .join(" ");
    // The real engine, but without the flag for a GPU.
    let shim = format!(
        "#!/bin/bash\nfor it; do [[ $it =~ ^--(device|gpus)= ]] || kept+=(\"$it\"); done\nPATH=${{PATH#*:}} exec {} \"${{kept[@]}}\"",
        engine()
    );
    world.write_program(&format!("bin/{}", engine()), &shim);

    let flags = format!("{images} --subject-runtime-device cuda");
    world
        .run(&format!(
            "{COMPARE} --margin 90 --allow context --container-engine {} {flags}",
            engine()
        ))
        .exits(0);
    world.verify_native(&format!("{images} --allow context --subject-model engine"), 0);
    assert!(world.run("report out/evidence").stdout.contains("the tokenization differs"));
    let receipt = world.json("out/evidence/providers/subject/runtime-provider.receipt.json");
    assert_eq!(receipt["artifact_identity"]["target_compute_capability"], "9.0");

    // A request for the same files, as an engine for another generation of GPUs.
    let bundle =
        pairproof_runner::Bundle::read(&world.path("engine"), &pairproof_canon::Silent).unwrap();
    let contract = pairproof_canon::BareDigest::of(world.read("out/tokenizer-contract.json"));
    let older = bundle.identity(&"8.0".parse().unwrap(), contract).unwrap();
    world.edit("out/request.yaml", |it| {
        let settings = &mut it["comparison"]["subject"]["runtime"]["settings"];
        settings["target_compute_capability"] = json!("8.0");
        settings["engine_metadata_sha256"] = json!(older.engine_metadata_sha256);
    });
    world.evaluate_again(&flags).fails(2, "for compute capability 8.0, but Stand-in GPU has 9.0");
    world.edit("out/tokenizer-contract.json", |it| it["eos_token_id"] = json!(3));
    world.evaluate_again(&flags).fails(2, "the tokenizer contract");
}
