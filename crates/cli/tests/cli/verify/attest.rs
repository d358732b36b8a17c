//! `attest` and `attest check`, for both families.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use pairproof_canon::{Digest, PrivateKey, json};
use serde_json::{Value, json};

use crate::support::forge::{leaves, nudge};
use crate::support::{Output, World, oracles, repository};

const ISSUED: &str = "2026-01-02T03:04:05Z";

impl World {
    /// Verifies this evidence, and attests it in `attestation.json` with the verifier's key.
    pub(crate) fn attest(&self, evidence: &str) -> Output {
        self.run(&format!("verify {evidence} --trust-profile trust --receipt receipt"));
        self.run(&format!(
            "attest receipt --evidence {evidence} --signing-key trust/verifier.pem --out attestation.json --issued-at {ISSUED}"
        ))
    }

    fn statement(&self, envelope: &str) -> Value {
        let payload = STANDARD.decode(self.json(envelope)["payload"].as_str().unwrap()).unwrap();
        serde_json::from_slice(&payload).unwrap()
    }

    fn attested_subject(&self, envelope: &str) -> String {
        format!(
            "sha256:{}",
            self.statement(envelope)["subject"][0]["digest"]["sha256"].as_str().unwrap()
        )
    }

    pub(crate) fn check_attestation(&self, envelope: &str, flags: &str) -> Output {
        let subject = self.attested_subject("attestation.json");
        self.run(&format!(
            "attest check {envelope} --signer trust/verifier.pub --subject {subject} {flags}"
        ))
    }

    /// A dishonest signer: changes the statement, and signs it as `forged.json`.
    fn forge_attestation(&self, change: impl FnOnce(&mut Value)) {
        let mut statement = self.statement("attestation.json");
        change(&mut statement);
        let payload = String::from_utf8(json::to_line(&statement).unwrap()).unwrap();
        let signed = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
        let key = PrivateKey::load(&self.path("trust/verifier.pem")).unwrap();
        let mut envelope = self.json("attestation.json");
        envelope["payload"] = json!(STANDARD.encode(&payload));
        envelope["signatures"][0]["sig"] = json!(key.sign(signed.as_bytes()).to_base64());
        self.write("forged.json", envelope.to_string());
    }

    /// Writes `recipient.json`, which accepts this envelope for 100 seconds.
    fn recipient_policy(&self, envelope: &str) {
        let statement = self.statement(envelope);
        let trusted = |role: &str| {
            let mut signer = statement["predicate"]["signers"][role].clone();
            signer["status"] = json!("active");
            [signer]
        };
        let policy = json!({
            "format": "invarlock/recipient-acceptance-policy-v2",
            "expected_predicate_type": statement["predicateType"],
            "trusted_signers": trusted("envelope"),
            "trusted_receipt_verifiers": trusted("receipt"),
            "freshness": {"max_envelope_age_seconds": 100, "max_evidence_age_seconds": null, "clock_skew_seconds": 10},
            "allowed_contract_versions": ["0.13.0", "0.15.0", "1.0.0"],
            "required_technical_verdict": "pass",
            "allow_countersigned_receipts": true,
        });
        self.write("recipient.json", policy.to_string());
    }

    /// Makes calls of `tests/oracles/attestations.py`, and returns what each gives.
    fn ask_of_attestations(&self, calls: &[Value]) -> Vec<bool> {
        let mut command = self.command(oracles().join("python"));
        command.arg(repository().join("tests/oracles/attestations.py"));
        let output = Output::of(command.args(calls.iter().map(Value::to_string))).exits(0);
        serde_json::from_str(&output.stdout).unwrap()
    }
}

fn captured(wrong: usize) -> World {
    let world = crate::gate::releases::world(&[(300 - wrong, "1", "1", ""), (wrong, "1", "0", "")]);
    world.attest("out").exits(0);
    world
}

fn native() -> World {
    let world = World::with_example("import");
    world.attest("example").exits(0);
    world
}

