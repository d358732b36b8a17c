//! Models that reason before they answer, each in its own way.

use crate::support::World;

/// Each spells the reasoning `Add.` and the answer `four`. A model of this kind cannot say a token twice,
/// so some markers come once as a special token and once inside an ordinary one.
pub(crate) const DIALECTS: [&[&str]; 3] = [
    &[
        "<|channel|>",
        "analysis<|message|>",
        "Add.",
        "<|end|>",
        "<|start|>",
        "assistant",
        "<|channel|>final",
        "<|message|>",
        "four",
    ],
    &["[THINK]", "Add.", "[/THINK]", "four"],
    &["<|channel>", "thought\n", "Add.\n", "<channel|>", "four"],
];

fn world(pieces: &[&str]) -> World {
    let world = World::new();
    world.spelling_model("model", pieces);
    let row = |at: usize| serde_json::json!({"prompt": format!("{at}?"), "expected": "four"});
    world.write_lines("data.jsonl", (0..200).map(row));
    world
}

const COMPARE: &str = "model model --data data.jsonl --chat";

#[test]
fn what_follows_the_reasoning_is_the_answer() {
    for pieces in DIALECTS {
        let world = world(pieces);
        let (_, [records, _]) =
            world.compared(&format!("{COMPARE} --metric exact_match --stop . --limit 1"));
        let thinking = records[0]["context"]["thinking"].as_str().map(str::trim);
        assert_eq!(
            (thinking, records[0]["output"].as_str()),
            (Some("Add."), Some("four")),
            "{pieces:?}"
        );
        let (output, _) = world.compared(&format!("{COMPARE} --metric agreement --limit 5 --json"));
        assert_eq!(output.json()["rows"][0]["subject_mean"], 1.0, "{pieces:?}");
    }
}

#[test]
fn an_expected_answer_is_scored_in_the_final_channel() {
    let (_, [records, _]) =
        world(DIALECTS[0]).compared(&format!("{COMPARE} --metric nll --limit 1"));
    assert!(records[0]["likelihood"]["logprob_sum"].as_f64().unwrap() > -0.1, "{}", records[0]);
}

#[test]
fn reasoning_that_outlasts_the_limit_is_counted_and_is_no_pass() {
    let (output, _) =
        world(DIALECTS[0]).compared(&format!("{COMPARE} --metric exact_match --max-tokens 3"));
    let warning =
        "cut off in 200 of 200 answers. In 200 it was still reasoning, and gave no answer.";
    let text = output.exits(8).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains(warning) && text.contains("enable_thinking=false"), "{text}");
}
