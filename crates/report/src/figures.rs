//! Numbers as people read them.

use pairproof_canon::text::{grouped, shortened};
use pairproof_evidence::assessment::{AssessedRow, Reason};
use pairproof_evidence::differences::CauseKind;
use serde::Serialize;

/// The longest name of a metric or slice that is shown whole.
pub(crate) const NAME_LENGTH: usize = 60;

/// A row's figures as text. Nothing is escaped yet.
#[derive(Serialize)]
pub(crate) struct Cells {
    pub(crate) metric: String,
    pub(crate) slice: String,
    pub(crate) records: String,
    pub(crate) baseline: String,
    pub(crate) subject: String,
    pub(crate) change: String,
    pub(crate) interval: String,
    pub(crate) margin: String,
    pub(crate) lost: String,
    pub(crate) gained: String,
    pub(crate) verdict: String,
    /// Why it did not pass or that it is better, in a few words. It is empty where the figures say so themselves.
    pub(crate) why: &'static str,
}

impl Cells {
    pub(crate) fn of(row: &AssessedRow) -> Self {
        let scale = Scale::of(row);
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "–".to_owned());
        let interval = shown_range(row).map(|(least, most)| {
            let (low, high) = if row.higher_is_better { (most, least) } else { (least, most) };
            format!("{} to {}", scale.change(low).trim_end_matches(" pt"), scale.change(high))
        });
        Self {
            metric: shortened(&row.metric, NAME_LENGTH).into_owned(),
            slice: shortened(row.scope(), NAME_LENGTH).into_owned(),
            records: grouped(row.count),
            baseline: or_dash(row.baseline_mean.map(|mean| scale.mean(mean))),
            subject: or_dash(row.subject_mean.map(|mean| scale.mean(mean))),
            change: or_dash(row.loss().map(|loss| scale.change(loss))),
            interval: or_dash(interval),
            margin: scale.change(row.margin),
            lost: grouped(row.lost),
            gained: grouped(row.gained),
            verdict: row.verdict.to_string(),
            why: why(row),
        }
    }

    /// The verdict, and why it is no pass.
    pub(crate) fn outcome(&self) -> String {
        if self.why.is_empty() {
            self.verdict.clone()
        } else {
            format!("{}: {}", self.verdict, self.why)
        }
    }
}

/// A row's interval, unless it rests on one unit, which says nothing of the spread.
pub(crate) fn shown_range(row: &AssessedRow) -> Option<(f64, f64)> {
    row.loss_range().filter(|_| row.units > 1)
}

/// Whether a row shows a clear gain. Losing less in a long text than on short ones is none.
pub(crate) fn is_better(row: &AssessedRow) -> bool {
    let can_gain = !row.direction_assumed && row.check.is_none_or(|it| it == CauseKind::Weights);
    can_gain && row.loss_range().is_some_and(|(_, most)| most < 0.0)
}

fn why(row: &AssessedRow) -> &'static str {
    match row.reasons.first() {
        None if is_better(row) => "better",
        None | Some(Reason::ShownWorse) => "",
        Some(Reason::Fault) => "a fault",
        Some(Reason::SubjectTooLow) => "under the minimum",
        Some(Reason::SubjectTooHigh) => "over the maximum",
        Some(Reason::BaselineTooLow) => "the baseline is under the minimum",
        Some(Reason::MissingPairs) => "results are missing",
        Some(Reason::NoEstimate) => "no interval",
        Some(Reason::NothingToLose) => "no loss could show",
        Some(Reason::OffPlan) => "not as planned",
        Some(Reason::Difference) => "the sides differ",
        Some(Reason::Misread) => "answers may be misread",
        Some(Reason::BlindJudge) => "the judge failed its controls",
        Some(Reason::UnknownDirection) => "no direction",
        Some(Reason::ScoredDifferently) => "scored differently",
        Some(Reason::EmptyAnswers) => "empty answers",
        Some(Reason::TotalFell) => "another total fell",
        Some(Reason::NotShownWorse) if row.reasons.contains(&Reason::SuspectSlice) => {
            "blocks a pass"
        }
        Some(Reason::NotShownWorse) => "could be chance",
        Some(Reason::NotRuledOut) => "a loss is not ruled out",
        Some(Reason::TooFewToResample | Reason::TooFewForPolicy) => "too few records",
        Some(Reason::TooWideForPolicy) => "too wide for the policy",
        Some(_) => "by the signed decision",
    }
}

/// How a row's figures read best.
pub(crate) struct Scale<'a> {
    row: &'a AssessedRow,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Accuracy and the like: per cent, and changes in points.
    Points,
    /// Changes in per cent of the baseline's mean.
    Relative,
    /// Anything else, in its own unit.
    Plain,
}

impl<'a> Scale<'a> {
    pub(crate) fn of(row: &'a AssessedRow) -> Self {
        let kind = match row {
            AssessedRow { relative_margin: true, .. } => Kind::Relative,
            AssessedRow { bounded: true, .. } if row.unit == "score" => Kind::Points,
            _ => Kind::Plain,
        };
        Self { row, kind }
    }

    pub(crate) fn mean(&self, mean: f64) -> String {
        if self.kind == Kind::Points { format!("{:.1}%", mean * 100.0) } else { figure(mean, 4) }
    }

    /// The size of a loss or gain, for a sentence.
    pub(crate) fn amount(&self, loss: f64) -> String {
        match (self.kind, self.number(loss)) {
            (Kind::Points, number) if number == "1" => "1 point".to_owned(),
            (Kind::Points, number) => format!("{number} points"),
            (Kind::Relative, number) => format!("{number}%"),
            (Kind::Plain, _)
                if let Some(per_cent) =
                    self.row.margin_per_cent.filter(|it| *it > 0.0 && self.row.margin > 0.0) =>
            {
                format!("{}%", figure(loss.abs() / self.row.margin * per_cent, 3))
            }
            (Kind::Plain, number) if let Some(words) = self.row.distance => {
                format!("{number} {}", words.unit)
            }
            (Kind::Plain, number) if self.row.unit == "score" => number,
            (Kind::Plain, number) if number == "1" && self.row.unit == "units" => {
                "1 unit".to_owned()
            }
            (Kind::Plain, number) => format!("{number} {}", shortened(&self.row.unit, NAME_LENGTH)),
        }
    }

    /// A loss as the change in score that it is, for a table.
    pub(crate) fn change(&self, loss: f64) -> String {
        let sign = match if self.row.higher_is_better { -loss } else { loss } {
            0.0 => "",
            ..0.0 => "-",
            _ if self.row.is_distance => "",
            _ => "+",
        };
        let unit = match self.kind {
            Kind::Points => " pt",
            Kind::Relative => "%",
            Kind::Plain => "",
        };
        format!("{sign}{}{unit}", self.number(loss))
    }

    /// With as many digits as it takes to tell it from the margin.
    fn number(&self, loss: f64) -> String {
        let factor = if self.kind == Kind::Plain { 1.0 } else { 100.0 };
        let shown = |loss: f64, digits| figure(loss.abs() * factor, digits);
        let digits = (3..7).find(|digits| shown(loss, *digits) != shown(self.row.margin, *digits));
        shown(loss, digits.unwrap_or(6))
    }
}

/// A number to so many significant digits, without trailing zeros.
pub fn figure(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_keep_their_significant_digits() {
        let shown = [2.0000000000000018, -0.012345, 123456.0, -0.0, 1.5e300, 3e-9]
            .map(|it| super::figure(it, 3));
        assert_eq!(shown, ["2", "-0.0123", "123000", "0", "1.5e300", "3e-9"]);
    }
}
