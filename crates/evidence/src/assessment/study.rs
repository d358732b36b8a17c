//! What an assessment needs to know of a pack, whichever family it is of.

use pairproof_stats::Loss;

use super::Verdict;
use crate::Sides;

/// Paired scores, and what the policy asks of them. Records are known by their index.
#[derive(Clone, Debug)]
pub struct Study {
    /// The data set's name.
    pub task: String,
    /// For each record, a number that it shares with the rest of its cluster.
    pub clusters: Vec<usize>,
    /// What was measured.
    pub metrics: Vec<Measured>,
    /// All records, then each slice.
    pub scopes: Vec<Scope>,
    /// The format's decision on the whole pack, in its own word.
    pub signed_decision: String,
    /// The verdict that this word suggests.
    pub signed_verdict: Verdict,
    /// The columns that have too many values to slice by, or come after too many others.
    pub unsliced: Vec<String>,
}

/// One metric's scores and limits.
#[derive(Clone, Debug)]
pub struct Measured {
    /// Its name.
    pub name: String,
    /// The unit of its scores.
    pub unit: String,
    /// Whether a verifier recomputes them.
    pub recomputed: bool,
    /// What counts as a loss.
    pub loss: Loss,
    /// The greatest loss that may pass.
    pub margin: f64,
    /// The lowest mean that each side may have.
    pub minimum: Sides<Option<f64>>,
    /// The highest mean that the subject may have.
    pub maximum: Option<f64>,
    /// The fewest records that count as evidence.
    pub minimum_count: usize,
    /// Each record's scores, unless a side's result is missing.
    pub scores: Vec<Option<Sides<f64>>>,
}

/// The records that a row covers.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Its name.
    pub name: String,
    /// Its records.
    pub members: Vec<usize>,
    /// If the policy names it, the signed result for each metric.
    pub signed: Option<Vec<Signed>>,
}

/// What the format decided about one row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signed {
    /// Whether it passed.
    pub passed: bool,
    /// Its interval's width over the widest that the policy allows, if it has both.
    pub relative_width: Option<f64>,
}

impl Measured {
    /// A metric in the unit `score` that has a margin and no other limit.
    pub fn new(name: &str, loss: Loss, margin: f64, scores: Vec<Option<Sides<f64>>>) -> Self {
        Self {
            name: name.to_owned(),
            unit: "score".to_owned(),
            recomputed: true,
            loss,
            margin,
            minimum: Sides::default(),
            maximum: None,
            minimum_count: 1,
            scores,
        }
    }

    pub(super) fn is_bounded(&self) -> bool {
        let mut scores =
            self.scores.iter().flatten().flat_map(|pair| [pair.baseline, pair.subject]);
        self.loss != Loss::RelativeRise && scores.all(|score| (0.0..=1.0).contains(&score))
    }

    /// How much worse the subject is on one record, in score units.
    pub fn loss_on(&self, record: usize) -> Option<f64> {
        self.scores[record].map(|pair| self.loss.between(pair.baseline, pair.subject))
    }
}
