//! Scoring the parts of a job side by side, each on a thread of its own.

use std::sync::mpsc;

use pairproof_abi::{Failure, Outcome, Plan};

use crate::{Encoded, Report, Result};

impl Encoded<'_> {
    /// Cuts the job into at most `count` parts of about equal work, and has `score` score each.
    pub fn side_by_side(
        self,
        count: usize,
        report: Report<'_>,
        score: impl Fn(&Self, Report<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        if count == 1 {
            return score(&self, report);
        }
        let (parts, score) = (self.into_parts(count), &score);
        std::thread::scope(|scope| {
            // Once this closure returns, the receiver is gone, and so each part fails with its next report.
            let (sender, receiver) = mpsc::sync_channel::<Result<Vec<Outcome>>>(count);
            for part in &parts {
                let sender = sender.clone();
                scope.spawn(move || {
                    let mut pass_on = |outcomes| {
                        sender
                            .send(Ok(outcomes))
                            .map_err(|_| Failure::new("another part has failed"))
                    };
                    if let Err(failure) = score(part, &mut pass_on) {
                        let _ = sender.send(Err(failure));
                    }
                });
            }
            drop(sender);
            receiver.into_iter().try_for_each(|outcomes| report(outcomes?))
        })
    }

    /// Neighbours in the schedule's order stay together, since they share a prefix.
    fn into_parts(mut self, count: usize) -> Vec<Self> {
        self.records.sort_by(|one, other| one.tokens.cmp(&other.tokens));
        let mut reached = Vec::new();
        let (mut total, mut previous) = (0, &[][..]);
        for record in &self.records {
            let shared = record.tokens.iter().zip(previous).take_while(|(own, other)| own == other);
            total += record.tokens.len() - shared.count();
            reached.push(total);
            previous = &record.tokens;
        }
        let part = |number: usize| {
            let start = reached.partition_point(|work| work * count <= total * number);
            let records = self.records.split_off(start);
            Self { plan: Plan::default(), records, end_tokens: self.end_tokens.clone(), ..self }
        };
        (0..count).rev().map(part).filter(|part| !part.records.is_empty()).collect()
    }
}
