//! The assessment, from scores to exit code.

use serde_json::{Value, json};

use crate::support::World;

fn bounds(result: &Value) -> [f64; 2] {
    ["lower", "upper"].map(|end| result["rows"][0][end].as_f64().unwrap())
}

/// What `verify --no-strict` does with `out`. Without the flag it exits by the verdict.
fn verify(world: &World) -> crate::support::Output {
    world.run("anchors out/request.yaml --signer out/signer.pub --out trust").exits(0);
    let verify = "verify out/evidence --trust-profile trust/trust.json";
    let status = match world.run("report out --json").json()["assessment"]["verdict"].as_str() {
        Some("pass") => 0,
        Some("regression") => 7,
        _ => 8,
    };
    world.run(&format!("{verify} --receipt strict.json")).exits(status);
    let lenient = world.run(&format!("{verify} --receipt receipt.json --no-strict"));
    assert_eq!(world.read("strict.json"), world.read("receipt.json"));
    lenient
}

#[test]
fn twelve_losses_in_a_thousand_are_a_regression_at_one_point() {
    let world = World::with_scores(&[(12, "1", "0", ""), (788, "1", "1", ""), (200, "0", "0", "")]);
    let result = world.compare_scores("--margin 1", 7);
    let row = &result["rows"][0];
    assert_eq!(
        json!([row["method"], row["lost"], row["gained"], row["reasons"]]),
        json!(["tango", 12, 0, ["shown_worse"]])
    );
    assert_eq!(row["p_worse"], 0.5_f64.powi(12));
    // At 1.2 points the loss is the margin, and not past it.
    let at_margin = world.compare_scores("--margin 1.2", 8);
    assert_eq!(at_margin["records_needed"], Value::Null);
    world.compare_scores("--margin 2.2", 0);
}

#[test]
fn a_side_against_itself_passes_only_with_enough_records() {
    for (score, too_few, enough) in [("1", 235, 236), ("0.5", 170, 200)] {
        let short = World::with_scores(&[(too_few, score, score, "")]).compare_scores("", 8);
        assert!(bounds(&short)[0] < -0.02 && bounds(&short)[1] > 0.02, "{short}");
        let needed = short["records_needed"].as_u64().unwrap() as usize;
        for count in [enough, needed] {
            World::with_scores(&[(count, score, score, "")]).compare_scores("", 0);
        }
    }
}

#[test]
fn identical_repeats_do_not_narrow_the_interval() {
    for (high, low) in [("1", "0"), ("0.9", "0.3")] {
        let world =
            World::with_scores(&[(4, high, low, ""), (3, low, high, ""), (93, high, high, "")]);
        let once = bounds(&world.compare_scores("", 8));
        let originals = ["old.csv", "new.csv"].map(|file| (file, world.read(file)));

        // Under the same id, repeats are averaged.
        originals.iter().for_each(|(file, text)| world.write(file, text.repeat(5)));
        let repeated = world.compare_scores("", 8);
        assert_eq!((bounds(&repeated), &repeated["rows"][0]["count"]), (once, &json!(100)));

        // Under ids of their own, they are clusters.
        for (file, text) in &originals {
            let rows = text
                .lines()
                .skip(1)
                .flat_map(|row| (0..5).map(move |copy| format!("{copy}-{row},{row}\n")));
            world.write(file, format!("id,score,a,item,b,c\n{}", rows.collect::<String>()));
        }
        let clustered = world.compare_scores("--cluster-by item", 8);
        assert_eq!(
            json!([clustered["rows"][0]["count"], clustered["rows"][0]["units"]]),
            json!([500, 100])
        );
        assert!(
            (0..2).all(|end| (bounds(&clustered)[end] - once[end]).abs() < 1e-12),
            "{clustered}"
        );
        assert!(bounds(&world.compare_scores("--margin 5", 0))[0] > once[0] / 2.0);
    }
}

#[test]
fn losses_in_one_cluster_are_one_piece_of_evidence() {
    let world = World::with_scores(&[(20, "1", "0", "one"), (380, "1", "1", "")]);
    world.compare_scores("", 7);
    assert_eq!(world.compare_scores("--cluster-by group", 8)["rows"][0]["p_worse"], 0.5);
}

#[test]
fn an_error_blocks_a_pass_but_never_a_regression() {
    let world = World::with_scores(&[(200, "1", "0", ""), (799, "1", "1", ""), (1, "1", "", "")]);
    let result = world.compare_scores("", 7);
    assert_eq!(
        json!([result["signed_decision"], result["rows"][0]["missing"]]),
        json!(["insufficient_evidence", 1])
    );
    verify(&world)
        .fails(7, "but the verdict is `regression`: the format gives up when a result is missing");

    let world = World::with_scores(&[(999, "1", "1", ""), (1, "1", "", "")]);
    let result = world.compare_scores("--changed c.csv", 8);
    assert_eq!(
        json!([result["rows"][0]["reasons"], result["records_needed"]]),
        json!([["missing_pairs"], null])
    );
    assert!(world.read("c.csv").ends_with("\n999,score,missing,,,,,,,,,subject: no score\n"));
    assert!(
        world.run("report out/evidence").stdout.contains("Rerun the 1 record without a result.")
    );
}

