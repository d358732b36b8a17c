//! The regular expressions and globs of rules. Each is compiled once, and its cost is known before it runs.

use globset::{GlobBuilder, GlobSet};
use pairproof_canon::text::quoted;
use pairproof_canon::{Result, ensure, error};
use regex_lite::{Regex, RegexBuilder};

use super::path::NormalPath;

/// The size limits for a compiled regular expression, in KiB, which are tried in turn.
const SIZES: [usize; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];
/// The most that all compiled patterns of one rule set may take, in KiB.
const TOTAL: usize = 16 * 1024;
const MAX_GLOB: usize = 512;

#[derive(Debug, Default)]
pub(super) struct Patterns {
    /// Each pattern with its size. The matching time per byte is proportional to that size.
    programs: Vec<(Pattern, usize)>,
    size: usize,
}

#[derive(Debug)]
pub(super) enum Pattern {
    Regex(Regex),
    Glob(GlobSet),
}

impl Pattern {
    pub(super) fn matches(&self, text: &str) -> Result<bool> {
        Ok(match self {
            Self::Regex(regex) => regex.is_match(text),
            Self::Glob(glob) => glob.is_match(NormalPath::parse(text)?.to_string()),
        })
    }
}

impl Patterns {
    /// Returns the pattern's index.
    pub(super) fn add_regex(&mut self, pattern: &str) -> Result<usize> {
        let build = |size: usize| {
            RegexBuilder::new(pattern).size_limit(size * 1024).build().map(|regex| (regex, size))
        };
        let smallest = SIZES.into_iter().find_map(|size| build(size).ok());
        let program = smallest.map_or_else(|| build(SIZES[SIZES.len() - 1]), Ok);
        let (regex, size) =
            program.map_err(|cause| error!("the pattern {}: {cause}", quoted(pattern)))?;
        self.add(Pattern::Regex(regex), size)
    }

    /// Returns the pattern's index.
    pub(super) fn add_glob(&mut self, pattern: &str) -> Result<usize> {
        ensure!(pattern.len() <= MAX_GLOB, "a glob has at most {MAX_GLOB} bytes");
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        let set = glob.and_then(|glob| GlobSet::builder().add(glob).build());
        let set = set.map_err(|cause| error!("the glob {}: {}", quoted(pattern), cause.kind()))?;
        self.add(Pattern::Glob(set), 2 + pattern.len() / 8)
    }

    fn add(&mut self, pattern: Pattern, size: usize) -> Result<usize> {
        self.size += size;
        ensure!(self.size <= TOTAL, "the patterns are too large in all");
        self.programs.push((pattern, size));
        Ok(self.programs.len() - 1)
    }

    /// A pattern, and what it costs for each byte of text.
    pub(super) fn get(&self, index: i64) -> Option<(&Pattern, i64)> {
        self.programs.get(usize::try_from(index).ok()?).map(|(it, size)| (it, *size as i64))
    }
}
