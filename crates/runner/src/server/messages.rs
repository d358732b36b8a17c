//! A chat in the form that OpenAI's protocol gives it.

use pairproof_abi::{Message, ToolCall};
use serde_json::{Value, json};

/// The turns of a chat. The tools that it offers are a parameter of their own.
pub(super) fn messages(turns: &[Message]) -> Value {
    turns.iter().map(message).collect()
}

fn message(turn: &Message) -> Value {
    let call = |ToolCall { id, name, arguments }: &ToolCall| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    let mut message = json!({"role": turn.role, "content": turn.content});
    if !turn.tool_calls.is_empty() {
        message["tool_calls"] = turn.tool_calls.iter().map(call).collect();
    }
    if let Some(id) = &turn.tool_call_id {
        message["tool_call_id"] = json!(id);
    }
    message
}
