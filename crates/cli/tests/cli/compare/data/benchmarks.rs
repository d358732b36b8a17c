//! The shipped suites, from a stand-in for the Hub, against lm-eval on the same rows.

use serde_json::Value;

use crate::support::hub::Hub;
use crate::support::provider::HONEST;
use crate::support::{Output, World};

const MODEL: &str = "hf://HuggingFaceTB/SmolLM2-135M";

#[test]
#[ignore = "needs the samples, lm-eval and the reference, and downloads SmolLM2"]
fn the_shipped_tasks_score_as_lm_eval_does_and_the_reference_verifies_them() {
    let (world, vectors) =
        (World::with_provider(HONEST), std::env::var("PAIRPROOF_VECTORS").unwrap());
    let step = std::env::var("PAIRPROOF_EVERY_NTH").unwrap_or("50".to_owned());
    world
        .oracle("python", &format!("-m benchmark_files {vectors}/../samples hub/datasets {step}"))
        .exits(0);
    world.copy_model(MODEL, "model");
    world.remembered(
        "python -m lm_eval_tasks model hub/datasets theirs.json",
        &["model", "hub"],
        &["theirs.json"],
    );
    let hub = Hub::start(world, false);
    // Only the baseline is held against lm-eval, so the subject is a script.
    for (suite, out) in [("general", "out"), ("gsm8k", "out/gsm8k")] {
        let compare =
            format!("compare model new --subject-provider script --suite {suite} --out {out}");
        let output = Output::of(&mut hub.pairproof(&compare));
        assert!(matches!(output.status, 7 | 8), "{}", output.stderr);
    }

    let (world, theirs) = (&hub.world, hub.world.json("theirs.json"));
    assert_eq!(theirs.as_object().unwrap().len(), 7);
    let mut short = Vec::new();
    for (task, theirs) in theirs.as_object().unwrap() {
        let run = world.json(&format!("out/{task}/baseline.json"));
        let (ours, theirs) = (run["records"].as_array().unwrap(), theirs.as_array().unwrap());
        assert_eq!(ours.len(), theirs.len(), "{task}");
        let differing = ours.iter().zip(theirs).filter(|(ours, theirs)| !agree(ours, theirs));
        let differing = differing
            .inspect(|(ours, theirs)| {
                println!("{task}: {} {} {theirs}", ours["output"], ours["context"])
            })
            .count();
        println!("{task}: {differing} of {} records differ", ours.len());
        short.extend((100 * differing > ours.len()).then_some(task));

        world
            .run(&format!("anchors out/{task} --signer out/signer.pub --out trust/{task}"))
            .exits(0);
        let verify = format!(
            "verify out/{task}/evidence --trust-profile trust/{task}/trust.json --receipt {task}.json --json"
        );
        let verified = world.oracle("invarlock", &verify).json();
        assert_eq!(verified["integrity_ok"], true, "{verified}");
    }
    assert!(short.is_empty(), "{short:?}");
}

fn agree(ours: &Value, theirs: &Value) -> bool {
    match theirs["answer"].as_str() {
        // lm-eval drops these only when it compares an answer.
        Some(answer) => {
            ours["output"]
                == answer.replace([',', '$'], "").trim_end_matches('.').replace("[invalid]", "")
        }
        None => ["acc", "acc_norm"]
            .iter()
            .all(|name| ours["scores"][name].as_f64() == theirs[name].as_f64()),
    }
}
