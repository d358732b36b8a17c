//! How many records would settle an inconclusive result.

use pairproof_stats::{Outlook, enough};

/// What one row would show if there were more records like the present ones.
#[derive(Clone, Copy)]
pub(super) struct Prospect<'a> {
    pub(super) outlook: Option<Outlook<'a>>,
    /// The units that it has, once no result is missing.
    pub(super) units: f64,
    /// How many times its records the policy needs for a pass, whatever they show.
    pub(super) least_growth: f64,
    pub(super) required: bool,
}

/// The records, in place of the `count` that there are, at which these rows are settled four times
/// in five. There is no such number if none would do, or if filling in what is missing would.
pub(super) fn records_needed(
    rows: &[Prospect<'_>],
    count: usize,
    is_incomplete: bool,
) -> Option<usize> {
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
    let needed = enough((count + usize::from(!is_incomplete)) as f64, chance)
        .filter(|_| count > 0)? as usize;
    // No more precision than a plan has.
    (needed > count).then(|| needed.next_multiple_of((10_usize.pow(needed.ilog10()) / 20).max(1)))
}
