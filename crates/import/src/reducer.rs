//! How the repeats of an item become one score.

use std::fmt;

/// A way to combine repeats. A repeat counts as right if it scores 1 or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reducer {
    /// The mean score.
    #[default]
    Mean,
    /// The highest score.
    Max,
    /// The lowest score.
    Min,
    /// The median score.
    Median,
    /// The commonest score, or the first of a tie.
    Mode,
    /// The score that more than half of the repeats have.
    Majority,
    /// 1 if at least this many repeats are right, and otherwise 0.
    AtLeast(usize),
    /// The chance that at least one of k drawn repeats is right.
    PassAt(usize),
    /// The chance that all of k drawn repeats are right.
    PassAll(usize),
}

impl Reducer {
    /// The reducer that Inspect calls by this name, such as `pass_at_4`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let count = name.rsplit_once('_').and_then(|(_, count)| count.parse().ok()).unwrap_or(0);
        let plain = [Self::Mean, Self::Max, Self::Min, Self::Median, Self::Mode, Self::Majority];
        let counted = [Self::AtLeast(count), Self::PassAt(count), Self::PassAll(count)];
        plain.into_iter().chain(counted).find(|reducer| reducer.to_string() == name)
    }

    /// Whether more repeats would raise or lower the result, and not only steady it.
    pub(crate) fn depends_on_count(self) -> bool {
        !matches!(self, Self::Mean | Self::PassAt(_) | Self::PassAll(_))
    }

    /// The score of these repeats, unless they are too few or do not agree enough to give one.
    pub fn reduce(self, scores: &[f64]) -> Option<f64> {
        let mut sorted = scores.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (count, lowest, highest) = (scores.len(), *sorted.first()?, *sorted.last()?);
        let right = scores.iter().filter(|score| **score >= 1.0).count();
        let votes = |score: f64| {
            sorted.partition_point(|it| *it <= score) - sorted.partition_point(|it| *it < score)
        };
        // The chance that `draws` repeats, drawn without replacement, are all among `some`.
        let all_among = |some: usize, draws: usize| {
            let share = |drawn| some.saturating_sub(drawn) as f64 / (count - drawn) as f64;
            (draws <= count).then(|| (0..draws).map(share).product::<f64>())
        };
        match self {
            Self::Mean if lowest == highest => Some(lowest),
            Self::Mean => rounded(sorted.iter().sum::<f64>() / count as f64),
            Self::Max => Some(highest),
            Self::Min => Some(lowest),
            Self::Median => Self::Mean.reduce(&sorted[(count - 1) / 2..=count / 2]),
            Self::Mode => scores.iter().rev().copied().max_by_key(|score| votes(*score)),
            Self::Majority => scores.iter().copied().find(|score| 2 * votes(*score) > count),
            Self::AtLeast(least) => Some(f64::from(right >= least)),
            Self::PassAt(draws) => rounded(1.0 - all_among(count - right, draws)?),
            Self::PassAll(draws) => rounded(all_among(right, draws)?),
        }
    }
}

/// Rounds to 13 digits, so that float noise cannot make the mean of 0.2 and 0.4 better than 0.3.
fn rounded(score: f64) -> Option<f64> {
    format!("{score:.12e}").parse().ok()
}

impl fmt::Display for Reducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean => f.write_str("mean"),
            Self::Max => f.write_str("max"),
            Self::Min => f.write_str("min"),
            Self::Median => f.write_str("median"),
            Self::Mode => f.write_str("mode"),
            Self::Majority => f.write_str("majority"),
            Self::AtLeast(count) => write!(f, "at_least_{count}"),
            Self::PassAt(count) => write!(f, "pass_at_{count}"),
            Self::PassAll(count) => write!(f, "pass_k_{count}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Reducer;

    #[test]
    fn each_reducer_gives_what_inspect_defines() {
        let scores = [0.5, 1.0, 0.0, 1.0, 0.5];
        for (name, expected) in [
            ("mean", Some(0.6)),
            ("max", Some(1.0)),
            ("min", Some(0.0)),
            ("median", Some(0.5)),
            ("mode", Some(0.5)),
            ("majority", None),
            ("at_least_2", Some(1.0)),
            ("at_least_3", Some(0.0)),
            // Of the ten pairs, three have no right repeat and one has two.
            ("pass_at_2", Some(0.7)),
            ("pass_k_2", Some(0.1)),
            ("pass_at_6", None),
        ] {
            assert_eq!(Reducer::named(name).unwrap().reduce(&scores), expected, "{name}");
        }
        assert_eq!(Reducer::named("my_own_2"), None);
    }
}
