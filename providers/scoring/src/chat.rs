//! A model's chat template, rendered as Transformers renders it.

use std::collections::BTreeMap;

use chrono::{NaiveDate, NaiveTime};
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind, Value, syntax::SyntaxConfig};
use pairproof_abi::{Failure, Message, ToolCall};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::Result;

/// Far more steps than any real template takes, so that an endless one fails instead of hanging.
const FUEL: u64 = 10_000_000;

/// Further variables of a template.
pub(super) type Options = serde_json::Map<String, serde_json::Value>;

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
            None => Err(Failure::new("the model has no chat template")
                .with_hint("leave out `--chat`; for `judge` or `refusal`, pass `--no-chat`")),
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
        let tools = messages.first().and_then(|turn| turn.tools.as_deref()).unwrap_or("null");
        let given = [
            ("messages", messages.iter().map(turn).collect::<Result<_>>()?),
            ("add_generation_prompt", opens_reply.into()),
            ("tools", serde_json::from_str(tools)?),
            ("documents", ().into()),
        ];
        let tokens = self.special_tokens.iter().map(|(name, text)| (&**name, text.as_str().into()));
        let options = options.iter().map(|(name, value)| (&**name, Serde(value).into()));
        let variables =
            Value::from_pairs::<_, _, Value>(given.into_iter().chain(tokens).chain(options));
        let template = self.compiled.as_ref().map_err(Failure::clone)?.get_template("chat");
        template.and_then(|template| template.render(variables)).map_err(failure)
    }
}

/// A turn in the form that Transformers documents, in which a call's arguments are an object.
fn turn(message: &Message) -> Result<Value> {
    let call = |call: &ToolCall| -> Result<Value> {
        let arguments: Value = serde_json::from_str(&call.arguments)?;
        let function =
            Value::from_pairs([("name", Value::from(&*call.name)), ("arguments", arguments)]);
        let id = Value::from(&*call.id);
        Ok(Value::from_pairs([("id", id), ("type", "function".into()), ("function", function)]))
    };
    let mut entries =
        vec![("role", Value::from(&*message.role)), ("content", Value::from(&*message.content))];
    if !message.tool_calls.is_empty() {
        entries.push(("tool_calls", message.tool_calls.iter().map(call).collect::<Result<_>>()?));
    }
    entries.extend(message.tool_call_id.as_deref().map(|id| ("tool_call_id", id.into())));
    entries.extend(message.name.as_deref().map(|name| ("name", name.into())));
    Ok(Value::from_pairs(entries))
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
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_filter("tojson", to_json);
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

/// A value as Python's `json.dumps` writes it.
fn to_json(value: &Value, options: Kwargs) -> std::result::Result<String, minijinja::Error> {
    let invalid = |what: String| minijinja::Error::new(ErrorKind::InvalidOperation, what);
    let indent: Option<usize> = options.get("indent")?;
    let is_tight =
        options.get::<Option<Vec<String>>>("separators")?.is_some_and(|it| it == [",", ":"]);
    if options.get::<Option<bool>>("ensure_ascii")? == Some(true) {
        return Err(invalid("`ensure_ascii` is not supported".to_owned()));
    }
    let is_sorted = options.get::<Option<bool>>("sort_keys")? == Some(true);
    let value = if is_sorted { Serde(serde_json::json!(value)).into() } else { value.clone() };
    let (mut bytes, spaces) = (Vec::new(), vec![b' '; indent.unwrap_or(0).min(16)]);
    let written = match is_tight {
        true => serde_json::to_writer(&mut bytes, &value),
        false => value.serialize(&mut serde_json::Serializer::with_formatter(
            &mut bytes,
            serde_json::ser::PrettyFormatter::with_indent(&spaces),
        )),
    };
    written.map_err(|cause| invalid(cause.to_string()))?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    // A line break inside a string is escaped, so each of these is the formatter's.
    Ok(if indent.is_some() { text } else { text.replace(",\n", ", ").replace('\n', "") })
}

fn failure(error: minijinja::Error) -> Failure {
    Failure::new(error).within("the chat template")
}
