//! The paired records: each side's score on each record, and what else follows from the sidecars.

use pairproof_canon::json::{self, Number};
use pairproof_canon::{BareDigest, Context, Digest, Error, Result, constant, ensure};
use pairproof_stats as stats;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assemble::Materials;
use super::extension::{ScorerId, Version};
use super::{Answer, Binding, Logical, MAX_RECORDS, Metric, Registry, Scorer};
use super::{scoring::ScoringRecord, words::Abi};
use crate::{Side, Sides, rules::tolerate};

constant!(PairedFormat = "invarlock/paired-records-v1");
constant!(ResultFormat = "invarlock/scorer-extension-result-v1");
constant!(Basis = "authenticated_target_likelihood");
constant!(Method = "target_token_weighted_perplexity_ratio_v1");

/// Both sides' scores, record by record.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PairedRecords {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) derived_measurements: Option<Derived>,
    format: PairedFormat,
    pub(super) metric: String,
    #[serde(deserialize_with = "json::at_most::<MAX_RECORDS, _, _>")]
    records: Vec<Pair>,
    schedule_sha256: BareDigest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) scorer_extension: Option<Binding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) scorer_replay: Option<Sides<ScorerResult>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Pair {
    baseline: RecordScore,
    input_sha256: BareDigest,
    record_id: Logical,
    subject: RecordScore,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RecordScore {
    observation_record_digest: Digest,
    score: f64,
}

/// Figures that never affect the verdict.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Derived {
    perplexity_ratio: Perplexity,
}

/// The perplexity ratio: either the `reason` why it is unavailable, or every other optional key.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Perplexity {
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline_perplexity: Option<f64>,
    basis: Basis,
    method: Method,
    #[serde(skip_serializing_if = "Option::is_none")]
    ratio: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject_perplexity: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_token_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tokenizer_metadata_sha256: Option<BareDigest>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ScorerResult {
    aggregate: f64,
    aggregate_source_sha256: BareDigest,
    configuration_sha256: BareDigest,
    descriptor_sha256: BareDigest,
    format_version: ResultFormat,
    record_results: Vec<RecordResult>,
    schedule_sha256: BareDigest,
    scorer_abi: Abi,
    scorer_id: ScorerId,
    scorer_version: Version,
    source_records_sha256: BareDigest,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RecordResult {
    input_sha256: BareDigest,
    record_id: Logical,
    value: f64,
}

impl PairedRecords {
    pub(super) fn derive(materials: &Materials, scorers: &Registry) -> Result<Self> {
        let (request, schedule) = (&materials.request, &materials.schedule);
        let (metric, binding) = (request.collected(), request.comparison.scorer_extension.as_ref());
        let replay = binding.map(|binding| {
            let scorer = scorers.find(binding)?;
            let score = |side| ScorerResult::new(materials, side, binding, &*scorer);
            Sides::try_new(score).within(format_args!("the scorer `{}`", binding.scorer_id))
        });
        let replay = replay.transpose()?;
        let pair = |(index, record): (usize, &super::schedule::ScheduledRecord)| {
            let Sides { baseline, subject } = Sides::new(|side| {
                let observed = &materials.records(side)[index];
                let score = match (&replay, metric) {
                    (Some(replay), _) => replay[side].record_results[index].value,
                    (None, Metric::ExactMatch) => {
                        f64::from(observed.output_text.as_ref() == Some(&record.expected_output))
                    }
                    (None, Metric::Nll) => {
                        negated(observed.logprob_sum.as_ref()) / record.expected_output.len() as f64
                    }
                };
                RecordScore {
                    observation_record_digest: materials.sides[side].record_digests[index],
                    score,
                }
            });
            Pair {
                baseline,
                input_sha256: record.input_sha256,
                record_id: record.record_id.clone(),
                subject,
            }
        };
        Ok(Self {
            derived_measurements: (metric == Metric::Nll)
                .then(|| Derived { perplexity_ratio: Perplexity::new(materials) }),
            format: PairedFormat::Tag,
            metric: binding.map_or(metric.name(), |binding| &binding.scorer_id).to_owned(),
            records: schedule.records.iter().enumerate().map(pair).collect(),
            schedule_sha256: materials.schedule_sha256,
            scorer_extension: binding.cloned(),
            scorer_replay: replay,
        })
    }

    /// Each side's scores, in the schedule's order.
    pub fn scores(&self) -> Sides<Vec<f64>> {
        let (baseline, subject) =
            self.records.iter().map(|pair| (pair.baseline.score, pair.subject.score)).unzip();
        Sides { baseline, subject }
    }

    /// Takes on the stored perplexities where only the C library's `exp` can explain the difference.
    pub(super) fn tolerate(&mut self, stored: &Self) {
        let (Some(ours), Some(theirs)) =
            (&mut self.derived_measurements, &stored.derived_measurements)
        else {
            return;
        };
        let (ours, theirs) = (&mut ours.perplexity_ratio, &theirs.perplexity_ratio);
        for (ours, theirs) in [
            (&mut ours.baseline_perplexity, theirs.baseline_perplexity),
            (&mut ours.subject_perplexity, theirs.subject_perplexity),
            (&mut ours.ratio, theirs.ratio),
        ] {
            if let (Some(ours), Some(theirs)) = (ours, theirs) {
                tolerate(ours, theirs, *ours);
            }
        }
    }
}

fn negated(sum: Option<&Number>) -> f64 {
    -sum.map_or(f64::NAN, Number::to_f64)
}

impl Perplexity {
    fn new(materials: &Materials) -> Self {
        match Self::available(materials) {
            Ok(available) => available,
            Err(reason) => Self {
                status: "unavailable".to_owned(),
                reason: Some(reason.to_owned()),
                ..Self::default()
            },
        }
    }

    fn available(materials: &Materials) -> Result<Self, &'static str> {
        const NOT_FINITE: &str = "derived_value_non_finite";
        let tokenizers =
            Sides::new(|side| materials.sides[side].receipt.artifact_identity.tokenizer());
        let counts = |side| {
            materials.records(side).iter().map(|record| record.token_count.map_or(0, u64::from))
        };
        if tokenizers.baseline != tokenizers.subject {
            return Err("tokenizer_contracts_differ");
        }
        if counts(Side::Baseline).ne(counts(Side::Subject)) {
            return Err("target_token_counts_differ");
        }
        let tokens = counts(Side::Baseline).try_fold(0, u64::checked_add).ok_or(NOT_FINITE)?;
        let Sides { baseline, subject } = Sides::try_new(|side| {
            let losses: Vec<_> =
                materials.records(side).iter().map(|it| negated(it.logprob_sum.as_ref())).collect();
            stats::sum(&losses).map(|loss| loss / tokens as f64).map_err(|_| NOT_FINITE)
        })?;
        let exp = |loss: f64| {
            Some(loss.exp()).filter(|it| it.is_finite() && *it > 0.0).ok_or(NOT_FINITE).map(Some)
        };
        Ok(Self {
            baseline_perplexity: exp(baseline)?,
            ratio: exp(subject - baseline)?,
            status: "available".to_owned(),
            subject_perplexity: exp(subject)?,
            target_token_count: Some(tokens),
            tokenizer_metadata_sha256: Some(tokenizers.baseline),
            ..Self::default()
        })
    }
}

