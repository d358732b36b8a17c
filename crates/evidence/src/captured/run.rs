//! A run: one side's results on every record.

use pairproof_canon::json::{self, Map, Number, Value};
use pairproof_canon::{Context, Digest, Result, checked_string, constant, ensure, error};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::service::ServiceIdentity;
use super::{MAX_RECORDS, check_count, check_unique, projection};

checked_string!(
    /// A short label, such as a record id or a metric's name.
    Name,
    "a name (1 to 128 characters, none a control character)",
    |text| (1..=128).contains(&text.chars().count()) && !text.bytes().any(|it| it.is_ascii_control())
);

constant!(pub RunFormat = "invarlock/evaluation-run-v1");
constant!(pub ReferenceContinuation = "reference_continuation");

/// One side's results.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// The model that gave them. Null exactly for a hosted service.
    #[serde(deserialize_with = "json::nullable")]
    pub artifact_digest: Option<Digest>,
    /// The format tag.
    pub format: RunFormat,
    /// The results, in the order in which they were given.
    #[serde(deserialize_with = "json::at_most::<MAX_RECORDS, _, _>")]
    pub records: Vec<Record>,
    /// The run's name.
    pub run_id: Name,
    /// Where each recorded score came from.
    pub score_provenance: Map<Provenance>,
    /// The hosted service that gave the results.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub service_identity: Option<ServiceIdentity>,
    /// The program that made the results.
    pub source: Source,
    /// The file that they were read from.
    #[serde(deserialize_with = "json::nullable")]
    pub source_digest: Option<Digest>,
}

/// One result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// Anything else worth keeping. It may differ between the sides.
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

/// The log-probability of a record's expected text, bound to everything that it depends on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Likelihood {
    /// The run's.
    #[serde(deserialize_with = "json::nullable")]
    pub artifact_digest: Option<Digest>,
    /// What was scored.
    pub basis: ReferenceContinuation,
    /// The settings that both sides share.
    pub configuration_digest: Digest,
    /// The record's input, before any projection.
    pub input_digest: Digest,
    /// The natural logarithm of the probability.
    pub logprob_sum: Number,
    /// The record's expected text.
    pub reference_digest: Digest,
    /// The run's service, if it has one.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub service_identity_digest: Option<Digest>,
    /// The run's.
    pub source: Source,
    /// How many tokens the expected text has.
    pub token_count: Number,
    /// This side's tokenizer.
    pub tokenizer_digest: Digest,
    /// How many bytes the expected text has.
    pub utf8_byte_count: Number,
}

/// A program and its version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The program.
    pub name: Name,
    /// Its version.
    pub version: Name,
}

/// Who or what gave a recorded score.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    pub(super) kind: ProvenanceKind,
    #[serde(deserialize_with = "json::nullable")]
    pub(super) rubric_digest: Option<Digest>,
    source: Name,
    pub(super) unit: Name,
    version: Name,
}

impl Provenance {
    /// Scores in this unit that some program computed.
    pub fn external(Source { name, version }: Source, unit: Name) -> Self {
        Self {
            kind: ProvenanceKind::ExternalMetric,
            rubric_digest: None,
            source: name,
            unit,
            version,
        }
    }

    /// Scores in this unit that a judge gave by this rubric.
    pub fn judged(judge: Source, unit: Name, rubric: Digest) -> Self {
        Self {
            kind: ProvenanceKind::Judge,
            rubric_digest: Some(rubric),
            ..Self::external(judge, unit)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ProvenanceKind {
    Judge,
    Human,
    Measurement,
    ExternalMetric,
}

/// Up to 100 strings of up to 4,096 characters, by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String>")]
pub struct Tags(Map<String>);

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

impl std::ops::Deref for Tags {
    type Target = Map<String>;

    fn deref(&self) -> &Map<String> {
        &self.0
    }
}

impl Run {
    /// What the first record's context says of the whole run, under this key.
    pub(crate) fn remark<T: serde::de::DeserializeOwned>(&self, key: &str) -> Option<T> {
        json::convert(self.records.first()?.context.get(key)?).ok()
    }

    pub(crate) fn add_remark(&mut self, key: &str, value: Value) {
        if let Some(Value::Object(context)) = self.records.first_mut().map(|it| &mut it.context) {
            context.insert(key, value);
        }
    }

    /// The limits on counts and ranges that the types do not express.
    pub(super) fn check_shape(&self) -> Result<()> {
        check_count("records", self.records.len(), 1..=MAX_RECORDS)?;
        check_count("entries in `score_provenance`", self.score_provenance.len(), 0..=100)?;
        ensure!(
            self.artifact_digest.is_some() != self.service_identity.is_some(),
            "a run has either an `artifact_digest` or a `service_identity`"
        );
        self.each_record(Record::check_shape)
    }

    /// The rules that tie a run's parts to each other.
    pub(super) fn check(&self) -> Result<()> {
        check_unique("record id", self.records.iter().map(|record| &record.id))?;
        let service = self.service_identity.as_ref();
        let service_digest = service.map(ServiceIdentity::check).transpose()?;
        self.each_record(|record| {
            let original_input = projection::check(record)?.map_or(&record.input, |it| it.input);
            let Some(likelihood) = &record.likelihood else { return Ok(()) };
            self.check_likelihood(likelihood, original_input, &record.expected, service_digest)
                .within("likelihood")
        })
    }

    fn each_record(&self, check: impl Fn(&Record) -> Result<()> + Sync) -> Result<()> {
        let fault = self.records.par_iter().find_map_first(|record| {
            check(record).within(format_args!("record `{}`", record.id)).err()
        });
        fault.map_or(Ok(()), Err)
    }

    fn check_likelihood(
        &self,
        likelihood: &Likelihood,
        input: &Value,
        expected: &Value,
        service_digest: Option<Digest>,
    ) -> Result<()> {
        let text = expected.as_str().filter(|text| !text.is_empty());
        let text = text.ok_or_else(|| error!("it needs `expected` to be text, and not empty"))?;
        ensure!(likelihood.token_count.is_integer(), "`token_count` must be written as an integer");
        ensure!(likelihood.logprob_sum.to_f64().is_finite(), "`logprob_sum` is too large");
        ensure!(
            likelihood.utf8_byte_count == Number::from(text.len() as u64),
            "`utf8_byte_count`: expected {}, found {}",
            text.len(),
            likelihood.utf8_byte_count
        );
        Digest::of_json(input)?.demand("`input_digest`", likelihood.input_digest)?;
        Digest::of_json(expected)?.demand("`reference_digest`", likelihood.reference_digest)?;
        ensure!(likelihood.source == self.source, "`source` is not the run's");
        ensure!(
            likelihood.artifact_digest == self.artifact_digest,
            "`artifact_digest` is not the run's"
        );
        ensure!(
            likelihood.service_identity_digest == service_digest,
            "`service_identity_digest` is not that of the run's service"
        );
        self.service_identity.as_ref().map_or(Ok(()), |service| {
            let presented = likelihood.configuration_digest;
            service.configuration_digest.demand("`configuration_digest`", presented)
        })
    }
}

impl Record {
    /// The key of a context that is `true` if the output ended before the model had finished.
    pub const CUT_OFF: &str = "cut_off";

    /// Whether its context says so.
    pub fn is_cut_off(&self) -> bool {
        self.context.get(Self::CUT_OFF) == Some(&Value::Bool(true))
    }

    fn check_shape(&self) -> Result<()> {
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