#[test]
fn verify_exits_by_the_verdict_and_says_where_the_format_differs() {
    let world = World::with_scores(&[(50, "1", "1", ""), (50, "0", "0", "")]);
    let sentence = world.compare_scores("", 8)["disagreement"].take();
    assert!(
        sentence
            .as_str()
            .unwrap()
            .starts_with("The signed decision is `pass`, but the verdict is `inconclusive`")
    );
    verify(&world).fails(0, sentence.as_str().unwrap());

    let world = World::with_scores(&[(6, "1", "0", ""), (6, "0", "1", ""), (88, "1", "1", "")]);
    world.compare_scores("", 8);
    verify(&world)
        .fails(7, "The signed decision is `regression`, but the verdict is `inconclusive`");

    let world = World::with_scores(&[(500, "1", "1", "")]);
    assert_eq!(world.compare_scores("", 0)["disagreement"], Value::Null);
    assert!(!verify(&world).exits(0).stderr.contains("signed decision"));
}

#[test]
fn continuous_scores_cannot_pass_on_fewer_than_thirty_records() {
    let result = World::with_scores(&[(29, "0.5", "0.7", "")]).compare_scores("", 8);
    assert_eq!(
        json!([result["rows"][0]["reasons"], result["records_needed"]]),
        json!([["too_few_to_resample"], 30])
    );
    World::with_scores(&[(30, "0.5", "0.7", "")]).compare_scores("", 0);
    World::with_scores(&[(6, "0.6", "0.5", "")]).compare_scores("", 7);
    World::with_scores(&[(5, "0.6", "0.5", "")]).compare_scores("", 8);
}

#[test]
fn a_slice_need_not_pass_but_can_show_a_regression_after_holms_adjustment() {
    let run = |lost, status| {
        let blocks = [
            (lost, "1", "0", "a"),
            (100, "1", "1", "a"),
            (9, "0", "1", "b"),
            (2000, "1", "1", "b"),
        ];
        let world = World::with_scores(&blocks);
        (world.compare_scores("--slice-by group", status), world.run("report out/evidence").stdout)
    };
    // Six losses in a row have a probability of 1/64, which three rows triple.
    let (passed, text) = run(6, 0);
    let slice = &passed["rows"][1];
    assert_eq!(
        json!([slice["slice"], slice["required"], slice["verdict"], slice["p_worse"]]),
        json!(["group=a", false, "inconclusive", 3.0 / 64.0])
    );
    assert!(
        text.contains("`group=a` looks worse on `score`, but among 3 rows that could be chance")
    );
    let (failed, text) = run(7, 7);
    assert_eq!([&failed["rows"][0]["verdict"], &failed["signed_decision"]], ["pass", "pass"]);
    assert!(text.starts_with("REGRESSION  On `score` for `group=a`"));
}

#[test]
fn the_policys_own_limits_bind() {
    let world =
        World::with_scores(&[(300, "1", "1", "a"), (50, "1", "1", "b"), (50, "0", "0", "b")]);
    world.compare_scores("", 0);
    let written = world.read("out/policy.json");
    for (key, value, status, reason, needed) in [
        ("subject_minimum", json!(0.9), 7, "subject_too_low", Value::Null),
        ("subject_maximum", json!(0.7), 7, "subject_too_high", Value::Null),
        ("minimum_count", json!(1000), 8, "too_few_for_policy", json!(1000)),
    ] {
        world.write("own.json", &written);
        world.edit("own.json", |policy| policy["metrics"][0][key] = value);
        let result = world.compare_scores("--policy own.json", status);
        assert_eq!(
            json!([result["rows"][0]["reasons"], result["records_needed"]]),
            json!([[reason], needed])
        );
    }
    // A slice that the policy names must pass, and 100 records in 400 need 2.4 times as many.
    world.write("own.json", &written);
    world.edit("own.json", |policy| {
        policy["slices"] = json!([{"name": "b", "where": {"group": "b"}}]);
        policy.as_object_mut().unwrap().remove("expected_case_set_digest");
    });
    let result = world.compare_scores("--policy own.json", 8);
    assert_eq!([&result["rows"][1]["records_needed"], &result["records_needed"]], [240, 945]);
}

#[test]
fn neither_a_scale_nor_noise_hides_that_changes_are_rare() {
    let scaled = World::with_scores(&[(80, "100", "100", ""), (20, "0", "0", "")]);
    assert!(bounds(&scaled.compare_scores("--direction higher --margin 2", 8))[0] < -3.0);
    World::with_scores(&[(50, "0.99", "0.9901", ""), (50, "0.99", "0.9899", "")])
        .compare_scores("", 8);
}

#[test]
fn advice_counts_clusters_and_never_asks_for_fewer_records() {
    let world = World::with_scores(&[(300, "1", "0", "one")]);
    world.compare_scores("--cluster-by group", 8);
    assert!(world.run("report out/evidence").stdout.contains(" records in 6 clusters."));
    let result =
        World::with_scores(&[(200, "1", "1", ""), (100, "1", "", "")]).compare_scores("", 8);
    assert_eq!(result["records_needed"], Value::Null);
}
