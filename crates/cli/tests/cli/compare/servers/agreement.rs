//! `agreement`: the baseline reads the subject's answers.

use serde_json::{Value, json};

use crate::support::model::token;
use crate::support::server::{Mock, Response};
use crate::support::{World, tree};

/// The model `old` answers each question of `d.jsonl` with `abcd`, and ends.
fn world() -> World {
    let world = World::new();
    world.scripted_model("old", &["?", "a", "b", "c", "d", "</s>"]);
    world.write_lines("d.jsonl", (0..100).map(|at| json!({"prompt": format!("{at}?")})));
    world
}

fn first_figures(world: &World, arguments: &str) -> Value {
    world.compared(arguments).1[1][0]["context"]["agreement"].clone()
}

#[test]
fn it_is_the_default_for_a_server_of_text_and_a_faithful_one_passes() {
    let (world, mock) = (world(), Mock::saying("abcd"));
    let (output, _) = world.compared(&format!("old {} --data d.jsonl --json", mock.url));
    let result = output.fails(0, "The subject writes the answer.").json();
    let row = &result["rows"][0];
    assert_eq!(
        [&row["metric"], &row["subject_mean"], &row["margin"]],
        [&json!("agreement"), &json!(1.0), &json!(0.05)]
    );
    assert_eq!(result["warnings"], json!([]));
    assert!(
        world
            .run("report out")
            .stdout
            .contains("Both sides count the same tokens in each of 100 prompts.")
    );

    world.edit("old/tokenizer.json", |it| it["model"]["unk_token"] = json!("~"));
    let (output, [records, _]) = world.compared(&format!("old {}", Mock::saying("xyz").url));
    assert!(
        records.len() == 250 && output.stderr.contains("context is too short"),
        "{}",
        output.stderr
    );
    world.run("anchors out --signer out/signer.pub --suite serving --out trust").exits(0);
    world.run("verify out/evidence --trust-profile trust/trust.json --receipt r.json").exits(7);
}

#[test]
fn an_answer_that_is_empty_endless_short_or_a_loop_does_not_pass() {
    let world = world();
    world.scripted_model("loops", &["?", "a", "a"]);
    for (model, answer, finding) in [
        ("old", "", "ends where the baseline would clearly have gone on"),
        ("old", "abc", "ends where the baseline would clearly have gone on"),
        ("old", "abcd?abcd", "goes on where the baseline would clearly have ended"),
        ("old", "abcd</s>", "goes on where the baseline would clearly have ended"),
        ("loops", &*format!("!{}", "a".repeat(63)), "over 20 times less likely"),
    ] {
        let answer = answer.to_owned();
        let mock = Mock::start(move |seen| {
            let mut reply = seen.reply(&answer);
            reply["choices"][0]["finish_reason"] =
                json!(if answer.len() == 64 { "length" } else { "stop" });
            Response::Json(reply)
        });
        let output = world.compared(&format!("{model} {} --data d.jsonl", mock.url)).0.exits(7);
        assert!(output.stdout.contains(finding), "{}", output.stdout);
    }
}

#[test]
fn a_servers_own_lower_limit_is_an_early_end() {
    let world = world();
    world.scripted_model("old", &["?", "a", "a"]);
    for (length, status) in [(64, 0), (50, 7)] {
        let mock = Mock::start(move |seen| {
            let mut reply = seen.reply(&"a".repeat(length));
            reply["choices"][0]["finish_reason"] = json!("length");
            Response::Json(reply)
        });
        world.compared(&format!("old {} --data d.jsonl", mock.url)).0.exits(status);
    }
}

#[test]
fn the_report_marks_the_first_departure_and_the_baselines_choice() {
    let (world, mock) = (world(), Mock::saying("ab<b>"));
    let (output, _) = world.compared(&format!("old {} --data d.jsonl", mock.url));
    assert!(output.stdout.contains("was \"abc…\", now \"ab<b>\""), "{}", output.stdout);
    let page = world.read("out/report.html");
    assert!(page.contains("ab<del>c…</del>") && page.contains("ab<ins>&lt;b&gt;</ins>"));

    let refuses = |side: &str, change: fn(&mut Value), message| {
        world.compared(&format!("old {} --data d.jsonl", mock.url));
        world.edit(&format!("out/{side}.json"), |run| change(&mut run["records"][3]));
        world.run("evaluate out/request.yaml --unsigned --output out/again").fails(2, message);
    };
    refuses(
        "subject",
        |it| it["scores"]["agreement"] = json!(1.0),
        "does not follow from the record",
    );
    refuses(
        "subject",
        |it| it["context"]["agreement"]["first"]["at"] = json!(99),
        "`agreement` is not possible",
    );
    let lower = |it: &mut Value| {
        it["context"]["agreement"]["agreed"] = json!(0);
        it["scores"]["agreement"] = json!(0.0);
    };
    refuses("baseline", lower, "it disagrees with itself");
}

