//! What a comparison records for its checks, beside the scores.

use pairproof_abi::traits::Traits;
use pairproof_canon::{Result, json};
use serde::{Deserialize, Serialize};

use super::kind::DifferenceKind;
use crate::Sides;
use crate::captured::Run;

const KEY: &str = "pairproof_facts";

/// The facts for the checks. A captured pack has them in the context of the baseline's first record,
/// and a native pack as an observation. Keys may be added, so unknown ones are passed over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ComparisonFacts {
    /// The facts of each side that is a model's files.
    pub models: Sides<Option<ModelFacts>>,
    /// Whether both sides were one path, or one model at one server, in the same settings.
    pub is_one_source: bool,
    /// Whether the sides were two names at one server.
    pub is_one_server: bool,
    /// With one server, how many open-ended prompts both sides were asked, if all answers were equal.
    pub equal_probes: usize,
    /// The differences that the signer accepts.
    #[serde(deserialize_with = "known_kinds")]
    pub allowed: Vec<DifferenceKind>,
}

/// What one model is like.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelFacts {
    /// The traits that the model's provider reports, if any.
    pub traits: Option<Traits>,
    /// The most tokens in a sequence.
    pub context_length: Option<u64>,
    /// If the model has a file of sampling defaults, the values that differ from Transformers' own.
    pub sampling: Option<json::Map>,
    /// For a chat model, the median surprisal in nats of ending the turn after a few complete replies.
    pub ending_nats: Option<f64>,
}

impl ComparisonFacts {
    /// The facts in the payload of a native pack's observation, if it holds any.
    pub fn in_observation(payload: &json::Map) -> Option<Self> {
        json::convert(payload.get(KEY)?).ok()
    }

    /// The payload of a native pack's observation that holds these facts.
    pub fn to_observation(&self) -> Result<json::Value> {
        Ok(json::Value::object([(KEY, json::convert(self)?)]))
    }

    /// The facts in a baseline's run. Like the rest of the run, they are only the signer's claim.
    pub fn of(baseline: &Run) -> Self {
        baseline.remark(KEY).unwrap_or_default()
    }

    /// Stores the facts in a baseline's run, unless there are none.
    pub fn record_in(&self, baseline: &mut Run) -> Result<()> {
        if *self != Self::default() {
            baseline.add_remark(KEY, json::convert(self)?);
        }
        Ok(())
    }
}

impl ModelFacts {
    /// Whether the model has a chat template, and stops at the token that the template ends a turn with.
    pub(super) fn is_chat_model(&self) -> bool {
        let ends =
            |it: &Traits| it.turn_end.as_ref().is_some_and(|end| it.end_tokens.contains(end));
        self.traits.as_ref().is_some_and(ends)
    }
}

/// Skips unknown kinds, so that a kind from a later version does not make all the facts unreadable.
fn known_kinds<'de, D: serde::Deserializer<'de>>(
    names: D,
) -> Result<Vec<DifferenceKind>, D::Error> {
    Ok(Vec::<String>::deserialize(names)?.iter().filter_map(|name| name.parse().ok()).collect())
}

/// Whether a base model became a chat model. Some base models have a template that they cannot follow.
pub(super) fn became_chat_model(models: Sides<&ModelFacts>) -> bool {
    models.baseline.traits.is_some()
        && !models.baseline.is_chat_model()
        && models.subject.is_chat_model()
}
