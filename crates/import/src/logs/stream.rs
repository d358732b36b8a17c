//! Reading a large JSON document one row at a time.

use std::fmt;
use std::io::{BufReader, Read};

use pairproof_canon::json::Map;
use pairproof_canon::{Digest, Error, Result, error};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::clean::Clean;

/// The keys that were kept, from whichever level they were on.
pub(super) type Kept = serde_json::Map<String, Value>;

/// Hands each element of the array at `path` to `row`, with its number. Returns the values of the keys
/// in `keep` that lie along that path, and the digest of the bytes.
pub(super) fn rows<T: DeserializeOwned>(
    mut source: Clean<'_, impl Read>,
    path: &[&str],
    keep: &[&str],
    mut row: impl FnMut(usize, T) -> Result<()>,
) -> Result<(Kept, Digest)> {
    let (mut kept, mut failure) = (Kept::new(), None);
    let mut take =
        |number, value| row(number, value).map_err(|error| failure = Some(error)).is_ok();
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(&mut source));
    let walked = Walk { path, keep, kept: &mut kept, row: &mut take }.deserialize(&mut parser);
    let walked = walked.and_then(|()| parser.end());
    failure.map_or(walked.map_err(damage), Err)?;
    Ok((kept, source.hasher.finish()))
}

/// Reads a whole document.
pub(super) fn document<T: DeserializeOwned>(source: Clean<'_, impl Read>) -> Result<T> {
    serde_json::from_reader(BufReader::new(source)).map_err(damage)
}

/// The first keys of the object that a file starts with, as far as it can be read.
pub(super) fn first_keys(
    source: Clean<'_, impl Read>,
    is_enough: fn(&[String]) -> bool,
) -> Vec<String> {
    struct Keys<'a>(&'a mut Vec<String>, fn(&[String]) -> bool);
    impl<'de> Visitor<'de> for Keys<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key()? {
                self.0.push(key);
                if self.0.len() > 100 || self.1(self.0) {
                    break;
                }
                map.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }
    let (mut keys, mut parser) =
        (Vec::new(), serde_json::Deserializer::from_reader(BufReader::new(source)));
    // Damage is for the reader of that kind of file to name.
    let _ = de::Deserializer::deserialize_map(&mut parser, Keys(&mut keys, is_enough));
    keys
}

pub(super) fn damage(cause: serde_json::Error) -> Error {
    match cause.is_eof() {
        true => cut_short("it ends in the middle"),
        false => Error::new(cause),
    }
}

pub(super) fn cut_short(sign: impl fmt::Display) -> Error {
    error!("the log is truncated: {sign}"; hint: "copy it again, or let its run finish")
}

/// A string as it is, and anything else as JSON with sorted keys.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Each tag's value in the first of these objects that has one.
pub(super) fn tags(names: &[&str], objects: &[&Value]) -> Map<String> {
    let value =
        |name| objects.iter().find_map(|object| object.get(name).filter(|it| !it.is_null()));
    names.iter().filter_map(|name| Some((*name, plain(value(*name)?)))).collect()
}

struct Walk<'a, T> {
    path: &'a [&'a str],
    keep: &'a [&'a str],
    kept: &'a mut Kept,
    /// Returns whether to go on.
    row: &'a mut dyn FnMut(usize, T) -> bool,
}

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Walk<'_, T> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for Walk<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.path.is_empty() { "a list of results" } else { "an object" })
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Some((step, path)) = self.path.split_first() else {
            return Err(de::Error::invalid_type(de::Unexpected::Map, &self));
        };
        while let Some(key) = map.next_key::<String>()? {
            if key == *step {
                map.next_value_seed(Walk {
                    path,
                    keep: self.keep,
                    kept: self.kept,
                    row: self.row,
                })?;
            } else if self.keep.contains(&&*key) {
                self.kept.insert(key, map.next_value()?);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        if !self.path.is_empty() {
            return Err(de::Error::invalid_type(de::Unexpected::Seq, &self));
        }
        let mut number = 0;
        while let Some(row) = rows.next_element()? {
            number += 1;
            if !(self.row)(number, row) {
                return Err(de::Error::custom("a row was refused"));
            }
        }
        Ok(())
    }
}
