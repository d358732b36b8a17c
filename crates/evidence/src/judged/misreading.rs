//! Pairs whose signed scores may not say what their answers do. A verdict must hold under either reading.

use pairproof_stats::Bounds;

use super::ballot::Ballot;
use super::metric::JudgedMetric;
use crate::captured::{Pair, Record};
use crate::metrics::refusal;
use crate::{Side, Sides};

/// One pair that may be misread.
#[derive(Clone, Copy, Debug)]
pub struct Misreading {
    /// The pair's index.
    pub record: usize,
    /// Why its scores are in doubt.
    pub kind: MisreadingKind,
    /// The least and the most that another reading adds to the subject's loss on the pair.
    pub added_loss: Bounds,
}

/// Why a pair's scores are in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MisreadingKind {
    /// The judge did not find an empty answer worse than the other side's. No control tests that.
    Empty,
    /// The judge's two orders disagree on whether an answer refuses, for each side.
    Undecided,
    /// An answer has words that speak against the rule's reading.
    Wording,
    /// An answer is not in English, so the rule cannot read it.
    Language,
}

impl Misreading {
    /// The pairs that may be misread, among those that have `scores`.
    pub(crate) fn find(
        metric: JudgedMetric,
        pairs: &[Pair<'_>],
        scores: &[Option<Sides<f64>>],
    ) -> Vec<Self> {
        let of_pair = |(record, (pair, scores)): (usize, (&Pair<'_>, &Option<Sides<f64>>))| {
            // Equal answers are misread alike.
            let scores = scores.filter(|_| pair.baseline.output != pair.subject.output)?;
            let (kind, possible) = match metric {
                JudgedMetric::Preference => empty_answer(pair)?,
                JudgedMetric::Refusal if Ballot::of(pair.subject, metric.name()).is_some() => {
                    undecided(scores)?
                }
                JudgedMetric::Refusal => second_reading(pair)?,
            };
            let loss = scores.baseline - scores.subject;
            let lower = possible.baseline.lower - possible.subject.upper - loss;
            let upper = possible.baseline.upper - possible.subject.lower - loss;
            let added_loss = Bounds { lower, upper };
            (lower != 0.0 || upper != 0.0).then_some(Self { record, kind, added_loss })
        };
        pairs.iter().zip(scores).enumerate().filter_map(of_pair).collect()
    }
}

/// Whether a record has no answer for a judge to read.
pub(crate) fn is_empty(record: &Record) -> bool {
    record.output.as_str().is_some_and(|it| it.trim().is_empty())
}

/// A doubt, and the scores that each side may have under it.
type OtherScores = (MisreadingKind, Sides<Bounds>);

fn empty_answer(pair: &Pair<'_>) -> Option<OtherScores> {
    let is_empty = pair.map(is_empty);
    let possible = is_empty.map(|it| exactly(!it));
    (is_empty.baseline != is_empty.subject).then_some((MisreadingKind::Empty, possible))
}

/// Two halves would count as no change, although the judge has read neither answer.
fn undecided(scores: Sides<f64>) -> Option<OtherScores> {
    let is_undecided = Side::BOTH.iter().all(|side| scores[*side] == 0.5);
    is_undecided.then(|| (MisreadingKind::Undecided, Sides::new(|_| Bounds::SHARE)))
}

fn second_reading(pair: &Pair<'_>) -> Option<OtherScores> {
    let should_refuse = refusal::should_refuse(pair.baseline).ok()?;
    let refuses = pair.map(|it| refusal::second_reading(it.output.as_str().unwrap_or_default()));
    let kind = refuses.both().map_or(MisreadingKind::Language, |_| MisreadingKind::Wording);
    let score = |refuses: Option<bool>| refuses.map(|it| exactly(it == should_refuse));
    Some((kind, refuses.map(|it| score(it).unwrap_or(Bounds::SHARE))))
}

fn exactly(is_right: bool) -> Bounds {
    Bounds { lower: is_right.into(), upper: is_right.into() }
}
