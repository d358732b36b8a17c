//! JSON as evaluation tools write it, turned into valid JSON as it is read.
//!
//! Python writes `NaN` and `Infinity`, which become `null`. Half of a surrogate pair, as a cut-off
//! answer can end in, becomes U+FFFD. Limits on depth, on a string's length and on the number of values are
//! enforced here too, before a parser can spend memory on them.

use std::io::{self, Read};

use pairproof_canon::Hasher;
use pairproof_canon::text::grouped;

use crate::room::{MAX_CELLS, MAX_ROW_CELLS};

const MAX_STRING: usize = 64 << 20;
const MAX_DEPTH: usize = 120;
const REPLACEMENT: &[u8] = br"\ufffd";

pub(crate) struct Clean<'a, R> {
    source: R,
    /// Called before each piece is read. Reading stops if it returns false.
    proceed: &'a dyn Fn() -> bool,
    pub(crate) hasher: Hasher,
    piece: Vec<u8>,
    ready: io::Cursor<Vec<u8>>,
    state: State,
    /// An error to return once the bytes before it have been read.
    failure: Option<io::Error>,
}

#[derive(Default)]
struct State {
    has_begun: bool,
    /// For each open list or object, how many commas it has had.
    open: Vec<usize>,
    /// How deep the values lie that the parser holds one at a time, if it holds any.
    row_depth: Option<usize>,
    /// How many values the current one of those has had.
    row_values: usize,
    /// Inside a string, its length so far.
    string: Option<usize>,
    /// A bare word or an escape that the next bytes complete.
    held: Vec<u8>,
    /// The first half of a surrogate pair.
    high: Vec<u8>,
}

impl<'a, R: Read> Clean<'a, R> {
    pub(crate) fn new(source: R, proceed: &'a dyn Fn() -> bool) -> Self {
        let (hasher, ready, state, failure) = Default::default();
        Self { source, proceed, hasher, piece: Vec::new(), ready, state, failure }
    }

    /// Limits the size of each value that lies inside `depth` lists and objects.
    pub(crate) fn limit_rows_at(&mut self, depth: usize) {
        self.state.row_depth = Some(depth);
    }
}

impl<R: Read> Read for Clean<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 {
            self.failure.take().map_or(Ok(()), Err)?;
            if !(self.proceed)() {
                return Err(io::Error::other("interrupted; nothing was published"));
            }
            self.piece.clear();
            self.source.by_ref().take(1 << 16).read_to_end(&mut self.piece)?;
            self.hasher.update(&self.piece);
            self.ready.set_position(0);
            self.ready.get_mut().clear();
            self.failure = self.state.feed(&self.piece, self.ready.get_mut()).err();
            if self.piece.is_empty() {
                break;
            }
        }
        self.ready.read(buffer)
    }
}

impl State {
    /// Cleans `piece` into `out`. An empty piece marks the end of the input.
    fn feed(&mut self, piece: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let mut rest =
            piece.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_first).unwrap_or(piece);
        if piece.is_empty() {
            out.append(&mut self.held);
        }
        while let Some(&byte) = rest.first() {
            let plain = match self.string {
                Some(_) if self.held.is_empty() && self.high.is_empty() => {
                    rest.iter().position(|byte| matches!(byte, b'"' | b'\\')).unwrap_or(rest.len())
                }
                _ => 0,
            };
            match (&mut self.string, plain) {
                (None, _) => self.outside(byte, out)?,
                (Some(length), 0) => {
                    *length += 1;
                    self.inside(byte, out);
                }
                (Some(length), _) => {
                    *length += plain;
                    out.extend(&rest[..plain]);
                }
            }
            rest = &rest[plain.max(1)..];
            if self.open.len() > MAX_DEPTH || self.string > Some(MAX_STRING) {
                return Err(io::Error::other(format!(
                    "it is nested more than {MAX_DEPTH} deep, or has a text of more than {} MiB",
                    MAX_STRING >> 20
                )));
            }
        }
        Ok(())
    }

    fn outside(&mut self, byte: u8, out: &mut Vec<u8>) -> io::Result<()> {
        if (byte.is_ascii_alphabetic() || byte == b'-') && self.held.len() < "-Infinity".len() {
            self.held.push(byte);
            return Ok(());
        }
        if !self.held.is_empty() {
            let is_no_number = matches!(&self.held[..], b"NaN" | b"Infinity" | b"-Infinity");
            out.extend(if is_no_number { b"null" } else { &self.held[..] });
            self.held.clear();
        }
        out.push(byte);
        match byte {
            b'"' => self.string = Some(0),
            b'{' | b'[' => self.open.push(0),
            b'}' | b']' => drop(self.open.pop()),
            b',' => return self.count_value(),
            _ => {}
        }
        Ok(())
    }

    fn count_value(&mut self) -> io::Result<()> {
        let is_in_row = self.row_depth.is_some_and(|depth| self.open.len() > depth);
        self.row_values = if is_in_row { self.row_values + 1 } else { 0 };
        let Some(commas) = self.open.last_mut() else { return Ok(()) };
        *commas += 1;
        let (what, limit) = match (*commas, self.row_values) {
            (MAX_ROW_CELLS.., _) => ("a list", MAX_ROW_CELLS),
            (_, MAX_CELLS..) => ("a record", MAX_CELLS),
            _ => return Ok(()),
        };
        Err(io::Error::other(format!("it has {what} of more than {} values", grouped(limit))))
    }

    fn inside(&mut self, byte: u8, out: &mut Vec<u8>) {
        self.held.push(byte);
        let unit = match &self.held[..] {
            [b'\\'] | [b'\\', b'u', ..] if self.held.len() < 6 => return,
            [b'\\', b'u', digits @ ..] => {
                str::from_utf8(digits).ok().and_then(|it| u16::from_str_radix(it, 16).ok())
            }
            _ => None,
        };
        if self.held == b"\"" {
            self.string = None;
        }
        let is_low = matches!(unit, Some(0xdc00..0xe000));
        match (self.high.is_empty(), is_low) {
            (true, true) => REPLACEMENT.clone_into(&mut self.held),
            (false, false) => REPLACEMENT.clone_into(&mut self.high),
            _ => {}
        }
        out.append(&mut self.high);
        if matches!(unit, Some(0xd800..0xdc00)) { &mut self.high } else { out }
            .append(&mut self.held);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_no_json_is_changed_wherever_a_piece_ends() {
        let written = r#"{"a":[NaN,-Infinity,-1e-5,true],"NaN\\":"\ud83d\ude00 \ud83d\n\ude00\"\ud83d"} null"#;
        let proper =
            r#"{"a":[null,null,-1e-5,true],"NaN\\":"\ud83d\ude00 \ufffd\n\ufffd\"\ufffd"} null"#;
        for size in 1..written.len() {
            let (mut state, mut out) = (State::default(), Vec::new());
            for piece in written.as_bytes().chunks(size).chain([&[][..]]) {
                state.feed(piece, &mut out).unwrap();
            }
            assert_eq!(String::from_utf8(out).unwrap(), proper);
        }
    }
}
