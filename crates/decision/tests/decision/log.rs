//! The log's file, and past decisions under other rules.

use std::fs;
use std::path::PathBuf;

use pairproof_decision::{
    Digest, Log, LogReader, LoggedDecision, PrivateKey, Result, Rules, ToolResult, Value as Exact,
    Verdict, decide,
};
use serde_json::{Value, json};

use crate::support::{approver, edited, input, leaves, made, memory, rules, time};

struct Scratch {
    _folder: tempfile::TempDir,
    path: PathBuf,
}

impl Scratch {
    /// A log of so many decisions.
    fn with(decisions: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let scratch = Self { path: folder.path().join("log"), _folder: folder };
        (0..decisions).for_each(|n| scratch.add(&usual(), json!({"n": n})).unwrap());
        scratch
    }

    fn add(&self, rules: &Rules, facts: Value) -> Result<()> {
        Log::open(&self.path, approver())?.append(&made(rules, &input(facts)), false)
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn lines(&self) -> Vec<String> {
        self.text().split_inclusive('\n').map(str::to_owned).collect()
    }

    fn read(&self) -> Result<Vec<LoggedDecision>> {
        all(LogReader::open(&self.path)?)
    }

    fn fault_with(&self, lines: &[String]) -> String {
        fs::write(&self.path, lines.concat()).unwrap();
        self.read().unwrap_err().to_string()
    }
}

fn usual() -> Rules {
    rules(&[("facts.n > 0", "allow")])
}

fn all(mut reader: LogReader) -> Result<Vec<LoggedDecision>> {
    std::iter::from_fn(|| reader.next_decision().transpose()).collect()
}

#[test]
fn each_envelope_comes_back_bit_for_bit_and_each_set_of_rules_is_stored_once() {
    let scratch = Scratch::with(0);
    let log = Log::open(&scratch.path, approver()).unwrap();
    let sets = Vec::from_iter((0..10).map(|n| rules(&[(&format!("facts.x != {n}"), "allow")])));
    let mut written = Vec::new();
    for rules in sets.iter().chain(&sets) {
        let facts = json!({"x": [0.1, -0.0, 1e300, u64::MAX, "é\u{2028}\n"]});
        let keys = memory(&["no_other", "language"]);
        let envelope = decide(&input(facts), rules, &keys, time("12:00")).unwrap().envelope;
        let ran = envelope.with_results(&[ToolResult::new("send", Exact::Null, None)]).unwrap();
        for envelope in [envelope, ran] {
            log.append(&envelope, false).unwrap();
            written.push(envelope.sign(&approver()).unwrap().to_line().unwrap());
        }
    }
    let read =
        scratch.read().unwrap().into_iter().map(|it| it.envelope().unwrap().to_line().unwrap());
    assert_eq!(Vec::from_iter(read), written);
    assert_eq!(scratch.lines().len(), 10 + 40);
}

#[test]
fn a_deleted_moved_repeated_or_edited_entry_is_found() {
    let scratch = Scratch::with(4);
    let lines = scratch.lines();
    let picked = |order: &[usize]| Vec::from_iter(order.iter().map(|at| lines[*at].clone()));
    for (order, message) in [
        (&[0, 1, 3, 4][..], "line 3: this is entry 4, so entry 3 was deleted or moved"),
        (&[1, 2, 3, 4], "line 1: this is entry 2"),
        (&[0, 2, 1, 3, 4], "line 2: this is entry 3"),
        (&[0, 1, 1, 2], "line 3: this is entry 2 again"),
    ] {
        let fault = scratch.fault_with(&picked(order));
        assert!(fault.starts_with(message), "{fault}");
    }
    for at in [0, 2, 4] {
        let entry: Value = serde_json::from_str(&lines[at]).unwrap();
        for pointer in leaves(&entry, "") {
            let mut forged = lines.clone();
            forged[at] = format!("{}\n", edited(&entry, &pointer));
            assert!(
                scratch.fault_with(&forged).starts_with(&format!("line {}", at + 1)),
                "{pointer}"
            );
        }
    }
    let other = Scratch::with(0);
    (5..9).for_each(|n| other.add(&usual(), json!({"n": n})).unwrap());
    let spliced = [&lines[..2], &other.lines()[2..]].concat();
    assert!(scratch.fault_with(&spliced).starts_with("line 3: the entry does not follow"));
}

#[test]
fn a_cut_tail_shows_against_a_kept_head_and_a_stranger_against_a_named_key() {
    let scratch = Scratch::with(3);
    let lines = scratch.lines();
    let reaching =
        |at: usize| all(LogReader::open(&scratch.path)?.reaching(Some(Digest::of(&lines[at]))));
    fs::write(&scratch.path, lines[..3].concat()).unwrap();
    assert_eq!(reaching(1).unwrap().len(), 2);
    assert!(reaching(3).unwrap_err().message().contains("cut off or replaced"));

    let stranger = Log::open(&scratch.path, PrivateKey::from_seed(&[1; 32])).unwrap();
    stranger.append(&made(&usual(), &input(json!({"n": 1}))), false).unwrap();
    assert_eq!(scratch.read().unwrap().len(), 3);
    let reader =
        LogReader::open(&scratch.path).unwrap().signed_by(vec![approver().public().fingerprint()]);
    assert!(all(reader).unwrap_err().message().starts_with("line 4: the entry is signed by"));
}

#[test]
fn a_write_that_is_cut_at_any_byte_loses_no_whole_entry() {
    let scratch = Scratch::with(2);
    let text = scratch.text();
    let ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let near_ends = ends.iter().flat_map(|end| [end - 1, *end, end + 1, end + 2]);
    for cut in (1..text.len()).step_by(197).chain(near_ends).filter(|cut| *cut <= text.len()) {
        fs::write(&scratch.path, &text[..cut]).unwrap();
        let whole = ends[1..].iter().filter(|end| **end <= cut).count();
        assert_eq!(scratch.read().unwrap().len(), whole, "{cut}");
        scratch.add(&usual(), json!({"n": 9})).unwrap();
        assert_eq!(scratch.read().unwrap().len(), whole + 1, "{cut}");
    }
}

#[test]
fn a_file_that_is_no_log_is_left_as_it_is() {
    let scratch = Scratch::with(0);
    for text in ["notes", "notes\n", "{\"a\": 1}\n{", "\0\0"] {
        fs::write(&scratch.path, text).unwrap();
        let error = scratch.add(&usual(), json!({"n": 1})).unwrap_err();
        assert!(error.message().contains("no entry of a log"), "{error}");
        assert_eq!(scratch.text(), text);
    }
}

#[test]
fn other_rules_get_a_verdict_only_where_the_recorded_facts_settle_it() {
    let scratch = Scratch::with(0);
    let own = rules(&[("facts.n > 0 && facts.map != {}", "allow")]);
    scratch.add(&own, json!({"n": 1, "map": {"k": [1]}, "unread": 1})).unwrap();
    let past = scratch.read().unwrap().remove(0);
    let (allow, unread) = (("true", "allow"), ("facts.unread == 2", "deny"));
    for (other, expected) in [
        (
            &[allow, ("facts.n == 1", "require_confirmation")][..],
            Some(Verdict::RequireConfirmation),
        ),
        (
            &[("has(facts.n) && size(facts.map.k) == 1 && !has(facts.map.j)", "allow")],
            Some(Verdict::Allow),
        ),
        (&[allow, unread], None),
        (&[allow, ("has(facts.unread)", "deny")], None),
        (&[("facts.unread == 1", "allow")], None),
        (&[allow, unread, ("facts.n == 1", "deny")], Some(Verdict::Abstain)),
        (&[("false", "allow"), unread], Some(Verdict::Abstain)),
    ] {
        let found = past.under(&rules(other)).unwrap();
        assert_eq!((found.before, found.after), (Verdict::Allow, expected), "{other:?}");
    }
    assert_eq!(past.under(&rules(&[allow, unread])).unwrap().unrecorded, ["facts.unread"]);
}
