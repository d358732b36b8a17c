//! Drawing a token. `sampling.py` makes the same draws.

use pairproof_abi::Sampling;
use sha2::{Digest, Sha256};

use crate::logits::most_likely;

/// A token under this share of the likeliest one's probability is never drawn, which spares sorting it.
const NEGLIGIBLE: f64 = 1e-9;

/// The token after `step` others of the answer to the prompt with this fingerprint.
pub(crate) fn draw(logits: &[f32], sampling: &Sampling, prompt: u64, step: usize) -> Option<u32> {
    let hash = Sha256::digest(format!("{} {prompt:016x} {step}", sampling.seed));
    let luck = (u64::from_be_bytes(hash.as_chunks().0[0]) >> 11) as f64 / (1_u64 << 53) as f64;
    pick(logits, sampling, luck)
}

/// The token that has this share of the probability before it, the likeliest first.
fn pick(logits: &[f32], sampling: &Sampling, luck: f64) -> Option<u32> {
    let highest = f64::from(logits[most_likely(logits)? as usize]);
    let scaled = logits.iter().map(|logit| (f64::from(*logit) - highest) / sampling.temperature);
    let floor = NEGLIGIBLE.ln();
    let mut kept =
        Vec::from_iter(scaled.zip(0..).filter(|it| it.0 >= floor).map(|it| (it.0.exp(), it.1)));
    kept.sort_by(|one, other| other.0.total_cmp(&one.0));
    if sampling.top_k > 0 {
        kept.truncate(sampling.top_k);
    }
    kept.truncate(place_of(&kept, sampling.top_p) + 1);
    kept.retain(|(mass, _)| *mass >= sampling.min_p);
    kept.get(place_of(&kept, luck)).map(|(_, token)| *token)
}

/// The first place at which the masses add up to this share of their total.
fn place_of(masses: &[(f64, u32)], share: f64) -> usize {
    let (wanted, mut sum) = (share * masses.iter().map(|it| it.0).sum::<f64>(), 0.0);
    let reaches = |(mass, _): &(f64, u32)| {
        sum += mass;
        sum >= wanted
    };
    masses.iter().position(reaches).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_come_as_often_as_the_filters_leave_them() {
        let (logits, usual) = ([0.1_f32, 0.6, 0.3].map(f32::ln), Sampling::default());
        for (sampling, shares) in [
            (usual, [0.1, 0.6, 0.3]),
            (Sampling { temperature: 0.5, ..usual }, [0.01 / 0.46, 0.36 / 0.46, 0.09 / 0.46]),
            (Sampling { top_k: 1, ..usual }, [0.0, 1.0, 0.0]),
            (Sampling { top_p: 0.8, ..usual }, [0.0, 0.667, 0.333]),
            (Sampling { min_p: 0.4, ..usual }, [0.0, 0.667, 0.333]),
        ] {
            let mut found = [0.0_f64; 3];
            for step in 0..10_000 {
                found[draw(&logits, &sampling, 7, step).unwrap() as usize] += 1e-4;
            }
            assert!(found.iter().zip(shares).all(|(a, b)| (a - b).abs() < 0.015), "{found:?}");
        }
    }
}
