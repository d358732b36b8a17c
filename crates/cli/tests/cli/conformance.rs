//! Packs and receipts that the reference wrote. `PAIRPROOF_VECTORS` names their folder.

use std::path::Path;

use pairproof_canon::{Digest, PrivateKey};

use crate::support::{World, tree};

/// A world for each case of a family, with the case in `case/` and the keys that made it.
fn cases(family: &str) -> Vec<(String, World)> {
    let folder = std::env::var("PAIRPROOF_VECTORS").expect("PAIRPROOF_VECTORS is not set");
    let entries = std::fs::read_dir(Path::new(&folder).join(family)).unwrap().flatten();
    let cases = entries.filter(|entry| entry.path().join("anchors.json").exists()).map(|entry| {
        let world = World::new();
        world.copy(&entry.path(), "case");
        for role in ["evidence", "verifier"] {
            let key = PrivateKey::from_seed(Digest::of(format!("vector {role} key")).bytes());
            world.write(&format!("case/{role}.pem"), key.to_pem().unwrap());
        }
        (entry.file_name().into_string().unwrap(), world)
    });
    let cases: Vec<_> = cases.collect();
    assert!(!cases.is_empty());
    cases
}

#[test]
#[ignore = "needs the conformance vectors"]
fn captured_packs_and_receipts_are_reproduced_byte_for_byte() {
    for (name, world) in cases("captured") {
        let anchors = world.json("case/anchors.json");
        let (expected, anchor) = (&anchors["expected"], |key: &str| anchors[key].as_str().unwrap());
        let signing = if expected["authentication"] == "signed" {
            "--signing-key case/evidence.pem"
        } else {
            "--unsigned"
        };
        world.run(&format!("evaluate case/request.yaml --output case/again {signing}")).exits(0);
        assert!(tree(&world.path("case/again")) == tree(&world.path("case/evidence")), "{name}");

        let trust = match anchors["trust_profile"].as_str() {
            Some(profile) => format!("--trust-profile case/{profile}"),
            None => format!(
                "--policy case/{} --expected-baseline-run {} --expected-subject-run {} --expected-request-digest {} \
                 --expected-signer {} --verifier-identity {} --verifier-signing-key case/verifier.pem",
                anchor("policy"),
                anchor("baseline_run_digest"),
                anchor("subject_run_digest"),
                anchor("request_digest"),
                anchor("evidence_signer_fingerprint"),
                anchor("verifier_identity"),
            ),
        };
        let status = i32::try_from(expected["exit_code"].as_i64().unwrap()).unwrap();
        let output = world
            .run(&format!("verify case/evidence --receipt receipt.json --json {trust}"))
            .exits(status);
        assert_eq!(output.json(), expected["verify_json"], "{name}");
        assert_eq!(world.read("receipt.json"), world.read("case/receipt.json"), "{name}");
        let check = format!(
            "receipt check case/receipt.json --evidence case/evidence --verifier {}",
            anchor("verifier_fingerprint")
        );
        assert_eq!(world.run(&format!("{check} --json")).exits(status).json()["authentic"], true);
        world.run("report case/evidence --html report.html").exits(0);
    }
}
