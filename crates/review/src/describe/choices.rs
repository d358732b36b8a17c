//! What a report says about questions with choices.

use pairproof_canon::json::{self, Value};
use pairproof_canon::text::{counted, grouped, quoted};
use pairproof_evidence::Sides;
use pairproof_evidence::captured::{Pair, Policy};
use pairproof_evidence::derived::{ChoiceScores, Choices, Derived, Ranking};

/// The metrics that rank choices, by name.
pub(super) struct Rankings<'a>(Vec<(&'a str, Ranking)>);

impl<'a> Rankings<'a> {
    pub(super) fn of(policy: &'a Policy) -> Self {
        let ranked = policy.metrics.iter().filter_map(|metric| match Derived::of(metric)? {
            Derived::Choice(ranking) => Some((&*metric.name, ranking)),
            _ => None,
        });
        Self(ranked.collect())
    }

    /// Each side's choice with its probability, for each metric.
    pub(super) fn picks(&self, pair: &Pair<'_>) -> Vec<(&'a str, Sides<String>)> {
        let Some(sides) = answered(pair) else { return Vec::new() };
        let shown = |answered: &ChoiceScores<'_>, ranking| {
            let pick = answered.pick(ranking);
            format!("({:.0}%) {}", 100.0 * answered.probability(pick), answered.texts[pick].trim())
        };
        self.0
            .iter()
            .map(|(name, ranking)| (*name, Sides::new(|side| shown(&sides[side], *ranking))))
            .collect()
    }

    /// A note on how many choices flipped. Two models can have the same accuracy and still choose differently.
    pub(super) fn flips(&self, pairs: &[Pair<'_>]) -> Option<String> {
        let all = Vec::from_iter(pairs.iter().filter_map(answered));
        let shares = self.0.iter().map(|(name, ranking)| {
            let count = all
                .iter()
                .filter(|it| it.baseline.pick(*ranking) != it.subject.pick(*ranking))
                .count();
            format!(
                "{} ({:.1}%) by {}",
                grouped(count),
                100.0 * count as f64 / all.len() as f64,
                quoted(name)
            )
        });
        let shares = Vec::from_iter(shares).join(", and ");
        (!all.is_empty() && !self.0.is_empty()).then(|| {
            format!("Of {}, the choice flipped in {shares}.", counted(all.len(), "question"))
        })
    }
}

/// Splits a multiple-choice input into its prompt and a bulleted list of its choices.
pub(super) fn split(input: &Value) -> Option<(&Value, String)> {
    input.get("choices")?;
    let Choices { choices, continuations, .. } = json::convert(input).ok()?;
    let line = |(at, choice): (usize, &String)| {
        format!("\n• {}{}", choice.trim(), continuations.get(at).map_or("", String::as_str))
    };
    Some((input.get("prompt")?, choices.iter().enumerate().map(line).collect()))
}

fn answered<'a>(pair: &Pair<'a>) -> Option<Sides<ChoiceScores<'a>>> {
    pair.map(|record| ChoiceScores::of(record).ok()).both()
}
