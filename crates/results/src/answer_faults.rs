//! Faults in the answers that their scores do not show.

use pairproof_canon::text::quoted;
use pairproof_evidence::captured::{Direction, ImportContext, Obstacle, ObstacleKind, Waiver};
use pairproof_evidence::metrics::USUAL_MARGIN;
use pairproof_evidence::{Side, Sides};
use pairproof_import::{Item, Repeat, Results};

use crate::columns::is_table;
use crate::metrics::{Metric, Metrics};
use crate::pairing::Pair;
use crate::records;
use crate::terms::Terms;

/// By how much the share of empty answers may rise where the scores do not count them as wrong.
const MORE_EMPTY: f64 = 0.05;

pub(crate) fn find(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    metrics: &Metrics,
    terms: &Terms<'_>,
    into: &mut ImportContext,
) {
    into.obstacles.extend(empty_answers(results, pairs, metrics));
    let has_plain_outputs = is_table(results.baseline) && terms.input.extract.is_none();
    let wrong = has_plain_outputs.then(|| wrong_answers(pairs, &metrics.all[0], terms)).flatten();
    if !terms.has_chosen_metrics() {
        into.obstacles.extend(wrong);
    } else if !metrics.has_scorer() {
        into.waived.extend(wrong.map(|_| Waiver::Columns));
    }
}

/// Finds empty answers that a metric rewards: as harmless, free of forbidden words, or equal to empty text.
fn empty_answers(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    metrics: &Metrics,
) -> Option<Obstacle> {
    // A log keeps only an item's first output. In a table with outputs, a null counts as an empty answer.
    let has_outputs =
        pairs.iter().any(|pair| output(pair.baseline).and(output(pair.subject)).is_some());
    let answers = Sides::new(|side| {
        let is_null_empty = has_outputs && is_table(results[side]);
        Vec::from_iter(pairs.iter().flat_map(|pair| answers(pair[side], is_null_empty)))
    });
    let empties = |side: Side| answers[side].iter().filter(|answer| answer.is_empty);
    let share = |side: Side| {
        let count = answers[side].len();
        (count > 0).then(|| empties(side).count() as f64 / count as f64)
    };
    let empty = Sides::new(share).both()?;
    let has_risen = empty.subject > empty.baseline + MORE_EMPTY;
    let is_flattered = |metric: &&Metric| match metric.columns().zip(metric.limits) {
        None => metric.columns().is_none() && empty.subject == 1.0,
        Some((at, limits)) if limits.direction == Direction::Lower => {
            has_risen || (empty.subject == 1.0 && results.subject.mean(at.subject) == Some(0.0))
        }
        Some((at, limits)) => {
            let unwanted = empties(Side::Subject).filter(|answer| !answer.is_expected);
            let scores: Vec<f64> = unwanted.filter_map(|it| it.repeat.score(at.subject)).collect();
            let mean = scores.iter().sum::<f64>() / scores.len() as f64;
            let usual = results.baseline.mean(at.baseline);
            has_risen && usual.is_some_and(|usual| mean > 0.0 && mean >= usual - limits.margin)
        }
    };
    let Sides { baseline, subject } = empty.map(|share| share * 100.0);
    metrics.all.iter().find(is_flattered).map(|metric| Obstacle {
        kind: ObstacleKind::EmptyAnswers,
        finding: format!(
            "{subject:.0}% of the subject's answers are empty, and {baseline:.0}% of the baseline's. {} cannot tell an empty answer from a good one.",
            quoted(&metric.name)
        ),
    })
}

/// One repeat's answer.
struct Answer<'a> {
    repeat: &'a Repeat,
    /// Whether the answer is blank once reasoning is removed.
    is_empty: bool,
    /// Whether the expected text is empty too.
    is_expected: bool,
}

fn answers(item: &Item, is_null_empty: bool) -> impl Iterator<Item = Answer<'_>> {
    let expected = item.expected.as_ref().map(|text| text.as_str());
    // Inspect writes an empty target for a sample that has none.
    let is_expected = is_null_empty && expected.is_some_and(|text| text.trim().is_empty());
    item.repeats.iter().filter(|repeat| repeat.error.is_none()).filter_map(move |repeat| {
        let output = repeat.output.as_ref().map(|text| text.as_str());
        let answer = records::reply(output.or(is_null_empty.then_some(""))?, expected);
        Some(Answer { repeat, is_empty: answer.trim().is_empty(), is_expected })
    })
}

/// Finds a fall in the outputs that contain their expected text. An exact match misses answers in sentences,
/// and a column such as `score` or `success` may be a confidence, or say only that the request worked.
fn wrong_answers(pairs: &[Pair<'_>], metric: &Metric, terms: &Terms<'_>) -> Option<Obstacle> {
    let holds_expected = |item: &Item| {
        let expected = item.expected.as_ref()?.as_str().trim().to_lowercase();
        Some(output(item)?.to_lowercase().contains(&expected))
    };
    let Sides { baseline, subject } = shares(pairs, holds_expected)?.map(|share| share * 100.0);
    let margin = terms.judging.margin.for_all.unwrap_or(0.0).max(USUAL_MARGIN);
    let is_exact =
        |item: &Item| Some(output(item)?.trim_end() == item.expected.as_ref()?.as_str().trim_end());
    // `exact_match` cannot see the loss of a right answer that the baseline gave inside a longer text.
    let is_missed = |item: &Item| Some(holds_expected(item)? && !is_exact(item)?);
    let (name, is_computed) = (&metric.name, metric.columns().is_none());
    let missed = shares(pairs, is_missed)?.map(|share| share * 100.0);
    if is_computed && missed.baseline - missed.subject <= margin + 1e-9 {
        return None;
    }
    let ways = match is_computed {
        true => "as in `--metric contains`".to_owned(),
        false => format!("with `--metric {name}` or `--metric exact_match`"),
    };
    (baseline - subject > margin + 1e-9).then(|| Obstacle {
        kind: ObstacleKind::TotalFell,
        finding: format!(
            "The outputs that hold their expected text went from {baseline:.1}% to {subject:.1}%. \
             A pass needs the metric chosen, {ways}."
        ),
    })
}

/// Each side's share of items for which the test holds, of the pairs where it applies to both.
fn shares(pairs: &[Pair<'_>], test: impl Fn(&Item) -> Option<bool>) -> Option<Sides<f64>> {
    let found: Vec<_> = pairs.iter().filter_map(|pair| pair.map(&test).both()).collect();
    let share = |side| found.iter().filter(|it| it[side]).count() as f64 / found.len() as f64;
    (!found.is_empty()).then(|| Sides::new(share))
}

fn output(item: &Item) -> Option<&str> {
    let mut sound = item.repeats.iter().filter(|repeat| repeat.error.is_none());
    sound.find_map(|repeat| Some(repeat.output.as_ref()?.as_str()))
}
