//! The regular expressions of rules. Each is compiled once, and its cost is known before it runs.

use pairproof_canon::text::quoted;
use pairproof_canon::{Result, ensure, error};
use regex_lite::{Regex, RegexBuilder};

/// The sizes of a program, in KiB, that are tried in turn.
const SIZES: [usize; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];
/// The most that all of one set's programs may take, in KiB.
const TOTAL: usize = 16 * 1024;

#[derive(Debug, Default)]
pub(super) struct Patterns {
    /// Each with its size, to which the time that a byte takes is proportional.
    programs: Vec<(Regex, usize)>,
    size: usize,
}

impl Patterns {
    /// Returns the pattern's index.
    pub(super) fn add(&mut self, pattern: &str) -> Result<usize> {
        let build = |size: usize| {
            RegexBuilder::new(pattern).size_limit(size * 1024).build().map(|regex| (regex, size))
        };
        let smallest = SIZES.into_iter().find_map(|size| build(size).ok());
        let program = smallest.map_or_else(|| build(SIZES[SIZES.len() - 1]), Ok);
        let program =
            program.map_err(|cause| error!("the pattern {}: {cause}", quoted(pattern)))?;
        self.size += program.1;
        ensure!(self.size <= TOTAL, "the patterns are too large in all");
        self.programs.push(program);
        Ok(self.programs.len() - 1)
    }

    /// A pattern, and what it costs for each byte of text.
    pub(super) fn get(&self, index: i64) -> Option<(&Regex, i64)> {
        self.programs.get(usize::try_from(index).ok()?).map(|(regex, size)| (regex, *size as i64))
    }
}
