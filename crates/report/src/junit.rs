//! The report as JUnit XML: one test case for each row.

use pairproof_canon::text::printable;
use pairproof_evidence::assessment::{AssessedRow, Verdict};

use crate::{Report, wording::explain};

impl Report {
    /// A regression is a `failure`, and an inconclusive row an `error`.
    pub fn junit(&self) -> String {
        let rows = &self.assessment.rows;
        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
        format!(
            "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n\
             <testsuite name=\"Pairproof\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}</testsuite>\n",
            rows.len(),
            count(Verdict::Regression),
            count(Verdict::Inconclusive),
            rows.iter().map(test_case).collect::<String>()
        )
    }
}

fn test_case(row: &AssessedRow) -> String {
    let opening = format!(
        "  <testcase name=\"{}\" classname=\"{}\"",
        escape(&row.metric),
        escape(&row.slice)
    );
    let element = match row.verdict {
        Verdict::Pass => return format!("{opening}/>\n"),
        Verdict::Inconclusive => "error",
        Verdict::Regression => "failure",
    };
    format!("{opening}>\n    <{element} message=\"{}\"/>\n  </testcase>\n", escape(&explain(row)))
}

/// XML has no way at all to write most control characters, so they are spelled out.
fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
