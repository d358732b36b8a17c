//! The chart of the loss along the check-up's long document.

use minijinja::{Value, context};
use pairproof_canon::text::grouped;
use pairproof_evidence::assessment::{AssessedRow, Assessment};

use crate::figures::Scale;

/// Where the marks go, as shares of the chart from its top left corner. Further up is worse.
pub(super) fn chart(assessment: &Assessment) -> Option<Value> {
    let stretches = &assessment.checkup.as_ref()?.by_position;
    let (last, row): (_, &AssessedRow) =
        (stretches.last()?.position.max(1), assessment.rows.first()?);
    let losses = || stretches.iter().flat_map(|it| [it.loss, it.alone]).chain([0.0, row.margin]);
    let (low, high) = (losses().fold(0.0, f64::min), losses().fold(0.0, f64::max));
    let down = |loss: f64| 0.94 - 0.86 * (loss - low) / (high - low).max(f64::MIN_POSITIVE);
    let scale = Scale::of(row);
    let points = stretches.iter().map(|it| {
        let [loss, alone] = [it.loss, it.alone].map(|it| scale.change(it));
        context! {
            across => 0.01 + 0.98 * it.position as f64 / last as f64,
            loss => down(it.loss),
            alone => down(it.alone),
            title => format!("Near token {}: {loss}, and by itself {alone}", grouped(it.position)),
        }
    });
    Some(context! {
        metric => &row.metric,
        points => Value::from_iter(points),
        zero => down(0.0),
        margin => down(row.margin),
        margin_text => scale.change(row.margin),
        most => scale.change(stretches.iter().map(|it| it.loss).fold(f64::MIN, f64::max)),
        last => grouped(last),
    })
}
