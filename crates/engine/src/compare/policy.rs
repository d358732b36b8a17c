//! The policy of a comparison, before the models' tokenizers are known.

use std::path::Path;

use pairproof_canon::json::{self, Value};
use pairproof_canon::{Context, Digest, Result, bail, ensure, error, files};
use pairproof_evidence::captured::{
    Kind, Name, NllBinding, PAYLOAD_LIMIT, Policy, Provenance, Source,
};
use pairproof_evidence::native::{Binding, Rule};
use pairproof_evidence::scorer::Normalizer;
use serde::{Deserialize, Serialize};

use super::{CompareOptions, DEFAULT_MARGIN};
use crate::{Direction, Json, Sides};

const METRICS: &str =
    "nll, exact_match, normalized_match, token_f1, numeric_tolerance or json_exact";

/// How words begin in the names of scores that are better when lower.
const COSTS: [&str; 32] = [
    "bpb",
    "brier",
    "cost",
    "distance",
    "duration",
    "err",
    "fail",
    "hallucinat",
    "harm",
    "incorrect",
    "latenc",
    "logloss",
    "loss",
    "mae",
    "mse",
    "nll",
    "perplex",
    "ppl",
    "refus",
    "rmse",
    "second",
    "time",
    "toxic",
    "ttft",
    "unsafe",
    "violat",
    "wrong",
    "cer ",
    "ece ",
    "kl ",
    "kld ",
    "wer ",
];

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

    /// One metric with a margin, a minimum count of 1, and a width limit that never binds.
    pub(super) fn with_margin(name: &str, margin: f64) -> Result<Self> {
        let nll = matches!(name, "nll" | "normalized_nll_per_utf8_byte");
        check_margin(margin, if nll { 1e6 } else { 100.0 })?;

        let scored = |configuration: Json| scored_metric(name, configuration, share(margin));
        let metric = match name {
            _ if nll => nll_metric(share(100.0 + margin)),
            "exact_match" | "numeric_tolerance" | "json_exact" => scored(Json::default()),
            "normalized_match" | "token_f1" => {
                scored(Json::default().with("unicode_version", Normalizer::DEFAULT_VERSION))
            }
            "json_fields" => {
                bail!("`json_fields` needs a list of fields"; hint: "write it in a `--policy`")
            }
            _ => {
                bail!("there is no metric `{name}` for models"; hint: "`--metric` takes {METRICS}")
            }
        };
        Self::of_metrics(vec![metric])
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

/// How far past 0 or 1 a similarity can be, and still be a share.
const ROUNDING: f64 = 1e-6;

/// A metric whose scores somebody else computed.
pub(super) struct RecordedMetric<'a> {
    pub(super) name: &'a str,
    pub(super) scores: Sides<Vec<f64>>,
    /// Which way it is better, if the results say.
    pub(super) direction: Option<Direction>,
    /// Its unit, if it is a loss whose margin is in per cent of the baseline's mean.
    pub(super) loss_unit: Option<&'static str>,
    pub(super) source: &'a Source,
}

impl RecordedMetric<'_> {
    /// Its entry in a policy. Scores from 0 to 1 have a margin in points.
    pub(super) fn to_json(&self, options: &CompareOptions) -> Result<Json> {
        let (Self { name, scores, .. }, usual) = (self, options.margin.unwrap_or(DEFAULT_MARGIN));
        if let Some((given, own)) =
            options.direction.zip(self.direction).filter(|(given, own)| given != own)
        {
            let [given, own] =
                [given, own].map(|it| if it == Direction::Higher { "higher" } else { "lower" });
            bail!("`--direction` is {given}, but the results say that `{name}` is better when {own}"; hint: "leave it out, or choose another `--metric`");
        }
        let direction = self.direction.or(options.direction);
        let all = || scores.baseline.iter().chain(&scores.subject).copied();
        let outside = all().find(|score| !(-ROUNDING..=1.0 + ROUNDING).contains(score));
        let (direction, margin, unit) = match (self.loss_unit, outside) {
            (Some(unit), _) => {
                let mean =
                    scores.baseline.iter().sum::<f64>() / scores.baseline.len().max(1) as f64;
                let margin = format!("{:.3e}", share(check_margin(usual, 1e6)?) * mean.abs());
                (Direction::Lower, margin.parse().unwrap_or(0.0), unit)
            }
            (None, Some(score)) => {
                let (Some(direction), Some(margin)) = (direction, options.margin) else {
                    let flags = if direction.is_none() {
                        "`--direction higher` or `lower`, and "
                    } else {
                        ""
                    };
                    bail!(
                        "`{name}` has scores outside 0 to 1, such as {score}, so {} is known", if direction.is_none() { "neither their direction nor a margin" } else { "no margin" };
                        hint: "pass {flags}`--margin` in the scores' own unit, or choose another `--metric`"
                    );
                };
                // Somebody who takes them for shares means points, and would let any loss pass.
                ensure!(
                    all().any(|score| score.abs() > margin.min(2.0)),
                    "`{name}` has scores outside 0 to 1, such as {score}, so `--margin {margin}` is in their own unit, and larger than any of them";
                    hint: "write the margin as a difference of scores, such as 0.02"
                );
                (direction, check_margin(margin, f64::MAX)?, "units")
            }
            (None, None) => {
                ensure!(
                    direction.is_some() || !sounds_like_a_cost(name),
                    "`{name}` sounds like a score that is better when lower";
                    hint: "pass `--direction lower`, or `--direction higher` if it is not"
                );
                (
                    direction.unwrap_or(Direction::Higher),
                    share(check_margin(usual, 100.0)?),
                    "score",
                )
            }
        };
        let name: Name = name.parse().within("the name of the scores")?;
        Ok((Json::default().with("name", &name).with("kind", Kind::Recorded))
            .with("score_key", name)
            .with("accepted_provenance", Provenance::external(self.source.clone(), unit.parse()?))
            .with("configuration", Json::default())
            .with("direction", direction)
            .with("unit", unit)
            .with("maximum_regression", margin)
            .with("maximum_interval_width", 1e308))
    }
}

fn sounds_like_a_cost(column: &str) -> bool {
    let mut words = String::from(" ");
    for (previous, letter) in " ".chars().chain(column.chars()).zip(column.chars()) {
        words.extend((previous.is_lowercase() && letter.is_uppercase()).then_some(' '));
        words.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    words.push(' ');
    COSTS.iter().any(|cost| words.contains(&format!(" {cost}")))
}

fn check_margin(margin: f64, highest: f64) -> Result<f64> {
    let range =
        if highest == f64::MAX { "0 or more".to_owned() } else { format!("from 0 to {highest}") };
    ensure!((0.0..=highest).contains(&margin), "`--margin` must be {range}, not {margin}");
    Ok(margin)
}

/// Per cent as a share, through decimal text, so that 0.7 is 0.007 and not its neighbour.
pub(super) fn share(per_cent: f64) -> f64 {
    format!("{per_cent:.12}e-2").parse().unwrap_or(f64::NAN)
}
