//! Mocks of the services that differ from OpenAI's protocol as most servers speak it.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::compare::servers::differences::{number, world};
use crate::compare::servers::faults::assert_no_trace;
use crate::support::server::{Mock, Response, Seen};
use crate::support::toy::Toy;
use crate::support::{Output, World};

const KEY: &str = "sk-planted-0123456789";
const OTHER_WEIGHTS: Toy = Toy { noise: 2.0, ..Toy::SOUND };

fn refusal(status: u16, message: &str) -> Response {
    Response::Status(status, String::new(), json!({"error": {"message": message}}))
}

fn reply_of(model: &str, toy: Toy, seen: &Seen) -> Response {
    toy.answer(seen, |reply| reply["model"] = json!(model))
}

fn asked(seen: &Seen) -> &str {
    seen.body["model"].as_str().unwrap()
}

/// The first of these parameters that a request has.
fn first_of(names: &[&'static str], seen: &Seen) -> Option<&'static str> {
    names.iter().copied().find(|name| seen.body.get(name).is_some())
}

/// The plain command, with a sound server as the baseline.
fn compare(world: &World, subject: &str, flags: &str) -> Output {
    let _ = std::fs::remove_dir_all(world.path("out"));
    let arguments = format!("compare {} {subject} --out out {flags}", Toy::SOUND.start().url);
    Output::of(world.pairproof(&arguments).env("OWN_KEY", KEY))
}

/// The service passes with the baseline's model, and is a regression with another.
fn assert_judged(service: fn(Toy) -> Mock, name: &str, flags: &str) {
    for (toy, status) in [(Toy::SOUND, 0), (OTHER_WEIGHTS, 7)] {
        compare(&World::new(), &format!("{}#{name}", service(toy).url), flags).exits(status);
    }
}

#[test]
fn sglang_is_asked_for_an_adapter_under_the_name_that_applies_it() {
    let models = json!([
        {"id": "base", "owned_by": "sglang", "parent": null},
        {"id": "tuned", "owned_by": "sglang", "parent": "base"},
    ]);
    let mock = Mock::with_models(models, |seen| {
        Toy::answer(
            if asked(seen) == "base:tuned" { OTHER_WEIGHTS } else { Toy::SOUND },
            seen,
            |_| {},
        )
    });
    let run = |name: &str| compare(&World::new(), &format!("{}#{name}", mock.url), "");
    run("base").exits(0);
    run("tuned").exits(7);
    run("base:tuned").exits(7);
    run("tunde").fails(2, "it answers whatever model is asked for, and not with `tunde`");
}

#[test]
fn vllm_is_asked_for_an_adapter_under_its_listed_name() {
    let models = json!([{"id": "base"}, {"id": "tuned", "owned_by": "vllm", "parent": "base"}]);
    let mock = Mock::with_models(models, |seen| match asked(seen) {
        "tuned" => reply_of("tuned", OTHER_WEIGHTS, seen),
        _ => refusal(404, "no such model"),
    });
    compare(&World::new(), &format!("{}#tuned", mock.url), "").exits(7);
}

#[test]
fn mlx_lm_is_asked_for_what_it_was_started_with() {
    let mock =
        Mock::with_models(json!([{"id": "base", "object": "model", "created": 1}]), |seen| {
            Toy::answer(
                if asked(seen) == "default_model" { OTHER_WEIGHTS } else { Toy::SOUND },
                seen,
                |_| {},
            )
        });
    let run = |name: &str| compare(&World::new(), &format!("{}{name}", mock.url), "");
    run("").exits(7);
    run("#default_model").exits(7);
    assert_says(&run("#base").exits(0).stdout, "any adapter that mlx_lm was started with");
}

#[test]
fn lm_studio_does_not_stand_in_for_a_model_that_is_not_loaded() {
    let mock = Mock::with_models(json!([{"id": "q8"}, {"id": "q2"}]), |seen| match seen.prompt() {
        "q0" => refusal(400, "The prompt is too long"),
        _ => reply_of("q8:2", Toy::MUTE, seen),
    });
    let run = |name: &str, flags| compare(&world(), &format!("{}#{name}", mock.url), flags);
    run("q2", "").fails(2, "and not with `q2`: its reply names `q8`");
    assert_eq!(mock.seen().len(), 3);
    run("q2", "--data d.jsonl --metric contains").fails(2, "and not with `q2`");
    run("q8", "").exits(0);
}

fn gemini(toy: Toy) -> Mock {
    Mock::with_models(json!([{"id": "models/flash"}, {"id": "models/pro"}]), move |seen| {
        match first_of(&["frequency_penalty", "logprobs", "seed", "top_k"], seen) {
            Some(name) => {
                let error = json!([{"error": {"message": format!("Unknown name \"{name}\"")}}]);
                Response::Status(400, String::new(), error)
            }
            None => toy.answer(seen, |_| {}),
        }
    })
}

#[test]
fn gemini_gets_only_what_it_takes_and_its_reason_is_shown() {
    assert_judged(gemini, "flash", "");
    let url = format!("{}#flash", gemini(Toy::SOUND).url);
    compare(&World::new(), &url, "--request-option seed=1 --request-option temperature=1")
        .fails(2, "400 Bad Request: Unknown name \"seed\"");
}

fn anthropic(toy: Toy) -> Mock {
    let toy = Toy { request: Toy::MUTE.request, ..toy };
    Mock::without_models(move |seen| match &seen.body {
        Value::Null => refusal(401, "Invalid bearer token"),
        body if body.get("top_p").is_some() => {
            refusal(400, "`temperature` and `top_p` cannot both be specified")
        }
        _ => toy.answer(seen, |_| {}),
    })
}

#[test]
fn anthropic_needs_no_list_and_gets_one_way_to_sample() {
    assert_judged(anthropic, "m", "--subject-api-key-env OWN_KEY");
    let (world, mock) = (World::new(), anthropic(Toy::SOUND));
    let output = compare(&world, &format!("{}#m", mock.url), "--request-option temperature=0.5");
    assert_says(&output.stderr, "`top_p` is left out");
    assert_eq!(mock.seen().pop().unwrap().body["temperature"], 0.5);
    compare(&world, &mock.url, "").fails(2, "Invalid bearer token").fails(2, "or name the model");
}

/// Its reasoning takes 200 tokens, and is not shown.
fn reasoning_model(toy: Toy) -> Mock {
    Mock::with_models(json!([{"id": "o"}, {"id": "o-2026-01-01"}]), move |seen| {
        match first_of(&["max_tokens", "temperature", "logprobs", "stop"], seen) {
            _ if asked(seen) != "o" => refusal(404, "The model does not exist"),
            Some("max_tokens") => {
                refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
            }
            Some(name) => refusal(400, &format!("'{name}' is not supported with this model.")),
            None => {
                let limit = seen.body["max_completion_tokens"].as_u64().unwrap();
                let mut rest = seen.clone();
                (rest.body["max_tokens"], rest.body["temperature"]) =
                    (json!(limit.saturating_sub(200).min(40)), json!(0));
                toy.answer(&rest, |reply| {
                    reply["model"] = json!("o-2026-01-01");
                    if reply["choices"][0]["finish_reason"] == "length" {
                        reply["usage"]["completion_tokens"] = json!(limit);
                    }
                })
            }
        }
    })
}

#[test]
fn openai_gets_the_parameters_of_a_reasoning_model_and_they_are_signed() {
    let (world, old) = (World::new(), reasoning_model(Toy::SOUND));
    let silent = "--metric agreement --max-tokens 100";
    for (toy, flags, status) in
        [(OTHER_WEIGHTS, "", 7), (OTHER_WEIGHTS, silent, 8), (Toy::SOUND, "", 0)]
    {
        world
            .compared(&format!("{}#o {}#o {flags}", old.url, reasoning_model(toy).url))
            .0
            .exits(status);
    }
    let signed = world.json("out/subject.json")["records"][0]["context"]["pairproof"].to_string();
    for part in [r#""limit_parameter":"max_completion_tokens""#, r#""temperature":null"#] {
        assert_says(&signed, part);
    }
}

#[test]
#[cfg(feature = "builtin")]
fn sampled_answers_are_not_read_as_greedy_ones() {
    let (world, mock) = (World::new(), reasoning_model(Toy::SOUND));
    world.chat_model("old", 24);
    world.run(&format!("compare old {}#o", mock.url)).fails(2, "is not sent a `temperature` of 0");
}

/// One request in eight fails the first time, in each of the ways that may pass.
fn openrouter(toy: Toy) -> Mock {
    Mock::start(move |seen| {
        let error = json!({"code": 502, "message": "it failed"});
        let turn = seen.prompt().len() % 24 + 24 * seen.earlier;
        if turn == 2 {
            return Response::Status(402, "Retry-After: 0\r\n".to_owned(), Value::Null);
        }
        toy.answer(seen, |reply| {
            reply["provider"] = json!(["North", "South"][turn % 2]);
            match turn {
                0 => *reply = json!({"error": error}),
                1 => reply["choices"][0]["error"] = error.clone(),
                _ => {}
            }
        })
    })
}

#[test]
fn openrouters_failures_are_retried_or_kept_to_their_record() {
    assert_judged(openrouter, "m", "--concurrency 64");
    let mock = Mock::start(|seen| match seen.prompt() {
        "q0" | "q24" => refusal(403, "Your input was flagged"),
        _ => Toy::SOUND
            .answer(seen, |it| it["provider"] = json!(["North", "South"][number(seen) % 2])),
    });
    let world = world();
    let output =
        compare(&world, &mock.url, "--data d.jsonl --metric contains --max-tokens 2").exits(8);
    assert_says(&output.stdout, "requests were routed to `South`, `North`");
    let run = world.json("out/subject.json");
    let errors = run["records"].as_array().unwrap().iter().filter_map(|it| it["error"].as_str());
    assert_eq!(Vec::from_iter(errors), ["403 Forbidden: Your input was flagged"; 2]);
}

/// Its replies repeat the key, and so does one refusal.
fn azure(toy: Toy) -> Mock {
    Mock::without_models(move |seen| match seen.header("api-key") {
        None => refusal(401, "Access denied due to missing subscription key."),
        Some(_) if seen.body.is_null() => {
            Response::Json(json!({"data": [{"id": "o"}, {"id": "p"}]}))
        }
        Some(_) if asked(seen) != "live" => refusal(404, "DeploymentNotFound"),
        Some(key) if number(seen) == 9 => {
            refusal(400, &format!("not with {key}, or {}…", &key[..12]))
        }
        Some(key) => toy
            .answer(seen, |it| (it["model"], it["system_fingerprint"]) = (json!("o"), json!(key))),
    })
}

#[test]
fn azure_gets_its_key_in_a_header_and_the_key_reaches_no_output() {
    assert_judged(azure, "live", "--subject-api-key-env OWN_KEY");
    let (world, url) = (world(), format!("{}#live", azure(Toy::SOUND).url));
    for (flags, status, message) in [
        (String::new(), 2, "missing subscription key"),
        (
            "--subject-header api-key=OWN_KEY --data d.jsonl --metric contains --max-tokens 2"
                .to_owned(),
            8,
            "",
        ),
        ("--header api-key=OWN_KEY".to_owned(), 2, "`--header` would go to several hosts"),
        (format!("--subject-header api-key={KEY}"), 2, "is named for a header is not set"),
        (format!("--subject-header api-key:{KEY}"), 2, "a header has no valid name"),
        ("--subject-header host=OWN_KEY".to_owned(), 2, "the header `host` cannot be set"),
    ] {
        assert_no_trace(&world, &compare(&world, &url, &flags).fails(status, message), "planted");
    }
}
