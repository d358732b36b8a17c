//! Several tasks: one pack each, one report, one verdict and one decision.

use crate::support::{World, logs::totals};

/// `out` holds a regression in `add_one` and `yes_no`, and no change in `text`, which `trust` pins.
pub(crate) fn world() -> World {
    let world = World::new();
    world.lm_eval("old", 0);
    world.lm_eval("new", 12);
    let text = crate::support::logs::samples("new", "text");
    world.write(&text, world.read(&text.replace("new", "old")));
    world.edit(&totals("new"), |new| {
        new["results"]["text"] = world.json(&totals("old"))["results"]["text"].take();
    });
    world.run("compare old new --out out --markdown r.md --junit r.xml --changed r.csv").exits(7);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    world
}

#[test]
fn every_format_has_every_task() {
    let world = world();
    insta::assert_snapshot!(world.run("report out").exits(0).stdout);
    assert!(world.read("r.md").contains("| yes\\_no | acc,none | overall | 20 |"));
    assert!(
        world.read("r.xml").contains(r#"tests="4" failures="3""#)
            && world.read("r.xml").contains(r#"classname="text.overall""#)
    );
    assert!(
        world.read("r.csv").starts_with("task,id,metric,")
            && world.read("r.csv").contains("\nyes_no,0,\"acc,none\",lost")
    );
    let page = world.read("out/report.html");
    assert_eq!(
        (
            page.matches("<section class=\"metric\">").count(),
            page.matches("<li class=\"lost\"").count()
        ),
        (4, 24)
    );
    world
        .run("compare old new --out out")
        .fails(2, "out: it holds files that are not an unfinished run's");
}

#[test]
fn the_gate_decides_on_all_tasks_that_the_verifier_has_pinned() {
    let world = world();
    let gate =
        |out: &str| world.run(&format!("gate out --trust-profile trust --out {out}.json --json"));
    let decided = gate("all").exits(7).json();
    assert!(decided["reason_codes"].to_string().contains("evidence_regression"));
    assert_eq!(decided["assessment"]["rows"].as_array().unwrap().len(), 4);
    world.run("decision replay all.json --signer trust/verifier.pub").exits(0);
    world.run("receipt check all.receipts/text.json --verifier trust/verifier.pub --evidence out/text/evidence").exits(8);
    world
        .run("gate out --trust-profile trust/text/trust.json --out one.json")
        .fails(2, "it holds several tasks");
    world.run("gate out/text --trust-profile trust/text --out one.json").exits(8);

    // Taking the packs that fail away does not take their verdict away.
    ["add_one", "yes_no"]
        .iter()
        .for_each(|task| std::fs::remove_dir_all(world.path(&format!("out/{task}"))).unwrap());
    assert!(
        gate("fewer").exits(7).json()["reason_codes"].to_string().contains("evidence_malformed")
    );
    for command in ["report out", "anchors out --signer out/signer.pub --out again"] {
        world.run(command).fails(2, "its comparison had 3 tasks, and this folder has 1");
    }
    world.copy(&world.path("out/text"), "out/extra");
    gate("more").fails(2, "no trust profile pins `extra`");
}

#[test]
fn an_unfinished_run_of_several_tasks_is_no_evidence_and_is_taken_up_again() {
    let world = world();
    std::fs::remove_file(world.path("out/report.html")).unwrap();
    world.write("out/.pairproof-unfinished", "add_one\ntext\nyes_no");
    world.run("report out").fails(2, "its comparison has not finished");
    world.run("compare old new --out out --task text --task yes_no").exits(7);
    assert!(!world.path("out/add_one").exists() && world.path("out/text/evidence").exists());
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_each_tasks_pack() {
    let world = world();
    for (task, status) in [("yes_no", 7), ("text", 0)] {
        let _ = std::fs::remove_dir_all(world.path("trust"));
        world.run(&format!("anchors out/{task} --signer out/signer.pub --out trust")).exits(0);
        world.verify_with_both(&format!("out/{task}/evidence"), status);
    }
}
