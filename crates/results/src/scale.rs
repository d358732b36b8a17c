//! Which metrics an unnamed `--scale` applies to.

use std::collections::BTreeMap;

use pairproof_canon::{Result, bail};
use pairproof_evidence::{Side, Sides};
use pairproof_import::Results;

use crate::columns;
use crate::judging::Judging;

/// How far rounding may push a score, such as a similarity, past its range.
const ROUNDING: f64 = 1e-6;

pub(crate) fn holds([low, high]: [f64; 2], score: f64) -> bool {
    (low - ROUNDING..=high + ROUNDING).contains(&score)
}

/// Fails if an unnamed `--scale` would also cover a 0-to-1 metric, whose margin it would widen.
pub(crate) fn check_reach(tasks: &[Sides<Results>], judging: &Judging) -> Result<()> {
    let Some([low, high]) = judging.scale.for_all.filter(|[low, high]| high - low > 1.0) else {
        return Ok(());
    };
    let mut is_share: BTreeMap<&str, bool> = BTreeMap::new();
    for results in tasks.iter().flat_map(|task| Side::BOTH.map(|side| &task[side])) {
        for (at, column) in results.columns.iter().enumerate() {
            let is_named = judging.scale.named(&columns::names(column)).is_some();
            if columns::is_wanted(results, column, judging) && !is_named {
                let mut scores = results.items.iter().flat_map(|item| item.numbers(at));
                let is_within = scores.all(|score| holds([0.0, 1.0], score));
                *is_share.entry(&column.name).or_insert(true) &= is_within;
            }
        }
    }
    let first = |wanted: bool| is_share.iter().find(|(_, is)| **is == wanted).map(|(name, _)| name);
    if let Some((share, other)) = first(true).zip(first(false)) {
        bail!(
            "`--scale` would also hold for `{share}`, whose scores are all from 0 to 1";
            hint: "name the metric that it is for, as in `--scale {other}={low}..{high}`"
        );
    }
    Ok(())
}
