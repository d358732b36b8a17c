//! `compare` on the logs of lm-eval, Inspect and promptfoo, and the traps in each.

use serde_json::{Value, json};
use zip::CompressionMethod::{Deflated, Zstd};

use crate::support::World;
use crate::support::logs::{inspect, promptfoo, samples};

impl World {
    /// Compares into a fresh `out`. Returns each row as `task metric count baseline subject`, and the report.
    pub(crate) fn rows(&self, arguments: &str) -> (Vec<String>, String) {
        let _ = std::fs::remove_dir_all(self.path("out"));
        let output = self.run(&format!("compare {arguments} --out out --json"));
        assert!(matches!(output.status, 0 | 7 | 8), "{}", output.stderr);
        let show = |row: &Value| {
            let [task, metric] = ["task", "metric"].map(|key| row[key].as_str().unwrap());
            let [old, new] =
                ["baseline_mean", "subject_mean"].map(|key| row[key].as_f64().unwrap());
            format!("{task} {metric} {} {old:.4} {new:.4}", row["count"])
        };
        let rows = output.json()["rows"].as_array().unwrap().iter().map(show).collect();
        (rows, self.run("report out --explain").exits(0).stdout)
    }

    #[track_caller]
    pub(crate) fn refuses(&self, arguments: &str, message: &str) {
        self.run(&format!("compare {arguments} --out refused")).fails(2, message);
        assert!(!self.path("refused").exists());
    }
}

#[track_caller]
pub(crate) fn assert_says(report: &str, sentence: &str) {
    assert!(report.contains(sentence), "no `{sentence}` in:\n{report}");
}

fn lm_eval() -> World {
    let world = World::new();
    world.lm_eval("old", 2);
    world.lm_eval("new", 5);
    world
}

#[test]
fn lm_eval_gives_a_row_for_each_task_filter_and_metric() {
    let world = lm_eval();
    let (rows, report) = world.rows("old new");
    let expected = [
        "add_one exact_match,strict 20 0.9000 0.7500",
        "add_one exact_match,lenient 20 0.9500 0.8000",
        // The mean of (22 + i) / (10 (i + 1) ln 2), and not the corpus's 630 / (2100 ln 2).
        "text bits_per_byte,none 20 0.6893 0.7671",
        "yes_no acc,none 20 0.9000 0.7500",
    ];
    assert_eq!(rows, expected);
    assert_says(&report, "In 2 tasks: The means equal those that lm-eval reported.");
    assert_says(
        &report,
        "`bits_per_byte,none` 0.432809 → 0.474028, `word_perplexity,none` 36315.502674 → 98715.771011",
    );
    assert_says(&report, "did not recompute any of these scores");
    assert!(!report.contains("cuda"));

    let run = world.json("out/yes_no/subject.json");
    let digest = pairproof_canon::Digest::of(world.read(&samples("new", "yes_no"))).to_string();
    assert_eq!(
        json!([run["source"], run["source_digest"], run["run_id"]]),
        json!([{"name": "lm-eval", "version": "0.4.13"}, digest, "new"])
    );
    let shown = |at: usize| json!([run["records"][at]["expected"], run["records"][at]["output"]]);
    assert_eq!([shown(0), shown(5)], [json!(["1: yes", "0: no"]), json!(["1: yes", "1: yes"])]);
    assert_eq!(world.json("out/add_one/subject.json")["records"][3]["output"], "");

    assert_eq!(world.rows("old new --metric exact_match,lenient").0, expected[1..2]);
    let (rows, report) = world.rows("old new --metric word_perplexity");
    assert_eq!(rows, expected[2..3]);
    assert_says(&report, "`--metric` left out 2 tasks without it: `add_one`, `yes_no`.");
    world.refuses(
        "old new --task text --task yes_no --metric acc",
        "there is no metric `acc` in `text`",
    );
    assert_eq!(
        world.rows(&format!("{} {}", samples("old", "yes_no"), samples("new", "yes_no"))).0,
        expected[3..]
    );
    let (sliced, report) = world.rows("old new --task yes_no --slice-by topic --limit 10");
    assert_eq!(
        sliced,
        [
            "yes_no acc,none 10 0.8000 0.5000",
            "yes_no acc,none 5 0.8000 0.4000",
            "yes_no acc,none 5 0.8000 0.6000"
        ]
    );
    assert_says(&report, "differ, because they cover only the first 10");
}

