//! The strict reader: a serde deserializer whose errors name the line, the column and the key.

use std::{borrow::Cow, convert::Infallible, fmt};

use serde::de::value::{BorrowedStrDeserializer, StrDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{Number, ReadError, Value, lexer::Lexer, read_error::one_of};

/// The deepest nesting of arrays and objects that is read.
pub const MAX_DEPTH: usize = 256;

type Result<T> = std::result::Result<T, ReadError>;

/// Reads one JSON document in any layout. Refuses bad UTF-8, a byte-order mark, duplicate keys,
/// `NaN`, floats that overflow, lone surrogates and trailing text.
///
/// Duplicate keys are refused by the target: use closed structs, [`super::Map`] and [`Value`].
pub fn from_slice<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    match str::from_utf8(bytes) {
        Ok(text) => read(text, None),
        Err(cause) => {
            let valid = String::from_utf8_lossy(&bytes[..cause.valid_up_to()]);
            Err(ReadError::new("the text is not UTF-8".to_owned()).at(valid.len()).locate(&valid))
        }
    }
}

/// Like [`from_slice`], but reads the 2,048 lone surrogates as the code points from `base` on.
pub fn with_surrogates_at(text: &str, base: u32) -> Result<Value> {
    read(text, Some(base))
}

fn read<'a, T: Deserialize<'a>>(text: &'a str, surrogate_base: Option<u32>) -> Result<T> {
    let mut reader = Reader { lexer: Lexer::new(text, surrogate_base), depth: 0 };
    let value = reader.value(std::marker::PhantomData).map_err(|error| error.locate(text))?;
    match reader.lexer.peek() {
        None => Ok(value),
        Some(_) => Err(reader.lexer.unexpected("nothing after the value").locate(text)),
    }
}

struct Reader<'a> {
    lexer: Lexer<'a>,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// Reads one value, and blames its first byte for any error that has no place yet.
    fn value<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        self.lexer.peek();
        let start = self.lexer.offset;
        seed.deserialize(&mut *self).map_err(|error| error.at(start))
    }

    /// The error for a next value that is not what was expected.
    fn mismatch(&mut self, expected: &dyn de::Expected) -> ReadError {
        struct Refuse<'e>(&'e dyn de::Expected);
        impl Visitor<'_> for Refuse<'_> {
            type Value = Infallible;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
        let Err(error) = de::Deserializer::deserialize_any(self, Refuse(expected));
        error
    }

    fn nested<T>(
        &mut self,
        close: u8,
        visit: impl FnOnce(Items<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.lexer.fault(format!("nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        self.lexer.offset += 1;
        let value = visit(Items { reader: self, close, count: 0, key: Cow::Borrowed("") })?;
        self.depth -= 1;
        if self.lexer.peek() != Some(close) {
            return Err(self.lexer.unexpected(&char::from(close).to_string()));
        }
        self.lexer.offset += 1;
        Ok(value)
    }
}

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.lexer.peek() {
            Some(b'"') => match self.lexer.string()? {
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            },
            Some(b'{') => self.nested(b'}', |items| visitor.visit_map(items)),
            Some(b'[') => self.nested(b']', |items| visitor.visit_seq(items)),
            Some(b'-' | b'0'..=b'9') => match self.lexer.number()? {
                Number::Integer(integer) => visitor.visit_i64(integer),
                Number::Big(digits) => visitor.visit_bytes(digits.as_bytes()),
                Number::Float(float) => visitor.visit_f64(float),
            },
            _ if self.lexer.take("null") => visitor.visit_unit(),
            _ if self.lexer.take("true") => visitor.visit_bool(true),
            _ if self.lexer.take("false") => visitor.visit_bool(false),
            _ => Err(self.lexer.unexpected("a JSON value")),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.lexer.take("null") { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    /// Refuses numbers, since serde's strings would take the digits of a big integer for text.
    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.lexer.peek() {
            Some(b'-' | b'0'..=b'9') => {
                Err(self.lexer.fault("expected a string, found a number (put it in quotes)"))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    /// Demands an object, since serde's structs would also accept an array of their fields.
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.lexer.peek() {
            Some(b'{') => self.nested(b'}', |items| visitor.visit_map(items)),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    /// The formats' enumerations are all plain strings.
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.lexer.peek() != Some(b'"') {
            return Err(self.lexer.unexpected(&one_of(variants)));
        }
        visitor.visit_enum(StrDeserializer::new(&self.lexer.string()?))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str bytes byte_buf unit
        unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

/// The inside of an array or an object.
struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    close: u8,
    count: usize,
    key: Cow<'a, str>,
}

impl Items<'_, '_> {
    #[inline]
    fn has_next(&mut self) -> Result<bool> {
        let lexer = &mut self.reader.lexer;
        if lexer.peek() == Some(self.close) {
            return Ok(false);
        }
        if self.count > 0 && !lexer.take(",") {
            return Err(lexer.unexpected(&format!("`,` or `{}`", char::from(self.close))));
        }
        self.count += 1;
        Ok(true)
    }
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = ReadError;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.has_next()? {
            return Ok(None);
        }
        let index = self.count - 1;
        self.reader.value(seed).map(Some).map_err(|error| error.beneath(format_args!("[{index}]")))
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = ReadError;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if !self.has_next()? {
            return Ok(None);
        }
        self.reader.lexer.peek();
        let start = self.reader.lexer.offset;
        self.key = self.reader.lexer.string()?;
        let key: Result<_> = match &self.key {
            Cow::Borrowed(key) => seed.deserialize(BorrowedStrDeserializer::new(key)),
            Cow::Owned(key) => seed.deserialize(StrDeserializer::new(key)),
        };
        key.map(Some).map_err(|error| error.at(start).beneath(format_args!(".{}", self.key)))
    }

    // Not inlined: one copy per value type, instead of one per field, keeps the build short.
    #[inline(never)]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        if !self.reader.lexer.take(":") {
            return Err(self.reader.lexer.unexpected("`:`"));
        }
        self.reader.value(seed).map_err(|error| error.beneath(format_args!(".{}", self.key)))
    }
}
