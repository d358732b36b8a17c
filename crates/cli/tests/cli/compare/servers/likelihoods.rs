//! Likelihoods from a server that takes token ids.

use serde_json::{Value, json};

use crate::support::World;
use crate::support::server::{Mock, Response, Seen};

const BOS: u32 = 1;
const OPENS_REPLY: u32 = 2;
const ENDS_TURN: u32 = 3;

/// Each letter is a token, and costs a nat. A `4` costs `four`.
fn like_vllm(four: f64) -> Mock {
    Mock::start(move |seen| match seen.body["prompt"].as_array() {
        _ if seen.path == "/tokenize" => Response::Json(json!({"tokens": tokens(seen)})),
        None => Response::Json(seen.reply(".")),
        Some(ids) => {
            let cost = |id: &Value| json!(if *id == u32::from('4') { four } else { -1.0 });
            let rest = ids[2..].iter().map(cost).chain([json!(-0.25)]);
            let values = Vec::from_iter([Value::Null, json!(-7.0)].into_iter().chain(rest));
            let mut reply = seen.reply(".");
            reply["usage"]["prompt_tokens"] = json!(ids.len());
            reply["choices"][0]["logprobs"] =
                json!({"tokens": vec!["t"; values.len()], "token_logprobs": values});
            Response::Json(reply)
        }
    })
}

fn tokens(Seen { body, .. }: &Seen) -> Vec<u32> {
    let letters =
        |text: &Value| Vec::from_iter(text.as_str().unwrap_or_default().chars().map(u32::from));
    let is_begun = body["add_special_tokens"] != false;
    let mut ids = [Vec::from_iter(is_begun.then_some(BOS)), letters(&body["prompt"])].concat();
    for turn in body["messages"].as_array().into_iter().flatten() {
        ids.extend((turn["role"] == "assistant").then_some(OPENS_REPLY));
        ids.extend(letters(&turn["content"]).into_iter().chain([ENDS_TURN, u32::from('\n')]));
    }
    ids.extend((body["add_generation_prompt"] == true).then_some(OPENS_REPLY));
    ids
}

#[test]
fn each_token_of_the_expected_text_is_scored_and_so_is_the_end_of_a_turn() {
    let (world, old, new) = (World::new(), like_vllm(-0.5), like_vllm(-2.0));
    world.write_lines(
        "d.jsonl",
        (0..40).map(|at| json!({"prompt": format!("q{at}: "), "expected": " 4"})),
    );
    for (flags, sums) in [("", [-1.5, -3.0]), ("--chat", [-2.5, -4.0])] {
        let (output, records) =
            world.compared(&format!("{} {} --data d.jsonl {flags}", old.url, new.url));
        assert_eq!(records.map(|it| it[0]["likelihood"]["logprob_sum"].clone()), sums);
        output.exits(7);
    }
}
