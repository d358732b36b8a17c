//! The shapes that data comes in, and what a model is then given.

use serde_json::{Value, json};

use crate::support::provider::{HONEST, MODELS};
use crate::support::{Output, World};

impl World {
    /// Each record's input and expected value.
    fn asked(&self, data: &str) -> (Output, Value) {
        let (output, [records, _]) = self.compared(&format!("{MODELS} --data {data}"));
        (output, records.iter().map(|it| json!([it["input"], it["expected"]])).collect())
    }
}

fn turns(keys: [&str; 2], turns: &[(&str, &str)]) -> Value {
    turns.iter().map(|(role, text)| json!({keys[0]: role, keys[1]: text})).collect()
}

fn chat(spoken: &[(&str, &str)]) -> Value {
    turns(["role", "content"], spoken)
}

#[test]
fn the_last_reply_of_a_conversation_is_scored_after_the_turns_before_it() {
    let world = World::with_provider(HONEST);
    let spoken = [
        ("system", "Be kind."),
        ("user", "Hi"),
        ("assistant", "Hello"),
        ("user", "1+1?"),
        ("assistant", "2"),
    ];
    let expected = json!([[chat(&spoken[..4]), "2"]]);
    world.write_lines("openai.jsonl", [json!({"messages": chat(&spoken)})]);
    let (output, asked) = world.asked("openai.jsonl");
    assert_eq!(asked, expected);
    assert!(
        output.stderr.contains("  system     \"Be kind.\"\n  user       \"Hi\"\n"),
        "{}",
        output.stderr
    );

    let renamed = spoken.map(|(role, text)| {
        (
            match role {
                "user" => "human",
                "assistant" => "gpt",
                _ => role,
            },
            text,
        )
    });
    world.write(
        "sharegpt.json",
        json!([{"conversations": turns(["from", "value"], &renamed)}]).to_string(),
    );
    assert_eq!(world.asked("sharegpt.json").1, expected);

    world.write_lines(
        "tools.jsonl",
        [json!({"messages": chat(&[("user", "Hi"), ("tool", "{}"), ("assistant", "2")])})],
    );
    world
        .run(&format!("compare {MODELS} --data tools.jsonl"))
        .fails(2, "its provider `script` does not pass tools to the chat template");
}

#[test]
fn no_turn_or_answer_of_a_conversation_is_passed_over_silently() {
    let world = World::with_provider(HONEST);
    let spoken = [("user", "Hi"), ("assistant", "Hello"), ("user", "1+1?")];
    let compare = || world.run(&format!("compare {MODELS} --data d.jsonl"));
    world.write_lines("d.jsonl", [json!({"messages": chat(&spoken[..2]), "expected": "Hey"})]);
    compare()
        .fails(2, "the assistant's last turn and the column `expected` could each be the answer");
    assert_eq!(world.asked("d.jsonl --expected-field expected").1, json!([["Hi", "Hey"]]));
    assert_eq!(world.asked("d.jsonl --expected-field messages").1, json!([["Hi", "Hello"]]));

    world.write_lines("d.jsonl", [json!({"messages": chat(&spoken)})]);
    compare().fails(2, "  user       \"1+1?\"\n  The baseline writes the answer.");
    world.write_lines("d.jsonl", [2, 3].map(|count| json!({"messages": chat(&spoken[..count])})));
    compare().fails(8, "In 1 conversation, the user's last turn has no answer");
}

#[test]
fn an_instruction_and_its_input_are_the_prompt() {
    let world = World::with_provider(HONEST);
    let rows = json!([
        {"instruction": "Name a colour.", "input": "", "output": "Red."},
        {"instruction": "Translate.", "input": "rot", "output": "red"},
    ]);
    world.write("alpaca.json", rows.to_string());
    assert_eq!(
        world.asked("alpaca.json").1,
        json!([["Name a colour.\n", "Red."], ["Translate.\n\nrot\n", "red"]])
    );

    let warnings = world.asked("alpaca.json --input-field input").0.stderr;
    for warning in ["The column `instruction` is not used", "The prompt is empty in 1 of 2 records"]
    {
        assert!(warnings.contains(warning), "{warnings}");
    }
}