#[test]
fn lm_eval_documents_pair_only_if_all_that_was_asked_is_the_same() {
    for (task, old, new, message) in [
        (
            "add_one",
            "3 + 1",
            "3 + 2",
            "line 4: the prompt is `3 + 1 =` here, and `3 + 2 =` at new/",
        ),
        ("add_one", "\"d3\"", "\"other\"", "`doc_hash` is `d3` here"),
        ("add_one", "\"t3\"", "\"other\"", "`target_hash` is `t3` here"),
        ("add_one", "\"p3\"", "\"other\"", "`prompt_hash` is `p3` here"),
        (
            "add_one",
            "\"max_gen_toks\":8",
            "\"max_gen_toks\":9",
            "The sides differ in 20 of 20 records.",
        ),
        ("add_one", "[\"\\n\"]", "[\".\"]", "the stop strings or the token limit"),
        ("yes_no", " never", " often", "The sides differ in 10 of 20 records."),
        ("yes_no", "\"doc_id\":19", "\"doc_id\":20", "has 1 id that new/"),
    ] {
        let (world, path) = (lm_eval(), samples("new", task));
        world.write(&path, world.read(&path).replace(old, new));
        world.refuses("old new", message);
    }
}

#[test]
fn an_lm_eval_folder_must_be_one_whole_run() {
    let (world, path) = (lm_eval(), samples("new", "add_one"));
    let whole = world.read(&path);
    let first = |lines: usize| whole.split_inclusive('\n').take(lines).collect::<String>();
    for (text, message) in [
        (
            whole[..whole.len() - 9].to_owned(),
            "line 40: the log is truncated: it ends in the middle",
        ),
        (first(39), "the log is truncated: the filter `lenient` has 19 of 20 documents"),
        (first(20), "the log is truncated: it has only `strict`, and no filter `lenient`"),
        (whole[..5].to_owned(), "line 1: the log is truncated"),
        (String::new(), "the log is truncated: it has no lines"),
        (whole.repeat(2), "line 41: `doc_id` 0 is there twice for the filter `strict`"),
    ] {
        world.write(&path, text);
        world.refuses("old new", &format!("{path}: {message}"));
    }
    world.write(&path, format!("\u{feff}{}", whole.replace('\n', "\r\n\r\n")));
    let clean = world.rows("old new").0;

    // The time in their names ties samples to their totals.
    world.write(&path.replace("2026", "2027"), &whole);
    world.refuses("old new", "are two runs of the task `add_one`");
    assert_eq!(world.rows("old new/model/results_2026-01-31T17-00-00.000001.json").0, clean);

    std::fs::remove_file(world.path(&samples("old", "add_one"))).unwrap();
    std::fs::remove_file(world.path(&path.replace("2026", "2027"))).unwrap();
    world.refuses("old new", "new has 1 task that old lacks: `add_one`");
    assert_says(
        &world.rows("old new --intersect").1,
        "left out 1 task that only the subject has: `add_one`",
    );
    world.write("new/model/renamed.jsonl", &whole);
    assert_says(&world.rows("old new --intersect").1, "subject has: `renamed.jsonl`, `add_one`");
    std::fs::remove_file(world.path("new/model/renamed.jsonl")).unwrap();
    assert_says(&world.rows("old old").1, "totals have tasks without a samples file: `add_one`");
    let totals = world.path("new/model/results_2026-01-31T17-00-00.000001.json");
    std::fs::rename(&totals, totals.to_str().unwrap().replace("results_", "mine_")).unwrap();
    assert_says(&world.rows("old new --task yes_no").1, "The means equal");
    world.refuses("old new --task none", "there is no task `none`; the tasks are `text`, `yes_no`");
    for task in ["text", "yes_no"] {
        std::fs::remove_file(world.path(&samples("old", task))).unwrap();
    }
    world.refuses("old new", "lm-eval wrote only totals here");
}

