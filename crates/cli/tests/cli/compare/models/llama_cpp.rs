//! The provider `llama_cpp`, which has to be on `PATH`.

use serde_json::{Value, json};

use crate::support::engine::engine;
use crate::support::{World, repository};

pub(crate) const MODEL: &str = "hf://HuggingFaceTB/SmolLM2-135M-Instruct";

/// A world with `mamba.gguf`, and the model in these precisions.
pub(crate) fn world(model: &str, precisions: &str) -> World {
    let world = World::new();
    world.fetch(model);
    let files =
        Vec::from_iter(precisions.split(' ').chain(["mamba"]).map(|it| format!("{it}.gguf")));
    world.remembered(
        &format!("python -m make_gguf {model} {precisions}"),
        &[],
        &Vec::from_iter(files.iter().map(String::as_str)),
    );
    world
}

fn part(records: &[Value], pointer: &str) -> Vec<Value> {
    records.iter().map(|record| record.pointer(pointer).unwrap().clone()).collect()
}

#[test]
#[ignore = "needs the provider `llama_cpp` and `gguf`, and downloads SmolLM2"]
fn f32_agrees_with_the_embedded_provider_and_four_bits_lose_more_than_eight() {
    let base = "hf://HuggingFaceTB/SmolLM2-135M";
    let world = world(base, "F32 Q8_0 Q4_0");
    let [exact, eight, four] = ["F32", "Q8_0", "Q4_0"].map(|precision| {
        let (output, [old, new]) =
            world.compared(&format!("{base} {precision}.gguf --limit 40 --json"));
        let providers =
            [&old, &new].map(|records| records[0]["context"]["pairproof"]["provider"].clone());
        assert_eq!(providers, ["builtin", "llama_cpp"]);
        assert!(!output.stderr.contains("differ"), "{}", output.stderr);
        let row = &output.json()["rows"][0];
        row["subject_mean"].as_f64().unwrap() / row["baseline_mean"].as_f64().unwrap() - 1.0
    });
    println!(
        "The mean NLL changes by {exact:+.2e} in F32, {eight:+.2e} in Q8_0 and {four:+.2e} in Q4_0."
    );
    assert!(exact.abs() < 1e-3 && four > 0.01 && four > 2.0 * eight.abs());
}

#[test]
#[ignore = "needs the provider `llama_cpp` and `gguf`, and downloads SmolLM2"]
fn batches_and_shared_prefixes_change_no_result() {
    let world = world(MODEL, "F32 Q8_0");
    // More records than lanes, with shared shots, and answers that end at different times.
    for flags in ["--shots 2 --stop .", "--chat"] {
        let flags = format!("--limit 20 --metric token_f1 --max-tokens 8 {flags}");
        let (output, [old, new]) = world.compared(&format!("{MODEL} F32.gguf {flags}"));
        assert_eq!(part(&old, "/output"), part(&new, "/output"), "{flags}");
        assert!(!output.stderr.contains("differ"), "{}", output.stderr);
    }

    let examples = std::fs::read_to_string(repository().join("examples/everyday.jsonl")).unwrap();
    let lines: Vec<_> = examples.lines().take(14).collect();
    let sums = |lines: &[&str], threads: usize| {
        world.write("data.jsonl", lines.join("\n"));
        let (_, [old, _]) = world.compared(&format!(
            "Q8_0.gguf mamba.gguf --data data.jsonl --shots 2 --threads {threads}"
        ));
        part(&old, "/likelihood/logprob_sum")
    };
    let together = sums(&lines, 2);
    for at in [3, 8, 13] {
        assert_eq!(sums(&[lines[0], lines[1], lines[at]], 1), together[at - 2..=at - 2]);
    }
    // After the first of several choices, one token is all that is left to compute.
    let choices =
        [" A", " B", " C is right", " C is not the right answer to that question"].map(|it| {
            json!({"prompt": "Paris is in: A. France B. Italy\nAnswer:", "expected": it})
                .to_string()
        });
    // The K types have a kernel of their own for a few rows.
    world.oracle("llama-quantize", "F32.gguf Q4_K_M.gguf Q4_K_M").exits(0);
    for sides in ["F32.gguf Q8_0.gguf", "Q4_K_M.gguf Q4_K_M.gguf"] {
        let of_choices = |choices: &[String]| {
            world.write("data.jsonl", choices.join("\n"));
            let (_, records) = world.compared(&format!("{sides} --data data.jsonl"));
            records.map(|it| part(&it, "/likelihood/logprob_sum"))
        };
        let together = of_choices(&choices);
        for at in 1..3 {
            let own = together.each_ref().map(|sums| sums[at..=at].to_vec());
            assert_eq!(own, of_choices(&choices[at..=at]), "{sides}: {at}");
        }
    }
    world.conforms("llama_cpp --check Q8_0.gguf", 12);
    world.conforms("llama_cpp --check mamba.gguf", 12);

    // SentencePiece puts a space before a text, but a target continues its prompt.
    world.write(
        "data.jsonl",
        "{\"prompt\":\"Ans\",\"expected\":\"wer!\"}\n{\"prompt\":\"A\",\"expected\":\" b\"}",
    );
    let (output, [records, _]) = world.compared("mamba.gguf mamba.gguf --data data.jsonl");
    assert_eq!(part(&records, "/likelihood/token_count"), [4, 1]);
    assert_eq!(records[0]["context"]["pairproof"]["settings"]["bos"], "<s>");
    assert!(!output.stderr.contains("drops or changes"), "{}", output.stderr);

    let sound = std::fs::read(world.path("mamba.gguf")).unwrap();
    let at = sound.windows(7).position(|it| it == b"ssm_out").unwrap();
    let renamed = [&sound[..at], b"ssm_oot", &sound[at + 7..]].concat();
    for (bytes, message) in
        [(&sound[..sound.len() - 999], "ends after the file"), (&renamed, "blk.0.ssm_out.weight")]
    {
        world.write("broken.gguf", bytes);
        let output =
            world.run("compare mamba.gguf broken.gguf --limit 1 --out none").fails(2, message);
        assert!(!world.path("none").exists() && !output.stderr.contains("Scoring"));
    }
}

