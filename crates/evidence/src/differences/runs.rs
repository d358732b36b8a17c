//! What the checks of two runs look at.

use super::facts::ComparisonFacts;
use crate::Sides;
use crate::assessment::Study;
use crate::captured::{Pair, Record, Run};
use crate::derived::RAW_OUTPUT;
use crate::metrics::USUAL_MARGIN;

/// What the checks of captured runs read.
pub(super) struct Runs<'a> {
    pub(super) runs: &'a Sides<Run>,
    pub(super) pairs: &'a [Pair<'a>],
    pub(super) facts: &'a ComparisonFacts,
    pub(super) study: &'a Study,
}

/// A record's answer, before anything was extracted from it.
pub(super) fn whole_answer(record: &Record) -> Option<&str> {
    record.context.get(RAW_OUTPUT).unwrap_or(&record.output).as_str()
}

/// The usual margin, as a share.
pub(super) const MARGIN: f64 = USUAL_MARGIN / 100.0;

impl Runs<'_> {
    /// In how many records each side has a fault, if the subject's share is higher by more than `margin`.
    pub(super) fn more_often(
        &self,
        margin: f64,
        has_fault: impl Fn(&Record) -> bool,
    ) -> Option<Sides<usize>> {
        let counts =
            Sides::new(|side| self.pairs.iter().filter(|pair| has_fault(pair[side])).count());
        let rise = (counts.subject as f64 - counts.baseline as f64) / self.pairs.len() as f64;
        (rise > margin + 1e-12).then_some(counts)
    }
}
