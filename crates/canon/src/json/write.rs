//! The canonical writer: a serde serializer that sorts keys.

use std::{borrow::Cow, fmt::Display, io::Write as _, ops::Range};

use serde::ser::{self, Impossible, Serialize};

use super::Number;
use super::lexer::{is_special, plain_length};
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

/// Appends canonical JSON to `bytes`, so that a caller can reuse one buffer.
pub fn append(bytes: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) -> Result<()> {
    let mut writer = Writer::new(std::mem::take(bytes), Style::Utf8);
    value.serialize(&mut writer).map(|()| *bytes = writer.bytes)
}

/// Whether `bytes` are a value's canonical JSON. The two are compared piece by piece, without a copy,
/// unless an object that spans pieces turns out to need sorting.
pub fn spells(bytes: &[u8], value: &(impl Serialize + ?Sized)) -> bool {
    let mut writer = Writer { expected: Some(bytes), ..Writer::new(Vec::new(), Style::Utf8) };
    match value.serialize(&mut writer) {
        Ok(()) => writer.expected == Some(&writer.bytes),
        Err(_) => to_vec(value).is_ok_and(|canonical| canonical == bytes),
    }
}

fn write(value: &(impl Serialize + ?Sized), style: Style) -> Result<Vec<u8>> {
    let mut writer = Writer::new(Vec::with_capacity(512), style);
    value.serialize(&mut writer).map(|()| writer.bytes)
}

/// About how many bytes [`spells`] compares at a time.
const PIECE: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Utf8,
    Ascii,
    RoundedAscii,
}

struct Writer<'e> {
    bytes: Vec<u8>,
    style: Style,
    /// Where the keys of all open objects lie, with their quotes.
    keys: Vec<Range<usize>>,
    /// When the writer only compares, the expected bytes that have not been matched yet.
    expected: Option<&'e [u8]>,
    /// How many of the keys have been compared, and are no longer in `bytes`.
    gone_keys: usize,
}

impl<'e> Writer<'e> {
    fn new(bytes: Vec<u8>, style: Style) -> Self {
        Self { bytes, style, keys: Vec::new(), expected: None, gone_keys: 0 }
    }

    #[inline]
    fn compare_piece(&mut self) -> Result<()> {
        if let Some(expected) = self.expected.filter(|_| self.bytes.len() > PIECE) {
            ensure!(expected.starts_with(&self.bytes), "it differs");
            (self.expected, self.gone_keys) =
                (Some(&expected[self.bytes.len()..]), self.keys.len());
            self.bytes.clear();
        }
        Ok(())
    }

    fn token(&mut self, token: impl Display) -> Result<()> {
        Ok(write!(self.bytes, "{token}")?)
    }

    #[inline]
    fn word(&mut self, word: &str) -> Result<()> {
        self.bytes.extend_from_slice(word.as_bytes());
        Ok(())
    }

    /// Writes the inside of a string, with escapes.
    fn escaped(&mut self, mut rest: &str) -> Result<()> {
        loop {
            let (plain, special) = rest.split_at(plain_length(rest.as_bytes()));
            self.plain(plain)?;
            let Some(byte) = special.bytes().next() else { return Ok(()) };
            match byte {
                b'"' | b'\\' => self.bytes.extend([b'\\', byte]),
                0x08 => self.word("\\b")?,
                0x0c => self.word("\\f")?,
                b'\n' => self.word("\\n")?,
                b'\r' => self.word("\\r")?,
                b'\t' => self.word("\\t")?,
                _ => self.token(format_args!("\\u{byte:04x}"))?,
            }
            rest = &special[1..];
        }
    }

    /// Writes text that needs none of JSON's own escapes.
    #[inline]
    fn plain(&mut self, text: &str) -> Result<()> {
        if self.style == Style::Utf8 || text.bytes().fold(0, u8::max) < 0x7f {
            return self.word(text);
        }
        text.encode_utf16().try_for_each(|unit| match unit {
            ..0x7f => self.token(char::from(unit as u8)),
            _ => self.token(format_args!("\\u{unit:04x}")),
        })
    }

    #[inline]
    fn open(&mut self, bracket: u8) -> Result<Items<'_, 'e>> {
        self.bytes.push(bracket);
        let first_key = self.keys.len();
        Ok(Items { writer: self, first_key, last_field: "", is_sorted: true })
    }

    /// A key without its quotes and escapes, whose bytes are in the order of its code points.
    fn key(&self, index: usize) -> Result<Cow<'_, [u8]>> {
        ensure!(index >= self.gone_keys, "the key is gone");
        Ok(match &self.bytes[self.keys[index].clone()] {
            [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => inside.into(),
            written => super::from_slice::<String>(written)?.into_bytes().into(),
        })
    }
}

macro_rules! integers {
    ($($method:ident: $type:ty),+) => {
        $(fn $method(self, value: $type) -> Result<()> { self.word(itoa::Buffer::new().format(value)) })+
    };
}

macro_rules! unsupported {
    ($($method:ident($($argument:ty),*) -> $output:ty),+) => {
        $(fn $method(self, $(_: $argument),*) -> Result<$output> {
            bail!("{} has no canonical JSON form", stringify!($method))
        })+
    };
}

