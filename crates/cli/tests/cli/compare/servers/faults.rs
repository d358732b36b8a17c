//! Servers that fail, and their keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::server::{Mock, Response, Seen};
use crate::support::{Output, World, eventually, tree};

const KEY: &str = "sk-planted/0123456789";
const FAULTS: [&str; 9] = ["400", "408", "429", "500", "cut", "filtered", "hang", "inner", "null"];

/// `d.jsonl` has these prompts and 300 more. The right answer is always `yes`.
fn world(prompts: &[&str]) -> World {
    let world = World::new();
    let prompts =
        prompts.iter().map(|it| it.to_string()).chain((0..300).map(|at| format!("q{at}")));
    world.write_lines(
        "d.jsonl",
        prompts.map(|it| json!({"id": it, "prompt": it, "expected": "yes"})),
    );
    world
}

fn compare(world: &World, baseline: &str, subject: &str, flags: &str) -> Output {
    let arguments = format!(
        "compare {baseline} {subject} --data d.jsonl --chat --metric exact_match --json {flags}"
    );
    Output::of(world.pairproof(&arguments).env("OWN_KEY", KEY))
}

/// The fault that a prompt names. Wherever it can, the server repeats the key.
fn fault(seen: &Seen) -> Response {
    let mut reply = seen.reply("yes");
    let error =
        json!({"error": {"message": format!("you sent {:?}", seen.header("authorization"))}});
    match seen.prompt() {
        "429" => return Response::Status(429, "Retry-After: 0.05\r\n".to_owned(), error),
        code if let Ok(status) = code.parse() => {
            return Response::Status(status, String::new(), error);
        }
        "cut" => return Response::Cut(reply),
        "hang" => return Response::Hang,
        "filtered" => reply["choices"][0]["finish_reason"] = json!("content_filter"),
        "inner" => reply = error,
        "null" => reply["choices"][0]["message"]["content"] = Value::Null,
        "huge" => reply["padding"] = json!(" ".repeat(17 << 20)),
        _ => {
            reply["system_fingerprint"] = json!(seen.header("authorization"));
            reply["choices"][0]["message"]["reasoning"] = json!(seen.header("authorization"));
        }
    }
    Response::Json(reply)
}

#[track_caller]
pub(super) fn assert_no_trace(world: &World, output: &Output, secret: &str) {
    let files = tree(&world.path(""));
    let printed = [("stdout", output.stdout.as_bytes()), ("stderr", output.stderr.as_bytes())];
    for (name, bytes) in files.iter().map(|(name, bytes)| (&**name, &**bytes)).chain(printed) {
        assert!(!format!("{name}{}", String::from_utf8_lossy(bytes)).contains(secret), "{name}");
    }
}

#[test]
fn no_fault_becomes_a_score_and_the_key_is_in_no_output() {
    let (world, sound, faulty) = (world(&FAULTS), Mock::saying("yes"), Mock::start(fault));
    let flags = "--subject-api-key-env OWN_KEY --request-retries 1 --timeout 3 --out out --markdown r.md --junit r.xml --explain";
    let output = compare(&world, &sound.url, &faulty.url, flags).exits(8);
    let row = &output.json()["rows"][0];
    assert_eq!([&row["missing"], &row["subject_mean"]], [&json!(9), &json!(1.0)]);
    assert!(output.stdout.contains("The subject has errors in 9 records"), "{}", output.stdout);
    for record in &world.json("out/subject.json")["records"].as_array().unwrap()[..9] {
        assert!(record["error"].is_string() && record["output"].is_null(), "{record}");
    }
    assert_eq!(FAULTS.map(|prompt| faulty.count(prompt)), [2, 2, 2, 2, 2, 1, 2, 1, 1]);
    assert!(world.read("out/subject.json").contains("you sent Some(\\\"Bearer [secret]"));
    assert_no_trace(&world, &output, "planted");
    assert!(
        faulty.seen().iter().all(|it| it.header("authorization") == Some(&format!("Bearer {KEY}")))
    );
    assert!(sound.seen().iter().all(|it| it.header("authorization").is_none()));
}

