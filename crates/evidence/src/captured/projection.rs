//! Input projection: picking the prompt out of a structured input, while keeping the original.

use pairproof_canon::json::{self, Map, Pointer, Value};
use pairproof_canon::{Context, Digest, Result, constant, ensure, error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Record;

/// The key of a record's context that holds the original.
const RESERVED: &str = "input_projection";

constant!(JsonPointer = "json-pointer");

/// Which string of a record's `{input, context}` becomes its input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Projection {
    kind: JsonPointer,
    pointer: Pointer,
}

/// What a projected record was made from.
#[derive(PartialEq, Eq)]
pub(super) struct Original<'a> {
    pub(super) projection: Projection,
    pub(super) input: &'a Value,
}

impl Projection {
    /// Projects a record's input and context, and returns the new input and context.
    pub(super) fn apply(&self, input: Value, context: Value) -> Result<(Value, Value)> {
        let mut kept = match &context {
            Value::Object(map) => map.clone(),
            _ => Map::default(),
        };
        ensure!(kept.get(RESERVED).is_none(), "its context already holds `{RESERVED}`");
        let source = Value::object([("input", input), ("context", context)]);
        let selected = self.pointer.select(&source).filter(|value| value.as_str().is_some());
        let selected = selected.cloned().ok_or_else(|| {
            error!("the projection `{}` does not point to a string", self.pointer)
        })?;
        let binding = Value::object([
            ("configuration", json::convert(self)?),
            ("configuration_digest", Value::String(Digest::of_json(self)?.to_string())),
            ("source_digest", Value::String(Digest::of_json(&source)?.to_string())),
            ("source", source),
        ]);
        kept.insert(RESERVED, binding);
        Ok((selected, Value::Object(kept)))
    }
}

/// What the record says it was projected from, if it was.
pub(super) fn original(record: &Record) -> Result<Option<Original<'_>>> {
    let Some(binding) = record.context.get(RESERVED) else { return Ok(None) };
    let projection = json::convert(part(binding, "configuration")?).within(RESERVED)?;
    Ok(Some(Original { projection, input: part(part(binding, "source")?, "input")? }))
}

/// Like [`original`], but projects the original again and demands the same record.
pub(super) fn check(record: &Record) -> Result<Option<Original<'_>>> {
    let Some(original) = original(record)? else { return Ok(None) };
    let context = part(part(part(&record.context, RESERVED)?, "source")?, "context")?;
    let (input, context) = original.projection.apply(original.input.clone(), context.clone())?;
    ensure!(
        input == record.input && context == record.context,
        "its input and context do not follow from its `{RESERVED}`"
    );
    Ok(Some(original))
}

fn part<'a>(value: &'a Value, key: &str) -> Result<&'a Value> {
    value.get(key).ok_or_else(|| error!("`{RESERVED}` has no `{key}`"))
}
