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
    world.compare_scores("--direction lower --margin 25", 0);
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
fn what_can_be_read_in_two_ways_is_settled_by_the_user() {
    let world = World::new();
    ["old.csv", "new.csv"].iter().for_each(|file| world.write(file, "id;score\n1;1,234\n2;2\n"));
    let flags = "--direction higher --margin 1";
    world
        .run(&format!("compare old.csv new.csv {flags}"))
        .fails(2, "`--decimal point` or `--decimal comma`");
    for (mark, mean) in [("comma", 1.617), ("point", 618.0)] {
        assert_eq!(
            world.compare_scores(&format!("{flags} --decimal {mark}"), 8)["rows"][0]["baseline_mean"],
            mean
        );
    }
    world.write("old.csv", "id,output,expected,confidence\n1,a,b,0.9\n");
    world
        .run("compare old.csv old.csv")
        .fails(2, "`--metric confidence` or `--metric exact_match`");
    world.write("old.csv", "id,sim\n1,-0.1\n2,0.9\n");
    world
        .run("compare old.csv old.csv --direction higher --margin 2")
        .fails(2, "larger than any of them");
    world.write("old.csv", "id,sim,error\n1,1.0000001,\n2,0,429\n");
    let row =
        world.run("compare old.csv old.csv --metric sim --json").exits(8).json()["rows"][0].take();
    assert_eq!(json!([row["margin"], row["missing"]]), json!([0.02, 1]));
    world.write("old.csv", "id, output, expected\n1, a, a\n");
    world.run("compare old.csv old.csv").fails(2, "the header has a space after each delimiter");
}

#[test]
fn outputs_and_expected_answers_are_scored_here() {
    let world = World::new();
    world.write("old.tsv", "id\toutput\texpected\n1\tParis\tParis\n2\t rome\tRome\n3\t\tOslo\n");
    world.write("new.jsonl", [(1, "paris"), (2, "Rome"), (3, "Oslo")].map(|(id, output)| {
        format!("{}\n", json!({"id": id, "output": output, "expected": (["Paris", "Rome", "Oslo"][id - 1])}))
    }).concat());
    let figures = |flags: &str| {
        let row =
            world.run(&format!("compare old.tsv new.jsonl --json {flags}")).exits(8).json()["rows"]
                [0]
            .take();
        json!([row["metric"], row["lost"], row["gained"], row["recomputed"]])
    };
    assert_eq!(figures(""), json!(["exact_match", 1, 2, true]));
    assert_eq!(figures("--metric normalized_match"), json!(["normalized_match", 0, 1, true]));
    // A verifier could not compute the mean of two outputs from one.
    world.write("old.tsv", world.read("old.tsv") + "2\tRome\tRome\n");
    assert_eq!(figures(""), json!(["exact_match", 1, 2, false]));
}

#[test]
fn errors_are_shown_and_cannot_raise_the_score() {
    let world = World::with_scores(&[(80, "1", "1", ""), (10, "0", "0", ""), (10, "1", "", "")]);
    let subject = |flags, status| {
        let compared = world.compare_scores(flags, status);
        let row = &compared["rows"][0];
        (
            row["count"].clone(),
            row["subject_mean"].as_f64().unwrap() - row["baseline_mean"].as_f64().unwrap(),
            compared["warnings"][0].as_str().unwrap().to_owned(),
        )
    };
    // With so wide a margin, only the errors stand in the way of a pass.
    let (count, change, warning) = subject("--margin 50", 8);
    assert!(
        count == 100
            && change == 0.0
            && warning.starts_with("The subject has errors in 10 records ("),
        "{warning}"
    );
    let (count, change, warning) = subject("--margin 50 --on-error drop", 0);
    assert!(
        count == 90
            && change == 0.0
            && warning.contains("`--on-error drop` left them out, and so 10 records"),
        "{warning}"
    );
    let (count, change, warning) = subject("--on-error zero", 7);
    assert!(
        count == 100 && (change + 0.1).abs() < 1e-12 && warning.contains("scored them 0"),
        "{warning}"
    );
    assert_eq!(
        world.json("out/evidence/records/subject.json")["records"][0]["context"]["pairproof_import"]
            ["on_error"],
        "zero"
    );

    let flattered = world.run("compare new.csv old.csv --on-error zero").exits(0).stdout;
    assert!(
        flattered.contains("The baseline's errors flatter the subject: in 10 records"),
        "{flattered}"
    );
    world
        .run("compare old.csv new.csv --on-error zero --direction lower")
        .fails(2, "would reward an error");
}

#[test]
fn five_identical_repeats_do_not_narrow_the_interval() {
    let world = World::with_scores(&[(50, "1", "1", ""), (4, "1", "0", ""), (3, "0", "1", "")]);
    let once = world.compare_scores("", 8)["rows"].take();
    for file in ["old.csv", "new.csv"] {
        world.write(file, world.read(file).repeat(5));
    }
    assert_eq!(world.compare_scores("", 8)["rows"], once);

    world.write("old.csv", "id,seed,f1\na,1,0.2\na,2,0.4\n");
    world.write("new.csv", "id,f1\na,0.3\n");
    assert_eq!(world.compare_scores("", 8)["rows"][0]["lost"], 0);
}

#[test]
fn ids_that_one_side_lacks_are_left_out_only_on_request_and_on_record() {
    let world = World::new();
    world.write("old.csv", "id,score\n1,1\n2,0\n");
    world.write("new.csv", "id,score\n3,1\n1,1\n");
    assert_eq!(world.compare_scores("--intersect", 8)["rows"][0]["count"], 1);
    let report = world.run("report out").stdout;
    assert!(
        report.contains("left out 1 record (`2`) that only the baseline has")
            && report.contains("(`3`) that only the subject")
    );
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_evidence_from_tables() {
    let world = World::with_scores(&[(3, "1", "0.5", "a"), (800, "1", "1", "")]);
    world.compare_scores("--slice-by group --cluster-by group", 0);
    world.run("anchors out/request.yaml --signer out/signer.pub --out trust").exits(0);
    world.verify_with_both("out/evidence", 0);
}

#[test]
fn prompts_that_only_look_alike_are_said_to() {
    let world = World::new();
    world.write("old.csv", "id,prompt,score\n1,Un café?,1\n");
    for prompt in ["Un cafe\u{301}?", "Un\u{a0}café?"] {
        world.write("new.csv", format!("id,prompt,score\n1,{prompt},1\n"));
        world.run("compare old.csv new.csv").fails(2, "other white space or another Unicode form");
    }
}
