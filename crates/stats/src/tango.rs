//! Tango's score interval for the difference of two paired proportions.

use crate::{Bounds, Level, normal::last_where};

/// The continuity correction, in counts, that keeps the rate of false passes under 2.5%.
pub const CORRECTION: f64 = 0.5;

/// The interval of `(first - second) / count`, where `first` and `second` count the pairs in which only
/// that side is right. Counts may be fractions, as they are in a plan.
pub fn tango(first: f64, second: f64, count: f64, correction: f64, level: Level) -> Bounds {
    let upper = |first: f64, second: f64| {
        let is_within = |it| is_within(first, second, count, correction, level, it);
        last_where((first - second) / count, 1.0, is_within)
    };
    Bounds { lower: -upper(second, first), upper: upper(first, second) }
}

/// Whether a difference is no higher than the interval's upper end.
pub(crate) fn is_within(
    first: f64,
    second: f64,
    count: f64,
    correction: f64,
    level: Level,
    difference: f64,
) -> bool {
    // The likeliest rate of `second`, given this difference, is the root of a quadratic.
    let spread = difference * (1.0 - difference);
    let linear = (2.0 * count - first + second) * difference - first - second;
    let root = (linear * linear + 8.0 * count * second * spread).max(0.0).sqrt();
    let variance = count * ((root - linear) / (2.0 * count) + spread);
    count * difference - (first - second) - correction <= level.z * variance.max(0.0).sqrt()
}
