//! What a row of logits says: a token's log-probability, or the likeliest token.

use pulp::{Arch, Simd, WithSimd};

/// Many times the relative error of [`estimate_exp`] and of the C library's `exp` together.
const DOUBT: f64 = 1.0 / (1_u64 << 48) as f64;

/// Log-softmax in f64, with the bits of a plain loop over the C library's `exp`.
///
/// That loop would take a tenth of all scoring. Adding a term rounds nearly all of its last digits
/// away, so an estimate will do wherever the total comes out the same at both ends of its error.
pub(crate) fn log_probability(logits: &[f32], token: u32) -> Option<f64> {
    let (total, highest) = Arch::new().dispatch(Total(logits));
    Some(f64::from(*logits.get(token as usize)?) - highest - total.ln()).filter(|it| it.is_finite())
}

/// The first of the highest logits, as PyTorch's `argmax` chooses.
pub(crate) fn most_likely(logits: &[f32]) -> Option<u32> {
    let finite = logits.iter().fold(true, |all, logit| all & logit.is_finite());
    let highest = highest(logits);
    logits.iter().position(|logit| *logit == highest).filter(|_| finite).map(|at| at as u32)
}

/// The sum of each logit's `exp` once the highest is taken off, and that one; compiled for each kind of SIMD.
struct Total<'a>(&'a [f32]);

impl WithSimd for Total<'_> {
    type Output = (f64, f64);

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> (f64, f64) {
        let (highest, mut total) = (f64::from(highest(self.0)), 0.0);
        let [mut lows, mut highs] = [[0.0; 64]; 2];
        for logits in self.0.chunks(64) {
            for ((low, high), logit) in lows.iter_mut().zip(&mut highs).zip(logits) {
                (*low, *high) = exp_bounds(f64::from(*logit) - highest);
            }
            let (mut least, mut most) = (total, total);
            for (low, high) in lows.iter().zip(&highs).take(logits.len()) {
                (least, most) = (least + low, most + high);
            }
            total = if least == most { least } else { exactly(total, logits, highest) };
        }
        (total, highest)
    }
}

#[cold]
fn exactly(total: f64, logits: &[f32], highest: f64) -> f64 {
    logits.iter().fold(total, |total, logit| total + (f64::from(*logit) - highest).exp())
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

/// Two numbers that `e^x` lies between, for `x <= 0`.
#[inline(always)]
fn exp_bounds(x: f64) -> (f64, f64) {
    let estimate = estimate_exp(x);
    if x < -700.0 { (0.0, 1e-300) } else { (estimate * (1.0 - DOUBT), estimate * (1.0 + DOUBT)) }
}

/// `e^x` from -700 to 0, without a branch or a call.
#[inline(always)]
pub(crate) fn estimate_exp(x: f64) -> f64 {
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
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let r = x - twos * LN_2[0] - twos * LN_2[1];
    let mut series = 0.0;
    for term in TAYLOR {
        series = series * r + term;
    }
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_well_within_its_doubt() {
        for x in (0..700_000).map(|step| f64::from(step) / -1000.0) {
            assert!((estimate_exp(x) / x.exp() - 1.0).abs() < DOUBT / 4.0, "{x}");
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