#[test]
fn only_a_pass_is_accepted() {
    for (wrong, verdict, status) in [(0, "pass", 0), (3, "inconclusive", 8), (60, "regression", 7)]
    {
        let world = captured(wrong);
        for flags in ["--json", "--json --evidence out"] {
            let checked = world.check_attestation("attestation.json", flags).exits(status).json();
            assert_eq!(
                [&checked["verdict"], &checked["ok"]],
                [&json!(verdict), &json!(status == 0)]
            );
        }
    }
}

#[test]
fn a_signed_pass_that_the_verdict_doubts_is_no_pass() {
    let world = World::with_scores(&[(20, "1", "1", "")]);
    world.compare_scores("--margin 20", 8);
    world.run("anchors out --signer out/signer.pub --margin 20 --out trust").exits(0);
    world.attest("out").exits(0);
    assert_eq!(
        world.check_attestation("attestation.json", "--json").exits(8).json()["signed_pass"],
        true
    );
    world.forge_attestation(|statement| {
        statement["predicate"]["verdict"] = json!("pass");
        statement["predicate"]["rows"] = json!([]);
    });
    world.check_attestation("forged.json", "--evidence out").exits(8);
}

#[cfg(feature = "builtin")]
#[test]
fn the_subject_is_the_models_own_files() {
    let world = World::new();
    world.random_model("old", 1);
    world.rounded_model("new", 1, 20);
    world.run("compare old new --limit 40 --out out").exits(0);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    world.attest("out").exits(0);
    let check = "attest check attestation.json --signer trust/verifier.pub";
    world.run(&format!("{check} --subject new --baseline old")).exits(0);
    world.run(&format!("{check} --subject old")).fails(6, "it is about another subject");
    world.run(&format!("{check} --subject new --baseline new")).fails(6, "another baseline");
}

#[test]
fn another_subject_signer_verifier_or_pack_is_refused() {
    for world in [captured(0), native()] {
        let is_native = world.path("example").exists();
        world.check_attestation("attestation.json", "").exits(if is_native { 8 } else { 0 });
        world.check_attestation("attestation.json", "--no-strict").exits(0);
        world.run("keygen other").exits(0);
        let subject = world.attested_subject("attestation.json");
        let check = |flags: &str| world.run(&format!("attest check attestation.json {flags}"));
        check(&format!("--signer other/public.pem --subject {subject}"))
            .fails(6, "whose key you did not name");
        check(&format!("--signer trust/verifier.pub --subject {}", Digest::of("x")))
            .fails(6, "it is about");
        world
            .check_attestation("attestation.json", "--verifier other/public.pem")
            .fails(6, "its verifier");
        let elsewhere = captured(1);
        let flags = format!("--evidence {}", elsewhere.path("out").display());
        world.check_attestation("attestation.json", &flags).fails(6, "about another pack");
        world.check_attestation("receipt", "").fails(4, "it is no attestation");

        // The statement is changed, and the old signature is kept.
        world.forge_attestation(|it| {
            it["predicate"]["timestamps"]["evaluation_completed_at"] = json!(ISSUED)
        });
        world.check_attestation("forged.json", "--no-strict").exits(0);
        world.edit("forged.json", |it| {
            it["signatures"] = world.json("attestation.json")["signatures"].take()
        });
        world.check_attestation("forged.json", "").fails(6, "the signature does not hold");
    }
}

#[test]
fn a_signer_can_change_nothing_that_the_receipt_binds() {
    let signers_word = [
        "/timestamps/",
        "/signers/envelope/identity",
        "/metric/",
        "/policy/identity",
        "/contracts/comparison_report",
    ];
    let world = native();
    let statement = world.statement("attestation.json");
    let bound = |leaf: &String| signers_word.iter().all(|part| !leaf.contains(part));
    for leaf in leaves(&statement).into_iter().filter(bound) {
        world.forge_attestation(|it| nudge(it.pointer_mut(&leaf).unwrap()));
        let status = world.check_attestation("forged.json", "").status;
        assert!([4, 6].contains(&status), "{leaf}: {status}");
    }

    let world = captured(60);
    world.forge_attestation(|statement| {
        statement["predicate"]["verdict"] = json!("pass");
        statement["predicate"]["rows"] = json!([]);
    });
    world.check_attestation("forged.json", "").fails(6, "a receipt or a row of it is not");
    let foreign = captured(0).statement("attestation.json")["predicate"]["receipts"].take();
    world.forge_attestation(|statement| statement["predicate"]["receipts"] = foreign);
    world.check_attestation("forged.json", "").fails(6, "not all of the verifier that it names");
}

