//! A model's chat template, rendered as Transformers renders it.

use std::collections::BTreeMap;

use chrono::{NaiveDate, NaiveTime};
use minijinja::{Environment, ErrorKind, syntax::SyntaxConfig, value::Serde};
use pairproof_abi::{Failure, Message};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Result;

/// Far more steps than any real template takes, so that an endless one fails instead of hanging.
const FUEL: u64 = 10_000_000;

/// Further variables of a template.
pub(super) type Options = serde_json::Map<String, Value>;

/// A model's chat template, if it has one, and the special tokens that a template may name.
#[derive(Debug)]
pub struct ChatTemplate {
    source: Option<String>,
    /// The compiled template. A failure here is reported only when the template is needed.
    compiled: Result<Environment<'static>>,
    special_tokens: BTreeMap<String, String>,
}

impl ChatTemplate {
    /// `special_tokens` holds the text of `bos_token`, `eos_token` and the like.
    pub fn new(source: Option<String>, special_tokens: BTreeMap<String, String>) -> Self {
        let compiled = match &source {
            Some(source) => compile(source).map_err(failure),
            None => {
                Err(Failure::new("the model has no chat template").with_hint("leave out `--chat`"))
            }
        };
        Self { source, compiled, special_tokens }
    }

    pub(super) fn special_token(&self, name: &str) -> Option<&str> {
        self.special_tokens.get(name).map(String::as_str)
    }

    pub(super) fn exists(&self) -> bool {
        self.source.is_some()
    }

    pub(super) fn digest(&self) -> Option<String> {
        self.source.as_ref().map(|source| format!("sha256:{}", hex::encode(Sha256::digest(source))))
    }

    pub(super) fn mentions(&self, variable: &str) -> bool {
        let is_outside = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
        self.source.iter().flat_map(|source| source.split(is_outside)).any(|word| word == variable)
    }

    /// The conversation, up to where the assistant's reply begins.
    pub(super) fn render(&self, messages: &[Message], options: &Options) -> Result<String> {
        self.lay_out(messages, true, options)
    }

    /// The conversation as training data has it, with no further reply opened.
    pub(super) fn render_finished(
        &self,
        messages: &[Message],
        options: &Options,
    ) -> Result<String> {
        self.lay_out(messages, false, options)
    }

    fn lay_out(
        &self,
        messages: &[Message],
        opens_reply: bool,
        options: &Options,
    ) -> Result<String> {
        let mut variables = json!({
            "messages": messages, "add_generation_prompt": opens_reply, "tools": null, "documents": null,
        });
        self.special_tokens.iter().for_each(|(name, text)| variables[name] = json!(text));
        options.iter().for_each(|(name, value)| variables[name] = value.clone());
        let template = self.compiled.as_ref().map_err(Failure::clone)?.get_template("chat");
        template.and_then(|template| template.render(Serde(&variables))).map_err(failure)
    }
}

fn compile(source: &str) -> std::result::Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_fuel(Some(FUEL));
    environment.add_function("raise_exception", |message: String| {
        Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    // A prompt must not depend on the day. The date is the one that Llama's templates fall back on.
    environment.add_function("strftime_now", |format: String| {
        let (day, mut text) =
            (NaiveDate::from_ymd_opt(2024, 7, 26).unwrap_or_default(), String::new());
        let written = day.and_time(NaiveTime::MIN).format(&format).write_to(&mut text);
        written.map(|()| text).map_err(|_| {
            minijinja::Error::new(ErrorKind::InvalidOperation, "not a format of a date")
        })
    });
    // In Python `None` is not iterable, and templates rely on that to tell that there are no tools.
    environment.add_test("iterable", |value: &minijinja::Value| {
        !value.is_none() && value.try_iter().is_ok()
    });
    environment.add_filter("tojson", |value: &minijinja::Value| python_json(&json!(value)));
    // Jinja reads every line ending as LF. Transformers' `generation` block only marks text for
    // training, and renders its inside unchanged.
    let source = source.replace("\r\n", "\n");
    let tag = |piece: &str| {
        let name =
            piece.split("%}").next().unwrap_or_default().trim_matches(['-', '+', ' ', '\n', '\t']);
        match name {
            "generation" => piece.replacen(name, "if true", 1),
            "endgeneration" => piece.replacen(name, "endif", 1),
            _ => piece.to_owned(),
        }
    };
    let source = source.split("{%").map(tag).collect::<Vec<_>>().join("{%");
    environment.add_template_owned("chat", source)?;
    Ok(environment)
}

/// A value as `json.dumps` writes it, with a space after each separator.
fn python_json(value: &Value) -> String {
    let join = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(python_json).collect())),
        Value::Object(map) => {
            // Python keeps the order of insertion, and a message is built as role, then content.
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| *key != "role");
            let entry = |(key, value): &(&String, &Value)| {
                format!("{}: {}", json!(key), python_json(value))
            };
            format!("{{{}}}", join(entries.iter().map(entry).collect()))
        }
        scalar => scalar.to_string(),
    }
}

fn failure(error: minijinja::Error) -> Failure {
    Failure::new(error).within("the chat template")
}
