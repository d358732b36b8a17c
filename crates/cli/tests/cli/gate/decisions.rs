//! `decision` and `memory`, as files and streams.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Output, World, repository};

fn call(tool: &str) -> Value {
    json!({"actor": "bot", "action": {"name": tool, "arguments": {"path": "a", "token": "m4rk3r"}}, "time": "2026-01-01T01:00:00+01:00"})
}

fn verdict(line: &str) -> Value {
    serde_json::from_str::<Value>(line).unwrap()["ir"]["gate"]["verdict"].take()
}

#[test]
fn one_input_in_any_layout_gives_one_envelope_and_its_verdicts_exit_code() {
    let world = World::new();
    for (tool, status) in [("read_file", 0), ("delete_file", 8), ("run_shell", 7)] {
        world.write("line.json", call(tool).to_string());
        world.write("saved.json", format!("\u{feff}{:#}\n", call(tool)).replace('\n', "\r\n"));
        let line = world.run("decision make line.json").exits(status).stdout;
        assert_eq!(line, world.run("decision make saved.json").exits(status).stdout);
        assert!(line.contains("2026-01-01T00:00:00Z") && !line.contains("m4rk3r"));
    }
    assert!(!world.path("config").exists(), "deciding alone makes no store");
}

#[test]
fn a_bad_input_is_named_without_quoting_its_secrets() {
    let world = World::new();
    for (text, message) in [
        ("", "in.json: there is no input"),
        (
            r#"{"actor": "a", "action": {"name": "n", "arguments": "m4rk3r"}}"#,
            "in.json: line 1, column 53: `action.arguments`: expected an object, found a string",
        ),
        (
            "\n{\n\"actor\": \"a\", \"facts\": {\"k\": \"m4rk3r\"}, \"tool\": 1}",
            "line 3, column 41: `tool`: unknown key",
        ),
        (
            r#"{"actor": "a", "action": {"name": "n"}, "time": "2026-01-01"}"#,
            "is not a time with its zone",
        ),
        (
            &format!(
                r#"{{"actor": "a", "action": {{"name": "n"}}, "facts": {{"k": {}{}}}}}"#,
                "[".repeat(64),
                "]".repeat(64)
            ),
            "nested more than 64 deep",
        ),
    ] {
        world.write("in.json", text);
        let output = world.run("decision make in.json").fails(2, message);
        assert!(output.stdout.is_empty() && !output.stderr.contains("m4rk3r"));
    }
}

#[test]
fn a_stream_answers_each_line_at_once_and_sees_memory_change() {
    let world = World::new();
    let mut gate = world
        .pairproof("decision make --stream")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (gate.stdin.take().unwrap(), BufReader::new(gate.stdout.take().unwrap()).lines());
    let mut log = String::new();
    let mut ask = |line: &str| {
        writeln!(input, "{line}").unwrap();
        let answer = output.next().unwrap().unwrap();
        log += &format!("{answer}\n");
        verdict(&answer)
    };
    let search = call("search").to_string();
    assert_eq!(
        [ask("{\"actor\":"), ask(&search), ask(&"x".repeat(5 << 20)), ask(&search)],
        ["abstain", "allow", "abstain", "allow"]
    );
    world.run("memory add no_search").exits(0);
    assert_eq!(ask(&search), "abstain");
    drop(input);
    assert!(gate.wait().unwrap().success());

    world.write("log.jsonl", &log);
    world.run("decision explain log.jsonl").fails(2, "the file has 5 decisions");
    assert!(world.run("decision replay log.jsonl").exits(0).stdout.contains("5 decisions"));
    world.write(
        "log.jsonl",
        log.replace("\"hash\":\"", "\"hash\":\"0").replacen("\"hash\":\"0", "\"hash\":\"", 2),
    );
    world.run("decision check log.jsonl").fails(6, "log.jsonl: line 3: `hash`");
}

