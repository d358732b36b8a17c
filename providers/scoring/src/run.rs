//! Likelihoods and greedy generation, batch by batch.

use pairproof_abi::{Completion, Failure, Mode, Outcome};

use crate::Result;
use crate::codec::{Encoded, EncodedRecord};
use crate::logits::{log_probability, most_likely};
use crate::schedule::{Limits, Prediction, Row, Schedule, Sequence};

/// Takes outcomes as they finish.
pub type Report<'a> = &'a mut dyn FnMut(Vec<Outcome>) -> Result<()>;

/// A loaded model and its cache.
pub trait Decoder {
    /// Runs a batch. For each row that predicts, `read` gets its rank among those and its logits.
    fn forward<T: Send>(
        &mut self,
        rows: &[Row<'_>],
        read: impl Fn(usize, &[f32]) -> T + Sync,
    ) -> Result<Vec<T>>;

    /// A sequence has had its last row.
    fn finish(&mut self, _sequence: usize) -> Result<()> {
        Ok(())
    }
}

/// What a prediction means for its sequence.
enum Step {
    Continue,
    Append(u32),
    Finish(Outcome),
}

impl Encoded<'_> {
    /// Scores every record.
    pub fn score(&self, decoder: impl Decoder, limits: Limits, report: Report<'_>) -> Result<()> {
        let run = Run { decoder, limits, encoded: self };
        match self.mode {
            Mode::Likelihood => run.likelihoods(report),
            Mode::Generation { max_tokens, stop } => run.generate(*max_tokens, stop, report),
        }
    }
}

/// One job on one loaded model.
struct Run<'a, D> {
    decoder: D,
    limits: Limits,
    encoded: &'a Encoded<'a>,
}

impl<D: Decoder> Run<'_, D> {
    fn likelihoods(self, report: Report<'_>) -> Result<()> {
        let records = &self.encoded.records;
        let mut sums = vec![0.0; records.len()];
        // The last token is only predicted, never fed.
        let sequence = |record| sequence(record, 1, 0);
        let read = |at: Prediction, logits: &[f32]| {
            log_probability(logits, records[at.sequence].tokens[at.position + 1])
        };
        self.drive(&records.iter().map(sequence).collect::<Vec<_>>(), read, report, |at, term| {
            let (record, sum) = (&records[at.sequence], &mut sums[at.sequence]);
            *sum += term;
            Ok(match at.is_last {
                false => Step::Continue,
                true => Step::Finish(Outcome {
                    logprob_sum: Some(*sum),
                    token_count: Some((record.tokens.len() - record.prompt_length) as u64),
                    ..Outcome::default()
                }),
            })
        })
    }

    fn generate(self, max_tokens: usize, stop: &[String], report: Report<'_>) -> Result<()> {
        let (encoded, records) = (self.encoded, &self.encoded.records);
        let mut generated = vec![Vec::new(); records.len()];
        let sequences: Vec<_> = records.iter().map(|it| sequence(it, 0, max_tokens)).collect();
        self.drive(
            &sequences,
            |_, logits| most_likely(logits),
            report,
            |at, token| {
                let (record, generated) = (&records[at.sequence], &mut generated[at.sequence]);
                let ended = encoded.end_tokens.contains(&token);
                generated.extend((!ended).then_some(token));
                let over = ended || generated.len() >= max_tokens;
                if !over && stop.is_empty() {
                    return Ok(Step::Append(token));
                }
                let text = encoded.codec.decode(record, generated)?;
                let Completion { thinking, answer, stopped } =
                    Completion::split(&text, record.thinking, stop);
                Ok(match over || stopped {
                    false => Step::Append(token),
                    true => Step::Finish(Outcome {
                        output: Some(answer.to_owned()),
                        thinking: thinking.map(str::to_owned),
                        cut_off: !ended && !stopped,
                        ..Outcome::default()
                    }),
                })
            },
        )
    }

    /// `read` reduces each prediction's logits, in parallel, and gives `None` if they are not finite.
    /// `step` then takes the results in order.
    fn drive<T: Send>(
        mut self,
        sequences: &[Sequence<'_>],
        read: impl Fn(Prediction, &[f32]) -> Option<T> + Sync,
        report: Report<'_>,
        mut step: impl FnMut(Prediction, T) -> Result<Step>,
    ) -> Result<()> {
        // An empty first report says that the model is loaded.
        report(Vec::new())?;
        let mut schedule = Schedule::new(sequences, self.limits);
        loop {
            let (rows, predictions) = schedule.next_batch();
            if rows.is_empty() {
                return Ok(());
            }
            let read = |rank: usize, logits: &[f32]| read(predictions[rank], logits);
            let results = self.decoder.forward(&rows, read)?;
            let mut finished = Vec::new();
            for (at, result) in predictions.into_iter().zip(results) {
                let id = self.encoded.records[at.sequence].id;
                match step(at, result.ok_or_else(|| not_finite(id))?)? {
                    Step::Continue => {}
                    Step::Append(token) => schedule.extend(at.sequence, token),
                    Step::Finish(outcome) => {
                        schedule.finish(at.sequence);
                        self.decoder.finish(at.sequence)?;
                        finished.push(Outcome { id: id.to_owned(), ..outcome });
                    }
                }
            }
            // Even an empty report is sent: it is how this process learns that its host has died.
            report(finished)?;
        }
    }
}

fn sequence<'a>(record: &'a EncodedRecord<'_>, unfed: usize, growth: usize) -> Sequence<'a> {
    let tokens = &record.tokens[..record.tokens.len() - unfed];
    Sequence { tokens, predicts_from: record.prompt_length - 1, growth }
}

fn not_finite(id: &str) -> Failure {
    Failure::new(format_args!("record `{id}`: the model's output is not a number"))
        .with_hint("its weights are corrupt: they hold NaN or infinity, or overflow 32-bit floats")
}
