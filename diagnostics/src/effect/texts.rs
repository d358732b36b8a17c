//! The texts that divergences are measured on. The baseline writes them by seeded sampling, so no tokenizer is
//! needed, and the mean over them estimates the divergence on all that the baseline would write.

use pairproof_builtin::Workbench;
use pairproof_canon::{Digest, Error, Result};

/// How many texts a set has, and how many positions of each are compared.
const SIZE: (usize, usize) = (12, 64);
/// How many tokens each divergence rests on.
pub(super) const TOKENS: usize = SIZE.0 * SIZE.1;
/// A text begins with one of the first so many tokens, which in most vocabularies are common words.
const COMMON: usize = 4000;

/// Texts, with what the baseline predicts at each position.
pub(super) struct Texts {
    tokens: Vec<Vec<u32>>,
    /// How many tokens of each text precede its first compared position.
    lead: usize,
    /// Each position's probabilities, and the sum of each one times its logarithm.
    predictions: Vec<(Vec<f32>, f64)>,
}

impl Texts {
    pub(super) fn write(
        baseline: &Workbench,
        (vocabulary, bos): (usize, Option<u32>),
        seed: &str,
    ) -> Result<Self> {
        let draw = |text: usize, position: usize| {
            let digest = Digest::of(format!("{seed} {text} {position}"));
            f64::from(u32::from_le_bytes(digest.bytes().as_chunks().0[0])) / 2_f64.powi(32)
        };
        let opening = |text| (vocabulary.min(COMMON) as f64 * (0.2 + 0.8 * draw(text, 0))) as u32;
        let mut tokens = Vec::from_iter(
            (0..SIZE.0).map(|text| Vec::from_iter(bos.into_iter().chain([opening(text)]))),
        );
        let lead = usize::from(bos.is_some());
        let pick = |text: usize, position: usize, logits: &[f32]| {
            let mut rest = draw(text, position) as f32;
            let is_reached = |share: &f32| {
                rest -= share;
                rest < 0.0
            };
            probabilities(logits).iter().position(is_reached).unwrap_or(0) as u32
        };
        baseline.write(&mut tokens, lead + SIZE.1, pick).map_err(failed)?;
        let predict = |_, logits: &[f32]| {
            let shares = probabilities(logits);
            let own = expected_logprob(&shares, logits);
            (shares, own)
        };
        Ok(Self {
            predictions: baseline.read(&tokens, lead, predict).map_err(failed)?,
            tokens,
            lead,
        })
    }

    /// A model's mean divergence from the baseline.
    pub(super) fn divergence(&self, model: &Workbench) -> Result<f64> {
        let at_position = |at: usize, logits: &[f32]| {
            let (shares, own) = &self.predictions[at];
            own - expected_logprob(shares, logits)
        };
        let all = model.read(&self.tokens, self.lead, at_position).map_err(failed)?;
        Ok(all.iter().sum::<f64>() / all.len() as f64)
    }
}

pub(super) fn failed(failure: pairproof_abi::Failure) -> Error {
    let error = Error::new(failure.message);
    failure.hint.into_iter().fold(error, Error::with_hint)
}

fn probabilities(logits: &[f32]) -> Vec<f32> {
    let total = log_total(logits) as f32;
    logits.iter().map(|logit| (logit - total).exp()).collect()
}

/// The mean log-probability that `logits` give to tokens that are drawn by `shares`.
fn expected_logprob(shares: &[f32], logits: &[f32]) -> f64 {
    let total = log_total(logits);
    shares
        .iter()
        .zip(logits)
        .map(|(share, logit)| f64::from(*share) * (f64::from(*logit) - total))
        .sum()
}

fn log_total(logits: &[f32]) -> f64 {
    let highest = logits.iter().copied().fold(f32::MIN, f32::max);
    f64::from(highest)
        + logits.iter().map(|logit| f64::from((logit - highest).exp())).sum::<f64>().ln()
}
