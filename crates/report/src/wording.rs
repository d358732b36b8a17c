//! The sentences that every format shares. Names are in backticks, and nothing is escaped yet.

use pairproof_canon::text::{counted, grouped, shortened};
use pairproof_evidence::Side;
use pairproof_evidence::assessment::{AssessedRow, Reason, Verdict};
use pairproof_evidence::judged::LEAST_RATE;

use crate::figures::{Cells, NAME_LENGTH, Scale, figure};
use crate::{Answers, Report, looks};

impl Report<'_> {
    /// The verdict in a sentence.
    pub(crate) fn headline(&self) -> String {
        let required = self.assessment.rows.iter().filter(|row| row.required).count();
        if let Some(summary) = &self.assessment.checkup {
            return self.checkup_headline(summary);
        }
        match self.assessment.deciding_row() {
            None => "The rows do not support the signed decision.".to_owned(),
            Some(row)
                if matches!(row.reasons.first(), Some(Reason::Fault | Reason::Difference)) =>
            {
                let first = self.assessment.causes.first();
                first.map_or_else(|| self.explain(row), |it| it.summary.clone())
            }
            Some(row)
                if row.reasons.first() == Some(&Reason::TotalFell)
                    && let Some(finding) = &self.obstacle =>
            {
                finding.clone()
            }
            Some(row) if row.verdict == Verdict::Pass && required > 1 => {
                format!("The subject is within the margin in all {required} rows of the policy.")
            }
            Some(row) => self.explain(row),
        }
    }

    /// One row's verdict in a sentence.
    pub(crate) fn explain(&self, row: &AssessedRow) -> String {
        let scale = Scale::of(row);
        let (loss, worst) = (row.loss().unwrap_or(0.0), row.loss_range().map_or(0.0, |it| it.1));
        let (margin, sample) = (scale.amount(row.margin), sample(row));
        let limits = self.study.metrics.iter().find(|metric| metric.name == row.metric);
        let breaks = |side: &str, mean: Option<f64>, how: &str, limit: Option<f64>| {
            let [mean, limit] = [mean, limit].map(|it| scale.mean(it.unwrap_or(f64::NAN)));
            format!("the {side}'s mean of {mean} is {how} of {limit}")
        };
        let minimum = limits.and_then(|metric| metric.minimum.subject);
        let finding = match row.reasons.first() {
            None if let Some(words) = row.distance => format!("the subject is within the margin of {margin}: it {} by at most {}", words.verb, figure(worst, 3)),
            Some(Reason::ShownWorse) if let Some(words) = row.distance => format!(
                "the subject {} by {}, and the whole interval is past the margin of {}", words.verb, scale.amount(loss), figure(row.margin, 6)
            ),
            Some(Reason::NotShownWorse) if let Some(words) = row.distance && !row.reasons.contains(&Reason::SuspectSlice) => format!(
                "the subject {} by {}, past the margin of {}, but in {sample} that could be chance", words.verb, scale.amount(loss), figure(row.margin, 6)
            ),
            Some(Reason::NotRuledOut) if let Some(words) = row.distance => format!(
                "{sample} cannot rule out a {} of {}, and the margin is {}", words.noun, scale.amount(worst), figure(row.margin, 6)
            ),
            None if worst < 0.0 => {
                format!("the subject is better, by at least {}", scale.amount(worst))
            }
            None if worst == 0.0 => format!("the subject is no worse in {sample}"),
            None => format!(
                "the subject is within the margin of {margin}: it is at most {} worse",
                scale.amount(worst)
            ),
            Some(Reason::ShownWorse | Reason::NotShownWorse | Reason::NotRuledOut)
                if row.margin < 0.0 =>
            {
                format!(
                    "the policy asks for a gain of {margin}, and the change is {}",
                    scale.change(loss)
                )
            }
            Some(Reason::ShownWorse) => format!(
                "the subject is {} worse, past the margin of {margin} and beyond chance ({})",
                scale.amount(loss),
                probability(row.p_worse.unwrap_or(1.0))
            ),
            Some(Reason::SubjectTooLow) => {
                breaks("subject", row.subject_mean, "under the minimum", minimum)
            }
            Some(Reason::BaselineTooLow) => {
                breaks("baseline", row.baseline_mean, "under the minimum", minimum)
            }
            Some(Reason::SubjectTooHigh) => breaks(
                "subject",
                row.subject_mean,
                "over the maximum",
                limits.and_then(|it| it.maximum),
            ),
            Some(Reason::MissingPairs) => format!(
                "results are missing for {} of {}, and a pass needs them all",
                grouped(row.missing),
                counted(row.count, "record")
            ),
            Some(Reason::NoEstimate) if row.count == 0 && row.cut_off > 0 => "every answer was cut off and wrong on both sides, so nothing was compared".to_owned(),
            Some(Reason::Fault) => {
                return self.assessment.causes.first().map_or(String::new(), |it| it.summary.clone());
            }
            Some(Reason::Difference) => "the sides differ in something that these scores do not show".to_owned(),
            Some(Reason::UnknownDirection) => "the verdict depends on which way is better, and nothing says so".to_owned(),
            Some(Reason::BlindJudge) if let Some((kind, rate)) = row.judge.as_ref().and_then(|it| it.fooled_by()) => format!(
                "the judge got only {:.0}% of the controls with {} right, so such a loss need not show", 100.0 * rate, kind.words()
            ),
            Some(Reason::BlindJudge) => "the judge got too few of its controls right, so a loss need not show".to_owned(),
            Some(Reason::Misread) => "the verdict depends on answers that may have been misread".to_owned(),
            Some(Reason::NoEstimate) if row.count == 0 => "there are no records".to_owned(),
            Some(Reason::NoEstimate) => "the scores give no interval".to_owned(),
            Some(Reason::NothingToLose) if self.study.metrics.iter().any(|it| it.name == row.metric && it.chance.is_some()) => {
                "the baseline does no better than guessing, so no loss could have shown".to_owned()
            }
            Some(Reason::NothingToLose) => {
                "the baseline's scores are at the bottom of their scale, so no loss could have shown".to_owned()
            }
            Some(Reason::OffPlan) => "the records are not those that the run's plan of looks calls for".to_owned(),
            Some(Reason::ScoredDifferently) => "the sides were not scored in the same way".to_owned(),
            Some(Reason::EmptyAnswers) => "the subject gave empty answers, and the scores do not count that against it".to_owned(),
            Some(Reason::TotalFell) => {
                "no loss past the margin shows, but a column or a total that no row judges may hide one".to_owned()
            }
            Some(Reason::NotShownWorse) if row.reasons.contains(&Reason::SuspectSlice) => format!(
                "the subject is {} worse, and the whole interval is past the margin of {margin}; among so many rows that could be chance, but it cannot pass",
                scale.amount(loss)
            ),
            Some(Reason::NotShownWorse) if self.assessment.is_lost_among_rows(row) => format!(
                "the subject is {} worse, past the margin of {margin}, but among so many rows that could be chance",
                scale.amount(loss)
            ),
            Some(Reason::NotShownWorse) if row.gain_by_length.is_some() => format!(
                "the subject is {} worse, past the margin of {margin}, but in {sample} that could be chance, or the judge's taste in length",
                scale.amount(loss)
            ),
            Some(Reason::NotShownWorse) => format!(
                "the subject is {} worse, past the margin of {margin}, but in {sample} that could be chance",
                scale.amount(loss)
            ),
            Some(Reason::NotRuledOut) => format!(
                "{sample} cannot rule out a loss of {}, and the margin is {margin}",
                scale.amount(worst)
            ),
            Some(Reason::TooFewToResample) => {
                format!("{sample} cannot pass: these scores need 30 or more")
            }
            Some(Reason::TooFewForPolicy) => format!(
                "the policy asks for {}, and has {}",
                counted(limits.map_or(0, |metric| metric.minimum_count), "record"),
                grouped(row.count)
            ),
            Some(Reason::TooWideForPolicy) => {
                "the signed interval is wider than the policy allows".to_owned()
            }
            Some(_) => "the signed decision is not a pass".to_owned(),
        };
        match row.scope() {
            "overall" => format!("On {}, {finding}.", name(&row.metric)),
            slice => format!("On {} for {}, {finding}.", name(&row.metric), name(slice)),
        }
    }

    /// What to do about the verdict.
    pub(crate) fn next_step(&self) -> String {
        let Some(row) = self.assessment.deciding_row() else {
            return "Check the evidence with `pairproof verify`.".to_owned();
        };
        if let Some(step) = self.assessment.checkup.as_ref().and_then(|it| self.checkup_step(it)) {
            return step;
        }
        match (row.verdict, &self.signer) {
            _ if self.assessment.differences.iter().any(|it| it.is_regression()) => {
                self.how_to_settle(row)
            }
            (Verdict::Pass, Some(_)) => {
                "Hand the evidence to a reviewer, who can verify it without the models.".to_owned()
            }
            (Verdict::Pass, None) => {
                "Evaluate again with a signing key, so that a reviewer can verify it.".to_owned()
            }
            (Verdict::Regression, _)
                if let Some(words) = row.distance
                    && row.reasons[0] == Reason::ShownWorse =>
            {
                words.advice.to_owned()
            }
            (Verdict::Regression, _) if row.reasons[0] == Reason::ShownWorse => {
                "Keep the baseline, and read the lost records to find the cause.".to_owned()
            }
            (Verdict::Regression, _) => {
                "Hold the change, and check the scores against the policy's limit.".to_owned()
            }
            (Verdict::Inconclusive, _) => self.how_to_settle(row),
        }
    }

    fn how_to_settle(&self, row: &AssessedRow) -> String {
        let counted_rows = || self.assessment.rows.iter().filter(|row| row.counts());
        let kinds = std::collections::BTreeSet::from_iter(
            self.assessment.blocking_differences().map(|it| it.cause.kind),
        );
        if !kinds.is_empty() {
            let flags = Vec::from_iter(kinds.iter().map(|kind| format!("--allow {kind}")));
            return format!(
                "Mend that, and compare again. If it is intended, pass `{}`.",
                flags.join(" ")
            );
        }
        if let Some(judge) =
            row.judge.as_ref().filter(|_| row.reasons.contains(&Reason::BlindJudge))
        {
            let more = if judge.rate > LEAST_RATE && judge.fooled_by().is_none() {
                ", or on more records, which have more controls"
            } else {
                ""
            };
            return format!("Compare again with a stronger `--judge`{more}.");
        }
        if row.reasons.contains(&Reason::Misread) {
            let which = if row.judge.is_some() { "a stronger" } else { "a" };
            return format!(
                "Read the answers that the warnings name, or compare again with {which} `--judge`."
            );
        }
        if row.missing == 0 && row.gain_by_length.is_some_and(|gain| gain >= row.margin) {
            return "The sides' answers differ so much in length that only a clear lead passes. Add records, or choose a stronger `--judge`.".to_owned();
        }
        if row.cut_off > row.count {
            return "Let the answers finish, with more tokens or a stop string, and compare again."
                .to_owned();
        }
        if counted_rows().flat_map(|row| &row.reasons).any(|reason| reason.is_lasting()) {
            return "Mend what the warnings name, and compare again. More records would not settle it.".to_owned();
        }
        let required = self.assessment.rows.iter().filter(|row| row.required);
        let missing = required.map(|row| row.missing).max().filter(|missing| *missing > 0);
        let rerun =
            missing.map(|it| format!("Rerun the {} without a result.", counted(it, "record")));
        let more = match self.assessment.records_needed {
            Some(needed) if needed > self.capacity => format!(
                "It would take about {} to settle, and a pack holds {}. Decide whether the margin must be this tight.",
                counted(needed, "record"),
                grouped(self.capacity)
            ),
            Some(needed) => {
                let overall = &self.assessment.rows[0];
                let clusters = (needed * overall.units).div_ceil((overall.count - overall.missing).max(1));
                let clusters = if clusters < needed { format!(" in {}", counted(clusters, "cluster")) } else { String::new() };
                format!("Compare again on about {}{clusters}. At these rates, that settles it 4 times in 5.", counted(needed, "record"))
            }
            None if rerun.is_some() => String::new(),
            None if let Some(available) = self.study.available => self.what_a_benchmark_settles(available),
            None if self.assessment.is_lost_among_rows(row) => {
                "Compare it by itself on new records: it looks worse, but among so many rows that could be chance.".to_owned()
            }
            None if self.assessment.rows.iter().any(|row| row.required && row.method.is_none()) => {
                "Add records until every row of the policy has an interval.".to_owned()
            }
            None if row.margin < 0.0 => {
                "At these rates, more records would not show that gain.".to_owned()
            }
            None => {
                "Add records. How many it takes cannot be said, since the estimate lies at the margin itself."
                    .to_owned()
            }
        };
        format!("{} {more}", rerun.unwrap_or_default()).trim().to_owned()
    }

    /// What to do where no number of records that a benchmark has would settle the verdict.
    fn what_a_benchmark_settles(&self, available: usize) -> String {
        let have = self.study.clusters.len();
        let start = format!(
            "The benchmark has only {}, too few to settle this",
            counted(available, "record")
        );
        let rows = self.assessment.rows.iter().filter(|row| row.counts());
        let widest = rows
            .filter_map(|row| Some((row, row.margin_needed?)))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((row, margin)) = widest else {
            return format!("{start}. Compare on other data too.");
        };
        let these =
            if have < available { format!("These {}", grouped(have)) } else { "They".to_owned() };
        // Rounded up, since the figure as shown must be enough.
        let step = 10_f64.powf(margin.log10().floor() - 1.0);
        format!(
            "{start} margin. {these} can settle a margin of {} on {}. Decide whether that will do, or add other data.",
            Scale::of(row).amount((margin / step).ceil() * step),
            name(&row.metric)
        )
    }

    /// What qualifies the verdict, without being a reason to doubt it. The signed decision comes up only
    /// with `explain`.
    pub(crate) fn notes(&self, explain: bool) -> Vec<String> {
        let overall = &self.assessment.rows[..self.study.metrics.len()];
        let clustered = overall.iter().find(|row| row.units < row.count - row.missing).map(|row| {
            format!(
                "The records form {}, and each counts as one unit.",
                counted(row.units, "cluster")
            )
        });
        // No verdict but a regression should hide a slice that looks worse by its own interval.
        let looks_worse =
            |row: &&AssessedRow| !row.counts() && self.assessment.is_lost_among_rows(row);
        let suspect = self
            .assessment
            .rows
            .iter()
            .find(looks_worse)
            .filter(|_| self.assessment.verdict != Verdict::Regression);
        let suspect = suspect.map(|row| format!(
            "{} looks worse on {}, but among {} rows that could be chance. More records of it would tell.",
            name(row.scope()), name(&row.metric), grouped(self.assessment.rows.len())
        ));
        let spans_zero = |row: &&AssessedRow| {
            row.reasons.contains(&Reason::ShownWorse)
                && row.loss_range().is_some_and(|(least, _)| least <= 0.0)
        };
        let wide = self.assessment.rows.iter().find(spans_zero).map(|row| format!(
            "The interval of {} includes zero because it allows for a gain that these records may have missed. \
             The test of \"worse\" counts the changes that they do show: {} lost, and {} gained.",
            name(&row.metric), grouped(row.lost), grouped(row.gained)
        ));
        let disagreement = self.assessment.disagreement.clone();
        let disagreement = disagreement.filter(|_| explain);
        let ending = overall
            .first()
            .filter(|row| !row.reasons.contains(&Reason::OffPlan))
            .and_then(looks::ending);
        let own =
            disagreement.into_iter().chain(ending).chain(wide).chain(suspect).chain(clustered);
        own.chain(self.notes.iter().cloned()).collect()
    }

    /// How each side answered.
    pub(crate) fn answer_figures(&self) -> Option<String> {
        let answers = self.answers?;
        let both = |figure: fn(&Answers) -> usize| {
            Side::BOTH.map(|side| grouped(figure(&answers[side]))).join(" → ")
        };
        let not_found = answers
            .baseline
            .not_found
            .map(|_| format!("; without an answer {}", both(|it| it.not_found.unwrap_or(0))));
        Some(format!(
            "mean length {} characters; empty {}; cut off {}{}",
            both(|it| it.mean_length),
            both(|it| it.empty),
            both(|it| it.cut_off),
            not_found.unwrap_or_default()
        ))
    }

    /// What the report's signature is, and is not, worth.
    pub(crate) fn standing(&self) -> &'static str {
        match &self.signer {
            Some(_) => {
                "This report is not a receipt. The evidence is whole and signed, but only \
                 `pairproof verify` checks who signed it and replays the comparison."
            }
            None => {
                "This report is not a receipt. The evidence is unsigned, so nobody can verify it."
            }
        }
    }
}

