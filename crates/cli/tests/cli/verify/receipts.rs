//! `anchors`, `verify` and `receipt check`.

use serde_json::json;

use crate::support::forge::{leaves, nudge};
use crate::support::{Output, World, tree};

const VERIFY: &str =
    "verify example/evidence --trust-profile trust/trust.json --receipt receipt.json";
const CHECK: &str = "receipt check receipt.json --verifier trust/verifier.pub";

#[test]
fn a_receipt_is_checked_against_its_verifier_and_its_pack() {
    let world = World::with_evidence();
    let before = tree(&world.path("example/evidence"));
    world.run(VERIFY).exits(0);
    assert_eq!(tree(&world.path("example/evidence")), before);
    world.run(VERIFY).fails(2, "receipt.json: already exists");

    world.run(&format!("{CHECK} --evidence example/evidence")).exits(0);
    world
        .run("receipt check receipt.json --verifier keys/public.pem")
        .fails(6, "the verifier's key: expected");
    world.run(&format!("{CHECK} --verifier-identity somebody")).fails(6, "expected `somebody`");
    world.run("receipt check trust/trust.json --verifier trust/verifier.pub").exits(4);
    world.run("evaluate example/request.yaml --unsigned --output example/other").exits(0);
    world.run(&format!("{CHECK} --evidence example/other")).fails(6, "it is about another pack");
    world.replace("example/evidence/records/subject.json", "other", "OTHER");
    world
        .run(&format!("{CHECK} --evidence example/evidence"))
        .fails(6, "the pack is no longer whole");
}

#[test]
fn no_edited_receipt_is_authentic() {
    let world = World::with_evidence();
    world.run(VERIFY).exits(0);
    let receipt = world.json("receipt.json");
    for pointer in leaves(&receipt) {
        let mut edited = receipt.clone();
        nudge(edited.pointer_mut(&pointer).unwrap());
        world.write("receipt.json", format!("{edited}\n"));
        let output = world.run(&format!("{CHECK} --json"));
        assert!(matches!(output.status, 4 | 6) && output.json()["authentic"] == false, "{pointer}");
    }
}

#[test]
fn a_receipt_that_records_no_acceptance_does_not_check_as_one() {
    let world = World::new();
    world.run("evaluate --init example").exits(0);
    world.run("evaluate --keygen keys").exits(0);
    world.edit("example/policy.json", |policy| policy["metrics"][0]["minimum_count"] = json!(50));
    world.run("evaluate example/request.yaml --signing-key keys/private.pem --output example/evidence").exits(0);
    world.run("anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --out trust").exits(0);
    assert!(
        world
            .run(VERIFY)
            .exits(8)
            .stdout
            .contains("`quality` on `refunds`: minimum record count not met")
    );
    let checked = world.run(&format!("{CHECK} --json --no-strict")).exits(7).json();
    assert_eq!([&checked["authentic"], &checked["ok"]], [true, false]);
}

#[test]
fn anchors_may_be_flags_or_variables_but_do_not_mix_with_a_profile() {
    let world = World::with_evidence();
    let anchors = world.json("trust/trust.json")["anchors"].take();
    let anchor = |key: &str| anchors[key].as_str().unwrap().to_owned();
    let flags = format!(
        "verify example/evidence --receipt receipt.json --policy trust/policy.json --verifier-identity me \
         --verifier-signing-key keys/private.pem --expected-baseline-run {} --expected-subject-run {}",
        anchor("baseline_run_digest"),
        anchor("subject_run_digest").to_uppercase(),
    );
    world.run(&flags).fails(2, "or else --expected-request-digest, --expected-signer\n");
    let mut command = world.pairproof(&flags);
    command.env("INVARLOCK_EXPECTED_REQUEST_DIGEST", anchor("request_digest"));
    command.env("PAIRPROOF_EXPECTED_SIGNER", anchor("evidence_signer_fingerprint"));
    Output::of(command.env("INVARLOCK_EXPECTED_SIGNER", "overridden"))
        .fails(0, "no second opinion");
    world.run(&format!("{VERIFY} --policy trust/policy.json")).fails(2, "cannot be mixed");
}

#[test]
fn nothing_of_the_verifiers_may_lie_inside_the_pack() {
    let world = World::with_evidence();
    std::os::unix::fs::symlink("example/evidence/records", world.path("detour")).unwrap();
    let before = tree(&world.path("example/evidence"));
    for arguments in [
        "verify example/evidence --trust-profile trust/trust.json --receipt example/evidence/new/receipt.json",
        "verify example/evidence --trust-profile trust/trust.json --receipt detour/receipt.json",
        "verify example/evidence --trust-profile example/evidence/request.json --receipt receipt.json",
        "report example/evidence --html detour/../report.html",
    ] {
        world.run(arguments).fails(2, "lies inside the evidence");
    }
    assert_eq!(tree(&world.path("example/evidence")), before);

    world.replace("example/request.yaml", "artifacts/evidence", "evidence");
    world.replace("example/request.yaml", "policy.json", "evidence/inputs/policy.json");
    world
        .run("anchors example/request.yaml --signer keys/public.pem --policy example/policy.json --out other")
        .fails(2, "lies inside the evidence");
    world.run("verify example --trust-profile trust --receipt r").exits(0);
}