#[test]
fn inspect_averages_epochs_and_names_errors_in_each_of_its_forms() {
    let (world, [right, wrong, error]) = (World::new(), [json!("C"), json!("I"), json!(null)]);
    let pair = |one: &Value, other: &Value| [one.clone(), other.clone()];
    let old = inspect(
        "old",
        &[
            &pair(&right, &right),
            &pair(&right, &wrong),
            &pair(&right, &right),
            &pair(&wrong, &wrong),
        ],
        0.625,
    );
    // The tool leaves item 3 out, and counts item 1 as a whole one: (1 + 0.5 + 0) / 3, not 2 / 5.
    let mut new = inspect(
        "new",
        &[
            &pair(&error, &right),
            &pair(&wrong, &right),
            &pair(&error, &error),
            &pair(&wrong, &wrong),
        ],
        0.5,
    );
    new["samples"].as_array_mut().unwrap().reverse();
    new["eval"]["config"]["epochs_reducer"] = json!(["mean"]);
    for (side, log) in [("old", &old), ("new", &new)] {
        world.write(&format!("{side}.json"), format!("{log:#}"));
        world.inspect_archive(&format!("{side}.eval"), log, Zstd);
        world.inspect_archive(&format!("{side}.zip"), log, Deflated);
    }
    for sides in ["old.json new.json", "old.eval new.zip", "old.zip new.eval"] {
        let (rows, report) = world.rows(&format!("{sides} --margin 100"));
        assert_eq!(rows, ["quiz match 4 0.2500 0.2500"]);
        assert!(report.starts_with("INCONCLUSIVE"));
        assert_says(&report, "The subject has errors in 2 records (`1`, `3`). They block a pass");
        assert_says(
            &report,
            "`match` 0.625 → 0.5. The means here differ, because they leave out the 2 records with an error",
        );
        assert_eq!(
            world.rows(&format!("{sides} --on-error drop")).0,
            ["quiz match 3 0.5000 0.5000"]
        );
        assert_eq!(
            world.rows(&format!("{sides} --on-error zero")).0,
            ["quiz match 4 0.6250 0.2500"]
        );
    }
    assert_says(&world.rows("old.json old.eval").1, "The means equal those that Inspect reported.");
    assert_eq!(
        world.rows("old.json new.eval --limit 2 --on-error drop").0,
        ["quiz match 2 0.7500 0.7500"]
    );
    world.edit("old.json", |log| {
        log["results"]["scores"][0] = json!({"name": "match", "scorer": "match", "reducer": "mine", "metrics": {"mean": {"value": 0.75}}});
    });
    world.edit("new.json", |log| log["plan"]["config"] = json!({"max_tokens": 5}));
    assert_says(&world.rows("old.json new.json").1, "set up differently, in `max_tokens`");
    assert_says(
        &world.rows("old.json old.json").1,
        "because the tool's figure is no mean, but `mine`",
    );
}

