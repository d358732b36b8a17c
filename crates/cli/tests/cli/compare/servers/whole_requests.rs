//! Request bodies and batch files as data, and the metrics `tool_calls` and `valid_json`.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::compare::servers::differences::number;
use crate::compare::servers::faults::assert_no_trace;
use crate::support::server::{Mock, Response};
use crate::support::toy::{Toy, chunks, events, message};
use crate::support::{Output, World};

/// Its keys are in no usual order, which a model would see.
const SCHEMA: &str = r#"{"type": "object", "properties": {"zone": {"type": "string"}, "days": {"type": "integer"}}, "required": ["zone", "days"]}"#;

/// A third of the requests offers a tool, a third demands JSON, and half are streamed.
fn body(at: usize) -> String {
    let demand = match at % 3 {
        0 => format!(
            r#""tools": [{{"type": "function", "function": {{"name": "forecast", "parameters": {SCHEMA}}}}}]"#
        ),
        1 => format!(
            r#""response_format": {{"type": "json_schema", "json_schema": {{"name": "s", "schema": {SCHEMA}}}}}"#
        ),
        _ => r#""user": "u1""#.to_owned(),
    };
    let chat = json!([{"role": "user", "content": format!("Is it wet? q{at}")}]);
    let stream = at.is_multiple_of(2);
    format!(
        r#"{{"model": "old", "messages": {chat}, "temperature": 0, "max_tokens": 30, "stream": {stream}, {demand}}}"#
    )
}

fn world() -> World {
    let world = World::new();
    let line = |at| {
        format!(
            r#"{{"custom_id": "r{at}", "method": "POST", "url": "/v1/chat/completions", "body": {}}}"#,
            body(at)
        ) + "\n"
    };
    world.write("d.jsonl", String::from_iter((0..300).map(line)));
    world
}

fn compare(world: &World, subject: &Mock, flags: &str) -> (Output, Vec<Value>) {
    let sides = format!("{} {}", Toy::SOUND.start().url, subject.url);
    let (output, [_, records]) = world.compared(&format!("{sides} --data d.jsonl --json {flags}"));
    (output, records)
}

/// Each metric with its verdict and its number of records.
fn rows(output: &Output) -> Vec<String> {
    let result = output.json();
    let all = result["rows"].as_array().unwrap().iter().filter(|it| it["slice"] == "overall");
    all.map(|it| format!("{} {} {}", it["metric"], it["verdict"], it["count"]).replace('"', ""))
        .collect()
}

#[test]
fn they_are_sent_as_they_are_and_each_metric_takes_the_rows_that_it_fits() {
    let (world, mock) = (world(), Toy::SOUND.start());
    let (output, records) = compare(&world, &mock, "");
    assert_eq!(
        rows(&output.exits(0)),
        ["kl pass 300", "tool_calls pass 100", "valid_json pass 100"]
    );
    assert_eq!(records[7]["id"], "r7");
    for at in 10..16 {
        let seen = mock.seen().into_iter().rfind(|it| number(it) == at).unwrap();
        let mut wanted: Value = serde_json::from_str(&body(at)).unwrap();
        (wanted["model"], wanted["logprobs"], wanted["top_logprobs"]) =
            (json!("m"), json!(true), json!(20));
        assert_eq!(seen.body, wanted);
        assert!(at % 3 == 2 || seen.text.contains(SCHEMA), "{}", seen.text);
    }
    world.run("anchors out --signer out/signer.pub --data d.jsonl --out trust").exits(0);
    world.run("verify out/evidence --trust-profile trust/trust.json --receipt r.json").exits(0);

    world.write("d.jsonl", String::from_iter((0..300).map(|at| body(at) + "\n")));
    let output = compare(&world, &Toy::MUTE.start(), "").0.exits(0);
    assert_eq!(rows(&output), ["agreement pass 300", "tool_calls pass 100", "valid_json pass 100"]);
}

#[test]
fn a_log_with_replies_and_a_batch_of_plain_prompts_are_requests_too() {
    let (world, old, new) = (World::new(), Mock::saying("4"), Mock::saying("4"));
    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let chat = json!({"model": "m", "guided_regex": "4", "messages": [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": "So?", "name": "Ada"},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "4"},
    ]});
    let plain = json!({"model": "m", "prompt": "2 + 2 =", "max_tokens": 9, "temperature": 0.5});
    let logged = json!({"request": chat, "response": {"choices": [{"message": {"content": "5"}}]}});
    for (row, body) in [(&chat, &chat), (&logged, &chat), (&json!({"body": plain}), &plain)] {
        world.write_lines("d.jsonl", [row.clone()]);
        world.compared(&format!("{} {} --data d.jsonl", old.url, new.url));
        assert_eq!(new.seen().pop().unwrap().body, *body);
    }

    let unreadable = json!({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]});
    world.write_lines("d.jsonl", [chat, unreadable]);
    world.refuses(&format!("{} {} --data d.jsonl", old.url, new.url), "line 2");
}

