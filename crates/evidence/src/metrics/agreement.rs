//! How much of a subject's answer the baseline would have written too, as a record holds it.

use pairproof_canon::{Context, Result, ensure, json};
use pairproof_stats::Loss;
use serde::{Deserialize, Serialize};

use super::{Derivation, Descriptor, Figures};
use crate::Sides;
use crate::captured::{Record, Run};

/// The metric's name, and the key of a record's context that holds its figures.
pub const NAME: &str = "agreement";

pub(super) const METRICS: &[Descriptor] = &[Descriptor {
    loss: Loss::Disagreement,
    usual_margin: 5.0,
    ..Descriptor::share(NAME, Derivation::Figures(&FIGURES))
}];

const FIGURES: Figures = Figures {
    key: NAME,
    unjudged: 1.0,
    score: |record| Ok(AgreementFigures::of(record)?.score()),
    check_runs,
};

/// One answer's figures. A baseline's show full agreement, unless it is a server, which has answered twice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgreementFigures {
    /// How many positions count.
    pub tokens: u64,
    /// At how many positions, before `broke`, the baseline would have chosen the same token.
    pub agreed: u64,
    /// The total by which the answer's tokens are less likely than the baseline's first choices.
    pub nats: f64,
    /// The answer with its reasoning, as the baseline read it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Where the answer first departs from the baseline's choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Parting>,
    /// Where the answer first departs from the baseline's choice by more than rounding explains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broke: Option<Parting>,
}

/// A position at which the baseline would have chosen otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parting {
    /// How many bytes of the text come before the position.
    pub at: usize,
    /// The baseline's choice, or an empty string if the baseline would have ended.
    pub baseline: String,
    /// By how much the subject's choice is less likely.
    pub nats: f64,
}

impl AgreementFigures {
    /// Fails unless the record has figures that are possible.
    pub fn of(record: &Record) -> Result<Self> {
        let own: Self = json::convert(&record.context.get(NAME)).within(NAME)?;
        let mut partings = own.first.iter().chain(&own.broke);
        ensure!(
            own.tokens > 0
                && own.agreed <= own.tokens
                && partings.all(|parting| own.text.is_char_boundary(parting.at)),
            "`{}` is not possible",
            NAME
        );
        Ok(own)
    }

    /// The share of the answer's positions that agree.
    pub fn score(&self) -> f64 {
        self.agreed as f64 / self.tokens as f64
    }
}

fn check_runs(runs: &Sides<Run>) -> Result<()> {
    let records = runs.baseline.records.iter().filter(|_| runs.baseline.service_identity.is_none());
    for record in records.filter(|it| it.error.is_none() && !it.is_unjudged(NAME)) {
        let is_whole = AgreementFigures::of(record)?.score() == 1.0;
        ensure!(is_whole, "baseline record `{}`: it disagrees with itself", record.id);
    }
    Ok(())
}
