//! The objects that `--json` prints.

use std::path::Path;

use pairproof_canon::json::{self, Map};
use pairproof_canon::{Error, Result};
use serde::Serialize;

/// A JSON object that displays as one line with sorted keys.
#[derive(Clone, Debug, Default)]
pub struct Json(Map);

impl Json {
    /// An object that starts with `format_version` and `ok`.
    pub fn new(format_version: &str, ok: bool) -> Self {
        Self::default().with("format_version", format_version).with("ok", ok)
    }

    /// An object for a command that failed.
    pub fn failure(format_version: &str, error: &Error) -> Self {
        Self::new(format_version, false)
            .with("errors", error.all().map(Error::message).collect::<Vec<_>>())
    }

    /// Adds a key. A value that JSON cannot hold, such as an infinity, becomes null.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.0.insert(key, json::convert(&value).unwrap_or_default());
        self
    }

    /// Adds a path.
    #[must_use]
    pub fn with_path(self, key: &str, path: &Path) -> Self {
        self.with(key, path.to_string_lossy())
    }

    /// Adds each field of a struct.
    pub fn with_fields(self, fields: impl Serialize) -> Self {
        let fields: Map = json::convert(&fields).unwrap_or_default();
        fields.iter().fold(self, |object, (key, value)| object.with(key, value))
    }

    /// Marks an object as being about captured evidence.
    pub fn captured(self) -> Self {
        self.with("kind", "captured")
    }
}

impl Serialize for Json {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl std::fmt::Display for Json {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&json::to_string(&self.0).map_err(|_| std::fmt::Error)?)
    }
}
