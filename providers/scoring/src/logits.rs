//! What a row of logits says: a token's log-probability, or the likeliest token.

use pulp::{Arch, Simd, WithSimd};

/// The logits whose masses are estimated together.
pub(crate) const BLOCK: usize = 64;
/// Many times the relative error of [`estimate_exp`] and of the C library's `exp` together.
const DOUBT: f64 = 1.0 / (1_u64 << 48) as f64;

/// Log-softmax in f64, with the bits of a plain loop over the C library's `exp`.
///
/// A plain loop would take a tenth of all scoring. Adding a term rounds nearly all of its last digits
/// away, so an estimate will do wherever the total comes out the same at both ends of its error.
pub(crate) struct Softmax<'a> {
    logits: &'a [f32],
    highest: f64,
    log_total: f64,
}

impl<'a> Softmax<'a> {
    pub(crate) fn of(logits: &'a [f32]) -> Self {
        let (total, highest) = Arch::new().dispatch(Total(logits));
        Self { logits, highest, log_total: total.ln() }
    }

    pub(crate) fn log_probability(&self, token: u32) -> Option<f64> {
        let logit = f64::from(*self.logits.get(token as usize)?);
        Some(logit - self.highest - self.log_total).filter(|it| it.is_finite())
    }
}

/// The log-softmax of a single token.
pub(crate) fn log_probability(logits: &[f32], token: u32) -> Option<f64> {
    Softmax::of(logits).log_probability(token)
}

/// The first of the highest logits, as PyTorch's `argmax` chooses.
pub(crate) fn most_likely(logits: &[f32]) -> Option<u32> {
    let finite = logits.iter().fold(true, |all, logit| all & logit.is_finite());
    let highest = highest(logits);
    logits.iter().position(|logit| *logit == highest).filter(|_| finite).map(|at| at as u32)
}

/// The sum of `exp(logit - highest)`, and the highest logit. Compiled for each kind of SIMD.
struct Total<'a>(&'a [f32]);

impl WithSimd for Total<'_> {
    type Output = (f64, f64);

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> (f64, f64) {
        let (highest, mut total) = (f64::from(highest(self.0)), 0.0);
        for logits in self.0.chunks(BLOCK) {
            let estimates = estimate_masses(logits, highest);
            total = at_once(total, &estimates)
                .unwrap_or_else(|| one_by_one(total, &estimates, logits, highest));
        }
        (total, highest)
    }
}

/// The total after these terms, if each is sure to round one way and the total keeps its exponent. Each
/// addition then rounds its term to the same grid, and those add up exactly in any order.
#[inline(always)]
fn at_once(total: f64, estimates: &[f64; BLOCK]) -> Option<f64> {
    let [mut least, mut most] = [[0.0; 8]; 2];
    for eight in estimates.as_chunks::<8>().0 {
        for ((least, most), estimate) in least.iter_mut().zip(&mut most).zip(eight) {
            let (low, high) = bounds(*estimate);
            *least += (total + low) - total;
            *most += (total + high) - total;
        }
    }
    let after = total + most.iter().sum::<f64>();
    let exponent = |number: f64| number.to_bits() >> 52;
    let is_sure = least.iter().zip(&most).fold(true, |all, (least, most)| all & (least == most));
    (is_sure && exponent(after) == exponent(total)).then_some(after)
}

#[cold]
fn one_by_one(total: f64, estimates: &[f64], logits: &[f32], highest: f64) -> f64 {
    estimates.iter().zip(logits).fold(total, |total, (estimate, logit)| {
        let (low, high) = bounds(*estimate);
        if total + low == total + high {
            total + low
        } else {
            total + (f64::from(*logit) - highest).exp()
        }
    })
}

