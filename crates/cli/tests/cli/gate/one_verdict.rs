//! One answer, carried from `compare` through `verify` and the gate to an approver.

use serde_json::json;

use crate::compare::results::logs::assert_says;
use crate::gate::releases::{confirmed, world};
use crate::support::provider::HONEST;
use crate::support::{Output, World, tree};

const VERIFY: &str = "verify out --trust-profile trust";

#[test]
fn a_warning_reaches_every_format_and_the_gates_rules() {
    let (world, warning) =
        (World::with_scores(&[(300, "1", "1", "")]), "The two sides are the same results.");
    let compared = world.compare_scores("--markdown r.md", 0);
    let reported = world.run("report out --json").json();
    assert_eq!([&compared["warnings"], &reported["warnings"]], [&json!([warning]); 2]);
    ["r.md", "out/report.html"].iter().for_each(|file| assert_says(&world.read(file), warning));

    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    let rule =
        "  - {id: doubt, when: size(facts.warnings) > 0, verdict: abstain, reason: has_warnings}\n";
    world.write("rules.yaml", world.run("decision rules release").stdout + rule);
    world.run("gate out --trust-profile trust --rules rules.yaml --out d.json").fails(7, warning);
    world.run("decision replay d.json --rules rules.yaml").exits(0);
}

#[test]
fn verify_never_says_accepted_alone_of_what_is_no_pass() {
    let world = world(&[(50, "1", "1", "")]);
    let verified = world.run(&format!("{VERIFY} --receipt a.json --no-strict")).exits(0).stdout;
    let checked = world
        .run("receipt check a.json --verifier trust/verifier.pub --evidence out")
        .exits(8)
        .stdout;
    for shown in [verified, checked] {
        assert!(
            shown.contains("INCONCLUSIVE  The evidence is sound") && !shown.contains("ACCEPTED"),
            "{shown}"
        );
    }
    let strict = world.run(&format!("{VERIFY} --receipt b.json --json")).exits(8).json();
    assert_eq!(
        json!([strict["ok"], strict["verdict"], strict["decision"]]),
        json!([false, "inconclusive", "pass"])
    );
    assert_eq!(world.read("a.json"), world.read("b.json"));
}

#[test]
fn verify_takes_a_folder_of_tasks() {
    let world = World::new();
    world.lm_eval("old", 0);
    world.lm_eval("new", 12);
    world.shows("old new", 7);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    let verified = world.run(&format!("{VERIFY} --receipt receipts --json")).exits(7).json();
    assert_eq!(verified["tasks"]["yes_no"]["decision"], "regression");
    world
        .run("receipt check receipts/text.json --verifier trust/verifier.pub --evidence out/text")
        .exits(7);
    std::fs::remove_dir_all(world.path("out/text")).unwrap();
    world.run(&format!("{VERIFY} --receipt fewer --strict")).exits(4);
}

#[test]
fn compare_mentions_the_signed_decision_only_when_asked_to_explain() {
    let unsettled = World::with_scores(&[(6, "1", "0", ""), (6, "0", "1", ""), (88, "1", "1", "")]);
    assert!(!unsettled.shows("old.csv new.csv", 8).contains("signed decision"));
    assert_says(
        &unsettled.shows("old.csv new.csv --explain", 8),
        "The signed decision is `regression`",
    );
    let small = World::with_scores(&[(50, "1", "1", "")]);
    assert!(!small.shows("old.csv new.csv", 8).contains("signed decision"));
    assert_says(&small.shows("old.csv new.csv --explain", 8), "The signed decision is `pass`");
}

#[test]
fn an_approver_sees_the_finding_before_signing_and_may_give_a_reason() {
    let world = confirmed();
    let confirm = |answer: &str| {
        world.write("answer", answer);
        let mut command = world.pairproof(
            "decision confirm pending.json --key ada/private.pem --ask --out c.json --reason",
        );
        Output::of(
            command.arg("Only a demo.").stdin(std::fs::File::open(world.path("answer")).unwrap()),
        )
    };
    let declined = confirm("no\n").fails(2, "it was not confirmed");
    for seen in [
        "baseline: old.csv",
        "subject: new.csv",
        "`score`: 100.0% → 100.0%",
        "-8.89 to +8.89 pt",
        "are the same results",
    ] {
        assert_says(&declined.stderr, seen);
    }
    assert!(!world.path("c.json").exists());

    confirm("yes\n").exits(0);
    let gate = |out| {
        world.run(&format!(
            "gate out --trust-profile trust --rules rules.yaml --confirmation c.json --out {out}"
        ))
    };
    assert_says(&gate("d.json").exits(0).stdout, "confirmed it, saying \"Only a demo.\"");
    world.run("decision replay d.json").exits(0);
    world.replace("c.json", "Only a demo.", "For all time.");
    assert_says(&gate("e.json").exits(8).stdout, "confirmation_unauthorized");
}

#[test]
fn an_emptied_store_is_refused_and_a_locked_one_is_waited_for_aloud() {
    let world = world(&[(300, "1", "1", "")]);
    world.run("memory add no_release --memory m.db").exits(0);
    let other = rusqlite::Connection::open(world.path("m.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let mut waiting = world.start("gate out --trust-profile trust --memory m.db --out d.json");
    let mut said = String::new();
    let mut stderr = std::io::BufReader::new(waiting.stderr.take().unwrap());
    std::io::BufRead::read_line(&mut stderr, &mut said).unwrap();
    assert_eq!(said, "Waiting for m.db, which another program has locked.\n");
    drop(other);
    assert_eq!(waiting.wait().unwrap().code(), Some(7));

    world.write("m.db", "");
    for command in
        ["gate out --trust-profile trust --out e.json", "memory list", "memory add no_email"]
    {
        world.run(&format!("{command} --memory m.db")).fails(2, "m.db: the store is empty");
    }
}

#[test]
fn a_run_that_was_cut_off_before_its_report_finishes_it_and_no_other_run_does() {
    let (tables, models) =
        (World::with_scores(&[(300, "1", "1", "")]), World::with_provider(HONEST));
    for (world, compare) in [
        (tables, "compare old.csv new.csv --out out"),
        (models, "compare old new --provider script --out out"),
    ] {
        world.run(compare).exits(0);
        let finished = tree(&world.path("out"));
        for is_marked in [false, true] {
            std::fs::remove_file(world.path("out/report.html")).unwrap();
            if is_marked {
                world.write("out/.pairproof-unfinished", "");
            }
            world
                .run(&format!("{compare} --margin 1"))
                .fails(2, "finished evidence, of another comparison");
            world.run(compare).exits(0);
            assert_eq!(tree(&world.path("out")), finished);
        }
    }
}

#[test]
fn a_pack_that_git_or_a_file_browser_spoiled_gets_that_hint() {
    let world = world(&[(300, "1", "1", "")]);
    assert_eq!(world.read("out/.gitattributes"), "* -text\n");
    world.write("out/evidence/records/.DS_Store", "");
    world.run("report out").fails(2, "a file browser leaves such files behind");
    std::fs::remove_file(world.path("out/evidence/records/.DS_Store")).unwrap();
    for (name, bytes) in tree(&world.path("out/evidence")) {
        world.write(
            &format!("out/evidence/{name}"),
            String::from_utf8(bytes).unwrap().replace('\n', "\r\n"),
        );
    }
    world.run("report out").fails(2, "its lines end in CRLF");
    world.run(&format!("{VERIFY} --receipt r.json")).fails(4, "its lines end in CRLF");
}
