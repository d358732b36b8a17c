//! How each kind of score follows from a record, and its entry in a policy.

use pairproof_canon::json::{self, Map, Value};
use pairproof_canon::{Result, ensure, error};

use super::choices::{ChoiceScores, Ranking};
use super::keys::SAMPLES;
use super::unspaced;
use crate::captured::{Direction, Metric, Policy, Provenance, Record, ScoreSource, Source};
use crate::judged::{Ballot, JudgedMetric};
use crate::metrics::{Derivation, Descriptor, Figures, MarginUnit, check_margin, refusal, share};
use crate::scorer::{Normalizer, Scorer};

/// The provenance of derived scores. The version changes whenever a score could.
pub(super) const SOURCE: (&str, &str) = ("pairproof/derived", "1");

/// The version of [`Derived::WordF1`]. In version 1, `token_f1` is [`Derived::AnyOf`].
pub(super) const WORD_F1_VERSION: &str = "2";

pub(super) const TOKEN_F1: &str = "token_f1";

/// A way to derive a score from a record.
#[derive(Clone, Debug)]
pub enum Derived {
    /// Whether the choice that ranks first is the right one.
    Choice(Ranking),
    /// What a measure has put into the record's context.
    Figures(&'static Figures),
    /// What a judge has replied.
    Judged(JudgedMetric),
    /// The best result of a function of an accepted answer and the output.
    Output(fn(&Value, &Value) -> Result<f64>),
    /// The best score against any accepted answer. To a scorer of JSON, a list is one answer.
    AnyOf(Scorer),
    /// The best token F1 against any accepted answer, where each letter of an unspaced script is a word.
    WordF1(Scorer),
}

impl Derived {
    /// How a policy's metric is derived, if it is.
    pub fn of(metric: &Metric) -> Option<Self> {
        let ScoreSource::Recorded { key, provenance } = metric.score_source().ok()? else {
            return None;
        };
        let descriptor = Descriptor::named(key)?;
        let first = descriptor.derived()?;
        let mut versions = [first.clone(), first.for_any_script(key)].into_iter();
        versions.find(|it| it.provenance(descriptor).is_ok_and(|own| own == *provenance))
    }

    /// Adapts the named metric to scripts without spaces. Only `token_f1` needs a change.
    pub fn for_any_script(self, name: &str) -> Self {
        match self {
            Self::AnyOf(scorer) if name == TOKEN_F1 => Self::WordF1(scorer),
            other => other,
        }
    }

    pub(super) fn provenance(&self, descriptor: &Descriptor) -> Result<Provenance> {
        let version = if matches!(self, Self::WordF1(_)) { WORD_F1_VERSION } else { SOURCE.1 };
        let source = Source { name: SOURCE.0.parse()?, version: version.parse()? };
        Ok(Provenance::external(source, descriptor.unit.parse()?))
    }

    /// A record's score, unless it has no result.
    pub fn score(&self, record: &Record) -> Result<Option<f64>> {
        match self {
            _ if record.error.is_some() => Ok(None),
            Self::Choice(ranking) => {
                ChoiceScores::of(record).map(|it| Some(f64::from(it.pick(*ranking) == it.right)))
            }
            Self::Judged(JudgedMetric::Refusal) => refusal::score(record),
            Self::Judged(metric) => Ok(Ballot::of(record, metric.name()).and_then(|it| it.score())),
            Self::Figures(figures) if record.is_unjudged(figures.key) => Ok(Some(figures.unjudged)),
            Self::Figures(figures) => (figures.score)(record).map(Some),
            _ if let Some(Value::Array(samples)) = record.context.get(SAMPLES) => {
                ensure!(
                    samples.first() == Some(&record.output),
                    "`output` is not the first of `{SAMPLES}`"
                );
                let scores = samples.iter().map(|it| self.score_output(&record.expected, it));
                Ok(Some(scores.sum::<Result<f64>>()? / samples.len() as f64))
            }
            _ if record.output == Value::Null => Ok(None),
            _ => self.score_output(&record.expected, &record.output).map(Some),
        }
    }

