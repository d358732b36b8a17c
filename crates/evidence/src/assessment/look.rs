//! One look at a run that may stop early: how strict it is, and whether it ends the run.

use pairproof_stats::LEVEL;
use serde::Serialize;

/// The number of units in the first look. Each further look has twice as many.
const FIRST_UNITS: usize = 32;
/// The looks before the last share this much of the level equally, and the last has the rest.
const INTERIM_LEVEL: f64 = 0.005;
const LAST_LEVEL: f64 = 0.02;

/// The look at which a run with `--stop-early` was assessed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Look {
    /// The look's number, from 1.
    pub number: usize,
    /// How many looks were planned.
    pub planned: usize,
    /// How often each end of the look's intervals may be wrong.
    pub level: f64,
    /// The number of records in the whole task, scored or not.
    pub all_records: usize,
    /// The number of scopes in the whole task.
    #[serde(skip)]
    pub all_scopes: usize,
    /// The number of rows in all tasks of the comparison.
    #[serde(skip)]
    pub all_rows: usize,
}

impl Look {
    /// The number of units at each look, for a task of `units` units.
    pub fn sizes(units: usize) -> Vec<usize> {
        let doubling = std::iter::successors(Some(FIRST_UNITS), |size| size.checked_mul(2));
        doubling.take_while(|size| *size < units).chain([units]).collect()
    }

    /// A look at a comparison that has one row.
    pub fn new(number: usize, planned: usize, all_records: usize) -> Self {
        let level = match planned.saturating_sub(1) {
            0 => LEVEL,
            interim if number <= interim => INTERIM_LEVEL / interim as f64,
            _ => LAST_LEVEL,
        };
        Self { number, planned, level, all_records, all_scopes: 1, all_rows: 1 }
    }

    /// Whether records are left to score.
    pub fn is_interim(&self) -> bool {
        self.number < self.planned
    }

    /// A probability, adjusted for the share of the level that this look has.
    pub(super) fn adjust(&self, probability: f64) -> f64 {
        (probability * LEVEL / self.level).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_double_and_spend_the_whole_level() {
        assert_eq!(Look::sizes(2000), [32, 64, 128, 256, 512, 1024, 2000]);
        assert_eq!([1, 32, 33, 64].map(|units| Look::sizes(units).len()), [1, 1, 2, 2]);
        for planned in 1..=12 {
            let spent: f64 = (1..=planned).map(|number| Look::new(number, planned, 0).level).sum();
            assert!((spent - LEVEL).abs() < 1e-15, "{planned}: {spent}");
        }
    }
}
