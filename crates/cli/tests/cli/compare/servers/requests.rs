//! Servers as sides: what they are asked, and what becomes of their replies.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::server::{Mock, Response};
use crate::support::{Output, World};

fn world() -> World {
    let world = World::new();
    let row = |at| json!({"prompt": format!("q{at}:"), "expected": " 4"});
    world.write_lines("d.jsonl", (0..300).map(row));
    world
}

fn compared(world: &World, sides: [&Mock; 2], flags: &str) -> (Output, [Vec<Value>; 2]) {
    world.compared(&format!("{} {} --data d.jsonl {flags}", sides[0].url, sides[1].url))
}

#[test]
fn a_request_states_what_is_needed_and_the_side_is_signed_as_a_service() {
    let (world, old, new) = (world(), Mock::saying(" 4"), Mock::saying(" 4\nand so on"));
    let flags = r"--metric exact_match --stop \n --max-tokens 9 --concurrency 4 --request-option top_k=1 --baseline-request-option top_p=1";
    let (output, [_, records]) = compared(&world, [&old, &new], flags);
    let output = output.exits(0);
    let seen = new.seen();
    let body = &seen.iter().rfind(|it| it.prompt() == "q0:").unwrap().body;
    let stated = json!({
        "model": "m", "prompt": "q0:", "max_tokens": 9, "stop": ["\n"], "temperature": 0, "top_k": 1,
    });
    assert_eq!((body, &old.seen()[1].body["top_p"]), (&stated, &json!(1)));
    assert_eq!(seen.len(), 2 + 300 + 8);
    assert!(BTreeSet::from_iter(seen.iter().map(|it| it.connection)).len() <= 4);
    assert_eq!(records[0]["context"]["finish_reason"], "stop");
    assert!(
        output.stdout.contains("Asked 8 prompts twice, the subject gave the same answers."),
        "{}",
        output.stdout
    );
    assert!(
        output.stderr.contains("300 requests in") && output.stderr.contains("3,600 tokens ("),
        "{}",
        output.stderr
    );
    assert!(!output.stdout.contains("warning"), "{}", output.stdout);

    let run = world.json("out/subject.json");
    let service = &run["service_identity"];
    assert!(run["artifact_digest"].is_null());
    assert_eq!(
        ["deployment", "requested_model", "exposed_revision"].map(|key| &service[key]),
        [&*new.url, "m", "one"]
    );
    world.run("anchors out --signer out/signer.pub --data d.jsonl --out trust").exits(0);
    world
        .run("verify out/evidence --trust-profile trust/trust.json --receipt r.json --strict")
        .exits(0);
    world.run("gate out --trust-profile trust/trust.json --out decision.json").exits(0);
}

#[test]
fn a_model_is_the_only_one_or_else_named() {
    let world = world();
    let with_models = |names: &'static [&str]| {
        Mock::without_models(move |seen| match names {
            _ if !seen.body.is_null() => Response::Json(seen.reply(" 4")),
            [] => Response::Status(404, String::new(), Value::Null),
            _ => Response::Json(
                json!({"data": Vec::from_iter(names.iter().map(|id| json!({"id": id})))}),
            ),
        })
    };
    let (two, one, none) = (with_models(&["a:latest", "b"]), with_models(&["a"]), with_models(&[]));
    let run = |mock: &Mock, name: &str| {
        world.run(&format!(
            "compare {}#a {}{name} --data d.jsonl --metric contains",
            two.url, mock.url
        ))
    };
    run(&two, "").fails(2, "it has several models: `a:latest`, `b`");
    run(&one, "#b").fails(2, "its only model is `a`, and not `b`");
    run(&none, "").fails(2, "it does not list its models");
    run(&none, "#c").exits(0);
    run(&two, "#c").fails(2, "and not with `c`: it lists only `a:latest`, `b`");
    assert!(run(&two, "#a").exits(8).stdout.contains("compared with itself"));
    run(&two, "#b").exits(8);
}

#[test]
fn options_that_cannot_work_are_refused_before_any_prompt_is_sent() {
    let (world, mock) = (world(), Mock::saying(" 4"));
    for (flags, message) in [
        ("--repeats 2", "`--repeats` is for metrics that score generated answers"),
        ("--on-error zero", "`--on-error zero` is for answers"),
        ("--request-option max_tokens=5", "use `--max-tokens`"),
        ("--request-option tools=[{a:1}]", "begins like JSON"),
        ("--concurrency 9999", "at most 512"),
        ("--executor slurm", "a server is asked from this machine"),
    ] {
        world.run(&format!("compare {0} {0} --data d.jsonl {flags}", mock.url)).fails(2, message);
    }
    assert!(mock.seen().iter().all(|it| it.path == "/v1/models"));
    world
        .run(&format!("compare {0} {0} --data d.jsonl --chat", mock.url))
        .fails(2, "no likelihoods of chats");
    world
        .run(&format!("compare {0} {0} --data d.jsonl --metric kl", mock.url))
        .fails(2, "`--metric agreement` needs only text");
    world
        .run("compare d.jsonl d.jsonl --repeats 2")
        .fails(2, "are for servers, and neither side is one");
}