#[test]
#[ignore = "needs the provider `llama_cpp`, a container engine and the reference, and downloads SmolLM2"]
fn a_container_run_gives_native_evidence_that_the_reference_accepts() {
    let world = world(MODEL, "Q8_0");
    let images = [("baseline", ""), ("subject", "--provider llama_cpp")]
        .map(|(side, flags)| world.image(flags).replace("--", &format!("--{side}-")))
        .join(" ");
    let compare = format!(
        "compare {MODEL} Q8_0.gguf --limit 30 --margin 10 --out out --container-engine {} {images}",
        engine()
    );
    world
        .run(&format!("{compare} --chat"))
        .fails(2, "the settings of `llama_cpp`, so a container run cannot bind `--chat`");
    world.run(&compare).exits(0);
    world.verify_native(&format!("{images} --subject-model Q8_0.gguf"), 0);
    assert_eq!(
        world.json("out/evidence/providers/subject/runtime-provider.receipt.json")["backend"]["name"],
        "llama.cpp"
    );

    world.edit("out/request.yaml", |it| {
        it["comparison"]["subject"]["runtime"]["settings"]["backend_source_sha256"] =
            json!("0".repeat(64));
    });
    world.evaluate_again(&images).fails(2, "subject: the backend");
}

#[test]
#[ignore = "needs the provider `llama_cpp`, `gguf` and llama.cpp's programs, and downloads SmolLM2"]
fn real_quantizations_are_ranked_as_llama_perplexity_ranks_them() {
    let (world, all) = (world(MODEL, "F32 Q8_0"), ["Q8_0", "Q5_K_M", "Q4_K_M"]);
    for precision in all {
        let file = format!("real/{precision}.gguf");
        world.write("real/README", "");
        world.oracle("llama-quantize", &format!("F32.gguf {file} {precision}")).exits(0);
    }
    let text = repository().join("crates/checkup/material/english.jsonl");
    world.write("text.jsonl", std::fs::read(text).unwrap());
    let chunk = format!("python -m perplexity_chunks {MODEL} text.jsonl 16 32");
    world.remembered(&chunk, &["text.jsonl"], &["chunks.txt", "chunks.jsonl"]);
    let subjects = "real/Q4_K_M.gguf real/Q8_0.gguf real/Q5_K_M.gguf";
    let result = world
        .run(&format!(
            "compare F32.gguf {subjects} --data chunks.jsonl --metric kl --pick smallest --json"
        ))
        .exits(0)
        .json();
    assert_eq!(result["picked"], "Q8_0.gguf");
    let ours =
        [0, 1, 2].map(|at| result["subjects"][at]["rows"][0]["subject_mean"].as_f64().unwrap());
    assert!(ours.is_sorted(), "{ours:?}");

    // In batches of 32 tokens or more, this build would multiply in f32 and not in the files' own types.
    let settings = "-f chunks.txt -c 16 -b 16 -ub 16 -ctk f32 -ctv f32 -fa off -t 1 --kl-divergence-base logits";
    world.remembered(
        &format!("llama-perplexity -m F32.gguf {settings}"),
        &["chunks.txt"],
        &["logits"],
    );
    for (precision, ours) in all.into_iter().zip(ours) {
        let peer = format!("llama-perplexity -m real/{precision}.gguf {settings} --kl-divergence");
        let printed = world.remembered(&peer, &["logits"], &[]).stdout;
        let theirs =
            printed.split_once("Mean    KLD:").unwrap().1.split_whitespace().next().unwrap();
        let ratio = ours / theirs.parse::<f64>().unwrap();
        println!("{precision}: {ours:.5}, which is {ratio:.3} times {theirs}");
        // The two builds round activations differently, and that averages out only over many positions.
        assert!((ratio - 1.0).abs() < 0.15, "{precision}: {ratio}");
    }
}

#[test]
#[ignore = "needs the provider `llama_cpp` and `gguf`, and downloads SmolLM2"]
fn a_cache_of_fewer_bits_diverges_more() {
    let world = world(MODEL, "F32 Q8_0");
    let [half, four] = ["f16", "q4_0"].map(|cache| {
        let flags =
            format!("Q8_0.gguf Q8_0.gguf --metric kl --limit 8 --subject-kv-cache {cache} --json");
        let result = world.compared(&flags).0.json();
        assert_eq!(result["differences"], json!([]));
        let names_the_flag = result["causes"][0]["fix"].to_string().contains("--subject-kv-cache");
        assert_eq!(names_the_flag, cache == "q4_0", "{result}");
        result["rows"][0]["subject_mean"].as_f64().unwrap()
    });
    assert!(half > 0.0 && four > 10.0 * half, "{half} {four}");
}
