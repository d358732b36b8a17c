//! What a server is asked.

use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pairproof_abi::{Completion, Image, Prompt, Record};
use pairproof_canon::{Digest, Error, Observer, Result};
use serde_json::{Value, json};

use super::client::Fault;
use super::{Client, Reply, echo};
use crate::content;

/// The most stop strings that OpenAI takes. All stop strings, sent or not, are applied to the reply.
const MOST_STOPS: usize = 4;

/// The parameter that limits an answer's length.
pub const USUAL_LIMIT: &str = "max_tokens";
/// What OpenAI's reasoning models want in its place, for chats.
pub(super) const COMPLETION_LIMIT: &str = "max_completion_tokens";

/// The keys of a request's body. A key whose value is null is left out.
pub type Parameters = serde_json::Map<String, Value>;

/// One request, and how its reply is read.
#[derive(Debug)]
pub struct Request {
    /// The parameters that many requests share.
    shared: Arc<Parameters>,
    own: Value,
    image: Option<Image>,
    wanted: Wanted,
}

#[derive(Debug, serde::Serialize)]
#[serde(tag = "kind")]
enum Wanted {
    /// A generated answer. `opened` says whether the prompt leaves a `<think>` block open.
    Answer {
        stop: Vec<String>,
        opened: bool,
    },
    /// Only the number of the prompt's tokens.
    Count,
    Likelihood {
        target: String,
        prompt_tokens: u64,
        follows_space: bool,
    },
}

impl Request {
    /// A request for a record's answer. `repeat` tells it from other requests for the same record.
    pub fn answer(
        shared: &Arc<Parameters>,
        record: &Record,
        (limit_name, max_tokens): (&str, usize),
        stop: &[String],
        repeat: usize,
    ) -> Self {
        let (mut own, opened) = match &record.prompt {
            Prompt::Chat(turns) => (json!({"messages": turns}), false),
            Prompt::Text(text) if record.image.is_some() => {
                (json!({"messages": [{"role": "user", "content": text}]}), false)
            }
            Prompt::Text(text) => (json!({"prompt": text}), Completion::opens_thinking(text)),
        };
        // A server would stop inside reasoning too, and any chat may begin with reasoning.
        if own.get("prompt").is_some() && !opened && !stop.is_empty() {
            own["stop"] = json!(stop[..stop.len().min(MOST_STOPS)]);
        }
        let limit_name = if own.get("prompt").is_some() { USUAL_LIMIT } else { limit_name };
        if !shared.contains_key(limit_name) {
            own[limit_name] = json!(max_tokens);
        }
        // Give each record its own seed: a shared seed would correlate their samples.
        let hash = Digest::of(&record.id);
        let usual = u32::from_be_bytes(hash.bytes().as_chunks().0[0]) >> 2;
        let seed = shared.get("seed").and_then(Value::as_i64).unwrap_or(usual.into());
        // Even a seed that is not sent tells the repeats apart in a journal.
        own["seed"] = json!(seed.saturating_add(repeat as i64));
        let wanted = Wanted::Answer { stop: stop.to_vec(), opened };
        Self { shared: Arc::clone(shared), own, image: record.image.clone(), wanted }
    }

    /// A request for the number of a prompt's tokens.
    pub fn count(shared: &Arc<Parameters>, prompt: &str) -> Self {
        let own = json!({"prompt": prompt, "max_tokens": 1});
        Self { shared: Arc::clone(shared), own, image: None, wanted: Wanted::Count }
    }

    /// A request for the likelihood of a target after a prompt of `prompt_tokens` tokens. One token
    /// is generated, because llama-cpp-python reads a `max_tokens` of 0 as no limit.
    pub fn likelihood(
        shared: &Arc<Parameters>,
        prompt: &str,
        target: &str,
        prompt_tokens: u64,
    ) -> Self {
        let own = json!({
            "prompt": format!("{prompt}{target}"), "max_tokens": 1, "temperature": 0, "echo": true, "logprobs": 1,
        });
        let wanted = Wanted::Likelihood {
            target: target.to_owned(),
            prompt_tokens,
            follows_space: prompt.ends_with(' '),
        };
        Self { shared: Arc::clone(shared), own, image: None, wanted }
    }

    /// A digest that tells the request from others with the same shared parameters.
    pub fn digest(&self) -> Result<Digest> {
        Digest::of_json(&(&self.own, self.image.as_ref().map(|it| &it.sha256), &self.wanted))
    }

    pub(super) fn send(&self, client: &Client, observer: &dyn Observer) -> Result<Reply, Fault> {
        let endpoint =
            if self.own.get("messages").is_some() { "chat/completions" } else { "completions" };
        let sent = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let body = client.call(endpoint, Some(&self.body().map_err(Fault::Run)?), observer)?;
        let read = match &self.wanted {
            Wanted::Answer { stop, opened } => {
                let given = |name| self.own.get(name).or(self.shared.get(name))?.as_u64();
                Reply::answer(&body, stop, *opened, given(USUAL_LIMIT).or(given(COMPLETION_LIMIT)))
            }
            Wanted::Count => Reply::count(&body),
            Wanted::Likelihood { target, prompt_tokens, follows_space } => {
                echo::likelihood(&body, target, *prompt_tokens, *follows_space)
            }
        };
        read.map(|reply| Reply { sent, ..reply })
            .map_err(|error| Fault::Request(client.secrets.hide_in_message(error.message())))
    }

    fn body(&self) -> Result<Vec<u8>> {
        let mut body = Parameters::clone(&self.shared);
        body.extend(self.own.as_object().cloned().unwrap_or_default());
        let has_seed = self.shared.get("seed") != Some(&Value::Null);
        body.retain(|name, value| !value.is_null() && (has_seed || name != "seed"));
        if let Some(image) = &self.image
            && let Some(content) =
                body.get_mut("messages").and_then(|turns| turns.pointer_mut("/0/content"))
        {
            let data = BASE64_STANDARD.encode(content::bytes_of(image, &image.path)?);
            let url = format!("data:{};base64,{data}", image.media_type);
            *content = json!([{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": content}]);
        }
        serde_json::to_vec(&body).map_err(Error::new)
    }
}
