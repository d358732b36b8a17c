//! Where the weights moved, as sentences and a table.

use pairproof_canon::text::{counted, grouped, printable, quoted, shortened};
use pairproof_weights::{Diagnosis, TensorChange};
use serde::Serialize;

use crate::columns::{DIM, aligned};
use crate::figures::figure;

const COLUMNS: [&str; 7] =
    ["tensor", "stored as", "relative error", "cosine", "spectral ratio", "outliers", "non-finite"];
/// How many tensors are shown unless all are asked for.
pub(crate) const WORST: usize = 12;

/// A diagnosis in words. Nothing is escaped yet.
#[derive(Serialize)]
pub(crate) struct Findings {
    pub(crate) summary: String,
    columns: [&'static str; 7],
    rows: Vec<[String; 7]>,
    /// What the rows leave out.
    remarks: Vec<String>,
}

impl Findings {
    pub(crate) fn new(diagnosis: &Diagnosis, limit: usize) -> Self {
        let changed = || diagnosis.tensors.iter().filter(|tensor| tensor.changed);
        let of_all = counted(diagnosis.compared, "tensor");
        let summary = match changed().next() {
            None if diagnosis.not_compared > 0 => {
                format!("Nothing differs in the other {}.", grouped(diagnosis.compared))
            }
            None => format!("No weight differs in the {of_all} compared."),
            Some(worst) => format!(
                "The weights differ in {} of {of_all}, by {} in all. {} {}.",
                grouped(diagnosis.changed),
                per_cent(diagnosis.relative_error),
                quoted(&worst.name),
                match worst.non_finite[1] > worst.non_finite[0] {
                    true =>
                        format!("has {}", counted(worst.non_finite[1] as usize, "non-finite value")),
                    false => format!("moved most, by {}", per_cent(worst.relative_error)),
                }
            ),
        };
        // The change may lie wholly in those, as it does in NF4 weights.
        let summary = match diagnosis.not_compared {
            0 => summary,
            count => format!(
                "{} could not be compared, and may differ. {summary}",
                counted(count, "tensor")
            ),
        };
        let rows: Vec<_> = changed().take(limit).map(row).collect();
        let skipped = &diagnosis.skipped[..diagnosis.skipped.len().min(limit / 3)];
        let more = |all: usize, shown: usize, what: &str| {
            (all > shown).then(|| format!("{what}: {}.", grouped(all - shown)))
        };
        let remarks = (more(diagnosis.changed, rows.len(), "Changed tensors that are not shown")
            .into_iter())
        .chain(skipped.iter().map(|it| {
            format!("{} is not compared: {}.", quoted(&it.name), shortened(&it.reason, 200))
        }))
        .chain(more(
            diagnosis.not_compared,
            skipped.len(),
            "Further tensors that are not compared",
        ));
        Self { summary, columns: COLUMNS, remarks: remarks.collect(), rows }
    }
}

/// A diagnosis for a terminal, with ANSI colours.
pub fn diagnosis_text(diagnosis: &Diagnosis, all: bool) -> String {
    let Findings { summary, rows, remarks, .. } =
        Findings::new(diagnosis, if all { usize::MAX } else { WORST });
    let table =
        if rows.is_empty() { String::new() } else { format!("\n{}", aligned(COLUMNS, rows, 2)) };
    let text = format!("{}\n{table}", printable(&summary));
    remarks.iter().fold(text, |text, remark| format!("{text}  {DIM}{}{DIM:#}\n", printable(remark)))
}

fn row(tensor: &TensorChange) -> [String; 7] {
    let pair = |[old, new]: [String; 2]| if old == new { old } else { format!("{old} → {new}") };
    let number = |value: Option<f64>, places: usize| {
        value.map_or("–".to_owned(), |it| {
            if it.abs() < 1e4 { format!("{it:.places$}") } else { figure(it, 3) }
        })
    };
    [
        shortened(&tensor.name, 100).into_owned(),
        pair(tensor.dtypes.each_ref().map(|dtype| shortened(dtype, 12).into_owned())),
        per_cent(tensor.relative_error),
        number(tensor.cosine, 6),
        number(tensor.spectral_norm_ratio, 4),
        pair(tensor.outliers.map(|count| grouped(count as usize))),
        pair(tensor.non_finite.map(|count| grouped(count as usize))),
    ]
}

/// No share can be taken of a baseline that is all zeros.
fn per_cent(share: Option<f64>) -> String {
    share.map_or("∞".to_owned(), |share| format!("{}%", figure(share * 100.0, 3)))
}
