//! Reading one line of a limited size.

use std::io::{BufRead, Read};

/// The next line with its line feed, unless the stream has ended. A last line may lack the line feed.
/// If a line is longer than `limit` bytes without its line feed, only `limit + 1` bytes are read.
pub fn read_line(reader: &mut impl BufRead, limit: u64) -> std::io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    reader.take(limit.saturating_add(1)).read_until(b'\n', &mut line)?;
    Ok((!line.is_empty()).then_some(line))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_at_the_limit_is_whole_and_a_longer_one_is_cut() {
        let mut text = &b"abc\nabcde\nz"[..];
        let lines = Vec::from_iter(std::iter::from_fn(|| super::read_line(&mut text, 3).unwrap()));
        assert_eq!(lines, [&b"abc\n"[..], b"abcd", b"e\n", b"z"]);
    }
}
