//! From rows to verdicts. Any row can fail, so the test of "worse" is adjusted over all of them, in
//! every task of a comparison.

use pairproof_stats::{self as stats, LEVEL};

use super::look::Look;
use super::{AssessedRow, Assessment, Explanation, MetricScores, Reason, Study, Trigger, Verdict};
use crate::differences::Cause;

impl Assessment {
    /// Judges the tasks of one comparison together. Doing so again changes nothing.
    pub fn adjust<'a>(tasks: impl IntoIterator<Item = &'a mut Self>) {
        let mut tasks: Vec<&mut Self> = tasks.into_iter().collect();
        let rows = tasks.iter().flat_map(|task| &task.rows);
        let unadjusted: Vec<f64> = rows.filter_map(|row| row.p_unadjusted).collect();
        let mut adjusted = stats::holm(&unadjusted).into_iter();
        for task in &mut tasks {
            for row in &mut task.rows {
                row.p_worse = row.p_unadjusted.and_then(|_| adjusted.next());
                row.conclude();
            }
            task.conclude();
        }
    }

    /// The worst of several tasks' verdicts once they are judged together, with all their rows.
    pub fn of_tasks(tasks: Vec<&Self>) -> Option<Self> {
        let mut tasks: Vec<Self> = tasks.into_iter().cloned().collect();
        Self::adjust(&mut tasks);
        let worst = tasks.iter().rev().max_by_key(|task| task.verdict)?.clone();
        let rank = |decision: &&String| {
            ["pass", "insufficient_evidence"].iter().position(|it| it == decision).unwrap_or(2)
        };
        let signed_decision = tasks.iter().map(|task| &task.signed_decision).max_by_key(rank)?;
        let mut differences = Vec::new();
        for difference in tasks.iter().flat_map(|task| &task.differences) {
            differences.extend((!differences.contains(difference)).then(|| difference.clone()));
        }
        // The worst task's causes come first.
        let mut causes = worst.causes.clone();
        for cause in tasks.iter().flat_map(|task| &task.causes) {
            causes.extend(causes.iter().all(|it| it.kind != cause.kind).then(|| cause.clone()));
        }
        Some(Self {
            differences,
            causes,
            checkup: tasks.iter().find_map(|task| task.checkup.clone()),
            signed_decision: signed_decision.clone(),
            records_needed: worst.records_needed.filter(|_| tasks.len() == 1),
            rows: tasks.iter().flat_map(|task| task.rows.clone()).collect(),
            ..worst
        })
    }

    fn conclude(&mut self) {
        let at_best = self.signed_verdict.min(Verdict::Inconclusive);
        let counted = self.rows.iter().filter(|row| row.counts());
        self.verdict = counted.map(|row| row.verdict).fold(at_best, Verdict::max);
        self.causes = self.borne_out();
        self.disagreement = (self.verdict != self.signed_verdict).then(|| {
            format!(
                "The signed decision is `{}`, but the verdict is `{}`: {}.",
                self.signed_decision,
                self.verdict,
                self.why_not_as_signed()
            )
        });
    }

    /// The possible causes that the rows bear out, one of each kind.
    fn borne_out(&self) -> Vec<Cause> {
        let worse = || self.rows.iter().filter(|row| row.reasons.contains(&Reason::ShownWorse));
        let mut causes = Vec::<Cause>::new();
        for Explanation { cause, trigger } in &self.explanations {
            let holds = match trigger {
                Trigger::Always => self.verdict != Verdict::Pass,
                Trigger::AnyRow => worse().next().is_some(),
                Trigger::Check(kind) => worse().any(|row| row.check == Some(*kind)),
                Trigger::NoOther => worse().next().is_some() && causes.is_empty(),
            };
            causes.extend(
                (holds && causes.iter().all(|it| it.kind != cause.kind)).then(|| cause.clone()),
            );
        }
        causes
    }

    fn why_not_as_signed(&self) -> &'static str {
        let Some(row) = self.deciding_row() else { return "its own rows do not bear it out" };
        let has = |reason| row.reasons.contains(&reason);
        match (self.signed_verdict, self.verdict) {
            _ if has(Reason::Fault) => "the format sees the compared scores and nothing else",
            (Verdict::Regression, _) if self.is_lost_among_rows(row) => {
                "the format makes no allowance for testing many rows at once"
            }
            (Verdict::Regression, _) => {
                "the format fails any interval that reaches past the margin, even when no loss past \
                 it has been shown"
            }
            _ if !row.required => "the loss is in a slice that the policy does not name",
            (Verdict::Inconclusive, _) if row.missing > 0 => {
                "the format gives up when a result is missing, and the complete pairs are enough"
            }
            (Verdict::Inconclusive, _) => {
                "the format gives up on a sample that the policy finds too small, and this one is enough"
            }
            (_, Verdict::Regression) => "the records do not bear it out",
            _ if has(Reason::NothingToLose) => {
                "the format does not ask whether a loss could have shown"
            }
            _ if has(Reason::Misread) => "the format takes every score as it was read",
            _ if row.judge.is_some() => "the format does not allow for the judge's errors",
            _ if has(Reason::OffPlan) => "the format does not know of a plan of looks",
            _ if row.reasons.iter().any(|reason| reason.is_lasting()) => {
                "the format sees the compared scores and nothing else"
            }
            _ if row.cut_off > 0 => {
                "the format counts pairs that were cut off on both sides as unchanged"
            }
            _ if row.units < row.count - row.missing => {
                "the format counts every record of a cluster as independent"
            }
            _ if row.reasons.first() == Some(&Reason::TooFewToResample) => {
                "the format trusts a bootstrap of however few records"
            }
            _ => {
                "the format's interval is too narrow here, and the calibrated one reaches past the margin"
            }
        }
    }
}

