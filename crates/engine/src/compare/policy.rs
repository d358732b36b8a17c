//! The policy of a comparison, before the models' tokenizers are known.

use std::path::Path;

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error, files};
use pairproof_evidence::captured::{Kind, NllBinding, PAYLOAD_LIMIT, Policy};
use pairproof_evidence::native::{Binding, Rule};
use pairproof_evidence::scorer::Normalizer;
use serde::{Deserialize, Serialize};

use crate::Json;

const METRICS: &str =
    "nll, exact_match, normalized_match, token_f1, numeric_tolerance or json_exact";

/// A policy whose NLL metrics may still have an empty `configuration`: nobody can write the digests
/// that belong there before the models have been looked at.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PolicyDraft {
    policy: Value,
    origin: String,
}

impl PolicyDraft {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let origin = path.display().to_string();
        Ok(Self {
            policy: json::from_authored(&files::read(path, PAYLOAD_LIMIT)?).within(&origin)?,
            origin,
        })
    }

    /// The limits of a native policy's rule.
    pub(super) fn of_native(rule: &Rule, is_nll: bool, binding: Option<&Binding>) -> Result<Self> {
        let refuse = |what: &str| error!("captured evidence cannot express {what}"; hint: "leave it out, or run in containers");
        if rule.minimum_side_accuracy.is_some() {
            return Err(refuse("the policy's `minimum_side_accuracy`"));
        }
        let margin = share(0.0 - rule.delta_min_pp.as_ref().map_or(0.0, json::Number::to_f64));
        let metric = match binding.map(Binding::as_built_in).transpose()? {
            _ if is_nll => nll_metric(&rule.ratio_max),
            _ if margin < 0.0 => return Err(refuse("a `delta_min_pp` above 0")),
            None => scored_metric("exact_match", Json::default(), margin),
            Some(Some((name, configuration))) => scored_metric(name, configuration, margin),
            Some(None) => return Err(refuse("a scorer of your own")),
        };
        Self::of_metrics(vec![rule.controls().into_iter().fold(
            metric,
            |metric, (count, width, _)| {
                let width = if is_nll { width.to_f64() } else { share(width.to_f64()) };
                metric.with("minimum_count", count).with("maximum_interval_width", width)
            },
        )])
    }

    /// These metrics, each with a minimum count of 1.
    pub(super) fn of_metrics(metrics: Vec<Json>) -> Result<Self> {
        let usual = Json::default().with("aggregation", "mean").with("minimum_count", 1);
        let metrics = metrics.into_iter().map(|metric| usual.clone().with_fields(metric));
        let policy = (Json::default().with("format", "invarlock/comparison-policy-v1"))
            .with("metrics", metrics.collect::<Vec<_>>())
            .with("slices", [(); 0]);
        Ok(Self { policy: json::convert(&policy)?, origin: "the policy".to_owned() })
    }

    pub(super) fn pin_cases(&mut self, digest: Digest) {
        if let Value::Object(policy) = &mut self.policy {
            policy.insert("expected_case_set_digest", Value::String(digest.to_string()));
        }
    }

    /// The policy with stand-ins for the digests, to be checked and planned by.
    pub(super) fn provisional(&self) -> Result<Policy> {
        let unknown = Digest::of("");
        self.fill(Some(NllBinding {
            baseline_tokenizer_digest: unknown,
            configuration_digest: unknown,
            subject_tokenizer_digest: unknown,
        }))
    }

    /// The policy for runs with this binding. Digests that it already has must agree.
    pub(crate) fn complete(&self, binding: Option<NllBinding>) -> Result<Policy> {
        let policy = self.fill(binding)?;
        for metric in policy.metrics.iter().filter(|metric| metric.kind == Kind::Nll) {
            json::demand_same(&metric.configuration, &binding)
                .within(format_args!(
                    "{}: {metric} was written for other settings or tokenizers",
                    self.origin
                ))
                .hint("leave its `configuration` as {} to have it filled in")?;
        }
        Ok(policy)
    }

    fn fill(&self, binding: Option<NllBinding>) -> Result<Policy> {
        let (mut policy, empty) = (self.policy.clone(), Value::object([]));
        let nll: Value = json::convert(&Kind::Nll)?;
        if let Value::Object(policy) = &mut policy
            && let Some(Value::Array(metrics)) = policy.get_mut("metrics")
        {
            for metric in metrics {
                if let (Value::Object(metric), Some(binding)) = (metric, &binding)
                    && metric.get("kind") == Some(&nll)
                    && metric.get("configuration") == Some(&empty)
                {
                    metric.insert("configuration", json::convert(binding)?);
                }
            }
        }
        json::convert::<Policy>(&policy).and_then(Policy::checked).within(&self.origin)
    }
}

/// A built-in metric's entry in a policy, with a width limit that never binds.
pub(super) fn built_in_metric(name: &str, margin: f64) -> Result<Json> {
    let nll = matches!(name, "nll" | "normalized_nll_per_utf8_byte");
    check_margin(margin, if nll { 1e6 } else { 100.0 })?;

    let scored = |configuration: Json| scored_metric(name, configuration, share(margin));
    Ok(match name {
        _ if nll => nll_metric(share(100.0 + margin)),
        "exact_match" | "numeric_tolerance" | "json_exact" => scored(Json::default()),
        "normalized_match" | "token_f1" => {
            scored(Json::default().with("unicode_version", Normalizer::DEFAULT_VERSION))
        }
        "json_fields" => {
            bail!("`json_fields` needs a list of fields"; hint: "write it in a `--policy`")
        }
        _ => bail!("there is no metric `{name}` for models"; hint: "`--metric` takes {METRICS}"),
    })
}

fn scored_metric(name: &str, configuration: impl Serialize, margin: f64) -> Json {
    (Json::default().with("name", name).with("kind", name).with("configuration", configuration))
        .with("direction", "higher")
        .with("unit", "score")
        .with("maximum_regression", margin)
        .with("maximum_interval_width", 2)
}

fn nll_metric(ratio_max: impl Serialize) -> Json {
    (Json::default().with("name", "nll").with("kind", Kind::Nll))
        .with("configuration", Json::default())
        .with("direction", "lower")
        .with("unit", "nats_per_utf8_byte")
        .with("ratio_max", ratio_max)
        .with("maximum_interval_width", 1e308)
}

pub(super) fn check_margin(margin: f64, highest: f64) -> Result<f64> {
    let range =
        if highest == f64::MAX { "0 or more".to_owned() } else { format!("from 0 to {highest}") };
    ensure!((0.0..=highest).contains(&margin), "`--margin` must be {range}, not {margin}");
    Ok(margin)
}

/// Per cent as a share, through decimal text, so that 0.7 is 0.007 and not its neighbour.
pub(super) fn share(per_cent: f64) -> f64 {
    format!("{per_cent:.12}e-2").parse().unwrap_or(f64::NAN)
}
