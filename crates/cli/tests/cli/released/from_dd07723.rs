//! The formats that release dd07723 added. Nothing here may be changed to fit.

use crate::compare::results::logs::assert_says;
use crate::released::from_5f4f91f::stored_by;
use crate::support::World;

const VERIFIER: &str = "verifier/public.pem";

fn released() -> World {
    stored_by("dd07723")
}

#[test]
fn receipts_of_a_stopped_run_a_suite_and_several_subjects_check() {
    let world = released();
    for (receipt, evidence, status) in
        [("stopped", "stopped", 0), ("same", "subjects/same", 0), ("worse", "subjects/worse", 7)]
    {
        let check = format!(
            "receipt check receipts/{receipt}.json --verifier {VERIFIER} --evidence {evidence}"
        );
        world.run(&format!("{check} --no-strict")).exits(status);
        let verify = format!(
            "verify {evidence} --trust-profile trust/{receipt} --receipt {receipt}.json --no-strict"
        );
        world.run(&verify).exits(status);
        assert_eq!(
            world.read(&format!("{receipt}.json")),
            world.read(&format!("receipts/{receipt}.json"))
        );
    }
    world.run("verify suite --trust-profile trust/suite --receipt again").exits(8);
    assert_eq!(world.read("again/sums.json"), world.read("receipts/suite/sums.json"));
}

#[test]
fn a_stopped_run_replays_its_looks_by_the_assessment_that_stopped_it() {
    let world = released();
    world.run("anchors stopped --signer stopped/signer.pub --margin 25 --out pinned").exits(0);
    assert_eq!(
        world.json("pinned/trust.json")["anchors"],
        world.json("trust/stopped/trust.json")["anchors"]
    );
    assert!(
        world.run("report stopped --json").exits(0).json()["assessment"]["rows"][0]["look"]
            .is_object()
    );
}

#[test]
fn each_of_several_subjects_is_reported() {
    let world = released();
    for (subject, verdict) in [("same", "PASS"), ("worse", "REGRESSION")] {
        assert_says(&world.run(&format!("report subjects/{subject}")).exits(0).stdout, verdict);
    }
}

#[test]
fn attestations_check() {
    let world = released();
    let same = "sha256:64aee5e8372dbe579af9a32ba662ae2d1baa2f0ab2b3eb3de1edb1818a771297";
    for (name, subject, status) in [("same", same, 0), ("suite", "models/new", 8)] {
        let check = format!("attest check attestations/{name}.json --signer {VERIFIER}");
        world.run(&format!("{check} --subject {subject}")).exits(status);
    }
    let native = "sha256:df04e2e88bf7a14c63c57efcadbef465a2a01539fb49ce6d06c23167af614013";
    let older = stored_by("5f4f91f");
    older.write("native.json", world.read("attestations/native.json"));
    older.write(VERIFIER, world.read(VERIFIER));
    let check =
        format!("attest check native.json --signer {VERIFIER} --verifier trust/tasks/verifier.pub");
    older.run(&format!("{check} --subject {native} --no-strict")).exits(0);
}

#[test]
fn decisions_replay_and_their_log_checks() {
    let world = released();
    for name in ["allowed", "pending", "confirmed"] {
        world.run(&format!("decision replay decisions/{name}.json --signer {VERIFIER}")).exits(0);
    }
    assert_eq!(world.logged("decisions.log").len(), 2);
}

#[test]
fn sketches_are_merged_and_listed() {
    let world = released();
    assert_eq!(world.run("cache list --json").exits(0).stdout.matches("309bb8efd6eb").count(), 1);
    let merged = world.run("jobs merge sketches --json").exits(8).json();
    assert!((merged["rows"][0]["lower"].as_f64().unwrap() - 0.0044945).abs() < 1e-7, "{merged}");
}
