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
}

/// One position: the nats by which its token is less likely than the model's first choice, the token's
/// text, and that choice unless it is the same. Choosing to end is the empty text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadToken(pub f32, pub String, pub Option<String>);

impl Role {
    /// Whether an outcome is one that this role gives.
    pub fn gives(self, outcome: &Outcome) -> bool {
        self == Self::Write || outcome.output.as_deref().and_then(ReadToken::decode).is_some()
    }
}

impl ReadToken {
    /// Parses an output. Returns `None` if it has no tokens, or a loss that is negative or not finite.
    pub fn decode(text: &str) -> Option<Vec<Self>> {
        let all: Vec<Self> = serde_json::from_str(text).ok()?;
        (!all.is_empty() && all.iter().all(|it| it.0 >= 0.0 && it.0.is_finite())).then_some(all)
    }
}