impl<'a, 'e> ser::Serializer for &'a mut Writer<'e> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'a, 'e>;
    type SerializeMap = Items<'a, 'e>;
    type SerializeStruct = Items<'a, 'e>;
    type SerializeTuple = Items<'a, 'e>;
    type SerializeTupleStruct = Impossible<(), Error>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    integers!(
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64
    );

    unsupported!(
        serialize_char(char) -> (),
        serialize_unit_struct(&str) -> (),
        serialize_tuple_struct(&str, usize) -> Impossible<(), Error>,
        serialize_tuple_variant(&str, u32, &str, usize) -> Impossible<(), Error>,
        serialize_struct_variant(&str, u32, &str, usize) -> Impossible<(), Error>
    );

    #[inline]
    fn serialize_bool(self, flag: bool) -> Result<()> {
        self.word(if flag { "true" } else { "false" })
    }

    fn serialize_f32(self, float: f32) -> Result<()> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<()> {
        ensure!(float.is_finite(), "{float} cannot be written as JSON");
        let whole = float as i32;
        if f64::from(whole).to_bits() == float.to_bits() {
            return self.serialize_i32(whole).and(self.word(".0"));
        }
        let number = Number::Float(float);
        self.token(if self.style == Style::RoundedAscii { number.rounded() } else { number })
    }

    fn serialize_bytes(self, digits: &[u8]) -> Result<()> {
        let number: Number = super::from_slice(digits)?;
        self.token(number)
    }

    fn serialize_str(self, text: &str) -> Result<()> {
        self.bytes.push(b'"');
        self.escaped(text)?;
        self.word("\"")
    }

    #[inline]
    fn serialize_unit(self) -> Result<()> {
        self.word("null")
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

    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'a, 'e>> {
        self.open(b'[')
    }

    fn serialize_tuple(self, _: usize) -> Result<Items<'a, 'e>> {
        self.open(b'[')
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Items<'a, 'e>> {
        self.open(b'{')
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Items<'a, 'e>> {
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
struct Items<'a, 'e> {
    writer: &'a mut Writer<'e>,
    /// The index of this object's first key in the writer's `keys`.
    first_key: usize,
    last_field: &'static str,
    is_sorted: bool,
}

impl Items<'_, '_> {
    #[inline]
    fn item(&mut self, value: &(impl Serialize + ?Sized), after: u8) -> Result<()> {
        value.serialize(&mut *self.writer)?;
        self.writer.bytes.push(after);
        Ok(())
    }

    #[inline]
    fn close(mut self, bracket: u8) -> Result<()> {
        if !self.is_sorted {
            self.sort_entries()?;
        }
        let Writer { bytes, keys, gone_keys, .. } = self.writer;
        keys.truncate(self.first_key);
        *gone_keys = self.first_key.min(*gone_keys);
        bytes.pop_if(|last| *last == b',');
        bytes.push(bracket);
        Ok(())
    }

    fn sort_entries(&mut self) -> Result<()> {
        let (mut entries, mut rest) = (Vec::new(), &self.writer.bytes[..]);
        for index in (self.first_key..self.writer.keys.len()).rev() {
            let key = self.writer.key(index)?;
            let (before, entry) = rest.split_at(self.writer.keys[index].start);
            entries.push((key, entry));
            rest = before;
        }
        let start = rest.len();
        entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        ensure!(entries.is_sorted_by(|left, right| left.0 < right.0), "a key is written twice");
        let sorted = Vec::from_iter(entries.into_iter().map(|(_, entry)| entry)).concat();
        self.writer.bytes[start..].copy_from_slice(&sorted);
        Ok(())
    }
}

impl ser::SerializeSeq for Items<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.writer.compare_piece()?;
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b']')
    }
}

impl ser::SerializeTuple for Items<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b']')
    }
}

impl ser::SerializeMap for Items<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let begin = self.writer.bytes.len();
        self.item(key, b':')?;
        let index = self.writer.keys.len();
        self.writer.keys.push(begin..self.writer.bytes.len() - 1);
        let key = self.writer.key(index)?;
        if index > self.first_key {
            self.is_sorted &= self.writer.key(index - 1)? < key;
        }
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b'}')
    }
}

impl ser::SerializeStruct for Items<'_, '_> {
    type Ok = ();
    type Error = Error;

    /// Always inlined, so that the checks on the constant key are done at compile time.
    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        key: &'static str,
        value: &T,
    ) -> Result<()> {
        let begin = self.writer.bytes.len();
        self.is_sorted &= self.last_field.bytes().lt(key.bytes());
        self.last_field = key;
        if key.bytes().any(|byte| is_special(byte) || byte >= 0x7f) {
            self.item(key, b':')?;
        } else {
            self.writer.bytes.push(b'"');
            self.writer.word(key).and(self.writer.word("\":"))?;
        }
        self.writer.keys.push(begin..self.writer.bytes.len() - 1);
        self.item(value, b',')
    }

    fn end(self) -> Result<()> {
        self.close(b'}')
    }
}
