//! Numbers that stand for the lack of a score, as -1 does in MT-Bench and RULER.

use pairproof_canon::text::{counted, quoted};
use pairproof_evidence::{Side, Sides};
use pairproof_import::Results;

use crate::columns;
use crate::judging::Judging;

const MARKERS: [f64; 5] = [-1.0, -99.0, -100.0, -999.0, -9999.0];

/// Removes a no-score marker from each metric that has no other negative score, unless the stated scale
/// includes the marker. Returns a warning for each such metric.
pub(crate) fn remove(task: &mut Sides<Results>, judging: &Judging) -> Vec<String> {
    let mut sentences = Vec::new();
    for column in task.baseline.columns.clone() {
        let Some(at) = Sides::new(|side| columns::find(&task[side], &column.name)).both() else {
            continue;
        };
        let scores = |side: Side| {
            let repeats = task[side].items.iter().flat_map(|item| &item.repeats);
            repeats.filter_map(move |repeat| repeat.score(at[side]))
        };
        let mut negative = Side::BOTH.into_iter().flat_map(scores).filter(|score| *score < 0.0);
        let Some(marker) = negative.next().filter(|first| MARKERS.contains(first)) else {
            continue;
        };
        let scale = judging.scale.of(&columns::names(&column));
        if negative.any(|score| score != marker) || scale.is_some_and(|[low, _]| low <= marker) {
            continue;
        }
        let highest = Side::BOTH.into_iter().flat_map(scores).fold(1.0, f64::max);
        let counts = Sides::new(|side| scores(side).filter(|score| *score == marker).count());
        for side in Side::BOTH {
            let results = task.get_mut(side);
            // In lm-eval a marker means that the metric does not apply. Elsewhere, that a judge failed.
            let absent = (results.tool != "lm-eval").then_some(f64::NAN);
            let repeats = results.items.iter_mut().flat_map(|item| &mut item.repeats);
            let scores = repeats.filter_map(|repeat| repeat.scores.get_mut(at[side]));
            scores.filter(|score| **score == Some(marker)).for_each(|score| *score = absent);
        }
        sentences.push(format!(
            "In {}, {marker} is taken to mean that there is no score, for {} of the baseline and {} of the subject. \
             If it is a score, state the range, as in `--scale={marker}..{highest}`.",
            quoted(&column.name), counted(counts.baseline, "row"), counted(counts.subject, "row")
        ));
    }
    sentences
}