#[test]
fn a_system_column_is_the_system_turn_or_else_is_warned_of() {
    let world = World::with_provider(HONEST);
    world.write("d.csv", "system,prompt,expected\nBe kind.,Hi,Hello\n");
    let asked = |system| json!([[chat(&[("system", system), ("user", "Hi")]), "Hello"]]);
    assert_eq!(world.asked("d.csv --chat").1, asked("Be kind."));
    assert_eq!(world.asked("d.csv --system Rhyme.").1, asked("Rhyme."));
    assert!(world.asked("d.csv").0.stderr.contains("The column `system` is not used"));
}

#[test]
fn plain_text_is_scored_after_its_first_word() {
    let world = World::with_provider(HONEST);
    world.write("notes.txt", "Owls, bats, and moths fly at night.\r\nLarks, it seems, do not.\r\n");
    assert_eq!(
        world.asked("notes.txt").1,
        json!([["Owls,", " bats, and moths fly at night.\nLarks, it seems, do not."]])
    );
    world.write_lines(
        "notes.jsonl",
        ["Owls fly.", "Cats do not."].map(|text| json!({"text": text})),
    );
    world.write("joined.yaml", "tasks: [{name: a, data: notes.jsonl, layout: {join: true}}]");
    assert_eq!(
        world.asked("notes.jsonl --suite joined.yaml").1,
        json!([["Owls", " fly.\nCats do not."]])
    );
    assert_eq!(world.asked("notes.jsonl").1, json!([["Owls", " fly."], ["Cats", " do not."]]));
}

#[test]
fn a_documents_passages_are_a_cluster_only_among_enough_documents() {
    let world = World::with_provider(HONEST);
    for (documents, units) in [(3, 6), (30, 30)] {
        let document =
            |at| json!({"text": String::from_iter((0..200).map(|word| format!("w{at}x{word} ")))});
        world.write_lines("long.jsonl", (0..documents).map(document));
        let (output, asked) = world.asked("long.jsonl --json");
        assert_eq!(asked.as_array().unwrap().len(), 2 * documents);
        assert_eq!(output.json()["rows"][0]["units"], units);
    }
}

#[test]
fn a_template_reaches_nested_fields() {
    let world = World::with_provider(HONEST);
    world.write_lines(
        "d.jsonl",
        [json!({"id": 1, "item": {"ask": "Why?"}, "answers": {"text": ["So.", "No."]}})],
    );
    assert_eq!(
        world.asked("d.jsonl --prompt Q:{item.ask} --target {answers.text.1}").1,
        json!([["Q:Why?", "No."]])
    );
}

#[test]
fn a_missing_header_and_missing_answers_are_named() {
    let world = World::with_provider(HONEST);
    let refuses = |text: &str, message| {
        world.write("d.csv", text);
        world.run(&format!("compare {MODELS} --data d.csv --metric nll")).fails(2, message);
    };
    refuses(
        "Which one flies?,cat,owl,1\nWhich one purrs?,cat,owl,0\n",
        "the header seems to be missing",
    );
    refuses("id,prompt\n1,Hi\n", "these are prompts without answers");
}

#[test]
#[cfg(feature = "builtin")]
fn a_template_option_reaches_the_chat_template() {
    let world = World::new();
    world.random_model("model", 1);
    let template = "{{ messages[0].content }}{% if enable_thinking is false %}!{% endif %}";
    world.edit("model/tokenizer_config.json", |it| it["chat_template"] = template.into());
    world.write("d.csv", "prompt,expected\nHi,there\n");
    let compare = |flags: &str| world.run(&format!("compare model model --data d.csv {flags}"));
    compare("--chat").fails(8, "prompt     \"Hi\"");
    let off = compare("--chat --template-option enable_thinking=false --out off")
        .fails(8, "prompt     \"Hi!\"");
    assert!(!off.stderr.contains("has no variable"));
    let likelihood = |out: &str| {
        world.json(&format!("{out}/baseline.json"))["records"][0]["likelihood"]["logprob_sum"]
            .clone()
    };
    assert_ne!(likelihood("off"), likelihood("pairproof-out"));
    compare("--chat --template-option thinking=false").fails(8, "has no variable `thinking`");
    compare("--template-option enable_thinking=false").fails(2, "no prompt goes through it");
}

#[test]
fn a_provider_that_passes_over_template_options_is_refused() {
    let compare = format!(
        "compare {MODELS} --data data.jsonl --chat --template-option enable_thinking=false"
    );
    World::with_provider(HONEST).run(&compare).fails(2, "does not pass `--template-option`");
}
