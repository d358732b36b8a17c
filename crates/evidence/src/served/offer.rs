//! The tools that a request offers, and whether a client could use a reply to it.

use pairproof_canon::json::Value;

use super::{Call, schema};

/// What models put around a call, and a server's parser takes out.
const MARKERS: [&str; 8] = [
    "<tool_call>",
    "</tool_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call",
    "<function=",
    "<｜tool▁call",
    "<|call|>",
];

/// A list of tools in OpenAI's form.
#[derive(Clone, Copy)]
pub(super) struct Offer<'a>(pub(super) &'a Value);

/// The first marker of a call that a text holds.
pub(super) fn marker_in(text: &str) -> Option<&'static str> {
    MARKERS.into_iter().find(|marker| text.contains(marker))
}

impl Offer<'_> {
    /// The calls of these tools that a text spells in JSON.
    pub(super) fn calls_in(self, text: &str) -> Vec<Call> {
        Call::all_in(text)
            .into_iter()
            .filter(|it| it.is_whole() && self.function(it).is_some())
            .collect()
    }

    /// Why a call cannot be used, if it cannot.
    pub(super) fn misfit(self, call: &Call) -> Option<String> {
        match self.function(call) {
            None => Some("there is no such tool".to_owned()),
            Some(_) if !call.is_whole() => Some("its arguments are no JSON object".to_owned()),
            Some(function) => schema::misfit(function.get("parameters")?, &call.arguments).ok()?,
        }
    }

    fn function(&self, call: &Call) -> Option<&Value> {
        let Value::Array(tools) = self.0 else { return None };
        let mut functions = tools.iter().filter_map(|tool| tool.get("function"));
        functions.find(|it| it.get("name").and_then(Value::as_str) == Some(&call.name))
    }
}
