//! Comparing numbers in exact decimal, so that 0.1 is a tenth.

use bigdecimal::{BigDecimal, num_bigint::BigInt};
use pairproof_canon::json::{Number, Value};
use pairproof_canon::{Result, error};

use super::unicode::{ascii_digit, is_space};

const MAX_DIGITS: usize = 256;
const MAX_MAGNITUDE: u64 = 1000;

/// How far an output may be from the expected number.
#[derive(Clone, Debug)]
pub struct Tolerance {
    absolute: BigDecimal,
    relative: BigDecimal,
}

impl Tolerance {
    pub(super) fn new(absolute: Option<&Number>, relative: Option<&Number>) -> Result<Self> {
        let read = |key: &str, number: Option<&Number>| match number {
            None => Ok(BigDecimal::default()),
            Some(number) => parse(&number.to_string())
                .filter(|_| number.to_f64() >= 0.0)
                .ok_or_else(|| error!("`{key}` must be 0 or more, in at most {MAX_DIGITS} digits")),
        };
        Ok(Self { absolute: read("absolute", absolute)?, relative: read("relative", relative)? })
    }

    pub(super) fn admits(&self, expected: &Value, output: &Value) -> Result<bool> {
        let expected =
            decimal(expected).ok_or_else(|| error!("the expected value is not a number"))?;
        let allowed = (&self.relative * expected.abs()).max(self.absolute.clone());
        Ok(decimal(output).is_some_and(|output| (output - expected).abs() <= allowed))
    }
}

/// Whether `numeric_tolerance` can read this output at all.
pub fn is_number(value: &Value) -> bool {
    decimal(value).is_some()
}

fn decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Number(number) => parse(&number.to_string()),
        Value::String(text) => {
            let letters = text.trim_matches(is_space).chars().filter(|letter| *letter != '_');
            parse(&letters.map(|it| ascii_digit(it).unwrap_or(it)).collect::<String>())
        }
        _ => None,
    }
}

fn parse(text: &str) -> Option<BigDecimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = format!("{whole}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let digits = Some(digits.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
    let exponent = exponent.parse::<i64>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    let leading = exponent.checked_add(i64::try_from(digits.len() - 1).ok()?)?;
    if digits.len() > MAX_DIGITS || leading.unsigned_abs() > MAX_MAGNITUDE {
        return None;
    }
    let magnitude = BigDecimal::new(digits.parse::<BigInt>().ok()?, -exponent);
    Some(if mantissa.starts_with('-') { -magnitude } else { magnitude })
}
