//! What holds for any IR, input, rules and memory.

use pairproof_decision::{
    Entry, Gatekeeper, Input, Rules, Store, ToolResult, Verdict, decide, explain, ir::Builder,
    signals,
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::ir::{seal, smallest};
use crate::support::{input, made, memory, replayed, rules, stored, time};

const CONDITIONS: &[&str] = &[
    "true",
    "false",
    "facts.a > 0",
    "facts.a == facts.b",
    "has(facts.b)",
    "has(facts.b) && size(facts.b) > 1",
    "'x' in facts.a",
    "facts.b.exists(item, item == facts.a)",
    "facts.a.x != null || true",
    "'mail' in action.tags",
    "size(memory.constraints) > 0",
];
const VERDICTS: &[&str] = &["allow", "allow", "require_confirmation", "abstain"];
const KEYS: &[&str] = &["no_mail", "no_send", "no_other", "language", "timezone", "hobby"];
const MARKER: &str = "m4rk3r";

fn any_json() -> impl Strategy<Value = Value> {
    let float = prop_oneof![-2.0..2.0, any::<f64>().prop_filter("finite", |it| it.is_finite())];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..3).prop_map(Value::from),
        float.prop_map(Value::from),
        "[xé😀\"\n]{0,3}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec(("[xyé]", inner), 0..3).prop_map(Value::from_iter)
        ]
    })
}

fn any_facts() -> impl Strategy<Value = Value> {
    (any_json(), proptest::option::of(any_json()))
        .prop_map(|(a, b)| Value::from_iter([("a", a)].into_iter().chain(b.map(|b| ("b", b)))))
}

fn any_rules() -> impl Strategy<Value = Vec<(&'static str, &'static str)>> {
    vec((select(CONDITIONS), select(VERDICTS)), 0..4)
}

/// An IR whose collections hold these words, in this order.
fn ir_with(words: &[String], metadata: &Value) -> Value {
    let each = |item: fn(&String) -> Value| words.iter().map(item).collect::<Value>();
    let mut ir = smallest();
    ir["input"]["metadata"] = json!({"any": metadata});
    ir["gate"]["reason_codes"] = json!(words);
    ir["gate"]["triggered_rules"] = json!(words);
    ir["decision"]["reasoning_intents"] = json!(words);
    ir["decision"]["reason_codes"] = json!(words);
    ir["decision"]["proposed_actions"] =
        each(|it| json!({"action_id": it, "category": "c", "severity": "safe"}));
    ir["decision"]["gaps"] = each(|it| json!({"gap_type": "t", "severity": it, "description": ""}));
    ir["decision"]["conflicts"] =
        each(|it| json!({"conflict_type": it, "severity": "s", "description": ""}));
    ir["decision"]["uncertainty_frames"] = each(|it| json!({"axis": it, "level": 0.5}));
    ir
}