#[test]
fn a_receipt_that_is_altered_foreign_or_a_rejection_is_not_attested() {
    let world = captured(60);
    let attest = |receipt: &str| {
        world.run(&format!(
            "attest {receipt} --evidence out --signing-key ada/private.pem --out new.json"
        ))
    };
    world.write("altered", world.read("receipt").replace("verifier-", "verifier."));
    attest("altered").fails(2, "the signature does not hold");
    let elsewhere = captured(0);
    attest(&elsewhere.path("receipt").to_string_lossy()).fails(2, "about another pack");
    world
        .run(&format!(
            "verify out --trust-profile {} --receipt rejection",
            elsewhere.path("trust").display()
        ))
        .exits(6);
    attest("rejection").fails(2, "the receipt rejects its evidence");
    assert!(!world.path("new.json").exists());

    // Someone else may countersign, and a recipient must then trust both.
    attest("receipt").exits(0);
    world
        .check_attestation("new.json", "--signer ada/public.pem")
        .fails(6, "name its key with `--verifier`");
    world
        .check_attestation("new.json", "--signer ada/public.pem --verifier trust/verifier.pub")
        .exits(7);
}

#[test]
fn several_tasks_are_attested_together_or_not_at_all() {
    let world = crate::compare::tasks::world();
    world.run("verify out --trust-profile trust --receipt receipts").exits(7);
    let attest = |inputs: &str| {
        world.run(&format!(
            "attest {inputs} --signing-key trust/text/verifier.pem --out attestation.json"
        ))
    };
    attest("receipts/text.json --evidence out/text").fails(2, "its comparison had 3 tasks");
    attest("receipts/text.json --evidence out").fails(2, "3 packs, against 1 receipt");
    attest("receipts --evidence out").fails(0, "the attestation is about its results");
    let checked = world.check_attestation("attestation.json", "--evidence out --json").exits(7);
    assert_eq!(checked.json()["verdict"], "regression");
}

/// A place in a recipient's policy and its value, the time of the check, and the exit code.
fn policy_cases() -> Vec<(&'static str, Value, &'static str, i32)> {
    let unchanged = |time, status| ("/allow_countersigned_receipts", json!(false), time, status);
    vec![
        unchanged("2026-01-02T03:05:55Z", 0),
        unchanged("2026-01-02T03:05:56Z", 7),
        unchanged("2026-01-02T03:03:55Z", 0),
        unchanged("2026-01-02T03:03:54Z", 7),
        ("/trusted_signers/0/status", json!("revoked"), ISSUED, 6),
        ("/trusted_signers/0/identity", json!("someone"), ISSUED, 6),
        ("/trusted_receipt_verifiers/0/status", json!("revoked"), ISSUED, 6),
        ("/trusted_receipt_verifiers/0/fingerprint", json!(Digest::of("x")), ISSUED, 6),
        ("/expected_predicate_type", json!("urn:other"), ISSUED, 7),
        ("/allowed_contract_versions", json!(["9.0.0"]), ISSUED, 7),
        ("/required_technical_verdict", json!("fail"), ISSUED, 7),
        ("/freshness/max_evidence_age_seconds", json!(1000), ISSUED, 7),
        ("/freshness/clock_skew_seconds", json!(100_000), ISSUED, 2),
    ]
}

