//! What a run against servers may hide from its scores.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::server::{Mock, Response, Seen};

/// 400 chats, each of which expects `4`. Every third is long.
pub(crate) fn world() -> World {
    let world = World::new();
    let row = |at: usize| {
        let question = format!("{}q{at}", "so ".repeat(at % 3 / 2 * 200));
        json!({"id": at, "messages": [{"role": "user", "content": question}, {"role": "assistant", "content": "4"}]})
    };
    world.write_lines("d.jsonl", (0..400).map(row));
    world
}

/// The number of the record that a request is for.
pub(crate) fn number(seen: &Seen) -> usize {
    seen.prompt().rsplit('q').next().unwrap().parse().unwrap_or(0)
}

fn changed(change: fn(&mut Value, &Seen)) -> Mock {
    Mock::start(move |seen| {
        let mut reply = seen.reply("4");
        change(&mut reply, seen);
        Response::Json(reply)
    })
}

fn shows(world: &World, sides: [&str; 2], flags: &str, status: i32) -> String {
    let [old, new] = sides;
    world.shows(&format!("{old} {new} --data d.jsonl --extract last_number {flags}"), status)
}

#[test]
fn a_cut_prompt_a_changing_model_and_more_cut_off_answers_block() {
    let (world, sound) = (world(), Mock::saying("4"));
    let cut = changed(|reply, seen| {
        reply["usage"]["prompt_tokens"] = json!(seen.prompt().len().min(255) + 1);
    });
    let changing = changed(|reply, seen| reply["model"] = json!(["m", "n"][number(seen) / 390]));
    for (subject, kind, finding) in [
        (&cut, "context", "The subject cut 133 of 400 prompts"),
        (&changing, "model", "model changed during the run"),
    ] {
        assert_says(&shows(&world, [&sound.url, &subject.url], "", 8), finding);
        shows(&world, [&sound.url, &subject.url], &format!("--allow {kind}"), 0);
    }

    let endless = changed(|reply, _| reply["choices"][0]["finish_reason"] = json!("length"));
    let sides = format!("{} {} --data d.jsonl --metric contains", sound.url, endless.url);
    assert_says(&world.shows(&sides, 8), "cut off in 400 of 400 answers, and the baseline in 0");

    let replicas =
        changed(|reply, seen| reply["system_fingerprint"] = json!(format!("{}", number(seen) % 2)));
    shows(&world, [&sound.url, &replicas.url], "", 0);
}

#[test]
fn nothing_is_extracted_from_an_unfinished_thought() {
    let (world, sound) = (world(), Mock::saying("4"));
    let unfinished = changed(|reply, _| {
        reply["choices"][0]["message"]["content"] = json!("It could be 4, but wait, let me");
        reply["choices"][0]["finish_reason"] = json!("length");
    });
    shows(&world, [&sound.url, &unfinished.url], "--allow ending", 7);
}

#[test]
fn what_users_would_see_blocks_although_the_extracted_answer_is_right() {
    let world = world();
    let apart = changed(|reply, _| {
        reply["choices"][0]["message"]["reasoning_content"] = json!("Two and two.")
    });
    for (text, finding) in [
        ("<thinking>Let me see.</thinking> 4", "reasoning is in the text"),
        ("Two and two. 4", "reasoning is in the text"),
        ("4<|im_end|>\n<|im_start|>user", "does not stop where its turn ends"),
    ] {
        assert_says(&shows(&world, [&apart.url, &Mock::saying(text).url], "", 8), finding);
    }
    let at_limit = changed(|reply, seen| {
        reply["choices"][0]["finish_reason"] = Value::Null;
        reply["usage"]["completion_tokens"] = seen.body["max_tokens"].clone();
    });
    assert_says(&shows(&world, [&apart.url, &at_limit.url], "", 7), "cut off in 400 of 400");
}

#[test]
fn pairs_that_are_cut_off_and_wrong_on_both_sides_are_not_counted() {
    let world = World::with_tables("expected,output,finish_reason", 1000, |id, _| {
        if id < 50 { format!("{id},{id},stop") } else { format!("{id},First,length") }
    });
    let row = world.compare_scores("", 8)["rows"][0].take();
    assert_eq!([&row["count"], &row["cut_off"], &row["missing"]], [50, 950, 0]);
}

#[test]
fn two_names_at_one_server_pass_only_if_two_models_answer() {
    let world = world();
    let server = |is_named: bool, is_varied: bool| {
        Mock::without_models(move |seen| {
            if seen.body.is_null() {
                return Response::Json(json!({"data": [{"id": "a"}, {"id": "b"}]}));
            }
            let name = seen.body["model"].as_str().unwrap();
            let mut reply = seen.reply(&format!("{} says 4", if is_varied { name } else { "it" }));
            reply["model"] = json!(if is_named { name } else { "m" });
            Response::Json(reply)
        })
    };
    for (mock, status, finding) in [
        (server(false, true), 8, "the replies to both name `m`"),
        (server(true, false), 8, "gave the same answers to 4 open-ended prompts"),
        (server(true, true), 0, "PASS"),
    ] {
        let [a, b] = ["a", "b"].map(|name| format!("{}#{name}", mock.url));
        assert_says(&shows(&world, [&a, &b], "", status), finding);
    }
}

#[test]
fn what_a_row_asks_of_a_server_is_never_dropped_and_a_bad_answer_is_not_expected() {
    let (world, old, new) = (World::new(), Mock::saying("4"), Mock::saying("4"));
    let sides = format!("{} {} --data d.jsonl --metric exact_match", old.url, new.url);
    for (key, value) in
        [("tool_choice", json!("none")), ("response_format", json!({"type": "json_object"}))]
    {
        let row = |at| json!({"prompt": format!("q{at}"), "expected": "4", key: value});
        world.write_lines("d.jsonl", (0..10).map(row));
        world.compared(&sides);
        assert_eq!(old.seen().pop().unwrap().body[key], value);
    }

    let row = |at: usize| {
        let is_good = at.is_multiple_of(2);
        json!({"prompt": format!("q{at}"), "completion": if is_good { "4" } else { "5" }, "label": is_good})
    };
    world.write_lines("d.jsonl", (0..20).map(row));
    let (_, [records, _]) = world.compared(&sides);
    assert!(records.len() == 10 && records.iter().all(|it| it["expected"] == "4"));
}
