//! The native policy. Its raw bytes are what is hashed, and it is never stored in a pack.

use pairproof_canon::json::{self, Map, Number};
use pairproof_canon::{BareDigest, Digest, Result, bail, ensure, files};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Binding, MAX_RECORDS, Metric, POLICY_LIMIT};

const SCORER: &str = "scorer_extension";

/// A policy file.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The file's bytes.
    pub bytes: Vec<u8>,
    /// The file's digest.
    pub digest: Digest,
    key: String,
    /// The policy's one rule.
    pub rule: Rule,
}

/// What a policy file holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyDocument {
    resolved_policy: Resolved,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resolved {
    /// Exactly one of `exact_match`, `normalized_nll_per_utf8_byte` and `scorer_extension`.
    metrics: Map<Rule>,
}

/// The limits on one metric.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(skip_serializing_if = "Option::is_none")]
    configuration_sha256: Option<BareDigest>,
    /// The lowest change that passes, in percentage points. NLL has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_min_pp: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    descriptor_sha256: Option<BareDigest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    maximum_interval_width_pp: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    maximum_interval_width_ratio: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    minimum_record_count: Option<usize>,
    /// The lowest mean that either side may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum_side_accuracy: Option<Number>,
    /// The highest ratio of NLL that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio_max: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scorer_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scorer_version: Option<String>,
}

impl Policy {
    /// Reads and checks a policy file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        files::check_size(bytes.len() as u64, POLICY_LIMIT)?;
        let metrics = json::from_exact::<PolicyDocument>(bytes)?.resolved_policy.metrics;
        let (Some((key, rule)), 1) = (metrics.iter().next(), metrics.len()) else {
            bail!("`metrics` must hold exactly one rule");
        };
        rule.check(key)?;
        Ok(Self {
            bytes: bytes.to_vec(),
            digest: Digest::of(bytes),
            key: key.to_owned(),
            rule: rule.clone(),
        })
    }

    /// A policy with nothing but this limit: `ratio_max` for NLL, and `delta_min_pp` otherwise.
    pub fn with_limit(metric: Metric, binding: Option<&Binding>, limit: f64) -> Result<Self> {
        let rule = match metric {
            Metric::Nll => Rule { ratio_max: Some(limit.into()), ..Rule::default() },
            Metric::ExactMatch => Rule { delta_min_pp: Some(limit.into()), ..Rule::default() },
        };
        let metrics =
            Map::from_iter([(binding.map_or(metric.name(), |_| SCORER), rule.pinning(binding))]);
        Self::parse(&json::to_pretty(&PolicyDocument { resolved_policy: Resolved { metrics } })?)
    }

    /// Fails unless the policy is for this way of scoring.
    pub fn check_covers(&self, metric: Metric, binding: Option<&Binding>) -> Result<()> {
        let key = binding.map_or(metric.name(), |_| SCORER);
        ensure!(
            self.key == key,
            "the policy's rule is for `{}`, but the request's metric is `{key}`",
            self.key
        );
        let pinned = json::demand_same(&self.rule.clone().pinning(binding), &self.rule);
        pinned.map_err(|error| error.within("the policy pins another scorer"))
    }
}

impl Rule {
    /// The fewest records and the widest interval that count as evidence, with the latter's unit.
    pub fn controls(&self) -> Option<(usize, &Number, &'static str)> {
        let points =
            self.maximum_interval_width_pp.as_ref().map(|width| (width, "percentage_points"));
        let (width, unit) =
            points.or(self.maximum_interval_width_ratio.as_ref().map(|width| (width, "ratio")))?;
        Some((self.minimum_record_count?, width, unit))
    }

    fn pinning(self, binding: Option<&Binding>) -> Self {
        Self {
            configuration_sha256: binding.map(|it| it.configuration_sha256),
            descriptor_sha256: binding.map(|it| it.descriptor_sha256),
            scorer_id: binding.map(|it| it.scorer_id.to_string()),
            scorer_version: binding.map(|it| it.scorer_version.to_string()),
            ..self
        }
    }

    fn check(&self, key: &str) -> Result<()> {
        const POINTS: &str = "maximum_interval_width_pp";
        let (required, width, optional): (&[&str], _, &[&str]) = match key {
            "exact_match" => (&["delta_min_pp"], POINTS, &["minimum_side_accuracy"]),
            "normalized_nll_per_utf8_byte" => (&["ratio_max"], "maximum_interval_width_ratio", &[]),
            SCORER => (
                &[
                    "delta_min_pp",
                    "scorer_id",
                    "scorer_version",
                    "descriptor_sha256",
                    "configuration_sha256",
                ],
                POINTS,
                &[],
            ),
            _ => bail!("there is no metric `{key}`"),
        };
        let (given, controls) = (json::convert::<Map>(self)?, ["minimum_record_count", width]);
        if let Some(missing) = required.iter().find(|name| given.get(name).is_none()) {
            bail!("`{key}` needs `{missing}`");
        }
        if let Some(extra) =
            given.keys().find(|name| ![required, optional, &controls].concat().contains(name))
        {
            bail!("`{key}` takes no `{extra}`");
        }
        ensure!(
            given.get(controls[0]).is_some() == given.get(width).is_some(),
            "`minimum_record_count` and `{width}` come together"
        );
        let (tiny, count) =
            (f64::from_bits(1), self.minimum_record_count.map(|count| Number::from(count as u64)));
        for (name, value, range, words) in [
            ("delta_min_pp", &self.delta_min_pp, -100.0..=100.0, "from -100 to 100"),
            ("ratio_max", &self.ratio_max, tiny..=f64::MAX, "above 0"),
            (POINTS, &self.maximum_interval_width_pp, tiny..=200.0, "above 0, and at most 200"),
            (width, &self.maximum_interval_width_ratio, tiny..=f64::MAX, "above 0"),
            ("minimum_side_accuracy", &self.minimum_side_accuracy, 0.0..=1.0, "from 0 to 1"),
            ("minimum_record_count", &count, 1.0..=MAX_RECORDS as f64, "from 1 to 10000"),
        ] {
            ensure!(
                value.as_ref().is_none_or(|it| range.contains(&it.to_f64())),
                "`{name}` must be {words}"
            );
        }
        Ok(())
    }
}
