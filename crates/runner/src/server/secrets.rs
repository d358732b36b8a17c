//! A server's credentials, and hiding them in the server's replies and messages.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pairproof_canon::environment::variable;
use pairproof_canon::{Result, ensure};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Address, Header};

const HIDDEN: &str = "[secret]";
/// A shorter key is a placeholder such as `EMPTY`, and a word that an answer may well hold.
const SHORTEST_IN_REPLIES: usize = 8;
const SHORTEST_IN_MESSAGES: usize = 4;
/// Query parameters whose values are not secret, and may appear in a reply.
const PUBLIC_PARAMETERS: [&str; 3] = ["api-version", "deployment", "model"];

/// A key for one server. The key is never printed.
#[derive(Clone)]
pub struct ApiKey(String);

impl ApiKey {
    /// The key in this environment variable, unless the variable is unset or blank.
    pub fn from_variable(name: &str) -> Result<Option<Self>> {
        let value = variable(name).unwrap_or_default();
        let key = value.to_string_lossy().trim().to_owned();
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()), "the key has a space, or a character that is not ASCII";
            hint: "set the variable to the key alone, without `Bearer`"
        );
        Ok((!key.is_empty()).then_some(Self(key)))
    }
}

impl std::fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(HIDDEN)
    }
}

pub(super) struct Secrets {
    pub(super) authorization: Option<String>,
    /// The secrets, longest first.
    texts: Vec<String>,
}

impl Secrets {
    pub(super) fn new(address: &Address, key: Option<&ApiKey>, headers: &[Header]) -> Self {
        let mut texts = Vec::from_iter(key.map(|key| key.0.clone()));
        let mut authorization = key.map(|key| format!("Bearer {}", key.0));
        if let Some(credentials) = &address.credentials {
            let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
            let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
            authorization = Some(format!("Basic {encoded}"));
            // Some services take their key as the user's name.
            texts.extend(
                (user.len() >= SHORTEST_IN_REPLIES || password.is_empty()).then(|| user.to_owned()),
            );
            texts.extend([encoded, password.to_owned()]);
        }
        for Header { value, .. } in headers {
            // A value such as `Token abc` has the secret as its last word.
            texts.extend(
                [value.as_str()].into_iter().chain(value.rsplit(' ').next()).map(str::to_owned),
            );
        }
        for pair in address.query.iter().flat_map(|query| query.split('&')) {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            if value.len() >= SHORTEST_IN_REPLIES && !PUBLIC_PARAMETERS.contains(&name) {
                texts.extend([value.into(), percent_decode_str(value).decode_utf8_lossy().into()]);
            }
        }
        texts.retain(|text| text.len() >= SHORTEST_IN_MESSAGES);
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        Self { authorization, texts }
    }

    pub(super) fn are_in(&self, text: &str) -> bool {
        self.texts.iter().any(|secret| secret.len() >= SHORTEST_IN_REPLIES && text.contains(secret))
    }

    /// Also hides each word that has a part of a secret, since services quote a wrong key's start and end.
    pub(super) fn hide_in_message(&self, message: &str) -> String {
        let message =
            self.texts.iter().fold(message.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        let keys = self.texts.iter().filter(|it| !it.contains(' ')).map(String::as_bytes);
        let parts =
            HashSet::<&[u8]>::from_iter(keys.flat_map(|it| it.windows(SHORTEST_IN_REPLIES)));
        let has_part = |word: &str| {
            let is_masked = word.contains("***") && !self.texts.is_empty();
            is_masked || word.as_bytes().windows(SHORTEST_IN_REPLIES).any(|it| parts.contains(it))
        };
        let words = message.split(' ').map(|word| if has_part(word) { HIDDEN } else { word });
        Vec::from_iter(words).join(" ")
    }

    pub(super) fn hide_in_reply(&self, reply: &mut Value) {
        match reply {
            Value::String(text) => {
                for secret in self.texts.iter().filter(|it| it.len() >= SHORTEST_IN_REPLIES) {
                    *text = text.replace(secret, HIDDEN);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|it| self.hide_in_reply(it)),
            Value::Object(entries) => entries.values_mut().for_each(|it| self.hide_in_reply(it)),
            _ => {}
        }
    }
}