#[test]
fn inspect_scores_ids_and_inputs_may_have_any_form_that_it_allows() {
    let world = World::new();
    let values = [
        json!("P"),
        json!("N"),
        json!(true),
        json!("no"),
        json!("True"),
        json!("0.25"),
        json!(1),
        json!("bare NaN"),
        json!("C"),
    ];
    let mut log = inspect("model", &values.each_ref().map(std::slice::from_ref), 0.0);
    for (at, sample) in log["samples"].as_array_mut().unwrap().iter_mut().enumerate() {
        (sample["id"], sample["target"]) = (json!(format!("q{at}")), json!(["yes", "y"]));
        sample["scores"]["parts"] = json!({"value": {"style": 0.5}});
        sample["scores"]["list"] = json!({"value": [1, 2]});
    }
    // `score_on_error` gives a sample both.
    log["samples"][8]["error"] = json!({"message": "too slow"});
    for side in ["old", "new"] {
        for sample in log["samples"].as_array_mut().unwrap() {
            sample["input"] = json!([{"id": side, "role": "user", "content": [{"type": "text", "text": "Well?"}]}]);
        }
        world.inspect_archive(&format!("{side}.eval"), &log, Zstd);
    }
    let (rows, report) = world.rows("old.eval new.eval");
    assert_eq!(rows, ["quiz match 9 0.5357 0.5357", "quiz parts/style 9 0.5000 0.5000"]);
    assert_says(&report, "errors in 2 records (`q7`, `q8`)");
    assert_says(&report, "`list` is left out, since the records have no number for it");
    assert_eq!(world.json("out/baseline.json")["records"][0]["input"], "user: Well?");

    // Of two members with one name, the last counts.
    let mut log = inspect("model", &[&[json!("I"), json!("C")]], 1.0);
    log["results"]["total_samples"] = json!(1);
    world.inspect_archive("twice.eval", &log, Deflated);
    let bytes = std::fs::read(world.path("twice.eval")).unwrap();
    let renamed = (0..bytes.len())
        .map(|at| if bytes[..=at].ends_with(b"_epoch_2") { b'1' } else { bytes[at] });
    world.write("twice.eval", renamed.collect::<Vec<_>>());
    assert_eq!(world.rows("twice.eval twice.eval").0, ["quiz match 1 1.0000 1.0000"]);
}

#[test]
fn a_log_that_is_cut_short_or_inflates_too_far_is_refused_by_name() {
    let (world, mut log) = (World::new(), inspect("model", &[&[json!("C")], &[json!("I")]], 0.5));
    world.inspect_archive("sound.eval", &log, Zstd);
    let (archive, text) = (std::fs::read(world.path("sound.eval")).unwrap(), log.to_string());
    let stating = |size: u32| {
        let entry = archive.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
        [&archive[..entry + 24], &size.to_le_bytes(), &archive[entry + 28..]].concat()
    };
    let promptfoo = promptfoo(&[("model", "PP")], 1).to_string();
    let nested = text.replace("[{\"event\"", &"[".repeat(200));
    for (name, bytes, message) in [
        ("cut.eval", &archive[..archive.len() / 2], "cut.eval: the log is truncated"),
        ("cut.json", &text.as_bytes()[..text.len() - 30], "cut.json: the log is truncated"),
        (
            "cut.json",
            &promptfoo.as_bytes()[..promptfoo.len() - 99],
            "cut.json: the log is truncated",
        ),
        (
            "big.eval",
            &stating(300 << 20),
            "big.eval: header.json, once inflated: larger than the limit of 256 MiB",
        ),
        ("liar.eval", &stating(10), "liar.eval: header.json: "),
        ("deep.json", nested.as_bytes(), "deep.json: it is nested more than 120 deep"),
    ] {
        world.write(name, bytes);
        world.refuses(&format!("sound.eval {name}"), message);
    }
    log["samples"].as_array_mut().unwrap().pop();
    for (status, message) in [
        ("success", "it has 1 of 2 samples"),
        ("started", "has not finished"),
        ("error", "ended as `error`"),
    ] {
        log["status"] = json!(status);
        world.inspect_archive("partial.eval", &log, Deflated);
        world.refuses("sound.eval partial.eval", message);
    }
}

#[test]
fn long_texts_keep_their_end_and_their_digest_and_are_still_compared_whole() {
    let (world, mut log) = (World::new(), inspect("model", &[&[json!("C")], &[json!("I")]], 0.5));
    let long = format!("{}The end.", "é".repeat(7 << 20));
    log["samples"][1]["input"] = json!(long);
    world.write("old.json", log.to_string());
    world.rows("old.json old.json");
    let records = world.json("out/baseline.json")["records"].take();
    assert_eq!(records[0]["input"], "Question 0");
    assert!(long.ends_with(records[1]["input"]["end"].as_str().unwrap()));
    assert_eq!(records[1]["input"]["sha256"], pairproof_canon::Digest::of(&long).hex());
    world.write("new.json", log.to_string().replacen('é', "è", 1));
    world.refuses("old.json new.json", "the prompt is");
}

