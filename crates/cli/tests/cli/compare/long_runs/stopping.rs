//! `--stop-early`.

use std::collections::BTreeMap;

use pairproof_evidence::captured::{Case, CaseSet};
use serde_json::{Value, json};

use crate::support::server::{Mock, Response};
use crate::support::{Output, World};

const SIDES: &str = "old new --provider script --data data.jsonl";

/// Gives each record the log-probability that its model's file `scores` has for its id.
const BY_ID: &str = r#"
    reply outcomes "[$(grep -o '"id":"[^"]*"' <<<"$line" | cut -d '"' -f 4 | awk '
        FILENAME != "-" { score[$1] = $2; next }
        { printf "%s{\"id\":\"%s\",\"logprob_sum\":%s,\"token_count\":1}", (FNR > 1 ? "," : ""), $1, score[$1] }
    ' "$model/scores" -)]"
    echo '{"reply":"done"}'
"#;

/// A world of 2,000 records, on each of which the subject's NLL rises by some share.
fn world(rise: impl Fn(usize) -> f64) -> World {
    let world = World::with_provider(BY_ID);
    world.write_lines("data.jsonl", (0..2000).map(row));
    add_model(&world, "old", |_| 0.0);
    add_model(&world, "new", rise);
    world
}

fn row(at: usize) -> Value {
    let topic = if at.is_multiple_of(8) { "rare" } else { "common" };
    json!({"id": at, "prompt": format!("q{at}"), "expected": " yes", "topic": topic, "page": at / 4})
}

fn add_model(world: &World, name: &str, rise: impl Fn(usize) -> f64) {
    let line = |at| format!("{at} {:?}\n", -2.0 * (1.0 + rise(at)));
    world.write(&format!("{name}/config.json"), "{}");
    world.write(&format!("{name}/scores"), String::from_iter((0..2000).map(line)));
}

/// From -1 to 1, and 0 on average.
fn noise(at: usize) -> f64 {
    (at as f64 * 2.4).sin()
}

fn counts(result: &Value) -> Vec<u64> {
    let rows = result["rows"].as_array().unwrap().iter().filter(|row| row["slice"] == "overall");
    rows.map(|row| row["count"].as_u64().unwrap()).collect()
}

/// How many records a side has been given, over all rounds.
fn scored(output: &Output, side: &str) -> usize {
    let start = format!("Scoring the {side}: ");
    let rests = output.stderr.lines().filter_map(|line| Some(line.split_once(&start)?.1));
    rests.map(|rest| rest.split(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}

#[test]
fn a_clear_loss_is_settled_at_the_first_look_and_a_reviewer_can_check_that() {
    let world = world(|at| 0.1 + 0.05 * noise(at));
    let output = world.run(&format!("compare {SIDES} --stop-early --out out")).exits(7);
    assert_eq!([scored(&output, "baseline"), scored(&output, "subject")], [32, 32]);
    for said in [
        "Stopped at look 1 of 7, after 32 of 2,000 records. That saved 1,968.",
        "leans away from the margin",
        "99.8% interval",
    ] {
        assert!(output.stdout.contains(said), "{}", output.stdout);
        assert!(world.read("out/report.html").contains(said), "{said}");
    }
    let run = world.json("out/evidence/records/subject.json");
    let plan = &run["records"][0]["context"]["pairproof_looks"];
    let sizes =
        Vec::from_iter(plan["looks"].as_array().unwrap().iter().map(|it| it["units"].clone()));
    assert_eq!(sizes, [32, 64, 128, 256, 512, 1024, 2000]);

    // The seed is the digest that a whole run's policy pins.
    let whole = world.run(&format!("compare {SIDES} --out whole --json")).exits(7);
    let digest = &world.json("whole/policy.json")["expected_case_set_digest"];
    assert_eq!(
        [&plan["seed"], &plan["case_set"], &plan["records"]],
        [digest, digest, &json!(2000)]
    );
    assert!(whole.json()["rows"][0].get("look").is_none());
    assert!(!world.read("whole/subject.json").contains("pairproof_look"));
    assert_eq!(scored(&whole, "subject"), 2000 - 32);
    whole.fails(7, "`--stop-early` could have settled this after 32 of the 2,000 records.");

    // The order is not the file's.
    world.write_lines("mine.jsonl", (0..2000).rev().map(row));
    let anchors = |flags: &str| world.run(&format!("anchors out --signer out/signer.pub {flags}"));
    let blind = anchors("--out blind").exits(0).stdout;
    assert!(blind.contains("which records each look has"), "{blind}");
    let checked = anchors("--data mine.jsonl --out trust").exits(0).stdout;
    assert!(checked.contains("the first 32 in their seeded order were scored"), "{checked}");
    world
        .run("verify out/evidence --trust-profile trust/trust.json --receipt r.json --strict")
        .exits(7);
    world.write_lines("mine.jsonl", (0..1999).map(row));
    anchors("--data mine.jsonl --out other")
        .fails(2, "the request's plan of looks is not that of your data");
}

/// Signs `out`'s runs again after a change to each, with a policy for the records that are left.
fn sign_changed(world: &World, change: impl Fn(&mut Vec<Value>)) {
    world.copy(&world.path("out"), "forged");
    std::fs::remove_dir_all(world.path("forged/evidence")).unwrap();
    for side in ["baseline", "subject"] {
        world.edit(&format!("forged/{side}.json"), |run| {
            change(run["records"].as_array_mut().unwrap())
        });
    }
    let digest = digest_of(world.json("forged/subject.json")["records"].as_array().unwrap());
    world.edit("forged/policy.json", |policy| policy["expected_case_set_digest"] = digest);
    world.run("evaluate forged/request.yaml --signing-key keys/private.pem").exits(0);
}

fn digest_of(records: &[Value]) -> Value {
    let case = |it: &Value| {
        let case = json!({"id": it["id"], "input": it["input"], "expected": it["expected"], "metadata": it["metadata"]});
        pairproof_canon::json::convert::<Case>(&case).unwrap()
    };
    json!(CaseSet::new(records.iter().map(case).collect()).unwrap().digest().unwrap())
}

/// Pins whatever the request in this folder says, and gates its evidence.
fn gate(world: &World, folder: &str) -> Output {
    let _ = std::fs::remove_dir_all(world.path("trust"));
    world.run(&format!("anchors {folder} --signer keys/public.pem --out trust")).exits(0);
    world.run(&format!(
        "gate {folder}/evidence --trust-profile trust/trust.json --out trust/decision.json"
    ))
}

fn plan_in(records: &mut [Value]) -> &mut Value {
    &mut records[0]["context"]["pairproof_looks"]
}

#[test]
fn a_pack_that_is_signed_again_off_its_plan_does_not_pass_the_gate() {
    let world = world(|at| 0.1 * noise(at));
    world.run("keygen keys").exits(0);
    let flags = "--stop-early --signing-key keys/private.pem --out out --json";
    assert_eq!(counts(&world.run(&format!("compare {SIDES} {flags}")).exits(0).json()), [512]);
    sign_changed(&world, |_| ());
    gate(&world, "forged").exits(0);

    let rise = |record: &Value| noise(record["id"].as_str().unwrap().parse().unwrap());
    let keep_best = |records: &mut Vec<Value>, count| {
        records[1..].sort_by(|one, other| rise(one).total_cmp(&rise(other)));
        records.truncate(count);
    };
    let refused = |change: &dyn Fn(&mut Vec<Value>), fault: &str| {
        sign_changed(&world, change);
        let report = world.run("report forged --json").exits(0).json();
        assert_eq!(report["assessment"]["rows"][0]["reasons"][0], "off_plan", "{fault}");
        assert_ne!(gate(&world, "forged").status, 0);
        world
            .run("verify forged/evidence --trust-profile trust/trust.json --receipt trust/r.json")
            .fails(6, fault);
    };
    refused(
        &|records| keep_best(records, 500),
        "stopped after 500 records, where no look was planned",
    );
    refused(
        &|records| keep_best(records, 256),
        "look 1 does not have the 32 records that were planned",
    );
    refused(
        &|records| records.truncate(256),
        "stopped at look 4, which did not settle the verdict",
    );
    refused(
        &|records| drop(plan_in(records)["looks"].as_array_mut().unwrap().remove(0)),
        "looks are not those of a task with 2,000 units",
    );
    refused(&|records| plan_in(records)["assessment"] = json!(99), "a version of the assessment");
    refused(
        &|records| plan_in(records)["looks"][4]["level"] = json!(0.025),
        "looks are not those of a task",
    );
    refused(&|records| plan_in(records)["seed"] = digest_of(&records[..1]), "seed or last look");
    refused(&|records| plan_in(records)["rows"] = json!(1_000_000), "number of rows");

    // The plan goes with the first record, but every other one is marked.
    sign_changed(&world, |records| drop(records.remove(0)));
    world
        .run("anchors forged --signer keys/public.pem --out none")
        .fails(2, "lacks the plan of looks");
    assert_eq!(world.run("report forged --json").json()["assessment"]["verdict"], "inconclusive");

    // Only the data can show up a plan that was written to fit the records.
    sign_changed(&world, |records| {
        keep_best(records, 32);
        records.iter_mut().for_each(|it| it["context"]["pairproof_look"] = json!(1));
        plan_in(records)["looks"][0]["case_set"] = digest_of(records);
    });
    world
        .run("anchors forged --signer keys/public.pem --data data.jsonl --out none")
        .fails(2, "plan of looks is not that of your data");
}

#[test]
fn a_run_that_goes_on_after_a_look_has_settled_it_is_no_pass() {
    let world = world(|at| 0.1 * noise(at));
    world.run("keygen keys").exits(0);
    world
        .run(&format!("compare {SIDES} --stop-early --signing-key keys/private.pem --out out"))
        .exits(0);
    // These scores make the first look a regression, and the others make up for it.
    sign_changed(&world, |records| {
        let is_subject = records[0]["context"]["pairproof"]["model"] == "new";
        for (at, record) in records.iter_mut().enumerate().filter(|_| is_subject) {
            record["likelihood"]["logprob_sum"] = json!(if at < 32 { -2.2 } else { -1.9 });
        }
    });
    assert_ne!(gate(&world, "forged").status, 0);
    let verified =
        world.run("verify forged/evidence --trust-profile trust/trust.json --receipt r.json");
    verified.fails(6, "the run went on after look 1, which settled the verdict on 32 records");
}

#[test]
fn a_look_has_whole_clusters_and_its_share_of_each_slice() {
    let world = world(|_| 0.1);
    let tally = |flags: &str, key: &str| {
        let (_, [records, _]) = world.compared(&format!("{SIDES} --stop-early {flags}"));
        let mut tally = BTreeMap::new();
        records
            .iter()
            .for_each(|it| *tally.entry(it["metadata"][key].to_string()).or_insert(0) += 1);
        Vec::from_iter(tally.into_values())
    };
    assert_eq!(tally("--slice-by topic", "slice:topic"), [28, 4]);
    assert_eq!(tally("--cluster-by page", "cluster"), [4; 32]);
}

#[test]
fn no_look_passes_before_a_rare_loss_could_have_shown() {
    let compare = |world: &World, flags: &str| {
        world.compared(&format!("{SIDES} --stop-early --json {flags}")).0
    };
    // Even identical scores say little of the records that were not seen.
    assert_eq!(counts(&compare(&world(|_| 0.0), "").exits(0).json()), [128]);

    // The other records make up for one slice's loss.
    let hidden = world(|at| if at.is_multiple_of(8) { 0.05 } else { -0.2 });
    compare(&hidden, "").exits(7);
    compare(&hidden, "--slice-by topic").exits(7);

    // Such a slice may have no record at all in the first looks.
    let lone = world(|_| -0.2);
    let topic =
        |at| json!({"id": at, "prompt": format!("q{at}"), "expected": " yes", "topic": at == 7});
    lone.write_lines("data.jsonl", (0..2000).map(topic));
    let result = compare(&lone, "--slice-by topic").exits(0).json();
    assert_eq!(result["rows"].as_array().unwrap().len(), 3);
    assert!(counts(&result)[0] > 32);
}

#[test]
fn more_data_after_an_inconclusive_run_costs_only_the_new_records() {
    let world = world(|at| 0.018 + 0.2 * noise(at));
    let run = |limit: usize| {
        world.run(&format!("compare {SIDES} --stop-early --limit {limit} --json")).exits(8)
    };
    let first = run(100);
    assert_eq!(
        first.json()["rows"][0]["look"],
        json!({"number": 3, "planned": 3, "level": 0.02, "all_records": 100})
    );
    let anchors =
        "anchors pairproof-out --signer pairproof-out/signer.pub --data data.jsonl --out trust";
    world.run(anchors).fails(2, "its order depends on its `--limit 100`");
    world.run(&format!("{anchors} --limit 100")).exits(0);
    let second = run(300);
    assert_eq!(
        [scored(&first, "subject"), scored(&second, "subject"), scored(&second, "baseline")],
        [100, 200, 200]
    );
}

#[test]
fn each_task_and_each_subject_stops_by_itself() {
    let world = world(|at| if at < 1000 { 0.1 } else { 0.0 });
    add_model(&world, "same", |_| 0.0);
    world.write_lines("first.jsonl", (0..1000).map(row));
    world.write_lines("second.jsonl", (1000..2000).map(row));
    world.write(
        "suite.yaml",
        "tasks:\n  - {name: first, data: first.jsonl}\n  - {name: second, data: second.jsonl}\n",
    );
    let output = world
        .run("compare old new same --provider script --suite suite.yaml --stop-early --out out")
        .exits(7);
    let subjects = &world.json("out/subjects.json")["subjects"];
    assert_eq!([counts(&subjects[0]), counts(&subjects[1])], [[32, 128], [128, 128]]);
    assert!(
        output.stdout.contains("`new`: Stopped at look 1 of 6, after 32 of 1,000"),
        "{}",
        output.stdout
    );
    world
        .run("anchors out/same --signer out/same/signer.pub --suite suite.yaml --out trust")
        .exits(0);
    world.run("gate out/same --trust-profile trust --out decision.json").exits(0);
}

#[test]
fn a_server_is_asked_round_by_round_and_all_rounds_are_on_record() {
    let world = World::new();
    world.write_lines(
        "d.jsonl",
        (0..2000).map(|at| json!({"prompt": format!("{at}"), "expected": "4"})),
    );
    let (old, asked) = (Mock::saying("4"), std::sync::atomic::AtomicUsize::new(0));
    let new = Mock::start(move |seen| {
        let mut reply = seen.reply(if seen.prompt().ends_with(['0', '1']) { "5" } else { "4" });
        if asked.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 32 + 8 {
            reply["system_fingerprint"] = json!("two");
        }
        Response::Json(reply)
    });
    let sides = format!("{} {} --data d.jsonl --metric exact_match --stop-early", old.url, new.url);
    let (output, [_, records]) = world.compared(&sides);
    output.exits(7);
    let rounds = records.len().ilog2() as usize - 4;
    assert!((2..=3).contains(&rounds), "{}", records.len());
    assert_eq!(new.seen().len(), 2 + records.len() + 8 * rounds);
    let seen = &records[0]["context"]["pairproof_server"];
    assert_eq!(
        [&seen["fingerprints"], &seen["twice"]["asked"]],
        [&json!(["one", "two"]), &json!(8 * rounds)]
    );
    world
        .run(&format!("compare {sides} --on-error drop"))
        .fails(2, "`--on-error drop` leaves some out");
}

#[cfg(feature = "builtin")]
#[test]
fn measures_with_a_leader_give_the_scores_of_a_whole_run() {
    let world = World::new();
    world.random_model("old", 1);
    world.random_model("new", 2);
    world.write_lines("d.jsonl", (0..70).map(|at| json!({"prompt": format!("Say {at}")})));
    for metric in ["kl", "agreement"] {
        let sides = format!("old new --data d.jsonl --metric {metric} --max-tokens 4");
        let (_, [_, whole]) = world.compared(&sides);
        let (output, [_, stopped]) = world.compared(&format!("{sides} --stop-early"));
        assert_eq!((output.status, stopped.len()), (7, 32), "{}", output.stdout);
        for record in stopped {
            assert_eq!(
                record["scores"],
                whole.iter().find(|it| it["id"] == record["id"]).unwrap()["scores"]
            );
        }
    }
}

#[test]
fn where_a_run_cannot_stop_early_the_flag_is_refused() {
    let world = world(|_| 0.0);
    world.write("a.csv", "id,score\n1,1\n");
    world.run(&format!("compare {SIDES} --limit 40 --out out")).exits(0);
    for (command, why) in [
        ("compare a.csv a.csv".to_owned(), "is for running models"),
        (format!("compare {SIDES} --executor slurm"), "jobs score all records at once"),
        (format!("jobs write {SIDES} --out jobs"), "jobs score all records at once"),
        (
            format!("compare {SIDES} --runtime-image x"),
            "native evidence cannot bind `--stop-early`",
        ),
        (format!("compare {SIDES} --limit 40 --policy out/policy.json"), "asks for every record"),
    ] {
        world.run(&format!("{command} --stop-early")).fails(2, why);
    }
}

#[test]
#[ignore = "needs the reference"]
fn the_reference_verifies_a_pack_that_stopped_early() {
    let world = world(|_| 0.0);
    world.run(&format!("compare {SIDES} --stop-early --out out")).exits(0);
    world.run("anchors out --signer out/signer.pub --out trust").exits(0);
    let verify = "verify out/evidence --trust-profile trust/trust.json --receipt receipt.json";
    world.oracle("invarlock", verify).exits(0);
}
