//! Every changed record as CSV.

use pairproof_canon::text::printable_lines;
use pairproof_canon::{Error, Result};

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

impl Reports<'_> {
    /// One line for each record and metric whose score changed or is missing, worst first. With several
    /// tasks, a first column names each line's.
    pub fn changed_csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let first = |name: &str| (!self.is_one()).then(|| text(name));
        writer
            .write_record(first("task").into_iter().chain(COLUMNS.map(str::to_owned)))
            .map_err(Error::new)?;
        self.tasks.iter().try_for_each(|task| {
            task.write_changes(&mut writer, first(&task.study.task).as_ref())
        })?;
        String::from_utf8(writer.into_inner().map_err(Error::new)?).map_err(Error::new)
    }
}

impl Report<'_> {
    fn write_changes(
        &self,
        writer: &mut csv::Writer<Vec<u8>>,
        first: Option<&String>,
    ) -> Result<()> {
        let memberships = self.memberships();
        for change in self.changes().into_iter().flat_map(|change| self.moves(change)) {
            let (record, pair) = (change.record, change.metric.scores[change.index]);
            let scores = pair.map(|it| {
                [it.baseline, it.subject, it.subject - it.baseline].map(|it| it.to_string())
            });
            let slices = memberships[change.index].iter().map(|at| &*self.study.scopes[*at].name);
            let outputs = change.texts();
            let texts = [
                record.prompt.as_deref(),
                record.expected.as_deref(),
                outputs.baseline,
                outputs.subject,
            ];
            let cells =
                ([record.id, &change.metric.name, change.kind.name()].map(text).into_iter())
                    .chain(scores.unwrap_or_default())
                    .chain([text(&slices.collect::<Vec<_>>().join(" | "))])
                    .chain(texts.map(|it| text(it.unwrap_or_default())))
                    .chain([text(&change.error().unwrap_or_default())]);
            writer.write_record(first.cloned().into_iter().chain(cells)).map_err(Error::new)?;
        }
        Ok(())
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
