//! `--metric kl`.

use serde_json::{Value, json};

use crate::support::provider::{HONEST, MODELS};
use crate::support::{Output, World, repository, tree};

const KL: &str = "--data d.jsonl --metric kl";

impl World {
    /// A model `exact`, copies of it that are rounded `fine` and `coarse`, and 40 records.
    pub(crate) fn with_roundings() -> Self {
        let world = Self::new();
        for (name, bits) in [("exact", 24), ("fine", 9), ("coarse", 3)] {
            world.rounded_model(name, 1, bits);
        }
        let row = |at: usize| json!({"prompt": format!("No. {at}:"), "expected": format!(" <b>{} is its square", at * at)});
        world.write_lines("d.jsonl", (0..40).map(row));
        world
    }

    /// Each record's divergence.
    fn divergences(&self, arguments: &str) -> Vec<f64> {
        self.compared(arguments).1[1]
            .iter()
            .map(|it| it["scores"]["kl"].as_f64().unwrap())
            .collect()
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn a_model_does_not_diverge_from_itself_and_a_coarse_one_regresses() {
    let world = World::with_roundings();
    assert_eq!(world.divergences(&format!("exact exact {KL}")), [0.0; 40]);
    assert!(world.shows(&format!("exact fine {KL}"), 0).contains("it diverges by at most"));
    world.accept("out", "out/evidence");

    let shown = world.shows(&format!("exact coarse {KL}"), 7);
    for text in [
        "the whole interval is past the margin of 0.02",
        "mean by token",
        "99th percentile",
        "Q4_K_M 0.031",
    ] {
        assert!(shown.contains(text), "{shown}");
    }
    let page = world.read("out/report.html");
    assert_eq!(
        [&shown, &page].map(|it| it.matches("Divergence is change, not harm").count()),
        [1, 1]
    );
    assert_eq!(page.matches(r#"<p class="passage""#).count(), 8);
    assert!(page.contains("first choice was") && !page.contains("<b>0 is"));
}

#[test]
fn a_divergence_just_past_its_margin_is_no_regression() {
    let world = World::with_roundings();
    let found = mean(&world.divergences(&format!("exact coarse {KL}")));
    world.shows(&format!("exact coarse {KL} --margin kl={}", 0.99 * found), 8);
    world.shows(&format!("exact coarse {KL} --margin kl={}", 1.01 * found), 8);
    world.shows(&format!("exact coarse {KL} --margin kl={}", 2.0 * found), 0);
}

#[test]
fn a_margin_that_may_be_meant_as_points_is_refused() {
    let world = World::with_roundings();
    for flags in ["--margin 2", "--margin 0.1 --metric nll"] {
        world.run(&format!("compare exact coarse {KL} {flags}")).fails(2, "may be meant as points");
    }
    world.shows(&format!("exact fine {KL} --margin 0.1"), 0);
    world.write("own.yaml", "tasks: [{name: a, data: d.jsonl, metrics: [nll], margin: 0.4}]");
    assert!(world.shows("exact fine --suite own.yaml --metric kl", 0).contains("margin 0.02"));
}

#[test]
fn the_same_pass_gives_the_likelihoods_of_a_plain_one() {
    let world = World::with_roundings();
    let sums = |flags: &str| {
        let (output, sides) = world.compared(&format!("exact coarse --data d.jsonl {flags}"));
        assert_eq!(output.stderr.matches("Scoring the").count(), 2);
        sides.map(|records| {
            Value::from_iter(
                records.iter().map(|it| it["likelihood"]["logprob_sum"].as_f64().unwrap()),
            )
        })
    };
    assert_eq!(sums("--metric kl --metric nll"), sums(""));
}

#[test]
fn the_baseline_writes_the_answers_that_the_data_lacks() {
    let world = World::new();
    world.scripted_model("old", &["?", "a", "b", "</s>"]);
    world.scripted_model("new", &["?", "a", "c", "</s>"]);
    world.write("d.csv", "prompt\nWhat?\n");
    let (output, [_, new]) = world.compared("old new --data d.csv");
    assert!(output.stderr.contains("prompts without answers, scored by `kl`"), "{}", output.stderr);
    let found = &new[0]["context"]["divergence"];
    assert_eq!([&found["tokens"], &found["same_top"]], [3, 2]);
    let second = &found["passage"][1];
    assert_eq!([&second["text"], &second["baseline"], &second["subject"]], ["b", "b", "c"]);
    assert_eq!(world.compared("old new --data d.csv --max-tokens 1").1[1][0]["scores"]["kl"], 0.0);
    assert_eq!(world.divergences("old old --data d.csv --chat"), [0.0]);
}

#[test]
fn the_subject_gets_the_baselines_tokens_and_needs_its_vocabulary() {
    let world = World::with_roundings();
    world.copy(&world.path("exact"), "other");
    world.edit("other/tokenizer.json", |it| it["post_processor"] = Value::Null);
    let (output, [_, new]) = world.compared(&format!("exact other {KL}"));
    assert!(
        output.stderr.contains("the tokenization differs from the baseline's in 40 of 40"),
        "{}",
        output.stderr
    );
    assert!(new.iter().all(|it| it["scores"]["kl"] == 0.0));
    world
        .run(&format!("compare exact other {KL} --metric nll"))
        .fails(2, "`nll` would not show that");

    world.replace("other/tokenizer.json", r#""~":"#, r#""é":"#);
    let refused = world
        .run(&format!("compare exact other {KL}"))
        .fails(2, "each has 103 tokens, but not the same ones");
    assert!(!refused.stderr.contains("Scoring"));
    // Here the last of the model's rows is padding.
    world.edit("exact/tokenizer.json", |it| {
        it["model"]["vocab"].as_object_mut().unwrap().remove("swer");
        it["model"]["merges"] = json!([]);
    });
    world
        .run(&format!("compare exact fine {KL}"))
        .fails(2, "the baseline has 102 tokens, and the subject 103");
    world.replace("fine/tokenizer.json", r#""swer":"#, r#""[PAD102]":"#);
    world.edit("fine/tokenizer.json", |it| it["model"]["merges"] = json!([]));
    world.shows(&format!("exact fine {KL}"), 0);
}

#[test]
fn a_provider_that_knows_nothing_of_sketches_is_refused() {
    let world = World::with_provider(HONEST);
    world
        .run(&format!("compare {MODELS} --data data.jsonl --metric kl"))
        .fails(2, "provider cannot measure a divergence");
}

#[test]
fn sketches_are_stored_and_a_subjects_results_go_with_the_sketch() {
    let world = World::with_roundings();
    let reused = |sides: &str, status| {
        world.shows(&format!("{sides} {KL}"), status);
        world.findings("out/evidence").1
    };
    assert_eq!(reused("exact fine", 0), [0, 0]);
    let run = world.json("out/baseline.json");
    let records = run["records"].as_array().unwrap().iter();
    let tokens: usize = records
        .map(|it| it["input"].as_str().unwrap().len() + it["expected"].as_str().unwrap().len())
        .sum();
    assert!(tree(&world.path("store")).values().map(Vec::len).sum::<usize>() < 600 * tokens);
    assert_eq!(reused("exact coarse", 7), [40, 0]);
    assert_eq!(reused("fine coarse", 7), [0, 0]);
    assert_eq!(reused("exact coarse", 7), [40, 40]);
}

#[test]
fn threads_and_shards_change_no_byte() {
    let world = World::with_roundings();
    world.write_lines("bare.jsonl", (0..9).map(|at| json!({"prompt": format!("No. {at}")})));
    for (number, data) in [KL, "--data bare.jsonl --max-tokens 6"].iter().enumerate() {
        let (sides, out) = (format!("exact coarse {data}"), format!("jobs{number}"));
        let status = world.compared(&format!("{sides} --threads 2")).0.status;
        world
            .run(&format!("jobs write {sides} --fresh --threads 1 --shards 3 --out {out}"))
            .exits(0);
        world
            .run(&format!("jobs run {out} --index 0 --side subject"))
            .fails(2, "run it with `--side baseline` first");
        (0..3)
            .for_each(|index| drop(world.run(&format!("jobs run {out} --index {index}")).exits(0)));
        world.run(&format!("jobs merge {out}")).exits(status);
        assert!(tree(&world.path(&out)) == tree(&world.path("out")), "{data}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_sketches_of_a_long_text_stay_out_of_memory_and_portions_change_no_byte() {
    let world = World::with_roundings();
    let row = |at: usize| json!({"prompt": format!("No. {at}:"), "expected": format!(" {at:09}").repeat(20)});
    world.write_lines("d.jsonl", (0..1500).map(row));
    let mut host = world.start(&format!("compare exact fine {KL} --out out"));
    let mut peak_kib = 0;
    while host.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", host.id())).unwrap();
        let stated = status.split_once("VmHWM:").and_then(|it| it.1.split_whitespace().next());
        peak_kib = stated.map_or(peak_kib, |it| it.parse().unwrap());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    Output::from(host.wait_with_output().unwrap()).exits(0);
    assert!((1..300 << 10).contains(&peak_kib), "{peak_kib} KiB for 300,000 tokens");

    // Each of three shards is one portion.
    world.run(&format!("jobs write exact fine {KL} --fresh --shards 3 --out jobs")).exits(0);
    (0..3).for_each(|index| drop(world.run(&format!("jobs run jobs --index {index}")).exits(0)));
    world.run("jobs merge jobs").exits(0);
    assert!(tree(&world.path("jobs")) == tree(&world.path("out")));
}

#[test]
fn sketches_that_the_store_cannot_take_go_to_a_temporary_file() {
    let world = World::with_roundings();
    let expected = world.divergences(&format!("exact fine {KL}"));
    world.write("file", "");
    let output = world.run(&format!("compare exact fine {KL} --cache file/store --out other"));
    output.fails(0, "cannot be resumed");
    let run = world.json("other/subject.json");
    let found =
        run["records"].as_array().unwrap().iter().map(|it| it["scores"]["kl"].as_f64().unwrap());
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn a_subjects_shard_counts_only_beside_the_sketches_that_it_answered() {
    let world = World::with_roundings();
    world.run(&format!("jobs write exact coarse {KL} --shards 1 --out out")).exits(0);
    world.run("jobs run out --index 0").exits(0);
    let result =
        tree(&world.path("out/jobs/baseline")).into_keys().find(|it| it.ends_with(".result"));
    let result = format!("out/jobs/baseline/{}", result.unwrap());
    let whole = world.read(&result);
    world.write(&result, &whole[..whole.len() - 9]);
    world.run("jobs merge out").fails(2, "bytes, and its first line says");
    // The first change is to a likelihood, and the second to a sketch.
    let sketch = whole.find(r#""output":""#).unwrap() + 100;
    let other = if &whole[sketch..=sketch] == "A" { "B" } else { "A" };
    world.write(&result, whole.replacen(r#""logprob_sum":-"#, r#""logprob_sum":-1"#, 1));
    world.run("jobs merge out").fails(2, "it answers another result than the baseline now has");
    world.write(&result, [&whole[..sketch], other, &whole[sketch + 1..]].concat());
    world.run("jobs merge out").fails(2, "it answers another result than the baseline now has");
}

#[test]
fn a_score_must_follow_from_its_record_and_the_baselines_must_be_0() {
    let world = World::with_roundings();
    let refuses = |side: &str, change: fn(&mut Value), message| {
        world.shows(&format!("exact coarse {KL}"), 7);
        world.edit(&format!("out/{side}.json"), |run| change(&mut run["records"][3]));
        world.run("evaluate out/request.yaml --unsigned --output out/again").fails(2, message);
    };
    refuses("subject", |it| it["scores"]["kl"] = json!(0.0), "does not follow from the record");
    let raise = |it: &mut Value| {
        it["context"]["divergence"]["nats"] = it["context"]["divergence"]["tokens"].clone();
        it["scores"]["kl"] = json!(1.0);
    };
    refuses("baseline", raise, "it diverges from itself");
}

#[test]
fn the_fidelity_suite_has_256_passages_in_13_slices() {
    let world = World::with_roundings();
    world.edit("exact/tokenizer.json", |it| it["model"]["unk_token"] = json!("~"));
    let result =
        world.run("compare exact exact --suite fidelity --limit 13 --json").exits(8).json();
    assert_eq!(result["rows"].as_array().unwrap().len(), 1 + 13);
    assert_eq!(
        world.json("pairproof-out/baseline.json")["records"][0]["context"]["pairproof_data"]["available"],
        256
    );
    world
        .run("anchors pairproof-out --signer pairproof-out/signer.pub --suite fidelity --out trust")
        .exits(0);
}

#[test]
#[ignore = "needs Transformers"]
fn the_providers_agree_in_any_pairing() {
    let world = World::with_roundings();
    world.write_lines("bare.jsonl", (0..9).map(|at| json!({"prompt": format!("No. {at}")})));
    // Transformers' Llama wants a width that its heads divide.
    for model in ["exact", "coarse"] {
        world.edit(&format!("{model}/config.json"), |it| it["model_type"] = json!("mistral"));
    }
    let suite = "tasks: [{name: a, data: d.jsonl, metrics: [kl]}, {name: b, data: bare.jsonl, max_tokens: 6}]";
    world.write("both.yaml", suite);
    let means = |sides: &str| {
        let result = world.run(&format!("compare {sides} --suite both.yaml --json")).json();
        assert_eq!(result["ok"], true, "{result}");
        [0, 1].map(|task| result["rows"][task]["subject_mean"].as_f64().unwrap())
    };
    let own = means("exact coarse");
    for side in ["baseline", "subject"] {
        let mixed = means(&format!("exact coarse --{side}-provider hf_transformers"));
        assert!(
            (0..2).all(|task| (mixed[task] / own[task] - 1.0).abs() < 1e-3),
            "{mixed:?} {own:?}"
        );
    }
    assert_eq!(means("exact exact --provider hf_transformers")[0], 0.0);
}

#[test]
#[ignore = "needs Transformers and the reference, and downloads SmolLM2"]
fn the_mean_is_that_of_the_full_distributions() {
    let (world, model) = (World::new(), "hf://HuggingFaceTB/SmolLM2-135M");
    let step = std::env::var("PAIRPROOF_EVERY_NTH").map_or(64, |step| step.parse().unwrap());
    let mut files = tree(&repository().join("crates/checkup/material"));
    files.retain(|name, _| {
        ["english.jsonl", "languages.jsonl", "technical.jsonl"].contains(&&**name)
    });
    let row = |line: &str| {
        let text =
            serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().to_owned();
        json!({"prompt": "Text:\n", "expected": text})
    };
    world.write_lines(
        "d.jsonl",
        files.values().flat_map(|it| str::from_utf8(it).unwrap().lines()).step_by(step).map(row),
    );
    world.fetch(model);
    let script = format!("python -m exact_divergence {model} d.jsonl Q8_0 Q4_0");
    let exact = world.remembered(&script, &["d.jsonl"], &["Q8_0", "Q4_0"]).json();
    let result =
        world.run(&format!("compare {model} Q8_0 Q4_0 {KL} --out out --json")).exits(7).json();
    for subject in result["subjects"].as_array().unwrap() {
        let name = subject["name"].as_str().unwrap();
        let ratio =
            subject["rows"][0]["subject_mean"].as_f64().unwrap() / exact[name].as_f64().unwrap();
        println!("{name}: {ratio:.4} times the exact {}", exact[name]);
        assert!((ratio - 1.0).abs() < 0.02, "{name}: {ratio}");
    }
    world.run("anchors out/Q4_0 --signer out/Q4_0/signer.pub --out trust").exits(0);
    let verify =
        "verify out/Q4_0/evidence --trust-profile trust/trust.json --receipt receipt.json --json";
    assert_eq!(world.oracle("invarlock", verify).json()["integrity_ok"], true);
}
