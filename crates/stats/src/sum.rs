//! Exact sums, rounded once to nearest-even, so that the order of the terms cannot matter.

use crate::{Undefined, finite};

/// The exact sum, rounded once. A zero sum is `+0.0`.
pub fn sum(terms: &[f64]) -> Result<f64, Undefined> {
    Terms::new(terms)?.sum(0..terms.len())
}

/// The exact sum, divided by the count.
pub fn mean(terms: &[f64]) -> Result<f64, Undefined> {
    if terms.is_empty() { Err(Undefined::Empty) } else { Ok(sum(terms)? / terms.len() as f64) }
}

/// Terms prepared so that many selections of them can be summed cheaply.
pub(crate) enum Terms {
    /// The usual case: every term is a multiple of `2^exponent` that leaves room in 128 bits.
    Narrow { multiples: Vec<i128>, exponent: i32 },
    /// The terms' magnitudes are too far apart to share one 128-bit scale.
    Wide(Vec<Term>),
}

/// `mantissa × 2^exponent`.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    mantissa: i64,
    exponent: i32,
}

const MIN_EXPONENT: i32 = -1074;

impl Terms {
    pub(crate) fn new(values: &[f64]) -> Result<Self, Undefined> {
        let terms: Vec<Term> =
            values.iter().map(|value| finite(*value).map(split)).collect::<Result<_, _>>()?;
        let exponents = terms.iter().filter(|term| term.mantissa != 0).map(|term| term.exponent);
        let (low, high) = (exponents.clone().min().unwrap_or(0), exponents.max().unwrap_or(0));
        let carry_bits = usize::BITS - terms.len().leading_zeros();
        if high.abs_diff(low) + 53 + carry_bits > 127 {
            return Ok(Self::Wide(terms));
        }
        let multiple = |term: &Term| i128::from(term.mantissa) << (term.exponent - low).max(0);
        Ok(Self::Narrow { multiples: terms.iter().map(multiple).collect(), exponent: low })
    }

    /// The sum of the terms at `indexes`, of which there are no more than there are terms.
    pub(crate) fn sum(&self, indexes: impl Iterator<Item = usize>) -> Result<f64, Undefined> {
        finite(match self {
            Self::Narrow { multiples, exponent } => {
                scale(indexes.map(|index| multiples[index]).sum::<i128>() as f64, *exponent)
            }
            Self::Wide(terms) => wide_sum(indexes.map(|index| terms[index])),
        })
    }
}

fn split(value: f64) -> Term {
    let bits = value.to_bits();
    let (biased, fraction) = ((bits >> 52 & 0x7ff) as i32, (bits & ((1 << 52) - 1)) as i64);
    let magnitude = if biased == 0 { fraction } else { fraction | 1 << 52 };
    let mantissa = if value < 0.0 { -magnitude } else { magnitude };
    Term { mantissa, exponent: biased.max(1) - 1 + MIN_EXPONENT }
}

/// `integer × 2^exponent`. This never rounds: a subnormal result is still a multiple of 2^-1074.
pub(crate) fn scale(integer: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(u64::from((exponent + 1023).unsigned_abs()) << 52);
    integer * power(exponent / 2) * power(exponent - exponent / 2)
}

/// Adds into one fixed-point number that spans all of binary64, in digits of 32 bits.
fn wide_sum(terms: impl Iterator<Item = Term>) -> f64 {
    let mut digits = [0_i128; 70];
    for Term { mantissa, exponent } in terms {
        let position = exponent.abs_diff(MIN_EXPONENT) as usize;
        digits[position / 32] += i128::from(mantissa) << (position % 32);
    }
    let negative = carry(&mut digits.clone()) < 0;
    if negative {
        digits = digits.map(|digit| -digit);
    }
    carry(&mut digits);
    let top = digits.iter().rposition(|digit| *digit != 0).unwrap_or(0);
    let bottom = top.saturating_sub(2);
    let leading = digits[bottom..=top].iter().rev().fold(0, |high, digit| high << 32 | digit);
    // If lower digits exist, `leading` exceeds 2^64, so its last bit is free to break a rounding tie.
    let sticky = digits[..bottom].iter().any(|digit| *digit != 0);
    let magnitude = (leading | i128::from(sticky)) as f64;
    scale(if negative { -magnitude } else { magnitude }, bottom as i32 * 32 + MIN_EXPONENT)
}

/// Brings every digit into 0..2^32, and returns the carry out of the top: -1 for a negative number.
fn carry(digits: &mut [i128]) -> i128 {
    digits.iter_mut().fold(0, |carry, digit| {
        let total = *digit + carry;
        *digit = total & 0xffff_ffff;
        total >> 32
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn ties_cancellation_and_extremes() {
        let half = f64::EPSILON / 2.0;
        assert_eq!(sum(&[1.0, half]), Ok(1.0));
        assert_eq!(sum(&[1.0, half, 1e-300]), Ok(1.0 + f64::EPSILON));
        assert_eq!(sum(&[-1.0, -half, -1e-300]), Ok(-1.0 - f64::EPSILON));
        assert_eq!(sum(&[1e300, 5e-324, -1e300]), Ok(5e-324));
        assert_eq!(sum(&[-0.0]).map(f64::to_bits), Ok(0));
        assert_eq!(sum(&[f64::MAX, f64::MAX]), Err(Undefined::NotFinite));
        assert_eq!(mean(&[]), Err(Undefined::Empty));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000,
            ..ProptestConfig::default()
        })]

        /// The hardware rounds a sum of two once, so it is an oracle for both representations.
        #[test]
        fn two_terms_add_as_the_hardware_adds(bits: u64, shift in 0..1_u64 << 59, noise: u64) {
            let (left, right) = (f64::from_bits(bits), -f64::from_bits(bits ^ shift));
            let noise = f64::from_bits(noise);
            prop_assume!((left + right).is_finite() && noise.is_finite());
            prop_assert_eq!(sum(&[left, right]), Ok(left + right));
            prop_assert_eq!(sum(&[noise, left, -noise, right]), Ok(left + right));
        }
    }
}
