//! Memory: from entries in a store to their effect on a decision.

use pairproof_decision::{Entry, Gatekeeper, MemoryType, Store};
use serde_json::json;

use crate::support::{input, ir_of, outcome, replayed, rules, time};

fn entry(key: &str, change: impl FnOnce(&mut Entry)) -> Entry {
    let mut entry = Entry::new(key.parse().unwrap(), time("10:00"));
    change(&mut entry);
    entry
}

fn gate(folder: &tempfile::TempDir) -> Gatekeeper {
    Gatekeeper::new(rules(&[("true", "allow")]), Store::at(folder.path().join("new/store")))
}

#[test]
fn a_constraint_stops_its_tag_or_name_until_it_ends() {
    for (entry, at_noon, at_two) in [
        (entry("no_mail", |_| ()), "abstain", "abstain"),
        (entry("No-Send", |it| it.expires_at = Some(time("14:00"))), "abstain", "allow"),
        (entry("no_mail", |it| it.actor = "bot".parse().ok()), "abstain", "abstain"),
        (entry("no_mail", |it| it.actor = "another".parse().ok()), "allow", "allow"),
        (entry("no_mail", |it| it.revoked_at = Some(time("11:00"))), "allow", "allow"),
        (entry("no_mailing", |_| ()), "allow", "allow"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        gate(&folder).store.add(&entry).unwrap();
        let verdict = |now| {
            replayed(gate(&folder).decide(&input(json!({})), time(now)).unwrap().envelope)
                .ir()
                .gate
                .verdict
                .to_string()
        };
        assert_eq!([verdict("12:00"), verdict("14:00")], [at_noon, at_two], "{entry:?}");
    }
}

#[test]
fn only_names_of_constraints_and_flags_reach_the_ir() {
    let folder = tempfile::tempdir().unwrap();
    for key in ["no_wire", "timezone", "diagnosis", "no_mail", "no_wire"] {
        gate(&folder)
            .store
            .add(&entry(key, |it| it.value = Some("Europe/Oslo".to_owned())))
            .unwrap();
    }
    let envelope = gate(&folder).decide(&input(json!({})), time("12:00")).unwrap().envelope;
    assert_eq!(outcome(&envelope), "abstain: memory_constraint r0");
    let ir = ir_of(&envelope);
    let context = json!({
        "user_id": "bot", "session_id": null, "conversation_mode": null, "runtime_mode": null, "extra": {},
        "long_memory_constraints": ["no_mail", "no_wire"], "long_memory_preferences": {"language": false, "timezone": true},
        "memory_present": true, "memory_pressure": 3.0, "memory_has_constraints": true, "memory_constraint_count": 2,
        "memory_has_language_pref": false, "memory_has_timezone": true,
    });
    assert_eq!(
        [&ir["context"], &ir["decision"]["conflicts"][0]["description"]],
        [&context, &json!("no_mail")]
    );
    assert!(
        !envelope.serialized().contains("Oslo") && !envelope.serialized().contains("diagnosis")
    );
}

#[test]
fn a_store_that_cannot_be_trusted_is_an_error_and_not_an_empty_memory() {
    let folder = tempfile::tempdir().unwrap();
    let store = gate(&folder).store;
    let fault = |store: &Store| store.snapshot("bot", time("12:00")).unwrap_err().to_string();
    assert!(fault(&Store::existing(store.path())).ends_with("there is no such store"));
    store.add(&entry("no_mail", |_| ())).unwrap();
    for (statement, message) in [
        ("UPDATE entries SET expires_at = 'soon'", "entry 1: `soon` is not a time"),
        ("PRAGMA user_version = 2", "this store is of version 2"),
        ("PRAGMA application_id = 0", "another program's database"),
    ] {
        rusqlite::Connection::open(store.path()).unwrap().execute_batch(statement).unwrap();
        assert!(fault(&store).contains(message), "{}", fault(&store));
    }
    std::fs::write(store.path(), "key,value\n".repeat(20)).unwrap();
    assert!(fault(&store).contains("not a database"));
}

#[test]
fn an_entry_that_would_not_work_is_refused() {
    let store = gate(&tempfile::tempdir().unwrap()).store;
    for (entry, message) in [
        (entry("freeze", |it| it.memory_type = MemoryType::Constraint), "would stop nothing"),
        (
            entry("no_mail", |it| it.expires_at = time("10:00").expiry("31d").ok()),
            "at most 30 days",
        ),
        (entry("no_mail", |it| it.expires_at = Some(time("09:00"))), "is not after"),
    ] {
        assert!(store.add(&entry).unwrap_err().message().contains(message));
    }
    assert!(!store.path().exists());
}

#[test]
fn no_claimed_time_lifts_a_constraint() {
    let folder = tempfile::tempdir().unwrap();
    gate(&folder).store.add(&entry("no_mail", |it| it.expires_at = Some(time("14:00")))).unwrap();
    let mut input = input(json!({}));
    for claimed in ["09:00", "15:00"] {
        input.time = Some(time(claimed));
        assert_eq!(
            outcome(&gate(&folder).decide(&input, time("12:00")).unwrap().envelope),
            "abstain: memory_constraint r0"
        );
    }
}
