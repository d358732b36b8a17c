//! SHA-256 digests, written `sha256:` and 64 lowercase hex digits.

use std::{fmt, str::FromStr};

use const_hex::Buffer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest as _, Sha256};

use crate::{Error, Result, error, json, text::quoted};

/// A SHA-256 digest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The digest of these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of a value's canonical JSON, final line feed included.
    pub fn of_json(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        json::to_line(value).map(Self::of)
    }

    /// Reads the bare form: 64 lowercase hex digits.
    pub fn from_hex(digits: &str) -> Option<Self> {
        let (digits, mut bytes): (&[u8; 64], _) = (digits.as_bytes().try_into().ok()?, [0; 32]);
        // Every hex digit has bit 0x20 set, except the capitals `A` to `F`.
        let is_lowercase = digits.iter().fold(0x20, |all, digit| all & digit) != 0;
        const_hex::decode_to_slice(digits, &mut bytes).ok().filter(|()| is_lowercase)?;
        Some(Self(bytes))
    }

    /// The bare form, without `sha256:`.
    pub fn hex(&self) -> String {
        const_hex::encode(self.0)
    }

    /// The 32 raw bytes.
    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Fails with both values unless `presented` is this digest.
    pub fn demand(self, what: impl fmt::Display, presented: Self) -> Result<()> {
        crate::ensure!(self == presented, "{what}: expected {self}, found {presented}");
        Ok(())
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.strip_prefix("sha256:").and_then(Self::from_hex).ok_or_else(|| {
            error!("{} is not a digest (`sha256:` and 64 lowercase hex digits)", quoted(text))
        })
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", Buffer::<32>::new().format(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut text = [0; 71];
        text[..7].copy_from_slice(b"sha256:");
        text[7..].copy_from_slice(Buffer::<32>::new().format(&self.0).as_bytes());
        serializer.serialize_str(str::from_utf8(&text).map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_string(Parse(Self::from_str))
    }
}

/// Reads a string without copying it.
struct Parse<T>(fn(&str) -> Result<T>);

impl<T> de::Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

/// A [`Digest`] that is written without `sha256:`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BareDigest(pub Digest);

impl BareDigest {
    /// The digest of these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Digest::of(bytes))
    }

    /// The digest of a value's canonical JSON, without a line feed.
    pub fn of_json(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        json::to_vec(value).map(Self::of)
    }

    /// Fails with both values unless `presented` is this digest.
    pub fn demand(self, what: impl fmt::Display, presented: Self) -> Result<()> {
        self.0.demand(what, presented.0)
    }
}

impl FromStr for BareDigest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Digest::from_hex(text)
            .map(Self)
            .ok_or_else(|| error!("{} is not 64 lowercase hex digits", quoted(text)))
    }
}

impl Serialize for BareDigest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Buffer::<32>::new().format(self.0.bytes()))
    }
}

impl<'de> Deserialize<'de> for BareDigest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_string(Parse(Self::from_str))
    }
}

/// Builds a [`Digest`] from input that arrives in pieces.
#[derive(Clone, Debug, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds the next piece.
    pub fn update(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(bytes);
    }

    /// The digest of all pieces.
    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn only_the_lowercase_prefixed_form_is_read() {
        assert_eq!(Digest::of("abc").to_string(), ABC);
        assert_eq!(ABC.parse(), Ok(Digest::of("abc")));
        for wrong in [&ABC[7..], &ABC[..70], &ABC.replace('f', "F"), &format!("{ABC}\n")] {
            assert!(wrong.parse::<Digest>().is_err(), "{wrong}");
        }
        assert_eq!(Digest::from_hex(&format!("0x{}", &ABC[9..])), None);
    }
}
