//! GGUF files as people get them, and the provider `llama_cpp` as people install it.

use serde_json::{Value, json};

use crate::compare::models::llama_cpp::MODEL;
use crate::support::hub::{COMMIT, Hub};
use crate::support::{Output, World};

fn tiny_world() -> World {
    let world = World::new();
    world.remembered("python -m make_gguf", &[], &["mamba.gguf", "longrope.gguf", "unscaled.gguf"]);
    world
}

fn sums(records: &[Value]) -> Vec<Value> {
    records.iter().map(|record| record["likelihood"]["logprob_sum"].clone()).collect()
}

/// The files' metadata also holds `-inf`.
#[test]
#[ignore = "needs the provider `llama_cpp` and `gguf`"]
fn with_longrope_each_record_takes_the_factors_for_its_own_length() {
    let world = tiny_world();
    // With BOS, so many tokens go through the model.
    let row = |count: usize| json!({"prompt": "abc".repeat(99)[..count - 2], "expected": "de"});
    world.write_lines("data.jsonl", [10, 64, 65, 290].map(row));
    let [plain, scaled] =
        world.compared("unscaled.gguf longrope.gguf --data data.jsonl").1.map(|it| sums(&it));
    let are_same = Vec::from_iter(plain.iter().zip(&scaled).map(|(one, other)| one == other));
    assert_eq!(are_same, [true, true, false, false]);

    let (_, [records, _]) =
        world.compared("mamba.gguf longrope.gguf --data data.jsonl --bos never");
    assert_eq!(records[0]["context"]["pairproof"]["settings"]["bos"], Value::Null);
}

#[test]
#[ignore = "needs the provider `llama_cpp`, `gguf` and llama.cpp's programs, and downloads SmolLM2"]
fn a_split_file_scores_as_the_whole_one() {
    let world = crate::compare::models::llama_cpp::world(MODEL, "Q8_0");
    world.oracle("llama-gguf-split", "--split-max-size 60M Q8_0.gguf part").exits(0);
    let compare = "Q8_0.gguf part-00002-of-00003.gguf --limit 10";
    let (_, [whole, split]) = world.compared(compare);
    assert_eq!(sums(&whole), sums(&split));

    let digest = world.json("out/subject.json")["artifact_digest"].clone();
    let mut last = std::fs::read(world.path("part-00003-of-00003.gguf")).unwrap();
    let middle = last.len() / 2;
    last[middle] ^= 1;
    world.write("part-00003-of-00003.gguf", last);
    world.compared(compare);
    assert_ne!(world.json("out/subject.json")["artifact_digest"], digest);
    std::fs::remove_file(world.path("part-00003-of-00003.gguf")).unwrap();
    world.run(&format!("compare {compare}")).fails(2, "put all from part-00001-of-00003.gguf to");
}

#[test]
#[ignore = "needs the provider `llama_cpp`, `gguf` and llama.cpp's programs"]
fn a_file_on_the_hub_is_named_by_its_path_its_quantization_or_its_repository() {
    let world = tiny_world();
    let bytes = std::fs::read(world.path("mamba.gguf")).unwrap();
    for path in ["many/m-F32.gguf", "many/big/README", "one/m.gguf"] {
        world.write(&format!("hub/models/team/{path}"), &bytes);
    }
    world
        .oracle(
            "llama-gguf-split",
            "--split-max-tensors 7 mamba.gguf hub/models/team/many/big/m-Q4_K_M",
        )
        .exits(0);
    let hub = Hub::start(world, false);
    let compare = |id: &str, offline: &str| {
        let mut command =
            hub.pairproof(&format!("compare mamba.gguf hf://team/{id} --limit 2 --json"));
        Output::of(command.env("HF_HUB_OFFLINE", offline))
    };
    for (id, path) in [
        ("many/m-F32.gguf", "many/m-F32.gguf"),
        ("many:q4_k_m", "many/big/m-Q4_K_M-00001-of-00002.gguf"),
        ("one", "one/m.gguf"),
    ] {
        for offline in ["0", "1"] {
            let result = compare(id, offline).exits(8).json();
            let run = result["report"].as_str().unwrap().replace("report.html", "subject.json");
            let label = &hub.world.json(&run)["records"][0]["context"]["pairproof"]["model"];
            assert_eq!(result["rows"][0]["subject_mean"], result["rows"][0]["baseline_mean"]);
            assert_eq!(*label, format!("hf://team/{path}@{COMMIT}"));
        }
    }
    compare("many", "0")
        .fails(2, "it has 2 GGUF models: `big/m-Q4_K_M-00001-of-00002.gguf`, `m-F32.gguf`");
}

#[test]
#[ignore = "needs both wheels, which PAIRPROOF_WHEEL and PAIRPROOF_LLAMA_WHEEL name, `gguf` and QEMU"]
fn both_wheels_compare_a_folder_with_a_file_in_a_new_environment() {
    let world = tiny_world();
    let wheels =
        ["PAIRPROOF_WHEEL", "PAIRPROOF_LLAMA_WHEEL"].map(|it| std::env::var(it).expect(it));
    world.install_wheels(&wheels.join(" "));
    world.random_model("folder", 1);
    let mut command = world.command(world.path("venv/bin/pairproof"));
    command
        .env("PATH", "/usr/bin:/bin")
        .args("compare folder longrope.gguf --limit 3 --out out".split(' '));
    // The two are unrelated models, so their files differ.
    let output = Output::of(&mut command).exits(7);
    assert!(!output.stderr.contains("SIMD"), "{}", output.stderr);
    assert_eq!(
        world.json("out/subject.json")["records"][0]["context"]["pairproof"]["provider"],
        "llama_cpp"
    );

    #[cfg(target_arch = "x86_64")]
    for (cpu, status, message) in
        [("Haswell", 7, "Scoring the subject"), ("Nehalem", 2, "needs a CPU with AVX, AVX2")]
    {
        let provider = world.path("venv/bin/pairproof-provider-llama_cpp");
        let emulated = format!("#!/bin/sh\nexec qemu-x86_64 -cpu {cpu} {}", provider.display());
        world.write_program("bin/pairproof-provider-llama_cpp", &emulated);
        world
            .run("compare folder longrope.gguf --limit 1 --allow-read venv")
            .fails(status, message);
    }
}
