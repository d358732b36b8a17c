//! `mcp`, between a test that plays both ends, and between real ones.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use pairproof_engine::Digest;
use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::{Output, World, binary, eventually, repository};

/// The server copies what it gets into `received`, and says whatever is written to the pipe `answers`.
const SERVER: &str = "#!/bin/sh\nexec 3<&0\ncat <&3 >received &\ncat answers\nexit 3\n";

struct Session {
    world: World,
    proxy: Child,
    requests: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
    answers: Option<File>,
}

impl Session {
    fn start(flags: &str) -> Self {
        let world = World::new();
        world.write_program("bin/server", SERVER);
        Output::of(world.command("mkfifo").arg("answers")).exits(0);
        let mut command =
            world.pairproof(&format!("mcp --rules tools --log log {flags} -- server"));
        let mut proxy = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let answers = Some(OpenOptions::new().write(true).open(world.path("answers")).unwrap());
        let requests = proxy.stdin.take().unwrap();
        let replies = BufReader::new(proxy.stdout.take().unwrap()).lines();
        Self { world, proxy, requests, replies, answers }
    }

    fn send(&mut self, line: &str) {
        writeln!(self.requests, "{line}").unwrap();
    }

    fn reply(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    /// The server says a line, which the client must get unchanged.
    fn answer(&mut self, line: &str) {
        writeln!(self.answers.as_ref().unwrap(), "{line}").unwrap();
        assert_eq!(self.replies.next().unwrap().unwrap(), line);
    }

    /// All that the server has got so far.
    fn received(&mut self) -> String {
        const MARK: &str = "{\"method\":\"notifications/mark\"}\n";
        let read =
            |world: &World| std::fs::read_to_string(world.path("received")).unwrap_or_default();
        let marks = read(&self.world).matches(MARK).count();
        self.send(MARK.trim_end());
        eventually(|| read(&self.world).matches(MARK).count() > marks);
        read(&self.world).replace(MARK, "")
    }

    /// The server exits. Returns the proxy's exit code.
    fn end(&mut self) -> Option<i32> {
        self.answers = None;
        self.proxy.wait().unwrap().code()
    }
}

fn call(id: impl Into<Value>, path: &str) -> String {
    let params = json!({"name": "read_file", "arguments": {"path": path}});
    json!({"jsonrpc": "2.0", "id": id.into(), "method": "tools/call", "params": params}).to_string()
}

#[test]
fn an_allowed_call_and_all_else_pass_unchanged_and_a_refused_one_is_a_result() {
    let mut session = Session::start("");
    let passed = [
        r#"{ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"n": 1.10, "t": "\u00e9"} }"#,
        r#"{"jsonrpc":"2.0","id":0,"result":{"roots":[]}}"#,
        &format!("{}\r", call(1, "a.md")),
    ];
    passed.iter().for_each(|line| session.send(line));
    session.send(&call("two", "../a.md"));
    let refusal = session.reply();
    let result = &refusal["result"];
    assert_eq!(
        json!([refusal["id"], result["isError"], result["resultType"]]),
        json!(["two", true, "complete"])
    );
    assert!(
        result["content"][0]["text"]
            .as_str()
            .unwrap()
            .starts_with("The rule `outside-workspace` refuses.")
    );
    assert_eq!(session.received(), passed.join("\n") + "\n");
    session.answer("Server running");
    session.end();
}

#[test]
fn nothing_that_a_server_could_read_otherwise_is_forwarded() {
    let mut session = Session::start("");
    let (good, bad) = (call(1, "a.md"), call(1, "/etc/hosts"));
    let lines = [
        "{".to_owned(),
        format!("[{bad}]"),
        format!("{good}{bad}"),
        format!("{{\"method\":\"notifications/x\",\"params\":\r{bad}\r}}"),
        good.replace(r#""path":"a.md""#, r#""path":"/etc/hosts","path":"a.md""#),
        good.replace(r#""path":"a.md""#, r#""path":"a.md","PATH":"/etc/hosts""#),
        good.replace(r#""name":"read_file""#, r#""name":"read_file","Name":"run_shell""#),
        bad.replace("arguments", "argumentſ"),
        bad.replace("method", "Method"),
        bad.replace("tools/call", "Tools/Call"),
        bad.replace(r#""id":1,"#, ""),
        bad.replace(r#""id":1,"#, r#""id":null,"#),
        good.replace(r#"{"path":"a.md"}"#, r#""{}""#),
    ];
    for line in &lines {
        session.send(line);
        assert!(session.reply()["error"]["code"].is_i64(), "{line}");
    }
    assert_eq!(session.received(), "");
    session.end();
    assert_eq!(session.world.logged("log --verdict deny").len(), lines.len());
}

#[test]
fn calls_in_flight_each_get_their_own_result_a_cancellation_or_the_servers_death() {
    let mut session = Session::start("");
    for (id, path) in [(json!(1), "a"), (json!("1"), "b"), (json!(3), "c"), (json!(4), "d")] {
        session.send(&call(id, path));
    }
    session.send(&call(4, "again"));
    assert_says(session.reply()["error"]["message"].as_str().unwrap(), "in flight");
    session
        .send(r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}"#);
    assert_says(&session.received(), "notifications/cancelled");
    session.answer(r#"{"jsonrpc":"2.0","id":1,"method":"roots/list"}"#);
    let answers =
        [r#"{"id":"1","result":{"isError":true}}"#, r#"{"id":1,"result":{"text":"\ud800"}}"#];
    answers.iter().for_each(|line| session.answer(line));
    assert_eq!(session.end(), Some(3));
    let last = session.reply();
    assert_eq!(json!([last["id"], last["error"]["code"]]), json!([4, -32603]));
    assert!(session.replies.next().is_none());

    let envelopes = session.world.run("decision log log --export").exits(0).json_lines();
    let results = envelopes[5..].iter().map(|it| {
        let follows = envelopes
            .iter()
            .position(|first| first["hash"] == it["ir"]["context"]["extra"]["follows"]);
        json!([
            follows,
            it["ir"]["tools"][0]["success"],
            it["ir"]["tools"][0]["output"]["response"]
        ])
    });
    let [second, first] = answers.map(Digest::of);
    assert_eq!(
        Value::from_iter(results),
        json!([[2, false, null], [1, false, second], [0, true, first], [3, false, null]])
    );
}

#[test]
fn a_call_that_cannot_be_logged_is_refused_and_a_dry_run_refuses_none() {
    for (flags, forwarded) in [("", 0), ("--dry-run", 2)] {
        let mut session = Session::start(flags);
        session.send(&call(1, "/etc/hosts"));
        session.received();
        assert_eq!(session.world.logged("log")[0]["verdict"], "abstain");
        session.world.write("log", "no log\n");
        session.send(&call(2, "a.md"));
        assert_eq!(session.received().lines().count(), forwarded);
        session.end();
    }
}

#[test]
fn the_server_answers_after_the_clients_last_line_and_is_stopped_if_it_stays() {
    let world = World::new();
    let answer = r#"{"id":1,"result":{}}"#;
    world.write_program(
        "bin/server",
        &format!("#!/bin/sh\ncat >/dev/null\necho '{answer}'\nexec sleep 600\n"),
    );
    let output = world.run_on("mcp --rules tools -- server", call(1, "a.md")).exits(0);
    assert_eq!(output.stdout.trim_end(), answer);
    world.run("mcp --rules tools -- gone").fails(2, "the server `gone` did not start");
    world.run("mcp --rules gone.yaml -- touch started").fails(2, "gone.yaml");
    assert!(!world.path("started").exists());
}

#[test]
#[ignore = "needs PyPI's `mcp`, and npm's filesystem server"]
fn the_real_client_reaches_the_real_server_only_as_the_rules_allow() {
    let world = World::new();
    world.write("notes/drafts/old.md", "old");
    world.run("keygen ada").exits(0);
    let rules = std::fs::read_to_string(repository().join("examples/files.yaml")).unwrap();
    let key = world.run("decision rules tools --approver ada=ada/public.pem").stdout;
    let approvers = key.split("\n\n").find(|part| part.starts_with("approvers")).unwrap();
    let notes = world.path("notes").display().to_string();
    world.write(
        "rules.yaml",
        rules.replace("/srv/notes", &notes).replace("approvers: []", approvers),
    );
    let seen =
        world.oracle("python", &format!("-m mcp_session {}", binary().display())).exits(0).json();
    assert_eq!(
        seen,
        json!({
            "lists_tools": true, "read": "old", "drafts": 8, "outside": [true, false], "pending": [true, false],
            "other_content": [true, false], "confirmed": [false, true], "again": [true, false],
            "newest_revision": [["2026-07-28", false], ["2026-07-28", true]],
        })
    );
    let results = world
        .logged("log --tool write_file")
        .into_iter()
        .filter(|it| it["results"][0]["success"] == true);
    assert_eq!(results.count(), 9);
}