/// A row as one line that needs no table around it.
pub fn row_in_words(row: &AssessedRow) -> String {
    let cells = Cells::of(row);
    let Cells { baseline, subject, change, interval, margin, .. } = &cells;
    let scope =
        [&*row.task, &*row.slice].into_iter().filter(|it| !["default", "overall"].contains(it));
    let scope: String = scope.map(|it| format!(" in {}", name(it))).collect();
    format!(
        "{}{scope}: {baseline} → {subject} on {}, a change of {change} ({} {interval}) against a margin of {margin}; {}",
        name(&row.metric),
        counted(row.count, "record"),
        looks::interval_name([row]),
        cells.outcome()
    )
}

/// Each metric's margin and direction, for a reviewer.
pub fn margins_in_words(rows: &[AssessedRow]) -> Vec<String> {
    let mut margins = Vec::new();
    for row in rows.iter().filter(|row| row.required) {
        let way = match (row.direction_assumed, row.higher_is_better) {
            (true, _) => "move",
            (false, true) => "fall",
            (false, false) => "rise",
        };
        let margin = match row.margin < 0.0 {
            true => {
                format!("{} must gain {}", name(&row.metric), Scale::of(row).amount(row.margin))
            }
            false => {
                format!("{} may {way} by {}", name(&row.metric), Scale::of(row).amount(row.margin))
            }
        };
        margins.extend((!margins.contains(&margin)).then_some(margin));
    }
    margins
}

