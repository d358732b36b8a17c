//! Mocks of the services that differ from OpenAI's protocol as most servers speak it.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::compare::servers::differences::{number, world};
use crate::compare::servers::faults::assert_no_trace;
use crate::support::server::{Mock, Response, Seen};
use crate::support::{Output, World};

const KEY: &str = "sk-planted-0123456789";

fn service(models: Value, answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Mock {
    Mock::without_models(move |seen| match seen.body.is_null() {
        true => Response::Json(json!({"data": models})),
        false => answer(seen),
    })
}

fn refusal(status: u16, message: &str) -> Response {
    Response::Status(status, String::new(), json!({"error": {"message": message}}))
}

fn reply_of(model: &str, text: &str, seen: &Seen) -> Response {
    let mut reply = seen.reply(text);
    reply["model"] = json!(model);
    Response::Json(reply)
}

fn asked(seen: &Seen) -> &str {
    seen.body["model"].as_str().unwrap()
}

/// Compares a sound server with this one. The right answer is always `4`.
fn compare(world: &World, subject: &str, flags: &str) -> Output {
    let _ = std::fs::remove_dir_all(world.path("out"));
    let baseline = Mock::saying("4").url;
    let arguments =
        format!("compare {baseline} {subject} --data d.jsonl --metric contains --out out {flags}");
    Output::of(world.pairproof(&arguments).env("OWN_KEY", KEY))
}

#[test]
fn sglang_is_asked_for_an_adapter_under_the_name_that_applies_it() {
    let models = json!([
        {"id": "base", "owned_by": "sglang", "parent": null},
        {"id": "tuned", "owned_by": "sglang", "parent": "base"},
    ]);
    let mock = service(models, |seen| {
        reply_of(asked(seen), if asked(seen) == "base:tuned" { "5" } else { "4" }, seen)
    });
    let run = |name: &str| compare(&world(), &format!("{}#{name}", mock.url), "");
    run("base").exits(0);
    run("tuned").exits(7);
    run("base:tuned").exits(7);
    run("tunde").fails(2, "it answers whatever model is asked for, and not with `tunde`");
}

#[test]
fn vllm_is_asked_for_an_adapter_under_its_listed_name() {
    let models = json!([{"id": "base"}, {"id": "tuned", "owned_by": "vllm", "parent": "base"}]);
    let mock = service(models, |seen| match asked(seen) {
        "tuned" => reply_of("tuned", "5", seen),
        _ => refusal(404, "no such model"),
    });
    compare(&world(), &format!("{}#tuned", mock.url), "").exits(7);
}

#[test]
fn mlx_lm_is_asked_for_what_it_was_started_with() {
    let mock = service(json!([{"id": "base", "object": "model", "created": 1}]), |seen| {
        reply_of(asked(seen), if asked(seen) == "default_model" { "5" } else { "4" }, seen)
    });
    let run = |name: &str| compare(&world(), &format!("{}{name}", mock.url), "");
    run("").exits(7);
    run("#default_model").exits(7);
    assert_says(&run("#base").exits(0).stdout, "any adapter that mlx_lm was started with");
}

#[test]
fn lm_studio_does_not_stand_in_for_a_model_that_is_not_loaded() {
    let mock = service(json!([{"id": "q8"}, {"id": "q2"}]), |seen| reply_of("q8:2", "4", seen));
    let run = |name: &str| compare(&world(), &format!("{}#{name}", mock.url), "");
    run("q2").fails(2, "and not with `q2`: its reply names `q8`");
    assert_eq!(mock.seen().len(), 3);
    run("q8").exits(0);
}

#[test]
fn gemini_gets_only_what_it_takes_and_its_reason_is_shown() {
    let models = json!([{"id": "models/flash"}, {"id": "models/pro"}]);
    let mock = service(models, |seen| {
        let unknown =
            ["frequency_penalty", "seed", "top_k"].map(|it| seen.body.get(it).map(|_| it));
        match unknown.into_iter().flatten().next() {
            Some(name) => {
                let error = json!([{"error": {"message": format!("Unknown name \"{name}\"")}}]);
                Response::Status(400, String::new(), error)
            }
            None => reply_of(asked(seen), "4", seen),
        }
    });
    let run = |flags: &str| compare(&world(), &format!("{}#flash", mock.url), flags);
    assert!(!run("").exits(0).stdout.contains("warning"));
    run("--request-option temperature=1").fails(0, "`seed` is left out, after 400");
    run("--request-option seed=1").fails(2, "400 Bad Request: Unknown name \"seed\"");
}

#[test]
fn anthropic_needs_no_list_and_gets_one_way_to_sample() {
    let mock = Mock::without_models(|seen| match &seen.body {
        Value::Null => refusal(401, "Invalid bearer token"),
        body if body.get("top_p").is_some() => {
            refusal(400, "`temperature` and `top_p` cannot both be specified")
        }
        _ => Response::Json(seen.reply("4")),
    });
    let (world, url) = (world(), format!("{}#m", mock.url));
    compare(&world, &url, "--subject-api-key-env OWN_KEY").exits(0);
    compare(&world, &url, "--request-option temperature=0.5").fails(0, "`top_p` is left out");
    assert_eq!(mock.seen().pop().unwrap().body["temperature"], 0.5);
    compare(&world, &mock.url, "").fails(2, "Invalid bearer token").fails(2, "or name the model");
}

fn reasoning_model() -> Mock {
    service(json!([{"id": "o"}, {"id": "o-2026-01-01"}]), |seen| match &seen.body {
        _ if asked(seen) != "o" => refusal(404, "The model does not exist"),
        body if body.get("temperature").is_some() => {
            refusal(400, "'temperature' does not support 0")
        }
        body if body.get("max_tokens").is_some() => {
            refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        }
        _ => reply_of("o-2026-01-01", "4", seen),
    })
}

#[test]
fn openai_gets_the_parameters_of_a_reasoning_model_and_they_are_signed() {
    let (world, mock) = (world(), reasoning_model());
    compare(&world, &format!("{}#o", mock.url), "--max-tokens 900").exits(0);
    let body = mock.seen().pop().unwrap().body;
    assert_eq!((&body["max_completion_tokens"], body.as_object().unwrap().len()), (&json!(900), 3));
    let signed = world.json("out/subject.json")["records"][0]["context"]["pairproof"].to_string();
    for part in [
        r#""limit_parameter":"max_completion_tokens""#,
        r#""temperature":null"#,
        r#""decoding":"sampled by servers""#,
    ] {
        assert_says(&signed, part);
    }
}

#[test]
#[cfg(feature = "builtin")]
fn sampled_answers_are_not_read_as_greedy_ones() {
    let (world, mock) = (world(), reasoning_model());
    world.random_model("old", 1);
    world
        .run(&format!("compare old {}#o", mock.url))
        .fails(2, "it takes no `temperature`, and `agreement` needs greedy answers");
}

#[test]
fn openrouters_failures_are_retried_or_kept_to_their_record() {
    let mock = Mock::start(|seen| {
        let error = |code: u16| json!({"code": code, "message": "it failed"});
        let mut reply = seen.reply("4");
        reply["provider"] = json!(["North", "South"][number(seen) % 2]);
        match (number(seen), seen.earlier) {
            (20, 0) => reply = json!({"error": error(502)}),
            (21, 0) => reply["choices"][0]["error"] = error(502),
            (22, 0) => return Response::Status(402, "Retry-After: 0\r\n".to_owned(), Value::Null),
            (23, _) => return refusal(403, "Your input was flagged"),
            _ => {}
        }
        Response::Json(reply)
    });
    let world = world();
    let output = compare(&world, &mock.url, "").exits(8);
    assert_says(&output.stdout, "requests were routed to `North`, `South`");
    let run = world.json("out/subject.json");
    let errors = run["records"].as_array().unwrap().iter().filter_map(|it| it["error"].as_str());
    assert_eq!(Vec::from_iter(errors), ["403 Forbidden: Your input was flagged"]);
}

#[test]
fn azure_gets_its_key_in_a_header_and_the_key_reaches_no_output() {
    let mock = Mock::without_models(|seen| match seen.header("api-key") {
        None => refusal(401, "Access denied"),
        Some(_) if seen.body.is_null() => {
            Response::Json(json!({"data": [{"id": "o"}, {"id": "p"}]}))
        }
        Some(_) if asked(seen) != "live" => refusal(404, "DeploymentNotFound"),
        Some(key) if number(seen) == 9 => {
            refusal(400, &format!("not with {key}, or {}…", &key[..12]))
        }
        Some(key) => reply_of("o", &format!("4, says {key}"), seen),
    });
    let (world, url) = (world(), format!("{}#live", mock.url));
    for (flags, status, message) in [
        ("--subject-api-key-env OWN_KEY".to_owned(), 2, "Azure's `api-key`"),
        ("--subject-header api-key=OWN_KEY --on-error drop".to_owned(), 0, ""),
        ("--header api-key=OWN_KEY".to_owned(), 2, "`--header` would go to several hosts"),
        (format!("--subject-header api-key={KEY}"), 2, "is named for a header is not set"),
        (format!("--subject-header api-key:{KEY}"), 2, "a header has no valid name"),
        ("--subject-header host=OWN_KEY".to_owned(), 2, "the header `host` cannot be set"),
    ] {
        assert_no_trace(&world, &compare(&world, &url, &flags).fails(status, message), "planted");
    }
}
