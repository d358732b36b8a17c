//! How much of a JSON text is parsed. A value takes many times its text's memory, so values are counted first.

use std::borrow::Cow;

use pairproof_canon::{Context, Result, error};

use crate::room::{self, MAX_CELLS, Room};
use crate::spelling::is_padding;

/// The part of a text that is to be parsed.
pub(crate) enum Extent<'a> {
    /// The first lines, of which each should be a row.
    Lines(&'a str),
    /// The first items of an array, as an array.
    Array(Cow<'a, str>),
    /// One object, whose rows have not been counted.
    Object(&'a str),
}

/// What a scan found, up to the comma or the bracket that follows a value.
#[derive(Default)]
struct Scan {
    /// The bytes before that comma or bracket.
    length: usize,
    /// The comma or the bracket. It is `None` if the text ends first, or has a line break in a string.
    end: Option<u8>,
    /// About how many values lie directly inside the value.
    members: usize,
    /// About how many values there are at any depth.
    values: usize,
}

/// The rows that fit the room. `is_cut` says that the file goes on after the text.
pub(crate) fn of<'a>(text: &'a str, is_cut: bool, room: &mut Room) -> Result<Extent<'a>> {
    let start = text.len() - text.trim_start_matches(is_padding).len();
    let is_indented = || lines(text).next().is_some_and(|(_, first)| first == "{");
    match text.as_bytes().get(start) {
        Some(b'[') => items(text, start + 1, is_cut, room).map(Extent::Array),
        Some(b'{') if is_one_object(text, start + 1, is_cut, room)? || is_indented() => {
            Ok(Extent::Object(text))
        }
        _ => first_lines(text, is_cut, room).map(Extent::Lines),
    }
}

/// The lines that are not blank, each with its number.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(lines.map(|line| line.trim_matches(is_padding))).filter(|(_, line)| !line.is_empty())
}

/// Fails if one line of JSON has too many values to be parsed.
pub(crate) fn check_line(line: &[u8]) -> Result<()> {
    // A value takes two bytes at least.
    if line.len() / 2 <= room::MAX_ROW_CELLS {
        Ok(())
    } else {
        room::check_row_cells(scan(line).values)
    }
}

fn first_lines<'a>(text: &'a str, is_cut: bool, room: &mut Room) -> Result<&'a str> {
    let whole = if is_cut { &text[..text.rfind(['\n', '\r']).unwrap_or(0)] } else { text };
    let mut end = 0;
    for (number, line) in lines(whole) {
        if !admits(&scan(line.as_bytes()), room, format_args!("line {number}"))? {
            break;
        }
        end = line.as_ptr().addr() - text.as_ptr().addr() + line.len();
    }
    Ok(&text[..end])
}

/// An array's first items, which begin at `start`. A damaged array is left for the parser to explain.
fn items<'a>(text: &'a str, start: usize, is_cut: bool, room: &mut Room) -> Result<Cow<'a, str>> {
    let mut at = start;
    for number in 1_usize.. {
        let item = scan(&text.as_bytes()[at..]);
        let end = at + item.length;
        let is_unfinished = is_cut && end == text.len();
        if is_unfinished || !admits(&item, room, format_args!("item {number}"))? {
            break;
        }
        if item.end != Some(b',') {
            return Ok(text.into());
        }
        at = end + 1;
    }
    Ok(format!("{}]", &text[..(at - 1).max(start)]).into())
}

fn admits(row: &Scan, room: &mut Room, place: std::fmt::Arguments<'_>) -> Result<bool> {
    if room.rows_wanted() > 0 {
        room::check_columns(row.members).within(place)?;
        room::check_row_cells(row.values).within(place)?;
        room::check_row_bytes(row.length).within(place)?;
    }
    room.admits(row.values)
}

/// Whether the object whose members begin at `start` is all of the text, or is damaged. Such an object is a
/// row or a data frame, and has to be parsed whole, so this fails if it is too large for that.
fn is_one_object(text: &str, start: usize, is_cut: bool, room: &Room) -> Result<bool> {
    let (mut at, mut values) = (start, 0);
    for count in 1_usize.. {
        let member = scan(&text.as_bytes()[at..]);
        at += member.length + 1;
        values += member.values;
        room::check_size(count.max(member.members), values).within("its first JSON object")?;
        match member.end {
            Some(b',') => {}
            Some(_) => return Ok(!is_cut && text[at..].trim_matches(is_padding).is_empty()),
            None => break,
        }
    }
    match room.excess.as_ref().filter(|_| is_cut && at > text.len()) {
        Some(excess) => Err(error!(
            "{}, and one JSON object cannot be read in part", excess.message();
            hint: "write one JSON object a line, with a key for each column"
        )),
        None => Ok(true),
    }
}

/// Passes over one value, or over one key and its value. It gives up once there are too many values.
fn scan(text: &[u8]) -> Scan {
    let mut found = Scan::default();
    let mut depth = 0_usize;
    while let Some(&byte) = text.get(found.length).filter(|_| found.values <= MAX_CELLS) {
        match byte {
            b',' | b']' | b'}' if depth == 0 => {
                return Scan { end: Some(byte), values: found.values.max(1), ..found };
            }
            b',' | b'[' | b'{' => {
                depth += usize::from(byte != b',');
                found.values += 1;
                found.members += usize::from(depth == 1);
            }
            b']' | b'}' => depth -= 1,
            b'"' => {
                found.length += 1 + string_length(&text[found.length + 1..]);
                if text.get(found.length) != Some(&b'"') {
                    break;
                }
            }
            _ => {}
        }
        found.length += 1;
    }
    found
}

/// The bytes before a string's closing quote, a line break or the text's end.
fn string_length(text: &[u8]) -> usize {
    let mut at = 0;
    while let Some(plain) =
        text.get(at..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest))
    {
        at += plain;
        if text[at] != b'\\' {
            return at;
        }
        at += 2;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: &str = r#"{"a":"x\\","b]":[1,{"c":"\",}"}]}"#;

    fn extent(text: &str, is_cut: bool, rows: usize) -> String {
        match of(text, is_cut, &mut Room::for_first(rows)).unwrap() {
            Extent::Lines(text) | Extent::Object(text) => text.to_owned(),
            Extent::Array(text) => text.into_owned(),
        }
    }

    #[test]
    fn only_the_wanted_rows_are_left() {
        let array = format!(" [{ROW},\n{ROW}, {ROW}]");
        assert_eq!(extent(&array, false, 2), format!(" [{ROW},\n{ROW}]"));
        assert_eq!(extent(&array, false, 3), array);
        assert_eq!(
            extent(&format!("{ROW}\r\n\n{ROW}\n{ROW}"), false, 2),
            format!("{ROW}\r\n\n{ROW}")
        );
    }

    #[test]
    fn a_row_that_is_cut_anywhere_is_left_out() {
        for end in 0..=ROW.len() {
            let part = &ROW[..end];
            assert_eq!(extent(&format!("[{ROW},{part}"), true, 9), format!("[{ROW}]"));
            assert_eq!(extent(&format!("[{part}"), true, 9), "[]");
            assert_eq!(extent(&format!("{ROW}\n{part}"), true, 9), ROW);
        }
    }

    #[test]
    fn commas_and_brackets_in_strings_are_not_counted() {
        let found = scan(ROW.as_bytes());
        assert_eq!((found.length, found.members, found.values), (ROW.len(), 2, 5));
    }
}
