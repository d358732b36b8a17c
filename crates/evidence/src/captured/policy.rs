//! A policy: what is measured, on which records, and how much worse the subject may be.

use std::path::Path;

use pairproof_canon::json::{self, Map, Number, Value};
use pairproof_canon::{Context, Digest, Result, constant, ensure, error, files};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::run::{Provenance, ProvenanceKind};
use super::{MAX_RECORDS, Name, PAYLOAD_LIMIT, Tags, check_count, check_unique};
use crate::Sides;
use crate::scorer::{Nothing, Scorer};

constant!(PolicyFormat = "invarlock/comparison-policy-v1");
constant!(pub Mean = "mean");

/// The scope that holds every record.
pub(super) const OVERALL: &str = "overall";

/// A policy, exactly as written: no default is filled in, since its digest is signed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The cases that both runs must answer.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub expected_case_set_digest: Option<Digest>,
    format: PolicyFormat,
    /// What is measured.
    pub metrics: Vec<Metric>,
    /// Subsets of the records that must each pass too.
    pub slices: Vec<Slice>,
}

/// The records whose metadata holds every one of some tags.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slice {
    /// The slice's name in the comparison.
    pub name: Name,
    /// The tags.
    #[serde(rename = "where")]
    pub tags: Tags,
}

impl Slice {
    /// Whether a record with this metadata belongs to the slice.
    pub fn holds(&self, metadata: &Tags) -> bool {
        self.tags.iter().all(|(key, wanted)| metadata.get(key) == Some(wanted))
    }
}

/// One measure and its limits. Limits are in the metric's unit: 0.05 is five points of accuracy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    accepted_provenance: Option<Provenance>,
    aggregation: Mean,
    /// The settings for the metric's `kind`.
    pub configuration: Map,
    /// Which way is better.
    pub direction: Direction,
    /// How a record is scored.
    pub kind: Kind,
    /// The widest interval that still counts as evidence.
    pub maximum_interval_width: Number,
    /// How much worse the subject's mean may be. Every kind but NLL has it.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub maximum_regression: Option<Number>,
    /// The fewest pairs that count as evidence.
    pub minimum_count: Number,
    /// The metric's name in the comparison.
    pub name: Name,
    /// The highest ratio of the subject's NLL to the baseline's that passes. Only NLL metrics have it.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub ratio_max: Option<Number>,
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    score_key: Option<Name>,
    /// The highest mean that the subject may have.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub subject_maximum: Option<Number>,
    /// The lowest mean that the subject may have.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub subject_minimum: Option<Number>,
    /// The unit of the metric's scores.
    pub unit: Name,
}

/// Which way a score is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// Higher is better, as for accuracy.
    Higher,
    /// Lower is better, as for a loss.
    Lower,
}

/// How a record is scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// See [`Scorer::ExactMatch`].
    ExactMatch,
    /// See [`Scorer::NormalizedMatch`].
    NormalizedMatch,
    /// See [`Scorer::TokenF1`].
    TokenF1,
    /// See [`Scorer::NumericTolerance`].
    NumericTolerance,
    /// See [`Scorer::JsonExact`].
    JsonExact,
    /// See [`Scorer::JsonFields`].
    JsonFields,
    /// A score that another tool gave.
    Recorded,
    /// Negative log-likelihood of the expected text, per UTF-8 byte.
    #[serde(rename = "normalized_nll_per_utf8_byte")]
    Nll,
}

/// Where a metric's scores come from, with its configuration checked.
#[derive(Clone, Debug)]
pub enum ScoreSource<'a> {
    /// Recomputed from each record's output.
    Scored(Scorer),
    /// Taken from each record's `scores`.
    Recorded {
        /// The key in a record's `scores`.
        key: &'a str,
        /// The only origin that is accepted for the score.
        provenance: &'a Provenance,
    },
    /// Derived from each record's likelihood. Only a policy that is still [unbound](Policy::bind)
    /// lacks the binding.
    Nll(Option<NllBinding>),
}

/// What every likelihood must have been measured with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NllBinding {
    /// The digest of the baseline's tokenizer.
    pub baseline_tokenizer_digest: Digest,
    /// The digest of the settings that both sides share.
    pub configuration_digest: Digest,
    /// The digest of the subject's tokenizer.
    pub subject_tokenizer_digest: Digest,
}

impl NllBinding {
    /// The digest of each side's tokenizer.
    pub fn tokenizers(&self) -> Sides<Digest> {
        Sides { baseline: self.baseline_tokenizer_digest, subject: self.subject_tokenizer_digest }
    }
}

