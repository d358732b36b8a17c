//! `compare` on two files of scores.

use serde_json::json;

use crate::support::World;

#[test]
fn the_metric_is_named_after_the_column_and_ids_pair_in_any_order() {
    let world = World::new();
    world.write("a/s.csv", "id,accuracy\n1,1\n2,0\n3,1\n4,1\n");
    world.write("b/s.csv", "Accuracy;ID\r\nFALSE;4\r\nTRUE;2\r\nTRUE;3\r\nFALSE;1\r\n");
    let output = world.run("compare a/s.csv b/s.csv --out out").exits(8);
    assert!(
        output.stdout.contains("subject    b/s.csv") && output.stdout.contains("did not recompute")
    );
    let row = world.run("report out/evidence --json").json()["assessment"]["rows"][0].take();
    assert_eq!(
        json!([
            row["metric"],
            row["baseline_mean"],
            row["subject_mean"],
            row["lost"],
            row["gained"],
            row["recomputed"]
        ]),
        json!(["accuracy", 0.75, 0.5, 2, 1, false])
    );
}

#[test]
fn scores_with_no_known_direction_need_one() {
    let world = World::with_scores(&[(40, "120", "130", "")]);
    world.run("compare old.csv new.csv").fails(2, "`score` has scores outside 0 to 1, such as 120");
    world
        .run("compare old.csv new.csv --direction lower")
        .fails(2, "`--margin` in the scores' own unit");
    assert_eq!(world.compare_scores("--direction lower --margin 5", 7)["rows"][0]["margin"], 5.0);
    world.compare_scores("--direction lower --margin 15", 0);
    world.compare_scores("--direction higher --margin 5", 0);

    let world = World::with_scores(&[(40, "0", "1", "")]);
    for file in ["old.csv", "new.csv"] {
        world.replace(file, "score", "wordErrorRate");
    }
    world.run("compare old.csv new.csv").fails(2, "sounds like a score that is better when lower");
    assert_eq!(world.compare_scores("--direction lower", 7)["rows"][0]["lost"], 40);
}

#[test]
fn sides_that_do_not_pair_are_refused_and_nothing_is_written() {
    let world = World::new();
    world.write("old.csv", "id,prompt,score\n1,a,1\n2,b,0\n");
    for (subject, flags, message) in [
        ("id,score\n1,1\n", "", "old.csv has 1 id that new.csv lacks: `2`"),
        ("id,score\n1,1\n2,1\n03,1\n", "", "new.csv has 1 id that old.csv lacks: `03`"),
        (
            "id,f1\n1,1\n2,1\n",
            "",
            "new.csv: there is no column `score`; the columns are `f1`, `id`",
        ),
        (
            "id,prompt,score\n2,c,1\n1,a,1\n",
            "",
            "old.csv: line 3: the prompt is `b` here, and `c` at new.csv: line 2",
        ),
        ("id,score\n1,1\n2,1\n", "--slice-by topic", "no record has a value in a column `topic`"),
        ("id,score\n1,1\n2,1\n", "--chat", "`--chat` is for running models"),
        ("id,score\n1,1\n2,1\n", "--margin 101", "`--margin` must be from 0 to 100"),
    ] {
        world.write("new.csv", subject);
        world.run(&format!("compare old.csv new.csv {flags}")).fails(2, message);
        assert!(!world.path("pairproof-out").exists());
    }
    world.run("compare old.csv gone.csv").fails(2, "subject: gone.csv: no such file");
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_evidence_from_tables() {
    let world = World::with_scores(&[(3, "1", "0.5", "a"), (800, "1", "1", "")]);
    world.compare_scores("--slice-by group --cluster-by group", 0);
    world.run("anchors out/request.yaml --signer out/signer.pub --out trust").exits(0);
    world.verify_with_both("out/evidence", 0);
}
