//! Where the marks of each metric's charts go.

use pairproof_evidence::assessment::{AssessedRow, MetricScores};
use serde::Serialize;

use crate::axis::{Axis, Marks};
use crate::figures::{Cells, figure};
use crate::wording::tally;

/// The bars on each side of no change.
const BARS: usize = 12;

#[derive(Serialize)]
pub(super) struct Metric {
    overall: Cells,
    tally: String,
    interval_name: String,
    higher_is_better: bool,
    margin: f64,
    zero: f64,
    rows: Vec<Row>,
    flips: Option<Flips>,
    histogram: Option<Histogram>,
}

#[derive(Serialize)]
struct Row {
    cells: Cells,
    required: bool,
    counts: bool,
    marks: Option<Marks>,
}

#[derive(Serialize)]
struct Flips {
    both: usize,
    lost: usize,
    gained: usize,
    neither: usize,
}

/// The records by the size of their change, the worst on the left. The middle bar has the unchanged ones.
#[derive(Serialize)]
struct Histogram {
    bars: Vec<Bar>,
    tallest: usize,
    /// The change at each end. The outer bars also hold whatever lies beyond.
    left: String,
    right: String,
}

#[derive(Serialize)]
struct Bar {
    count: usize,
    range: String,
    kind: &'static str,
}

impl Metric {
    pub(super) fn new(rows: &[&AssessedRow], scores: &MetricScores) -> Self {
        let (axis, overall) = (Axis::new(rows), rows[0]);
        let row = |row: &&AssessedRow| Row {
            cells: Cells::of(row),
            required: row.required,
            counts: row.counts(),
            marks: axis.marks(row),
        };
        let flips = overall.both_right.map(|both| {
            let AssessedRow { count, missing, lost, gained, .. } = *overall;
            Flips { both, lost, gained, neither: count - missing - both - lost - gained }
        });
        Self {
            overall: Cells::of(overall),
            interval_name: crate::looks::interval_name([overall]),
            tally: tally(overall),
            higher_is_better: overall.higher_is_better,
            margin: axis.place(overall.margin),
            zero: axis.place(0.0),
            rows: rows.iter().map(row).collect(),
            histogram: flips
                .is_none()
                .then(|| Histogram::new(scores, overall.higher_is_better))
                .flatten(),
            flips,
        }
    }
}

impl Histogram {
    fn new(metric: &MetricScores, higher_is_better: bool) -> Option<Self> {
        let losses = (0..metric.scores.len()).filter_map(|record| metric.loss_on(record));
        let unchanged = losses.clone().filter(|loss| *loss == 0.0).count();
        let mut losses: Vec<f64> = losses.filter(|loss| *loss != 0.0 && loss.is_finite()).collect();
        losses.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        let reach = losses.get(losses.len() * 99 / 100)?.abs();
        let mut counts = [0; 2 * BARS];
        for loss in losses {
            let distance = ((loss.abs() / reach * BARS as f64) as usize).min(BARS - 1);
            counts[if loss > 0.0 { BARS - 1 - distance } else { BARS + distance }] += 1;
        }
        let edge = |at: usize| {
            let gain = (at as f64 / BARS as f64 - 1.0) * reach;
            let change = if higher_is_better { gain } else { -gain };
            format!("{}{}", if change > 0.0 { "+" } else { "" }, figure(change, 2))
        };
        let range = |at: usize| match at {
            0 => format!("beyond {}", edge(1)),
            _ if at == 2 * BARS - 1 => format!("beyond {}", edge(at)),
            _ => format!("{} to {}", edge(at), edge(at + 1)),
        };
        let bar = |(at, count): (usize, usize)| Bar {
            count,
            range: range(at),
            kind: if at < BARS { "lost" } else { "gained" },
        };
        let mut bars = Vec::from_iter(counts.into_iter().enumerate().map(bar));
        bars.insert(
            BARS,
            Bar { count: unchanged, range: "unchanged".to_owned(), kind: "unchanged" },
        );
        Some(Self {
            tallest: bars.iter().map(|it| it.count).max()?,
            bars,
            left: edge(0),
            right: edge(2 * BARS),
        })
    }
}
