//! Whether a value fits a JSON Schema. A schema cannot refer to a file or a URL.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::shortened;
use pairproof_canon::{Result, error};

/// The schema that a request's `response_format` demands, if it demands JSON.
pub fn demanded_by(format: &Value) -> Option<Value> {
    let own = format.get("json_schema").unwrap_or(format).get("schema");
    match format.get("type")?.as_str()? {
        "json_object" | "json_schema" => {
            Some(own.cloned().unwrap_or_else(|| Value::object([("type", "object".into())])))
        }
        _ => None,
    }
}

/// The first way in which a value does not fit a schema, if there is one. Fails if the schema is none.
pub fn misfit(schema: &Value, value: &Value) -> Result<Option<String>> {
    let unusable = |cause: &dyn std::fmt::Display| error!("its schema cannot be used: {}", shortened(&cause.to_string(), 200); hint: "correct or remove the row");
    let schema = serde_json::from_slice(&json::to_vec(schema)?).map_err(|it| unusable(&it))?;
    let validator = jsonschema::validator_for(&schema).map_err(|it| unusable(&it))?;
    Ok(match serde_json::from_slice(&json::to_vec(value)?) {
        Ok(value) => validator.validate(&value).err().map(|it| it.to_string()),
        Err(cause) => Some(cause.to_string()),
    })
}

/// The same for a text, which must be JSON and nothing else.
pub fn misfit_of_text(schema: &Value, text: &str) -> Result<Option<String>> {
    match json::from_slice(text.as_bytes()) {
        Ok(value) => misfit(schema, &value),
        Err(_) => Ok(Some("it is no JSON".to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_reaches_no_file_and_no_host() {
        for place in ["file:///etc/hostname", "http://127.0.0.1:9/schema"] {
            let error = misfit(&Value::object([("$ref", place.into())]), &Value::Null).unwrap_err();
            assert!(error.message().starts_with("its schema cannot be used"), "{error}");
        }
    }
}
