//! The body of a request. Its values are kept as JSON text, since a model sees the order of a schema's keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::terms::{COMPLETION_LIMIT, USUAL_LIMIT};

/// The parameters that narrow what an answer is drawn from, each with the values that switch it off.
const SAMPLING: [(&str, &[f64]); 9] = [
    ("frequency_penalty", &[0.0]),
    ("logit_bias", &[]),
    ("min_p", &[0.0]),
    ("min_tokens", &[0.0]),
    ("presence_penalty", &[0.0]),
    ("repeat_penalty", &[1.0]),
    ("repetition_penalty", &[1.0]),
    ("top_k", &[0.0, -1.0]),
    ("top_p", &[1.0]),
];
/// The parameters that hold an answer to a grammar.
const CONSTRAINTS: [&str; 9] = [
    "grammar",
    "guided_choice",
    "guided_grammar",
    "guided_json",
    "guided_regex",
    "json_schema",
    "response_format",
    "structured_outputs",
    "tool_choice",
];

/// What one record says of its own request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct OwnRequest {
    /// Its parameters, each as JSON text. `messages` takes the place of the record's prompt.
    pub parameters: BTreeMap<String, String>,
    /// Whether it is a whole request, which gets no sampling and no limit that it does not name.
    pub is_whole: bool,
    /// Whether it waits for others of its kind, because a server has room for only one such prompt.
    pub is_long: bool,
}

/// How an answer is drawn from the probabilities that its server reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Draw {
    /// Each token is the likeliest.
    Greedy,
    /// Each token comes as often as its probability says.
    Plain,
    /// In some other way.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Body(BTreeMap<String, String>);

impl OwnRequest {
    /// A parameter's value, or null.
    pub fn get(&self, name: &str) -> Value {
        parsed(self.parameters.get(name))
    }

    /// Whether a parameter with this value holds an answer to a grammar.
    pub fn constrains(name: &str, value: &Value) -> bool {
        let is_free = value.is_null() || value == "auto" || value["type"] == "text";
        CONSTRAINTS.contains(&name) && !is_free
    }

    /// The first of its parameters that holds the answer to a grammar.
    pub fn constraint(&self) -> Option<&'static str> {
        CONSTRAINTS.into_iter().find(|name| Self::constrains(name, &self.get(name)))
    }

    /// Whether the request holds its answer to a grammar.
    pub fn is_constrained(&self) -> bool {
        self.constraint().is_some()
    }

    /// Whether its `response_format` demands JSON.
    pub fn demands_json(&self) -> bool {
        Self::constrains("response_format", &self.get("response_format"))
    }

    /// Sets the most tokens of the answer, in place of any limit of its own.
    pub fn set_limit(&mut self, tokens: usize) {
        self.parameters.remove(COMPLETION_LIMIT);
        self.parameters.insert(USUAL_LIMIT.to_owned(), tokens.to_string());
    }

    /// Keeps only what kind of answer is wanted, so that the prompt is the one that a model's files are given.
    /// Returns whether the request said how its answer is drawn, or where it ends.
    pub fn keep_only_demands(&mut self) -> bool {
        let names = ["temperature", "seed", "stop", USUAL_LIMIT, COMPLETION_LIMIT];
        let has_sampling = names
            .into_iter()
            .chain(SAMPLING.map(|it| it.0))
            .any(|it| self.parameters.contains_key(it));
        self.parameters.retain(|name, _| {
            CONSTRAINTS.contains(&&**name) || name == "parallel_tool_calls" || name == "stream"
        });
        self.is_whole = false;
        has_sampling
    }
}

impl Body {
    pub(super) fn get(&self, name: &str) -> Value {
        parsed(self.0.get(name))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Sets a parameter. Null leaves it out.
    pub(super) fn set(&mut self, name: &str, value: impl Serialize) {
        match json!(value) {
            Value::Null => drop(self.0.remove(name)),
            value => self.set_text(name, value.to_string()),
        }
    }

    pub(super) fn set_text(&mut self, name: &str, json: String) {
        self.0.insert(name.to_owned(), json);
    }

    /// The most tokens that the answer may have.
    pub(super) fn limit(&self) -> Option<u64> {
        self.get(USUAL_LIMIT).as_u64().or(self.get(COMPLETION_LIMIT).as_u64())
    }

    pub(super) fn draw(&self) -> Draw {
        let is_off = |(name, off): &(&str, &[f64])| {
            !self.has(name) || self.get(name).as_f64().is_some_and(|it| off.contains(&it))
        };
        // Some servers hold a call to a grammar once it has begun.
        let is_free = !self.has("tools")
            && !CONSTRAINTS.iter().any(|name| OwnRequest::constrains(name, &self.get(name)));
        match self.get("temperature").as_f64() {
            _ if !is_free || !SAMPLING.iter().all(is_off) => Draw::Other,
            Some(0.0) => Draw::Greedy,
            Some(1.0) => Draw::Plain,
            _ => Draw::Other,
        }
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let entries = self.0.iter().map(|(name, value)| format!("{}:{value}", json!(name)));
        format!("{{{}}}", Vec::from_iter(entries).join(",")).into_bytes()
    }
}

fn parsed(text: Option<&String>) -> Value {
    text.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
}
