//! Rules: what they may say, what they decide, and what they leave in the record.

use pairproof_decision::{Input, Rules};
use serde_json::{Value, json};

use crate::support::{input, ir_of, made, outcome, rules, try_rules};

const ALWAYS: (&str, &str) = ("true", "allow");

#[test]
fn the_strictest_verdict_wins_and_the_codes_are_those_that_fired() {
    let rules = rules(&[
        ("facts.n > 2", "abstain"),
        ("facts.n > 1", "require_confirmation"),
        ("facts.n > 0", "allow"),
    ]);
    let outcomes = [0, 1, 2, 3].map(|n| outcome(&made(&rules, &input(json!({"n": n})))));
    assert_eq!(
        outcomes,
        [
            "abstain: no_allowing_rule",
            "allow: r2",
            "require_confirmation: r1 r2",
            "abstain: r0 r1 r2"
        ]
    );
}

#[test]
fn asking_for_confirmation_allows_nothing() {
    let envelope = made(&rules(&[("true", "require_confirmation")]), &input(json!({})));
    assert_eq!(outcome(&envelope), "abstain: no_allowing_rule r0");
}

#[test]
fn a_missing_fact_or_an_error_refuses_whatever_the_rules_verdict() {
    let facts = json!({"n": 1, "text": "a", "long": "ab".repeat(100_000), "large": "a".repeat(3 << 20),  "list": (0..4000).collect::<Vec<_>>()});
    for (when, code) in [
        ("facts.gone == 1", "input_missing"),
        ("facts.gone == 1 || true", "input_missing"),
        ("facts.n.deeper == 1", "input_missing"),
        ("size(facts.n) == 1", "input_missing"),
        ("facts.text > 1", "gate_fail_closed"),
        ("1 / (facts.n - 1) == 0", "gate_fail_closed"),
        ("facts.n", "gate_fail_closed"),
        ("facts.n.matches('a')", "gate_fail_closed"),
        ("facts.large.contains('b')", "input_missing"),
        ("facts.long.matches('(?:[ab]{1,50}){1,30}c') || true", "gate_fail_closed"),
        (
            "facts.list.all(a, facts.list.all(b, facts.list.all(c, true))) || true",
            "gate_fail_closed",
        ),
    ] {
        for verdict in ["allow", "abstain"] {
            let envelope = made(&rules(&[ALWAYS, (when, verdict)]), &input(facts.clone()));
            assert_eq!(outcome(&envelope), format!("abstain: {code} r0"), "{when}");
        }
    }
}

#[test]
fn conditions_read_every_part_of_the_input() {
    let text = r#"{"actor": "bot", "user": "ada", "session": "s", "conversation_mode": "chat", "time": "2020-01-01T00:00:00Z",
        "action": {"name": "send", "tags": ["Mail Out"], "arguments": {"to": ["a@x.org"], "a b": {"c": 1.5}}}, "facts": {"big": 18446744073709551615}}"#;
    let input = Input::parse(text.as_bytes(), 1).unwrap();
    for when in [
        "actor == 'bot' && user == 'ada' && session == 's' && conversation_mode == 'chat' && surface == 'tool'",
        "action.name == 'send' && action.tags == ['Mail Out'] && 'MAIL-OUT' in action.tags && matches(actor, '^b')",
        "action.arguments.to.all(action, action.lowerAscii().endsWith('@x.org')) && action.arguments.to[0].split('@')[1] == 'x.org'",
        "action.arguments['a b'].c > 1 && type(action.arguments['a b'].c) == double && facts.big > 1",
        "action.arguments.map(key, key) == ['a b', 'to'] && !has(facts.a.b)",
        "time == timestamp('2026-03-06T12:00:00Z') && time.getDayOfWeek() == 5 && time.getHours('Europe/Paris') == 13",
        "memory.constraints == [] && !memory.preferences.language",
    ] {
        assert_eq!(outcome(&made(&rules(&[(when, "allow")]), &input)), "allow: r0", "{when}");
    }
}

#[test]
fn only_what_a_rule_reached_is_recorded() {
    let when = "has(facts.token) && size(facts.body) < 9 && 'k' in facts.map && (facts.a.b == 1 || facts.skipped == 2) && facts.map.all(key, key != 'x') && facts.rows[1].n == 2";
    let facts = json!({"token": "t", "body": "héllo", "map": {"k": 1}, "a": {"b": 1, "c": 2}, "skipped": 3, "unread": 4, "rows": [{"n": 1}, {"n": 2, "m": 3}]});
    let ir = ir_of(&made(&rules(&[(when, "allow")]), &input(facts)));
    let recorded = json!({"has(facts.token)": true, "size(facts.body)": 5, "\"k\" in facts.map": true, "facts.a.b": 1, "each(facts.map)": ["k"], "facts.rows[1].n": 2});
    assert_eq!(ir["input"]["metadata"]["facts"], recorded);
}

