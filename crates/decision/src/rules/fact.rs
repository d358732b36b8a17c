//! What a condition can ask about an input, and where the answers come from.

use pairproof_canon::json::{self, Map, Value};

use crate::Input;

/// One question about the input. Its answer is all that a decision records of that part.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fact {
    /// The question as CEL, under which the answer is recorded.
    pub(super) name: String,
    pub(super) path: Vec<String>,
    probe: Probe,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Probe {
    Value,
    /// Whether there is a value.
    Has,
    Size,
    /// Whether it holds this key or item.
    Holds(String),
}

impl Fact {
    pub(super) fn new(path: Vec<String>, probe: Probe) -> Self {
        let literal = |text: &str| json::to_string(text).unwrap_or_default();
        let step = |(at, key): (usize, &String)| match at {
            0 => key.clone(),
            _ if !key.is_empty()
                && key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') =>
            {
                format!(".{key}")
            }
            _ => format!("[{}]", literal(key)),
        };
        let place: String = path.iter().enumerate().map(step).collect();
        let name = match &probe {
            Probe::Value => place,
            Probe::Has => format!("has({place})"),
            Probe::Size => format!("size({place})"),
            Probe::Holds(item) => format!("{} in {place}", literal(item)),
        };
        Self { name, path, probe }
    }

    /// Whether it is about the arguments or the facts. Everything else is always recorded.
    pub(super) fn is_private(&self) -> bool {
        self.path[0] == "facts" || (self.path[0] == "action" && self.path[1] == "arguments")
    }

    /// The answer, if the last steps of the path start from this object.
    pub(super) fn answer(&self, object: &Map, skipped: usize) -> Option<Value> {
        let whole;
        let value = match self.path[skipped..].split_first() {
            Some((first, rest)) => {
                rest.iter().fold(object.get(first), |value, key| value?.get(key))
            }
            None => {
                whole = Value::Object(object.clone());
                Some(&whole)
            }
        };
        let count = |count: usize| Some(Value::Number((count as u64).into()));
        match (&self.probe, value) {
            (Probe::Has, _) => Some(Value::Bool(value.is_some())),
            (Probe::Value, _) => value.map(Value::rounded),
            (Probe::Size, Some(Value::String(text))) => count(text.chars().count()),
            (Probe::Size, Some(Value::Array(items))) => count(items.len()),
            (Probe::Size, Some(Value::Object(map))) => count(map.len()),
            (Probe::Holds(item), Some(Value::Array(items))) => {
                Some(Value::Bool(items.iter().any(|it| it.as_str() == Some(item))))
            }
            (Probe::Holds(key), Some(Value::Object(map))) => {
                Some(Value::Bool(map.get(key).is_some()))
            }
            _ => None,
        }
    }
}

/// Where the answers about arguments and facts come from.
#[derive(Clone, Copy)]
pub(crate) enum Facts<'a> {
    /// The input itself.
    Live(&'a Input),
    /// What a decision recorded, by name.
    Journaled(&'a Map),
}

impl Facts<'_> {
    pub(super) fn answer(self, fact: &Fact) -> Option<Value> {
        match self {
            Self::Live(input) if fact.path[0] == "facts" => fact.answer(&input.facts, 1),
            Self::Live(input) => fact.answer(&input.action.arguments, 2),
            Self::Journaled(answers) => answers.get(&fact.name).map(Value::rounded),
        }
    }
}