/// Sixteen running maxima, so that the compiler can use SIMD.
#[inline(always)]
pub(crate) fn highest(logits: &[f32]) -> f32 {
    let (mut maxima, (chunks, rest)) = ([f32::MIN; 16], logits.as_chunks::<16>());
    for chunk in chunks {
        for (maximum, logit) in maxima.iter_mut().zip(chunk) {
            *maximum = if logit > maximum { *logit } else { *maximum };
        }
    }
    maxima.iter().chain(rest).copied().fold(f32::MIN, f32::max)
}

/// Lower and upper bounds on a term. An estimate of 0 stands for anything under `e^-700`.
#[inline(always)]
fn bounds(estimate: f64) -> (f64, f64) {
    (estimate * (1.0 - DOUBT), estimate * (1.0 + DOUBT) + 1e-300)
}

/// Estimates `exp(logit - highest)` for up to a block of logits. Gives 0 below -700, and past the end.
#[inline(always)]
pub(crate) fn estimate_masses(logits: &[f32], highest: f64) -> [f64; BLOCK] {
    let mut masses = [f64::NEG_INFINITY; BLOCK];
    for (mass, logit) in masses.iter_mut().zip(logits) {
        *mass = f64::from(*logit) - highest;
    }
    for below in masses.as_chunks_mut::<32>().0 {
        let estimates = estimate_exp(below);
        for (below, estimate) in below.iter_mut().zip(estimates) {
            *below = if *below < -700.0 { 0.0 } else { estimate };
        }
    }
    masses
}

/// `e^x` from -700 to 0, without a branch or a call. Each step waits for the one before it, so it is
/// taken for many numbers at once.
#[inline(always)]
fn estimate_exp<const COUNT: usize>(x: &[f64; COUNT]) -> [f64; COUNT] {
    // Adding 1.5 * 2^52 rounds to an integer, which then stands in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    // ln 2 in two parts, the first so short that multiplying it by that integer is exact.
    const LN_2: [f64; 2] = [2_977_044_471.0 / (1_u64 << 32) as f64, 1.908_214_929_270_587_7e-10];
    const TAYLOR: [f64; 13] = {
        let (mut terms, mut power) = ([1.0; 13], 1);
        while power < 13 {
            terms[12 - power] = terms[13 - power] / power as f64;
            power += 1;
        }
        terms
    };
    let [mut rests, mut powers] = [[0.0; COUNT]; 2];
    for ((rest, power), x) in rests.iter_mut().zip(&mut powers).zip(x) {
        let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
        let twos = shifted - ROUNDER;
        *rest = x - twos * LN_2[0] - twos * LN_2[1];
        *power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    }
    let mut series = [TAYLOR[0]; COUNT];
    for term in &TAYLOR[1..] {
        series.iter_mut().zip(&rests).for_each(|(sum, rest)| *sum = *sum * rest + term);
    }
    series.iter_mut().zip(powers).for_each(|(sum, power)| *sum *= power);
    series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_well_within_its_doubt() {
        for x in (0..700_000).map(|step| f64::from(step) / -1000.0) {
            assert!((estimate_exp(&[x])[0] / x.exp() - 1.0).abs() < DOUBT / 4.0, "{x}");
        }
    }

    #[test]
    fn a_log_probability_has_the_bits_of_the_plain_loop() {
        for (row, spread) in (0..200).zip([0.1, 5.0, 30.0, 2000.0].into_iter().cycle()) {
            let logit = |at: usize| ((at * at + row) as f32).sin() * spread;
            let mut logits = Vec::from_iter((0..3000 + row).map(logit));
            logits[row + 1] = f32::NEG_INFINITY;
            let highest = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
            let total: f64 = logits.iter().map(|logit| (f64::from(*logit) - highest).exp()).sum();
            assert_eq!(
                log_probability(&logits, 0),
                Some(f64::from(logits[0]) - highest - total.ln())
            );
        }
        for broken in [f32::NAN, f32::INFINITY] {
            assert_eq!(
                (log_probability(&[0.0, broken], 0), most_likely(&[0.0, broken])),
                (None, None)
            );
        }
    }
}
