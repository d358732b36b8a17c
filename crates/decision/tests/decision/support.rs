//! Short ways to say rules, inputs and forgeries.

use pairproof_canon::json::{self, Value as Exact};
use pairproof_decision::{
    Digest, Envelope, Input, PrivateKey, Projection, Record, Result, Rules, Time, decide,
};
use serde_json::{Value, json};

pub(crate) fn time(clock: &str) -> Time {
    format!("2026-03-06T{clock}:00Z").parse().unwrap()
}

pub(crate) fn approver() -> PrivateKey {
    PrivateKey::from_seed(&[7; 32])
}

/// Rules from conditions and verdicts, named `r0`, `r1`, …, which [`approver`] may confirm.
pub(crate) fn try_rules(rules: &[(&str, &str)]) -> Result<Rules> {
    let rule = |(at, (when, verdict)): (usize, &(&str, &str))| json!({"id": format!("r{at}"), "when": when, "verdict": verdict, "reason": format!("r{at}")});
    let set = json!({
        "format": "pairproof/rules-v1", "name": "test", "rules": rules.iter().enumerate().map(rule).collect::<Vec<_>>(),
        "approvers": [{"name": "ada", "key": approver().public().fingerprint()}],
    });
    Rules::parse(set.to_string().as_bytes())
}

pub(crate) fn rules(rules: &[(&str, &str)]) -> Rules {
    try_rules(rules).unwrap()
}

/// The action `send`, with these facts.
pub(crate) fn input(facts: Value) -> Input {
    let input =
        json!({"actor": "bot", "action": {"name": "send", "tags": ["Mail"]}, "facts": facts});
    Input::parse(input.to_string().as_bytes(), 1).unwrap()
}

pub(crate) fn memory(keys: &[&str]) -> Projection {
    Projection::of_keys(keys.iter().map(|key| key.parse().unwrap()))
}

/// A decision at noon with an empty memory. Every decision that a test makes must replay.
pub(crate) fn made(rules: &Rules, input: &Input) -> Envelope {
    replayed(decide(input, rules, &Projection::default(), time("12:00")).unwrap().envelope)
}

#[track_caller]
pub(crate) fn replayed(envelope: Envelope) -> Envelope {
    let again = pairproof_decision::replay(&stored(&envelope), None).unwrap();
    assert_eq!(again.serialized(), envelope.serialized());
    envelope
}

pub(crate) fn stored(envelope: &Envelope) -> Record {
    Record::parse(envelope.to_line().unwrap().as_bytes()).unwrap()
}

/// The verdict and the reason codes.
pub(crate) fn outcome(envelope: &Envelope) -> String {
    let gate = &envelope.ir().gate;
    format!("{}: {}", gate.verdict, gate.reason_codes.join(" "))
}

pub(crate) fn ir_of(envelope: &Envelope) -> Value {
    serde_json::from_str(envelope.serialized()).unwrap()
}

/// An envelope around any IR, with the right hash.
pub(crate) fn wrapped(ir: &Value) -> Value {
    let serialized = json::to_rounded_ascii(&json::convert::<Exact>(ir).unwrap()).unwrap();
    json!({"ir": ir, "hash": Digest::of(&serialized).hex(), "serialized": serialized})
}

pub(crate) fn parsed(document: &Value) -> Result<Record> {
    Record::parse(document.to_string().as_bytes())
}

/// The pointers of everything beneath a value that holds nothing else.
pub(crate) fn leaves(value: &Value, pointer: &str) -> Vec<String> {
    let escaped = |key: &str| key.replace('~', "~0").replace('/', "~1");
    match value {
        Value::Object(map) if !map.is_empty() => map
            .iter()
            .flat_map(|(key, it)| leaves(it, &format!("{pointer}/{}", escaped(key))))
            .collect(),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .enumerate()
            .flat_map(|(at, it)| leaves(it, &format!("{pointer}/{at}")))
            .collect(),
        _ => vec![pointer.to_owned()],
    }
}

/// A copy in which one leaf is another value of its kind.
pub(crate) fn edited(value: &Value, pointer: &str) -> Value {
    let mut copy = value.clone();
    let leaf = copy.pointer_mut(pointer).unwrap();
    *leaf = match &*leaf {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) if number.is_f64() => json!(number.as_f64().unwrap() + 0.5),
        Value::Number(number) => json!(number.as_i64().unwrap() + 1),
        Value::String(text) => json!(format!("{text}x")),
        Value::Array(_) => json!(["x"]),
        Value::Null | Value::Object(_) => json!({"x": 1}),
    };
    copy
}
