//! Whether the subject recalls facts from several depths of a long document.

use pairproof_stats::Loss;

use super::records::Records;
use crate::Sides;
use crate::assessment::{Check, MetricScores, Scope};
use crate::differences::CauseKind;

pub(super) const NAME: &str = "recall";
/// The probability of one answer moves more than an accuracy does, so the margin is ten points.
const MARGIN: f64 = 0.1;
/// The probability of guessing a digit.
const GUESS: f64 = 0.1;

/// Gives nothing if the baseline recalls too little for a loss to show.
pub(super) fn check(records: &Records<'_>) -> Option<Check> {
    let (scores, members) =
        records.scores(|at| Sides::new(|side| records.figures[at][side].recall).both());
    let recalled: f64 = scores.iter().flatten().map(|it| it.baseline).sum();
    (recalled > (GUESS + MARGIN) * members.len() as f64).then(|| Check {
        kind: CauseKind::Context,
        metric: MetricScores::new(NAME, Loss::Fall, MARGIN, scores),
        scopes: vec![Scope::optional("overall", members)],
    })
}
