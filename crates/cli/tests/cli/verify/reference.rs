//! Pairproof and the `invarlock` program, each checking what the other has just written.

use pairproof_evidence::scorer::{Normalizer, Scorer};
use serde_json::{Value, json};

use crate::support::{World, tree};

impl World {
    /// Both verifiers give this status on `pack`, and the same result and receipt.
    pub(crate) fn verify_with_both(&self, pack: &str, status: i32) {
        let verify =
            format!("verify {pack} --trust-profile trust/trust.json --receipt both.json --json");
        let take =
            || (self.read("both.json"), std::fs::remove_file(self.path("both.json")).unwrap()).0;
        let theirs = (self.oracle("invarlock", &verify).exits(status).json(), take());
        let mut ours = self.run(&format!("{verify} --no-strict")).exits(status).json();
        if let Some(warnings) = ours.get_mut("warnings").and_then(Value::as_array_mut) {
            // Only Pairproof looks for this.
            warnings
                .retain(|it| !it.as_str().unwrap().starts_with("The sides differ in the setting"));
        }
        assert_eq!((ours, take()), theirs);
    }

    /// Both writers make the same pack of `example/request.yaml`, and print the same about it.
    fn evaluate_with_both(&self) {
        let evaluate = "evaluate example/request.yaml --signing-key keys/private.pem --output example/pack --json";
        let preflight = format!("{evaluate} --preflight");
        assert_eq!(
            self.run(&preflight).exits(0).json(),
            self.oracle("invarlock", &preflight).exits(0).json()
        );
        let ours = self.run(evaluate).exits(0).json();
        std::fs::rename(self.path("example/pack"), self.path("ours")).unwrap();
        assert_eq!(ours, self.oracle("invarlock", evaluate).exits(0).json());
        assert!(tree(&self.path("ours")) == tree(&self.path("example/pack")));
        self.run("anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --out trust").exits(0);
    }
}

#[test]
#[ignore = "needs the reference"]
fn each_ones_examples_and_keys_work_with_the_other() {
    for name in ["classification", "extraction", "judge"] {
        let (init, keygen) =
            (format!("evaluate --init example --example {name} --json"), "evaluate --keygen keys");
        let (ours, theirs) = (World::new(), World::new());
        assert_eq!(
            ours.run(&init).exits(0).json(),
            theirs.oracle("invarlock", &init).exits(0).json()
        );
        ours.run(keygen).exits(0);
        theirs.oracle("invarlock", keygen).exits(0);
        for world in [ours, theirs] {
            world.evaluate_with_both();
            world.verify_with_both("example/pack", 0);
        }
    }
}

#[test]
#[ignore = "needs the reference"]
fn every_character_is_normalized_and_read_as_a_digit_alike() {
    let cases = World::new().oracle("python", "-m unicode_cases").exits(0).json();
    let normalizer: Normalizer =
        serde_json::from_value(json!({"unicode_version": cases["version"]})).unwrap();
    for case in cases["words"].as_array().unwrap() {
        let text = case[0].as_str().unwrap();
        assert!(
            json!(normalizer.words(text).unwrap()) == case[1],
            "from {:?}",
            text.chars().next()
        );
    }
    let scorer = Scorer::configure("numeric_tolerance", &Default::default()).unwrap();
    for case in cases["digits"].as_array().unwrap() {
        let is = |digit: &u8| {
            scorer.score(&digit.to_string().as_str().into(), &case[0].as_str().unwrap().into())
        };
        assert_eq!(json!((0..10).find(|digit| is(digit) == Ok(1.0))), case[1], "{case}");
    }
}

#[test]
#[ignore = "needs the reference"]
fn a_pack_that_the_reference_imported_from_another_tool_verifies() {
    let world = World::new();
    world.run("evaluate --keygen keys").exits(0);
    world.run("evaluate --init example").exits(0);
    let sample = |id: usize| {
        let sample = json!({
            "doc_id": id, "doc": {"question": id}, "target": "yes", "filtered_resps": ["yes"], "resps": [["yes"]],
            "arguments": {"gen_args_0": {"arg_0": format!("Question {id}"), "arg_1": {}}}, "filter": "none", "metrics": [],
        });
        format!("{sample}\n")
    };
    world.write("example/samples.jsonl", (0..60).map(sample).collect::<String>());
    let side = json!({
        "path": "samples.jsonl", "adapter": "lm-eval-samples", "source": {"name": "lm-eval", "version": "0.4"},
        "run_id": "run", "artifact_digest": format!("sha256:{}", "0".repeat(64)),
    });
    let request = json!({
        "format_version": "invarlock/evaluation-request-v2", "execution": {"mode": "captured"},
        "comparison": {"baseline": side, "subject": side, "policy": "policy.json"}, "output": {"evidence": "pack"},
    });
    world.write("example/request.yaml", request.to_string());
    world.edit("example/policy.json", |policy| policy["slices"] = json!([]));
    let evaluate = "evaluate example/request.yaml --signing-key keys/private.pem --json";
    world.run(evaluate).fails(2, "can be verified, but not evaluated");
    let result: Value = world.oracle("invarlock", evaluate).exits(0).json();

    world.write("trust/policy.json", world.read("example/policy.json"));
    world.write("trust/key.pem", world.read("keys/private.pem"));
    let profile = json!({
        "format": "invarlock/trust-inputs-v2", "kind": "captured", "policy": {"path": "policy.json"},
        "verifier": {"identity": "test", "signing_key_path": "key.pem"},
        "anchors": {
            "baseline_run_digest": result["baseline_run_digest"], "subject_run_digest": result["subject_run_digest"],
            "request_digest": result["request_digest"],
            "evidence_signer_fingerprint": world.json("example/pack/manifest.json")["signing_key_fingerprint"],
        },
    });
    world.write("trust/trust.json", profile.to_string());
    world.verify_with_both("example/pack", 0);
}

#[test]
#[ignore = "needs the reference"]
fn the_import_example_is_the_same_native_pack_to_both() {
    let world = World::new();
    world.run("evaluate --init example --example import").exits(0);
    world.run("evaluate --keygen keys").exits(0);
    world.evaluate_with_both();
    world.verify_with_both("example/pack", 0);
}
