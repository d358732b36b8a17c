//! `pairproof cache`

use std::time::{Duration, SystemTime};

use crate::support::paced::SIDES;
use crate::support::provider::{COMPARE, HONEST};
use crate::support::{Output, World, eventually};

#[test]
fn journals_are_listed_and_pruned_but_nothing_else_is() {
    let world = World::paced();
    let journals = |command: &str| {
        let listed = world.run(&format!("cache {command} --json")).exits(0).json();
        listed["journals"].as_array().unwrap().clone()
    };
    assert!(journals("").is_empty() && !world.path("store").exists());
    world.run(&format!("compare {SIDES}")).exits(0);
    world.run(&format!("compare {SIDES} --metric exact_match --limit 7")).exits(8);
    world.write("store/notes.txt", "mine");
    let text = world.run("cache").exits(0).stdout;
    for said in [
        "30 records",
        "old: likelihoods by `script` on cpu",
        "7 records",
        "new: answers",
        "4 journals of",
    ] {
        assert!(text.contains(said), "{text}");
    }

    // A journal that a run reads counts as used.
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 3600);
    world
        .segments()
        .iter()
        .for_each(|it| std::fs::File::open(it).unwrap().set_modified(long_ago).unwrap());
    world.run(&format!("compare {SIDES}")).exits(0);
    assert!(journals("prune --older-than 32d").is_empty());
    assert_eq!(Vec::from_iter(journals("prune").iter().map(|it| it["records"].clone())), [7, 7]);

    let impossible = SystemTime::UNIX_EPOCH - Duration::from_secs(9);
    std::fs::File::open(&world.segments()[0]).unwrap().set_modified(impossible).unwrap();
    let id = journals("list")[0]["id"].as_str().unwrap().to_owned();
    world.run("cache prune xyz").fails(2, "0 journals have an id that begins with `xyz`");
    assert_eq!(journals(&format!("prune {id:.12}"))[0]["id"], id);
    assert_eq!((journals("prune --all").len(), world.stored()), (1, 0));
    assert_eq!(world.read("store/notes.txt"), "mine");
}

/// Later versions must open what this one stores. Only the digests may change, with the test's provider.
#[test]
fn a_journal_has_a_fixed_format() {
    let world = World::with_provider(HONEST);
    world.run(&format!("{COMPARE} --limit 2")).exits(8);
    let mut segments = world.segments();
    segments.sort();
    let id = segments[0].parent().unwrap().file_name().unwrap().display();
    insta::assert_snapshot!(format!("{id}\n{}", std::fs::read_to_string(&segments[0]).unwrap()));
}

#[test]
fn a_journal_that_is_being_written_stays() {
    let world = World::paced();
    let (gate, host) = (world.gate(), world.start(&format!("compare {SIDES}")));
    gate.let_through(3);
    eventually(|| world.stored() == 3);
    world.run("cache prune --all").fails(0, "stays: a run is writing to it");
    gate.let_through(57);
    Output::from(host.wait_with_output().unwrap()).exits(0);
    assert_eq!(world.stored(), 60);
}

#[test]
fn the_tasks_of_a_suite_share_one_open_journal() {
    let world = World::paced();
    let task =
        |at| format!("{{name: t{at}, data: data.jsonl, layout: {{prompt: '{at} {{prompt}}'}}}}");
    world.write("own.yaml", format!("tasks: [{}]", [0, 1, 2].map(task).join(", ")));
    for (out, reused) in [("first", 0), ("second", 30)] {
        let output =
            world.run(&format!("compare old new --provider script --suite own.yaml --out {out}"));
        assert!(matches!(output.status, 0 | 8), "{}", output.stderr);
        assert_eq!(world.findings(&format!("{out}/t2/evidence")).1, [reused; 2]);
        assert_eq!((world.segments().len(), world.stored()), (2, 2 * 3 * 30));
    }
}