#[test]
fn the_ir_has_every_component_and_nothing_unmeasured() {
    let mut input = input(json!({}));
    (input.session, input.conversation_mode) = ("s".parse().ok(), "chat".parse().ok());
    let rules = rules(&[ALWAYS, ("true", "require_confirmation"), ("facts.gone", "abstain")]);
    let ir = ir_of(&made(&rules, &input));
    assert_eq!(
        [&ir["input"]["actor_id"], &ir["input"]["surface_kind"], &ir["context"]["user_id"]],
        ["bot", "tool", "bot"]
    );
    assert_eq!([&ir["context"]["session_id"], &ir["context"]["conversation_mode"]], ["s", "chat"]);
    assert_eq!(
        [&ir["gate"]["bundle_id"], &ir["decision"]["gaps"][0]["description"]],
        [&rules.digest().to_string(), "facts.gone"]
    );
    let steps = ir["gate"]["decision_trace"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["stage"], it["after"], it["stability_impact"]]));
    assert_eq!(
        json!(steps.collect::<Vec<_>>()),
        json!([
            ["rule:r0", "ALLOW", 0.0],
            ["rule:r1", "REQUIRE_CONFIRMATION", 1.0],
            ["rule:r2", "ABSTAIN", 1.0]
        ])
    );
    assert!(
        ["state", "projection", "validity", "stability", "adaptive", "tools"]
            .iter()
            .all(|key| ir[key].is_null())
    );
}

#[test]
fn the_risk_bands_see_rounded_facts_and_only_numbers() {
    let bands = Rules::shipped("risk").unwrap();
    for (risk, verdict, severity) in [
        (json!(-3), "allow", "safe"),
        (json!(0.39999999999), "allow", "safe"),
        (json!(0.3999999999999), "require_confirmation", "confirm"),
        (json!(0.7999999999999999), "abstain", "critical"),
        (json!(1), "abstain", "critical"),
        (json!("0.1"), "abstain", "critical"),
        (json!(false), "abstain", "critical"),
        (Value::Null, "abstain", "critical"),
    ] {
        let ir = ir_of(&made(&bands, &input(json!({"risk": risk}))));
        let action = &ir["decision"]["proposed_actions"][0];
        assert_eq!([&ir["gate"]["verdict"], &action["severity"]], [verdict, severity], "{risk}");
        assert_eq!(action["requires_confirmation"], verdict == "require_confirmation");
    }
}

#[test]
fn the_shipped_rules_for_tools() {
    let tools = Rules::shipped("tools").unwrap();
    let call = |name: &str, path: &str, facts: Value| {
        let call = json!({"actor": "bot", "action": {"name": name, "arguments": {"path": path}}, "facts": facts});
        outcome(&made(&tools, &Input::parse(call.to_string().as_bytes(), 1).unwrap()))
    };
    for path in ["a/b.txt", "./a", ".", "a..b"] {
        assert_eq!(call("read_file", path, json!({})), "allow: tool_listed", "{path}");
    }
    for path in ["/etc/passwd", "..", "a/../../b", r"a\..\b", "~/x", "C:x", ".env", "a/.git/config"]
    {
        assert_eq!(
            call("read_file", path, json!({})),
            "abstain: path_outside_workspace tool_listed",
            "{path}"
        );
    }
    assert_eq!(
        call("delete_file", "a", json!({"risk": 0})),
        "require_confirmation: tool_irreversible tool_listed"
    );
    assert_eq!(call("search", "", json!({"risk": 0.9})), "abstain: risk_high tool_listed");
    assert_eq!(call("run_shell", "", json!({"risk": 0})), "abstain: no_allowing_rule");
}

#[test]
fn a_mistake_in_the_rules_is_named_with_its_line() {
    for (when, message) in [
        ("facts.a ==", "not CEL, at line 1, column 11"),
        ("fact.a", "there is no `fact`"),
        ("actor.matches('(')", "the pattern `(`"),
        ("actor.matches('(a{1000}){1000}')", "size limit"),
        ("actor.matches(facts.pattern)", "must be written out"),
        ("action.nmae == 'a'", "`action` has no field `nmae`"),
        ("size(action) > 0", "`action` is read by its fields"),
        ("actor.startswith('a')", "there is no function `startswith`"),
        (&format!("{}true{}", "(".repeat(200), ")".repeat(200)), "not CEL"),
        (&"1 + ".repeat(3000), "longer than 8192 bytes"),
    ] {
        let error = try_rules(&[(when, "allow")]).unwrap_err();
        assert!(
            error.message().starts_with("line 1: rule `r0`: ") && error.message().contains(message),
            "{error}"
        );
    }
    let text = Rules::shipped_text("risk", &[]).unwrap();
    for (old, new, message) in [
        (
            "id: risk-high",
            "id: risk-medium",
            "line 20: rule `risk-medium`: another rule has this id",
        ),
        (
            "risk_high",
            "risk_medium",
            "line 24: rule `risk-high`: the rule `risk-medium` gives the reason",
        ),
        (
            "risk_high",
            "confirmation_accepted",
            "keeps the reason `confirmation_accepted` for itself",
        ),
        ("risk_medium", "kappa_violation", "ties the reason `kappa_violation` to `abstain`"),
        ("verdict: abstain", "verdict: block", "line 23: `rules[2].verdict`: expected one of"),
    ] {
        let error = Rules::parse(text.replace(old, new).as_bytes()).unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}
