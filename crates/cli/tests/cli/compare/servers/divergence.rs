//! `kl` of a server from a model's files, and what else the files can tell of it.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::server::{Mock, Response};
use crate::support::toy::Toy;

/// The model `old` answers each question of `d.jsonl` with `abcd`, and ends.
fn world() -> World {
    let world = World::new();
    world.scripted_model("old", &["?", "a", "b", "c", "d", "</s>"]);
    world.write_lines("d.jsonl", (0..100).map(|at| json!({"prompt": format!("{at}?")})));
    world
}

/// What a scripted model gives its next token, and each other one.
fn scripted() -> (f64, f64) {
    let odds = (104.0_f64 / (1.0 + 104e-6)).sqrt().exp();
    (odds / (odds + 102.0), 1.0 / (odds + 102.0))
}

/// A server that always writes these tokens, and says that `x` had this probability each time.
fn listing(tokens: &'static [&str], of_x: f64) -> Mock {
    Mock::start(move |seen| {
        let (first, other) = scripted();
        let entry = |text: &str, chance: f64| json!({"token": text, "logprob": chance.ln()});
        let step = |taken: &&str| {
            let mut step = entry(taken, first + other - of_x);
            let others = ["!", "#", "$", "%"].map(|it| entry(it, other));
            step["top_logprobs"] =
                [step.clone(), entry("x", of_x)].into_iter().chain(others).collect();
            step
        };
        let mut reply = seen.reply(tokens.concat().trim_end_matches("</s>"));
        reply["choices"][0]["logprobs"] =
            json!({"content": Vec::from_iter(tokens.iter().map(step))});
        Response::Json(reply)
    })
}

const ANSWER: &[&str] = &["a", "b", "c", "d", "</s>"];

#[test]
fn it_is_the_default_for_a_server_that_lists_its_tokens_and_has_the_exact_value() {
    let (world, (first, other)) = (world(), scripted());
    for (of_x, status) in [(other, 0), (0.002, 0), (0.02, 7)] {
        let mock = listing(ANSWER, of_x);
        let output = world.compared(&format!("old {} --data d.jsonl --chat --json", mock.url)).0;
        let (row, own) = (&output.exits(status).json()["rows"][0], first + other - of_x);
        let exact = own * (own / first).ln() + of_x * (of_x / other).ln();
        assert!((row["subject_mean"].as_f64().unwrap() - exact).abs() < 1e-4, "{row} {exact}");
        let body = mock.seen().pop().unwrap().body;
        assert_eq!(["temperature", "top_p", "top_k", "min_p"].map(|it| &body[it]), [1, 1, 0, 0]);
    }
}

#[test]
fn tokens_that_do_not_follow_their_probabilities_do_not_pass() {
    let sides = format!("old {} --data d.jsonl --chat --margin kl=9", listing(ANSWER, 0.4).url);
    let report = world().shows(&sides, 8);
    assert_says(&report, "Of 500 sampled tokens, 500 were the likeliest");
}

#[test]
fn an_answer_under_a_schema_is_not_read_as_a_free_one() {
    let (world, free) = (world(), listing(ANSWER, scripted().1));
    let format = json!({"type": "json_schema", "json_schema": {"schema": {"type": "boolean"}}});
    let row = |at| json!({"prompt": format!("{at}?"), "response_format": format});
    world.write_lines("d.jsonl", (0..100).map(row));
    for (mock, status) in [(Toy::SOUND.start(), 0), (free, 7)] {
        let output = world.compared(&format!("old {} --data d.jsonl --chat --json", mock.url)).0;
        assert_eq!(output.exits(status).json()["rows"][0]["metric"], "valid_json");
    }
}

#[test]
fn the_check_up_holds_a_server_against_the_files() {
    let world = World::new();
    world.chat_model("old", 24);
    let deaf = Toy { request: |it| it["stop"] = Value::Null, ..Toy::SOUND };
    let result = world.compared(&format!("old {} --json", deaf.start().url)).0.exits(7).json();
    assert_eq!(result["checkup"]["ended_early"], true);
    assert_says(&result["causes"].to_string(), "A stop string does not end");
}

#[test]
#[ignore = "needs Transformers and the reference"]
fn transformers_rates_as_the_built_in_provider_does() {
    let world = world();
    world.random_model("old", 1);
    // Transformers' Llama wants a width that its heads divide.
    world.edit("old/config.json", |it| it["model_type"] = json!("mistral"));
    // Some of these are not one token for the model.
    let mock = listing(&["a", "sw", "bc", "", "d", "x", "</s>"], 0.01);
    let [own, theirs] = ["builtin", "hf_transformers"].map(|provider| {
        let flags = format!("--data d.jsonl --chat --limit 5 --provider {provider}");
        let [_, records] = world.compared(&format!("old {} {flags}", mock.url)).1;
        records
    });
    for (own, theirs) in own.iter().zip(&theirs) {
        let [own, theirs] = [own, theirs].map(|it| &it["context"]["divergence"]);
        let error = own["nats"].as_f64().unwrap() - theirs["nats"].as_f64().unwrap();
        assert!(own["tokens"] == theirs["tokens"] && error.abs() < 0.01, "{own} {theirs}");
    }
    world.assert_sound_for_the_reference();
}
