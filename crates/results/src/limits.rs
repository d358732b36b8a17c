//! How much worse a recorded metric may get. Nothing is guessed silently.

use pairproof_canon::{Error, Result, bail, ensure, error};
use pairproof_evidence::captured::{Direction, OnError};
use pairproof_evidence::metrics::{USUAL_MARGIN, check_margin, share};
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Column, Meaning, Results};

use crate::columns;
use crate::pairing::Pair;
use crate::scale::holds;
use crate::terms::Terms;

/// The largest plausible margin in points, when the same margin also applies to scores in other units.
const MOST_POINTS: f64 = 5.0;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) direction: Direction,
    pub(crate) is_direction_assumed: bool,
    /// The margin, in the scores' unit.
    pub(crate) margin: f64,
    /// The margin in per cent of the baseline's mean, if it was given that way.
    pub(crate) margin_per_cent: Option<f64>,
    pub(crate) unit: &'static str,
}

/// A metric's limits, if the flags and the scores determine them.
pub(crate) enum Finding {
    Known(Limits),
    /// The scores have no known scale. Holds the error to report if nothing else can be compared.
    UnknownScale(Error),
}

/// One metric's scores on both sides.
pub(crate) struct Scores<'a> {
    columns: Sides<&'a Column>,
    /// Each side's lowest and highest score, if the side has any.
    ranges: Sides<Option<[f64; 2]>>,
    /// Each side's mean over the records that both sides scored.
    means: Sides<f64>,
}

