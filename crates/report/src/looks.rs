//! What a report says about a run that could stop early.

use pairproof_canon::text::{counted, grouped};
use pairproof_evidence::assessment::AssessedRow;

use crate::figures::figure;

const LEANS: &str = "The estimate of a run that stopped early leans away from the margin, since luck in \
                     that direction is what ends a run. Its interval is wider, and the verdict allows for every look.";

/// What to call the intervals of these rows.
pub(crate) fn interval_name<'a>(rows: impl IntoIterator<Item = &'a AssessedRow>) -> String {
    let mut masses = Vec::from_iter(
        rows.into_iter().map(|row| row.look.map_or(0.95, |it| 1.0 - 2.0 * it.level)),
    );
    masses.dedup();
    match masses[..] {
        [mass] => format!("{}% interval", figure(100.0 * mass, 3)),
        _ => "interval".to_owned(),
    }
}

/// Where the task of this row ended, if it could stop early. The row is one on all of its records.
pub(crate) fn ending(row: &AssessedRow) -> Option<String> {
    let look = row.look.filter(|look| look.planned > 1)?;
    let all = counted(look.all_records, "record");
    Some(match look.is_interim() {
        true => format!(
            "Stopped at look {} of {}, after {} of {all}. That saved {}.",
            look.number,
            look.planned,
            grouped(row.count),
            grouped(look.all_records.saturating_sub(row.count))
        ),
        false => format!("No earlier look settled the verdict, so all {all} were scored."),
    })
}

/// What to know of the estimates, if any of these rows stopped early.
pub(crate) fn on_estimates(rows: &[AssessedRow]) -> Option<String> {
    rows.iter().flat_map(|row| row.look).any(|look| look.is_interim()).then(|| LEANS.to_owned())
}