#[test]
fn reasoning_is_no_part_of_an_answer_and_tool_calls_are_json() {
    let world = world();
    let with_message = |message: Value| {
        Mock::start(move |seen| {
            let mut reply = seen.reply("");
            reply["choices"][0]["message"] = message.clone();
            Response::Json(reply)
        })
    };
    let apart = with_message(json!({"content": "It is 4.", "reasoning_content": "Not 5"}));
    let inline = with_message(json!({"content": "<think>Not 5</think>So: 4"}));
    let flags = "--chat --extract last_number --template-option enable_thinking=true --stop 5";
    let (output, records) = compared(&world, [&apart, &inline], flags);
    assert_eq!(records.map(|it| it[0]["context"]["thinking"].clone()), ["Not 5"; 2]);
    assert!(output.exits(8).stdout.contains("reasoning is in the text that its users see"));
    compared(&world, [&inline, &apart], flags).0.exits(0);
    let body = &inline.seen()[1].body;
    assert_eq!(
        (&body["chat_template_kwargs"], body.get("stop")),
        (&json!({"enable_thinking": true}), None)
    );

    let call = |id: &str, arguments: &str| {
        with_message(json!({
            "content": null, "tool_calls": [{"id": id, "function": {"name": "add", "arguments": arguments}}],
        }))
    };
    let expected = json!([{"name": "add", "arguments": {"a": 1}}]);
    world.write_lines(
        "d.jsonl",
        (0..40).map(|at| json!({"prompt": format!("q{at}"), "expected": expected})),
    );
    let (output, [old, _]) = compared(
        &world,
        [&call("x", "{\"a\": 1}"), &call("y", "{\"a\": 1")],
        "--chat --metric json_exact --json",
    );
    assert_eq!(old[0]["context"]["tool_calls"], expected);
    assert_eq!(output.exits(7).json()["rows"][0]["lost"], 40);
}

#[test]
fn repeats_are_one_record_whose_score_follows_from_every_answer() {
    let (world, steady) = (world(), Mock::saying("4"));
    let sampling = Mock::start(|seen| {
        Response::Json(seen.reply(if seen.body["seed"].as_u64().unwrap() % 4 == 0 {
            "a 5"
        } else {
            "a 4"
        }))
    });
    let (output, [_, records]) = compared(
        &world,
        [&steady, &sampling],
        "--extract last_number --repeats 4 --request-option temperature=1 --json",
    );
    let row = &output.exits(7).json()["rows"][0];
    assert_eq!([&row["count"], &row["subject_mean"]], [&json!(300), &json!(0.75)]);
    assert_eq!(records[0]["context"]["pairproof"]["configuration"]["decoding"], "sampled");
    assert_eq!(sampling.seen().len(), 2 + 1200);
    for (key, message) in [
        ("samples", "are not the answers in `raw_samples`"),
        ("raw_samples", "are not the answers in `raw_samples`"),
    ] {
        let sound = world.read("out/subject.json");
        world.edit("out/subject.json", |run| run["records"][3]["context"][key][2] = json!("7"));
        world.run("evaluate out/request.yaml --unsigned --output out/again").fails(2, message);
        world.write("out/subject.json", sound);
    }
}

#[test]
fn likelihoods_come_only_from_an_echo_that_proves_itself() {
    let world = world();
    let liking = |four: f64| {
        Mock::start(move |seen| Response::Json(seen.echo(|it| if it == '4' { four } else { -1.0 })))
    };
    let (old, new) = (liking(-0.5), liking(-2.0));
    let (output, records) = compared(&world, [&old, &new], "");
    assert_eq!(records.map(|it| it[0]["likelihood"]["logprob_sum"].clone()), [-1.5, -3.0]);
    output.exits(7);

    let deaf = Mock::saying(".");
    let refused = world.run(&format!("compare {} {} --data d.jsonl", old.url, deaf.url));
    refused
        .fails(2, "the server gives no likelihoods: it ignores `echo`")
        .fails(2, "`--metric agreement`");
    assert_eq!(deaf.seen().len(), 2 + 3);
    let fickle = Mock::start(|seen| {
        Response::Json(if seen.prompt() == "q7: 4" { seen.reply(".") } else { seen.echo(|_| -0.1) })
    });
    let (output, [_, records]) = compared(&world, [&old, &fickle], "");
    assert!(
        records[7]["error"].as_str().unwrap().contains("ignores `echo`")
            && records[7].get("likelihood").is_none()
    );
    output.exits(8);

    world.write_lines(
        "d.jsonl",
        (0..40)
            .map(|at| json!({"question": format!("q{at}"), "choices": ["x", "4"], "answer": "B"})),
    );
    let row = &compared(&world, [&old, &new], "--json").0.exits(7).json()["rows"][0];
    assert_eq!([&row["baseline_mean"], &row["subject_mean"]], [1.0, 0.0]);
}

