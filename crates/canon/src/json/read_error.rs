//! The reader's error, in JSON's words rather than serde's.

use std::fmt;

use serde::de::{self, Unexpected};

use crate::{Error, text};

/// Why and where a document could not be read.
#[derive(Debug)]
pub struct ReadError(Box<Fault>);

const FOUND_STRING: &str = "the string ";

#[derive(Debug, Default)]
struct Fault {
    message: String,
    /// The keys and indexes that lead to the fault, such as `.records[3].id`.
    path: String,
    offset: Option<usize>,
    line: usize,
    column: usize,
    excerpt: String,
}

impl ReadError {
    pub(super) fn new(message: String) -> Self {
        Self(Box::new(Fault { message, ..Fault::default() }))
    }

    pub(super) fn at(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// The keys and indexes that lead to the fault, such as `records[3].id`.
    pub fn path(&self) -> &str {
        self.0.path.strip_prefix('.').unwrap_or(&self.0.path)
    }

    /// The path and the message, for a document that the user never saw as JSON.
    pub fn without_position(&self) -> String {
        match self.path() {
            "" => self.0.message.clone(),
            path => format!("{}: {}", text::quoted(path), self.0.message),
        }
    }

    /// The error for a document that stands alone on line `line` of a larger file.
    pub fn on_line(self, line: usize, document: &[u8]) -> Error {
        let column = self.0.column;
        Error::new(format_args!("line {line}, column {column}: {}", self.without_position()))
            .with_excerpt(text::line_excerpt(&String::from_utf8_lossy(document), line, column))
    }

    /// The error for a document that begins on line `first_line`, and whose strings may be secret.
    pub fn without_text(mut self, first_line: usize) -> Error {
        self.0.line += first_line - 1;
        if let Some(at) = self.0.message.find(FOUND_STRING) {
            self.0.message.replace_range(at.., "a string");
        }
        Error::new(self)
    }

    #[cold]
    pub(super) fn beneath(mut self, step: fmt::Arguments<'_>) -> Self {
        self.0.path = format!("{step}{}", self.0.path);
        self
    }

    pub(super) fn locate(mut self, source: &str) -> Self {
        let before = source.get(..self.0.offset.unwrap_or(0)).unwrap_or(source);
        self.0.line = before.bytes().filter(|byte| *byte == b'\n').count() + 1;
        self.0.column = before.rsplit('\n').next().map_or(0, |line| line.chars().count()) + 1;
        self.0.excerpt = text::excerpt(source, self.0.line, self.0.column);
        self
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.0.line, self.0.column, self.without_position())
    }
}

impl std::error::Error for ReadError {}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::new(&error).with_excerpt(&error.0.excerpt)
    }
}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn de::Expected) -> Self {
        let found = match found {
            Unexpected::Unit => "null".to_owned(),
            Unexpected::Seq => "an array".to_owned(),
            Unexpected::Map => "an object".to_owned(),
            Unexpected::Bytes(_) => "an integer beyond 64 bits".to_owned(),
            Unexpected::Str(text) => format!("{FOUND_STRING}{}", text::quoted(text)),
            other => other.to_string(),
        };
        let wanted = wanted.to_string();
        let wanted = match wanted.split(' ').next() {
            Some("struct") => "an object",
            Some("u8" | "u32" | "u64" | "usize") => "a whole number",
            Some("f64") => "a number",
            _ if wanted == "a sequence" => "an array",
            _ => &wanted,
        };
        Self::new(format!("expected {wanted}, found {found}"))
    }

    fn unknown_variant(found: &str, wanted: &'static [&'static str]) -> Self {
        Self::new(format!("expected {}, found {}", one_of(wanted), text::quoted(found)))
    }

    fn unknown_field(_: &str, wanted: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key, expected {}", one_of(wanted)))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("missing key `{key}`"))
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::new(format!("duplicate key `{key}`"))
    }
}

pub(super) fn one_of(choices: &[&str]) -> String {
    match choices {
        [] => "none".to_owned(),
        [only] => format!("`{only}`"),
        _ => format!("one of `{}`", choices.join("`, `")),
    }
}
