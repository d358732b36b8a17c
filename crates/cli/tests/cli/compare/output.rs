//! `compare`: its output, its policy and its folder.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::provider::{COMPARE, HONEST};
use crate::support::{World, tree};

#[test]
fn a_pass_leaves_evidence_that_verifies_with_no_hand_made_file() {
    let world = World::with_provider(HONEST);
    insta::assert_snapshot!(world.run(COMPARE).exits(0).stdout);
    let key = world.path("config/pairproof/signing-key.pem").metadata().unwrap();
    assert_eq!(key.permissions().mode() & 0o777, 0o600);
    let files: Vec<_> =
        tree(&world.path("out")).into_keys().filter(|it| !it.starts_with("evidence/")).collect();
    assert_eq!(
        files,
        [
            ".gitattributes",
            "baseline.json",
            "policy.json",
            "report.html",
            "request.yaml",
            "signer.pub",
            "subject.json"
        ]
    );

    let anchors =
        "anchors out/request.yaml --signer out/signer.pub --out trust --baseline-model old";
    world
        .run(&format!("{anchors} --subject-model old"))
        .fails(2, "the request's subject is not old: expected");
    world.run(&format!("{anchors} --subject-model new --policy out/policy.json")).exits(0);
    world
        .run("verify out/evidence --trust-profile trust/trust.json --receipt receipt.json")
        .exits(0);
}

#[test]
fn the_margin_decides_the_exit_code_and_rows_are_in_score_units() {
    let world = World::with_provider(HONEST);
    let result = world.run(&format!("{COMPARE} --margin 0.7 --json")).exits(7).json();
    assert_eq!(world.json("out/policy.json")["metrics"][0]["ratio_max"], 1.007);
    let row = &result["rows"][0];
    assert_eq!(
        [&result["verdict"], &row["task"], &row["metric"], &row["slice"]],
        ["regression", "data", "nll", "overall"]
    );
    for (key, expected) in
        [("count", 30.0), ("baseline_mean", 0.5), ("subject_mean", 0.505), ("upper", 0.005)]
    {
        assert!((row[key].as_f64().unwrap() - expected).abs() < 1e-12, "{key}: {row}");
    }
    assert_eq!(
        world.run("report out/evidence --json").json()["assessment"]["rows"],
        result["rows"]
    );
}

