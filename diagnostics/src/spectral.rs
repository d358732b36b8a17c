//! A matrix's largest singular value, by Lanczos iteration on its Gram matrix. Each step reads the
//! matrix once, and only three vectors are kept: the largest eigenvalue needs no reorthogonalizing.

use pairproof_canon::Result;
use rayon::prelude::*;

use crate::matrix::Matrix;

const MOST_STEPS: usize = 300;
/// The iteration has converged once this many steps together raise the estimate by less than `TOLERANCE`.
const PATIENCE: usize = 3;
const TOLERANCE: f64 = 1e-9;
/// About how many values one thread takes at a time. A constant size fixes the order of each sum.
const SHARE: usize = 1 << 16;

pub(crate) fn norm(matrix: &Matrix<'_>) -> Result<f64> {
    let columns = matrix.stored.columns();
    // A fixed start with no pattern that weights could share.
    let mut current: Vec<f64> = (1..=columns as u64)
        .map(|at| {
            (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / 2e15 - 2.0
        })
        .collect();
    let (mut previous, mut length) = (vec![0.0; columns], dot(&current, &current).sqrt());
    let (mut diagonal, mut beside, mut estimates) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        current.iter_mut().for_each(|value| *value /= length);
        let mut next = gram_product(matrix, &current)?;
        let (along, back) = (dot(&next, &current), beside.last().copied().unwrap_or(0.0));
        for ((next, current), previous) in next.iter_mut().zip(&current).zip(&previous) {
            *next -= along * current + back * previous;
        }
        diagonal.push(along);
        let estimate = largest_eigenvalue(&diagonal, &beside);
        length = dot(&next, &next).sqrt();
        let is_still = estimates
            .iter()
            .nth_back(PATIENCE - 1)
            .is_some_and(|earlier| estimate - earlier <= TOLERANCE * estimate);
        if is_still || length <= TOLERANCE * estimate || diagonal.len() == MOST_STEPS {
            return Ok(estimate.sqrt());
        }
        estimates.push(estimate);
        beside.push(length);
        (previous, current) = (current, next);
    }
}

/// The matrix's transpose, times the matrix, times the vector.
fn gram_product(matrix: &Matrix<'_>, vector: &[f64]) -> Result<Vec<f64>> {
    let (columns, simd) = (vector.len(), pulp::Arch::new());
    let mut total = vec![0.0; columns];
    for piece in matrix.pieces() {
        let piece = piece?;
        let shares = piece.values.par_chunks(SHARE.next_multiple_of(columns));
        let parts: Vec<Vec<f64>> =
            shares.map(|rows| simd.dispatch(Rows { rows, vector })).collect();
        parts
            .iter()
            .for_each(|part| total.iter_mut().zip(part).for_each(|(total, part)| *total += part));
    }
    Ok(total)
}

/// One thread's share of `gram_product`, compiled for each kind of SIMD.
struct Rows<'a> {
    rows: &'a [f32],
    vector: &'a [f64],
}

impl pulp::WithSimd for Rows<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Vec<f64> {
        let mut part = vec![0.0; self.vector.len()];
        for row in self.rows.chunks(self.vector.len()) {
            let weight = dot(row, self.vector);
            for (part, value) in part.iter_mut().zip(row) {
                *part += weight * f64::from(*value);
            }
        }
        part
    }
}

/// A dot product in 16 lanes, so that it can be vectorized without changing the order of its sums.
#[inline(always)]
fn dot<T: Copy + Into<f64>>(left: &[T], right: &[f64]) -> f64 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..16 {
            lanes[lane] += left[lane].into() * right[lane];
        }
    }
    lanes.iter().sum::<f64>()
        + left_rest.iter().zip(right_rest).map(|(a, b)| (*a).into() * b).sum::<f64>()
}

/// The largest eigenvalue of a tridiagonal matrix with no negative eigenvalue, by bisection.
fn largest_eigenvalue(diagonal: &[f64], beside: &[f64]) -> f64 {
    // A value is above every eigenvalue if it, less the matrix, has only positive pivots.
    let is_above = |value: f64| {
        let mut entries = diagonal.iter().zip([0.0].iter().chain(beside));
        let pivot = |pivot: f64, (entry, beside): (&f64, &f64)| {
            Some(value - entry - beside * beside / pivot).filter(|it| *it > 0.0)
        };
        entries.try_fold(1.0, pivot).is_some()
    };
    let (mut low, mut high) = (0.0, 2.0 * diagonal.iter().sum::<f64>().max(0.0));
    for _ in 0..70 {
        let middle = f64::midpoint(low, high);
        *if is_above(middle) { &mut high } else { &mut low } = middle;
    }
    high
}

#[cfg(test)]
mod tests {
    /// The matrix with 2 on its diagonal and 1 beside it has the eigenvalues 2 + 2 cos(kπ / (n + 1)).
    #[test]
    fn the_largest_eigenvalue_of_a_known_matrix() {
        let expected = 2.0 + 2.0 * (std::f64::consts::PI / 10.0).cos();
        assert!((super::largest_eigenvalue(&[2.0; 9], &[1.0; 8]) - expected).abs() < 1e-14);
        assert_eq!(super::largest_eigenvalue(&[0.0], &[]), 0.0);
    }
}