#[test]
fn a_passing_fault_is_retried_and_a_lasting_one_goes_by_on_error() {
    let (world, sound) = (world(&["429", "500", "cut", "huge"]), Mock::saying("yes"));
    let recovering = Mock::start(|seen| match seen.earlier {
        0 if seen.prompt() != "huge" => fault(seen),
        _ => Response::Json(seen.reply("yes")),
    });
    compare(&world, &sound.url, &recovering.url, "")
        .fails(0, "Trying again after this: 429 Too Many Requests");

    let faulty = Mock::start(fault);
    let row = |way: &str, status| {
        let flags = format!("--request-retries 0 --on-error {way} --out {way}");
        let result = compare(&world, &sound.url, &faulty.url, &flags).exits(status).json();
        assert!(
            result["warnings"].to_string().contains(&format!("`--on-error {way}`")),
            "{result}"
        );
        (result["rows"][0]["count"].clone(), result["rows"][0]["lost"].clone())
    };
    assert_eq!(row("drop", 0), (json!(300), json!(0)));
    assert_eq!(row("zero", 8), (json!(304), json!(4)));
    world.write("empty.jsonl", r#"{"prompt": "Any names?", "expected": ""}"#);
    world
        .run(&format!(
            "compare {0} {0} --data empty.jsonl --metric exact_match --on-error zero",
            faulty.url
        ))
        .fails(2, "takes an error for an empty answer, which is right for record");
    world
        .run("anchors drop --signer drop/signer.pub --data d.jsonl --out trust")
        .fails(2, "lacks 4 records of yours");
}

#[test]
fn what_no_retry_can_mend_ends_the_run_at_once() {
    let (world, sound, elsewhere) = (world(&[]), Mock::saying("yes"), Mock::saying("yes"));
    let quota = json!({"error": {"code": "insufficient_quota"}});
    for (status, headers, body, message) in [
        (
            401,
            String::new(),
            json!({"error": format!("{} or sk-p***6789 is wrong", &KEY[..12])}),
            "it answers 401 Unauthorized: [secret] or [secret] is wrong\nhint: check that the key",
        ),
        (404, String::new(), json!({"detail": "no such model"}), "404 Not Found: no such model"),
        (429, String::new(), quota, "its quota is spent"),
        (429, "Retry-After: 86400\r\n".to_owned(), Value::Null, "asks for a wait of 86400 s"),
        (
            307,
            format!("Location: {}/chat/completions?{KEY}\r\n", elsewhere.url),
            Value::Null,
            "no redirect is followed",
        ),
        (
            302,
            format!("Location: {}/models\r\n", elsewhere.url),
            Value::Null,
            "no redirect is followed",
        ),
    ] {
        let mock = Mock::start(move |_| Response::Status(status, headers.clone(), body.clone()));
        let output = compare(
            &world,
            &mock.url,
            &sound.url,
            "--baseline-api-key-env OWN_KEY --concurrency 1",
        );
        assert_no_trace(&world, &output.fails(2, message), "planted");
        assert!(mock.seen().len() <= 3, "{message}");
    }
    assert!(elsewhere.seen().is_empty() && !world.path("pairproof-out").exists());

    let refusing =
        Mock::start(|_| Response::Status(400, String::new(), json!({"error": "no `seed` here"})));
    compare(&world, &refusing.url, &sound.url, "--on-error zero")
        .fails(2, "no request succeeds: 400 Bad Request: no `seed` here");
    let dying = Mock::start(|seen| match seen.prompt().len() {
        2 => Response::Json(seen.reply("yes")),
        _ => Response::Status(503, String::new(), Value::Null),
    });
    compare(&world, &dying.url, &sound.url, "--request-retries 0 --concurrency 1")
        .fails(2, "20 requests in a row failed: 503")
        .fails(2, "Kept 10 answers of the baseline");
}

#[test]
fn a_short_key_is_hidden_in_the_complaint_about_a_reply() {
    let (world, sound) = (world(&[]), Mock::saying("yes"));
    let echoing = Mock::start(|seen| {
        let mut reply = seen.reply("yes");
        reply["choices"][0]["finish_reason"] = json!("for z9z9z");
        Response::Json(reply)
    });
    let arguments = format!(
        "compare {} {} --data d.jsonl --chat --metric exact_match --subject-api-key-env SHORT",
        sound.url, echoing.url
    );
    let output = Output::of(world.pairproof(&arguments).env("SHORT", "z9z9z"));
    assert!(format!("{output:?}").contains("for [secret]"), "{output:?}");
    assert_no_trace(&world, &output, "z9z9z");
}

#[test]
fn a_secret_goes_only_where_it_is_meant_to() {
    let (world, one, other) = (world(&[]), Mock::start(fault), Mock::start(fault));
    let with_usual_key = |sides: &str| {
        let arguments = format!("compare {sides} --data d.jsonl --chat --metric exact_match");
        Output::of(world.pairproof(&arguments).env("PAIRPROOF_API_KEY", format!("{KEY}\n")))
    };
    with_usual_key(&format!("{} {}", one.url, other.url))
        .fails(2, "`PAIRPROOF_API_KEY` is set, and may be for");
    with_usual_key(&format!("{0} {0} {1}", one.url, other.url))
        .fails(2, "`PAIRPROOF_API_KEY` is set, and may be for");
    for (flags, message) in [
        (format!("--api-key-env {KEY}"), "is named for its key is not set"),
        (format!("--request-option api_key={KEY}"), "holds the key"),
    ] {
        let output = with_usual_key(&format!("{0} {0} {flags}", one.url));
        assert_no_trace(&world, &output.fails(2, message), "planted");
    }
    assert!(one.seen().is_empty() && other.seen().is_empty());

    let url = other.url.replace("//", "//ada:planted%21@") + "?code=planted-too#m";
    let output = with_usual_key(&format!("{0} {url} {0} --allow model", one.url)).exits(0);
    assert_no_trace(&world, &output, "planted");
    assert_no_trace(&world, &output, "YWRhOnBsYW50ZWQh");
    assert_eq!(one.seen()[1].header("authorization"), Some(&*format!("Bearer {KEY}")));
    let seen = &other.seen()[1];
    assert_eq!(seen.header("authorization"), Some("Basic YWRhOnBsYW50ZWQh"));
    assert_eq!(seen.path, "/v1/chat/completions?code=planted-too");
    for command in [
        "compare d.jsonl URL",
        "jobs write URL URL --out jobs",
        "compare URL nothing",
        "providers builtin --check URL",
    ] {
        assert_no_trace(&world, &world.run(&command.replace("URL", &url)).exits(2), "planted");
    }
}

#[test]
fn a_killed_run_resumes_and_no_other_run_gets_its_answers() {
    let (world, sound, is_stuck) =
        (world(&[]), Mock::saying("yes"), Arc::new(AtomicBool::new(true)));
    let stuck = Arc::clone(&is_stuck);
    let mock = Mock::start(move |seen| match seen.prompt() {
        "q50" if stuck.load(Ordering::Relaxed) => Response::Hang,
        _ => fault(seen),
    });
    let flags = "--subject-api-key-env OWN_KEY --concurrency 1 --out out";
    let arguments = format!(
        "compare {} {} --data d.jsonl --chat --metric exact_match {flags}",
        sound.url, mock.url
    );
    let mut command = world.pairproof(&arguments);
    let piped = std::process::Stdio::piped;
    let child = command.env("OWN_KEY", KEY).stdout(piped()).stderr(piped()).spawn().unwrap();
    let lines =
        || tree(&world.path("out/jobs")).values().flatten().filter(|byte| **byte == b'\n').count();
    eventually(|| mock.count("q50") == 1 && lines() == 2 + 300 + 50);
    assert_no_trace(&world, &world.signal(child, "KILL"), "planted");
    is_stuck.store(false, Ordering::Relaxed);
    let counts = || ["q20", "q49", "q50", "q51"].map(|prompt| mock.count(prompt));

    // Another comparison takes over a copy of the folder.
    world.copy(&world.path("out"), "copy");
    compare(&world, &sound.url, &mock.url, "--max-tokens 9 --out copy").exits(0);
    assert_eq!(counts(), [2, 2, 2, 1]);
    compare(&world, &sound.url, &mock.url, flags)
        .fails(0, "Continuing the subject: it answered 50 of 300 requests");
    assert_eq!((counts(), sound.count("q299")), ([2, 2, 3, 2], 2));
    assert!(!world.path("out/jobs").exists() && !world.path("store").exists());
    compare(&world, &sound.url, &mock.url, "--subject-api-key-env OWN_KEY").exits(0);
    assert_eq!(counts(), [3, 3, 4, 3]);
}

#[test]
fn answers_are_not_resumed_from_a_server_that_has_changed() {
    let (world, sound, is_first) =
        (world(&[]), Mock::saying("yes"), Arc::new(AtomicBool::new(true)));
    let first = Arc::clone(&is_first);
    let mock = Mock::start(move |seen| match seen.prompt() {
        "q299" if first.load(Ordering::Relaxed) => {
            Response::Status(401, String::new(), Value::Null)
        }
        _ => Response::Json(seen.reply(if first.load(Ordering::Relaxed) { "yes" } else { "no" })),
    });
    compare(&world, &sound.url, &mock.url, "--out out").fails(2, "the same command continues");
    world.copy(&world.path("out"), "copy");
    is_first.store(false, Ordering::Relaxed);
    let output =
        compare(&world, &sound.url, &mock.url, "--out out").fails(7, "is asked everything again");
    assert_eq!(output.json()["rows"][0]["subject_mean"], 0.0);
    let output =
        compare(&world, &sound.url, &format!("{}?to=other", mock.url), "--out copy").exits(7);
    assert!(
        !output.stderr.contains("subject: it answered") && !output.stderr.contains("again"),
        "{}",
        output.stderr
    );
}

#[test]
fn ctrl_c_does_not_wait_for_a_server_that_hangs() {
    let mock = Mock::start(|seen| match seen.body["max_tokens"] == 7 {
        true => Response::Hang,
        false => Response::Json(seen.reply("yes")),
    });
    let world = world(&[]);
    let child = world.start(&format!(
        "compare {0} {0} --data d.jsonl --metric exact_match --max-tokens 7 --concurrency 5",
        mock.url
    ));
    eventually(|| mock.seen().len() == 4 + 5);
    world.signal(child, "INT").fails(130, "interrupted; nothing was published");
    assert_eq!(mock.seen().len(), 4 + 5);
}
