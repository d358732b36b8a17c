//! Other versions of the format. A minor one may add optional fields; a major one is another format.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::quoted;
use pairproof_canon::{Result, ensure};

/// Fails if an envelope, an IR or one of its parts names a major version other than 1.
pub(super) fn check(document: &Value) -> Result<()> {
    let payloads = ["projection", "validity", "stability", "adaptive"];
    let payloads = payloads.map(|name| (name, document.get(name), "schema_version"));
    let parts = [("", Some(document), "version"), ("state", document.get("state"), "version")];
    for (name, part, key) in parts.into_iter().chain(payloads) {
        let Some(version) = part.and_then(|part| part.get(key)).filter(|it| **it != Value::Null)
        else {
            continue;
        };
        let version =
            version.as_str().map_or_else(|| json::to_string(version), |it| Ok(it.to_owned()))?;
        let major =
            version.split(|letter: char| !letter.is_ascii_digit()).find(|it| !it.is_empty());
        ensure!(
            major == Some("1"),
            "`{}` is {}, and only version 1 of the format is read",
            format!("{name}.{key}").trim_start_matches('.'),
            quoted(&version)
        );
    }
    Ok(())
}

/// The paths of the keys that a document has, and that its typed form has not.
pub(super) fn unknown_fields(document: &Value, typed: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    known_part(document, typed, "", &mut paths);
    paths
}

/// The document without the keys that its typed form lacks. Their paths are added to `unknown`.
pub(super) fn known_part(
    document: &Value,
    typed: &Value,
    path: &str,
    unknown: &mut Vec<String>,
) -> Value {
    match (document, typed) {
        _ if document == typed => typed.clone(),
        (Value::Object(fields), Value::Object(known)) => {
            Value::object(fields.iter().filter_map(|(key, field)| {
                let path = format!("{path}{}{key}", if path.is_empty() { "" } else { "." });
                match known.get(key) {
                    Some(typed) => Some((key, known_part(field, typed, &path, unknown))),
                    None => {
                        unknown.push(path);
                        None
                    }
                }
            }))
        }
        (Value::Array(items), Value::Array(known)) => {
            let item =
                |(at, (item, typed))| known_part(item, typed, &format!("{path}[{at}]"), unknown);
            Value::Array(items.iter().zip(known).enumerate().map(item).collect())
        }
        _ => document.clone(),
    }
}
