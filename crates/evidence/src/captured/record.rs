//! One record of a run.

use pairproof_canon::json::{self, Map, Number, Value};
use pairproof_canon::{Context, Digest, Result, checked_string, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check_count;

checked_string!(
    /// A short label, such as a record id or a metric's name.
    Name,
    "a name (1 to 128 characters, none a control character)",
    |text| (1..=128).contains(&text.chars().count()) && !text.bytes().any(|it| it.is_ascii_control())
);

constant!(pub ReferenceContinuation = "reference_continuation");

/// One result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// Anything else worth keeping. The context may differ between the sides.
    pub context: Value,
    /// Why there is no result.
    #[serde(deserialize_with = "json::nullable")]
    pub error: Option<String>,
    /// The right answer.
    pub expected: Value,
    /// What pairs this record with the other side's.
    pub id: Name,
    /// What the model was given.
    pub input: Value,
    /// How likely the model found `expected`.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub likelihood: Option<Likelihood>,
    /// What slices select by.
    pub metadata: Tags,
    /// What the model answered.
    pub output: Value,
    /// Scores that another tool gave.
    pub scores: Map<Number>,
}

impl Record {
    /// The key of a context that is `true` if the output ended before the model had finished.
    pub const CUT_OFF: &str = "cut_off";

    /// The key of a context that lists the figures whose metrics do not apply to the record.
    pub const UNJUDGED: &str = "unjudged";

    /// Whether the metric of these figures does not apply to the record.
    pub fn is_unjudged(&self, figures: &str) -> bool {
        matches!(self.context.get(Self::UNJUDGED), Some(Value::Array(all)) if all.iter().any(|it| it.as_str() == Some(figures)))
    }

    /// Says that the metric of these figures does not apply to the record.
    pub fn leave_unjudged(&mut self, figures: &str) {
        let is_new = !self.is_unjudged(figures);
        if let Value::Object(context) = &mut self.context
            && is_new
        {
            let mut all = if let Some(Value::Array(all)) = context.remove(Self::UNJUDGED) {
                all
            } else {
                Vec::new()
            };
            all.push(figures.into());
            context.insert(Self::UNJUDGED, Value::Array(all));
        }
    }

    /// Whether the record's context marks its output as cut off.
    pub fn is_cut_off(&self) -> bool {
        self.context.get(Self::CUT_OFF) == Some(&Value::Bool(true))
    }

    /// Whether the output was cut off before any answer, as in the middle of reasoning.
    pub fn is_cut_off_unanswered(&self) -> bool {
        self.is_cut_off() && self.output.as_str().is_none_or(|it| it.trim().is_empty())
    }

    pub(super) fn check_shape(&self) -> Result<()> {
        check_count("scores", self.scores.len(), 0..=100)?;
        let error_length = self.error.as_ref().map_or(0, |error| error.chars().count());
        check_count("characters in `error`", error_length, 0..=4096)?;
        let Some(likelihood) = &self.likelihood else { return Ok(()) };
        ensure!(
            likelihood.artifact_digest.is_some() != likelihood.service_identity_digest.is_some(),
            "a likelihood names either an artifact or a service"
        );
        ensure!(likelihood.logprob_sum.to_f64() <= 0.0, "`logprob_sum` must be 0 or less");
        for count in [&likelihood.token_count, &likelihood.utf8_byte_count] {
            let whole = count.is_integer() || count.to_f64().fract() == 0.0;
            ensure!(whole && count.to_f64() >= 1.0, "{count} is not a count of tokens or bytes");
        }
        Ok(())
    }
}

/// The log-probability of a record's expected text, bound to everything that it depends on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Likelihood {
    /// The run's `artifact_digest`.
    #[serde(deserialize_with = "json::nullable")]
    pub artifact_digest: Option<Digest>,
    /// What was scored.
    pub basis: ReferenceContinuation,
    /// The digest of the settings that both sides share.
    pub configuration_digest: Digest,
    /// The digest of the record's input, before any projection.
    pub input_digest: Digest,
    /// The natural logarithm of the probability.
    pub logprob_sum: Number,
    /// The digest of the record's expected text.
    pub reference_digest: Digest,
    /// The digest of the run's service identity, if it has one.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub service_identity_digest: Option<Digest>,
    /// The run's `source`.
    pub source: Source,
    /// How many tokens the expected text has.
    pub token_count: Number,
    /// The digest of this side's tokenizer.
    pub tokenizer_digest: Digest,
    /// How many bytes the expected text has.
    pub utf8_byte_count: Number,
}

/// Up to 100 strings of up to 4,096 characters, by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String>")]
pub struct Tags(Map<String>);

impl std::ops::Deref for Tags {
    type Target = Map<String>;

    fn deref(&self) -> &Map<String> {
        &self.0
    }
}

impl TryFrom<Map<String>> for Tags {
    type Error = pairproof_canon::Error;

    fn try_from(tags: Map<String>) -> Result<Self> {
        check_count("tags", tags.len(), 0..=100)?;
        for (key, text) in tags.iter() {
            check_count("characters", text.chars().count(), 0..=4096).within(key)?;
        }
        Ok(Self(tags))
    }
}

/// A program and its version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The program.
    pub name: Name,
    /// The program's version.
    pub version: Name,
}
