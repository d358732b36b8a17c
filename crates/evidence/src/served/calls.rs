//! Calls of tools, and when two replies make the same ones.

use pairproof_canon::json::{self, Value};
use serde::{Deserialize, Serialize};

/// The most places in one text at which a call is looked for.
const MOST_STARTS: usize = 256;

/// One call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The tool's name.
    pub name: String,
    /// The arguments. Those that are no JSON object stay text.
    #[serde(alias = "parameters")]
    pub arguments: Value,
}

impl Call {
    /// The calls that a text spells as JSON objects, whatever stands around them.
    pub fn all_in(text: &str) -> Vec<Self> {
        let (mut calls, mut end) = (Vec::new(), 0);
        for (start, _) in text.match_indices('{').take(MOST_STARTS) {
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Self>();
            if let Some(Ok(call)) = values.next().filter(|_| start >= end) {
                let inner =
                    call.arguments.as_str().and_then(|it| json::from_slice(it.as_bytes()).ok());
                calls.push(Self { arguments: inner.unwrap_or(call.arguments), name: call.name });
                end = start + values.byte_offset();
            }
        }
        calls
    }

    /// Whether two lists have the same calls in any order, each with arguments that are an object.
    pub fn are_same(one: &[Self], other: &[Self]) -> bool {
        let count = |all: &[Self], call: &Self| all.iter().filter(|it| it.is_like(call)).count();
        one.len() == other.len()
            && one.iter().all(|call| call.is_whole() && count(one, call) == count(other, call))
    }

    /// Whether its arguments are a JSON object.
    pub fn is_whole(&self) -> bool {
        matches!(self.arguments, Value::Object(_))
    }

    fn is_like(&self, other: &Self) -> bool {
        self.name == other.name && is_equal(&self.arguments, &other.arguments)
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let spelled = json::to_string(&self.arguments).unwrap_or_default();
        write!(f, "{}({})", self.name, self.arguments.as_str().unwrap_or(&spelled))
    }
}

/// A number is the same however it is spelled.
fn is_equal(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => one.compare(other).is_eq(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len()
                && one.iter().zip(other).all(|(one, other)| is_equal(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            let is_there = |(key, own)| other.get(key).is_some_and(|it| is_equal(own, it));
            one.len() == other.len() && one.iter().all(is_there)
        }
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_the_same_in_any_order_and_spelling() {
        let usual = Call::all_in(
            r#"[{"name": "f", "arguments": {"a": 1}}, {"name": "g", "arguments": {}}]"#,
        );
        for (text, is_same) in [
            (
                r#"So {} <call>{"name":"g","parameters":{}}</call> {"arguments": "{\"a\": 1.0}", "name": "f"}"#,
                true,
            ),
            (r#"{"name": "f", "arguments": {"a": "1"}} {"name": "g", "arguments": {}}"#, false),
            (r#"{"name": "g", "arguments": {}} {"name": "g", "arguments": {}}"#, false),
            (r#"{"name": "f", "arguments": {"a": 1}}"#, false),
            (r#"{"name": "f", "arguments": {"a": 1}} {"name": "g", "arguments": {"#, false),
        ] {
            assert_eq!(Call::are_same(&Call::all_in(text), &usual), is_same, "{text}");
        }
        assert_eq!(
            Call::all_in(r#"{"name": "f", "arguments": {"name": "g", "arguments": {}}}"#).len(),
            1
        );
    }
}
