//! `decision test`

use serde_json::json;

use crate::compare::results::logs::assert_says;
use crate::support::{World, repository};

#[test]
fn the_example_cases_reach_every_rule_of_coding() {
    let cases = repository().join("examples/coding-cases.yaml");
    let output = World::new().run(&format!("decision test coding {}", cases.display()));
    assert_says(&output.exits(0).stdout, "Every rule held in some case.");
}

#[test]
fn a_wrong_verdict_or_rule_fails_and_unreached_rules_are_named() {
    let world = World::new();
    let cases = json!({"cases": [
        {"tool": "search", "expect": "allow"},
        {"name": "mail", "tool": "send_email", "expect": "deny"},
        {"tool": "search", "facts": {"risk": 0.9}, "expect": "abstain", "rule": "outside-workspace"},
    ]});
    world.write("cases.json", cases.to_string());
    let shown = world.run("decision test tools cases.json").exits(7).stdout;
    assert_says(&shown, "mail: expected `deny`, and got `require_confirmation`");
    assert_says(&shown, "case 3, search: the rule `outside-workspace` does not hold");
    let found = world.run("decision test tools cases.json --json").exits(7).json();
    assert_eq!(found["unreached"], json!(["outside-workspace", "risk-medium"]));
}

#[test]
fn a_bad_table_is_shown_with_its_line() {
    let world = World::new();
    for (table, message) in [
        ("cases: []", "there are no cases"),
        ("cases:\n  - {tool: a, expect: permit}", "line 2"),
        ("cases:\n  - {tool: a, expect: allow, rule: typo}", "there is no rule `typo`"),
        ("cases:\n  - {tool: a, expected: allow}", "unknown key"),
        ("host: vim\ncases:\n  - {tool: a, expect: allow}", "there is no host `vim`"),
    ] {
        world.write("cases.yaml", table);
        world.run("decision test tools cases.yaml").fails(2, message);
    }
}
