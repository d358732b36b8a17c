//! Chats that offer and call tools, as `--data`.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::model::TEMPLATE;

const SIDES: &str = "old new --data chats.jsonl";

fn world() -> World {
    let world = World::new();
    ["old", "new"].into_iter().for_each(|side| world.chat_model(side, 24));
    world
}

fn function() -> Value {
    json!({"name": "tide", "parameters": {"type": "object", "properties": {"port": {"type": "string"}}}})
}

/// A chat that ends with a call, and one that answers from the call's result.
fn in_openais_layout() -> [Value; 2] {
    let call = json!({"id": "a", "type": "function", "function": {"name": "tide", "arguments": "{\"port\":\"Hull\"}"}});
    let turns = [
        json!({"role": "user", "content": "When?"}),
        json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "a", "content": "12:00"}),
        json!({"role": "assistant", "content": "At noon."}),
    ];
    let tools = json!([{"type": "function", "function": function()}]);
    [2, 4].map(|count| json!({"tools": tools, "messages": turns[..count]}))
}

fn in_sharegpts_layout() -> [Value; 2] {
    let call = json!({"name": "tide", "arguments": {"port": "Hull"}}).to_string();
    let turns = [
        ("human", "When?"),
        ("function_call", &call),
        ("observation", "12:00"),
        ("gpt", "At noon."),
    ];
    let turns = turns.map(|(from, value)| json!({"from": from, "value": value}));
    [2, 4].map(
        |count| json!({"tools": json!([function()]).to_string(), "conversations": turns[..count]}),
    )
}

fn likelihoods(world: &World, rows: [Value; 2], flags: &str) -> Vec<Value> {
    world.write_lines("chats.jsonl", rows);
    let (_, [_, records]) = world.compared(&format!("{SIDES} {flags}"));
    let of = |it: &Value| json!([it["likelihood"]["token_count"], it["likelihood"]["logprob_sum"]]);
    records.iter().map(of).collect()
}

#[test]
fn both_layouts_are_rendered_alike_and_a_call_is_scored_as_the_template_spells_it() {
    let world = world();
    let scores = likelihoods(&world, in_openais_layout(), "");
    assert_eq!(scores, likelihoods(&world, in_sharegpts_layout(), ""));
    // Each letter is a token, and one more ends the turn.
    let spelled = [r#"{"name": "tide", "arguments": {"port": "Hull"}}"#, "At noon."];
    assert_eq!([&scores[0][0], &scores[1][0]], spelled.map(|it| json!(it.len() + 1)).each_ref());

    let mut without_tools = in_openais_layout();
    without_tools.iter_mut().for_each(|row| row["tools"] = Value::Null);
    assert_ne!(likelihoods(&world, without_tools, "")[0], scores[0]);
    world.write_lines("chats.jsonl", in_openais_layout());
    assert_eq!(
        world.compared(&format!("{SIDES} --metric kl --json")).0.json()["rows"][0]["count"],
        2
    );
}

#[test]
fn a_template_without_tools_is_a_regression_and_a_call_is_never_matched_as_text() {
    let world = world();
    world.write_lines("chats.jsonl", in_openais_layout());
    world
        .run(&format!("compare {SIDES} --metric exact_match"))
        .fails(2, "`--metric tool_calls`, `nll` or `kl`");
    let template = TEMPLATE.replace("if tools", "if false");
    world.set("new", "tokenizer_config.json", "chat_template", json!(template));
    assert_says(&world.shows(SIDES, 7), "chat template leaves out the tools");
}

#[test]
fn a_broken_call_is_refused_with_its_place() {
    let world = world();
    let mut rows = in_openais_layout();
    rows[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] = json!("{port");
    world.write_lines("chats.jsonl", rows);
    let refusal = world.run(&format!("compare {SIDES}")).fails(2, "`arguments` are no JSON object");
    assert_says(&refusal.stderr, "line 2");
}
