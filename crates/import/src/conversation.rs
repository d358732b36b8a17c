//! Conversations, as OpenAI's `messages` and ShareGPT's `conversations` hold them.

use pairproof_canon::json::Value;
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, bail, ensure, error};

pub(crate) const COLUMNS: [&str; 3] = ["messages", "conversations", "conversation"];

const ONLY_TEXT: &str =
    "only text by the system, the user and the assistant is scored: remove this row";

/// Who speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The system prompt's author.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// Who speaks.
    pub role: Role,
    /// What is said.
    pub content: String,
}

/// Whether a value is a list of turns.
pub(crate) fn is_conversation(value: &Value) -> bool {
    matches!(value, Value::Array(turns) if turns.first().and_then(speaker).is_some())
}

pub(crate) fn turns(value: &Value) -> Result<Vec<Turn>> {
    let Value::Array(turns) = value else {
        bail!(
            "it holds {}, and no list of turns", value.kind();
            hint: r#"write JSON such as [{{"role": "user", "content": "Hello"}}]"#
        );
    };
    (1..).zip(turns).map(|(number, it)| turn(it).within(format_args!("turn {number}"))).collect()
}

fn turn(turn: &Value) -> Result<Turn> {
    let name = speaker(turn).ok_or_else(|| error!("it has no `role` or `from`"))?;
    let role = match &*name.trim().to_lowercase() {
        "system" | "developer" => Role::System,
        "user" | "human" => Role::User,
        "assistant" | "gpt" | "chatgpt" | "model" | "bot" => Role::Assistant,
        _ => bail!("its role is {}", quoted(name); hint: "{ONLY_TEXT}"),
    };
    let calls = ["tool_calls", "function_call"].into_iter().filter_map(|key| filled(turn, key));
    ensure!(calls.count() == 0, "it calls a tool"; hint: "{ONLY_TEXT}");
    let offers = ["tools", "functions"].into_iter().filter_map(|key| filled(turn, key));
    ensure!(offers.count() == 0, "it offers tools"; hint: "{ONLY_TEXT}");
    let content = match filled(turn, "content").or(filled(turn, "value")) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(parts)) => {
            let texts = parts.iter().map(|part| part.get("text")?.as_str());
            let text: Option<String> = texts.collect();
            text.ok_or_else(|| error!("a part of it is not text"; hint: "{ONLY_TEXT}"))?
        }
        Some(other) => bail!("it holds {}, not text", other.kind(); hint: "put it in quotes"),
        None => bail!("it has no `content` or `value`"),
    };
    Ok(Turn { role, content })
}

fn speaker(turn: &Value) -> Option<&str> {
    filled(turn, "role").or(filled(turn, "from"))?.as_str()
}

/// Parquet gives every turn the keys of all turns, and fills them with null or an empty list.
fn filled<'a>(turn: &'a Value, key: &str) -> Option<&'a Value> {
    turn.get(key).filter(|value| **value != Value::Null && **value != Value::Array(Vec::new()))
}
