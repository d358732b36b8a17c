//! The sentences of a report on the check-up. The checks themselves are derived in `evidence`.

use pairproof_canon::text::counted;
use pairproof_evidence::assessment::{Reason, Verdict};
use pairproof_evidence::checkup::{CheckupSummary, ExactResult};
use pairproof_evidence::differences::{CauseKind, Change};

use crate::Report;
use crate::figures::{figure, is_better};

impl Report<'_> {
    /// The verdict in a sentence or two, with the kind of change that the subject was held to.
    pub(crate) fn checkup_headline(&self, summary: &CheckupSummary) -> String {
        let role = if summary.change == Change::Copy { "a copy" } else { "a tuned model" };
        let deciding = self.assessment.deciding_row();
        match (self.assessment.causes.first(), deciding) {
            _ if self.assessment.verdict == Verdict::Pass => {
                let sound = summary.exact.iter().filter(|it| it.result == ExactResult::Sound);
                let checks = counted(sound.count() + self.study.checks.len(), "check");
                let gain = if deciding.is_some_and(is_better) { ", and it is better" } else { "" };
                format!("As {role}, the subject shows no fault in {checks}{gain}.")
            }
            (Some(cause), _) => format!("{} It was judged as {role}.", cause.summary),
            (None, Some(row)) => format!("{} It was judged as {role}.", self.explain(row)),
            (None, None) => format!("The subject does not pass as {role}."),
        }
    }

    /// What to do about a check-up whose rows are no pass, if the usual advice does not suit.
    pub(crate) fn checkup_step(&self, summary: &CheckupSummary) -> Option<String> {
        let row = self.assessment.deciding_row()?;
        let is_weights =
            self.assessment.causes.first().is_some_and(|it| it.kind == CauseKind::Weights);
        let step = match (row.verdict, summary.change) {
            (Verdict::Pass, _) => return None,
            _ if self.assessment.blocking_differences().next().is_some() => return None,
            (Verdict::Regression, Change::Copy) if is_weights && summary.change_assumed => {
                "Apply the fix. If the subject is a fine-tune, and not a copy, pass `--change tuned`."
            }
            (Verdict::Regression, Change::Tuned) if is_weights => {
                "Apply the fix. If the subject gives up general text for your task on purpose, compare on your `--data`."
            }
            (Verdict::Regression, _) => "Apply the fix, and compare again.",
            _ if row.reasons.contains(&Reason::SuspectSlice) => {
                "Compare on your own `--data` of that kind: the check-up has too little of it to tell."
            }
            _ if summary.served => {
                "The loss is near the margin. Your own prompts as `--data` may settle it."
            }
            (_, Change::Copy) => {
                "The loss is near the margin. `--suite fidelity` has more text, and may settle it."
            }
            (_, Change::Tuned) => {
                "The loss is near the margin. `--suite fidelity --metric nll` has more text, and may settle it."
            }
        };
        Some(step.to_owned())
    }
}

/// What a reader should know of a check-up beside its table, each with a label.
pub(crate) fn remarks(summary: &CheckupSummary) -> Vec<(&'static str, String)> {
    let moved = summary.moved.map(|nats| {
        format!("The subject diverges from the baseline by {} nats a token.", figure(nats, 2))
    });
    let other = if summary.change == Change::Copy { "tuned" } else { "copy" };
    let assumed = summary.change_assumed.then(|| {
        format!("The kind of change was assumed from the subject's files. If that is wrong, pass `--change {other}`.")
    });
    let untested = Some(summary.not_tested.join("; ")).filter(|it| !it.is_empty());
    let all = [("moved", moved), ("change", assumed), ("untested", untested)];
    all.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}
