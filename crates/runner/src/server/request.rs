//! What a server is asked.

use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pairproof_abi::{Completion, Image, Prompt, Record};
use pairproof_canon::{Digest, Observer, Result};
use pairproof_evidence::served::Timing;
use serde_json::{Value, json};

use super::body::{Body, OwnRequest};
use super::client::{Fault, Posted};
use super::messages::messages;
use super::terms::{COMPLETION_LIMIT, Terms, USUAL_LIMIT};
use super::{Client, Reply, echo};
use crate::content;

/// The most stop strings that OpenAI takes. All stop strings, sent or not, are applied to the reply.
const MOST_STOPS: usize = 4;

/// One request, and how its reply is read.
#[derive(Debug)]
pub struct Request {
    body: Body,
    image: Option<Image>,
    wanted: Wanted,
    is_long: bool,
}

/// What a record's answer is asked for with.
#[derive(Clone, Copy, Debug)]
pub struct Asking<'a> {
    /// The record.
    pub record: &'a Record,
    /// What the record says of its own request.
    pub own: &'a OwnRequest,
    /// The most tokens of the answer, unless the record has its own limit.
    pub max_tokens: usize,
    /// The texts that end the answer.
    pub stop: &'a [String],
    /// What tells the request from others for the same record.
    pub repeat: usize,
}

#[derive(Debug, serde::Serialize)]
#[serde(tag = "kind")]
enum Wanted {
    /// A generated answer. `opened` says whether the prompt leaves a `<think>` block open.
    Answer { stop: Vec<String>, opened: bool, id: String, repeat: usize },
    /// Only the number of the prompt's tokens.
    Count,
    /// The ids of a text's tokens.
    Tokens,
    /// The likelihood of the text that follows the first `prompt_tokens`.
    Likelihood { target: String, prompt_tokens: u64, follows_space: bool },
    /// The likelihood of the last `target` of `all` the tokens that were sent.
    LikelihoodOfIds { all: u64, target: u64 },
}

impl Request {
    /// A request for a record's answer.
    pub fn answer(terms: &Terms, asking: Asking<'_>) -> Self {
        let Asking { record, own, max_tokens, stop, repeat } = asking;
        let mut body = shared(terms);
        let mut opened = false;
        match &record.prompt {
            Prompt::Chat(_) => set_chat(&mut body, &record.prompt),
            Prompt::Text(text) if record.image.is_some() => {
                body.set("messages", json!([{"role": "user", "content": text}]));
            }
            Prompt::Text(text) => {
                opened = Completion::opens_thinking(text);
                body.set("prompt", text);
                // A server would stop inside reasoning too, and any chat may begin with reasoning.
                if !opened && !stop.is_empty() {
                    body.set("stop", &stop[..stop.len().min(MOST_STOPS)]);
                }
                if body.has("top_logprobs") {
                    body.set("logprobs", body.get("top_logprobs"));
                    body.set("top_logprobs", Value::Null);
                }
            }
        }
        let limit_name = if body.has("prompt") { USUAL_LIMIT } else { terms.limit_name };
        if !own.is_whole && !terms.is_fixed(limit_name) && own.get(COMPLETION_LIMIT).is_null() {
            body.set(limit_name, max_tokens);
        }
        body.set("seed", seed(terms, record));
        for name in ["temperature", "top_p", "seed"].into_iter().filter(|_| own.is_whole) {
            if !terms.is_fixed(name) {
                body.set(name, Value::Null);
            }
        }
        for (name, json) in &own.parameters {
            let name = if name == USUAL_LIMIT { limit_name } else { name };
            if !terms.is_fixed(name) {
                body.set_text(name, json.clone());
            }
        }
        if let Some(seed) = body.get("seed").as_i64() {
            body.set("seed", seed.saturating_add(repeat as i64));
        }
        let wanted = Wanted::Answer { stop: stop.to_vec(), opened, id: record.id.clone(), repeat };
        Self { body, image: record.image.clone(), wanted, is_long: own.is_long }
    }

    /// A request for the number of a prompt's tokens.
    pub fn count(terms: &Terms, prompt: &str) -> Self {
        let mut body = shared(terms);
        body.set("prompt", prompt);
        body.set(USUAL_LIMIT, 1);
        Self::plain(body, Wanted::Count)
    }

    /// A request to vLLM's `/tokenize`. A prompt that is `open` gets its BOS, or the opening of a reply.
    pub fn tokens(terms: &Terms, prompt: &Prompt, is_open: bool) -> Self {
        let mut body = Body::default();
        body.set("model", terms.parameters.get("model"));
        match prompt {
            Prompt::Text(text) => {
                body.set("prompt", text);
                body.set("add_special_tokens", is_open);
            }
            Prompt::Chat(_) => {
                set_chat(&mut body, prompt);
                body.set("add_generation_prompt", is_open);
                body.set("chat_template_kwargs", terms.parameters.get("chat_template_kwargs"));
            }
        }
        Self::plain(body, Wanted::Tokens)
    }

