//! What a row says of its request, as OpenAI's request bodies and batch files hold it.

use std::collections::BTreeMap;

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Result, ensure};
use serde_json::value::RawValue;

use super::Example;
use crate::conversation::is_conversation;
use crate::field::Field;
use crate::names::HOLDERS;
use crate::row::Row;
use crate::table::Table;
use crate::tools;

/// The options that say what kind of answer is wanted. They count in any row.
const DEMANDS: [&str; 4] =
    ["function_call", "parallel_tool_calls", "response_format", "tool_choice"];
/// The further columns that make a chat without its answer a whole request.
const OPTIONS: [&str; 27] = [
    "chat_template_kwargs",
    "frequency_penalty",
    "guided_choice",
    "guided_grammar",
    "guided_json",
    "guided_regex",
    "ignore_eos",
    "logit_bias",
    "max_completion_tokens",
    "max_tokens",
    "min_p",
    "min_tokens",
    "model",
    "presence_penalty",
    "reasoning_effort",
    "repeat_penalty",
    "repetition_penalty",
    "seed",
    "skip_special_tokens",
    "stop",
    "stream",
    "stream_options",
    "structured_outputs",
    "temperature",
    "top_k",
    "top_p",
    "verbosity",
];
/// The side names the model, one answer is judged, and the rest is sent in today's form.
const UNSENT: [&str; 6] = ["model", "n", "messages", "prompt", "functions", "function_call"];
/// The columns that hold a schema which an answer should fit, although no server is told of it.
const SCHEMAS: [&str; 2] = ["schema", "json_schema"];

/// The places where a table's rows may have request options.
pub(super) struct RequestOptions<'a> {
    /// Each option that has a column, with that column.
    columns: Vec<(&'static str, Field)>,
    /// The field that holds the chat, if the prompt is one.
    chat: Option<&'a Field>,
    /// The request that holds the prompt.
    request: Option<Field>,
}

/// The chat or the plain prompt inside a column of whole requests, if a table has one.
pub(super) fn prompt_in_request(table: &Table) -> Option<Field> {
    let inside = |key: &'static str| {
        let holders = table.find(&HOLDERS).into_iter();
        holders.filter_map(move |it| Field::parse(&format!("{it}.{key}"), table).ok())
    };
    let first = &table.rows[0];
    let chat =
        inside("messages").find(|it| it.structure(first).is_ok_and(|it| is_conversation(&it)));
    chat.or_else(|| inside("prompt").find(|it| it.text(first, false).is_ok()))
}

impl<'a> RequestOptions<'a> {
    /// Finds the columns of options. A column that the prompt shows is sent as text, so it does not count.
    pub(super) fn of(
        table: &Table,
        prompt: Option<&'a Field>,
        is_chat: bool,
        is_shown: impl Fn(&str) -> bool,
    ) -> Self {
        let names = [&DEMANDS[..], &OPTIONS, &tools::KEYS, &SCHEMAS].concat().into_iter();
        let column =
            |name| Some((name, Field::column(table.column(name).ok().filter(|it| !is_shown(it))?)));
        Self {
            columns: names.filter_map(column).collect(),
            chat: prompt.filter(|_| is_chat),
            request: prompt.and_then(Field::parent),
        }
    }

    /// Gives an example its row's tools and options. With `is_as_saved`, nothing was added to the row's chat.
    pub(super) fn apply(&self, row: &Row, is_as_saved: bool, example: &mut Example) -> Result<()> {
        let in_request =
            match self.request.as_ref().and_then(|it| it.structure(row).ok()).as_deref() {
                Some(Value::Object(entries)) => entries.clone(),
                _ => json::Map::default(),
            };
        let in_columns = self.columns.iter().filter_map(|(name, it)| Some((*name, cell(it, row)?)));
        let all = in_request.iter().map(|(name, it)| (name, it.clone())).chain(in_columns);
        let mut options = BTreeMap::from_iter(all.filter(|(_, value)| is_filled(value)));
        ensure!(
            options.get("function_call").is_none_or(|it| matches!(it.as_str(), Some("auto" | "none"))),
            "it has `function_call`, which servers no longer take"; hint: "write it as `tool_choice`"
        );
        if let Some(offered) = tools::KEYS.into_iter().find_map(|key| options.get(key)) {
            example.tools = tools::offered(offered).within("its tools")?.or(example.tools.take());
        }
        example.schema = SCHEMAS.into_iter().filter_map(|name| options.remove(name)).next();

        let chat = self.chat.and_then(|it| it.structure(row).ok());
        let last = chat
            .as_deref()
            .and_then(|it| if let Value::Array(turns) = it { turns.last() } else { None });
        let is_open =
            last.and_then(|it| it.get("role")?.as_str()).is_some_and(|role| role != "assistant");
        let is_held = self.request.as_ref().is_some_and(|it| HOLDERS.contains(&&*it.column));
        let is_completion = is_held && self.chat.is_none() && in_request.get("prompt").is_some();
        let has_option =
            options.keys().any(|name| OPTIONS.contains(name) || DEMANDS.contains(name));
        example.is_whole_request = is_completion || (is_open && (is_held || has_option));
        let is_sent = |name: &str| match example.is_whole_request {
            true => is_held || OPTIONS.contains(&name) || DEMANDS.contains(&name),
            false => DEMANDS.contains(&name),
        };
        for (name, value) in &options {
            let saved = self.as_saved(row, name, value);
            // Tools that are not in OpenAI's form are sent as the prompt has them.
            let is_usual = || {
                *name == "tools"
                    && example.is_whole_request
                    && saved.is_some()
                    && tools::are_in_openai_form(value)
            };
            if !UNSENT.contains(name) && if *name == "tools" { is_usual() } else { is_sent(name) } {
                example.request.insert(
                    (*name).to_owned(),
                    saved.map_or_else(|| tools::in_usual_order(value), Ok)?,
                );
            }
        }
        if let Some(chat) = chat.filter(|_| example.is_whole_request && is_as_saved) {
            let saved = self.as_saved(row, "messages", &chat);
            let messages = saved.map_or_else(|| tools::in_usual_order(&chat), Ok)?;
            example.request.insert("messages".to_owned(), messages);
        }
        Ok(())
    }

    /// An option's own text in a JSON file, since a model sees the order of a schema's keys.
    fn as_saved(&self, row: &Row, name: &str, value: &Value) -> Option<String> {
        let member = |object: &str, key: &str| {
            Some(
                serde_json::from_str::<BTreeMap<String, &RawValue>>(object)
                    .ok()?
                    .get(key)?
                    .get()
                    .to_owned(),
            )
        };
        let source = row.source.as_deref()?;
        let nested = || member(&member(source, &self.request.as_ref()?.column)?, name);
        member(source, name)
            .or_else(nested)
            .filter(|text| json::from_slice(text.as_bytes()).is_ok_and(|it: Value| it == *value))
    }
}

/// A cell's value. CSV has only text, so there a text that spells a number or a truth value is one.
fn cell(field: &Field, row: &Row) -> Option<Value> {
    let value = field.structure(row).ok()?.into_owned();
    let text = value.as_str().filter(|_| matches!(row.cells, crate::row::Cells::Delimited(..)));
    Some(text.and_then(|it| json::from_slice(it.to_lowercase().as_bytes()).ok()).unwrap_or(value))
}

/// Tables give each row every column, and leave the unused ones blank.
fn is_filled(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !["", "None", "null"].contains(&&**text),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => entries.iter().any(|(_, it)| *it != Value::Null),
        _ => true,
    }
}
