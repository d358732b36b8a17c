//! Strict JSON in, canonical JSON out.
//!
//! The canonical form is compact UTF-8 with keys in code point order and floats as Python prints
//! them. It is not RFC 8785: `1` and `1.0` differ, and integers are exact at any size. General JSON
//! libraries give up one or both, which is why this module has its own serde reader and writer.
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
pub use value::{Value, first_difference};
pub use write::{to_line, to_pretty, to_string, to_vec};

use crate::{Result, ensure, error};

/// Reads a document that must already be canonical JSON with a final line feed.
pub fn from_canonical_line<T: DeserializeOwned + Serialize>(bytes: &[u8]) -> Result<T> {
    let value = from_slice(bytes)?;
    let canonical = to_line(&value)?;
    ensure!(
        canonical == bytes,
        "not canonical JSON: it departs from the canonical form at byte {}",
        canonical.iter().zip(bytes).take_while(|(ours, theirs)| ours == theirs).count()
    );
    Ok(value)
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

/// Defines a type whose only value is one fixed string, such as a format tag.
#[macro_export]
macro_rules! constant {
    ($visibility:vis $name:ident = $text:literal) => {
        #[doc = concat!("The string `", $text, "`.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[derive(serde::Serialize, serde::Deserialize)]
        $visibility enum $name {
            #[doc = concat!("`", $text, "`")]
            #[default]
            #[serde(rename = $text)]
            Tag,
        }
    };
}
