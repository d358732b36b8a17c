//! The figures of one pair of tensors.

use pairproof_canon::Result;
use pairproof_weights::TensorChange;

use crate::{matrix::Matrix, spectral};

/// How many standard deviations from the mean an outlier lies.
const FAR: f64 = 6.0;

/// Sums over a pair's values. An array has the baseline's, then the subject's.
#[derive(Default)]
pub(crate) struct Sums {
    totals: [f64; 2],
    pub(crate) squares: [f64; 2],
    products: f64,
    /// The sum of the squared differences.
    pub(crate) differences: f64,
}

pub(crate) fn measure(name: &str, pair: &[Matrix<'_>; 2]) -> Result<(TensorChange, Sums)> {
    let (mut change, mut sums) = (TensorChange::default(), Sums::default());
    name.clone_into(&mut change.name);
    change.shape.clone_from(&pair[0].stored.shape);
    change.dtypes = pair.each_ref().map(|matrix| matrix.stored.dtype.clone());
    for (old, new) in pair[0].pieces().zip(pair[1].pieces()) {
        let (old, new) = (old?, new?);
        change.non_finite[0] += old.non_finite.len() as u64;
        change.non_finite[1] += new.non_finite.len() as u64;
        change.changed |= old.non_finite != new.non_finite;
        for (old, new) in old.values.iter().zip(&new.values) {
            let (old, new) = (f64::from(*old), f64::from(*new));
            sums.totals = [sums.totals[0] + old, sums.totals[1] + new];
            sums.squares = [sums.squares[0] + old * old, sums.squares[1] + new * new];
            sums.products += old * new;
            sums.differences += (new - old) * (new - old);
            change.max_error = change.max_error.max((new - old).abs());
        }
    }
    change.changed |= change.max_error > 0.0;
    change.relative_error = relative_error(sums.differences, sums.squares[0]);
    change.cosine = quotient(sums.products, (sums.squares[0] * sums.squares[1]).sqrt())
        .map(|it| it.clamp(-1.0, 1.0));
    change.spectral_norm_ratio = match change.max_error > 0.0 {
        true => quotient(spectral::norm(&pair[1])?, spectral::norm(&pair[0])?),
        false => quotient(sums.squares[1], sums.squares[0]),
    };
    for (side, matrix) in pair.iter().enumerate() {
        change.outliers[side] = outliers(matrix, sums.totals[side], sums.squares[side])?;
    }
    Ok((change, sums))
}

/// The relative error, from sums of squares. Equal tensors have an error of 0, even if they are all zeros.
pub(crate) fn relative_error(differences: f64, weights: f64) -> Option<f64> {
    if differences == 0.0 { Some(0.0) } else { quotient(differences, weights).map(f64::sqrt) }
}

fn outliers(matrix: &Matrix<'_>, total: f64, squares: f64) -> Result<u64> {
    let count = matrix.stored.elements() as f64;
    let mean = total / count;
    // The floor is what rounding can leave of the variance of a constant.
    let reach = FAR * (squares / count - mean * mean).max(mean * mean * 1e-15).sqrt();
    let is_far = |value: &&f32| (f64::from(**value) - mean).abs() > reach;
    matrix.pieces().map(|piece| Ok(piece?.values.iter().filter(is_far).count() as u64)).sum()
}

fn quotient(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}