#[test]
fn promptfoo_tells_errors_from_failures_and_pairs_by_what_a_test_says() {
    let world = World::new();
    let mut new = promptfoo(&[("new", "PHFEP")], 1);
    new["results"]["results"].as_array_mut().unwrap().reverse();
    world.write("old.json", promptfoo(&[("old", "PPPPF")], 1).to_string());
    world.write("new.json", new.to_string());
    let (rows, report) = world.rows("old.json new.json");
    assert_eq!(
        rows,
        [
            "default success 5 0.7500 0.5000",
            "default score 5 0.7500 0.6250",
            "default exact 5 0.7500 0.5000"
        ]
    );
    assert_says(&report, "The subject has errors in 1 record (");
    assert_says(
        &report,
        "promptfoo reported `success` 0.8 → 0.4, `score` 0.8 → 0.5, `exact` 0.8 → 0.5.",
    );
    let record = world.json("out/baseline.json")["records"][1].take();
    assert_eq!(json!([record["input"], record["expected"]]), json!(["Q: 1", "equals a1"]));

    // It counts an error as a failed test, but leaves it out of a named score.
    let (_, report) = world.rows("old.json new.json --on-error zero");
    assert_says(&report, "The means of `success`, `score` equal those that promptfoo reported.");
    assert_says(
        &report,
        "`exact` 0.8 → 0.5. The means here differ, because they count an error as 0.",
    );

    for file in ["old.json", "new.json"] {
        world.edit(file, |log| {
            for row in log["results"]["results"].as_array_mut().unwrap() {
                row["testCase"]["description"] =
                    json!(format!("test {}", row["vars"]["q"].as_u64().unwrap().min(3)));
                if row["vars"]["q"] == 0 {
                    row["namedScores"]["rare"] = json!(1);
                }
            }
        });
    }
    let (_, report) = world.rows("old.json new.json");
    assert_says(&report, "errors in 1 record (`test 3 #");
    assert_says(&report, "`rare` is left out, since only some records have it");
    assert_eq!(world.rows("old.json new.json --metric rare").0, ["default rare 1 1.0000 1.0000"]);
    world.replace("new.json", "\"answer\":\"a1\"", "\"answer\":\"b1\"");
    world.refuses("old.json new.json", "the expected answer is `equals a1` here, and `equals b1`");
}

#[test]
fn one_promptfoo_file_holds_both_sides_and_its_repeats_are_one_record() {
    let world = World::new();
    world.write("both.json", promptfoo(&[("old", "PPF"), ("new", "FPP")], 2).to_string());
    for sides in ["both.json", "both.json both.json"] {
        let (rows, report) = world.rows(sides);
        assert_eq!(rows[0], "default success 3 0.6667 0.6667");
        assert_says(&report, "1 lost, 1 gained, 1 unchanged");
        assert_says(&report, "baseline   old\n  subject    new");
        assert_says(&report, "The means equal those that promptfoo reported.");
    }
    world.write("three.json", promptfoo(&[("a", "PP"), ("b", "FF"), ("c", "PF")], 1).to_string());
    world.refuses("three.json", "its providers are `a`, `b`, `c`");
    assert_eq!(
        world.rows("three.json --baseline-provider c --subject-provider a").0[0],
        "default success 2 0.5000 1.0000"
    );
    world.refuses("both.json --subject-provider old", "both sides are the same provider");
    world.write("same.json", promptfoo(&[("a", "PP"), ("a", "FF")], 1).to_string());
    world.refuses("same.json same.json", "two of its providers are called `a`");
    world.write("one.json", promptfoo(&[("a", "PP")], 1).to_string());
    world.refuses("one.json", "only a promptfoo file with two providers holds both sides");
}
