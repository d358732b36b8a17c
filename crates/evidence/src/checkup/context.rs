//! Whether the subject loses more far into a long document than on the same text by itself.

use super::figures::POSITION;
use super::records::Records;
use super::summary::Stretch;
use crate::Sides;
use crate::assessment::{Check, MetricScores, Scope};
use crate::differences::CauseKind;

pub(super) fn check(records: &Records<'_>) -> Option<Check> {
    let alone = (0..records.pairs.len()).filter_map(|at| short_scores(records, at));
    // A gain on short texts must not count as a loss on long ones.
    let loses_alone = alone.map(rise).sum::<f64>() > 0.0;
    let (scores, members) = records.scores(|at| {
        let (long, short) = (records.metric.scores[at]?, short_scores(records, at)?);
        let added = rise(long) - if loses_alone { rise(short) } else { 0.0 };
        // A stretch that repeats earlier text has an NLL near 0, of which any rise would be a large share.
        Some(Sides { baseline: short.baseline, subject: short.baseline + added })
    });
    let last = members.iter().filter_map(|at| position(records, *at)).max()?;
    // A fault that begins late would be diluted among all stretches.
    let is_late = |at: &usize| position(records, *at).is_some_and(|it| it > last / 4 * 3);
    let late = Scope::optional("last quarter", members.iter().copied().filter(is_late).collect());
    let name = format!("added {}", records.metric.name);
    let metric = MetricScores { name, scores, ..records.metric.clone() };
    Some(Check {
        kind: CauseKind::Context,
        metric,
        scopes: vec![Scope::optional("overall", members), late],
    })
}

/// Each stretch's losses, in the order of their positions.
pub(super) fn stretches(records: &Records<'_>) -> Vec<Stretch> {
    let stretch = |at: usize| {
        let (long, short) = (records.metric.scores[at]?, short_scores(records, at)?);
        let unit = if records.is_distance() { 1.0 } else { short.baseline };
        let [loss, alone] = [long, short].map(|it| rise(it) / unit);
        let stretch = Stretch { position: position(records, at)?, loss, alone };
        (stretch.loss.is_finite() && stretch.alone.is_finite()).then_some(stretch)
    };
    let mut all = Vec::from_iter((0..records.pairs.len()).filter_map(stretch));
    all.sort_by_key(|it| it.position);
    all
}

fn rise(scores: Sides<f64>) -> f64 {
    scores.subject - scores.baseline
}

fn short_scores(records: &Records<'_>, at: usize) -> Option<Sides<f64>> {
    Sides::new(|side| records.figures[at][side].short).both()
}

fn position(records: &Records<'_>, at: usize) -> Option<usize> {
    records.pairs[at].baseline.metadata.get(POSITION)?.parse().ok()
}
