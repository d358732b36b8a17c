//! The scoring plan: which tokens go through the model together, and which need not go at all.
//!
//! Sequences are taken in lexicographic order, which walks their prefix tree depth first. Each then
//! shares all that it can share with the one before it, and borrows that one's cache slots.

use std::ops::Range;

/// How much is in flight at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The tokens of one batch.
    pub batch_tokens: usize,
    /// The sequences that have started and not finished.
    pub sequences: usize,
    /// The tokens in the cache. A sequence that needs more runs alone.
    pub slots: usize,
    /// Whether a sequence may borrow the slots of a prefix.
    pub sharing: bool,
}

/// One token of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    /// The token.
    pub token: u32,
    /// The token's sequence. What precedes a sequence's first row is borrowed from the sequence started before.
    pub sequence: usize,
    /// The cache slots of the token's sequence, from its start to this token. Slots may be shared
    /// with other sequences, and filled by other rows of the same batch.
    pub slots: &'a [u32],
    /// Whether the next token's logits are wanted.
    pub predicts: bool,
}

/// Tokens to put through the model, if there are any.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sequence<'a> {
    pub(crate) tokens: &'a [u32],
    /// The first position whose prediction is wanted. Only what comes before it can be borrowed.
    pub(crate) predicts_from: usize,
    /// How many tokens may be appended.
    pub(crate) growth: usize,
}

/// A prediction that a batch makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Prediction {
    pub(crate) sequence: usize,
    pub(crate) position: usize,
    /// Whether the sequence now waits for [`Schedule::extend`] or [`Schedule::finish`].
    pub(crate) is_last: bool,
}

pub(crate) struct Schedule<'a> {
    sequences: &'a [Sequence<'a>],
    /// The sequences that have not started, the next one last.
    waiting: Vec<usize>,
    active: Vec<Active>,
    /// The sequence that started last, and its slots.
    previous: (&'a [u32], Vec<u32>),
    slots: Slots,
    limits: Limits,
}

struct Active {
    sequence: usize,
    tokens: Vec<u32>,
    slots: Vec<u32>,
    /// The positions in the current batch.
    batched: Range<usize>,
}

impl<'a> Schedule<'a> {
    pub(crate) fn new(sequences: &'a [Sequence<'a>], limits: Limits) -> Self {
        let mut waiting: Vec<usize> = (0..sequences.len()).collect();
        waiting.retain(|index| !sequences[*index].tokens.is_empty());
        waiting.sort_by_key(|index| sequences[*index].tokens);
        waiting.reverse();
        let (active, previous) = (Vec::new(), Default::default());
        Self { sequences, waiting, active, previous, slots: Slots::default(), limits }
    }

    /// The next batch and its predictions, in the same order. Both are empty when all is done.
    pub(crate) fn next_batch(&mut self) -> (Vec<Row<'_>>, Vec<Prediction>) {
        // Earlier sequences take their room first, so a borrowed slot is filled before or with the
        // first row that reads it.
        let (mut room, mut next) = (self.limits.batch_tokens, 0);
        while next < self.active.len() || (room > 0 && self.start_next()) {
            let active = &mut self.active[next];
            active.batched = active.batched.end..active.tokens.len().min(active.batched.end + room);
            room -= active.batched.len();
            next += 1;
        }
        let (mut rows, mut predictions) = (Vec::new(), Vec::new());
        for &Active { sequence, ref tokens, ref slots, ref batched } in &self.active {
            for position in batched.clone() {
                let predicts = position >= self.sequences[sequence].predicts_from;
                rows.push(Row {
                    token: tokens[position],
                    sequence,
                    slots: &slots[..=position],
                    predicts,
                });
                let is_last = position + 1 == tokens.len();
                predictions.extend(predicts.then_some(Prediction { sequence, position, is_last }));
            }
        }
        (rows, predictions)
    }

    /// Appends a generated token.
    pub(crate) fn extend(&mut self, sequence: usize, token: u32) {
        if let Some(active) = self.active.iter_mut().find(|active| active.sequence == sequence) {
            active.tokens.push(token);
            active.slots.push(self.slots.take());
        }
    }

    /// Ends a sequence, and frees the slots that no other needs.
    pub(crate) fn finish(&mut self, sequence: usize) {
        if let Some(at) = self.active.iter().position(|active| active.sequence == sequence) {
            self.slots.release(&self.active.remove(at).slots);
        }
    }

    fn start_next(&mut self) -> bool {
        let Some(&sequence) = self.waiting.last() else { return false };
        let Sequence { tokens, predicts_from, growth } = self.sequences[sequence];
        let common = tokens.iter().zip(self.previous.0).take_while(|(ours, theirs)| ours == theirs);
        let shared = if self.limits.sharing { common.count().min(predicts_from) } else { 0 };

        let needed = self.slots.in_use() + tokens.len() - shared + growth * (self.active.len() + 1);
        let crowded = self.active.len() >= self.limits.sequences;
        if !self.active.is_empty() && (crowded || needed > self.limits.slots) {
            return false;
        }
        let mut slots = self.previous.1[..shared].to_vec();
        self.slots.retain(&slots);
        self.slots.release(&self.previous.1);
        slots.resize_with(tokens.len(), || self.slots.take());
        self.slots.retain(&slots);
        self.previous = (tokens, slots.clone());
        self.active.push(Active {
            sequence,
            tokens: tokens.to_vec(),
            slots,
            batched: shared..shared,
        });
        self.waiting.pop();
        true
    }
}