    /// A request for the likelihood of a target after a prompt of `prompt_tokens` tokens.
    pub fn likelihood(terms: &Terms, prompt: &str, target: &str, prompt_tokens: u64) -> Self {
        let wanted = Wanted::Likelihood {
            target: target.to_owned(),
            prompt_tokens,
            follows_space: prompt.ends_with(' '),
        };
        Self::plain(echoing(terms, json!(format!("{prompt}{target}"))), wanted)
    }

    /// A request for the likelihood of a target's tokens after a prompt's.
    pub fn likelihood_of_ids(terms: &Terms, prompt: &[u32], target: &[u32]) -> Self {
        let all = [prompt, target].concat();
        let wanted = Wanted::LikelihoodOfIds { all: all.len() as u64, target: target.len() as u64 };
        Self::plain(echoing(terms, json!(all)), wanted)
    }

    fn plain(body: Body, wanted: Wanted) -> Self {
        Self { body, image: None, wanted, is_long: false }
    }

    /// A digest that tells the request from any other.
    pub fn digest(&self) -> Result<Digest> {
        Digest::of_json(&(&self.body, self.image.as_ref().map(|it| &it.sha256), &self.wanted))
    }

    /// Whether the same server should give the same reply again.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self.wanted, Wanted::Answer { .. })
            || self.body.get("temperature").as_f64() == Some(0.0)
    }

    pub(super) fn send(&self, client: &Client, observer: &dyn Observer) -> Result<Reply, Fault> {
        let endpoint = match self.wanted {
            Wanted::Tokens => "/tokenize",
            _ if self.body.has("messages") => "chat/completions",
            _ => "completions",
        };
        let _turn = self.is_long.then(|| client.turn_of_long_prompt());
        let sent = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let bytes = &self.bytes().map_err(Fault::Run)?;
        let posted = Posted { bytes, is_streamed: self.body.get("stream") == true };
        let (body, timing) = client.call(endpoint, Some(posted), observer)?;
        let read = match &self.wanted {
            Wanted::Answer { stop, opened, .. } => {
                Reply::answer(&body, stop, *opened, self.body.limit()).map(|reply| {
                    let timing = Some(Timing { tokens: reply.completion_tokens, ..timing });
                    let reply = Reply { timing, draw: self.body.draw(), ..reply };
                    reply.with_steps(&body, self.listed(), self.body.has("stop"), &client.secrets)
                })
            }
            Wanted::Count => Reply::count(&body),
            Wanted::Tokens => Reply::of_tokens(&body),
            Wanted::Likelihood { target, prompt_tokens, follows_space } => {
                echo::likelihood(&body, target, *prompt_tokens, *follows_space)
            }
            Wanted::LikelihoodOfIds { all, target } => {
                echo::likelihood_of_ids(&body, *all, *target)
            }
        };
        read.map(|reply| Reply { sent, ..reply })
            .map_err(|error| Fault::Request(client.secrets.hide_in_message(error.message())))
    }

    /// How many of the likeliest tokens the request asks for at each step.
    fn listed(&self) -> usize {
        let counts = ["top_logprobs", "logprobs"].map(|name| self.body.get(name).as_u64());
        counts.into_iter().flatten().next().unwrap_or(0) as usize
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let Some(image) = &self.image else { return Ok(self.body.to_bytes()) };
        let (mut body, mut turns) = (self.body.clone(), self.body.get("messages"));
        if let Some(content) = turns.pointer_mut("/0/content") {
            let data = BASE64_STANDARD.encode(content::bytes_of(image, &image.path)?);
            let url = format!("data:{};base64,{data}", image.media_type);
            *content = json!([{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": content}]);
        }
        body.set("messages", turns);
        Ok(body.to_bytes())
    }
}

fn shared(terms: &Terms) -> Body {
    let mut body = Body::default();
    terms.parameters.iter().for_each(|(name, value)| body.set(name, value));
    body
}

fn set_chat(body: &mut Body, chat: &Prompt) {
    body.set("messages", messages(chat.turns()));
    if let Some(tools) = chat.turns().first().and_then(|turn| turn.tools.clone()) {
        body.set_text("tools", tools);
    }
}

/// Each record has its own seed, since a shared one would correlate their samples.
fn seed(terms: &Terms, record: &Record) -> Option<i64> {
    let own = i64::from(u32::from_be_bytes(Digest::of(&record.id).bytes().as_chunks().0[0]) >> 2);
    match terms.parameters.get("seed") {
        None => Some(own),
        Some(given) if terms.shifts_seeds => Some(given.as_i64()?.saturating_add(own)),
        Some(given) => given.as_i64(),
    }
}

/// One token is generated, because llama-cpp-python reads a `max_tokens` of 0 as no limit.
fn echoing(terms: &Terms, prompt: Value) -> Body {
    let mut body = shared(terms);
    body.set("prompt", prompt);
    body.set("echo", true);
    for (name, value) in [(USUAL_LIMIT, 1), ("temperature", 0), ("logprobs", 1)] {
        body.set(name, value);
    }
    body
}
