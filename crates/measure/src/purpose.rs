//! What each metric of a policy needs from a model.

use pairproof_canon::{Result, ensure};
use pairproof_evidence::captured::{Kind, Metric, Policy, ScoreSource};
use pairproof_evidence::derived::Derived;
use pairproof_evidence::judged::JudgedMetric;
use pairproof_evidence::metrics::kl::DivergenceFigures;
use pairproof_evidence::metrics::{agreement, speed, tool_calls, valid_json};
use pairproof_evidence::scorer::Scorer;
use pairproof_import::Expected;

/// What a metric reads.
#[derive(Clone, Debug)]
pub enum Purpose {
    /// The likelihood of the expected text.
    Likelihood,
    /// The likelihood of each choice.
    Choice,
    /// Each side's whole prediction at each position.
    Divergence,
    /// The subject's answer, as the baseline reads it.
    Agreement,
    /// A generated answer, and how it is scored.
    Answer(Derived),
    /// The calls that an answer makes.
    Calls,
    /// Whether an answer is valid JSON.
    Json,
    /// How long a server takes.
    Speed,
    /// A generated answer, which a judge reads.
    Judged(JudgedMetric),
}

impl Purpose {
    /// The purpose of each of a policy's metrics, in their order.
    pub fn of_all(policy: &Policy) -> Result<Vec<Self>> {
        policy.metrics.iter().map(Self::of).collect()
    }

    fn of(metric: &Metric) -> Result<Self> {
        Ok(match (metric.score_source()?, Derived::of(metric)) {
            (ScoreSource::Scored(scorer), _) => Self::Answer(Derived::AnyOf(scorer)),
            (_, Some(Derived::Choice(_))) => Self::Choice,
            (_, Some(Derived::Figures(it))) if it.key == DivergenceFigures::KEY => Self::Divergence,
            (_, Some(Derived::Figures(it))) if it.key == agreement::NAME => Self::Agreement,
            (_, Some(Derived::Figures(it))) if it.key == tool_calls::NAME => Self::Calls,
            (_, Some(Derived::Figures(it))) if it.key == valid_json::NAME => Self::Json,
            (_, Some(Derived::Figures(it))) if [speed::FIRST, speed::FURTHER].contains(&it.key) => {
                Self::Speed
            }
            (_, Some(Derived::Judged(metric))) => Self::Judged(metric),
            (_, Some(derived)) => Self::Answer(derived),
            _ => {
                ensure!(
                    metric.kind == Kind::Nll,
                    "{metric} reads scores that another tool recorded, and models give none"
                );
                Self::Likelihood
            }
        })
    }

    /// Whether the metric can do without expected answers.
    pub fn takes_unanswered(&self) -> bool {
        !matches!(
            self,
            Self::Likelihood | Self::Choice | Self::Answer(_) | Self::Judged(JudgedMetric::Refusal)
        )
    }

    /// What the data's expected values must be.
    pub fn expects(&self) -> Expected {
        match self {
            Self::Answer(Derived::AnyOf(Scorer::JsonExact | Scorer::JsonFields(_))) => {
                Expected::Json
            }
            Self::Answer(Derived::AnyOf(Scorer::NumericTolerance(_))) => Expected::Number,
            _ => Expected::Text,
        }
    }
}
