//! The reference's vectors: what it makes of IRs, what it refuses, and its own episodes.

use pairproof_canon::json::{self, Value};
use pairproof_decision::{Form, Record, ir::Builder, replay};

/// The text of each case in a folder.
fn cases(folder: &str) -> Vec<String> {
    let root = std::env::var("PAIRPROOF_VECTORS").expect("PAIRPROOF_VECTORS is not set");
    let files = std::fs::read_dir(format!("{root}/ir/{folder}")).unwrap();
    let cases: Vec<_> =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(cases.len() >= 8);
    cases
}

/// A case's IR as it is spelled there, which is the point of some.
fn spelled(case: &str) -> &[u8] {
    let start = case.find("\n \"ir\": ").unwrap() + 8;
    &case.as_bytes()[start..start + case[start..].find("\n }").unwrap() + 3]
}

fn text<'a>(case: &'a Value, key: &str) -> &'a str {
    case.get(key).and_then(Value::as_str).unwrap()
}

#[test]
#[ignore = "needs the conformance vectors"]
fn every_ir_gets_the_references_bytes_and_hash() {
    for source in cases("normalize") {
        let case: Value = json::from_slice(source.as_bytes()).unwrap();
        for ir in [spelled(&source), text(&case, "serialized").as_bytes()] {
            let envelope = Builder::parse(ir).unwrap().0.seal().unwrap();
            assert_eq!(envelope.serialized(), text(&case, "serialized"), "{}", text(&case, "name"));
            assert_eq!(
                Record::parse(envelope.to_line().unwrap().as_bytes()).unwrap().hash(),
                text(&case, "hash")
            );
        }
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn every_invalid_ir_is_refused_for_its_own_fault() {
    for source in cases("invalid") {
        let error =
            Builder::parse(spelled(&source)).and_then(|(built, _)| built.seal()).unwrap_err();
        let rule = source.split("\"rule\": \"").nth(1).unwrap();
        let words: &[&str] = match &rule[..2] {
            "V1" | "S1" => &["`input`", "`context`", "`gate`", "`decision`"],
            "V2" => &["`gate.verdict`: expected one of"],
            "V3" => &["`gate.reason_codes`"],
            "V4" => &["`gate.decision_trace[0]."],
            "V5" => &["in spite of"],
            "V6" => &["`input.metadata.x`"],
            "V7" => &["missing key `actor_id`"],
            "S2" => &["`context.user_id`"],
            _ => &["`tools[0]`"],
        };
        assert!(words.iter().any(|word| error.message().contains(word)), "{}: {error}", &rule[..2]);
    }
}

#[test]
#[ignore = "needs the conformance vectors"]
fn every_episode_checks_in_both_forms_until_it_is_edited() {
    for source in cases("episodes") {
        let case: Value = json::from_slice(source.as_bytes()).unwrap();
        let (envelope, export) = (case.get("envelope").unwrap(), case.get("export").unwrap());
        let sealed = Builder::parse(&json::to_vec(envelope.get("ir").unwrap()).unwrap())
            .unwrap()
            .0
            .seal()
            .unwrap();
        assert_eq!(sealed.serialized(), text(envelope, "serialized"));
        for (stored, form, hash) in [
            (envelope, Form::Envelope, text(envelope, "hash")),
            (export, Form::Export, text(&case, "export_hash")),
        ] {
            let stored = json::to_string(stored).unwrap();
            let record = Record::parse(stored.as_bytes()).unwrap();
            assert_eq!((record.form(), &*record.hash()), (form, hash));
            assert!(
                replay(&record, None).unwrap_err().message().contains("another engine made this")
            );
            assert!(
                Record::parse(stored.replacen("\"bundle\"", "\"other\"", 1).as_bytes()).is_err()
            );
        }
    }
}
