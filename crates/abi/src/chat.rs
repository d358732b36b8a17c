//! What a model is given: text, or a conversation that may use tools.

use serde::{Deserialize, Serialize};

/// What a model is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Prompt {
    /// Text, as it is.
    Text(String),
    /// A conversation, for the model's chat template. If its last turn calls tools, that turn is what a
    /// likelihood job scores, as the template spells it.
    Chat(Vec<Message>),
}

/// One turn of a conversation. JSON is carried as text, since a template shows the order of its keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    /// What was said.
    pub content: String,
    /// On the first turn, the tools that the whole conversation offers, as a JSON array in OpenAI's form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<String>,
    /// The calls that the assistant makes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// In a tool's turn, the id of the call that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// In a tool's turn, the tool's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// One call of a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The id, which the result repeats.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments, as a JSON object.
    pub arguments: String,
}

impl Prompt {
    /// The turns of a conversation. Text has none.
    pub fn turns(&self) -> &[Message] {
        match self {
            Self::Text(_) => &[],
            Self::Chat(turns) => turns,
        }
    }

    /// Whether the prompt offers or calls a tool.
    pub fn uses_tools(&self) -> bool {
        self.turns().iter().any(Message::uses_tools)
    }

    /// The prompt's text, if it is plain text or one plain turn.
    pub fn as_one_text(&self) -> Option<&str> {
        match (self, self.turns()) {
            (Self::Text(text), _) => Some(text),
            (_, [only]) if !only.uses_tools() => Some(&only.content),
            _ => None,
        }
    }

    /// Whether the last turn calls tools, and so is the reply that is scored.
    pub fn ends_with_call(&self) -> bool {
        self.turns().last().is_some_and(|turn| !turn.tool_calls.is_empty())
    }
}

impl Message {
    /// A turn of text alone.
    pub fn new(role: &str, content: &str) -> Self {
        Self { role: role.to_owned(), content: content.to_owned(), ..Self::default() }
    }

    /// Whether the turn offers tools, calls one, or is a tool's result.
    pub fn uses_tools(&self) -> bool {
        self.tools.is_some() || !self.tool_calls.is_empty() || self.role == "tool"
    }

    /// The turn's text with each call on a line of its own, in no model's spelling.
    pub fn spelled(&self) -> String {
        let call = |call: &ToolCall| {
            format!(
                r#"{{"name": {}, "arguments": {}}}"#,
                serde_json::json!(call.name),
                call.arguments
            )
        };
        let text = Some(self.content.clone()).filter(|text| !text.is_empty());
        Vec::from_iter(text.into_iter().chain(self.tool_calls.iter().map(call))).join("\n")
    }
}
