//! `compare` with the embedded provider, and the faults that other evaluators are known for.

use serde_json::{Value, json};

use crate::support::{Output, World};

fn world(records: &[(&str, &str)]) -> World {
    let world = World::new();
    world.random_model("old", 1);
    world.random_model("new", 2);
    let line = |(prompt, expected): &(&str, &str)| {
        format!("{}\n", json!({"prompt": prompt, "expected": expected}))
    };
    world.write("data.jsonl", records.iter().map(line).collect::<String>());
    world
}

impl World {
    /// Compares `old` with itself, and returns one part of each of its records.
    fn results(&self, flags: &str, pointer: &str) -> Vec<Value> {
        let (output, [records, _]) = self.compared(&format!("old old --data data.jsonl {flags}"));
        assert!(matches!(output.status, 0 | 8), "{}", output.stderr);
        records.iter().map(|it| it.pointer(pointer).unwrap().clone()).collect()
    }

    fn compare(&self, flags: &str) -> Output {
        self.run(&format!("compare old new --data data.jsonl --out out {flags}"))
    }
}

#[test]
fn a_target_is_tokenized_apart_from_its_prompt() {
    // Together, `Answer` is `A`, `n`, `swer`: no more tokens than `Ans` alone.
    let likelihood = &world(&[("Ans", "wer")]).results("", "/likelihood")[0];
    assert_eq!(likelihood["token_count"], 3);
    assert!(likelihood["logprob_sum"].as_f64().unwrap() < -1.0);
}

#[test]
fn a_chat_template_that_begins_with_bos_gives_one_bos() {
    let world = world(&[("Hello", " you"), ("<s>Hello", " you")]);
    let [plain, chat] = ["", "--chat"].map(|flags| world.results(flags, "/likelihood/logprob_sum"));
    // A chat's answer ends with the token that ends its turn.
    let ended = self::world(&[("Hello", " you</s>")]).results("", "/likelihood/logprob_sum");
    assert_eq!([&chat[0], &plain[1]], [&ended[0], &plain[0]]);
    // A second BOS, which only the user's own text can add, does change the score.
    assert_ne!(chat[1], chat[0]);
}

#[test]
fn sides_that_differ_in_bos_or_template_are_pointed_out_before_the_run_and_in_the_report() {
    for (flags, warning) in [
        (
            "",
            "The sides differ in BOS handling: prompts begin with `<s>` for the baseline and none",
        ),
        ("--chat", "The subject's chat template renders"),
    ] {
        let world = world(&[("Hello", " you")]);
        world.edit("new/tokenizer.json", |tokenizer| tokenizer["post_processor"] = json!(null));
        world.replace("new/tokenizer_config.json", "{% endfor %}", "{% endfor %}:");
        let stderr = world.compare(flags).stderr;
        assert!(stderr.find(warning).unwrap() < stderr.find("Scoring").unwrap(), "{stderr}");
        assert!(world.run("report out/evidence").stdout.contains(warning));
        assert!(world.read("out/report.html").contains(&warning[14..30]));
    }
    assert!(!world(&[("Hello", " you")]).compare("--chat").stderr.contains("differ"));
}

#[test]
fn a_token_that_only_the_tokenizers_settings_add_is_one_token() {
    let world = world(&[("Hello", "<turn>")]);
    world.add_token_in_settings("old");
    assert_eq!(world.results("", "/likelihood/token_count"), [1]);
}

#[test]
fn a_flag_gives_both_sides_the_same_bos() {
    let world = world(&[("Hello", " you")]);
    world.copy(&world.path("old"), "new");
    world.edit("new/tokenizer.json", |tokenizer| tokenizer["post_processor"] = json!(null));
    let sums = |flags: &str| {
        let (output, sides) = world.compared(&format!("old new --data data.jsonl {flags}"));
        assert_eq!(output.stderr.contains("`--bos always`"), flags.is_empty(), "{}", output.stderr);
        sides.map(|records| records[0]["likelihood"]["logprob_sum"].as_f64().unwrap())
    };
    let [with, without] = sums("");
    assert_ne!(with, without);
    assert_eq!([sums("--bos always"), sums("--bos never")], [[with; 2], [without; 2]]);

    world.write("new/tokenizer_config.json", "{}");
    world.run("compare old new --bos always").fails(2, "its tokenizer names no BOS token");
    world.set_provider("");
    world.run("compare old new --bos never --provider script").fails(2, "does not apply `--bos`");
}

#[test]
fn a_template_that_asks_for_the_date_gets_the_same_on_any_day() {
    let world = world(&[("Hello", " you")]);
    world.write("old/chat_template.jinja", "{{ strftime_now('%d %b %Y') }}");
    world.compare("--chat").fails(8, "\"26 Jul 2024\"");
}

#[test]
fn a_difference_in_tokenization_is_counted_before_the_run_and_in_the_report() {
    let world = world(&[("Hello", " you"), ("An", "swer"), ("swan", "!")]);
    assert!(!world.compared("old new --data data.jsonl").0.stderr.contains("tokenization"));
    world.edit("new/tokenizer.json", |tokenizer| tokenizer["model"]["merges"] = json!([]));
    let warning = "the tokenization differs from the baseline's in 2 of 3 records, first in `record/00000001`";
    let stderr = world.compared("old new --data data.jsonl").0.stderr;
    assert!(stderr.find(warning).unwrap() < stderr.find("Scoring").unwrap(), "{stderr}");
    assert!(world.run("report out/evidence").stdout.contains(warning));
}

