//! Any JSON value.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Map, Number};
use crate::text::quoted;

/// Any JSON value. Two are equal exactly when their canonical bytes are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Value {
    /// `null`
    #[default]
    Null,
    /// `true` or `false`
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string.
    String(String),
    /// An array.
    Array(Vec<Value>),
    /// An object.
    Object(Map),
}

impl Value {
    /// An object with these entries.
    pub fn object<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::Object(entries.into_iter().collect())
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value under a key, if this is an object that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(map) => map.get(key),
            _ => None,
        }
    }

    /// How deeply arrays and objects nest in this value.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Object(map) => 1 + map.iter().map(|(_, it)| it.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// A copy with each float [rounded](Number::rounded).
    #[must_use]
    pub fn rounded(&self) -> Self {
        match self {
            Self::Number(number) => Self::Number(number.clone().rounded()),
            Self::Array(items) => Self::Array(items.iter().map(Self::rounded).collect()),
            Self::Object(map) => Self::object(map.iter().map(|(key, it)| (key, it.rounded()))),
            other => other.clone(),
        }
    }

    /// What sort of value this is, for messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

/// Where two values first differ and how, for a message.
pub fn first_difference(expected: &Value, found: &Value) -> Option<String> {
    fn search(path: &str, expected: Option<&Value>, found: Option<&Value>) -> Option<String> {
        match (expected, found) {
            _ if expected == found => None,
            (Some(Value::Object(ours)), Some(Value::Object(theirs))) => (ours.keys())
                .chain(theirs.keys())
                .find_map(|key| search(&format!("{path}.{key}"), ours.get(key), theirs.get(key))),
            (Some(Value::Array(ours)), Some(Value::Array(theirs))) => (0..=ours.len())
                .find_map(|at| search(&format!("{path}[{at}]"), ours.get(at), theirs.get(at))),
            _ => {
                let show = |value: Option<&Value>| match value.map(super::to_string) {
                    Some(Ok(text)) => quoted(&text),
                    _ => "nothing".to_owned(),
                };
                let path = quoted(path.trim_start_matches('.'));
                Some(format!("{path}: expected {}, found {}", show(expected), show(found)))
            }
        }
    }
    search("", Some(expected), Some(found))
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(number) => number.serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(map) => map.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ValueVisitor { last_wins: false }.deserialize(deserializer)
    }
}

/// A value read from text in which a repeated key keeps its last value, instead of being refused.
#[derive(Debug)]
pub struct LastWins(pub Value);

impl<'de> Deserialize<'de> for LastWins {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ValueVisitor { last_wins: true }.deserialize(deserializer).map(Self)
    }
}

#[derive(Clone, Copy)]
struct ValueVisitor {
    last_wins: bool,
}

impl<'de> DeserializeSeed<'de> for ValueVisitor {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Value, E> {
        Ok(Value::Number(Number::Integer(integer)))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Value, E> {
        Ok(Value::Number(integer.into()))
    }

    fn visit_bytes<E: de::Error>(self, digits: &[u8]) -> Result<Value, E> {
        let digits = str::from_utf8(digits).map_err(E::custom)?;
        Ok(Value::Number(Number::Big(digits.into())))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Value, E> {
        Ok(Value::Number(Number::Float(float)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_string<E>(self, text: String) -> Result<Value, E> {
        Ok(Value::String(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        if !self.last_wins {
            return Map::read(access).map(Value::Object);
        }
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            entries.push((key, access.next_value_seed(self)?));
        }
        Ok(Value::Object(entries.into_iter().rev().collect()))
    }
}
