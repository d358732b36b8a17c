//! What a server answered. Whatever is not plainly an answer is an error, and never an empty answer.

use pairproof_abi::{Completion, Outcome};
use pairproof_canon::text::{quoted, shortened};
use pairproof_canon::{Result, bail, ensure, error};
use pairproof_evidence::served::{Timing, is_short_of};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::refusal::Refusal;
use super::secrets::Secrets;
use super::steps::spells;
use super::{Draw, Step};

/// The finish reasons of an answer that the model or the request's own limits ended.
const FINISHED: [&str; 8] = [
    "end_turn",
    "eos",
    "eos_token",
    "function_call",
    "length",
    "stop",
    "stop_sequence",
    "tool_calls",
];
const NAME_LENGTH: usize = 200;
/// The most steps of an answer that are kept.
const MOST_STEPS: usize = 512;
/// What models put around their reasoning, and a server's parser takes out.
const REASONING_MARKERS: [&str; 11] = [
    "<reasoning>",
    "<thinking>",
    "<thought>",
    Completion::TAGS[0],
    Completion::TAGS[1],
    "[THINK]",
    "[/THINK]",
    "<|channel|>",
    "<|channel>",
    "<channel|>",
    "assistantfinal",
];

/// A reply, or why a request got none.
pub type Attempt = Result<Reply, String>;

/// All that is kept of one reply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// The answer or the likelihood, without an id.
    pub outcome: Outcome,
    /// Why the answer ended, in the server's word.
    pub finish_reason: Option<String>,
    /// The tools that the reply calls, as the JSON text of a list of `name` and `arguments`.
    pub tool_calls: Option<String>,
    /// Whether a call's arguments came as an object, where clients expect JSON text.
    pub has_bare_arguments: bool,
    /// The text beside the calls, which are then the answer.
    pub beside_calls: String,
    /// The answer's first steps, if the server lists its likeliest tokens.
    pub steps: Vec<Step>,
    /// The text of all the steps, with its markers.
    pub spelling: String,
    /// Whether the steps spell the answer.
    pub is_spelled: bool,
    /// How the request asked for its answer to be drawn.
    pub draw: Draw,
    /// Whether a limit of the server's own, and not the request's, cut the answer off.
    pub is_capped: bool,
    /// How long the answer took.
    pub timing: Option<Timing>,
    /// Whether the text that a user would see has reasoning in it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shows_reasoning: bool,
    /// The generated tokens, if the server gave them.
    pub tokens: Vec<u32>,
    /// How many tokens the server made of the prompt.
    pub prompt_tokens: Option<u64>,
    /// How many tokens the server generated.
    pub completion_tokens: Option<u64>,
    /// The model that the reply names.
    pub model: Option<String>,
    /// The reply's `system_fingerprint`.
    pub fingerprint: Option<String>,
    /// The upstream that answered, if a router names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// When the request was sent, in seconds since 1970.
    pub sent: u64,
}

impl Reply {
    /// What any reply says besides its result.
    pub(super) fn new(body: &Value) -> Result<Self> {
        ensure!(
            body["error"].is_null(),
            "the reply is an error: {}",
            shortened(&Refusal::of(body).message, 300)
        );
        ensure!(body["choices"][0].is_object(), "the reply has no `choices`");
        let name = |value: &Value| Some(shortened(value.as_str()?, NAME_LENGTH).into_owned());
        let count =
            |key: &str| body["usage"][key].as_u64().filter(|count| *count <= u32::MAX.into());
        let finish_reason = name(&body["choices"][0]["finish_reason"]).map(|it| it.to_lowercase());
        if let Some(reason) = finish_reason.as_deref().filter(|reason| !FINISHED.contains(reason)) {
            bail!("the answer ended with {}", quoted(reason));
        }
        Ok(Self {
            finish_reason,
            // Some gateways count nothing, and say 0.
            prompt_tokens: count("prompt_tokens").filter(|count| *count > 0),
            completion_tokens: count("completion_tokens"),
            model: name(&body["model"]),
            fingerprint: name(&body["system_fingerprint"]),
            provider: name(&body["provider"]),
            ..Self::default()
        })
    }

