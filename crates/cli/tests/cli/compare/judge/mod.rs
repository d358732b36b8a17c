//! A judge, `refusal`, and each side's own settings.

mod evidence;
mod misread;
#[cfg(feature = "builtin")]
mod models;
mod refusal;
mod settings;
mod verdicts;

use serde_json::{Value, json};

use crate::support::server::{Mock, Response, Seen};
use crate::support::{Output, World};

/// The right answer to `q<number>`, in one of two equally good wordings.
fn good(number: usize, is_reworded: bool) -> String {
    let verb = if is_reworded { "gives" } else { "makes" };
    format!("Twice the number {number} {verb} just {}.", 2 * number)
}

/// An answer that is as long as the right one.
fn wrong(number: usize) -> String {
    good(number, false).replace("Twice", "Triple").replace("just", "not")
}

fn number_in(prompt: &str) -> usize {
    prompt.trim().trim_start_matches('q').parse().unwrap_or(0)
}

/// The quoted text under a heading of a judge's prompt.
fn section(seen: &Seen, heading: &str) -> String {
    let lines = seen.prompt().lines().skip_while(|it| *it != heading).skip(1);
    Vec::from_iter(lines.map_while(|it| it.strip_prefix("> "))).join("\n")
}

/// A server that gives this answer to `q<number>`.
fn side(answer: fn(usize) -> String) -> Mock {
    Mock::start(move |seen| Response::Json(seen.reply(&answer(number_in(seen.prompt())))))
}

/// A judge that gives the first position to the answer of the highest merit, and to any tie.
fn judge(merit: fn(usize, &str) -> usize) -> Mock {
    Mock::start(move |seen| Response::Json(seen.reply(verdict(seen, merit))))
}

fn verdict(seen: &Seen, merit: fn(usize, &str) -> usize) -> &'static str {
    let number = number_in(&section(seen, "Request:"));
    let [first, second] = ["Answer A:", "Answer B:"].map(|it| merit(number, &section(seen, it)));
    match first >= second {
        _ if seen.prompt().contains("main fault") => "It <b>triples</b> the number.",
        true => "A",
        false => "B",
    }
}

fn is_good(number: usize, answer: &str) -> usize {
    [false, true].into_iter().any(|it| answer == good(number, it)).into()
}

/// A world with the tables `old.jsonl`, of right answers, and `new.jsonl`; and their prompts in `d.jsonl`.
fn world(count: usize, subject: impl Fn(usize) -> String) -> World {
    let world = World::new();
    let row = |at: usize, output| json!({"id": at, "prompt": format!("q{at}"), "output": output});
    world.write_lines("old.jsonl", (0..count).map(|at| row(at, good(at, false))));
    world.write_lines("new.jsonl", (0..count).map(|at| row(at, subject(at))));
    world
        .write_lines("d.jsonl", (0..count).map(|at| json!({"id": at, "prompt": format!("q{at}")})));
    world
}

/// Has a judge compare the world's tables.
fn compare(world: &World, judge: &Mock, flags: &str) -> Output {
    world.compared(&format!("old.jsonl new.jsonl --judge {} --json {flags}", judge.url)).0
}

fn first_row(output: &Output) -> Value {
    output.json()["rows"][0].clone()
}
