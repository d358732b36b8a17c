//! Paths, globs, URLs and shell lines in conditions, and the shipped rules that use them.

use std::process::Command;
use std::sync::LazyLock;

use pairproof_decision::{Input, Rules, Verdict, replay};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{input, made, outcome, rules, stored, try_rules};

/// Whether a condition holds for `facts.x`, or None if it fails.
fn holds(when: &str, x: impl Into<Value>) -> Option<bool> {
    holds_for(&rules(&[(when, "allow")]), json!({"x": x.into()}))
}

fn holds_for(rules: &Rules, facts: Value) -> Option<bool> {
    match &*outcome(&made(rules, &input(facts))) {
        "allow: r0" => Some(true),
        "abstain: no_allowing_rule" => Some(false),
        other => {
            assert_eq!(other, "abstain: gate_fail_closed no_allowing_rule");
            None
        }
    }
}

#[test]
fn a_path_is_under_a_folder_only_once_normalized() {
    for (path, expected) in [
        ("/proj", Some(true)),
        ("//proj/./a//b/", Some(true)),
        ("/../proj/a/../b", Some(true)),
        ("/proj/routes/$id.tsx", Some(true)),
        ("/proj/../other/notes.txt", Some(false)),
        ("/project", Some(false)),
        ("proj/a", None),
        ("/proj/%2e%2e/x", None),
        ("/proj/..\\x", None),
        ("/proj/a\0", None),
        ("/proj/.. ", None),
        ("/proj/${X}", None),
    ] {
        assert_eq!(holds("facts.x.isUnder('/proj/')", path), expected, "{path}");
    }
    for path in ["", "~/x", "$HOME/x", " ../x", "file:///etc/hosts", "C:/x", "%TEMP%/x", "@../x"] {
        assert_eq!(holds("isPlainPath(facts.x)", path), Some(false), "{path}");
        assert_eq!(holds("!normalize('/proj', facts.x).isUnder('/etc')", path), None, "{path}");
    }
    assert_eq!(holds("isPlainPath(facts.x)", 1), Some(false));
    assert_eq!(holds("normalize('/proj/src', facts.x) == '/proj/a'", "../a"), Some(true));
    assert_eq!(holds("normalize(facts.x) == '../b'", "a/../../b/."), Some(true));
    assert_eq!(holds("normalize(facts.x) == './~'", "a/../~"), Some(true));
    assert_eq!(holds("facts.x.isUnder('.')", "a/../b"), Some(true));
    assert_eq!(holds("!facts.x.isUnder('secrets')", "../proj/secrets"), None);
}

