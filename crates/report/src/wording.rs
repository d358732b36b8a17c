//! The words and figures that every format shares. Nothing here is escaped yet.

use pairproof_canon::text::counted;
use pairproof_evidence::assessment::{AssessedRow, Verdict};

use crate::Report;

pub(crate) const COLUMNS: [&str; 9] = [
    "metric",
    "slice",
    "records",
    "baseline",
    "subject",
    "change",
    "95% interval",
    "margin",
    "verdict",
];

/// The columns that hold figures.
pub(crate) const FIGURES: std::ops::Range<usize> = 2..8;

impl Report {
    /// The verdict in a sentence.
    pub(crate) fn headline(&self) -> String {
        let rows = &self.assessment.rows;
        let verdict = self.assessment.verdict;
        let Some(row) = rows.iter().find(|row| row.verdict == verdict) else {
            return "The rows do not support the stated decision.".to_owned();
        };
        match verdict {
            Verdict::Pass if rows.len() > 1 => {
                format!("The subject is within the margin in all {} rows.", rows.len())
            }
            _ => explain(row),
        }
    }

    /// What the report's signature is, and is not, worth.
    pub(crate) fn standing(&self) -> String {
        match &self.signer {
            Some(_) => {
                "This report is not a receipt. The evidence is whole and signed, but only \
                        `pairproof verify` checks who signed it and replays the comparison."
            }
            None => {
                "This report is not a receipt. The evidence is unsigned, so nobody can verify it."
            }
        }
        .to_owned()
    }
}

/// One row's verdict in a sentence.
pub(crate) fn explain(row: &AssessedRow) -> String {
    let scale = Scale::of(row);
    let records = counted(row.count, "record");
    let scope = match &*row.slice {
        "overall" => format!("`{}` over {records}", row.metric),
        slice => format!("`{}` over the {records} of `{slice}`", row.metric),
    };
    let margin = scale.amount(row.margin);
    let worst = if row.higher_is_better { row.lower.map(|lower| -lower) } else { row.upper };
    let worst = worst.map(|worst| scale.relative(worst)).filter(|worst| *worst > row.margin);
    let change =
        row.subject_mean.zip(row.baseline_mean).map(|(new, old)| scale.relative(new - old));
    let observed = change.map(|change| if row.higher_is_better { -change } else { change });
    match (row.verdict, worst) {
        (Verdict::Pass, _) => format!("The subject is within the margin of {margin} on {scope}."),
        (Verdict::Regression, Some(worst)) if observed.is_some_and(|loss| loss <= row.margin) => {
            format!(
                "The change on {scope} is within the margin of {margin}, but the records are too few to \
             rule out a loss of {}.",
                scale.amount(worst)
            )
        }
        (Verdict::Regression, Some(worst)) => format!(
            "The subject may be up to {} worse on {scope}, and the margin is {margin}.",
            scale.amount(worst)
        ),
        (Verdict::Regression, None) => {
            format!("A mean is outside the policy's limits on {scope}.")
        }
        _ if row.missing > 0 => {
            format!("There is no result for {} on {scope}.", counted(row.missing, "pair"))
        }
        _ if row.lower.is_none() => format!("The policy asks for more records on {scope}."),
        _ => format!("The interval is wider than the policy allows on {scope}."),
    }
}

/// A row's cells, in the order of [`COLUMNS`].
pub(crate) fn cells(row: &AssessedRow) -> [String; 9] {
    let scale = Scale::of(row);
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "–".to_owned());
    let signed = |change: f64| scale.signed(scale.relative(change));
    [
        row.metric.clone(),
        row.slice.clone(),
        row.count.to_string(),
        or_dash(row.baseline_mean.map(|mean| scale.mean(mean))),
        or_dash(row.subject_mean.map(|mean| scale.mean(mean))),
        or_dash(row.subject_mean.zip(row.baseline_mean).map(|(new, old)| signed(new - old))),
        or_dash(
            row.lower
                .zip(row.upper)
                .map(|(low, high)| format!("{} to {}", signed(low), signed(high))),
        ),
        scale.signed(if row.higher_is_better { -row.margin } else { row.margin }),
        row.verdict.to_string(),
    ]
}

/// How a row's changes read best.
enum Scale<'a> {
    /// Accuracy and the like: per cent, and changes in points.
    Points,
    /// Changes in per cent of the baseline's mean, which this holds.
    Relative(f64),
    /// Anything else, in its own unit.
    Plain(&'a str),
}

impl<'a> Scale<'a> {
    fn of(row: &'a AssessedRow) -> Self {
        let is_share = |mean: Option<f64>| mean.is_none_or(|mean| (0.0..=1.0).contains(&mean));
        if row.relative_margin {
            Self::Relative(row.baseline_mean.unwrap_or(1.0))
        } else if row.unit == "score" && is_share(row.baseline_mean) && is_share(row.subject_mean) {
            Self::Points
        } else {
            Self::Plain(&row.unit)
        }
    }

    /// A change in score units, in the units of the margin.
    fn relative(&self, change: f64) -> f64 {
        if let Self::Relative(baseline) = self { change / baseline } else { change }
    }

    fn mean(&self, mean: f64) -> String {
        if let Self::Points = self { format!("{:.1}%", mean * 100.0) } else { figure(mean, 4) }
    }

    fn amount(&self, change: f64) -> String {
        match self {
            Self::Points if change == 0.01 => "1 point".to_owned(),
            Self::Points => format!("{} points", figure(change * 100.0, 3)),
            Self::Relative(_) => format!("{}%", figure(change * 100.0, 3)),
            Self::Plain(unit) => format!("{} {unit}", figure(change, 3)),
        }
    }

    fn signed(&self, change: f64) -> String {
        let sign = if change > 0.0 { "+" } else { "" };
        match self {
            Self::Points => format!("{sign}{} pt", figure(change * 100.0, 3)),
            Self::Relative(_) => format!("{sign}{}%", figure(change * 100.0, 3)),
            Self::Plain(_) => format!("{sign}{}", figure(change, 3)),
        }
    }
}

/// A number to so many significant digits, without trailing zeros.
fn figure(value: f64, digits: usize) -> String {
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
