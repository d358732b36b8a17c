//! The check-up of a server, with another server as its baseline.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::server::{Mock, Response};
use crate::support::toy::{Toy, message, next_seed};
use crate::support::{Output, World};

fn check(world: &World, [baseline, subject]: [Toy; 2], flags: &str) -> Output {
    let (baseline, subject) = (baseline.start().url, subject.start().url);
    world.compared(&format!("{baseline} {subject} --request-retries 0 --json {flags}")).0
}

fn asking(request: fn(&mut Value)) -> Toy {
    Toy { request, ..Toy::SOUND }
}

fn replying(reply: fn(&mut Value)) -> Toy {
    Toy { reply, ..Toy::SOUND }
}

fn streaming(chunks: fn(&mut Vec<Value>)) -> Toy {
    Toy { chunks, ..Toy::SOUND }
}

fn turns(request: &mut Value) -> &mut Vec<Value> {
    request["messages"].as_array_mut().unwrap()
}

fn functions(reply: &mut Value) -> impl Iterator<Item = &mut Value> {
    let calls = message(reply).get_mut("tool_calls").and_then(Value::as_array_mut);
    calls.into_iter().flatten().map(|call| &mut call["function"])
}

fn rewrite(text: &mut Value, change: impl Fn(&str) -> String) {
    if let Some(old) = text.as_str() {
        *text = json!(change(old));
    }
}

/// Each fault is found with and, unless only probabilities show it, without them.
fn assert_found(faults: &[(&str, Toy)], baselines: &[Toy]) {
    let world = World::new();
    for (baseline, (at, (kind, subject))) in
        baselines.iter().flat_map(|it| faults.iter().enumerate().map(move |own| (it, own)))
    {
        let output = check(&world, [*baseline, *subject], "");
        assert_eq!(output.status, 7, "{at}: {}{}", output.stdout, output.stderr);
        let causes = &output.json()["causes"];
        assert_eq!(causes[0]["kind"], *kind, "{at}: {causes:#}");
    }
}

#[test]
fn a_sound_server_passes_by_its_probabilities_or_else_by_its_text() {
    let world = World::new();
    for (subject, metric) in [(Toy { noise: 0.1, ..Toy::SOUND }, "kl"), (Toy::MUTE, "agreement")] {
        let output = check(&world, [Toy::SOUND, subject], "")
            .fails(0, "The check-up sends the subject about");
        assert_eq!(output.json()["rows"][0]["metric"], metric);
        assert_says(&world.run("report out").stdout, "streams");
        let _ = std::fs::remove_dir_all(world.path("trust"));
        world.run("anchors out --signer out/signer.pub --out trust").exits(0);
        world
            .run("verify out/evidence --trust-profile trust/trust.json --receipt trust/r.json")
            .exits(0);
    }
}

#[test]
fn it_announces_no_less_than_it_sends_and_needs_only_chats() {
    let (world, old, new) = (World::new(), Toy::SOUND.start(), Toy::SOUND.start());
    let output = world.run(&format!("compare {} {}", old.url, new.url)).exits(0);
    for (side, mock) in [("baseline", old), ("subject", new)] {
        let (_, said) = output.stderr.split_once(&format!("sends the {side} about ")).unwrap();
        let said: usize = said.split(' ').next().unwrap().parse().unwrap();
        let seen = mock.seen();
        assert!((said..said + 16).contains(&seen.len()), "{said} {}", seen.len());
        assert!(seen.iter().all(|it| ["/v1/models", "/v1/chat/completions"].contains(&&*it.path)));
    }
}

#[test]
fn what_does_not_reach_the_model_is_named() {
    let faults = [
        ("template", asking(|it| turns(it).retain(|turn| turn["role"] != "system"))),
        (
            "template",
            asking(|it| {
                turns(it).retain(|turn| turn["role"] != "assistant" || turn["content"] == "")
            }),
        ),
        (
            "context",
            asking(|it| {
                rewrite(&mut turns(it)[0]["content"], |it| it.chars().take(3000).collect())
            }),
        ),
        ("template", asking(|it| *turns(it) = turns(it).rchunks(5).next().unwrap().to_vec())),
        (
            "context",
            asking(|it| {
                rewrite(&mut turns(it)[0]["content"], |it| it.chars().take(9000).collect())
            }),
        ),
        ("sampling", asking(|it| it["top_p"] = Value::Null)),
        (
            "template",
            asking(|it| {
                if it["messages"][0]["role"] != "system" {
                    turns(it).insert(0, json!({"role": "system", "content": "Be nice."}));
                }
            }),
        ),
        (
            "tools",
            asking(|it| {
                let tools = it["tools"].as_array_mut().into_iter().flatten();
                tools.for_each(|it| {
                    drop(it["function"].as_object_mut().unwrap().remove("description"))
                });
            }),
        ),
        ("tools", asking(|it| it["tools"] = Value::Null)),
        ("tools", asking(|it| turns(it).retain(|turn| turn["role"] != "tool"))),
        ("tools", asking(|it| it["tool_choice"] = Value::Null)),
        ("stop", asking(|it| it["stop"] = json!([it["stop"][0]]))),
        ("structured_output", asking(|it| it["response_format"] = Value::Null)),
        ("length", asking(|it| it["max_tokens"] = json!(it["max_tokens"].as_u64().min(Some(256))))),
        ("length", asking(|it| it["max_tokens"] = json!(it["max_tokens"].as_u64().max(Some(16))))),
        ("sampling", asking(|it| it["temperature"] = json!(0))),
    ];
    assert_found(&faults, &[Toy::SOUND, Toy::MUTE]);
}