impl Policy {
    /// Reads and checks a policy file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&files::read(path, PAYLOAD_LIMIT)?).within(path.display())
    }

    /// Reads and checks a policy in any JSON layout.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        json::from_authored::<Self>(bytes)?.checked()
    }

    /// The policy, if it keeps every rule.
    pub fn checked(self) -> Result<Self> {
        self.check_shape().and_then(|()| self.check()).map(|()| self)
    }

    /// A policy of these metrics, without slices. It is unbound if one of them is NLL.
    pub fn new(metrics: Vec<Metric>) -> Result<Self> {
        Self {
            expected_case_set_digest: None,
            format: PolicyFormat::Tag,
            metrics,
            slices: Vec::new(),
        }
        .checked_unbound()
    }

    /// Reads a policy file whose NLL metrics may be unbound, with an empty `configuration`: nobody can
    /// write the digests that belong there before the models have been looked at.
    pub fn load_unbound(path: &Path) -> Result<Self> {
        let bytes = files::read(path, PAYLOAD_LIMIT)?;
        json::from_authored(&bytes).and_then(Self::checked_unbound).within(path.display())
    }

    /// The policy for runs with this binding. A metric that is bound already must agree.
    pub fn bind(mut self, binding: Option<NllBinding>) -> Result<Self> {
        for metric in self.metrics.iter_mut().filter(|metric| metric.kind == Kind::Nll) {
            if let Some(binding) = binding.filter(|_| metric.configuration.is_empty()) {
                metric.configuration = json::convert(&binding)?;
            }
            json::demand_same(&metric.configuration, &binding)
                .within(format_args!("{metric} was written for other settings or tokenizers"))
                .hint("leave its `configuration` as {} to have it filled in")?;
        }
        self.checked()
    }

    fn checked_unbound(self) -> Result<Self> {
        self.check_terms().and_then(|()| self.check()).map(|()| self)
    }

    /// What the policy's first NLL metric is bound to.
    pub fn nll_binding(&self) -> Option<NllBinding> {
        self.metrics.iter().find_map(|metric| match metric.score_source() {
            Ok(ScoreSource::Nll(binding)) => binding,
            _ => None,
        })
    }

    /// The digest that requests, packs and receipts name the policy by.
    pub fn digest(&self) -> Result<Digest> {
        Digest::of_json(self)
    }

    pub(super) fn check_shape(&self) -> Result<()> {
        self.check_terms()?;
        for metric in self.metrics.iter().filter(|metric| metric.kind == Kind::Nll) {
            json::convert::<NllBinding>(&metric.configuration)
                .within("configuration")
                .within(metric)?;
        }
        Ok(())
    }

    /// Checks the policy's shape, except for the binding of NLL metrics.
    fn check_terms(&self) -> Result<()> {
        check_count("metrics", self.metrics.len(), 1..=16)?;
        check_count("slices", self.slices.len(), 0..=16)?;
        for slice in &self.slices {
            ensure!(!slice.tags.is_empty(), "slice `{}`: `where` is empty", slice.name);
        }
        self.metrics.iter().try_for_each(|metric| metric.check_shape().within(metric))
    }

    pub(super) fn check(&self) -> Result<()> {
        check_unique("metric", self.metrics.iter().map(|metric| &metric.name))?;
        check_unique("slice", self.slices.iter().map(|slice| &slice.name))?;
        ensure!(
            self.slices.iter().all(|slice| *slice.name != *OVERALL),
            "no slice may be named `{OVERALL}`"
        );
        self.metrics.iter().try_for_each(|metric| metric.check().within(metric))
    }
}

impl Metric {
    /// An unbound NLL metric that may rise to `ratio_max` times the baseline's. Like `scored` and `recorded`,
    /// this asks for only one record, and sets a limit on the interval's width that never binds.
    pub fn nll(ratio_max: Number) -> Result<Self> {
        let metric = Self::new("nll".parse()?, Kind::Nll, Direction::Lower, "nats_per_utf8_byte")?;
        Ok(Self { ratio_max: Some(ratio_max), ..metric })
    }

    /// A metric for the built-in scorer of this name.
    pub fn scored(name: &str, configuration: Map, margin: f64) -> Result<Self> {
        Ok(Self {
            configuration,
            maximum_interval_width: 2_u64.into(),
            maximum_regression: Some(margin.into()),
            ..Self::new(name.parse()?, json::convert(name)?, Direction::Higher, "score")?
        })
    }

