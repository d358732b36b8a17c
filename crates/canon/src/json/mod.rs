//! Strict JSON in, canonical JSON out.
//!
//! The canonical form is compact UTF-8 with keys in code point order and floats as Python prints
//! them. It is not RFC 8785: `1` and `1.0` differ, and integers are exact at any size.
//!
//! The writer is our own because `serde_json` writes a struct's fields unsorted, and a float that is
//! not finite as null. The reader is our own because `serde_json` keeps a large integer only under `arbitrary_precision`,
//! which Cargo would switch on for every crate of a program that embeds this one, and which breaks
//! numbers in their flattened structs and untagged enums.
//!
//! JSON has no byte strings, so that slot of serde's data model carries the digits of integers too
//! large for 64 bits.

mod lexer;
mod map;
mod number;
mod pointer;
mod read;
mod read_error;
mod value;
mod write;

pub use map::Map;
pub use number::Number;
pub use pointer::Pointer;
pub use read::{MAX_DEPTH, from_slice, with_surrogates_at};
pub use read_error::ReadError;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
pub use value::{LastWins, Value, first_difference};
pub use write::{
    append, spells, to_ascii, to_line, to_pretty, to_rounded_ascii, to_string, to_vec,
};

use crate::{Result, bail, error};

/// Reads a document that must already be canonical JSON with a final line feed.
pub fn from_canonical_line<T: DeserializeOwned + Serialize>(bytes: &[u8]) -> Result<T> {
    let value = from_slice(bytes)?;
    if !bytes.strip_suffix(b"\n").is_some_and(|bytes| spells(bytes, &value)) {
        let same =
            to_line(&value)?.iter().zip(bytes).take_while(|(ours, theirs)| ours == theirs).count();
        bail!("not canonical JSON: it departs from the canonical form at byte {same}");
    }
    Ok(value)
}

/// Reads a document in any layout that must hold exactly what a `T` writes back: no key more or
/// less, and no null for an absent one.
pub fn from_exact<T: DeserializeOwned + Serialize>(bytes: &[u8]) -> Result<T> {
    let value = from_slice(bytes)?;
    if !spells(bytes.trim_ascii_end(), &value)
        && let Some(difference) = first_difference(&convert(&value)?, &from_slice(bytes)?)
    {
        return Err(crate::Error::new(difference));
    }
    Ok(value)
}

/// Fails with the first difference unless two values have the same JSON form.
pub fn demand_same(expected: &impl Serialize, found: &impl Serialize) -> Result<()> {
    if to_vec(expected)? == to_vec(found)? {
        return Ok(());
    }
    Err(crate::Error::new(
        first_difference(&convert(expected)?, &convert(found)?).unwrap_or_default(),
    ))
}

/// Reads a document that a person may have saved, so a byte-order mark is passed over.
pub fn from_authored<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))?)
}

/// Converts between two types with the same JSON form, such as a [`Value`] and a struct.
pub fn convert<T: DeserializeOwned>(value: &(impl Serialize + ?Sized)) -> Result<T> {
    from_slice(&to_vec(value)?).map_err(|fault| error!("{}", fault.without_position()))
}

/// For `deserialize_with`: a key that may be absent, but whose value must be a `T`, never null.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// For `deserialize_with`: a key that must be there, though its value may be null.
pub fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Option::deserialize(deserializer)
}

/// For `deserialize_with`: an array that is refused as soon as it has more than `LIMIT` items.
pub fn at_most<'de, const LIMIT: usize, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct Bounded<T>(usize, Vec<T>);

    impl<'de, T: Deserialize<'de>> serde::de::Visitor<'de> for Bounded<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: serde::de::SeqAccess<'de>>(
            mut self,
            mut items: A,
        ) -> Result<Vec<T>, A::Error> {
            while let Some(item) = items.next_element()? {
                if self.1.len() == self.0 {
                    return Err(serde::de::Error::custom(format!("more than {} items", self.0)));
                }
                self.1.push(item);
            }
            Ok(self.1)
        }
    }
    deserializer.deserialize_seq(Bounded(LIMIT, Vec::new()))
}

/// Defines a type whose only value is one fixed string, such as a format tag.
#[macro_export]
macro_rules! constant {
    ($visibility:vis $name:ident = $text:literal) => {
        #[doc = concat!("The string `", $text, "`.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[schemars(inline, description = "")]
        $visibility enum $name {
            #[doc = concat!("`", $text, "`")]
            #[schemars(description = "")]
            #[default]
            #[serde(rename = $text)]
            Tag,
        }
    };
}
