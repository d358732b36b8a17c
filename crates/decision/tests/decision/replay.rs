//! Replay: what it accepts, and what it catches even under a recomputed hash.

use pairproof_decision::{
    Envelope, Projection, ToolResult, Value as Exact, decide, replay, run_from_ir,
};
use serde_json::{Value, json};

use crate::support::{
    edited, input, ir_of, leaves, made, memory, parsed, replayed, rules, stored, time, wrapped,
};

const RULES: [(&str, &str); 2] = [("facts.n > 0", "allow"), ("facts.n > 1", "abstain")];

fn rejection(ir: &Value) -> Option<String> {
    parsed(&wrapped(ir))
        .and_then(|record| replay(&record, None))
        .err()
        .map(|error| error.to_string())
}

fn refusal() -> Envelope {
    replayed(
        decide(
            &input(json!({"n": 2})),
            &rules(&RULES),
            &memory(&["no_mail", "language"]),
            time("12:00"),
        )
        .unwrap()
        .envelope,
    )
}

#[test]
fn an_edited_verdict_code_or_fact_is_named() {
    for (pointer, value, field) in [
        (
            "/gate/verdict",
            json!("allow"),
            "`gate.verdict`: expected `\"abstain\"`, found `\"allow\"`",
        ),
        ("/gate/reason_codes/2", json!("r9"), "`gate.reason_codes[2]`"),
        ("/input/metadata/facts/facts.n", json!(1), "`gate.reason_codes[2]`"),
        ("/input/metadata/facts", json!({}), "`gate.reason_codes[0]`"),
        (
            "/input/metadata/facts",
            json!({"facts.n": 2, "facts.m": 1}),
            "`input.metadata.facts.facts.m`",
        ),
        ("/context/long_memory_constraints", json!([]), "`gate.reason_codes[0]`"),
    ] {
        let mut ir = ir_of(&refusal());
        *ir.pointer_mut(pointer).unwrap() = value;
        let message = rejection(&ir).unwrap();
        assert!(message.contains(field), "{pointer}: {message}");
    }
}

#[test]
fn every_derived_field_is_compared() {
    let ir = ir_of(&refusal());
    let unnoticed: Vec<_> =
        leaves(&ir, "").into_iter().filter(|it| rejection(&edited(&ir, it)).is_none()).collect();
    // Another fact that fits the verdict is what only a signature rules out.
    assert_eq!(unnoticed, ["/input/metadata/facts/facts.n"]);
}

#[test]
fn the_ir_alone_is_enough_and_other_rules_can_be_ruled_out() {
    let envelope = refusal();
    assert_eq!(run_from_ir(envelope.ir()).unwrap().hash(), envelope.hash());
    assert_eq!(
        replay(&parsed(&ir_of(&envelope)).unwrap(), Some(&rules(&RULES))).unwrap().hash(),
        envelope.hash()
    );
    let mut added = ir_of(&envelope);
    added["gate"]["override"] = json!(true);
    assert!(
        replay(&parsed(&added).unwrap(), None).unwrap_err().message().contains("`gate.override`")
    );
    let other = rules(&[RULES[0], ("facts.n > 1.5", "abstain")]);
    let error = replay(&stored(&envelope), Some(&other)).unwrap_err();
    assert!(
        error.message().starts_with("it was made under other rules: `rules[1].when`"),
        "{error}"
    );
}

#[test]
fn results_follow_an_allow_and_link_to_it() {
    let allowed = made(&rules(&RULES), &input(json!({"n": 1})));
    let results = [ToolResult::new("mail", Exact::Null, Some("full".to_owned()))];
    let ir = ir_of(&replayed(allowed.with_results(&results).unwrap()));
    assert_eq!(
        ir["tools"],
        json!([{"tool_name": "mail", "success": false, "output": null, "error": "full", "latency_ms": null}])
    );
    assert_eq!(ir["context"]["extra"]["follows"], allowed.hash());
    assert!(
        rejection(&edited(&ir, "/context/extra/follows"))
            .unwrap()
            .contains("`context.extra.follows`")
    );

    assert!(refusal().with_results(&results).is_err());
    let mut claimed = ir_of(&refusal());
    claimed["tools"] = ir["tools"].clone();
    assert!(rejection(&claimed).unwrap().contains("`tools`"));
}

#[test]
fn threads_and_repetition_change_no_byte() {
    let rules = rules(&[(
        "facts.map.exists(key, facts.map[key] > 5 && facts.late) || facts.map.map(k, k)[0] == 'k0'",
        "allow",
    )]);
    let input = input(
        json!({"late": true, "map": (0..10).map(|at| (format!("k{at}"), json!(at))).collect::<serde_json::Map<_, _>>()}),
    );
    let hash = || {
        replayed(decide(&input, &rules, &Projection::default(), time("12:00")).unwrap().envelope)
            .hash()
    };
    let first = hash();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|_| scope.spawn(hash)).collect();
        assert!(threads.into_iter().all(|thread| thread.join().unwrap() == first));
    });
}

/// What users stored must keep replaying. Add to this file, and never change a line of it.
#[test]
fn stored_decisions_still_replay() {
    let lines = include_str!("stored.jsonl").lines();
    assert!(lines.clone().count() >= 6);
    for line in lines {
        let record = pairproof_decision::Record::parse(line.as_bytes()).unwrap();
        assert_eq!(replay(&record, None).unwrap().hash(), record.hash());
        assert!(record.signer(None).unwrap().is_some());
    }
}