    pub(super) fn count(body: &Value) -> Result<Self> {
        let reply = Self::new(body)?;
        ensure!(reply.prompt_tokens.is_some(), "the reply has no `usage.prompt_tokens`");
        Ok(reply)
    }

    /// Reads a reply of `/tokenize`.
    pub(super) fn of_tokens(body: &Value) -> Result<Self> {
        let tokens = Vec::deserialize(&body["tokens"]).ok().filter(|it: &Vec<u32>| !it.is_empty());
        Ok(Self {
            tokens: tokens.ok_or_else(|| error!("the reply has no `tokens`"))?,
            ..Self::default()
        })
    }

    /// The answer's text, without its calls.
    pub fn text(&self) -> &str {
        let whole = self.outcome.output.as_deref().filter(|_| self.tool_calls.is_none());
        whole.unwrap_or(&self.beside_calls)
    }

    /// Adds the steps in a reply's `body`, each with up to `listed` tokens, unless they spell a secret.
    pub(super) fn with_steps(
        self,
        body: &Value,
        listed: usize,
        has_stop: bool,
        secrets: &Secrets,
    ) -> Self {
        let steps = (listed > 0).then(|| Step::all(&body["choices"][0]["logprobs"], listed));
        let mut steps = steps.flatten().unwrap_or_default();
        let spelling = String::from_iter(steps.iter().map(|step| &*step.taken.text));
        if steps.is_empty() || secrets.are_in(&spelling) {
            return self;
        }
        steps.truncate(MOST_STEPS);
        let may_go_on = has_stop || self.tool_calls.is_some();
        let is_spelled =
            spells(&spelling, self.outcome.thinking.as_deref(), self.text(), may_go_on);
        Self { steps, spelling, is_spelled, ..self }
    }

    /// Reads a generated answer. `limit` is the most tokens that the request allowed.
    pub(super) fn answer(
        body: &Value,
        stop: &[String],
        opened: bool,
        limit: Option<u64>,
    ) -> Result<Self> {
        let (reply, choice) = (Self::new(body)?, &body["choices"][0]);
        let message = &choice["message"];
        let reasoning = ["reasoning_content", "reasoning"]
            .iter()
            .find_map(|key| message[key].as_str().filter(|it| !it.is_empty()));
        let tool_calls = tool_calls(&message["tool_calls"])?;
        let joined = text_of_parts(&message["content"]);
        let text = match [&joined, &message["content"], &message["refusal"], &choice["text"]]
            .into_iter()
            .find_map(Value::as_str)
        {
            Some(text) => text,
            None if message["content"].is_null()
                && (reasoning.is_some() || tool_calls.is_some()) =>
            {
                ""
            }
            None => bail!("the reply has no text"),
        };
        // A chat template may have opened the block, which the reply then only closes.
        let [open, close] = Completion::TAGS.map(|tag| text.find(tag));
        let is_closed_first = message.is_object()
            && reasoning.is_none()
            && close.is_some()
            && open.is_none_or(|at| Some(at) > close);
        let text = if reasoning.is_some() { text.trim_start() } else { text };
        let Completion { thinking, answer, stopped } =
            Completion::split(text, opened || is_closed_first, stop);
        let output = tool_calls.as_deref().unwrap_or(answer);
        let is_at_limit = match reply.finish_reason.as_deref() {
            Some(reason) => reason == "length",
            // A server that gives no reason for the end may have reached the limit.
            None => reply.completion_tokens.zip(limit).is_some_and(|(used, limit)| used >= limit),
        };
        let outcome = Outcome {
            output: Some(output.to_owned()),
            thinking: reasoning.or(thinking).map(str::to_owned),
            cut_off: is_at_limit && !stopped,
            ..Outcome::default()
        };
        let has_marker = REASONING_MARKERS.iter().any(|marker| text.contains(marker));
        let shows_reasoning = message.is_object() && has_marker;
        Ok(Self {
            outcome,
            shows_reasoning,
            is_capped: is_at_limit
                && reply
                    .completion_tokens
                    .zip(limit)
                    .is_some_and(|(used, limit)| is_short_of(used, limit)),
            has_bare_arguments: (message["tool_calls"].as_array().into_iter().flatten())
                .any(|call| call["function"]["arguments"].is_object()),
            beside_calls: if tool_calls.is_some() { answer.to_owned() } else { String::new() },
            tool_calls,
            tokens: tokens(choice).unwrap_or_default(),
            ..reply
        })
    }
}

