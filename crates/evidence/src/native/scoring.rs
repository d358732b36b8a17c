//! The sidecar that holds what a model gave for each record.

use std::num::NonZeroU64;

use pairproof_canon::json::{self, Number};
use pairproof_canon::{BareDigest, Context, Digest, Hasher, Result, constant, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::{Logical, Slug};
use super::{Assignment, MAX_RECORDS, Metric, Schedule};

constant!(pub(super) ObservationFormat = "invarlock/runtime-scoring-observation-v1");

/// What a model gave for each record of a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScoringObservation {
    aggregate_source_sha256: BareDigest,
    artifact_identity_sha256: BareDigest,
    format_version: ObservationFormat,
    provider_name: Slug,
    #[serde(deserialize_with = "json::at_most::<MAX_RECORDS, _, _>")]
    pub(super) records: Vec<ScoringRecord>,
    schedule_sha256: BareDigest,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ScoringRecord {
    pub(super) error_code: Option<Slug>,
    pub(super) input_sha256: BareDigest,
    pub(super) logprob_sum: Option<Number>,
    pub(super) output_sha256: Option<BareDigest>,
    pub(super) output_text: Option<String>,
    pub(super) record_id: Logical,
    pub(super) status: Status,
    pub(super) token_count: Option<NonZeroU64>,
    pub(super) utf8_byte_count: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Ok,
    Error,
}

impl ScoringObservation {
    pub(super) fn new(
        job: &Assignment,
        model: BareDigest,
        records: Vec<ScoringRecord>,
    ) -> Result<Self> {
        let header = Self::header(job, model, digests(&records)?.0);
        Ok(Self { records, ..header })
    }

    /// Fails unless the header follows from the records. Returns the records, and the digest of each.
    pub(super) fn into_records(
        mut self,
        job: &Assignment,
        model: BareDigest,
    ) -> Result<(Vec<ScoringRecord>, Vec<Digest>)> {
        let records = std::mem::take(&mut self.records);
        let (aggregate, each) = digests(&records)?;
        json::demand_same(&Self::header(job, model, aggregate), &self).map(|()| (records, each))
    }

    fn header(job: &Assignment, model: BareDigest, aggregate: BareDigest) -> Self {
        Self {
            aggregate_source_sha256: aggregate,
            artifact_identity_sha256: model,
            format_version: ObservationFormat::Tag,
            provider_name: job.request.runtime.provider.clone(),
            records: Vec::new(),
            schedule_sha256: job.schedule_sha256,
        }
    }
}

/// The digest of the array of these records, and that of each.
fn digests(records: &[ScoringRecord]) -> Result<(BareDigest, Vec<Digest>)> {
    let (mut array, mut each, mut bytes) = (Hasher::default(), Vec::new(), Vec::new());
    array.update("[");
    for record in records {
        array.update(if each.is_empty() { "" } else { "," });
        bytes.clear();
        json::append(&mut bytes, record)?;
        array.update(&bytes);
        each.push(Digest::of(&bytes));
    }
    array.update("]");
    Ok((BareDigest(array.finish()), each))
}

pub(super) fn check_records(
    records: &[ScoringRecord],
    schedule: &Schedule,
    metric: Metric,
) -> Result<()> {
    let count = schedule.records.len();
    ensure!(records.len() == count, "it has {} records, and the schedule {count}", records.len());
    records.iter().zip(&schedule.records).try_for_each(|(record, scheduled)| {
        let check = || -> Result<()> {
            ensure!(
                record.record_id == scheduled.record_id,
                "`{}` stands in its place",
                record.record_id
            );
            scheduled.input_sha256.demand("`input_sha256`", record.input_sha256)?;
            ensure!(record.status == Status::Ok && record.error_code.is_none(), "it failed");
            let text = record.output_text.as_ref().map(BareDigest::of);
            ensure!(text == record.output_sha256, "`output_sha256` is not that of `output_text`");
            let counted = record.token_count.and(record.utf8_byte_count).is_some();
            ensure!(record.logprob_sum.is_none() || counted, "`logprob_sum` needs both counts");
            if metric == Metric::ExactMatch {
                ensure!(text.is_some(), "it has no `output_text`");
                return Ok(());
            }
            let sum = record.logprob_sum.as_ref().map(Number::to_f64);
            ensure!(
                sum.is_some_and(|sum| sum <= 0.0 && sum.is_finite()),
                "it needs a `logprob_sum` of 0 or less"
            );
            let bytes = scheduled.expected_output.len() as u64;
            ensure!(
                record.utf8_byte_count == NonZeroU64::new(bytes),
                "`utf8_byte_count` must be {bytes}"
            );
            Ok(())
        };
        check().within(format_args!("record `{}`", scheduled.record_id))
    })
}
