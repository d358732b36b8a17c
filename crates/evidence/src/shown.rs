//! A model's text in a finding.

use pairproof_canon::text::shortened;

/// A model's text as an example shows it: short, in quotes, and on one line.
pub(crate) fn shown(text: &str) -> String {
    format!("\"{}\"", shortened(text, 90).replace('\n', "\\n").replace('`', "'"))
}
