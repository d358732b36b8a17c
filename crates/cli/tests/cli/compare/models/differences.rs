//! What a subject's files have lost although no record exercises it.

use serde_json::{Value, json};

use crate::compare::results::logs::assert_says;
use crate::support::World;
use crate::support::model::token;

const SIDES: &str = "old new --data d.jsonl";
const TEMPLATE: &str = "{{ bos_token }}{% for it in messages %}{{ it.role }}:{{ it.content }}</s>{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}";

/// Two copies of one chat model, and plain texts that go through no template.
fn world() -> World {
    let world = World::new();
    for side in ["old", "new"] {
        world.random_model(side, 1);
        set_template(&world, side, TEMPLATE);
        world.write(&format!("{side}/generation_config.json"), r#"{"temperature": 0.6}"#);
    }
    let row = |at: usize| json!({"prompt": format!("No. {at}:"), "expected": " swer swer swer"});
    world.write_lines("d.jsonl", (0..40).map(row));
    world
}

fn set_template(world: &World, side: &str, template: &str) {
    world
        .edit(&format!("{side}/tokenizer_config.json"), |it| it["chat_template"] = json!(template));
}

fn set_end(world: &World, side: &str, end: &str) {
    world.edit(&format!("{side}/config.json"), |it| it["eos_token_id"] = json!(token(end)));
    world.edit(&format!("{side}/tokenizer_config.json"), |it| it["eos_token"] = json!(end));
}

/// The comparison is a regression for this one reason, until the signer and the reviewer both accept it.
#[track_caller]
fn assert_fault(world: &World, kind: &str, finding: &str) {
    assert_blocked(world, ("", 7), kind, finding);
}

/// With these flags, the comparison exits with this status until both accept the difference.
#[track_caller]
fn assert_blocked(world: &World, (flags, status): (&str, i32), kind: &str, finding: &str) {
    let shown = world.shows(&format!("{SIDES} {flags}"), status);
    assert_says(shown.lines().next().unwrap(), finding);
    let other = if kind == "context" { "ending" } else { "context" };
    world.shows(&format!("{SIDES} {flags} --allow {other}"), status);
    assert_says(&world.shows(&format!("{SIDES} {flags} --allow {kind}"), 0), "The signer accepted");

    let anchors = "anchors out --signer out/signer.pub --out trust";
    world.run(anchors).fails(2, &format!("--allow {kind}"));
    world.run(&format!("{anchors} --allow {kind}")).exits(0);
    world.run("verify out --trust-profile trust --receipt r.json").fails(0, finding);
}

#[test]
fn a_template_that_renders_other_turns_blocks_and_one_that_is_spelled_otherwise_does_not() {
    let world = world();
    set_template(
        &world,
        "new",
        &TEMPLATE.replace("it.role", "it['role']").replace("{% for", "{#- new -#}{% for"),
    );
    world.shows(SIDES, 0);
    set_template(&world, "new", &TEMPLATE.replace("{{ it.role }}:", "[{{ it.role }}] "));
    assert_fault(&world, "template", "The subject's chat template renders");
    // A tuned model may have a template of its own, but these records do not show what it does.
    let tuned = format!("{SIDES} --change tuned");
    assert_says(&world.shows(&tuned, 8), "INCONCLUSIVE  The subject's chat template renders");
}

#[test]
fn a_sides_own_template_options_excuse_only_what_one_template_renders() {
    let (world, template) = (world(), format!("{{{{ mood }}}}{TEMPLATE}"));
    let row = |at: usize| json!({"prompt": format!("No. {at}:"), "expected": "a"});
    world.write_lines("d.jsonl", (0..4).map(row));
    set_template(&world, "old", &template);
    let differences = |own: &str| {
        set_template(&world, "new", own);
        let flags = format!("{SIDES} --chat --metric nll --subject-template-option mood=a --json");
        let found = world.compared(&flags).0.json()["differences"].as_array().unwrap().clone();
        Value::from_iter(found.into_iter().filter(|it| it["kind"] == "template"))
    };
    assert_eq!(differences(&template), json!([]));
    let other = differences(&template.replace("{{ it.role }}:", "[{{ it.role }}] "));
    assert_says(other[0]["summary"].as_str().unwrap(), "has another chat template");
    assert_eq!(other[0]["fault"], false);
    let lossy = differences(&template.replace("in messages", "in messages if it.role != 'system'"));
    assert_says(lossy[0]["summary"].as_str().unwrap(), "leaves out the system prompt");
}

#[test]
fn a_lost_template_blocks_and_a_base_model_that_became_a_chat_model_has_lost_nothing() {
    let world = world();
    world.edit("new/tokenizer_config.json", |it| it["chat_template"] = Value::Null);
    assert_fault(&world, "template", "The subject has no chat template");
    world.write("new/generation_config.json", "{}");
    world.shows("new old --data d.jsonl", 0);
}

#[test]
fn end_tokens_that_lack_the_end_of_the_turn_block() {
    let world = world();
    set_end(&world, "new", "#");
    assert_fault(&world, "ending", "The subject never ends its turn. Its end token is 3 (`#`)");
}

#[test]
fn weights_that_never_end_a_turn_block() {
    let world = world();
    for (side, sign) in [("old", 1.0), ("new", -1.0)] {
        let is_end = |row: usize, column: usize| row == token("</s>") && column == token(".");
        world.model(side, |name, row, column| match name {
            "model.embed_tokens" => f32::from(row == column),
            "model.norm" => 1.0,
            "lm_head" => sign * f32::from(is_end(row, column)),
            _ => 0.0,
        });
        set_template(&world, side, TEMPLATE);
    }
    assert_fault(&world, "ending", "The subject does not end its turn");

    // A chat's own score sees it too, since its answer includes the end of the turn.
    let row = |at: usize| json!({"prompt": format!("No. {at}:"), "expected": "Yes."});
    world.write_lines("d.jsonl", (0..40).map(row));
    for metric in ["nll", "kl"] {
        world.shows(&format!("{SIDES} --chat --metric {metric} --allow ending"), 7);
    }
}

#[test]
fn a_context_that_shrank_blocks_and_one_that_grew_does_not() {
    let world = world();
    world.edit("new/config.json", |it| it["max_position_embeddings"] = json!(512));
    assert_fault(&world, "context", "context is 512 tokens, and the baseline's 1,024");
    world.shows("new old --data d.jsonl", 0);
}

#[test]
fn other_or_lost_defaults_for_sampling_are_a_fault_of_a_copy() {
    let world = world();
    let same =
        json!({"temperature": 0.6, "transformers_version": "5", "top_p": 1, "pad_token_id": 3});
    world.write("new/generation_config.json", format!("\u{feff}{same}"));
    world.shows(SIDES, 0);
    std::fs::remove_file(world.path("new/generation_config.json")).unwrap();
    assert_says(&world.shows(SIDES, 7), "`temperature` is unset and was 0.6");
    world.write("new/generation_config.json", r#"{"temperature": 1.5}"#);
    assert_fault(&world, "sampling", "`temperature` is 1.5 and was 0.6");
}

#[test]
fn lost_merges_block_under_kl_although_the_weights_are_equal() {
    let world = world();
    world.edit("new/tokenizer.json", |it| it["model"]["merges"] = json!([]));
    assert_blocked(&world, ("--metric kl", 8), "tokenizer", "into other tokens");
}

#[test]
fn one_path_twice_blocks() {
    let world = world();
    assert_says(&world.shows("old ./old/ --data d.jsonl", 8), "compared with itself");
    world.shows("old old --data d.jsonl --allow model", 0);
    world.shows(SIDES, 0);
}
