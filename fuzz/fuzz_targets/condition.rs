//! Whatever condition compiles gives a decision, and that decision replays.
#![no_main]

use pairproof_canon::json;
use pairproof_engine::decision::{Input, Projection, Record, Rules, decide, replay};

const INPUT: &str = r#"{"actor": "a", "action": {"name": "n", "tags": ["t"], "arguments": {"s": "é"}},
    "facts": {"i": 1, "f": 0.5, "l": [1, "x", null], "m": {"a": {}, "b": [true]}}}"#;

libfuzzer_sys::fuzz_target!(|when: &str| {
    let rules = format!(
        r#"{{"format": "pairproof/rules-v1", "name": "n", "rules": [{{"id": "r", "verdict": "allow", "reason": "r", "when": {}}}]}}"#,
        json::to_string(when).unwrap()
    );
    if let Ok(rules) = Rules::parse(rules.as_bytes()) {
        let (input, time) =
            (Input::parse(INPUT.as_bytes(), 1).unwrap(), "2026-01-01T00:00:00Z".parse().unwrap());
        let envelope = decide(&input, &rules, &Projection::default(), time).unwrap().envelope;
        replay(&Record::parse(envelope.to_line().unwrap().as_bytes()).unwrap(), None).unwrap();
    }
});
