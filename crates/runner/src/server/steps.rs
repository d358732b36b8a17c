//! The tokens of an answer, each with the likeliest tokens that the server lists in its place.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A lower log-probability is a stand-in such as -9999 or null.
const LOWEST: f64 = -100.0;

/// A token and its probability. A journal holds twenty for each step, so it is stored without the names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Token {
    /// It is empty for a part of a character, and on some servers for a special token.
    pub text: String,
    /// Few servers give it.
    pub id: Option<u32>,
    /// The natural logarithm of its probability.
    pub logprob: f32,
}

type Stored = (String, Option<u32>, f32);

impl From<Stored> for Token {
    fn from((text, id, logprob): Stored) -> Self {
        Self { text, id, logprob }
    }
}

impl From<Token> for Stored {
    fn from(token: Token) -> Self {
        (token.text, token.id, token.logprob)
    }
}

/// One step of an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The token that was taken.
    pub taken: Token,
    /// The likeliest tokens, in order.
    pub listed: Vec<Token>,
}

impl Token {
    /// The token's probability.
    pub fn probability(&self) -> f64 {
        f64::from(self.logprob).exp()
    }

    fn new(text: &str, id: Option<u32>, logprob: &Value) -> Self {
        let logprob = logprob.as_f64().unwrap_or(LOWEST).clamp(LOWEST, 0.0) as f32;
        Self { text: text.to_owned(), id, logprob }
    }

    fn of_entry(entry: &Value) -> Option<Self> {
        let bytes: Option<Vec<u8>> = Deserialize::deserialize(&entry["bytes"]).ok().flatten();
        let text = match &bytes {
            Some(bytes) => str::from_utf8(bytes).unwrap_or_default(),
            None => entry["token"].as_str()?,
        };
        let id = entry["id"].as_u64().and_then(|id| id.try_into().ok());
        Some(Self::new(text, id, &entry["logprob"]))
    }
}

impl Step {
    /// The steps in a choice's `logprobs`, in the form of chats or in that of plain prompts.
    pub(super) fn all(logprobs: &Value, most_listed: usize) -> Option<Vec<Self>> {
        let of_entry = |entry: &Value| {
            let listed = entry["top_logprobs"].as_array()?.iter().map(Token::of_entry);
            Some(Self::new(Token::of_entry(entry)?, listed.collect::<Option<_>>()?, most_listed))
        };
        if let Some(entries) = logprobs["content"].as_array() {
            return entries.iter().map(of_entry).collect();
        }
        let of_column = |(at, text): (usize, &Value)| {
            let taken = Token::new(text.as_str()?, None, &logprobs["token_logprobs"][at]);
            let listed = logprobs["top_logprobs"][at].as_object()?.iter();
            let listed = listed.map(|(text, logprob)| Token::new(text, None, logprob));
            Some(Self::new(taken, listed.collect(), most_listed))
        };
        logprobs["tokens"].as_array()?.iter().enumerate().map(of_column).collect()
    }

    /// vLLM puts the token that was taken in the place of the last one, however unlikely it was. Without
    /// its last token, any server's list is that of the likeliest.
    fn new(taken: Token, mut listed: Vec<Token>, most_listed: usize) -> Self {
        listed.sort_by(|one, other| other.logprob.total_cmp(&one.logprob));
        listed.truncate(listed.len().min(most_listed).saturating_sub(1));
        Self { taken, listed }
    }

    /// The place in the list of the token that was taken.
    pub fn rank(&self) -> Option<usize> {
        let Token { text, id, logprob } = &self.taken;
        self.listed.iter().position(|it| match id.zip(it.id) {
            Some((own, other)) => own == other,
            None => it.text == *text && (it.logprob - logprob).abs() < 1e-3,
        })
    }

    /// Whether the list could be the likeliest tokens of a model. Some servers fill it with a constant.
    pub(super) fn is_plausible(&self) -> bool {
        let total: f64 = self.listed.iter().map(Token::probability).sum();
        self.listed.len() >= 4 && self.listed[0].logprob > self.listed[3].logprob && total < 1.05
    }
}

/// Whether the tokens of an answer spell its reasoning and its text. Markers, a call or a stop string may
/// stand around the text.
pub(super) fn spells(spelling: &str, thinking: Option<&str>, text: &str, may_go_on: bool) -> bool {
    // Ollama lists a replacement for each part of a character, so only the plain letters can be compared.
    if spelling.contains(char::REPLACEMENT_CHARACTER) {
        let plain = |text: &str| text.replace(|it: char| !it.is_ascii(), "");
        return spells(&plain(spelling), thinking.map(plain).as_deref(), &plain(text), may_go_on);
    }
    // A cut may have fallen inside a character.
    let [thinking, text] = [thinking.unwrap_or_default(), text]
        .map(|it| it.trim_end_matches(char::REPLACEMENT_CHARACTER).trim());
    let is_framed = |(at, _): (usize, &str)| {
        let (before, after) = (spelling[..at].trim(), spelling[at + text.len()..].trim());
        (before.is_empty() || before.ends_with(['>', ']']))
            && (may_go_on || after.is_empty() || after.starts_with(['<', '[']))
    };
    spelling.contains(thinking)
        && ((text.is_empty() && !thinking.is_empty())
            || spelling.match_indices(text).any(is_framed))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn both_forms_give_the_same_steps() {
        let entry = |text: &str, logprob: f64| json!({"token": text, "logprob": logprob});
        let mut taken = entry("c", -9.0);
        taken["top_logprobs"] = json!([entry("b", -2.0), entry("a", -1.0), entry("c", -9.0)]);
        let columns = json!({
            "tokens": ["c"], "token_logprobs": [-9], "top_logprobs": [{"a": -1, "b": -2, "c": -9}],
        });
        let steps = Step::all(&json!({"content": [taken]}), 3).unwrap();
        assert_eq!(Some(&steps), Step::all(&columns, 3).as_ref());
        assert_eq!((&*steps[0].listed[0].text, steps[0].rank()), ("a", None));
    }

    #[test]
    fn only_markers_may_be_missing_from_a_text() {
        for (spelling, thinking, text, is_spelled) in [
            ("Hi there<|end|>", None, "Hi there", true),
            ("<think>\nSo\n</think>\n\nHi", Some("So"), "Hi", true),
            ("<think>So", Some("So"), "", true),
            ("<|end|>", None, "", true),
            ("Hi 日", None, "Hi 日\u{fffd}", true),
            ("Hi \u{fffd}\u{fffd}本!", None, "Hi 日本!", true),
            ("Hi \u{fffd}\u{fffd}本!", None, "Hi 日本", false),
            ("Hi", Some("So"), "Hi", false),
            ("Hi there", None, "Hi", false),
            ("Hi there", None, "there", false),
            ("Hi there", None, "", false),
            ("Hithere", None, "Hi there", false),
            ("Hi 日本!", None, "Hi \u{fffd}\u{fffd}!", false),
        ] {
            assert_eq!(spells(spelling, thinking, text, false), is_spelled, "{spelling} {text}");
        }
    }
}