#[derive(Serialize)]
struct SourceRecord<'a> {
    facts: Facts<'a>,
    input_sha256: BareDigest,
    record_id: &'a str,
}

#[derive(Serialize)]
struct Facts<'a> {
    expected_output: &'a str,
    output_sha256: Option<BareDigest>,
    output_text: &'a str,
}

impl ScorerResult {
    fn new(
        materials: &Materials,
        side: Side,
        binding: &Binding,
        scorer: &dyn Scorer,
    ) -> Result<Self> {
        let records: &[ScoringRecord] = materials.records(side);
        let sources = records.iter().zip(&materials.schedule.records).map(|(record, scheduled)| {
            SourceRecord {
                facts: Facts {
                    expected_output: &scheduled.expected_output,
                    output_sha256: record.output_sha256,
                    output_text: record.output_text.as_deref().unwrap_or_default(),
                },
                input_sha256: record.input_sha256,
                record_id: &record.record_id,
            }
        });
        let sources: Vec<_> = sources.collect();
        let answers = sources.iter().map(|SourceRecord { facts, record_id, .. }| Answer {
            record_id,
            expected_output: facts.expected_output,
            output_text: facts.output_text,
        });
        let values = scorer
            .score(&json::to_string(&binding.configuration)?, &answers.collect::<Vec<_>>())?;
        ensure!(
            values.len() == records.len(),
            "it gave {} values for {} records",
            values.len(),
            records.len()
        );
        let result = |(record, value): (&ScoringRecord, &f64)| {
            ensure!(
                (0.0..=1.0).contains(value),
                "record `{}`: {value} is not from 0 to 1",
                record.record_id
            );
            Ok(RecordResult {
                input_sha256: record.input_sha256,
                record_id: record.record_id.clone(),
                value: value + 0.0,
            })
        };
        let record_results: Vec<_> =
            records.iter().zip(&values).map(result).collect::<Result<_>>()?;
        Ok(Self {
            aggregate: stats::mean(&values).map_err(Error::new)?,
            aggregate_source_sha256: BareDigest::of_json(&record_results)?,
            configuration_sha256: binding.configuration_sha256,
            descriptor_sha256: binding.descriptor_sha256,
            format_version: ResultFormat::Tag,
            record_results,
            schedule_sha256: materials.schedule_sha256,
            scorer_abi: Abi::Tag,
            scorer_id: binding.scorer_id.clone(),
            scorer_version: binding.scorer_version.clone(),
            source_records_sha256: BareDigest::of_json(&sources)?,
        })
    }
}
