//! Observations: signed attachments that have no say in the verdict.

use pairproof_canon::files::{self, MIB, RootedPath};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{Digest, Result, checked_string, constant};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Sides, rules::check_count};

/// The largest payload of an observation.
pub const PAYLOAD_LIMIT: u64 = MIB;

constant!(ObservationFormat = "invarlock/evidence-observation-v1");
constant!(Authority = "observation");

checked_string!(
    /// An observation's name.
    ObservationId, "an observation's id (a letter or digit, then up to 127 of those and `._-`)", |text| {
    text.len() <= 128
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
});
checked_string!(
    /// What sort of thing an observation is.
    Kind, "a kind (lowercase words joined by one of `._:-`)", |text| {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
    text.len() <= 128 && text.starts_with(char::is_alphabetic) && text.split(['.', '_', ':', '-']).all(is_word)
});

/// What an observation is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The baseline.
    Baseline,
    /// The subject.
    Subject,
    /// Both sides.
    Comparison,
}

/// A file to attach to the evidence.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthoredObservation {
    pub(super) id: ObservationId,
    pub(super) kind: Kind,
    pub(super) path: RootedPath,
    pub(super) scope: Scope,
}

/// An attachment, by its digest.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BoundObservation {
    pub(super) id: ObservationId,
    pub(super) kind: Kind,
    pub(super) payload_digest: Digest,
    pub(super) scope: Scope,
}

/// An attachment, tied to one comparison.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Observation {
    authority: Authority,
    bindings: Bindings,
    format: ObservationFormat,
    kind: Kind,
    observation_id: ObservationId,
    pub(super) payload: Map,
    scope: Scope,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Bindings {
    pub(super) artifact_digests: Sides<Digest>,
    pub(super) comparison_id: String,
    pub(super) policy_digest: Digest,
    pub(super) schedule_digest: Digest,
}

impl Observation {
    pub(super) fn new(named: &BoundObservation, payload: Map, bindings: Bindings) -> Result<Self> {
        let bytes = json::to_line(&payload)?;
        named.payload_digest.demand("the request's `payload_digest`", Digest::of(&bytes))?;
        files::check_size(bytes.len() as u64, PAYLOAD_LIMIT)?;
        check_count("keys in a payload", payload.len(), 0..=256)?;
        let (kind, observation_id, scope) = (named.kind.clone(), named.id.clone(), named.scope);
        Ok(Self {
            authority: Authority::Tag,
            bindings,
            format: ObservationFormat::Tag,
            kind,
            observation_id,
            payload,
            scope,
        })
    }
}

/// Where a pack keeps the observation with this id.
pub(super) fn path(id: &str) -> String {
    format!("observations/{id}.json")
}
