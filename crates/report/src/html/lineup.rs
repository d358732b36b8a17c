//! The page on several subjects.

use minijinja::{Value, context, value::Serde};
use pairproof_canon::{Error, Result};

use crate::figures::Cells;
use crate::{Lineup, axis::Axis};

impl Lineup {
    /// The table and the chart, with a link to each subject's own report.
    pub fn html(&self) -> Result<String> {
        let (lines, telling) = (self.lines(), self.telling_row());
        let axis = Axis::new(&Vec::from_iter(lines.iter().filter_map(|line| line.row)));
        let subjects = lines.iter().enumerate().map(|(at, line)| {
            context! {
                cells => Serde(&line.cells),
                folder => &line.subject.folder,
                verdict => line.subject.assessment.verdict.to_string(),
                outcome => &line.outcome,
                across => (at as f64 + 0.5) / lines.len() as f64,
                marks => Serde(line.row.and_then(|row| axis.marks(row))),
            }
        });
        let variables = context! {
            verdict => self.outcome().to_string(),
            word => self.word(),
            headline => self.headline(),
            baseline => &self.baseline,
            interval_name => self.interval_name(),
            matter => self.subject_matter(),
            caveats => super::first(&self.caveats()),
            notes => Serde(self.notes()),
            subjects => Value::from_iter(subjects),
            margin => Serde(telling.map(|row| (axis.place(row.margin), Cells::of(row).margin))),
            zero => axis.place(0.0),
            style => Value::from_safe_string(include_str!("style.css").to_owned()),
        };
        let environment = super::environment().map_err(Error::new)?;
        let page = environment.get_template("lineup.html").and_then(|page| page.render(variables));
        page.map(|page| page + "\n").map_err(Error::new)
    }
}
