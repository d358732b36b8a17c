//! Tools and their calls, as OpenAI's and ShareGPT's layouts hold them.

use pairproof_abi::ToolCall;
use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Result, bail, ensure, error};

use crate::field::spelled;

/// The keys under which a row or a turn offers tools.
pub(crate) const KEYS: [&str; 2] = ["tools", "functions"];
/// The keys that come first in an object, as people write them. Formats such as Parquet keep no order, so
/// every file gets this one, and then the other keys by the alphabet.
const USUAL_ORDER: [&str; 9] = [
    "type",
    "function",
    "name",
    "description",
    "parameters",
    "properties",
    "items",
    "enum",
    "required",
];

/// A list of tools as JSON text in OpenAI's form, or `None` if it is empty.
pub(crate) fn offered(value: &Value) -> Result<Option<String>> {
    let tool = |tool: &Value| {
        let function = tool.get("function").unwrap_or(tool);
        ensure!(
            function.get("name").and_then(Value::as_str).is_some(), "a tool has no `name`";
            hint: r#"write a tool as {{"type": "function", "function": {{"name": …, "parameters": …}}}}"#
        );
        let mut function = function.clone();
        if let Value::Object(entries) = &mut function {
            entries.remove("type");
        }
        Ok(Value::object([("type", "function".into()), ("function", function)]))
    };
    let tools = items(value)?.iter().map(tool).collect::<Result<Vec<_>>>()?;
    (!tools.is_empty()).then(|| in_usual_order(&Value::Array(tools))).transpose()
}

/// Whether a value is a list of tools that a server takes as it is.
pub(crate) fn are_in_openai_form(value: &Value) -> bool {
    matches!(value, Value::Array(all) if all.iter().all(|it| it.get("type").and(it.get("function")).is_some()))
}

/// One call, or a list of them. A call without an id gets an empty one.
pub(crate) fn calls(value: &Value) -> Result<Vec<ToolCall>> {
    let call = |call: &Value| {
        let function = call.get("function").filter(|it| **it != Value::Null).unwrap_or(call);
        let name = function.get("name").and_then(Value::as_str);
        let arguments = match function.get("arguments").or(function.get("parameters")) {
            None | Some(Value::Null) => "{}".to_owned(),
            Some(Value::String(text)) if text.trim().is_empty() => "{}".to_owned(),
            Some(Value::String(text)) => text.clone(),
            Some(other) => in_usual_order(other)?,
        };
        let parsed = json::from_slice::<json::Map>(arguments.as_bytes());
        parsed
            .within("a call's `arguments` are no JSON object")
            .hint("correct or remove the row")?;
        Ok(ToolCall {
            id: call.get("id").and_then(Value::as_str).unwrap_or_default().to_owned(),
            name: name.ok_or_else(|| error!("a call has no `name`"))?.to_owned(),
            arguments,
        })
    };
    items(value)?.iter().map(call).collect()
}

/// The objects in a list, a lone object, or text that spells either.
fn items(value: &Value) -> Result<Vec<Value>> {
    Ok(match value {
        Value::Null => Vec::new(),
        Value::String(text) if ["", "null", "None"].contains(&text.trim()) => Vec::new(),
        Value::String(text) if let Some(inner) = spelled(text) => items(&inner)?,
        Value::Array(all) => all.iter().map(items).collect::<Result<Vec<_>>>()?.concat(),
        Value::Object(_) => vec![value.clone()],
        other => {
            bail!("it holds {}, and no JSON object or list of them", other.kind(); hint: "correct or remove the row")
        }
    })
}

/// A value as JSON text. Null members are left out, since Parquet gives each object the keys of all.
pub(crate) fn in_usual_order(value: &Value) -> Result<String> {
    let joined = |parts: Result<Vec<String>>| parts.map(|parts| parts.join(", "));
    Ok(match value {
        Value::Array(items) => format!("[{}]", joined(items.iter().map(in_usual_order).collect())?),
        Value::Object(entries) => {
            let mut entries = Vec::from_iter(entries.iter().filter(|(_, it)| **it != Value::Null));
            let place = |key: &str| USUAL_ORDER.iter().position(|it| *it == key);
            entries.sort_by_key(|(key, _)| place(key).unwrap_or(USUAL_ORDER.len()));
            let entry =
                |(key, it)| Ok(format!("{}: {}", json::to_string(&key)?, in_usual_order(it)?));
            format!("{{{}}}", joined(entries.into_iter().map(entry).collect())?)
        }
        scalar => json::to_string(scalar)?,
    })
}