#[test]
fn a_glob_sees_the_normalized_path_and_its_star_stays_in_one_folder() {
    for (path, expected) in [
        ("src/é.rs", Some(true)),
        ("./src//a/b.py", Some(true)),
        ("src/../../a.rs", Some(false)),
        ("src/a.rs/x", Some(false)),
        ("~/a.rs", None),
    ] {
        assert_eq!(holds("facts.x.matchesGlob('src/**/*.{rs,py}')", path), expected, "{path}");
    }
    assert_eq!(holds("facts.x.matchesGlob('*.rs')", "a/b.rs"), Some(false));
    for (when, message) in [
        ("facts.x.matchesGlob('[')", "the glob `[`: unclosed character class"),
        ("facts.x.matchesGlob(facts.y)", "must be written out"),
        ("facts.x.isUnder()", "`isUnder` is written as `PATH.isUnder(FOLDER)`"),
    ] {
        let error = try_rules(&[(when, "allow")]).unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn a_url_has_a_host_only_where_every_client_agrees() {
    let when = "url(facts.x).scheme == 'https' && url(facts.x).host == 'api.example.com'";
    for (url, expected) in [
        ("https://api.example.com", Some(true)),
        ("HTTPS://API.example.com.:8443/a?b=@c#d", Some(true)),
        ("https://api.example.com.other.example", Some(false)),
        ("https://other.example#@api.example.com", Some(false)),
        ("http://api.example.com", Some(false)),
        ("https://[::1]:80/", Some(false)),
        ("https://127.0.0.1/", Some(false)),
        ("https://api.example.com@other.example", None),
        ("https://other.example@api.example.com", None),
        ("https://api.example.com\\@other.example", None),
        ("https://api.example.com:99999", None),
        ("https://api.exam\tple.com", None),
        ("https://api%2eexample.com", None),
        ("https://аpi.example.com", None),
        ("https://0x7f.1/", None),
        ("https://2130706433/", None),
        ("https://[::ffff:127.0.0.1]/", None),
        ("https:///api.example.com", None),
        ("api.example.com/?u=https://api.example.com", None),
    ] {
        assert_eq!(holds(when, url), expected, "{url}");
        assert_eq!(holds("isPlainUrl(facts.x)", url), Some(expected.is_some()), "{url}");
    }
    assert_eq!(holds("url(facts.x).port == 8443", "https://a.example:8443"), Some(true));
}

#[test]
fn a_shell_line_is_its_simple_commands_and_redirections() {
    let rules = rules(&[("commands(facts.x) == facts.words", "allow")]);
    for (line, words) in [
        ("git status && rm -r build", json!([["git", "status"], ["rm", "-r", "build"]])),
        ("a;b&c|d||! e\nf # g", json!([["a"], ["b"], ["c"], ["d"], ["e"], ["f"]])),
        (r#"'r'"m" a\ b "c\"$" '*' '' x=1"#, json!([["rm", "a b", "c\"$", "*", "", "x=1"]])),
        ("r\\\nm if", json!([["rm", "if"]])),
        ("<in a >out b 2>&1 2>/dev/null", json!([["a", "b"], ["<", "in"], [">", "out"]])),
        ("a <>b &>>c", json!([["a"], [">", "b"], [">", "c"]])),
        ("head -n 20 <a", json!([["head", "-n", "20"], ["<", "a"]])),
    ] {
        assert_eq!(holds_for(&rules, json!({"x": line, "words": words})), Some(true), "{line}");
    }
}

#[test]
fn what_cannot_be_known_of_a_shell_line_fails_an_allow_list_and_a_deny_list_alike() {
    let lists = rules(&[("!commands(facts.x).exists(c, c[0] == 'rm')", "allow")]);
    let guard = rules(&[("isPlainShell(facts.x)", "allow")]);
    let known = r#"|ls $(rm x)|ls `rm x`|ls "`rm x`"|$X y|ls "$X"|ls ${X}|ls $'\x72'|eval ls|. ./x|/bin/sh -c ls
        |env rm x|X=1 ls|ls <(rm x)|(rm x)|{ rm x; }|if a; then b; fi|f() { a; }|r? x|ls *|r{m,} x|ls ~|ls a=~
        |cat <<E|cat <<<x|ls >&file|ls 99999999999>x|ls 'a|ls &&|# a|ls "$=x"|=rm x|test -v 'a[`b`]'|[[ a ]]
        |ls ~99999999999999999999|ls &>/dev/null rm x"#;
    let deep = [
        format!("ls {}", "a[''".repeat(99)),
        "$(".repeat(5000),
        "(".repeat(5000),
        "{ ".repeat(5000),
        "! time if ".repeat(1000),
    ];
    let odd = ["ls\rrm x", "ls \"$\\\n(rm x)\"", r#"ls \$'\' ; rm x #'"#, &"a ".repeat(9000)];
    for line in known.split('|').map(str::trim).chain(deep.iter().map(String::as_str)).chain(odd) {
        assert_eq!(holds_for(&lists, json!({"x": line})), None, "{line:.80}");
        assert_eq!(holds_for(&guard, json!({"x": line})), Some(false), "{line:.80}");
    }
}

#[test]
fn a_command_begins_with_whole_words() {
    let when = "commands(facts.x).all(c, c.beginsWith(['git status', 'ls']))";
    for (line, expected) in [
        ("git  'status' -s | ls", true),
        ("git status && rm -r build", false),
        ("git status > notes", false),
        ("git statusx", false),
        ("'git status'", false),
        ("git", false),
    ] {
        assert_eq!(holds(when, line), Some(expected), "{line}");
    }
}

#[test]
fn parsing_is_paid_for() {
    let rules = rules(&[("facts.each.all(n, isPlainShell(facts.x))", "allow")]);
    let facts = |times: usize| json!({"x": "a ".repeat(4000), "each": vec![0; times]});
    assert_eq!(holds_for(&rules, facts(2)), Some(true));
    assert_eq!(holds_for(&rules, facts(100)), None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..ProptestConfig::default() })]

    /// Bash has no program here, and only prints the words of each command that it would run.
    #[test]
    fn bash_runs_the_words_that_a_rule_sees(
        pieces in prop::collection::vec(prop::sample::select(&[
            "a", "a", "b", " ", " ", " ", ";", "\n", " && ", "'", "\"", "''", "\"a b\"", "'$a'", "\\", "\\\n",
            "\\ ", "\\$", "\\\"", "\\'", "$", "#", "=", "~", "é", "}", "]", "\t", "^", ":b",
        ][..]), 1..9)
    ) {
        static PLAIN: LazyLock<Rules> = LazyLock::new(|| rules(&[("isPlainShell(facts.x)", "allow")]));
        static SAME: LazyLock<Rules> = LazyLock::new(|| rules(&[("commands(facts.x) == facts.words", "allow")]));
        let line = format!("a {}", pieces.concat());
        if holds_for(&PLAIN, json!({"x": line})) == Some(true) {
            let print = r#"PATH=/nowhere; command_not_found_handle() { printf '%s\1' "$@"; printf '\2'; }"#;
            let ran = Command::new("bash").args(["-c", &format!("{print}\n{line}")]).output().unwrap();
            let printed = String::from_utf8(ran.stdout).unwrap();
            let words = printed.split_terminator('\x02').map(|it| Vec::from_iter(it.split_terminator('\x01')));
            let facts = json!({"x": line, "words": Vec::from_iter(words)});
            prop_assert_eq!(holds_for(&SAME, facts.clone()), Some(true), "{}", facts);
        }
    }
}

fn call(tool: &str, arguments: &Value) -> Input {
    let input = json!({"actor": "bot", "action": {"name": tool, "arguments": arguments}});
    Input::parse(input.to_string().as_bytes(), 1).unwrap()
}

#[test]
fn the_shipped_tools_refuse_what_their_first_version_let_through_and_its_decisions_replay() {
    let shipped = Rules::shipped("tools").unwrap();
    let first = Rules::parse(include_bytes!("../../rules/earlier/tools-1.yaml")).unwrap();
    let digest = "sha256:2f4b449489ab9782c4174b05fe4a437913f5579ba9d0a0a83cf47de646c42073";
    assert_eq!(first.digest().to_string(), digest, "released rules never change");
    for (tool, path) in [
        ("search", "/etc"),
        ("read_file", "file:///etc/hosts"),
        ("read_file", "$HOME/x"),
        ("read_file", " ../x"),
    ] {
        let input = call(tool, &json!({"path": path}));
        assert_eq!(outcome(&made(&shipped, &input)), "abstain: path_outside_workspace tool_listed");
        let earlier = made(&first, &input);
        assert_eq!(earlier.ir().gate.verdict, Verdict::Allow);
        assert_eq!(replay(&stored(&earlier), Some(&shipped)).unwrap().hash(), earlier.hash());
        assert!(replay(&stored(&earlier), Some(&Rules::shipped("risk").unwrap())).is_err());
    }
    for arguments in [json!({}), json!({"path": "."}), json!({"path": "./notes/a b.md"})] {
        assert_eq!(outcome(&made(&shipped, &call("search", &arguments))), "allow: tool_listed");
    }
}

#[test]
fn deny_is_abstain() {
    assert_eq!(rules(&[("true", "deny")]).digest(), rules(&[("true", "abstain")]).digest());
}
