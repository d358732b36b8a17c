//! How two providers measure the divergence of their models, without either's full distributions.
//!
//! The measurement takes two ordinary jobs, whose setting `divergence` names a [`Role`].
//! `docs/writing-providers.md` gives the layout and the arithmetic.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

use crate::Outcome;

/// How many of the likeliest tokens a position keeps, and how many it draws from the others.
pub const KEPT: usize = 32;
/// The steps in one nat. A log-probability is stored as a whole number of steps below 0.
pub const STEPS_PER_NAT: f64 = 1024.0;

const POSITION_BYTES: usize = 2 * KEPT * 4 + (2 * KEPT + 1) * 2;

/// A side's part. Either gives `logprob_sum` and `token_count` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Each outcome's `output` is a [`Sketch`] of the target, or of what the model generates.
    Sketch,
    /// Each record's `target` is another model's sketch, whose tokens take the place of the record's
    /// own. Each outcome's `output` is a JSON array with a [`Divergent`] for each position.
    Follow,
}

/// The tokens that a model knows, without those that only pad its matrices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// The number of tokens.
    pub size: usize,
    /// The SHA-256 of the tokens' names.
    pub sha256: String,
}

/// What a model predicted at each position of one record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sketch {
    /// The prompt's tokens, and then one for each position.
    pub tokens: Vec<u32>,
    /// The predictions.
    pub positions: Vec<Position>,
}

/// One prediction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// The likeliest tokens in order, and then the draws from the others.
    pub tokens: [u32; 2 * KEPT],
    /// Each token's log-probability (a draw's among the other tokens alone), then that of all others together.
    pub steps: [u16; 2 * KEPT + 1],
}

/// One position's divergence in nats, the text of its token, the leader's first choice, and the
/// follower's unless that is the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Divergent(pub f32, pub String, pub String, pub Option<String>);

impl Role {
    /// Whether an outcome is one that this role gives.
    pub fn gives(self, outcome: &Outcome) -> bool {
        let count = outcome.output.as_deref().and_then(|output| match self {
            Self::Sketch => Some(parts(&BASE64_STANDARD.decode(output).ok()?)?.1.len()),
            Self::Follow => Some(Divergent::decode(output)?.len()),
        });
        let is_possible = |sum: f64| sum <= 0.0 && sum.is_finite();
        count.is_some_and(|count| count > 0 && outcome.token_count == Some(count as u64))
            && outcome.logprob_sum.is_some_and(is_possible)
    }
}

impl Sketch {
    /// The sketch's bytes in base64.
    pub fn encode(&self) -> String {
        let counts = [self.tokens.len(), self.positions.len()].map(|count| count as u32);
        let mut bytes =
            Vec::from_iter(counts.iter().chain(&self.tokens).flat_map(|it| it.to_le_bytes()));
        for position in &self.positions {
            bytes.extend(position.tokens.iter().flat_map(|token| token.to_le_bytes()));
            bytes.extend(position.steps.iter().flat_map(|steps| steps.to_le_bytes()));
        }
        BASE64_STANDARD.encode(bytes)
    }

    /// The sketch that a text holds, if it is one.
    pub fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        let (tokens, positions) = parts(&bytes)?;
        let position = |bytes: &[u8; POSITION_BYTES]| {
            let (tokens, steps) = bytes.split_at(2 * KEPT * 4);
            Position {
                tokens: std::array::from_fn(|at| u32::from_le_bytes(tokens.as_chunks().0[at])),
                steps: std::array::from_fn(|at| u16::from_le_bytes(steps.as_chunks().0[at])),
            }
        };
        Some(Self {
            tokens: tokens.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(),
            positions: positions.iter().map(position).collect(),
        })
    }
}

/// The bytes of a sketch's tokens and of its positions, if they are as many as the sketch says.
fn parts(bytes: &[u8]) -> Option<(&[u8], &[[u8; POSITION_BYTES]])> {
    let (counts, rest) = bytes.split_at_checked(8)?;
    let [tokens, positions] =
        [0, 1].map(|at| u32::from_le_bytes(counts.as_chunks().0[at]) as usize);
    let (words, rest) = rest.split_at_checked(tokens.checked_mul(4)?)?;
    let fits = positions < tokens && Some(rest.len()) == positions.checked_mul(POSITION_BYTES);
    fits.then_some((words, rest.as_chunks().0))
}

impl Divergent {
    /// Parses an output. Returns `None` if any divergence is negative or not finite.
    pub fn decode(text: &str) -> Option<Vec<Self>> {
        let all: Vec<Self> = serde_json::from_str(text).ok()?;
        all.iter().all(|it| it.0 >= 0.0 && it.0.is_finite()).then_some(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sketch_is_read_back_and_one_that_is_cut_is_not() {
        let position = Position {
            tokens: std::array::from_fn(|at| 70_000 + at as u32),
            steps: std::array::from_fn(|at| 300 + at as u16),
        };
        let sketch = Sketch { tokens: vec![1, 2, 3], positions: vec![position; 2] };
        let text = sketch.encode();
        assert_eq!(Sketch::decode(&text), Some(sketch));
        assert!((0..text.len()).all(|end| Sketch::decode(&text[..end]).is_none()));
    }
}