    /// An output's score. An unusable expected value is an error.
    pub fn score_output(&self, expected: &Value, output: &Value) -> Result<f64> {
        let accepted = match (self, expected) {
            (Self::AnyOf(Scorer::JsonExact | Scorer::JsonFields(_)), _) => {
                std::slice::from_ref(expected)
            }
            (_, Value::Array(all)) => all,
            (_, one) => std::slice::from_ref(one),
        };
        ensure!(!accepted.is_empty(), "the list of expected answers is empty");
        let score = |expected: &Value| match self {
            Self::AnyOf(scorer) => scorer.score(expected, output),
            Self::WordF1(scorer) => {
                scorer.score(&unspaced::spaced(expected), &unspaced::spaced(output))
            }
            Self::Output(score) => score(expected, output),
            Self::Choice(_) | Self::Figures(_) | Self::Judged(_) => {
                pairproof_canon::bail!("this metric scores no output")
            }
        };
        accepted.iter().try_fold(0.0, |best: f64, expected| Ok(best.max(score(expected)?)))
    }
}

impl JudgedMetric {
    /// What a policy's metric is, if a judge scores it.
    pub fn of(metric: &Metric) -> Option<Self> {
        if let Derived::Judged(own) = Derived::of(metric)? { Some(own) } else { None }
    }

    /// A policy's first such metric.
    pub fn of_policy(policy: &Policy) -> Option<Self> {
        policy.metrics.iter().find_map(Self::of)
    }
}

impl Descriptor {
    /// The descriptor of a policy's metric, unless its scores are another tool's or its scorer has no
    /// usual configuration.
    pub fn of(metric: &Metric) -> Option<&'static Self> {
        match metric.score_source().ok()? {
            ScoreSource::Recorded { key, .. } => Derived::of(metric).and(Self::named(key)),
            _ => Self::named(&json::convert::<String>(&metric.kind).ok()?),
        }
    }

    /// The descriptor of a name that the user gave for models.
    pub fn demand(name: &str) -> Result<&'static Self> {
        ensure!(name != "json_fields", "`json_fields` needs a list of fields"; hint: "write it in a `--policy`");
        Self::named(name).ok_or_else(|| {
            error!("there is no metric `{name}` for models"; hint: "`--metric` takes {}", Self::names())
        })
    }

    /// The metric's entry in a policy, with a margin as `--margin` gives it. The format's own scorers take
    /// one answer, one expected text and spaced words. For other data, `is_derived` derives their scores too.
    pub fn entry(&self, margin: f64, is_derived: bool) -> Result<Metric> {
        let margin = match self.margin_unit {
            MarginUnit::PerCent => share(100.0 + check_margin(margin, 1e6)?),
            MarginUnit::Points => share(check_margin(margin, 100.0)?),
            MarginUnit::Own => {
                check_margin(margin, if self.distance.is_some() { 100.0 } else { 1e6 })?
            }
        };
        match self.derived() {
            None => Metric::nll(margin.into()),
            Some(Derived::AnyOf(_)) if !is_derived => {
                Metric::scored(self.name, usual_configuration(self.name), margin)
            }
            Some(derived) => {
                let provenance = derived.for_any_script(self.name).provenance(self)?;
                let better = if self.loss.is_fall() { Direction::Higher } else { Direction::Lower };
                Metric::recorded(self.name.parse()?, provenance, better, margin)
            }
        }
    }

    /// How the metric's scores are derived, or `None` for likelihoods. A scorer gets its usual settings.
    fn derived(&self) -> Option<Derived> {
        Some(match self.derivation {
            Derivation::Likelihood => return None,
            Derivation::Scorer => {
                Derived::AnyOf(Scorer::configure(self.name, &usual_configuration(self.name)).ok()?)
            }
            Derivation::Output(score) => Derived::Output(score),
            Derivation::Choice(ranking) => Derived::Choice(ranking),
            Derivation::Figures(figures) => Derived::Figures(figures),
            Derivation::Judged(metric) => Derived::Judged(metric),
        })
    }
}

/// Gives a record each score that these metrics derive from it.
pub fn score_into(record: &mut Record, metrics: &[Metric]) -> Result<()> {
    for (key, derived) in keyed(metrics) {
        if let Some(score) = derived.score(record)? {
            record.scores.insert(key, score.into());
        }
    }
    Ok(())
}

/// What Pairproof writes into a policy for the built-in scorer of this name.
pub fn usual_configuration(name: &str) -> Map {
    let is_normalized = matches!(name, "normalized_match" | "token_f1");
    is_normalized
        .then(|| ("unicode_version", Normalizer::DEFAULT_VERSION.into()))
        .into_iter()
        .collect()
}

pub(super) fn keyed(metrics: &[Metric]) -> impl Iterator<Item = (&str, Derived)> {
    metrics.iter().filter_map(|metric| match metric.score_source() {
        Ok(ScoreSource::Recorded { key, .. }) => Some((key, Derived::of(metric)?)),
        _ => None,
    })
}