/// The same JSON with every object's keys in the opposite order.
fn backwards(value: &Value) -> String {
    match value {
        Value::Object(map) => format!(
            "{{{}}}",
            map.iter()
                .rev()
                .map(|(key, it)| format!("{}:{}", json!(key), backwards(it)))
                .collect::<Vec<_>>()
                .join(",")
        ),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(backwards).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn normalizing_is_idempotent(words in vec("[abé😀\u{ffff}]{1,2}", 1..5), metadata in any_json()) {
        let once = seal(&ir_with(&words, &metadata)).unwrap();
        let twice = Builder::parse(once.serialized().as_bytes()).unwrap().0.seal().unwrap();
        prop_assert_eq!(once.to_line(), twice.to_line());
        prop_assert_eq!(stored(&once).hash(), once.hash());
    }

    #[test]
    fn the_order_within_an_ir_does_not_matter(
        (words, shuffled) in vec("[abé]{1,2}", 1..6).prop_flat_map(|it| (Just(it.clone()), Just(it).prop_shuffle())),
        metadata in any_json(),
    ) {
        let other = Builder::parse(backwards(&ir_with(&shuffled, &metadata)).as_bytes()).unwrap().0.seal().unwrap();
        prop_assert_eq!(seal(&ir_with(&words, &metadata)).unwrap().hash(), other.hash());
    }

    #[test]
    fn the_order_of_inputs_rules_and_memory_does_not_matter(chosen in any_rules(), facts in any_facts(), keys in vec(select(KEYS), 0..4)) {
        let hash = |is_reversed: bool| {
            let arrange = |mut items: Vec<Value>| { if is_reversed { items.reverse() } items };
            let rule = |(at, (when, verdict)): (usize, &(&str, &str))| json!({"id": format!("r{at}"), "when": when, "verdict": verdict, "reason": verdict});
            let set = json!({"format": "pairproof/rules-v1", "name": "n", "rules": arrange(chosen.iter().enumerate().map(rule).collect())});
            let input = json!({"actor": "a", "action": {"name": "send", "tags": arrange(vec![json!("b"), json!("mail")])}, "facts": facts});
            let write = |value: &Value| if is_reversed { backwards(value) } else { value.to_string() };
            let mut keys = keys.clone();
            if is_reversed { keys.reverse() }
            let (input, rules) = (Input::parse(write(&input).as_bytes(), 1).unwrap(), Rules::parse(write(&set).as_bytes()).unwrap());
            replayed(decide(&input, &rules, &memory(&keys), time("12:00")).unwrap().envelope).hash()
        };
        prop_assert_eq!(hash(false), hash(true));
    }

    #[test]
    fn adding_a_restrictive_rule_never_loosens_a_verdict(
        chosen in any_rules(), added in (select(CONDITIONS), select(&VERDICTS[2..])), facts in any_facts(),
    ) {
        let verdict = |chosen: &[_]| made(&rules(chosen), &input(facts.clone())).ir().gate.verdict;
        prop_assert!(verdict(&[&chosen[..], &[added]].concat()) >= verdict(&chosen));
    }

    #[test]
    fn tool_results_never_change_a_verdict(outputs in vec((any_json(), proptest::option::of("[a-z]{0,9}")), 1..3), facts in any_facts()) {
        let decision = made(&rules(&[("has(facts.a)", "allow")]), &input(facts));
        let result = |(output, error): &(Value, Option<String>)| ToolResult::new("t", pairproof_canon::json::convert(output).unwrap(), error.clone());
        let attached = replayed(decision.with_results(&outputs.iter().map(result).collect::<Vec<_>>()).unwrap());
        prop_assert_eq!((&attached.ir().gate, &attached.ir().decision), (&decision.ir().gate, &decision.ir().decision));
        prop_assert_eq!(attached.ir().gate.verdict, Verdict::Allow);
    }
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn replay_is_identical_after_memory_has_changed(chosen in any_rules(), facts in any_facts(), before in vec(select(KEYS), 0..3), after in select(KEYS)) {
        let folder = tempfile::tempdir().unwrap();
        let gate = Gatekeeper::new(rules(&chosen), Store::at(folder.path().join("store")));
        let add = |key: &str| gate.store.add(&Entry::new(key.parse().unwrap(), time("10:00"))).unwrap();
        let ids: Vec<_> = before.iter().map(|key| add(key)).collect();
        let envelope = gate.decide(&input(facts), time("12:00")).unwrap().envelope;
        for id in ids {
            gate.store.revoke(&id.to_string(), time("13:00")).unwrap();
        }
        add(after);
        replayed(envelope);
    }

    #[test]
    fn a_planted_marker_appears_in_no_output(chosen in any_rules(), mut facts in any_facts(), key in select(KEYS)) {
        let folder = tempfile::tempdir().unwrap();
        let gate = Gatekeeper::new(rules(&chosen), Store::at(folder.path().join("store")));
        for key in [key, MARKER] {
            let mut entry = Entry::new(key.parse().unwrap(), time("10:00"));
            (entry.value, entry.notes) = (Some(MARKER.to_owned()), Some(MARKER.to_owned()));
            gate.store.add(&entry).unwrap();
        }
        facts[MARKER] = json!([MARKER]);
        let mut input = input(facts);
        input.action.arguments.insert("a", MARKER.into());
        let decided = gate.decide(&input, time("12:00")).unwrap();
        let ir = decided.envelope.ir();
        let outputs = format!("{:?}", (decided.envelope.to_line(), &decided.problems, explain(ir), signals(ir, None)));
        prop_assert!(!outputs.contains(MARKER), "{outputs}");
    }
}
