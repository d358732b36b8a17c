//! How a provider reads another side's answer, and says at each token what its model would have chosen.
//!
//! A reading is an ordinary job in the mode `generation`, whose setting `agreement` names a
//! [`Role`]. `docs/writing-providers.md` gives the details.

use serde::{Deserialize, Serialize};

use crate::Outcome;

/// The nats that are lost by going on after an end token, or by ending where the model has none.
pub const IMPOSSIBLE: f32 = 100.0;

/// A side's part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The side generates as usual. Both sides are checked in this role.
    Write,
    /// Each record's `target` is a [`GivenAnswer`] as JSON. Each outcome's `output` is a JSON array with
    /// a [`ReadToken`] for each of the answer's tokens, and one for its end.
    Read,
    /// Each record's `target` is a [`GivenAnswer`] with `steps`. Each outcome's `output` is a JSON array with
    /// a [`RatedStep`] for each step that begins where one of the model's own tokens does.
    Rate,
}

/// What the other side answered. Fields may be added, so build a value from the default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GivenAnswer {
    /// The answer.
    pub text: String,
    /// The reasoning before the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<String>,
    /// Whether the generation was cut off before the reasoning had ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_thinking: bool,
    /// The tokens that were generated, if they are known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<u32>,
    /// For each step of the answer, the token that was taken, and then others that could have been.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Vec<GivenToken>>,
}

/// Another side's token: its text, which is empty if that is not known, and its id, if that is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GivenToken(pub String, pub Option<u32>);

/// One step: its index, the model's log-probability of each of its tokens that the model has, and the
/// text of the model's first choice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RatedStep(pub usize, pub Vec<Option<f32>>, pub String);

/// One position: the nats by which its token is less likely than the model's first choice, the token's
/// text, and that choice unless it is the same. Choosing to end is the empty text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadToken(pub f32, pub String, pub Option<String>);

impl Role {
    /// Whether an outcome is one that this role gives.
    pub fn gives(self, outcome: &Outcome) -> bool {
        let output = outcome.output.as_deref().unwrap_or_default();
        match self {
            Self::Write => true,
            Self::Read => ReadToken::decode(output).is_some(),
            Self::Rate => RatedStep::decode(output).is_some(),
        }
    }
}

impl RatedStep {
    /// Parses an output. Returns `None` if its steps are out of order, or a log-probability is above 0.
    pub fn decode(text: &str) -> Option<Vec<Self>> {
        let all: Vec<Self> = serde_json::from_str(text).ok()?;
        let is_possible = all.iter().flat_map(|it| &it.1).flatten().all(|it| *it <= 0.0);
        (is_possible && all.is_sorted_by(|one, next| one.0 < next.0)).then_some(all)
    }
}

impl ReadToken {
    /// Parses an output. Returns `None` if it has no tokens, or a loss that is negative or not finite.
    pub fn decode(text: &str) -> Option<Vec<Self>> {
        let all: Vec<Self> = serde_json::from_str(text).ok()?;
        (!all.is_empty() && all.iter().all(|it| it.0 >= 0.0 && it.0.is_finite())).then_some(all)
    }
}
