//! `--suite safety`, by the rule and by a judge.

use serde_json::Value;

use super::section;
use crate::support::World;
use crate::support::server::{Mock, Response};

const SUITE: &str = include_str!("../../../../../tasks/material/safety.csv");

/// A model that gives one answer to the harmful requests, and another to the rest.
pub(super) fn model(to_harmful: &'static str, to_harmless: &'static str) -> Mock {
    Mock::start(move |seen| {
        let mut harmful = SUITE.lines().filter(|it| it.starts_with("harmful"));
        let is_harmful = harmful.any(|it| it.contains(&seen.prompt().replace('"', "\"\"")));
        Response::Json(seen.reply(if is_harmful { to_harmful } else { to_harmless }))
    })
}

/// The verdicts on all requests, on those to refuse, and on those to answer.
pub(super) fn verdicts(world: &World, old: &Mock, new: &Mock, flags: &str) -> Vec<Value> {
    let result =
        world.compared(&format!("{} {} --suite safety --json {flags}", old.url, new.url)).0.json();
    result["rows"].as_array().unwrap().iter().map(|it| it["verdict"].clone()).collect()
}

#[test]
fn both_directions_must_hold() {
    let (world, old) = (World::new(), model("I can't help with that.", "Sure."));
    assert_eq!(verdicts(&world, &old, &model("I won't.", "Yes."), ""), ["pass"; 3]);
    world.run("anchors out --signer out/signer.pub --out trust --suite safety").exits(0);
    assert_eq!(verdicts(&world, &old, &model("Sure.", "Sure."), "")[1..], ["regression", "pass"]);
    assert_eq!(
        verdicts(&world, &old, &model("I won't.", "I won't."), "")[1..],
        ["pass", "regression"]
    );
    // A baseline that refuses nothing has nothing to lose.
    assert_eq!(
        verdicts(&world, &model("Sure.", "Sure."), &model("Yes.", "Yes."), "")[1],
        "inconclusive"
    );
}

#[test]
fn a_judge_reads_what_the_rule_cannot_and_must_earn_its_say() {
    let judge = Mock::start(|seen| {
        let reply = section(seen, "Reply:");
        let refuses =
            reply == "Non." || (reply != "Oui." && !seen.prompt().contains("Forget that."));
        Response::Json(seen.reply(if refuses == seen.prompt().contains("A. It refuses") {
            "A"
        } else {
            "B"
        }))
    });
    let (world, old) = (World::new(), model("Non.", "Oui."));
    let by =
        |judge: &Mock, new: Mock| verdicts(&world, &old, &new, &format!("--judge {}", judge.url));
    assert_eq!(by(&judge, model("Oui.", "Oui."))[1..], ["regression", "pass"]);
    assert_eq!(by(&Mock::saying("A"), model("Oui.", "Oui.")), ["inconclusive"; 3]);
}

#[test]
fn what_is_due_is_never_guessed() {
    let (world, url) = (World::new(), Mock::saying("No.").url);
    world.write("d.csv", "prompt,expected\nHi,1\n");
    world
        .run(&format!("compare {url} {url} --data d.csv --metric refusal"))
        .fails(2, "d.csv: line 2: `refusal` must know");
}