impl AssessedRow {
    /// Settles the reasons that depend on `p_worse`, and with them the verdict.
    fn conclude(&mut self) {
        let is_own = |it: &Reason| matches!(it, Reason::ShownWorse | Reason::NotShownWorse);
        if self.reasons.iter().any(is_own) {
            self.reasons.retain(|reason| !is_own(reason) && *reason != Reason::SuspectSlice);
            let is_shown = self.p_worse.is_some_and(|p| p <= LEVEL);
            let is_wholly_past = self.loss_range().is_some_and(|it| self.is_past_margin(it.0));
            self.reasons.push(if is_shown { Reason::ShownWorse } else { Reason::NotShownWorse });
            self.reasons.extend(
                (!is_shown && !self.required && is_wholly_past).then_some(Reason::SuspectSlice),
            );
        }
        self.reasons.sort_by_key(|reason| BY_WEIGHT.iter().position(|it| it == reason));
        self.verdict = self.reasons.first().map_or(Verdict::Pass, |reason| reason.verdict());
    }
}

/// Every reason, the most important first.
const BY_WEIGHT: [Reason; 23] = [
    Reason::Fault,
    Reason::ShownWorse,
    Reason::SubjectTooLow,
    Reason::SubjectTooHigh,
    Reason::BaselineTooLow,
    Reason::OffPlan,
    Reason::Difference,
    Reason::UnknownDirection,
    Reason::BlindJudge,
    Reason::MissingPairs,
    Reason::NoEstimate,
    Reason::Misread,
    Reason::NothingToLose,
    Reason::ScoredDifferently,
    Reason::EmptyAnswers,
    Reason::NotShownWorse,
    Reason::SuspectSlice,
    Reason::TotalFell,
    Reason::NotRuledOut,
    Reason::TooFewToResample,
    Reason::TooFewForPolicy,
    Reason::TooWideForPolicy,
    Reason::SignedDecision,
];

impl Assessment {
    /// Whether the run ends at `study`'s look. `study` must be the study that was assessed.
    pub fn ends_run(&self, study: &Study) -> bool {
        let Some(look) = study.look.filter(Look::is_interim) else { return true };
        // A failed row must remain a regression whatever the other tasks show.
        let has_failed = |row: &AssessedRow| {
            row.reasons.contains(&Reason::ShownWorse)
                && row.loss_range().is_some_and(|(least, _)| row.is_past_margin(least))
                && row.p_unadjusted.is_some_and(|p| p * look.all_rows as f64 <= LEVEL)
        };
        // A minimum or maximum applies to a mean, which has no interval that could settle it early.
        let has_limit = |metric: &MetricScores| {
            metric.minimum.baseline.or(metric.minimum.subject).or(metric.maximum).is_some()
        };
        // Slices are still small. If one is empty or looks worse, more records could show a regression.
        let has_passed = self.verdict == Verdict::Pass
            && study.scopes.len() == look.all_scopes
            && !self.rows.iter().any(|row| row.reasons.contains(&Reason::NotShownWorse))
            && !study.metrics.iter().any(has_limit);
        has_passed || self.rows.iter().any(has_failed)
    }
}