#[test]
fn a_file_of_lines_exits_with_its_strictest_verdict_and_a_line_may_carry_a_confirmation() {
    let world = World::new();
    world.run("evaluate --keygen ada").exits(0);
    world.write("rules.yaml", world.run("decision rules tools --approver ada/public.pem").stdout);
    world.write("in.json", call("send_email").to_string());
    world.write(
        "pending.json",
        world.run("decision make in.json --rules rules.yaml").exits(8).stdout,
    );
    let mut confirmed = call("send_email");
    confirmed["confirmation"] = world
        .run("decision confirm pending.json --key ada/private.pem --input in.json")
        .exits(0)
        .json();
    world.write("lines.jsonl", format!("{confirmed}\n\n{confirmed}\n{}\n", call("search")));
    let output =
        world.run("decision make lines.jsonl --rules rules.yaml").fails(8, "it has been used");
    assert_eq!(
        output.stdout.lines().map(verdict).collect::<Vec<_>>(),
        ["allow", "require_confirmation", "allow"]
    );
}

#[test]
fn seal_check_and_replay_have_their_exit_codes() {
    let world = World::new();
    world.write("in.json", call("run_shell").to_string());
    let envelope = world.run("decision make in.json").json();
    let mut ir = envelope["ir"].clone();
    world.write("ir.json", format!("{ir:#}"));
    assert_eq!(world.run("decision seal ir.json").exits(0).json(), envelope);
    world.run("decision replay ir.json").exits(0);
    world.run("decision check ir.json").fails(6, "this is an IR with no hash to check");
    assert_eq!(
        world.run("decision signals ir.json").exits(0).json()["signals"][1]["code"],
        "gate_abstain"
    );

    ir["gate"]["verdict"] = json!("allow");
    ir["input"]["actor_id"] = json!("\x1b[2J");
    world.write("ir.json", ir.to_string());
    world.write("forged.json", world.run("decision seal ir.json").exits(0).stdout);
    world.run("decision check forged.json").exits(0);
    world
        .run("decision replay forged.json")
        .fails(6, "`gate.verdict`: expected `\"abstain\"`, found `\"allow\"`");
    assert!(
        world
            .run("decision explain forged.json")
            .fails(0, "Do not believe this record")
            .stdout
            .contains(r"by `\u{1b}[2J`")
    );
    world.replace("forged.json", "allow", "abstain");
    for command in ["check", "replay", "explain", "signals", "confirm"] {
        world
            .run(&format!("decision {command} forged.json"))
            .fails(6, "`ir` is not what `serialized` holds");
        world.run(&format!("decision {command} gone.json")).fails(2, "gone.json: no such file");
    }

    ir["gate"]["reason_codes"] = json!([]);
    world.write("ir.json", ir.to_string());
    assert_eq!(
        world.run("decision seal ir.json").fails(2, "`gate.reason_codes` is empty").stdout,
        ""
    );
    world.run("decision replay ir.json").fails(6, "`gate.reason_codes` is empty");
}

#[test]
fn processes_that_make_one_store_at_once_lose_no_entry() {
    let world = World::new();
    let add = |at| {
        world
            .pairproof(&format!("memory add no_{at}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let adders: Vec<_> = (0..8).map(add).collect();
    adders
        .into_iter()
        .for_each(|adder| drop(Output::from(adder.wait_with_output().unwrap()).exits(0)));
    assert_eq!(world.run("memory list --json").json()["entries"].as_array().unwrap().len(), 8);
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_accepts_every_kind_of_decision() {
    let world = crate::gate::releases::confirmed();
    let gate = "gate out --trust-profile trust/trust.json --rules rules.yaml --confirmation confirmation.json";
    world.run(&format!("{gate} --out allowed.json -- true")).exits(0);
    world.run(&format!("{gate} --out spent.json")).exits(8);
    world.run("memory add no_search").exits(0);
    let mut odd = call("read_file");
    (odd["action"]["arguments"]["path"], odd["facts"]) =
        (json!("é😀\u{7f}\t"), json!({"risk": 0.12345678901234568}));
    let lacking = json!({"actor": "ä", "action": {"name": "read_file"}, "facts": {"risk": "high"}});
    world.write("in.jsonl", format!("{odd}\n{lacking}\n{}\nnonsense\n", call("search")));
    let files = ["pending.json", "allowed.json", "allowed.result.json", "spent.json"]
        .map(|file| world.read(file));
    world.write("all.jsonl", files.concat() + &world.run("decision make in.jsonl").exits(7).stdout);
    let arguments =
        format!("-m check_envelopes {} all.jsonl", repository().join("contracts").display());
    assert_eq!(world.oracle("python", &arguments).exits(0).stdout, "8\n");
}
