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
            .run(&format!("verify case/evidence --receipt receipt.json --json --no-strict {trust}"))
            .exits(status);
        assert_eq!(output.json(), expected["verify_json"], "{name}");
        assert_eq!(world.read("receipt.json"), world.read("case/receipt.json"), "{name}");
        let check = format!(
            "receipt check case/receipt.json --evidence case/evidence --no-strict --verifier {}",
            anchor("verifier_fingerprint")
        );
        assert_eq!(world.run(&format!("{check} --json")).exits(status).json()["authentic"], true);
        world.run("report case/evidence --html report.html").exits(0);
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn native_packs_and_receipts_are_reproduced_byte_for_byte() {
    for (name, world) in cases("native") {
        let anchors = world.json("case/anchors.json");
        // The others were made by older writers, or by workers that never existed.
        if !["run-mode", "report-v1", "report-v2"].contains(&&*name) {
            world.run("evaluate case/request.yaml --signing-key case/evidence.pem").exits(0);
            assert!(tree(&world.path("case/out")) == tree(&world.path("case/evidence")), "{name}");
        }
        let flag = |key: &str| {
            let name = key.replace("evidence_signer_fingerprint", "signer").replace('_', "-");
            let name =
                if key == "request_digest" { &name } else { name.trim_end_matches("-digest") };
            anchors[key]
                .as_str()
                .map_or(String::new(), |digest| format!(" --expected-{name} {digest}"))
        };
        let keys = [
            "baseline_artifact_digest",
            "subject_artifact_digest",
            "schedule_digest",
            "baseline_runtime_digest",
            "subject_runtime_digest",
            "evidence_signer_fingerprint",
            "request_digest",
        ];
        let explicit = "--policy case/policy.json --verifier-identity vector-verifier --verifier-signing-key case/verifier.pem";
        let trust = anchors["trust_profile"]
            .as_str()
            .map_or(explicit.to_owned() + &keys.map(flag).concat(), |it| {
                format!("--trust-profile case/{it}")
            });
        let mut verify = format!("verify case/evidence --json --no-strict {trust} --receipt");
        if name == "report-v1" {
            world.run(&format!("{verify} refused.json")).fails(6, "version 1");
            verify = verify.replace("--json", "--json --allow-report-v1");
        }
        let status = i32::try_from(anchors["expected"]["exit_code"].as_i64().unwrap()).unwrap();
        let result = world.run(&format!("{verify} receipt.json")).exits(status).json();
        assert_eq!(world.read("receipt.json"), world.read("case/receipt.json"), "{name}");
        // An older release printed fewer keys.
        for (key, expected) in world.json("case/verify.json").as_object().unwrap() {
            assert_eq!(&result[key], expected, "{name}: {key}");
        }
        let verifier = anchors["verifier_fingerprint"].as_str().unwrap();
        world
            .run(&format!(
                "receipt check case/receipt.json --evidence case/evidence --no-strict --verifier {verifier}"
            ))
            .exits(status);
        world.run("report case/evidence --html report.html").exits(0);

        let images = ["baseline", "subject"].map(|side| {
            format!(
                "--{side}-runtime-image {}",
                anchors[format!("{side}_runtime_digest")].as_str().unwrap()
            )
        });
        let signer = anchors["evidence_signer_fingerprint"].as_str().unwrap();
        world
            .run(&format!(
                "anchors case/request.yaml --signer {signer} --policy case/policy.json --out trust {}",
                images.join(" ")
            ))
            .exits(0);
        world.run("verify case/evidence --trust-profile trust/trust.json --receipt own.json --allow-report-v1 --no-strict").exits(status);
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn artifacts_have_the_identities_that_the_reference_gave_them() {
    let worlds = cases("native");
    for (case, side, path) in [
        ("run-mode", "baseline", "baseline"),
        ("run-mode", "subject", "subject"),
        ("gguf-vs-tensorrt", "baseline", "tiny.gguf"),
        ("gguf-vs-tensorrt", "subject", "engine"),
    ] {
        let world = &worlds.iter().find(|(name, _)| name == case).unwrap().1;
        let identity =
            world.read(&format!("case/evidence/providers/{side}/model-artifact.identity.json"));
        let identity = pairproof_canon::json::from_slice(identity.as_bytes()).unwrap();
        let path = world.path(&format!("case/artifacts/{path}"));
        let check = || pairproof_runner::check_artifact(&path, &identity, &pairproof_canon::Silent);
        check().unwrap();
        let file = if path.is_dir() { path.join("config.json") } else { path.clone() };
        std::fs::write(&file, [std::fs::read(&file).unwrap(), b" ".to_vec()].concat()).unwrap();
        assert!(check().unwrap_err().message().contains("not the ones that the request pins"));
    }
}

#[test]
#[ignore = "needs the conformance vectors, and Python"]
fn the_references_files_fit_the_contracts() {
    let contracts = crate::support::repository().join("contracts");
    let vectors = std::env::var("PAIRPROOF_VECTORS").unwrap();
    World::new()
        .oracle("python", &format!("-m check_contracts {} {vectors}", contracts.display()))
        .exits(0);
}

/// The samples lie beside the vectors. The figures are those that each tool reported.
#[test]
#[ignore = "needs the conformance vectors"]
fn real_logs_give_their_tools_own_means_or_say_why_not() {
    let (world, vectors) = (World::new(), std::env::var("PAIRPROOF_VECTORS").unwrap());
    world.copy(&std::path::Path::new(&vectors).join("../samples"), ".samples");
    let rows = |tool: &str, baseline: &str, subject: &str, flags: &str| {
        world.rows(&format!(".samples/{tool}/{baseline} .samples/{tool}/{subject} {flags}"))
    };
    let (all, report) = rows("lm-eval", "baseline", "subject", "");
    assert_eq!((all.len(), &*all[2]), (5, "shelf_sums exact_match,strict-match 30 0.8333 0.7333"));
    assert!(
        report.contains("In 2 tasks: The means equal") && report.contains("37.533701 → 39.677288"),
        "{report}"
    );
    for form in ["eval", "deflate.eval", "json"] {
        let [old, new] = ["baseline", "subject"].map(|side| format!("{side}.{form}"));
        for (log, expected) in [
            (&old, "shelf_sums match 30 0.9167 0.9167"),
            (&new, "shelf_sums match 29 0.8621 0.8621"),
        ] {
            let (alone, report) = rows("inspect", log, log, "--on-error drop");
            assert!(
                alone[1] == expected && report.contains("The means equal those that Inspect"),
                "{report}"
            );
        }
        assert!(rows("inspect", &old, &new, "").1.contains(
            "`f1` 0.906667 → 0.841379, `match` 0.916667 → 0.862069. The means here differ"
        ));
    }
    assert_eq!(
        rows("promptfoo", "baseline.json", "subject.json", "--on-error zero --direction higher").0
            [0],
        "default success 30 0.8667 0.7667"
    );
    let (both, report) = rows("promptfoo", "both-repeat2.json", "both-repeat2.json", "");
    assert!(
        both[0] == "default success 10 0.8000 0.8000" && report.contains("The means equal those"),
        "{report}"
    );
}

#[test]
#[ignore = "needs the conformance vectors and the reference"]
fn native_attestations_are_the_references_byte_for_byte() {
    for (at, (name, world)) in cases("native").into_iter().enumerate() {
        crate::verify::attest::attest_with_both(&name, &world, at % 2 == 0);
    }
}
