//! What the answers show, and their scores are blind to.

use pairproof_canon::text::quoted;
use pairproof_evidence::captured::{Obstacle, ObstacleKind};
use pairproof_import::{Item, Results};

use super::metrics::{Metric, Metrics};
use super::{asked::Asked, columns::is_table, pairing::Pair};
use crate::compare::judging::DEFAULT_MARGIN;
use crate::{Direction, Sides};

/// By how much the share of empty answers may rise where a harm is counted.
const MORE_EMPTY: f64 = 0.05;

pub(super) fn spots(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    metrics: &Metrics,
    asked: &Asked<'_>,
) -> impl Iterator<Item = Obstacle> {
    let is_unchosen_column =
        is_table(results.baseline) && !asked.has_chosen_metrics() && !metrics.has_scorer();
    let wrong = is_unchosen_column.then(|| wrong_answers(pairs, &metrics.all[0], asked)).flatten();
    empty_answers(results, pairs, metrics).into_iter().chain(wrong)
}

/// An empty answer does no harm, and equals an empty expected text.
fn empty_answers(
    results: Sides<&Results>,
    pairs: &[Pair<'_>],
    metrics: &Metrics,
) -> Option<Obstacle> {
    let empty = shares(pairs, |item| Some(output(item)?.trim().is_empty()))?;
    let is_flattered = |metric: &&Metric| match metric.columns() {
        None => empty.subject == 1.0,
        Some(at) => {
            let is_spotless = empty.subject == 1.0 && results.subject.mean(at.subject) == Some(0.0);
            metric.limits.is_some_and(|limits| limits.direction == Direction::Lower)
                && (is_spotless || empty.subject > empty.baseline + MORE_EMPTY)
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

/// A column such as `score` or `success` may be a confidence, or say only that the request worked.
fn wrong_answers(pairs: &[Pair<'_>], metric: &Metric, asked: &Asked<'_>) -> Option<Obstacle> {
    let holds_expected = |item: &Item| {
        let expected = item.expected.as_ref()?.as_str().trim().to_lowercase();
        Some(output(item)?.to_lowercase().contains(&expected))
    };
    let Sides { baseline, subject } = shares(pairs, holds_expected)?.map(|share| share * 100.0);
    let margin = asked.judging.margin.for_all.unwrap_or(0.0).max(DEFAULT_MARGIN);
    let name = &metric.name;
    (baseline - subject > margin + 1e-9).then(|| Obstacle {
        kind: ObstacleKind::TotalFell,
        finding: format!(
            "The outputs that hold their expected text went from {baseline:.1}% to {subject:.1}%. \
             A pass needs the metric chosen, with `--metric {name}` or `--metric exact_match`."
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
