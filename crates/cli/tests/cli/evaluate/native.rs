//! Native requests, without a container: import mode, preflight, anchors and observations.

use serde_json::{Value, json};

use crate::support::{Output, World};

const EVALUATE: &str = "evaluate example/request.yaml --signing-key keys/private.pem";

#[test]
fn imported_sidecars_become_evidence_that_verifies_and_reports() {
    let world = World::with_example("import");
    world
        .run("verify example/evidence --trust-profile trust/trust.json --receipt receipt.json")
        .exits(0);
    world
        .run("receipt check receipt.json --verifier trust/verifier.pub --evidence example/evidence")
        .exits(0);
    let report = world.run("report example/evidence --json").exits(0).json();
    let row = &report["assessment"]["rows"][0];
    assert_eq!(
        json!([report["kind"], row["task"], row["baseline_mean"], row["subject_mean"]]),
        json!(["runtime", "sums", 0.875, 0.925])
    );
    let other = format!(
        "anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --out other --runtime-image sha256:{}",
        "0".repeat(64)
    );
    world.run(&other).fails(2, "the image that the baseline's sidecars name: expected");
}

#[test]
fn preflight_reports_every_problem_at_once() {
    let world = World::with_example("import");
    world.replace("example/inputs/baseline/run.yaml", "baseline", "subject");
    std::fs::remove_file(world.path("example/inputs/subject/report.json")).unwrap();
    let result = world.run("evaluate example/request.yaml --preflight --json --signing-key gone.pem --output example/evidence").exits(2).json();
    let errors: Vec<_> =
        result["errors"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    assert_eq!(
        errors,
        [
            "example/evidence: already exists",
            "gone.pem: no such file or directory",
            "example/inputs/subject/report.json: no such file",
            "providers/baseline/run.yaml: `role`: expected `\"baseline\"`, found `\"subject\"`",
        ]
    );
}

#[test]
fn a_request_is_closed() {
    let settings = "/comparison/subject/runtime/settings";
    for (parent, key, value, message) in [
        (settings, "temperature", json!(1), "`hf_transformers` has no settings `temperature`"),
        (settings, "offline", json!(false), "the setting `offline` must be true"),
        (settings, "seed", json!(7), "a setting: `seed`: expected `7`, found `0`"),
        (
            settings,
            "checkpoint_tree_sha256",
            json!("0".repeat(64)),
            "the model: `checkpoint_tree_sha256`: expected",
        ),
        (
            "/comparison/subject/artifact",
            "locator",
            json!("/home/me/model"),
            "`locator` is a path on this machine",
        ),
        (
            "/comparison",
            "metric",
            json!("normalized_nll_per_utf8_byte"),
            "the policy's rule is for `exact_match`",
        ),
        ("/comparison", "task", json!("text_seq2seq"), "its task is not the schedule's"),
        ("/execution", "mode", json!("run"), "are for import mode"),
    ] {
        let world = World::with_example("import");
        world.edit("example/request.yaml", |request| {
            request.pointer_mut(parent).unwrap()[key] = value
        });
        world.run(EVALUATE).fails(2, message);
        assert!(!world.path("example/artifacts").exists());
    }
    let world = World::with_example("import");
    world
        .run("evaluate example/request.yaml --unsigned")
        .fails(2, "native evidence is always signed");
    Output::of(world.pairproof(EVALUATE).env("INVARLOCK_ALLOW_NETWORK", "yes"))
        .fails(2, "`INVARLOCK_ALLOW_NETWORK` is on");
    world.replace("example/inputs/paired-records.json", "\"score\":0.0", "\"score\":1.0");
    for flags in ["", "--preflight"] {
        world
            .run(&format!("{EVALUATE} {flags}"))
            .fails(2, "the request's `records`: it does not follow from the records");
    }
}

#[test]
fn an_observation_is_signed_and_has_no_say_in_the_verdict() {
    let world = World::with_example("import");
    world.write("example/note.json", "{\"verdict\":\"fail\"}\n");
    let note =
        json!({"id": "note", "kind": "example.note", "scope": "subject", "path": "note.json"});
    world
        .edit("example/request.yaml", |request| request["observations"] = Value::Array(vec![note]));
    ["example/evidence", "trust"]
        .iter()
        .for_each(|it| std::fs::remove_dir_all(world.path(it)).unwrap());
    world.run(&format!("{EVALUATE} --output example/evidence --fail-on-policy")).exits(0);
    world.run("anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --out trust").exits(0);
    assert_eq!(
        world.verify_damaged(|| ()).exits(0).json()["observations"][0]["kind"],
        "example.note"
    );
    let forge =
        || world.forge_native("pack", "observations/note.json", |it| it["payload"] = json!({}));
    world.verify_damaged(forge).fails(6, "observations/note.json: the request's `payload_digest`");
}
