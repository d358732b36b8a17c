//! The table that a report opens with: every check of a check-up, and every task.

use pairproof_canon::text::counted;
use pairproof_evidence::assessment::{AssessedRow, Reason, Verdict};
use pairproof_evidence::checkup::{ExactCheck, ExactResult};
use serde::Serialize;

use crate::figures::Cells;
use crate::{Report, Reports};

/// The table's headings, but for the result's.
pub(crate) const COLUMNS: [&str; 6] = ["check", "on", "size", "change", "interval", "margin"];

/// One line of the table. Nothing is escaped yet.
#[derive(Serialize)]
pub(crate) struct Line {
    /// One text for each of [`COLUMNS`].
    pub(crate) cells: [String; 6],
    pub(crate) outcome: String,
    /// The verdict, unless the line has no say in it.
    pub(crate) verdict: Option<Verdict>,
}

impl Reports<'_> {
    pub(crate) fn overview(&self, has_slices: bool) -> Vec<Line> {
        self.tasks.iter().flat_map(|task| task.overview(has_slices)).collect()
    }
}

impl Report<'_> {
    /// The task's lines. Without `has_slices`, a slice has one only if it decides anything.
    pub(crate) fn overview(&self, has_slices: bool) -> Vec<Line> {
        let checkup = self.assessment.checkup.as_ref();
        let is_shown = |row: &&AssessedRow| match (checkup, row.check) {
            // The row of all records repeats the checks, unless it alone keeps the subject from passing.
            (Some(summary), None) => {
                let is_deciding =
                    self.assessment.deciding_row().is_some_and(|it| it.check.is_none());
                let has_own_reason = row
                    .reasons
                    .first()
                    .is_some_and(|it| ![Reason::Fault, Reason::Difference].contains(it));
                is_deciding && has_own_reason && !summary.ended_early
            }
            _ => {
                has_slices
                    || row.scope() == "overall"
                    || (row.counts() && row.verdict != Verdict::Pass)
            }
        };
        let exact = checkup.into_iter().flat_map(|it| &it.exact).map(Line::of_exact);
        exact.chain(self.assessment.rows.iter().filter(is_shown).map(Line::of_row)).collect()
    }

    /// Whether the task is a check-up that ran no model, and so has no scores to show.
    pub(crate) fn has_no_scores(&self) -> bool {
        self.assessment.checkup.as_ref().is_some_and(|it| it.ended_early)
    }
}

impl Line {
    fn of_exact(check: &ExactCheck) -> Self {
        let (verdict, outcome) = match check.result {
            ExactResult::Sound => (Some(Verdict::Pass), "pass"),
            ExactResult::Allowed => (None, "differs, and is allowed"),
            ExactResult::Differs => (Some(Verdict::Inconclusive), "inconclusive: the sides differ"),
            ExactResult::Fault => (Some(Verdict::Regression), "regression"),
        };
        let cells =
            [&check.kind.to_string(), &check.compared, "exact", "", "", ""].map(str::to_owned);
        Self { cells, outcome: outcome.to_owned(), verdict }
    }

    fn of_row(row: &AssessedRow) -> Self {
        let cells = Cells::of(row);
        let is_moot = !row.counts() && row.verdict == Verdict::Inconclusive;
        let outcome = match is_moot && !row.reasons.contains(&Reason::NotShownWorse) {
            true => "no loss shown".to_owned(),
            false => cells.outcome(),
        };
        let Cells { metric, slice, change, interval, margin, .. } = cells;
        let on = if row.scope() == "overall" { metric } else { format!("{metric}, {slice}") };
        let task = row.group.as_ref().unwrap_or(&row.task).clone();
        let cells = [task, on, counted(row.count, "record"), change, interval, margin];
        Self { cells, outcome, verdict: (!is_moot).then_some(row.verdict) }
    }
}
