//! How many records would settle an inconclusive result.

use pairproof_stats::{Outlook, enough};

use super::{AssessedRow, Assessment, Reason, Study, Verdict};

/// What one row would show if there were more records like the present ones.
#[derive(Clone, Copy)]
pub(super) struct Prospect<'a> {
    pub(super) outlook: Option<Outlook<'a>>,
    /// The number of units that the row would have if no result were missing.
    pub(super) units: f64,
    /// The factor by which the row's records must grow for the policy to allow a pass.
    pub(super) least_growth: f64,
    /// The fewest records that are worth advising.
    pub(super) fewest: usize,
    pub(super) required: bool,
}

/// Records what would settle each inconclusive row and the whole verdict. `prospects` has one per row.
pub(super) fn advise(assessment: &mut Assessment, prospects: &[Prospect<'_>], study: &Study) {
    let count = study.clusters.len();
    let most_growth = study.available.map_or(f64::INFINITY, |all| all as f64 / count as f64);
    let exist = |needed: usize, have: usize| needed as f64 <= most_growth * have as f64;
    for (row, prospect) in assessment.rows.iter_mut().zip(prospects) {
        if row.verdict != Verdict::Inconclusive || is_hopeless(row) {
            continue;
        }
        let alone = Prospect { required: true, ..*prospect };
        let needed = records_needed(&[alone], row.count, row.missing > 0);
        row.records_needed = needed.filter(|needed| exist(*needed, row.count));
        let is_too_small = study.available.is_some() && row.records_needed.is_none();
        let has_enough_to_pass =
            row.missing == 0 && !row.reasons.contains(&Reason::TooFewToResample);
        row.margin_needed = (row.loss_range().map(|(_, most)| most))
            .filter(|most| is_too_small && has_enough_to_pass && row.is_past_margin(*most));
    }
    let counted = || assessment.rows.iter().filter(|row| row.counts());
    if assessment.verdict == Verdict::Inconclusive && !counted().any(is_hopeless) {
        let is_incomplete = assessment.rows.iter().any(|row| row.missing > 0);
        let rows = assessment.rows.iter().zip(prospects);
        let prospects: Vec<_> =
            rows.map(|(row, prospect)| Prospect { required: row.counts(), ..*prospect }).collect();
        assessment.records_needed =
            records_needed(&prospects, count, is_incomplete).filter(|needed| exist(*needed, count));
    }
}

/// Whether the row is kept from passing by something that no number of records changes.
fn is_hopeless(row: &AssessedRow) -> bool {
    row.reasons.iter().any(|reason| reason.is_lasting())
}

/// How many records, in place of the present `count`, would settle these rows four times in five.
/// `None` if no number would, or if filling in the missing results would be enough.
fn records_needed(rows: &[Prospect<'_>], count: usize, is_incomplete: bool) -> Option<usize> {
    // One regression settles a pack, but a pass takes every required row.
    let chance = |records: f64| {
        let growth = records / count as f64;
        let (mut all_pass, mut none_fails) = (1.0, 1.0);
        for row in rows {
            let outlook = row.outlook.filter(|outlook| row.required || !outlook.is_pass());
            let (is_pass, chance) =
                outlook.map_or((false, 0.0), |it| (it.is_pass(), it.chance(row.units * growth)));
            none_fails *= if is_pass { 1.0 } else { 1.0 - chance };
            if row.required {
                all_pass *= if is_pass && growth >= row.least_growth - 1e-9 { chance } else { 0.0 };
            }
        }
        1.0 - none_fails * (1.0 - all_pass)
    };
    let needed = enough((count + usize::from(!is_incomplete)) as f64, chance).filter(|_| count > 0);
    let fewest = rows.iter().map(|row| row.fewest).filter(|it| *it > count).max();
    let needed = needed.map(|it| it as usize).max(fewest)?;
    // Round up, since the estimate is only approximate.
    (needed > count).then(|| needed.next_multiple_of((10_usize.pow(needed.ilog10()) / 20).max(1)))
}