/// The cache's slots, counted by how many sequences use each.
#[derive(Default)]
struct Slots {
    users: Vec<u32>,
    free: Vec<u32>,
}

impl Slots {
    fn take(&mut self) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.users.push(0);
            self.users.len() as u32 - 1
        });
        self.retain(&[slot]);
        slot
    }

    fn retain(&mut self, slots: &[u32]) {
        slots.iter().for_each(|slot| self.users[*slot as usize] += 1);
    }

    fn release(&mut self, slots: &[u32]) {
        // Release in reverse, so that the slots are handed out again in ascending order.
        for &slot in slots.iter().rev() {
            self.users[slot as usize] -= 1;
            self.free.extend((self.users[slot as usize] == 0).then_some(slot));
        }
    }

    fn in_use(&self) -> usize {
        self.users.len() - self.free.len()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// Runs a schedule on a cache that holds tokens. Returns the rows computed and the slots used.
    fn simulate(texts: &[Vec<u32>], growth: usize, limits: Limits) -> (usize, usize) {
        let sequences: Vec<_> = texts
            .iter()
            .map(|tokens| Sequence { tokens, predicts_from: tokens.len() - 1, growth })
            .collect();
        let mut schedule = Schedule::new(&sequences, limits);
        let (mut cache, mut grown, mut computed) = (HashMap::new(), texts.to_vec(), 0);
        loop {
            let (rows, predictions) = schedule.next_batch();
            if rows.is_empty() {
                assert!(
                    grown.iter().zip(texts).all(|(now, was)| now.len() == was.len() + growth + 1)
                );
                return (computed, cache.len());
            }
            assert!(rows.len() <= limits.batch_tokens);
            computed += rows.len();
            cache.extend(rows.iter().map(|row| (*row.slots.last().unwrap(), row.token)));
            for (row, prediction) in rows.iter().filter(|row| row.predicts).zip(&predictions) {
                let seen: Vec<u32> = row.slots.iter().map(|slot| cache[slot]).collect();
                assert_eq!(seen, grown[prediction.sequence]);
            }
            for Prediction { sequence, .. } in predictions {
                grown[sequence].push(1000 + sequence as u32);
                match grown[sequence].len() > texts[sequence].len() + growth {
                    true => schedule.finish(sequence),
                    false => schedule.extend(sequence, 1000 + sequence as u32),
                }
            }
        }
    }

    #[test]
    fn a_shared_prefix_is_computed_once_in_any_batch_size() {
        // 50 shared tokens, then one of 3 branches of 5 tokens, then 2 tokens of each record's own.
        let text = |record: u32| [vec![7; 50], vec![record % 3; 5], vec![record; 2]].concat();
        let texts: Vec<_> = (0..30).map(text).collect();
        for (batch_tokens, growth) in [(1, 0), (7, 0), (512, 0), (1, 4), (7, 4), (512, 4)] {
            let limits = Limits { batch_tokens, sequences: 5, slots: 80, sharing: true };
            let (computed, slots) = simulate(&texts, growth, limits);
            assert_eq!(computed, 50 + 3 * 5 + 30 * (2 + growth));
            assert!(slots <= 80, "{slots}");
            let apart = simulate(&texts, growth, Limits { sharing: false, ..limits });
            assert_eq!(apart.0, 30 * (57 + growth));
        }
    }

    #[test]
    fn a_sequence_larger_than_the_cache_budget_still_runs() {
        let limits = Limits { batch_tokens: 512, sequences: 64, slots: 3, sharing: true };
        assert_eq!(simulate(&[vec![1; 9], vec![1; 9], vec![1]], 2, limits).0, 1 + 8 + 1 + 3 * 2);
    }
}
