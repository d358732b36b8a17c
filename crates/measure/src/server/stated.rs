//! What the evidence says of a request's parameters. Any text that is not known to be harmless may be a key.

use pairproof_import::{HIDDEN, without_private};
use pairproof_runner::server::Parameters;
use serde_json::Value;

/// The parameters whose texts are shown.
const HARMLESS: [&str; 20] = [
    "chat_template_kwargs",
    "effort",
    "grammar",
    "guided_choice",
    "guided_json",
    "guided_regex",
    "json_schema",
    "keep_alive",
    "model",
    "order",
    "quantizations",
    "reasoning_effort",
    "reasoning_format",
    "response_format",
    "samplers",
    "service_tier",
    "tool_choice",
    "tools",
    "type",
    "verbosity",
];
/// A parameter whose name has one of these endings is secret, even as a number or inside a harmless one.
const SECRET: [&str; 7] =
    ["auth", "authorization", "key", "passcode", "password", "secret", "token"];

/// The parameters as they are shown, and the texts that were taken out of them.
pub(super) fn stated(parameters: &Parameters) -> (Value, Vec<String>) {
    let mut stated = Value::Object(parameters.clone());
    let mut hidden = Vec::new();
    hide(&mut stated, Trust::Numbers, &mut hidden);
    (stated, hidden)
}

/// What may be shown of a value.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    Nothing,
    Numbers,
    All,
}

fn hide(value: &mut Value, trust: Trust, hidden: &mut Vec<String>) {
    match value {
        Value::Object(entries) => {
            for (name, inner) in entries {
                let name = name.to_lowercase();
                let trust = match trust {
                    _ if SECRET.iter().any(|end| name.ends_with(end)) => Trust::Nothing,
                    Trust::Numbers if HARMLESS.contains(&&*name) => Trust::All,
                    other => other,
                };
                hide(inner, trust, hidden);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, trust, hidden)),
        Value::String(text) if trust == Trust::All => *text = without_private(text),
        Value::String(text) => hidden.push(std::mem::replace(text, HIDDEN.to_owned())),
        Value::Number(_) if trust == Trust::Nothing => {
            hidden.push(std::mem::replace(value, HIDDEN.into()).to_string());
        }
        _ => {}
    }
}