/// Names the metrics whose scores are another program's word, if there are any.
pub(crate) fn not_recomputed(rows: &[AssessedRow]) -> Option<String> {
    let given = |row: &AssessedRow| match (row.direction_assumed, row.higher_is_better) {
        (true, _) => name(&row.metric),
        (false, true) => format!("{} (higher is better)", name(&row.metric)),
        (false, false) => format!("{} (lower is better)", name(&row.metric)),
    };
    let mut recorded = Vec::new();
    for given in rows.iter().filter(|row| !row.recomputed).map(given) {
        recorded.extend((!recorded.contains(&given)).then_some(given));
    }
    let which = match recorded.len() > 3 && rows.iter().all(|row| !row.recomputed) {
        true => "any of these scores".to_owned(),
        false => format!("the scores of {}", recorded.join(", ")),
    };
    (!recorded.is_empty()).then(|| format!("Pairproof did not recompute {which}."))
}

/// What to know of a distance from the baseline, if any of these rows is one.
pub(crate) fn on_distance(rows: &[AssessedRow]) -> impl Iterator<Item = String> {
    let words = rows.iter().find_map(|row| row.distance);
    words.into_iter().flat_map(|it| it.notes).map(|note| (*note).to_owned())
}

pub(crate) const OPTIONAL_SLICES: &str = "need not pass, but a regression in one counts";

/// How many records went each way.
pub(crate) fn tally(row: &AssessedRow) -> String {
    let unchanged = row.count - row.missing - row.lost - row.gained;
    let [lost, gained, unchanged] = [row.lost, row.gained, unchanged].map(grouped);
    let missing =
        if row.missing > 0 { format!(", {} missing", grouped(row.missing)) } else { String::new() };
    match row.is_distance {
        true => format!("{lost} changed, {unchanged} unchanged{missing}"),
        false => format!("{lost} lost, {gained} gained, {unchanged} unchanged{missing}"),
    }
}

fn sample(row: &AssessedRow) -> String {
    counted(row.units, if row.units < row.count - row.missing { "cluster" } else { "record" })
}

fn probability(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {}", figure(p, 2)) }
}

fn name(text: &str) -> String {
    format!("`{}`", shortened(text, NAME_LENGTH).replace('`', "'"))
}
