//! Confirmations: what lifts a pending decision, and what does not.

use pairproof_decision::{
    Command, Confirmation, Entry, Envelope, Gatekeeper, Input, PrivateKey, Result, Store,
    ToolResult,
};
use serde_json::json;

use crate::support::{
    approver, edited, input, ir_of, leaves, outcome, parsed, replayed, rules, stored, time, wrapped,
};

const RULES: [(&str, &str); 4] = [
    ("true", "allow"),
    ("facts.n > 0", "require_confirmation"),
    ("facts.n > 1", "abstain"),
    ("time.getHours() >= 18 && facts.late", "require_confirmation"),
];

struct Scene {
    gate: Gatekeeper,
    input: Input,
    _folder: tempfile::TempDir,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let gate = Gatekeeper::new(rules(&RULES), Store::at(folder.path().join("store")));
        Self { gate, input: input(json!({"n": 1, "late": true, "unread": "a"})), _folder: folder }
    }

    fn decide(&self, input: &Input, confirmation: Option<&Confirmation>, now: &str) -> Envelope {
        let mut input = input.clone();
        input.confirmation = confirmation.cloned();
        replayed(self.gate.decide(&input, time(now)).unwrap().envelope)
    }

    /// Confirms noon's decision on an input, until 20:00.
    fn confirm(&self, input: &Input, key: &PrivateKey) -> Result<Confirmation> {
        Confirmation::sign(
            &stored(&self.decide(input, None, "12:00")),
            Some(input),
            key,
            time("12:30"),
            time("20:00"),
        )
    }

    fn offer(&self, input: &Input, confirmation: &Confirmation, now: &str) -> String {
        outcome(&self.decide(input, Some(confirmation), now))
    }
}

#[test]
fn it_lifts_the_pending_decision_once_and_leaves_a_step() {
    let scene = Scene::new();
    let confirmation = scene.confirm(&scene.input, &approver()).unwrap();
    let ir = ir_of(&scene.decide(&scene.input, Some(&confirmation), "13:00"));
    let step = json!({
        "stage": "confirmation", "before": "REQUIRE_CONFIRMATION", "after": "ALLOW",
        "reason_codes": ["confirmation_accepted"], "severity": 0.5, "stability_impact": 1.0,
    });
    assert_eq!(
        [&ir["gate"]["decision_trace"][2], &ir["context"]["extra"]],
        [&step, &json!({"confirmation_override": true})]
    );
    assert_eq!(
        scene.offer(&scene.input, &confirmation, "13:00"),
        "require_confirmation: confirmation_spent r0 r1"
    );
    let again = scene.confirm(&scene.input, &approver()).unwrap();
    assert_eq!(scene.offer(&scene.input, &again, "13:00"), "allow: confirmation_accepted r0 r1");

    // Replay checks the recorded signature and time.
    let mut late = ir.clone();
    late["input"]["metadata"]["case"]["time"] = json!("2026-03-07T13:00:00Z");
    let place = "/input/metadata/confirmation/offered";
    let forged =
        leaves(ir.pointer(place).unwrap(), place).into_iter().map(|pointer| edited(&ir, &pointer));
    for ir in forged.chain([late]) {
        assert!(pairproof_decision::replay(&parsed(&wrapped(&ir)).unwrap(), None).is_err());
    }
}

