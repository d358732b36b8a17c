//! The reviewer sets the bar, and not the signer.

use crate::compare::results::logs::assert_says;
use crate::support::World;

const SIDES: &str = "old.csv new.csv";
const ANCHORS: &str = "anchors out --signer out/signer.pub --out trust";

/// A fall from 90% to 55%.
fn fallen() -> World {
    World::with_scores(&[(220, "1", "1", ""), (140, "1", "0", ""), (40, "0", "0", "")])
}

#[test]
fn a_wide_margin_is_pinned_only_if_the_reviewer_states_it_and_is_printed() {
    let world = fallen();
    world.shows(&format!("{SIDES} --margin 50"), 0);
    world.run(ANCHORS).fails(2, "--margin score=50");
    world.run(&format!("{ANCHORS} --margin 49")).fails(2, "is 50, and not 49");
    assert!(!world.path("trust").exists());
    world.run(&format!("{ANCHORS} --margin 50")).exits(0);
    world.attest("out").exits(0);
    for output in [
        world.run("verify out --trust-profile trust --receipt again.json"),
        world.run("gate out --trust-profile trust --out d.json"),
        world.check_attestation("attestation.json", ""),
    ] {
        assert_says(&output.exits(0).stdout, "`score` may fall by 50 points");
    }
}

#[test]
fn a_turned_direction_and_dropped_errors_are_refused_too() {
    let world = fallen();
    world.shows(&format!("{SIDES} --direction score=lower"), 0);
    world.run(ANCHORS).fails(2, "`score` is taken to be better when lower");
    world.run(&format!("{ANCHORS} --direction score=lower")).exits(0);

    let world = World::with_tables("score,error", 800, |id, is_subject| {
        if is_subject && id < 300 { ",timeout" } else { "1," }.to_owned()
    });
    world.shows(&format!("{SIDES} --on-error drop"), 0);
    world.run(ANCHORS).fails(2, "--allow errors");
    world.run(&format!("{ANCHORS} --allow errors")).exits(0);
}

#[test]
fn a_regression_that_the_format_passes_fails_every_check() {
    let world = World::with_scores(&[(30, "1", "0", "a"), (3970, "1", "1", "b")]);
    assert_eq!(world.compare_scores("", 7)["signed_decision"], "pass");
    world.run(ANCHORS).exits(0);
    world.run("keygen keys").exits(0);
    for (at, (flag, status)) in [("", 7), ("--no-strict", 0)].into_iter().enumerate() {
        for command in [
            format!("verify out --trust-profile trust --receipt {at}.json"),
            "receipt check 0.json --verifier trust/verifier.pub --evidence out".to_owned(),
            format!(
                "evaluate out/request.yaml --signing-key keys/private.pem --output out/{at} --fail-on-policy"
            ),
        ] {
            let shown = world.run(&format!("{command} {flag}")).exits(status).stdout;
            assert!(!shown.contains("ACCEPTED"), "{shown}");
        }
    }
    assert_eq!(world.read("0.json"), world.read("1.json"));
    let alone = world.run("receipt check 0.json --verifier trust/verifier.pub").exits(0).stdout;
    assert!(!alone.contains("ACCEPTED"), "{alone}");
}

#[test]
fn a_freeze_holds_by_any_usual_word_and_an_unread_key_is_refused() {
    let world = crate::gate::releases::world(&[(300, "1", "1", "")]);
    world.run("memory add no_deploy --memory team.db").exits(0);
    world.run("gate out --trust-profile trust --memory team.db --out d.json").exits(7);
    world.run("memory add freeze --memory team.db").exits(2);
}

#[test]
fn a_confirmation_works_only_with_the_store_of_its_pending_decision() {
    let world = crate::gate::releases::confirmed();
    let gate = "gate out --trust-profile trust --rules rules.yaml --confirmation confirmation.json";
    world.run("memory init --memory other.db").exits(0);
    world.run(&format!("{gate} --memory other.db --out a.json")).exits(8);
    world.run(&format!("{gate} --out b.json")).exits(0);
}