#[test]
fn a_prompt_too_long_for_one_side_names_the_record_before_anything_is_scored() {
    let world = world(&[("short", "!"), ("rather longer", "!")]);
    world.edit("new/config.json", |config| config["max_position_embeddings"] = json!(14));
    let message = "subject (new): record `record/00000001`: too long: the prompt (14 tokens) and the \
                   expected text (1) exceed the model's context of 14";
    assert!(!world.compare("").fails(2, message).stderr.contains("Scoring"));
    world
        .compare("--metric exact_match --max-tokens 9")
        .fails(2, "record `record/00000000`: too long");
    assert!(!world.path("out").exists());
}

#[test]
fn a_result_does_not_depend_on_threads_or_on_the_other_records() {
    let prompts: Vec<String> =
        (0..70).map(|at| format!("{} {}", "shared ".repeat(at % 5 * 20), at * 37)).collect();
    let records: Vec<_> = prompts.iter().map(|prompt| (&**prompt, " and so on")).collect();
    for (flags, pointer) in [
        ("", "/likelihood/logprob_sum"),
        ("--precision bf16", "/likelihood/logprob_sum"),
        ("--metric token_f1 --max-tokens 12", "/output"),
    ] {
        let together = world(&records).results(&format!("{flags} --threads 3"), pointer);
        assert_ne!(together[3], together[44]);
        assert_eq!(world(&records).results(&format!("{flags} --threads 1"), pointer), together);
        for at in [3, 44] {
            assert_eq!(world(&records[at..=at]).results(flags, pointer), together[at..=at]);
        }
    }
}

#[test]
fn bf16_rounds_a_little_and_is_signed_and_stored_apart() {
    let world = world(&[("Hello", " you and so on")]);
    let [exact, rounded] = ["f32", "bf16"].map(|precision| {
        world.run(&format!(
            "compare old new --data data.jsonl --out {precision} --precision {precision}"
        ));
        let record = &world.json(&format!("{precision}/subject.json"))["records"][0];
        assert_eq!(record["context"]["pairproof"]["settings"]["compute_dtype"], precision);
        record["likelihood"]["logprob_sum"].as_f64().unwrap()
    });
    assert!((1e-5..0.05).contains(&(exact - rounded).abs()), "{exact}, {rounded}");
}

#[test]
fn generation_ends_at_a_stop_string_or_the_end_token_but_not_inside_reasoning() {
    let world = world(&[("Q?", "42")]);
    world.scripted_model(
        "old",
        &["?", "<think>", ".", "</think>", "\n", "4", "2", ";", "!", "</s>"],
    );
    let output =
        |flags: &str| world.results(&format!("--metric token_f1 {flags}"), "/output").remove(0);
    assert_eq!(output(""), "42;!");
    assert_eq!(output(r"--stop . --stop \n --stop ;"), "42");
    assert_eq!(world.json("out/baseline.json")["records"][0]["context"]["thinking"], ".");
    assert_eq!(output("--max-tokens 5"), "4");
    assert!(
        world
            .run("report out/evidence")
            .stdout
            .contains("The baseline was cut off in 1 of 1 answers")
    );
}

#[test]
fn a_broken_model_is_named_and_leaves_nothing() {
    let weights = |world: &World, change: fn(&mut Vec<u8>)| {
        let mut bytes = std::fs::read(world.path("new/model.safetensors")).unwrap();
        change(&mut bytes);
        world.write("new/model.safetensors", bytes);
    };
    let config = |world: &World, key: &str, value: Value| {
        world.edit("new/config.json", |it| it[key] = value)
    };
    type Damage<'a> = &'a dyn Fn(&World);
    let cases: [(Damage<'_>, &str); 9] = [
        (
            &|it| weights(it, |bytes| bytes.truncate(9000)),
            "model.safetensors is corrupt: it has 9000 bytes",
        ),
        (&|it| weights(it, |bytes| bytes[..8].fill(0xff)), "model.safetensors is corrupt"),
        (&|it| it.write("new/model.safetensors", "version https://git-lfs"), "Git LFS pointer"),
        (
            &|it| weights(it, |bytes| bytes.last_chunk_mut::<4>().unwrap().fill(0xff)),
            "is not a number",
        ),
        (
            &|it| config(it, "model_type", json!("mamba")),
            "the architecture `mamba` is not supported",
        ),
        (&|it| config(it, "num_hidden_layers", json!(1)), "that config.json does not account for"),
        (
            &|it| config(it, "intermediate_size", json!(21)),
            "has shape [104, 20], but config.json needs",
        ),
        (&|it| it.write("new/tokenizer.json", "{"), "subject (new): tokenizer.json: EOF"),
        (
            &|it| std::fs::remove_file(it.path("new/tokenizer.json")).unwrap(),
            "has no tokenizer.json",
        ),
    ];
    for (damage, message) in cases {
        let world = world(&[("Hello", " you")]);
        damage(&world);
        world.compare("--provider builtin").fails(2, message);
        assert!(!world.path("out").exists());
    }
}