#[test]
fn a_recipients_policy_is_kept() {
    for world in [captured(0), native()] {
        let check = |time: &str| {
            world.check_attestation(
                "attestation.json",
                &format!("--policy recipient.json --time {time} --no-strict"),
            )
        };
        for (place, value, time, status) in policy_cases() {
            world.recipient_policy("attestation.json");
            world.edit("recipient.json", |it| *it.pointer_mut(place).unwrap() = value);
            assert_eq!(check(time).status, status, "{place} at {time}");
        }
        let used = world.json("receipt")["statement"]["verifier"]["trust_profile_digest"].take();
        for (profile, status) in [(used, 0), (json!(Digest::of("x")), 7)] {
            world.recipient_policy("attestation.json");
            world
                .edit("recipient.json", |it| it["expected_receipt_trust_profile_digest"] = profile);
            check(ISSUED).exits(status);
        }
    }
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_judges_each_policy_alike() {
    let world = native();
    let subject = world.attested_subject("attestation.json");
    let (mut calls, mut expected) = (Vec::new(), Vec::new());
    for (at, (place, value, time, status)) in policy_cases().into_iter().enumerate() {
        world.recipient_policy("attestation.json");
        world.edit("recipient.json", |it| *it.pointer_mut(place).unwrap() = value);
        world.write(&format!("{at}.json"), world.read("recipient.json"));
        calls.push(json!([
            "check",
            "attestation.json",
            "trust/verifier.pub",
            format!("{at}.json"),
            subject,
            time
        ]));
        expected.push(status == 0);
    }
    assert_eq!(world.ask_of_attestations(&calls), expected);
}

#[test]
#[ignore = "needs securesystemslib"]
fn securesystemslib_verifies_a_captured_attestation() {
    let world = captured(0);
    world.forge_attestation(|it| it["predicate"]["warnings"] = json!(["changed"]));
    world.edit("forged.json", |it| {
        it["signatures"] = world.json("attestation.json")["signatures"].take()
    });
    let calls = [
        json!(["signature_holds", "attestation.json", "trust/verifier.pub"]),
        json!(["signature_holds", "attestation.json", "ada/public.pem"]),
        json!(["signature_holds", "forged.json", "trust/verifier.pub"]),
    ];
    assert_eq!(world.ask_of_attestations(&calls), [true, false, false]);
}

/// Both write an attestation of a case of the vectors, and each checks the other's.
pub(crate) fn attest_with_both(name: &str, world: &World, is_countersigned: bool) {
    let (key, signer, time) = match is_countersigned {
        true => ("case/evidence.pem", "team/release", "2026-01-02T03:04:05.120Z"),
        false => ("case/verifier.pem", "vector-verifier", ISSUED),
    };
    world.write("key.pub", PrivateKey::load(&world.path(key)).unwrap().public().to_pem().unwrap());
    let inputs = "case/receipt.json --evidence case/evidence --policy-identity team/policy";
    let times = format!("--issued-at {time} --evaluation-completed-at 2026-01-01T02:00:00+02:00");
    let written = world
        .run(&format!(
            "attest {inputs} {times} --signing-key {key} --signer-identity {signer} --out ours.json"
        ))
        .exits(0);
    world.recipient_policy("ours.json");
    let subject = world.attested_subject("ours.json");
    // Its signed decision is a pass, and its verdict is not.
    if name == "nll-pass" {
        written.fails(0, "The verdict is `inconclusive`, but a native attestation");
        let check = format!(
            "attest check ours.json --signer key.pub --verifier verifier.pub --subject {subject}"
        );
        let verifier = PrivateKey::load(&world.path("case/verifier.pem")).unwrap();
        world.write("verifier.pub", verifier.public().to_pem().unwrap());
        world.run(&check).fails(8, "`--evidence` checks the verdict too");
        world.run(&format!("{check} --evidence case/evidence")).exits(8);
    }
    let found = world.ask_of_attestations(&[
        json!(["write", "case/receipt.json", "case/evidence", key, signer, time, "theirs.json"]),
        json!(["check", "ours.json", "key.pub", "recipient.json", subject, time]),
    ]);
    let is_pass = world.json("case/anchors.json")["expected"]["exit_code"] == 0;
    // The reference cannot write one for a scorer, whose id its own schema refuses as a name.
    let is_written = !name.starts_with("scorer");
    assert_eq!(found, [is_written, is_pass], "{name}");
    if is_written {
        assert_eq!(world.read("ours.json"), world.read("theirs.json"), "{name}");
        let flags =
            format!("--signer key.pub --subject {subject} --policy recipient.json --time {time}");
        world.run(&format!("attest check theirs.json {flags} --no-strict")).exits(if is_pass {
            0
        } else {
            7
        });
    }
}
