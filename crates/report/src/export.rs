//! Every changed record, as CSV or as JSON Lines.

use pairproof_canon::text::printable_lines;
use pairproof_canon::{Error, Result, json};
use serde::Serialize;

use crate::{Report, Reports};

const COLUMNS: [&str; 12] = [
    "id",
    "metric",
    "change",
    "baseline_score",
    "subject_score",
    "difference",
    "slices",
    "prompt",
    "expected",
    "baseline_output",
    "subject_output",
    "error",
];

/// One record's score on one metric, if it changed or is missing.
#[derive(Serialize)]
struct ChangedRecord<'a> {
    task: &'a str,
    id: &'a str,
    metric: &'a str,
    change: &'a str,
    baseline_score: Option<f64>,
    subject_score: Option<f64>,
    difference: Option<f64>,
    slices: Vec<&'a str>,
    prompt: Option<&'a str>,
    expected: Option<&'a str>,
    baseline_output: Option<&'a str>,
    subject_output: Option<&'a str>,
    error: Option<&'a str>,
}

impl Reports<'_> {
    /// One line for each record and metric whose score changed or is missing, worst first. With several
    /// tasks, a first column names each line's.
    pub fn changed_csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let first = |name: &str| (!self.is_one()).then(|| text(name));
        writer
            .write_record(first("task").into_iter().chain(COLUMNS.map(str::to_owned)))
            .map_err(Error::new)?;
        for task in &self.tasks {
            task.for_each_change(|record| {
                let cells = first(record.task).into_iter().chain(record.cells());
                writer.write_record(cells).map_err(Error::new)
            })?;
        }
        String::from_utf8(writer.into_inner().map_err(Error::new)?).map_err(Error::new)
    }

    /// The changed records for programs: an object on each line, with every text as it is.
    pub fn changed_json(&self) -> Result<String> {
        let mut lines = String::new();
        for task in &self.tasks {
            task.for_each_change(|record| {
                lines += &(json::to_string(&record)? + "\n");
                Ok(())
            })?;
        }
        Ok(lines)
    }
}

impl Report<'_> {
    fn for_each_change(
        &self,
        mut visit: impl FnMut(ChangedRecord<'_>) -> Result<()>,
    ) -> Result<()> {
        let memberships = self.memberships();
        for change in self.changes().into_iter().flat_map(|change| self.moves(change)) {
            let scores = change.metric.scores[change.index];
            let slices = memberships[change.index].iter().map(|at| &*self.study.scopes[*at].name);
            let outputs = change.texts();
            let error = change.error();
            visit(ChangedRecord {
                task: &self.study.task,
                id: change.record.id,
                metric: &change.metric.name,
                change: change.kind.name(),
                baseline_score: scores.map(|it| it.baseline),
                subject_score: scores.map(|it| it.subject),
                difference: scores.map(|it| it.subject - it.baseline),
                slices: slices.collect(),
                prompt: change.record.prompt.as_deref(),
                expected: change.record.expected.as_deref(),
                baseline_output: outputs.baseline,
                subject_output: outputs.subject,
                error: error.as_deref(),
            })?;
        }
        Ok(())
    }
}

impl ChangedRecord<'_> {
    /// In the order of [`COLUMNS`].
    fn cells(&self) -> impl Iterator<Item = String> {
        let scores = [self.baseline_score, self.subject_score, self.difference];
        let texts =
            [self.prompt, self.expected, self.baseline_output, self.subject_output, self.error];
        ([self.id, self.metric, self.change].map(text).into_iter())
            .chain(scores.map(|score| score.map_or_else(String::new, |it| it.to_string())))
            .chain([text(&self.slices.join(" | "))])
            .chain(texts.map(|it| text(it.unwrap_or_default())))
    }
}

/// An apostrophe keeps a spreadsheet from running a cell as a formula. A plain negative number is none.
fn text(text: &str) -> String {
    let start =
        text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    let is_formula =
        text.starts_with('\t') || start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = text.strip_prefix('-').is_some_and(|rest| {
        rest.starts_with(|first: char| first.is_ascii_digit()) && rest.parse::<f64>().is_ok()
    });
    let mut cell =
        format!("{}{}", if is_formula && !is_number { "'" } else { "" }, printable_lines(text));
    // Where lists are separated by semicolons, a spreadsheet starts a cell after each.
    for sign in ['=', '+', '-', '@'] {
        cell = cell.replace(&format!(";{sign}"), &format!(";'{sign}"));
    }
    cell
}
