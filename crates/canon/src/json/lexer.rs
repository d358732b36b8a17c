//! The tokens of strict JSON: strings, numbers and literals.

use std::borrow::Cow;

use super::{Number, ReadError};

/// Python refuses longer integers, so the reference implementation never wrote one.
const MAX_INTEGER_DIGITS: usize = 4300;

type Result<T> = std::result::Result<T, ReadError>;

pub(super) struct Lexer<'a> {
    text: &'a str,
    pub(super) offset: usize,
    /// The first of the code points that stand in for lone surrogates. `None` refuses lone surrogates.
    surrogate_base: Option<u32>,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str, surrogate_base: Option<u32>) -> Self {
        Self { text, offset: 0, surrogate_base }
    }

    /// Skips white space and returns the next byte without taking it.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        while matches!(self.byte(), Some(b' ' | b'\t' | b'\n' | b'\r')) {
            self.offset += 1;
        }
        self.byte()
    }

    /// Takes `token` if it comes next, after any white space.
    #[inline(always)]
    pub(super) fn take(&mut self, token: &str) -> bool {
        self.peek();
        let found = self.text.as_bytes()[self.offset..].starts_with(token.as_bytes());
        self.offset += if found { token.len() } else { 0 };
        found
    }

    #[cold]
    pub(super) fn unexpected(&self, wanted: &str) -> ReadError {
        let rest = self.rest();
        let found = match rest.chars().next() {
            None => "the end of the text".to_owned(),
            Some('\u{feff}') => "a byte-order mark".to_owned(),
            Some(_) if rest.starts_with("NaN") => "NaN, which JSON does not have".to_owned(),
            Some(_) if rest.starts_with("Inf") => "Infinity, which JSON does not have".to_owned(),
            Some(letter) => format!("`{letter}`"),
        };
        self.fault(format!("expected {wanted}, found {found}"))
    }

    pub(super) fn fault(&self, message: impl Into<String>) -> ReadError {
        ReadError::new(message.into()).at(self.offset)
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        if !self.take("\"") {
            return Err(self.unexpected("a string in double quotes"));
        }
        let mut text = Cow::Borrowed(self.plain_run());
        loop {
            match self.byte() {
                Some(b'"') => {
                    self.offset += 1;
                    return Ok(text);
                }
                Some(b'\\') => {
                    let text = text.to_mut();
                    text.push(self.escape()?);
                    text.push_str(self.plain_run());
                }
                Some(_) => return Err(self.fault("a control character must be escaped")),
                None => return Err(self.unexpected("the string's closing `\"`")),
            }
        }
    }

    pub(super) fn number(&mut self) -> Result<Number> {
        let start = self.offset;
        self.skip_one_of(b"-");
        let whole_digits = if self.skip_one_of(b"0") { 1 } else { self.digits()? };
        let integer_end = self.offset;
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        let literal = &self.text[start..self.offset];
        let refuse = |why: String| Err(ReadError::new(why).at(start));
        if self.offset > integer_end {
            return match literal.parse::<f64>() {
                Ok(float) if float.is_finite() => Ok(Number::Float(float)),
                _ => refuse("the number is too large for a 64-bit float".to_owned()),
            };
        }
        if whole_digits > MAX_INTEGER_DIGITS {
            return refuse(format!("the integer has more than {MAX_INTEGER_DIGITS} digits"));
        }
        Ok(literal.parse().map_or_else(|_| Number::Big(literal.into()), Number::Integer))
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    fn rest(&self) -> &'a str {
        self.text.get(self.offset..).unwrap_or_default()
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self.byte().is_some_and(|byte| bytes.contains(&byte));
        self.offset += usize::from(found);
        found
    }

    fn digits(&mut self) -> Result<usize> {
        let count = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        self.offset += count;
        if count == 0 { Err(self.unexpected("a digit")) } else { Ok(count) }
    }

    fn plain_run(&mut self) -> &'a str {
        let rest = self.rest();
        let length = plain_length(rest.as_bytes());
        self.offset += length;
        &rest[..length]
    }

    fn escape(&mut self) -> Result<char> {
        let letter = match self.rest().as_bytes().get(1) {
            Some(b'u') => return self.unicode_escape(),
            Some(&byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.fault("unknown escape (a backslash is written `\\\\`)")),
        };
        self.offset += 2;
        Ok(letter)
    }

    fn unicode_escape(&mut self) -> Result<char> {
        let start = self.offset;
        let first = self.code_unit().ok_or_else(|| self.fault("`\\u` needs four hex digits"))?;
        self.offset += 6;
        let code = match (first, self.code_unit(), self.surrogate_base) {
            (0xd800..0xdc00, Some(second @ 0xdc00..0xe000), _) => {
                self.offset += 6;
                0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00)
            }
            (0xd800..0xe000, _, Some(base)) => base + (first - 0xd800),
            _ => first,
        };
        char::from_u32(code).ok_or_else(|| {
            ReadError::new("a lone surrogate is not Unicode text".to_owned()).at(start)
        })
    }

    fn code_unit(&self) -> Option<u32> {
        let digits = self.rest().strip_prefix("\\u")?.get(..4)?;
        digits.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))
    }
}

/// How many leading bytes stand for themselves inside a JSON string.
#[inline]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Tests eight bytes at a time. A borrow can mark bytes after a special byte, but never before it.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES * 0x80);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Flipping one bit puts `"` right after the control characters.
        let marks = below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * u64::from(b'\\')), 1);
        if marks != 0 {
            return 8 * index + marks.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| !is_special(**byte)).count()
}

#[inline]
pub(super) fn is_special(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}
