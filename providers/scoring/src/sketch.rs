//! A sketch of a row of logits, and another row's divergence from it.

use pairproof_abi::divergence::{KEPT, Position, STEPS_PER_NAT};
use pulp::{Arch, Simd, WithSimd};

use crate::logits::{BLOCK, estimate_masses, highest};

/// The most that a draw's ratio counts for, so that no rare draw swamps a record.
const HIGHEST_RATIO: f64 = 20.0;
/// By how many standard errors a record's draws must fall short before chance is ruled out.
const CLEARLY: f64 = 3.0;

/// What one position shows.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    nats: f64,
    /// The follower's mass that the draws do not account for. Unless some has moved to tokens that are
    /// too unlikely to be drawn, it is noise around 0.
    shortfall: f64,
    /// The variance of the noise in `shortfall`.
    variance: f64,
}

/// Sketches a row of logits. `offset`, from 0 to 1, places the first draw within its share of the mass.
pub(crate) fn sketch(logits: &[f32], offset: f64) -> Position {
    let head = likeliest(logits);
    let masses = Masses::new(logits, &head);
    let mut tokens = [head[0]; 2 * KEPT];
    tokens[..head.len()].copy_from_slice(&head);
    if masses.rest > 0.0 {
        for (at, token) in tokens[KEPT..].iter_mut().enumerate() {
            *token = masses.token_at((at as f64 + offset) / KEPT as f64 * masses.rest);
        }
    }
    Position { steps: masses.steps(&tokens), tokens }
}

/// KL(leader ‖ these logits). Each term is p (r - 1 - ln r) with r = q / p. The sum is that of
/// p ln(p / q), but no term is negative, and rounding counts only by its square.
pub(crate) fn estimate(leader: &Position, logits: &[f32]) -> Estimate {
    let own = Masses::new(logits, &leader.tokens[..KEPT.min(logits.len())]).steps(&leader.tokens);
    let mass = |at: usize| (-f64::from(leader.steps[at]) / STEPS_PER_NAT).exp();
    let log_ratio = |at: usize| (f64::from(leader.steps[at]) - f64::from(own[at])) / STEPS_PER_NAT;
    let excess = |at: usize| log_ratio(at).exp_m1().min(HIGHEST_RATIO - 1.0);
    let (rest, count) = (2 * KEPT, KEPT as f64);
    let over_draws = |term: &dyn Fn(usize) -> f64| (KEPT..rest).map(term).sum::<f64>() / count;
    let cells =
        (0..KEPT).chain([rest]).map(|at| mass(at) * (log_ratio(at).exp_m1() - log_ratio(at)));
    let mean = over_draws(&excess);
    Estimate {
        nats: cells.sum::<f64>()
            + mass(rest) * over_draws(&|at| (excess(at) - log_ratio(at)).max(0.0)),
        shortfall: -mass(rest) * mean,
        variance: mass(rest).powi(2) * over_draws(&|at| (excess(at) - mean).powi(2))
            / (count - 1.0),
    }
}

/// The divergences of a record's positions. A shortfall beyond the noise is divergence too, and goes to the
/// positions that have one. Without it, a subject that leaks a special token would seem far too close.
pub(crate) fn divergences(record: &[Estimate]) -> impl Iterator<Item = f64> {
    let total = |part: fn(&Estimate) -> f64| record.iter().map(part).sum::<f64>();
    let (shortfall, noise) = (total(|it| it.shortfall), total(|it| it.variance).sqrt());
    let share = if shortfall > CLEARLY * noise {
        shortfall / total(|it| it.shortfall.max(0.0))
    } else {
        0.0
    };
    record.iter().map(move |it| it.nats + share * it.shortfall.max(0.0))
}

/// The tokens of the highest logits, in order. In a tie, the lower token comes first.
fn likeliest(logits: &[f32]) -> Vec<u32> {
    let (mut head, mut lowest) = (Vec::<u32>::with_capacity(KEPT + 1), f32::NEG_INFINITY);
    for (block, chunk) in logits.chunks(BLOCK).enumerate() {
        if head.len() == KEPT && !chunk.iter().fold(false, |any, logit| any | (*logit > lowest)) {
            continue;
        }
        for (token, logit) in (block * BLOCK..).zip(chunk) {
            if head.len() < KEPT || *logit > lowest {
                head.insert(
                    head.partition_point(|it| logits[*it as usize] >= *logit),
                    token as u32,
                );
                head.truncate(KEPT);
                lowest = logits[head[head.len() - 1] as usize];
            }
        }
    }
    head
}

/// A softmax before its division. The mass outside the head is added up by itself, since the total less
/// the head would lose all of its digits when it is tiny.
struct Masses<'a> {
    logits: &'a [f32],
    head: &'a [u32],
    highest: f64,
    /// The mass outside the head, up to the end of each block.
    cumulative: Vec<f64>,
    rest: f64,
}

