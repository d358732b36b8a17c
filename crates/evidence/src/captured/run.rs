//! A run: one side's results on every record.

use pairproof_canon::json::{self, Map, Number, Value};
use pairproof_canon::{Context, Digest, Result, constant, ensure, error};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::{Likelihood, Name, Record, Source};
use super::service::ServiceIdentity;
use super::{MAX_RECORDS, check_count, check_unique, projection};

constant!(pub RunFormat = "invarlock/evaluation-run-v1");

/// One side's results.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// The digest of the model that gave the results. Null exactly for a hosted service.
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
    /// The digest of the file that the results were read from.
    #[serde(deserialize_with = "json::nullable")]
    pub source_digest: Option<Digest>,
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
    /// The provenance of scores in this unit that a program computed.
    pub fn external(Source { name, version }: Source, unit: Name) -> Self {
        Self {
            kind: ProvenanceKind::ExternalMetric,
            rubric_digest: None,
            source: name,
            unit,
            version,
        }
    }

    /// The provenance of scores in this unit that a judge gave by this rubric.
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
