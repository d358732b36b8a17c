//! Percentile intervals from resampled pairs.

use rayon::prelude::*;

use crate::{Bounds, Undefined, finite, mean, sha256_draws, shake256_draws, sum::Terms};

/// How many resamples an interval is read from.
pub const REPLICATES: usize = 2048;

/// The subject's mean over the baseline's.
pub fn ratio(baseline: &[f64], subject: &[f64]) -> Result<f64, Undefined> {
    quotient(mean(baseline)?, mean(subject)?)
}

/// `paired_percentile_bootstrap_sha256_v1` for [`ratio`]. The sides have equal lengths.
pub fn ratio_interval(
    baseline: &[f64],
    subject: &[f64],
    seed: &[u8; 32],
) -> Result<Bounds, Undefined> {
    ratio(baseline, subject)?;
    let count = baseline.len().min(subject.len());
    let (baseline, subject) = (Terms::new(baseline)?, Terms::new(subject)?);
    sha256_interval(count, seed, |indexes| {
        quotient(mean_at(&baseline, indexes)?, mean_at(&subject, indexes)?)
    })
}

/// The mean of subject minus baseline, in percentage points.
pub fn delta_points(baseline: &[f64], subject: &[f64]) -> Result<f64, Undefined> {
    Ok(mean(&differences(baseline, subject))? * 100.0 + 0.0)
}

/// `paired_percentile_bootstrap_sha256_v1` for [`delta_points`].
pub fn delta_points_interval(
    baseline: &[f64],
    subject: &[f64],
    seed: &[u8; 32],
) -> Result<Bounds, Undefined> {
    let differences = differences(baseline, subject);
    let terms = Terms::new(&differences)?;
    sha256_interval(differences.len(), seed, |indexes| Ok(mean_at(&terms, indexes)? * 100.0 + 0.0))
}

/// `paired_mean_shake256_percentile_v1` for the mean of subject minus baseline.
pub fn mean_difference_interval(
    baseline: &[f64],
    subject: &[f64],
    seed: &str,
) -> Result<Bounds, Undefined> {
    let differences = differences(baseline, subject);
    let first = *differences.first().ok_or(Undefined::Empty)?;
    let terms = Terms::new(&differences)?;
    if differences.iter().all(|difference| *difference == first) {
        return Ok(Bounds { lower: first, upper: first });
    }
    resample(differences.len(), 0.025, |replicate, indexes| {
        shake256_draws(seed, replicate, indexes);
        mean_at(&terms, indexes)
    })
}

fn differences(baseline: &[f64], subject: &[f64]) -> Vec<f64> {
    baseline.iter().zip(subject).map(|(old, new)| new - old).collect()
}

fn sha256_interval(
    count: usize,
    seed: &[u8; 32],
    statistic: impl Fn(&[usize]) -> Result<f64, Undefined> + Sync,
) -> Result<Bounds, Undefined> {
    match count {
        0 => Err(Undefined::Empty),
        1 => statistic(&[0]).map(|value| Bounds { lower: value, upper: value }),
        // This method's lower quantile is computed, and is not quite 0.025.
        _ => resample(count, (1.0 - 0.95) / 2.0, |replicate, indexes| {
            sha256_draws(seed, replicate, indexes);
            statistic(indexes)
        }),
    }
}

fn resample(
    count: usize,
    lower_quantile: f64,
    statistic: impl Fn(usize, &mut [usize]) -> Result<f64, Undefined> + Sync,
) -> Result<Bounds, Undefined> {
    let mut values = (0..REPLICATES)
        .into_par_iter()
        .map_init(|| vec![0; count], |indexes, replicate| statistic(replicate, indexes))
        .collect::<Result<Vec<f64>, _>>()?;
    values.sort_by(|left, right| left.partial_cmp(right).unwrap_or(std::cmp::Ordering::Equal));
    let percentile = |quantile: f64| {
        let position = (REPLICATES - 1) as f64 * quantile;
        let (below, above) = (values[position as usize], values[position as usize + 1]);
        finite(below + (above - below) * (position - position.floor()))
    };
    Ok(Bounds { lower: percentile(lower_quantile)?, upper: percentile(0.975)? })
}

fn mean_at(terms: &Terms, indexes: &[usize]) -> Result<f64, Undefined> {
    Ok(terms.sum(indexes.iter().copied())? / indexes.len() as f64)
}

fn quotient(baseline: f64, subject: f64) -> Result<f64, Undefined> {
    if baseline > 0.0 { finite(subject / baseline) } else { Err(Undefined::ZeroBaseline) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_against_itself_has_no_spread() {
        let scores = [0.5, 1.25, 3.0];
        assert_eq!(
            ratio_interval(&scores, &scores, &[0; 32]),
            Ok(Bounds { lower: 1.0, upper: 1.0 })
        );
        let none = Bounds { lower: 0.0, upper: 0.0 };
        assert_eq!(mean_difference_interval(&scores, &scores, "seed"), Ok(none));
    }

    #[test]
    fn one_resample_of_only_zeros_leaves_the_ratio_undefined() {
        let interval = ratio_interval(&[0.0, 1.0], &[1.0, 1.0], &[0; 32]);
        assert_eq!(interval, Err(Undefined::ZeroBaseline));
    }

    #[test]
    fn the_interval_has_the_width_that_theory_gives() {
        // 400 differences of plus or minus 1 have a standard error of 0.05.
        let subject: Vec<f64> = (0..400).map(|index| f64::from(index % 2) * 2.0).collect();
        let bounds = mean_difference_interval(&[1.0; 400], &subject, "seed").unwrap();
        assert!((bounds.lower + 0.098).abs() < 0.01 && (bounds.upper - 0.098).abs() < 0.01);
    }
}
