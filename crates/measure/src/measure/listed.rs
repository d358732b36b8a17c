//! A divergence from a server's likeliest tokens, as the two measures of it compute and store it.

use pairproof_canon::Result;
use pairproof_evidence::captured::Record;
use pairproof_evidence::derived::TokenDistance;
use pairproof_evidence::metrics::kl::DivergenceFigures;
use pairproof_runner::server::Step;

use super::divergence::{self, LEAD, WORST_POSITIONS};

/// Listed probabilities are rounded, so what they leave of 1 is not known below this.
const LEAST_REST: f64 = 1e-4;

/// One step of an answer that was compared.
pub(super) struct Compared {
    pub(super) index: usize,
    pub(super) nats: f64,
    /// The text of the baseline's first choice.
    pub(super) baseline: String,
}

/// One token's part of KL(own ‖ baseline). The parts add up to that, and none is negative.
pub(super) fn term(own: f64, baseline: f64) -> f64 {
    let [own, baseline] = [own, baseline].map(|it| it.max(f64::MIN_POSITIVE));
    (own * (own.ln() - baseline.ln()) - own + baseline).max(0.0)
}

/// The part of all other tokens together, given each side's probability of the known ones.
pub(super) fn term_of_rest(known: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (own, baseline) = known.fold((1.0, 1.0), |rest, it| (rest.0 - it.0, rest.1 - it.1));
    term(own.max(LEAST_REST), baseline.max(LEAST_REST))
}

/// Stores a side's figures. Without `steps` of its own, a side does not diverge. A record of which no step
/// could be compared shows nothing.
pub(super) fn store(
    compared: &[Compared],
    steps: Option<&[Step]>,
    into: &mut Record,
) -> Result<()> {
    if compared.is_empty() {
        into.leave_unjudged(DivergenceFigures::KEY);
        return Ok(());
    }
    let tokens = compared.len() as u64;
    let mut figures =
        DivergenceFigures { tokens, same_top: tokens, ..DivergenceFigures::default() };
    if let Some(steps) = steps {
        let distance = |Compared { index, nats, baseline }: &Compared| TokenDistance {
            nats: divergence::decimal(*nats as f32),
            text: steps[index.saturating_sub(LEAD)..*index]
                .iter()
                .map(|it| &*it.taken.text)
                .collect(),
            baseline: baseline.clone(),
            subject: steps[*index]
                .listed
                .first()
                .map(|it| it.text.clone())
                .filter(|it| it != baseline && !it.is_empty()),
        };
        let mut all = Vec::from_iter(compared.iter().map(distance));
        figures.nats = compared.iter().map(|it| it.nats).sum();
        figures.same_top = all.iter().filter(|it| it.subject.is_none()).count() as u64;
        all.sort_by(|one, other| other.nats.total_cmp(&one.nats));
        figures.worst = all.into_iter().filter(|it| it.nats > 0.0).take(WORST_POSITIONS).collect();
    }
    divergence::store(&figures, into)
}