    /// A metric for the scores that records hold under `key`.
    pub fn recorded(key: Name, origin: Provenance, better: Direction, margin: f64) -> Result<Self> {
        let metric = Self::new(key.clone(), Kind::Recorded, better, &origin.unit)?;
        Ok(Self {
            accepted_provenance: Some(origin),
            maximum_regression: Some(margin.into()),
            score_key: Some(key),
            ..metric
        })
    }

    fn new(name: Name, kind: Kind, direction: Direction, unit: &str) -> Result<Self> {
        Ok(Self {
            accepted_provenance: None,
            aggregation: Mean::Tag,
            configuration: Map::default(),
            direction,
            kind,
            maximum_interval_width: 1e308.into(),
            maximum_regression: None,
            minimum_count: 1_u64.into(),
            name,
            ratio_max: None,
            score_key: None,
            subject_maximum: None,
            subject_minimum: None,
            unit: unit.parse()?,
        })
    }

    /// Where the scores come from.
    pub fn score_source(&self) -> Result<ScoreSource<'_>> {
        let configured = match (self.kind, &self.score_key, &self.accepted_provenance) {
            (Kind::Recorded, Some(key), Some(provenance)) => json::convert(&self.configuration)
                .map(|Nothing {}| ScoreSource::Recorded { key, provenance }),
            (Kind::Recorded, ..) => {
                return Err(error!("`recorded` needs `score_key` and `accepted_provenance`"));
            }
            (Kind::Nll, None, None) if self.configuration.is_empty() => Ok(ScoreSource::Nll(None)),
            (Kind::Nll, None, None) => json::convert(&self.configuration).map(ScoreSource::Nll),
            (kind, None, None) => {
                let name: Value = json::convert(&kind)?;
                Scorer::configure(name.as_str().unwrap_or_default(), &self.configuration)
                    .map(ScoreSource::Scored)
            }
            _ => return Err(error!("only `recorded` has `score_key` and `accepted_provenance`")),
        };
        configured.within("configuration")
    }

    fn check_shape(&self) -> Result<()> {
        let count = self.minimum_count.to_f64();
        ensure!(
            count.fract() == 0.0 && (1.0..=MAX_RECORDS as f64).contains(&count),
            "`minimum_count` must be a whole number from 1 to {MAX_RECORDS}"
        );
        ensure!(
            self.maximum_interval_width.to_f64() > 0.0,
            "`maximum_interval_width` must be above 0"
        );
        match (self.kind, &self.ratio_max, &self.maximum_regression) {
            (Kind::Nll, Some(limit), None) => {
                ensure!(limit.to_f64() > 0.0, "`ratio_max` must be above 0");
                self.check_scale(Direction::Lower, "nats_per_utf8_byte")?;
                self.score_source().map(drop)
            }
            (Kind::Nll, ..) => Err(error!("NLL takes `ratio_max`, and no `maximum_regression`")),
            (_, None, Some(limit)) => {
                ensure!(limit.to_f64() >= 0.0, "`maximum_regression` must be 0 or more");
                if matches!(self.kind, Kind::NormalizedMatch | Kind::TokenF1) {
                    self.score_source()?;
                }
                Ok(())
            }
            _ => Err(error!("this kind takes `maximum_regression`, and no `ratio_max`")),
        }
    }

    fn check(&self) -> Result<()> {
        if let (Some(low), Some(high)) = (&self.subject_minimum, &self.subject_maximum) {
            ensure!(low.compare(high).is_le(), "`subject_minimum` is above `subject_maximum`");
        }
        match self.score_source()? {
            ScoreSource::Scored(_) => self.check_scale(Direction::Higher, "score"),
            ScoreSource::Recorded { provenance, .. } => {
                ensure!(provenance.unit == self.unit, "`accepted_provenance` has another unit");
                let judged =
                    matches!(provenance.kind, ProvenanceKind::Judge | ProvenanceKind::Human);
                ensure!(
                    !judged || provenance.rubric_digest.is_some(),
                    "scores from a judge or a person need a `rubric_digest`"
                );
                Ok(())
            }
            ScoreSource::Nll(_) => Ok(()),
        }
    }

    fn check_scale(&self, direction: Direction, unit: &str) -> Result<()> {
        ensure!(
            self.direction == direction && *self.unit == *unit,
            "this kind needs `direction` {} and `unit` \"{unit}\"",
            json::to_string(&direction)?
        );
        Ok(())
    }
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "metric `{}`", self.name)
    }
}