impl<'a> Scores<'a> {
    /// Fails if a score lies outside the stated scale.
    pub(crate) fn new(
        results: Sides<&'a Results>,
        at: Sides<usize>,
        pairs: &[Pair<'_>],
        terms: &Terms<'_>,
    ) -> Result<Self> {
        let columns = Sides::new(|side| &results[side].columns[at[side]]);
        let scale = terms.judging.scale.of(&columns::names(columns.baseline));
        let (mut ranges, mut sums, mut count) =
            (Sides::<Option<[f64; 2]>>::default(), Sides::<f64>::default(), 0.0);
        for pair in pairs {
            let scores = Sides::new(|side| pair[side].numbers(at[side]));
            for (side, score) in Side::BOTH
                .into_iter()
                .flat_map(|side| scores[side].iter().map(move |it| (side, *it)))
            {
                let [low, high] = ranges[side].unwrap_or([score; 2]);
                *ranges.get_mut(side) = Some([low.min(score), high.max(score)]);
                if let Some([low, high]) = scale.filter(|scale| !holds(*scale, score)) {
                    bail!(
                        "{}: {}: `{}` is {score}, which is not from {low} to {high}", results[side].origin, pair[side].place, columns[side].name;
                        hint: "check `--scale`, which takes `NAME=LOW..HIGH` for one metric"
                    );
                }
            }
            if let Some(own) = Sides::new(|side| columns[side].reducer.reduce(&scores[side])).both()
            {
                sums = Sides::new(|side| sums[side] + own[side]);
                count += 1.0;
            }
        }
        let scores = Self { columns, ranges, means: sums.map(|sum| sum / f64::max(count, 1.0)) };
        ensure!(
            terms.input.on_error != OnError::Zero || scores.ends().all(|score| holds([0.0, f64::INFINITY], score)),
            "`--on-error zero` would reward an error, since `{}` has scores below 0", columns.baseline.name;
            hint: "use `--on-error drop`"
        );
        Ok(scores)
    }

    /// Whether a margin for all metrics is far too wide, either in these scores' unit or in points.
    pub(crate) fn mistakes_points(&self, limits: Limits, terms: &Terms<'_>) -> bool {
        let margins = &terms.judging.margin;
        let is_for_all = margins.for_all.is_some()
            && margins.named(&columns::names(self.columns.baseline)).is_none();
        let is_own_unit = limits.unit == "units" && limits.margin_per_cent.is_none();
        let is_wide_here = limits.margin >= (0.1 * self.means.baseline.abs()).max(1.0);
        is_for_all && is_own_unit && (is_wide_here || limits.margin > MOST_POINTS)
    }

    pub(crate) fn has_numbers(&self) -> bool {
        self.ends().next().is_some()
    }

    pub(crate) fn limits(&self, terms: &Terms<'_>) -> Result<Finding> {
        let (column, judging) = (self.columns.baseline, terms.judging);
        let (name, names) = (&column.name, columns::names(column));
        let described = column.described_as.as_ref().unwrap_or(name);
        let meaning = Meaning::of(described);
        let stated = terms.directions.stated(self.columns, &judging.direction)?;
        let direction = stated.or((meaning == Meaning::Merit).then_some(Direction::Higher));
        let is_perplexity = ["ppl", "perplexity"].contains(&&*described.to_lowercase());
        ensure!(
            !is_perplexity || self.ends().all(|score| score != 0.0), "`{name}` is 0 in some row, which no perplexity can be";
            hint: "leave the cell empty for a record without a result"
        );
        let given = judging.margin.of(&names);
        let usual = judging.margin_of(&names);
        let scale = judging.scale.of(&names);
        let outside = self.ends().find(|score| !holds([0.0, 1.0], *score));
        // A cost that happens to lie below 1 is not a share, so a margin in points would be arbitrary.
        let is_small_cost = meaning == Meaning::Cost
            && scale.is_none()
            && outside.is_none()
            && self.ends().any(|score| score.fract() != 0.0);
        let is_relative = meaning == Meaning::Loss || is_small_cost;
        let loss_unit = column.loss_unit.or(is_relative.then_some("units"));

        let (margin, unit) = match (loss_unit, scale, outside) {
            (Some(unit), ..) => {
                let margin = share(check_margin(usual, 1e6)?) * self.means.baseline.abs();
                (format!("{margin:.3e}").parse().unwrap_or(0.0), unit)
            }
            (None, Some([0.0, 1.0]), _) | (None, None, None) => {
                (share(check_margin(usual, 100.0)?), "score")
            }
            (None, Some([low, high]), _) => {
                let margin = given.unwrap_or(share(USUAL_MARGIN * (high - low)));
                (check_margin(margin, high - low)?, "units")
            }
            (None, None, Some(score)) => match self.margin_in_own_unit(score, direction, given) {
                Ok(margin) => (check_margin(margin, f64::MAX)?, "units"),
                Err(error) => return Ok(Finding::UnknownScale(error)),
            },
        };
        // A policy must name a direction, although the verdict will then hold for both.
        let likelier = if meaning.suggests_lower() { Direction::Lower } else { Direction::Higher };
        Ok(Finding::Known(Limits {
            direction: direction.unwrap_or(likelier),
            is_direction_assumed: direction.is_none(),
            margin,
            margin_per_cent: loss_unit.map(|_| usual),
            unit,
        }))
    }

    /// The margin for scores with no known range. `score` is an example outside 0 to 1, for messages.
    fn margin_in_own_unit(
        &self,
        score: f64,
        direction: Option<Direction>,
        given: Option<f64>,
    ) -> Result<f64> {
        let name = &self.columns.baseline.name;
        let start = format!("`{name}` has scores outside 0 to 1, such as {score}");
        let (Some(direction), Some(margin)) = (direction, given) else {
            let (unknown, flags) = match (direction, given) {
                (None, None) => (
                    "neither their direction nor a margin",
                    "`--direction higher` or `lower`, and `--margin` in the scores' own unit",
                ),
                (None, Some(_)) => ("no direction", "`--direction higher` or `lower`"),
                (Some(_), _) => ("no margin", "`--margin` in the scores' own unit"),
            };
            return Err(
                error!("{start}, so {unknown} is known"; hint: "pass {flags}, or their range, as in `--scale 1..5`"),
            );
        };
        // A user who takes these scores for shares gives the margin in points, which would let any loss pass.
        ensure!(
            self.ends().any(|score| score.abs() > margin.min(2.0)),
            "{start}, so `--margin {margin}` is in their own unit, and larger than any of them";
            hint: "write the margin as a difference of scores, such as 0.02"
        );
        let has_both_signs = self.ends().any(|it| it < 0.0) && self.ends().any(|it| it > 0.0);
        ensure!(
            margin < self.means.baseline.abs().max(1.0) || has_both_signs,
            "{start}, so `--margin {margin}` is in their own unit, and as large as the baseline's whole mean";
            hint: "write the margin as a difference of scores; if that is one, state their range with `--scale`"
        );
        let (low, high) = match direction {
            Direction::Higher => (Side::Baseline, Side::Subject),
            Direction::Lower => (Side::Subject, Side::Baseline),
        };
        let is_share =
            self.ranges[low].is_some_and(|[least, most]| least >= 0.0 && most > 0.0 && most <= 1.0);
        ensure!(
            !is_share || self.means[high] <= 2.0,
            "{start}, but the {low}'s are all from 0 to 1, so the sides may be on different scales";
            hint: "write both in one unit; if they are, state their range with `--scale`"
        );
        Ok(margin)
    }

    /// The lowest and the highest score of each side.
    fn ends(&self) -> impl Iterator<Item = f64> {
        [self.ranges.baseline, self.ranges.subject].into_iter().flatten().flatten()
    }
}
