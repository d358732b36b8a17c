//! The normal distribution, from portable functions so that every platform gets the same bits.

/// The probability above `z`.
pub(crate) fn tail(z: f64) -> f64 {
    libm::erfc(z / std::f64::consts::SQRT_2) / 2.0
}

/// The quantile that leaves `probability` above it.
pub(crate) fn quantile(probability: f64) -> f64 {
    last_where(-40.0, 40.0, |z| tail(z) >= probability)
}

/// Where a condition that holds at `low` stops holding, by bisection.
pub(crate) fn last_where(low: f64, high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    bisect(60, low, high, holds)
}

/// Like [`last_where`], with only `bits` halvings.
pub(crate) fn bisect(bits: u32, mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..bits {
        let middle = low.midpoint(high);
        *if holds(middle) { &mut low } else { &mut high } = middle;
    }
    high
}