#[test]
fn a_changed_template_a_cut_prompt_and_a_changing_server_are_named() {
    let (world, sound) = (world(), Mock::saying(" 4"));
    world.write_lines(
        "d.jsonl",
        (0..20)
            .map(|at| json!({"id": at, "prompt": "long ".repeat(1 + at * at), "expected": " 4"})),
    );
    let warnings = |change: fn(&mut Value, usize, usize)| {
        let mock = Mock::start(move |seen| {
            let mut reply = seen.reply(" 4");
            // The first record has also been the trial.
            let earlier = seen.earlier.saturating_sub(usize::from(seen.prompt() == "long "));
            change(&mut reply, seen.prompt().len() + 1, earlier);
            Response::Json(reply)
        });
        compared(&world, [&sound, &mock], "--metric exact_match").0.stdout
    };
    let said = warnings(|reply, count, _| reply["usage"]["prompt_tokens"] = json!(count + 21));
    assert!(
        said.contains(
            "counts 21 more tokens than the baseline in 20 of 20 prompts. Its chat template"
        ) && !said.contains("subject cut"),
        "{said}"
    );
    let said = warnings(|reply, count, _| reply["usage"]["prompt_tokens"] = json!(count.min(1024)));
    assert!(
        said.contains(
            "cut 5 of 20 prompts: it read 1024 tokens of `19`, where the baseline read 1811"
        ) && !said.contains("template"),
        "{said}"
    );
    let said = warnings(|reply, _, earlier| {
        reply["system_fingerprint"] = json!(format!("build {earlier}"));
        reply["model"] = json!(["m", "n"][earlier]);
        reply["choices"][0]["text"] = json!([" 4", " 5"][earlier]);
    });
    for finding in [
        "several fingerprints, as those of replicas do: `build 0`, `build 1`",
        "INCONCLUSIVE  The subject's model changed during the run: its replies name `m`, `n`",
        "disagreed with itself on 8: 50% of the text",
    ] {
        assert!(said.contains(finding), "{said}");
    }
}

#[test]
fn a_suites_tasks_are_one_comparison() {
    let (world, old, new) = (world(), Mock::saying(" 4"), Mock::saying(" 4"));
    world.write("two.yaml", "tasks: [{name: a, data: d.jsonl, metrics: [contains]}, {name: b, data: d.jsonl, chat: true, extract: last_number}]");
    world.run(&format!("compare {} {} --suite two.yaml --out out", old.url, new.url)).exits(0);
    world.run("report out").exits(0);
    world.run("anchors out --signer out/signer.pub --suite two.yaml --out trust").exits(0);
    world.run("gate out --trust-profile trust --out decision.json").exits(0);
}

#[test]
fn an_image_goes_into_the_request() {
    let (world, mock) = (world(), Mock::saying("red"));
    world.write("a.png", b"\x89PNG");
    world.write_lines(
        "d.jsonl",
        [json!({"prompt": "Colour?", "expected": "red", "image": "a.png"})],
    );
    compared(&world, [&mock, &mock], "--image-field image").0.exits(8);
    let parts = json!([{"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}}, {"type": "text", "text": "Colour?"}]);
    assert_eq!(mock.seen().pop().unwrap().body["messages"][0]["content"], parts);
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_packs_of_servers() {
    let world = world();
    let mock = Mock::start(|seen| match seen.prompt() {
        "q9:" => Response::Status(400, String::new(), Value::Null),
        _ => Response::Json(seen.echo(|_| -1.0)),
    });
    for (at, flags) in
        ["--metric nll --metric token_f1", "--metric contains --repeats 2 --on-error drop"]
            .iter()
            .enumerate()
    {
        compared(&world, [&mock, &mock], flags);
        world
            .run(&format!(
                "anchors out --signer out/signer.pub --allow errors,model --out trust{at}"
            ))
            .exits(0);
        let verify = format!(
            "verify out/evidence --trust-profile trust{at}/trust.json --receipt r{at}.json --json"
        );
        assert_eq!(world.oracle("invarlock", &verify).json()["integrity_ok"], true, "{flags}");
    }
}
