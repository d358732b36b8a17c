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
/// A shorter value of a request option may well be an ordinary word.
const SHORTEST_OPTION: usize = 6;
/// Query parameters whose values are not secret, and may appear in a reply.
const PUBLIC_PARAMETERS: [&str; 3] = ["api-version", "deployment", "model"];

/// A key for one server. The key is never printed.
#[derive(Clone)]
pub struct ApiKey(pub(super) String);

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
    /// The texts of request options that are not known to be harmless. They are hidden only in messages.
    options: Vec<String>,
}

impl Secrets {
    pub(super) fn new(
        address: &Address,
        key: Option<&ApiKey>,
        headers: &[Header],
        options: &[String],
    ) -> Self {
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
        let options = options.iter().filter(|it| it.len() >= SHORTEST_OPTION).cloned().collect();
        Self { authorization, texts, options }
    }

    pub(super) fn are_in(&self, text: &str) -> bool {
        self.texts.iter().any(|secret| secret.len() >= SHORTEST_IN_REPLIES && text.contains(secret))
    }

    /// Also hides each word that has a part of a secret, since services quote a wrong key's start and end.
    pub(super) fn hide_in_message(&self, message: &str) -> String {
        let secrets = self.texts.iter().chain(&self.options);
        let message = secrets.fold(message.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        let keys = || self.texts.iter().filter(|it| !it.contains(' '));
        let parts = keys().flat_map(|it| it.as_bytes().windows(SHORTEST_IN_REPLIES));
        let parts = HashSet::<&[u8]>::from_iter(parts);
        let is_end = |piece: &str| {
            piece.len() >= SHORTEST_IN_MESSAGES && keys().any(|it| it.ends_with(piece))
        };
        let has_part = |word: &str| {
            let is_masked =
                ["***", "...", "…"].iter().any(|mask| word.trim_end_matches('.').contains(mask));
            (is_masked && !self.texts.is_empty())
                || word.split(|it: char| !it.is_alphanumeric()).any(is_end)
                || word.as_bytes().windows(SHORTEST_IN_REPLIES).any(|it| parts.contains(it))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_key_and_no_options_text_stays_in_a_message() {
        let address = Address::parse("http://host/v1".as_ref()).unwrap().unwrap();
        let key = ApiKey("sk-planted-0123wxyz".to_owned());
        let secrets = Secrets::new(&address, Some(&key), &[], &["a private text".to_owned()]);
        for part in ["sk-pl...xyz", "sk-***z", "(wxyz).", "planted-0", "a private text"] {
            assert_eq!(
                secrets.hide_in_message(&format!("Not {part} now...")),
                "Not [secret] now..."
            );
        }
    }
}