impl<'a> Masses<'a> {
    fn new(logits: &'a [f32], head: &'a [u32]) -> Self {
        Arch::new().dispatch(Self { logits, head, highest: 0.0, cumulative: Vec::new(), rest: 0.0 })
    }

    #[inline(always)]
    fn of_block(&self, block: usize) -> [f64; BLOCK] {
        let mut masses = estimate_masses(&self.logits[block * BLOCK..], self.highest);
        for token in self.head.iter().filter(|token| **token as usize / BLOCK == block) {
            masses[*token as usize % BLOCK] = 0.0;
        }
        masses
    }

    /// The token outside the head at this point of their cumulative mass.
    fn token_at(&self, point: f64) -> u32 {
        let block = self.cumulative.partition_point(|mass| *mass <= point && *mass < self.rest);
        let mut reached = block.checked_sub(1).map_or(0.0, |before| self.cumulative[before]);
        let mut found = 0;
        for (at, mass) in self.of_block(block).into_iter().enumerate().filter(|it| it.1 > 0.0) {
            (found, reached) = (at, reached + mass);
            if reached > point {
                break;
            }
        }
        (block * BLOCK + found) as u32
    }

    fn steps(&self, tokens: &[u32; 2 * KEPT]) -> [u16; 2 * KEPT + 1] {
        let below = |token: u32| f64::from(self.logits[token as usize]) - self.highest;
        let total = self.rest + self.head.iter().map(|token| below(*token).exp()).sum::<f64>();
        let (log_total, log_rest) = (total.ln(), self.rest.ln());
        std::array::from_fn(|at| {
            let log_probability = match at {
                _ if at < self.head.len() => below(tokens[at]) - log_total,
                _ if at < KEPT || self.rest == 0.0 => f64::NEG_INFINITY,
                _ if at < 2 * KEPT => below(tokens[at]) - log_rest,
                _ => log_rest - log_total,
            };
            // The cast saturates.
            (-log_probability * STEPS_PER_NAT).round() as u16
        })
    }
}

impl WithSimd for Masses<'_> {
    type Output = Self;

    /// Each sum has a fixed order, so every kind of SIMD gives the same bits.
    #[inline(always)]
    fn with_simd<S: Simd>(mut self, _: S) -> Self {
        self.highest = f64::from(highest(self.logits));
        for block in 0..self.logits.len().div_ceil(BLOCK) {
            let mut lanes = [0.0; 8];
            for eight in self.of_block(block).as_chunks::<8>().0 {
                lanes.iter_mut().zip(eight).for_each(|(lane, mass)| *lane += mass);
            }
            self.rest += lanes.iter().sum::<f64>();
            self.cumulative.push(self.rest);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(size: usize, spread: f32, noise: f32) -> Vec<f32> {
        let wave = |at: usize, phase: usize| ((at * at + phase * at) as f32).sin();
        (0..size).map(|at| spread * wave(at, 1) * wave(at, 7) + noise * wave(at, 3)).collect()
    }

    /// The mean divergence of a record whose 200 positions are all alike.
    fn divergence(leader: &[f32], follower: &[f32]) -> f64 {
        let position =
            |at: u32| estimate(&sketch(leader, (f64::from(at) + 0.999_999) / 200.0), follower);
        divergences(&Vec::from_iter((0..200).map(position))).sum::<f64>() / 200.0
    }

    fn exact(leader: &[f32], follower: &[f32]) -> f64 {
        let normalized = |logits: &[f32]| {
            let total = logits.iter().map(|it| f64::from(*it).exp()).sum::<f64>().ln();
            Vec::from_iter(logits.iter().map(|it| f64::from(*it) - total))
        };
        normalized(leader).iter().zip(normalized(follower)).map(|(p, q)| p.exp() * (p - q)).sum()
    }

    #[test]
    fn the_mean_over_offsets_is_the_exact_divergence() {
        for (size, spread, noise) in [
            (3000, 2.0, 0.05),
            (3000, 12.0, 1.0),
            (3000, 300.0, 0.5),
            (33, 2.0, 0.3),
            (5, 2.0, 0.3),
        ] {
            let (leader, follower) = (row(size, spread, 0.0), row(size, spread, noise));
            let ratio = divergence(&leader, &follower) / exact(&leader, &follower);
            assert!((ratio - 1.0).abs() < 0.01, "{size} {spread} {noise}: {ratio}");
            assert_eq!(divergence(&leader, &leader), 0.0);
        }
    }

    #[test]
    fn mass_that_moves_to_a_token_that_is_never_drawn_counts() {
        for (others, noise, leak) in
            [(40, 0.0, 6.0), (500, 0.0, 3.0), (500, 0.1, 3.0), (500, 0.3, 5.0)]
        {
            let [mut leader, mut follower] = [0.0, noise].map(|noise| row(others, 3.0, noise));
            leader.push(-40.0);
            follower.push(leak);
            let ratio = divergence(&leader, &follower) / exact(&leader, &follower);
            assert!((ratio - 1.0).abs() < 0.02, "{others} {noise}: {ratio}");
        }
    }
}