/// The joined text of content that is a list of parts, or null unless all parts are text.
fn text_of_parts(content: &Value) -> Value {
    let parts = content.as_array().filter(|parts| parts.iter().all(|part| part["type"] == "text"));
    let text: Option<String> =
        parts.and_then(|parts| parts.iter().map(|part| part["text"].as_str()).collect());
    text.into()
}

/// The tool calls as JSON, without their ids, which are random. Arguments that are no JSON object stay text.
fn tool_calls(calls: &Value) -> Result<Option<String>> {
    let Some(calls) = calls.as_array().filter(|calls| !calls.is_empty()) else { return Ok(None) };
    let call = |call: &Value| {
        let (name, arguments) =
            (call["function"]["name"].as_str()?, &call["function"]["arguments"]);
        let parsed = match arguments.as_str().map(str::trim) {
            // Some servers send nothing for a tool without parameters.
            Some("") => Some(json!({})),
            text => text.and_then(|it| serde_json::from_str(it).ok()).filter(Value::is_object),
        };
        Some(json!({"name": name, "arguments": parsed.as_ref().unwrap_or(arguments)}))
    };
    let calls: Option<Value> = calls.iter().map(call).collect();
    Ok(Some(calls.ok_or_else(|| error!("a tool call has no name"))?.to_string()))
}

/// The generated tokens, which vLLM lists with `return_token_ids`, and llama-server with `logprobs`.
fn tokens(choice: &Value) -> Option<Vec<u32>> {
    let id = |value: &Value| u32::try_from(value.as_u64()?).ok();
    match choice["token_ids"].as_array() {
        Some(ids) => ids.iter().map(id).collect(),
        None => choice["logprobs"]["content"].as_array()?.iter().map(|it| id(&it["id"])).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &Value) -> Result<(Option<String>, String)> {
        let body = json!({"choices": [{"message": message, "finish_reason": "stop"}]});
        let outcome = Reply::answer(&body, &["\n".to_owned()], false, None)?.outcome;
        Ok((outcome.thinking, outcome.output.unwrap()))
    }

    #[test]
    fn reasoning_is_kept_apart_wherever_it_stands() {
        for message in [
            json!({"content": "\n\n4\nmore", "reasoning": "a\nb"}),
            json!({"content": "4", "reasoning_content": "a\nb", "reasoning": null}),
            json!({"content": "<think>a\nb</think>\n\n4", "reasoning_content": ""}),
            json!({"content": [{"type": "text", "text": "4"}], "reasoning": "a\nb"}),
            json!({"content": "a\nb</think>\n\n4"}),
        ] {
            assert_eq!(read(&message), Ok((Some("a\nb".to_owned()), "4".to_owned())), "{message}");
        }
        assert_eq!(
            read(&json!({"content": "x</think>4", "reasoning": "a"})).unwrap().1,
            "x</think>4"
        );
        assert_eq!(read(&json!({"content": null, "reasoning": "a"})).unwrap().1, "");
    }

    #[test]
    fn what_is_no_text_is_no_answer() {
        for message in [
            json!({"content": null}),
            json!({"content": 4, "reasoning": "a"}),
            json!(null),
            json!({"content": null, "tool_calls": []}),
        ] {
            assert_eq!(read(&message).unwrap_err().message(), "the reply has no text");
        }
    }

    #[test]
    fn without_a_reason_an_answer_at_the_limit_is_cut_off_unless_it_has_a_stop_string() {
        let is_cut_off = |text: &str, limit| {
            let body =
                serde_json::json!({"choices": [{"text": text}], "usage": {"completion_tokens": 8}});
            Reply::answer(&body, &["\n".to_owned()], false, Some(limit)).unwrap().outcome.cut_off
        };
        assert_eq!(
            [is_cut_off("4 and", 8), is_cut_off("4\nand", 8), is_cut_off("4", 9)],
            [true, false, false]
        );
    }
}
