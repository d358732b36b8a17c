//! Reading a large JSON document one row at a time.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufReader, Read};

use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::Map;
use pairproof_canon::{Context, Digest, Error, Result, error, read_line};
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use crate::clean::Clean;
use crate::json_extent;

const LINE_LIMIT: u64 = 64 * MIB;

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
    source.limit_rows_at(path.len() + 1);
    let (mut kept, mut failure) = (Kept::new(), None);
    let mut take =
        |number, value| row(number, value).map_err(|error| failure = Some(error)).is_ok();
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(&mut source));
    let walked = Walk { path, keep, kept: &mut kept, row: &mut take }.deserialize(&mut parser);
    let walked = walked.and_then(|()| parser.end());
    failure.map_or(walked.map_err(damage), Err)?;
    Ok((kept, source.hasher.finish()))
}

/// Hands each line that is not blank to `row`, with its place. Returns the digest of the bytes.
pub(super) fn lines(
    source: Clean<'_, impl Read>,
    mut row: impl FnMut(&str, Value) -> Result<()>,
) -> Result<Digest> {
    let mut source = BufReader::new(source);
    for number in 1_usize.. {
        let place = format!("line {number}");
        let Some(line) = read_line(&mut source, LINE_LIMIT).within(&place)? else { break };
        files::check_size(line.len() as u64, LINE_LIMIT).within(&place)?;
        json_extent::check_line(&line).within(&place)?;
        if !line.trim_ascii().is_empty() {
            let value = serde_json::from_slice(line.trim_ascii()).map_err(damage);
            value.and_then(|value| row(&place, value)).within(&place)?;
        }
    }
    Ok(source.into_inner().hasher.finish())
}

/// Reads a whole document. Also returns the digest of its bytes.
pub(super) fn document<T: DeserializeOwned>(
    mut source: Clean<'_, impl Read>,
) -> Result<(T, Digest)> {
    source.limit_rows_at(0);
    let value = serde_json::from_reader(BufReader::new(&mut source)).map_err(damage)?;
    Ok((value, source.hasher.finish()))
}

/// The first keys of the object that a file starts with, as far as it can be read.
pub(super) fn first_keys(
    source: Clean<'_, impl Read>,
    is_enough: &dyn Fn(&[String]) -> bool,
) -> Vec<String> {
    struct Keys<'a>(&'a mut Vec<String>, &'a dyn Fn(&[String]) -> bool);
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
    // Ignore damage here: the format's own reader reports it.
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

/// Adds each value within `value` under its path from `name`. Nulls are skipped.
pub(super) fn flatten(name: &str, value: &Value, into: &mut BTreeMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Object(parts) => {
            parts.iter().for_each(|(key, part)| flatten(&format!("{name}.{key}"), part, into));
        }
        Value::Array(parts) => {
            parts
                .iter()
                .enumerate()
                .for_each(|(at, it)| flatten(&format!("{name}[{at}]"), it, into));
        }
        // Python names a function or an object with its address, which changes from run to run.
        Value::String(text) if text.contains(" at 0x") => {
            let parts = text.split(" at 0x").enumerate().map(|(at, part)| {
                part.trim_start_matches(|digit: char| at > 0 && digit.is_ascii_hexdigit())
            });
            into.insert(name.to_owned(), parts.collect());
        }
        other => drop(into.insert(name.to_owned(), plain(other))),
    }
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
    /// Takes each row and its number, and returns whether to go on.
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