#[test]
fn it_is_refused_for_anything_else_and_is_not_spent_by_that() {
    let mut scene = Scene::new();
    let confirmation = scene.confirm(&scene.input, &approver()).unwrap();
    let with = |facts| scene.offer(&input(facts), &confirmation, "13:00");
    assert_eq!(
        with(json!({"n": 1, "late": true, "unread": "b"})),
        "require_confirmation: confirmation_foreign r0 r1"
    );
    assert_eq!(with(json!({"n": 2})), "abstain: confirmation_cannot_lift r0 r1 r2");
    assert_eq!(with(json!({"n": 0})), "allow: confirmation_unneeded r0");
    assert_eq!(
        scene.offer(&scene.input, &confirmation, "11:59"),
        "require_confirmation: confirmation_foreign r0 r1"
    );
    // In the evening another rule fires, which the approver has not seen.
    assert_eq!(
        scene.offer(&scene.input, &confirmation, "19:00"),
        "require_confirmation: confirmation_foreign r0 r1 r3"
    );

    let own = std::mem::replace(&mut scene.gate.rules, rules(&RULES[..3]));
    assert_eq!(
        scene.offer(&scene.input, &confirmation, "13:00"),
        "require_confirmation: confirmation_foreign r0 r1"
    );
    scene.gate.rules = pairproof_decision::Rules::shipped("risk").unwrap();
    assert!(
        scene
            .offer(&input(json!({"risk": 0.5})), &confirmation, "13:00")
            .contains("confirmation_unauthorized")
    );
    scene.gate.rules = own;

    scene.gate.store.add(&Entry::new("no_mail".parse().unwrap(), time("12:45"))).unwrap();
    assert_eq!(
        scene.offer(&scene.input, &confirmation, "13:00"),
        "abstain: confirmation_cannot_lift memory_constraint r0 r1"
    );
    scene.gate.store.revoke("no_mail", time("13:00")).unwrap();
    assert_eq!(
        scene.offer(&scene.input, &confirmation, "13:00"),
        "allow: confirmation_accepted r0 r1"
    );
}

#[test]
fn no_claimed_time_revives_an_expired_one() {
    let scene = Scene::new();
    let mut input = input(json!({"n": 1, "late": false}));
    let confirmation = scene.confirm(&input, &approver()).unwrap();
    for (claimed, now) in
        [(None, "20:00"), (Some(time("13:00")), "20:00"), (Some(time("20:00")), "13:00")]
    {
        input.time = claimed;
        assert_eq!(
            scene.offer(&input, &confirmation, now),
            "require_confirmation: confirmation_expired r0 r1"
        );
    }
}

#[test]
fn it_binds_the_command_if_the_pending_decision_had_one() {
    let scene = Scene::new();
    let running = |argument: &str| {
        let mut input = scene.input.clone();
        input.command = Some(Command::new(&"deploy".into(), &[argument.into()]));
        input
    };
    let bound = scene.confirm(&running("a"), &approver()).unwrap();
    for other in [running("b"), scene.input.clone()] {
        assert!(scene.offer(&other, &bound, "13:00").contains("confirmation_foreign"));
    }
    let allowed = scene.decide(&running("a"), Some(&bound), "13:00");
    let ran = |program| {
        allowed.with_results(&[ToolResult::new(program, Default::default(), None)]).is_ok()
    };
    assert_eq!([ran("deploy"), ran("other")], [true, false]);
    assert!(
        scene
            .offer(&running("b"), &scene.confirm(&scene.input, &approver()).unwrap(), "13:00")
            .starts_with("allow")
    );
}

#[test]
fn only_an_approver_confirms_and_only_what_is_pending() {
    let scene = Scene::new();
    let pending = stored(&scene.decide(&scene.input, None, "12:00"));
    let sign =
        |input, expiry| Confirmation::sign(&pending, input, &approver(), time("12:30"), expiry);
    for (result, message) in [
        (
            scene.confirm(&scene.input, &PrivateKey::from_seed(&[8; 32])),
            "its rules do not name the key",
        ),
        (scene.confirm(&input(json!({"n": 2})), &approver()), "which no confirmation lifts"),
        (scene.confirm(&input(json!({"n": 0})), &approver()), "allowed already"),
        (sign(Some(&input(json!({"n": 1}))), time("13:00")), "it is on another input"),
        (sign(None, time("12:30")), "is not after"),
        (sign(None, time("12:30").expiry("31d").unwrap()), "at most 30 days ahead"),
    ] {
        assert!(result.unwrap_err().message().contains(message), "{message}");
    }
}
