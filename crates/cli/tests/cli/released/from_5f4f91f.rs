//! What users stored with a release opens in every later one. Nothing here may be changed to fit.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::{World, repository, tree};

const MODELS: &str = "models/old models/new --data data.jsonl --provider frozen";

fn released() -> World {
    stored_by("5f4f91f")
}

/// A world that holds a release's files. Git keeps no modes, so keys and programs get theirs again.
pub(crate) fn stored_by(commit: &str) -> World {
    let world = World::new();
    for (name, bytes) in tree(&repository().join("tests/released").join(commit)) {
        if name.starts_with("bin/") {
            world.write_program(&name, str::from_utf8(&bytes).unwrap());
        } else {
            world.write(&name, bytes);
            std::fs::set_permissions(world.path(&name), PermissionsExt::from_mode(0o600)).unwrap();
        }
    }
    world
}

#[test]
fn packs_verify_under_their_profiles_and_earn_the_same_receipts() {
    let world = released();
    for (pack, status) in [("captured", 0), ("native", 0), ("tasks/sums", 7), ("tasks/words", 0)] {
        let (stored, again) = (format!("receipts/{pack}.json"), format!("again/{pack}.json"));
        let evidence = format!("{pack}/evidence");
        let profile = format!("trust/{pack}/trust.json");
        world
            .run(&format!(
                "verify {evidence} --trust-profile {profile} --receipt {again} --no-strict"
            ))
            .exits(status);
        assert_eq!(world.read(&again), world.read(&stored), "{pack}");
        let check = format!(
            "receipt check {stored} --verifier trust/tasks/verifier.pub --evidence {evidence} --no-strict"
        );
        world.run(&check).exits(status);
    }
}

#[test]
fn a_folder_of_tasks_is_reported_pinned_and_gated() {
    let world = released();
    assert_says(&world.run("report tasks").exits(0).stdout, "1 of 2 tasks regressed");
    world.run("anchors tasks --signer tasks/signer.pub --out pinned").exits(0);
    assert_eq!(
        world.json("pinned/sums/trust.json")["anchors"],
        world.json("trust/tasks/sums/trust.json")["anchors"]
    );
    world.run("gate tasks --trust-profile trust/tasks --out d.json").exits(7);
}

#[test]
fn decisions_replay_although_the_assessment_has_changed() {
    let world = released();
    let replay = |name: &str, flags: &str| {
        world.run(&format!("decision replay decisions/{name}.json {flags}")).exits(0).stdout
    };
    let gated = "--rules release --signer trust/tasks/verifier.pub";
    assert_says(&replay("allowed", gated), "allow");
    assert_says(&replay("refused", gated), "abstain");
    assert_says(&replay("pending", "--rules decisions/rules.yaml"), "require_confirmation");
    assert_says(&replay("confirmed", "--rules decisions/rules.yaml"), "allow");

    // Every score of that pack is 0, which the first version of the assessment let pass.
    let now = world
        .run("gate captured --trust-profile trust/captured --out d.json --json")
        .exits(8)
        .json();
    assert_eq!(
        json!([now["assessment"]["version"], now["assessment"]["rows"][0]["reasons"]]),
        json!([5, ["nothing_to_lose"]])
    );
}

#[test]
fn the_memory_store_keeps_its_constraints_and_no_confirmation_revives() {
    let world = released();
    assert_says(&world.run("memory list --memory memory.db").exits(0).stdout, "no_email");
    let make = "decision make decisions/input.json --rules decisions/rules.yaml --memory memory.db";
    let again =
        world.run(&format!("{make} --confirmation decisions/confirmation.json")).exits(8).json();
    let codes = again["ir"]["gate"]["reason_codes"].to_string();
    assert!(
        codes.contains("confirmation_spent") || codes.contains("confirmation_expired"),
        "{codes}"
    );
}

#[test]
fn journals_are_reused_by_a_provider_of_abi_1() {
    let world = released();
    let reused =
        "Reused from an earlier run: 4 of the baseline's 4 records, and 4 of the subject's";
    assert_says(&world.shows(MODELS, 8), reused);
    assert_says(&world.shows(&format!("{MODELS} --fresh"), 8), "0.5 → 0.505");
}

#[test]
fn unfinished_jobs_are_merged() {
    assert_says(&released().run("jobs merge unfinished").exits(8).stdout, "0.5 → 0.505");
}

#[test]
fn every_flag_is_still_there() {
    let world = released();
    for (command, flags) in world.json("interface.json")["flags"].as_object().unwrap() {
        let help = world.run(&format!("{command} --help")).exits(0).stdout;
        let words: Vec<&str> = help.split([' ', '\n', ',']).collect();
        for flag in flags.as_str().unwrap().split_whitespace() {
            assert!(words.contains(&flag), "`{command}` has lost `{flag}`");
        }
    }
}

#[test]
fn every_json_key_is_still_there_with_its_type() {
    let world = released();
    for step in world.json("interface.json")["json"].as_array().unwrap() {
        let command = step["command"].as_str().unwrap();
        let printed = world.run(command).json();
        for (pointer, kind) in step["keys"].as_object().unwrap() {
            let found = match printed.pointer(pointer) {
                None => "absent",
                Some(Value::Null) => "null",
                Some(Value::Bool(_)) => "boolean",
                Some(Value::Number(_)) => "number",
                Some(Value::String(_)) => "string",
                Some(Value::Array(_)) => "array",
                Some(Value::Object(_)) => "object",
            };
            // A null may have come to hold a value.
            let is_kept = kind == found || (kind == "null" && found != "absent");
            assert!(is_kept, "`{command}`: {pointer} was {kind}, and is {found}");
        }
    }
}
