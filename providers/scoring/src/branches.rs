//! Targets that follow one prompt, as a question's choices do. For as long as they have the same
//! tokens, one prediction serves them all.

use std::collections::HashMap;

use crate::schedule::{Prediction, Sequence};

/// Which sequences read another's predictions.
#[derive(Default)]
pub(crate) struct Branches {
    /// The sequences that also read a prediction, by the sequence that makes it and its position.
    readers: HashMap<(usize, usize), Vec<usize>>,
}

impl Branches {
    /// Takes from each sequence the predictions that an earlier one in the schedule's order makes
    /// too. A sequence with no predictions left loses its tokens.
    pub(crate) fn merge(sequences: &mut [Sequence<'_>]) -> Self {
        let mut order = Vec::from_iter(0..sequences.len());
        order.sort_by_key(|index| sequences[*index].tokens);
        let (mut branches, mut previous) = (Self::default(), None::<Sequence<'_>>);
        // Which sequence makes each prediction of the previous sequence.
        let mut makers = Vec::new();
        for index in order {
            let own = sequences[index];
            let sibling = previous.replace(own).filter(|it| it.predicts_from == own.predicts_from);
            let pairs = own.tokens.iter().zip(sibling.map_or(&[][..], |it| it.tokens));
            let first_own =
                pairs.take_while(|(ours, theirs)| ours == theirs).count().max(own.predicts_from);
            makers.truncate(first_own - own.predicts_from);
            for (maker, position) in makers.iter().zip(own.predicts_from..) {
                branches.readers.entry((*maker, position)).or_default().push(index);
            }
            makers.resize(own.tokens.len() - own.predicts_from, index);
            let tokens = if first_own < own.tokens.len() { own.tokens } else { &[] };
            sequences[index] = Sequence { tokens, predicts_from: first_own, ..own };
        }
        branches
    }

    /// The sequences that a prediction is for, its own first.
    pub(crate) fn readers(&self, at: Prediction) -> impl Iterator<Item = usize> {
        let others = self.readers.get(&(at.sequence, at.position)).into_iter().flatten();
        [at.sequence].into_iter().chain(others.copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::{Limits, Schedule};

    #[test]
    fn each_prediction_is_made_once_and_reaches_its_readers_in_order() {
        let texts: [(&[u32], usize); 7] = [
            (&[1, 2, 5, 6], 1),
            (&[1, 2], 1),
            (&[1, 2, 5, 7, 8], 1),
            (&[1, 2], 1),
            (&[1, 2, 5, 7, 8], 1),
            (&[1, 2, 9, 9], 2),
            (&[3], 0),
        ];
        for batch_tokens in [1, 3, 512] {
            let mut sequences =
                texts.map(|(tokens, predicts_from)| Sequence { tokens, predicts_from, growth: 0 });
            let branches = Branches::merge(&mut sequences);
            let limits = Limits { batch_tokens, sequences: 4, slots: 100, sharing: true };
            let mut schedule = Schedule::new(&sequences, limits);
            let (mut read, mut computed) = (vec![Vec::new(); texts.len()], 0);
            while let (rows, predictions) = schedule.next_batch()
                && !rows.is_empty()
            {
                computed += rows.len();
                for at in predictions {
                    let seen = &texts[at.sequence].0[..=at.position];
                    branches.readers(at).for_each(|reader| read[reader].push(seen));
                    if at.is_last {
                        schedule.finish(at.sequence);
                    }
                }
            }
            for ((tokens, first), read) in texts.iter().zip(read) {
                assert_eq!(read, Vec::from_iter((*first..tokens.len()).map(|at| &tokens[..=at])));
            }
            assert_eq!(computed, 2 + 2 + 2 + 2 + 1);
        }
    }
}
