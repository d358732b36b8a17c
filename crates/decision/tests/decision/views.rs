//! Explanations and signals, which see nothing but an IR.

use pairproof_decision::{Ir, decide, explain, signals};
use serde_json::json;

use crate::ir::{seal, smallest};
use crate::support::{input, memory, rules, stored, time};

fn codes(ir: &Ir) -> Vec<String> {
    signals(ir, Some("arvis")).into_iter().map(|signal| signal.code).collect()
}

#[test]
fn views_of_a_stored_decision_equal_those_of_the_fresh_one_and_change_nothing() {
    let rules = rules(&[("facts.n == 1", "allow"), ("facts.gone", "abstain")]);
    let envelope = decide(&input(json!({"n": 1})), &rules, &memory(&["no_mail"]), time("12:00"))
        .unwrap()
        .envelope;
    let (record, explanation) = (stored(&envelope), explain(envelope.ir()));
    assert_eq!(
        (explain(record.ir()), codes(record.ir())),
        (explanation.clone(), codes(envelope.ir()))
    );
    assert_eq!(explanation.summary, "`send` by `bot` is refused.");
    assert_eq!(
        explanation.reasons,
        [
            "The rule `r1` refuses. A fact that it needs is missing, of the wrong kind, or too large. (input_missing)",
            "The constraint `no_mail` stops this action. (memory_constraint)",
            "The rule `r0` allows. `facts.n == 1` holds. (r0)",
        ]
    );
    assert_eq!(codes(record.ir()), ["decision_emitted", "conflict_detected", "gate_abstain"]);
    assert!(
        !envelope.serialized().contains("gate_abstain")
            && !envelope.serialized().contains("_detected")
    );
}

#[test]
fn signals_come_once_each_in_their_order_and_are_no_ir() {
    let mut ir = smallest();
    let risks = json!({"mh_risk": 0, "world_risk": 0, "forecast_risk": 0, "fused_risk": 0, "smoothed_risk": 0});
    ir["state"] = json!({"state_id": "s", "bundle_id": "b", "dv": 0, "epsilon": 0, "early_warning": true, "stable": false, "collapse_risk": risks});
    ir["decision"]["uncertainty_frames"] =
        json!([{"axis": "a", "level": 1}, {"axis": "b", "level": 1}]);
    let expected = [
        "projection_valid",
        "early_warning_detected",
        "decision_emitted",
        "uncertainty_detected",
        "gate_allow",
    ];
    assert_eq!(codes(seal(&ir).unwrap().ir()), expected);
    ir["state"]["projection_valid"] = json!(false);
    let envelope = seal(&ir).unwrap();
    assert_eq!(codes(envelope.ir())[0], "projection_invalid");
    assert!(seal(&json!({"signals": signals(envelope.ir(), None)})).is_err());
}

#[test]
fn no_origin_is_unknown() {
    let signal = json!({"code": "gate_allow", "origin": "unknown", "state": "ACTIVE", "subject_ref": "timeline:entry:ir", "temporal_anchor": "t0"});
    assert_eq!(json!(signals(seal(&smallest()).unwrap().ir(), None)[1]), signal);
}

#[test]
fn the_manual_names_a_test_that_exists_for_every_requirement() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path: &str| std::fs::read_to_string(root.join(path)).unwrap();
    let page = read("docs/ir-requirements.md");
    for number in 1..=48 {
        let row = page.lines().find(|line| line.starts_with(&format!("| IR-{number} |"))).unwrap();
        let tests: Vec<_> = row.rsplit('|').nth(1).unwrap().split('`').skip(1).step_by(2).collect();
        assert!(!tests.is_empty(), "{row}");
        for test in tests {
            let (file, wanted) = match test.split_once("::") {
                Some(("gate", name)) => {
                    ("crates/cli/tests/cli/gate/releases.rs".to_owned(), format!("fn {name}("))
                }
                Some((module, name)) => {
                    (format!("crates/decision/tests/decision/{module}.rs"), format!("fn {name}("))
                }
                None => ("crates/decision/src/ir/mod.rs".to_owned(), format!("fn {test}(")),
            };
            assert!(read(&file).contains(&wanted), "IR-{number}: {test}");
        }
    }
}