#[test]
fn what_a_client_could_not_use_is_named() {
    let faults = [
        (
            "tools",
            replying(|it| {
                functions(it).for_each(|it| {
                    rewrite(&mut it["arguments"], |it| {
                        it.replace("12", "\"12\"").replace("45", "\"45\"")
                    })
                })
            }),
        ),
        (
            "tools",
            replying(|it| {
                functions(it).for_each(|it| {
                    it["arguments"] =
                        serde_json::from_str(it["arguments"].as_str().unwrap()).unwrap()
                })
            }),
        ),
        (
            "tools",
            replying(|it| {
                rewrite(&mut it["choices"][0]["finish_reason"], |it| {
                    it.replace("tool_calls", "stop")
                })
            }),
        ),
        (
            "tools",
            replying(|it| {
                let text = String::from_iter(
                    functions(it).map(|it| format!("<tool_call>{it}</tool_call>")),
                );
                if !text.is_empty() {
                    it["choices"][0] =
                        json!({"message": {"content": text}, "finish_reason": "stop"});
                }
            }),
        ),
        (
            "length",
            replying(|it| {
                rewrite(&mut it["choices"][0]["finish_reason"], |it| it.replace("length", "stop"))
            }),
        ),
        (
            "streaming",
            streaming(|it| {
                it.retain(|chunk| !chunk["choices"][0]["delta"].to_string().contains("}\""))
            }),
        ),
        ("streaming", streaming(|it| drop(it.pop()))),
        (
            "streaming",
            streaming(|all| {
                let texts =
                    all.iter_mut().filter_map(|it| it.pointer_mut("/choices/0/delta/content"));
                texts.for_each(|it| {
                    rewrite(it, |it| it.replace(|it: char| it > '\u{fff}', "\u{fffd}"))
                });
            }),
        ),
    ];
    assert_found(&faults, &[Toy::SOUND, Toy::MUTE]);
}

#[test]
fn other_weights_and_other_sampling_are_told_apart() {
    assert_found(&[("weights", Toy { noise: 2.0, ..Toy::SOUND })], &[Toy::SOUND, Toy::MUTE]);
    let faults = [
        ("sampling", asking(|it| it["frequency_penalty"] = json!(1))),
        (
            "tokenizer",
            replying(|it| rewrite(&mut message(it)["content"], |it| it.replace("It is ", "It is"))),
        ),
    ];
    assert_found(&faults, &[Toy::SOUND]);
}

#[test]
fn a_feature_that_the_baseline_lacks_too_is_not_tested() {
    let lacking = asking(|it| it["response_format"] = Value::Null);
    let result = check(&World::new(), [lacking, lacking], "").exits(0).json();
    assert_says(
        &result["checkup"]["not_tested"].to_string(),
        "`response_format`, which the baseline ignores too",
    );
    check(&World::new(), [Toy::SOUND, lacking], "--allow structured_output").exits(0);
    for option in ["top_p=1", "seed=7", "temperature=0", "max_tokens=null"] {
        check(&World::new(), [Toy::SOUND; 2], &format!("--subject-request-option {option}"))
            .exits(0);
    }
}

#[test]
fn a_baseline_that_never_repeats_itself_could_not_show_a_loss() {
    let random = |text: &'static str| {
        Mock::start(move |seen| Response::Json(seen.reply(&format!("{} {text}", next_seed()))))
    };
    let world = World::new();
    world.write_lines("d.jsonl", (0..400).map(|at| json!({"prompt": format!("q{at}")})));
    world
        .compared(&format!("{} {} --data d.jsonl", random("yes").url, random("no").url))
        .0
        .exits(8);
}

#[test]
fn a_server_has_the_name_that_it_is_given_and_its_speed_is_shown() {
    let world = World::new();
    check(&world, [Toy::SOUND; 2], "--baseline-name today --subject-name <b>next").exits(0);
    let report = world.run("report out").stdout;
    for part in ["today", "<b>next", "first token"] {
        assert_says(&report, part);
    }
    assert_says(&world.read("out/report.html"), "&lt;b&gt;next");
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_check_ups_of_servers() {
    for subject in [Toy::SOUND, Toy::MUTE, asking(|it| it["stop"] = Value::Null)] {
        let world = World::new();
        check(&world, [Toy::SOUND, subject], "");
        world.assert_sound_for_the_reference();
    }
}