#[test]
fn another_call_and_an_answer_off_its_schema_are_losses_and_a_sentence_is_none() {
    let world = world();
    let verdicts = |toy: Toy| {
        rows(&compare(&world, &toy.start(), "--metric tool_calls --metric valid_json").0)
    };
    fn change_call(reply: &mut Value, key: &str, value: Value) {
        if let Some(function) = message(reply).pointer_mut("/tool_calls/0/function") {
            function[key] = value;
        }
    }
    let changes: [(fn(&mut Value), _); 5] = [
        (|it| change_call(it, "arguments", json!(r#"{ "zone": "Oslo", "days": 1.0 }"#)), "pass"),
        (
            |it| {
                message(it)
                    .as_object_mut()
                    .unwrap()
                    .entry("content")
                    .or_insert(json!("Let me look."));
            },
            "pass",
        ),
        (
            |it| change_call(it, "arguments", json!(r#"{"zone": "Oslo", "days": "1"}"#)),
            "regression",
        ),
        (|it| change_call(it, "arguments", json!(r#"{"zone": "Oslo", "days": 1"#)), "regression"),
        (|it| change_call(it, "name", json!("other")), "regression"),
    ];
    for (reply, verdict) in changes {
        assert_eq!(
            verdicts(Toy { reply, ..Toy::SOUND }),
            [&format!("tool_calls {verdict} 100"), "valid_json pass 100"]
        );
    }
    let loose = Toy { request: |it| it["response_format"] = Value::Null, ..Toy::SOUND };
    assert_eq!(verdicts(loose), ["tool_calls inconclusive 100", "valid_json regression 100"]);
}

#[test]
fn a_chat_that_ends_with_a_call_expects_it() {
    let world = World::new();
    let row = |at: usize| {
        let call = json!({"name": "forecast", "arguments": json!({"zone": "Oslo", "days": 1 + at % 2}).to_string()});
        let tool = json!({"name": "forecast", "parameters": serde_json::from_str::<Value>(SCHEMA).unwrap()});
        json!({
            "messages": [{"role": "user", "content": format!("Wet? q{at}")}, {"role": "assistant", "tool_calls": [{"function": call}]}],
            "tools": [{"type": "function", "function": tool}],
        })
    };
    world.write_lines("d.jsonl", (0..200).map(row));
    let row = &compare(&world, &Toy::SOUND.start(), "").0.exits(0).json()["rows"][0];
    assert_eq!([&row["metric"], &row["subject_mean"]], [&json!("tool_calls"), &json!(0.5)]);
}

#[test]
fn two_servers_that_never_call_a_tool_do_not_pass_on_calls() {
    let (world, deaf) = (world(), Toy { request: |it| it["tools"] = Value::Null, ..Toy::SOUND });
    let sides = format!("{} {} --data d.jsonl", deaf.start().url, deaf.start().url);
    assert_says(&world.shows(&sides, 8), "The baseline never calls a tool");
}

#[test]
fn a_broken_stream_and_a_half_sent_call_are_no_scores_and_a_key_is_in_no_output() {
    const KEY: &str = "sk-planted-0123456789";
    let mock = Mock::start(|seen| {
        let mut reply = seen.reply("");
        let call =
            json!({"function": {"name": "forecast", "arguments": "{\"zone\": \"halfway\"}"}});
        *message(&mut reply) = json!({"content": "halfway", "tool_calls": [call]});
        let begun = events(&chunks(&reply)[..9]);
        match number(seen) {
            30 => Response::Text(begun),
            36 => Response::Text(begun + "data: [DONE]\n\n"),
            42 => Response::Text(begun + "data: {\"choices\": [{\"finish_reason\": \"tool_c"),
            48 => Response::Text(
                begun + &events(&[json!({"error": {"message": format!("Not with {KEY}")}})]),
            ),
            // The key is spread over chunks.
            50 => Response::Text(events(&chunks(&seen.reply(seen.header("x-key").unwrap())))),
            _ => Toy::SOUND.answer(seen, |_| {}),
        }
    });
    let (world, baseline) = (world(), Toy::SOUND.start().url);
    let flags = "--data d.jsonl --subject-header x-key=OWN_KEY --request-retries 1 --out out --metric agreement --metric tool_calls";
    let mut command = world.pairproof(&format!("compare {baseline} {} {flags}", mock.url));
    let output = Output::of(command.env("OWN_KEY", KEY)).exits(8);
    let run = world.json("out/subject.json");
    let failed = run["records"].as_array().unwrap().iter().filter(|it| it["error"].is_string());
    assert_eq!(Vec::from_iter(failed.map(|it| &it["id"])), ["r30", "r36", "r42", "r48"]);
    ["planted", "halfway"].iter().for_each(|it| assert_no_trace(&world, &output, it));
}

#[test]
fn speed_is_judged_only_on_request() {
    let world = World::new();
    world.write_lines("d.jsonl", (0..100).map(|at| json!({"prompt": format!("q{at}")})));
    let slow = Mock::start(|seen| {
        std::thread::sleep(std::time::Duration::from_millis(400));
        Toy::SOUND.answer(seen, |_| {})
    });
    let flags = "--chat --concurrency 100 --max-tokens 4";
    compare(&world, &slow, flags).0.exits(0);
    let output = compare(&world, &slow, &format!("{flags} --metric first_token_ms")).0;
    assert_eq!(rows(&output), ["first_token_ms regression 100"]);
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_packs_of_whole_requests() {
    let world = world();
    compare(&world, &Toy::SOUND.start(), "").0.exits(0);
    world.assert_sound_for_the_reference();
}
