//! Comparing JSON values, given as values or as text to be parsed once.

use std::borrow::Cow;

use pairproof_canon::json::{self, Pointer, Value};
use pairproof_canon::{Context, Result, ensure, error};

pub(super) fn identical(expected: &Value, output: &Value) -> Result<bool> {
    let expected = Parsed::expected(expected)?;
    ensure!(expected.other_reading.is_none(), "the expected value holds a lone surrogate");
    let output = Parsed::new(output).ok().filter(|output| output.other_reading.is_none());
    Ok(output.is_some_and(|output| output.value == expected.value))
}

pub(super) fn share_identical(fields: &[Pointer], expected: &Value, output: &Value) -> Result<f64> {
    let (expected, output) = (Parsed::expected(expected)?, Parsed::new(output).ok());
    let mut identical = 0.0;
    for field in fields {
        let wanted = expected.select(field)?;
        let wanted = wanted.ok_or_else(|| error!("the expected value has nothing at `{field}`"))?;
        let given = output.as_ref().map(|output| output.select(field)).transpose()?.flatten();
        identical += f64::from(given == Some(wanted));
    }
    Ok(identical / fields.len() as f64)
}

/// The format reads lone surrogates and only fails where it has to compare one. Rust strings cannot
/// hold them, so such text is read twice with different stand-ins: where the readings differ, there
/// is one.
struct Parsed<'a> {
    value: Cow<'a, Value>,
    other_reading: Option<Value>,
}

impl<'a> Parsed<'a> {
    fn expected(value: &'a Value) -> Result<Self> {
        Self::new(value).within("the expected value is not JSON")
    }

    fn new(value: &'a Value) -> Result<Self> {
        let Value::String(text) = value else {
            return Ok(Self { value: Cow::Borrowed(value), other_reading: None });
        };
        if let Ok(value) = json::from_slice(text.as_bytes()) {
            return Ok(Self { value: Cow::Owned(value), other_reading: None });
        }
        // Both ranges are unassigned, so real text does not collide with them.
        Ok(Self {
            value: Cow::Owned(json::with_surrogates_at(text, 0x5_0000)?),
            other_reading: Some(json::with_surrogates_at(text, 0x6_0000)?),
        })
    }

    fn select(&self, field: &Pointer) -> Result<Option<&Value>> {
        let selected = field.select(&self.value);
        let whole = self.other_reading.as_ref().is_none_or(|other| field.select(other) == selected);
        ensure!(whole, "the JSON at `{field}` holds a lone surrogate");
        Ok(selected)
    }
}
