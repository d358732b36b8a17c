//! What a report says about a divergence.

use pairproof_evidence::captured::{Pair, Policy};
use pairproof_evidence::derived::Derived;
use pairproof_evidence::metrics::kl::{self, DivergenceFigures};
use pairproof_evidence::{Side, Sides};
use pairproof_report::{Passage, Record, TokenFigures, figure};

/// The figures, if the policy measures a divergence. Each record also gets both sides' first choices
/// at its worst position.
pub(super) fn describe<'a>(
    policy: &'a Policy,
    pairs: &[Pair<'a>],
    records: &mut [Record<'a>],
) -> Option<TokenFigures<'a>> {
    let metric = policy.metrics.iter().find(
        |it| matches!(Derived::of(it), Some(Derived::Figures(it)) if it.key == DivergenceFigures::KEY),
    )?;
    let (mut all, mut passages) = (Vec::new(), Vec::new());
    for (pair, record) in pairs.iter().zip(records) {
        let Some(mut sides) = pair.map(|it| DivergenceFigures::of(it).ok()).both() else {
            continue;
        };
        let worst = &sides.subject.worst;
        if let Some(at) = worst.iter().find(|it| it.subject.is_some()) {
            let choices = Sides {
                baseline: &at.baseline,
                subject: at.subject.as_ref().unwrap_or(&at.baseline),
            };
            record
                .picks
                .push((&metric.name, choices.map(|choice| format!("…{}{choice}", at.text))));
        }
        let tokens = std::mem::take(&mut sides.subject.passage);
        passages.extend((!tokens.is_empty()).then(|| Passage {
            id: record.id,
            score: sides.subject.score(),
            tokens,
        }));
        all.push(sides);
    }
    passages.sort_by(|a, b| b.score.total_cmp(&a.score));
    let total = |side: Side, part: fn(&DivergenceFigures) -> f64| {
        all.iter().map(|it| part(&it[side])).sum::<f64>()
    };
    let tokens = total(Side::Subject, |it| it.tokens as f64);
    let mut nats = vec![
        ("mean by record", total(Side::Subject, DivergenceFigures::score) / all.len() as f64),
        ("mean by token", total(Side::Subject, |it| it.nats) / tokens),
    ];
    if let Some(quantiles) = all.iter().find_map(|it| it.subject.quantiles) {
        nats.extend([("median", quantiles.median), ("99th percentile", quantiles.p99)]);
    }
    let mut figures = Vec::from_iter(nats.into_iter().map(|(name, it)| (name, figure(it, 3))));
    let same_top = total(Side::Subject, |it| it.same_top as f64) / tokens;
    figures.push(("same top token", format!("{:.1}%", 100.0 * same_top)));
    let nll = Sides::new(|side| figure(-total(side, |it| it.logprob_sum) / tokens, 4));
    // A server's divergence has no likelihood of one text on both sides.
    if total(Side::Baseline, |it| it.logprob_sum) < 0.0 {
        figures.push(("NLL a token", format!("{} → {}", nll.baseline, nll.subject)));
    }
    (!all.is_empty()).then_some(TokenFigures {
        metric: kl::NAME,
        heading: "Divergence",
        figures,
        passages,
    })
}
