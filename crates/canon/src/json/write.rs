//! The canonical writer: a serde serializer that sorts keys.

use std::{borrow::Cow, fmt::Display, io::Write as _};

use serde::ser::{self, Impossible, Serialize};

use super::{Number, lexer::plain_length};
use crate::{Error, Result, bail, ensure};

/// Canonical JSON.
pub fn to_vec(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    write(value, Style::Utf8)
}

/// Canonical JSON with everything but printable ASCII escaped.
pub fn to_ascii(value: &(impl Serialize + ?Sized)) -> Result<String> {
    String::from_utf8(write(value, Style::Ascii)?).map_err(Error::new)
}

/// Like [`to_ascii`], with each float [rounded](Number::rounded): the form of a decision.
pub fn to_rounded_ascii(value: &(impl Serialize + ?Sized)) -> Result<String> {
    String::from_utf8(write(value, Style::RoundedAscii)?).map_err(Error::new)
}

/// Canonical JSON and a line feed: the form of most wire files.
pub fn to_line(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    let mut bytes = to_vec(value)?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// Canonical JSON as text.
pub fn to_string(value: &(impl Serialize + ?Sized)) -> Result<String> {
    String::from_utf8(to_vec(value)?).map_err(Error::new)
}

/// The canonical tokens, indented, for files that people read and edit.
pub fn to_pretty(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    let (mut pretty, mut depth) = (Vec::new(), 0_usize);
    let (mut in_string, mut escaped, mut previous) = (false, false, 0);
    for byte in to_line(value)? {
        if !in_string {
            let (opened, closes) = (matches!(previous, b'{' | b'['), matches!(byte, b'}' | b']'));
            depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
            if opened != closes || previous == b',' {
                pretty.push(b'\n');
                pretty.resize(pretty.len() + 2 * depth, b' ');
            } else if previous == b':' {
                pretty.push(b' ');
            }
        }
        pretty.push(byte);
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        previous = byte;
    }
    Ok(pretty)
}

fn write(value: &(impl Serialize + ?Sized), style: Style) -> Result<Vec<u8>> {
    let mut writer = Writer(Vec::with_capacity(128), style);
    value.serialize(&mut writer)?;
    Ok(writer.0)
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Utf8,
    Ascii,
    RoundedAscii,
}

struct Writer(Vec<u8>, Style);

impl Writer {
    fn token(&mut self, token: impl Display) -> Result<()> {
        Ok(write!(self.0, "{token}")?)
    }

    /// Text that needs none of JSON's own escapes.
    fn plain(&mut self, text: &str) -> Result<()> {
        if self.1 == Style::Utf8 || text.bytes().all(|byte| byte < 0x7f) {
            self.0.extend_from_slice(text.as_bytes());
            return Ok(());
        }
        text.encode_utf16().try_for_each(|unit| match unit {
            ..0x7f => self.token(char::from(unit as u8)),
            _ => self.token(format_args!("\\u{unit:04x}")),
        })
    }

    fn open(&mut self, bracket: u8) -> Result<Items<'_>> {
        self.0.push(bracket);
        Ok(Items { start: self.0.len(), writer: self, keys: Vec::new() })
    }
}

macro_rules! displayed {
    ($($method:ident: $type:ty),+) => {
        $(fn $method(self, value: $type) -> Result<()> { self.token(value) })+
    };
}

macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $output:ty),+) => {
        $(fn $method(self, $(_: $argument),*) -> Result<$output> {
            bail!("{} has no canonical JSON form", stringify!($method))
        })+
    };
}

