//! JSON numbers that remember whether they were integers.

use std::{cmp::Ordering, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Value;

/// A JSON number. Two are equal when their canonical text is: `1` is not `1.0`, nor `0.0` `-0.0`.
#[derive(Clone, Debug)]
pub enum Number {
    /// An integer that fits 64 bits.
    Integer(i64),
    /// The decimal text of an integer that does not fit 64 bits.
    Big(Box<str>),
    /// A literal with a fraction or an exponent.
    Float(f64),
}

impl Number {
    /// The nearest binary64, which is infinite for an integer beyond its range.
    pub fn to_f64(&self) -> f64 {
        match self {
            Self::Integer(integer) => *integer as f64,
            Self::Big(digits) => digits.parse().unwrap_or(f64::NAN),
            Self::Float(float) => *float,
        }
    }

    /// A float's exact value rounded to 12 decimal places, ties to even. An integer stays as it is.
    #[must_use]
    pub fn rounded(self) -> Self {
        match self {
            // Below 1,000, a float that is the nearest to some 12-place decimal is already rounded.
            Self::Float(float) if float.abs() < 1e3 && (float * 1e12).round() / 1e12 == float => {
                self
            }
            Self::Float(float) if float.fract() != 0.0 => {
                Self::Float(format!("{float:.12}").parse().unwrap_or(float))
            }
            other => other,
        }
    }

    /// Whether the number was written without a fraction or an exponent.
    pub fn is_integer(&self) -> bool {
        !matches!(self, Self::Float(_))
    }

    /// Orders two finite numbers by their exact values, without rounding an integer first.
    pub fn compare(&self, other: &Self) -> Ordering {
        let (left, right) = (self.to_f64(), other.to_f64());
        // Rounding keeps order, so only a tie beyond 2^53 needs the digits.
        if left != right || left.abs() < 9e15 {
            return left.partial_cmp(&right).unwrap_or(Ordering::Equal);
        }
        let digits = |number: &Self| match number {
            Self::Float(float) => format!("{float:.0}"),
            integer => integer.to_string(),
        };
        let (ours, theirs) = (digits(self), digits(other));
        let magnitude = (ours.len(), ours).cmp(&(theirs.len(), theirs));
        if left < 0.0 { magnitude.reverse() } else { magnitude }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left == right,
            (Self::Big(left), Self::Big(right)) => left == right,
            (Self::Float(left), Self::Float(right)) => left.to_bits() == right.to_bits(),
            _ => false,
        }
    }
}

impl Eq for Number {}

impl From<f64> for Number {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

impl From<u64> for Number {
    fn from(count: u64) -> Self {
        i64::try_from(count).map_or_else(|_| Self::Big(count.to_string().into()), Self::Integer)
    }
}

/// The canonical text.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Big(digits) => f.write_str(digits),
            Self::Float(float) => write_float(*float, f),
        }
    }
}

/// Writes a float in Python's layout. Uses Ryu, which breaks ties to even, unlike the standard library.
fn write_float(float: f64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format(float);
    if let Some((mantissa, exponent)) = text.split_once('e') {
        return match exponent.strip_prefix('-') {
            Some(exponent) => write!(f, "{mantissa}e-{exponent:0>2}"),
            None => write!(f, "{mantissa}e+{exponent:0>2}"),
        };
    }
    // Ryu writes numbers from 1e-5 up to 1e-4 without an exponent, where Python uses one.
    let (sign, magnitude) = text.split_at(usize::from(text.starts_with('-')));
    match magnitude.strip_prefix("0.0000").and_then(|digits| digits.split_at_checked(1)) {
        Some((first, "")) => write!(f, "{sign}{first}e-05"),
        Some((first, rest)) => write!(f, "{sign}{first}.{rest}e-05"),
        None => f.write_str(text),
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Integer(integer) => serializer.serialize_i64(*integer),
            Self::Big(digits) => serializer.serialize_bytes(digits.as_bytes()),
            Self::Float(float) => serializer.serialize_f64(*float),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Number(number) => Ok(number),
            other => Err(de::Error::custom(format!("expected a number, found {}", other.kind()))),
        }
    }
}
