//! Whether more of the subject's answers end before the model had finished.

use pairproof_canon::text::{counted, grouped};

use super::runs::{MARGIN, Runs};
use crate::captured::Record;

pub(super) fn rose(runs @ Runs { pairs, study, .. }: &Runs<'_>) -> Option<String> {
    study.metrics.iter().find(|metric| !metric.reads_openings())?;
    let in_points = study.metrics.iter().filter(|metric| metric.unit == "score");
    let margin = in_points.map(|it| it.stated_margin().max(0.0)).reduce(f64::min).unwrap_or(MARGIN);
    runs.more_often(margin, Record::is_cut_off).map(|cut| {
        format!(
            "The subject was cut off in {} of {}, and the baseline in {}.",
            grouped(cut.subject),
            counted(pairs.len(), "answer"),
            grouped(cut.baseline)
        )
    })
}