impl<'a> ser::Serializer for &'a mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'a>;
    type SerializeMap = Items<'a>;
    type SerializeStruct = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeTupleStruct = Impossible<(), Error>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    displayed!(
        serialize_bool: bool, serialize_i8: i8, serialize_i16: i16, serialize_i32: i32,
        serialize_i64: i64, serialize_u8: u8, serialize_u16: u16, serialize_u32: u32,
        serialize_u64: u64
    );

    unsupported!(
        serialize_char(char) -> (),
        serialize_unit_struct(&str) -> (),
        serialize_tuple_struct(&str, usize) -> Impossible<(), Error>,
        serialize_tuple_variant(&str, u32, &str, usize) -> Impossible<(), Error>,
        serialize_struct_variant(&str, u32, &str, usize) -> Impossible<(), Error>
    );

    fn serialize_f32(self, float: f32) -> Result<()> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<()> {
        ensure!(float.is_finite(), "{float} cannot be written as JSON");
        let number = Number::Float(float);
        self.token(if self.1 == Style::RoundedAscii { number.rounded() } else { number })
    }

    fn serialize_bytes(self, digits: &[u8]) -> Result<()> {
        let number: Number = super::from_slice(digits)?;
        self.token(number)
    }

    fn serialize_str(self, text: &str) -> Result<()> {
        self.0.push(b'"');
        let mut rest = text;
        loop {
            let (plain, special) = rest.split_at(plain_length(rest.as_bytes()));
            self.plain(plain)?;
            let Some(byte) = special.bytes().next() else { break };
            match byte {
                b'"' | b'\\' => self.0.extend([b'\\', byte]),
                0x08 => self.0.extend(b"\\b"),
                0x0c => self.0.extend(b"\\f"),
                b'\n' => self.0.extend(b"\\n"),
                b'\r' => self.0.extend(b"\\r"),
                b'\t' => self.0.extend(b"\\t"),
                _ => self.token(format_args!("\\u{byte:04x}"))?,
            }
            rest = &special[1..];
        }
        self.0.push(b'"');
        Ok(())
    }

    fn serialize_unit(self) -> Result<()> {
        self.token("null")
    }

    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<()> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &str,
        _: u32,
        _: &str,
        _: &T,
    ) -> Result<()> {
        bail!("the enumeration {name} has no canonical JSON form")
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'a>> {
        self.open(b'[')
    }

    fn serialize_tuple(self, _: usize) -> Result<Items<'a>> {
        self.open(b'[')
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Items<'a>> {
        self.open(b'{')
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Items<'a>> {
        self.open(b'{')
    }
}

impl ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

/// An open array or object. Each item is written as it comes, with a comma after it; an object's
/// entries are put in order when it closes.
struct Items<'a> {
    writer: &'a mut Writer,
    start: usize,
    /// Each key, and where its entry begins.
    keys: Vec<(Cow<'static, str>, usize)>,
}

impl Items<'_> {
    fn item(&mut self, value: &(impl Serialize + ?Sized), after: u8) -> Result<()> {
        value.serialize(&mut *self.writer)?;
        self.writer.0.push(after);
        Ok(())
    }

    fn close(mut self, bracket: u8) -> Result<()> {
        if !self.keys.is_sorted_by(|left, right| left.0 < right.0) {
            self.sort_entries()?;
        }
        let bytes = &mut self.writer.0;
        if bytes.len() > self.start {
            bytes.pop();
        }
        bytes.push(bracket);
        Ok(())
    }

    fn sort_entries(&mut self) -> Result<()> {
        let unsorted = self.writer.0.split_off(self.start);
        let mut rest = unsorted.as_slice();
        let mut entries = Vec::with_capacity(self.keys.len());
        for (key, begin) in self.keys.iter().rev() {
            let (before, entry) = rest.split_at(begin - self.start);
            entries.push((key, entry));
            rest = before;
        }
        entries.sort_unstable_by_key(|(key, _)| *key);
        ensure!(entries.is_sorted_by(|left, right| left.0 < right.0), "a key is written twice");
        entries.iter().for_each(|(_, entry)| self.writer.0.extend_from_slice(entry));
        Ok(())
    }
}

impl ser::SerializeSeq for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b']')
    }
}

impl ser::SerializeTuple for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b']')
    }
}

impl ser::SerializeMap for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let begin = self.writer.0.len();
        key.serialize(&mut *self.writer)?;
        let key: String = super::from_slice(&self.writer.0[begin..])?;
        self.keys.push((key.into(), begin));
        self.writer.0.push(b':');
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b'}')
    }
}

impl ser::SerializeStruct for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        key: &'static str,
        value: &T,
    ) -> Result<()> {
        self.keys.push((key.into(), self.writer.0.len()));
        self.item(key, b':')?;
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b'}')
    }
}
