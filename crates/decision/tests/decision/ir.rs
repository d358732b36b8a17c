//! The six steps, and checking what they gave.

use pairproof_decision::{Envelope, Form, PrivateKey, Result, ir::Builder};
use serde_json::{Value, json};

use crate::support::{edited, ir_of, leaves, parsed, wrapped};

pub(crate) fn smallest() -> Value {
    json!({
        "input": {"input_id": "i", "actor_id": "a", "surface_kind": "tool"},
        "context": {"user_id": "u"},
        "decision": {"decision_id": "d", "decision_kind": "action", "memory_intent": "none"},
        "gate": {"verdict": "allow", "bundle_id": "b", "reason_codes": ["z", "a"]},
    })
}

pub(crate) fn seal(ir: &Value) -> Result<Envelope> {
    Builder::parse(ir.to_string().as_bytes())?.0.seal()
}

#[test]
fn absent_fields_get_their_defaults() {
    let expected = json!({
        "input": {"input_id": "i", "actor_id": "a", "surface_kind": "tool", "intent_hint": null, "metadata": {}},
        "context": {
            "user_id": "u", "session_id": null, "conversation_mode": null, "runtime_mode": null, "extra": {},
            "long_memory_constraints": [], "long_memory_preferences": {}, "memory_present": false, "memory_pressure": 0.0,
            "memory_has_constraints": false, "memory_constraint_count": 0, "memory_has_language_pref": false, "memory_has_timezone": false,
        },
        "decision": {
            "decision_id": "d", "decision_kind": "action", "memory_intent": "none", "reason_codes": [], "proposed_actions": [], "gaps": [],
            "conflicts": [], "reasoning_intents": [], "uncertainty_frames": [], "knowledge": null, "context_hints": {},
        },
        "gate": {
            "verdict": "allow", "bundle_id": "b", "reason_codes": ["a", "z"], "risk_level": null, "triggered_rules": [], "decision_trace": [],
            "total_severity": null, "max_severity": null, "instability_score": null,
        },
        "state": null, "projection": null, "validity": null, "stability": null, "adaptive": null, "tools": null,
    });
    let envelope = seal(&smallest()).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&envelope.to_line().unwrap()).unwrap(),
        wrapped(&expected)
    );
}

#[test]
fn every_required_field_is_required() {
    for (component, fields) in smallest().as_object().unwrap() {
        for field in fields.as_object().unwrap().keys() {
            let mut ir = smallest();
            ir[component].as_object_mut().unwrap().remove(field);
            assert_eq!(
                seal(&ir).unwrap_err().message(),
                format!("`{component}`: missing key `{field}`")
            );
        }
    }
}

#[test]
fn what_breaks_a_rule_is_never_serialized() {
    let step = |stage, severity| json!([{"stage": stage, "before": "ALLOW", "after": "ALLOW", "reason_codes": [], "severity": severity}]);
    for (component, key, value, message) in [
        ("gate", "verdict", json!("ALLOW"), "`gate.verdict`: expected one of"),
        ("gate", "reason_codes", json!([]), "is empty"),
        ("gate", "reason_codes", json!(["a", "\u{1f}\u{a0}"]), "blank code"),
        ("gate", "reason_codes", json!(["kappa_violation"]), "in spite of `kappa_violation`"),
        ("gate", "decision_trace", step("", 0.0), "stage` is empty"),
        ("gate", "decision_trace", step("s", -1e-13), "severity` is below 0"),
        ("context", "memory_constraint_count", json!(1.0), "not an integer"),
        ("context", "user_id", json!(7), "expected a string"),
        (
            "input",
            "metadata",
            (0..130).fold(json!({}), |inner, _| json!({"a": inner})),
            "nested more than 128 deep",
        ),
    ] {
        let mut ir = smallest();
        ir[component][key] = value;
        assert!(seal(&ir).unwrap_err().message().contains(message), "{message}");
    }
}

