//! Conversations, as OpenAI's `messages` and ShareGPT's `conversations` hold them.

use std::collections::VecDeque;

use pairproof_abi::Message;
use pairproof_canon::json::Value;
use pairproof_canon::text::quoted;
use pairproof_canon::{Context, Result, bail, error};

use crate::tools;

pub(crate) const COLUMNS: [&str; 3] = ["messages", "conversations", "conversation"];

const ONLY_TEXT: &str = "only text and tools are scored: remove this row";

/// Whether a value is a list of turns.
pub(crate) fn is_conversation(value: &Value) -> bool {
    matches!(value, Value::Array(turns) if turns.first().and_then(speaker).is_some())
}

pub(crate) fn turns(value: &Value) -> Result<Vec<Message>> {
    let Value::Array(turns) = value else {
        bail!(
            "it holds {}, and no list of turns", value.kind();
            hint: r#"write JSON such as [{{"role": "user", "content": "Hello"}}]"#
        );
    };
    let read = (1..).zip(turns).map(|(number, it)| turn(it).within(format_args!("turn {number}")));
    let mut turns = Vec::<Message>::new();
    for turn in read {
        let turn = turn?;
        match turns.last_mut() {
            // ShareGPT gives a call a turn of its own, after any text of the same reply.
            Some(last)
                if last.role == "assistant"
                    && turn.content.is_empty()
                    && !turn.tool_calls.is_empty() =>
            {
                last.tool_calls.extend(turn.tool_calls);
            }
            _ => turns.push(turn),
        }
    }
    link_results(&mut turns);
    Ok(turns)
}

fn turn(turn: &Value) -> Result<Message> {
    let name = speaker(turn).ok_or_else(|| error!("it has no `role` or `from`"))?;
    let said = filled(turn, "content").or(filled(turn, "value"));
    let role = match &*name.trim().to_lowercase() {
        "system" | "developer" => "system",
        "user" | "human" => "user",
        "assistant" | "gpt" | "chatgpt" | "model" | "bot" => "assistant",
        "tool" | "function" | "observation" | "ipython" | "tool_response" | "function_response" => {
            "tool"
        }
        "function_call" | "tool_call" => {
            let tool_calls = tools::calls(said.unwrap_or(&Value::Null))?;
            return Ok(Message { tool_calls, ..Message::new("assistant", "") });
        }
        _ => bail!("its role is {}", quoted(name); hint: "{ONLY_TEXT}"),
    };
    let calls = filled(turn, "tool_calls").or(filled(turn, "function_call"));
    let tool_calls = calls.map_or(Ok(Vec::new()), tools::calls)?;
    let content = match said {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Array(parts))
            if let Some(text) = parts.iter().map(|it| it.get("text")?.as_str()).collect() =>
        {
            text
        }
        Some(result) if role == "tool" => tools::in_usual_order(result)?,
        Some(Value::Array(_)) => bail!("a part of it is not text"; hint: "{ONLY_TEXT}"),
        Some(other) => bail!("it holds {}, not text", other.kind(); hint: "put it in quotes"),
        None if !tool_calls.is_empty() => String::new(),
        None => bail!("it has no `content` or `value`"),
    };
    let offers = tools::KEYS.into_iter().find_map(|key| filled(turn, key));
    let of_result = |key| Some(filled(turn, key).filter(|_| role == "tool")?.as_str()?.to_owned());
    Ok(Message {
        role: role.to_owned(),
        content,
        tools: offers.map(tools::offered).transpose()?.flatten(),
        tool_calls,
        tool_call_id: of_result("tool_call_id"),
        name: of_result("name"),
    })
}

/// Gives each call an id, and each result the id and the name of its call, since some templates need them.
fn link_results(turns: &mut [Message]) {
    let (mut open, mut count) = (VecDeque::new(), 0);
    for turn in turns {
        if turn.role == "tool" {
            let named = open.iter().position(|(id, _)| Some(id) == turn.tool_call_id.as_ref());
            if let Some((id, name)) = open.remove(named.unwrap_or(0)) {
                turn.tool_call_id.get_or_insert(id);
                turn.name.get_or_insert(name);
            }
            continue;
        }
        open.clear();
        for call in &mut turn.tool_calls {
            count += 1;
            if call.id.is_empty() {
                // Mistral's templates demand nine letters and digits.
                call.id = format!("call{count:05}");
            }
            open.push_back((call.id.clone(), call.name.clone()));
        }
    }
}

fn speaker(turn: &Value) -> Option<&str> {
    filled(turn, "role").or(filled(turn, "from"))?.as_str()
}

/// Parquet gives every turn the keys of all turns, and fills them with null or an empty list.
fn filled<'a>(turn: &'a Value, key: &str) -> Option<&'a Value> {
    turn.get(key).filter(|value| **value != Value::Null && **value != Value::Array(Vec::new()))
}
