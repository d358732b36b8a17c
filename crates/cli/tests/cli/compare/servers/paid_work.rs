//! Answers that a server was paid for are asked for once, and never lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::compare::servers::differences::{number, world};
use crate::support::server::{Mock, Response};
use crate::support::tree;

const FLAGS: &str = "--data d.jsonl --metric exact_match --request-retries 0 --out out";

/// A server that answers these records with this status, until it is mended.
fn failing(status: u16, fails: fn(usize) -> bool) -> (Mock, Arc<AtomicBool>) {
    let is_mended = Arc::new(AtomicBool::new(false));
    let own = Arc::clone(&is_mended);
    let mock = Mock::start(move |seen| match fails(number(seen)) && !own.load(Ordering::SeqCst) {
        true => Response::Status(status, String::new(), Value::Null),
        false => Response::Json(seen.reply("4")),
    });
    (mock, is_mended)
}

#[test]
fn the_same_command_asks_again_only_for_failed_requests() {
    let (world, old, (new, is_mended)) = (world(), Mock::saying("4"), failing(500, |at| at == 301));
    let compare = format!("compare {} {} {FLAGS}", old.url, new.url);
    assert_ne!(world.run(&compare).status, 0);
    is_mended.store(true, Ordering::SeqCst);
    let before = [&old, &new].map(|it| it.count("q300"));
    world.run(&compare).exits(0);
    assert_eq!([&old, &new].map(|it| it.count("q300")), before);
}

#[test]
fn a_finished_subject_is_kept_and_the_baseline_is_asked_once_for_all() {
    let (world, old, first) = (world(), Mock::saying("4"), Mock::saying("4"));
    let (second, is_mended) = failing(401, |at| at > 100);
    let compare = format!("compare {} {} {} {FLAGS}", old.url, first.url, second.url);
    world.run(&compare).exits(2);
    let mut finished = tree(&world.path("out"));
    finished.retain(|name, _| name.contains("/evidence/"));
    assert!(!finished.is_empty());

    let asked = first.count("q300");
    is_mended.store(true, Ordering::SeqCst);
    world.run(&compare).exits(0);
    let all = tree(&world.path("out"));
    assert!(finished.iter().all(|(name, bytes)| all.get(name) == Some(bytes)));
    assert_eq!([old.count("q300"), first.count("q300")], [1, asked]);
}

#[test]
fn a_small_trial_does_not_remove_the_answers_of_an_unfinished_run() {
    let (world, old, (new, is_mended)) = (world(), Mock::saying("4"), failing(401, |at| at > 350));
    let compare = format!("compare {} {} {FLAGS}", old.url, new.url);
    world.run(&compare).exits(2);
    is_mended.store(true, Ordering::SeqCst);
    world.run(&format!("{compare} --limit 5")).fails(2, "of a larger run that is unfinished");
    world.run(&compare).exits(0);
    assert_eq!([&old, &new].map(|it| it.count("q300")), [1, 1]);
}

#[test]
fn reasoning_that_would_not_fit_a_pack_is_cut_with_its_digest() {
    let world = world();
    let thinker = || {
        Mock::start(|seen| {
            let mut reply = seen.reply("4");
            reply["choices"][0]["message"]["reasoning_content"] = json!("hm, ".repeat(90_000));
            Response::Json(reply)
        })
    };
    let (old, new) = (Mock::saying("4"), thinker());
    world.run(&format!("compare {} {} {FLAGS}", old.url, new.url)).exits(0);
    let digest = pairproof_canon::Digest::of("hm, ".repeat(90_000));
    assert!(world.read("out/subject.json").contains(&digest.hex()));
}