#[test]
fn text_is_ascii_and_floats_have_twelve_places() {
    let metadata = r#"{"k":1,"k":["é😀\u007f\n/",0.1234567890125,-1e-13,562949953421312.25,1e-5,1e16,3,3.0,18446744073709551616]}"#;
    let ir = smallest()
        .to_string()
        .replace("\"input_id\"", &format!("\"metadata\":{metadata},\"input_id\""));
    let envelope = Builder::parse(ir.as_bytes()).unwrap().0.seal().unwrap();
    let expected = r#"{"k":["\u00e9\ud83d\ude00\u007f\n/",0.123456789012,-0.0,562949953421312.2,1e-05,1e+16,3,3.0,18446744073709551616]}"#;
    assert!(envelope.serialized().contains(expected), "{}", envelope.serialized());
}

#[test]
fn an_envelope_must_agree_with_itself_and_be_normalized() {
    let ir = ir_of(&seal(&smallest()).unwrap());
    let envelope = wrapped(&ir);
    for pointer in leaves(&envelope, "") {
        assert!(parsed(&edited(&envelope, &pointer)).is_err(), "{pointer}");
    }
    let mut unsorted = ir.clone();
    unsorted["gate"]["reason_codes"] = json!(["z", "a"]);
    for ir in [unsorted, smallest()] {
        assert!(
            parsed(&wrapped(&ir)).unwrap_err().message().starts_with("the IR is not normalized")
        );
    }
    let references = json!({"ir": ir, "serialized": ir, "hash": envelope["hash"], "version": "arvis.ir.envelope.v1", "created_at": 1.5});
    assert_eq!(parsed(&references).unwrap().form(), Form::Envelope);
}

#[test]
fn a_later_minor_version_checks_and_another_major_one_is_refused() {
    let mut ir = ir_of(&seal(&smallest()).unwrap());
    (ir["gate"]["mood"], ir["timeline"], ir["version"]) =
        (json!("calm"), json!([1]), json!("arvis-ir.v1.3"));
    let warnings = parsed(&wrapped(&ir)).unwrap().warnings().concat();
    assert!(warnings.ends_with("not read: `gate.mood`, `timeline`, `version`."), "{warnings}");
    assert!(parsed(&edited(&wrapped(&ir), "/ir/gate/mood")).is_err());

    let mut outside = wrapped(&ir);
    outside["version"] = json!("arvis.ir.envelope.v2");
    ir["version"] = json!("12.1");
    for error in
        [parsed(&outside).unwrap_err(), parsed(&wrapped(&ir)).unwrap_err(), seal(&ir).unwrap_err()]
    {
        assert!(error.message().contains("only version 1 of the format is read"), "{error}");
    }
}

#[test]
fn any_edit_at_all_fails_the_signer() {
    let (key, other) = (PrivateKey::from_seed(&[1; 32]), PrivateKey::from_seed(&[2; 32]));
    let envelope = seal(&smallest()).unwrap();
    let line =
        |envelope: Envelope| serde_json::from_str::<Value>(&envelope.to_line().unwrap()).unwrap();
    let signed = line(envelope.clone().sign(&key).unwrap());
    let is_accepted =
        |it: &Value| parsed(it).and_then(|it| it.signer(Some(key.public().fingerprint()))).is_ok();
    assert!(is_accepted(&signed));

    let mut forgeries: Vec<_> =
        leaves(&signed, "").iter().map(|pointer| edited(&signed, pointer)).collect();
    for pointer in leaves(&signed["ir"], "") {
        let mut rehashed = wrapped(&edited(&signed["ir"], &pointer));
        rehashed["signature"] = signed["signature"].clone();
        forgeries.push(rehashed);
    }
    let with = |change: fn(&mut Value)| {
        let mut copy = signed.clone();
        change(&mut copy);
        copy
    };
    forgeries.push(with(|it| it["note"] = json!("approved")));
    forgeries.push(with(|it| it["ir"]["context"]["memory_pressure"] = json!(1e-14)));
    forgeries.push(with(|it| it["serialized"] = it["ir"].clone()));
    forgeries.extend([line(envelope.clone()), line(envelope.sign(&other).unwrap())]);
    assert_eq!(forgeries.iter().find(|it| is_accepted(it)), None);
}