#[test]
fn a_servers_own_tokens_are_read_if_they_spell_its_answer() {
    let world = world();
    // Read from its text, this answer would be the one token `sw`.
    world.scripted_model("old", &["?", "s", "w", "</s>"]);
    let tokens_read = |text: &'static str, tokens: &'static [&str]| {
        let mock = Mock::start(move |seen| {
            let mut reply = seen.reply(text);
            reply["choices"][0]["token_ids"] = tokens.iter().map(|it| token(it)).collect();
            Response::Json(reply)
        });
        let figures = first_figures(&world, &format!("old {} --data d.jsonl --limit 1", mock.url));
        (figures["text"].clone(), figures["agreed"].clone())
    };
    assert_eq!(tokens_read("sw", &["s", "w", "</s>"]), (json!("sw"), json!(3)));
    assert_eq!(tokens_read("sw", &[]), (json!("sw"), json!(0)));
    assert_eq!(tokens_read("s!", &["s", "w", "</s>"]), (json!("s!"), json!(1)));
}

#[test]
fn reasoning_is_read_too_and_an_error_is_no_agreement() {
    let world = world();
    world.scripted_model("old", &["?", "<think>", "a", "</think>"]);
    let mock = Mock::start(|seen| {
        let mut reply = seen.reply("b");
        reply["choices"][0]["message"]["reasoning"] = json!("a");
        if seen.prompt() == "1?" {
            reply["choices"][0]["message"]["tool_calls"] = json!([{"function": {"name": "f"}}]);
        }
        Response::Json(reply)
    });
    let compare = format!("old {} --data d.jsonl --chat --limit 2", mock.url);
    let records = &world.compared(&compare).1[1];
    assert_eq!(records[0]["context"]["agreement"]["text"], "<think>\na\n</think>\n\nb");
    assert!(records[1]["error"].as_str().unwrap().contains("calls a tool"));
    assert_eq!(
        world.compared(&format!("{compare} --on-error zero")).1[1][1]["scores"]["agreement"],
        0.0
    );
    world.run(&format!("compare {compare} --stop x")).fails(2, "takes no `--stop`");
    world
        .run(&format!("compare {compare} --request-option temperature=1"))
        .fails(2, "needs greedy answers");
}

#[test]
fn a_local_subject_is_read_alike_here_and_in_jobs() {
    let world = world();
    world.random_model("exact", 1);
    world.rounded_model("coarse", 1, 3);
    let flags = "--data d.jsonl --metric agreement --max-tokens 12";
    world.compared(&format!("exact exact {flags} --margin 15 --allow model")).0.exits(0);
    world.compared(&format!("exact coarse {flags} --margin 15")).0.exits(7);
    world
        .run(&format!("jobs write exact coarse {flags} --margin 15 --fresh --shards 2 --out jobs"))
        .exits(0);
    (0..2).for_each(|index| drop(world.run(&format!("jobs run jobs --index {index}")).exits(0)));
    world.run("jobs merge jobs").exits(7);
    assert!(tree(&world.path("jobs")) == tree(&world.path("out")));
    World::with_provider("")
        .run("compare old new --provider script --data data.jsonl --metric agreement")
        .fails(2, "cannot read the subject's answers");
}

#[test]
#[ignore = "needs Transformers"]
fn transformers_reads_as_the_built_in_provider_does() {
    let world = world();
    world.random_model("old", 1);
    // Transformers' Llama wants a width that its heads divide.
    world.edit("old/config.json", |it| it["model_type"] = json!("mistral"));
    let mock = Mock::start(|seen| {
        let mut reply = seen.reply(
            ["", "sw", "a</s>b", "sw", "some more"][seen.prompt()[..1].parse::<usize>().unwrap()],
        );
        match seen.prompt() {
            "1?" => {
                reply["choices"][0]["token_ids"] = json!([token("s"), token("w"), token("</s>")])
            }
            "4?" => reply["choices"][0]["message"]["reasoning"] = json!(" why "),
            _ => {}
        }
        Response::Json(reply)
    });
    let [own, theirs] = ["builtin", "hf_transformers"].map(|provider| {
        world
            .compared(&format!(
                "old {} --data d.jsonl --chat --limit 5 --provider {provider}",
                mock.url
            ))
            .1
    });
    assert_eq!(theirs[0][0]["context"]["prompt_tokens"], 3);
    for (own, theirs) in own[1].iter().zip(&theirs[1]) {
        let [own, theirs] = [own, theirs].map(|it| &it["context"]["agreement"]);
        for part in ["/text", "/tokens", "/agreed", "/first/at", "/first/baseline"] {
            assert_eq!(own.pointer(part), theirs.pointer(part), "{part}");
        }
        assert!(
            (own["nats"].as_f64().unwrap() - theirs["nats"].as_f64().unwrap()).abs() < 0.01,
            "{own} {theirs}"
        );
    }
}
