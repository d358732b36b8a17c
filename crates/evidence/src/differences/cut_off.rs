//! Whether more of the subject's answers end before the model had finished.

use pairproof_canon::text::{counted, grouped};

use super::Runs;
use crate::Sides;

/// The margin for a study that has no metric in points.
const USUAL_MARGIN: f64 = 0.02;

pub(super) fn rose(Runs { pairs, study, .. }: &Runs<'_>) -> Option<String> {
    let cut = Sides::new(|side| pairs.iter().filter(|pair| pair[side].is_cut_off()).count());
    let in_points = study.metrics.iter().filter(|metric| metric.unit == "score");
    let margin = in_points.map(|it| it.margin.max(0.0)).reduce(f64::min).unwrap_or(USUAL_MARGIN);
    let rise = (cut.subject as f64 - cut.baseline as f64) / pairs.len() as f64;
    (rise > margin + 1e-12).then(|| {
        format!(
            "The subject was cut off in {} of {}, and the baseline in {}.",
            grouped(cut.subject),
            counted(pairs.len(), "answer"),
            grouped(cut.baseline)
        )
    })
}