#[test]
fn a_policy_may_mix_metrics_and_slice_by_a_column() {
    let world = World::with_provider(HONEST);
    let metric = |name: &str, more: serde_json::Value| {
        let mut metric = json!({
            "name": name, "configuration": {}, "aggregation": "mean", "minimum_count": 2, "maximum_interval_width": 2,
        });
        metric.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        metric
    };
    let policy = json!({
        "format": "invarlock/comparison-policy-v1",
        "metrics": [
            metric("loss", json!({
                "kind": "normalized_nll_per_utf8_byte", "direction": "lower", "unit": "nats_per_utf8_byte", "ratio_max": 1.1,
            })),
            metric("right", json!({"kind": "exact_match", "direction": "higher", "unit": "score", "maximum_regression": 1})),
        ],
        "slices": [{"name": "only b", "where": {"topic": "b"}}],
    });
    world.write("own.json", policy.to_string());
    let result = world.run(&format!("{COMPARE} --policy own.json --json")).exits(8).json();
    let rows = result["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["metric"], row["count"], row["verdict"]]));
    assert_eq!(
        json!(rows.collect::<Vec<_>>()),
        json!([
            ["loss", 30, "pass"],
            ["right", 30, "pass"],
            ["loss", 1, "inconclusive"],
            ["right", 1, "inconclusive"]
        ])
    );
    let anchors = "anchors out/request.yaml --signer out/signer.pub --policy own.json --out";
    world.run(&format!("{anchors} trust")).exits(0);
    world.replace("own.json", "1.1", "1.01");
    world
        .run(&format!("{anchors} other"))
        .fails(2, "`metrics[0].ratio_max`: expected `1.01`, found `1.1`");
}

#[test]
fn shots_precede_every_prompt_and_are_not_scored() {
    let turn = |role, content| json!({"role": role, "content": content});
    for (flags, input) in [
        ("", json!("Q:\na? yes\n\nQ:\nb?")),
        (
            "--chat",
            json!([turn("user", "Q:\na?"), turn("assistant", " yes"), turn("user", "Q:\nb?")]),
        ),
    ] {
        let world = World::with_provider(HONEST);
        world.run(&format!(r"{COMPARE} --shots 1 --limit 1 --prompt Q:\n{{prompt}} {flags}"));
        let records = world.json("out/evidence/records/subject.json")["records"].take();
        assert_eq!((records.as_array().unwrap().len(), &records[0]["input"]), (1, &input));
    }
}

#[test]
fn bad_input_is_named_before_any_work() {
    let world = World::with_provider("exit 1");
    world.write("twice.jsonl", world.read("data.jsonl").repeat(2));
    for (arguments, message) in [
        ("old gone", "subject: gone: no such file or folder"),
        ("old some/model", "write `hf://some/model`"),
        ("old hf://../up", "`../up` is not a model id"),
        ("old bin", "bin: not a model folder"),
        ("old new --data gone.jsonl", "gone.jsonl: no such file"),
        (
            "old new --data twice.jsonl",
            "twice.jsonl: line 31: duplicate id `a`, first used on line 1",
        ),
        ("old new --data data.jsonl --input-field text", "data.jsonl: there is no column `text`"),
        (
            "old new --data data.jsonl --metric numeric_tolerance",
            "line 1: the expected value is not a number",
        ),
        ("old new --data data.jsonl --shots 30", "no record is left after 30 shots"),
        (
            "old new --data data.jsonl --slice-by kind",
            "data.jsonl: no record has a value in a column `kind`",
        ),
        (
            "old new --slice-by id",
            "the column `id` has 200 values, and `--slice-by` takes at most 100",
        ),
        ("old new --slice-by topic --runtime-image x", "a container run cannot bind `--slice-by`"),
        ("old new --direction lower", "`--direction` is for tables of scores"),
        ("old data.jsonl", "subject: data.jsonl holds results, but old does not"),
        ("old new --markdown data.jsonl", "data.jsonl: already exists"),
        ("old new --changed pairproof-out/evidence/x.csv", "the run itself writes `evidence`"),
        ("old new --metric bleu", "there is no metric `bleu`"),
        ("old new --margin -1", "`--margin` must be from 0"),
        ("old new --margin nan", "`--margin` must be a finite number"),
        ("old new --stop .", "NLL generates nothing"),
        ("old new --subject-provider gone", "the provider `gone` is not installed"),
        ("old new --signing-key data.jsonl", "data.jsonl: not an unencrypted Ed25519 private key"),
    ] {
        let output =
            world.run(&format!("compare {arguments} --provider script --json")).fails(2, message);
        assert_eq!(output.json()["ok"], false);
        assert!(!world.path("pairproof-out").exists(), "{arguments}");
    }
}

#[test]
fn a_file_that_turns_up_during_the_run_costs_no_results() {
    let world = World::with_provider(&format!("sleep 0.3; {HONEST}"));
    let mut run = world
        .pairproof(COMPARE)
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(run.stderr.take().unwrap()));
    assert!(lines.any(|line| line.unwrap().starts_with("Scoring the baseline")));
    world.write("out/.DS_Store", "");
    assert!(run.wait().unwrap().success() && world.path("out/evidence/manifest.json").exists());
}

#[test]
fn too_few_records_for_the_margin_are_pointed_out() {
    for (flags, warning) in [
        (
            "--metric exact_match",
            "With 30 records, `exact_match` will not pass even if no score changes: that takes about 236.",
        ),
        (
            "--limit 29",
            "With 29 records, `nll` will not pass even if no score changes: that takes about 30.",
        ),
        ("--cluster-by expected", "With 1 cluster, `nll` will not pass"),
        ("--metric exact_match --margin 0", "`exact_match` cannot pass at its margin unless"),
    ] {
        let output =
            World::with_provider(HONEST).run(&format!("{COMPARE} {flags}")).fails(8, warning);
        assert!(
            output.stderr.find(warning) < output.stderr.find("the baseline"),
            "it came too late"
        );
    }
    assert!(!World::with_provider(HONEST).run(COMPARE).stderr.contains("will not pass"));
}

#[test]
fn slices_and_clusters_are_written_to_the_metadata() {
    let world = World::with_provider(HONEST);
    let result = world
        .run(&format!("{COMPARE} --slice-by expected --cluster-by topic --json"))
        .exits(0)
        .json();
    assert_eq!(result["rows"][1]["slice"], "expected= yes");
    let metadata = &world.json("out/evidence/records/baseline.json")["records"][0]["metadata"];
    assert_eq!(*metadata, json!({"cluster": "a", "slice:expected": " yes"}));
}

#[test]
fn only_an_unfinished_runs_folder_is_taken_up_again() {
    let world = World::with_provider(HONEST);
    world.write("out/policy.json", "somebody's own");
    world
        .run(COMPARE)
        .fails(2, "out: it holds files that are not an unfinished run's: `policy.json`");
    assert_eq!(tree(&world.path("out")).len(), 1);

    world.write("out/.pairproof-unfinished", "");
    world.write("out/.pairproof-staging-0/request.json", "half of it");
    world.run(COMPARE).exits(0);
    let finished = tree(&world.path("out"));
    assert!(finished.keys().all(|name| !name.starts_with(".pairproof")));

    world.run(COMPARE).fails(2, "out: it already holds finished evidence");
    assert_eq!(tree(&world.path("out")), finished);
    world
        .run("compare old new --provider script --out new/out")
        .fails(2, "this lies inside the subject");
}
