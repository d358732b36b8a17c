//! The report as JUnit XML: one test case for each row.

use pairproof_canon::text::printable;
use pairproof_evidence::assessment::{AssessedRow, Verdict};

use crate::{Report, Reports, figures::Cells, wording::tally};

impl Reports<'_> {
    /// A regression is a `failure`. An inconclusive row is an `error`, or `skipped` if it need not
    /// pass, so the suite succeeds exactly when the rows give a pass.
    pub fn junit(&self) -> String {
        let cases = |task: &Report<'_>| {
            Vec::from_iter(
                task.assessment
                    .rows
                    .iter()
                    .map(|row| (outcome(row), task.test_case(row, self.is_one()))),
            )
        };
        suite(&Vec::from_iter(self.tasks.iter().flat_map(cases)))
    }
}

/// Each test case comes with the element that says why it did not succeed.
pub(crate) fn suite(cases: &[(Option<&str>, String)]) -> String {
    let count = |element| cases.iter().filter(|(outcome, _)| *outcome == Some(element)).count();
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n\
         <testsuite name=\"Pairproof\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n\
         {}</testsuite>\n",
        cases.len(),
        count("failure"),
        count("error"),
        count("skipped"),
        cases.iter().map(|(_, case)| &**case).collect::<String>()
    )
}

impl Report<'_> {
    fn test_case(&self, row: &AssessedRow, is_alone: bool) -> String {
        let Cells { baseline, subject, change, interval, margin, .. } = Cells::of(row);
        let outcome = outcome(row).map_or(String::new(), |element| {
            format!("    <{element} message=\"{}\"/>\n", escape(&self.explain(row)))
        });
        format!(
            "  <testcase name=\"{}\" classname=\"{}\">\n{outcome}    \
             <system-out>{baseline} to {subject}: {change} ({interval}), margin {margin}; {}</system-out>\n  \
             </testcase>\n",
            escape(&row.metric),
            escape(&if is_alone && row.group.is_none() && row.check.is_none() {
                row.slice.clone()
            } else {
                format!("{}.{}", row.task, row.slice)
            }),
            tally(row)
        )
    }
}

fn outcome(row: &AssessedRow) -> Option<&'static str> {
    match row.verdict {
        Verdict::Pass => None,
        Verdict::Inconclusive => Some(if row.counts() { "error" } else { "skipped" }),
        Verdict::Regression => Some("failure"),
    }
}

/// XML has no way at all to write most control characters, so they are spelled out.
pub(crate) fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
