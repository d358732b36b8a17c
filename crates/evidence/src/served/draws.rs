//! Whether a server's tokens follow the probabilities that it reports.

use pairproof_canon::json;
use pairproof_canon::text::{counted, grouped};
use serde::{Deserialize, Serialize};

use crate::captured::Record;

/// The logarithm of the odds against a false alarm in one direction of one tally: 100,000 to 1.
const LOG_ODDS: f64 = 11.5;
/// The share of a tally's variance that is no fault. Some servers list no end token, or no part of a character.
const SLACK: f64 = 0.05;
/// How many greedy steps must miss the likeliest token, and which share of them.
const MISSES: (u64, f64) = (5, 0.005);

/// Tallies of one or more answers' steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draws {
    /// The steps that were to be sampled.
    pub sampled: u64,
    /// Of those, the steps that took the likeliest token.
    pub likeliest: Tally,
    /// Those that took a listed token which the prompt or the answer already had.
    pub repeated: Tally,
    /// Those that took none of the listed tokens.
    pub unlisted: Tally,
    /// The steps that were to be greedy.
    pub greedy: u64,
    /// Of those, the steps that took a token which is clearly not the likeliest.
    pub missed: u64,
}

/// A count beside what chance would give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// How often something happened.
    pub seen: f64,
    /// How often it should have.
    pub expected: f64,
    /// The variance of that.
    pub variance: f64,
}

/// A way in which tokens do not follow their probabilities.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Habit {
    /// Unlikely tokens come too seldom.
    Narrows,
    /// Likely tokens come too seldom.
    Penalizes,
}

impl Tally {
    /// Counts a step at which the event had this probability.
    pub fn count(&mut self, has_happened: bool, probability: f64) {
        let expected = probability.clamp(0.0, 1.0);
        let variance = expected * (1.0 - expected);
        *self = self.plus(Self { seen: has_happened.into(), expected, variance });
    }

    fn plus(self, other: Self) -> Self {
        Self {
            seen: self.seen + other.seen,
            expected: self.expected + other.expected,
            variance: self.variance + other.variance,
        }
    }

    /// 1 or -1 if the event came more or less often than chance allows, by Freedman's inequality, and else 0.
    fn departure(self) -> f64 {
        let (Self { seen, expected, variance }, third) = (self, LOG_ODDS / 3.0);
        let bound = third + (third * third + 2.0 * LOG_ODDS * variance).sqrt() + SLACK * variance;
        if (seen - expected).abs() > bound { (seen - expected).signum() } else { 0.0 }
    }
}

impl Draws {
    /// The key of a record's context that holds its tallies.
    pub const KEY: &str = "draws";

    pub(super) fn of(record: &Record) -> Self {
        json::convert(&record.context.get(Self::KEY)).unwrap_or_default()
    }

    pub(super) fn total(all: impl Iterator<Item = Self>) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            sampled: sum.sampled.saturating_add(more.sampled),
            likeliest: sum.likeliest.plus(more.likeliest),
            repeated: sum.repeated.plus(more.repeated),
            unlisted: sum.unlisted.plus(more.unlisted),
            greedy: sum.greedy.saturating_add(more.greedy),
            missed: sum.missed.saturating_add(more.missed),
        })
    }

    /// Each habit that the tallies show, with a sentence that shows it.
    pub(super) fn habits(&self) -> Vec<(Habit, String)> {
        let sampled = counted(self.sampled as usize, "sampled token");
        let said = |Tally { seen, expected, .. }, what: &str| {
            format!(
                "Of {sampled}, {seen:.0} were {what}, where its probabilities call for {expected:.0}."
            )
        };
        let mut habits = Vec::new();
        if self.missed >= MISSES.0 && self.missed as f64 > MISSES.1 * self.greedy as f64 {
            let (missed, all) =
                (grouped(self.missed as usize), counted(self.greedy as usize, "token"));
            habits.push((
                Habit::Penalizes,
                format!("At temperature 0, {missed} of {all} were not the likeliest."),
            ));
        }
        for (tally, narrowing, what) in [
            (self.repeated, 1.0, "repeats of earlier ones"),
            (self.likeliest, 1.0, "the likeliest"),
            (self.unlisted, -1.0, "too unlikely to be listed"),
        ] {
            let habit =
                if tally.departure() == narrowing { Habit::Narrows } else { Habit::Penalizes };
            habits.extend((tally.departure() != 0.0).then(|| (habit, said(tally, what))));
        }
        habits
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn fair_draws_raise_no_alarm_and_those_of_another_temperature_do() {
        let mut random = rand::rngs::StdRng::seed_from_u64(1);
        let mut alarms = |power: f64| {
            let run = |_: &usize| {
                let mut tally = Tally::default();
                for _ in 0..3000 {
                    let chance: f64 = random.random_range(0.5..1.0);
                    let [own, other] = [chance, 1.0 - chance].map(|it| it.powf(power));
                    tally.count(random.random_bool(own / (own + other)), chance);
                }
                tally.departure() != 0.0
            };
            (0..200).filter(run).count()
        };
        assert_eq!([alarms(1.0), alarms(1.0 / 0.6), alarms(1.0 / 1.6)], [0, 200, 200]);
    }
}
