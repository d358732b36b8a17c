//! Logs that would be misread as tables, and are refused by their tool's name.

use pairproof_canon::{Result, bail};

use super::format::{Format, LogFile, LogOptions};
use crate::Results;

pub(super) struct Unread {
    what: &'static str,
    signs: &'static [&'static [&'static str]],
    /// Whether a file that starts with this text is such a log, even if its keys match no sign.
    starts_as: fn(&str) -> bool,
    advice: &'static str,
}

pub(super) const OPENAI_EVALS: Unread = Unread {
    what: "a log of OpenAI evals",
    signs: &[&["final_report"], &["run_id", "event_id", "sample_id"]],
    // A table may have a column `spec` too, so the key alone is no sign.
    starts_as: |start| start.starts_with(r#"{"spec":"#) && start.contains(r#""completion_fns""#),
    advice: r#"make a table of it: jq -c 'select(.type == "match") | {id: .sample_id, correct: .data.correct}'"#,
};

/// BFCL's file of scores lists only the failures, and its file of results has no scores.
pub(super) const BFCL: Unread = Unread {
    what: "a file of the Berkeley Function Calling Leaderboard (BFCL)",
    signs: &[
        &["accuracy", "correct_count", "total_count"],
        &["id", "result", "input_token_count"],
        &["id", "model_name", "test_category", "valid"],
    ],
    starts_as: |_| false,
    advice: "make a table of `id,correct` with every id of the result file: 0 for those in the score file, which lists only failures, and 1 for the others",
};

impl Format for Unread {
    fn signs(&self) -> &'static [&'static [&'static str]] {
        self.signs
    }

    fn read(&self, files: &[&LogFile], _: &LogOptions<'_>) -> Result<Vec<Results>> {
        bail!("{}: this is {}, which Pairproof does not read", files[0].origin, self.what; hint: "{}", self.advice)
    }

    fn claims(&self, _: &std::path::Path, start: &[u8]) -> bool {
        (self.starts_as)(&String::from_utf8_lossy(start))
    }
}
