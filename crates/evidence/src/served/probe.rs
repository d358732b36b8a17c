//! The check-up's probes of a server, and what each side answered.

use pairproof_abi::is_default;
use pairproof_canon::json::{self, Value};
use serde::{Deserialize, Serialize};

use super::{Call, Draws, Timing};
use crate::shown::shown;

/// A request that tests one feature. Keys may be added, so unknown ones are passed over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// The probe's name.
    pub id: String,
    /// What it tests.
    pub kind: ProbeKind,
    /// The end of its last turn, for examples.
    pub question: String,
    /// The request's parameters, but for its messages.
    pub request: json::Map,
    /// What a right answer holds: a text, or a list of calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: Value,
    /// How many words the prompt has. Among probes of one kind, only the tested part differs in length.
    pub words: usize,
    /// For a stream, the probe that asks the same for a whole reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub twin: Option<String>,
}

/// What a probe tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProbeKind {
    /// A code in the system prompt is recalled.
    System,
    /// A code in an earlier turn is recalled.
    History,
    /// A code in a tool's result is recalled.
    Result,
    /// A code in a long turn is recalled.
    Long,
    /// A tool is called.
    Call,
    /// `tool_choice` is obeyed.
    Choice,
    /// A text is repeated.
    Copy,
    /// Another probe's reply is streamed.
    Stream,
    /// `response_format` is obeyed.
    Schema,
    /// A stop string ends an answer.
    Stop,
    /// A long answer ends at its limit, and not before.
    Length,
    /// One prompt is sampled under several seeds.
    Seeds,
    /// The same, with a `top_p` that leaves only the likeliest token.
    TopP,
    /// A kind from a later version.
    #[serde(other)]
    Unknown,
}

/// A probe with its answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probed {
    /// The probe.
    pub probe: Probe,
    /// The baseline's answer. A model's files answer only the probes that need nothing of a server.
    pub baseline: Option<Heard>,
    /// The subject's answer.
    pub subject: Heard,
}

/// One side's answer to a probe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heard {
    /// Why there is no answer.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<(Failure, String)>,
    /// The text, without reasoning and calls.
    pub text: String,
    /// The reasoning.
    #[serde(skip_serializing_if = "is_default")]
    pub thinking: String,
    /// The calls that a server has parsed.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
    /// Whether their arguments came as an object, and not as JSON text.
    #[serde(skip_serializing_if = "is_default")]
    pub has_bare_arguments: bool,
    /// Why the answer ended, in a server's word.
    pub finish_reason: Option<String>,
    /// Whether a limit ended the answer.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_off: bool,
    /// The side's count of the prompt's tokens.
    pub prompt_tokens: Option<u64>,
    /// The text of the answer's tokens, with its markers, if a server lists them.
    #[serde(skip_serializing_if = "is_default")]
    pub spelling: Option<String>,
    /// Whether there are such tokens, and they do not spell the answer.
    #[serde(skip_serializing_if = "is_default")]
    pub is_misspelled: bool,
    /// How those tokens were drawn.
    #[serde(skip_serializing_if = "is_default")]
    pub draws: Draws,
    /// A server's times, and its count of the answer's tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub timing: Timing,
}

/// How a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The server will not take it.
    Refused,
    /// Its stream was broken on each try.
    Broken,
    /// In a way that may pass.
    Other,
}

impl Probe {
    /// A parameter of the request, or null.
    pub fn parameter(&self, name: &str) -> &Value {
        self.request.get(name).unwrap_or(&Value::Null)
    }

    /// The most tokens of the answer.
    pub fn limit(&self) -> u64 {
        json::convert(self.parameter("max_tokens")).unwrap_or(0)
    }

    /// Whether an answer holds the expected text.
    pub(super) fn is_recalled_in(&self, heard: &Heard) -> bool {
        self.expected
            .as_str()
            .is_some_and(|code| heard.text.contains(code) || heard.thinking.contains(code))
    }

    pub(super) fn expected_calls(&self) -> Vec<Call> {
        json::convert(&self.expected).unwrap_or_default()
    }
}

impl Heard {
    /// The calls, or without any the text, as an example shows it.
    pub(super) fn said(&self) -> String {
        let calls = Vec::from_iter(self.calls.iter().map(Call::to_string)).join(" ");
        shown(if calls.is_empty() { &self.text } else { &calls })
    }
}
